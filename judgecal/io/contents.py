"""What a file that is about to be replaced holds: every cell as it stands, and a few words."""

import csv
import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from pathlib import Path

from judgecal.io.archives import open_archive
from judgecal.io.formats import read_head
from judgecal.io.records import command_behind
from judgecal.io.sheets import KEY_PREFIX
from judgecal.io.table import as_text, file_name
from judgecal.io.workbooks import is_workbook, read_workbook
from judgecal.io.write import unescape_formula
from judgecal.messages import listing, quoted

Cells = dict[str, str]
DATABASE = b"SQLite format 3\0"
STORE_MARK, STORE_MARK_AT = b"jcal", 68
"""A store's application id, and where SQLite keeps that."""


class NotATableError(Exception):
    """A file is not a table in any of the forms that `write_table` leaves."""


def is_store(path: Path) -> bool:
    """Whether a file is a store of judges' replies."""
    head = read_head(path)
    return head.startswith(DATABASE) and head.startswith(STORE_MARK, STORE_MARK_AT)


def is_from_run(row: Cells) -> bool:
    """Whether a row has what `run` adds to a verdict."""
    return {"verdict", "fingerprint", "raw_reply"} <= row.keys()


def is_from_sheet(row: Cells) -> bool:
    """Whether a row is of a sheet, or of its journal."""
    return bool(KEY_PREFIX.match(row.get("key", "")))


def columns_in(path: Path) -> list[str]:
    """The names in a table's first row."""
    return list(next(_header_and_rows(path), ()))


def rows_in(path: Path) -> Iterator[Cells]:
    """A table's rows, one at a time. Unlike a reader of inputs, this leaves nothing out."""
    rows = _header_and_rows(path)
    next(rows, None)
    return (row for row in rows if any(row.values()))


def _header_and_rows(path: Path) -> Iterator[Cells]:
    try:
        yield from _in_any_format(path)
    except (ValueError, csv.Error, RecursionError) as error:
        raise NotATableError from error


def _in_any_format(path: Path) -> Iterator[Cells]:
    if is_workbook(path):
        with open_archive(path, file_name(path)) as archive:
            tabs = read_workbook(path, file_name(path), archive)
        yield from _named(list(map(as_text, row)) for row in next(iter(tabs.values()), []))
        return
    with path.open(encoding="utf-8-sig", newline="") as file:
        if read_head(path).startswith(b"{"):
            yield from _objects(file)
        else:
            csv.field_size_limit(2**31 - 1)
            yield from _named(
                [unescape_formula(cell).strip() for cell in row] for row in csv.reader(file)
            )


def _objects(lines: Iterable[str]) -> Iterator[Cells]:
    for number, line in enumerate(filter(str.strip, lines)):
        record = json.loads(line)
        if not isinstance(record, dict):
            raise ValueError(line)
        if number == 0:
            yield dict.fromkeys(record, "")
        yield {name: as_text(cell) for name, cell in record.items()}


def _named(rows: Iterator[Sequence[str]]) -> Iterator[Cells]:
    """The header, and then each row. A cell with no name of its own goes by its position."""
    header = next(rows, ())
    names = [
        name if name and name not in header[:i] else f"column {i + 1}"
        for i, name in enumerate(header)
    ]
    yield dict.fromkeys(names, "")
    for row in rows:
        beyond = [f"column {i + 1}" for i in range(len(names), len(row))]
        yield dict(zip_longest([*names, *beyond], row, fillvalue=""))


def described(path: Path) -> str:
    """Words to complete 'The file holds …'."""
    if read_head(path).startswith(DATABASE):
        owned = is_store(path)
        return "a store of judges' replies" if owned else "data that belongs to another program"
    if command := command_behind(path):
        return f"a result of judgecal {command}"
    try:
        columns, row = columns_in(path), next(rows_in(path), {})
    except NotATableError:
        columns, row = [], {}
    if is_from_sheet(row):
        return "labels from the labelling page" if "time" in row else "a labelling sheet"
    if is_from_run(row):
        return "verdicts from judgecal run"
    if len(columns) > 1:
        return f"a table with the columns {listing(map(quoted, columns))}"
    start = read_head(path).decode(errors="replace").strip()
    if "\0" in start:
        return "data that judgecal did not write"
    return f"text that starts with {quoted(start, 40)}"
