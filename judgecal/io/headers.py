"""Find the table in a spreadsheet or a delimited file: its sheet, delimiter and header row.

People put titles and comments above their tables, so the header need not be the first row. Each
candidate row is scored by how many of its cells are recognised column names.

If the first row is data, the columns are called `col 1`, `col 2` and so on.
"""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from statistics import mode
from typing import NamedTuple

import pandas as pd

from judgecal.io import column_names
from judgecal.io.archives import Archive
from judgecal.io.delimited import read_as_utf8, read_cells
from judgecal.io.sources import Source
from judgecal.io.table import Table, as_text
from judgecal.io.workbooks import read_workbook
from judgecal.messages import AmbiguousError, InputError, Message, count, listing, quoted

DELIMITERS = ",;\t|"
CODE_FENCE = b"```"
FENCED_START = re.compile(rb"(?:[^\n]{0,200}\n){0,3}```")
"""A Markdown fence that opens within the first few lines."""
SEARCHED_ROWS = 50
SEARCHED_BYTES = 100_000
MAX_NUL_SHARE = 0.1
"""A file that starts with more NUL characters than this is binary, and not damaged text."""
Rows = Sequence[Sequence[object]]


def read_delimited_table(path: Path, name: Message, source: Source) -> Table:
    """Read CSV, TSV or the like, with the delimiter that gives the best header."""
    data = read_as_utf8(path, name, source.encoding)
    if FENCED_START.match(data):
        # Copied from a chat. The opening line is skipped as a title.
        data = data.rstrip().removesuffix(CODE_FENCE)
    head = data[:SEARCHED_BYTES].decode(errors="ignore")
    _check_no_nul(name, data, head)
    first_rows = {delimiter: _first_rows(head, delimiter) for delimiter in DELIMITERS}
    delimiter = max(first_rows, key=lambda each: _best_header_score(first_rows[each], source))
    rows = first_rows[delimiter]
    if not _best_header_score(rows, source).filled_cells:
        raise InputError("{name} is empty. Check that it is the right file.", name=name)
    position = _header_position(rows, source)
    if position and rows[position][0].lstrip().startswith('{"'):
        raise InputError(
            "{name}, line {line}: JSON starts here, below other text. Delete the lines above it.",
            name=name,
            line=position + 1,
        )
    cells = read_cells(name, data, delimiter, rows[position], position + 1)
    if all(cell.startswith(" ") for cell in rows[position][1:]):  # Typed with ", " between cells.
        for column in cells.columns[1:]:
            cells[column] = cells[column].str.lstrip(" ")
    return _table_with_header(name, rows, position, cells)


