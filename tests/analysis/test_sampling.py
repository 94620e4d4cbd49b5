"""Choosing labels, reading them back, and combining judges."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from python_calamine import CalamineWorkbook

import judgecal
from benchmarks import planning
from benchmarks.scenarios import FAIR, SIMULATED, Simulated, both, same_tasks
from judgecal.stats.regression import cross_fitted_predictions
from tests.coverage import assert_covers, check_interval
from tests.helpers import checked, codes, graded, outputs, run

VERDICTS = graded(**dict.fromkeys("ab", {"p-": 150, "f-": 50})).drop(columns="label")


def test_the_same_tasks_for_every_agent_within_the_budget_and_no_verdict():
    sheet = judgecal.sample(VERDICTS, budget=61)
    checked(sheet.summary)
    assert len(sheet) == 60
    assert (sheet.groupby("task")["agent"].nunique() == 2).all()
    assert not sheet.isin(["pass", "fail"]).any(axis=None)
    assert sheet.equals(judgecal.sample(VERDICTS.sample(frac=1, random_state=0), budget=61))


@pytest.mark.simulation
def test_every_task_has_the_same_chance_and_clusters_are_covered():
    table = VERDICTS.assign(cluster=VERDICTS["task"].str[:4])
    sheets = [judgecal.sample(table, budget=80, rng=seed)["task"].unique() for seed in range(100)]
    assert all(len({task[:4] for task in tasks}) == 20 for tasks in sheets)
    times = pd.Series(np.concatenate(sheets)).value_counts()
    assert len(times) == 200
    assert times.std() < 1.2 * (100 * 0.2 * 0.8) ** 0.5


@pytest.mark.simulation
def test_rare_unscored_rows_are_drawn_and_weighted_back():
    values = []

    def trial(rng):
        whole = Simulated(n_tasks=600, n_runs=2).outputs(rng)
        lost = (whole["agent"] == "b") & (whole["truth"] == 0) & (rng.random(len(whole)) < 0.03)
        verdicts = whole.assign(verdict=whole["judge"].mask(lost)).drop(columns="judge")
        sheet = judgecal.sample(verdicts, budget=120, rng=rng)
        assert sheet["task"].isin(whole["task"][lost]).sum() >= 4
        truth = sheet.astype({"run": int}).merge(whole, on=["task", "agent", "run"])["truth"]
        gap = judgecal.audit(verdicts, sheet.assign(label=truth)).gaps[0].corrected
        values.append(gap.value)
        return {"gap": check_interval(gap, 0.1)}

    assert_covers(trial, max_width=0.265)
    assert np.mean(values) == approx(0.1, abs=0.02)


@pytest.mark.parametrize("name", ["s.csv", "s.xlsx"])
def test_a_blind_sheet_comes_back_sorted_and_half_done(name):
    texts = outputs(40, ["alpha", "beta", "gamma"]).assign(task=np.repeat(np.arange(40), 3))
    texts["task"] = texts["task"].map("{:03d}".format)
    texts["output"] = ['=HYPERLINK("x")', '=HYPERLINK("x")', "{=1} I am Claude."] * 40
    verdicts = run(texts, lambda _: "pass")
    judgecal.sample(verdicts, outputs=texts, budget=40, output=name)
    if name.endswith("csv"):
        sheet = pd.read_csv(name)
        assert not sheet["output"].str.startswith("=").any()
    else:
        header, *rows = CalamineWorkbook.from_path(name).get_sheet_by_index(0).to_python()
        sheet = pd.DataFrame(rows, columns=header)
        assert set(sheet["output"]) == {'=HYPERLINK("x")', "{=1} I am [hidden]."}
    assert not any(word in sheet.to_csv() for word in ("alpha", "Claude"))
    assert sheet["key"].str.len().nunique() == 1
    sheet["label"] = np.where(
        sheet.index >= 20, "", np.where(sheet["output"].str.contains("LINK"), "Pass", "fail")
    )
    audit = checked(judgecal.audit(verdicts, sheet.sort_values("output")))
    assert [(a.n_labelled, a.corrected.value) for a in audit.agents] == [(10, 1), (10, 1), (10, 0)]
    assert (audit.labels_drawn, codes(audit)) == ("random", ["half_done"])


def test_pairs_are_shown_in_a_random_order_that_is_recorded():
    texts = outputs(60, "xyz")
    verdicts = run(texts, lambda _: "tie", pairwise=True)
    sheet = judgecal.sample(verdicts, outputs=texts, budget=90)
    later = sheet["first"] > sheet["second"]
    assert 0.25 < later.mean() < 0.75
    audit = judgecal.audit(verdicts, sheet.assign(label=np.where(later, "first", "second")))
    assert [gap.corrected.value for gap in audit.gaps] == approx([1, 1, 1])


def test_adding_keeps_earlier_labels_and_nothing_else_overwrites_them(cli):
    VERDICTS.to_csv("v.csv", index=False)
    command = ["sample", "v.csv", "--budget", 20, "-o", "s.csv"]
    cli(*command)
    pd.read_csv("s.csv").assign(label="pass").to_csv("s.csv", index=False)
    assert "may hold labels" in cli(*command, code=2).stderr
    cli(*command, "--add-to", "s.csv")
    sheet = pd.read_csv("s.csv")
    assert (sheet["label"].count(), sheet["task"].nunique(), len(sheet)) == (20, 20, 40)


def test_only_an_unedited_sheet_with_no_labels_is_replaced():
    def draw(name, **options):
        return judgecal.sample(VERDICTS, budget=10, output=name, **options)

    draw("s.csv")
    filled = draw("s.csv", rng=1).assign(label="pass")
    draw("more.csv", add_to=filled)
    draw("more.csv", add_to=filled, rng=2)
    with pytest.raises(judgecal.InputError, match="a sheet with 'pass' under 'label'"):
        draw("more.csv")
    assert pd.read_csv("more.csv")["label"].count() == 10
    draw("more.csv", force=True)
    assert pd.read_csv("more.csv")["label"].count() == 0


def test_holdout_and_double():
    sheet = judgecal.sample(VERDICTS, budget=100, holdout="25%", double="25%").assign(label="pass")
    audit = judgecal.audit(VERDICTS, sheet)
    assert (audit.n_labelled, audit.people.n_outputs) == (80, 20)
    assert judgecal.audit(VERDICTS, sheet, split="holdout").n_labelled == 20


def test_a_changed_key_is_an_error():
    sheet = judgecal.sample(VERDICTS, budget=4).assign(label="pass")
    sheet.loc[2, "key"] = sheet["key"][2][:40]
    with pytest.raises(judgecal.InputError, match="index 2: the key is missing or was changed"):
        judgecal.audit(VERDICTS, sheet)


def test_skips_are_counted_and_unknown():
    table = graded(a={"pp": 800, "p-": 200})
    audit = checked(judgecal.audit(table.replace({"label": {"": "skip"}})))
    assert judgecal.audit(table).agents[0].corrected.low > 0.99
    assert audit.agents[0].corrected.low < 0.8
    assert "skipped_labels" in codes(audit)


def test_a_units_own_labels_never_reach_its_prediction():
    rng = np.random.default_rng(0)
    signals, unit = rng.normal(size=(200, 2)), np.arange(200) // 2
    label = (signals[:, 0] > rng.normal(size=200)).astype(float)
    before, after = (
        cross_fitted_predictions(signals, y, np.ones(200), unit, linear=False)
        for y in (label, np.where(unit == 0, 1 - label, label))
    )
    assert before[:2] == approx(after[:2])
    assert before[2] != after[2]


def test_several_judges_beat_the_best_and_leave_its_section_alone():
    judges = {f"j{i}": both((0.8, 0.2)) for i in range(4)}
    tables = Simulated(
        judge=both((0.8, 0.2)), others=judges, n_tasks=3000, n_labels=100, choose=same_tasks
    ).draw(np.random.default_rng(0))
    audit = checked(judgecal.audit(*tables))
    assert audit.gaps[0].corrected.width < 0.85 * min(
        j.gaps[0].corrected.width for j in audit.judges
    )
    assert audit.judge("j0").gaps == judgecal.audit(*tables, judge="j0").judges[0].gaps
    assert audit.gaps == judgecal.audit(*(t.sample(frac=1, random_state=0) for t in tables)).gaps
    assert audit.precision.labels_saved > 200


def test_a_useless_judge_saves_next_to_no_labels():
    audit = judgecal.audit(*SIMULATED["a useless judge"].draw(np.random.default_rng(0)))
    assert audit.precision.labels_saved < 12


@pytest.mark.simulation
@pytest.mark.parametrize("from_pilot", [False, True])
def test_planned_labels_give_the_promised_width(from_pilot):
    promised, simulated = planning.widths(from_pilot, 20)
    assert simulated == approx(promised, rel=0.15)


def test_more_labels_cannot_make_up_for_few_tasks(cli):
    tables = Simulated(judge=FAIR, n_tasks=100, choose=same_tasks).draw(np.random.default_rng(0))
    plan = checked(judgecal.plan("labels", judgecal.audit(*tables), precision="3%"))
    assert plan.design is None
    assert "the tasks are too few" in plan.answer
    cli("plan", "labels", "--s", 0.9, "--f", 0.1, "--html", "p.html")
    assert "<svg" in Path("p.html").read_text(encoding="utf-8")


def test_the_best_split_of_a_budget_is_neymans():
    design = judgecal.plan("labels", s=0.9, f=0.1, budget=10_000, label_price=2, price=0.1).design
    assert design.cost == approx(10_000, abs=1)
    assert design.labels / design.tasks == approx((0.18 / 0.32 * 0.1 / 2) ** 0.5, rel=0.05)
