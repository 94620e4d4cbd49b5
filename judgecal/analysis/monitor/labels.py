"""The labels of each period beside their verdicts: how the judge errs, and the corrected rates."""

from itertools import compress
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
"""A weaker s − f is taken as this in the test of fit, which would otherwise magnify any noise."""
SLOPE_CONFIDENCE = 0.999
"""How sure it must be that s − f is above zero, before anything is divided by it."""
SELECTION_Z_LIMIT = 4
"""Labels were picked if their verdicts lie this many standard errors from the others."""
NO_VARIATION = 1e-9
MAX_VARIANCE = 0.25
"""The largest variance of a value from 0 to 1."""
LABELS_NOT_RANDOM = (
    "the labelled outputs are no random sample, as their verdicts differ from the others"
)
NO_LABELS = "no output of these periods has a label"
NO_SLOPE = "the labels do not show yet how the verdicts follow them"


class JudgeFit(NamedTuple):
    """How verdicts and labels go together, over some periods.

    Attributes:
        n: The effective number of labels.
        s_minus_f: The slope of the verdict on the label, with the variance `its_variance`.
        on_verdict: The slope of the label on the verdict, which leaves the variance `left`.
    """

    n: float
    s_minus_f: float
    its_variance: float
    on_verdict: float
    left: float


