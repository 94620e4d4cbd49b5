"""The grade in a text that holds more, such as a judge's whole reply."""

import json
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from judgecal.ingest.candidates import candidates, settled_among
from judgecal.ingest.columns import MOSTLY, ColumnProfile
from judgecal.ingest.roles import RoleColumns, unassigned_columns
from judgecal.io import column_names as hints
from judgecal.io import words
from judgecal.io.table import Table, as_text
from judgecal.io.words import FAILED_CALL
from judgecal.messages import count, quoted
from judgecal.stats.arrays import Bools

# merged from io.replies: The grade in a text that holds more, such as a judge's whole reply.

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
        found = {
            words.strip_markup(grade).lower() for mark in MARKED for grade in mark.findall(text)
        }
    return found.pop() if len(found) == 1 else ""


def _names_a_grade(field: str) -> bool:
    """A field such as `success` may only say that the call went through."""
    said = set(hints.name_words(field)) - {"final", "overall"}
    return bool(said) and said <= hints.GRADES - {"success"}


# merged from io.readings.wrapped: Columns whose grades are wrapped in text: a judge's raw replies, or '4 - good'.

SAMPLED = 200
MOST_FIELDS = 20
UNPARSED = "unparsed"
"""In place of a judge's reply that gives no grade. It is read as unscored."""


def extract_grades(tables: list[Table], founds: list[RoleColumns]) -> list[Table]:
    """The tables with bare grades in such columns. Of two tables, the last is the people's."""
    graded = _whether_by_people(tables, founds)
    unwrapped = dict(zip(tables, tables, strict=True))
    for column, by_people in graded.items():
        table = column.table
        holds_grades = _mostly(column, extract_grade)
        if not (holds_grades or _mostly(column, json_fields)):
            continue
        found = founds[tables.index(table)]
        is_stated = column.key in found.get("verdict", []) + found.get("label", [])
        if _is_a_category(column, graded) or (not is_stated and _has_a_plainer(column, graded)):
            continue
        if holds_grades:
            unwrapped[table] = _with_grades(unwrapped[table], column, by_people=by_people)
        else:
            unwrapped[table] = _with_fields(unwrapped[table], column)
    return [unwrapped[table] for table in tables]


def _whether_by_people(tables: list[Table], founds: list[RoleColumns]) -> dict[ColumnProfile, bool]:
    """Each column of grades, and whether it is the people's."""
    first, *others = map(_graded, tables, founds)
    if others:
        return dict.fromkeys(first, False) | dict.fromkeys(others[0], True)
    stated = founds[0].get("label", ["label"])
    people = [column for column in first if column.named_for_people or column.key in stated]
    people += settled_among(people, first)
    return {column: column in people for column in first}


def _graded(table: Table, found: RoleColumns) -> list[ColumnProfile]:
    """The columns that the user or their names set aside for grades."""
    if "verdict_categories" in table or "label_categories" in table:
        return []
    stated = [
        ColumnProfile(table, key) for role in ("verdict", "label") for key in found.get(role, [])
    ]
    hinted = [
        column
        for column in candidates(table, found)
        if (column.named_for_people or column.named_for_judge or column.has_word(hints.GRADES))
        and not hints.is_text_name(column.key)
    ]
    return stated + hinted


def _is_bare(text: str) -> bool:
    """Whether a cell needs no unwrapping, being a grade itself or some short word."""
    if len(text) > words.MAX_CATEGORY_LENGTH or text.startswith("{"):
        return False
    return extract_grade(text) in ("", words.strip_markup(text).lower())


def _mostly(column: ColumnProfile, test: Callable[[str], object]) -> bool:
    """Whether most filled cells pass a test. A sample spares the work of coding long texts."""
    n_rows = len(column.table)
    rows = np.linspace(0, n_rows - 1, min(n_rows, SAMPLED)).astype(np.intp)
    filled = Counter(filter(None, column.table.texts(column.key, rows)))
    passing = [text for text in filled if test(text)]
    n_passing = sum(filled[text] for text in passing)
    return n_passing >= MOSTLY * filled.total() and not all(map(_is_bare, passing))


def _is_a_category(column: ColumnProfile, graded: dict[ColumnProfile, bool]) -> bool:
    """'4 - good' is the name of a category, unless the other side writes just the grade."""
    if column.kind != "words":
        return False
    if not all(grade.startswith(extract_grade(grade)) for grade in column.counts):
        return False
    opposite = [c for c in graded if graded[c] != graded[column]]
    as_words = [c for c in opposite if c.kind == "words" and c.has_same_values(column)]
    return not opposite or bool(as_words)


def _has_a_plainer(column: ColumnProfile, graded: dict[ColumnProfile, bool]) -> bool:
    """A script often keeps the raw reply beside the grade that it took from it."""
    if column.kind in ("number", "binary"):
        return False
    own_side = [c for c in graded if graded[c] == graded[column] and c is not column]
    if column.named_for_judge and not any(graded.values()):  # A bare `rating` may be the people's.
        own_side = [c for c in own_side if c.named_for_judge or c.key == "verdict"]
    return any(
        other.kind not in ("", "empty") and not _mostly(other, extract_grade) for other in own_side
    )


def _with_grades(table: Table, column: ColumnProfile, *, by_people: bool) -> Table:
    """A label that gives no grade stays, to be asked about, and so does a short word."""
    coded = table.coded(column.key)

    def unwrapped(text: str) -> str:
        stays = by_people or (_is_bare(text) and len(text.split()) < 2)
        return extract_grade(text) or (text if stays else UNPARSED)

    grades = list(map(unwrapped, coded.names))
    text, grade = next(
        (text, grade)
        for text, grade in zip(coded.names, grades, strict=True)
        if not _is_bare(text) and extract_grade(text)
    )
    cells = np.array(grades, object)[coded.codes]
    message = (
        f"In {table.name}, the grades of {quoted(column.name)} are taken from its texts, such as "
        f"{grade} from {quoted(text)}."
    )
    if n_unparsed := int((cells == UNPARSED).sum()):
        message += f" Unscored, as the text gives no one grade: {count(n_unparsed, 'row')}."
    frame = table.frame.assign(**{column.key: cells})
    return replace(table, frame=frame).with_notice("columns", message)


def _with_fields(table: Table, column: ColumnProfile) -> Table:
    """JSON with a grade for each criterion becomes a column for each, under dotted names."""
    coded = table.coded(column.key)
    objects = list(map(json_fields, coded.names))
    fields = list(dict.fromkeys(field for each in objects for field in each))
    if len(fields) > MOST_FIELDS:
        return table
    cells, spelled = {}, dict(table.original_names)
    for field in fields:
        key = f"{column.key}.{field.lower()}"
        if key not in table:
            cells[key] = np.array([as_text(o.get(field)) for o in objects], object)[coded.codes]
            spelled[key] = f"{column.name}.{field}"
    return replace(table, frame=table.frame.assign(**cells), original_names=spelled)


# merged from io.readings.failures: A script often writes a fail or a 0 when its call to the judge fails, and the error beside it.


def failed_call_rows(table: Table) -> Bools:
    """The rows on which the judge's reasons, or its column of errors, hold only an error."""
    failed = np.zeros(len(table), bool)
    for column in (ColumnProfile(table, key) for key in unassigned_columns(table, {})):
        holds_errors = column.named_for_judge and column.words[-1] == "error"
        if not column.named_for_people and (holds_errors or column.has_word(hints.EXPLANATIONS)):
            coded = table.coded(column.key)
            failed |= np.array([bool(FAILED_CALL.match(text)) for text in coded.names])[coded.codes]
    return failed
