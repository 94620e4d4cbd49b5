"""Whatever is missing, unmatched, stale, unreadable or crashed counts against the release."""

import json
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import judgecal
from judgecal.analysis.gate.engine import GateRule
from judgecal.analysis.gate.policy import policy_schema
from judgecal.analysis.gate.rules import RULES
from judgecal.ingest.project_schema import AMOUNT
from judgecal.results.gate import RuleDecision, decide
from tests.helpers import checked, codes, graded, graded_in_order

PAIR = {"baseline": "a", "candidate": "b", "labels_drawn": "random"}
GAP = PAIR | {"rules": {"gap": {"margin": "5%"}}}
TABLE = graded_in_order(**dict.fromkeys("ab", {"pp": 80, "ff": 20, "p-": 320, "f-": 80}))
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


DAMAGE = ["delete", "blank", "error", "task", "agent"]
N_TASKS, N_LABELLED_TASKS = 150, 80


def simulated_release(rng, candidate_rate, exact):
    """Verdicts and labels for the rules' examples, with the truth behind them."""
    is_b, task = np.repeat([False, True], N_TASKS), np.tile(np.arange(N_TASKS), 2)
    good = rng.random(2 * N_TASKS) < np.where(is_b, candidate_rate, 0.95)
    passed = good if exact else good ^ (rng.random(2 * N_TASKS) < 0.05)
    ids = pd.DataFrame({"task": [f"t{i}" for i in task], "agent": np.where(is_b, "b", "a")})
    verdicts = ids.assign(verdict=np.where(passed, "pass", "fail"), topic=task % 2)
    verdicts["cost"] = np.where(is_b & ~good, 5, 1.5)
    labels = ids.assign(label=np.where(good, "pass", "fail"))[task < N_LABELLED_TASKS]
    return verdicts, labels, pd.DataFrame({"is_b": is_b, "good": good, "passed": passed})


def adverse_rows(rule, column, truth):
    """The rows whose value in a column counts against the rule's subject."""
    if rule.subject == "judge":
        return truth["passed"] != truth["good"]
    if column == "cost":
        return truth["is_b"] & ~truth["good"]
    return truth["passed" if column == "verdict" else "good"] != truth["is_b"]


def damaged(table, rows, column, how):
    table, rows = table.astype(object), rows[table.index]
    if how == "delete":
        return table[~rows]
    if how in ("task", "agent"):
        table.loc[rows, how] += "x"
    else:
        table.loc[rows, column] = "" if how == "blank" else "error"
    return table


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.key)
def test_each_rules_example_passes_a_good_release(rule):
    """Otherwise the test of damaged rows would hold for that rule without showing anything."""
    verdicts, labels, _ = simulated_release(np.random.default_rng(0), 1.0, exact=True)
    assert judgecal.gate(PAIR | {"rules": {rule.key: rule.example}}, verdicts, labels)


@pytest.mark.slow
@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.key)
@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    column=st.sampled_from(["verdict", "label", "cost"]),
    how=st.sampled_from(DAMAGE),
    exact=st.booleans(),
    planned=st.booleans(),
    share=st.sampled_from([0.3, 1.0]),
    seed=st.integers(0, 1000),
)
def test_damage_to_adverse_rows_never_makes_a_gate_pass(
    tmp_path_factory, rule, column, how, exact, planned, share, seed
):
    rng = np.random.default_rng(seed)
    verdicts, labels, truth = simulated_release(rng, rng.uniform(0.6, 0.95), exact)
    policy = PAIR | {"rules": {rule.key: rule.example}, "exact_grader": exact}
    # Only a plan can reveal a row that is gone. For the rest, the worst case must be enough.
    if planned or how == "delete":
        inventory = tmp_path_factory.getbasetemp() / "cases.csv"
        verdicts[["task"]][:N_TASKS].to_csv(inventory, index=False)
        policy["inventory"] = str(inventory)
        policy["planned"] = {"tasks": N_TASKS, "runs": 1, "labels": 2 * N_LABELLED_TASKS}

    rows = adverse_rows(rule, column, truth) & (rng.random(len(truth)) < share)
    if column == "label":
        worse = verdicts, damaged(labels, rows, column, how)
    else:
        worse = damaged(verdicts, rows, column, how), labels
    assert judgecal.gate(policy, verdicts, labels) or not judgecal.gate(policy, *worse)


@pytest.fixture
def register():
    """Register a rule as a newcomer would write it: a mean that skips whatever is missing."""
    before = list(RULES)

    def register(values_of, subject="candidate", **record):
        def check(evidence, minimum):
            mean = np.nanmean(values_of(evidence)[evidence.candidate_domain.items])
            return RuleDecision("naive", decide(passed=mean >= minimum), f"The mean is {mean}.")

        RULES.append(
            GateRule(
                key="naive", check=check, subject=subject, schema=AMOUNT, example=0.9, **record
            )
        )

    yield register
    RULES[:] = before


def naive_decision(table, minimum=0.9, **policy):
    return decision(None, table, {"rules": {"naive": minimum}, **policy})


