"""CSV and its kin, as a grid of text."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from judgecal.io import column_names as hints
from judgecal.messages import InputError, quoted


def parse_rows(name: str, text: str, delimiter: str) -> Iterator[list[str]]:
    """The rows of a file, one at a time. A quote that is left open is an error."""
    csv.field_size_limit(2**31 - 1)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True)
    number = 0
    try:
        for number, record in enumerate(reader, 1):  # noqa: B007
            yield record
    except csv.Error:
        raise InputError(
            f"{name}, row {number + 1}: a quoted cell is not closed. If the file was cut off, get "
            'it again; otherwise write a quote inside a cell as "".'
        ) from None


def read_cells(name: str, text: str, delimiter: str, header: list[str], skip: int) -> pd.DataFrame:
    """The rows after the first `skip`, as wide as the header, indexed by their numbers.

    Arrow reads a regular file several times as fast as Python, but it would let a stray quote
    swallow rows, and cannot say where a row went wrong. Irregular files go row by row.
    """
    cells, width = None, len(header)
    if '"' not in text or _is_well_quoted(text, delimiter):
        with suppress(pa.ArrowInvalid):
            cells = _read_regular(text, delimiter, width).iloc[skip:]
    if cells is None:
        cells = _read_row_by_row(name, text, delimiter, header, skip)
    return cells.set_axis(pd.RangeIndex(skip + 1, skip + 1 + len(cells)))


def _is_well_quoted(text: str, delimiter: str) -> bool:
    end = re.escape(delimiter).replace("\\\t", r"\t") + r"\r\n"
    pattern = rf'\A(?:(?:"(?:[^"]|"")*"|[^"{end}][^{end}]*)?(?:[{end}]|\z))*\z'
    return bool(pc.match_substring_regex(pa.array([text], pa.large_string()), pattern)[0].as_py())


def _read_regular(text: str, delimiter: str, width: int) -> pd.DataFrame:
    names = [str(i) for i in range(width)]
    table = arrow_csv.read_csv(
        pa.py_buffer(text.encode()),
        arrow_csv.ReadOptions(column_names=names, block_size=1 << 22),
        arrow_csv.ParseOptions(
            delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    cells: pd.DataFrame = table.to_pandas(types_mapper=pd.ArrowDtype)
    return cells


def _all_rows(name: str, text: str, delimiter: str, width: int) -> list[list[str]]:
    """Between tabs, many programs write quotes as they are, and never to enclose a cell."""
    try:
        return list(parse_rows(name, text, delimiter))
    except InputError:
        rows = [line.split(delimiter) for line in re.split(r"\r?\n", text.rstrip("\r\n"))]
        if delimiter != "\t" or any(len(row) != width for row in rows):
            raise
        return rows


def _with_whole_note(row: list[str], header: list[str], delimiter: str) -> list[str]:
    """Join up a typed remark in the last column whose commas, and no others, have a space after."""
    width = len(header)
    typed = [cell.startswith(" ") for cell in row]
    spills = typed[width:] and all(typed[width:]) and not any(typed[:width])
    if spills and hints.REMARKS.intersection(hints.name_words(header[-1])):
        return [*row[: width - 1], delimiter.join(row[width - 1 :])]
    return row


def _read_row_by_row(
    name: str, text: str, delimiter: str, header: list[str], skip: int
) -> pd.DataFrame:
    width = len(header)
    rows = _all_rows(name, text, delimiter, width)[skip:]
    rows = [_with_whole_note(row, header, delimiter) for row in rows]
    for number, row in enumerate(rows, skip + 1):
        extra = "".join(row[width:]).strip()
        if extra:
            raise InputError(
                f"{name}, row {number}: {quoted(extra)} lies past the header's {width} columns. "
                f"Put quotes around a cell that holds {delimiter!r}."
            )
    if rows and len(rows[-1]) < width and any(rows[-1]) and not text.endswith(("\n", "\r")):
        raise InputError(
            f"{name}, row {skip + len(rows)}: the file ends after {len(rows[-1])} of {width} "
            "cells. If it was cut off, get it again; otherwise finish the row."
        )
    return pd.DataFrame([(row + [""] * width)[:width] for row in rows], columns=range(width))
