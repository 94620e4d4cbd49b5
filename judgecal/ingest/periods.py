"""The period of each row: a day, a week, a month or a release."""

import re
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import date, timedelta
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import numpy as np
import pandas as pd
import pyarrow as pa

from judgecal.checks import one_of
from judgecal.data.table_rows import concat_files
from judgecal.ingest.dates import (
    NEXT_STEP,
    CalendarDate,
    date_candidates,
    normalise_date,
    parse_dates,
    strip_times,
)
from judgecal.ingest.roles import normalise_header
from judgecal.ingest.tables import (
    TABLE_SUFFIXES,
    TableSource,
    combine_files,
    list_files,
    read_files,
    read_table,
)
from judgecal.io.column_names import normalise_name
from judgecal.io.journal import companion_files, is_journal
from judgecal.io.sheets import PERIOD_COLUMN, is_sheet
from judgecal.io.sources import Source
from judgecal.io.table import CodedColumn, Table
from judgecal.messages import InputError, Notice, listing, quoted
from judgecal.stats.arrays import Bools

# merged from data.periods: The period of each row: a day, a week, a month or a release.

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


# merged from data.period_tables: Read a table, or a folder of them, whose ids may repeat from one period to the next.

AT_ONCE, AHEAD = 2, 3
"""So many files are read at once, and so many held at most."""
USUAL_NAMES = ("period", "date", "day", "timestamp", "created_at", "week", "month", "release")


class DatedTable(NamedTuple):
    """A table, and the date or release of each row if it has any."""

    table: Table
    days: CodedColumn | None

    def with_days(self, rows: Bools | None = None) -> Table:
        """Some of the rows, or all, with their days in the column `PERIOD`."""
        days = self.days or CodedColumn.constant("", len(self.table))
        table = self.table
        if rows is not None:
            table, days = table.take(rows), days.take(rows)
        column = pd.Categorical(days.names).take(days.codes)
        return replace(table, frame=table.frame.assign(**{PERIOD_COLUMN: column}))

    def required(self, over: str) -> CodedColumn:
        """The days of a table that must have them."""
        return self.days or require_periods(self.table, over)


def read_dated_tables(
    given: TableSource, what: str, columns: Sequence[str], *, any_name: bool = False
) -> Iterator[DatedTable]:
    """Each file by itself. Its days are in the first of these columns, or else in its name.

    That must be a date, unless `any_name` in a folder may be a release's.
    """
    given = given.frame if isinstance(given, Table) else given
    source = given if isinstance(given, Source) else Source(given)
    if isinstance(source.data, pd.DataFrame):
        yield _dated(Table(f"the {what} DataFrame", source.data, "index"), source, what, columns)
        return
    files = list_files(Path(source.data))[0] or [Path(source.data)]
    is_one_of_many = len(files) > 1

    def read(path: Path) -> DatedTable | None:
        if is_one_of_many and is_journal(path) and set(companion_files(path)) & set(files):
            return None  # It is read with its sheet.
        [part], how = read_files([path], source, what), source
        if not isinstance(part, Table):
            part, how = combine_files(str(path), [part], source, what), Source(source.data)
        if is_one_of_many and not len(part):
            return None  # A day with no traffic.
        table, days = _dated(part, how, what, columns)
        name = period_from_path(path)
        if days is None and (any(date_candidates(name)) or (any_name and is_one_of_many)):
            days = CodedColumn.constant(name, len(table))
            table = _with_notice_of_name(table, columns[0]) if any_name else table
        return DatedTable(table, days)

    yield from filter(None, _read_ahead(read, files))


def _read_ahead(
    read: Callable[[Path], DatedTable | None], files: list[Path]
) -> Iterator[DatedTable | None]:
    """Each file in turn, while the next few are being read."""
    with ThreadPoolExecutor(AT_ONCE) as pool:
        ahead = deque(pool.submit(read, path) for path in files[:AHEAD])
        for path in files[AHEAD:]:
            ahead.append(pool.submit(read, path))
            yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()


