"""Tables from spreadsheets, where the header need not be the first row."""

import csv
import io
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from judgecal.ingest.roles import is_header_cell
from judgecal.io import column_names as hints
from judgecal.io.archives import Archive
from judgecal.io.delimited import read_cells
from judgecal.io.sources import Source
from judgecal.io.table import Table, as_text
from judgecal.io.workbooks import read_workbook
from judgecal.messages import AmbiguousError, InputError, count, listing, quoted

DELIMITERS = ",;\t|"
MOSTLY_TEXT = 10
USUAL_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
SEARCHED_ROWS, SEARCHED_CHARACTERS = 50, 100_000
Rows = Sequence[Sequence[object]]


class HeaderScore(NamedTuple):
    """How good a header a row would make."""

    known_names: int
    filled_cells: int


def _header_position(rows: Rows, source: Source) -> int:
    """A row of data may hold a word such as 'model', so the first with two known names wins."""
    merits = [_score_header(row, source) for row in rows[:SEARCHED_ROWS]]
    if named := [i for i, merit in enumerate(merits) if merit.known_names > 1]:
        return next((i for i in named if not _is_a_comment(rows[i])), named[0])
    return max(range(len(merits)), key=lambda i: merits[i].filled_cells, default=0)


def _best_header_score(rows: Rows, source: Source) -> HeaderScore:
    return _score_header(rows[_header_position(rows, source)] if rows else [], source)


def _score_header(row: Sequence[object], source: Source) -> HeaderScore:
    names = list(filter(None, map(as_text, row)))
    known = sum(is_header_cell(name, source) for name in set(names)) if len(names) > 1 else 0
    return HeaderScore(known, len(names))


def _is_a_comment(row: Sequence[object]) -> bool:
    """A line such as '# judge: gpt-4o, human: Ana'. A header too may start with #."""
    first = as_text(row[0])
    return first.startswith("#") and any(mark in first for mark in ":=")


def _table_with_header(name: str, rows: Rows, position: int, cells: pd.DataFrame) -> Table:
    header = list(map(as_text, rows[position]))
    table = Table(name, cells.set_axis(header, axis=1))
    filled = [sum(1 for cell in row if as_text(cell)) for row in rows[:position]]
    if wide := sum(2 * n > max(len(header), 4) for n in filled):
        message = f"Left out above the header of {name}: {count(wide, 'row')}."
        return table.with_notice("rows_above_header", message)
    return table


def _decoded(path: Path, encoding: str | None) -> str:
    """In the stated encoding, or else the first usual one in which every byte is valid."""
    if encoding:
        try:
            return path.read_bytes().decode(encoding).removeprefix("\ufeff")
        except UnicodeError as error:
            raise InputError(
                f"{path} is not in {encoding} ({error}). Check `source(encoding)`."
            ) from None
    from charset_normalizer import from_bytes

    # With an empty sample, it makes no guess from how the text looks.
    match = from_bytes(
        path.read_bytes(),
        chunk_size=0,
        steps=1,
        cp_isolation=USUAL_ENCODINGS,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise InputError(
            f"{path} is not a table or a log that judgecal knows. If it is text, name its "
            "encoding, as in `source(encoding='cp1251')`."
        )
    return str(match)


def read_delimited_table(path: Path, source: Source) -> Table:
    """CSV, TSV and the like. The delimiter is the one that gives the best header."""
    text, name = _decoded(path, source.encoding), str(path)
    head = text[:SEARCHED_CHARACTERS]
    if "\0" in text and head.count("\0") < len(head) / MOSTLY_TEXT and head[:1].isprintable():
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{name}, line {line}: a text holds a NUL character. Take it out.")
    if "\0" in head:
        raise InputError(
            f"{name} is not a table or a log that judgecal knows. Give CSV, xlsx, JSON or Parquet; "
            "for UTF-16 with no byte-order mark, add `source(encoding='utf-16-le')`."
        )
    trials = {
        d: list(islice(csv.reader(io.StringIO(head, newline=""), delimiter=d), SEARCHED_ROWS))
        for d in DELIMITERS
    }
    delimiter = max(trials, key=lambda d: _best_header_score(trials[d], source))
    rows = trials[delimiter]
    if not _best_header_score(rows, source).filled_cells:
        raise InputError(f"{name} is empty. Check that it is the right file.")
    position = _header_position(rows, source)
    cells = read_cells(name, text, delimiter, rows[position], position + 1)
    if all(cell.startswith(" ") for cell in rows[position][1:]):  # Typed with ", " between cells.
        for column in cells.columns[1:]:
            cells[column] = cells[column].str.lstrip(" ")
    return _table_with_header(name, rows, position, cells)


def read_workbook_table(path: Path, archive: Archive | None, source: Source, what: str) -> Table:
    """The sheet that the user named, or that is named for `what`, or the only one with a table."""
    sheets = read_workbook(path, archive)
    names = [name for name in sheets if name.strip().lower() == (source.sheet or what).lower()]
    if not names and not source.sheet:
        merits = {name: _best_header_score(rows, source) for name, rows in sheets.items()}
        with_a_header = [name for name, merit in merits.items() if merit.known_names > 1]
        names = with_a_header or [name for name, merit in merits.items() if merit.filled_cells]
        names = [name for name in names if name.lower() not in hints.SUMMARIES] or names
        if not names:
            raise InputError(f"{path} is empty. Check that it is the right file.")
    if len(names) > 1:
        doubt = f"{path} has the sheets {listing(map(quoted, names))}."
        raise AmbiguousError(doubt, [{"sheet": name} for name in names])
    if not names:
        raise InputError(
            f"{path} has the sheets {listing(map(quoted, sheets))}. "
            "Choose one with `source(sheet)`."
        )
    rows = sheets[names[0]] or [[]]
    position = _header_position(rows, source)
    numbers = pd.RangeIndex(position + 2, len(rows) + 1)
    cells = pd.DataFrame(rows[position + 1 :], numbers, range(len(rows[position])), object)
    return _table_with_header(str(path), rows, position, cells)
