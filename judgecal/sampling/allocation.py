"""Draw a sample that builds on earlier ones, and concentrates where two agents' outputs differ.

The budget draws fresh tasks among those that still need a label. It takes one from every cell, and
then one at a time from the cell where it reduces the variance most for its cost, which approaches
Neyman's (1934) optimal allocation. Earlier labels are filled in at no cost.

A cell is a set of tasks that lie in the same earlier frames and are alike in being changed or
unscored. `Allocation.expected_half_widths` forecasts the precision that the sample will give.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from math import hypot
from typing import NamedTuple

import numpy as np

from judgecal.data.dataset import Dataset
from judgecal.data.texts import changed_tasks
from judgecal.sampling.earlier_draws import EarlierSamples
from judgecal.sampling.rows import DrawnRow
from judgecal.sampling.sampler import TaskSampler
from judgecal.sampling.tasks import task_mask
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
from judgecal.stats.pooling import FrameSample, pool_samples, precision_weight
from judgecal.stats.variance import PSEUDO_COUNT

GAP_IMPORTANCE = 3.6
"""The allocation minimises Var(rate) + this × Var(mean of the changed tasks). Where a tenth of the
tasks have changed and no label is reused, it gives them three quarters of the budget."""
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


_Stratum = tuple[int, float, int]
"""A stratum's number and size, and its sample's age, as a key records them."""


class _AgentSample(NamedTuple):
    """Every task's weight for one agent and criterion, and the age of its sample in releases."""

    weight: Floats
    age: int


