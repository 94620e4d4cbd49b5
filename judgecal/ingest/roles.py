"""Roles that a column has by its name alone: the user named it, or it has a standard name.

A **role** is a column of judgecal's own tables, such as `task`, `agent` or `verdict`.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from judgecal.io.column_names import (
    PEOPLE,
    columns_for_role,
    duplicate_column_error,
    name_words,
    normalise_name,
)
from judgecal.io.sheets import PERIOD_COLUMN
from judgecal.io.sources import Source
from judgecal.io.table import Table
from judgecal.io.verdict_columns import REPLY_PREFIX
from judgecal.messages import AmbiguousError, InputError, Message, Notice, join, listing, quoted

RoleColumns = dict[str, list[str]]
"""For each role, the columns that have it."""

REQUIRED_IF_STATED = {
    "verdicts": (
        *("task", "agent", "run", "judge", "verdict", "cluster", "criterion", "repeat", "order"),
        *("part", "points"),
        "weight",
    ),
    "labels": ("label", "annotator", "split", "label_source"),
    "outputs": ("prompt", "output", "reference", "context"),
}
"""A name that the user gives for one of these roles must be a column of that kind of table."""
MAY_BE_ABSENT = ("task", "agent", "part", "points", "label", "weight")
GRADE_ROLES = ("verdict", "label")
GRADES = "grades"
"""While ids are looked for, the columns of verdicts and labels are reserved under this role."""
MAX_LISTED = 12
RECORD_COLUMN = "Wide row"
"""Once a wide table is stacked, the position that each row had in it."""
ADDED_COLUMNS = (PERIOD_COLUMN, RECORD_COLUMN)


def stated_roles(table: Table, source: Source, what: str) -> RoleColumns:
    """The columns that the user named. A name that may be meant for another table is ignored."""
    by_name = {normalise_name(column): column for column in file_columns(table)}
    roles: RoleColumns = {}
    missing = []
    for role, names in source.columns.items():
        if role in absent_roles(source):
            roles[role] = []
            continue
        columns = [by_name[name] for name in map(normalise_name, names) if name in by_name]
        is_needed = role in GRADE_ROLES or not (columns or role in table)
        if is_needed and role in REQUIRED_IF_STATED.get(what, ()):
            missing += [name for name in names if normalise_name(name) not in by_name]
        if columns:
            roles[role] = columns
    if missing:
        raise InputError(
            "{table} has no {noun} {names}, which `source(columns)` names. It has {columns}.",
            table=table.name,
            noun="column" if len(missing) == 1 else "columns",
            names=listing(map(quoted, missing), len(missing)),
            columns=table.column_list,
        )
    if len(source.columns.get("criterion", ())) > 1:  # A column of verdicts for each criterion.
        verdicts = roles.pop("criterion", [])
        if verdicts and what == "verdicts":
            roles["verdict"] = verdicts
    return roles


def absent_roles(source: Source, among: Iterable[str] = MAY_BE_ABSENT) -> list[str]:
    """The roles that the user gave an empty name, to say that no column has them."""
    return [role for role in among if source.columns.get(role) == ("",)]


def without_absent_roles(table: Table, source: Source, among: Iterable[str]) -> Table:
    """Record the roles that the user said are absent, and set aside any column named for one."""
    absent = absent_roles(source, among)
    table = rename_columns(table, {role: set_aside_name(role) for role in absent})
    return table.replace(absent_roles=tuple(dict.fromkeys([*table.absent_roles, *absent])))


def find_column(table: Table, stated: str) -> str | None:
    """The column that the user named, in any case or spacing. The file's own names come first."""
    wanted = normalise_name(stated)
    names = [
        (table.original_names[key], key) for key in table.columns if key in table.original_names
    ]
    names += [(key, key) for key in table.columns]
    return next((key for name, key in names if normalise_name(name) == wanted), None)


def has_columns(table: Table, names: Iterable[str]) -> bool:
    """Whether the table has a column for each of these names, as a user may spell them."""
    return set(map(normalise_name, names)) <= set(map(normalise_name, file_columns(table)))


