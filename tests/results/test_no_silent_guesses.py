"""Slips in Python that would give a confident wrong answer: misaligned rows and swapped sides."""

import asyncio
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import judgecal
from judgecal.cli import main
from judgecal.messages import AmbiguousError, InputError
from judgecal.results.gate import MAX_REPR_LENGTH

N = 24
GOOD = np.arange(N) % 3 > 0
WORDS = ["pass" if good else "fail" for good in GOOD]


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


def exact(prompt: Any) -> bool:
    return bool(prompt.row["output"].startswith("pass"))


def first_wins(prompt: Any) -> str:
    return '{"explanation": "", "verdict": "first"}'


def outputs() -> pd.DataFrame:
    texts = [f"{word} {i}" for i, word in enumerate(WORDS)]
    return pd.DataFrame({"task": range(N), "output": texts}, index=range(100, 100 - N, -1))


def release(names: tuple[str, str] = ("old", "new")) -> pd.DataFrame:
    """The first agent passes every task, and the second none."""
    grades = np.repeat(["pass", "fail"], N)
    columns = {"task": [*range(N)] * 2, "agent": np.repeat(names, N)}
    return pd.DataFrame(columns | {"verdict": grades, "label": grades})


# The order and the index of returned tables


@pytest.mark.parametrize(
    "given",
    [
        outputs(),
        outputs().drop(columns="task").assign(prompt=[f"Why {i}?" for i in range(N)]),
        outputs().set_axis([0, 1] * (N // 2)),
        outputs().set_index("task", drop=False),
        outputs()["output"],
        outputs().assign(task=range(N), agent="a").iloc[[*range(N - 1), 2]],
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_run_has_the_order_and_index_of_its_input(given: Any) -> None:
    for graded in judgecal.run(given, judge=exact), asyncio.run(judgecal.arun(given, judge=exact)):
        assert graded.index.tolist() == given.index.tolist()
        assert graded["verdict"].tolist() == WORDS
        assert graded["unscored"].isna().all()
        assert len(graded.groupby("task")) >= N - 1


def test_a_run_on_a_file_has_positions_and_writes_sorted_rows() -> None:
    outputs().to_csv("outputs.csv", index=False)
    graded = judgecal.run("outputs.csv", judge=exact, output="verdicts.csv")
    assert graded["verdict"].to_dict() == dict(enumerate(WORDS))
    assert pd.read_csv("verdicts.csv")["task"].tolist()[:3] == [0, 1, 10]
    assert judgecal.audit(graded["verdict"], pd.Series(GOOD)).judge.agreement.value == 1
    Path("gaps.csv").write_text("task,output\na,pass\n,\nb,fail\n")
    assert judgecal.run("gaps.csv", judge=exact).index.tolist() == ["row 2", "row 4"]


def test_several_verdicts_on_a_row_align_only_once_one_is_chosen() -> None:
    table = outputs()
    graded = judgecal.run(table, judge={"a": exact, "b": exact})
    with pytest.raises(ValueError, match="duplicate"):
        table["verdict"] = graded["verdict"]
    with pytest.raises(InputError, match="give the whole table"):
        judgecal.audit(graded["verdict"], pd.Series(GOOD, table.index))
    assert (
        table.assign(verdict=graded.query("judge == 'b'")["verdict"])["verdict"].tolist() == WORDS
    )
    assert judgecal.audit(graded, table.assign(label=WORDS)).judge("a").agreement.value == 1


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_parts_and_pairs_have_the_label_of_their_row() -> None:
    table = outputs().assign(prompt="Why?")
    parts = judgecal.run(table.assign(items="x\ny"), judge=exact, checklist="items")
    pairs = table.rename(columns={"output": "output_a"}).assign(output_b="other")
    in_rows = judgecal.run(pairs, judge=first_wins, rubric="helpfulness")
    stacked = pd.concat([table.assign(agent="a"), table.assign(agent="b").reset_index(drop=True)])
    across = judgecal.run(stacked, judge=first_wins, rubric="helpfulness", pairwise=True)
    for graded in parts, in_rows, across:
        assert graded["task"].astype(int).equals(table["task"].repeat(2))
    assert parts["part"].tolist() == ["x", "y"] * N


def test_other_tables_have_the_index_of_their_input() -> None:
    table = outputs().assign(verdict=WORDS, label=WORDS)
    many = pd.concat([table] * 5).assign(task=range(5 * N))
    calibration = judgecal.calibrate(many.drop(columns="output"))
    new = table.drop(columns="label")
    for result in (
        judgecal.route(calibration, new),
        judgecal.route(calibration, {"judge": new}),
        judgecal.import_logs(table),
    ):
        assert result["task"].astype(int).equals(table["task"])
    anchors = judgecal.anchors(table, size=8)
    assert anchors["output"].to_dict() == table["output"][anchors.index].to_dict()


def test_a_column_of_a_sheet_is_not_matched_by_its_index() -> None:
    table = outputs().assign(verdict=WORDS).reset_index(drop=True)
    sheet = judgecal.sample(table, budget=N)
    sheet["label"] = "pass"
    with pytest.raises(InputError, match="Give that whole table"):
        judgecal.audit(table["verdict"], sheet["label"])


def test_a_timeout_says_what_to_change() -> None:
    async def waits(prompt: Any) -> None:
        await asyncio.Event().wait()

    with pytest.warns(UserWarning) as caught:
        judgecal.run(outputs()[:1], judge=waits, timeout=0.01)
    assert "lower `concurrency` or raise `timeout`" in " ".join(str(w.message) for w in caught)


# Which side is which


def test_compare_asks_for_the_baseline() -> None:
    with pytest.raises(AmbiguousError) as raised:
        judgecal.compare(release())
    found = {
        c["baseline"]: judgecal.compare(release(), **c).conclusion for c in raised.value.choices
    }
    assert found == {"old": "worse", "new": "better"}
    release().to_csv("release.csv", index=False)
    shown = CliRunner().invoke(main, ["compare", "release.csv"])
    assert shown.exit_code == 2
    assert "--baseline old --candidate new" in shown.output
    assert "--baseline new --candidate old" in shown.output


@pytest.mark.parametrize(
    "table",
    [release(("Baseline", "A")), release(("old", "candidate")), release().assign(baseline="old")],
)
def test_the_data_may_state_the_baseline(table: pd.DataFrame) -> None:
    assert judgecal.compare(table).conclusion == "worse"


@pytest.mark.parametrize("names", [("human", "judge"), ("human_label", "judge_verdict")])
def test_swapped_series_are_refused(names: tuple[str, str]) -> None:
    people, judge = (pd.Series(GOOD, name=name) for name in names)
    with pytest.raises(InputError, match="Give the verdicts first"):
        judgecal.audit(people, judge)
    assert judgecal.audit(judge, people).judge.agreement.value == 1


def test_the_choice_for_swapped_tables_works_on_either() -> None:
    people = pd.DataFrame({"task": range(N), "label": GOOD})
    judge = pd.DataFrame({"task": range(N), "verdict": np.arange(N) > 0})
    with pytest.raises(AmbiguousError) as raised:
        judgecal.audit(people, judge)
    first, second = (judgecal.source(each, **raised.value.choices[0]) for each in (people, judge))
    for tables in (first, judge), (people, second), (first, second):
        assert judgecal.audit(*tables).corrected == judgecal.audit(judge, people).corrected


# The plan that a comparison suggests


def pilot(high: object, low: object) -> pd.DataFrame:
    """Two agents, with the high grade on two tasks in three."""
    grades = [high if good else low for good in (*GOOD, *np.roll(GOOD, 1))]
    return release()[["task", "agent"]].assign(toxic=grades)


def suggested_plan(comparison: judgecal.Comparison, **names: object) -> str:
    [call] = re.findall(r"judgecal\.plan\.tasks.*", str(comparison))
    return " ".join(eval(call, {"judgecal": judgecal, **names}).assumptions)


@pytest.mark.parametrize(
    ("grades", "options"),
    [
        ((1, 0), {"higher_is": "worse"}),
        (("bah", "yay"), {"value": {"bah": "fail", "yay": "pass"}}),
        ((5, 2), {"scale": "1-5", "pass_at": 3, "higher_is": "worse"}),
    ],
)
def test_a_suggested_plan_reads_the_same_grades(grades: Any, options: dict[str, Any]) -> None:
    verdicts = judgecal.source(pilot(*grades), {"verdict": "toxic"})
    comparison = judgecal.compare(verdicts, baseline="old", **options)
    assert "passes 33.3%" in suggested_plan(comparison, verdicts=verdicts)


def test_a_plan_takes_the_direction_from_a_project_or_a_flag_or_asks() -> None:
    pilot(1, 0).assign(other=1).to_csv("pilot.csv", index=False)
    project = Path("facts.yaml")
    project.write_text(
        "version: 1\ntables:\n  pilot.csv: {columns: {verdict: toxic}, higher_is: worse}\n"
    )
    comparison = judgecal.compare("pilot.csv", baseline="old", project=project)
    assert "project=project" in str(comparison)
    assert "passes 33.3%" in suggested_plan(comparison, verdicts="pilot.csv", project=project)
    with pytest.raises(AmbiguousError, match="good or bad"):
        judgecal.plan.tasks(judgecal.source("pilot.csv", {"verdict": "toxic"}), gap="5%")

    flags = ["--column", "verdict=toxic", "--higher-is", "worse", "--baseline", "old"]
    shown = CliRunner().invoke(main, ["compare", "pilot.csv", *flags]).output
    [command] = re.findall(r"judgecal (plan tasks.*)", shown)
    assert "passes 33.3%" in CliRunner().invoke(main, command).output


# A gate in pytest


def test_a_gate_names_each_deciding_rule_in_whole_sentences() -> None:
    rules = {"gap": {"margin": "2%"}, "pass_rate": "80%", "failure_bound": "5%"}
    gate = judgecal.gate({"baseline": "old", "candidate": "new", "rules": rules}, release())
    text = repr(gate)
    assert all(f" {name}" in text for name in rules)
    assert "gap: The gap is −100.0 points" in text
    assert "…" not in text
    assert "wider" not in text
    crowded = repr(replace(gate, rules=gate.rules * 20))
    assert len(crowded) <= MAX_REPR_LENGTH
    assert crowded.endswith(" more rules.>")
    with pytest.raises(TypeError, match=r"bound\.upper"):
        bool(gate.bound)
