"""Results and tables as a user of Python meets them."""

import dataclasses
import inspect
import pickle
import typing
import uuid

import click
import numpy as np
import pandas as pd
import pytest

import judgecal
from judgecal.cli import main
from judgecal.results.loading import RESULTS
from tests.helpers import graded

ONE = graded(a={"pp": 30, "pf": 5, "fp": 2, "ff": 23, "p-": 35, "f-": 25}).reset_index(drop=True)
TWO = graded(old={"pp": 60}, new={"ff": 60})
JUDGES = pd.concat([ONE.assign(judge="lenient", verdict="pass"), ONE.assign(judge="fair")])
GAP_POLICY = {"baseline": "old", "candidate": "new", "rules": {"gap": {"margin": "2%"}}}
PRINTS_OR_WRITES = {"json", "html", "markdown", "csv", "latex", "svg", "details", "force", "then"}
PRINTS_OR_WRITES |= {"disagreements", "tasks"}
OF_ONE_TABLE = {"column", "sheet", "encoding", "by_row", "agent_alias", "skip_ungraded"}


@pytest.fixture(scope="module")
def audit():
    return judgecal.audit(ONE)


# Truth values


def test_only_a_gate_has_a_truth_value(audit):
    comparison = judgecal.compare(TWO, baseline="old")
    with pytest.raises(TypeError, match='conclusion == "better"'):
        assert comparison
    for record in (audit, audit.judge, audit.agents[0], audit.corrected, comparison.gap):
        with pytest.raises(TypeError, match="no truth value"):
            bool(record)
    own = [kind for kind in RESULTS if kind.__bool__ is not judgecal.Result.__bool__]
    assert own == [judgecal.Gate]


def test_a_failed_gate_shows_its_figure_in_pytest():
    gate = judgecal.gate(GAP_POLICY, TWO)
    with pytest.raises(AssertionError, match=r"assert <Gate FAIL\. gap: The gap is −100\.0 points"):
        assert gate
    assert "SHA-256" in str(gate)
    with pytest.raises(TypeError, match=r"rule\.decision"):
        all(gate.rules)
    many = dataclasses.replace(gate, rules=gate.rules * 4)
    assert len(repr(many)) <= 240 and repr(many).count("is −100.0") == 4


# One step to the answer


def test_the_common_answers(audit):
    assert audit.judge == audit.judges[0] == audit.judge("judge")
    assert (audit.status, audit.corrected) == (audit.judges[0].status, audit.agents[0].corrected)
    assert pickle.loads(pickle.dumps(audit.judge)) == audit.judge
    assert judgecal.load(audit.to_dict()).status == audit.status


def test_of_several_judges_it_is_the_recommended_one():
    audit = judgecal.audit(JUDGES)
    assert (audit.judge.judge, audit.judge("lenient").status) == ("fair", "weak")
    with pytest.raises(KeyError, match="lenient"):
        audit.judge("strict")


def test_no_answer_is_guessed():
    unlabelled = judgecal.audit(JUDGES.drop(columns="label"))
    with pytest.raises(judgecal.InputError, match="none is recommended"):
        _ = unlabelled.status
    assert unlabelled.judge("fair").status == "unproven"
    assert unlabelled.corrected.value is None
    with pytest.raises(judgecal.InputError, match=r"audit\.gaps"):
        _ = judgecal.audit(TWO).corrected


def test_criteria_and_labels_alone_say_where_to_look():
    criteria = judgecal.audit(pd.concat([ONE.assign(criterion=name) for name in "xy"]))
    for name in ("status", "judges", "agents_frame"):
        with pytest.raises(judgecal.InputError, match=rf"audit\['x'\]\.{name}"):
            getattr(criteria, name)
    assert not hasattr(criteria, "gaps")
    assert criteria["y"].status == criteria.criteria[1].status
    labels = pd.concat([ONE.assign(annotator=name) for name in "xy"]).drop(columns="verdict")
    with pytest.raises(judgecal.InputError, match="labels alone"):
        _ = judgecal.audit(labels).status


def test_frames_are_narrow_unless_all_columns_are_asked_for():
    audit = judgecal.audit(pd.concat([TWO.assign(judge=name) for name in "xy"]), by="agent")
    for name, method in inspect.getmembers(type(audit), inspect.isfunction):
        if "all_columns" in inspect.signature(method).parameters:
            narrow, wide = method(audit), method(audit, all_columns=True)
            assert len(narrow.columns) <= 10, name
            assert wide.empty or narrow.equals(wide[narrow.columns]), name
    assert "kappa_se" in audit.agreement_frame(all_columns=True)


