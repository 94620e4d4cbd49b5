"""Draw a sample that extends earlier ones, and concentrates where two agents' outputs differ.

The tasks of earlier draws are pooled into a panel. It is still a random sample, and needs new
labels only where its outputs have changed. The budget first completes the panel. The rest draws
fresh tasks one at a time, each from the cell where it reduces the variance most for its cost, which
approaches Neyman's (1934) optimal allocation. The panel and the fresh sample are then pooled.

A cell is a set of tasks that lie in the same earlier frames and are alike in being changed or
unscored. `expected_half_widths` forecasts the precision that the sample will give.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from judgecal.data.dataset import Dataset
from judgecal.sampling.rows import DrawnRow
from judgecal.sampling.sampler import TaskSampler
from judgecal.stats.arrays import (
    Bools,
    Floats,
    Ints,
    divide,
    kish_size,
    split_groups,
    sum_by,
    unique_inverse,
)
from judgecal.stats.intervals import critical_value
from judgecal.stats.pooling import FrameSample, kish_size_by, pool_samples, precision_weight
from judgecal.stats.variance import PSEUDO_COUNT

GAP_IMPORTANCE = 3.6
"""The allocation minimises Var(rate) + this × Var(mean of the changed tasks). Where a tenth of the
tasks have changed and no label is reused, it gives them three quarters of the budget."""
MAX_UNCHANGED_BUDGET_SHARE = 0.25
"""The most of the budget for completing the panel on tasks that say nothing about the gap."""
LABELS_PER_CHANGED_TASK = 2
"""A changed task needs a label for each agent. On any other task, one label serves both."""
EMPTY_CELL_SIZE = 1e-3
"""Added to a cell's sample size, so that empty cells come first, in order of importance."""

DEFAULT_UNEXPLAINED_SHARE = 0.7
"""The share of the labels' variance that verdicts leave, where they agree about 80% of the time."""
MIN_LABELS_FOR_CORRELATION = 30
"""With fewer earlier labels than this, their own correlation is noisier than the default."""
MAX_VARIANCE = 0.25
"""The largest variance of a value between 0 and 1."""
FORECAST_CONFIDENCE = 0.95


class TaskAllocation(NamedTuple):
    """The rows of the drawn tasks, and every task's design weight (0 if it is not drawn)."""

    rows: list[DrawnRow]
    weight: Floats


def allocate(
    sampler: TaskSampler, earlier: Sequence[FrameSample], changed: Bools | None
) -> TaskAllocation:
    """Draw within the sampler's budget. `earlier` and `changed` are over the sampler's tasks."""
    if changed is None:
        changed = np.zeros(len(sampler.order), bool)
    allocator = _Allocator(sampler, earlier, changed)
    unchanged_share = MAX_UNCHANGED_BUDGET_SHARE if changed.any() else 1
    allocator.complete_panel(~changed, int(unchanged_share * sampler.budget))
    allocator.complete_panel(changed, allocator.remaining)
    allocator.draw_fresh_tasks()
    weight = allocator.pooled_weights()
    if not weight.any():
        raise sampler.budget_error(int(sampler.order[0]))
    return TaskAllocation(allocator.rows(weight), weight)


