"""Alpha, the tests behind a judge's standing in for a person, and the best threshold."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import accuracy_score

from benchmarks import choosing
from judgecal.stats.regression import best_threshold, out_of_fold_thresholds
from judgecal.stats.reliability import (
    benjamini_yekutieli_rejections,
    krippendorffs_alpha,
    one_sided_t_pvalue,
)
from tests.helpers import assert_rate

WORKED_EXAMPLE = [
    "111",
    "2232",
    "3333",
    "3333",
    "2222",
    "1234",
    "4444",
    "1121",
    "2222",
    "555",
    "11",
]
"""Each unit's values in Krippendorff (2011), Computing Krippendorff's Alpha-Reliability, part C."""
units = st.lists(st.text("1235", min_size=2, max_size=4), min_size=2, max_size=12)


def alpha_of(votes, interval):
    item = np.array([i for i, own in enumerate(votes) for _ in own])
    value = np.array([(int(vote) - 1) / 4 for own in votes for vote in own])
    return krippendorffs_alpha(item, value, item, interval=interval).value


@pytest.mark.parametrize(("interval", "published"), [(False, 0.743), (True, 0.849)])
def test_krippendorffs_worked_example(interval, published):
    assert alpha_of(WORKED_EXAMPLE, interval) == pytest.approx(published, abs=5e-4)


@given(units, st.booleans())
def test_alpha_ignores_order_and_direction_and_is_one_at_most(votes, interval):
    votes = [*votes, "15"]
    turned = [own.translate(str.maketrans("1235", "5431"))[::-1] for own in votes[::-1]]
    assert alpha_of(votes, interval) == pytest.approx(alpha_of(turned, interval))
    assert alpha_of(votes, interval) < alpha_of([own[0] * 2 for own in [*votes, "5"]], interval)


def test_alphas_interval_holds_with_few_outputs():
    for share in choosing.shares(choosing.alpha, 400).values():
        assert_rate(share, 400, at_least=0.93)


@given(st.lists(st.floats(1e-6, 0.2), min_size=1, max_size=12))
def test_discoveries_are_scipys(p):
    assert (
        benjamini_yekutieli_rejections(p).tolist()
        == (stats.false_discovery_control(p, method="by") <= 0.05).tolist()
    )


def test_the_t_test_is_scipys_and_counts_a_cluster_once():
    leads = np.random.default_rng(0).integers(-1, 2, 40).astype(float)
    expected = stats.ttest_1samp(leads, 0.1, alternative="less").pvalue
    assert one_sided_t_pvalue(leads, np.arange(40), 0.1) == pytest.approx(expected)
    assert one_sided_t_pvalue(leads.repeat(5), np.arange(40).repeat(5), 0.1) == pytest.approx(
        expected
    )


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
    for turned in (unit == each for each in range(20)):
        after = out_of_fold_thresholds(
            score, np.where(turned, 1 - passes, passes), np.ones(40), unit
        )
        assert (after == before)[turned].all()
