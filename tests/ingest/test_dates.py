"""Dates, timestamps and release names become periods."""

from datetime import date, datetime
from pathlib import Path

import pandas as pd
import pytest

from judgecal.ingest.periods import (
    group_periods,
    in_order_of_appearance,
    period_cells,
    period_from_path,
)
from judgecal.ingest.roles import find_column
from judgecal.ingest.tables import read_table
from judgecal.messages import InputError

LATE = pd.to_datetime(["2027-01-04 23:30", "2027-01-13 00:10"])


def table_of(cells):
    return read_table(pd.DataFrame({"task": range(len(cells)), "Sent At": cells}), "outputs")


def periods(cells, every=None):
    table = table_of(cells)
    coded = period_cells(table, find_column(table, "sent_at"))
    return group_periods(in_order_of_appearance(coded), every, "the column")


@pytest.mark.parametrize(
    "cells",
    [
        LATE,
        LATE.tz_localize("UTC").tz_convert("Asia/Tokyo"),
        pd.Categorical(["2027-01-04", "2027-01-13"]),
        [date(2027, 1, 4), date(2027, 1, 13)],
        [datetime(2027, 1, 4, 5), "13/1/2027"],
        [datetime(2027, 1, 4, 5), 46400],
        ["2027-01-04T23:30:00", "2027-01-13 00:10:00.123"],
        ["2027-01-05T01:30:00+02:00", "2027-01-12T23:10:00-0500"],
        ["2027-01-05T01:30:00+02:00", "2027-01-13 23:10"],
        ["2027-01-03 20:00:00 PST", "2027-01-13 23:10:00 UTC"],
        ["1/3/2027 11:30 PM -05:00", "1/13/2027 12:10 AM"],
        ["4/1/2027", "13/1/27"],
        ["04.01.2027 08:00", "13.01.27"],
        ["4-Jan-27", "Jan 13, 2027, 9:05 pm"],
        ["Monday, January 4th, 2027", "Wed, 13 Jan 2027 10:00:00 GMT"],
        [20270104, 20270113],
        ["20270104T101500Z", "20270113235959"],
        [46391.99, 46400],
        ["46391,5", "2027/1/13"],
        [1799105400, 1799799000],
        [1799105400123.0, 1799799000000.0],
        ["1799105400.5", "1799799000000"],
    ],
)
def test_every_spelling_gives_the_same_days(cells):
    assert periods(cells).names == ["2027-01-04", "2027-01-13"]


@pytest.mark.parametrize("spelling", ["%Y-%m-%dT%H:%M:%SZ", "%m/%d/%Y %I:%M:%S %p"])
def test_many_timestamps_have_few_names(spelling):
    table = table_of(pd.date_range("2027-01-04", periods=4320, freq="min").strftime(spelling))
    assert pd.Series(period_cells(table, "sent at").codes).value_counts().tolist() == [1440] * 3


def test_days_are_grouped():
    cells = ["2027-02-01", "2027-01-10", "2027-01-04"]
    assert periods(cells).weekend.tolist() == [False, True, False]
    weeks = periods(cells, "week")
    assert weeks.names == ["2027-01-04", "2027-02-01"]
    assert [weeks.number[cell] for cell in cells] == [1, 0, 0]
    assert periods(cells, "month").names == ["2027-01", "2027-02"]
    months = periods(["Feb 2027", "2027-01", "Mar-27"])
    assert (months.names, months.every) == (["2027-01", "2027-02", "2027-03"], "month")


@pytest.mark.parametrize(
    ("cells", "names"),
    [
        (["v1.10", "v1.9", "v1.9.1"], ["v1.9", "v1.9.1", "v1.10"]),
        (["1.10", "1.1", "1.9"], ["1.1", "1.9", "1.10"]),
        (["10.11.12", "10.10.12", "10.9.12"], ["10.9.12", "10.10.12", "10.11.12"]),
        (["2027.10", "2027.9"], ["2027.9", "2027.10"]),
        (["2027-2nd", "2027-1st"], ["2027-2nd", "2027-1st"]),
        (["Jan 28", "Jan 27"], ["Jan 27", "Jan 28"]),
        (["marketing-27", "today", "now"], ["marketing-27", "today", "now"]),
        ([10, 9], ["9", "10"]),
        (["oak", "elm 2", "oak", "elm 2 10:30"], ["oak", "elm 2", "elm 2 10:30"]),
    ],
)
def test_releases_are_put_in_order(cells, names):
    found = periods(cells)
    assert (found.names, found.every) == (names, None)


@pytest.mark.parametrize(
    ("cells", "every", "message"),
    [
        (["4/1/2027", "5/1/2027"], None, "'4/1/2027' could be 4 January 2027 or 1 April 2027"),
        (["4/1/2027 11:30 PM PST"], None, "could be 5 January 2027 or 2 April 2027"),
        (["13/1/2027", "1/14/2027"], None, "13 January 2027.*14 January 2027.*2027-01-04"),
        (["2027-01-04", "2027-01-05", "2027-02-30"], None, "'2027-02-30' is not a date"),
        (["2027-01-04", " "], None, "index 1: the column 'Sent At' is empty"),
        ([LATE[0], pd.NaT], None, "index 1: the column 'Sent At' is empty"),
        ([None, None], None, "index 0"),
        (["v1", "v2"], "week", "`every` groups dates"),
        (["2027-01"], "day", "whole month"),
        (["2027-01-04"], "year", "day, week and month"),
    ],
)
def test_what_is_unclear_is_refused(cells, every, message):
    with pytest.raises(InputError, match=message):
        periods(cells, every)


def test_the_first_period_from_a_date_or_a_release():
    days, releases = periods(["2027-01-04", "2027-02-08"]), periods(["v1", "v2"])
    assert [days.index_from(s) for s in ("2027-01-04T10:00", "5 Jan 2027", "2027-02")] == [0, 1, 1]
    assert periods(["2027-01", "2027-02"]).index_from("2027-02-01") == 1
    assert releases.index_from("v2") == 1
    for found, since in [(days, "2027-02-09"), (days, "v1"), (days, "1/2/27"), (releases, "v3")]:
        with pytest.raises(InputError, match="`since`"):
            found.index_from(since)


@pytest.mark.parametrize(
    ("path", "period"),
    [
        ("traffic/2027-01-04.parquet", "2027-01-04"),
        ("traffic/verdicts_20270104.csv.gz", "2027-01-04"),
        ("date=2027-01-04/part-0.parquet", "2027-01-04"),
        ("date=2027-01-04/region=eu/part-0.parquet", "2027-01-04"),
        ("year=2027/month=1/day=4/part-0.parquet", "2027-01-04"),
        ("release=v1.10/part-0.parquet", "v1.10"),
        ("2027-01-04/releases/v1.10.csv", "v1.10"),
    ],
)
def test_a_files_name_gives_its_period(path, period):
    assert period_from_path(Path(path)) == period


def test_a_missing_column_is_none():
    assert find_column(table_of(["v1"]), "date") is None
