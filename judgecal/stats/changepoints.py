"""Evidence that the mean of a series has stepped, which may be checked after every period.

Period t is modelled as normal, with

    mean      μ + w·[t is a weekend] + δ·[t ≥ k]
    variance  σ²/n_t + τ²

`fit_steps` gives the likelihood ratio of a step at each start k against none. The level μ, the
weekends' effect w, the step's size δ and the spread between periods τ are integrated out. The sum
of the ratios over k is the Shiryaev–Roberts statistic (Shiryaev, 1963; Roberts, 1966).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from judgecal.stats.arrays import Bools, Floats, Ints, Real, sum_by
from judgecal.stats.variance import PSEUDO_COUNT

BETWEEN_PERIOD_SDS = np.geomspace(0.001, 0.3, 48)
"""The grid for τ. A year's data give τ to within 4%, so a coarser grid would fit too small a
spread and raise false alarms."""
BETWEEN_PERIOD_LOG_PRIOR = -np.log1p((BETWEEN_PERIOD_SDS / 0.05) ** 6)
"""τ is log-uniform up to about 5 points, and much less likely beyond."""
STEP_PRIOR = {0.06: 0.8, 0.3: 0.2}
"""δ is a mixture of normals. These are their standard deviations, with the weight of each."""
WEEKEND_PRIOR_SD = 0.1
"""The standard deviation of the normal prior on w."""
SPIKE_RATIO = 5
"""A spike is this many times the typical change from one period to the next."""


@dataclass(frozen=True, eq=False)
class PeriodSeries:
    """A mean for each of some periods. It is a rate from 0 to 1, or a difference of rates.

    Attributes:
        period: The periods' numbers, in increasing order.
        mean: Each period's mean.
        n: The effective number of independent units behind each mean.
        variance: The variance of one unit, in each period.
    """

    period: Ints
    mean: Floats
    n: Floats
    variance: Floats

    def __len__(self) -> int:
        return len(self.period)

    def between(self, first: int, last: int) -> "PeriodSeries":
        """The periods from `first` to `last`, inclusive."""
        return self._select(slice(*self.period.searchsorted([first, last + 1])))

    def without_spikes(self) -> "PeriodSeries":
        """Drop any lone period that is far from both its neighbours, as an outage is.

        It would pass for a wide spread between periods, and so hide a step.
        """
        changes = np.diff(self.mean)
        if len(changes) < 2:
            return self
        sampling_variance = self.variance / self.n
        se_of_change = np.sqrt(sampling_variance[1:] + sampling_variance[:-1])
        limit = SPIKE_RATIO * np.maximum(np.median(np.abs(changes)), se_of_change)
        rises, falls = changes > limit, changes < -limit
        is_spike = (rises[:-1] & falls[1:]) | (falls[:-1] & rises[1:])
        return self._select(np.concatenate([[True], ~is_spike, [True]]))

    def plus(self, other: "PeriodSeries", factor: float) -> "PeriodSeries":
        """This plus `factor` times an independent series, in the periods that both have."""
        period, i, j = np.intersect1d(self.period, other.period, return_indices=True)
        n = self.n[i]
        variance = self.variance[i] + factor**2 * n * other.variance[j] / other.n[j]
        return PeriodSeries(period, self.mean[i] + factor * other.mean[j], n, variance)

    def scaled(self, factor: float) -> "PeriodSeries":
        """The series of `factor` times each value."""
        return PeriodSeries(self.period, factor * self.mean, self.n, factor**2 * self.variance)

    def _select(self, kept: slice | Bools) -> "PeriodSeries":
        return PeriodSeries(self.period[kept], self.mean[kept], self.n[kept], self.variance[kept])


class PeriodSums(NamedTuple):
    """The sufficient statistics of each period's mean and its cluster-robust variance.

    A unit has `n` rows, whose values add up to its `total`. The fields are sums over a period's
    units of n, total, n², n·total and total².
    """

    n: Floats
    total: Floats
    n_squared: Floats
    n_total: Floats
    total_squared: Floats

    @classmethod
    def of(
        cls, period: Ints, n: Floats, total: Floats, n_periods: int, times: Real = 1
    ) -> "PeriodSums":
        """Sum an entry for each unit in each period. One may stand for `times` equal units."""
        terms = n, total, n * n, n * total, total * total
        return cls(*(sum_by(period, times * term, n_periods) for term in terms))

    def series(self, *, about_own_mean: bool = False) -> PeriodSeries:
        """The series of the periods that have rows.

        By default a variance is taken about the mean of all periods so far, so that a period with
        a single row has one too.
        """
        period = np.flatnonzero(self.n)
        n, total, n_squared, n_total, total_squared = (sums[period] for sums in self)
        centre = total / n if about_own_mean else total.cumsum() / n.cumsum()
        squares = np.maximum(total_squared - 2 * centre * n_total + centre**2 * n_squared, 0)
        return PeriodSeries(period, total / n, n**2 / n_squared, squares / n_squared)


class StepFits(NamedTuple):
    """For each period of a series but its first, the fit of a step that starts there.

    Attributes:
        start: The period's number.
        log_ratio: The log likelihood ratio of that step against none.
        size: The step's estimated size.
        se: The standard error of the size.
    """

    start: Ints
    log_ratio: Floats
    size: Floats
    se: Floats


def fit_steps(series: PeriodSeries, weekend: Bools) -> StepFits:
    """Fit a step at every start at once, by generalised least squares.

    `weekend` is indexed by period number. Below, the axis g is the grid for τ, and k the start.
    """
    y = series.mean - series.mean.mean()
    unit_variance, variance_ratio = _unit_variances(series)
    weight = 1 / (unit_variance / series.n + BETWEEN_PERIOD_SDS[:, None] ** 2)

    # The log marginal likelihood with no step, after fitting the level and the weekends.
    design = np.stack([np.ones(len(y)), weekend[series.period].astype(float)])
    weighted_design = weight[:, None] * design
    precision = weighted_design @ design.T + np.diag([0, WEEKEND_PRIOR_SD**-2])
    covariance, moments = np.linalg.inv(precision), weighted_design @ y
    coefficients = np.einsum("gij,gj->gi", covariance, moments)
    residual_squares = weight @ y**2 - (coefficients * moments).sum(axis=1)
    log_determinants = np.log(weight).sum(axis=1) - np.log(np.linalg.det(precision))
    log_null = BETWEEN_PERIOD_LOG_PRIOR + (log_determinants - residual_squares) / 2

    # Each step's score and information, adjusted for that fit.
    overlap = _tail_sums(weighted_design)
    score = _tail_sums(weight * y) - np.einsum("gi,gik->gk", coefficients, overlap)
    information = overlap[:, 0] - np.einsum("gik,gik->gk", overlap, covariance @ overlap)
    log_step = log_null[:, None] + _log_bayes_factors(score, information)

    # Sum over the step's prior and over τ, and average the size over the posterior of τ.
    peak = log_step.max(axis=(0, 1))
    posterior = np.exp(log_step - peak).sum(axis=0)
    log_ratio = peak + np.log(posterior.sum(axis=0)) - np.logaddexp.reduce(log_null)
    posterior /= posterior.sum(axis=0)
    size = (posterior * score / information).sum(axis=0)
    se = np.sqrt((posterior / information).sum(axis=0))

    # Where the normal model overstates the evidence, cap it at what the counts alone would give.
    by_counts = _log_bayes_factors(score[0] / variance_ratio, information[0] / variance_ratio)
    cap = np.maximum(np.logaddexp.reduce(by_counts), 0)
    log_ratio = np.where(variance_ratio > 1, np.minimum(log_ratio, cap), log_ratio)
    return StepFits(series.period[1:], log_ratio, size, se)


def _log_bayes_factors(score: Floats, information: Floats) -> Floats:
    """What a step adds to the log likelihood, with the weight of each part of `STEP_PRIOR`."""
    factors = []
    for sd, prior_weight in STEP_PRIOR.items():
        deviance = score**2 / (information + sd**-2) - np.log1p(information * sd**2)
        factors.append(np.log(prior_weight) + deviance / 2)
    return np.array(factors)


def _tail_sums(values: Floats) -> Floats:
    """Along the last axis, the sum from each period but the first to the end."""
    return values[..., :0:-1].cumsum(axis=-1)[..., ::-1]


def _unit_variances(series: PeriodSeries) -> tuple[float, Floats]:
    """σ², pooled over all periods; and for each start, a factor on the variance of its step.

    A few rare events make a mean far from normal. Where they become commoner, the pooled variance
    overstates the evidence and Wald's understates it. Their mean comes near the exact test.
    """
    squares = series.n * series.variance
    n_after, squares_after = _tail_sums(series.n), _tail_sums(squares)
    n_before, squares_before = series.n.sum() - n_after, squares.sum() - squares_after
    pooled = float((squares.sum() + PSEUDO_COUNT) / series.n.sum())
    wald_before = (squares_before + PSEUDO_COUNT) / n_before**2
    wald_after = (squares_after + PSEUDO_COUNT) / n_after**2
    wald_over_pooled = (wald_before + wald_after) / (pooled * (1 / n_before + 1 / n_after))
    return pooled, np.maximum((1 + wald_over_pooled) / 2, 1)
