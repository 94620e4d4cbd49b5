"""The columns on which a file of labels meets a file of verdicts."""

import re

from judgecal.io.readings.keys import (
    criterion_columns,
    id_columns,
    is_unique,
    n_distinct,
    telling_apart,
)
from judgecal.io.roles import RoleColumns, unassigned_columns, ambiguous_roles
from judgecal.io.table import Table
from judgecal.messages import AmbiguousError, InputError

ROW_COUNTER = re.compile(r"column \d+|unnamed: \d+|row|index|#")
"""What a spreadsheet or pandas adds. It numbers each file's rows, and so is no id."""


def add_join(tables: tuple[Table, Table], founds: tuple[RoleColumns, RoleColumns], *, by_row: bool) -> None:
    """Find the columns on which labels meet verdicts."""
    (judged, labelled), (of_verdicts, of_labels) = tables, founds
    if by_row:
        if len(judged) != len(labelled):
            raise InputError(
                f"{judged.name} has {len(judged):,} rows and {labelled.name} has "
                f"{len(labelled):,}, so `source(by_row)` cannot match them. Give both an id."
            )
        for found in founds:
            found.pop("task", None)
        return
    ours, theirs = (
        found.get("task") or id_columns(t, found) for t, found in zip(tables, founds, strict=True)
    )
    if ours[:1] == theirs[:1] == ["task"] or "task" in of_verdicts or "task" in of_labels:
        for found, ids in zip(founds, (ours, theirs), strict=True):
            same = [c for c in ids if c in ours and c in theirs]
            if ids:
                found.setdefault("task", (same or ids)[:1])
        return
    shared = [
        c for c in unassigned_columns(judged, of_verdicts) if c in unassigned_columns(labelled, of_labels)
    ]
    shared = [column for column in shared if not ROW_COUNTER.fullmatch(column)]
    key = _shared_key(judged, of_verdicts, [c for c in ours if c in theirs and c in shared], shared)
    ours, theirs = ([c for c in ids if not ROW_COUNTER.fullmatch(c)] for ids in (ours, theirs))
    if ours and not (key or theirs):
        theirs = _holding(set(judged.coded(ours[0]).names), labelled, of_labels)
    if len(key) == 1:
        _check_against_texts(judged, labelled, key[0], shared)
    if key:
        of_verdicts["task"], of_labels["task"] = key, key
    elif ours and theirs:
        of_verdicts["task"], of_labels["task"] = ours[:1], theirs[:1]
    else:
        message = f"{judged.name} and {labelled.name} share no id."
        if len(judged) != len(labelled):
            raise InputError(
                f"{message} Name one in each with `source(columns={{'task': 'NAME'}})`."
            )
        raise AmbiguousError(f"{message} They may hold the same rows in order.", [{"by_row": True}])


def _shared_key(table: Table, found: RoleColumns, ids: list[str], shared: list[str]) -> list[str]:
    """The fewest shared columns, ids first, that tell the verdicts' rows apart."""
    apart = telling_apart(found)
    for column in ids:
        if is_unique(table, [column, *apart]):
            return [column]
    for column in (c for c in criterion_columns(table, found) if c in shared and ids):
        if is_unique(table, [ids[0], column, *apart]):
            found["criterion"] = [column]
            return ids[:1]
    key = ids[:1]
    for column in sorted(shared, key=lambda c: (c not in ids, len(table.coded(c).names))):
        if n_distinct(table, [*key, column, *apart]) > n_distinct(table, [*key, *apart]):
            key = [*key, column]
    for column in key[1:] if ids else key:
        fewer = [c for c in key if c != column]
        if fewer and n_distinct(table, [*fewer, *apart]) == n_distinct(table, [*key, *apart]):
            key = fewer
    return key if ids or is_unique(table, [*key, *apart]) else []


def _check_against_texts(judged: Table, labelled: Table, key: str, shared: list[str]) -> None:
    """If an id stands for another text in each file, one of them was numbered afresh."""
    for column in (c for c in shared if c != key and is_unique(judged, [c])):
        ours, theirs = (
            dict(zip(t.coded(column).texts(), t.coded(key).texts(), strict=True))
            for t in (judged, labelled)
        )
        same_ids = [ours[text] == theirs[text] for text in ours.keys() & theirs.keys()]
        if 2 * len(same_ids) > len(theirs) and 2 * sum(same_ids) < len(same_ids):
            doubt = f"do not match the same rows of {labelled.name}"
            raise ambiguous_roles(judged, doubt, [{"task": [column]}, {"task": [key]}])


def _holding(ids: set[str], table: Table, found: RoleColumns) -> list[str]:
    """The columns that hold mostly these ids, whatever they are called."""
    columns = [c for c in unassigned_columns(table, found) if not ROW_COUNTER.fullmatch(c)]
    return [c for c in columns if 2 * len(ids.intersection(table.coded(c).names)) > len(table)]