class LabelSums(NamedTuple):
    """For every period, sums over its labelled outputs: of labels y, verdicts x and their products.

    Attributes:
        n_units: Their effective number, which clusters make smaller than `n`.
    """

    n: Floats
    n_units: Floats
    y: Floats
    x: Floats
    yy: Floats
    xy: Floats
    xx: Floats

    @classmethod
    def of(cls, period: Ints, unit: Ints, y: Floats, x: Floats, n_periods: int) -> "LabelSums":
        """From every labelled output."""
        n = sum_by(period, np.ones(len(y)), n_periods)
        sums = (sum_by(period, term, n_periods) for term in (y, x, y * y, x * y, x * x))
        cell = unique_inverse(unit * n_periods + period)[1]
        squares = sum_by(period, np.bincount(cell)[cell].astype(float), n_periods)
        return cls(n, divide(n**2, squares, 0), *sums)

    def line(self, first: int, last: int) -> JudgeFit | None:
        """The line of these periods and those between them, if they have labels."""
        n, n_units, y, x, yy, xy, xx = (float(each[first : last + 1].sum()) for each in self)
        if not n:
            return None
        of_y = yy / n - (y / n) ** 2
        of_x = xx / n - (x / n) ** 2
        both = xy / n - x * y / n**2
        slope = both / of_y if of_y > NO_VARIATION else 0.0
        reverse = both / of_x if of_x > NO_VARIATION else 0.0
        # The rarer label's verdicts may vary as much as any can.
        about_the_line = min(2 * max(of_x - slope * both, 1 / n), MAX_VARIANCE)
        its_variance = about_the_line / (n_units * max(of_y, NO_VARIATION))
        return JudgeFit(n_units, slope, its_variance, reverse, max(of_y - reverse * both, 0.0))

    def looks_random(self, measured: PeriodSeries, first: int, last: int) -> bool:
        """Whether the verdicts on these periods' labelled outputs are like those on the others."""
        measured = measured.between(first, last)
        n, n_units, x = (each[measured.period] for each in (self.n, self.n_units, self.x))
        variance = (n**2 * measured.variance) @ divide(np.ones(len(n)), n_units, 0)
        return bool(abs(x.sum() - n @ measured.mean) <= SELECTION_Z_LIMIT * np.sqrt(variance + 1))

    def residuals(self, line: JudgeFit) -> PeriodSeries:
        """The label less what the verdict says of it. Variances are about the mean so far."""
        period, c = np.flatnonzero(self.n), line.on_verdict
        n, n_units, y, x, yy, xy, xx = (each[period] for each in self)
        mean, centre = (y - c * x) / n, (y - c * x).cumsum() / n.cumsum()
        squares = (yy - 2 * c * xy + c * c * xx) / n - 2 * centre * mean + centre**2
        return PeriodSeries(period, mean, n_units, np.maximum(squares, 0))

    def peoples_rate(
        self, measured: PeriodSeries, first: int, last: int, *, beyond_judge: bool
    ) -> PeriodSeries:
        """Each period's rate by its own labels. `beyond_judge` takes off what the verdicts imply.

        That leaves a figure which stays level as long as s and f do, however the product changes.
        """
        line = self.line(first, last) or JudgeFit(0, 0, 0, 0, 0)
        implied = 1 / max(line.s_minus_f, MIN_S_MINUS_F) if beyond_judge else 0
        residuals = self.residuals(line).between(first, last)
        return residuals.plus(measured, line.on_verdict - implied)

    def corrected(
        self, measured: PeriodSeries, unscored: Floats, first: int, last: int, confidence: float
    ) -> dict[int, Estimate]:
        """Each period's rate, if the judge erred alike in all of these periods.

        It is the labels' rate over all of them, moved by the period's verdicts over s − f. The
        share `unscored` of each period may go either way.
        """
        measured, line = measured.between(first, last), self.line(first, last)
        periods = measured.period.tolist()
        if line is None or not periods:
            return dict.fromkeys(periods, Estimate.undefined(NO_LABELS))
        if not self.looks_random(measured, first, last):
            return dict.fromkeys(periods, Estimate.undefined(LABELS_NOT_RANDOM))
        alone = self._each_by_itself(measured, unscored, confidence)
        if line.s_minus_f <= critical_value(SLOPE_CONFIDENCE) * line.its_variance**0.5:
            return alone
        n, y, x = (each[measured.period] for each in (self.n, self.y, self.x))
        share, slope, c = n / n.sum(), line.s_minus_f, line.on_verdict
        usual = share @ measured.mean
        rate = (y.sum() - c * x.sum()) / n.sum() + c * usual + (measured.mean - usual) / slope

        of_verdicts, pull = measured.variance / measured.n, share * (c - 1 / slope)
        variance = line.left / line.n + 2 * PSEUDO_COUNT / line.n**2
        variance += of_verdicts * (1 / slope**2 + 2 * pull / slope) + pull**2 @ of_verdicts
        variance += ((measured.mean - usual) / slope**2) ** 2 * line.its_variance
        found = rates(rate, variance, np.minimum(line.n, measured.n), unscored[periods], confidence)
        # A weak judge magnifies the noise of its verdicts, and a period's own labels may do better.
        of_a_label = line.left + c**2 * measured.variance
        is_better = (variance * self.n_units[measured.period] <= of_a_label).tolist()
        return alone | dict(compress(zip(periods, found, strict=True), is_better))

    def _each_by_itself(
        self, measured: PeriodSeries, unscored: Floats, confidence: float
    ) -> dict[int, Estimate]:
        """The plain mean of each period's own labels."""
        period = measured.period[self.n[measured.period] > 0]
        mean, n = self.y[period] / self.n[period], self.n_units[period]
        variance = np.maximum(self.yy[period] / self.n[period] - mean**2, 0)
        found = plain_rates(PeriodSeries(period, mean, n, variance), confidence, unscored[period])
        return dict.fromkeys(measured.period.tolist(), Estimate.undefined(NO_SLOPE)) | found


def plain_rates(
    series: PeriodSeries, confidence: float, unknown: Floats | float = 0
) -> dict[int, Estimate]:
    """Each period's mean. A count of independent rows gets Wilson's interval."""
    pseudo = PSEUDO_COUNT * (series.mean**2 + (1 - series.mean) ** 2) / series.n
    variance = (series.variance + pseudo) / series.n
    found = rates(series.mean, variance, series.n, np.full(len(series), unknown), confidence)
    return dict(zip(series.period.tolist(), found, strict=True))


def rates(
    value: Floats, variance: Floats, n: Floats, unknown: Floats, confidence: float
) -> list[Estimate]:
    """Intervals for rates of which a share is `unknown`."""
    variance = variance * (1 - unknown) ** 2 + EPSILON
    dof = np.array(list(map(degrees_of_freedom, n.tolist())))
    whole = np.clip(value, 0, 1) * (1 - unknown) + unknown / 2
    limits = proportion_limits(
        whole, Variance(variance, variance, dof, unknown / 2), confidence, UNIT_RANGE
    )
    columns = (column.tolist() for column in limits)
    return [Estimate(v, low, high, se=se) for v, low, high, se in zip(*columns, strict=True)]
