"""The ids on a table's rows: the task, the run, and the agent or the two that are compared."""

from dataclasses import dataclass

import numpy as np

from judgecal.io.table import CodedColumn, Table
from judgecal.messages import InputError, quoted
from judgecal.stats.arrays import Bools, Floats, Ints, unique_positions

DEFAULT_AGENT = "agent"
PAIR_COLUMNS = ("agent_a", "agent_b")


@dataclass(frozen=True, eq=False)
class RowIds:
    """The ids on each row of a table.

    A pair is turned so that `agents` holds the name that sorts first, and then the other.
    `swapped` marks the rows that were given the other way round.
    """

    agents: list[CodedColumn]
    task: CodedColumn
    run: CodedColumn
    swapped: Bools


def is_pairwise(table: Table) -> bool:
    """Whether a table's rows compare two agents."""
    return any(side in table for side in PAIR_COLUMNS)


def row_ids(table: Table) -> RowIds:
    """Read a table's ids."""
    if is_pairwise(table):
        agents, swapped = _sides_in_order(table)
    else:
        table.require("task")
        agents, swapped = [table.ids("agent", DEFAULT_AGENT)], np.zeros(len(table), bool)
    return RowIds(agents, table.ids("task"), table.coded("run"), swapped)


def _sides_in_order(table: Table) -> tuple[list[CodedColumn], Bools]:
    """Each pair's two agents, and which rows have them the other way round."""
    table.require("task", *PAIR_COLUMNS)
    single = table.coded("agent_a").blank | table.coded("agent_b").blank
    if "agent" in table and single.any():
        rows = table.location(int(single.argmax()), int(single.argmin()))
        raise InputError(
            f"Kinds are mixed. {rows}: one grades an output and one a pair. Split them."
        )
    first, second = (table.ids(column, DEFAULT_AGENT) for column in PAIR_COLUMNS)
    names = sorted({*first.names, *second.names})
    a, b = first.codes_in(names), second.codes_in(names)
    if (a == b).any():
        row = int((a == b).argmax())
        raise InputError(f"{table.location(row)}: {quoted(first[row])} is on both sides. Mend it.")
    swapped = a > b
    if swapped.any():
        a, b = np.minimum(a, b), np.maximum(a, b)
    return [CodedColumn(a, names), CodedColumn(b, names)], swapped


def describe_row(table: Table, row: int) -> str:
    """A row's ids, as in "task '7', agent 'a'"."""
    columns = [column for column in ("task", "agent", *PAIR_COLUMNS, "run") if column in table]
    named = zip(table.original_names_of(columns), columns, strict=True)
    return ", ".join(f"{name} {quoted(table.coded(column)[row])}" for name, column in named)


def unique_rows(
    table: Table, key: Ints, values: Floats, column: str, of: str, fix: str = "Keep one."
) -> Ints:
    """One row for each key, in the keys' order. A row with a value wins over one with NaN.

    Raises:
        InputError: If two rows with one key hold different values.
    """
    chosen, rank = unique_positions(key)
    if len(chosen) == len(key):
        return chosen
    known = np.flatnonzero(~np.isnan(values))
    chosen[rank[known]] = known
    clash = known[values[known] != values[chosen[rank[known]]]]
    if len(clash):
        first, second = clash[0], chosen[rank[clash[0]]]
        cells = table.coded(column)
        raise InputError(
            f"{table.location(first, second)}: one {of} ({describe_row(table, first)}) has two "
            f"{column}s, {quoted(cells[first])} and {quoted(cells[second])}. {fix}"
        )
    return chosen
