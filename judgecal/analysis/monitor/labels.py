"""Labels over time: how they relate to the verdicts, and each period's corrected rate.

A period has few labels, so they are pooled over a span of periods in which the judge is taken to
err in the same way. Everything is computed from sums for each period, in which y is the label and
x the verdict, both from 0 to 1. A span is given by its `first` and `last` period.

A period's corrected rate is the span's, plus (its measured rate − the span's) / (s − f). So it lags
a change in the judge's errors until an alarm ends the span.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.special

from judgecal.stats.arrays import Floats, Ints, divide, sum_by, unique_inverse
from judgecal.stats.changepoints import PeriodSeries
from judgecal.stats.intervals import (
    EPSILON,
    UNIT_RANGE,
    Estimate,
    critical_value,
    effective_sample_size,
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
that of the commoner label, and the verdicts on the rarer one may vary more. It only helps to choose
between the pooled estimate and a period's own labels: the limits of neither use it."""
MIN_VARIANCE = 1e-9
"""A smaller variance is rounding error: the values are constant."""
MAX_VARIANCE = 0.25
"""The largest possible variance of a value from 0 to 1."""
ONE, Y, X = range(3)
"""The positions of 1, y and x among the `_terms`."""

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
        s_minus_f_variance: A rough variance of it, to decide whether to divide by it.
        label_slope: The slope of the label on the verdict.
        residual_variance: The variance of the labels about that line.
    """

    n_effective: float = 0.0
    s_minus_f: float = 0.0
    s_minus_f_variance: float = 0.0
    label_slope: float = 0.0
    residual_variance: float = 0.0


class LabelSums(NamedTuple):
    """For every period, the weighted sums over its labelled outputs of 1, y, x and their products.

    Attributes:
        n_labelled: The number of labels. It is `n` unless they have weights.
        n_effective: Kish's effective number of labels, which clusters make smaller than `n`.
        products: The sums of the products of each two `_terms`, as a matrix for each period.
    """

    n: Floats
    n_effective: Floats
    y: Floats
    x: Floats
    yy: Floats
    xy: Floats
    xx: Floats
    products: Floats
    n_labelled: Floats

    @classmethod
    def from_outputs(
        cls,
        period: Ints,
        cluster: Ints,
        y: Floats,
        x: Floats,
        n_periods: int,
        weight: Floats | None = None,
    ) -> "LabelSums":
        """From the period, cluster, label, verdict and weight (about 1) of each labelled output."""
        weight = np.ones(len(y)) if weight is None else weight
        n_labelled = sum_by(period, np.ones(len(y)), n_periods)
        n = sum_by(period, weight, n_periods)
        _, cell = unique_inverse(cluster * n_periods + period)
        cluster_size = sum_by(cell, weight)[cell]
        n_effective = divide(n**2, sum_by(period, weight * cluster_size, n_periods), 0)
        terms = _terms(y, x)
        weighted = weight * terms
        products = np.array([[sum_by(period, a * b, n_periods) for a in weighted] for b in terms]).T
        sums = (products[:, i, j] for i, j in ((ONE, Y), (ONE, X), (Y, Y), (X, Y), (X, X)))
        return cls._make((n, n_effective, *sums, products, n_labelled))

    @property
    def _totals(self) -> tuple[Floats, ...]:
        return self.n, self.n_effective, self.y, self.x, self.yy, self.xy, self.xx

    def fit(self, first: int, last: int) -> JudgeFit:
        """The lines over a span of periods. Without labels, all of its figures are zero."""
        span = slice(first, last + 1)
        n, n_effective, y, x, yy, xy, xx = (float(sums[span].sum()) for sums in self._totals)
        if not n:
            return JudgeFit()
        if not np.array_equal(self.n, self.n_labelled):  # Weights vary between periods too.
            n_effective = n**2 / float(divide(self.n**2, self.n_effective, 0)[span].sum())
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

    def misfit(
        self, measured: PeriodSeries, first: int, last: int, fit: JudgeFit | None = None
    ) -> PeriodSeries:
        """`human_rate` less the measured rate over s − f.

        It stays level for as long as s and f do, however the product changes. They are the
        span's own, unless a `fit` is given.
        """
        fit = fit or self.fit(first, last)
        coefficient = fit.label_slope - 1 / max(fit.s_minus_f, MIN_S_MINUS_F)
        return self._residuals(fit.label_slope).between(first, last).plus(measured, coefficient)

    def _residuals(self, slope: float) -> PeriodSeries:
        """Each period's mean of y − slope × x. Its variance is about the mean up to then."""
        period = np.flatnonzero(self.n)
        n, n_effective, y, x, yy, xy, xx = (sums[period] for sums in self._totals)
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
        rates |= _own_label_rates(own_labels, unscored_share[own_labels.period], confidence)
        if fit.s_minus_f <= critical_value(SLOPE_CONFIDENCE) * fit.s_minus_f_variance**0.5:
            return rates

        rate, rough_variance = self._pooled_rates(measured, fit)
        pooled = self._pooled_intervals(rate, measured, fit, unscored_share[periods], confidence)
        # A weak judge magnifies the noise of its verdicts, so a period's own labels may do better.
        label_variance = fit.residual_variance + fit.label_slope**2 * measured.variance
        is_more_precise = rough_variance * self.n_effective[periods] <= label_variance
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
        """Each period's rate from the labels of the whole span, and a rough variance.

        It is the span's regression estimate, plus the period's departure from the span's measured
        rate divided by s − f (Rogan and Gladen, 1978). The variance leaves out the covariance of
        those two parts, and serves only to compare the estimate with the period's own labels.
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
        from_verdicts = _variance_from_verdicts(measured, label_share, slope, s_minus_f)
        from_slope = (departure / s_minus_f**2) ** 2 * fit.s_minus_f_variance
        return rate, from_labels + from_verdicts + from_slope

    def _pooled_intervals(
        self,
        rate: Floats,
        measured: PeriodSeries,
        fit: JudgeFit,
        unscored_share: Floats,
        confidence: float,
    ) -> list[Estimate]:
        """Limits for the `_pooled_rates`: on each side, the wider of Wilson's and Fieller's.

        Wilson's allow for the skew of a rate near 0 or 1, and Fieller's (1954) for that of a ratio
        to s − f. Both use the full delta-method variance.
        """
        n_labels = self.n[measured.period]
        label_share = n_labels / n_labels.sum()
        span_measured = label_share @ measured.mean
        products = self.products[measured.period].sum(axis=0) * fit.n_effective / n_labels.sum()
        span_rate, s_minus_f, covariance = _linearise(_add_pseudo_counts(products), span_measured)

        # The rate is span_rate + shift. The error of s − f is taken relative to its size.
        shift = (measured.mean - span_measured) / s_minus_f
        relative_variance = covariance[1, 1] / s_minus_f**2
        relative_covariance = covariance[0, 1] / s_minus_f
        variance = covariance[0, 0] - 2 * shift * relative_covariance + shift**2 * relative_variance
        variance += _variance_from_verdicts(measured, label_share, fit.label_slope, fit.s_minus_f)
        n = np.minimum(fit.n_effective, measured.n)
        wilson = _rate_intervals(rate, variance, n, unscored_share, confidence)

        # Fieller's limits lie at the distances d from the estimate that solve
        # d² = z² × (variance + 2 × d × skew + d² × relative_variance).
        z_squared = critical_value(confidence) ** 2
        leading = 1 - z_squared * relative_variance
        if leading <= 0:  # s − f may be zero, so that any rate fits.
            return [replace(estimate, low=0.0, high=1.0) for estimate in wilson]
        skew = shift * relative_variance - relative_covariance
        centre = span_rate + shift + z_squared * skew / leading
        half_width = np.sqrt((z_squared * skew) ** 2 + leading * z_squared * variance) / leading
        return _widen(wilson, centre - half_width, centre + half_width, unscored_share)


def _terms(y: Floats, x: Floats) -> Floats:
    """The rows 1, y, x, y² and xy. A label's influence on either line is a combination of them."""
    return np.array([np.ones(len(y)), y, x, y * y, x * y])


