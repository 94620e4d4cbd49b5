"""Files that could be misread give the right table, or a question."""

import json
from pathlib import Path

import pandas as pd
import pytest

import judgecal
from judgecal.ingest.datasets import read_dataset
from judgecal.ingest.tables import read_table
from tests.helpers import graded

VERDICTS = graded(a={"p-": 20}, b={"f-": 20}).drop(columns="label")


def saved(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return name


@pytest.mark.parametrize("columns", ["resolved,timed_out", "failed,note"])
def test_a_flag_is_not_taken_for_a_verdict(columns):
    with pytest.raises(judgecal.InputError, match="may hold verdicts, or other facts"):
        read_table(saved("v.csv", f"task,agent,{columns}\nt1,a,true,false\n"), "verdicts")


def test_a_row_of_verdicts_is_not_taken_for_the_header():
    table = read_table(
        saved("v.csv", "task,judge_1,judge_2\nt1,pass,fail\nt2,pass,pass\n"), "verdicts"
    )
    assert list(table.frame["verdict"]) == ["pass", "pass", "fail", "pass"]


def test_a_rare_zero_may_be_a_score():
    table = pd.DataFrame({"task": range(600), "agent": "a", "verdict": [0] + [6, 10] * 299 + [7]})
    with pytest.raises(judgecal.InputError, match="scale='0 to 10'"):
        read_dataset(table, None, {})
    assert read_dataset(table, None, {"scale": "0-10"}).verdicts.score[0, 0] == 0


def test_a_folder_keeps_like_names_apart_and_names_what_it_leaves():
    for name in ("runs/old/results.csv", "runs/new/results.csv", "runs/more.txt"):
        saved(name, "task,verdict\nt1,pass\n")
    table = read_table("runs", "verdicts")
    assert list(table.frame["agent"]) == ["new/results", "old/results"]
    assert "more.txt" in " ".join(notice.message for notice in table.notices)


def test_copies_of_a_sheet_are_one_annotator_each():
    sheet = judgecal.sample(VERDICTS, budget=40)
    Path("labels").mkdir()
    for name, label in {"first": "pass", "other": "fail"}.items():
        sheet.assign(label=label).to_csv(f"labels/{name}.csv", index=False)
    assert set(read_dataset(VERDICTS, "labels", {}).labels.merged) == {0.5}


def inspect_log(status, ids):
    about = {"task": "t", "task_id": "x", "model": "m", "dataset": {"sample_ids": [1, 2, 3]}}
    rest = {"scores": {"match": {"value": "C"}}, "metadata": {"Label": "pass", "Task": "sums"}}
    samples = [{"id": i, "epoch": 1, "input": "q", **rest} for i in ids]
    return json.dumps({"version": 2, "status": status, "eval": about, "samples": samples})


def test_samples_that_never_ran_are_unscored_until_a_retry_runs_them():
    table = read_table(saved("logs/1.json", inspect_log("cancelled", [1])), "verdicts")
    assert list(table.frame["unscored"]) == ["", "never ran", "never ran"]
    assert "label" not in table
    saved("logs/2.json", inspect_log("success", [2, 3]))
    assert list(read_table("logs", "verdicts").frame["verdict"]) == ["pass"] * 3


def test_promptfoo_kinds_of_task_reasons_and_errors():
    part = {
        "assertion": {"type": "llm-rubric"},
        "pass": False,
        "reason": "API error handling is poor",
    }
    graded_ = {"gradingResult": {"componentResults": [part]}}
    results = [
        {
            "provider": {"id": "m"},
            "promptIdx": 0,
            "testIdx": i,
            "vars": {"task": "sum", "n": i},
            **end,
        }
        for i, end in enumerate([graded_, graded_, {"error": "timed out"}])
    ]
    frame = read_table(saved("r.jsonl", "\n".join(map(json.dumps, results))), "verdicts").frame
    assert (frame["task"].nunique(), list(frame["verdict"])) == (3, ["fail", "fail", ""])
