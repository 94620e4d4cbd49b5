"""Grades that are embedded in text: a judge's raw reply, a JSON object, or '4 - good'.

`extract_grade` reads one cell, and `extract_grades` decides which columns need it. None does that
has the bare grade beside it. A reply with no grade, two grades or an error is unscored. JSON with a
grade for each criterion gives a column for each. If both sides write '4 - good', it is a category.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from judgecal.ingest.candidates import consensus_columns, eligible_columns
from judgecal.ingest.columns import DOMINANT_SHARE, ColumnProfile, profiles
from judgecal.ingest.roles import RoleColumns
from judgecal.io import column_names as vocabulary
from judgecal.io.reasoning import without_reasoning
from judgecal.io.table import Table, as_text
from judgecal.io.words import (
    FAILED_CALL,
    MAX_CATEGORY_LENGTH,
    is_non_grade,
    may_report_failure,
    reports_failure,
    strip_markup,
)
from judgecal.messages import Message, count, quoted

CODE_FENCE = re.compile(r"```(?:json)?\s*(\{.*\})\s*```", re.DOTALL)
SCORE = r"\d{1,3}(?:\.\d+)?"
GRADE = rf"({SCORE}(?: ?/ ?(?:5|100?))?|pass|fail|yes|no|true|false|correct|incorrect)"
GRADE_END = r"[*\"']*(?:\.?[ \t\r]*(?:\n|$)|\.\s| [-–—] (?!\d))"
"""A grade ends its line or its sentence, or a dash follows. So 'Score: 3 or 4' gives none."""
GRADE_PATTERNS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        # Score: 4
        rf"\b(?:score|rating|grade|verdict|label|judge?ment)\**[:=][ *\"']*{GRADE}{GRADE_END}",
        # [[4]]
        rf"\[\[{GRADE}\]\]",
        # <score>4</score>
        rf"<(?:score|rating|grade|verdict|label)>\s*{GRADE}\s*</",
        # 4, or 4 - good, at the start
        rf"\A[*\"']*(?!\d{{3}}){GRADE}[*\"']*(?:[ \t\r]*(?:\n|$)|(?::| [-–—]) (?!\d))",
        # Yes, because
        r"\A[*\"']*(yes|no|true|false|pass|fail|correct|incorrect)[*\"']*[,.;][*\"']* ",
    )
]
CLAUSE_BREAK = re.compile(r": | [-–—] ")
MAX_REASON_LENGTH = 300
GRADE_FIELD_WORDS = vocabulary.GRADES - {"success"}
"""A field called `success` may only say that the call went through."""
MAX_JSON_FIELDS = 20
UNPARSED = "unparsed"
"""Stands in for a judge's reply that gives no grade. It is read as unscored."""
IsLabel = dict[ColumnProfile, bool]
"""For each column of grades, whether it is the people's."""


# One cell


def extract_grade(text: str) -> str:
    """The one grade in a text, or '' if it has none, has several, or reports an error."""
    text = without_reasoning(text) or ""
    if text.startswith(("{", "```")):
        grades = {
            str(value).lower()
            for name, value in json_fields(text).items()
            if _is_grade_field(name) and isinstance(value, str | int | float)
        }
    elif any(map(FAILED_CALL.match, _clauses(text))):
        return ""
    else:
        matches = (grade for pattern in GRADE_PATTERNS for grade in pattern.findall(text))
        grades = {strip_markup(grade).lower() for grade in matches}
    return grades.pop() if len(grades) == 1 else ""


def _clauses(text: str) -> list[str]:
    """The rest of the line, from each point in a text at which a reason could start."""
    return [
        line[start : start + MAX_REASON_LENGTH]
        for line in text.splitlines()
        for start in (0, *(each.end() for each in CLAUSE_BREAK.finditer(line)))
    ]


def json_fields(text: str) -> dict[str, Any]:
    """The fields of a JSON object, in a code fence or not. Empty for an error or any other text."""
    text = without_reasoning(text) or ""
    if fenced := CODE_FENCE.fullmatch(text):
        text = fenced[1]
    if not text.startswith("{"):
        return {}
    try:
        fields: dict[str, Any] = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    texts = [value for value in fields.values() if isinstance(value, str)]
    has_failed = reports_failure(str(fields.get("error") or "")) or any(
        map(FAILED_CALL.match, texts)
    )
    return {} if has_failed else fields


def _is_grade_field(name: str) -> bool:
    words = set(vocabulary.name_words(name)) - {"final", "overall"}
    return bool(words) and words <= GRADE_FIELD_WORDS


def _is_bare(text: str) -> bool:
    """Whether a cell needs no extraction: it is just a grade, or a short text without one."""
    if len(text) > MAX_CATEGORY_LENGTH or text.startswith("{"):
        return False
    return extract_grade(text) in ("", strip_markup(text).lower())


# Whole columns


def extract_grades(tables: list[Table], stated: list[RoleColumns]) -> list[Table]:
    """Replace embedded grades with bare ones, in the columns that are meant to hold grades.

    Args:
        tables: One table for both sides, or the judge's and then the people's.
        stated: The roles that the user stated for each table.
    """
    is_label = _grade_columns(tables, stated)
    extracted = list(tables)
    for column, holds_labels in is_label.items():
        has_grades = has_embedded_grades(column)
        if not (has_grades or _mostly_yields(column, json_fields)):
            continue
        position = tables.index(column.table)
        roles = stated[position]
        is_stated = column.key in roles.get("verdict", []) + roles.get("label", [])
        names = _names_after_codes(column, is_label)
        if not names and _holds_category_names(column, is_label):
            continue
        if not (is_stated or names) and _has_parsed_counterpart(column, is_label):
            continue
        if has_grades:
            extracted[position] = _with_bare_grades(
                extracted[position], column, holds_labels, names
            )
        else:
            extracted[position] = _with_field_columns(extracted[position], column)
    return extracted


