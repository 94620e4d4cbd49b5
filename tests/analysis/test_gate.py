"""Each rule of the gate, its decisions and its release record."""

import hashlib
import json
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import judgecal
from benchmarks import decisions
from tests.helpers import assert_rate, checked, graded, graded_in_order

PAIR = {"baseline": "a", "candidate": "b"}
BOUND = {"failure_bound": "1%"}
SAME = graded(**dict.fromkeys("ab", {"pp": 300, "ff": 100}))


def gate(table, rules, **policy):
    return checked(judgecal.gate({"rules": rules, **policy}, table))


@pytest.mark.parametrize(("lost", "code"), [(0, 0), (20, 3), (60, 1)])
def test_exit_codes_and_the_record(cli, lost, code):
    table = graded(a={"pp": 300, "ff": 100}, **{"b|<x>": {"pp": 300 - lost, "ff": 100 + lost}})
    table.assign(fingerprint="j1-abc").to_csv("v.csv", index=False)
    Path("p.yaml").write_text("baseline: a\ncandidate: b|<x>\nrules:\n  gap: {margin: 5%}\n")
    cli(
        "gate",
        "p.yaml",
        "v.csv",
        "--json",
        "r.json",
        "--markdown",
        "r.md",
        "--html",
        "r.html",
        code=code,
    )
    record, text = json.loads(Path("r.json").read_text()), Path("r.md").read_text(encoding="utf-8")
    assert record["hashes"]["verdicts"] == hashlib.sha256(Path("v.csv").read_bytes()).hexdigest()
    assert record["hashes"]["policy"] in text
    assert "j1-abc" in text
    assert "<x>" not in text
    assert bool(judgecal.gate("p.yaml", "v.csv")) == (code == 0)


def test_a_gap_without_labels_is_undecided_unless_the_grader_is_exact():
    table, rules = SAME.drop(columns="label"), {"gap": {"margin": 0.05}}
    assert [gate(table, rules, exact_grader=x, **PAIR).decision for x in (False, True)] == [
        "undecided",
        "pass",
    ]


@pytest.mark.simulation
@pytest.mark.parametrize("name", decisions.WORSE)
def test_a_candidate_worse_by_the_margin_rarely_passes(name):
    assert_rate(decisions.false_passes(name, 200), 200, at_most=0.06)


@pytest.mark.parametrize(
    ("planned", "decision"),
    [
        ({"tasks": 400, "runs": 1, "labels": 800}, "pass"),
        ({"tasks": 399}, "undecided"),
        ({"labels": 801}, "undecided"),
        ({"runs": 2}, "undecided"),
    ],
)
def test_more_or_less_data_than_planned_is_undecided(planned, decision):
    assert gate(SAME, {"gap": {"margin": 0.05}}, planned=planned, **PAIR).decision == decision


@pytest.mark.parametrize(
    ("task", "decision"),
    [
        ("t0000", "pass"),
        ("t0001", "fail"),
        ("t0002", "undecided"),
        ("t0003", "pass"),
        ("gone", "undecided"),
    ],
)
def test_critical_tasks(task, decision):
    rules = {"critical_tasks": [task]}
    exact = graded_in_order(a={"p-": 3, "f-": 1}, b={"p-": 1, "f-": 1, "--": 1, "ff": 1})
    assert gate(exact, rules, exact_grader=True, **PAIR).decision == decision
    labelled = graded_in_order(
        a={"p-": 1, "fp": 2, "pf": 1}, b={"fp": 1, "pf": 1, "p-": 1, "f-": 1}
    )
    neither_inverted = {"verdict": "better", "label": "better"}
    assert gate(labelled, rules, higher_is=neither_inverted, **PAIR).decision == decision


def test_critical_tasks_list_the_outputs_to_label():
    table = graded_in_order(a={"p-": 2}, b={"f-": 1, "pp": 1})
    [rule] = gate(table, {"critical_tasks": ["t0000", "t0001"]}, **PAIR).rules
    assert [(each.task, each.agent) for each in rule.to_label] == [("t0000", "b"), ("t0000", "a")]
    assert "t0000 of b" in rule.detail


def test_labels_on_critical_tasks_represent_no_other_task():
    table = graded(a={"pp": 100, "p-": 900}, b={"pp": 100, "p-": 900})
    gap, critical = (
        {"gap": {"margin": "5%"}},
        {"critical_tasks": list(table.sort_index()["task"][:100])},
    )
    assert gate(table, gap, **PAIR)
    assert [r.decision for r in gate(table, gap | critical, **PAIR).rules] == ["undecided", "pass"]


@pytest.mark.parametrize(
    ("cost", "decision"), [(10, "pass"), (10.5, "pass"), (12, "fail"), (None, "undecided")]
)
def test_guardrails(cost, decision):
    rules = {"guardrails": {"cost": {"worse": "higher", "margin": "10%", "max": 20}}}
    assert gate(SAME.assign(cost=[10] * 400 + [cost] * 400), rules, **PAIR).decision == decision


