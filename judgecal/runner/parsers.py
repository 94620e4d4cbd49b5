"""Find the verdict in a reply whose form the user chose."""

import json
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from judgecal.data.outcomes.base import Outcome
from judgecal.data.outcomes.cells import value_key
from judgecal.io import column_names as hints
from judgecal.io import words
from judgecal.io.table import as_text
from judgecal.io.texts import as_json
from judgecal.messages import InputError, listing, quoted
from judgecal.runner.rubrics import RubricPrompt

# merged from runner.replies: From what a judge said to a verdict, or to the reason that there is none.

FENCED = re.compile(r"(?P<before>[^`{]*)```(?:json)?(?P<body>.*)```", re.DOTALL | re.IGNORECASE)
CUT_OFF = "truncated: the reply is empty or cut off"


@dataclass(frozen=True)
class Grade:
    """The reading of one reply. It has either a `verdict` or, in `unscored`, a reason.

    Attributes:
        fields: The other fields of a reply in JSON.
        number: The number that the judge gave, if nobody said what it means.
    """

    verdict: str = ""
    explanation: str = ""
    unscored: str = ""
    fields: Mapping[str, Any] = field(default_factory=dict)
    number: float = math.nan


class UnreadableError(Exception):
    """A reply holds no verdict. The message is the reason, as a row gives it."""


class Reader(ABC):
    """Reads replies. They are stored unread, so another reader can take them up at no cost."""

    @property
    def identity(self) -> object:
        """What the user chose about the reading, as JSON data."""
        return None

    def read(self, raw: str, graded: str) -> Grade:
        """Read a reply to a prompt that held the text `graded`."""
        try:
            return self._grade(raw, graded)
        except UnreadableError as error:
            return Grade(unscored=as_text(str(error)))

    @abstractmethod
    def _grade(self, raw: str, graded: str) -> Grade: ...


class SchemaReader(Reader):
    """Accepts a reply only if the whole of it is one valid object. It never searches prose."""

    def __init__(self, question: RubricPrompt) -> None:
        self._form = question.outcome.answer_format
        self._allowed = {
            str(verdict).lower(): str(verdict) for verdict in question.outcome.allowed_verdicts
        }

    def _grade(self, raw: str, graded: str) -> Grade:
        text = spoken_part(raw)
        fenced = FENCED.fullmatch(text)
        # After prose, the object could be a quotation, if the graded text holds one.
        if fenced and not (fenced["before"] and "verdict" in (fenced["before"] + graded).lower()):
            text = fenced["body"].strip()
        try:
            reply = json.loads(text, object_pairs_hook=without_repeats)
        except (ValueError, RecursionError):
            cut = text.startswith("{") and "}" not in text
            raise UnreadableError(CUT_OFF if cut else "invalid: not one JSON object") from None
        is_as_asked = isinstance(reply, dict) and reply.keys() == {"explanation", "verdict"}
        if not is_as_asked or not isinstance(reply["explanation"], str):
            raise UnreadableError("invalid: the object is not just an explanation and a verdict")
        said = reply["verdict"]
        verdict = None if isinstance(said, bool) else self._allowed.get(as_text(said).lower())
        if verdict is None:
            raise UnreadableError(f"invalid: the verdict is {quoted(said)}, and not {self._form}")
        return Grade(verdict, as_text(reply["explanation"]))


