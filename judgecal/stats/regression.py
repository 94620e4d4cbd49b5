"""Weighted least squares for one slope at a time, with errors clustered by unit."""

import math
from dataclasses import replace

import numpy as np
from scipy import special

from judgecal.stats.arrays import Floats, Ints, divide, kish_size, sum_by, unique_inverse
from judgecal.stats.statistic import Statistic
from judgecal.stats.variance import ErrorSource, degrees_of_freedom

MIN_SLOPE_UNITS = 5
MAX_LEVERAGE = 0.9
TOO_FEW_FOR_SLOPE = "too few labelled outputs differ in it"


def partial_out(
    values: Floats, group: Ints, weight: Floats, control: Floats | None = None
) -> Floats:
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
    return replace(
        fitted, influence=influence, extra_terms={**fitted.extra_terms, carriers: np.empty(0)}
    )


N_MODEL_FOLDS = 10
MOST_STEPS = 50
RIDGE_PENALTY = 3.0
"""On standardised signals: about what a dozen labels say, so a few labels move little."""


def cross_fitted_predictions(
    signals: Floats, label: Floats, weight: Floats, unit: Ints, *, linear: bool
) -> Floats:
    """A ridge model's prediction for every row. `label` lies in [0, 1], or is NaN.

    Folds follow the order of the units, so the result needs no seed. A unit with labels is
    predicted without them, and every other row by the mean of all folds' models.
    """
    spread = signals.std(axis=0)
    signals = (signals - signals.mean(axis=0)) / np.where(spread > 0, spread, 1)
    known = np.flatnonzero(~np.isnan(label))
    units, _ = unique_inverse(unit[known])
    n_folds = min(N_MODEL_FOLDS, len(units))
    fold_of_unit = np.full(unit.max() + 1, n_folds)
    fold_of_unit[units] = np.arange(len(units)) % n_folds
    fold = fold_of_unit[unit]
    trained = (known[fold[known] != k] for k in range(n_folds))
    models = np.array([_fit(signals[rows], label[rows], weight[rows], linear) for rows in trained])
    mean_model = models.mean(axis=0)
    predicted: Floats = signals @ mean_model[:-1] + mean_model[-1]
    for k, model in enumerate(models):
        held_out = fold == k
        predicted[held_out] = signals[held_out] @ model[:-1] + model[-1]
    return predicted.clip(0, 1) if linear else special.expit(predicted)


def _fit(signals: Floats, label: Floats, weight: Floats, linear: bool) -> Floats:
    """The coefficients and then the intercept. A signal that shows no link to labels gets zero."""
    weight = weight / weight.mean()
    mean = float(np.average(label, weights=weight))
    centred = signals - np.average(signals, axis=0, weights=weight)
    terms = centred * (weight * (label - mean))[:, None]
    useful = np.abs(terms.sum(axis=0)) > 2 * np.sqrt((terms**2).sum(axis=0)) + 1e-9
    coefficients = np.zeros(signals.shape[1] + 1)
    coefficients[-1] = mean if linear else np.log((mean + 0.01) / (1.01 - mean))
    if not useful.any():
        return coefficients
    used = np.append(useful, True)
    design = np.column_stack([signals[:, useful], np.ones(len(label))])
    coefficients[used] = ridge(design, label, weight, coefficients[used], linear=linear)
    return coefficients


def ridge(design: Floats, label: Floats, weight: Floats, start: Floats, *, linear: bool) -> Floats:
    """Penalised least squares or logistic regression, by Newton's method.

    The last column is the intercept, which is not penalised. A label between 0 and 1, such as the
    mean of several votes, counts as that share of a pass and the rest of a fail.
    """
    penalty = np.diag(np.append(np.full(design.shape[1] - 1, RIDGE_PENALTY), 0))
    coefficients = start.copy()
    for _ in range(MOST_STEPS):
        fitted = design @ coefficients if linear else special.expit(design @ coefficients)
        curvature = weight if linear else weight * fitted * (1 - fitted)
        gradient = design.T @ (weight * (label - fitted)) - penalty @ coefficients
        step = np.linalg.solve((design.T * curvature) @ design + penalty, gradient)
        size = np.abs(step).max()
        coefficients += step if linear else step / max(size, 1)  # A long step can overshoot.
        if size < 1e-9:
            break
    return coefficients


N_FOLDS = 10


def best_threshold(score: Floats, passes: Floats, weight: Floats) -> float:
    """Halfway between two scores. Of thresholds that agree equally well, it is the middle one."""
    steps, step = np.unique(score, return_inverse=True)
    if len(steps) < 2:  # The scores tell nothing, so all take the commoner label.
        return -np.inf if weight @ (passes - 0.5) >= 0 else np.inf
    gain_from_failing = np.cumsum(sum_by(step, weight * (1 - 2 * passes)))[:-1]
    best = np.flatnonzero(np.isclose(gain_from_failing, gain_from_failing.max()))
    below = best[len(best) // 2]
    return float(steps[below] + steps[below + 1]) / 2


def out_of_fold_thresholds(score: Floats, passes: Floats, weight: Floats, unit: Ints) -> Floats:
    """For each row, the best threshold on the folds that its unit is not in."""
    units, position = unique_inverse(unit)
    fold = np.random.default_rng(0).permutation(len(units))[position] % N_FOLDS
    thresholds = np.empty(len(score))
    for left_out in (fold == each for each in np.unique(fold)):
        thresholds[left_out] = best_threshold(*(v[~left_out] for v in (score, passes, weight)))
    return thresholds