@pytest.mark.parametrize(
    ("cost", "limits", "decision", "says"),
    [
        (0.5, {}, "undecided", "Add max"),
        (1, {}, "undecided", "Add max"),
        (0.5, {"max": 1}, "pass", "from 0 to 1"),
        (0.5, {"max": 100}, "undecided", "from 0 to 100"),
        (0.5, {"max": 0.4}, "undecided", "outside min and max"),
        (-5, {"worse": "lower", "max": 0}, "undecided", "outside min and max"),
        (-5, {"worse": "lower", "min": -9, "max": 0}, "pass", "from -9 to 0"),
    ],
)
def test_a_guardrail_needs_a_cap_that_holds(cost, limits, decision, says):
    limits = {"min": -1} | limits if cost < 0 else limits
    rules = {"guardrails": {"cost": {"worse": "higher", "margin": "10%"} | limits}}
    [rule] = gate(SAME.assign(cost=cost), rules, **PAIR).rules
    assert (rule.decision, says in rule.detail) == (decision, True)


def test_a_segment_that_regresses_fails_and_a_small_one_is_undecided():
    rules, topics = {"segments": {"by": "topic", "margin": 0.1}}, (["x"] * 300 + ["y"] * 100) * 2
    table = graded(a={"ff": 300, "pp": 100}, b={"pp": 300, "ff": 100})
    assert gate(table.assign(topic=topics), rules, **PAIR).decision == "fail"
    assert gate(SAME.assign(topic=topics), rules, **PAIR).decision == "pass"
    assert gate(SAME.assign(topic=SAME["task"] < "t0003"), rules, **PAIR).decision == "undecided"


def test_the_failure_bound_counts_clusters_misses_and_unscored_cases():
    exact, clean = partial(gate, rules=BOUND, exact_grader=True), graded(b={"p-": 300})
    assert exact(clean).bound.upper == approx(0.009936, abs=1e-6)
    assert exact(clean)
    assert exact(clean.assign(cluster=clean.index // 3)).bound.upper == approx(0.0295, abs=1e-4)
    assert exact(graded(b={"p-": 300, "--": 1})).decision == "undecided"
    assert exact(graded(b={"p-": 280, "f-": 20})).decision == "fail"
    missed = exact(graded(b={"p-": 9900, "pp": 95, "pf": 5}))
    assert missed.bound.upper == approx(stats.beta.ppf(0.95, 6, 95))
    assert missed.decision == "fail"


def test_the_failure_bound_rests_on_labels_and_says_how_many():
    assert gate(graded(b={"p-": 280, "f-": 20}), BOUND).decision == "undecided"
    few = gate(graded(b={"pp": 298, "p-": 700}), BOUND)
    assert (few.decision, "299 or more tasks" in few.rules[0].detail) == ("undecided", True)
    assert gate(graded(b={"pp": 299, "p-": 700}), BOUND)
    assert gate(graded(b={"pp": 360, "fp": 40, "p-": 540, "f-": 60}), BOUND)
    assert not gate(graded(b={"pp": 300, "p-": 685, "f-": 15}), BOUND)


def test_a_label_on_one_run_of_three_checks_a_third_of_a_task():
    runs = [graded(b={"pp" if run == 0 else "p-": 300}).assign(run=run) for run in range(3)]
    assert gate(pd.concat(runs), BOUND).bound.upper == approx(stats.beta.ppf(0.95, 1, 100))


def test_a_missing_or_unscored_case_never_helps():
    table, policy = graded(b={"p-": 1000}), {"inventory": "cases.csv", "exact_grader": True}
    table[["task"]].to_csv("cases.csv", index=False)
    assert gate(table, BOUND, **policy)
    for broken in (table[1:], table.assign(verdict=[""] + ["pass"] * 999)):
        record = gate(broken, BOUND, **policy)
        found = record.decision, record.counts.unresolved, record.bound.n_units
        assert found == ("undecided", 1, 1000)


@pytest.mark.parametrize(
    ("limits", "decision"),
    [
        ({"min_agreement": "85%", "min_kappa": 0.6, "min_s": 0.85, "max_f": 0.25}, "pass"),
        ({"status": "trusted", "min_labels": 400}, "pass"),
        ({"min_labels": 401}, "undecided"),
        ({"min_agreement": "91%"}, "undecided"),
        ({"min_agreement": "96%"}, "fail"),
        ({"min_kappa": 0.9}, "fail"),
        ({"min_s": 0.98}, "fail"),
        ({"max_f": 0.1}, "undecided"),
        ({"max_f": 0.02}, "fail"),
    ],
)
def test_limits_on_the_judge_alone(limits, decision):
    table = graded(b={"pp": 280, "fp": 20, "pf": 10, "ff": 90})
    assert gate(table, {"judge": limits}).decision == decision
    assert not gate(table.assign(label_source="gpt-4o"), {"judge": limits})


@pytest.mark.parametrize("setting", [{"min_s_minus_f": 0.95}, {"max_offset": "1%"}])
def test_a_policy_sets_the_thresholds_of_an_audit(setting):
    table = graded(b={"pp": 280, "fp": 20, "ff": 100})
    assert gate(table, {"judge": "trusted"})
    assert not gate(table, {"judge": "trusted"}, **setting)


@pytest.mark.parametrize(
    ("b", "decision"),
    [({"pp": 300, "ff": 100}, "pass"), ({"pp": 300, "pf": 100}, "fail"), ({"pp": 2}, "undecided")],
)
def test_a_judge_can_be_gated(b, decision):
    assert gate(graded(a={"pp": 300, "ff": 100}, b=b), {"judge": "trusted"}).decision == decision


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ({"rules": {}}, "at least one rule"),
        ({"rules": {"gaps": 1}}, "keys allowed here"),
        ({"rules": {"gap": {"margin": 0.02}}}, "Name a baseline"),
        ({"rules": {"gap": {"margin": 2}}, **PAIR}, "Did you mean 2%"),
        ({"rules": {"critical_tasks": [7]}, **PAIR}, "Ids are text"),
    ],
)
def test_a_bad_policy_is_refused(policy, message):
    with pytest.raises(judgecal.InputError, match=message):
        judgecal.gate(policy, SAME)


