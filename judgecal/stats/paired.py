"""Intervals and tests for paired data: one difference between two agents for each task.

All of them treat a unit, which is a task or a cluster of tasks, as one independent observation.
Sums are rounded, so that differences that cancel are exactly zero.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from judgecal.stats.arrays import Floats, Ints, kish_size, midranks, sum_by, unique_inverse
from judgecal.stats.exact import clopper_pearson_upper
from judgecal.stats.intervals import Estimate, critical_value

ONE_UNIT = "a single task or cluster shows nothing of how others would go"
NO_SPREAD = "every task differs by the same amount"
MAX_EXACT_WILCOXON = 50
"""With more differences than this, scipy too uses the normal approximation."""
N_RESAMPLES = 10_000
MAX_BATCH_CELLS = 2_000_000
"""Resamples are drawn in batches of about this many numbers, to bound the memory."""
MULTINOMIAL_COST = 10
"""Drawing a multinomial count takes about this many times as long as drawing an index."""


@dataclass(frozen=True, eq=False)
class PairedDifferences:
    """Each task's difference, with the id of its independent unit.

    Attributes:
        is_population: Whether the claim is about these tasks alone, so that their mean is exact.
        weight: Each task's weight. The sign and signed-rank tests are valid only for equal ones.
    """

    differences: Floats
    unit: Ints
    is_population: bool = False
    weight: Floats | None = None

    @property
    def n_units(self) -> int:
        """How many independent units there are. It is 1 if one has all the weight."""
        sizes = self._totals_and_sizes[1]
        return len(sizes) if kish_size(sizes) > 1 else 1

    @property
    def mean(self) -> float:
        """The weighted mean over tasks."""
        return round(float(np.average(self.differences, weights=self.weight)), 13) + 0.0

    @cached_property
    def is_weighted(self) -> bool:
        """Whether the tasks' weights differ."""
        return self.weight is not None and bool(np.ptp(self.weight))

    @cached_property
    def _totals_and_sizes(self) -> tuple[Floats, Floats]:
        """Each unit's weighted sum of differences, and its size in tasks of the mean weight."""
        _, unit = unique_inverse(self.unit)
        weight = np.ones(len(unit)) if self.weight is None else self.weight / self.weight.mean()
        return np.round(sum_by(unit, weight * self.differences), 12), sum_by(unit, weight)

    @cached_property
    def _se_and_dof(self) -> tuple[float, float]:
        """The cluster-robust standard error of the mean, and its degrees of freedom."""
        totals, sizes = self._totals_and_sizes
        n = kish_size(sizes)
        squares = float(np.square(np.round(totals - sizes * self.mean, 11)).sum())
        return math.sqrt(squares * n / (n - 1)) / float(sizes.sum()), n - 1

    @property
    def _n_discordant(self) -> int:
        """How many units have a total other than zero."""
        return int(np.count_nonzero(self._totals_and_sizes[0]))

    def t_interval(self, confidence: float) -> Estimate:
        """The paired t interval."""
        if self.is_population:
            return Estimate(self.mean, self.mean, self.mean, se=0.0)
        if self.n_units < 2:
            return Estimate(self.mean, reason=ONE_UNIT)
        se, dof = self._se_and_dof
        if not se:
            return Estimate(self.mean, reason=NO_SPREAD)
        half_width = critical_value(confidence, dof) * se
        return Estimate(self.mean, self.mean - half_width, self.mean + half_width, se=se)

    def upper_limit(self, largest: float, confidence: float) -> float:
        """The upper limit on the mean of differences that are at most `largest`.

        Differences of that size could be as common as Clopper and Pearson's limit for an event
        that was never seen. Their effect adds to the t interval's half-width in squares (Zou and
        Donner, 2008).
        """
        if self.is_population:
            return self.mean
        if self.n_units < 2:
            return largest
        se, dof = self._se_and_dof
        n = dof + 1
        if self.is_weighted:  # They could be on the heaviest tasks (Fay and Feuer, 1997).
            sizes = self._totals_and_sizes[1]
            n = float(sizes.sum() / sizes.max())
        unseen = clopper_pearson_upper(0, n, 0.5 + confidence / 2) * (largest - self.mean)
        return min(self.mean + math.hypot(critical_value(confidence, dof) * se, unseen), largest)

    def t_test(self) -> float | None:
        """The two-sided p-value of the paired t test, or `None` with one unit.

        It is never less than 2 / 2ᵏ, the least that a permutation test could give with k
        discordant units.
        """
        if self.n_units < 2:
            return None
        se, dof = self._se_and_dof
        p = 2 * float(special.stdtr(dof, -abs(self.mean) / se)) if se else 0.0
        smallest_possible = 2.0 ** (1 - min(self._n_discordant, 1000))
        return min(max(p, smallest_possible), 1.0)

    def sign_test(self) -> float:
        """The exact sign test's p-value. With one run a task and no clusters, it is McNemar's."""
        n = self._n_discordant
        if not n:
            return 1.0
        n_positive = int(np.count_nonzero(self._totals_and_sizes[0] > 0))
        n_rarer = min(n_positive, n - n_positive)
        if n - 2 * n_rarer <= 1:  # As even as it can be.
            return 1.0
        return 2 * float(special.betainc(n - n_rarer, n_rarer + 1, 0.5))  # Twice the binomial tail.

    def wilcoxon(self) -> float | None:
        """The signed-rank test on the units' mean differences, or `None` if all are zero."""
        totals, sizes = self._totals_and_sizes
        means = np.round(totals / sizes, 12)
        means = means[means != 0]
        if not len(means):
            return None
        if len(means) > MAX_EXACT_WILCOXON:
            return _asymptotic_wilcoxon(means)
        from scipy import stats

        return float(stats.wilcoxon(means).pvalue)

    def bootstrap(self, confidence: float, rng: np.random.Generator) -> Estimate:
        """The expanded percentile interval (Hesterberg, 2015), from resamples of whole units."""
        t_interval, n = self.t_interval(confidence), self.n_units
        if t_interval.low is None:
            return t_interval
        means = self._resampled_means(rng)
        tail = float(special.ndtr(-critical_value(confidence, n - 1) * math.sqrt(n / (n - 1))))
        low, high = np.quantile(means, [tail, 1 - tail])
        return Estimate(self.mean, float(low), float(high), se=float(means.std()))

    def _resampled_means(self, rng: np.random.Generator) -> Floats:
        """With few distinct kinds of unit, it is faster to draw how many of each than which."""
        n = self.n_units
        units = np.column_stack(self._totals_and_sizes)
        kinds, counts = np.unique(units, axis=0, return_counts=True)
        cost_by_kind = MULTINOMIAL_COST * len(kinds)
        batch_size = max(MAX_BATCH_CELLS // min(n, cost_by_kind), 1)
        means = []
        for start in range(0, N_RESAMPLES, batch_size):
            n_resamples = min(batch_size, N_RESAMPLES - start)
            if cost_by_kind < n:
                totals, sizes = (rng.multinomial(n, counts / n, n_resamples) @ kinds).T
            else:
                drawn = rng.integers(n, size=(n_resamples, n))
                totals, sizes = (column[drawn].sum(axis=1) for column in self._totals_and_sizes)
            means.append(totals / sizes)
        return np.concatenate(means)


def _asymptotic_wilcoxon(differences: Floats) -> float:
    """The p-value that scipy gives a large sample, without the slow import of `scipy.stats`."""
    ranks = midranks(np.abs(differences))
    z = (np.sign(differences) @ ranks) / math.sqrt(ranks @ ranks)
    return 2 * float(special.ndtr(-abs(z)))


def pass_hat_k(passes: Floats, runs: Floats, k: int) -> Floats:
    """The unbiased estimate that k fresh runs all pass, C(passes, k) / C(runs, k), for runs ≥ k."""
    probability = np.ones(len(passes))
    for i in range(k):
        probability *= np.maximum(passes - i, 0) / (runs - i)
    return probability
