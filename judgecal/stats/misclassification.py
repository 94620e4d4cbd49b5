"""Undo a judge's errors when s and f come from elsewhere, with the doubt of every input.

Each interval is the set of true values that the inputs cannot reject (Fieller's construction).
The inputs' own limits are combined as in Zou and Donner's MOVER (2008), which keeps the skew of an
s or f that rests on few labels. An input with no limits is taken as exact.
"""

import math
from collections.abc import Callable

from judgecal.stats.intervals import Estimate

Term = tuple[float, Estimate]


def _distances(estimate: Estimate) -> tuple[float, float, float]:
    """The value, and its distances to the lower and the upper limit."""
    assert estimate.value is not None
    if estimate.low is None or estimate.high is None:
        return estimate.value, 0.0, 0.0
    return estimate.value, estimate.value - estimate.low, estimate.high - estimate.value


def mover_sum(*terms: Term) -> Estimate:
    """The sum of factor × estimate over independent estimates."""
    values, down, up = zip(*(_distances(e.scaled(factor)) for factor, e in terms), strict=True)
    value = math.fsum(values)
    se = math.hypot(*(factor * (estimate.se or 0.0) for factor, estimate in terms))
    return Estimate(value, value - math.hypot(*down), value + math.hypot(*up), se=se)


def mover_difference(first: Estimate, second: Estimate, correlation: float) -> Estimate:
    """`first` minus `second`, for two rates whose errors have this correlation."""
    (a, a_down, a_up), (b, b_down, b_up) = _distances(first), _distances(second)

    def reach(x: float, y: float) -> float:
        return math.sqrt(max(x * x + y * y - 2 * correlation * x * y, 0.0))

    low = max(a - b - reach(a_down, b_up), -1.0)
    high = min(a - b + reach(a_up, b_down), 1.0)
    return Estimate(a - b, low, high, se=reach(first.se or 0.0, second.se or 0.0))


def rogan_gladen_rate(measured: Estimate, s: Estimate, f: Estimate) -> Estimate | None:
    """Solve measured = t·s + (1 − t)·f for t (Rogan and Gladen, 1978).

    `s − f` must be shown to be above zero. Returns `None` if no t in [0, 1] fits.
    """
    return _solve(lambda t: mover_sum((1, measured), (-t, s), (t - 1, f)), 0.0, 1.0)


def rogan_gladen_gap(measured: Estimate, s_minus_f: Estimate) -> Estimate | None:
    """Solve measured = gap × (s − f) for the gap. Returns `None` if no gap in [−1, 1] fits."""
    return _solve(lambda gap: mover_sum((1, measured), (-gap, s_minus_f)), -1.0, 1.0)


def _solve(misfit: Callable[[float], Estimate], low: float, high: float) -> Estimate | None:
    """Find where a falling `misfit`, its lower limit and its upper limit each reach zero."""
    from scipy import optimize

    if misfit(high).above(1e-9) or misfit(low).below(-1e-9):
        return None

    def root(curve: Callable[[float], float]) -> float:
        if curve(low) <= 0 or curve(high) >= 0:
            return low if curve(low) <= 0 else high
        return float(optimize.brentq(curve, low, high, xtol=1e-13))

    def value_at(x: float) -> float:
        return _distances(misfit(x))[0]

    value = root(value_at)
    slope = (value_at(low) - value_at(high)) / (high - low)
    return Estimate(
        value,
        root(lambda x: misfit(x).limits[0]),
        root(lambda x: misfit(x).limits[1]),
        se=(misfit(value).se or 0.0) / slope,
    )
