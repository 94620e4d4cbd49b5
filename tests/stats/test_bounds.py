"""Weighted limits on a rate, the limit on a capped mean, and annotators' effects."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

from judgecal.stats.exact import fay_feuer_bounds
from judgecal.stats.paired import PairedDifferences
from judgecal.stats.reliability import AnnotatorEffects
from tests.coverage import IntervalCheck, assert_covers

QUICK = settings(max_examples=50, deadline=None, derandomize=True)


def one_sided(margin):
    """A limit that lies this far beyond the truth."""
    return IntervalCheck(margin >= 0, margin)


@pytest.mark.parametrize(("events", "n"), [(0, 299), (3, 40), (39, 40), (40, 40)])
def test_equal_weights_give_clopper_and_pearsons_limits(events, n):
    exact = stats.binomtest(events, n).proportion_ci(0.9)
    assert fay_feuer_bounds(np.full(events, 1 / n), 1 / n, 0.95) == approx((exact.low, exact.high))


@QUICK
@given(st.lists(st.floats(1e-4, 0.02), max_size=30))
def test_weighted_limits_hold_their_estimate(weights):
    lower, upper = fay_feuer_bounds(np.array(weights), 0.02, 0.95)
    assert 0 <= lower <= sum(weights) < upper <= 1


@pytest.mark.simulation
def test_weighted_limits_cover():
    shares, sizes, rates = np.array([0.9, 0.1]), np.array([40, 30]), np.array([0.03, 0.5])

    def trial(rng):
        events = np.repeat(shares / sizes, rng.binomial(sizes, rates))
        lower, upper = fay_feuer_bounds(events, (shares / sizes).max(), 0.95)
        truth = shares @ rates
        return {"lower": one_sided(truth - lower), "upper": one_sided(upper - truth)}

    assert_covers(trial, max_width={"lower": 0.038, "upper": 0.095})


def upper_limit(differences, largest):
    return PairedDifferences(np.array(differences, float), np.arange(len(differences))).upper_limit(
        largest, 0.95
    )


def test_with_no_spread_the_limit_on_a_mean_is_the_exact_one_on_a_runaway():
    assert upper_limit([0] * 200, 50) == approx(50 * stats.binomtest(0, 200).proportion_ci().high)


@QUICK
@given(st.lists(st.floats(-5, 5), min_size=2, max_size=30), st.floats(5, 100))
def test_a_higher_cap_never_lowers_the_limit(differences, cap):
    assert (
        np.mean(differences) - 1e-9
        <= upper_limit(differences, cap)
        <= upper_limit(differences, 2 * cap)
    )


@pytest.mark.parametrize(("chance", "max_width"), [(0.01, 1.45), (0.05, 1.85), (0.2, 2.55)])
@pytest.mark.simulation
def test_the_limit_on_a_skewed_mean_covers(chance, max_width):
    def trial(rng):
        differences = np.where(rng.random(60) < chance, 20, rng.uniform(-1, 1, 60))
        return {"mean": one_sided(upper_limit(differences, 20) - 20 * chance)}

    assert_covers(trial, max_width=max_width)


def votes(rng, leniency, n_items):
    """Two of the annotators on each item."""
    annotator = np.concatenate(
        [rng.choice(len(leniency), 2, replace=False) for _ in range(n_items)]
    )
    item = np.arange(n_items).repeat(2)
    vote = (
        rng.normal(0.5, 0.15, n_items)[item] + leniency[annotator] + rng.normal(0, 0.1, len(item))
    )
    return annotator, item, np.zeros(len(item), int), vote


@pytest.mark.parametrize(
    ("fixed", "votes_kept"), [("item", slice(None)), ("group", slice(0, None, 2))]
)
def test_annotators_differences_are_those_of_least_squares(fixed, votes_kept):
    import statsmodels.formula.api as smf

    columns = [
        each[votes_kept] for each in votes(np.random.default_rng(0), np.array([0, 0.1]), 400)
    ]
    table = pd.DataFrame(dict(zip(["annotator", "item", "group", "vote"], columns, strict=True)))
    fit = smf.ols(f"vote ~ annotator + C({fixed})", table).fit()
    error = AnnotatorEffects.fit(*columns).error_in_differences(np.array([[-1, 1]]))
    assert error.bias_bound[0] == approx(fit.params["annotator"], rel=0.01)
    assert 1 <= error.sd[0] / fit.bse["annotator"] < 1.4


@pytest.mark.simulation
def test_the_error_from_two_annotators_covers_their_difference():
    def trial(rng):
        effects = AnnotatorEffects.fit(*votes(rng, np.array([0, 0.15]), 8))
        error = effects.error_in_differences(np.array([[-1, 1]]))
        return {"difference": one_sided(error.bias_bound[0] + 1.96 * error.sd[0] - 0.15)}

    assert_covers(trial, max_width=0.28)
