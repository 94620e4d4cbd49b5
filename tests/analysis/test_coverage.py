"""A quick version of benchmarks/coverage.py."""

import pytest

from benchmarks.scenarios import (
    FAIR_JUDGES,
    REAL,
    REAL_OTHER_KINDS,
    SIMULATED,
    coverage,
    share_called,
)
from tests.helpers import assert_rate


def assert_covers(scenario, draws):
    for covered in coverage(scenario, draws)["covered"].groupby("quantity").mean():
        assert_rate(covered, draws, at_least=0.93)


@pytest.mark.parametrize("name", SIMULATED)
def test_intervals_cover_on_simulated_data(name):
    assert_covers(SIMULATED[name], 200)


@pytest.mark.parametrize("name", REAL | REAL_OTHER_KINDS)
def test_intervals_cover_on_real_data(name, shared):
    assert_covers((REAL | REAL_OTHER_KINDS)[name], 100)


@pytest.mark.parametrize("name", FAIR_JUDGES)
def test_a_fair_judge_is_rarely_called_tilted(name):
    assert_rate(share_called("tilted", FAIR_JUDGES[name], 150), 150, at_most=0.06)