def _add_pseudo_counts(products: Floats) -> Floats:
    """Add a part of a low and of a high label, each with a verdict of 0 and with one of 1.

    This allows for errors that few labels did not show (after Lang and Reiczigel, 2014). The two
    labels are the means of y weighted by 1 − y and by y, which for pass/fail are 0 and 1. On a
    scale, labels at its very ends would outweigh the real ones in the slope.
    """
    n, y, yy = products[ONE, ONE], products[ONE, Y], products[Y, Y]
    low, high = (y - yy) / (n - y), yy / y
    terms = _terms(np.array([low, low, high, high]), np.array([0.0, 1.0, 0.0, 1.0]))
    return products + PSEUDO_COUNT * terms @ terms.T


def _linearise(products: Floats, span_measured: float) -> tuple[float, float, Floats]:
    """A span's regression estimate, its s − f, and their sandwich covariance matrix."""
    n = products[ONE, ONE]
    means = products[ONE] / n
    moments = products / n - np.outer(means, means)
    y, x = means[Y], means[X]
    slope, s_minus_f = moments[X, Y] / moments[X, X], moments[X, Y] / moments[Y, Y]
    f = x - s_minus_f * y

    # As coefficients of the terms: the label's residual, and the verdict's times its leverage.
    on_rate = np.array([slope * x - y, 1, -slope, 0, 0])
    on_s_minus_f = np.array([y * f, y * s_minus_f - f, -y, -s_minus_f, 1]) / moments[Y, Y]
    influence = np.array([on_rate, on_s_minus_f]) / n
    return y + slope * (span_measured - x), s_minus_f, influence @ products @ influence.T


