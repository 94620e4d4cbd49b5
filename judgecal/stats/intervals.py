"""Confidence intervals from a value and its variance.

There are two: Wilson's interval at the effective sample size for proportions, and Student's t for
everything else. Both add the bias bound to each limit, so that they hold whatever the rows that the
sample does not cover may be (Manski, 1989).

An `Estimand` names the interval that a kind of quantity gets, and `Estimate` holds the result. The
functions that return limits take numbers or arrays alike.

The aim is that 95% intervals cover at least 93% of the time in benchmarks/coverage.py. These cases
are known to fall short:

- s from one or two labelled passes, or f from as few fails: about 90%.
- s − f for a judge that passes nearly everything, with no label among its fails: 84% at worst,
  since the bias bound on a ratio is a first-order one.
- A rate from 40 very unequal clusters, or from 25 labels and a useless judge: 92% at worst.
- A count of under one expected event: down to 90%, as for any interval that is not exact.

These alternatives were tried on equal draws in 120 or more simulated settings, and are not used:

- The bias bound added in squares. Under 0.5% narrower on average, but a one-sided limit can then
  fail 4.6% of the time and not 2.5%.
- Jeffreys' limit up to ten events. Up to 2% wider, and no more settings meet the aim.
- Wilson's interval with t for z. 4% wider, and a plain count gets another interval than Wilson's.
- The t interval for proportions. s and f miss the aim in four times as many settings.
"""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import scipy  # Its submodules load on first use, so a command with no interval skips them.

from judgecal.stats.arrays import Real
from judgecal.stats.variance import PSEUDO_COUNT, Variance, degrees_of_freedom

EPSILON = 1e-12
NORMAL_DOF = 1e15
"""Stands in for infinite degrees of freedom, which scipy's t functions do not all accept."""
ROUNDING_DIGITS = 13
"""Values are rounded to this many decimals, so that 30 thirtieths are exactly 1."""
FEW_EVENTS = 5
"""With fewer passes or fails than this, Jeffreys' limit replaces Wilson's on their side.

From 5 events on, a 95% Wilson interval for a rare event covers at least 93% of the time. Brown, Cai
and DasGupta (2001) compare the two.
"""

Bounds = tuple[float, float]
UNIT_RANGE: Bounds = (0.0, 1.0)
SIGNED_RANGE: Bounds = (-1.0, 1.0)


class Estimand(NamedTuple):
    """A kind of quantity: the values that it can take, and the interval that it gets."""

    bounds: Bounds
    method: Literal["wilson", "t"]
    is_ratio: bool = False
    """Whether it is a ratio of post-stratified means. See `Statistic.confidence_interval`."""


PROPORTION = Estimand(UNIT_RANGE, "wilson")
"""A pass rate, a share, or a mean score from 0 to 1."""
CONDITIONAL_PROPORTION = Estimand(UNIT_RANGE, "wilson", is_ratio=True)
"""A proportion among the outputs with a given label: s or f."""
COEFFICIENT = Estimand(SIGNED_RANGE, "wilson")
"""Kappa, alpha, a rank correlation or s − f, which are skewed near 1 as a proportion is."""
RESCALED_PROPORTION = Estimand(UNIT_RANGE, "t")
"""A rate found by dividing by s − f, which is not skewed as a count is."""
DIFFERENCE = Estimand(SIGNED_RANGE, "t")
"""A difference of two proportions, such as a gap."""
DOUBLE_DIFFERENCE = Estimand((-2.0, 2.0), "t")
"""A difference of two gaps, such as the tilt."""
UNBOUNDED = Estimand((-100.0, 100.0), "t")
"""A slope. The bounds only keep its limits finite."""


