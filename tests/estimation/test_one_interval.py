"""A quantity has the same interval in every command that reports it."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import judgecal
from tests.coverage import assert_covers, check_interval
from tests.helpers import checked, graded


def table_of(verdicts, **columns):
    """A table from an array of verdicts by agent, task and run."""
    agent, task, run = np.indices(verdicts.shape).reshape(3, -1)
    names = np.array([*"abcd"])[agent]
    table = pd.DataFrame({"task": task, "agent": names, "run": run, "verdict": verdicts.ravel()})
    return table.assign(**columns)


def audit_of(table, **options):
    """An audit, which needs labels, with one on every third task."""
    labels = table[table["task"] % 3 == 0].rename(columns={"verdict": "label"})
    return judgecal.audit(table, labels, labels_drawn="random", **options)


def same(first, second):
    return (first.value, first.low, first.high) == approx((second.value, second.low, second.high))


RNG = np.random.default_rng(0)
PASSES = (RNG.random((3, 40, 3)) < 0.7).astype(int)
RARE_WINS = np.array([[0] * 40, [1] * 2 + [0] * 38])[:, :, np.newaxis]
TABLES = {
    "one run": table_of(PASSES[:, :, :1]),
    "rare wins": table_of(RARE_WINS),
    "identical agents": table_of(PASSES[[0, 0]]),
    "unequal runs": table_of(PASSES).sample(frac=0.8, random_state=0),
    "unequal clusters": table_of(PASSES, cluster=lambda table: table["task"] ** 2 // 150),
    "scores": table_of(RNG.integers(1, 6, (3, 40, 2))),
}


@pytest.mark.parametrize("name", TABLES)
def test_audit_and_compare_give_the_judges_gap_one_interval(name):
    table = TABLES[name]
    for gap in audit_of(table).judges[0].gaps:
        comparison = judgecal.compare(table, baseline=gap.baseline, candidate=gap.candidate)
        assert same(gap.measured, comparison.measured)


def test_audit_and_compare_agree_on_pairwise_verdicts():
    verdicts = np.random.default_rng(0).choice(["a", "b", "tie"], 40, p=[0.05, 0.15, 0.8])
    table = pd.DataFrame({"task": range(40), "agent_a": "x", "agent_b": "y", "verdict": verdicts})
    assert same(
        audit_of(table).judges[0].gaps[0].measured, judgecal.compare(table, baseline="x").measured
    )


def test_a_batch_and_pass_at_one_have_that_interval_too():
    table = TABLES["rare wins"]
    calibration = judgecal.audit(graded(**dict.fromkeys("ab", {"pp": 50, "ff": 50})))
    comparison = judgecal.compare(table, baseline="a")
    assert same(judgecal.correct(table, calibration=calibration).gaps[0].measured, comparison.gap)
    assert same(comparison.pass_at_k_gap["1"], comparison.gap)


@pytest.mark.parametrize("passes", [0, 1, 3, 8, 30, 57, 60])
def test_a_count_has_one_interval(passes):
    table = graded(a={"pp": passes, "ff": 60 - passes})
    counted = judgecal.counts((passes, 60)).arms[0].rate
    assert same(judgecal.audit(table).judges[0].agents[0].measured, counted)
    assert same(judgecal.compare(table).agents[0].measured, counted)
    assert same(judgecal.correct(rate=f"{passes}/60", s=1, f=0).measured, counted)


def test_a_single_task_gives_no_interval_under_any_design():
    [gap] = checked(judgecal.audit(graded(a={"pp": 1}, b={"p-": 1}))).judges[0].gaps
    assert (gap.measured.value, gap.measured.low, gap.measured.high) == (0, None, None)


def test_normal_differences_get_the_paired_t_interval():
    rng = np.random.default_rng(0)
    baseline = rng.normal(50, 10, 30)
    candidate = baseline + rng.normal(1, 2, 30)
    table = table_of(np.array([baseline, candidate])[:, :, None])
    gap = judgecal.compare(table, baseline="a", scale="0-100").gap
    assert gap.limits == approx(tuple(stats.ttest_rel(candidate, baseline).confidence_interval()))


def test_rare_wins_reach_wilsons_upper_limit():
    wilson = stats.binomtest(2, 40).proportion_ci(method="wilson")
    assert judgecal.compare(TABLES["rare wins"], baseline="a").measured.high == approx(wilson.high)


@pytest.mark.parametrize("n_tasks", range(2, 9))
def test_a_clean_sweep_excludes_zero_only_if_the_sign_test_does(n_tasks):
    table = table_of(np.array([[0] * n_tasks, [1] * n_tasks])[:, :, np.newaxis])
    significant = stats.binomtest(n_tasks, n_tasks).pvalue < 0.05
    assert audit_of(table).judges[0].gaps[0].measured.above(0) == significant


@pytest.mark.simulation
@pytest.mark.parametrize(
    ("n_tasks", "scale", "step", "max_width"), [(40, None, 1, 0.21), (100, "0-4", 2, 0.24)]
)
def test_the_gap_covers_when_differences_are_rare(n_tasks, scale, step, max_width):
    """With 5% of tasks improved, a plain t interval covers under 90% of the time."""

    def trial(rng):
        baseline = rng.integers(0, 3, n_tasks) if scale else np.zeros(n_tasks, int)
        candidate = baseline + step * (rng.random(n_tasks) < 0.05)
        table = table_of(np.array([baseline, candidate])[:, :, np.newaxis])
        return {
            "gap": check_interval(
                judgecal.compare(table, scale=scale, baseline="a").measured, 0.05 * step
            )
        }

    assert_covers(trial, max_width=max_width)