class _Allocator:
    """The state of one allocation.

    Attributes:
        remaining: The unspent budget.
        cell: Each task's cell.
        panel_weight: Each task's weight in the panel, or 0.
        uncovered_share: The share of each cell that the panel does not cover.
        is_fresh: The tasks in the fresh sample, which may overlap the panel.
        selected: The tasks that go on the sheet, in order, as the keys of a dict.
    """

    def __init__(
        self, sampler: TaskSampler, earlier: Sequence[FrameSample], changed: Bools
    ) -> None:
        panel = pool_samples(earlier, _task_groups(sampler, changed))
        self.sampler, self.remaining = sampler, sampler.budget
        self.cell, self.cell_size = panel.cell, panel.size
        self.cell_is_changed = sum_by(self.cell, changed) > 0
        self.panel_weight, self.uncovered_share = panel.weight, panel.uncovered_share
        self.is_fresh = np.zeros(len(changed), bool)
        self.selected: dict[int, None] = {}

    def complete_panel(self, among: Bools, budget: int) -> None:
        """Select the panel's tasks `among` these, spending at most `budget` on their new labels.

        If not all fit, a random subsample of those that need labels takes on the weight of the
        rest, as in two-phase sampling. In a cell where none fits, their share becomes uncovered.
        """
        order, in_panel = self.sampler.order, among & (self.panel_weight > 0)
        needs_labels, is_selected = np.zeros((2, len(order)), bool)
        is_within_budget = True
        for task in order[in_panel[order]].tolist():
            cost = self.sampler.cost(task)
            needs_labels[task] = cost > 0
            is_within_budget = is_within_budget and cost <= budget
            if is_within_budget or not cost:
                is_selected[task] = self._select(task)
                budget -= cost

        needed = sum_by(self.cell, np.where(needs_labels, self.panel_weight, 0))
        subsampled = sum_by(self.cell, np.where(needs_labels & is_selected, self.panel_weight, 0))
        inflation = np.where(is_selected, divide(needed, subsampled, 0)[self.cell], 0)
        self.panel_weight = self.panel_weight * np.where(needs_labels, inflation, 1)
        lost_share = divide(np.where(subsampled == 0, needed, 0), self.cell_size)
        self.uncovered_share = 1 - (1 - self.uncovered_share) * (1 - lost_share)

    def draw_fresh_tasks(self) -> None:
        """Spend the remaining budget greedily.

        The objective is Σ importance / n over the cells, so one more task in a cell reduces it by
        importance / (n·(n + 1)). Each cell's n starts at what the panel is worth there.
        """
        order, size = self.sampler.order, self.cell_size
        stacks = [order[self.cell[order] == cell].tolist()[::-1] for cell in range(len(size))]
        share_of_changed = size / max(size[self.cell_is_changed].sum(), 1)
        share_of_all = size / size.sum()
        importance = np.where(
            self.cell_is_changed, GAP_IMPORTANCE * share_of_changed**2, share_of_all**2
        )
        cost = np.where(self.cell_is_changed, LABELS_PER_CHANGED_TASK, 1)
        n = self._panel_precision(np.inf)

        is_open = np.ones(len(size), bool)
        while is_open.any():
            gain = importance / ((n + EMPTY_CELL_SIZE) * (n + 1)) / cost
            cell = int(np.where(is_open, gain, -1).argmax())
            task = stacks[cell].pop()
            self.is_fresh[task] = self._select(task)
            n[cell] += 1
            is_open[cell] = self.is_fresh[task] and bool(stacks[cell])

    def pooled_weights(self) -> Floats:
        """Each task's weight, with the panel and the fresh sample combined by their precision.

        A cell's weights sum to the number of its tasks that are covered.
        """
        n_fresh = sum_by(self.cell, self.is_fresh)
        panel_precision = self._panel_precision(self.cell_size)
        fresh_precision = precision_weight(n_fresh, self.cell_size)
        panel_share = divide(panel_precision, panel_precision + fresh_precision, 0)
        fresh_share = divide(fresh_precision, panel_precision + fresh_precision, 0)

        n_covered = self.cell_size * (1 - self.uncovered_share)
        panel_factor = divide(panel_share * n_covered, sum_by(self.cell, self.panel_weight), 0)
        fresh_weight = divide(fresh_share * self.cell_size, n_fresh, 0)
        from_panel = self.panel_weight * panel_factor[self.cell]
        return from_panel + np.where(self.is_fresh, fresh_weight[self.cell], 0)

    def rows(self, weight: Floats) -> list[DrawnRow]:
        """The selected tasks' rows, with strata from which `recorded` recovers these weights.

        A stratum is the tasks of one cell and one weight. Those that need labels are kept apart
        from those that have them, so that a blank row's weight never passes to an earlier label.
        """
        tasks = np.array([task for task in self.selected if weight[task] > 0])
        needs_labels = [self.sampler.cost(task) > 0 for task in tasks.tolist()]
        traits = np.column_stack([self.cell[tasks], weight[tasks].round(6), needs_labels])
        strata = np.unique(traits, axis=0, return_inverse=True)[1].ravel()
        stratum_size = sum_by(strata, weight[tasks]).round(4).tolist()
        return [
            row.with_key(stratum=stratum, stratum_size=stratum_size[stratum], by_text=True)
            for task, stratum in zip(tasks.tolist(), strata.tolist(), strict=True)
            for row in self.sampler.rows(task)
        ]

    def _select(self, task: int) -> bool:
        """Put a task on the sheet if the budget allows, and say whether it is there."""
        cost = 0 if task in self.selected else self.sampler.cost(task)
        if cost > self.remaining:
            return False
        self.remaining -= cost
        self.selected[task] = None
        return True

    def _panel_precision(self, population_size: Ints | float) -> Floats:
        n_effective = kish_size_by(self.cell, self.panel_weight)
        precision: Floats = precision_weight(n_effective, population_size, self.uncovered_share)
        return precision