@dataclass(frozen=True)
class Estimate:
    """A value, its confidence limits and its standard error `se`. `reason` explains a `None`.

    Quote the limits. They allow for skew, for few labels and for outputs that the sample does not
    cover, so they are not value ± 1.96 × `se`.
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
        """An estimate from published limits, with the standard error that they imply."""
        return cls(value, low, high, se=(high - low) / (2 * critical_value(confidence)))

    def __bool__(self) -> bool:
        raise TypeError(
            "Estimate has no truth value. Test its interval, as in `estimate.above(0.8)`, or "
            "whether it is defined, with `estimate.value is not None`."
        )

    @property
    def side(self) -> int:
        """1 if the interval lies above zero, −1 if it lies below, and otherwise 0."""
        if self.above(0):
            return 1
        return -1 if self.below(0) else 0

    @property
    def limits(self) -> tuple[float, float]:
        """The lower and upper limit. An undefined one is infinite."""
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


class Limits(NamedTuple):
    """The numeric fields of one estimate, or arrays of them for many."""

    value: Real
    low: Real
    high: Real
    se: Real


def confidence_limits(
    value: Real, variance: Variance, confidence: float, estimand: Estimand
) -> Limits:
    """The two-sided interval that this kind of quantity gets."""
    if estimand.method == "wilson":
        return proportion_limits(value, variance, confidence, estimand.bounds)
    return t_limits(value, variance, confidence, estimand.bounds)


def t_limits(value: Real, variance: Variance, confidence: float, bounds: Bounds) -> Limits:
    """value ± (t·se + B), cut to the values that are possible."""
    t, se = t_quantile(confidence, variance.dof), np.sqrt(variance.floored)
    half_width = t * se + variance.bias_bound
    value = _clip(_rounded(value), bounds)
    return Limits(value, _clip(value - half_width, bounds), _clip(value + half_width, bounds), se)


def p_value(value: Real, variance: Variance) -> Real:
    """The two-sided p-value of zero: one minus the level at which `t_limits` just reach it."""
    se = np.maximum(np.sqrt(variance.floored), EPSILON)
    t = np.maximum(np.abs(value) - variance.bias_bound, 0) / se
    return 2 * scipy.special.stdtr(np.minimum(variance.dof, NORMAL_DOF), -t)


def proportion_interval(passes: float, n: float, confidence: float) -> Estimate:
    """The proportion of `n` independent trials that passed, with its interval.

    It equals the `PROPORTION` interval of a mean of `n` rows, each of them 0 or 1.
    """
    share = passes / n
    total = share * (1 - share) / n + PSEUDO_COUNT * (share**2 + (1 - share) ** 2) / n**2
    variance = Variance(total, total, degrees_of_freedom(n), bias_bound=0.0)
    _, low, high, se = map(float, proportion_limits(share, variance, confidence, UNIT_RANGE))
    return Estimate(share, low, high, se=se)


def proportion_limits(value: Real, variance: Variance, confidence: float, bounds: Bounds) -> Limits:
    """Wilson's interval at the effective sample size (Korn and Graubard, 1998).

    A value between other `bounds` is put on 0 to 1 for the purpose.
    """
    lowest, span = bounds[0], bounds[1] - bounds[0]
    share = _clip(_rounded((value - lowest) / span), UNIT_RANGE)
    low, high = _effective_wilson_limits(share, variance.total / span**2, variance.dof, confidence)
    bias_bound = variance.bias_bound / span
    low, high = _clip(low - bias_bound, UNIT_RANGE), _clip(high + bias_bound, UNIT_RANGE)
    se = np.sqrt(variance.total)
    return Limits(share * span + lowest, low * span + lowest, high * span + lowest, se)


def _effective_wilson_limits(
    share: Real, variance: Real, dof: Real, confidence: float
) -> tuple[Real, Real]:
    """Wilson's limits for a share with this variance, or Jeffreys' on the side of few events."""
    n = effective_sample_size(share, variance)
    z = scipy.special.ndtri(0.5 + confidence / 2) * _t_ratio(confidence, dof, n)
    low, high = wilson_limits(share, n, z)

    # With only a few events, Wilson's limit on their side lies too close to the estimate (Brown,
    # Cai and DasGupta, 2001).
    events = n * np.minimum(share, 1 - share)
    few = (events > 0) & (np.round(events, 6) < FEW_EVENTS)
    if not np.count_nonzero(few):
        return low, high
    events, n = np.where(few, events, 1.0), np.where(few, n, 2.0)  # The fill-ins are never used.
    jeffreys = scipy.special.betaincinv(events + 0.5, n - events + 0.5, scipy.special.ndtr(-z))
    low = np.where(few & (share <= 0.5), np.minimum(low, jeffreys), low)
    high = np.where(few & (share >= 0.5), np.maximum(high, 1 - jeffreys), high)
    return low, high


def _t_ratio(confidence: float, dof: Real, n: Real) -> Real:
    """Korn and Graubard's allowance for a variance from fewer units than `n` trials would be."""
    ratio = t_quantile(confidence, dof) / t_quantile(confidence, np.maximum(n - 1, 1))
    return np.maximum(ratio, 1.0)


def effective_sample_size(share: Real, variance: Real) -> Real:
    """The number of independent trials whose proportion, with pseudo-counts, has this variance.

    It is the positive root n of: variance = p(1 − p) / n + (p² + (1 − p)²) / (2n²).
    """
    binomial = share * (1 - share)
    pseudo = PSEUDO_COUNT * (1 - 2 * binomial)
    variance = np.maximum(variance, EPSILON**2)
    return (binomial + np.sqrt(binomial**2 + 4 * variance * pseudo)) / (2 * variance)


def wilson_limits(share: Real, n: Real, z: Real) -> tuple[Real, Real]:
    """Wilson's (1927) score limits. Unlike scipy's, they take a fractional `n`."""
    shrinkage = z * z / n
    centre = (share + shrinkage / 2) / (1 + shrinkage)
    half_width = np.sqrt(shrinkage * share * (1 - share) + shrinkage**2 / 4) / (1 + shrinkage)
    low = np.where(share <= 0, 0.0, centre - half_width)
    high = np.where(share >= 1, 1.0, centre + half_width)
    return low, high


def t_quantile(confidence: float, dof: Real) -> Real:
    """The two-sided critical value of Student's t."""
    return scipy.special.stdtrit(np.minimum(dof, NORMAL_DOF), 0.5 + confidence / 2)


def critical_value(confidence: float, dof: float = math.inf) -> float:
    """`t_quantile` as a plain number. With no `dof` it is the normal distribution's."""
    return float(t_quantile(confidence, dof))


def bonferroni_level(confidence: float, n_claims: int) -> float:
    """The level for each of `n_claims` intervals, so that all hold together at `confidence`."""
    return 1 - (1 - confidence) / max(n_claims, 1)


def _clip(value: Real, bounds: Bounds) -> Real:
    """`np.clip`, several times as fast on single numbers."""
    return np.minimum(np.maximum(value, bounds[0]), bounds[1])


def _rounded(value: Real) -> Real:
    """Round off floating-point error. Adding zero turns −0.0 into 0.0."""
    return np.rint(value * 10.0**ROUNDING_DIGITS) / 10.0**ROUNDING_DIGITS + 0.0
