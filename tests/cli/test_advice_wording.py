"""Counts, questions and advice, as a new user reads them."""

import re
from pathlib import Path

import pandas as pd
import pytest

import judgecal
from tests.helpers import graded, words
from tests.ingest.grades import offered
from tests.platforms.test_platforms import annotation, given

TWO_JUDGES = {"verdict": ["small", "big"], "label": ["Marco"]}
GOOD_AND_BAD = {"pass": "good", "fail": "bad", "": ""}


def two_judges(*last_labels):
    grades = ["pass", "fail"] * 6
    labels = [*grades[: -len(last_labels)], *last_labels]
    table = pd.DataFrame({"id": range(12), "small": grades, "big": grades, "Marco": labels})
    return judgecal.source(table, TWO_JUDGES)


def test_a_label_beside_two_judges_is_counted_once():
    assert "the label '?', on 3 rows" in words(judgecal.audit(two_judges("?", "?", "?")))
    with pytest.raises(judgecal.InputError, match=r"\(2 rows\)"):
        judgecal.audit(two_judges("7", "7"))


def test_rows_that_share_a_dataframes_index_are_each_counted():
    table = graded(a={"pp": 6, "ff": 6})
    table.loc[:2, "label"] = "?"
    assert "on 3 rows" in words(judgecal.audit(table.set_axis([0] * 12)))


def test_no_command_is_offered_twice(cli):
    verdicts, labels = [True, False] * 20, ["ja", "nein", "", ""] * 10
    pd.DataFrame({"Nr": range(40), "auto_ok": verdicts, "geprüft": labels}).to_csv(
        "t.csv", index=False
    )
    commands = list(map(tuple, offered(cli, "t.csv")))
    assert len(set(commands)) == len(commands) > 2


def release():
    table = graded(old={"pp": 10, "ff": 30}, new={"pp": 35, "ff": 5})
    table["verdict"] = table["verdict"].map({"pass": 1, "fail": 0})
    table["label"] = table["label"].map(GOOD_AND_BAD)
    table.rename(columns={"verdict": "grader", "label": "human"}).to_csv("t.csv", index=False)


def test_only_a_question_about_a_table_mentions_init(cli):
    release()
    assert "judgecal init FILE" in cli("compare", "t.csv", code=2).stderr
    graded(x={"pp": 5, "ff": 5}, y={"pp": 5, "ff": 5}).to_csv("u.csv", index=False)
    question = cli("compare", "u.csv", code=2).stderr
    assert "--baseline" in question
    assert "init" not in question


def test_the_policy_that_compare_describes_reads_the_table(cli):
    release()
    flags = "--value", "bad=fail", "--value", "good=pass", "--baseline", "old"
    advice = words(cli("compare", "t.csv", *flags).stdout)
    [key] = re.findall("a policy that includes (.*) before the next", advice)
    rules = "baseline: old\ncandidate: new\nplanned: {tasks: 40}\nrules: {gap: {margin: 2%}}"
    Path("policy.yaml").write_text(f"{rules}\n{key}\n")
    record = words(cli("gate", "policy.yaml", "t.csv").stdout)
    assert "columns In t.csv" in record
    assert "left out no rows" in record


def test_the_status_and_the_advice_name_the_pass_mark():
    table = graded(a={"pp": 100, "ff": 100})
    table["verdict"] = table["verdict"].map({"pass": 9, "fail": 2})
    text = words(judgecal.audit(table, pass_at=7, scale="1-10"))
    assert "can be trusted here, with the pass mark at 7 or more." in text
    assert "Use the judge, with the pass mark at 7 or more." in text


def test_a_sheet_whose_new_rows_are_empty_is_to_be_finished(cli):
    table = graded(a={"pp": 62, "fp": 1, "pf": 8, "ff": 9, "p-": 280, "f-": 40})
    table.assign(output="Answer " + table["task"]).to_csv("t.csv", index=False)
    cli("sample", "t.csv", "--budget", 80, "--earlier", "t.csv", "-o", "sheet.csv")
    text = words(cli("audit", "t.csv", "sheet.csv").stdout)
    assert "not covered by any label" in text
    assert "Next Label the sheet to the end of look 2" in text


def test_a_log_without_labels_refuses_a_score_named_for_them():
    records = [annotation(i, "judge", i % 2) for i in range(8)]
    with pytest.raises(judgecal.InputError, match="no score 'nonsense'"):
        judgecal.audit(given(records, label="nonsense"))
    assert judgecal.audit(given(records, label="")).n_labelled == 0
