"""A draw that builds on earlier ones, and spends most where two agents' outputs differ."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from judgecal.data.dataset import Dataset
from judgecal.sampling.rows import DrawnRow
from judgecal.sampling.sampler import TaskSampler
from judgecal.stats.arrays import (
    Bools,
    Floats,
    Ints,
    divide,
    kish_size,
    mean_by,
    split_groups,
    sum_by,
    unique_inverse,
)
from judgecal.stats.pooling import FrameSample, kish_size_by, pool_samples, precision_weight
from judgecal.stats.variance import PSEUDO_COUNT

# merged from analysis.sampling.allocation: A draw that builds on earlier ones, and spends most where two agents' outputs differ.
#
# The tasks of an earlier draw are still a random sample, so it takes only labels on their changed
# outputs to have it whole again. What is left of the budget draws further tasks, each from the
# stratum in which it takes most off the variance (Neyman's allocation, one task at a time).

GAP_IMPORTANCE = 3.6
"""How much the variance among the changed tasks counts, beside that of a rate. Where a tenth have
changed and no label is reused, it gives them three quarters of the budget."""
MAX_UNCHANGED_BUDGET_SHARE = 0.25
"""The share of the budget that may go to making an earlier draw whole on the unchanged tasks."""
LABELS_PER_CHANGED_TASK = 2
"""A changed task takes a label for each agent. On any other, one label serves both."""
EMPTY_CELL_SIZE = 1e-3


class TaskAllocation(NamedTuple):
    """The rows of the drawn tasks, and how many tasks each task stands for."""

    rows: list[DrawnRow]
    weight: Floats


def allocate(
    sampler: TaskSampler, panels: Sequence[FrameSample], changed: Bools | None
) -> TaskAllocation:
    """Draw within the sampler's budget. The `panels` and `changed` are over its tasks."""
    is_changed = np.zeros(len(sampler.order), bool) if changed is None else changed
    draw = _Allocator(sampler, panels, is_changed)
    share = MAX_UNCHANGED_BUDGET_SHARE if is_changed.any() else 1
    draw.make_whole(~is_changed, int(share * sampler.budget))
    draw.make_whole(is_changed, draw.left)
    draw.top_up()
    weight = draw.weights()
    if not weight.any():
        raise sampler.budget_error(int(sampler.order[0]))
    return TaskAllocation(draw.rows(weight), weight)


def _groups(sampler: TaskSampler, changed: Bools) -> Ints:
    """Tasks that only one of two agents ran are kept apart, so that each agent's weights hold."""
    maker = sampler.builder
    series = maker.covariates.data.items.series
    agents = np.unique(series[maker.keep])
    group = split_groups(changed.astype(np.intp), sampler.unscored)
    if len(agents) == 2:
        for agent in agents:
            ran = np.array([agent in series[own] for own in maker.by_task])
            group = split_groups(group, ran)
    return group


