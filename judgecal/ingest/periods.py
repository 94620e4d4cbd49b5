"""Time as a column: the period of each row, which is a day, a week, a month or a release.

A table's dates or releases go into `PERIOD_COLUMN` before its other columns get their roles, so
that a release is not mistaken for an agent, or a day for a score. They come from a column, or else
from the file's name. `group_periods` then groups the distinct cells and puts them in order.
"""

import re
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import date, timedelta
from pathlib import Path
from typing import Literal, get_args

import numpy as np
import pandas as pd
import pyarrow as pa

from judgecal.checks import check_choice
from judgecal.ingest.dates import (
    USE_ISO_DATES,
    CalendarDate,
    date_candidates,
    parse_dates,
    strip_times,
)
from judgecal.ingest.roles import find_column, with_columns_notice
from judgecal.ingest.tables import (
    TableSource,
    combine_files,
    concat_files,
    map_table,
    read_parts,
    read_table,
)
from judgecal.io.column_names import normalise_header
from judgecal.io.formats import TABLE_SUFFIXES, list_files
from judgecal.io.journal import companion_files, is_journal
from judgecal.io.sheets import PERIOD_COLUMN, is_sheet
from judgecal.io.sources import Source, as_source
from judgecal.io.table import CodedColumn, Table
from judgecal.messages import InputError, Message, file_name, listing, quoted
from judgecal.stats.arrays import Bools

Every = Literal["day", "week", "month"]

PERIOD_ALIASES = (
    *("period", "date", "day", "timestamp", "graded_at", "created_at"),
    *("week", "month", "release"),
)
DATE_IN_NAME = re.compile(r"(?<!\d)20\d\d([-_.]?)\d\d\1\d\d(?!\d)|(?<!\d)20\d\d-\d\d(?![-\d])")
DATE_IN_FOLDERS = re.compile(r"/(?:year=)?(20\d\d)/(?:month=)?(\d\d?)/(?:day=)?(\d\d?)(?=/|$)")
VERSION_NUMBER = re.compile(r"\d+(\.\d+)*")
SATURDAY = 5
N_READING_THREADS = 2
N_FILES_AHEAD = 3


# Grouping and ordering


@dataclass(frozen=True, eq=False)
class Periods:
    """The periods that occur, in order of time.

    Attributes:
        names: A day's date, a week's Monday, a month as 2027-01, or a release's name.
        number: For each cell, the position of its period in `names`.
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
                    "`since` is {since}, which is no release. Give one of {releases}.",
                    since=quoted(since),
                    releases=listing(map(quoted, self.names), 12),
                )
            return self.names.index(since)
        [cell] = strip_times(pd.Series([since])).cast(pa.string()).to_pylist()
        dates = parse_dates([cell], Message("`since`"))
        if dates is None:
            raise InputError(
                "`since` is {since}. Give a date, such as {example}.",
                since=quoted(since),
                example=self.names[-1],
            )
        starts = [f"{name}-01" if self.every == "month" else name for name in self.names]
        first = bisect_left(starts, dates[cell].day.isoformat())
        if first == len(starts):
            raise InputError(
                "`since` is {since}, and the last {every} starts on {start}. Give that date or an "
                "earlier one.",
                since=quoted(since),
                every=self.every,
                start=starts[-1],
            )
        return first


def group_periods(cells: Sequence[str], every: Every | None, where: str) -> Periods:
    """Group and order distinct cells, which are given in the order of their first appearance.

    Args:
        where: The cells' place, for an error.
    """
    check_choice(every, "`every`", get_args(Every))
    dates = parse_dates(cells, where)
    if dates is None:
        return _releases(cells, every, where)
    months = [cell for cell in cells if dates[cell].is_month]
    if months and every in ("day", "week"):
        raise InputError(
            "In {where}, {cell} is a whole month, which has no {every}. {fix} Or leave out "
            "`every`.",
            where=where,
            cell=quoted(months[0]),
            every=every,
            fix=USE_ISO_DATES,
        )
    every = every or ("month" if months else "day")
    start_of_cell = {cell: _period_start(dates[cell].day, every) for cell in cells}
    starts = sorted(set(start_of_cell.values()))
    position = {start: i for i, start in enumerate(starts)}
    return Periods(
        names=[start.iso for start in starts],
        number={cell: position[start] for cell, start in start_of_cell.items()},
        every=every,
        weekend=np.array([every == "day" and s.day.weekday() >= SATURDAY for s in starts], bool),
    )


def _period_start(day: date, every: Every) -> CalendarDate:
    if every == "month":
        return CalendarDate(day.replace(day=1), is_month=True)
    return CalendarDate(day - timedelta(day.weekday()) if every == "week" else day)


def _releases(cells: Sequence[str], every: Every | None, where: str) -> Periods:
    """Releases go by version if only their numbers differ, and otherwise by first appearance."""
    names = list(dict.fromkeys(cells))
    if every is not None:
        name = next(name for name, each in date_candidates(names).items() if not each.is_date)
        raise InputError(
            "`every` groups dates, and {where} holds names such as {name}. Leave it out.",
            where=where,
            name=quoted(name),
        )
    if len({VERSION_NUMBER.sub("0", name) for name in names}) == 1:
        names.sort(key=lambda name: [int(number) for number in re.findall(r"\d+", name)])
    number = {name: i for i, name in enumerate(names)}
    return Periods(names, number, None, np.zeros(len(names), bool))


def in_order_of_appearance(cells: CodedColumn) -> list[str]:
    """A column's distinct cells, as `group_periods` takes them."""
    return [cells.names[code] for code in pd.unique(cells.codes)]


