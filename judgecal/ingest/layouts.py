"""Layouts that are put right before a table's columns are given their roles."""

import re
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from judgecal.ingest.columns import GENERIC_WORDS, ColumnProfile, column_listing
from judgecal.ingest.keys import id_columns
from judgecal.ingest.roles import unassigned_columns, with_columns_notice
from judgecal.io import column_names as hints
from judgecal.io.families import family_of
from judgecal.io.sources import Source
from judgecal.io.table import Table
from judgecal.messages import count, listing, quoted

# merged from io.readings.shapes: Layouts that are put right before a table's columns are given their roles.

MOST_GRADERS = 12
COMMENT = re.compile(r"#+( .*)?")
"""An id such as #12 is no comment."""


def just_the_rows(table: Table) -> Table:
    """The table without comments and a row of averages. A notice counts what is left out."""
    return _without_summary_row(_without_comments(table))


def _without_comments(table: Table) -> Table:
    """A comment starts with #, and has nothing where the grades go."""
    if ("task" in table and table.columns[0] != "task") or table.all_start_alphanumeric(
        table.columns[0]
    ):
        return table
    first = table.coded(table.columns[0])
    with_a_hash = range(bisect_left(first.names, "#"), bisect_left(first.names, "$"))
    marked = [code for code in with_a_hash if COMMENT.fullmatch(first.names[code])]
    if not marked:
        return table
    columns = [ColumnProfile(table, key) for key in table.columns[1:]]
    graded = [
        c for c in columns if c.has_word(hints.GRADES) or c.named_for_people or c.named_for_judge
    ]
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


# merged from io.readings.arms: A row of verdicts may hold an object for each arm, while the labels have a row for each.


def with_a_row_for_each_arm(judged: Table, labelled: Table) -> Table:
    """If the labels' ids are such as `q1::old` and `q1::new`, and a row has `old` and `new`."""
    objects = list(dict.fromkeys(key.split(".")[0] for key in judged.columns if "." in key))
    if len(objects) < 2:
        return judged
    ours, theirs = (id_columns(table, {})[:1] for table in (judged, labelled))
    if not (ours and theirs):
        return judged
    [key], ids = ours, labelled.coded(theirs[0]).names
    endings = _endings(ids, set(judged.coded(key).names), objects)
    if len(endings) < 2:
        return judged

    shared = [column for column in judged.columns if column.split(".")[0] not in endings]
    spelled = {column: judged.original_names[column] for column in shared}
    frames = []
    for arm, ending in endings.items():
        own = {c: c.partition(".")[2] for c in judged.columns if c.startswith(f"{arm}.")}
        own = {old: old if new in shared else new for old, new in own.items()}
        spelled |= {new: judged.original_names[old][-len(new) :] for old, new in own.items()}
        frame = judged.frame[[*shared, *own]].rename(columns=own)
        frames.append(frame.assign(**{key: [i + ending for i in judged.coded(key).texts()]}))
    message = (
        f"In {judged.name}, {listing(map(quoted, endings))} are a row each, as the ids in "
        f"{labelled.name} end in those names."
    )
    return replace(judged, frame=pd.concat(frames), original_names=spelled).with_notice(
        "columns", message
    )


def _endings(ids: list[str], known: set[str], objects: list[str]) -> dict[str, str]:
    """For each arm, what the labels' ids add to the verdicts'. Empty unless most add one."""
    if not known.isdisjoint(ids):
        return {}
    composed = re.compile(rf"(.+?)([\W_]{{1,3}}({'|'.join(map(re.escape, objects))}))", re.I)
    matches = [match for match in map(composed.fullmatch, ids) if match and match[1] in known]
    if 2 * len(matches) <= len(ids):
        return {}
    return {match[3].lower(): match[2] for match in matches}


# merged from io.readings.by_criterion: Verdicts with a row for each criterion, against labels with a column for each.

Matched = dict[str, list[ColumnProfile]]


def names_criterion(column: str, criterion: str) -> bool:
    """Whether a column's name holds all that a criterion's name says."""
    words = hints.name_words(criterion)
    topic = [word for word in words if word not in GENERIC_WORDS] or words
    return bool(topic) and set(map(hints.stem, topic)) <= set(
        map(hints.stem, hints.name_words(column))
    )


def with_labels_by_row(table: Table, source: Source) -> Table:
    """One table of both sides, where each row takes the people's columns for its own criterion."""
    if "criterion" not in table or "label" in table or "label" in source.columns:
        return table
    criterion = table.coded("criterion")
    matched = _matched(criterion.names, (c for c in _graded(table) if c.named_for_people))
    if len(criterion.names) < 2 or not any(matched.values()):
        return table
    rows = (table.frame[criterion.codes == code] for code in range(len(criterion.names)))
    return _long(table, matched, dict(zip(criterion.names, rows, strict=True)))


def with_a_row_for_each_criterion(labelled: Table, judged: Table, source: Source) -> Table:
    """A table of labels whose columns are named for the verdicts' criteria, made long."""
    if "criterion" in labelled:
        return with_labels_by_row(labelled, source)
    if "criterion" not in judged or "label" in source.columns:
        return labelled
    columns = (column for column in _graded(labelled) if not column.named_for_judge)
    matched = _matched(judged.coded("criterion").names, columns)
    frames = {name: labelled.frame.assign(criterion=name) for name in matched if matched[name]}
    return _long(labelled, matched, frames) if frames else labelled


def _graded(table: Table) -> list[ColumnProfile]:
    columns = (
        ColumnProfile(table, key)
        for key in unassigned_columns(table, {})
        if key not in hints.KNOWN_NAMES
    )
    return [column for column in columns if not column.is_metadata and column.kind]


def _matched(criteria: list[str], columns: Iterable[ColumnProfile]) -> Matched:
    """Each criterion's columns. One that fits two goes with the longer name."""
    matched: Matched = {name: [] for name in criteria}
    for column in columns:
        if fitting := [name for name in criteria if names_criterion(column.name, name)]:
            matched[max(fitting, key=len)].append(column)
    return matched


def _long(table: Table, matched: Matched, frames: dict[str, pd.DataFrame]) -> Table:
    several, parts = any(len(columns) > 1 for columns in matched.values()), []
    for name, frame in frames.items():
        each: list[dict[str, Any]] = [
            {"label": frame[column.key].astype(object)}
            | ({"annotator": column.name} if several else {})
            for column in matched[name]
        ]
        parts += [frame.assign(**own) for own in each or [{"label": ""}]]
    used = [column.key for columns in matched.values() for column in columns]
    frame = pd.concat(parts).drop(columns=used)
    long = replace(
        table,
        frame=frame,
        original_names={key: table.original_names.get(key, key) for key in frame.columns},
    )
    pairs = (
        f"{name} against {column_listing(columns)}" for name, columns in matched.items() if columns
    )
    return with_columns_notice(long, [f"the people's columns go by criterion: {'; '.join(pairs)}"])
