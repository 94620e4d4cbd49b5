"""An estimate with its interval, and the interval for a plain proportion."""

import math
from dataclasses import dataclass

from judgecal.stats.intervals import t_quantile, wilson_limits


@dataclass(frozen=True)
class Estimate:
    """A value, its confidence limits and its standard error `se`. `reason` explains a `None`.

    Quote the limits. They allow for skew, for few labels and for what no label speaks for, so
    they are not value ± 1.96 × `se`.
    """

    value: float | None
    low: float | None = None
    high: float | None = None
    reason: str | None = None
    se: float | None = None

    @classmethod
    def undefined(cls, reason: str) -> "Estimate":
        """An estimate that the data cannot give."""
        return cls(None, reason=reason)

    @classmethod
    def reported(cls, value: float, low: float, high: float, confidence: float) -> "Estimate":
        """An estimate of which only the limits were given, with the error that they imply."""
        return cls(value, low, high, se=(high - low) / (2 * critical_value(confidence)))

    @property
    def side(self) -> int:
        """1 if the interval lies above zero, −1 if it lies below, and otherwise 0."""
        if self.above(0):
            return 1
        return -1 if self.below(0) else 0

    @property
    def limits(self) -> tuple[float, float]:
        """The interval, which is endless where it is undefined."""
        return (
            -math.inf if self.low is None else self.low,
            math.inf if self.high is None else self.high,
        )

    @property
    def width(self) -> float:
        """The distance between the limits."""
        low, high = self.limits
        return high - low

    def above(self, limit: float) -> bool:
        """Whether the whole interval lies above `limit`."""
        return self.low is not None and self.low > limit

    def below(self, limit: float) -> bool:
        """Whether the whole interval lies below `limit`."""
        return self.high is not None and self.high < limit

    def within(self, size: float) -> bool:
        """Whether the whole interval lies within ±`size`."""
        return self.above(-size) and self.below(size)

    def scaled(self, factor: float, shift: float = 0.0) -> "Estimate":
        """The estimate of `factor` × this + `shift`."""
        value, low, high = (
            None if x is None else x * factor + shift for x in (self.value, self.low, self.high)
        )
        if factor < 0:
            low, high = high, low
        se = None if self.se is None else self.se * abs(factor)
        return Estimate(value, low, high, self.reason, se)

    def with_limits(self, low: float, high: float) -> "Estimate":
        """The same value and standard error, with another interval."""
        return Estimate(self.value, low, high, se=self.se)


def critical_value(confidence: float, dof: float = math.inf) -> float:
    """The two-sided critical value of Student's t, or of the normal when `dof` is infinite."""
    return float(t_quantile(confidence, dof))


def bonferroni_level(confidence: float, claims: int) -> float:
    """Bonferroni's level for each of `claims` intervals, so that all hold at `confidence`."""
    return 1 - (1 - confidence) / max(claims, 1)


def proportion_interval(passes: float, n: float, confidence: float) -> Estimate:
    """A proportion of independent trials, with Wilson's interval.

    Its standard error counts half a pass and half a fail more, so that it is never zero.
    """
    low, high = wilson_limits(passes / n, n, critical_value(confidence))
    padded = (passes + 0.5) / (n + 1)
    return Estimate(passes / n, float(low), float(high), se=math.sqrt(padded * (1 - padded) / n))
