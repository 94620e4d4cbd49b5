"""The id columns: which identify a table's rows, and which join labels to verdicts.

The task is the likeliest id that is unique for an agent, run and grader. Rows that share
another id form a cluster. With no id, the task is the prompt, or else each row stands alone.

Two files are joined on the id that they share, with as many further shared columns as make it
unique. They are never joined on a row counter, and by position only with `by_row`.
"""

import re

import numpy as np
import pandas as pd

from judgecal.ingest.columns import DOMINANT_SHARE, ColumnProfile, profiles
from judgecal.ingest.roles import (
    RoleColumns,
    ambiguous_roles,
    unassigned_columns,
    with_aliased_roles,
)
from judgecal.io.column_names import IDS, alias_tiers, columns_for_role, is_id_name
from judgecal.io.nested_json import PART_NUMBER
from judgecal.io.table import Table
from judgecal.messages import AmbiguousError, InputError, Message
from judgecal.stats.arrays import Ints, cross_groups, unique_inverse

WITHIN_TASK_ROLES = (
    *("agent", "agent_a", "agent_b", "run", "judge", "annotator", "criterion", "order", "repeat"),
    "part",
)
"""The roles in which the rows of one task differ."""
ROW_NUMBER = re.compile(r"column \d+|unnamed: \d+|row|index|#")
"""The name of a column that a spreadsheet or pandas adds. It cannot join two files."""
MIN_ITEMS_TO_COMPARE = 8


def n_distinct(table: Table, columns: list[str]) -> int:
    """The number of distinct rows in these columns."""
    group = np.zeros(len(table), np.intp)
    for column in columns:
        _, group = unique_inverse(cross_groups(group, table.coded(column).codes))
    return int(group.max(initial=-1)) + 1


def first_copies(table: Table, grades: list[str]) -> Ints | None:
    """For each row, the position of its first copy, if every row is in the table exactly twice.

    Equal grades are common, so the other columns must tell the different rows apart.
    """
    facts = [column for column in table.columns if column not in grades]
    if len(table) < 2 * MIN_ITEMS_TO_COMPARE:
        return None
    if any((np.bincount(table.coded(column).codes) % 2).any() for column in grades + facts):
        return None  # This spares the coding of most columns.
    codes = np.column_stack([table.coded(column).codes for column in grades + facts])
    _, first, copy_of, n_copies = np.unique(
        codes, axis=0, return_index=True, return_inverse=True, return_counts=True
    )
    is_doubled = (n_copies == 2).all() and n_distinct(table, facts) == len(first)
    return first[copy_of.ravel()] if is_doubled else None


def is_unique(table: Table, columns: list[str]) -> bool:
    """Whether no two rows are equal in all of these columns."""
    return n_distinct(table, columns) == len(table)


def has_agents(table: Table, stated: RoleColumns) -> bool:
    """Whether several agents ran the same tasks, as in a benchmark."""

    def columns_for(role: str) -> list[str]:
        return stated.get(role) or columns_for_role(role, table.columns)

    agents = columns_for("agent") + columns_for("agent_a")
    task = stated.get("task") or columns_for("task")[:1]
    return bool(agents) and (agents[0] == "agent" or not is_unique(table, task))


def describes_task(table: Table, column: str) -> bool:
    """Whether several agents ran the same tasks, and this column never differs between them."""
    task = columns_for_role("task", table.columns)[:1]
    if not task or "agent" not in table:
        return False
    n_tasks = n_distinct(table, task)
    return n_distinct(table, [*task, column]) == n_tasks < n_distinct(table, [*task, "agent"])


def id_columns(table: Table, roles: RoleColumns) -> list[str]:
    """The unassigned columns that are named as ids, the likeliest first.

    One whose name is not a standard one for the task must be filled in on every row.
    """
    free = unassigned_columns(table, roles)
    standard = [key for names in (["task"], *alias_tiers("task")) for key in free if key in names]
    others = [
        key
        for key in free
        if key not in standard
        and is_id_name(ColumnProfile(table, key).name)
        and _is_filled(table, key)
    ]
    return standard + others


def _is_filled(table: Table, column: str) -> bool:
    return not table.coded(column).blank.any()


def within_task_columns(roles: RoleColumns) -> list[str]:
    """The columns in which the rows of one task differ."""
    return [column for role in WITHIN_TASK_ROLES for column in roles.get(role, [])]


def _criterion_candidates(table: Table, roles: RoleColumns) -> list[str]:
    """The columns that may name each row's criterion."""
    if "criterion" in roles:
        return []
    names = {"criterion", *alias_tiers("criterion")[0]}
    return [
        column.key
        for column in profiles(table, unassigned_columns(table, roles))
        if "_".join(column.words).removesuffix("_id").removesuffix("_name") in names
        and column.kind == "words"
    ]


