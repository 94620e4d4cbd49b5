"""Layouts that are put right before a table's columns are given their roles."""

import re
from bisect import bisect_left
from dataclasses import replace

import numpy as np

from judgecal.io import hints
from judgecal.io.families import family_of
from judgecal.io.readings.columns import ColumnProfile
from judgecal.io.table import Table
from judgecal.messages import count, quoted

MOST_GRADERS = 12
COMMENT = re.compile(r"#+( .*)?")
"""An id such as #12 is no comment."""


def just_the_rows(table: Table) -> Table:
    """The table without comments and a row of averages. A notice counts what is left out."""
    return _without_summary_row(_without_comments(table))


def _without_comments(table: Table) -> Table:
    """A comment starts with #, and has nothing where the grades go."""
    if ("task" in table and table.columns[0] != "task") or table.all_start_alphanumeric(table.columns[0]):
        return table
    first = table.coded(table.columns[0])
    with_a_hash = range(bisect_left(first.names, "#"), bisect_left(first.names, "$"))
    marked = [code for code in with_a_hash if COMMENT.fullmatch(first.names[code])]
    if not marked:
        return table
    columns = [ColumnProfile(table, key) for key in table.columns[1:]]
    graded = [c for c in columns if c.has_word(hints.GRADES) or c.named_for_people or c.named_for_judge]
    comments = np.isin(first.codes, marked)
    for column in graded or columns:
        comments &= table.coded(column.key).blank
    if comments.all() or not comments.any():
        return table
    rows = count(int(comments.sum()), "row")
    message = f"Left out, as comments: {rows}, from {table.location(int(comments.argmax()))}."
    return table.take(~comments).with_notice("comments", message)


def _without_summary_row(table: Table) -> Table:
    """A sheet may end in a row of averages. A table with our own `task` column is left as it is."""
    last = np.array([len(table) - 1])
    cells = (table.texts(column, last)[0] for column in table.columns)
    first = next(filter(None, cells), "")
    if "task" in table or len(table) < 3 or first.lower().rstrip(":") not in hints.SUMMARIES:
        return table
    message = f"Left out, as a summary: {table.location(last[0])} ({quoted(first)})."
    return table.take(np.arange(len(table) - 1)).with_notice("summary_row", message)


def with_sides_apart(table: Table) -> Table:
    """One column of grades, with another that says on each row if a judge or a person gave it."""
    columns = [ColumnProfile(table, key) for key in table.columns]
    graded = [column for column in columns if column.has_generic_name]
    if len(graded) != 1 or ("task" in table and "label" in table):
        return table
    for who in (column for column in columns if column.has_word(hints.GRADER_KINDS)):
        coded = table.coded(who.key)
        by_people = np.array([_is_a_person(name) for name in coded.names[:MOST_GRADERS]])
        if len(coded.names) > MOST_GRADERS or by_people.all() or not by_people.any():
            continue
        if any(map(_is_a_judge, coded.names)):
            return _split(table, graded[0], who, by_people[coded.codes])
    return table


def _is_a_person(name: str) -> bool:
    return not hints.PEOPLE.isdisjoint(hints.name_words(name)) and not _is_a_judge(name)


def _is_a_judge(name: str) -> bool:
    return not hints.JUDGES.isdisjoint(hints.name_words(name)) or bool(family_of(name))


def _split(table: Table, grade: ColumnProfile, who: ColumnProfile, by_people: np.ndarray) -> Table:
    grades, names = (table.frame[column.key].astype(object) for column in (grade, who))
    frame = table.frame.drop(columns=[grade.key, who.key]).assign(
        verdict=grades.mask(by_people),
        judge=names.mask(by_people),
        label=grades.where(by_people),
        annotator=names.where(by_people),
    )
    spelled = {key: table.original_names.get(key, key) for key in frame.columns}
    message = f"In {table.name}, {quoted(who.name)} says who gave each {quoted(grade.name)}."
    return replace(table, frame=frame, original_names=spelled).with_notice("columns", message)
