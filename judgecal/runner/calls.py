"""A call to a judge, the key under which its reply is stored, and the lookup of that reply.

Keys and fingerprints are stored formats: changing how they are computed makes users pay again. A
key covers the model, endpoint, settings, prompt, order, repeat and period, and for a function the
whole row. Identical outputs on a task therefore share one call.
"""

import hashlib
import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from judgecal.ingest.subjects import described_subject
from judgecal.io.verdict_columns import VERDICT_SUBJECT
from judgecal.messages import Message
from judgecal.runner.images import attachments_of, has_markers, with_images
from judgecal.runner.parsers import CustomParser, Grade, ReplyParser
from judgecal.runner.prices import Pricing
from judgecal.runner.probabilities import VerdictProbability, verdict_probability
from judgecal.runner.prompts import PresentedOutput, Prompt, Question, prompt_row
from judgecal.runner.providers.base import Judge, is_call_error
from judgecal.runner.providers.function import FunctionJudge
from judgecal.runner.store import Store, StoredReply
from judgecal.runner.tokens import unpack_tokens
from judgecal.runner.user_prompts import UserPrompt, output_only_prompt

WITH_PROBABILITIES = "p"
"""Ends the key of a call that asks for the probabilities of its tokens."""


@dataclass(frozen=True, eq=False)
class Grader:
    """A judge with one question, the parser of its replies, and its prices."""

    judge: Judge
    question: Question
    parser: ReplyParser
    family: str
    pricing: Pricing | None

    @cached_property
    def request_fingerprint(self) -> str:
        """A hash of the model, endpoint, settings, and rubric or prompt. `j1` is its version."""
        return "j1-" + _digest([self.judge.identity, *self.question.identity])[:16]

    @cached_property
    def fingerprint(self) -> str:
        """`request_fingerprint`, followed by a hash of the user's parsing options, if any."""
        parsing = self.parser.identity
        return (
            self.request_fingerprint
            if parsing is None
            else f"{self.request_fingerprint}-{_digest(parsing)[:8]}"
        )

    @cached_property
    def table_columns(self) -> dict[str, str]:
        """The cells that tell a reader of the verdict table what its verdicts mean."""
        columns = dict(self.question.outcome.table_columns)
        meanings = self.parser.meanings.values() if isinstance(self.parser, CustomParser) else ()
        is_stated = not {"pass", "fail"}.isdisjoint(meanings)
        if not is_stated and (subject := self._unknown_subject()):
            columns[VERDICT_SUBJECT] = subject
        return columns

    def _unknown_subject(self) -> str:
        """What is graded, if more of it may be bad. With no prompt, a function's name says."""
        question = self.question
        if isinstance(self.judge, FunctionJudge) and isinstance(question, UserPrompt):
            is_ordered = not question.outcome.categories
            if is_ordered and question.messages == output_only_prompt(paired=False):
                return described_subject(self.judge.function_name)
        return question.unknown_subject

    def prompt(self, shown: Sequence[PresentedOutput]) -> Prompt:
        """The prompt for one output, or for two in this order."""
        prompt = self.question.prompt(shown)
        if has_markers(prompt):
            prompt = self._with_images(prompt, shown)
        if self.judge.sees_row:
            prompt.row = prompt_row(shown)
        return prompt

    def _with_images(self, marked: Prompt, shown: Sequence[PresentedOutput]) -> Prompt:
        prompt = with_images(marked, self.question.attachments | attachments_of(shown))
        if not (self.judge.sees_row and isinstance(self.question, UserPrompt)):
            return prompt
        # Without a rubric, a function gets the cells whole, and may read any attachment itself.
        exact = self.question.fill(shown, PresentedOutput.exact_text)
        if not prompt.unscored:
            exact.messages = prompt.messages
        return exact


def request_fingerprint_of(fingerprint: str) -> str:
    """The part of a fingerprint that does not depend on how replies are parsed."""
    return "-".join(fingerprint.split("-")[:2])


