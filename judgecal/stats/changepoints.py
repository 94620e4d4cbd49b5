"""Evidence that the mean of a series has shifted, which may be looked at after every period.

It is the likelihood ratio of one step against none, mixed over the step's size and its start
(Shiryaev, 1963; Roberts, 1966; Pollak, 1987). The level before the step, the effect of weekends and
the spread between periods are unknown, and are integrated out of both likelihoods.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from judgecal.stats.arrays import Bools, Floats, Ints, Real, sum_by
from judgecal.stats.variance import PSEUDO_COUNT

BETWEEN_PERIOD_SDS = np.geomspace(0.001, 0.3, 48)
"""The standard deviations between periods, beyond sampling, that are allowed for. A year's data
tell one to within 4%, so a coarser grid would fit too small a spread and raise false alarms."""
BETWEEN_PERIOD_LOG_PRIOR = -np.log1p((BETWEEN_PERIOD_SDS / 0.05) ** 6)
"""They are equally likely up to about 5 points, and much less so beyond."""
STEP_PRIOR = {0.06: 0.8, 0.3: 0.2}
"""A step is normal with one of these standard deviations, each of which has this chance."""
WEEKEND_PRIOR_SD = 0.1
"""The prior standard deviation of the effect of weekends."""
SPIKE_RATIO = 5
"""A spike is this many times the usual move from one period to the next."""


@dataclass(frozen=True, eq=False)
class PeriodSeries:
    """The mean, from 0 to 1 or a difference of such, in each of some periods.

    Attributes:
        period: The periods' numbers, which rise.
        n: The effective number of independent units behind each mean.
        variance: That of one unit, in each period.
    """

    period: Ints
    mean: Floats
    n: Floats
    variance: Floats

    def __len__(self) -> int:
        return len(self.period)

    def between(self, first: int, last: int) -> "PeriodSeries":
        """These periods and those between them."""
        return self._only(slice(*self.period.searchsorted([first, last + 1])))

    def _only(self, kept: slice | Bools) -> "PeriodSeries":
        return PeriodSeries(self.period[kept], self.mean[kept], self.n[kept], self.variance[kept])

    def without_spikes(self) -> "PeriodSeries":
        """Without any lone period that is far from both its neighbours, as an outage is.

        It would pass for a wide spread between periods, and so hide a step.
        """
        jumps, noise = np.diff(self.mean), self.variance / self.n
        if len(jumps) < 2:
            return self
        usual = np.maximum(np.median(np.abs(jumps)), np.sqrt(noise[1:] + noise[:-1]))
        rises, falls = jumps > SPIKE_RATIO * usual, jumps < -SPIKE_RATIO * usual
        there_and_back = (rises[:-1] & falls[1:]) | (falls[:-1] & rises[1:])
        is_spike = np.concatenate([[False], there_and_back, [False]])
        return self._only(~is_spike)

    def plus(self, other: "PeriodSeries", factor: float) -> "PeriodSeries":
        """This and `factor` times an independent series, in the periods that both have."""
        period, mine, theirs = np.intersect1d(self.period, other.period, return_indices=True)
        n = self.n[mine]
        variance = self.variance[mine] + factor**2 * n * other.variance[theirs] / other.n[theirs]
        return PeriodSeries(period, self.mean[mine] + factor * other.mean[theirs], n, variance)

    def scaled(self, factor: float) -> "PeriodSeries":
        """The series of `factor` times each value."""
        return PeriodSeries(self.period, factor * self.mean, self.n, factor**2 * self.variance)


class PeriodSums(NamedTuple):
    """For every period, the sums over its independent units that a mean and its variance need.

    A unit has `n` rows, whose values add up to its `total`.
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
        """From an entry for each unit in each period, or for so many `times` the same unit."""
        terms = n, total, n * n, n * total, total * total
        return cls(*(sum_by(period, times * each, n_periods) for each in terms))

    def series(self, *, about_own_mean: bool = False) -> PeriodSeries:
        """The periods that have rows. A variance is about the mean so far, so one row has one."""
        period = np.flatnonzero(self.n)
        n, total, n_squared, n_total, total_squared = (each[period] for each in self)
        centre = total / n if about_own_mean else total.cumsum() / n.cumsum()
        squares = np.maximum(total_squared - 2 * centre * n_total + centre**2 * n_squared, 0)
        return PeriodSeries(period, total / n, n**2 / n_squared, squares / n_squared)