# Reading tables that have periods


def read_table_with_periods(given: TableSource, over: str | None, what: str) -> Table:
    """Like `read_table`, with each row's date in ISO form, or its release, in `PERIOD_COLUMN`.

    The table lacks that column if nothing gives the periods, or if it is a sheet, whose keys do.

    Args:
        over: The column of dates or releases. By default one with a usual name is taken, and
            ignored if it cannot be read.
    """
    columns = [over] if over else PERIOD_ALIASES
    named_releases = bool(over) and what != "labels"
    try:
        files = list(read_dated_tables(given, what, columns, named_releases=named_releases))
    except InputError:
        if over:
            raise
        return read_table(given, what)
    if len(files) == 1 and (PERIOD_COLUMN not in files[0] or is_sheet(files[0])):
        return files[0].without_columns(PERIOD_COLUMN)
    if not files or any(PERIOD_COLUMN not in table or is_sheet(table) for table in files):
        return read_table(given, what)
    return _with_iso_dates(concat_files(files), over)


def read_dated_tables(
    given: TableSource, what: str, columns: Sequence[str], *, named_releases: bool = False
) -> Iterator[Table]:
    """Each file of a source in turn, with `PERIOD_COLUMN` if it has periods.

    Only a few files are held in memory at once. Ids may repeat from one period to the next.

    Args:
        columns: The names that the column of periods may have. Without one, a date in the file's
            name counts.
        named_releases: In a folder, take any other file name for the name of a release.
    """
    given = given.frame if isinstance(given, Table) else given
    source = as_source(given)
    if isinstance(source.data, pd.DataFrame):
        [table] = read_parts(source, what)
        if not isinstance(table, Table):
            table = combine_files(table.name, [table], source, what)
            source = _source_of_log(table)
        yield _map_with_periods(table, source, what, columns)
        return
    files = list_files(Path(source.data))[0] or [Path(source.data)]
    is_folder = len(files) > 1

    def read(path: Path) -> Table | None:
        if is_folder and is_journal(path) and set(companion_files(path)) & set(files):
            return None  # It is read with its sheet.
        file_source = replace(source, data=path)
        [part] = read_parts(file_source, what)
        if not isinstance(part, Table):
            part = combine_files(file_name(path), [part], source, what)
            file_source = _source_of_log(part)
        if is_folder and not len(part):
            return None  # A day with no traffic.
        table = _map_with_periods(part, file_source, what, columns)
        if PERIOD_COLUMN in table:
            return table
        period = period_from_path(path)
        if not (named_releases and is_folder) and not date_candidates([period])[period].is_date:
            return table
        table = with_periods(table, CodedColumn.constant(period, len(table)))
        if named_releases:
            message = Message(
                "A file with no column {column} takes its period from its name.",
                column=quoted(columns[0]),
            )
            return table.with_notice("period_in_name", message)
        return table

    yield from (table for table in _read_ahead(read, files) if table is not None)


def _source_of_log(table: Table) -> Source:
    """A log's judge is named for its score, and so could pass for a grade."""
    return Source(table.frame, {"judge": ("judge",)} if "judge" in table else {})


