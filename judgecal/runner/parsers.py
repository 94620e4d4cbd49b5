"""Parse a judge's reply into a verdict, or into the reason that it has none.

A reply to a rubric must match the rubric's schema (`SchemaParser`). A reply to the user's own
prompt, or from a function, is parsed as the user specifies (`CustomParser`).

The first must be one object with only `explanation` and `verdict`, perhaps in a code fence. In the
second, JSON may stand amid prose, and a pattern's `^` and `$` match at each line. Matches that
differ, broken JSON and a score off the scale leave the row unscored. So does JSON that reports a
failed call, such as `judge_error: 429`, unless a pattern reads it.
"""

import json
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from judgecal.data.outcomes.base import Outcome
from judgecal.data.outcomes.cells import value_key
from judgecal.data.outcomes.direction import PASS_FAIL_WORDS
from judgecal.io import column_names as vocabulary
from judgecal.io import words
from judgecal.io.reasoning import without_reasoning
from judgecal.io.table import as_text
from judgecal.io.texts import as_json
from judgecal.messages import InputError, Message, MessageError, listing, quoted
from judgecal.runner.rubrics import RubricPrompt

FENCED = re.compile(r"(?P<before>[^`{]*)```(?:json)?(?P<body>.*)```", re.DOTALL | re.IGNORECASE)
TRUNCATED = "truncated: the reply is empty or cut off"
Span = tuple[int, int]


@dataclass(frozen=True)
class Grade:
    """One parsed reply. It has either a `verdict` or, in `unscored`, a reason.

    Attributes:
        fields: The other fields of a reply in JSON.
        number: The number that the judge gave, unless `value` gives it a meaning.
        shows_direction: Whether the judge said pass or fail, and not yes, true or a number.
    """

    verdict: str = ""
    explanation: str = ""
    unscored: str = ""
    fields: Mapping[str, Any] = field(default_factory=dict)
    number: float = math.nan
    shows_direction: bool = False


class UnreadableError(MessageError):
    """A reply holds no verdict. The message goes into the table's `unscored` column."""


class ReplyParser(ABC):
    """Parses replies. The store keeps them unparsed, so changing the parser costs no call."""

    @property
    def identity(self) -> object:
        """The user's parsing options, as JSON data for the fingerprint."""
        return None

    def parse(self, raw: str, graded: str) -> Grade:
        """Parse a reply to a prompt that held the text `graded`."""
        try:
            return self._grade(raw, graded)
        except UnreadableError as error:
            return Grade(unscored=error.message)

    def verdict_span(self, raw: str, graded: str) -> Span | None:
        """Where a reply that has a verdict first spells it, or `None` if that cannot be told."""
        text, raw = _answer(raw, graded), raw.rstrip()
        start, end = self._span_in_answer(text, graded)
        if not (self.verdict_of(text[start:end]) and raw.endswith(text[start:])):
            return None
        offset = len(raw) - len(text)
        return offset + start, offset + end

    @abstractmethod
    def verdict_of(self, word: str) -> str:
        """The verdict that a judge's word stands for, or ''."""

    @property
    @abstractmethod
    def spellings(self) -> list[str]:
        """The words, in lower case, that may stand for a verdict."""

    @abstractmethod
    def _grade(self, raw: str, graded: str) -> Grade: ...

    @abstractmethod
    def _span_in_answer(self, text: str, graded: str) -> Span: ...


