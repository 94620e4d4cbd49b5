"""Weighted least squares for one slope at a time, with errors clustered by unit."""

import math
from dataclasses import replace

import numpy as np

from judgecal.stats.arrays import Floats, Ints, unique_inverse, divide, kish_size, sum_by
from judgecal.stats.statistic import Statistic
from judgecal.stats.variance import ErrorSource, degrees_of_freedom

MIN_SLOPE_UNITS = 5
MAX_LEVERAGE = 0.9
TOO_FEW_FOR_SLOPE = "too few labelled outputs differ in it"


def partial_out(values: Floats, group: Ints, weight: Floats, control: Floats | None = None) -> Floats:
    """What is left after fitting each group's mean and, if given, its slope on `control`."""
    left: Floats = values - divide(sum_by(group, weight * values), sum_by(group, weight), 0)[group]
    if control is None:
        return left
    control = partial_out(control, group, weight)
    squares = np.round(sum_by(group, weight * control**2), 12)
    slopes = divide(sum_by(group, weight * control * left), squares, 0)
    adjusted: Floats = left - slopes[group] * control
    return adjusted


def clustered_slope(x: Floats, y: Floats, weight: Floats, unit: Ints, fitted: int) -> Statistic:
    """The slope of `y` on `x`. Both are `residuals` of a fit with `fitted` parameters.

    Half of an error of 1 is added to the variance, so that a perfect fit is not a certain one.
    """
    units, unit = unique_inverse(unit)
    leverage = sum_by(unit, weight * x**2)
    total = float(leverage.sum())
    n_units = kish_size(leverage) if total > 1e-12 else 0.0
    if n_units < MIN_SLOPE_UNITS or len(x) < fitted + MIN_SLOPE_UNITS:
        return Statistic.undefined(TOO_FEW_FOR_SLOPE)
    value = float((weight * x) @ y) / total
    inflation = math.sqrt(n_units / (n_units - 1) * len(x) / (len(x) - fitted))
    influence = inflation * sum_by(unit, weight * x * (y - value * x)) / total
    guard = math.sqrt(0.5 * np.mean((weight * x) ** 2)) / total
    observations = ErrorSource(units, n_units - 1, math.inf, n_pseudo_terms=1)
    return Statistic(value, units, influence, {observations: np.array([guard])})


def with_hc2_correction(fitted: Statistic, x: Floats, weight: Floats, unit: Ints) -> Statistic:
    """A slope on `x`, with the allowance of Bell and McCaffrey (2002) for a few far-out units.

    The line passes close to such a unit, so its residual is scaled up (HC2). And the degrees of
    freedom are those of the units that carry the slope, which may be far fewer than all.
    """
    units, unit = unique_inverse(unit)
    weight = weight / weight.sum()
    squares = sum_by(unit, weight * (x - weight @ x) ** 2)
    leverage = np.minimum(sum_by(unit, weight) + squares / squares.sum(), MAX_LEVERAGE)
    influence = fitted.influence.copy()
    influence[fitted.units.searchsorted(units)] /= np.sqrt(1 - leverage)
    carriers = ErrorSource(units, degrees_of_freedom(kish_size(squares) + 1), math.inf, 0)
    return replace(fitted, influence=influence, extra_terms={**fitted.extra_terms, carriers: np.empty(0)})
