"""Intervals and tests on one difference for each task. All of them work on whole units."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from judgecal.stats.arrays import Floats, Ints, kish_size, sum_by, unique_inverse
from judgecal.stats.exact import clopper_pearson_upper
from judgecal.stats.intervals import Estimate, critical_value, wilson_limits

ONE_UNIT = "a single task or cluster shows nothing of how others would go"
NO_SPREAD = "every task differs by the same amount"
N_RESAMPLES = 10_000


@dataclass(frozen=True, eq=False)
class PairedDifferences:
    """Differences, each with its independent unit."""

    differences: Floats
    unit: Ints

    @cached_property
    def _totals(self) -> tuple[Floats, Floats]:
        """Each unit's sum of differences, and its number of tasks."""
        unit = unique_inverse(self.unit)[1]
        return np.round(sum_by(unit, self.differences), 12), np.bincount(unit).astype(float)

    @property
    def n_units(self) -> int:
        """How many independent units there are."""
        return len(self._totals[0])

    @property
    def mean(self) -> float:
        """The mean over tasks."""
        return round(float(self.differences.mean()), 13) + 0.0

    @cached_property
    def _error(self) -> tuple[float, float]:
        """The clustered standard error and its degrees of freedom."""
        totals, sizes = self._totals
        n = kish_size(sizes)
        squares = float(np.square(np.round(totals - sizes * self.mean, 11)).sum())
        return math.sqrt(squares * n / (n - 1)) / float(sizes.sum()), n - 1

    def t_interval(self, confidence: float) -> Estimate:
        """The paired t interval."""
        if self.n_units < 2:
            return Estimate(self.mean, reason=ONE_UNIT)
        error, dof = self._error
        if not error:
            return Estimate(self.mean, reason=NO_SPREAD)
        half = critical_value(confidence, dof) * error
        return Estimate(self.mean, self.mean - half, self.mean + half, se=error)

    def rate_difference_interval(self, confidence: float) -> Estimate:
        """The t interval, widened for differences of pass rates.

        A true gap of x takes a share x of tasks that differ, and a small sample may hold few or
        none of them. So each limit reaches at least as far as Wilson's would for that share.
        """
        plain = self.t_interval(confidence)
        if self.n_units < 2:
            return plain
        _, dof = self._error
        n = dof + 1
        limits = one_directional_limits(self.mean, n, confidence)
        if plain.low is not None:
            limits += plain.limits
        elif self.mean:  # With no spread, Wilson's inner limit is the only one.
            inner, _ = wilson_limits(abs(self.mean), n, critical_value(confidence))
            limits.append(math.copysign(inner, self.mean))
        low, high = max(min(*limits, self.mean), -1.0), min(max(*limits, self.mean), 1.0)
        half_a_task = math.sqrt(0.5) / n  # The error if no task differed from the others.
        return Estimate(self.mean, low, high, se=plain.se or half_a_task)

    def upper_limit(self, largest: float, confidence: float) -> float:
        """The upper limit on the mean of differences that are at most `largest`.

        Tasks of that size may be as common as a run without one allows. Their reach adds to the t
        interval's in squares, as in Zou and Donner (2008).
        """
        if self.n_units < 2:
            return largest
        error, dof = self._error
        unseen = clopper_pearson_upper(0, dof + 1, 0.5 + confidence / 2) * (largest - self.mean)
        return min(self.mean + math.hypot(critical_value(confidence, dof) * error, unseen), largest)

    @property
    def _signs(self) -> tuple[int, int]:
        totals = self._totals[0]
        return int((totals > 0).sum()), int((totals != 0).sum())

    def t_test(self) -> float | None:
        """The two-sided p, but never less than flipping the signs of whole units could give."""
        if self.n_units < 2:
            return None
        error, dof = self._error
        p = 2 * float(special.stdtr(dof, -abs(self.mean) / error)) if error else 0.0
        return min(max(p, 2.0 ** (1 - min(self._signs[1], 1000))), 1.0)

    def sign_test(self) -> float:
        """The exact sign test. With one run a task and no clusters, this is McNemar's."""
        from scipy import stats

        ups, changed = self._signs
        return float(stats.binomtest(ups, changed).pvalue) if changed else 1.0

    def wilcoxon(self) -> float | None:
        """The signed-rank test on the units' mean differences, or `None` if none differs."""
        from scipy import stats

        totals, sizes = self._totals
        means = np.round(totals / sizes, 12)
        return float(stats.wilcoxon(means[means != 0]).pvalue) if means.any() else None

    def bootstrap(self, confidence: float, rng: np.random.Generator) -> Estimate:
        """Percentiles over resamples of whole units, expanded for few units (Hesterberg, 2015)."""
        plain, n = self.t_interval(confidence), self.n_units
        if plain.low is None:
            return plain
        kinds, counts = np.unique(np.column_stack(self._totals), axis=0, return_counts=True)
        means = []
        batch = max(2_000_000 // min(n, 10 * len(kinds)), 1)
        for size in np.diff([*range(0, N_RESAMPLES, batch), N_RESAMPLES]):
            if 10 * len(kinds) < n:  # Few kinds of unit: draw how many of each, not which.
                totals, sizes = (rng.multinomial(n, counts / n, size) @ kinds).T
            else:
                drawn = rng.integers(n, size=(size, n))
                totals, sizes = (column[drawn].sum(axis=1) for column in self._totals)
            means.append(totals / sizes)
        tail = float(special.ndtr(-critical_value(confidence, n - 1) * math.sqrt(n / (n - 1))))
        resampled = np.concatenate(means)
        low, high = np.quantile(resampled, [tail, 1 - tail])
        return Estimate(self.mean, float(low), float(high), se=float(resampled.std()))


def one_directional_limits(mean: float, n: float, confidence: float) -> list[float]:
    """Wilson's outer limit on each side, for `n` differences that are all 0 or go that way."""
    pull, limits = critical_value(confidence) ** 2 / n, []
    for sign in (1, -1):
        share = sign * mean
        square = pull * share * (1 - share) + pull**2 / 4
        if square >= 0:
            limits.append(sign * (share + pull / 2 + math.sqrt(square)) / (1 + pull))
    return limits


def pass_hat_k(hits: Floats, runs: Floats, k: int) -> Floats:
    """The unbiased chance that k fresh runs all hit: C(hits, k) / C(runs, k), for runs ≥ k."""
    chance = np.ones(len(hits))
    for i in range(k):
        chance *= np.maximum(hits - i, 0) / (runs - i)
    return chance
