"""The cross-fitted model, and the best threshold."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special
from sklearn.metrics import accuracy_score

from judgecal.stats.regression import (
    N_FOLDS,
    RIDGE_PENALTY,
    best_threshold,
    cross_fitted_predictions,
    out_of_fold_thresholds,
)


@pytest.mark.parametrize("linear", [True, False])
def test_a_fold_is_predicted_by_the_penalised_fit_to_the_others(linear):
    rng = np.random.default_rng(0)
    x, weight = rng.normal(size=(200, 2)), rng.uniform(0.5, 2, 200)
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    label = rng.binomial(2, special.expit(x @ [2, -1.5])) / 2  # The mean of two votes.
    held_out = np.arange(200) % N_FOLDS == 0
    y, w = label[~held_out], weight[~held_out] / weight[~held_out].mean()

    def objective(parameters):
        fitted = x[~held_out] @ parameters[:2] + parameters[2]
        losses = (y - fitted) ** 2 / 2 if linear else np.logaddexp(0, fitted) - y * fitted
        return w @ losses + RIDGE_PENALTY * parameters[:2] @ parameters[:2] / 2

    best = optimize.minimize(objective, np.zeros(3)).x
    fitted = x[held_out] @ best[:2] + best[2]
    expected = fitted.clip(0, 1) if linear else special.expit(fitted)
    predicted = cross_fitted_predictions(x, label, weight, np.arange(200), linear=linear)
    assert predicted[held_out] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("linear", [True, False])
def test_labels_that_all_agree_give_a_finite_prediction(linear):
    x = np.random.default_rng(0).normal(size=(40, 2))
    predicted = cross_fitted_predictions(x, np.ones(40), np.ones(40), np.arange(40), linear=linear)
    assert predicted == pytest.approx(1, abs=0.01)


@given(st.lists(st.tuples(st.integers(0, 9), st.booleans(), st.integers(1, 3)), max_size=30))
def test_no_threshold_agrees_more_than_the_best(rows):
    score, passes, weight = np.array([*rows, (0, False, 1), (9, True, 1)], float).T

    def agreement(threshold):
        return accuracy_score(passes, score >= threshold, sample_weight=weight)

    best = agreement(best_threshold(score, passes, weight))
    assert best == pytest.approx(max(map(agreement, range(1, 10))))


def test_a_rows_own_label_does_not_move_its_threshold():
    rng = np.random.default_rng(0)
    score, passes, unit = rng.random(40), rng.integers(2, size=40).astype(float), np.arange(40) // 2
    before = out_of_fold_thresholds(score, passes, np.ones(40), unit)
    for flipped in (unit == each for each in range(20)):
        after = out_of_fold_thresholds(
            score, np.where(flipped, 1 - passes, passes), np.ones(40), unit
        )
        assert (after == before)[flipped].all()
