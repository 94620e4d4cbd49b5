"""Suggested commands: placeholders in Python, and the user's files and flags in the command."""

import shlex
from pathlib import Path

import pandas as pd
import pytest

import judgecal
from judgecal.messages import Audience
from judgecal.report.next_steps import AUDIT, COMPARE, SAMPLE, FileRole, Invocation
from tests.helpers import graded

TABLE = graded(a={"pp": 20, "pf": 10, "ff": 30}, b={"pp": 50, "ff": 10})
VERDICTS = Path("my runs", "v.csv")


def filled(command, folders=True, options=None, **files):
    by_role = {FileRole[role.upper()]: paths for role, paths in files.items()}
    invocation = Invocation(files=by_role, options_for=lambda name: options or {})
    return str(invocation.fill(command, Audience(folders=folders)))


def suggested(text):
    return shlex.split(text.strip().splitlines()[-1])


def test_an_unknown_file_keeps_its_placeholder_and_an_absent_one_is_left_out():
    assert filled(AUDIT, verdicts=[VERDICTS]) == "judgecal audit 'my runs/v.csv' LABELS"
    assert filled(AUDIT, verdicts=[VERDICTS], labels=[]) == "judgecal audit 'my runs/v.csv'"
    assert filled(SAMPLE, outputs=[]) == "judgecal sample VERDICTS --budget 200 -o sheet.csv"


def test_only_an_audit_gets_several_files_of_verdicts():
    both = [Path("v1.csv"), Path("v2.csv")]
    assert filled(AUDIT, verdicts=both) == "judgecal audit v1.csv v2.csv LABELS"
    assert filled(COMPARE, verdicts=both) == "judgecal compare VERDICTS LABELS"


def test_typed_options_are_repeated_without_folders_and_never_override_the_suggestion():
    typed = {"--split": "tune", "--by-row": True, "--earlier": (Path("a/x.csv"), Path("b/y.csv"))}
    command = AUDIT.with_options({"--split": "holdout"})
    assert filled(command, folders=False, options=typed, verdicts=[VERDICTS], labels=[]) == (
        "judgecal audit v.csv --split holdout --by-row --earlier x.csv --earlier y.csv"
    )


@pytest.mark.parametrize("name", ["LABELS", "VERDICTS", "it's `sheet`"])
def test_an_agents_name_is_never_taken_for_a_placeholder_or_an_option(cli, name):
    table = TABLE.replace({"agent": {"a": name}}).assign(verdict=TABLE["label"])
    table.to_csv("t.csv", index=False)
    shown = cli("audit", "t.csv").stdout
    assert f"b is better than {name}," in shown
    audit = judgecal.audit(table)
    agents = ["--baseline", name, "--candidate", "b"]
    assert suggested(shown) == ["judgecal", "compare", "t.csv", *agents]
    assert repr(audit).endswith(f"judgecal.compare(verdicts, baseline={name!r}, candidate='b')")


def test_a_suggestion_repeats_how_to_read_the_file_and_not_what_to_write(cli):
    both = pd.concat([TABLE.assign(criterion=name) for name in "xy"])
    both.rename(columns={"label": "mine"}).to_csv("t.csv", index=False)
    written = ["--disagreements", "d.csv", "--json", "a.json", "--force"]
    command = suggested(cli("audit", "t.csv", "--column", "label=mine", *written).stdout)
    assert command == ["judgecal", "audit", "t.csv", "--criterion", "x", "--column", "label=mine"]
    cli(*command[1:])


def test_the_suggested_baseline_is_the_first_in_the_file_unless_one_is_given():
    table = graded(old={"pp": 300, "ff": 200}, new={"pp": 200, "ff": 300})
    pairs = pd.DataFrame({"task": range(400), "agent_a": "old", "agent_b": "new"})
    pairs["verdict"] = pairs["label"] = ["a", "b"] * 200
    for each in (table, pairs):
        assert repr(judgecal.audit(each)).endswith("baseline='old', candidate='new')")
    assert repr(judgecal.audit(table, baseline="new")).endswith("baseline='new', candidate='old')")
