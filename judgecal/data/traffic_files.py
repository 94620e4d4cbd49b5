"""Verdicts over time, read a file at a time and kept as three small numbers a row.

Traffic may be millions of rows, of which only a few differ in anything but their ids and texts. So
each row is kept as its day, its unit and its **kind**: the cells that give it a value. One row of
each kind, and the rows that have labels, go on to be read as any other table is.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from judgecal.data.earlier import answered_rows
from judgecal.data.periods import period_cells, period_column, period_in_name
from judgecal.io.journal import is_journal
from judgecal.io.journal_links import companions
from judgecal.io.read import TableSource, files_in, read_files, table_from
from judgecal.io.readings.keys import APART, is_unique
from judgecal.io.roles import usual_columns, with_plain_names
from judgecal.io.sheets import is_sheet
from judgecal.io.sources import Source
from judgecal.io.table import Coded, Table
from judgecal.messages import InputError, quoted
from judgecal.stats.arrays import Bools, distinct, one_of_each

DAY = "Day"
"""The column of each row's date or release. Users' columns are in lower case, so none clashes."""
OF_A_KIND = (
    *("criterion", "judge", "agent", "agent_a", "agent_b"),
    *("verdict", "order", "fingerprint", "unscored"),
)
OF_ONE_TASK = ("run", "repeat", "order", "annotator")
MANY_ROWS = 10_000
DIGITS = 4
"""Scores are rounded here, so that they too are of few kinds."""
Small = NDArray[np.int32]


class Dated(NamedTuple):
    """A table, and the date or release of each row if it has any."""

    table: Table
    days: Coded | None

    def with_days(self, rows: Bools | None = None) -> Table:
        """Some of the rows, with their days as a column."""
        table = self.table if rows is None else self.table.take(rows)
        days = self.days and (self.days if rows is None else self.days.take(rows))
        return replace(table, frame=table.frame.assign(**{DAY: days.texts() if days else ""}))


def dated_tables(given: TableSource, what: str, *over: str) -> Iterator[Dated]:
    """Each file by itself. Its days are in the first of these columns, or else in its name."""
    given = given.frame if isinstance(given, Table) else given
    source = given if isinstance(given, Source) else Source(given)
    if isinstance(source.data, pd.DataFrame):
        yield _dated(Table(f"the {what} DataFrame", source.data, "index"), source, what, over)
        return
    folder = Path(source.data)
    files = files_in(folder)[0] or [folder]
    for path in files:
        if len(files) > 1 and is_journal(path) and set(companions(path)) & set(files):
            continue  # It is read with its sheet.
        [part] = read_files([path], source, what)
        if not isinstance(part, Table):
            part, source = table_from(str(path), [part], source, what), Source(source.data)
        if len(files) > 1 and not len(part):
            continue  # A day with no traffic.
        table, days = _dated(part, source, what, over)
        if days is None and folder.is_dir() and (name := period_in_name(path)):
            days = Coded.constant(name, len(table))
        yield Dated(table, days)


def _dated(raw: Table, source: Source, what: str, over: tuple[str, ...]) -> Dated:
    """The column is taken out first, or a release might pass for an agent and a day for a score."""
    raw = with_plain_names(raw).without_empty_rows() if raw.columns else raw
    column = next(filter(None, (period_column(raw, name) for name in over)), None)
    if column is None or not len(raw) or is_sheet(raw):
        return Dated(table_from(raw.name, [raw], source, what), None)
    days = period_cells(raw, column)
    source = _with_ids_that_recur(raw, days, source)
    spelled = {key: name for key, name in raw.spelled.items() if key != column}
    frame = raw.frame.drop(columns=column)
    frame = frame if frame.index.is_unique else frame.reset_index(drop=True)
    table = table_from(raw.name, [replace(raw, frame=frame, spelled=spelled)], source, what)
    if not table.frame.index.equals(frame.index):
        days = days.take(frame.index.get_indexer(table.frame.index))
    return Dated(table, days)


def _with_ids_that_recur(raw: Table, days: Coded, source: Source) -> Source:
    """An id that tells a day's rows apart is the task's, though it comes again the next day."""
    ids = usual_columns("task", raw.columns)[:1]
    if "task" in source.columns or ids in ([], ["task"]) or len(days.names) == 1:
        return source
    dated = replace(raw, frame=raw.frame.assign(**{DAY: days.codes}))
    apart = [column for role in APART for column in usual_columns(role, raw.columns)]
    if not is_unique(dated, [*ids, DAY, *apart]):
        return source
    return replace(source, columns={**source.columns, "task": tuple(raw.as_spelled(ids))})


def require_days(dated: Dated, over: str) -> Coded:
    """The days of a table that must have them."""
    if dated.days is None:
        raise InputError(
            f"{dated.table.name} has no column {quoted(over)}. Its columns are "
            f"{dated.table.column_list}. Name the one with dates or releases with `over`."
        )
    return dated.days


@dataclass(frozen=True, eq=False)
class TrafficFile:
    """What is kept of one file.

    Attributes:
        days: The distinct dates or releases, which `day` points into.
        kinds: One row of each kind, which `kind` points into.
        unit: Each row's cluster or task, or `None` if every row stands alone.
        labelled: The rows that have a label, or whose task has one.
    """

    days: list[str]
    day: Small
    kinds: Table
    kind: Small
    unit: Small | None
    labelled: Table

    @classmethod
    def of(cls, dated: Dated, over: str, labelled_tasks: list[str] | None) -> "TrafficFile":
        """Without `labelled_tasks`, any labels are beside the verdicts."""
        days, table = require_days(dated, over), _with_rounded_scores(dated.table)
        table.require("verdict")
        kind = np.zeros(len(table), np.intp)
        for column in (table.coded(name) for name in OF_A_KIND if name in table):
            if len(column.names) > 1:
                kind = distinct(kind * len(column.names) + column.codes)[1]
        first, kind = one_of_each(kind)
        has_label = answered_rows(table) if labelled_tasks is None else _on(labelled_tasks, table)
        return cls(
            days=days.names,
            day=days.codes.astype(np.int32),
            kinds=table.take(first),
            kind=kind.astype(np.int32),
            unit=_units(table),
            labelled=Dated(table, days).with_days(has_label),
        )


def _with_rounded_scores(table: Table) -> Table:
    if "verdict" not in table or table.frame["verdict"].dtype.kind != "f":
        return table
    return replace(table, frame=table.frame.assign(verdict=table.frame["verdict"].round(DIGITS)))


def _units(table: Table) -> Small | None:
    if "cluster" in table:
        return table.ids("cluster").codes.astype(np.int32)
    if any(column in table for column in OF_ONE_TASK):
        return table.ids("task").codes.astype(np.int32)
    return None


def _on(tasks: list[str], table: Table) -> Bools:
    """Which rows are on these tasks. Plain ids are looked up without coding them all."""
    table.require_ids()
    ids = table.frame["task"]
    if ids.dtype.kind in "iu":
        return ids.isin(
            [int(task) for task in tasks if task.removeprefix("-").isdecimal()]
        ).to_numpy()
    if isinstance(ids.dtype, pd.StringDtype | pd.ArrowDtype) and len(ids) > MANY_ROWS:
        return ids.str.strip().isin(tasks).to_numpy()
    is_on: Bools = table.coded("task").codes_in(tasks) >= 0
    return is_on