class _Allocator:
    """The earlier draws as one `panel`, and the tasks that are drawn `afresh`, cell by cell."""

    def __init__(self, sampler: TaskSampler, panels: Sequence[FrameSample], changed: Bools) -> None:
        pool = pool_samples(panels, _groups(sampler, changed))
        self.sampler, self.left = sampler, sampler.budget
        self.cell, self.size = pool.cell, pool.size
        self.panel, self.unknown = pool.weight, pool.uncovered_share
        self.afresh = np.zeros(len(changed), bool)
        self.paid: dict[int, None] = {}
        self.is_changed = mean_by(self.cell, changed.astype(float)) > 0

    def _pay_for(self, task: int) -> bool:
        cost = 0 if task in self.paid else self.sampler.cost(task)
        if cost > self.left:
            return False
        self.left -= cost
        self.paid[task] = None
        return True

    def make_whole(self, among: Bools, most: int) -> None:
        """Take the panel's tasks that lack a label. If not all fit, some stand for all."""
        order = self.sampler.order
        lacking = np.zeros(len(order), bool)
        least_left = self.left - most
        fits = True
        in_panel = among & (self.panel > 0)
        for task in order[in_panel[order]].tolist():
            lacking[task] = self.sampler.cost(task) > 0
            fits &= self.left - self.sampler.cost(task) >= least_left
            if fits or not lacking[task]:
                self._pay_for(task)
        taken = np.isin(np.arange(len(order)), list(self.paid))
        due = sum_by(self.cell, np.where(lacking, self.panel, 0))
        got = sum_by(self.cell, np.where(lacking & taken, self.panel, 0))
        scaled_up = np.where(taken, self.panel * divide(due, got, 0)[self.cell], 0)
        self.panel = np.where(lacking, scaled_up, self.panel)
        lost = divide(np.where(got == 0, due, 0), self.size)
        self.unknown = 1 - (1 - self.unknown) * (1 - lost)

    def top_up(self) -> None:
        """Spend what is left."""
        order = self.sampler.order
        queues = [order[self.cell[order] == cell].tolist()[::-1] for cell in range(len(self.size))]
        of_changes = self.size / max(self.size[self.is_changed].sum(), 1)
        of_all = self.size / self.size.sum()
        importance = np.where(self.is_changed, GAP_IMPORTANCE * of_changes**2, of_all**2)
        n = precision_weight(kish_size_by(self.cell, self.panel), np.inf, self.unknown)
        cost = np.where(self.is_changed, LABELS_PER_CHANGED_TASK, 1)
        is_open = np.ones(len(n), bool)
        while is_open.any():
            gain = importance / ((n + EMPTY_CELL_SIZE) * (n + 1)) / cost
            cell = int(np.where(is_open, gain, -1).argmax())
            task = queues[cell].pop()
            self.afresh[task] = self._pay_for(task)
            n[cell] += 1
            is_open[cell] = self.afresh[task] and bool(queues[cell])

    def weights(self) -> Floats:
        """The panel and the fresh draw, pooled. What neither speaks for is left out of the sum."""
        n_afresh = sum_by(self.cell, self.afresh)
        old = precision_weight(kish_size_by(self.cell, self.panel), self.size, self.unknown)
        new = precision_weight(n_afresh, self.size)
        known = self.size * (1 - self.unknown)
        per_old = divide(divide(old, old + new, 0) * known, sum_by(self.cell, self.panel), 0)
        per_new = divide(divide(new, old + new, 0) * self.size, n_afresh, 0)
        return self.panel * per_old[self.cell] + np.where(self.afresh, per_new[self.cell], 0)

    def rows(self, weight: Floats) -> list[DrawnRow]:
        """Tasks of one cell that weigh alike, and alike need labels or not, are a stratum."""
        tasks = np.array([task for task in self.paid if weight[task] > 0])
        to_do = [self.sampler.cost(task) > 0 for task in tasks.tolist()]
        kinds = np.column_stack([self.cell[tasks], weight[tasks].round(6), to_do])
        stratum = np.unique(kinds, axis=0, return_inverse=True)[1].ravel()
        size = sum_by(stratum, weight[tasks]).round(4).tolist()
        return [
            row.with_key(stratum=each, stratum_size=size[each], by_text=True)
            for task, each in zip(tasks.tolist(), stratum.tolist(), strict=True)
            for row in self.sampler.rows(task)
        ]


# merged from analysis.sampling.precision: How wide the intervals are likely to be, once a sheet is filled in.

DEFAULT_UNEXPLAINED_SHARE = 0.7
"""The share of the labels' variance that verdicts leave, where they agree about 80% of the time."""
MIN_LABELS_FOR_CORRELATION = 30
MAX_VARIANCE = 0.25
"""The largest variance of a value from 0 to 1."""
UPPER_QUANTILE = 0.975


def expected_half_widths(
    data: Dataset, first_items: Ints, weight: Floats, changed: Bools | None
) -> tuple[float, float | None]:
    """Of one agent's figure and of the gap, at 95%, on the people's scale.

    `weight` and `changed` have an entry for the task of each of `first_items`.
    """
    part = max(data.parts, key=lambda each: np.nan_to_num(each.verdicts.score[0]).var())
    score, span = part.verdicts.score[0], part.labels.outcome.span
    unit, unexplained = data.items.cluster[first_items], _unexplained(score, part.labels.merged)
    scored = score[~np.isnan(score)]
    variance = float(scored.var()) if len(scored) else MAX_VARIANCE

    def half_width(among: Bools, n_agents: int) -> float:
        by_unit = sum_by(unique_inverse(unit)[1], weight * among)
        n = max(kish_size(by_unit[by_unit > 0]), 1.0)
        from_labels = unexplained * variance / n + PSEUDO_COUNT / n**2
        from_verdicts = (1 - unexplained) * variance / len(np.unique(unit[among]))
        error = (n_agents * (from_labels + from_verdicts)) ** 0.5
        half_the_range = n_agents / 2
        reach = min(special.stdtrit(n, UPPER_QUANTILE) * error, half_the_range)
        return float(span * among.mean() * reach)

    rate = half_width(np.ones(len(weight), bool), 1)
    if changed is None:
        return rate, None
    return rate, half_width(changed, 2) if changed.any() else 0.0


def _unexplained(score: Floats, label: Floats) -> float:
    both = ~np.isnan(score + label)
    if both.sum() < MIN_LABELS_FOR_CORRELATION or not (np.ptp(score[both]) and np.ptp(label[both])):
        return DEFAULT_UNEXPLAINED_SHARE
    return float(1 - np.corrcoef(score[both], label[both])[0, 1] ** 2)