def with_aliased_roles(table: Table, roles: RoleColumns, wanted: Iterable[str]) -> RoleColumns:
    """Give each wanted role that has no column yet the one with its name or alias, if any."""
    roles = dict(roles)
    for role in wanted:
        if role in roles or (role == "agent" and "agent_a" in roles):
            continue
        columns = columns_for_role(role, unassigned_columns(table, roles))
        if len(columns) > 1:
            choices = [{role: [column]} for column in columns]
            raise ambiguous_roles(table, f"could each be the {role}", choices)
        if columns:
            roles[role] = columns
    return roles


def file_columns(table: Table) -> list[str]:
    """A table's columns, other than those that have their role before any inference."""
    return [column for column in table.columns if column not in ADDED_COLUMNS]


def assigned_columns(roles: RoleColumns) -> set[str]:
    """The columns that have a role."""
    return {column for columns in roles.values() for column in columns}


def unassigned_columns(table: Table, roles: RoleColumns) -> list[str]:
    """The columns that have no role yet, and could have one."""
    taken = assigned_columns(roles) | reply_field_columns(table.columns)
    return [column for column in file_columns(table) if column not in taken]


def reply_field_columns(columns: Sequence[str]) -> set[str]:
    """In a table from `run`, the other fields of the judge's replies. None of them is a grade."""
    if not {"fingerprint", "judge_latency", "text_hash"} <= set(columns):
        return set()
    between = columns[columns.index("judge_latency") + 1 : columns.index("text_hash")]
    # `run` prefixes a field that is named for people. Without the prefix, a person added it.
    fields = {name for name in between if (PEOPLE | {"label"}).isdisjoint(name_words(name))}
    return fields | {name for name in columns if name.startswith(REPLY_PREFIX)}


def check_unique_names(table: Table, needed: Iterable[str]) -> None:
    """Stop if a needed column shares its name with another. Unused columns may."""
    n_columns = Counter(map(normalise_name, table.original_names.values()))
    for name in sorted(table.original_names_of(needed)):
        if n_columns[normalise_name(name)] > 1:
            raise duplicate_column_error(table, name)


def ambiguous_roles(table: Table, doubt: str, choices: Sequence[RoleColumns]) -> AmbiguousError:
    """The error for columns that could have several roles.

    Args:
        doubt: The rest of a sentence whose subject is the columns.
        choices: The roles that each reading gives them.
    """
    keys = [key for choice in choices for columns in choice.values() for key in columns]
    check_unique_names(table, keys)
    message = Message(
        "{table}: {columns} {doubt}.",
        table=table.name,
        columns=list_columns(table, dict.fromkeys(keys)),
        doubt=doubt,
    )
    options = [
        {"columns": {role: table.original_names_of(columns) for role, columns in choice.items()}}
        for choice in choices
    ]
    return AmbiguousError(message, options)


def rename_columns(table: Table, names: Mapping[str, str]) -> Table:
    """Rename some columns. A column that has one of the new names already is set aside."""
    displaced = {name: set_aside_name(name) for name in names.values() if name not in names}
    changes = {
        old: new for old, new in {**displaced, **names}.items() if old != new and old in table
    }
    return table.rename(changes) if changes else table


def set_aside_name(column: str) -> str:
    """The name that a column takes when its own is needed for a role that it does not have."""
    return f"{column} (as in the file)"


def list_columns(table: Table, columns: Iterable[str]) -> Message:
    """Some columns as the file spells them, for a message."""
    return listing(map(quoted, table.original_names_of(columns)), MAX_LISTED)


def describe_roles(table: Table, roles: RoleColumns) -> list[str]:
    """A clause for each role whose column has another name."""
    return [
        f"{role} is {list_columns(table, columns)}"
        for role, columns in roles.items()
        if columns != [role]
    ]


def with_columns_notice(table: Table, clauses: Sequence[str]) -> Table:
    """The table with a warning that says how its columns were read, if there is anything to say."""
    if not clauses:
        return table
    message = Message("In {table}, {clauses}.", table=table.name, clauses=join("; ", clauses))
    return table.with_notice("columns", message)


def combined_notices(tables: Sequence[Table]) -> tuple[Notice, ...]:
    """The warnings of several files of one layout. The first's on columns stands for all."""
    notices = (
        notice
        for table in tables
        for notice in table.notices
        if table is tables[0] or notice.code != "columns"
    )
    return tuple(dict.fromkeys(notices))
