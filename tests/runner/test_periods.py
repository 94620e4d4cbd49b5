"""Each period asks the judge again, and only once."""

import pandas as pd
import pytest

import judgecal
from judgecal.ingest.tables import read_table
from tests.helpers import codes, outputs, run, run_own


@pytest.mark.parametrize("batch", [False, True])
def test_the_store_answers_only_for_the_same_period(server, protocol, batch):
    marks = set()
    for period, n_calls in [(None, 3), ("2027-01-04", 3), ("2027-01-04", 0), ("v2", 3), (None, 0)]:
        before = len(server.requests)
        verdicts = run(outputs(3), server.judge(protocol), period=period, batch=batch)
        assert len(server.requests) - before == n_calls
        assert list(verdicts.get("period", [None] * 3)) == [period] * 3
        marks |= set(verdicts["fingerprint"])
    assert len(marks) == 1


def test_a_function_is_asked_again_in_each_period():
    asked = []

    def judge(prompt):
        asked.append(prompt)
        return "pass"

    judge.version = "1"
    calls = [
        run(outputs(2), judge, period=period).summary.calls for period in (None, "a", "a", "b")
    ]
    assert (calls, len(asked)) == ([2, 2, 0, 2], 6)


def test_another_periods_table_is_not_replaced(server, cli):
    outputs(3).to_csv("o.csv", index=False)
    command = ["run", "o.csv", "--rubric", "helpfulness", "--judge", server.judge()]
    command += ["-o", "new/v.csv"]
    for _ in range(2):
        cli(*command, "--period", "2027-01-04")
    assert "not for the period" in cli(*command, "--period", "2027-01-05", code=2).output
    assert "would be lost" in cli(*command, code=2).output
    assert "--period is empty" in cli(*command, "--period", " ", code=2).output
    assert set(pd.read_csv("new/v.csv")["period"]) == {"2027-01-04"}


def test_the_period_is_no_field_and_no_grade():
    def judge(prompt):
        return '{"grade": "pass", "period": "past"}'

    table = outputs(4).drop(columns="agent").assign(period="old")
    options = {"prompt": "Grade {output}", "parse": "json:grade"}
    verdicts = run_own(table, judge, period="1", **options)
    assert (set(verdicts["period"]), set(verdicts["reply_period"])) == ({"1"}, {"past"})
    assert "not_copied" in codes(verdicts.summary)
    plain = pd.DataFrame({"id": range(4), "period": [0, 0, 1, 1], "score": [1, 0, 1, 1]})
    for each in (verdicts, plain):
        read = read_table(each, "verdicts")
        assert "period" in read
        assert "label" not in read
    assert judgecal.audit(verdicts).n_labelled == 0
