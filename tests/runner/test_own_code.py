"""A function as a judge, from Python or from a file."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import judgecal
from tests.helpers import outputs, run, run_own, words

JUDGE = """
from limits import LONGEST

def short(prompt):
    print("grading")
    return len(prompt.row["Model Reply"]) <= LONGEST
"""


@pytest.mark.slow
def test_a_file_is_asked_afresh_when_it_or_its_imports_change():
    Path("checks").mkdir()
    Path("o.csv").write_text("id,Model Reply\n1,abc\n2,abcdef\n")
    command = [sys.executable, "-B", "-m", "judgecal", "run", "o.csv", "-o", "v.csv", "--json", "-"]
    command += ["--judge", "python:checks/judge.py:short", "--column", "output=Model Reply"]
    changes = [(4, JUDGE, 1), (9, JUDGE, 2), (9, JUDGE.replace("<=", ">"), 0)]
    for longest, code, passes in changes:
        Path("checks/limits.py").write_text(f"LONGEST = {longest}")
        Path("checks/judge.py").write_text(code)
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert json.loads(done.stdout)["graded"][0]["passes"] == passes


@pytest.mark.parametrize(("version", "n_calls"), [(None, 6), ("1", 3)])
def test_only_a_version_makes_verdicts_last(version, n_calls):
    calls = []

    def judge(prompt):
        return calls.append(prompt) or "pass"

    judge.version = version
    for _ in range(2):
        assert set(run_own(outputs(), judge)["verdict"]) == {"pass"}
    assert len(calls) == n_calls


def test_an_interrupted_run_resumes_and_shows_no_verdict_of_an_earlier_one():
    calls, state = [], {"says": "pass", "works for": 100}

    def judge(prompt):
        calls.append(prompt)
        return state["says"] if len(calls) <= state["works for"] else 1 / 0

    run_own(outputs(40), judge, concurrency=1)
    state |= {"says": "fail", "works for": 50}
    stopped = run_own(outputs(40), judge, concurrency=1)
    assert stopped.sort_values("task")["verdict"].fillna("").tolist() == ["fail"] * 10 + [""] * 30
    calls.clear()
    assert set(run_own(outputs(40), judge)["verdict"]) == {"fail"}
    assert len(calls) == 30


def test_the_next_step_says_that_every_row_is_asked_again():
    assert "again for every row" in words(run_own(outputs(), lambda _: "perhaps").summary)


def test_equal_outputs_are_told_apart_by_the_rest_of_their_row():
    table = outputs(2).assign(prompt="Same.", output="Same.", tests_passed=[3, 0])
    verdicts = run(table, lambda prompt: prompt["tests_passed"] > 0)
    assert verdicts["verdict"].tolist() == ["pass", "fail"]


def test_a_pairs_row_follows_the_order_shown():
    def judge(prompt):
        assert (prompt.row["prompt"], "output" in prompt.row) == ("Question 0?", False)
        return "a" if prompt.row["stars_a"] > prompt.row["stars_b"] else "b"

    table = outputs(1, "xy").assign(stars=[1, 5])
    assert run_own(table, judge, pairwise=True)["verdict"].tolist() == ["b", "b"]


@pytest.mark.parametrize(
    ("answer", "scale", "verdict"),
    [
        (np.True_, None, "pass"),
        (np.int64(0), None, "fail"),
        (np.str_("pass"), None, "pass"),
        (np.float32(0.7), "0-1", "0.7"),
        (np.array([2.5]), "1-5", "2.5"),
        ({"verdict": np.False_, "margin": np.float64(0.2)}, None, "fail"),
        (np.float64("nan"), "0-1", ""),
        (np.array([1, 0]), None, ""),
        (0.7, None, ""),
        (None, None, ""),
        ({(1, 2): 3}, None, ""),
    ],
)
def test_what_it_may_return(answer, scale, verdict):
    [row] = (
        run_own(outputs(1), lambda _: answer, scale=scale)
        .fillna({"verdict": ""})
        .to_dict("records")
    )
    assert (row["verdict"], pd.notna(row["unscored"])) == (verdict, not verdict)


def test_a_probe_changes_the_row_too():
    probe = judgecal.probe(outputs(30), judge=lambda prompt: len(prompt.row["output"]) > 300)
    assert [effect.change for effect in probe.effects if effect.finding == "found"] == ["padding"]


def test_a_verdict_changed_by_hand_is_not_overwritten():
    def judge(prompt):
        return "1" in prompt

    run_own(outputs(), judge, output="v.csv")
    pd.read_csv("v.csv").assign(verdict="pass").to_csv("v.csv", index=False)
    with pytest.raises(judgecal.InputError, match="would be lost"):
        run_own(outputs(), judge, output="v.csv")


@pytest.mark.parametrize(
    ("code", "spec", "message"),
    [
        ("", "python:j.py", "Write python:FILE:FUNCTION"),
        ("", "python:absent.py:f", "Cannot read absent.py"),
        ("def g(p): ...", "python:j.py:f", "no function 'f'. It has g"),
        ("x = 1\nimport absent", "python:j.py:f", "j.py, line 2 does not load: ModuleNotFound"),
        ("def f(question, answer): ...", "python:j.py:f", "must take one argument"),
        ("def f(:", "python:j.py:f", "SyntaxError.*line 1"),
    ],
)
def test_a_file_that_does_not_load_says_where(code, spec, message):
    Path("j.py").write_text(code)
    with pytest.raises(judgecal.InputError, match=message):
        run_own(outputs(), spec)
