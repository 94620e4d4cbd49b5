"""Items: the distinct outputs, or pairs of outputs, that a table's rows refer to.

An item is identified by its agent (or two agents), its task and its run, and by its part if outputs
are graded in parts. Several rows may refer to one item, as when several judges graded it.
`Items.match` finds the items of another table's rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from judgecal.data.options import Rollup
from judgecal.data.parts import Parts
from judgecal.io.table import CodedColumn, Table
from judgecal.messages import InputError, Message, quoted
from judgecal.stats.arrays import Bools, Floats, Ints, unique_inverse, unique_positions

DEFAULT_AGENT = "agent"
"""The agent's name in a table that has no agent column."""
PAIR_COLUMNS = ("agent_a", "agent_b")
MAX_AGENTS = 200


@dataclass(frozen=True, eq=False)
class Items:
    """One entry for each output, part or pair, sorted by agent, opponent, task, run and part.

    A **series** is the items of one agent, or of one pair of agents. They are contiguous.

    Attributes:
        table: The table that the items come from.
        item_of_row: The item of each of its rows.
        swapped: Which of its rows name a pair's agents in the opposite order to `sides`.
        row: For each item, one of its rows.
        sides: Each item's agent, and for pairs then its opponent, whose name sorts later.
        task_weight: Every task's weight in a mean, which is positive. `None` if all are equal.
        parts: What each item is worth, if the items are the parts of outputs.
        rollup: How parts make their output's grade, if the table has any. With `all`, the items
            are whole outputs.
    """

    table: Table
    item_of_row: Ints
    swapped: Bools
    row: Ints
    sides: list[CodedColumn]
    task: CodedColumn
    run: CodedColumn
    part: CodedColumn
    task_weight: Floats | None = None
    parts: Parts | None = None
    rollup: Rollup | None = None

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
    def cluster(self) -> Ints:
        """Each item's independent unit: its code in the `cluster` column, or else its task."""
        if "cluster" not in self.table:
            return self.task.codes
        cluster = self.table.ids("cluster").codes
        task_of_row = self.task.codes[self.item_of_row]
        row_of_task = unique_rows(self.table, task_of_row, cluster.astype(float), "cluster", "task")
        cluster_of_item: Ints = cluster[row_of_task][self.task.codes]
        return cluster_of_item

    @cached_property
    def text_cache(self) -> "TextCache":
        """What `data.texts` has worked out about the texts on the table's rows."""
        hashes, keys = np.full((2, len(self.table)), None, object)
        return TextCache(hashes, keys)

    def column(self, name: str) -> CodedColumn:
        """Each item's value in a column of the table. All rows of an item must agree on it."""
        coded = self.table.coded(name)
        values = np.where(coded.blank, np.nan, coded.codes)
        fix = "A column to slice or compare by must have one value for each output."
        return coded.take(unique_rows(self.table, self.item_of_row, values, name, "output", fix))

    def describe(self, item: int) -> str:
        """An item's ids, for a message."""
        return describe_row(self.table, int(self.row[item]))

    # Series

    @cached_property
    def series(self) -> Ints:
        """The number of each item's series, in non-decreasing order."""
        return combined_key(*self.sides)

    @cached_property
    def series_starts(self) -> Ints:
        """The first item of each series."""
        return np.concatenate([[0], np.flatnonzero(self.series[1:] != self.series[:-1]) + 1])

    @property
    def series_task(self) -> Ints:
        """A code from 0 for each item's combination of series and task. Runs share a code."""
        return unique_inverse(self.series * len(self.task.names) + self.task.codes)[1]

    def for_series(self, series: int) -> Ints:
        """The items of one series."""
        start, stop = np.searchsorted(self.series, [series, series + 1])
        return np.arange(start, stop)

    def for_agent(self, agent: int) -> Ints:
        """The items that involve an agent."""
        if not self.pairwise:
            return self.for_series(agent)
        opponents = range(len(self.agent.names))
        return np.concatenate([self.for_pair(agent, opponent) for opponent in opponents])

    def for_pair(self, first: int, second: int) -> Ints:
        """The items that compare two agents."""
        return self.for_series(min(first, second) * len(self.agent.names) + max(first, second))

    def pairs_among(self, agents: Sequence[int]) -> list[tuple[int, int]]:
        """Every pair of these agents that can be compared. For pairs, the two must have met."""
        pairs = list(combinations(agents, 2))
        if not self.pairwise:
            return pairs
        first, second = (side.codes[self.series_starts].tolist() for side in self.sides)
        compared = set(zip(first, second, strict=True))
        return [pair for pair in pairs if pair in compared]

    def common_opponent(self) -> str | None:
        """The one agent that is in every pair. A `baseline` column decides between two."""
        if not self.pairwise:
            return None
        members = np.concatenate([side.codes[self.series_starts] for side in self.sides])
        is_in_every_pair = np.bincount(members) == len(self.series_starts)
        names = [self.agent.names[code] for code in np.flatnonzero(is_in_every_pair)]
        baselines = [name for name in names if self.table.coded("baseline").names == [name]]
        candidates = baselines or names
        return candidates[0] if len(candidates) == 1 else None

    # Matching another table

    def find(
        self,
        sides: list[CodedColumn],
        task: CodedColumn,
        run: CodedColumn | None,
        part: CodedColumn | None = None,
    ) -> tuple[Ints, Bools]:
        """Look up items by their ids.

        Returns:
            The item for each id, or −1; and which ids fit several items, for lack of a run.
        """
        own, wanted = [*self.sides, self.task], [*sides, task]
        if run is not None and "run" in self.table:
            own.append(self.run)
            wanted.append(run)
        if part is not None and "part" in self.table:
            own.append(self.part)
            wanted.append(part)
        recoded = [
            CodedColumn(column.codes_in(target.names), target.names)
            for column, target in zip(wanted, own, strict=True)
        ]
        keys, wanted_keys = combined_key(*own), combined_key(*recoded)
        order = np.argsort(keys, kind="stable")  # Without their runs, parts are out of order.
        start = np.searchsorted(keys, wanted_keys, "left", order)
        stop = np.searchsorted(keys, wanted_keys, "right", order)
        has_known_ids = np.min([column.codes for column in recoded], axis=0) >= 0
        found: Bools = has_known_ids & (stop > start)
        return np.where(found, order.take(start, mode="clip"), -1), found & (stop > start + 1)

    def match(self, other: Table) -> tuple[Ints, Bools]:
        """The item of each row of another table, or −1; and which rows' grades must be reversed.

        Those are the rows that have a pair swapped, or that are about a penalty.
        """
        item, swapped = self._match(other)
        return item, swapped if self.parts is None else self.parts.is_penalty[item] & (item >= 0)

    def _match(self, other: Table) -> tuple[Ints, Bools]:
        if other is self.table:
            return self.item_of_row, self.swapped
        if self.table.has_positional_ids != other.has_positional_ids:
            self.table.require_ids()
            other.require_ids()
        ids = row_ids(other)
        run = ids.run if "run" in other else None
        part = ids.part if "part" in other else None
        item, is_ambiguous = self.find(self._agents_to_match(other, ids), ids.task, run, part)
        if is_ambiguous.any():
            if "part" in self.table:
                other.require("part")
            row = int(is_ambiguous.argmax())
            raise InputError(
                "{place}: {ids} has several runs in {table}. Add a 'run' column to say which one "
                "is meant.",
                place=other.location(row),
                ids=describe_row(other, row),
                table=self.table.name,
            )
        if "run" in other and "run" not in self.table:
            fix = Message(
                "Add a 'run' column to {table} to say which one was judged.", table=self.table.name
            )
            runs = np.where(item >= 0, ids.run.codes, np.nan)
            unique_rows(other, item, runs, "run", "output", fix)
        return item, ids.swapped

    def _agents_to_match(self, other: Table, ids: "RowIds") -> list[CodedColumn]:
        """The other table's agents. If either table names none, the agent must be implied."""
        if len(ids.agents) == 2 or ("agent" in other and "agent" in self.table):
            return ids.agents
        [agent] = ids.agents
        if "agent" in other:
            if len(agent.names) > 1:
                self.table.require("agent")
        elif len(self) == len(self.task.names):  # Each task has one item, so it implies the agent.
            agent_of_task = self.agent.codes[np.argsort(self.task.codes)]
            codes = agent_of_task[ids.task.codes_in(self.task.names)]
            return [CodedColumn(codes, self.agent.names)]
        elif len(self.agent.names) > 1:
            other.require("agent")
        return [CodedColumn(agent.codes, self.agent.names)]


