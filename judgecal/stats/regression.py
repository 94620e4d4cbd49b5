"""Models of labels: a cross-fitted ridge model, a threshold on a score, and single slopes.

The first two predict labels, and never use a unit's own labels to predict it. The slopes are
weighted least squares with cluster-robust errors, for the checks on a judge's biases.
"""

import math
from dataclasses import replace

import numpy as np
from scipy import special

from judgecal.stats.arrays import Bools, Floats, Ints, divide, kish_size, sum_by, unique_inverse
from judgecal.stats.statistic import Statistic
from judgecal.stats.variance import PSEUDO_COUNT, ErrorSource, degrees_of_freedom

N_FOLDS = 10
RIDGE_PENALTY = 3.0
"""On standardised features. In a logistic model it has the weight of about a dozen labels."""
SCREENING_Z = 2.0
"""A feature enters the model only if its covariance with the label is this many standard errors."""
MIN_SLOPE_UNITS = 5
MAX_LEVERAGE = 0.9
"""Keeps the HC2 correction finite where one unit carries the whole slope."""
TOO_FEW_FOR_SLOPE = "too few labelled outputs differ in it"


def cross_fitted_predictions(
    features: Floats, label: Floats, weight: Floats, unit: Ints, *, linear: bool
) -> Floats:
    """Predict every row's label with a ridge model that has not seen its unit's labels.

    Labelled units are dealt into folds in order, so the result needs no seed. Each is predicted
    by the model of the other folds, and every other unit by the mean of all folds' coefficients.

    Args:
        features: By row and feature.
        label: From 0 to 1, or NaN for none.
        weight: Each row's design weight.
        unit: Each row's independent unit.
        linear: Whether the model is linear, as for scores, or logistic.
    """
    sd = features.std(axis=0)
    features = (features - features.mean(axis=0)) / np.where(sd > 0, sd, 1)
    labelled = np.flatnonzero(~np.isnan(label))
    labelled_units, _ = unique_inverse(unit[labelled])
    n_folds = min(N_FOLDS, len(labelled_units))
    fold_of_unit = np.full(unit.max() + 1, -1)
    fold_of_unit[labelled_units] = np.arange(len(labelled_units)) % n_folds
    fold = fold_of_unit[unit]

    training_sets = (labelled[fold[labelled] != k] for k in range(n_folds))
    models = [_fit(features[rows], label[rows], weight[rows], linear) for rows in training_sets]
    coefficients, intercepts = (np.array(part) for part in zip(*models, strict=True))
    predicted: Floats = features @ coefficients.mean(axis=0) + intercepts.mean()
    for k in range(n_folds):
        held_out = fold == k
        predicted[held_out] = features[held_out] @ coefficients[k] + intercepts[k]
    return predicted.clip(0, 1) if linear else special.expit(predicted)


def _fit(features: Floats, label: Floats, weight: Floats, linear: bool) -> tuple[Floats, float]:
    """The coefficients and the intercept. A feature that fails the screening gets zero."""
    weight = weight / weight.mean()
    coefficients = np.zeros(features.shape[1])
    kept = _passes_screening(features, label, weight)
    if not kept.any():
        mean = float(np.average(label, weights=weight))
        finite_log_odds = math.log((mean + 0.01) / (1.01 - mean))
        return coefficients, mean if linear else finite_log_odds
    fit_model = _fit_linear if linear else _fit_logistic
    coefficients[kept], intercept = fit_model(features[:, kept], label, weight)
    return coefficients, intercept


def _passes_screening(features: Floats, label: Floats, weight: Floats) -> Bools:
    """Which features show a link to the labels, by a robust score test."""
    centred_features = features - np.average(features, axis=0, weights=weight)
    centred_label = label - np.average(label, weights=weight)
    scores = centred_features * (weight * centred_label)[:, None]
    se = np.sqrt((scores**2).sum(axis=0))
    passes: Bools = np.abs(scores.sum(axis=0)) > SCREENING_Z * se + 1e-9
    return passes


def _fit_linear(features: Floats, label: Floats, weight: Floats) -> tuple[Floats, float]:
    from sklearn.linear_model import Ridge

    model = Ridge(alpha=RIDGE_PENALTY).fit(features, label, sample_weight=weight)
    return model.coef_, float(model.intercept_)


def _fit_logistic(features: Floats, label: Floats, weight: Floats) -> tuple[Floats, float]:
    """A label between 0 and 1, such as the mean of several votes, is part pass and part fail."""
    from sklearn.linear_model import LogisticRegression

    is_pass = np.repeat([1, 0], len(label))
    part_weight = np.concatenate([weight * label, weight * (1 - label)])
    used = part_weight > 0
    model = LogisticRegression(C=1 / RIDGE_PENALTY, solver="newton-cholesky", tol=1e-10)
    model.fit(np.vstack([features, features])[used], is_pass[used], part_weight[used])
    return model.coef_[0], float(model.intercept_[0])


