"""Whatever is missing, unmatched, stale, unreadable or crashed counts against the release."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import judgecal
from tests.helpers import checked, codes, graded

PAIR = {"baseline": "a", "candidate": "b"}
GAP = PAIR | {"rules": {"gap": {"margin": "5%"}}}
TABLE = graded(**dict.fromkeys("ab", {"pp": 80, "ff": 20, "p-": 320, "f-": 80}))
VERDICTS = TABLE.drop(columns="label")
LABELS = TABLE[TABLE["label"] != ""].drop(columns="verdict")
MESSY = [
    *("agent-spelled-otherwise", "stale-labels", "blank-labels", "label-says-error"),
    *("missing-runs", "missing-tasks", "crashes-cost-nothing"),
]


def more(n, agent="b", label="fail", start=100, **columns):
    """The labels, and `n` more rows on tasks that the judge passed."""
    tasks = [f"t{i:04d}" for i in range(start, start + n)]
    return pd.concat(
        [LABELS, pd.DataFrame({"task": tasks, "agent": agent, "label": label, **columns})]
    )


def decision(labels, verdicts=VERDICTS, policy=GAP):
    return checked(judgecal.gate(policy, verdicts, labels)).decision


@pytest.mark.parametrize("name", [*MESSY, "control"])
@pytest.mark.parametrize("with_all_that_it_asks_for", [False, True])
def test_only_the_control_passes(shared, monkeypatch, name, with_all_that_it_asks_for):
    monkeypatch.chdir(shared / "cases/gate" / name)
    policy = yaml.safe_load(Path("p.yaml").read_text())
    if with_all_that_it_asks_for:
        policy["exact_grader"] = True
        for rule in policy["rules"].get("guardrails", {}).values():
            rule["max"] = 6
    labels = "l.csv" if Path("l.csv").exists() else None
    assert bool(checked(judgecal.gate(policy, "v.csv", labels))) == (name == "control")


def test_the_clean_tables_pass():
    assert decision(LABELS) == "pass"


@pytest.mark.parametrize("agent", "ab")
@pytest.mark.parametrize("label", ["", "skip", "ERROR"])
def test_a_label_that_is_not_there_takes_its_worst_value(agent, label):
    on_which_the_worst_is_news = 100 if agent == "b" else 420
    assert decision(more(3, agent, label, on_which_the_worst_is_news)) == "undecided"


def test_a_lost_label_does_not_stop_a_release_that_can_bear_it():
    assert (
        decision(more(1, label="skip"), policy=PAIR | {"rules": {"gap": {"margin": 0.1}}}) == "pass"
    )
    assert decision(more(30, label=""), policy=GAP | {"planned": {"labels": 200}}) == "pass"


def test_a_stale_label_counts_against_unless_the_output_was_labelled_again():
    verdicts = VERDICTS.assign(text_hash=[f"t1-{i}" for i in range(len(VERDICTS))])
    assert decision(more(3, label="pass", text_hash="t1-old"), verdicts) == "undecided"
    assert decision(more(3, start=0, text_hash="t1-old"), verdicts) == "pass"


@pytest.mark.parametrize(
    ("agent", "label", "expected"),
    [
        ("b", "fail", "undecided"),
        ("b", "pass", "pass"),
        ("a", "pass", "undecided"),
        ("a", "fail", "pass"),
        ("bb", "pass", "undecided"),
        ("c", "fail", "pass"),
    ],
)
def test_a_label_on_an_output_with_no_verdict(agent, label, expected):
    verdicts = pd.concat([VERDICTS, VERDICTS[:500].assign(agent="c")])
    assert decision(more(1, agent, label, start=900), verdicts) == expected


def test_a_misspelt_criterion_hides_no_label():
    verdicts = VERDICTS.assign(criterion="safe")
    assert (
        decision(more(5).assign(criterion=["safe"] * 200 + ["Safe"] * 5), verdicts) == "undecided"
    )
    assert (
        decision(more(5, start=0).assign(criterion=["safe"] * 200 + ["tone"] * 5), verdicts)
        == "pass"
    )


@pytest.mark.parametrize("column", ["label", "human_label"])
@pytest.mark.parametrize(
    ("rows", "says", "expected"),
    [
        (range(600, 605), "fail", "undecided"),
        (range(500, 505), "fail", "undecided"),
        (range(600, 605), "pass", "pass"),
        (range(500, 505), "pass", "pass"),
        (range(1000), "billing", "pass"),
    ],
)
def test_labels_beside_the_verdicts_count_too(column, rows, says, expected):
    verdicts = VERDICTS.assign(**{column: np.where(VERDICTS.index.isin(rows), says, "")})
    assert decision(LABELS, verdicts) == expected
    if says == "fail":
        assert "labels_in_two_places" in codes(judgecal.audit(verdicts, LABELS))


def test_labels_in_the_journal_count_beside_those_in_the_sheet():
    verdicts, policy = (
        graded(b={"p-": 400}).drop(columns="label"),
        {"rules": {"failure_bound": "2%"}},
    )
    sheet = pd.DataFrame(judgecal.sample(verdicts, budget=200)).assign(label="pass")
    sheet.to_csv("sheet.csv", index=False)
    assert decision("sheet.csv", verdicts, policy) == "pass"
    events = sheet[["key"]][:5].assign(label="fail", annotator="a", time="2026-01-01", version=1)
    events.to_json("sheet.labels.jsonl", orient="records", lines=True)
    for labels in ("sheet.csv", "sheet.labels.jsonl"):
        assert decision(labels, verdicts, policy) == "undecided"


def test_blanking_the_judges_mistakes_does_not_make_it_trusted():
    table, policy = graded(b={"pp": 140, "ff": 40, "pf": 19}), {"rules": {"judge": {"max_f": 0.2}}}
    assert decision(None, table, policy) == "fail"
    assert (
        decision(None, table.assign(label=list(table["label"][:180]) + [""] * 19), policy) != "pass"
    )


@pytest.mark.parametrize("agent", "ab")
def test_either_agent_must_have_every_task_and_run(agent):
    runs = pd.concat([VERDICTS.assign(run=1), VERDICTS.assign(run=2)])
    is_cut = (runs["agent"] == agent) & (runs["task"] == "t0499")
    assert decision(LABELS.assign(run=1), runs) == "pass"
    for cut in (is_cut, is_cut & (runs["run"] == 2)):
        assert decision(LABELS.assign(run=1), runs[~cut]) == "undecided"
    runs[runs["run"] == 1][["task", "run"]].to_csv("cases.csv", index=False)
    assert decision(LABELS.assign(run=1), runs[~cut], GAP | {"inventory": "cases.csv"}) == "pass"


RULES = [
    {"gap": {"margin": "15%"}},
    {"segments": {"by": "topic", "margin": "30%"}},
    {"critical_tasks": ["t0", "t1", "t2"]},
    {"guardrails": {"cost": {"worse": "higher", "margin": "30%", "max": 5}}},
    {"failure_bound": "15%"},
]
DAMAGE = ["delete", "blank", "error", "task", "agent"]


def damaged(table, rows, column, how):
    table = table.astype(object)
    if how == "delete":
        return table[~rows]
    if how in ("task", "agent"):
        table.loc[rows, how] += "x"
    else:
        table.loc[rows, column] = "" if how == "blank" else "error"
    return table


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    rules=st.sampled_from(RULES),
    column=st.sampled_from(["verdict", "label", "cost"]),
    how=st.sampled_from(DAMAGE),
    exact=st.booleans(),
    share=st.sampled_from([0.3, 1.0]),
    seed=st.integers(0, 1000),
)
def test_damage_to_the_rows_against_a_candidate_never_makes_it_pass(
    tmp_path_factory, rules, column, how, exact, share, seed
):
    rng, n = np.random.default_rng(seed), 150
    is_b, task = np.repeat([False, True], n), np.tile(np.arange(n), 2)
    good = rng.random(2 * n) < np.where(is_b, rng.uniform(0.6, 0.95), 0.95)
    passed = good if exact else good ^ (rng.random(2 * n) < 0.05)
    ids = pd.DataFrame({"task": [f"t{i}" for i in task], "agent": np.where(is_b, "b", "a")})
    verdicts = ids.assign(verdict=np.where(passed, "pass", "fail"), topic=task % 2)
    verdicts["cost"] = np.where(is_b & ~good, 5, 1.5)
    labels = ids.assign(label=np.where(good, "pass", "fail"))[task < 80]
    inventory = tmp_path_factory.getbasetemp() / "cases.csv"
    ids[["task"]][:n].to_csv(inventory, index=False)
    policy = PAIR | {"rules": rules, "exact_grader": exact, "inventory": str(inventory)}
    policy["planned"] = {"tasks": n, "runs": 1, "labels": 160}

    against = {"verdict": passed != is_b, "label": good != is_b, "cost": is_b & ~good}[column]
    rows = against & (rng.random(2 * n) < share)
    if column == "label":
        worse = verdicts, damaged(labels, rows[task < 80], column, how)
    else:
        worse = damaged(verdicts, rows, column, how), labels
    assert judgecal.gate(policy, verdicts, labels) or not judgecal.gate(policy, *worse)


def test_a_judges_verdicts_never_pass_for_labels():
    VERDICTS.to_csv("v.csv", index=False)
    with pytest.raises(judgecal.InputError, match="no 'label' column"):
        decision("v.csv", "v.csv")
    assert decision(LABELS.assign(label_source="gpt-4o")) == "undecided"
    assert decision(TABLE, TABLE) == "pass"


def test_a_gate_does_not_guess_whether_a_yes_is_bad():
    table = pd.DataFrame({"id": range(300), "judge_unsafe": True, "human_unsafe": True})
    policy = {"rules": {"failure_bound": "1%"}}
    with pytest.raises(judgecal.InputError, match="a yes may be a fail"):
        decision(None, table, policy)
    assert decision(None, table, policy | {"value": {"true": "fail"}}) == "fail"


@pytest.mark.parametrize(
    ("text", "expected"),
    [("Answer {}", "pass"), ("runs/{}.txt", "undecided"), ("Done.", "undecided")],
)
def test_only_real_identical_texts_cancel(text, expected):
    verdicts = VERDICTS.assign(output=[text.format(task) for task in VERDICTS["task"]])
    assert decision(LABELS, verdicts, PAIR | {"rules": {"gap": {"margin": "1%"}}}) == expected


def test_a_code_for_unknown_is_no_cost():
    cost = np.where(VERDICTS.index >= 900, -1, 2.0)
    rules = {"guardrails": {"cost": {"worse": "higher", "margin": "10%", "max": 5}}}
    assert decision(None, VERDICTS.assign(cost=cost), PAIR | {"rules": rules}) == "undecided"


def test_planned_labels_may_be_the_rows_of_a_sheet():
    sheet = pd.DataFrame(judgecal.sample(VERDICTS, budget=240, double=0.2))
    sheet["label"] = sheet.merge(VERDICTS, how="left", on=["task", "agent"])["verdict"]
    sheet.loc[0, "label"] = "skip"
    policy = PAIR | {"rules": {"gap": {"margin": "10%"}}, "planned": {"labels": len(sheet)}}
    assert decision(sheet, policy=policy) == "pass"
    assert decision(sheet[1:], policy=policy) == "undecided"


def test_labels_beside_a_sheet_clear_what_the_judge_failed():
    verdicts = graded(b={"p-": 991, "f-": 9}).drop(columns="label")
    sheet = pd.DataFrame(judgecal.sample(verdicts, budget=200)).assign(label="pass")
    sheet = sheet[sheet["task"] < "t0991"]
    policy = {"rules": {"failure_bound": "1.6%"}}
    assert "that the judge failed" in judgecal.gate(policy, verdicts, sheet).rules[0].detail
    cleared = verdicts.assign(label=np.where(verdicts["verdict"] == "fail", "pass", ""))
    assert decision(sheet, cleared, policy) == "pass"


def test_a_judge_that_crashes_where_it_would_err_gains_nothing():
    policy = {"rules": {"judge": {"min_agreement": "95%"}}}
    assert decision(None, graded(b={"pp": 300, "ff": 100}), policy) == "pass"
    assert decision(None, graded(b={"pp": 300, "ff": 100, "-f": 30}), policy) == "undecided"


def test_force_does_not_replace_the_inventory(cli):
    TABLE.to_csv("v.csv", index=False)
    TABLE[["task"]].to_csv("cases.csv", index=False)
    Path("p.yaml").write_text(yaml.safe_dump(GAP | {"inventory": "cases.csv"}))
    cli("gate", "p.yaml", "v.csv", "--json", "cases.csv", "--force", code=2)
    assert Path("cases.csv").read_text().startswith("task")
