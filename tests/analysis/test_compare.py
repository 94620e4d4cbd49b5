import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats
from statsmodels.stats.contingency_tables import StratifiedTable, mcnemar

import judgecal
from benchmarks.scenarios import Simulated, both
from judgecal.stats.paired import PairedDifferences
from tests.coverage import assert_covers, check_interval
from tests.helpers import checked, codes, graded, words


def runs(**agents):
    """A table from each agent's tasks, as strings of 1, 0 and - for their runs."""
    rows = [
        (f"t{t:02d}", agent, r, cell.strip("-"))
        for agent, tasks in agents.items()
        for t, task in enumerate(tasks)
        for r, cell in enumerate(task)
    ]
    return pd.DataFrame(rows, columns=["task", "agent", "run", "verdict"])


def compare(*tables, **options):
    return checked(judgecal.compare(*tables, **{"baseline": "a"} | options))


def test_thirty_against_thirty_four():
    c = compare(runs(a="1" * 30 + "0" * 20, b="00" + "1" * 34 + "0" * 14))
    assert (c.gap.value, c.better, c.worse, c.same) == (approx(0.08), 6, 2, 42)
    assert (
        c.p_value
        == c.mcnemar_p
        == approx(mcnemar([[28, 2], [6, 14]]).pvalue)
        == approx(0.289, abs=5e-4)
    )
    assert c.conclusion == "not_known_yet"
    for part in [
        "+8.0 points",
        "95% interval",
        "exact McNemar",
        "50 tasks and 100 runs",
        "t00",
        "unchecked",
    ]:
        assert part in c.sentence
    assert len(c.tasks_frame()) == 50


def test_tests_and_intervals_agree_with_scipy():
    table, _ = Simulated(n_tasks=300, n_runs=2).draw(np.random.default_rng(0))
    c = compare(
        table.assign(cost=np.random.default_rng(1).gamma(2, size=len(table))), metric="cost"
    )
    a, b = (c.tasks_frame()[side].to_numpy() for side in ("baseline", "candidate"))
    assert c.wilcoxon_p == approx(stats.wilcoxon(b - a).pvalue)
    assert c.p_value == approx(stats.ttest_rel(b, a).pvalue)
    expected = stats.bootstrap((b - a,), np.mean, method="percentile", rng=0).confidence_interval
    assert c.bootstrap.limits == approx(tuple(expected), abs=0.005)
    ours = PairedDifferences(b - a, np.arange(300)).t_interval(0.95)
    assert ours.limits == approx(tuple(stats.ttest_rel(b, a).confidence_interval()))
    assert c.metrics[0].difference.value == approx(c.metrics[0].candidate - c.metrics[0].baseline)


def test_four_of_five_runs():
    [agent] = compare(runs(a=["11110"]), k=[2, 3, 6]).agents
    assert (agent.pass_hat_k["3"].value, agent.pass_at_k["2"].value) == approx((0.4, 1))
    assert "no task has 6" in agent.pass_hat_k["6"].reason


def test_tau_bench_published_figures(real):
    """Yao et al. (2024)."""
    [agent] = compare(real("tau-bench-airline")[0], baseline=None).agents
    assert [round(e.value, 3) for e in agent.pass_hat_k.values()] == [0.420, 0.273, 0.220, 0.200]


def test_identical_arms_and_a_single_task_give_reasons():
    same = compare(runs(a="10" * 50, b="10" * 50))
    assert (same.conclusion, same.wilcoxon_p, same.bootstrap.low) == ("not_known_yet", None, None)
    assert same.reasons["wilcoxon_p"] == "no task differs"
    single = compare(runs(a=["00000"], b=["11111"]))
    assert (single.conclusion, single.gap.value) == ("not_known_yet", 1)
    assert "single task" in single.gap.reason


def test_equivalence_needs_a_margin_and_enough_tasks():
    conclusions = [compare(runs(a="10" * n, b="10" * n), margin="5%").conclusion for n in (10, 50)]
    assert conclusions == ["not_known_yet", "equivalent"]


def test_five_wins_are_not_enough_and_six_are():
    few, enough = (compare(runs(a=["00"] * 40, b=["11"] * n + ["00"] * (40 - n))) for n in (5, 6))
    assert (few.conclusion, few.gap.low, enough.conclusion) == ("not_known_yet", 0, "better")


def test_unscored_runs_cannot_make_a_winner():
    c = compare(runs(a="1" * 30 + "0" * 10 + "1" * 20, b="1" * 40 + "-" * 20))
    assert (c.gap.value, c.conclusion) == (0.25, "not_known_yet")
    assert "unscored" in codes(c)


def test_unequal_runs_and_unshared_tasks():
    c = compare(runs(a=["1111", "0", "1"], b=["10", "11"]))
    assert (c.gap.value, c.n_tasks) == (0.25, 2)
    assert {"unshared_tasks", "too_few_runs"} <= set(codes(c))


def test_with_clusters_every_test_counts_clusters():
    table = runs(a="0" * 40, b="1" * 40)
    c = compare(table.assign(cluster=table["task"].str[1]))
    assert c.n_units == 4
    assert (c.p_value, c.mcnemar_p, c.wilcoxon_p) == approx((0.125,) * 3)
    assert c.conclusion == "not_known_yet"


