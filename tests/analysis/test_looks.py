"""Sheets with planned looks, and additions to a sheet."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import judgecal
from benchmarks.looks import SIX_LOOKS, TEN_ADDITIONS, Trial, simulated
from judgecal.stats.sequential import look_level

TRUTH = simulated(np.random.default_rng(0), 0.25, n_tasks=300)
VERDICTS = TRUTH.drop(columns="label")
POLICY = {"baseline": "A", "candidate": "B", "rules": {"gap": {"margin": 0.05}}}


def filled(sheet, truth, up_to=None):
    """The sheet with the true labels, in all looks or in the first few."""
    label = sheet[["task", "agent"]].merge(truth, how="left")["label"].to_numpy()
    is_due = True if up_to is None else sheet["look"] <= up_to
    return pd.DataFrame(sheet).assign(label=np.where(is_due, label, ""))


@pytest.fixture(scope="module")
def sheet():
    return judgecal.sample(VERDICTS, budget=360, looks=6)


def warnings(result):
    return {notice.code: str(notice.message) for notice in result.warnings}


def test_looks_divide_the_plain_draw_by_task(sheet):
    assert sheet["look"].tolist() == np.repeat(range(1, 7), 60).tolist()
    assert (sheet.groupby("task")["look"].agg(["nunique", "size"]) == [1, 2]).all(axis=None)
    plain = judgecal.sample(VERDICTS, budget=360)
    assert "look" not in plain and plain["task"].tolist() == sheet["task"].tolist()
    assert judgecal.audit(VERDICTS, filled(plain, TRUTH)).confidence == 0.95


def test_every_analysis_uses_the_last_complete_look_at_its_level(sheet):
    labels, level = filled(sheet, TRUTH, 2), look_level([1 / 6, 2 / 6], 0.95)
    labels.loc[120:126, "label"] = "fail"
    labels = labels.sort_values("key").drop(columns="look")
    audit, compared = (
        judgecal.audit(VERDICTS, labels),
        judgecal.compare(VERDICTS, labels, baseline="A"),
    )
    gate = judgecal.gate(POLICY, VERDICTS, labels)
    for result in (audit, compared, gate):
        assert (result.look.number, result.look.n_looks, result.confidence) == (2, 6, level)
        assert (result.look.n_unused_labels, result.look.n_tasks_to_next) == (7, 27)
        assert judgecal.load(result.to_dict()).look == result.look
    assert audit.n_labelled == gate.counts.labels == 120
    assert "7 labels" in warnings(audit)["unfinished_look"] and "half_done" not in warnings(audit)
    assert [notice.code for notice in gate.left_out] == ["unfinished_look"]
    note = "look 2 of 6. Intervals are widened to 99.28%, so that you may stop at any look"
    assert gate.decision == "pass" and note in " ".join(str(gate).split())

    plain = filled(judgecal.sample(VERDICTS, budget=360), TRUTH)[:120]
    assert judgecal.compare(VERDICTS, plain, baseline="A", confidence=level).gap == compared.gap


@pytest.mark.parametrize("missing", ["skip", ""])
def test_rows_passed_over_within_a_look_are_missing_evidence(sheet, missing):
    labels = filled(sheet, TRUTH, 2)
    labels.loc[:39, "label"] = missing
    gate = judgecal.gate(POLICY, VERDICTS, labels)
    assert (gate.look.number, gate.decision) == (2, "undecided")


def test_a_look_whose_rows_were_cut_off_is_not_complete(sheet):
    audit = judgecal.audit(VERDICTS, filled(sheet, TRUTH)[:150])
    assert audit.look.number == 2 and "not in the sheet" in warnings(audit)["unfinished_look"]


def test_a_plan_and_a_census_count_the_looks_to_come(sheet):
    labels = filled(sheet, TRUTH, 2)
    assert judgecal.gate(POLICY | {"planned": {"labels": 360}}, VERDICTS, labels)
    assert not judgecal.gate(POLICY | {"planned": {"labels": 400}}, VERDICTS, labels)
    census = filled(judgecal.sample(VERDICTS, budget=600, looks=10), TRUTH, 9)
    assert not judgecal.gate(POLICY, VERDICTS, census).left_out


def test_a_label_in_an_unfinished_look_can_contradict_an_exact_grader(sheet):
    labels = filled(sheet, TRUTH.assign(label=TRUTH["verdict"]), 1)
    right = filled(sheet, TRUTH.assign(label=TRUTH["verdict"]))["label"][60]
    labels.loc[60, "label"] = "fail" if right == "pass" else "pass"
    gate = judgecal.gate(POLICY | {"exact_grader": True}, VERDICTS, labels)
    assert "not_exact" in [notice.code for notice in gate.left_out]


@pytest.mark.parametrize("looks", [1, 2])
def test_an_addition_is_a_further_look(looks):
    first = filled(judgecal.sample(VERDICTS, budget=100, looks=looks), TRUTH)
    more = judgecal.sample(VERDICTS, budget=60, add_to=first)
    before, unfilled = judgecal.audit(VERDICTS, first), judgecal.audit(VERDICTS, more)
    assert (unfilled.agents, unfilled.confidence) == (before.agents, before.confidence)
    look = judgecal.audit(VERDICTS, filled(more, TRUTH)).look
    assert (look.number, look.n_addable) == (looks + 1, 440)
    assert look.level == look_level([0.5, 1, 1.6][2 - looks :], 0.95)
    assert look.overall_confidence == pytest.approx(0.925)


def test_earlier_labels_add_a_look_only_for_the_same_outputs():
    truth = TRUTH.assign(output=TRUTH["agent"] + TRUTH["task"])
    verdicts = truth.drop(columns="label")

    def draw(**options):
        sheet = pd.DataFrame(judgecal.sample(verdicts, budget=60, **options))
        return sheet.assign(label=sheet["output"].map(truth.set_index("output")["label"]))

    second = draw(earlier=draw(agent="A"), baseline="A", looks=3)
    assert second["look"].is_monotonic_increasing
    early = second.assign(label=second["label"].where(second["look"] == 1, ""))
    assert judgecal.compare(verdicts, early, baseline="A").look.number == 1
    look = judgecal.compare(verdicts, draw(earlier=second, baseline="A"), baseline="A").look
    assert (look.number, look.n_looks, look.by_text) == (4, 4, True)


def test_criteria_holdout_and_second_labels():
    verdicts = pd.concat([VERDICTS.assign(criterion=name) for name in ("right", "kind")])
    sheet = judgecal.sample(verdicts, budget=240, looks=4, holdout=0.3, double=0.2)
    labels = filled(sheet, TRUTH, 2)
    labels.loc[labels["annotator"] == "second", "label"] = ""
    labels.loc[(labels["criterion"] == "kind") & (labels["look"] == 2), "label"] = ""
    audit = judgecal.audit(verdicts, labels)
    assert (audit["right"].look.number, audit["kind"].look.number) == (2, 1)
    assert audit["right"].n_held_out / audit["right"].n_labelled == pytest.approx(0.3, abs=0.03)


def test_looks_at_a_finite_population_share_less_and_so_are_stricter(sheet):
    labels = filled(sheet, TRUTH, 4)
    finite = judgecal.audit(VERDICTS, labels, finite_population=True)
    assert finite.confidence > judgecal.audit(VERDICTS, labels).confidence


def test_pairs():
    verdicts = pd.DataFrame({"task": range(90), "agent_a": "A", "agent_b": "B", "verdict": "a"})
    sheet = pd.DataFrame(judgecal.sample(verdicts, budget=60, looks=3))
    audit = judgecal.audit(verdicts, sheet.assign(label=np.where(sheet["look"] < 3, "tie", "")))
    assert (audit.look.number, audit.n_labelled) == (2, 40)


def test_an_undecided_gate_asks_for_no_more_labels_than_are_left():
    truth = simulated(np.random.default_rng(0), 0, n_tasks=60)
    truth["label"] = np.tile(truth["label"][:60], 2)  # No gap, so a margin of 0 is never decided.
    verdicts = truth.drop(columns="label")
    policy = POLICY | {"finite_population": True, "rules": {"gap": {"margin": 0}}}

    def advice(budget, up_to):
        labels = filled(judgecal.sample(verdicts, budget=budget, looks=2), truth, up_to)
        return " ".join(str(judgecal.gate(policy, verdicts, labels)).split())

    assert "end of look 2 (25 more tasks)" in advice(100, 1)
    assert "budget=20, add_to=labels" in advice(100, 2)
    assert "judgecal.sample" not in advice(120, 2)


@pytest.mark.parametrize("options", [{"looks": 0}, {"looks": 11}, {"looks": 2, "over": "task"}])
def test_impossible_looks_are_refused(options):
    with pytest.raises(judgecal.InputError, match="looks"):
        judgecal.sample(VERDICTS, budget=20, **options)


def test_the_benchmark_gives_the_gaps_of_a_sheet(sheet):
    gaps = Trial(TRUTH, sheet["task"].unique()).gaps(SIX_LOOKS, 180, for_margin=True)
    for look, gap in enumerate(gaps, 1):
        [ruling] = judgecal.gate(POLICY, VERDICTS, filled(sheet, TRUTH, look)).rules
        assert ruling.estimate.limits == pytest.approx(gap.limits)


@pytest.mark.simulation
def test_a_candidate_worse_by_the_margin_seldom_passes():
    rng = np.random.default_rng(0)
    trials = [Trial(simulated(rng, -0.05, n_tasks=600)) for _ in range(100)]
    for sizes, n_planned in ((SIX_LOOKS, 180), (TEN_ADDITIONS, 50)):
        n_passed = sum(trial.passes(sizes, n_planned) for trial in trials)
        assert stats.binomtest(n_passed, 100, 0.0375, "greater").pvalue > 0.01


@pytest.mark.simulation
def test_a_large_gap_is_decided_with_under_half_of_the_budget():
    rng = np.random.default_rng(0)
    first = [Trial(simulated(rng, -0.2)).decisions()[0] or 6 for _ in range(50)]
    assert np.mean(first) < 3