def with_within_task_roles(table: Table, roles: RoleColumns, what: str) -> RoleColumns:
    """Add the columns for the agent, the run, the grader, the criterion and the explanation."""
    wanted = ["agent_a", "agent_b", "agent", "run", "part"]
    if what == "verdicts":
        wanted += ["judge", "explanation"]
    wanted.append("annotator")
    if "criterion" in table:
        wanted.append("criterion")
    aliased = with_aliased_roles(table, roles, [*wanted, "order", "repeat"])
    roles = {
        role: columns
        for role, columns in aliased.items()
        if role in roles
        or role not in ("judge", "annotator")
        or not ColumnProfile(table, columns[0]).holds_only_grade_words
    }
    # In a file of labels that `run` did not write, `judge` names the person.
    may_name_people = what == "labels" and "fingerprint" not in table
    if may_name_people and "annotator" not in roles and "judge" in unassigned_columns(table, roles):
        return roles | {"annotator": ["judge"]}
    return roles


# The key of a single table


def with_task_key(table: Table, roles: RoleColumns) -> RoleColumns:
    """Add the task's column, and any criterion or cluster that finding it reveals.

    If no column identifies the rows, no task is added, and each row is then a task of its own.
    """
    if "task" in roles:
        return roles
    ids = id_columns(table, roles)
    if not ids:
        return _with_prompt_key(table, roles)
    has_agents = "agent" in table or "agent_a" in table
    if ids == ["task"] or (ids[0] == "task" and has_agents):
        return roles | {"task": ["task"]}

    criteria = [{"criterion": [column]} for column in _criterion_candidates(table, roles)]
    for attempt in (roles, *(roles | criterion for criterion in criteria)):
        within_task = within_task_columns(attempt)
        key = next((column for column in ids if is_unique(table, [column, *within_task])), None)
        if key not in (None, PART_NUMBER):
            keyed = attempt | {"task": [key]}
            # A likelier id that repeats, such as a conversation's, groups the tasks.
            return keyed if key == ids[0] else _with_cluster(table, keyed, ids[0])

    within_task = within_task_columns(roles)
    if second := _second_key_column(table, roles, ids[0]):
        return _with_cluster(table, roles | {"task": [ids[0], second]}, ids[0])
    n_different = n_distinct(table, [*unassigned_columns(table, roles), *within_task])
    if n_different > n_distinct(table, [ids[0], *within_task]):
        return _with_cluster(table, roles, ids[0])
    # Rows that share an id differ in nothing but their grades: they are duplicates or conflicts.
    return roles | {"task": ids[:1]}


def _with_prompt_key(table: Table, roles: RoleColumns) -> RoleColumns:
    """With no id, take the prompt as the task, or as the cluster if some are asked twice.

    Unlike row numbers, it survives sorting. A few prompts for all rows are only settings.
    """
    prompts = columns_for_role("prompt", unassigned_columns(table, roles))[:1]
    if not prompts or not _is_filled(table, prompts[0]):
        return roles
    if is_unique(table, [*prompts, *within_task_columns(roles)]):
        return roles | {"task": prompts}
    if n_distinct(table, prompts) < MIN_ITEMS_TO_COMPARE:
        return roles
    return _with_cluster(table, roles, prompts[0])


def _second_key_column(table: Table, roles: RoleColumns, first: str) -> str | None:
    """The column that completes an id, if the agents or graders then share their tasks."""
    within_task = within_task_columns(roles)
    if n_distinct(table, within_task) == 1:
        return None
    free = [c.key for c in profiles(table, unassigned_columns(table, roles)) if c.kind != "prose"]
    for column in (*id_columns(table, roles), *free):
        is_shared = n_distinct(table, [first, column]) < DOMINANT_SHARE * len(table)
        if is_shared and is_unique(table, [first, column, *within_task]):
            return column
    return None


def _with_cluster(table: Table, roles: RoleColumns, column: str) -> RoleColumns:
    """Take a repeating id as the cluster. One with a single value only names the file."""
    varies = len(table.coded(column).names) > 1 and _is_filled(table, column)
    if varies and "cluster" not in table and "cluster" not in roles:
        return roles | {"cluster": [column]}
    return roles


