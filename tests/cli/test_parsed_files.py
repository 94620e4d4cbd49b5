"""A command knows its files from its parsed arguments."""

from pathlib import Path

import pandas as pd
import pytest


@pytest.fixture(autouse=True)
def tables():
    Path("sub/days").mkdir(parents=True)
    rows = [
        {"task": task, "agent": agent, "output": f"{agent} {task}", "verdict": task % 2}
        for task in range(40)
        for agent in ("old", "new")
    ]
    for name in ("v.csv", "sub/texts.csv", "sub/days/1.csv"):
        pd.DataFrame(rows).to_csv(name, index=False)


@pytest.mark.parametrize("tables_given", [["sub/days"], ["v.csv", "--outputs=sub/texts.csv"]])
def test_facts_about_a_folder_or_a_flags_table_are_not_missed(cli, tables_given):
    facts = "{days: {higher_is: worse}, texts.csv: {encoding: cp1251}}"
    Path("sub/judgecal.yaml").write_text(f"version: 1\ntables: {facts}")
    assert "Add --project sub/judgecal.yaml" in cli("audit", *tables_given, code=2).stderr


def test_a_word_that_is_no_table_brings_in_no_project(cli):
    Path("sub/judgecal.yaml").write_text("version: 1\ntables: {texts.csv: {higher_is: worse}}")
    cli("audit", "v.csv", "--disagreements", "sub/texts.csv", "--force")


def test_a_refusal_names_all_that_force_would_replace(cli):
    names = ("a.json", "a.html", "tasks.csv")
    for name in names:
        Path(name).write_text("mine")
    flags = ("--json", "a.json", "--html", "a.html", "--tasks", "tasks.csv")
    refusal = cli("compare", "v.csv", *flags, code=2).stderr
    assert all(f"{name} holds" in refusal for name in names)
    refusal = cli("import", "v.csv", "-o", "tasks.csv", "--json", "a.json", code=2).stderr
    assert "That also applies to tasks.csv." in refusal


def test_a_known_policy_is_suggested_by_name(cli):
    flags = ("--budget", "40", "--looks", "2", "-o", "s.csv", "--then", "gate rules.yaml")
    assert "--until rules.yaml --verdicts v.csv" in cli("sample", "v.csv", *flags).stdout