@dataclass(frozen=True, eq=False)
class TextCache:
    """What is expensive to compute from each row's text. An entry is `None` until it is needed.

    Attributes:
        hashes: The text's hash, as files record it.
        keys: A quicker hash, which holds only within this process.
    """

    hashes: NDArray[np.object_]
    keys: NDArray[np.object_]


def find_items(table: Table) -> Items:
    """The distinct outputs or pairs in a table."""
    ids = row_ids(table)
    n_agents = len(ids.agents[0].names)
    if n_agents > MAX_AGENTS:
        raise InputError(
            "{table} has {n:,} agents and the limit is {limit}. Check that the agent column names "
            "systems, not outputs, or split the file.",
            table=table.name,
            n=n_agents,
            limit=MAX_AGENTS,
        )
    row, item_of_row = unique_positions(combined_key(*ids.agents, ids.task, ids.run, ids.part))
    sides = [side.take(row) for side in ids.agents]
    task, run, part = (column.take(row) for column in (ids.task, ids.run, ids.part))
    return Items(table, item_of_row, ids.swapped, row, sides, task, run, part)


@dataclass(frozen=True, eq=False)
class RowIds:
    """The ids on each row of a table.

    Attributes:
        agents: The agent, or for a pair the two agents in the order of their names.
        swapped: Which rows name a pair's agents in the opposite order.
    """

    agents: list[CodedColumn]
    task: CodedColumn
    run: CodedColumn
    part: CodedColumn
    swapped: Bools


