"""Columns whose role follows from the user's word or from a usual name."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from judgecal.io.column_names import (
    ALIASES,
    PEOPLE,
    name_words,
    normalise_name,
)
from judgecal.io.column_names import is_header_cell as is_header_cell
from judgecal.io.column_names import normalise_header as normalise_header
from judgecal.io.sources import Source
from judgecal.io.table import Table
from judgecal.messages import AmbiguousError, InputError, listing, quoted

REPLY_PREFIX = "reply_"
ID_ROLES = ("task", "agent_a", "agent_b", "agent", "run")
ALIASED_ROLES = {
    "verdicts": ID_ROLES,
    "labels": ID_ROLES,
    "outputs": (*ID_ROLES, "prompt", "output", "reference"),
    "inventory": ("task", "run"),
}
REQUIRED_IF_STATED = {
    "verdicts": (
        *("task", "agent", "run", "judge", "verdict", "cluster", "criterion", "repeat", "order"),
    ),
    "labels": ("label", "annotator", "split", "label_source"),
    "outputs": ("prompt", "output", "reference", "context"),
}
"""A name that the user gives for one of these roles must be a column of that table."""
RoleColumns = dict[str, list[str]]
"""For each role, the columns that have it."""


def check_unique_names(table: Table, needed: Iterable[str]) -> None:
    """Stop if a column that is needed shares its name with another. Others may."""
    n_columns = Counter(map(normalise_name, table.original_names.values()))
    for name in sorted(table.original_names_of(needed)):
        if n_columns[normalise_name(name)] > 1:
            raise _repeated(table, name)


def _repeated(table: Table, name: str) -> InputError:
    return InputError(f"{table.name} has two columns named {quoted(name)}. Rename one.")


def stated_roles(table: Table, source: Source, what: str) -> RoleColumns:
    """The columns that the user named. A name may be meant for another table, and is then left."""
    by_plain, found = {normalise_name(column): column for column in table.columns}, {}
    for role, names in source.columns.items():
        columns = [
            by_plain[normalise_name(name)] for name in names if normalise_name(name) in by_plain
        ]
        lacking = [name for name in names if normalise_name(name) not in by_plain]
        needed = role in ("verdict", "label") or not (columns or role in table)
        if lacking and needed and role in REQUIRED_IF_STATED.get(what, ()):
            raise InputError(
                f"{table.name} has no column {quoted(lacking[0])}, which `source(columns)` names. "
                f"It has {table.column_list}."
            )
        if columns:
            found[role] = columns
    return found


def columns_for_role(role: str, among: Iterable[str]) -> list[str]:
    """The columns with the role's own name, or else with the likeliest of its usual ones."""
    among = list(among)
    tiers = (tier.split() for tier in [role, *ALIASES.get(role, "").split(";")])
    return next(filter(None, ([c for c in among if c in tier] for tier in tiers)), [])


def unassigned_columns(table: Table, found: RoleColumns) -> list[str]:
    """The columns that have no role yet, and could have one."""
    taken = {column for columns in found.values() for column in columns}
    taken |= reply_field_columns(table.columns)
    return [column for column in table.columns if column not in taken]


def reply_field_columns(columns: Sequence[str]) -> set[str]:
    """In a table from `run`, what else the judge's replies held. None is a label or a verdict."""
    if not {"fingerprint", "judge_latency", "text_hash"} <= set(columns):
        return set()
    between = columns[columns.index("judge_latency") + 1 : columns.index("text_hash")]
    # A field named for people has the prefix. Without it, such a column is one that they added.
    fields = {name for name in between if (PEOPLE | {"label"}).isdisjoint(name_words(name))}
    return fields | {name for name in columns if name.startswith(REPLY_PREFIX)}


def assign_by_alias(table: Table, found: RoleColumns, roles: Iterable[str]) -> None:
    """Give each role that has no column yet the one with its usual name, if there is one."""
    for role in roles:
        if role in found or (role == "agent" and "agent_a" in found):
            continue
        columns = columns_for_role(role, unassigned_columns(table, found))
        if len(columns) > 1:
            raise ambiguous_roles(
                table, f"could each be the {role}", [{role: [c]} for c in columns]
            )
        if columns:
            found[role] = columns


def ambiguous_roles(
    table: Table, doubt: str, choices: Sequence[Mapping[str, list[str]]]
) -> AmbiguousError:
    """The error for columns that could have several roles. Each choice gives them some."""
    check_unique_names(table, (c for choice in choices for cs in choice.values() for c in cs))
    named = [
        {role: table.original_names_of(cs) for role, cs in choice.items()} for choice in choices
    ]
    columns = dict.fromkeys(name for choice in named for names in choice.values() for name in names)
    message = f"{table.name}: {listing(map(quoted, columns), 12)} {doubt}."
    return AmbiguousError(message, [{"columns": choice} for choice in named])


def rename_columns(table: Table, names: Mapping[str, str]) -> Table:
    """The table with some columns under their roles. One that had such a name steps aside."""
    aside = {role: f"{role} (as in the file)" for role in names.values() if role not in names}
    names = {old: new for old, new in {**aside, **names}.items() if old != new and old in table}
    if not names:
        return table
    spelled = {names.get(column, column): name for column, name in table.original_names.items()}
    return replace(table, frame=table.frame.rename(columns=names), original_names=spelled)


def describe_roles(table: Table, found: RoleColumns) -> list[str]:
    """A clause for each role whose column has another name."""
    return [
        f"{role} is {listing(map(quoted, table.original_names_of(columns)), 12)}"
        for role, columns in found.items()
        if columns != [role]
    ]


def with_columns_notice(table: Table, clauses: list[str]) -> Table:
    """The table with a notice of how it was read, if there is anything to say."""
    if not clauses:
        return table
    return table.with_notice("columns", f"In {table.name}, {'; '.join(clauses)}.")


def map_by_name(table: Table, source: Source, what: str) -> Table:
    """A log, a table of outputs, an inventory or a sheet, with its columns named by role."""
    found = {role: columns[:1] for role, columns in stated_roles(table, source, what).items()}
    assign_by_alias(table, found, ALIASED_ROLES.get(what, ()))
    check_unique_names(table, (columns[0] for columns in found.values()))
    named = rename_columns(table, {columns[0]: role for role, columns in found.items()})
    return with_columns_notice(named, describe_roles(table, found))
