"""What the runner needs from a judge, and the ways in which a call can fail."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from judgecal.runner.prompts import Prompt


@dataclass(frozen=True)
class Settings:
    """What goes into each request. `extra` is sent as it is, and nothing else is added."""

    max_tokens: int = 4096
    timeout: float = 300
    extra: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Usage:
    """Tokens. `input` includes those read from and written to a cache."""

    input: int
    output: int
    cache_read: int = 0
    cache_write: int = 0


@dataclass(frozen=True)
class Reply:
    """A finished call. `unscored` is set if the text must not be read as a verdict."""

    text: str
    unscored: str = ""
    usage: Usage | None = None


class TransientError(Exception):
    """The same call may work later.

    Attributes:
        wait: The seconds that the server asked for, if it did.
        throttled: Whether it asked for fewer calls.
        billed: Whether the call may have been paid for all the same.
    """

    def __init__(
        self, message: str, wait: float | None = None, throttled: bool = False, billed: bool = False
    ) -> None:
        super().__init__(message)
        self.wait, self.throttled, self.billed = wait, throttled, billed


class CallError(Exception):
    """This call failed and would fail again. Others may work."""


class StopError(Exception):
    """No call can work until the user does something, which the message names."""


class BatchFailedError(StopError):
    """The provider rejected a batch as a whole. Nothing can be collected."""


class Judge(ABC):
    """Something that answers prompts.

    Attributes:
        name: What the verdict table calls it.
        model: The name that its family is read from.
    """

    name: str
    model: str

    @property
    @abstractmethod
    def identity(self) -> object:
        """Everything about the judge that could change a reply, as JSON data with no secret."""

    def open(self, concurrency: int) -> None:  # noqa: B027
        """Get ready for calls. Raises `InputError` if a key is missing."""

    async def close(self) -> None:  # noqa: B027
        """Let go of whatever `open` took."""

    @abstractmethod
    async def ask(self, prompt: Prompt) -> Reply:
        """Make one call. Raises `TransientError`, `CallError` or `StopError`."""
