"""Some of one agent's items, with all that is known of them before a judge is chosen."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from judgecal.analysis.estimating.changes import TextChanges
from judgecal.data.dataset import Dataset
from judgecal.data.designs import SampleDesign
from judgecal.stats.arrays import Bools, Floats, Ints, unique_inverse
from judgecal.stats.means import WeightedRows


@dataclass(frozen=True, eq=False)
class Subset:
    """Some `items` of one agent. Comparisons are seen from that agent's side.

    Attributes:
        text_changes: Where this agent's texts differ from another's, if the labels were drawn by that.
    """

    data: Dataset
    design: SampleDesign
    agent: int
    items: Ints
    text_changes: TextChanges | None = None

    def where(self, keep: Bools) -> "Subset":
        """Only some of the items."""
        return replace(self, items=self.items[keep])

    def own_values(self, values: Floats, total: float = 1.0) -> Floats:
        """This part of values for every item. A pair's two sides add up to `total`."""
        values = values[self.items]
        if self.data.items.pairwise:
            np.subtract(total, values, out=values, where=self._turned)
        return values

    @cached_property
    def _turned(self) -> Bools:
        """Which comparisons are stored from the opponent's side."""
        turned: Bools = self.data.items.agent.codes[self.items] == self.agent
        return turned

    @property
    def task(self) -> Ints:
        """Each item's task."""
        return self.data.items.task.codes[self.items]

    @property
    def is_changed(self) -> Bools | None:
        """Which items are on a task that `changes` marks."""
        return None if self.text_changes is None else self.text_changes.tasks[self.task]

    @cached_property
    def has_task(self) -> Bools:
        """For every task of the data set, whether there is an item for it here."""
        has_task = np.zeros(len(self.data.items.task.names), bool)
        has_task[self.task] = True
        return has_task

    @cached_property
    def n_tasks(self) -> int:
        """How many tasks there is an item for."""
        return int(np.count_nonzero(self.has_task))

    @cached_property
    def task_set_key(self) -> bytes:
        """Equal for two subsets just if they have the same tasks."""
        return np.packbits(self.has_task).tobytes()

    def _cells(self) -> Ints:
        """A number for each item's task and opponent."""
        items = self.data.items
        if items.series[self.items[0]] == items.series[self.items[-1]]:
            return self.task
        return items.series[self.items] * len(items.task.names) + self.task

    @cached_property
    def rows(self) -> WeightedRows:
        """The items, weighted so that each task counts once (for each opponent)."""
        return WeightedRows.by_task(self.data.items.cluster[self.items], self._cells())

    @cached_property
    def label(self) -> Floats:
        """The people's label for each item, or NaN for none."""
        return self.own_values(self.data.labels.merged)

    @cached_property
    def labelled(self) -> Ints:
        """The positions of the items that have a label."""
        return np.flatnonzero(self.data.labelled[self.items])

    @cached_property
    def votes(self) -> tuple[Floats, Ints]:
        """Each vote, and its item's place among the labelled ones."""
        votes, position = self.data.labels.votes_on(self.items[self.labelled])
        vote = self.data.labels.value[votes]
        if self.data.items.pairwise:
            vote = np.where(self._turned[self.labelled[position]], 1 - vote, vote)
        return vote, position

    @cached_property
    def skipped(self) -> Bools | None:
        """Which items were drawn and not labelled, if any were."""
        skipped = self.data.labels.skipped
        return np.isin(self.items, skipped) if len(skipped) else None

    @cached_property
    def design_weight(self) -> Floats:
        """In proportion to one over each item's chance of a label, or NaN if it had none.

        A draw by text records only the weights of the labelled items. Another changed item weighs
        no more than the heaviest of the changed ones among them.
        """
        weight, changed = self.design.design_weight[self.items], self.is_changed
        if changed is None or not changed[self.labelled].any():
            return weight
        heaviest = weight[self.labelled[changed[self.labelled]]].max()
        return np.where(changed, np.minimum(weight, heaviest), weight)

    @cached_property
    def uncovered_share(self) -> float:
        """The most of these outputs that no label speaks for, and that cannot be picked out."""
        design, unjudged = self.design, self.data.labels.unjudged_share
        if not (design.n_out_of_frame or design.added_run_share or unjudged):
            return 0.0
        series = np.unique(self.data.items.series[self.items]).tolist()
        cells = self._cells()
        n_tasks = len(unique_inverse(cells)[0])
        unlabelled = n_tasks - len(unique_inverse(cells[self.labelled])[0])
        new_tasks = min(sum(design.n_out_of_frame.get(each, 0) for each in series), unlabelled) / n_tasks
        new_runs = max(design.added_run_share.get(each, 0) for each in series)
        return 1 - (1 - new_tasks) * (1 - new_runs) * (1 - unjudged.get(self.agent, 0))


@dataclass(frozen=True, eq=False)
class Subsets:
    """Each agent's subset under one design, made once for all judges.

    Attributes:
        keep: Narrows them to some items, such as a segment.
        always_paired: Whether gaps keep to the tasks that both agents ran, however few those are.
    """

    data: Dataset
    design: SampleDesign
    keep: Bools | None = None
    always_paired: bool = False
    text_changes: TextChanges | None = None
    _made: dict[tuple[int, int | None], Subset] = field(default_factory=dict, init=False)

    def of(self, agent: int, opponent: int | None = None) -> Subset:
        """All of an agent's items, or its comparisons with one opponent."""
        if (agent, opponent) not in self._made:
            every = self.data.items
            items = every.for_agent(agent) if opponent is None else every.for_pair(agent, opponent)
            kept = items if self.keep is None else items[self.keep[items]]
            changes = self.text_changes if self.text_changes and agent in self.text_changes.agents else None
            self._made[agent, opponent] = Subset(self.data, self.design, agent, kept, changes)
        return self._made[agent, opponent]

    def within(self, keep: Bools) -> "Subsets":
        """The same on fewer items."""
        return replace(self, keep=keep if self.keep is None else keep & self.keep)
