"""The period of each row: a day, a week, a month or a release."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Literal, get_args

import numpy as np
import pandas as pd
import pyarrow as pa

from judgecal.checks import one_of
from judgecal.data.dates import NEXT_STEP, CalendarDate, normalise_date, parse_dates, date_candidates
from judgecal.data.timestamps import strip_times
from judgecal.io.hints import normalise_name
from judgecal.io.read import TABLE_SUFFIXES
from judgecal.io.table import CodedColumn, Table
from judgecal.messages import InputError, listing, quoted
from judgecal.stats.arrays import Bools

Every = Literal["day", "week", "month"]
SATURDAY = 5
DIGITS = re.compile(r"\d+")
DATE_IN_NAME = re.compile(r"(?<!\d)20\d\d([-_.]?)\d\d\1\d\d(?!\d)|(?<!\d)20\d\d-\d\d(?![-\d])")
DATE_IN_FOLDERS = re.compile(r"/(?:year=)?(20\d\d)/(?:month=)?(\d\d?)/(?:day=)?(\d\d?)(?=/|$)")


@dataclass(frozen=True, eq=False)
class Periods:
    """The periods that occur, in order of time.

    Attributes:
        names: A day's date, a week's Monday, a month as 2027-01, or a release's name.
        number: For each cell, its position in `names`.
        every: How dates were grouped, or `None` for releases.
        weekend: Which periods are a Saturday or a Sunday.
    """

    names: list[str]
    number: dict[str, int]
    every: Every | None
    weekend: Bools

    def index_from(self, since: str) -> int:
        """The position of a release, or of the first period that starts on or after a date."""
        since = since.strip()
        if self.every is None:
            if since not in self.names:
                raise InputError(
                    f"`since` is {quoted(since)}, which is no release. Give one of "
                    f"{listing(map(quoted, self.names), 12)}."
                )
            return self.names.index(since)
        [cell] = strip_times(pd.Series([since])).cast(pa.string()).to_pylist()
        dates = parse_dates([cell], "`since`")
        if dates is None:
            raise InputError(f"`since` is {quoted(since)}. Give a date, such as {self.names[-1]}.")
        starts = [f"{name}-01" if self.every == "month" else name for name in self.names]
        first = bisect_left(starts, dates[cell].day.isoformat())
        if first == len(starts):
            raise InputError(
                f"`since` is {quoted(since)}, and the last {self.every} starts on {starts[-1]}. "
                "Give that date or an earlier one."
            )
        return first


def find_period_column(table: Table, over: str) -> str | None:
    """The table's key for the column that the user named, in any case or spacing."""
    as_spelled = [key for key in table.columns if key in table.original_names]
    names = [*zip(table.original_names_of(as_spelled), as_spelled, strict=True)]
    names += [(key, key) for key in table.columns]
    return next((key for name, key in names if normalise_name(name) == normalise_name(over)), None)


def period_cells(table: Table, column: str) -> CodedColumn:
    """Each row's cell without its time of day. A time with a zone or an offset goes by UTC."""
    days = strip_times(table.frame[column]).dictionary_encode(null_encoding="encode")
    texts = pd.DataFrame({"text": days.dictionary.cast(pa.string()).to_pylist()}, dtype=object)
    cells = Table(table.name, texts).coded("text").take(days.indices.to_numpy().astype(np.intp))
    if cells.blank.any():
        raise InputError(
            f"{table.location(int(cells.blank.argmax()))}: the column "
            f"{quoted(table.original_names_of([column])[0])} is empty. Fill it in on every row."
        )
    return cells


def in_order_of_appearance(cells: CodedColumn) -> list[str]:
    """A column's distinct names, as `periods_of` takes them."""
    return [cells.names[code] for code in pd.unique(cells.codes)]


def period_from_path(path: Path) -> str:
    """The period that a file's name or its folders give: a date, or else a release's name."""
    while path.suffix.lower() in TABLE_SUFFIXES:
        path = path.with_suffix("")
    folders = [part for part in path.parent.parts[::-1] if "=" in part or part == path.parent.name]
    in_folders = ["-".join(parts) for parts in DATE_IN_FOLDERS.findall(f"/{path.as_posix()}")]
    candidates = [
        path.name,
        *(match[0] for match in DATE_IN_NAME.finditer(path.name)),
        *in_folders[-1:],
        *(folder.rpartition("=")[2] for folder in folders),
    ]
    for candidate in candidates:
        if any(date_candidates(candidate)):
            return normalise_date(candidate)
    name = path.parent.name if "=" in path.parent.name else path.name
    return name.rpartition("=")[2]


def group_periods(cells: Sequence[str], every: Every | None, where: str) -> Periods:
    """Group and order the distinct `cells`, which come in the order of their first appearance."""
    one_of(every, "`every`", get_args(Every))
    dates = parse_dates(cells, where)
    if dates is None:
        return _releases(cells, every, where)
    months = [cell for cell in cells if dates[cell].is_month]
    if months and every in ("day", "week"):
        raise InputError(
            f"In {where}, {quoted(months[0])} is a whole month, which has no {every}. "
            f"{NEXT_STEP} Or leave out `every`."
        )
    every = every or ("month" if months else "day")
    starts = {cell: _period_of(dates[cell].day, every) for cell in cells}
    position = {start: i for i, start in enumerate(sorted(set(starts.values())))}
    weekend = [every == "day" and start.day.weekday() >= SATURDAY for start in position]
    number = {cell: position[start] for cell, start in starts.items()}
    return Periods([start.iso for start in position], number, every, np.array(weekend, bool))


def _period_of(day: date, every: Every) -> CalendarDate:
    if every == "month":
        return CalendarDate(day.replace(day=1), is_month=True)
    return CalendarDate(day - timedelta(day.weekday()) if every == "week" else day)


def _releases(cells: Sequence[str], every: Every | None, where: str) -> Periods:
    names = list(dict.fromkeys(cells))
    if every is not None:
        name = next(name for name in names if not any(date_candidates(name)))
        raise InputError(
            f"`every` groups dates, and {where} holds names such as {quoted(name)}. Leave it out."
        )
    if len({re.sub(r"\d+(\.\d+)*", "0", name) for name in names}) == 1:
        names.sort(key=lambda name: [int(number) for number in DIGITS.findall(name)])
    number = {name: i for i, name in enumerate(names)}
    return Periods(names, number, None, np.zeros(len(names), bool))