def check_graders_are_named(
    table: Table, roles: RoleColumns, verdicts: list[ColumnProfile], labels: list[ColumnProfile]
) -> None:
    """Ask about a column whose values all have the same labels, as it may name the judges.

    One whose values all have the same verdicts may name the annotators. Read in any other way,
    such rows would count each grade several times.
    """
    task = roles.get("task") or roles.get("cluster")
    if not task:
        return
    models = [column for column in roles.get("agent", []) if column in ("model", "model_name")]
    free = [] if "task" in roles else profiles(table, unassigned_columns(table, roles))
    free = [column for column in free if column.key != PART_NUMBER]
    within_task = within_task_columns(roles)
    names = [
        column.key
        for column in free
        if column.kind == "words"
        or (column.has_word(IDS) and is_unique(table, [*task, *within_task, column.key]))
    ]
    suspects = [("judge", "label", labels, column) for column in models + names]
    suspects += [("annotator", "verdict", verdicts, column) for column in names]
    for role, side, grades, column in suspects:
        item = [*task, *(each for each in within_task if each != column)]
        if grades and role not in roles and repeats_grades(grades[0], item, column):
            doubt = f"could name {role}s, as it never changes the {side}, or what was judged"
            is_agent = column in models or not {"agent", "agent_a"} & roles.keys()
            other = {"agent": [column]} if is_agent else {"task": [*task, column]}
            raise ambiguous_roles(table, doubt, [{role: [column]}, other])


def repeats_grades(grades: ColumnProfile, item: list[str], column: str) -> bool:
    """Whether each item has the same grades, in the same order, for every value of the column."""
    table = grades.table
    if len(grades.counts) < 2 or sorted(grades.counts.values())[-2] < 2:
        return False
    rows = pd.DataFrame({key: table.coded(key).codes for key in (*item, column, grades.key)})
    position = rows.groupby([*item, column]).cumcount()
    n_grades = rows.groupby([*item, position])[grades.key].nunique()
    has_enough = min(len(n_grades), len(rows) - len(n_grades)) >= MIN_ITEMS_TO_COMPARE
    return has_enough and bool((n_grades == 1).all())


# The key that joins two tables


def with_join_keys(
    verdicts: Table,
    verdict_roles: RoleColumns,
    labels: Table,
    label_roles: RoleColumns,
) -> tuple[RoleColumns, RoleColumns]:
    """Add to each table's roles the task columns on which labels are joined to verdicts."""
    if [] in (verdict_roles.get("task"), label_roles.get("task")):
        raise _no_shared_id_error(verdicts, labels)

    verdict_ids = verdict_roles.get("task") or id_columns(verdicts, verdict_roles)
    label_ids = label_roles.get("task") or id_columns(labels, label_roles)
    common_ids = [column for column in verdict_ids if column in label_ids]
    is_stated = "task" in verdict_roles or "task" in label_roles
    if is_stated or verdict_ids[:1] == label_ids[:1] == ["task"]:
        return (
            _with_default_task(verdict_roles, verdict_ids, common_ids),
            _with_default_task(label_roles, label_ids, common_ids),
        )

    in_labels = set(unassigned_columns(labels, label_roles))
    shared = _without_row_numbers(unassigned_columns(verdicts, verdict_roles))
    shared = [column for column in shared if column in in_labels]
    shared_ids = [column for column in common_ids if column in shared]
    if found := _shared_key(verdicts, verdict_roles, shared_ids, shared):
        if len(found["task"]) == 1:
            _check_ids_match_texts(verdicts, labels, found["task"][0], shared)
        elif PART_NUMBER in found["task"][1:]:
            found = _with_cluster(verdicts, verdict_roles | found, found["task"][0])
        return verdict_roles | found, label_roles | {"task": found["task"]}

    verdict_ids, label_ids = _without_row_numbers(verdict_ids), _without_row_numbers(label_ids)
    if verdict_ids and not label_ids:
        label_ids = _columns_with_ids(labels, label_roles, verdicts.coded(verdict_ids[0]).names)
    if not (verdict_ids and label_ids):
        raise _no_shared_id_error(verdicts, labels)
    return verdict_roles | {"task": verdict_ids[:1]}, label_roles | {"task": label_ids[:1]}


def _check_same_length(verdicts: Table, labels: Table) -> None:
    if len(verdicts) != len(labels):
        raise InputError(
            "{verdicts} has {n_verdicts:,} rows and {labels} has {n_labels:,}, so "
            "`source(by_row)` cannot match them. Give both an id.",
            verdicts=verdicts.name,
            n_verdicts=len(verdicts),
            labels=labels.name,
            n_labels=len(labels),
        )