def _grade_columns(tables: list[Table], stated: list[RoleColumns]) -> IsLabel:
    first, *others = map(_named_for_grades, tables, stated)
    if others:
        return dict.fromkeys(first, False) | dict.fromkeys(others[0], True)
    label_keys = stated[0].get("label", ["label"])
    labels = [column for column in first if column.named_for_people or column.key in label_keys]
    labels += consensus_columns(labels, first)
    return {column: column in labels for column in first}


def _named_for_grades(table: Table, stated: RoleColumns) -> list[ColumnProfile]:
    """The columns that hold grades, as the user stated or as their names suggest."""
    if "verdict_categories" in table or "label_categories" in table:
        return []
    named = [
        column
        for column in eligible_columns(table, stated)
        if column.name_suggests_grades and not vocabulary.is_text_name(column.key)
    ]
    return profiles(table, stated.get("verdict", []) + stated.get("label", [])) + named


def has_embedded_grades(column: ColumnProfile) -> bool:
    """Whether its cells are mostly texts that give a grade."""
    return _mostly_yields(column, extract_grade)


def _mostly_yields(column: ColumnProfile, extract: Callable[[str], object]) -> bool:
    """Whether something can be extracted from most filled cells, and some are not bare already."""
    if column.has_numeric_type:
        return False
    counts = Counter(column.sample)
    filled = [text for text in counts if text and not is_non_grade(text.lower())]
    yielding = [text for text in filled if extract(text)]
    n_filled, n_yielding = (sum(counts[text] for text in texts) for texts in (filled, yielding))
    return n_yielding >= DOMINANT_SHARE * n_filled and not all(map(_is_bare, yielding))


def _names_after_codes(column: ColumnProfile, is_label: IsLabel) -> dict[str, str]:
    """For '1 - safe', the word `safe`, if the other side writes just those words."""
    if column.kind != "words":
        return {}
    cells = filter(None, column.table.coded(column.key).names)
    names = {cell: CLAUSE_BREAK.split(cell)[-1].lower() for cell in cells}
    others = [other for other in is_label if is_label[other] != is_label[column]]
    are_used = any(set(names.values()) <= other.spellings for other in others)
    return names if are_used else {}


def _holds_category_names(column: ColumnProfile, is_label: IsLabel) -> bool:
    """'4 - good' is the name of a category, unless the other side writes just the grade."""
    if column.kind != "words":
        return False
    if not all(grade.startswith(extract_grade(grade)) for grade in column.counts):
        return False
    other_side = [other for other in is_label if is_label[other] != is_label[column]]
    return not other_side or any(
        other.kind == "words" and other.has_same_values(column) for other in other_side
    )


def _has_parsed_counterpart(column: ColumnProfile, is_label: IsLabel) -> bool:
    """Whether the same side has a column of bare grades. Scripts often keep the raw reply too."""
    if column.kind in ("number", "binary"):
        return False
    same_side = [c for c in is_label if is_label[c] == is_label[column] and c is not column]
    if column.named_for_judge and not any(is_label.values()):  # `rating` may be the people's.
        same_side = [
            other for other in same_side if other.named_for_judge or other.key == "verdict"
        ]
    return any(
        other.kind not in ("prose", "empty") and not has_embedded_grades(other)
        for other in same_side
    )


def _with_bare_grades(
    table: Table, column: ColumnProfile, holds_labels: bool, names: Mapping[str, str]
) -> Table:
    """Replace each text with its grade, or as `names` says. A reply that has none is unscored.

    A label or a single word that has none stays, so that the user is asked about it.
    """
    coded = table.coded(column.key)
    found = {text: names.get(text) or extract_grade(text) for text in coded.names}

    def fallback(text: str) -> str:
        is_one_word = _is_bare(text) and len(text.split()) < 2
        return text if holds_labels or is_one_word else UNPARSED

    cells = np.array([grade or fallback(text) for text, grade in found.items()], object)[
        coded.codes
    ]
    example = next(text for text, grade in found.items() if grade and not _is_bare(text))
    message = Message(
        "In {table}, the grades of {column} are taken from its texts, such as {grade} from {text}.",
        table=table.name,
        column=quoted(column.name),
        grade=found[example],
        text=quoted(example),
    )
    if n_unparsed := int((cells == UNPARSED).sum()):
        message += f" Unscored, as the text gives no single grade: {count(n_unparsed, 'row')}."
    columns = {column.key: cells}
    reasons = ["" if holds_labels else _possible_failure_in(text) for text in coded.names]
    if any(reasons):  # Kept, so that the user is asked about them.
        columns[f"{column.key}.reason"] = np.array(reasons, object)[coded.codes]
    return table.with_columns(columns).with_notice("columns", message)


def _possible_failure_in(reply: str) -> str:
    texts = [value for value in json_fields(reply).values() if isinstance(value, str)]
    return next(filter(may_report_failure, texts or _clauses(without_reasoning(reply) or "")), "")


def _with_field_columns(table: Table, column: ColumnProfile) -> Table:
    """Add a column for each field of the JSON objects, under a dotted name."""
    coded = table.coded(column.key)
    objects = [json_fields(text) for text in coded.names]
    fields = list(dict.fromkeys(field for each in objects for field in each))
    if len(fields) > MAX_JSON_FIELDS:
        return table
    added, original_names = {}, dict(table.original_names)
    for field in fields:
        key = f"{column.key}.{field.lower()}"
        if key not in table:
            added[key] = np.array([as_text(each.get(field)) for each in objects], object)[
                coded.codes
            ]
            original_names[key] = f"{column.name}.{field}"
    return table.with_columns(added).replace(original_names=original_names)
