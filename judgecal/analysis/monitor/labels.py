"""Labels over time: how they relate to the verdicts, and each period's corrected rate.

A period has few labels, so they are pooled over a span of periods in which the judge is taken to
err in the same way. Everything is computed from sums for each period, in which y is the label and
x the verdict, both from 0 to 1. A span is given by its `first` and `last` period.
"""

from typing import NamedTuple

import numpy as np

from judgecal.stats.arrays import Floats, Ints, divide, sum_by, unique_inverse
from judgecal.stats.changepoints import PeriodSeries
from judgecal.stats.intervals import (
    EPSILON,
    UNIT_RANGE,
    Estimate,
    critical_value,
    proportion_limits,
)
from judgecal.stats.variance import PSEUDO_COUNT, Variance, degrees_of_freedom

MIN_S_MINUS_F = 0.3
"""The floor on s − f in the test of fit, which divides by it and would magnify any noise."""
SLOPE_CONFIDENCE = 0.999
"""The confidence with which s − f must exceed zero before a corrected rate divides by it."""
SELECTION_Z_LIMIT = 4
"""Labels are not a random sample if their verdicts lie this many standard errors from the rest.
The limit is high because the test is repeated in every period."""
RESIDUAL_INFLATION = 2
"""Multiplies the verdicts' residual variance in the variance of s − f. The pooled figure is mostly
that of the commoner label, and the verdicts on the rarer one may vary more. It is too little where
one label is rare and the judge often errs on it: after a large change, intervals undercover."""
MIN_VARIANCE = 1e-9
"""A smaller variance is rounding error: the values are constant."""
MAX_VARIANCE = 0.25
"""The largest possible variance of a value from 0 to 1."""

LABELS_NOT_RANDOM = Estimate.undefined(
    "the labelled outputs are not a random sample, as their verdicts differ from the others"
)
NO_LABELS = Estimate.undefined("no output of these periods has a label")
NO_SLOPE = Estimate.undefined("the labels do not yet show how the verdicts follow them")


class JudgeFit(NamedTuple):
    """The two least-squares lines between labels and verdicts, over a span of periods.

    Attributes:
        n_effective: The effective number of labels.
        s_minus_f: The slope of the verdict on the label, which is Youden's J for pass/fail.
        label_slope: The slope of the label on the verdict.
        residual_variance: The variance of the labels about that line.
    """

    n_effective: float = 0.0
    s_minus_f: float = 0.0
    s_minus_f_variance: float = 0.0
    label_slope: float = 0.0
    residual_variance: float = 0.0