def with_ids_by_row(
    verdicts: Table, verdict_roles: RoleColumns, labels: Table, label_roles: RoleColumns
) -> list[tuple[Table, RoleColumns]]:
    """Two tables that are matched by row, each with the ids and agents that only one has."""
    _check_same_length(verdicts, labels)
    sides = [(verdicts, _without_task(verdict_roles)), (labels, _without_task(label_roles))]
    ids: dict[str, list[str]] = {}
    for role in ("agent", "agent_a", "agent_b", "run", "criterion"):
        if len(owners := [side for side in sides if side[1].get(role)]) == 1:
            [(table, roles)] = owners
            ids[role] = table.coded(roles[role][0]).texts()
    if len(owners := [side for side in sides if id_columns(*side)]) == 1:
        [(table, roles)] = owners
        keyed = with_task_key(table, roles)
        for role in {"task", "cluster"} & keyed.keys():
            ids[role] = joined_cells(table, keyed[role])
        if not is_unique(verdicts.with_columns(ids), list(ids)):
            ids.pop("task", None)

    def with_ids(table: Table, roles: RoleColumns) -> tuple[Table, RoleColumns]:
        added = {role: cells for role, cells in ids.items() if not roles.get(role)}
        return table.with_columns(added), roles | {role: [role] for role in added}

    return [with_ids(*side) for side in sides]


def joined_cells(table: Table, columns: list[str]) -> list[str]:
    """Each row's cells in these columns, as one id."""
    rows = zip(*(table.coded(column).texts() for column in columns), strict=True)
    return [" / ".join(cells) for cells in rows]


def _without_task(roles: RoleColumns) -> RoleColumns:
    return {role: columns for role, columns in roles.items() if role != "task"}


def _with_default_task(roles: RoleColumns, ids: list[str], common_ids: list[str]) -> RoleColumns:
    """Unless the task is stated, take the likeliest id, preferring one that both tables have."""
    if "task" in roles or not ids:
        return roles
    common = [column for column in ids if column in common_ids]
    return roles | {"task": (common or ids)[:1]}


def _without_row_numbers(columns: list[str]) -> list[str]:
    return [column for column in columns if not ROW_NUMBER.fullmatch(column)]


def _shared_key(table: Table, roles: RoleColumns, ids: list[str], shared: list[str]) -> RoleColumns:
    """The fewest shared columns, ids first, that identify the verdicts' rows; or nothing.

    The result has the role `task`, and `criterion` if that is a part of the key.
    """
    within_task = within_task_columns(roles)

    def n_keys(columns: list[str]) -> int:
        return n_distinct(table, [*columns, *within_task])

    for column in ids:
        if n_keys([column]) == len(table):
            return {"task": [column]}
    if ids:
        for column in _criterion_candidates(table, roles):
            if column in shared and n_keys([ids[0], column]) == len(table):
                return {"criterion": [column], "task": ids[:1]}

    # Add each column that separates more rows, and then drop those that the rest make redundant.
    key = ids[:1]
    for column in sorted(shared, key=lambda each: (each not in ids, len(table.coded(each).names))):
        if n_keys([*key, column]) > n_keys(key):
            key = [*key, column]
    for column in key[1:] if ids else key:
        fewer = [each for each in key if each != column]
        if fewer and n_keys(fewer) == n_keys(key):
            key = fewer
    return {"task": key} if key and (ids or n_keys(key) == len(table)) else {}


def _check_ids_match_texts(verdicts: Table, labels: Table, key: str, shared: list[str]) -> None:
    """Ask if the same texts mostly have different ids in the two files: one was renumbered."""

    def id_by_text(table: Table, column: str) -> dict[str, str]:
        return dict(zip(table.coded(column).texts(), table.coded(key).texts(), strict=True))

    for column in shared:
        if column == key or not is_unique(verdicts, [column]):
            continue
        judged, labelled = id_by_text(verdicts, column), id_by_text(labels, column)
        in_both = judged.keys() & labelled.keys()
        n_same_id = sum(judged[text] == labelled[text] for text in in_both)
        if 2 * len(in_both) > len(labelled) and 2 * n_same_id < len(in_both):
            doubt = Message("do not match the same rows of {labels}", labels=labels.name)
            raise ambiguous_roles(verdicts, doubt, [{"task": [column]}, {"task": [key]}])


def _columns_with_ids(table: Table, roles: RoleColumns, ids: list[str]) -> list[str]:
    """The unassigned columns that mostly hold these ids, whatever their names."""
    wanted = set(ids)
    return [
        column
        for column in _without_row_numbers(unassigned_columns(table, roles))
        if 2 * len(wanted.intersection(table.coded(column).names)) > len(table)
    ]


def _no_shared_id_error(verdicts: Table, labels: Table) -> InputError:
    fact = Message(
        "{verdicts} and {labels} share no id.", verdicts=verdicts.name, labels=labels.name
    )
    if len(verdicts) == len(labels):
        return AmbiguousError(fact + " They may hold the same rows in order.", [{"by_row": True}])
    return InputError(
        "{fact} Name one in each with `source(columns={{'task': 'NAME'}})`.", fact=fact
    )
