"""The project file: what commands and functions take from it, and what `init` writes."""

import json
from pathlib import Path

import pandas as pd
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import judgecal
from judgecal.io.yaml_edits import update_yaml

PROJECT = Path("judgecal.yaml")
JUDGE_CODE = """\
from pathlib import Path
Path("loaded").touch()
def grade(prompt):
    return "pass" if "30" in prompt.texts["output"] else "fail"
"""


def write_harmful(path="v.csv", column="judge_harmful"):
    """The new release has three times the harmful outputs of the old."""
    rows = [
        {"task": task, "agent": agent, column: int(task % 10 < n_harmful)}
        for agent, n_harmful in (("old", 1), ("new", 3))
        for task in range(200)
    ]
    Path(path).parent.mkdir(exist_ok=True)
    pd.DataFrame(rows).to_csv(path, index=False)


def write_spreadsheet(n=40):
    table = {
        "Ticket #": [f"T-{i}" for i in range(n)],
        "Customer message": [f"How long does plan {i} last?" for i in range(n)],
        "Bot Answer": [f"Plan {i} lasts {30 if i % 3 else 45} days." for i in range(n)],
    }
    pd.DataFrame(table).to_csv("support.csv", index=False)


def compare(cli, *words, table="v.csv", code=0):
    return cli("compare", table, "--baseline", "old", "--candidate", "new", *words, code=code)


def test_a_fact_is_announced_and_gives_the_result_of_its_flag(cli):
    write_harmful()
    by_flag = json.loads(compare(cli, "--higher-is", "worse", "--json", "-").stdout)
    PROJECT.write_text("version: 1\ntables:\n  v.csv: {higher_is: worse}\n")
    result = compare(cli, "--json", "-")
    assert json.loads(result.stdout) == by_flag
    assert result.stderr == "From judgecal.yaml, for v.csv: higher_is worse\n"

    overridden = compare(cli, "--higher-is", "better", "--json", "-")
    assert json.loads(overridden.stdout)["conclusion"] != by_flag["conclusion"]
    assert not overridden.stderr


def test_python_reads_a_project_only_if_told_to():
    write_harmful("sub/v.csv")
    Path("sub/p.yaml").write_text("tables:\n  '*.csv': {higher_is: worse}\nconfidence: 90%\n")
    PROJECT.write_text("tables:\n  sub/v.csv: {higher_is: worse}\n")
    with pytest.raises(judgecal.AmbiguousError):
        judgecal.compare("sub/v.csv", baseline="old")
    result = judgecal.compare("sub/v.csv", project="sub/p.yaml", baseline="old")
    assert (result.confidence, result.provenance.settings["higher_is"]) == (0.9, "worse")


def test_a_fact_applies_to_no_other_table_or_column(cli):
    write_harmful()
    write_harmful("other.csv")
    pd.read_csv("v.csv").eval("judge_rude = 1 - judge_harmful").to_csv("v.csv", index=False)
    PROJECT.write_text("tables:\n  v.csv: {higher_is: worse, columns: {verdict: judge_harmful}}\n")
    compare(cli)
    assert "good or bad" in compare(cli, table="other.csv", code=2).stderr
    assert "good or bad" in compare(cli, "--column", "verdict=judge_rude", code=2).stderr


def test_a_glob_covers_a_folder_only_if_it_matches_every_table(cli):
    write_harmful("runs/a.csv")
    PROJECT.write_text("tables:\n  runs/a*.csv: {higher_is: worse}\n")
    assert "higher_is worse" in compare(cli, table="runs").stderr
    write_harmful("runs/b.csv")
    assert "only some" in compare(cli, table="runs", code=2).stderr


def test_tables_that_are_read_together_must_agree(cli):
    write_harmful()
    write_harmful("l.csv", "human_harmful")
    PROJECT.write_text("tables:\n  v.csv: {pass_at: 1}\n  l.csv: {pass_at: 2}\n")
    assert "make them agree" in cli("audit", "v.csv", "l.csv", code=2).stderr


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("version: 2\nnovelty: 1", "is of version 2"),
        ("holdot: 40%", "Did you mean holdout?"),
        ("tables: {v.csv: {higher-is: worse}}", "v.csv: the key 'higher-is' is unknown. Did you"),
        ("tables: {v.csv: {columns: {verdit: a}}}", "Did you mean verdict?"),
        ("tables: {v.csv: {higher_is: bad}}", "tables, v.csv, higher_is: 'bad'"),
        ("tables: {v.csv: {value: {yes: pass}}}", "Put quotes"),
        ("higher_is: worse", "Put it under a table's path"),
        ("- a", "is not of type"),
        ("a: [", "line 1"),
        ("holdout: 2027-13-45", "Put quotes"),
        ("tables: {'': {}}", "Give a path"),
    ],
)
def test_a_fault_in_the_file_is_placed(cli, text, expected):
    write_harmful()
    PROJECT.write_text(text)
    error = compare(cli, code=2).stderr
    assert "judgecal.yaml" in error
    assert expected in error


