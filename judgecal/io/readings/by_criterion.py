"""Verdicts with a row for each criterion, against labels with a column for each."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import pandas as pd

from judgecal.io import hints
from judgecal.io.readings.columns import GENERIC_WORDS, ColumnProfile
from judgecal.io.readings.questions import column_listing
from judgecal.io.roles import unassigned_columns, with_columns_notice
from judgecal.io.sources import Source
from judgecal.io.table import Table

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
    columns = (ColumnProfile(table, key) for key in unassigned_columns(table, {}) if key not in hints.KNOWN_NAMES)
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
        table, frame=frame, original_names={key: table.original_names.get(key, key) for key in frame.columns}
    )
    pairs = (f"{name} against {column_listing(columns)}" for name, columns in matched.items() if columns)
    return with_columns_notice(long, [f"the people's columns go by criterion: {'; '.join(pairs)}"])
