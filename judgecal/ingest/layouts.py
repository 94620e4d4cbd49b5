"""Layouts that are reshaped before a table's columns are given their roles.

Each function recognises one layout, and returns any other table unchanged. What it changes, it
says in a warning.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable

import numpy as np
import pandas as pd

from judgecal.ingest.candidates import other_grade_columns
from judgecal.ingest.columns import (
    GENERIC_WORDS,
    ColumnProfile,
    Columns,
    column_listing,
    describe_unused,
    profiles,
)
from judgecal.ingest.keys import id_columns
from judgecal.ingest.roles import (
    ADDED_COLUMNS,
    file_columns,
    unassigned_columns,
    with_columns_notice,
)
from judgecal.io import column_names as vocabulary
from judgecal.io.families import family_of
from judgecal.io.sources import Source
from judgecal.io.table import GradeColumn, Table
from judgecal.messages import Message, count, listing, quoted
from judgecal.stats.arrays import Bools

COMMENT = re.compile(r"#+( .*)?")
"""An id such as #12 is not a comment."""
MAX_GRADERS = 12
MIN_CHECKS = 3
"""With fewer nested fields in common, two files are not taken for one report each."""

ColumnsByCriterion = dict[str, Columns]


def _with_frame(table: Table, frame: pd.DataFrame) -> Table:
    """The table with other columns. Those that it had keep their original names."""
    names = {
        key: table.original_names.get(key, key) for key in frame.columns if key not in ADDED_COLUMNS
    }
    return table.replace(frame=frame, original_names=names)


# Rows that are not data


def drop_comments(table: Table) -> Table:
    """A comment starts with #, and has nothing where the grades go."""
    first, *others = file_columns(table)
    if ("task" in table and first != "task") or table.all_start_alphanumeric(first):
        return table
    cells = table.coded(first)
    starting_with_hash = range(bisect_left(cells.names, "#"), bisect_left(cells.names, "$"))
    comment_codes = [code for code in starting_with_hash if COMMENT.fullmatch(cells.names[code])]
    if not comment_codes:
        return table
    columns = profiles(table, others)
    graded = [c for c in columns if c.name_suggests_grades]
    is_comment = np.isin(cells.codes, comment_codes)
    for column in graded or columns:
        is_comment &= table.coded(column.key).blank
    if is_comment.all() or not is_comment.any():
        return table
    message = Message(
        "Left out, as comments: {rows}, from {place}.",
        rows=count(int(is_comment.sum()), "row"),
        place=table.location(int(is_comment.argmax())),
    )
    return table.take(~is_comment).with_notice("comments", message)


def drop_summary_row(table: Table) -> Table:
    """A spreadsheet may end in a row of averages. A table with a `task` column is left alone."""
    if "task" in table or len(table) < 3:
        return table
    last = len(table) - 1
    cells = (table.texts(column, np.array([last]))[0] for column in file_columns(table))
    first_cell = next(filter(None, cells), "")
    if first_cell.lower().rstrip(":") not in vocabulary.SUMMARIES:
        return table
    message = Message(
        "Left out, as a summary: {place} ({cell}).",
        place=table.location(last),
        cell=quoted(first_cell),
    )
    return table.take(np.arange(last)).with_notice("summary_row", message)


# One column of grades for both sides


def split_grades_by_grader(table: Table) -> Table:
    """Split one column of grades into verdicts and labels, if another says who gave each."""
    columns = profiles(table, table.columns)
    graded = [column for column in columns if column.has_generic_name]
    if len(graded) != 1 or ("task" in table and "label" in table):
        return table
    for column in columns:
        if not column.has_word(vocabulary.GRADER_KINDS):
            continue
        graders = table.coded(column.key)
        if len(graders.names) > MAX_GRADERS:
            continue
        is_person = np.array([_is_person(name) for name in graders.names])
        if is_person.any() and any(map(_is_judge, graders.names)):
            return _split_grades(table, graded[0], column, is_person[graders.codes])
    return table


def _is_person(name: str) -> bool:
    return vocabulary.has_word(name, vocabulary.PEOPLE) and not _is_judge(name)


def _is_judge(name: str) -> bool:
    return vocabulary.has_word(name, vocabulary.JUDGES) or bool(family_of(name))