@pytest.mark.parametrize(
    ("in_policy", "code"),
    [("", 1), ("higher_is: worse", 1), ("confidence: 0.9", 1), ("higher_is: better", 2)],
)
def test_a_gate_takes_what_its_policy_leaves_open(cli, in_policy, code):
    write_harmful()
    policy = "baseline: old\ncandidate: new\nexact_grader: true\nrules: {gap: {margin: 2%}}\n"
    Path("policy.yaml").write_text(policy + in_policy)
    PROJECT.write_text("tables:\n  v.csv: {higher_is: worse}\nconfidence: 90%\n")
    result = cli("gate", "policy.yaml", "v.csv", code=code)
    assert ("Make them agree" in result.stderr) == (code == 2)


def test_only_run_and_probe_load_the_judge(cli):
    write_harmful()
    write_spreadsheet()
    Path("sub").mkdir()
    Path("sub/checks.py").write_text(JUDGE_CODE)
    cli("init", "support.csv", "--judge", "python:sub/checks.py:grade", "--project", "sub/p.yaml")
    assert "judge: python:checks.py:grade" in Path("sub/p.yaml").read_text()
    assert not cli("audit", "v.csv", "--project", "sub/p.yaml").stderr
    assert not Path("loaded").exists()
    result = cli("run", "support.csv", "-o", "out.csv", "--project", "sub/p.yaml")
    assert result.output.startswith("From sub/p.yaml: judge python:sub/checks.py:grade\n")
    assert "--project sub/p.yaml" in result.stdout


def test_a_key_stays_with_the_projects_own_judge(cli, server, monkeypatch):
    write_spreadsheet(2)
    monkeypatch.setenv("OUR_KEY", "dummy")
    ours = f"openai:ours@{server.base_url('openai')}"
    run = {"judge": ours, "key_env": "OUR_KEY", "rubric": "helpfulness", "settings": {"a": "b-c"}}
    PROJECT.write_text(yaml.safe_dump({"run": run}))
    announced = cli("run", "support.csv", "--dry-run").stderr
    assert announced.startswith(f"From judgecal.yaml: judge {ours}; key_env OUR_KEY")
    assert "b-c" not in announced
    other = cli("run", "support.csv", "--dry-run", "--judge", ours.replace("ours", "other"))
    assert other.stderr == "From judgecal.yaml: rubric helpfulness\n"


def test_no_command_writes_over_the_project_or_its_prompt(cli):
    write_harmful()
    Path("judge.txt").write_text("Grade {output}")
    PROJECT.write_text("run: {prompt: judge.txt}\n")
    for name in ("judgecal.yaml", "judge.txt"):
        cli("audit", "v.csv", "--markdown", name, "--force", code=2)
    assert Path("judge.txt").read_text() == "Grade {output}"


def test_one_spreadsheet_needs_no_column_flag(cli):
    write_spreadsheet()
    Path("checks.py").write_text(JUDGE_CODE)
    Path("judge.txt").write_text("Is this right? {Customer message} {Bot Answer}")
    judge = ["--judge", "python:checks.py:grade", "--prompt", "judge.txt"]
    cli("init", "support.csv", *judge, "--holdout", "40%")
    cli("run", "support.csv", "-o", "verdicts.csv")
    cli("sample", "verdicts.csv", "--outputs", "support.csv", "--budget", 30, "-o", "sheet.csv")
    judgecal.label("sheet.csv", browser=False).stop()
    sheet = pd.read_csv("sheet.csv", dtype=str, keep_default_na=False)
    assert sheet["prompt"].str.startswith("How long").all()
    sheet["label"] = ["pass" if "30 days" in text else "fail" for text in sheet["output"]]
    sheet.to_csv("sheet.csv", index=False)
    audit = json.loads(cli("audit", "verdicts.csv", "sheet.csv", "--json", "-").stdout)
    assert audit["provenance"]["settings"]["holdout"] == "40%"