class Allocation:
    """One draw within a sampler's budget. Arrays have an entry for each of the sampler's tasks.

    Args:
        earlier: The earlier samples on each criterion.
        agents: The agents to label.
        changed: If they are compared, the tasks on which their outputs differ.

    Attributes:
        fresh: The tasks that were drawn, in order.
    """

    def __init__(
        self,
        sampler: TaskSampler,
        earlier: Sequence[EarlierSamples],
        agents: Sequence[int],
        changed: Bools | None,
    ) -> None:
        self.sampler, self.earlier, self.agents = sampler, earlier, agents
        self.items, self.tasks = sampler.builder.items, sampler.builder.task_codes
        self.is_comparison = changed is not None
        self.changed = np.zeros(len(self.tasks), bool) if changed is None else changed
        self.fresh: list[int] = []
        self._draw_fresh_tasks()

    def _has_run(self, agent: int, among: Bools | None = None) -> Bools:
        """The tasks on which an agent has an item, or one that `among` marks."""
        own = self.items.for_agent(agent)
        return task_mask(self.items, own if among is None else own[among[own]])[self.tasks]

    def _samples(self, earlier: EarlierSamples, agent: int) -> list[FrameSample]:
        return [
            FrameSample(frame[self.tasks], weight[self.tasks], uncovered_share)
            for frame, weight, uncovered_share in earlier.by_agent.get(agent, ())
        ]

    # The fresh draw

    @cached_property
    def cell(self) -> Ints:
        """Each task's cell. Two agents' tasks are kept apart, so that their weights are right."""
        flags = [self.sampler.is_unscored]
        if len(self.agents) <= 2:
            flags += map(self._has_run, self.agents)
        for earlier in self.earlier:
            flags += [s.frame for agent in earlier.by_agent for s in self._samples(earlier, agent)]
        cell = self.changed.astype(np.intp)
        for flag in flags:
            cell = unique_inverse(split_groups(cell, flag))[1]
        return cell

    def _draw_fresh_tasks(self) -> None:
        """Spend the budget greedily.

        The objective is Σ importance / n over the cells, so one more task in a cell reduces it by
        importance / (n·(n + 1)). Each cell's n starts at what the earlier samples are worth there.
        """
        sampler, size = self.sampler, np.bincount(self.cell)
        order = sampler.order[self._needs_labels()[sampler.order]]
        stacks = [order[self.cell[order] == cell].tolist()[::-1] for cell in range(len(size))]
        is_changed = sum_by(self.cell, self.changed) > 0
        share_of_changed = size / max(size[is_changed].sum(), 1)
        share_of_all = size / size.sum()
        importance = np.where(is_changed, GAP_IMPORTANCE * share_of_changed**2, share_of_all**2)
        cost = np.where(is_changed, LABELS_PER_CHANGED_TASK, 1)
        n = np.min([self._earlier_size(each, is_changed) for each in self.earlier], axis=0)

        remaining = sampler.budget
        is_open, is_empty = np.array(list(map(bool, stacks))), np.ones(len(size), bool)
        while is_open.any():
            choices = is_open & is_empty if (is_open & is_empty).any() else is_open
            gain = importance / ((n + EMPTY_CELL_SIZE) * (n + 1)) / cost
            cell = int(np.where(choices, gain, -1).argmax())
            task = stacks[cell].pop()
            fits = sampler.cost(task) <= remaining
            if fits:
                self.fresh.append(task)
                remaining -= sampler.cost(task)
            n[cell] += 1
            is_open[cell], is_empty[cell] = fits and bool(stacks[cell]), False
        if len(order) and not self.fresh:
            raise sampler.budget_error(int(order[0]))

    def _needs_labels(self) -> Bools:
        lacking = [
            self._has_run(agent) & ~self._has_run(agent, earlier.answered)
            for earlier in self.earlier
            for agent in self.agents
        ]
        needs_labels: Bools = np.any(lacking, axis=0)
        return needs_labels

    def _earlier_size(self, earlier: EarlierSamples, is_changed: Bools) -> Floats:
        """The effective size of the earlier samples in each cell, for the agent with the least."""

        def size(agent: int) -> Floats:
            pool = pool_samples(self._samples(earlier, agent), self.cell)
            n: Floats = precision_weight(pool.n_effective, np.inf, pool.uncovered_share)
            return n

        own: Floats = np.min(list(map(size, self.agents)), axis=0)
        if not self.is_comparison:
            return own
        carried = np.max([size(earlier.lineage(agent)[-1]) for agent in self.agents], axis=0)
        return np.where(is_changed, own, carried)

    # Weights

    @cached_property
    def _by_criterion(self) -> list[dict[int, _AgentSample]]:
        return list(map(self._agent_samples, self.earlier))

    def _agent_samples(self, earlier: EarlierSamples) -> dict[int, _AgentSample]:
        order = {
            agent: earlier.draw_order.get(agent, np.inf)
            for agent in self.sampler.builder.series.tolist()
        }
        latest_first = sorted(set(order.values()), reverse=True)
        return {
            agent: _AgentSample(self._weights(earlier, agent), latest_first.index(order[agent]))
            for agent in order
        }

    def _weights(self, earlier: EarlierSamples, agent: int) -> Floats:
        """An agent's earlier samples pooled with the fresh one. Any other label has weight 1.

        A sample that gives the gap to a reference is extended only if both get the fresh labels.
        """
        has_run, answered = self._has_run(agent), self._has_run(agent, earlier.answered)
        samples = self._samples(earlier, agent)
        is_fresh = np.isin(np.arange(len(self.tasks)), self.fresh) & (agent in self.agents)
        reference = earlier.references.get(agent, agent) if samples else agent
        if agent in self.agents and reference in self.agents:
            fresh = self._fresh_sample(has_run, answered, is_fresh)
            if not samples:
                return fresh.weight
            samples.append(fresh)

        # Which tasks changed may depend on the earlier release's labels, so they are no stratum
        # of its sample.
        group = has_run.astype(np.intp)
        if reference != agent:
            group = split_groups(group, self._changed_between(reference, agent))
        pool = pool_samples(samples, group)
        weight = pool.weight * (1 - pool.uncovered_share[pool.cell])
        return np.where(answered | is_fresh, np.maximum(weight, 1), 0) * has_run

    def _fresh_sample(self, has_run: Bools, answered: Bools, is_fresh: Bools) -> FrameSample:
        """The labelled tasks are a take-all stratum, and the fresh ones represent the rest."""
        rest = has_run & ~answered
        per_cell = divide(sum_by(self.cell, rest), sum_by(self.cell, rest & is_fresh), 0)
        weight = np.where(rest & is_fresh, per_cell[self.cell], answered)
        return FrameSample(has_run, weight, max(1 - weight.sum() / has_run.sum(), 0))

    def _changed_between(self, first: int, second: int) -> Bools:
        changed = changed_tasks(self.items, *map(self.items.for_agent, (first, second)))
        assert changed is not None
        return changed[self.tasks]

    def rows(self) -> list[DrawnRow]:
        """The fresh tasks' rows and the earlier labels, with strata that record the weights.

        A stratum is the tasks of one cell and one weight. Those that need labels are kept apart
        from those that have them, so that a blank row's weight never passes to an earlier label.
        """
        answered = np.any([earlier.answered for earlier in self.earlier], axis=0)
        labelled = task_mask(self.items, np.flatnonzero(answered & self.sampler.builder.in_frame))
        fresh = set(self.fresh)
        tasks = dict.fromkeys([*self.fresh, *np.flatnonzero(labelled[self.tasks]).tolist()])
        draws = {
            (earlier.data.criterion, earlier.data.agents[agent]): self._strata(
                sample, self._has_run(agent, earlier.answered)
            )
            for earlier, samples in zip(self.earlier, self._by_criterion, strict=True)
            for agent, sample in samples.items()
        }
        return [
            row.with_key(
                by_text=True,
                draws=[draws[row.key.criterion, agent][task] for _, agent in row.key.members],
            )
            for task in tasks
            for row in self.sampler.rows(task)
            if task in fresh or not row.needs_label
        ]

    def _strata(self, sample: _AgentSample, answered: Bools) -> dict[int, _Stratum]:
        """Each task's stratum."""
        tasks = np.flatnonzero(sample.weight)
        weight = sample.weight[tasks]
        traits = np.column_stack([self.cell[tasks], weight.round(6), answered[tasks]])
        strata = np.unique(traits, axis=0, return_inverse=True)[1].ravel()
        size = sum_by(strata, weight).round(4).tolist()
        # An older release that shares a fresh row's text gets its label, for that task alone.
        found: dict[int, _Stratum] = defaultdict(lambda: (len(size), 1.0, sample.age))
        for task, stratum in zip(tasks.tolist(), strata.tolist(), strict=True):
            found[task] = stratum, size[stratum], sample.age
        return found

    # The forecast of precision

    def expected_half_widths(self) -> tuple[float, float | None]:
        """The expected half-widths of the 95% intervals of the last agent's rate and of the gap.

        Both are on the labels' scale. The gap's is `None` if no agents are compared.
        """
        earlier, samples = self.earlier[0], self._by_criterion[0]
        forecast = _Forecast(earlier.data, self.sampler.builder.first_items)

        def rate(agent: int, reference: int | None) -> float:
            weight = samples[agent].weight
            direct = forecast.half_width(weight, self._has_run(agent), n_agents=1)
            if reference is None or reference not in samples:
                return direct
            gap = forecast.half_width(weight, self._changed_between(reference, agent), n_agents=2)
            return min(direct, hypot(gap, rate(reference, earlier.references.get(reference))))

        if not self.is_comparison:
            return max(rate(agent, None) for agent in self.agents), None
        older, newer = sorted(self.agents, key=lambda agent: -samples[agent].age)
        reference = older if samples[older].age > samples[newer].age else None
        gap = forecast.half_width(samples[newer].weight, self.changed, n_agents=2)
        return rate(newer, reference), gap