class SchemaParser(ReplyParser):
    """Accepts a reply only if the whole of it is one valid object. It never searches prose."""

    def __init__(self, question: RubricPrompt) -> None:
        self._form = question.outcome.answer_format
        self._allowed = {
            str(verdict).lower(): str(verdict) for verdict in question.outcome.allowed_verdicts
        }

    def verdict_of(self, word: str) -> str:
        return self._allowed.get(word.strip().lower(), "")

    @property
    def spellings(self) -> list[str]:
        return list(self._allowed)

    def _span_in_answer(self, text: str, graded: str) -> Span:
        return _json_span(text, "", VERDICT_FIELD) or (0, 0)

    def _grade(self, raw: str, graded: str) -> Grade:
        text = _answer(raw, graded)
        fenced = FENCED.fullmatch(text)
        # After prose, the object could be a quotation, if the graded text holds one.
        if fenced and not (fenced["before"] and "verdict" in (fenced["before"] + graded).lower()):
            text = fenced["body"].strip()
        try:
            reply = json.loads(text, object_pairs_hook=_reject_duplicate_keys)
        except (ValueError, RecursionError):
            is_truncated = text.startswith("{") and "}" not in text
            raise UnreadableError(
                TRUNCATED if is_truncated else "invalid: not one JSON object"
            ) from None
        has_right_keys = isinstance(reply, dict) and reply.keys() == {"explanation", "verdict"}
        if not has_right_keys or not isinstance(reply["explanation"], str):
            raise UnreadableError("invalid: the object is not just an explanation and a verdict")
        stated = reply["verdict"]
        verdict = "" if isinstance(stated, bool) else self.verdict_of(as_text(stated))
        if not verdict:
            raise UnreadableError(
                "invalid: the verdict is {stated}, and not {form}",
                stated=quoted(stated),
                form=self._form,
            )
        return Grade(verdict, as_text(reply["explanation"]))