def row_ids(table: Table) -> RowIds:
    """Read a table's ids."""
    if is_pairwise(table):
        agents, swapped = _sorted_pairs(table)
    else:
        table.require("task")
        agents, swapped = [table.ids("agent", DEFAULT_AGENT)], np.zeros(len(table), bool)
    return RowIds(agents, table.ids("task"), table.coded("run"), table.coded("part"), swapped)


def is_pairwise(table: Table) -> bool:
    """Whether a table's rows compare two agents."""
    return any(column in table for column in PAIR_COLUMNS)


def _sorted_pairs(table: Table) -> tuple[list[CodedColumn], Bools]:
    """Each row's two agents in the order of their names, and which rows had them reversed."""
    table.require("task", *PAIR_COLUMNS)
    is_single = table.coded("agent_a").blank | table.coded("agent_b").blank
    if "agent" in table and is_single.any():
        raise InputError(
            "Kinds are mixed. {place}: one grades an output and one a pair. Put pairs in a file "
            "of their own.",
            place=table.location(int(is_single.argmax()), int(is_single.argmin())),
        )
    agent_a, agent_b = (table.ids(column) for column in PAIR_COLUMNS)
    names = sorted({*agent_a.names, *agent_b.names})
    first, second = agent_a.codes_in(names), agent_b.codes_in(names)
    if (first == second).any():
        row = int((first == second).argmax())
        raise InputError(
            "{place}: {agent} is on both sides. Name two different agents.",
            place=table.location(row),
            agent=quoted(agent_a[row]),
        )
    swapped = first > second
    if swapped.any():
        first, second = np.minimum(first, second), np.maximum(first, second)
    return [CodedColumn(first, names), CodedColumn(second, names)], swapped


def describe_row(table: Table, row: int) -> str:
    """A row's ids, as in "task '7', agent 'a'"."""
    columns = [key for key in ("task", "agent", *PAIR_COLUMNS, "run", "part") if key in table]
    names = table.original_names_of(columns)
    return ", ".join(
        f"{name} {quoted(table.coded(column)[row])}"
        for name, column in zip(names, columns, strict=True)
    )


def combined_key(*columns: CodedColumn) -> Ints:
    """One integer for each row, which sorts as the columns do lexicographically."""
    key = columns[0].codes
    for column in columns[1:]:
        if len(column.names) > 1:
            key = key * len(column.names) + column.codes
    return key


def unique_rows(
    table: Table, key: Ints, values: Floats, column: str, noun: str, fix: str = "Keep one."
) -> Ints:
    """One row for each distinct key, in the keys' order. A row with a value is preferred to NaN.

    Args:
        column: The column that the values come from, for the error.
        noun: What a key identifies, for the error.
        fix: The error's next step.

    Raises:
        InputError: If two rows with one key hold different values.
    """
    chosen, rank = unique_positions(key)
    if len(chosen) == len(key):
        return chosen
    filled = np.flatnonzero(~np.isnan(values))
    chosen[rank[filled]] = filled
    conflicting = filled[values[filled] != values[chosen[rank[filled]]]]
    if len(conflicting):
        first, second = conflicting[0], chosen[rank[conflicting[0]]]
        cells = table.coded(column)
        raise InputError(
            "{place}: one {noun} ({ids}) has two {column}s, {first} and {second}. {fix}",
            place=table.location(first, second),
            noun=noun,
            ids=describe_row(table, first),
            column=column,
            first=quoted(cells[first]),
            second=quoted(cells[second]),
            fix=fix,
        )
    return chosen