class _Forecast:
    """The precision that a sample's weights will give.

    With v the variance of the verdicts, u the share of the labels' variance that they leave
    unexplained, n the effective number of labelled clusters and N the number of all clusters, one
    agent's variance is about u·v/n + (1 − u)·v/N, plus the pseudo-count's term. A gap has twice
    that variance among the changed tasks, and is zero elsewhere.
    """

    def __init__(self, data: Dataset, first_items: Ints) -> None:
        most_varied = max(
            data.per_class, key=lambda each: np.nan_to_num(each.verdicts.score[0]).var()
        )
        score, self.span = most_varied.verdicts.score[0], most_varied.labels.outcome.span
        scored = score[~np.isnan(score)]
        self.variance = float(scored.var()) if len(scored) else MAX_VARIANCE
        self.unexplained = _unexplained_share(score, most_varied.labels.merged)
        self.cluster = unique_inverse(data.items.cluster[first_items])[1]

    def half_width(self, weight: Floats, among: Bools, *, n_agents: int) -> float:
        """The half-width for one agent's mean on the tasks `among`, or for two agents' gap."""
        if not among.any():
            return 0.0
        cluster_weight = sum_by(self.cluster, weight * among)
        n = max(kish_size(cluster_weight[cluster_weight > 0]), 1.0) if cluster_weight.any() else 1.0
        from_labels = self.unexplained * self.variance / n + PSEUDO_COUNT / n**2
        from_verdicts = (1 - self.unexplained) * self.variance / len(np.unique(self.cluster[among]))
        standard_error = (n_agents * (from_labels + from_verdicts)) ** 0.5
        t = critical_value(FORECAST_CONFIDENCE, dof=n)
        share = among.mean() if n_agents == 2 else 1.0
        return float(self.span * share * min(t * standard_error, n_agents / 2))


def _unexplained_share(score: Floats, label: Floats) -> float:
    """1 − r² between the verdicts and any earlier labels, or a default if those are too few."""
    both = ~np.isnan(score + label)
    if both.sum() < MIN_LABELS_FOR_CORRELATION or not (np.ptp(score[both]) and np.ptp(label[both])):
        return DEFAULT_UNEXPLAINED_SHARE
    return float(1 - np.corrcoef(score[both], label[both])[0, 1] ** 2)
