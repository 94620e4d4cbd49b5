"""Paired tests, against scipy's."""

import numpy as np
import pytest
from scipy import stats

from judgecal.stats.paired import PairedDifferences


def paired(differences):
    return PairedDifferences(np.array(differences, float), np.arange(len(differences)))


@pytest.mark.parametrize(("wins", "losses"), [(1, 0), (6, 0), (3, 3), (3, 4), (2, 9), (5100, 4900)])
def test_the_sign_test_is_the_binomial_test(wins, losses):
    p = paired([1] * wins + [-1] * losses + [0] * 7).sign_test()
    assert p == pytest.approx(stats.binomtest(wins, wins + losses).pvalue)


@pytest.mark.parametrize("n", [20, 51, 70, 2000])
@pytest.mark.parametrize("decimals", [0, 6])
def test_the_signed_rank_test_with_and_without_ties(n, decimals):
    differences = np.random.default_rng(0).normal(0.1, 1, n).round(decimals)
    expected = stats.wilcoxon(differences[differences != 0]).pvalue
    assert paired(differences).wilcoxon() == pytest.approx(expected)
