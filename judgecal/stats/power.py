"""The chance that a two-sided test finds a gap that is really there."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from judgecal.stats.arrays import Floats
from judgecal.stats.estimate import critical_value

QUANTILE_GRID = (np.arange(1000) + 0.5) / 1000


def cannot_reject(n: int, confidence: float) -> bool:
    """Whether even n tasks that all differ one way could be chance."""
    return 2.0 ** (1 - min(n, 99)) >= 1 - confidence


@dataclass(frozen=True, eq=False)
class TaskPopulation:
    """Two agents' pass rates on equally likely tasks.

    Attributes:
        extra_gap_variance: More variance in the true gap from task to task than these rates show.
        design_effect: How much clusters add to the variance.
    """

    baseline: Floats
    candidate: Floats
    extra_gap_variance: float = 0.0
    design_effect: float = 1.0

    @classmethod
    def from_beta(cls, rate: float, correlation: float, gap: float) -> "TaskPopulation":
        """Beta-distributed rates, where two runs of a task have this correlation.

        The candidate's odds are the same multiple of the baseline's on every task.
        """
        from scipy import optimize

        size = 1 / min(max(correlation, 1e-6), 0.99) - 1
        odds = special.logit(
            special.betaincinv(rate * size, (1 - rate) * size, QUANTILE_GRID).clip(1e-9, 1 - 1e-9)
        )

        def with_mean(mean: float) -> Floats:
            shift = optimize.brentq(lambda x: special.expit(odds + x).mean() - mean, -60, 60)
            rates: Floats = special.expit(odds + shift)
            return rates

        return cls(with_mean(rate), with_mean(min(max(rate + gap, 1e-9), 1 - 1e-9)))

    def judged(self, s: float, f: float) -> "TaskPopulation":
        """The rates that a judge would measure."""
        baseline, candidate = (f + (s - f) * rates for rates in (self.baseline, self.candidate))
        return TaskPopulation(baseline, candidate, self.extra_gap_variance * (s - f) ** 2, self.design_effect)

    def with_gap_variance(self, variance: float) -> "TaskPopulation":
        """The same tasks, where the true gap varies at least this much between them."""
        return replace(self, extra_gap_variance=max(variance - float(np.var(self.candidate - self.baseline)), 0))

    @property
    def gap(self) -> float:
        """The mean gap."""
        return float((self.candidate - self.baseline).mean())

    def variance(self, runs: int) -> float:
        """The variance of one task's difference."""
        luck = sum(float((rates * (1 - rates)).mean()) for rates in (self.baseline, self.candidate))
        between = float(np.var(self.candidate - self.baseline)) + self.extra_gap_variance
        return (between + luck / runs) * self.design_effect

    def power(self, n: int, runs: int, confidence: float) -> float:
        """Of `compare`'s test: exact McNemar with one run a task, and else the paired t."""
        from scipy import stats

        gap, variance = abs(self.gap), self.variance(runs)
        if cannot_reject(n, confidence):
            return 0.0
        if runs > 1 or self.design_effect > 1:
            shift = min(gap * math.sqrt(n / variance), 30)
            return float(stats.nct.sf(critical_value(confidence, n - 1), n - 1, shift))
        differ = min(variance + gap**2, 1.0)
        changed = np.arange(*(stats.binom.ppf([1e-7, 1 - 1e-7], n, differ) + np.array([0, 1])))
        needed = stats.binom.isf((1 - confidence) / 2, changed, 0.5)
        found = stats.binom.sf(needed, changed, min((1 + gap / differ) / 2, 1.0))
        return float(stats.binom.pmf(changed, n, differ) @ found)


def normal_power(gap: float, deviation: float, n: int, confidence: float) -> float:
    """For two arms of n whole-benchmark runs, by the normal approximation."""
    return float(special.ndtr(abs(gap) / (deviation * math.sqrt(2 / n)) - critical_value(confidence)))


def fisher_power(rates: tuple[float, float], n: int, confidence: float) -> float:
    """Of Fisher's test on two arms of n, summed over every possible table."""
    from scipy import stats

    passes = np.arange(n + 1)
    ways = special.gammaln(n + 1) - special.gammaln(passes + 1) - special.gammaln(n - passes + 1)
    low, high = (stats.binom.pmf(passes, n, rate) for rate in sorted(rates))
    power = 0.0
    for total in range(2 * n + 1):
        mine = passes[max(total - n, 0) : total + 1]
        logs = ways[mine] + ways[total - mine]
        chances = np.exp(logs - logs.max())
        # Equal arms make the null symmetric, so the two-sided p is twice the tail.
        clear = mine[2 * np.cumsum(chances) / chances.sum() < 1 - confidence - 1e-12]
        power += float(low[clear] @ high[total - clear])
    return power


def smallest_sufficient(enough: Callable[[int], bool], most: int) -> int | None:
    """The least size that is `enough`, by bisection, or `None` if `most` is not."""
    low, high = 1, 2
    while not enough(high):
        if high >= most:
            return None
        low, high = high, min(2 * high, most)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if enough(middle) else (middle, high)
    return high
