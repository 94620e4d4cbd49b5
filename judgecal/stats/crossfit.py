"""Predict labels from cheap signals, so that no prediction has seen its own unit's labels."""

import numpy as np

from judgecal.stats.arrays import Floats, Ints, distinct

FOLDS = 10
PENALTY = 3.0
"""On standardised signals: about what a dozen labels say, so a few labels move little."""


def cross_fit(
    signals: Floats, label: Floats, weight: Floats, unit: Ints, *, linear: bool
) -> Floats:
    """A ridge model's prediction for every row. `label` lies in [0, 1], or is NaN.

    Folds follow the order of the units, so the result needs no seed. A unit with labels is
    predicted without them, and every other row by the mean of all folds' models.
    """
    from scipy import special

    spread = signals.std(axis=0)
    signals = (signals - signals.mean(axis=0)) / np.where(spread > 0, spread, 1)
    known = np.flatnonzero(~np.isnan(label))
    units, _ = distinct(unit[known])
    n_folds = min(FOLDS, len(units))
    fold_of_unit = np.full(unit.max() + 1, n_folds)
    fold_of_unit[units] = np.arange(len(units)) % n_folds
    fold = fold_of_unit[unit]
    trained = (known[fold[known] != k] for k in range(n_folds))
    models = np.array([_fit(signals[rows], label[rows], weight[rows], linear) for rows in trained])
    own = np.vstack([models, models.mean(axis=0)])[fold]
    predicted: Floats = (own[:, :-1] * signals).sum(axis=1) + own[:, -1]
    return predicted.clip(0, 1) if linear else special.expit(predicted)


def _fit(signals: Floats, label: Floats, weight: Floats, linear: bool) -> Floats:
    """The coefficients and then the intercept. A signal that shows no link to labels gets zero."""
    from sklearn.linear_model import LogisticRegression, Ridge

    weight = weight / weight.mean()
    mean = float(np.average(label, weights=weight))
    centred = signals - np.average(signals, axis=0, weights=weight)
    terms = centred * (weight * (label - mean))[:, None]
    useful = np.abs(terms.sum(axis=0)) > 2 * np.sqrt((terms**2).sum(axis=0)) + 1e-9
    coefficients = np.zeros(signals.shape[1] + 1)
    coefficients[-1] = mean if linear else np.log((mean + 0.01) / (1.01 - mean))
    if not useful.any():
        return coefficients
    x = signals[:, useful]
    if linear:
        model = Ridge(PENALTY).fit(x, label, weight)
    else:  # A mean of several votes counts as that share of a pass, and the rest of a fail.
        passes, shares = np.repeat([1, 0], len(x)), np.concatenate([label, 1 - label])
        model = LogisticRegression(C=1 / PENALTY, solver="newton-cholesky")
        model.fit(np.vstack([x, x]), passes, shares * np.tile(weight, 2))
    coefficients[np.append(useful, True)] = np.append(model.coef_, model.intercept_)
    return coefficients