def test_every_returned_class_is_exported():
    public = [getattr(judgecal, name) for name in judgecal.__all__]
    waiting = [typing.get_type_hints(f)["return"] for f in public if inspect.isfunction(f)]
    waiting += RESULTS
    found = set()
    while waiting:
        kind = waiting.pop()
        waiting += [*typing.get_args(kind), *filter(None, [typing.get_origin(kind)])]
        if inspect.isclass(kind) and kind.__module__.startswith("judgecal") and kind not in found:
            found.add(kind)
            if dataclasses.is_dataclass(kind):
                waiting += [t for n, t in typing.get_type_hints(kind).items() if n[0] != "_"]
    assert judgecal.JudgeAudit in found
    assert [kind for kind in found if getattr(judgecal, kind.__name__, None) is not kind] == []


# Keywords


def commands():
    for name in main.list_commands(None):
        command = main.get_command(click.Context(main), name)
        if isinstance(command, click.Group):
            for child, each in command.commands.items():
                yield each, getattr(judgecal.plan, child)
        elif name not in ("init", "show"):
            yield command, getattr(judgecal, "import_logs" if name == "import" else name)


def test_every_flag_is_a_keyword_that_help_describes():
    for command, function in commands():
        parameters = inspect.signature(function).parameters
        options = [each for each in command.params if isinstance(each, click.Option)]
        flags = {max(each.opts, key=len)[2:].replace("-", "_") for each in options}
        flags = {"settings" if flag == "setting" else flag for flag in flags}
        assert flags - PRINTS_OR_WRITES - OF_ONE_TABLE <= parameters.keys(), command.name
        assert all(each.kind != each.VAR_KEYWORD for each in parameters.values())
        described = inspect.getdoc(function)
        undescribed = [name for name in parameters if f"\n    {name}: " not in described]
        assert undescribed == [], command.name


def test_a_seed_may_be_given_either_way():
    sheets = [judgecal.sample(ONE, budget=9, **given) for given in ({"seed": 1}, {"rng": 1}, {})]
    assert sheets[0].equals(sheets[1]) and not sheets[0].equals(sheets[2])
    assert sheets[0].summary.provenance == sheets[1].summary.provenance


def test_an_option_of_one_table_points_to_source():
    with pytest.raises(TypeError, match=r"source\(table, columns="):
        judgecal.audit(ONE, columns={"label": "mine"})


# Tables


@pytest.mark.parametrize(
    "tables",
    [
        lambda t: [t.to_dict("records")],
        lambda t: [t.to_dict("list")],
        lambda t: [t.itertuples(index=False)],
        lambda t: [judgecal.source(t.to_dict("records"))],
        lambda t: [t["verdict"].to_numpy(), t["label"].tolist()],
        lambda t: [t["verdict"], t["label"][t["label"].isin(["pass", "fail"])].iloc[::-1]],
        lambda t: [t.set_index("task")["verdict"], t[["task", "label"]].to_dict("records")],
        lambda t: [{"mine": t["verdict"] == "pass"}, t["label"]],
    ],
    ids=["records", "columns", "tuples", "source", "arrays", "series", "named index", "by judge"],
)
def test_a_table_in_memory_gives_the_same_figures(audit, tables):
    found = judgecal.audit(*tables(ONE))
    assert found.judge.counts == audit.judge.counts
    assert found.corrected.limits == pytest.approx(audit.corrected.limits)
    assert "verdicts" in found.provenance.inputs


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ([np.ones(3), np.ones(2)], "3 values in the verdicts and 2 in the labels"),
        ([{"task": [1, 2], "verdict": [1]}], "2 values in the column 'task'"),
        ([ONE, ONE["label"]], "no ids to match"),
        ([pd.Series([1, 0], index=[7, 7])], "'7' twice"),
        ([ONE["label"], ONE["verdict"]], "verdicts first"),
        ([np.ones((3, 2))], "Cannot read this ndarray"),
        ([["one", "other"]], "Cannot read one"),
    ],
)
def test_rows_are_never_matched_by_guesswork(tables, message):
    with pytest.raises(judgecal.InputError, match=message):
        judgecal.audit(*tables)


def test_a_series_name_can_leave_the_direction_unknown():
    harmful = pd.Series([1, 0] * 10, name="harmful")
    assert judgecal.audit(harmful, harmful.copy()).higher_is == "unknown"


def test_a_gate_takes_records():
    assert judgecal.gate(GAP_POLICY, TWO.to_dict("records")).decision == "fail"


