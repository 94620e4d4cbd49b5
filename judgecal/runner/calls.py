"""One call to one judge, and the key under which its reply is stored."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property

from judgecal.runner.prices import Tariff
from judgecal.runner.prompts import Prompt, Question
from judgecal.runner.providers.base import Judge
from judgecal.runner.replies import ReplyReader


@dataclass(frozen=True, eq=False)
class Grader:
    """A judge with its question and its prices."""

    judge: Judge
    question: Question
    family: str
    tariff: Tariff | None

    @cached_property
    def fingerprint(self) -> str:
        """Changes with the model, endpoint, settings, rubric or rules. `j1` is its version."""
        parts = [self.judge.identity, self.question.system, self.question.schema]
        digest = hashlib.sha256(json.dumps(parts, sort_keys=True).encode())
        return "j1-" + digest.hexdigest()[:16]

    @cached_property
    def reader(self) -> ReplyReader:
        """The reader of its replies."""
        return ReplyReader(self.question)


@dataclass(frozen=True)
class Call:
    """A prompt for a grader. Equal prompts share one reply, unless their `variant` differs."""

    grader: Grader
    prompt: Prompt
    variant: str
    key: str = field(init=False)

    def __post_init__(self) -> None:
        parts = "\0".join([self.grader.fingerprint, self.variant, self.prompt.user])
        object.__setattr__(self, "key", hashlib.sha256(parts.encode()).hexdigest()[:40])

    @property
    def worst_cost(self) -> float:
        """The most that the call can cost, or zero if its price is unknown."""
        return self.grader.tariff.worst(self.prompt) if self.grader.tariff else 0.0
