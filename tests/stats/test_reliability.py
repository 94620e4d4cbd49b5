"""Alpha, and the tests behind the alternative annotator test."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks import choosing
from judgecal.stats.intervals import COEFFICIENT
from judgecal.stats.reliability import (
    benjamini_yekutieli_rejections,
    krippendorffs_alpha,
    one_sided_t_pvalue,
)
from tests.coverage import assert_covers, check_interval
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


@pytest.mark.simulation
def test_alphas_interval_holds_with_few_outputs():
    for share in choosing.shares(choosing.alpha, 400).values():
        assert_rate(share, 400, at_least=0.93)


@pytest.mark.simulation
def test_alphas_interval_covers_and_is_not_too_wide():
    item = np.arange(40).repeat(2)

    def trial(rng):
        # Each vote copies the item's truth with probability 0.8, so alpha is 0.8².
        value = np.where(
            rng.random(80) < 0.8, rng.integers(2, size=40)[item], rng.integers(2, size=80)
        )
        alpha = krippendorffs_alpha(item, value.astype(float), item, interval=False)
        return {"alpha": check_interval(alpha.confidence_interval(0.95, COEFFICIENT), 0.64)}

    assert_covers(trial, max_width=0.52)


def test_benjamini_and_yekutielis_limits_by_hand():
    # The limits for four tests are 0.05 × rank / (4 × 25/12): 0.006, 0.012, 0.018 and 0.024.
    assert benjamini_yekutieli_rejections([0.02, 0.011, 0.5, 0.007]).tolist() == [0, 1, 0, 1]
    assert benjamini_yekutieli_rejections([0.04]).tolist() == [True]


def test_the_t_test_is_scipys_and_counts_a_cluster_once():
    leads = np.random.default_rng(0).integers(-1, 2, 40).astype(float)
    expected = stats.ttest_1samp(leads, 0.1, alternative="less").pvalue
    assert one_sided_t_pvalue(leads, np.arange(40), 0.1) == pytest.approx(expected)
    assert one_sided_t_pvalue(leads.repeat(5), np.arange(40).repeat(5), 0.1) == pytest.approx(
        expected
    )
