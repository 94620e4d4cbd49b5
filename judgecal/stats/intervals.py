"""Confidence limits and p-values from a value and its variance, for numbers or arrays alike."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from judgecal.stats.arrays import Real
from judgecal.stats.variance import Variance

# merged from stats.intervals: Confidence limits and p-values from a value and its variance, for numbers or arrays alike.

Bounds = tuple[float, float]
Limits = tuple[Real, Real, Real, Real]
"""The value, its lower and upper limit, and its standard error."""

UNIT_RANGE, SIGNED_RANGE, DOUBLE_DIFFERENCE, UNBOUNDED = (
    (0.0, 1.0),
    (-1.0, 1.0),
    (-2.0, 2.0),
    (-100.0, 100.0),
)
EPSILON = 1e-12
NORMAL_DOF = 1e15
ROUNDING_DIGITS = 13
"""Values are rounded here, so that 30 thirtieths are exactly 1."""
FEW_EVENTS = 10


def t_quantile(confidence: float, dof: Real) -> Real:
    """The two-sided critical value of Student's t."""
    return special.stdtrit(np.minimum(dof, NORMAL_DOF), 0.5 + confidence / 2)


def _clip(value: Real, bounds: Bounds) -> Real:
    return np.minimum(np.maximum(value, bounds[0]), bounds[1])


def _rounded(value: Real) -> Real:
    return np.rint(value * 10.0**ROUNDING_DIGITS) / 10.0**ROUNDING_DIGITS + 0.0


def t_limits(value: Real, variance: Variance, confidence: float, bounds: Bounds) -> Limits:
    """The t interval of a difference, cut to the values that are possible.

    The bias bound adds as noise or at its worst, whichever gives the narrower interval.
    """
    t, error = t_quantile(confidence, variance.dof), np.sqrt(variance.floored)
    as_noise = t * np.hypot(error, variance.bias_bound)
    at_worst = t * error + variance.bias_bound
    half_width = np.minimum(as_noise, at_worst)
    value = _clip(_rounded(value), bounds)
    return value, _clip(value - half_width, bounds), _clip(value + half_width, bounds), error


def p_value(value: Real, variance: Variance) -> Real:
    """The two-sided p of zero: one minus the level at which `t_limits` just reach it."""
    size, error = np.abs(value), np.maximum(np.sqrt(variance.floored), EPSILON)
    as_noise = size / np.hypot(error, variance.bias_bound)
    at_worst = (size - variance.bias_bound) / error
    t = np.maximum(as_noise, at_worst)
    return 2 * special.stdtr(np.minimum(variance.dof, NORMAL_DOF), -t)


def proportion_limits(value: Real, variance: Variance, confidence: float, bounds: Bounds) -> Limits:
    """Wilson's interval at the effective sample size, for a value that may lie near a bound.

    This follows Korn and Graubard (1998). For a plain count it gives Wilson's interval.
    """
    floor, span = bounds[0], bounds[1] - bounds[0]
    share = _clip(_rounded((value - floor) / span), UNIT_RANGE)
    sampling, bias = variance.total / span**2, variance.bias_bound / span
    low, high = _effective_wilson(share, sampling + bias**2, variance.dof, confidence)
    if np.count_nonzero(bias):
        sure_low, sure_high = _effective_wilson(share, sampling, variance.dof, confidence)
        low, high = np.maximum(low, sure_low - bias), np.minimum(high, sure_high + bias)
        # Whatever is unknown may all go one way.
        low, high = (
            np.minimum(low, _clip(share - bias, UNIT_RANGE)),
            np.maximum(high, _clip(share + bias, UNIT_RANGE)),
        )
    error = np.sqrt(variance.total)
    return share * span + floor, low * span + floor, high * span + floor, error


def wilson_limits(share: Real, n: Real, z: Real) -> tuple[Real, Real]:
    """Wilson's (1927) score limits. Unlike scipy's, they take an effective, fractional `n`."""
    pull = z * z / n
    centre = (share + pull / 2) / (1 + pull)
    half_width = np.sqrt(pull * share * (1 - share) + pull * pull / 4) / (1 + pull)
    low = np.where(share <= 0, 0.0, centre - half_width)
    high = np.where(share >= 1, 1.0, centre + half_width)
    return low, high


def effective_sample_size(share: Real, variance: Real) -> Real:
    """The n at which a plain count, with half a pass and half a fail added, has this variance.

    It is the positive root of variance = p(1 − p) / n + (p² + (1 − p)²) / (2n²).
    """
    binomial = share * (1 - share)
    pseudo = (1 - 2 * binomial) / 2
    variance = np.maximum(variance, EPSILON**2)
    return (binomial + np.sqrt(binomial**2 + 4 * variance * pseudo)) / (2 * variance)


def _effective_wilson(
    share: Real, variance: Real, dof: Real, confidence: float
) -> tuple[Real, Real]:
    n = effective_sample_size(share, variance)
    few_units = t_quantile(confidence, dof) / t_quantile(confidence, np.maximum(n - 1, 1))
    z = special.ndtri(0.5 + confidence / 2) * np.maximum(few_units, 1.0)
    low, high = wilson_limits(share, n, z)

    # With only a few events, Wilson's limit on their side is too near (Brown, Cai and DasGupta,
    # 2001), so Jeffreys' limit takes over there.
    events = n * np.minimum(share, 1 - share)
    few = (events > 0) & (events < FEW_EVENTS)
    if not np.count_nonzero(few):
        return low, high
    events, n = np.where(few, events, 1.0), np.where(few, n, 2.0)
    jeffreys = special.betaincinv(events + 0.5, n - events + 0.5, special.ndtr(-z))
    low = np.where(few & (share < 0.5), np.minimum(low, jeffreys), low)
    high = np.where(few & (share >= 0.5), np.maximum(high, 1 - jeffreys), high)
    return low, high


# merged from stats.estimate: An estimate with its interval, and the interval for a plain proportion.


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
