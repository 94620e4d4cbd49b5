"""Which columns tell a table's rows apart."""

import re

import numpy as np
import pandas as pd

from judgecal.ingest.columns import ColumnProfile
from judgecal.ingest.roles import (
    RoleColumns,
    ambiguous_roles,
    assign_by_alias,
    columns_for_role,
    unassigned_columns,
)
from judgecal.io import column_names as hints
from judgecal.io.table import Table
from judgecal.messages import AmbiguousError, InputError

# merged from io.readings.keys: Which columns tell a table's rows apart.

APART = (
    *("agent", "agent_a", "agent_b", "run", "judge", "annotator", "criterion", "order", "repeat"),
)
"""Rows of one task differ in these."""
FEWEST_TO_TELL = 8
GRADED = "graded"
"""In a `Found`, the columns of verdicts and labels."""


def is_unique(table: Table, columns: list[str]) -> bool:
    """Whether no two rows are alike in all these columns."""
    return n_distinct(table, columns) == len(table)


def n_distinct(table: Table, columns: list[str]) -> int:
    """How many different rows these columns make."""
    if len(columns) < 2:
        return len(np.unique(table.coded(columns[0]).codes)) if columns else 1
    codes = pd.DataFrame({column: table.coded(column).codes for column in columns})
    return len(codes) - int(codes.duplicated().sum())


def telling_apart(found: RoleColumns) -> list[str]:
    """The columns in which the rows of one task differ."""
    return [column for role in APART for column in found.get(role, [])]


def id_columns(table: Table, found: RoleColumns) -> list[str]:
    """The filled columns that are named as ids, the likeliest first."""
    free = unassigned_columns(table, found)
    usual = [
        key for tier in hints.ALIASES["task"].split(";") for key in free if key in tier.split()
    ]
    named = [key for key in free if hints.is_id_name(ColumnProfile(table, key).name)]
    own = ["task"] if "task" in free else []
    ids = dict.fromkeys(own + usual + named)
    return [key for key in ids if key in ("task", *usual) or not table.coded(key).blank.any()]


def add_who(table: Table, found: RoleColumns, what: str) -> None:
    """Find the columns that name the agent, the run, the judge and the annotator."""
    assign_by_alias(table, found, ("agent_a", "agent_b", "agent", "run"))
    if what == "verdicts":
        assign_by_alias(table, found, ("judge", "explanation"))
    assign_by_alias(table, found, ("annotator",))
    if "criterion" in table:
        assign_by_alias(table, found, ("criterion",))
    for role in ("order", "repeat"):
        if role in unassigned_columns(table, found):
            found.setdefault(role, [role])
    may_name_people = what == "labels" and "fingerprint" not in table
    if may_name_people and "annotator" not in found and "judge" in unassigned_columns(table, found):
        found["annotator"] = ["judge"]


def add_key(table: Table, found: RoleColumns) -> None:
    """Find the key of a table that needs no joining. With none, each row stands alone."""
    ids = id_columns(table, found) or _unique_prompts(table, found)
    if "task" in found or not ids:
        return
    has_agents = "agent" in table or "agent_a" in table
    if ids == ["task"] or (ids[0] == "task" and has_agents):
        found["task"] = ["task"]
        return
    for attempt in ({}, *({"criterion": [c]} for c in criterion_columns(table, found))):
        apart = telling_apart(found | attempt)
        key = next((c for c in ids if is_unique(table, [c, *apart])), None)
        shared = next((c for c in ids if not is_unique(table, [c, *apart])), None)
        if key:
            found |= attempt | {"task": [key]}
            if shared and ids.index(shared) < ids.index(key):
                _add_cluster(table, found, shared)
            return
    others = [*unassigned_columns(table, found), *telling_apart(found)]
    if n_distinct(table, others) > n_distinct(table, [ids[0], *telling_apart(found)]):
        _add_cluster(table, found, ids[0])
    else:  # Rows with one id differ in nothing else, so they are repeats or they clash.
        found["task"] = ids[:1]


def _unique_prompts(table: Table, found: RoleColumns) -> list[str]:
    """A question that is asked once serves as an id, and unlike a row's number survives a sort."""
    prompts = columns_for_role("prompt", unassigned_columns(table, found))[:1]
    filled = [column for column in prompts if not table.coded(column).blank.any()]
    return [column for column in filled if is_unique(table, [column, *telling_apart(found)])]


def criterion_columns(table: Table, found: RoleColumns) -> list[str]:
    """The columns that may name each row's criterion."""
    columns = (
        []
        if "criterion" in found
        else columns_for_role("criterion", unassigned_columns(table, found))
    )
    return [key for key in columns if ColumnProfile(table, key).kind == "words"]


def _add_cluster(table: Table, found: RoleColumns, column: str) -> None:
    """Rows that share an id are not independent. One id throughout is a name for the file."""
    several = len(table.coded(column).names) > 1 and not table.coded(column).blank.any()
    if several and "cluster" not in table and "cluster" not in found:
        found["cluster"] = [column]


def check_agents_are_not_judges(table: Table, found: RoleColumns, label: str) -> None:
    """Under a column such as `model`, people would not label all agents alike on every task."""
    agent, task = found.get("agent", []), found.get("task") or found.get("cluster")
    if agent[:1] not in (["model"], ["model_name"]) or not task or "judge" in found:
        return
    item = [*task, *found.get("criterion", []), *found.get("annotator", [])]
    n_items, n_with_agent = n_distinct(table, item), n_distinct(table, [*item, *agent])
    counts = ColumnProfile(table, label).counts
    varied = len(counts) > 1 and min(counts.values()) > 1
    enough = min(n_items, n_with_agent - n_items) >= FEWEST_TO_TELL
    if varied and enough and n_distinct(table, [*item, label]) == n_items:
        doubt = "could name judges, as it never changes the label, or what was judged"
        raise ambiguous_roles(table, doubt, [{"judge": agent}, {"agent": agent}])


# merged from io.readings.joins: The columns on which a file of labels meets a file of verdicts.

ROW_COUNTER = re.compile(r"column \d+|unnamed: \d+|row|index|#")
"""What a spreadsheet or pandas adds. It numbers each file's rows, and so is no id."""


def add_join(
    tables: tuple[Table, Table], founds: tuple[RoleColumns, RoleColumns], *, by_row: bool
) -> None:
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
        c
        for c in unassigned_columns(judged, of_verdicts)
        if c in unassigned_columns(labelled, of_labels)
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