def best_threshold(score: Floats, passes: Floats, weight: Floats) -> float:
    """The threshold on a score that has the most weighted agreement with pass/fail labels.

    It lies halfway between two scores. Of thresholds that agree equally, it is the middle one.
    """
    levels, level = np.unique(score, return_inverse=True)
    if len(levels) < 2:  # The scores tell nothing, so all take the commoner label.
        return -np.inf if weight @ (passes - 0.5) >= 0 else np.inf
    gain_from_failing = np.cumsum(sum_by(level, weight * (1 - 2 * passes)))[:-1]
    best = np.flatnonzero(np.isclose(gain_from_failing, gain_from_failing.max()))
    below = best[len(best) // 2]
    return float(levels[below] + levels[below + 1]) / 2


def out_of_fold_thresholds(score: Floats, passes: Floats, weight: Floats, unit: Ints) -> Floats:
    """For each row, the `best_threshold` on the folds that its unit is not in."""
    units, position = unique_inverse(unit)
    fold = np.random.default_rng(0).permutation(len(units))[position] % N_FOLDS
    thresholds = np.empty(len(score))
    for k in np.unique(fold):
        training = fold != k
        thresholds[~training] = best_threshold(score[training], passes[training], weight[training])
    return thresholds


def partial_out(
    values: Floats, group: Ints, weight: Floats, control: Floats | None = None
) -> Floats:
    """The residuals after fitting each group's mean and, if given, its slope on `control`."""
    group_means = divide(sum_by(group, weight * values), sum_by(group, weight), 0)
    centred: Floats = values - group_means[group]
    if control is None:
        return centred
    control = partial_out(control, group, weight)
    squares = np.round(sum_by(group, weight * control**2), 12)
    slopes = divide(sum_by(group, weight * control * centred), squares, 0)
    residuals: Floats = centred - slopes[group] * control
    return residuals


def clustered_slope(x: Floats, y: Floats, weight: Floats, unit: Ints, n_fitted: int) -> Statistic:
    """The weighted least-squares slope of `y` on `x`, with a cluster-robust variance.

    Both have been through `partial_out`, which fitted `n_fitted` parameters. The variance has a
    pseudo-count of half a residual of 1, so that a perfect fit is not a certain one.
    """
    units, unit = unique_inverse(unit)
    squares_by_unit = sum_by(unit, weight * x**2)
    squares = float(squares_by_unit.sum())
    n_units = kish_size(squares_by_unit) if squares > 1e-12 else 0.0
    if n_units < MIN_SLOPE_UNITS or len(x) < n_fitted + MIN_SLOPE_UNITS:
        return Statistic.undefined(TOO_FEW_FOR_SLOPE)
    slope = float((weight * x) @ y) / squares
    small_sample_factor = math.sqrt(n_units / (n_units - 1) * len(x) / (len(x) - n_fitted))
    influence = small_sample_factor * sum_by(unit, weight * x * (y - slope * x)) / squares
    pseudo_term = math.sqrt(PSEUDO_COUNT * np.mean((weight * x) ** 2)) / squares
    source = ErrorSource(units, n_units - 1, math.inf, n_pseudo_terms=1)
    return Statistic(slope, units, influence, {source: np.array([pseudo_term])})


def with_hc2_correction(slope: Statistic, x: Floats, weight: Floats, unit: Ints) -> Statistic:
    """A slope on `x`, corrected for units of high leverage (after Bell and McCaffrey, 2002).

    The line passes close to such a unit, so its residual is scaled up (HC2). The degrees of
    freedom become the effective number of units that carry the slope, which may be few.
    """
    units, unit = unique_inverse(unit)
    weight = weight / weight.sum()
    squares = sum_by(unit, weight * (x - weight @ x) ** 2)
    leverage = np.minimum(sum_by(unit, weight) + squares / squares.sum(), MAX_LEVERAGE)
    influence = slope.influence.copy()
    influence[slope.units.searchsorted(units)] /= np.sqrt(1 - leverage)
    # A source with no terms only lowers the degrees of freedom of its units.
    dof = degrees_of_freedom(kish_size(squares) + 1)
    source = ErrorSource(units, dof, math.inf, n_pseudo_terms=0)
    extra_terms = {**slope.extra_terms, source: np.empty(0)}
    return replace(slope, influence=influence, extra_terms=extra_terms)