def _variance_from_verdicts(
    measured: PeriodSeries, label_share: Floats, slope: float, s_minus_f: float
) -> Floats:
    """The variance that the measured rates bring to each period's pooled rate."""
    # Every period's measured rate enters through the span's, and a period's own enters again.
    variance = measured.variance / measured.n
    through_span = label_share * (slope - 1 / s_minus_f)
    own: Floats = variance * (1 / s_minus_f**2 + 2 * through_span / s_minus_f)
    return own + float(through_span**2 @ variance)


def period_rates(series: PeriodSeries, confidence: float) -> dict[int, Estimate]:
    """Each period's mean, with Wilson's interval at its effective sample size."""
    variance, unscored_share = _variance_of_mean(series), np.zeros(len(series))
    estimates = _rate_intervals(series.mean, variance, series.n, unscored_share, confidence)
    return dict(zip(series.period.tolist(), estimates, strict=True))


def _own_label_rates(
    labels: PeriodSeries, unscored_share: Floats, confidence: float
) -> dict[int, Estimate]:
    """Each period's mean label, with limits at least as wide as Clopper and Pearson's.

    They are taken at the effective sample size (Korn and Graubard, 1998). Wilson's alone cover as
    little as 90% of the time with a handful of labels.
    """
    variance = _variance_of_mean(labels)
    wilson = _rate_intervals(labels.mean, variance, labels.n, unscored_share, confidence)
    n, tail = effective_sample_size(labels.mean, variance), (1 - confidence) / 2
    passes, fails = n * labels.mean, n * (1 - labels.mean)
    low = scipy.special.betaincinv(np.maximum(passes, EPSILON), fails + 1, tail)
    high = 1 - scipy.special.betaincinv(np.maximum(fails, EPSILON), passes + 1, tail)
    return dict(zip(labels.period.tolist(), _widen(wilson, low, high, unscored_share), strict=True))


def _variance_of_mean(series: PeriodSeries) -> Floats:
    """The variance of each period's mean, with pseudo-counts."""
    pseudo_variance = PSEUDO_COUNT * (series.mean**2 + (1 - series.mean) ** 2) / series.n
    return (series.variance + pseudo_variance) / series.n


def _widen(
    estimates: list[Estimate], low: Floats, high: Floats, unscored_share: Floats
) -> list[Estimate]:
    """Widen each interval to hold these limits, which are on the rate of the scored outputs."""
    low = np.clip(low, 0, 1) * (1 - unscored_share)
    high = 1 - (1 - np.clip(high, 0, 1)) * (1 - unscored_share)
    return [
        replace(estimate, low=min(estimate.limits[0], lower), high=max(estimate.limits[1], upper))
        for estimate, lower, upper in zip(estimates, low.tolist(), high.tolist(), strict=True)
    ]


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
