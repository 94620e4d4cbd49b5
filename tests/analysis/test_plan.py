import numpy as np
import pytest
from pytest import approx
from scipy import stats

import judgecal
from benchmarks import decisions
from judgecal.stats.power import fisher_power
from tests.helpers import checked

SPREAD = {"rate": 0.604, "pass_hat_2": 0.491, "gap": 0.06}


def plan(*arguments, **options):
    return checked(judgecal.plan(*arguments, **options))


def test_trials_for_a_zero_failure_bound():
    assert [plan("bound", bound=b).design.tasks for b in ("1%", "0.1%")] == [299, 2995]
    assert plan("bound", bound="1%", f=0.5).design.tasks == 598


def test_the_price_of_two_arms(cli):
    command = ["plan", "arms", "--rate", "50%", "--gap", "40%", "--runs", 20, "--price", 3.55]
    assert "$142.00" in cli(*command, "--html", "p.html").stdout


def test_whole_benchmark_runs():
    assert [plan("runs", sd="1.5%", gap=gap).design.runs for gap in ("2%", "1%")] == [9, 36]


def test_fishers_power_is_the_sum_over_scipys_tests():
    expected = sum(
        stats.binom.pmf(x, 12, 0.3) * stats.binom.pmf(y, 12, 0.8)
        for x in range(13)
        for y in range(x, 13)
        if stats.fisher_exact([[x, 12 - x], [y, 12 - y]]).pvalue < 0.05
    )
    assert fisher_power((0.3, 0.8), 12, 0.95) == approx(expected)


def test_fifty_tasks_of_five_runs_have_a_little_under_half():
    assert 0.43 < plan(tasks=50, runs=5, **SPREAD).design.power < 0.5


@pytest.mark.parametrize("design", decisions.DESIGNS[:2])
def test_planned_power_is_near_simulated(design):
    planned, simulated = decisions.powers(design, 300)
    assert stats.binomtest(round(300 * simulated), 300, planned).pvalue > 0.01


def test_the_needed_size_is_the_least_that_is_enough():
    n = plan(runs=5, **SPREAD).design.tasks
    assert (
        plan(tasks=n - 1, runs=5, **SPREAD).design.power
        < 0.8
        <= plan(tasks=n, runs=5, **SPREAD).design.power
    )


def test_a_judges_errors_cost_tasks():
    result = plan(s=0.85, f=0.15, **SPREAD)
    assert (
        result.design.tasks > 2 * result.alternatives[-1].tasks == 2 * plan(**SPREAD).design.tasks
    )


def test_more_runs_cannot_make_up_for_few_tasks():
    assert plan(tasks=10, gap_spread=0.2, **SPREAD).design is None


def test_a_pilot_gives_the_plan_of_its_own_figures(real):
    piloted = plan("tasks", real("tau-bench-airline")[0], gap=0.1, runs=4)
    stated = plan(rate=0.42, pass_hat_2=0.2733, gap=0.1, runs=4)
    assert piloted.design.tasks == approx(stated.design.tasks, abs=1)
    assert np.all(np.diff(piloted.curves[1].values) >= 0)