def _with_notice_of_name(table: Table, column: str) -> Table:
    message = f"A file with no column {quoted(column)} takes its period from its name."
    return replace(table, notices=(*table.notices, Notice("period_in_name", message)))


def _dated(raw: Table, source: Source, what: str, columns: Sequence[str]) -> DatedTable:
    """The column is taken out first, or a release might pass for an agent and a day for a score."""
    raw = normalise_header(raw) if raw.columns else raw
    column = next(filter(None, (find_period_column(raw, name) for name in columns)), None)
    raw = raw.without_empty_rows() if column and not raw.all_start_alphanumeric(column) else raw
    if column is None or not len(raw) or is_sheet(raw):
        return DatedTable(
            combine_files(raw.name, [raw], source, "labels" if is_sheet(raw) else what), None
        )
    days = period_cells(raw, column)
    spelled = {key: name for key, name in raw.original_names.items() if key != column}
    frame = raw.frame.drop(columns=column)
    frame = frame if frame.index.is_unique else frame.reset_index(drop=True)
    rest = replace(raw, frame=frame, original_names=spelled)
    table = combine_files(raw.name, [rest], _with_key(rest, days, source, what), what)
    table = replace(
        table,
        original_names={**table.original_names, PERIOD_COLUMN: raw.original_names_of([column])[0]},
    )
    if not table.frame.index.equals(frame.index):
        days = days.take(frame.index.get_indexer(table.frame.index))
    return DatedTable(table, days)


def _with_key(table: Table, days: CodedColumn, source: Source, what: str) -> Source:
    """The source, naming the ids that tell the rows of the largest period apart."""
    if what == "outputs" or len(days.names) == 1 or "task" in source.columns or "task" in table:
        return source
    largest = table.take(days.codes == np.bincount(days.codes).argmax())
    spelled = combine_files(table.name, [largest], source, what).original_names
    found = {role: (spelled[role],) for role in ("task", "cluster") if role in spelled}
    return replace(source, columns={**found, **source.columns})


def read_table_with_periods(given: TableSource, over: str | None, what: str) -> Table:
    """One table, with each row's date in ISO form, or its release, in the column `PERIOD`.

    Without `over`, a column with a usual name is taken. If nothing gives the periods, or a sheet's
    keys do, the table has no `PERIOD`.
    """
    columns = [over] if over else USUAL_NAMES
    any_name = bool(over) and what != "labels"
    try:
        files = list(read_dated_tables(given, what, columns, any_name=any_name))
    except InputError:
        if over:
            raise
        files = []  # A column that the user did not name stops nothing.
    if len(files) == 1 and (files[0].days is None or is_sheet(files[0].table)):
        return files[0].table
    if not files or any(days is None or is_sheet(table) for table, days in files):
        return read_table(given, what)
    return _in_iso(concat_files([each.with_days() for each in files]), over)


def require_periods(table: Table, over: str) -> CodedColumn:
    """The periods of a table from `read_over`, which must have them."""
    if PERIOD_COLUMN not in table:
        raise InputError(
            f"{table.name} has no column {quoted(over)}. Its columns are {table.column_list}. "
            "Name the one with the dates or releases in `over`."
        )
    return table.coded(PERIOD_COLUMN)


def describe_period_column(table: Table, over: str | None) -> str:
    """Where the periods are, for a message."""
    return f"the column {quoted(over)} of {table.name}" if over else f"the dates of {table.name}"


def _in_iso(table: Table, over: str | None) -> Table:
    if PERIOD_COLUMN not in table:
        return table
    cells = table.coded(PERIOD_COLUMN)
    try:
        dates = parse_dates(in_order_of_appearance(cells), describe_period_column(table, over))
    except InputError:
        if over:
            raise
        return table  # A column that the user did not name stops nothing.
    if dates is None:
        return table
    names, codes = np.unique([dates[name].iso for name in cells.names], return_inverse=True)
    return DatedTable(table, CodedColumn(codes[cells.codes], names.tolist())).with_days()
