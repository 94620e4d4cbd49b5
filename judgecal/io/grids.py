"""Tables from spreadsheets, where the header need not be the first row."""

import codecs
import csv
import io
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import pandas as pd

from judgecal.io import hints
from judgecal.io.archives import Archive
from judgecal.io.delimited import read_cells
from judgecal.io.roles import is_known
from judgecal.io.sources import Source
from judgecal.io.table import Table, as_text
from judgecal.io.workbooks import read_workbook
from judgecal.messages import AmbiguousError, InputError, Notice, count, listing, quoted

DELIMITERS = ",;\t|"
MOSTLY_TEXT = 10
USUAL_ENCODINGS = ["utf-8-sig", "cp1252"]
UTF_16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
SEARCHED_ROWS, SEARCHED_CHARACTERS = 50, 100_000
Rows = Sequence[Sequence[object]]


def _header(rows: Rows, source: Source) -> tuple[tuple[int, int], int]:
    """The merit of the best header (its known names, then its filled cells), and its position."""
    merits = []
    for row in rows[:SEARCHED_ROWS]:
        names = list(filter(None, map(as_text, row)))
        merits.append(
            (sum(is_known(name, source) for name in set(names)) * (len(names) > 1), len(names))
        )
    # A row of data may hold a word such as 'model', so the first row with two known names wins.
    named = [i for i, merit in enumerate(merits) if merit[0] > 1]
    position = next((i for i in named if not _is_a_comment(rows[i])), named[0] if named else None)
    if position is None and merits:
        position = max(range(len(merits)), key=lambda i: (merits[i][1], -i))
    return ((0, 0), 0) if position is None else (merits[position], position)


def _is_a_comment(row: Sequence[object]) -> bool:
    """A line such as '# judge: gpt-4o, human: Ana'. A header too may start with #."""
    first = as_text(row[0])
    return first.startswith("#") and any(mark in first for mark in ":=")


def _titled(name: str, rows: Rows, position: int, cells: pd.DataFrame) -> Table:
    header = list(map(as_text, rows[position]))
    wide = sum(
        2 * sum(map(bool, map(as_text, row))) > max(len(header), 4) for row in rows[:position]
    )
    notices = [
        Notice("rows_above_header", f"Left out above the header of {name}: {count(wide, 'row')}.")
    ]
    return Table(name, cells.set_axis(header, axis=1), notices=tuple(notices if wide else ()))


def _decoded(path: Path, encoding: str | None) -> str:
    """In the stated encoding, or else the first usual one in which every byte is valid."""
    if encoding:
        try:
            return path.read_bytes().decode(encoding).removeprefix("\ufeff")
        except UnicodeError as error:
            raise InputError(
                f"{path} is not in {encoding} ({error}). Check `source(encoding)`."
            ) from None
    data = path.read_bytes()
    for usual in ["utf-16"] if data.startswith(UTF_16_MARKS) else USUAL_ENCODINGS:
        with suppress(UnicodeError):
            return data.decode(usual)
    raise InputError(
        f"{path} is not a table or a log that judgecal knows. If it is text, name its "
        "encoding, as in `source(encoding='cp1251')`."
    )


def read_text_grid(path: Path, source: Source) -> Table:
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
    delimiter = max(trials, key=lambda d: _header(trials[d], source)[0])
    rows = trials[delimiter]
    (_, filled), position = _header(rows, source)
    if not filled:
        raise InputError(f"{name} is empty. Check that it is the right file.")
    cells = read_cells(name, text, delimiter, rows[position], position + 1)
    if all(cell.startswith(" ") for cell in rows[position][1:]):  # Typed with ", " between cells.
        for column in cells.columns[1:]:
            cells[column] = cells[column].str.lstrip(" ")
    return _titled(name, rows, position, cells)


def read_workbook_grid(path: Path, archive: Archive | None, source: Source, what: str) -> Table:
    """The sheet that the user named, or that is named for `what`, or the only one with a table."""
    sheets = read_workbook(path, archive)
    names = [name for name in sheets if name.strip().lower() == (source.sheet or what).lower()]
    if not names and not source.sheet:
        merits = {name: _header(rows, source)[0] for name, rows in sheets.items()}
        names = [name for name, merit in merits.items() if merit[0] > 1] or [
            n for n, m in merits.items() if m[1]
        ]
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
    position = _header(rows, source)[1]
    numbers = pd.RangeIndex(position + 2, len(rows) + 1)
    cells = pd.DataFrame(rows[position + 1 :], numbers, range(len(rows[position])), object)
    return _titled(str(path), rows, position, cells)