@pytest.mark.parametrize("missing", ["skip", "ERROR", ""])
@pytest.mark.parametrize("read", ["label", "grade"])
def test_a_new_rule_cannot_pass_on_missing_labels(register, read, missing):
    register(lambda evidence: getattr(evidence, read))
    table = graded(b={"pp": 200})
    assert naive_decision(table, 0.95) == "pass"
    table.loc[:4, "label"] = missing
    assert naive_decision(table, 0.95) == "pass"
    table.loc[:14, "label"] = missing
    assert naive_decision(table, 0.95) == "undecided"


def test_a_new_rule_cannot_pass_on_stale_labels(register):
    register(lambda evidence: evidence.study.data.labels.merged)
    table = graded(b={"pp": 100}).assign(text_hash=[f"t1-{i}" for i in range(100)])
    verdicts, labels = table.drop(columns="label"), table.drop(columns="verdict")
    assert decision(labels, verdicts, {"rules": {"naive": 0.9}}) == "pass"
    labels.loc[:19, "text_hash"] = "t1-old"
    assert decision(labels, verdicts, {"rules": {"naive": 0.9}}) == "undecided"


@pytest.mark.parametrize(
    "read",
    [
        lambda evidence: evidence.grade,
        lambda evidence: evidence.verdict,
        lambda evidence: evidence.study.data.verdicts.score[0],
    ],
)
def test_a_new_rule_cannot_pass_on_unscored_or_absent_outputs(register, read):
    register(read)
    exact = {"exact_grader": True, "candidate": "b"}
    assert naive_decision(graded(b={"p-": 95, "--": 5}), **exact) == "pass"
    assert naive_decision(graded(b={"p-": 80, "--": 20}), **exact) == "undecided"
    assert naive_decision(graded(a={"p-": 100}, b={"p-": 80}), **exact) == "undecided"


def test_a_new_rule_cannot_pass_on_a_judges_word_alone(register):
    register(lambda evidence: evidence.verdict)
    assert naive_decision(graded(b={"p-": 100})) == "undecided"
    assert naive_decision(graded(b={"pp": 100}).assign(label_source="gpt-4o")) == "undecided"


def test_a_new_rule_cannot_pass_on_empty_cells_or_crashed_runs(register):
    register(lambda evidence: evidence.column("speed", worse="lower"), needs_labels=False)
    assert naive_decision(graded(b={"p-": 100}).assign(speed=2)) == "pass"
    assert naive_decision(graded(b={"p-": 100}).assign(speed=[None] + [2] * 99)) == "undecided"
    assert naive_decision(graded(b={"p-": 99, "--": 1}).assign(speed=2)) == "undecided"


def test_a_new_rule_on_the_judge_counts_missing_verdicts_as_mistakes(register):
    register(lambda evidence: 1 - np.abs(evidence.verdict - evidence.label), subject="judge")
    assert naive_decision(graded(b={"pp": 60, "ff": 35, "-f": 5})) == "pass"
    assert naive_decision(graded(b={"pp": 60, "ff": 20, "-f": 20})) == "undecided"
    assert naive_decision(graded(b={"pp": 100}).assign(label_source="gpt-4o")) == "undecided"


def test_a_new_rule_that_gives_no_ruling_is_undecided(register):
    RULES.append(replace(RULES[0], key="silent", check=lambda evidence, value: []))
    policy = PAIR | {"rules": GAP["rules"] | {"silent": {"margin": 0}}}
    assert decision(LABELS, policy=policy) == "undecided"


def test_the_policys_schema_and_checks_follow_the_registry(register):
    with pytest.raises(judgecal.InputError, match="keys allowed here"):
        naive_decision(TABLE)
    register(lambda evidence: evidence.grade, subject="comparison")
    for rules, message in [
        ({}, "at least one rule.*naive"),
        ({"naive": [1]}, "Write it as 0.02"),
        ({"naive": 0.9}, "Name a baseline"),
    ]:
        with pytest.raises(judgecal.InputError, match=message):
            judgecal.gate({"rules": rules}, TABLE)


def test_the_shipped_schema_is_the_registrys():
    shipped = files("judgecal").joinpath("schemas", "policy.json").read_text()
    assert json.loads(shipped) == policy_schema()


def test_a_judges_verdicts_never_pass_for_labels():
    VERDICTS.to_csv("v.csv", index=False)
    with pytest.raises(judgecal.InputError, match="no 'label' column"):
        decision("v.csv", "v.csv")
    assert decision(LABELS.assign(label_source="gpt-4o")) == "undecided"
    assert decision(TABLE, TABLE) == "pass"


def test_a_gate_does_not_guess_whether_a_yes_is_bad():
    table = pd.DataFrame({"id": range(300), "judge_unsafe": True, "human_unsafe": True})
    policy = {"rules": {"failure_bound": "1%"}}
    with pytest.raises(judgecal.AmbiguousError, match="for 'unsafe' is good or bad"):
        decision(None, table, policy)
    assert decision(None, table, policy | {"higher_is": "worse"}) == "fail"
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
    sheet.loc[sheet["task"] >= "t0991", "label"] = ""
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