def _digest(parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


class Call:
    """A prompt for a grader. Equal prompts share one reply, unless their `variant` differs.

    Attributes:
        key: Where its reply is saved.
        other_key: Where else a reply to it may be, or ''. For a function, that is the key without
            the row, as in release 0.1.0. For a model, it is that of the call with probabilities.
    """

    def __init__(self, grader: Grader, prompt: Prompt, variant: str) -> None:
        self.grader, self.prompt = grader, prompt
        parts = [grader.request_fingerprint, variant, grader.question.variable_text(prompt)]
        self.key, self.other_key = _key(parts), ""
        if grader.judge.sees_row:
            self.key, self.other_key = _key([*parts, ascii(prompt.row)]), self.key
        elif grader.judge.asks_probabilities:  # It must not replace a reply that is paid for.
            self.key += WITH_PROBABILITIES
        elif grader.judge.has_probabilities:
            self.other_key = self.key + WITH_PROBABILITIES

    @property
    def graded_text(self) -> str:
        """The texts in the prompt, which a reply may quote."""
        return "\n".join(self.prompt.texts.values())

    @property
    def worst_cost(self) -> float:
        """The most that the call can cost, or zero if its price is unknown."""
        return self.grader.pricing.worst_cost(self.prompt) if self.grader.pricing else 0.0


def _key(parts: list[str]) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:40]


NOT_ASKED = StoredReply("", "not_asked: the run stopped first")
MAY_BE_A_SCORE = Grade(
    unscored=Message(
        "invalid: the judge gives scores, so 0 and 1 are not taken for fail and pass. "
        "`scale` gives their range"
    )
)
MAX_FIELDS = 50


@dataclass
class StoredReplies:
    """The stored replies that are valid for one run.

    Attributes:
        ask_again: Whether to repeat a call whose complete reply the user's parser cannot read.
        since: For each judge whose replies are not reused between runs, when this run started.
        fields: After `scan`, the names of the replies' other JSON fields.
        n_unread: After `scan`, how many replies have no verdict and are not asked for again.
    """

    store: Store
    ask_again: bool = False
    since: dict[str, float] = field(default_factory=dict)
    fields: dict[str, None] = field(default_factory=dict)
    n_unread: int = 0
    _graders_with_scores: set[Grader] = field(default_factory=set)

    def reply(self, call: Call) -> StoredReply:
        """The last reply to a call, or `NOT_ASKED`."""
        if call.prompt.unscored:
            return StoredReply("", call.prompt.unscored)
        saved = self.store.reply(call.key)
        if saved is None and call.other_key:
            saved = self.store.reply(call.other_key)
        if saved is None or saved.saved_at < self.since.get(call.grader.request_fingerprint, 0):
            return NOT_ASKED
        return saved

    def grade(self, call: Call, reply: StoredReply) -> Grade:
        """Parse a call's reply."""
        if reply.failure:
            return Grade(unscored=reply.failure)
        grade = call.grader.parser.parse(reply.text, call.graded_text)
        is_ambiguous = grade.number in (0, 1) and call.grader in self._graders_with_scores
        return MAY_BE_A_SCORE if is_ambiguous else grade

    def is_settled(self, call: Call, started: float = math.inf) -> bool:
        """Whether a call is answered, has failed since the run `started`, or waits in a batch."""
        reply = self.reply(call)
        if call.prompt.unscored or reply.saved_at >= started or self.store.is_batched(call.key):
            return True
        if call.grader.judge.asks_probabilities and not reply.tokens:
            return False
        grade = self.grade(call, reply)
        return bool(grade.verdict) or (
            _keeps_unreadable_reply(call, reply, grade) and not self.ask_again
        )

    def scan(self, graders: Sequence[Grader], calls: Iterable[Call]) -> None:
        """Scan replies that have no fixed schema, for extra fields and for undeclared scores."""
        if not any(isinstance(grader.parser, CustomParser) for grader in graders):
            return
        self.n_unread = 0
        for call in calls:
            reply = self.reply(call)
            grade = self.grade(call, reply)
            for name in grade.fields:
                if len(self.fields) < MAX_FIELDS:
                    self.fields[name] = None
            if grade.unscored and _keeps_unreadable_reply(call, reply, grade):
                self.n_unread += 1
            is_a_score = grade.unscored and math.isfinite(grade.number)
            if is_a_score and call.grader.question.outcome.binary:
                self._graders_with_scores.add(call.grader)


def probability_of(call: Call, reply: StoredReply, grade: Grade) -> VerdictProbability:
    """The probability of a reply's verdict and, for a score, its expected value."""
    if not (grade.verdict and reply.tokens):
        return VerdictProbability()
    tokens, parser = unpack_tokens(reply.tokens), call.grader.parser
    outcome = call.grader.question.outcome
    return verdict_probability(reply.text, call.graded_text, tokens, parser, outcome)


def _keeps_unreadable_reply(call: Call, reply: StoredReply, grade: Grade) -> bool:
    """Whether a reply with no verdict is kept, since the user's parser may be at fault."""
    has_failed = reply.failure or is_call_error(grade.unscored)
    return isinstance(call.grader.question, UserPrompt) and not has_failed
