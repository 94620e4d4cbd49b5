"""Columns whose grades are wrapped in text: a judge's raw replies, or '4 - good'."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from judgecal.io import hints, replies, words
from judgecal.io.readings.columns import MOSTLY, ColumnProfile
from judgecal.io.readings.sides import candidates, settled_among
from judgecal.io.roles import RoleColumns
from judgecal.io.table import Table, as_text
from judgecal.messages import count, quoted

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
        holds_grades = _mostly(column, replies.extract_grade)
        if not (holds_grades or _mostly(column, replies.json_fields)):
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
    stated = [ColumnProfile(table, key) for role in ("verdict", "label") for key in found.get(role, [])]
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
    return replies.extract_grade(text) in ("", words.strip_markup(text).lower())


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
    if not all(grade.startswith(replies.extract_grade(grade)) for grade in column.counts):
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
        other.kind not in ("", "empty") and not _mostly(other, replies.extract_grade)
        for other in own_side
    )


def _with_grades(table: Table, column: ColumnProfile, *, by_people: bool) -> Table:
    """A label that gives no grade stays, to be asked about, and so does a short word."""
    coded = table.coded(column.key)

    def unwrapped(text: str) -> str:
        stays = by_people or (_is_bare(text) and len(text.split()) < 2)
        return replies.extract_grade(text) or (text if stays else UNPARSED)

    grades = list(map(unwrapped, coded.names))
    text, grade = next(
        (text, grade)
        for text, grade in zip(coded.names, grades, strict=True)
        if not _is_bare(text) and replies.extract_grade(text)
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
    objects = list(map(replies.json_fields, coded.names))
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