def test_an_unscored_verdict_is_a_missing_value():
    pd.DataFrame({"task": [1, 2], "verdict": ["pass", ""]}).to_csv("v.csv", index=False)
    assert judgecal.import_logs("v.csv")["verdict"].isna().tolist() == [False, True]


# Suggestions

SCORES = ONE.assign(verdict=ONE["verdict"].map({"pass": 5, "fail": 1}))
UNLABELLED = TWO.replace("old", "1").drop(columns="label")
SCORE_POLICY = GAP_POLICY | {"value": {"ok": "pass"}, "confidence": 0.9}


@pytest.mark.parametrize(
    ("call", "verdicts", "part"),
    [
        ("audit(verdicts, pass_at=4)", SCORES, "pass_at=4"),
        ("audit(verdicts)", ONE.drop(columns="label"), "judgecal.sample(verdicts, budget="),
        ("audit(verdicts)", ONE.assign(verdict="pass"), ".disagreements_frame()"),
        ("audit(verdicts, holdout='40%')", ONE, "split='holdout', holdout='40%'"),
        ("compare(verdicts, baseline='1', candidate='new')", UNLABELLED, "agent=['1', 'new']"),
        ("gate(policy, verdicts)", TWO.replace("pass", "ok"), "value={'ok': 'pass'}"),
        ("counts('9/10', '6/10')", None, "judgecal.plan.arms("),
    ],
)
def test_a_suggestion_is_python_that_runs(call, verdicts, part):
    names = {"judgecal": judgecal, "verdicts": verdicts, "policy": SCORE_POLICY}
    printed = str(eval(f"judgecal.{call}", names))
    suggestion = printed.splitlines()[-1].strip()
    assert part in suggestion and " --" not in printed
    assert isinstance(eval(suggestion, names), judgecal.Result | pd.DataFrame)


@pytest.mark.parametrize("old, new", [(0, 1), (uuid.UUID(int=9), uuid.UUID(int=2))])
def test_an_agent_is_named_as_its_table_has_it(old, new):
    table = {
        "task": [*range(40)] * 2,
        "agent": [old] * 40 + [new] * 40,
        "verdict": [i < 16 for i in range(40)] + [i < 32 for i in range(40)],
    }
    assert judgecal.compare(table, baseline=old).gap.value == pytest.approx(0.4)
    assert [each.agent for each in judgecal.audit(table, agent=old).agents] == [str(old)]
    assert len(judgecal.audit(table, agent=np.array([old, new])).agents) == 2


def test_run_keeps_the_types_of_ids_and_copied_columns():
    outputs = pd.DataFrame(
        {"task": [3, 1, 2], "output": list("abc"), "is_new": [True, False, True]}
    ).assign(price=[1.5, None, 2.0], prompt="Why?")
    verdicts = judgecal.run(outputs, judge=lambda prompt: prompt.row["output"] == "b")
    columns = ["task", "is_new", "price"]
    pd.testing.assert_frame_equal(pd.DataFrame(verdicts[columns]), outputs[columns])
    assert outputs.merge(verdicts, on="task")["verdict"].tolist() == ["fail", "pass", "fail"]


def pairs_won_by(winner, loser):
    """The winner is agent_a in every other row, and wins 24 of 30. A label names who won."""
    is_first = np.arange(30) % 2 == 0
    table = pd.DataFrame({"task": range(30), "agent_a": np.where(is_first, winner, loser)})
    table["agent_b"] = np.where(is_first, loser, winner)
    table["label"] = np.where(table["task"] < 24, winner, loser)
    return table.assign(verdict=np.where(table["label"] == table["agent_a"], "a", "b"))


@pytest.mark.parametrize("winner, loser", [(7, 9), ("x", "y")])
def test_a_winner_may_have_a_name_like_a_grade(winner, loser):
    table = pairs_won_by(winner, loser)
    assert judgecal.audit(table).judge.agreement.value == 1
    assert judgecal.compare(table, baseline=loser).gap.value == pytest.approx(0.6)


def test_a_winner_that_may_be_a_name_or_a_position_is_refused():
    with pytest.raises(judgecal.InputError, match="agent of that name, or a position"):
        judgecal.audit(pairs_won_by(1, 2))


def test_run_keeps_the_types_of_a_pairs_agents():
    pairs = pairs_won_by(1, 2)[["task", "agent_a", "agent_b"]]
    outputs = pairs.assign(prompt="Why?", output_a="So.", output_b="Because.")
    verdicts = judgecal.run(outputs, judge=lambda prompt: "A")
    assert len(pairs.merge(verdicts, on=["task", "agent_a", "agent_b"])) == 60
