"""The random draw of tasks, within a budget of labels."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from judgecal.messages import InputError, count
from judgecal.sampling.recorded import unscored_strata
from judgecal.sampling.rows import DrawnRow, RowBuilder, n_to_label
from judgecal.stats.arrays import Bools, Floats, Ints, unique_inverse

GOLDEN_RATIO_STEP = (5**0.5 - 1) / 2
TARGET_UNSCORED_TASKS = 5
"""About this many tasks with an unscored output are drawn, however rare they are."""
TASKS_PER_OVERSAMPLED = 10
"""Yet no more than one task in so many is drawn for that reason."""


def _spread_evenly(n: int, rng: np.random.Generator) -> Floats:
    """A uniform number for each of n places, such that those under any limit are evenly spread."""
    return (np.arange(n) * GOLDEN_RATIO_STEP + rng.random()) % 1


def _in_turn(nth: int, share: float, start: float) -> bool:
    """Whether the nth of a series is among this share of them, which so comes out near exact."""
    return (nth * share + start) % 1 < share or share == 1


@dataclass(frozen=True, eq=False)
class TaskSampler:
    """Puts the maker's tasks in a random order, and marks their rows as held out or doubled.

    Attributes:
        by: The column whose segments are covered evenly.
        holdout: The share of tasks, or of clusters, to hold out.
        double: The share of tasks for two people.
    """

    builder: RowBuilder
    budget: int
    by: str | None
    holdout: float
    double: float
    _held: dict[int, bool] = field(default_factory=dict, init=False)
    _marked: dict[int, list[DrawnRow]] = field(default_factory=dict, init=False)

    @cached_property
    def unscored(self) -> Bools:
        """Which tasks have an output that some judge left unscored."""
        maker = self.builder
        strata = np.max([unscored_strata(data, maker.keep) for data in maker.criteria], axis=0)
        unscored: Bools = strata[maker.covariates.data.items.task.codes[maker.first_items]] == 1
        return unscored

    @cached_property
    def order(self) -> Ints:
        """The tasks in an order whose every start is a fair sample."""
        covariates, rng, item = self.builder.covariates, self.builder.rng, self.builder.first_items
        items, unscored = covariates.data.items, self.unscored
        unit = unique_inverse(items.cluster[item])[1]
        segment = covariates.segments(self.by).codes[item] if self.by else np.zeros(len(item))
        lined_up = np.lexsort(
            (rng.random(len(item)), rng.permutation(len(item))[unit], segment, unscored)
        )
        number = np.empty(len(item))
        number[lined_up] = _spread_evenly(len(item), rng)
        drawn = self.budget / len(np.unique(items.series[self.builder.keep]))
        expected = drawn * unscored.mean()
        if expected:
            wanted = min(TARGET_UNSCORED_TASKS, drawn / TASKS_PER_OVERSAMPLED)
            number[unscored] /= max(wanted / expected, 1)
        return np.argsort(number)

    @cached_property
    def _starts(self) -> Floats:
        return self.builder.rng.random(2)

    def rows(self, task: int) -> list[DrawnRow]:
        """A task's rows. One that has labels already stays on the side that it was on."""
        if task not in self._marked:
            for_holdout, for_double = self._starts
            rows = self.builder.rows(task)
            unit = int(self.builder.covariates.data.items.cluster[self.builder.first_items[task]])
            earlier = [row.key.held_out for row in rows if row.given]
            in_turn = _in_turn(len(self._held), self.holdout, for_holdout)
            held_out = self._held.setdefault(unit, any(earlier) if earlier else bool(in_turn))
            rows = [row if row.given else row.with_key(held_out=held_out) for row in rows]
            if _in_turn(len(self._marked), self.double, for_double):
                rows += [row.with_key(copy=2) for row in rows if not row.given]
            self._marked[task] = rows
        return self._marked[task]

    def cost(self, task: int) -> int:
        """How much of the budget a task takes."""
        return n_to_label(self.rows(task))

    def budget_error(self, task: int) -> InputError:
        """The error of a budget that does not reach to one task."""
        return InputError(f"One task takes {count(self.cost(task), 'label')}. Raise `budget`.")

    def draw(self, done: set[str]) -> list[DrawnRow]:
        """Rows for as many tasks as fit the budget, other than those that are `done`."""
        names, first = self.builder.covariates.data.items.task, self.builder.first_items
        left, sizes = self.budget, np.bincount(self.unscored)
        rows: list[DrawnRow] = []
        for task in (t for t in self.order.tolist() if names[first[t]] not in done):
            left -= self.cost(task)
            if left < 0:
                if rows:
                    break
                raise self.budget_error(task)
            stratum = int(self.unscored[task])
            size = int(sizes[stratum])
            rows += [row.with_key(stratum=stratum, stratum_size=size) for row in self.rows(task)]
        if not rows:
            raise InputError("Every task is in the earlier sheet already. Judge more tasks first.")
        return rows
