"""Predict labels from cheap signals, so that no prediction has seen its own unit's labels."""

import numpy as np
from scipy import special

from judgecal.stats.arrays import Floats, Ints, unique_inverse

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