def _answer(raw: str, graded: str) -> str:
    """A reply without its reasoning."""
    text = without_reasoning(raw, graded)
    if text is None:
        raise UnreadableError("truncated: the reply ends while thinking")
    if not text:
        raise UnreadableError(TRUNCATED)
    return text


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A JSON object in which no key is given twice."""
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a key is given twice")
    return dict(pairs)


OBJECT_START = re.compile(r'\{\s*"')
JSON_SCALAR = re.compile(r'"(?P<string>(?:[^"\\]|\\.)*)"(?P<colon>\s*:)?|[-+.\w]+')
DECODER = json.JSONDecoder(object_pairs_hook=_reject_duplicate_keys, strict=False)
EXPLANATION_FIELDS = vocabulary.EXPLANATIONS | {"feedback"}
REQUESTED_REASONING = re.compile(r"</(reasoning|thinking)>")
"""Prompts often ask for the explanation in these tags."""
VERDICT_FIELD = "verdict"
OPTION_LETTERS = ("c", "i")
"""In a log these are correct and incorrect. In a reply they may be any of a list of options."""
Fields = dict[str, Any]


@dataclass(frozen=True, eq=False)
class CustomParser(ReplyParser):
    """Parses a reply as `spec` says. With none, the reply is the verdict, or JSON that has one.

    Attributes:
        spec: `json:FIELD` or `regex:PATTERN`.
        meanings: What the judge's words mean, by `value_key`.
        in_fingerprint: Whether the fingerprint records it. A rubric's default parsing is implied.
    """

    outcome: Outcome
    spec: str | None
    meanings: Mapping[str, str]
    in_fingerprint: bool = True

    def __post_init__(self) -> None:
        if self.spec is not None and not (self._pattern or re.match("json:.", self.spec)):
            raise InputError(
                "`parse` is {spec}. Write json:FIELD or regex:PATTERN.", spec=quoted(self.spec)
            )

    @cached_property
    def _pattern(self) -> re.Pattern[str] | None:
        method, _, text = (self.spec or "").partition(":")
        if method != "regex" or not text:
            return None
        try:
            return re.compile(text, re.MULTILINE)
        except re.error as error:
            raise InputError(
                "`parse` has the pattern {text}: {error}. Fix it.", text=quoted(text), error=error
            ) from None

    @property
    def identity(self) -> object:
        chosen = [self.spec, dict(self.meanings), self.outcome.kind, self.outcome.table_columns]
        return chosen if self.in_fingerprint else None

    def _grade(self, raw: str, graded: str) -> Grade:
        text = _answer(raw, graded)
        grades, fields = (
            self._regex_grades(text) if self._pattern else self._json_grades(text, graded)
        )
        verdicts = {self.verdict_of(word): word for word in grades}
        if len(verdicts) > 1:
            raise UnreadableError(
                "invalid: it says {values}", values=listing(map(quoted, verdicts.values()))
            )
        [(verdict, word)] = verdicts.items()
        reasons = [
            as_json(value) for name, value in fields.items() if name.lower() in EXPLANATION_FIELDS
        ]
        explanation = as_json(fields.pop("explanation", "")) or next(filter(None, reasons), "")
        if not self._pattern and (failure := _reported_error(fields, reasons)):
            raise UnreadableError(
                "error: the reply tells of a failure, {failure}", failure=quoted(failure)
            )
        if self._pattern and not explanation:
            explanation = raw.strip() if REQUESTED_REASONING.search(raw) else text
        unscored = "" if verdict else self._unscored_reason(word)
        number = math.nan if value_key(word) in self.meanings else words.parse_number(word)
        return Grade(
            verdict, explanation, unscored, fields, number, word.lower() in PASS_FAIL_WORDS
        )

    @property
    def _path(self) -> str:
        return self.spec.partition(":")[2] if self.spec else VERDICT_FIELD

    def _span_in_answer(self, text: str, graded: str) -> Span:
        if self._pattern:
            spans = map(_captured_span, self._pattern.finditer(text))
            start, end = next(span for span in spans if text[slice(*span)].strip())
        else:
            start, end = _json_span(text, graded, self._path) or (0, len(text))
        word = self._strip_grade(text[start:end].strip())
        start = text.index(word, start)
        return start, start + len(word)

    def _regex_grades(self, text: str) -> tuple[list[str], Fields]:
        assert self._pattern
        grades = [text[slice(*_captured_span(m))].strip() for m in self._pattern.finditer(text)]
        if not any(grades):
            raise UnreadableError("invalid: the pattern of `parse` is not in the reply")
        try:
            objects = _json_objects(text, "")
        except UnreadableError:
            objects = []
        return [self._strip_grade(word) for word in grades if word], objects[-1] if objects else {}

    def _json_grades(self, text: str, graded: str) -> tuple[list[str], Fields]:
        objects = _json_objects(text, graded)
        if not objects and self.spec is None:
            return [self._strip_grade(text)], {}
        path = self._path
        with_verdict = [each for each in objects if _value_at(each, path) is not None]
        if not with_verdict:
            found = listing(map(quoted, objects[-1])) if objects else "no JSON object"
            raise UnreadableError(
                "invalid: {path} is absent or null in a reply with {found}. `parse` says "
                "where the verdict is",
                path=quoted(path),
                found=found,
            )
        grades = [self._strip_grade(as_json(_value_at(each, path))) for each in with_verdict]
        return grades, {name: value for name, value in with_verdict[-1].items() if name != path}

    def _strip_grade(self, text: str) -> str:
        """A grade without surrounding punctuation. 4/5 is a 4 only on a scale that ends at 5."""
        word = text if value_key(text) in self.meanings else text.strip("*_`'\"! ").rstrip(".")
        score, slash, top = word.partition("/")
        scale = self.outcome.scale
        is_fraction_of_scale = slash and scale and words.parse_number(top.strip()) == scale.high
        return score.strip() if is_fraction_of_scale else word

    @cached_property
    def spellings(self) -> list[str]:
        allowed = [] if self.outcome.scale else map(str, self.outcome.allowed_verdicts)
        usual = words.PASSES | words.FAILS if self.outcome.binary else ()
        return [word.lower() for word in (*allowed, *self.meanings, *usual)]

    def verdict_of(self, word: str) -> str:
        if (meaning := self.meanings.get(value_key(word))) is not None:
            return self.outcome.canonical_verdict(meaning.lower())
        word = word.lower()
        if not self.outcome.binary or word in self.outcome.allowed_verdicts:
            return self.outcome.canonical_verdict(word)
        usual = self._uses_default_meanings and word not in OPTION_LETTERS
        return self.outcome.canonical_verdict(word) if usual else ""

    @cached_property
    def _uses_default_meanings(self) -> bool:
        """Whether unmapped words keep their usual meanings.

        They do not if `value` contradicts one, as with yes=fail, or maps a number such as 5.
        """
        for word, meaning in self.meanings.items():
            usual, stated = map(self.outcome.canonical_verdict, (word, meaning.lower()))
            if stated and usual != stated and (usual or not math.isnan(words.parse_number(word))):
                return False
        return True

    def _unscored_reason(self, word: str) -> Message:
        if self.meanings.get(value_key(word)) == words.SKIP:
            return Message("refused: the judge said {word}", word=quoted(word))
        if len(word.split()) > 3 or (":" in word and self.spec is None):
            return Message(
                "invalid: {word} is no verdict. `parse` says where to find one", word=quoted(word)
            )
        if not self.outcome.scale and not math.isnan(words.parse_number(word)):
            fix = Message("`scale` says that it is a score")
        else:
            fix = Message("`value` gives a word its meaning")
        return Message(
            "invalid: {word} is not {allowed}. {fix}",
            word=quoted(word),
            allowed=self.outcome.allowed_text,
            fix=fix,
        )


def _reported_error(fields: Fields, reasons: list[str]) -> str:
    """The error that a reply reports. Wrappers often return one beside a fail or a 0."""
    error = as_json(fields.get("error") or "")
    if words.reports_failure(error):
        return error
    return next(filter(words.FAILED_CALL.match, reasons), "")


def _captured_span(match: re.Match[str]) -> Span:
    """The group called `verdict`, or else the first that took part, or else the whole match."""
    if VERDICT_FIELD in match.re.groupindex:
        return match.span(VERDICT_FIELD)
    groups = range(1, match.re.groups + 1) or [0]
    return next((match.span(group) for group in groups if match[group] is not None), (0, 0))


def _json_objects(text: str, graded: str) -> list[Fields]:
    return [found for found, _ in _located_objects(text, graded)]


def _located_objects(text: str, graded: str) -> Iterator[tuple[Fields, Span]]:
    """The outermost JSON objects, except those that prose quotes from the graded text."""
    end = 0
    while start := OBJECT_START.search(text, end):
        try:
            found, end = DECODER.raw_decode(text, start.start())
        except (ValueError, RecursionError):  # What lies inside a broken object is no answer.
            raise UnreadableError("invalid: the reply's JSON is broken") from None
        amid_prose = text[: start.start()].strip("` \n").lower() not in ("", "json")
        if not (amid_prose and text[start.start() : end] in graded):
            yield found, (start.start(), end)


def _json_span(text: str, graded: str, path: str) -> Span | None:
    """Where the value at a path is, without its quotes, in the first object that has one."""

    def position(scalar: re.Match[str]) -> str:
        start, end = scalar.span("string" if scalar["string"] is not None else 0)
        return scalar[0] if scalar["colon"] else f'"{start} {end}"'

    for found, (start, end) in _located_objects(text, graded):
        if isinstance(_value_at(found, path), str | int | float):
            positions = DECODER.decode(JSON_SCALAR.sub(position, text[start:end]))
            first, last = map(int, _value_at(positions, path).split())
            return start + first, start + last
    return None


def _value_at(document: Any, path: str) -> Any:
    """The value of a field, or of a path such as `scores.0.value`, or `None`."""
    if isinstance(document, dict) and path in document:
        return document[path]
    for step in path.split("."):
        if isinstance(document, list):
            document = {str(position): entry for position, entry in enumerate(document)}
        document = document.get(step) if isinstance(document, dict) else None
    return document
