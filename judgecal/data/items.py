"""The ids on a table's rows: the task, the run, and the agent or the two that are compared."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from judgecal.io.table import CodedColumn, Table
from judgecal.messages import InputError, quoted
from judgecal.stats.arrays import Bools, Floats, Ints, unique_inverse, unique_positions

# merged from data.ids: The ids on a table's rows: the task, the run, and the agent or the two that are compared.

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


# merged from data.items: The distinct things that were judged, and how another table's rows are matched to them.

MAX_AGENTS = 200


@dataclass(frozen=True, eq=False)
class Items:
    """One entry for each output or comparison, sorted by agent, opponent, task and run.

    Attributes:
        table: The table that they come from.
        item_of_row: The item of each of its rows.
        swapped: Which of its rows give a pair the other way round.
        row: One of each item's rows.
        sides: The agent, and for a comparison then the opponent, whose name sorts later.
    """

    table: Table
    item_of_row: Ints
    swapped: Bools
    row: Ints
    sides: list[CodedColumn]
    task: CodedColumn
    run: CodedColumn

    def __len__(self) -> int:
        return len(self.row)

    @property
    def agent(self) -> CodedColumn:
        """Each item's agent, or the first of its two."""
        return self.sides[0]

    @property
    def pairwise(self) -> bool:
        """Whether each item compares two agents' outputs."""
        return len(self.sides) == 2

    @cached_property
    def series(self) -> Ints:
        """A number for each item's agent or pair of agents. It never falls."""
        return combined_key(*self.sides)

    @cached_property
    def cluster(self) -> Ints:
        """Each item's independent unit: its cluster, or else its task."""
        if "cluster" not in self.table:
            return self.task.codes
        cluster = self.table.ids("cluster")
        task = self.task.codes[self.item_of_row]
        first = unique_rows(self.table, task, cluster.codes.astype(float), "cluster", "task")
        unit: Ints = cluster.codes[first][self.task.codes]
        return unit

    @property
    def series_task(self) -> Ints:
        """A number from 0 up for each item's task with its agent or pair. Runs share one."""
        return unique_inverse(self.series * len(self.task.names) + self.task.codes)[1]

    @cached_property
    def series_starts(self) -> Ints:
        """The first item of each agent or pair."""
        return np.concatenate([[0], np.flatnonzero(self.series[1:] != self.series[:-1]) + 1])

    @cached_property
    def cells(self) -> tuple[Ints | None, Ints]:
        """A cell is one agent's or pair's items in one unit.

        Returns each item's cell, or `None` if each is a cell of its own, and each series' first.
        """
        n_units = int(self.cluster.max()) + 1
        cells, cell = unique_inverse(self.series * n_units + self.cluster)
        if len(cells) == len(self):
            return None, self.series_starts
        return cell, cells.searchsorted(self.series[self.series_starts] * n_units)

    def pairs_among(self, agents: Sequence[int]) -> list[tuple[int, int]]:
        """Every pair of these agents that can be compared."""
        pairs = list(combinations(agents, 2))
        if not self.pairwise:
            return pairs
        first, second = (side.codes[self.series_starts].tolist() for side in self.sides)
        met = set(zip(first, second, strict=True))
        return [pair for pair in pairs if pair in met]

    def common_opponent(self) -> str | None:
        """The agent that the table calls the baseline, or that alone met two or more others."""
        if not self.pairwise:
            return None
        met = np.concatenate([side.codes[self.series_starts] for side in self.sides])
        in_all = [self.agent.names[i] for i in np.flatnonzero(np.bincount(met) == len(met) // 2)]
        named = [name for name in in_all if self.table.coded("baseline").names == [name]]
        found = named or in_all
        return found[0] if len(found) == 1 else None

    def for_series(self, series: int) -> Ints:
        """The items of one agent or pair."""
        return np.arange(*np.searchsorted(self.series, [series, series + 1]))

    def for_agent(self, agent: int) -> Ints:
        """The items that involve one agent."""
        if not self.pairwise:
            return self.for_series(agent)
        opponents = range(len(self.agent.names))
        return np.concatenate([self.for_pair(agent, other) for other in opponents])

    def for_pair(self, first: int, second: int) -> Ints:
        """The comparisons of two agents."""
        return self.for_series(min(first, second) * len(self.agent.names) + max(first, second))

    def column(self, name: str) -> CodedColumn:
        """A column of the table that describes items, and so must agree on an item's rows."""
        coded = self.table.coded(name)
        values = np.where(coded.blank, np.nan, coded.codes)
        fix = "A column to slice or compare by must have one value for each output."
        return coded.take(unique_rows(self.table, self.item_of_row, values, name, "output", fix))

    def describe(self, item: int) -> str:
        """An item's ids, for a message."""
        return describe_row(self.table, int(self.row[item]))

    def find(
        self, sides: list[CodedColumn], task: CodedColumn, run: CodedColumn | None
    ) -> tuple[Ints, Bools]:
        """The item with each of these ids, or −1 for none, and where several runs would fit."""
        pairs = [*zip(self.sides, sides, strict=True), (self.task, task)]
        if run is not None and "run" in self.table:
            pairs.append((self.run, run))
        recoded = [CodedColumn(theirs.codes_in(mine.names), mine.names) for mine, theirs in pairs]
        keys, wanted = combined_key(*(mine for mine, _ in pairs)), combined_key(*recoded)
        first, past = np.searchsorted(keys, wanted), np.searchsorted(keys, wanted, "right")
        found: Bools = (past > first) & (np.min([c.codes for c in recoded], axis=0) >= 0)
        return np.where(found, first, -1), found & (past > first + 1)

    def match(self, other: Table) -> tuple[Ints, Bools]:
        """The item that each row of another table speaks of (or −1), and which are swapped."""
        if other is self.table:
            return self.item_of_row, self.swapped
        if self.table.has_positional_ids != other.has_positional_ids:
            self.table.require_ids()
            other.require_ids()
        ids = row_ids(other)
        agents = ids.agents
        if len(agents) == 1 and not ("agent" in other and "agent" in self.table):
            # A table with no agent column is about the other table's only agent.
            lacking, full = (self.table, agents[0]) if "agent" in other else (other, self.agent)
            agents = [CodedColumn(agents[0].codes, self.agent.names)]
            if lacking is other and len(self) == len(self.task.names):  # The task tells the agent.
                agent_of_task = self.agent.codes[np.argsort(self.task.codes)]
                agents = [
                    CodedColumn(agent_of_task[ids.task.codes_in(self.task.names)], full.names)
                ]
            elif len(full.names) > 1:
                lacking.require("agent")
        item, several = self.find(agents, ids.task, ids.run if "run" in other else None)
        if several.any():
            row = int(several.argmax())
            raise InputError(
                f"{other.location(row)}: {describe_row(other, row)} has several runs in "
                f"{self.table.name}. Add a 'run' column to say which one is meant."
            )
        if "run" in other and "run" not in self.table:
            runs = np.where(item >= 0, ids.run.codes, np.nan)
            fix = f"Add a 'run' column to {self.table.name} to say which one was judged."
            unique_rows(other, item, runs, "run", "output", fix)
        return item, ids.swapped


def find_items(table: Table) -> Items:
    """The distinct outputs or comparisons in a table."""
    ids = row_ids(table)
    n_agents = len(ids.agents[0].names)
    if n_agents > MAX_AGENTS:
        raise InputError(
            f"{table.name} has {n_agents:,} agents and the limit is {MAX_AGENTS}. Check "
            "that the agent column names systems, not outputs, or split the file."
        )
    row, of_row = unique_positions(combined_key(*ids.agents, ids.task, ids.run))
    sides = [side.take(row) for side in ids.agents]
    return Items(table, of_row, ids.swapped, row, sides, ids.task.take(row), ids.run.take(row))


def combined_key(*columns: CodedColumn) -> Ints:
    """One integer for each row, which sorts as the columns do."""
    key = columns[0].codes
    for column in columns[1:]:
        if len(column.names) > 1:
            key = key * len(column.names) + column.codes
    return key