def _task_groups(sampler: TaskSampler, changed: Bools) -> Ints:
    """Group tasks by whether they are changed and unscored and, for two agents, by who ran them.

    Tasks that only one of the two ran are kept apart, so that each agent's weights are right.
    """
    builder, items = sampler.builder, sampler.builder.items
    group = split_groups(changed.astype(np.intp), sampler.is_unscored)
    if len(builder.series) == 2:
        for series in builder.series.tolist():
            has_run = np.isin(builder.task_codes, items.task.codes[items.for_series(series)])
            group = split_groups(group, has_run)
    return group


# The forecast of precision


def expected_half_widths(
    data: Dataset, first_items: Ints, weight: Floats, changed: Bools | None
) -> tuple[float, float | None]:
    """The expected half-widths of the 95% intervals of one agent's rate and of the gap.

    With v the variance of the verdicts, u the share of the labels' variance that they leave
    unexplained, n the effective number of labelled clusters and N the number of all clusters, one
    agent's variance is about u·v/n + (1 − u)·v/N, plus the pseudo-count's term. The gap has twice
    that variance among the changed tasks, and is zero elsewhere.

    Args:
        first_items: One item of each task. `weight` and `changed` have an entry for each.

    Returns:
        Both on the labels' scale. The gap's is `None` if `changed` is.
    """
    part = max(data.parts, key=lambda each: np.nan_to_num(each.verdicts.score[0]).var())
    score, span = part.verdicts.score[0], part.labels.outcome.span
    scored = score[~np.isnan(score)]
    variance = float(scored.var()) if len(scored) else MAX_VARIANCE
    unexplained = _unexplained_share(score, part.labels.merged)
    cluster = unique_inverse(data.items.cluster[first_items])[1]

    def half_width(among: Bools, n_agents: int) -> float:
        cluster_weight = sum_by(cluster, weight * among)
        n = max(kish_size(cluster_weight[cluster_weight > 0]), 1.0)
        from_labels = unexplained * variance / n + PSEUDO_COUNT / n**2
        from_verdicts = (1 - unexplained) * variance / len(np.unique(cluster[among]))
        standard_error = (n_agents * (from_labels + from_verdicts)) ** 0.5
        t = critical_value(FORECAST_CONFIDENCE, dof=n)
        half_range = n_agents / 2
        return float(span * among.mean() * min(t * standard_error, half_range))

    rate = half_width(np.ones(len(weight), bool), 1)
    if changed is None:
        return rate, None
    return rate, half_width(changed, 2) if changed.any() else 0.0


def _unexplained_share(score: Floats, label: Floats) -> float:
    """1 − r² between the verdicts and any earlier labels, or a default if those are too few."""
    both = ~np.isnan(score + label)
    if both.sum() < MIN_LABELS_FOR_CORRELATION or not (np.ptp(score[both]) and np.ptp(label[both])):
        return DEFAULT_UNEXPLAINED_SHARE
    return float(1 - np.corrcoef(score[both], label[both])[0, 1] ** 2)
