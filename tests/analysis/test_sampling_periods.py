"""A sheet with a few rows for each period."""

from collections import Counter
from pathlib import Path

import pandas as pd
import pytest

import judgecal
from judgecal.ingest.tables import read_table
from judgecal.io.sheet_labels import as_label_table
from judgecal.io.sheets import PERIOD_COLUMN, decode_keys
from judgecal.labelling.screens import build_screens
from tests.helpers import checked, codes, words

DAYS = ["2027-01-13", "2027-01-14", "2027-01-18"]


def traffic(days=DAYS, n=20):
    """Each day has the same ids, with other texts and other verdicts."""
    rows = [
        (f"t{i}", day, f"Answer {i} on {day}", ["pass", "fail"][(i + k) % 2])
        for k, day in enumerate(days)
        for i in range(n)
    ]
    return pd.DataFrame(rows, columns=["task", "date", "output", "verdict"])


def keys(sheet):
    return decode_keys(read_table(sheet, "sheet"))


@pytest.mark.parametrize("id_name", ["task", "trace_id"])
def test_each_period_gets_the_budget(id_name):
    table = traffic(["13/1/2027 10:00", "14/1/2027 10:00", "18/1/2027 10:00"])
    sheet = judgecal.sample(table.rename(columns={"task": id_name}), budget=4, over="Date")
    drawn = Counter((key.period, key.stratum, key.stratum_size) for key in keys(sheet))
    assert drawn == {(day, 2 * i, 20): 4 for i, day in enumerate(DAYS)}
    assert not any(key.frames for key in keys(sheet))
    assert as_label_table(read_table(sheet, "sheet")).coded(PERIOD_COLUMN).names == DAYS
    assert checked(sheet.summary).n_tasks == 12


def test_a_weeks_rows_keep_their_days_and_their_texts():
    table = traffic()
    verdicts, outputs = table.drop(columns="output"), table.drop(columns="verdict")
    sheet = judgecal.sample(verdicts, outputs=outputs, budget=10, over="date", every="week")
    assert Counter(key.stratum_size for key in keys(sheet)) == {40: 10, 20: 10}
    assert list(sheet["output"]) == [f"Answer {k.task[1:]} on {k.period}" for k in keys(sheet)]


def test_outputs_with_no_dates_are_found_by_their_ids():
    table = traffic().assign(task=range(60))
    verdicts, outputs = table.drop(columns="output"), table[["task", "output"]]
    sheet = judgecal.sample(verdicts, outputs=outputs, budget=3, over="date")
    assert list(sheet["output"]) == [table["output"][int(key.task)] for key in keys(sheet)]


def test_the_scale_comes_from_all_periods():
    table = traffic(DAYS[:2], 10).assign(verdict=[1] * 10 + list(range(1, 11)))
    sheet = judgecal.sample(table, budget=2, over="date")
    assert [key.scale for key in keys(sheet)] == [[1, 10]] * 4


def test_an_audit_weighs_each_period_by_its_size():
    dates = [DAYS[0]] * 900 + [DAYS[1]] * 100
    table = pd.DataFrame({"task": range(1000), "date": dates, "verdict": "pass"})
    sheet = judgecal.sample(table, budget=40, over="date")
    sheet["label"] = ["pass" if day == DAYS[0] else "fail" for day in sheet["period"]]
    audit = judgecal.audit(table, sheet)
    assert "outside_frame" not in codes(audit)
    assert audit.judges[0].agents[0].corrected.value == pytest.approx(0.9, abs=0.005)


def test_a_daily_job_adds_only_the_new_days(cli):
    def save(day):
        Path(f"traffic/date={day}").mkdir(parents=True)
        traffic([day]).drop(columns="date").to_parquet(f"traffic/date={day}/part-0.parquet")

    command = ["sample", "traffic", "--over", "date", "--budget", 3, "-o", "sheet.csv"]
    save(DAYS[0])
    assert "judgecal monitor traffic sheet.csv --over date" in words(cli(*command).output)
    pd.read_csv("sheet.csv").assign(label="pass").to_csv("sheet.csv", index=False)
    before = Path("sheet.csv").read_bytes()
    assert "Nothing new" in cli(*command, "--add-to", "sheet.csv").output
    assert Path("sheet.csv").read_bytes() == before
    save(DAYS[1])
    save(DAYS[2])
    cli(*command, "--add-to", "sheet.csv")
    assert list(pd.read_csv("sheet.csv")["label"].notna()) == [True] * 3 + [False] * 6
    at_once = judgecal.sample("traffic", over="date", budget=3)
    assert keys("sheet.csv") == keys(at_once)
    assert "period_in_name" in codes(at_once.summary)
    assert {key.members[0][1] for key in keys(at_once)} == {"agent"}
    assert len({key.task for key in keys(at_once)}) > 3


def test_the_page_keeps_equal_ids_apart():
    sheet = judgecal.sample(traffic(n=1).assign(output="The same."), budget=1, over="date")
    assert len(build_screens(read_table(sheet, "sheet"))) == 3


def test_what_does_not_fit_is_refused():
    table = traffic(DAYS[:1])
    plain, by_day = judgecal.sample(table, budget=2), judgecal.sample(table, budget=2, over="date")
    for options, message in [
        ({"over": "when"}, "no column 'when'"),
        ({"every": "week"}, "goes with `over`"),
        ({"over": "date", "baseline": "a"}, "Leave out"),
        ({"over": "date", "earlier": plain}, "Leave out"),
        ({"over": "date", "add_to": plain}, "drawn without `over`"),
        ({"add_to": by_day}, "drawn for each period"),
    ]:
        with pytest.raises(judgecal.InputError, match=message):
            judgecal.sample(table, budget=2, **options)