class StepFits(NamedTuple):
    """A step at each period of a series but its first, from that period to the last.

    Attributes:
        log_ratio: The logarithm of its likelihood ratio against no step.
        size: Its estimated size, with the standard error `se`.
    """

    start: Ints
    log_ratio: Floats
    size: Floats
    se: Floats


def fit_steps(series: PeriodSeries, weekend: Bools) -> StepFits:
    """Fit every step at once, by generalised least squares. `weekend` is by period number."""
    y = series.mean - series.mean.mean()
    is_weekend = weekend[series.period].astype(float)
    pooled, ratio = _unit_variances(series)
    sampling = pooled / series.n
    weight = 1 / (sampling + BETWEEN_PERIOD_SDS[:, None] ** 2)  # A row for each spread.

    # With no step: the level and the weekends.
    design = np.stack([np.ones(len(y)), is_weekend])
    weighted = weight[:, None] * design
    precision = weighted @ design.T + np.diag([0, WEEKEND_PRIOR_SD**-2])
    covariance, moments = np.linalg.inv(precision), weighted @ y
    fitted = np.einsum("gij,gj->gi", covariance, moments)
    left = weight @ y**2 - (fitted * moments).sum(axis=1)
    log_volume = np.log(weight).sum(axis=1) - np.log(np.linalg.det(precision))
    log_null = BETWEEN_PERIOD_LOG_PRIOR + (log_volume - left) / 2

    # A step's score and information, given those.
    overlap = _from_each_on(weighted)
    score = _from_each_on(weight * y) - np.einsum("gi,gik->gk", fitted, overlap)
    information = overlap[:, 0] - np.einsum("gik,gik->gk", overlap, covariance @ overlap)
    log_step = np.array(
        [log_null[:, None] + _gain(score, information, each) for each in STEP_PRIOR]
    )

    top = log_step.max(axis=(0, 1))
    posterior = np.exp(log_step - top).sum(axis=0)
    log_any = top + np.log(posterior.sum(axis=0))
    posterior /= posterior.sum(axis=0)
    size = (posterior * score / information).sum(axis=0)
    variance = (posterior / information).sum(axis=0)
    log_ratio = log_any - np.logaddexp.reduce(log_null)
    # No spread between periods can add to what the counts alone would show.
    by_counts = [_gain(score[0] / ratio, information[0] / ratio, each) for each in STEP_PRIOR]
    most = np.maximum(np.logaddexp(*by_counts), 0)
    log_ratio = np.where(ratio > 1, np.minimum(log_ratio, most), log_ratio)
    return StepFits(series.period[1:], log_ratio, size, np.sqrt(variance))


def _gain(score: Floats, information: Floats, deviation: float) -> Floats:
    """What a step with this prior adds to the logarithm of the likelihood."""
    twice = score**2 / (information + deviation**-2) - np.log1p(information * deviation**2)
    gain: Floats = np.log(STEP_PRIOR[deviation]) + twice / 2
    return gain


def _from_each_on(values: Floats) -> Floats:
    """The sums from each period but the first to the last."""
    return values[..., :0:-1].cumsum(axis=-1)[..., ::-1]


def _unit_variances(series: PeriodSeries) -> tuple[float, Floats]:
    """One unit's variance over all periods; and for each step, what its variance is multiplied by.

    A few rare events make a mean far from normal. Where they become commoner, the pooled
    variance says too much and Wald's too little. The mean of the two comes near the exact test.
    """
    squares = series.n * series.variance
    n_after, after = _from_each_on(series.n), _from_each_on(squares)
    n_before, before = series.n.sum() - n_after, squares.sum() - after
    pooled = float((squares.sum() + PSEUDO_COUNT) / series.n.sum())
    wald = (before + PSEUDO_COUNT) / n_before**2 + (after + PSEUDO_COUNT) / n_after**2
    wald_over_pooled = wald / (pooled * (1 / n_before + 1 / n_after))
    return pooled, np.maximum((1 + wald_over_pooled) / 2, 1)
