"""Correct a measured rate or gap with an s and f that come from another sample.

The value is Rogan and Gladen's (1978). The interval is the set of true values that the inputs
cannot reject (Fieller, 1954). The inputs' limits are combined by the method of variance estimates
recovery, or MOVER (Zou and Donner, 2008), which keeps the skew of an s or f from few labels.
An input with no limits is taken as exact.
"""

import math
from collections.abc import Callable

from judgecal.stats.arrays import ROUNDING_ERROR
from judgecal.stats.intervals import Estimate


def rogan_gladen_rate(measured: Estimate, s: Estimate, f: Estimate) -> Estimate | None:
    """Solve measured = t·s + (1 − t)·f for the true rate t.

    s − f must be shown to be above zero. Returns `None` if no t from 0 to 1 fits.
    """
    return _solve(lambda t: mover_sum((1, measured), (-t, s), (t - 1, f)), 0.0, 1.0)


def rogan_gladen_gap(measured: Estimate, s_minus_f: Estimate) -> Estimate | None:
    """Solve measured = gap × (s − f) for the gap. Returns `None` if none from −1 to 1 fits."""
    return _solve(lambda gap: mover_sum((1, measured), (-gap, s_minus_f)), -1.0, 1.0)


def _solve(residual: Callable[[float], Estimate], low: float, high: float) -> Estimate | None:
    """Find where a decreasing `residual`, its lower limit and its upper limit each reach zero."""
    from scipy import optimize

    if residual(high).above(ROUNDING_ERROR) or residual(low).below(-ROUNDING_ERROR):
        return None

    def root(function: Callable[[float], float]) -> float:
        if function(low) <= 0:
            return low
        if function(high) >= 0:
            return high
        return float(optimize.brentq(function, low, high, xtol=1e-13))

    def value_at(x: float) -> float:
        return _value_and_margins(residual(x))[0]

    value = root(value_at)
    slope = (value_at(low) - value_at(high)) / (high - low)
    return Estimate(
        value,
        low=root(lambda x: residual(x).limits[0]),
        high=root(lambda x: residual(x).limits[1]),
        se=(residual(value).se or 0.0) / slope,
    )


def mover_sum(*terms: tuple[float, Estimate]) -> Estimate:
    """The sum of factor × estimate, over independent estimates.

    On each side, the distances from the values to their limits add in squares.
    """
    scaled = [_value_and_margins(estimate.scaled(factor)) for factor, estimate in terms]
    values, lower_margins, upper_margins = zip(*scaled, strict=True)
    value = math.fsum(values)
    return Estimate(
        value,
        low=value - math.hypot(*lower_margins),
        high=value + math.hypot(*upper_margins),
        se=math.hypot(*(factor * (estimate.se or 0.0) for factor, estimate in terms)),
    )


def mover_difference(first: Estimate, second: Estimate, correlation: float) -> Estimate:
    """`first` minus `second`, for two rates whose errors have this correlation."""
    a, below_a, above_a = _value_and_margins(first)
    b, below_b, above_b = _value_and_margins(second)

    def combined(x: float, y: float) -> float:
        return math.sqrt(max(x * x + y * y - 2 * correlation * x * y, 0.0))

    return Estimate(
        a - b,
        low=max(a - b - combined(below_a, above_b), -1.0),
        high=min(a - b + combined(above_a, below_b), 1.0),
        se=combined(first.se or 0.0, second.se or 0.0),
    )


def _value_and_margins(estimate: Estimate) -> tuple[float, float, float]:
    """The value, and its distances to the lower and the upper limit."""
    assert estimate.value is not None
    if estimate.low is None or estimate.high is None:
        return estimate.value, 0.0, 0.0
    return estimate.value, estimate.value - estimate.low, estimate.high - estimate.value