def _split_grades(
    table: Table, grade: ColumnProfile, grader: ColumnProfile, by_person: Bools
) -> Table:
    grades, graders = (table.frame[column.key].astype(object) for column in (grade, grader))
    frame = table.frame.drop(columns=[grade.key, grader.key]).assign(
        verdict=grades.mask(by_person),
        judge=graders.mask(by_person),
        label=grades.where(by_person),
        annotator=graders.where(by_person),
    )
    message = Message(
        "In {table}, {grader} says who gave each {grade}.",
        table=table.name,
        grader=quoted(grader.name),
        grade=quoted(grade.name),
    )
    origins = (GradeColumn("verdict", grade.name), GradeColumn("label", grade.name))
    return _with_frame(table, frame).replace(grade_columns=origins).with_notice("columns", message)


# An object for each arm of an experiment


def unnest_arms(verdicts: Table, labels: Table) -> Table:
    """Give each arm a row, if a row of verdicts has an object for each and the labels a row.

    For example, the verdicts have `old.score` and `new.score` under the id `q1`, and the labels
    have the ids `q1::old` and `q1::new`.
    """
    objects = list(dict.fromkeys(key.split(".")[0] for key in verdicts.columns if "." in key))
    if len(objects) < 2:
        return verdicts
    verdict_ids, label_ids = id_columns(verdicts, {}), id_columns(labels, {})
    if not (verdict_ids and label_ids):
        return verdicts
    key = verdict_ids[0]
    suffixes = _arm_suffixes(labels.coded(label_ids[0]).names, verdicts.coded(key).names, objects)
    if len(suffixes) < 2:
        return verdicts

    shared = [column for column in verdicts.columns if column.split(".")[0] not in suffixes]
    original_names = {column: verdicts.original_names[column] for column in shared}
    frames = []
    for arm, suffix in suffixes.items():
        renamed = {}
        for column in verdicts.columns:
            if column.startswith(f"{arm}."):
                field = column.partition(".")[2]
                name = renamed[column] = column if field in shared else field
                original_names[name] = verdicts.original_names[column][-len(name) :]
        frame = verdicts.frame[[*shared, *renamed]].rename(columns=renamed)
        ids = [task + suffix for task in verdicts.coded(key).texts()]
        frames.append(frame.assign(**{key: ids}))
    message = Message(
        "In {verdicts}, {arms} are a row each, as the ids in {labels} end in those names.",
        verdicts=verdicts.name,
        arms=listing(map(quoted, suffixes)),
        labels=labels.name,
    )
    unnested = verdicts.replace(frame=pd.concat(frames), original_names=original_names)
    return unnested.with_notice("columns", message)


def _arm_suffixes(label_ids: list[str], verdict_ids: list[str], arms: list[str]) -> dict[str, str]:
    """For each arm, what the labels' ids add to the verdicts'. Empty unless most ids add one."""
    known = set(verdict_ids)
    if not known.isdisjoint(label_ids):
        return {}
    any_arm = "|".join(map(re.escape, arms))
    pattern = re.compile(rf"(?P<task>.+?)(?P<suffix>[\W_]{{1,3}}(?P<arm>{any_arm}))", re.IGNORECASE)
    matches = [m for m in map(pattern.fullmatch, label_ids) if m and m["task"] in known]
    if 2 * len(matches) <= len(label_ids):
        return {}
    return {match["arm"].lower(): match["suffix"] for match in matches}


# One report, whose nested checks are the rows


def melt_single_reports(verdicts: Table, labels: Table) -> tuple[Table, Table]:
    """Give each nested field a row, if both files are a report that has each check just once."""
    for kind in ("binary", "number"):
        judged, labelled = _single_checks(verdicts, kind), _single_checks(labels, kind)
        shared = {column.key for column in judged} & {column.key for column in labelled}
        if len(shared) >= MIN_CHECKS:
            return _melt_checks(judged, "verdict"), _melt_checks(labelled, "label")
    return verdicts, labels


def _single_checks(table: Table, kind: str) -> Columns:
    """The nested fields of this kind, or none if any has a grade on several rows."""
    nested = profiles(table, (key for key in table.columns if "." in key))
    if len(table) > len(nested):
        return []
    checks = [column for column in nested if column.kind == kind]
    return checks if all(column.counts.total() == 1 for column in checks) else []


