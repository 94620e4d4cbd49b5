"""A quick version of benchmarks/coverage.py."""

import pytest

from benchmarks.scenarios import (
    FAIR_JUDGES,
    REAL,
    REAL_OTHER_KINDS,
    SIMULATED,
    share_called,
    trial,
)
from tests.coverage import assert_covers
from tests.helpers import assert_rate


def assert_scenario_covers(scenario):
    truth = scenario.truth()
    assert_covers(lambda rng: {key: held for key, (held, _) in trial(scenario, truth, rng).items()})


def share_passing(coverage):
    passed = 0
    for seed in range(300):
        try:
            assert_covers(lambda rng: {"coin": rng.random() < coverage}, seed)
            passed += 1
        except AssertionError:
            pass
    return passed / 300


def test_the_test_catches_90_percent_and_passes_93():
    assert_rate(share_passing(0.90), 300, at_most=0.05)
    assert_rate(share_passing(0.93), 300, at_least=0.995)


@pytest.mark.parametrize("name", SIMULATED)
def test_intervals_cover_on_simulated_data(name):
    assert_scenario_covers(SIMULATED[name])


@pytest.mark.parametrize("name", REAL | REAL_OTHER_KINDS)
def test_intervals_cover_on_real_data(name, shared):
    assert_scenario_covers((REAL | REAL_OTHER_KINDS)[name])


@pytest.mark.parametrize("name", FAIR_JUDGES)
def test_a_fair_judge_is_rarely_called_tilted(name):
    assert_rate(share_called("tilted", FAIR_JUDGES[name], 150), 150, at_most=0.06)
