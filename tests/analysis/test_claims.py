"""Statuses and estimates claim only what the labels show."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import judgecal
from benchmarks import claims, worlds
from tests.helpers import assert_rate, checked, codes, graded, words

GOOD = {"pp": 140, "ff": 55, "pf": 3, "fp": 2}


def judge_of(*tables, **options):
    return checked(judgecal.audit(*tables, **options)).judges[0]


@pytest.mark.simulation
@pytest.mark.parametrize("name", claims.CLAIMS)
def test_simulated_claims_meet_their_targets(name):
    claim, draws = claims.CLAIMS[name], 40
    assert_rate(claim.share(draws), draws, claim.at_least, claim.at_most)


@pytest.mark.parametrize(
    ("name", "status", "says"),
    [
        ("too-strict", "weak", "too low by 41.2 points"),
        ("labelled-by-a-model", "unproven", "A model made the labels"),
        ("balanced-labels", "unproven", "The pass rate is about 90.0%"),
    ],
)
def test_the_status_of_each_kind_of_file(shared, name, status, says):
    audit = checked(judgecal.audit(shared / f"cases/files/{name}.csv"))
    assert (audit.judges[0].status, says in words(audit)) == (status, True)


def test_the_reverse_tilt_is_that_of_a_regression_of_labels_on_verdicts():
    import statsmodels.formula.api as smf

    table = worlds.outputs(np.random.default_rng(0), (0.5, 0.7), 0.9, (0.1, 0.3), 300)
    fit = smf.ols("label ~ verdict + agent", table.astype({"label": float, "verdict": float})).fit()
    reverse = judge_of(table).gaps[0].reverse_tilt
    assert reverse.value == approx(-fit.params["agent[T.b]"], abs=1e-6)
    assert reverse.se == approx(fit.get_robustcov_results("HC1").bse[1], rel=0.1)


def test_where_noise_could_explain_a_difference_it_is_stated_and_left_open():
    noisy = graded(
        a={"pp": 720, "pf": 80, "ff": 1080, "fp": 120},
        b={"pp": 1260, "pf": 140, "ff": 540, "fp": 60},
    )
    audit = checked(judgecal.audit(noisy))
    [gap] = audit.judges[0].gaps
    assert (audit.judges[0].status, gap.favours, gap.rates_higher) == ("unproven", None, "b")
    assert gap.difference.value == approx(0.06)
    assert "further ahead of a than people do, by 6.0 points" in words(audit)
    assert "second person" in words(audit)


def test_labels_given_twice_tell_favour_from_noise():
    tilted = graded(
        a={"pp": 380, "fp": 20, "pf": 60, "ff": 540}, b={"pp": 665, "fp": 35, "pf": 105, "ff": 195}
    )
    assert judge_of(tilted).status == "unproven"
    twice = pd.concat([tilted.assign(annotator="one"), tilted.assign(annotator="two")])
    assert judge_of(twice).gaps[0].favours == "b"


def test_second_labels_only_where_the_judge_differs_measure_no_noise():
    table = graded(a={"pp": 700, "pf": 150, "ff": 100, "fp": 50})
    second = table[table["verdict"] != table["label"]].assign(label=lambda t: t["verdict"])
    both = pd.concat([table.assign(annotator="one"), second.assign(annotator="two")])
    assert judge_of(both, min_s_minus_f=0.7).status == "weak"


@pytest.mark.parametrize(
    ("columns", "status"),
    [
        *(({"label_source": word}, "trusted") for word in ("", "Human", "expert review")),
        *(
            ({"label_source": word}, "unproven")
            for word in ("model", "gpt-4o", "o3", "claude", "AI", "non-human", "human+llm")
        ),
        *(({"annotator": name}, "trusted") for name in ("Ai", "Claude", "Gemma", "rater 2")),
        *(
            ({"annotator": name}, "unproven")
            for name in ("gpt-4o", "llm", "claude-opus", "AI", "o3", "deepseek-r1", "llama3")
        ),
    ],
)
def test_only_peoples_labels_make_a_judge_trusted(columns, status):
    assert judge_of(graded(a=GOOD).assign(**columns)).status == status


def test_a_judge_is_not_trusted_for_an_agent_that_it_did_not_score():
    table = graded(**dict.fromkeys("ab", {"pp": 300, "ff": 100}))
    table = pd.concat([table.assign(judge="both"), table[:400].assign(judge="one")])
    audit = checked(judgecal.audit(table))
    assert [judge.status for judge in audit.judges] == ["trusted", "unproven"]
    assert "scored nothing of b" in words(audit)
    assert judgecal.audit(table, agent="a").judge("one").status == "trusted"


def test_a_judge_that_gives_no_verdict_on_failures_is_not_trusted():
    assert judge_of(graded(a=GOOD | {"-f": 60})).status == "unproven"


@pytest.mark.slow
@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.integers(0, 60), min_size=4, max_size=4), st.integers(0, 3000), st.integers(0, 3000)
)
def test_unlabelled_rows_never_promote_a_judge(counts, passes, fails):
    labelled = {"pp": counts[0] + 1, "ff": counts[1], "pf": counts[2] // 12, "fp": counts[3] // 12}
    alone, with_more = (graded(a=labelled | more) for more in ({}, {"p-": passes, "f-": fails}))
    statuses = [judgecal.audit(table).judges[0].status for table in (alone, with_more)]
    assert statuses[0] == "trusted" or statuses[1] != "trusted"


def test_annotators_who_never_overlap_leave_the_gap_open_and_are_named():
    tables = worlds.own_annotators(np.random.default_rng(0), (0.7, 0.7))
    audit, comparison = checked(judgecal.audit(*tables)), judgecal.compare(*tables, baseline="a")
    assert "annotators_differ" in codes(audit) and "annotators_differ" in codes(comparison)
    assert (comparison.conclusion, audit.judges[0].gaps[0].favours) == ("not_known_yet", None)
    unnamed = judgecal.audit(tables[0], tables[1].drop(columns="annotator"))
    assert unnamed.gaps[0].corrected.below(0)


def test_labels_only_where_judges_differ_are_noticed():
    audit = checked(judgecal.audit(*worlds.disputed_only(np.random.default_rng(0))))
    assert "labels_where_judges_differ" in codes(audit)


def test_a_few_shared_tasks_decide_if_the_others_tell_another_story():
    table = graded(a={"pp": 30, "ff": 30, "p-": 400}, b={"pp": 30, "ff": 30, "f-": 400})
    table.loc[table.index >= 520, "task"] += "b"
    [gap] = judge_of(table, labels_drawn="random").gaps
    assert (gap.paired, gap.n_tasks, gap.measured.value) == (True, 60, 0)


@pytest.mark.parametrize("damage", ["holdot", "hold", "#REF!", "0", "Held-Out ", ""])
def test_a_damaged_split_is_kept_from_tuning(damage):
    table = graded(a={"pf": 3, "pp": 5}).assign(split=[damage, "holdout", *["tune"] * 6])
    for split in (None, "tune"):
        assert [each.task for each in judge_of(table, split=split).disagreements] == ["t0002"]
    assert judge_of(table, split="holdout").counts.n == 1 + (damage == "Held-Out ")


INTERNAL = (
    "draw_stratum draw_size draw_weight Drawn drawn stratum Unbroken key time frame index version"
)


@pytest.mark.slow
@pytest.mark.parametrize("name", INTERNAL.split())
@pytest.mark.parametrize("cell", ["north", 7])
def test_a_users_column_may_have_any_name(name, cell):
    table = graded(a=GOOD, b=GOOD).assign(**{name: cell})
    apart = table.drop(columns="label"), table.drop(columns="verdict")
    assert judge_of(table).counts.agree == judge_of(*apart).counts.agree == 390


def test_rows_that_the_judge_dropped_are_unknown_if_they_are_unlike_the_rest():
    table = graded(a={"pp": 300, "ff": 200})
    labels = table.drop(columns="verdict")
    dropped = checked(judgecal.audit(table.drop(columns="label")[:380], labels))
    assert (dropped.judges[0].status, "verdicts_missing" in codes(dropped)) == ("unproven", True)
    assert dropped.agents[0].corrected.low < 0.6
    assert judge_of(table.drop(columns="label")[::2], labels).status == "trusted"


def test_a_sheet_does_not_speak_for_runs_that_were_added_later():
    first = graded(a={"p-": 300, "f-": 200}).drop(columns="label").assign(run=1)
    sheet = pd.DataFrame(judgecal.sample(first, budget=200))
    sheet["label"] = sheet.merge(first, how="left", on="task")["verdict"]
    audit = judgecal.audit(pd.concat([first, first.assign(run=2)]), sheet)
    assert (judge_of(first, sheet).status, audit.judges[0].status) == ("trusted", "unproven")
    assert "outside_frame" in codes(audit)
    assert audit.agents[0].corrected.width > 0.5


def test_a_stretch_that_noisy_labels_could_cause_says_so():
    table = worlds.outputs(rng := np.random.default_rng(0), (0.2, 0.5, 0.8), 1, 0, 2000)
    audit = checked(judgecal.audit(worlds.with_noise(rng, table, 0.1)))
    assert audit.judges[0].stretch.could_be_noise
    assert "Or noise in the labels" in words(audit)


def test_a_judge_is_not_weak_for_one_agents_lenient_annotator():
    table = graded(a={"pp": 200, "ff": 200}, b={"pp": 200, "fp": 80, "ff": 120})
    assert judge_of(table).off_on == ("b",)
    assert judge_of(table.assign(annotator=table["agent"])).off_on == ()


def test_a_users_own_scale_column_is_no_range():
    assert judge_of(graded(a=GOOD).assign(scale=["small", "large"] * 100)).counts.agree == 195
