"""The interface of a judge, the ways in which a call can fail, and the redaction of keys."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

from judgecal.messages import MessageError, Notice
from judgecal.runner.prompts import Prompt

MAX_TOKEN_COUNT = 100_000_000
INTERRUPTED = "Interrupted."


@dataclass(frozen=True)
class RequestSettings:
    """What goes into each request. `extra` is sent as it is, and nothing else is added."""

    max_tokens: int = 4096
    timeout: float = 300
    extra: Mapping[str, Any] = field(default_factory=dict)
    no_schema: bool = False


class Usage(NamedTuple):
    """Tokens. `input` includes those read from and written to a cache, and `output` thinking."""

    input: int
    output: int
    cache_read: int = 0
    cache_write: int = 0
    tier: str = ""


def token_counts(*stated: Any) -> list[int]:
    """A server's counts of tokens, with 0 for none. Raises `ValueError` if one is absurd."""
    counts = [float(count or 0) for count in stated]
    if not all(0 <= count <= MAX_TOKEN_COUNT for count in counts):
        raise ValueError(stated)
    return list(map(int, counts))


@dataclass(frozen=True)
class Reply:
    """A finished call.

    Attributes:
        unscored: Set if the text must not be read as a verdict.
        tokens: From `pack_tokens`, if the server gave their probabilities.
    """

    text: str
    unscored: str = ""
    usage: Usage | None = None
    seconds: float | None = None
    tokens: bytes | None = None


class TransientError(Exception):
    """The same call may work later.

    Attributes:
        wait: The seconds that the server asked for, if it did.
        throttled: Whether it asked for fewer calls.
        billed: Whether the call may have been paid for all the same.
        usage: What it used, if the server said.
    """

    usage: Usage | None = None

    def __init__(
        self, message: str, wait: float | None = None, throttled: bool = False, billed: bool = False
    ) -> None:
        super().__init__(message)
        self.wait, self.throttled, self.billed = wait, throttled, billed


class CallError(Exception):
    """This call failed and would fail again. Others may work."""

    code: ClassVar[str] = "error"
    """What its reason in the table's `unscored` column starts with."""


class TimedOutError(CallError):
    """A function did not return in time."""


class RefusedError(CallError):
    """The provider's moderation blocked the prompt."""

    code = "refused"


class TooLongError(CallError):
    """The prompt exceeds the model's context window."""

    code = "too_long"


class NotShownError(CallError):
    """The model takes no images."""

    code = "not_shown"


class RejectedError(CallError):
    """The server rejects the request. `blamed` may name the field that is at fault."""

    def __init__(self, message: str, blamed: str) -> None:
        super().__init__(message)
        self.blamed = blamed


class StopError(MessageError):
    """No call can work until the user does something, which the message names."""


class NotFoundError(StopError):
    """The server has no such model, path, batch or file."""


class QueueFullError(StopError):
    """A batch has more tokens than the provider will queue."""


class ResultsGoneError(StopError):
    """A batch has ended, and its results are no longer kept."""


class BatchFailedError(StopError):
    """The provider rejected a batch as a whole. Nothing can be collected."""


def failure_reply(error: Exception) -> Reply:
    """The reply that records a failed call."""
    code = error.code if isinstance(error, CallError) else CallError.code
    return Reply("", f"{code}: {error}")


def reason_code(unscored: str) -> str:
    """The code of a stored `unscored` value, whose format is `CODE: DETAIL`."""
    return unscored.partition(":")[0]


def is_call_error(unscored: str) -> bool:
    """Whether the call itself failed, as opposed to a refusal or a reply with no verdict."""
    return reason_code(unscored) == CallError.code


class Judge(ABC):
    """Something that answers prompts.

    Attributes:
        name: What the verdict table calls it.
        model: The name that its family is read from.
        sees_row: Whether it gets every column of a row, beside the prompt.
        reuses_replies: Whether its replies from earlier, finished runs may be reused.
        has_probabilities: Whether its protocol can give the probabilities of tokens.
        asks_probabilities: Whether this run asks for them. That changes no reply.
        notices: Warnings about how it was called.
    """

    name: str
    model: str
    sees_row: ClassVar[bool] = False
    reuses_replies: bool = True
    has_probabilities: ClassVar[bool] = False
    asks_probabilities: bool = False
    notices: tuple[Notice, ...] = ()

    @property
    @abstractmethod
    def identity(self) -> object:
        """Everything about the judge that could change a reply, as JSON data with no secret."""

    def open(self, concurrency: int) -> None:  # noqa: B027
        """Get ready for calls. Raises `InputError` if a key is missing."""

    async def close(self) -> None:  # noqa: B027
        """Release what `open` acquired."""

    @abstractmethod
    async def ask(self, prompt: Prompt) -> Reply:
        """Make one call. Raises `TransientError`, `CallError` or `StopError`."""


SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD")
MIN_KEY_LENGTH = 8


def redact_keys(text: str, *keys: str) -> str:
    """Redact these keys, and any in the environment. Servers and exceptions may quote them."""
    known = [value.strip() for name, value in os.environ.items() if SECRET_NAME.search(name)]
    for key in [*keys, *known]:
        if len(key) >= MIN_KEY_LENGTH:
            text = text.replace(key, "[key]")
    return text


def keys_in(headers: Mapping[str, str]) -> list[str]:
    """The credentials that a request carried, such as those that an SDK found by itself."""
    names = ("authorization", "x-api-key", "api-key", "x-amz-security-token")
    return [headers.get(name, "").removeprefix("Bearer ") for name in names]
