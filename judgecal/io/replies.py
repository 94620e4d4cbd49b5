"""The grade in a text that holds more, such as a judge's whole reply."""

import json
import re
from typing import Any

from judgecal.io import hints, words

FENCED = re.compile(r"```(?:json)?\s*(\{.*\})\s*```", re.DOTALL)
SCORE = r"\d{1,3}(?:\.\d+)?"
GRADE = rf"({SCORE}(?: ?/ ?(?:5|100?))?|pass|fail|yes|no|true|false|correct|incorrect)"
ENDS = r"[*\"']*(?:\.?[ \t\r]*(?:\n|$)|\.\s| [-–—] (?!\d))"
"""A grade ends its line or its sentence, or a dash follows. So 'Score: 3 or 4' gives none."""
CLAUSE_END = re.compile(r"\n|: | [-–—] ")
MARKED = tuple(
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"\b(?:score|rating|grade|verdict|label|judge?ment)\**[:=][ *\"']*{GRADE}{ENDS}",
        rf"\[\[{GRADE}\]\]",
        rf"<(?:score|rating|grade|verdict|label)>\s*{GRADE}\s*</",
        rf"\A[*\"']*(?!\d{{3}}){GRADE}[*\"']*(?:[ \t\r]*(?:\n|$)|(?::| [-–—]) (?!\d))",
    )
)
"""As in 'Score: 4', '[[4]]', '<score>4</score>', and '4' or '4 - good' at the start."""


def json_fields(text: str) -> dict[str, Any]:
    """The fields of a text that is a JSON object, in a code fence or not."""
    fenced = FENCED.fullmatch(text)
    text = fenced[1] if fenced else text
    if not text.startswith("{"):
        return {}
    try:
        fields: dict[str, Any] = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    texts = [value for value in fields.values() if isinstance(value, str)]
    return {} if fields.get("error") or any(map(words.FAILED_CALL.match, texts)) else fields


def extract_grade(text: str) -> str:
    """The one grade that a text gives, or '' if it gives none, or several, or tells of an error."""
    if text.startswith(("{", "```")):
        found = {
            str(value).lower()
            for name, value in json_fields(text).items()
            if _names_a_grade(name) and isinstance(value, str | int | float)
        }
    elif any(map(words.FAILED_CALL.match, CLAUSE_END.split(text))):
        return ""
    else:
        found = {words.strip_markup(grade).lower() for mark in MARKED for grade in mark.findall(text)}
    return found.pop() if len(found) == 1 else ""


def _names_a_grade(field: str) -> bool:
    """A field such as `success` may only say that the call went through."""
    said = set(hints.name_words(field)) - {"final", "overall"}
    return bool(said) and said <= hints.GRADES - {"success"}