def _first_rows(text: str, delimiter: str) -> list[list[str]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
    return list(islice(reader, SEARCHED_ROWS))


def _check_no_nul(name: Message, data: bytes, head: str) -> None:
    first_nul = data.find(b"\0")
    if first_nul < 0:
        return
    if head.count("\0") < MAX_NUL_SHARE * len(head) and head[:1].isprintable():
        raise InputError(
            "{name}, line {line}: a text holds a NUL character. Remove it.",
            name=name,
            line=data.count(b"\n", 0, first_nul) + 1,
        )
    if "\0" in head:
        raise InputError(
            "{name} is not a table or a log that judgecal knows. Give CSV, xlsx, JSON or Parquet; "
            "for UTF-16 with no byte-order mark, add `source(encoding='utf-16-le')`.",
            name=name,
        )


def read_workbook_table(
    path: Path, name: Message, archive: Archive | None, source: Source, what: str
) -> Table:
    """Read the table on one sheet of a workbook. An .xls file has no `archive`."""
    sheets = read_workbook(path, name, archive)
    rows = sheets[_choose_sheet(name, sheets, source, what)] or [[]]
    position = _header_position(rows, source)
    cells = pd.DataFrame(
        rows[position + 1 :],
        index=pd.RangeIndex(position + 2, len(rows) + 1),
        columns=range(len(rows[position])),
        dtype=object,
    )
    return _table_with_header(name, rows, position, cells)


def _choose_sheet(name: Message, sheets: Mapping[str, Rows], source: Source, what: str) -> str:
    """The sheet that the user named, or that is named `what`, or the only one with a table."""
    wanted = (source.sheet or what).lower()
    candidates = [title for title in sheets if title.strip().lower() == wanted]
    if not candidates and source.sheet:
        raise InputError(
            "{name} has the sheets {sheets}. Choose one with `source(sheet)`.",
            name=name,
            sheets=listing(map(quoted, sheets)),
        )
    candidates = candidates or _sheets_with_a_table(sheets, source)
    if not candidates:
        raise InputError("{name} is empty. Check that it is the right file.", name=name)
    if len(candidates) > 1:
        titles = listing(map(quoted, candidates))
        raise AmbiguousError(
            Message("{name} has the sheets {titles}.", name=name, titles=titles),
            [{"sheet": title} for title in candidates],
        )
    return candidates[0]


def _sheets_with_a_table(sheets: Mapping[str, Rows], source: Source) -> list[str]:
    scores = {title: _best_header_score(rows, source) for title, rows in sheets.items()}
    with_a_header = [title for title, score in scores.items() if score.is_header]
    titles = with_a_header or [title for title, score in scores.items() if score.filled_cells]
    return [title for title in titles if title.lower() not in column_names.SUMMARIES] or titles


class HeaderScore(NamedTuple):
    """How good a header a row would make. Scores compare as tuples."""

    known_names: int
    filled_cells: int

    @property
    def is_header(self) -> bool:
        """One known name is not enough, since a row of data may hold a word such as 'model'."""
        return self.known_names > 1


def _score_header(row: Sequence[object], source: Source) -> HeaderScore:
    names = list(filter(None, map(as_text, row)))
    if len(names) < 2:  # A title.
        return HeaderScore(0, len(names))
    known = {name for name in names if column_names.is_header_cell(name, source)}
    return HeaderScore(len(known), len(names))


def _best_header_score(rows: Rows, source: Source) -> HeaderScore:
    return _score_header(rows[_header_position(rows, source)] if rows else [], source)


def _header_position(rows: Rows, source: Source) -> int:
    """The first row that looks like a header and is no comment, or else the first full row."""
    scores = []
    for position, row in enumerate(rows[:SEARCHED_ROWS]):
        scores.append(_score_header(row, source))
        if scores[-1].is_header and not _is_comment(row):
            return position
    fullest = max(range(len(scores)), key=lambda i: scores[i].filled_cells, default=0)
    # A row of data with an unquoted delimiter is fuller than the header.
    width = max(mode(map(len, rows[:SEARCHED_ROWS])), 2) if rows else 0
    full = [i for i, score in enumerate(scores) if score.filled_cells >= width]
    if width > 2 and rows[0] and scores[0].filled_cells == width - 1 and not as_text(rows[0][0]):
        full.insert(0, 0)  # pandas and R give the index no name.
    first_full = next((i for i in full if not _is_comment(rows[i])), fullest)
    return next((i for i, score in enumerate(scores) if score.is_header), first_full)


def _is_comment(row: Sequence[object]) -> bool:
    """Whether a row is like '# judge: gpt-4o, human: Ana'. A header too may start with #."""
    first = as_text(row[0])
    return first.startswith("#") and any(mark in first for mark in ":=")


def _table_with_header(name: Message, rows: Rows, position: int, cells: pd.DataFrame) -> Table:
    """The table, with a warning if rows above its header are wide enough to be data."""
    header = list(map(as_text, rows[position]))
    if position == 0 and _is_data(header, rows[1:SEARCHED_ROWS]):
        names = [f"col {number}" for number in range(1, len(header) + 1)]
        first_row = pd.DataFrame([header], index=[1], columns=cells.columns)
        frame = pd.concat([first_row, cells.astype(object)]).set_axis(names, axis=1)
        message = Message("{name} has no header, so its columns are numbered.", name=name)
        return Table(name, frame).with_notice("columns", message)
    table = Table(name, cells.set_axis(header, axis=1))
    filled_cells = [sum(bool(as_text(cell)) for cell in row) for row in rows[:position]]
    n_wide = sum(n > max(len(header) / 2, 2) for n in filled_cells)
    if not n_wide:
        return table
    message = Message(
        "Left out above the header of {name}: {rows}.", name=name, rows=count(n_wide, "row")
    )
    return table.with_notice("rows_above_header", message)


def _is_data(row: list[str], below: Rows) -> bool:
    """Whether a first row has a grade, and is more like the rows below it than like a header."""

    def shape(cell: str) -> str:
        return re.sub(r"\d+([.,]\d+)?", "0", cell.lower())

    grades: list[str] = []
    n_unlike = 0
    for number, cell in enumerate(row):
        shapes = {shape(as_text(each[number])) for each in below if number < len(each)}
        if shape(cell) in shapes:
            grades += filter(column_names.is_value, [cell])
        else:
            n_unlike += not re.search(r"\d|\w \w+ \w", cell)  # Such as an id, or a sentence.
    return len(row) > 1 and bool(grades) and not n_unlike
