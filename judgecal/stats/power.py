"""The chance that a two-sided test finds a gap that is really there."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from judgecal.stats.arrays import Floats
from judgecal.stats.intervals import UNBOUNDED, critical_value, t_limits
from judgecal.stats.variance import (
    Variance,
    VarianceComponent,
    combine_components,
    degrees_of_freedom,
)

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
        return TaskPopulation(
            baseline, candidate, self.extra_gap_variance * (s - f) ** 2, self.design_effect
        )

    def with_gap_variance(self, variance: float) -> "TaskPopulation":
        """The same tasks, where the true gap varies at least this much between them."""
        return replace(
            self,
            extra_gap_variance=max(variance - float(np.var(self.candidate - self.baseline)), 0),
        )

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
    return float(
        special.ndtr(abs(gap) / (deviation * math.sqrt(2 / n)) - critical_value(confidence))
    )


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


class _VerdictStratum(NamedTuple):
    """The outputs of one agent that the judge passes, or fails: their share and true pass rate."""

    share: float
    rate: float

    def expected(self, labels: int) -> tuple[float, float, float]:
        """Its variance in the corrected rate, the part that its labels show, and its guard.

        Each is a mean over the number of the labels that fall in it, given that some do.
        """
        from scipy import stats

        centre = labels * self.share
        reach = 6 * math.sqrt(centre) + 6
        drawn = np.arange(max(int(centre - reach), 1), min(int(centre + reach), labels) + 1)
        chance = special.softmax(stats.binom.logpmf(drawn, labels, self.share))
        noise, weight = self.rate * (1 - self.rate), self.share / drawn
        seen = noise * (drawn - 1) / drawn
        terms = weight**2 * np.array([drawn * noise, drawn * seen, 0.5 - seen])
        variance, observed, guard = terms @ chance
        return variance, observed, guard


class _GapCovariance(NamedTuple):
    """A difference of labels, as what the verdicts predict plus a residual: their covariances."""

    predicted: float
    shared: float
    residual: float


@dataclass(frozen=True, eq=False)
class JudgedPopulation:
    """Tasks that a judge grades, where people label one run of each agent on some of them.

    The judge passes good outputs with chance `s` and bad ones with chance `f`, each on its own.
    """

    truth: TaskPopulation
    s: float
    f: float

    @cached_property
    def _strata(self) -> list[tuple[_VerdictStratum, _VerdictStratum]]:
        """The fails and the passes of the baseline, and of the candidate."""

        def stratum(rate: float, of_good: float, of_bad: float) -> _VerdictStratum:
            share = rate * of_good + (1 - rate) * of_bad
            return _VerdictStratum(share, rate * of_good / share)

        rates = float(self.truth.baseline.mean()), float(self.truth.candidate.mean())
        return [(stratum(t, 1 - self.s, 1 - self.f), stratum(t, self.s, self.f)) for t in rates]

    @cached_property
    def _splits(self) -> tuple[_GapCovariance, _GapCovariance]:
        """From task to task, and from run to run within a task."""
        shown, predicted, carried = self.s - self.f, [], []
        within = np.zeros(3)
        agents = self.truth.baseline, self.truth.candidate
        for rates, (fails, passes) in zip(agents, self._strata, strict=True):
            slope, judged = passes.rate - fails.rate, self.f + shown * rates
            of_label = np.mean(rates * (1 - rates))
            of_prediction = slope**2 * np.mean(judged * (1 - judged))
            of_both = slope * shown * of_label
            of_residual = of_label - 2 * of_both + of_prediction
            within += [of_prediction, of_both - of_prediction, of_residual]
            predicted.append(slope * judged)
            carried.append(slope * shown)
        gap, predicted_gap = agents[1] - agents[0], predicted[1] - predicted[0]
        parts = np.array([np.mean(carried), 1 - np.mean(carried)])
        between = np.cov(predicted_gap, gap - predicted_gap, bias=True)
        between += self.truth.extra_gap_variance * np.outer(parts, parts)
        return _GapCovariance(between[0, 0], between[0, 1], between[1, 1]), _GapCovariance(*within)

    def variances(self, n: int, runs: int, labels: int) -> tuple[float, Variance]:
        """The corrected gap's variance, and the one that the estimator typically reports."""
        between, within = self._splits
        effect = self.truth.design_effect
        predicted = effect * (between.predicted + within.predicted / runs) / n
        shared = effect * (between.shared + within.shared / runs) / n
        residual = effect * (between.residual + within.residual) / labels
        labelled, rest = (
            residual + 2 * shared + predicted * labels / n,
            predicted * (1 - labels / n),
        )

        # Labels fall unevenly on the strata, unless they are all that there is.
        strata = [stratum for own in self._strata for stratum in own]
        even = sum(share * rate * (1 - rate) for share, rate in strata) / labels
        uneven, observed, guard = np.sum([stratum.expected(labels) for stratum in strata], axis=0)
        unlabelled = 1 - labels / (n * runs)
        actual = labelled + effect * unlabelled * (uneven - even)
        shown = labelled + effect * unlabelled * (observed - even)
        part = VarianceComponent(max(shown, 0), guard, degrees_of_freedom(labels))
        return max(actual, 0) + rest, combine_components([part], rest, degrees_of_freedom(n), 0.0)

    def power(self, n: int, runs: int, labels: int, confidence: float) -> float:
        """Of the t test of the corrected gap. Labels beyond one for each task are not drawn."""
        labels, gap = min(labels, n), self.truth.gap
        if cannot_reject(labels, confidence):
            return 0.0
        actual, estimated = self.variances(n, runs, labels)

        def chance(shift: float, bias_bound: float) -> float:
            variance = estimated._replace(bias_bound=bias_bound)
            half_width = t_limits(0.0, variance, confidence, UNBOUNDED.bounds).high
            # The width itself varies from sample to sample, as in the normal form of Student's t.
            spread = math.sqrt(actual + half_width**2 / (2 * estimated.dof))
            return float(special.ndtr((np.sign(gap) * (gap + shift) - half_width) / spread))

        # A stratum that draws no label enters as one half, and widens the interval.
        power, all_drawn = 0.0, 1.0
        for side, strata in zip((-1, 1), self._strata, strict=True):
            for share, rate in strata:
                empty = all_drawn * (1 - share) ** labels
                power += empty * chance(side * share * (0.5 - rate), share / 2)
                all_drawn -= empty
        return power + all_drawn * chance(0.0, 0.0)
