"""What a pilot run says of task difficulty and of luck."""

from dataclasses import dataclass, replace

import numpy as np

from judgecal.analysis.comparing.compare import choose_pair
from judgecal.analysis.comparing.paired import paired_gap
from judgecal.data.joining import read_dataset
from judgecal.io.read import TableSource
from judgecal.messages import InputError
from judgecal.stats.arrays import Floats, sum_by
from judgecal.stats.paired import PairedDifferences
from judgecal.stats.power import TaskPopulation

MIN_PILOT_TASKS = 5
MIN_TRUE_RATE = 0.01


@dataclass(frozen=True)
class TaskDifficulty:
    """The baseline's pass rate, and how its tasks differ.

    Attributes:
        correlation: Between two runs of one task: 0 if all tasks are alike, 1 if there is no luck.
        gap_variance: Of the true gap, from task to task.
        design_effect: How much clusters add to the variance of a gap.
    """

    rate: float
    correlation: float
    gap_variance: float = 0.0
    design_effect: float = 1.0

    def tasks(self, gap: float, gap_spread: float) -> TaskPopulation:
        """Such tasks, where the candidate leads by `gap`, give or take `gap_spread` or more."""
        variance = max(self.gap_variance, gap_spread**2)
        tasks = TaskPopulation.from_beta(self.rate, self.correlation, gap).with_gap_variance(variance)
        return replace(tasks, design_effect=self.design_effect)

    def behind_judge(self, s: float, f: float, gap: float) -> "TaskDifficulty":
        """The true figures, if these are a judge's. The rate leaves room for the gap.

        If such a judge could not have given this rate, it is the rate that needs the most tasks.
        """
        shown = s - f
        if shown == 1:
            return self
        rate = (self.rate - f) / shown if f < self.rate < s else (1 - gap) / 2
        rate = min(max(rate, -gap), 1 - gap)
        rate = min(max(rate, MIN_TRUE_RATE), 1 - MIN_TRUE_RATE)
        between_tasks = self.correlation * self.rate * (1 - self.rate) / shown**2
        correlation = min(between_tasks / (rate * (1 - rate)), 1.0)
        return TaskDifficulty(rate, correlation, self.gap_variance / shown**2, self.design_effect)


def difficulty_from_pilot(
    pilot: TableSource, baseline: str | None, candidate: str | None, judge: str | None
) -> TaskDifficulty:
    """Estimate it from a pilot's pass/fail verdicts, on one agent or two."""
    data = read_dataset(pilot, None, {}, judge)
    if not data.verdicts.outcome.binary:
        raise InputError("A pilot must hold pass/fail verdicts. Otherwise state `rate`.")
    pair = choose_pair(data, baseline, candidate or (baseline if len(data.agents) > 2 else None))
    paired = paired_gap(data, pair, judge, {"labels_drawn": "random"}, 0.95)
    if not paired.scored or len(paired.scored.unit) < MIN_PILOT_TASKS:
        raise InputError(
            f"A pilot needs verdicts on {MIN_PILOT_TASKS} tasks or more. Or state `rate`."
        )
    known, means, runs = ~np.isnan(paired.differences()), [], []
    for domain in (domain.scored for domain in paired.agents.compared):
        means.append(paired.task_means(domain, domain.score)[known])
        runs.append(sum_by(domain.subset.task, domain.score >= 0, len(known))[known])
    rate = float(np.clip(means[0].mean(), 0.5 / runs[0].sum(), 1 - 0.5 / runs[0].sum()))
    if not all((n > 1).any() for n in runs):
        # With one run a task, all that two agents do not share is put down to luck.
        shared = 0.0 if pair[0] == pair[1] else float(np.cov(means[0], means[1])[0, 1])
        return TaskDifficulty(
            rate, max(shared, 0) / (rate * (1 - rate)), 0, _design_effect(paired.scored)
        )
    luck = [_luck(mean, n) for mean, n in zip(means, runs, strict=True)]
    noise = sum(part * float((1 / n).mean()) for part, n in zip(luck, runs, strict=True))
    between = max(float(paired.scored.differences.var(ddof=1)) - noise, 0.0)
    correlation = max(1 - luck[0] / (rate * (1 - rate)), 0.0)
    return TaskDifficulty(rate, correlation, between, _design_effect(paired.scored))


def _luck(mean: Floats, runs: Floats) -> float:
    """The variance from run to run, on the tasks that were run several times."""
    mean, runs = mean[runs > 1], runs[runs > 1]
    return float((mean * (1 - mean) * runs / (runs - 1)).mean())


def _design_effect(tasks: PairedDifferences) -> float:
    apart = PairedDifferences(tasks.differences, np.arange(len(tasks.unit)))
    clustered, plain = (paired.t_interval(0.5) for paired in (tasks, apart))
    known = clustered.low is not None and plain.low is not None
    return max((clustered.width / plain.width) ** 2, 1.0) if known else 1.0