def spoken_part(raw: str) -> str:
    """A reply without the thinking that it starts with."""
    text = raw.strip()
    if text.startswith("<think>"):
        _, closed, text = text.partition("</think>")
        if not closed:
            raise UnreadableError("truncated: the reply ends while thinking")
    if not text.strip():
        raise UnreadableError(CUT_OFF)
    return text.strip()


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A JSON object in which no key is given twice."""
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a key is given twice")
    return dict(pairs)


# merged from runner.parsers: Find the verdict in a reply whose form the user chose.

OBJECT_START = re.compile(r'\{\s*"')
DECODER = json.JSONDecoder(object_pairs_hook=without_repeats, strict=False)
REASONS = hints.EXPLANATIONS | {"feedback"}
USUAL_FIELD = "verdict"
OPTION_LETTERS = ("c", "i")
"""In a log these are correct and incorrect. In a reply they may be any of a list of options."""
Fields = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Parser(Reader):
    """Reads a reply by `spec`. With none, the reply is the verdict, or JSON that has one.

    Attributes:
        spec: `json:FIELD` or `regex:PATTERN`.
        meanings: What the judge's words mean, by `meaning_key`.
        is_chosen: Whether a fingerprint must record it. A rubric's usual reading is part of that.
    """

    outcome: Outcome
    spec: str | None
    meanings: Mapping[str, str]
    is_chosen: bool = True

    def __post_init__(self) -> None:
        if self.spec is not None and not (self._pattern or re.match("json:.", self.spec)):
            raise InputError(f"`parse` is {quoted(self.spec)}. Write json:FIELD or regex:PATTERN.")

    @cached_property
    def _pattern(self) -> re.Pattern[str] | None:
        method, _, text = (self.spec or "").partition(":")
        if method != "regex" or not text:
            return None
        try:
            return re.compile(text, re.MULTILINE)
        except re.error as error:
            raise InputError(f"`parse` has the pattern {quoted(text)}: {error}. Mend it.") from None

    @property
    def identity(self) -> object:
        chosen = [self.spec, dict(self.meanings), self.outcome.kind, self.outcome.table_columns]
        return chosen if self.is_chosen else None

    def _grade(self, raw: str, graded: str) -> Grade:
        text = spoken_part(raw)
        said, fields = self._matches(text) if self._pattern else self._in_json(text, graded)
        verdicts = {self._verdict(word): word for word in said}
        if len(verdicts) > 1:
            raise UnreadableError(f"invalid: it says {listing(map(quoted, verdicts.values()))}")
        [(verdict, word)] = verdicts.items()
        reasons = [as_json(value) for name, value in fields.items() if name.lower() in REASONS]
        explanation = as_json(fields.pop("explanation", "")) or next(filter(None, reasons), "")
        if not self._pattern and (failure := _failure_in(fields, reasons)):
            raise UnreadableError(f"error: the reply tells of a failure, {quoted(failure)}")
        if self._pattern and not explanation:
            explanation = text
        unscored = "" if verdict else self._why_not(word)
        number = math.nan if value_key(word) in self.meanings else words.parse_number(word)
        return Grade(verdict, explanation, unscored, fields, number)

    def _matches(self, text: str) -> tuple[list[str], Fields]:
        assert self._pattern
        said = [_caught(match) for match in self._pattern.finditer(text)]
        if not any(said):
            raise UnreadableError("invalid: the pattern of `parse` is not in the reply")
        try:
            objects = _objects_in(text, "")
        except UnreadableError:
            objects = []
        return [self._bare(word) for word in said if word], objects[-1] if objects else {}

    def _in_json(self, text: str, graded: str) -> tuple[list[str], Fields]:
        objects = _objects_in(text, graded)
        if not objects and self.spec is None:
            return [self._bare(text)], {}
        path = self.spec.partition(":")[2] if self.spec else USUAL_FIELD
        having = [each for each in objects if _at(each, path) is not None]
        if not having:
            found = listing(map(quoted, objects[-1])) if objects else "no JSON object"
            raise UnreadableError(
                f"invalid: {quoted(path)} is absent or null in a reply with {found}. "
                "`parse` says where the verdict is"
            )
        said = [self._bare(as_json(_at(each, path))) for each in having]
        return said, {name: value for name, value in having[-1].items() if name != path}

    def _bare(self, text: str) -> str:
        """A grade without the marks around it. 4/5 is a 4 only on a scale that ends at 5."""
        word = text if value_key(text) in self.meanings else text.strip("*_`'\"! ").rstrip(".")
        score, slash, top = word.partition("/")
        scale = self.outcome.scale
        is_out_of_top = slash and scale and words.parse_number(top.strip()) == scale.high
        return score.strip() if is_out_of_top else word

    def _verdict(self, word: str) -> str:
        """The verdict that a judge's word stands for, or ''."""
        if (meaning := self.meanings.get(value_key(word))) is not None:
            return self.outcome.canonical_verdict(meaning.lower())
        word = word.lower()
        if not self.outcome.binary or word in self.outcome.allowed_verdicts:
            return self.outcome.canonical_verdict(word)
        usual = self._usual_meanings_hold and word not in OPTION_LETTERS
        return self.outcome.canonical_verdict(word) if usual else ""

    @cached_property
    def _usual_meanings_hold(self) -> bool:
        """If yes is said to fail, no cannot be taken to fail too. Nor does 1 pass beside a 5."""
        for word, meaning in self.meanings.items():
            usual, stated = map(self.outcome.canonical_verdict, (word, meaning.lower()))
            if stated and usual != stated and (usual or not math.isnan(words.parse_number(word))):
                return False
        return True

    def _why_not(self, word: str) -> str:
        if self.meanings.get(value_key(word)) == words.SKIP:
            return f"refused: the judge said {quoted(word)}"
        if len(word.split()) > 3 or (":" in word and self.spec is None):
            return f"invalid: {quoted(word)} is no verdict. `parse` says where to find one"
        is_score = not self.outcome.scale and not math.isnan(words.parse_number(word))
        fix = "`scale` says that it is a score" if is_score else "`value` gives a word its meaning"
        return f"invalid: {quoted(word)} is not {self.outcome.allowed_text}. {fix}"


def _failure_in(fields: Fields, reasons: list[str]) -> str:
    """A wrapper often gives a fail or a 0 when its own call fails, and the error beside it."""
    error = as_json(fields.get("error") or "")
    if error.lower() not in words.EMPTY | words.FAILS:
        return error
    return next(filter(words.FAILED_CALL.match, reasons), "")


def _caught(match: re.Match[str]) -> str:
    """The group called `verdict`, or else the first that took part, or else the whole match."""
    if USUAL_FIELD in match.re.groupindex:
        return (match[USUAL_FIELD] or "").strip()
    groups = match.groups() or [match[0]]
    return next((group for group in groups if group is not None), "").strip()


def _objects_in(text: str, graded: str) -> list[Fields]:
    """The outermost JSON objects, except those that prose quotes from the graded text."""
    objects, end = [], 0
    while start := OBJECT_START.search(text, end):
        try:
            found, end = DECODER.raw_decode(text, start.start())
        except (ValueError, RecursionError):  # What lies inside a broken object is no answer.
            raise UnreadableError("invalid: the reply's JSON is broken") from None
        amid_prose = text[: start.start()].strip("` \n").lower() not in ("", "json")
        if not (amid_prose and text[start.start() : end] in graded):
            objects.append(found)
    return objects


def _at(document: Any, path: str) -> Any:
    """The value of a field, or of a path such as `scores.0.value`, or `None`."""
    if isinstance(document, dict) and path in document:
        return document[path]
    for step in path.split("."):
        if isinstance(document, list):
            document = {str(position): entry for position, entry in enumerate(document)}
        document = document.get(step) if isinstance(document, dict) else None
    return document