def _read_ahead(read: Callable[[Path], Table | None], files: list[Path]) -> Iterator[Table | None]:
    """Each file in turn, while the next few are being read."""
    with ThreadPoolExecutor(N_READING_THREADS) as pool:
        pending = deque(pool.submit(read, path) for path in files[:N_FILES_AHEAD])
        for path in files[N_FILES_AHEAD:]:
            pending.append(pool.submit(read, path))
            yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _map_with_periods(table: Table, source: Source, what: str, columns: Sequence[str]) -> Table:
    """Give the column of periods its role, if there is one, and then the other columns theirs."""
    if table.columns:
        table = normalise_header(table)
    column = next(filter(None, (find_column(table, name) for name in columns)), None)
    if column and not table.all_start_alphanumeric(column):
        table = table.without_empty_rows()
    if column is None or not len(table) or is_sheet(table):
        return map_table(table, source, "labels" if is_sheet(table) else what)

    [original_name] = table.original_names_of([column])
    periods = period_cells(table, column)
    frame = table.frame.drop(columns=column)
    rest = table.replace(
        frame=frame if frame.index.is_unique else frame.reset_index(drop=True),
        original_names={key: name for key, name in table.original_names.items() if key != column},
    )
    filled = rest.without_empty_rows() if rest.columns else rest
    if len(filled) < len(rest):  # A row with nothing but a date is empty too.
        periods = periods.take(rest.frame.index.get_indexer(filled.frame.index))
    key = _key_within_period(filled, periods, source, what)
    keyed = replace(source, columns={**key, **source.columns})
    mapped = map_table(with_periods(filled, periods), keyed, what)
    clauses = [f"{role} is {quoted(name)}" for role, (name,) in key.items() if name != role]
    mapped = with_columns_notice(mapped, clauses)
    return mapped.replace(original_names={**mapped.original_names, PERIOD_COLUMN: original_name})


def _key_within_period(
    table: Table, periods: CodedColumn, source: Source, what: str
) -> dict[str, tuple[str]]:
    """The unstated ids that identify the rows of the largest period. They may repeat in others."""
    has_task = "task" in source.columns or "task" in table
    if what == "outputs" or len(periods.names) == 1 or has_task or not len(table):
        return {}
    largest = table.take(periods.codes == np.bincount(periods.codes).argmax())
    names = map_table(largest, source, what).original_names
    roles = [role for role in ("task", "cluster") if role not in source.columns]
    return {role: (names[role],) for role in roles if role in names}


def with_periods(table: Table, periods: CodedColumn) -> Table:
    """The table with these cells as its `PERIOD_COLUMN`."""
    return table.with_columns({PERIOD_COLUMN: pd.Categorical(periods.names).take(periods.codes)})


def _with_iso_dates(table: Table, over: str | None) -> Table:
    cells = table.coded(PERIOD_COLUMN)
    try:
        dates = parse_dates(in_order_of_appearance(cells), describe_period_column(table, over))
    except InputError:
        if over:
            raise
        return table
    if dates is None:
        return table
    names, codes = np.unique([dates[cell].iso for cell in cells.names], return_inverse=True)
    return with_periods(table, CodedColumn(codes[cells.codes], names.tolist()))


def period_cells(table: Table, column: str) -> CodedColumn:
    """Each row's cell without its time of day. None may be empty."""
    days = strip_times(table.frame[column]).dictionary_encode(null_encoding="encode")
    texts = pd.DataFrame({"text": days.dictionary.cast(pa.string()).to_pylist()}, dtype=object)
    cells = Table(table.name, texts).coded("text").take(days.indices.to_numpy().astype(np.intp))
    if cells.blank.any():
        raise InputError(
            "{place}: the column {column} is empty. Fill it in on every row.",
            place=table.location(int(cells.blank.argmax())),
            column=quoted(table.original_names_of([column])[0]),
        )
    return cells


def period_from_path(path: Path) -> str:
    """The period that a file's name or its folders give: a date, or else a release's name."""
    while path.suffix.lower() in TABLE_SUFFIXES:
        path = path.with_suffix("")
    folders = [part for part in path.parent.parts[::-1] if "=" in part or part == path.parent.name]
    nested = ["-".join(parts) for parts in DATE_IN_FOLDERS.findall(f"/{path.as_posix()}")]
    texts = [
        path.name,
        *(match[0] for match in DATE_IN_NAME.finditer(path.name)),
        *nested[-1:],
        *(folder.rpartition("=")[2] for folder in folders),
    ]
    for text, candidates in date_candidates(texts).items():
        if candidates.is_date:
            return candidates.iso or text
    name = path.parent.name if "=" in path.parent.name else path.name
    return name.rpartition("=")[2]


def require_periods(table: Table, over: str) -> CodedColumn:
    """The periods of a table that must have them."""
    if PERIOD_COLUMN not in table:
        raise InputError(
            "{table} has no column {over}. Its columns are {columns}. Name the one with the dates "
            "or releases in `over`.",
            table=table.name,
            over=quoted(over),
            columns=table.column_list,
        )
    return table.coded(PERIOD_COLUMN)


def describe_period_column(table: Table, over: str | None) -> Message:
    """Where the periods are, for a message."""
    if over:
        return Message("the column {over} of {table}", over=quoted(over), table=table.name)
    return Message("the dates of {table}", table=table.name)
