"""One call to one judge, and the key under which its reply is stored."""

import hashlib
import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from judgecal.runner.parsers import Grade, Parser, Reader
from judgecal.runner.prices import Tariff
from judgecal.runner.prompts import Prompt, Question, Shown, row_of
from judgecal.runner.providers.base import Judge
from judgecal.runner.store import Saved, Store
from judgecal.runner.user_prompts import OwnPrompt

# merged from runner.calls: One call to one judge, and the key under which its reply is stored.


@dataclass(frozen=True, eq=False)
class Grader:
    """A judge with one question, the reader of its replies, and its prices."""

    judge: Judge
    question: Question
    reader: Reader
    family: str
    tariff: Tariff | None

    @cached_property
    def asking(self) -> str:
        """Changes with the model, endpoint, settings, rubric or prompt. `j1` is its version."""
        return "j1-" + _digest([self.judge.identity, *self.question.identity])[:16]

    @cached_property
    def fingerprint(self) -> str:
        """`asking`, and then a part that changes with what the user chose about the reading."""
        reading = self.reader.identity
        return self.asking if reading is None else f"{self.asking}-{_digest(reading)[:8]}"

    def prompt(self, shown: Sequence[Shown]) -> Prompt:
        """The prompt for one output, or for two in this order."""
        prompt = self.question.prompt(shown)
        if self.judge.sees_row:
            prompt.row = row_of(shown)
        return prompt


def asking_of(fingerprint: str) -> str:
    """The part of a fingerprint that says which calls were made."""
    return "-".join(fingerprint.split("-")[:2])


def _digest(parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


class Call:
    """A prompt for a grader. Equal prompts share one reply, unless their `variant` differs.

    Attributes:
        key: Where its reply is saved.
        prompt_key: The key without the row, under which a function that saw no row was answered.
    """

    def __init__(self, grader: Grader, prompt: Prompt, variant: str) -> None:
        self.grader, self.prompt = grader, prompt
        parts = [grader.asking, variant, grader.question.material(prompt)]
        self.key = self.prompt_key = _key(parts)
        if grader.judge.sees_row:
            self.key = _key([*parts, ascii(prompt.row)])

    @property
    def worst_cost(self) -> float:
        """The most that the call can cost, or zero if its price is unknown."""
        return self.grader.tariff.worst(self.prompt) if self.grader.tariff else 0.0


def _key(parts: list[str]) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:40]


# merged from runner.answers: Which stored replies answer a run's calls, and what they say.

NOT_ASKED = Saved("", "not_asked: the run stopped first")
MAY_BE_A_SCORE = Grade(
    unscored="invalid: the judge gives scores, so 0 and 1 are not taken for fail and pass. "
    "`scale` gives their range"
)
MOST_FIELDS = 50


@dataclass
class Answers:
    """The store, as one run reads it.

    Attributes:
        ask_again: Whether a whole reply to the user's own prompt is replaced if it has no verdict.
        since: For each judge whose replies do not outlast a run, when this run's began.
        fields: After `survey`, the names of the replies' other JSON fields.
        n_unread: After `survey`, how many replies give no verdict and are kept all the same.
    """

    store: Store
    ask_again: bool = False
    since: dict[str, float] = field(default_factory=dict)
    fields: dict[str, None] = field(default_factory=dict)
    n_unread: int = 0
    _give_scores: set[Grader] = field(default_factory=set)

    def reply(self, call: Call) -> Saved:
        """The last reply to a call, or `NOT_ASKED`."""
        saved = self.store.reply(call.key)
        if saved is None and call.prompt_key != call.key:
            saved = self.store.reply(call.prompt_key)
        if saved is None or saved.saved < self.since.get(call.grader.asking, 0):
            return NOT_ASKED
        return saved

    def grade(self, call: Call, reply: Saved) -> Grade:
        """What a call's reply says."""
        if reply.failure:
            return Grade(unscored=reply.failure)
        grade = call.grader.reader.read(reply.text, "\n".join(call.prompt.texts.values()))
        is_in_doubt = grade.number in (0, 1) and call.grader in self._give_scores
        return MAY_BE_A_SCORE if is_in_doubt else grade

    def settled(self, call: Call, started: float = math.inf) -> bool:
        """Whether a call is answered, has failed since the run `started`, or waits in a batch."""
        reply = self.reply(call)
        if reply.saved >= started or self.store.is_batched(call.key):
            return True
        grade = self.grade(call, reply)
        return bool(grade.verdict) or (_is_kept(call, reply, grade) and not self.ask_again)

    def survey(self, graders: Sequence[Grader], calls: Iterable[Call]) -> None:
        """Look over replies of the user's own form, for their fields and for unstated scores."""
        if not any(isinstance(grader.reader, Parser) for grader in graders):
            return
        for call in calls:
            reply = self.reply(call)
            grade = self.grade(call, reply)
            for name in grade.fields:
                if len(self.fields) < MOST_FIELDS:
                    self.fields[name] = None
            if grade.unscored and _is_kept(call, reply, grade):
                self.n_unread += 1
            is_a_score = grade.unscored and math.isfinite(grade.number)
            if is_a_score and call.grader.question.outcome.binary:
                self._give_scores.add(call.grader)


def _is_kept(call: Call, reply: Saved, grade: Grade) -> bool:
    """The parser may be what is wrong, and the user's own system would not ask again."""
    has_failed = reply.failure or grade.unscored.startswith("error")
    return isinstance(call.grader.question, OwnPrompt) and not has_failed