def test_with_labels_the_conclusion_is_the_corrected_one():
    table = graded(a={"pp": 150, "ff": 50}, b={"pp": 120, "pf": 70, "ff": 10})
    c = compare(table)
    assert (c.measured.side, c.conclusion, c.gap) == (
        1,
        "worse",
        judgecal.audit(table).gaps[0].corrected,
    )
    assert compare(table, confidence=0.9999).p_value == c.p_value < 0.001
    assert "In the judge's view" in c.sentence


@pytest.mark.slow
def test_a_corrected_p_is_the_level_at_which_the_interval_touches_zero():
    table = graded(a={"pp": 50, "ff": 20, "f-": 30}, b={"pp": 54, "ff": 16, "p-": 9, "f-": 21})
    p = compare(table).p_value
    assert compare(table, confidence=1 - p).gap.low == approx(0, abs=1e-6)


def test_segments():
    table = runs(a="1" * 20 + "0" * 60, b="0" * 20 + "1" * 60)
    c = compare(table.assign(topic=table["task"] < "t20"), by="topic")
    assert [(s.gap.value, s.worse) for s in c.segments] == [(1, False), (-1, True)]


tasks = st.lists(st.text("10-", min_size=1, max_size=3), min_size=1, max_size=8)


@pytest.mark.slow
@given(tasks, tasks)
def test_swapping_the_agents_mirrors_the_result(a, b):
    ahead, behind = (compare(runs(a=a, b=b), baseline=name) for name in "ab")
    assert ahead.gap.limits == approx(behind.gap.scaled(-1).limits)
    assert (ahead.better, ahead.p_value) == (behind.worse, approx(behind.p_value))


@pytest.mark.simulation
def test_intervals_cover_with_forty_tasks():
    def compared(rng, n_tasks):
        scenario = Simulated((0.6, 0.7), both((1, 0)), n_tasks=n_tasks, n_runs=3)
        c = judgecal.compare(scenario.draw(rng)[0], baseline="a")
        return [c.gap, c.bootstrap, c.pass_hat_k_gap["2"], c.agents[0].pass_at_k["3"]]

    truth = [estimate.value for estimate in compared(np.random.default_rng(1), 40_000)]
    names = ["gap", "bootstrap", "pass^2 gap", "pass@3"]

    def trial(rng):
        return dict(zip(names, map(check_interval, compared(rng, 40), truth), strict=True))

    assert_covers(trial, max_width=dict(zip(names, (0.25, 0.225, 0.3, 0.255), strict=True)))


def test_three_of_three_against_none(cli):
    two, one = (
        checked(judgecal.counts("3/3", (0, 3), alternative=a)) for a in ("two-sided", "greater")
    )
    assert (two.fisher_p, two.smallest_p, one.fisher_p, one.barnard_p) == approx(
        (0.1, 0.1, 0.05, 1 / 64)
    )
    assert two.trials_to_clear == one.trials_to_clear == 4
    assert "no outcome could be significant" in words(
        cli("counts", "3/3", "0/3", "--html", "c.html").stdout
    )


@pytest.mark.parametrize(("n", "low"), [(3, 0.44), (10, 0.72), (50, 0.93)])
def test_wilson_limits(n, low):
    assert round(judgecal.counts((n, n)).arms[0].rate.low, 2) == low


def test_zero_failure_bounds():
    hundred, more = (judgecal.counts(f"{n}/{n}").arms[0] for n in (100, 300))
    assert (round(hundred.failure_upper_bound, 4), round(more.failure_upper_bound, 6)) == (
        0.0295,
        0.009936,
    )
    assert round(hundred.chance_of_clean, 3) == 0.366


@given(*[st.integers(0, 9)] * 4, st.sampled_from(["two-sided", "greater", "less"]))
def test_one_task_is_scipys_fisher(a, b, c, d, side):
    found = judgecal.counts((a, a + b + 1), (c, c + d + 1), alternative=side)
    assert found.fisher_p == approx(stats.fisher_exact([[a, b + 1], [c, d + 1]], side).pvalue)
    exact = stats.binomtest(b + 1, a + b + 1, alternative="less").proportion_ci()
    assert found.arms[0].failure_upper_bound == approx(exact.high)


def test_tasks_are_strata_and_are_not_stacked():
    # Each task has equal rates. Stacked, it would be 83 of 110 against 27 of 110.
    assert judgecal.counts("80/100,3/10", "8/10,30/100").fisher_p == approx(1)
    tables = [[[60, 40], [50, 50]], [[130, 170], [110, 190]]]
    expected = StratifiedTable(tables).test_null_odds(correction=True).pvalue
    assert judgecal.counts("60/100,130/300", "50/100,110/300").fisher_p == approx(
        expected, rel=0.02
    )


def test_agents_that_were_judged_under_different_set_ups_need_labels():
    table = graded(old={"pp": 50, "ff": 50}, new={"ff": 10, "pp": 90})
    table["fingerprint"] = table["agent"].map({"old": "j1-one", "new": "j1-other"})
    unchecked = judgecal.compare(table.drop(columns="label"), baseline="old")
    assert unchecked.conclusion == "not_known_yet"
    assert "different set-ups" in unchecked.sentence
    assert judgecal.compare(table, baseline="old").conclusion == "better"