class LabelSums(NamedTuple):
    """For every period, the sums over its labelled outputs of y, x and their products.

    Attributes:
        n_effective: Kish's effective number of labels, which clusters make smaller than `n`.
    """

    n: Floats
    n_effective: Floats
    y: Floats
    x: Floats
    yy: Floats
    xy: Floats
    xx: Floats

    @classmethod
    def from_outputs(
        cls, period: Ints, cluster: Ints, y: Floats, x: Floats, n_periods: int
    ) -> "LabelSums":
        """From the period, cluster, label and verdict of each labelled output."""
        n = sum_by(period, np.ones(len(y)), n_periods)
        _, cell = unique_inverse(cluster * n_periods + period)
        cluster_size = np.bincount(cell)[cell].astype(float)
        n_effective = divide(n**2, sum_by(period, cluster_size, n_periods), 0)
        sums = (sum_by(period, term, n_periods) for term in (y, x, y * y, x * y, x * x))
        return cls(n, n_effective, *sums)

    def fit(self, first: int, last: int) -> JudgeFit:
        """The lines over a span of periods. Without labels, all of its figures are zero."""
        n, n_effective, y, x, yy, xy, xx = (float(sums[first : last + 1].sum()) for sums in self)
        if not n:
            return JudgeFit()
        label_variance = yy / n - (y / n) ** 2
        verdict_variance = xx / n - (x / n) ** 2
        covariance = xy / n - x * y / n**2
        s_minus_f = covariance / label_variance if label_variance > MIN_VARIANCE else 0.0
        label_slope = covariance / verdict_variance if verdict_variance > MIN_VARIANCE else 0.0

        # The floor of 1 / n allows for one error, where none was seen.
        verdict_residual = max(verdict_variance - s_minus_f * covariance, 1 / n)
        verdict_residual = min(RESIDUAL_INFLATION * verdict_residual, MAX_VARIANCE)
        return JudgeFit(
            n_effective=n_effective,
            s_minus_f=s_minus_f,
            s_minus_f_variance=verdict_residual / (n_effective * max(label_variance, MIN_VARIANCE)),
            label_slope=label_slope,
            residual_variance=max(label_variance - label_slope * covariance, 0.0),
        )

    def looks_random(self, measured: PeriodSeries, first: int, last: int) -> bool:
        """A z test of whether the labelled outputs have the same verdicts as all the traffic."""
        measured = measured.between(first, last)
        n, n_effective = self.n[measured.period], self.n_effective[measured.period]
        excess = self.x[measured.period].sum() - n @ measured.mean
        variance = divide(n**2 * measured.variance, n_effective, 0).sum()
        # One is added to the variance, so that a few rare verdicts are not taken for selection.
        return bool(abs(excess) <= SELECTION_Z_LIMIT * np.sqrt(variance + 1))

    def human_rate(self, measured: PeriodSeries, first: int, last: int) -> PeriodSeries:
        """Each period's rate by its own labels: a regression estimate on the measured rate."""
        slope = self.fit(first, last).label_slope
        return self._residuals(slope).between(first, last).plus(measured, slope)

    def misfit(self, measured: PeriodSeries, first: int, last: int) -> PeriodSeries:
        """`human_rate` less the measured rate over s − f.

        It stays level for as long as s and f do, however the product changes.
        """
        fit = self.fit(first, last)
        coefficient = fit.label_slope - 1 / max(fit.s_minus_f, MIN_S_MINUS_F)
        return self._residuals(fit.label_slope).between(first, last).plus(measured, coefficient)

    def _residuals(self, slope: float) -> PeriodSeries:
        """Each period's mean of y − slope × x. Its variance is about the mean up to then."""
        period = np.flatnonzero(self.n)
        n, n_effective, y, x, yy, xy, xx = (sums[period] for sums in self)
        total = y - slope * x
        mean, running_mean = total / n, total.cumsum() / n.cumsum()
        mean_square = (yy - 2 * slope * xy + slope * slope * xx) / n
        variance = mean_square - 2 * running_mean * mean + running_mean**2
        return PeriodSeries(period, mean, n_effective, np.maximum(variance, 0))

    def corrected_rates(
        self,
        measured: PeriodSeries,
        unscored_share: Floats,
        first: int,
        last: int,
        confidence: float,
    ) -> dict[int, Estimate]:
        """The corrected rate of each period of a span that has verdicts.

        It is the pooled estimate, or the mean of the period's own labels if that is more precise.
        The limits let each period's `unscored_share` go either way.
        """
        measured, fit = measured.between(first, last), self.fit(first, last)
        periods = measured.period.tolist()
        if not (fit.n_effective and periods):
            return dict.fromkeys(periods, NO_LABELS)
        if not self.looks_random(measured, first, last):
            return dict.fromkeys(periods, LABELS_NOT_RANDOM)

        rates = dict.fromkeys(periods, NO_SLOPE)
        own_labels = self._label_means(measured.period)
        rates |= period_rates(own_labels, confidence, unscored_share[own_labels.period])
        if fit.s_minus_f <= critical_value(SLOPE_CONFIDENCE) * fit.s_minus_f_variance**0.5:
            return rates

        rate, variance = self._pooled_rates(measured, fit)
        n = np.minimum(fit.n_effective, measured.n)
        pooled = _rate_intervals(rate, variance, n, unscored_share[periods], confidence)
        # A weak judge magnifies the noise of its verdicts, so a period's own labels may do better.
        label_variance = fit.residual_variance + fit.label_slope**2 * measured.variance
        is_more_precise = variance * self.n_effective[periods] <= label_variance
        for position in np.flatnonzero(is_more_precise).tolist():
            rates[periods[position]] = pooled[position]
        return rates

    def _label_means(self, periods: Ints) -> PeriodSeries:
        """The plain mean label in each of these periods that has labels."""
        period = periods[self.n[periods] > 0]
        mean = self.y[period] / self.n[period]
        variance = np.maximum(self.yy[period] / self.n[period] - mean**2, 0)
        return PeriodSeries(period, mean, self.n_effective[period], variance)

    def _pooled_rates(self, measured: PeriodSeries, fit: JudgeFit) -> tuple[Floats, Floats]:
        """Each period's rate from the labels of the whole span, and its delta-method variance.

        It is the span's regression estimate, plus the period's departure from the span's measured
        rate divided by s − f (Rogan and Gladen, 1978).
        """
        n, y, x = self.n[measured.period], self.y[measured.period], self.x[measured.period]
        slope, s_minus_f = fit.label_slope, fit.s_minus_f
        label_share = n / n.sum()
        span_measured = label_share @ measured.mean
        span_rate = (y.sum() - slope * x.sum()) / n.sum() + slope * span_measured
        departure = measured.mean - span_measured
        rate = span_rate + departure / s_minus_f

        from_labels = (
            fit.residual_variance / fit.n_effective + 2 * PSEUDO_COUNT / fit.n_effective**2
        )
        # Every period's measured rate enters through the span's, and a period's own enters again.
        measured_variance = measured.variance / measured.n
        through_span = label_share * (slope - 1 / s_minus_f)
        from_verdicts = through_span**2 @ measured_variance
        from_verdicts += measured_variance * (1 / s_minus_f**2 + 2 * through_span / s_minus_f)
        from_slope = (departure / s_minus_f**2) ** 2 * fit.s_minus_f_variance
        return rate, from_labels + from_verdicts + from_slope


def period_rates(
    series: PeriodSeries, confidence: float, unscored_share: Floats | float = 0
) -> dict[int, Estimate]:
    """Each period's mean, with Wilson's interval at its effective sample size."""
    pseudo_variance = PSEUDO_COUNT * (series.mean**2 + (1 - series.mean) ** 2) / series.n
    variance = (series.variance + pseudo_variance) / series.n
    unscored_share = np.full(len(series), unscored_share)
    estimates = _rate_intervals(series.mean, variance, series.n, unscored_share, confidence)
    return dict(zip(series.period.tolist(), estimates, strict=True))


def _rate_intervals(
    scored_rate: Floats, variance: Floats, n: Floats, unscored_share: Floats, confidence: float
) -> list[Estimate]:
    """Rates over all outputs from those over the scored ones, with Manski's bounds on the rest."""
    scored_share = 1 - unscored_share
    rate = np.clip(scored_rate, 0, 1) * scored_share + unscored_share / 2
    variance = variance * scored_share**2 + EPSILON
    dof = np.array([degrees_of_freedom(size) for size in n.tolist()])
    uncertainty = Variance(variance, variance, dof, bias_bound=unscored_share / 2)
    limits = proportion_limits(rate, uncertainty, confidence, UNIT_RANGE)
    rows = zip(*(column.tolist() for column in limits), strict=True)
    return [Estimate(value, low, high, se=se) for value, low, high, se in rows]
