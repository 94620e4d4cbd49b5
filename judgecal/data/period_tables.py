"""Read a table, or a folder of them, whose ids may repeat from one period to the next."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from judgecal.data.dates import read_dates, readings_of
from judgecal.data.periods import (
    in_order_of_appearance,
    period_cells,
    period_column,
    period_in_name,
)
from judgecal.io.hints import KNOWN
from judgecal.io.read import TableSource, read_apart, table_from
from judgecal.io.sheets import PERIOD, is_sheet
from judgecal.io.sources import Source
from judgecal.io.table import Coded, Table
from judgecal.messages import InputError, Notice, quoted

USUAL_NAMES = ("period", "date", "day", "timestamp", "created_at", "week", "month", "release")


def read_over(given: TableSource, over: str | None, what: str) -> Table:
    """The table, with each row's date in ISO form, or its release, in the column `PERIOD`.

    Without `over`, a column with a usual name is taken. A file that lacks the column goes by its
    name. If nothing gives the periods, the table has no `PERIOD`.
    """
    tables, source = read_apart(given, what)
    what = "labels" if any(map(is_sheet, tables)) else what
    by_name = over is not None and len(tables) > 1 and what != "labels"
    tables = [_with_periods(table, over, by_name=by_name) for table in tables]
    if source is None:
        return _in_iso(tables[0], over)
    each_file = "annotator" if what == "labels" else "agent"
    if all(PERIOD in table for table in tables):
        each_file, source = PERIOD, _with_key(tables[0], source, what)
    name = tables[0].name if len(tables) == 1 else str(source.data)
    return _in_iso(table_from(name, [*tables], source, what, each_file), over)


def require_periods(table: Table, over: str) -> Coded:
    """The periods of a table from `read_over`, which must have them."""
    if PERIOD not in table:
        raise InputError(
            f"{table.name} has no column {quoted(over)}. Its columns are {table.column_list}. "
            "Name the one with the dates or releases in `over`."
        )
    return table.coded(PERIOD)


def place_of(table: Table, over: str | None) -> str:
    """Where the periods are, for a message."""
    return f"the column {quoted(over)} of {table.name}" if over else f"the dates of {table.name}"


def _with_periods(table: Table, over: str | None, *, by_name: bool) -> Table:
    """The user's own column makes way, so that it cannot be taken for a grade."""
    if is_sheet(table):  # Its keys hold the periods.
        return table
    names: Sequence[str] = [over] if over else USUAL_NAMES
    column = next(filter(None, (period_column(table, name) for name in names)), None)
    if column is None:
        name = period_in_name(Path(table.name))
        if not (by_name or any(readings_of(name))):
            return table
        message = f"A file with no column {quoted(over)} takes its period from its name."
        notices = [Notice("period_in_name", message)] if over else []
        table = replace(table, notices=(*table.notices, *notices))
        return _assigned(table, Coded.constant(name, len(table)))
    try:
        cells = period_cells(table, column)
    except InputError:
        if over:
            raise
        return table
    if column not in KNOWN:
        table = replace(table, frame=table.frame.drop(columns=column))
    return _assigned(table, cells)


def _assigned(table: Table, cells: Coded) -> Table:
    column = pd.Categorical(cells.names).take(cells.codes)
    return replace(table, frame=table.frame.assign(**{PERIOD: column}))


def _with_key(table: Table, source: Source, what: str) -> Source:
    """The source, naming the ids that tell the rows of the largest period apart."""
    cells = table.coded(PERIOD)
    if what == "outputs" or len(cells.names) == 1 or "task" in source.columns or "task" in table:
        return source
    largest = table.take(cells.codes == np.bincount(cells.codes).argmax())
    spelled = table_from(table.name, [largest], source, what).spelled
    found = {role: (spelled[role],) for role in ("task", "cluster") if role in spelled}
    return replace(source, columns={**found, **source.columns})


def _in_iso(table: Table, over: str | None) -> Table:
    if PERIOD not in table:
        return table
    cells = table.coded(PERIOD)
    try:
        dates = read_dates(in_order_of_appearance(cells), place_of(table, over))
    except InputError:
        if over:
            raise
        return table  # A column that the user did not name stops nothing.
    if dates is None:
        return table
    names, codes = np.unique([dates[name].iso for name in cells.names], return_inverse=True)
    return _assigned(table, Coded(codes[cells.codes], names.tolist()))