@pytest.mark.simulation
@pytest.mark.parametrize(
    ("usual", "tasks", "labels", "margin"),
    [((5, 5, 5, 5, 1), 2000, 30, 0.2), ((3, 4, 5), 2000, 60, 0.15), ((3, 4, 5), 40, 0, 0.2)],
)
def test_rare_large_drops_in_scores_rarely_pass(usual, tasks, labels, margin):
    rng, passes = np.random.default_rng(0), []
    for _ in range(200):
        old = rng.choice(usual, tasks)
        new = np.where(rng.random(tasks) < margin / (np.mean(usual) - 1), 1, old)
        table = pd.DataFrame(
            {"task": np.tile(range(tasks), 2), "agent": np.repeat(["a", "b"], tasks)}
        )
        table["verdict"] = np.r_[old, old if labels else new]
        if labels:
            table["label"] = np.where(table["task"] < labels, np.r_[old, new], np.nan)
        policy = {**PAIR, "scale": "1-5", "exact_grader": not labels, "labels_drawn": "random"}
        passes.append(bool(judgecal.gate({**policy, "rules": {"gap": {"margin": margin}}}, table)))
    assert np.mean(passes) <= 0.06


def test_a_candidate_that_lacks_tasks_is_undecided():
    table, rules = graded(a={"p-": 600}, b={"p-": 300}), {"gap": {"margin": "2%"}}
    record = gate(table, rules, **PAIR, exact_grader=True, planned={"tasks": 600})
    decisions = {rule.rule: rule.decision for rule in record.rules}
    assert decisions == {"gap": "pass", "inventory": "undecided", "planned": "undecided"}


@pytest.mark.parametrize(("margin", "decision"), [(0.001, "undecided"), (0.02, "pass")])
def test_an_event_that_was_never_seen_may_still_be_rare(margin, decision):
    rules = {"guardrails": {"leak": {"worse": "higher", "margin": margin}}}
    assert gate(SAME.assign(leak=0), rules, **PAIR).decision == decision


def test_the_bound_heeds_skips_and_misses_on_other_agents():
    table = graded(a={"pp": 50, "pf": 50, "p-": 300}, b={"p-": 400})
    missed = gate(table, BOUND, candidate="b", exact_grader=True)
    assert (missed.decision, missed.bound.upper) == ("undecided", 1)
    table = graded(b={"pp": 100, "p-": 300})
    table.loc[table.index < 50, "label"] = "skip"
    assert gate(table, BOUND).bound.n_unresolved == 50


def test_labels_for_one_agent_can_disprove_an_exact_grader():
    table = graded(a={"p-": 400}, b={"pp": 50, "pf": 50, "p-": 300})
    record = gate(table, {"gap": {"margin": "2%"}}, **PAIR, exact_grader=True)
    assert (record.decision, "50 labels" in record.rules[0].detail) == ("undecided", True)
    assert (
        judgecal.compare(table, baseline="a", margin="2%", k=np.int64(1)).conclusion
        == "not_known_yet"
    )


@pytest.mark.parametrize("rules", [{"gap": {"margin": 1}}, {"failure_bound": 1}])
def test_a_margin_of_the_whole_range_is_refused(rules):
    with pytest.raises(judgecal.InputError, match="Did you mean 1%"):
        gate(SAME, rules, **PAIR)
