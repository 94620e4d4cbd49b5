"""From what a judge said to a verdict, or to the reason that there is none."""

import json
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from judgecal.io.table import as_text
from judgecal.messages import quoted
from judgecal.runner.rubric_prompts import RubricPrompt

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
