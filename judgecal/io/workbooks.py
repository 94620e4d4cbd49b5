"""Read and write Excel workbooks. The libraries for them are imported on use."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import BinaryIO

from judgecal.io import limits
from judgecal.io.archives import ZIP_SIGNATURE, Archive, open_archive
from judgecal.messages import InputError, Message, file_name, listing, quoted

MAX_CELL_CHARACTERS = 32_767
MAX_ROWS = 1_048_575
FILLED_CELL = re.compile(
    rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Z]{1,3})(\d+)[^<>]*(?<!/)>(?!\s*</)"""
)
"""The column letters and row number of a cell with content. One with only a format is harmless."""
FORMULA_CELL = re.compile(rb"<(?:\w+:)?f[\s>]")
WIDE_COLUMNS = ("prompt", "context", "reference", "output", "first", "second", "explanation")
WIDE_WIDTH, NORMAL_WIDTH = 60, 12


def read_workbook(
    path: Path, name: Message, archive: Archive | None
) -> dict[str, list[list[object]]]:
    """The rows of each sheet, starting at cell A1. An .xls file has no `archive`."""
    from python_calamine import CalamineError, CalamineWorkbook

    if archive:
        _check_extent(archive)
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        sheets = {
            title: book.get_sheet_by_name(title, load_merged_cells=False)
            for title in book.sheet_names
        }
        return {
            title: [[*row] for row in sheet.to_python(skip_empty_area=False)]
            for title, sheet in sheets.items()
        }
    except CalamineError as error:
        raise InputError(
            "{name} is not a workbook or a log that judgecal knows ({error}). Save it as CSV.",
            name=name,
            error=error,
        ) from None


def _check_extent(archive: Archive) -> None:
    """The reader allocates every cell up to the farthest, so one stray cell can cost gigabytes."""
    n_empty = 0
    for member in archive.members:
        column_in_row: dict[int, bytes] = {}
        row_in_column: dict[bytes, int] = {}
        for cell in FILLED_CELL.finditer(archive.read(member)):
            column, row = cell[1], int(cell[2])
            column_in_row[row], row_in_column[column] = column, row
        if not column_in_row:
            continue
        last_row, last_column = max(column_in_row), max(row_in_column, key=_column_number)
        n_cells = last_row * _column_number(last_column)
        n_empty += n_cells - len(column_in_row) * len(row_in_column)
        if n_empty > limits.EMPTY_CELLS:
            lowest = f"{column_in_row[last_row].decode()}{last_row}"
            rightmost = f"{last_column.decode()}{row_in_column[last_column]}"
            raise InputError(
                "{name}, sheet {sheet}: the cells reach out to {farthest}, across {n_empty:,} "
                "cells of empty rows and columns, past the limit of {limit:,}. Delete what lies "
                "outside the table, or copy the table to a new workbook.",
                name=archive.name,
                sheet=quoted(_sheet_title(archive, member)),
                farthest=listing(dict.fromkeys([lowest, rightmost])),
                n_empty=n_empty,
                limit=limits.EMPTY_CELLS,
            )
        limits.check_size(n_cells, limits.CELLS, "A sheet of " + archive.name + " spans", "cells")


def _column_number(letters: bytes) -> int:
    """1 for column A, and 27 for column AA."""
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number


def _sheet_title(archive: Archive, member: str) -> str:
    """The title of the sheet that a member of the archive holds, or else the member's name."""
    from xml.etree import ElementTree

    try:
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    except (KeyError, ElementTree.ParseError):
        return member
    ids = {link.get("Id") for link in links if f"/{member}".endswith(link.get("Target", "?"))}
    for sheet in book.iterfind(".//{*}sheet"):
        if any(key.endswith("}id") and value in ids for key, value in sheet.items()):
            return sheet.get("name", member)
    return member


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
            width = WIDE_WIDTH if name in WIDE_COLUMNS else NORMAL_WIDTH
            sheet.set_column(i, i, width, None if name == "key" else wrapped)
        sheet.freeze_panes(1, 0)
        sheet.write_row(0, 0, columns, book.add_format({"bold": True}))
        for number, row in enumerate(rows, 1):
            if number > MAX_ROWS or any(len(str(cell)) > MAX_CELL_CHARACTERS for cell in row):
                raise InputError(
                    "Row {number} does not fit in a workbook, which allows {characters:,} "
                    "characters in a cell and {rows:,} rows. Write CSV instead.",
                    number=number + 1,
                    characters=MAX_CELL_CHARACTERS,
                    rows=MAX_ROWS,
                )
            for i, cell in enumerate(row):
                # `write` would take text such as {=1} for an array formula.
                write = sheet.write_string if isinstance(cell, str) and cell else sheet.write
                write(number, i, cell)


def is_workbook(path: Path) -> bool:
    """Whether a file starts as an .xlsx file does."""
    with path.open("rb") as file:
        return file.read(len(ZIP_SIGNATURE)) == ZIP_SIGNATURE


def describe_extra_content(path: Path) -> str | None:
    """What a workbook holds besides one plain table, to complete 'The file holds …'."""
    if not is_workbook(path):
        return None
    try:
        with open_archive(path, file_name(path)) as archive:
            return _extra_content(archive)
    except InputError:
        return "an archive or a workbook that judgecal did not write"


def _extra_content(archive: Archive) -> str | None:
    titles = list(read_workbook(archive.path, archive.name, archive))
    if len(titles) > 1:
        return Message("the tabs {titles}", titles=listing(map(quoted, titles)))
    for member in archive.members:
        if "comment" in member.lower():
            return "comments on its cells"
        if member.startswith(("xl/charts/", "xl/media/")):
            return "a chart or a picture"
        if member.startswith("xl/worksheets/") and FORMULA_CELL.search(archive.read(member)):
            return "formulas"
    return None
