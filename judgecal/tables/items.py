"""The distinct things that were judged, and how another table's rows are matched to them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from judgecal.messages import InputError, quoted
from judgecal.stats.arrays import Bools, Floats, Ints, one_of_each
from judgecal.tables.table import Coded, Table

MAX_AGENTS = 500


@dataclass(frozen=True, eq=False)
class Items:
    """One entry for each output, sorted by agent, task and run.

    Attributes:
        table: The verdict table that they come from.
        of_row: The item of each of its rows.
        row: One of each item's rows.
    """

    table: Table
    of_row: Ints
    row: Ints
    task: Coded
    agent: Coded
    run: Coded

    def __len__(self) -> int:
        return len(self.row)

    @cached_property
    def unit(self) -> Ints:
        """Each item's independent unit: its cluster, or else its task."""
        if "cluster" not in self.table:
            return self.task.codes
        cluster = self.table.ids("cluster")
        task = self.task.codes[self.of_row]
        first = one_per_key(self.table, task, cluster.codes.astype(float), "cluster", "task")
        unit: Ints = cluster.codes[first][self.task.codes]
        return unit

    def of_agent(self, agent: int) -> Ints:
        """The items of one agent."""
        return np.arange(*np.searchsorted(self.agent.codes, [agent, agent + 1]))

    def describe(self, item: int) -> str:
        """An item's ids, for a message."""
        return describe_row(self.table, int(self.row[item]))

    def match(self, other: Table) -> Ints:
        """The item that each row of another table speaks of, or −1 for none."""
        if other is self.table:
            return self.of_row
        other.require("task", "agent")
        pairs = [(self.agent, other.ids("agent")), (self.task, other.ids("task"))]
        if "run" in other and "run" in self.table:
            pairs.append((self.run, other.coded("run")))
        recoded = [Coded(theirs.codes_in(mine.names), mine.names) for mine, theirs in pairs]
        keys, wanted = key_of(*(mine for mine, _ in pairs)), key_of(*recoded)
        first, past = np.searchsorted(keys, wanted), np.searchsorted(keys, wanted, "right")
        found: Bools = (past > first) & (np.min([c.codes for c in recoded], axis=0) >= 0)
        item = np.where(found, first, -1)
        self._refuse_unclear_runs(other, item, found & (past > first + 1))
        return item

    def _refuse_unclear_runs(self, other: Table, item: Ints, several: Bools) -> None:
        if several.any():
            row = int(several.argmax())
            raise InputError(
                f"{other.place(row)}: {describe_row(other, row)} has several runs in "
                f"{self.table.name}. Add a 'run' column to say which one is meant."
            )
        if "run" in other and "run" not in self.table:
            runs = np.where(item >= 0, other.coded("run").codes, np.nan)
            fix = f"Add a 'run' column to {self.table.name} to say which one was judged."
            one_per_key(other, item, runs, "run", "output", fix)


def find_items(table: Table) -> Items:
    """The distinct outputs in a table."""
    table.require("task", "agent")
    agent, task, run = table.ids("agent"), table.ids("task"), table.coded("run")
    if len(agent.names) > MAX_AGENTS:
        raise InputError(
            f"{table.name} has {len(agent.names):,} agents and the limit is {MAX_AGENTS}. Check "
            "that the agent column names systems, not outputs, or split the file."
        )
    row, of_row = one_of_each(key_of(agent, task, run))
    return Items(table, of_row, row, task.take(row), agent.take(row), run.take(row))


def key_of(*columns: Coded) -> Ints:
    """One integer for each row, which sorts as the columns do."""
    key = columns[0].codes
    for column in columns[1:]:
        if len(column.names) > 1:
            key = key * len(column.names) + column.codes
    return key


def describe_row(table: Table, row: int) -> str:
    """A row's ids, as in "task '7', agent 'a'"."""
    columns = [column for column in ("task", "agent", "run") if column in table]
    return ", ".join(f"{column} {quoted(table.coded(column)[row])}" for column in columns)


def one_per_key(
    table: Table, key: Ints, values: Floats, column: str, of: str, fix: str = "Keep one."
) -> Ints:
    """One row for each key, in the keys' order. A row with a value wins over one with NaN.

    Raises:
        InputError: If two rows with one key hold different values.
    """
    chosen, rank = one_of_each(key)
    if len(chosen) == len(key):
        return chosen
    known = np.flatnonzero(~np.isnan(values))
    chosen[rank[known]] = known
    clash = known[values[known] != values[chosen[rank[known]]]]
    if len(clash):
        first, second = clash[0], chosen[rank[clash[0]]]
        cells = table.coded(column)
        raise InputError(
            f"{table.place(first, second)}: one {of} ({describe_row(table, first)}) has two "
            f"{column}s, {quoted(cells[first])} and {quoted(cells[second])}. {fix}"
        )
    return chosen
