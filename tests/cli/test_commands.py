import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import judgecal
from judgecal.analysis.demo import simulated_tables
from judgecal.cli import main
from tests.helpers import assert_rate, checked, graded, words


@pytest.fixture
def table(cli):
    graded(a={"pp": 30, "pf": 5, "ff": 25}, b={"pp": 40, "ff": 20}).to_csv("t.csv", index=False)
    return "t.csv"


def test_json_on_standard_output_stands_alone(cli, table):
    result = cli("audit", table, "--json", "-", "--html", "r.html", "--disagreements", "d.csv")
    assert json.loads(result.stdout) == judgecal.audit(table).to_dict()
    assert "<svg" in Path("r.html").read_text(encoding="utf-8")
    assert len(pd.read_csv("d.csv")) == 5


def test_an_audit_calibrates_a_batch(cli, table):
    cli("audit", table, "--json", "audit.json")
    assert (
        "Assumes" in cli("correct", table, "--calibration", "audit.json", "--html", "r.html").stdout
    )


def test_correct(cli):
    assert "+6.0 points" in words(cli("correct", "--gap", "5.1%", "--s", 0.95, "--f", 0.10).stdout)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.csv"], "Cannot read missing.csv"),
        (["t.csv", "--agent", "c"], "There is no agent 'c'. Choose from 'a' and 'b'"),
        (["t.csv", "--confidence", "95"], "Did you mean 95%"),
        (["t.csv", "--json", "./t.csv"], "would be overwritten"),
        (["t.csv", "--html", "t.csv/r.html"], "Cannot write"),
    ],
)
def test_bad_input_exits_2_and_loses_nothing(cli, table, arguments, message):
    before = Path(table).read_bytes()
    result = cli("audit", *arguments, code=2)
    assert message in result.stderr
    assert not result.stdout
    assert Path(table).read_bytes() == before


def test_the_demo_shows_the_truth_and_leaves_files_to_imitate(cli):
    output = words(cli("demo").stdout)
    assert "simulated" in output
    assert "prefers whichever is shown first" in output
    assert "challenger − current is −8.0 points" in output
    assert "TILTED" in cli("audit", "judgecal-demo/verdicts.csv", "judgecal-demo/labels.csv").stdout
    assert Path("judgecal-demo/report.html").exists()
    checked(judgecal.demo())


def test_the_demo_keeps_a_users_edits(cli):
    Path("mine").mkdir()
    Path("mine/labels.csv").write_text("my labels")
    assert "Name another folder" in cli("demo", "mine", code=2).stderr
    assert Path("mine/labels.csv").read_text() == "my labels"


def test_the_demos_story_does_not_rest_on_its_seed():
    audits = [
        judgecal.audit(*[*simulated_tables(np.random.default_rng(i)).values()][:2])
        for i in range(20)
    ]
    told = [[judge.status for judge in audit.judges] == ["trusted", "tilted"] for audit in audits]
    assert_rate(np.mean(told), 20, at_least=0.9)


@pytest.mark.parametrize("command", main.commands)
def test_help_has_an_example(cli, command):
    assert f"  judgecal {command}" in cli(command, "--help").stdout.partition("Example")[2]


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "judgecal", "audit", "--help"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "click" in imported
    assert imported.isdisjoint({"pandas", "numpy", "scipy", "openai", "anthropic"})


def test_python_names_arguments_and_the_command_names_its_flags(cli):
    Path("t.csv").write_text("task,verdict\n1,4\n2,2\n")
    with pytest.raises(judgecal.InputError, match="`pass_at` is 9"):
        judgecal.audit("t.csv", pass_at=9)
    assert "--pass-at is 9" in cli("audit", "t.csv", "--pass-at", 9, code=2).stderr


@pytest.mark.parametrize("command", ["audit", "compare", "sample"])
def test_every_option_on_values_has_its_flag(command):
    flags = {parameter.name for parameter in main.commands[command].params}
    assert flags >= judgecal.ValueOptions.__annotations__.keys()