def _melt_checks(checks: Columns, role: str) -> Table:
    table = checks[0].table
    ids = id_columns(table, {})[:1]
    rows = [next(row for row, grade in enumerate(c.row_grades()) if grade) for c in checks]
    cells = [
        (" / ".join([*(table.coded(key)[row] for key in ids), c.name]), table.coded(c.key)[row])
        for c, row in zip(checks, rows, strict=True)
    ]
    frame = pd.DataFrame(cells, index=table.frame.index[rows], columns=["task", role])
    unused = other_grade_columns(table, {role: [c.key for c in checks]}, checks)
    clauses = [f"each of {len(checks)} nested checks is a row", *describe_unused(unused)]
    return with_columns_notice(_with_frame(table, frame), clauses)


# Verdicts with a row for each criterion, and labels with a column for each


def select_labels_by_criterion(table: Table, source: Source) -> Table:
    """In a table with a `criterion` column, take each row's label from that criterion's column."""
    if "criterion" not in table or "label" in table or "label" in source.columns:
        return table
    criterion = table.coded("criterion")
    labels = [column for column in _possible_grades(table) if column.named_for_people]
    by_criterion = _columns_by_criterion(criterion.names, labels)
    if len(criterion.names) < 2 or not any(by_criterion.values()):
        return table
    frames = {name: table.frame[criterion.codes == i] for i, name in enumerate(criterion.names)}
    return _stack_label_columns(table, by_criterion, frames)


def melt_labels_by_criterion(labels: Table, verdicts: Table, source: Source) -> Table:
    """Give the labels a row for each criterion, if their columns are named for the verdicts'."""
    if "criterion" in labels:
        return select_labels_by_criterion(labels, source)
    if "criterion" not in verdicts or "label" in source.columns:
        return labels
    columns = [column for column in _possible_grades(labels) if not column.named_for_judge]
    by_criterion = _columns_by_criterion(verdicts.coded("criterion").names, columns)
    frames = {
        name: labels.frame.assign(criterion=name) for name in by_criterion if by_criterion[name]
    }
    return _stack_label_columns(labels, by_criterion, frames) if frames else labels


def names_criterion(column: str, criterion: str) -> bool:
    """Whether a column's name contains the words of a criterion's name."""
    words = vocabulary.name_words(criterion)
    topic = [word for word in words if word not in GENERIC_WORDS] or words
    column_stems = set(map(vocabulary.stem, vocabulary.name_words(column)))
    return bool(topic) and column_stems.issuperset(map(vocabulary.stem, topic))


def _possible_grades(table: Table) -> Columns:
    keys = [key for key in unassigned_columns(table, {}) if key not in vocabulary.KNOWN_NAMES]
    return [c for c in profiles(table, keys) if not c.is_metadata and c.kind != "prose"]


def _columns_by_criterion(
    criteria: list[str], columns: Iterable[ColumnProfile]
) -> ColumnsByCriterion:
    """Each criterion's columns. One that fits two criteria goes with the longer name."""
    by_criterion: ColumnsByCriterion = {name: [] for name in criteria}
    for column in columns:
        if fitting := [name for name in criteria if names_criterion(column.name, name)]:
            by_criterion[max(fitting, key=len)].append(column)
    return by_criterion


def _stack_label_columns(
    table: Table, by_criterion: ColumnsByCriterion, frames: dict[str, pd.DataFrame]
) -> Table:
    """Stack each criterion's rows once for each of its columns, which becomes the `label`."""
    has_several_annotators = any(len(columns) > 1 for columns in by_criterion.values())
    parts, origins = [], []
    for name, frame in frames.items():
        if not by_criterion[name]:
            parts.append(frame.assign(label=""))
        for column in by_criterion[name]:
            part = frame.assign(label=frame[column.key].astype(object))
            annotator = column.name if has_several_annotators else None
            parts.append(part.assign(annotator=annotator) if annotator else part)
            origins.append(GradeColumn("label", column.name, name))
    used = [column.key for columns in by_criterion.values() for column in columns]
    stacked = _with_frame(table, pd.concat(parts).drop(columns=used))
    stacked = stacked.replace(grade_columns=tuple(origins))
    pairs = "; ".join(
        f"{name} against {column_listing(columns)}"
        for name, columns in by_criterion.items()
        if columns
    )
    return with_columns_notice(stacked, [f"the people's columns go by criterion: {pairs}"])
