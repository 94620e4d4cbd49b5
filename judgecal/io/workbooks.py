"""Spreadsheet workbooks."""

import re
from collections.abc import Iterable, Sequence
from functools import reduce
from pathlib import Path
from typing import BinaryIO
from xml.etree import ElementTree

from judgecal.io import limits
from judgecal.io.archives import Archive, open_archive
from judgecal.messages import InputError, listing, quoted

MAX_CELL_CHARACTERS, MAX_ROWS = 32_767, 1_048_575
FILLED_CELL = re.compile(
    rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Z]{1,3})(\d+)[^<>]*(?<!/)>(?!\s*</)"""
)
"""A cell with content. One that only has a format costs nothing to read."""
FORMULA_CELL = re.compile(rb"<(?:\w+:)?f[\s>]")
WIDE_COLUMNS = ("prompt", "context", "reference", "output", "first", "second", "explanation")


def write_workbook(
    file: BinaryIO, columns: Sequence[str], rows: Iterable[Sequence[object]]
) -> None:
    """Write one sheet. Text stays text: it never becomes a formula, a link or a number."""
    import xlsxwriter

    options = {"strings_to_formulas": False, "strings_to_urls": False, "nan_inf_to_errors": True}
    with xlsxwriter.Workbook(file, options) as book:
        sheet = book.add_worksheet()
        wrapped = book.add_format({"text_wrap": True, "valign": "top"})
        for i, name in enumerate(columns):
            sheet.set_column(
                i, i, 60 if name in WIDE_COLUMNS else 12, None if name == "key" else wrapped
            )
        sheet.freeze_panes(1, 0)
        sheet.write_row(0, 0, columns, book.add_format({"bold": True}))
        for number, row in enumerate(rows, 1):
            if number > MAX_ROWS or any(len(str(cell)) > MAX_CELL_CHARACTERS for cell in row):
                raise InputError(
                    f"Row {number + 1} does not fit in a workbook, whose cells end at "
                    f"{MAX_CELL_CHARACTERS:,} characters and rows at {MAX_ROWS:,}. Write CSV instead."
                )
            for i, cell in enumerate(row):
                # `write` would take text such as {=1} for an array formula.
                write = sheet.write_string if isinstance(cell, str) and cell else sheet.write
                write(number, i, cell)


def read_workbook(path: Path, archive: Archive | None) -> dict[str, list[list[object]]]:
    """The cells of each sheet, from the first row and column. An .xls file is no `archive`."""
    from python_calamine import CalamineError, CalamineWorkbook

    if archive:
        _check_spans(archive)
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        sheets = {name: book.get_sheet_by_name(name) for name in book.sheet_names}
        return {
            name: [[*row] for row in s.to_python(skip_empty_area=False)]
            for name, s in sheets.items()
        }
    except CalamineError as error:
        raise InputError(
            f"{path} is no workbook or log that judgecal knows ({error}). Save it as CSV."
        ) from None


def is_workbook(path: Path) -> bool:
    """Whether a file starts as an .xlsx file does."""
    with path.open("rb") as file:
        return file.read(4) == b"PK\x03\x04"


def describe_extra_content(path: Path) -> str | None:
    """Words for what a workbook holds that `write_workbook` would not write again."""
    if not is_workbook(path):
        return None
    try:
        with open_archive(path) as archive:
            return _besides_the_table(archive)
    except InputError:
        return "an archive or a workbook that judgecal did not write"


def _besides_the_table(archive: Archive) -> str | None:
    tabs = list(read_workbook(archive.path, archive))
    if len(tabs) > 1:
        return f"the tabs {listing(map(quoted, tabs))}"
    for part in archive.names:
        if "comment" in part.lower():
            return "comments on its cells"
        if part.startswith(("xl/charts/", "xl/media/")):
            return "a chart or a picture"
        if part.startswith("xl/worksheets/") and FORMULA_CELL.search(archive.read(part)):
            return "formulas"
    return None


def _check_spans(archive: Archive) -> None:
    """The reader lays out every cell up to the farthest, so one stray cell can cost gigabytes."""
    empty = 0
    for part in archive.names:
        letters_in_row: dict[int, bytes] = {}
        row_in_column: dict[bytes, int] = {}
        for cell in FILLED_CELL.finditer(archive.read(part)):
            letters, row = cell[1], int(cell[2])
            letters_in_row[row], row_in_column[letters] = letters, row
        if not letters_in_row:
            continue
        last_row, last_letters = max(letters_in_row), max(row_in_column, key=_column_number)
        width = _column_number(last_letters)
        empty += last_row * width - len(letters_in_row) * len(row_in_column)
        if empty > limits.EMPTY_CELLS:
            lowest = f"{letters_in_row[last_row].decode()}{last_row}"
            rightmost = f"{last_letters.decode()}{row_in_column[last_letters]}"
            reach = lowest if lowest == rightmost else f"{lowest} and {rightmost}"
            raise InputError(
                f"{archive.path}, sheet {quoted(_sheet_name(archive, part))}: the cells reach out "
                f"to {reach}, across {empty:,} cells of empty rows and columns, past the limit of "
                f"{limits.EMPTY_CELLS:,}. Delete what lies outside the table, or copy the table "
                "to a new workbook."
            )
        what = f"A sheet of {archive.path} spans"
        limits.check_size(last_row * width, limits.CELLS, what, "cells")


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0)


def _sheet_name(archive: Archive, part: str) -> str:
    """The name on the tab of the sheet that a part holds, or else the part's own."""
    try:
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    except (KeyError, ElementTree.ParseError):
        return part
    ids = {link.get("Id") for link in links if f"/{part}".endswith(link.get("Target", "?"))}
    for sheet in book.iterfind(".//{*}sheet"):
        if any(key.endswith("}id") and value in ids for key, value in sheet.items()):
            return sheet.get("name", part)
    return part
