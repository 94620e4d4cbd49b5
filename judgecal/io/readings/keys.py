"""Which columns tell a table's rows apart."""

import numpy as np
import pandas as pd

from judgecal.io import hints
from judgecal.io.readings.columns import ColumnProfile
from judgecal.io.roles import RoleColumns, assign_by_alias, unassigned_columns, columns_for_role, ambiguous_roles
from judgecal.io.table import Table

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
    usual = [key for tier in hints.ALIASES["task"].split(";") for key in free if key in tier.split()]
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
    columns = [] if "criterion" in found else columns_for_role("criterion", unassigned_columns(table, found))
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
