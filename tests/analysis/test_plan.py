"""Plans: their sizes against outside values, and their power against simulation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats
from statsmodels.stats.power import TTestPower

import judgecal
from benchmarks import planning
from judgecal.stats.power import JudgedPopulation, TaskPopulation, fisher_power
from tests.helpers import checked, graded, words

SPREAD = {"rate": 0.604, "pass_hat_2": 0.491, "gap": 0.06}
JUDGED = SPREAD | {"s": 0.9, "f": 0.15}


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


def test_the_smallest_arm_is_found_though_fishers_power_does_not_rise_steadily():
    smallest = next(n for n in range(2, 40) if fisher_power((0.4, 0.7), n, 0.95) >= 0.5)
    assert plan("arms", rate=0.4, gap=0.3, power=0.5).design.runs == smallest


def test_no_plan_advises_fewer_than_ten_labels():
    assert plan("labels", s=0.99, f=0.01, precision="60%").design.labels == 10


def test_a_pilot_of_a_few_tasks_is_refused():
    with pytest.raises(judgecal.InputError, match="5 tasks or more"):
        plan("tasks", graded(a={"p-": 2, "f-": 2}), gap=0.1)


def test_a_pilots_true_rate_stays_away_from_zero():
    result = plan("tasks", graded(a={"p-": 101, "f-": 899}), gap=0.1, s=0.9, f=0.1)
    assert "passes 1.0%" in words(result)


def test_fifty_tasks_of_five_runs_have_a_little_under_half():
    assert 0.43 < plan(tasks=50, runs=5, **SPREAD).design.power < 0.5


@pytest.mark.simulation
@pytest.mark.parametrize(
    ("experiment", "draws"),
    [
        (planning.DESIGNS[0], 100),
        (planning.DESIGNS[1], 100),
        (planning.LABELLED_DESIGNS[0], 40),
        (planning.LABELLED_DESIGNS[1], 40),
    ],
)
def test_planned_power_is_near_that_of_compare_and_gate(experiment, draws):
    planned, *simulated = planning.powers(experiment, draws)
    for share in simulated:
        assert stats.binomtest(round(draws * share), draws, planned).pvalue > 0.01


def test_the_corrected_gaps_variance_is_cochrans_for_double_sampling():
    # At 50%, with s 0.9 and f 0.1, a label's variance is 0.25, and 0.09 within a verdict.
    even = JudgedPopulation(TaskPopulation(np.array([0.5]), np.array([0.5])), 0.9, 0.1)
    variance, _ = even.variances(50_000, 1, 5000)
    assert variance == approx(2 * (0.09 / 5000 + (0.25 - 0.09) / 50_000), rel=1e-3)


@pytest.mark.parametrize(("s", "f", "runs"), [(0.9, 0.15, 1), (0.5001, 0.5, 5)])
def test_where_only_the_labels_count_the_power_is_statsmodels_t_tests(s, f, runs):
    truth = TaskPopulation.from_beta(0.6, 0.5, 0.05)
    expected = TTestPower().power(0.05 / truth.variance(1) ** 0.5, 600, 0.05)
    assert JudgedPopulation(truth, s, f).power(600, runs, 600, 0.95) == approx(expected, abs=0.005)


@given(
    st.floats(0.1, 0.8), st.floats(0, 1), st.floats(0.6, 1), st.floats(0, 0.4), st.integers(1, 400)
)
def test_more_labels_never_cost_a_design_its_power(rate, correlation, s, f, labels):
    model = JudgedPopulation(TaskPopulation.from_beta(rate, correlation, 0.1), s, f)
    fewer, more = (model.power(500, 3, n, 0.95) for n in (labels, 2 * labels))
    assert 0 <= fewer <= 1
    assert more >= fewer or fewer < 0.05  # Below the test's level, it is all chance.


def test_a_judge_that_errs_gets_the_fewest_labels_that_are_enough():
    result = plan(**JUDGED)
    design, sizes = result.design, {"tasks": result.design.tasks, "runs": 1}
    assert design.tasks == plan(labels=0, **JUDGED).design.tasks
    assert plan(labels=design.labels, **sizes, **JUDGED).design == design
    assert plan(labels=design.labels - 1, **sizes, **JUDGED).design.power < 0.8 <= design.power
    assert f"with {design.labels} labels for each" in result.answer
    assert f"budget={2 * design.labels}" in words(result)


def test_too_few_labels_cannot_be_made_up_for(cli):
    result = plan(labels=60, **JUDGED)
    assert result.design is None
    assert result.alternatives[0].labels == plan(**JUDGED).design.labels
    command = ["--rate", "60%", "--gap", "6%", "--s", 0.9, "--f", 0.15, "--labels", 60]
    for sizes in ([], ["--tasks", 500], ["--tasks", 500, "--runs", 3]):
        shown = cli("plan", "tasks", *command, *sizes, "--html", "p.html").stdout
        assert "no number of tasks is enough" in words(shown)
        assert "judgecal gate POLICY VERDICTS LABELS" in shown


def test_the_tasks_are_found_where_more_of_them_would_lose_power():
    alike = {"rate": 0.5, "pass_hat_2": 0.48, "gap": 0.05, "s": 0.8, "f": 0.2, "labels": 400}
    assert plan(tasks=100_000, runs=1, **alike).design.power < 0.8 <= plan(**alike).design.power


def test_at_most_one_run_of_each_task_is_labelled():
    assert plan(tasks=50, runs=5, labels=200, **JUDGED).design.labels == 50


def test_a_plan_with_no_labels_says_what_a_gate_makes_of_it():
    assert "a gate is undecided" in words(plan(labels=0, **JUDGED))
    assert "exact_grader" in words(plan(**SPREAD))


@pytest.mark.parametrize("labels", [-1, 10**7, 2.5])
def test_an_impossible_number_of_labels_is_refused(labels):
    with pytest.raises(judgecal.InputError, match="`labels`"):
        judgecal.plan.tasks(labels=labels, **JUDGED)


def test_a_pilot_is_read_as_the_judges_view_of_the_truth():
    experiment = planning.LABELLED_DESIGNS[0]
    table = next(planning.verdicts_of(experiment, 5000, np.random.default_rng(0)))
    pilot = table[table["agent"] == "a"].drop(columns="truth")
    stated = experiment._asdict()
    piloted = plan("tasks", pilot, **stated | {"rate": None, "pass_hat_2": None})
    assert piloted.design.power == approx(plan(**stated).design.power, abs=0.02)


def test_a_pilot_that_the_judge_cannot_have_given_is_planned_at_the_hardest_rate(real):
    result = plan("tasks", real("tau-bench-airline")[0], gap=0.1, s=0.9, f=0.5)
    assert "passes 45.0%" in words(result)
    assert "cannot give the pilot's pass rate" in words(result)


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