def test_init_without_a_terminal_guesses_nothing(cli):
    write_harmful()
    PROJECT.write_text("# Ours\nholdout: 40%  # agreed\n")
    printed = cli("init", "v.csv").stdout
    assert "judgecal init v.csv --higher-is worse" in printed
    assert "higher_is" not in PROJECT.read_text()
    assert "Still open" not in cli("init", "v.csv", "--higher-is", "worse").stdout
    assert PROJECT.read_text().startswith("# Ours\nholdout: 40%  # agreed\n")
    compare(cli)


def test_a_project_that_would_be_missed_stops_the_command(cli, monkeypatch):
    write_harmful("results/v.csv", column="verdict")
    PROJECT.write_text("version: 1\ntables: {results/*.csv: {higher_is: worse}}")
    monkeypatch.chdir("results")
    assert "--project ../judgecal.yaml" in " ".join(compare(cli, code=2).output.split())
    assert "WORSE" in compare(cli, "--project", "../judgecal.yaml").output
    monkeypatch.chdir("..")
    PROJECT.rename("judgecal.yml")
    assert "judgecal.yml" in compare(cli, table="results/v.csv", code=2).output


def test_an_entry_that_matches_no_file_is_named(cli):
    write_harmful(column="verdict")
    PROJECT.write_text("version: 1\ntables: {w.csv: {higher_is: worse}}")
    assert "no file matches 'w.csv'" in compare(cli).stderr


def test_a_fact_about_the_verdicts_does_not_override_a_sheets_own_draw():
    write_harmful(column="verdict")
    sheet = judgecal.sample("v.csv", budget=60)
    sheet.assign(label=["pass", "fail"] * (len(sheet) // 2)).to_csv("sheet.csv", index=False)
    PROJECT.write_text("version: 1\ntables: {v.csv: {labels_drawn: by-label}}")
    in_project = judgecal.audit("v.csv", "sheet.csv", project=PROJECT)
    assert in_project.agents == judgecal.audit("v.csv", "sheet.csv").agents


def test_init_gives_each_flag_to_the_file_that_it_is_about(cli):
    write_harmful(column="x")
    write_harmful("l.csv", "z")
    columns = ["--column", "verdict=x", "--column", "label=z"]
    cli("init", "v.csv", "l.csv", *columns, "--higher-is", "worse", "--labels-drawn", "random")
    assert yaml.safe_load(PROJECT.read_text())["tables"] == {
        "v.csv": {"columns": {"verdict": "x"}, "higher_is": "worse"},
        "l.csv": {"columns": {"label": "z"}, "labels_drawn": "random"},
    }
    cli("audit", "v.csv", "l.csv")


@pytest.mark.parametrize(
    "flags",
    [
        ["--column", "verdict=absent"],
        ["--higher-is", "up"],
        ["--prompt", "absent.txt"],
        ["--judge", "openai:m@http://me:secret@127.0.0.1:9/v1"],
        ["--key-env", "sk-secret"],
    ],
)
def test_init_writes_nothing_that_is_wrong(cli, flags):
    write_harmful()
    assert "secret" not in cli("init", "v.csv", *flags, code=2).output
    assert not PROJECT.exists()


HAND_WRITTEN = """\
# top
a:   # on a
    b: {c: 'x # y', d: "1"}  # on b
    # before c
    c:
      - p  # on p
      - q
    d: |
      text
# last
b: old  # on old
"""
VALUES = st.recursive(
    st.sampled_from(["yes", "1", "a: b", "#", "é", "two\nlines", "", True, 2, ["p", "q"]]),
    lambda inner: st.dictionaries(st.sampled_from("abcde"), inner, min_size=1),
    max_leaves=6,
)


@given(st.dictionaries(st.sampled_from("abc"), VALUES, min_size=1), st.sampled_from(["\n", "\r\n"]))
def test_an_edit_keeps_every_comment(tmp_path_factory, changes, newline):
    path = tmp_path_factory.mktemp("yaml") / "p.yaml"
    path.write_bytes(HAND_WRITTEN.replace("\n", newline).encode())
    old = yaml.safe_load(HAND_WRITTEN)
    update_yaml(path, old, old | changes)
    text = path.read_bytes().decode()
    assert yaml.safe_load(text) == old | changes
    for comment in ("top", "on a", "on b", "before c", "on p", "last", "on old"):
        assert f"# {comment}{newline}" in text
