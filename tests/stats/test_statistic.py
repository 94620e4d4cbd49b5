"""Means, the delta method and intervals, against scipy and statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from judgecal.stats.arrays import unique_inverse
from judgecal.stats.intervals import PROPORTION, p_value, proportion_interval
from judgecal.stats.means import PostStratifiedSample, WeightedRows
from judgecal.stats.statistic import Statistic


def rows(n):
    return WeightedRows(np.arange(n), np.ones(n))


def plain_mean(passes, n):
    return rows(n).mean((np.arange(n) < passes).astype(float))


@pytest.mark.parametrize(("passes", "n"), [(10, 10), (0, 25), (30, 50), (15, 400), (5, 60)])
def test_a_plain_count_gets_scipys_wilson_interval(passes, n):
    expected = stats.binomtest(passes, n).proportion_ci(method="wilson")
    assert proportion_interval(passes, n, 0.95).limits == pytest.approx(tuple(expected))


@given(st.integers(0, 80), st.integers(0, 80), st.sampled_from([0.8, 0.95, 0.999]))
def test_a_count_and_a_mean_of_rows_get_the_same_interval(passes, fails, confidence):
    n = max(passes + fails, 1)
    of_rows = plain_mean(passes, n).confidence_interval(confidence, PROPORTION)
    of_count = proportion_interval(passes, n, confidence)
    assert (*of_count.limits, of_count.se) == pytest.approx((*of_rows.limits, of_rows.se))


@given(st.floats(-0.9, 0.9), st.floats(0.01, 0.2), st.floats(0, 0.2))
def test_the_p_value_is_the_level_at_which_the_interval_reaches_zero(value, se, bias_bound):
    statistic = Statistic.noise(se) + Statistic.unknown(value, bias_bound)
    p = p_value(statistic.value, statistic.variance)
    assert (p < 0.05) == bool(statistic.confidence_interval(0.95).side)


def test_one_failure_gets_jeffreys_limit_on_its_side():
    expected = sm.stats.proportion_confint(59, 60, method="jeffreys")[1]
    assert plain_mean(59, 60).confidence_interval(0.95, PROPORTION).high == pytest.approx(expected)


def test_clustered_error_agrees_with_statsmodels():
    rng = np.random.default_rng(0)
    cluster = np.repeat(np.arange(200), 5)
    values = (rng.random(1000) < rng.beta(1, 1, 200)[cluster]).astype(float)
    fit = sm.OLS(values, np.ones(1000)).fit(cov_type="cluster", cov_kwds={"groups": cluster})
    mean = WeightedRows(cluster, np.ones(1000)).mean(values)
    assert mean.variance.total**0.5 == pytest.approx(fit.bse[0], rel=0.005)
    assert mean.variance.dof == pytest.approx(199)


def test_a_paired_difference_agrees_with_the_t_test():
    rng = np.random.default_rng(0)
    a, b = (rng.random((2, 2000)) < rng.random(2000)).astype(float)
    ours = (rows(2000).mean(b) - rows(2000).mean(a)).confidence_interval(0.95)
    assert ours.limits == pytest.approx(
        tuple(stats.ttest_rel(b, a).confidence_interval()), abs=1e-4
    )


def test_influence_of_a_ratio_matches_the_jackknife():
    rng = np.random.default_rng(0)
    x, y = rng.random((2, 500))
    ratio = rows(500).mean(x) / (rows(500).mean(y) * rows(500).mean(x) + 1)
    left_out = (x.sum() - x) / 499 / ((y.sum() - y) * (x.sum() - x) / 499**2 + 1)
    assert ratio.influence == pytest.approx(ratio.value - left_out, abs=1e-5)


def test_runs_that_always_agree_count_as_one_task():
    task = np.repeat(np.arange(10), 5)
    assert WeightedRows(task, np.ones(50)).mean(np.ones(50)).confidence_interval(
        0.95, PROPORTION
    ).low == pytest.approx(0.722, abs=1e-3)


def test_labels_on_the_same_tasks_share_their_degrees_of_freedom():
    rng = np.random.default_rng(0)
    means = []
    for _ in "ab":
        label = np.where(np.arange(1000) < 12, rng.integers(2, size=1000), np.nan)
        sample = PostStratifiedSample(rows(1000), np.zeros(1000, int), label, np.ones(1000))
        means.append(sample.mean(sample.from_labels(label[sample.labelled])))
    assert (means[0] - means[1]).variance.dof == pytest.approx(11)


def test_a_group_with_no_label_stays_unknown():
    group = np.repeat([0, 1], [400, 600])
    label = np.where(group == 1, 1.0, np.nan)
    sample = PostStratifiedSample(rows(1000), group, label, np.ones(1000))
    low, high = (
        sample.mean(sample.from_labels(label[sample.labelled]))
        .confidence_interval(0.95, PROPORTION)
        .limits
    )
    assert 0.55 < low < 0.6
    assert high > 0.95


def test_undefined_spreads_with_its_reason():
    assert (plain_mean(3, 5) * Statistic.undefined("why") + 1).confidence_interval(
        0.95
    ).reason == "why"


@given(st.lists(st.tuples(st.integers(0, 2), st.sampled_from([0, 0.5, 1])), min_size=1))
def test_with_every_row_labelled_the_mean_is_the_labels(cells):
    group, label = np.array(cells).T
    sample = PostStratifiedSample(rows(len(cells)), group.astype(int), label, np.ones(len(cells)))
    rate = sample.mean(sample.from_labels(label[sample.labelled])).confidence_interval(
        0.95, PROPORTION
    )
    assert rate.value == pytest.approx(label.mean())
    assert 0 <= rate.low <= rate.value <= rate.high <= 1
    assert rate.width > 0


@given(st.lists(st.integers(-2, 40)))
def test_distinct_is_numpys_unique(keys):
    keys = np.array(keys, np.intp)
    for ours, theirs in zip(
        unique_inverse(keys), np.unique(keys, return_inverse=True), strict=True
    ):
        assert ours.tolist() == theirs.tolist()
