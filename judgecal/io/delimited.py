"""CSV, TSV and similar files, from bytes to a grid of text.

Arrow parses a regular UTF-8 file straight from its bytes, several times as fast as Python. But it
lets a stray quote swallow rows, and cannot say where a row went wrong. So an irregular file goes
through Python's csv module instead.
"""

import codecs
import csv
import io
import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from judgecal.io import column_names
from judgecal.messages import InputError, Message, quoted

OTHER_USUAL_ENCODINGS = ["utf_16", "cp1252"]
BLOCK_BYTES = 1 << 22
QUOTE = ord('"')


def read_as_utf8(path: Path, name: Message, encoding: str | None) -> bytes:
    """A text file's content as UTF-8, with no byte-order mark."""
    data = path.read_bytes()
    if encoding:
        try:
            data = data.decode(encoding).encode()
        except UnicodeError as error:
            raise InputError(
                "{name} is not in {encoding} ({error}). Check `source(encoding)`.",
                name=name,
                encoding=encoding,
                error=error,
            ) from None
    elif not _is_utf8(data):
        data = _decode_usual_encoding(data, name).encode()
    return data.removeprefix(codecs.BOM_UTF8)


def _is_utf8(data: bytes) -> bool:
    """Arrow validates the bytes in place, where decoding them would make a copy."""
    offsets = pa.py_buffer(np.array([0, len(data)], np.int64))
    text = pa.Array.from_buffers(pa.large_string(), 1, [None, offsets, pa.py_buffer(data)])
    try:
        text.validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _decode_usual_encoding(data: bytes, name: Message) -> str:
    """Decode with the first usual encoding in which every byte is valid."""
    from charset_normalizer import from_bytes

    # With an empty sample, it makes no guess from how the text looks.
    match = from_bytes(
        data, chunk_size=0, steps=1, cp_isolation=OTHER_USUAL_ENCODINGS, preemptive_behaviour=False
    ).best()
    if match is None:
        raise InputError(
            "{name} is not a table or a log that judgecal knows. If it is text, name its "
            "encoding, as in `source(encoding='cp1251')`.",
            name=name,
        )
    return str(match)


def read_cells(
    name: Message, data: bytes, delimiter: str, header: list[str], n_skipped: int
) -> pd.DataFrame:
    """The rows after the first `n_skipped`, as wide as the header, indexed by row number."""
    cells = None
    if _is_well_quoted(data, delimiter):
        with suppress(pa.ArrowInvalid):  # Rows of different widths.
            cells = _read_with_arrow(data, delimiter, len(header)).iloc[n_skipped:]
    if cells is None:
        cells = _read_row_by_row(name, data.decode(), delimiter, header, n_skipped)
    return cells.set_axis(pd.RangeIndex(n_skipped + 1, n_skipped + 1 + len(cells)))


def _is_well_quoted(data: bytes, delimiter: str) -> bool:
    """Whether every quote opens a cell, closes one, or is doubled inside one (RFC 4180).

    Then quotes alternate between opening and closing, if a doubled one is seen as closing and
    reopening. So each opening quote follows a separator or a quote, and each closing one precedes
    such a byte.
    """
    if QUOTE not in data:
        return True
    is_boundary = np.zeros(256, bool)
    is_boundary[list(f'{delimiter}\r\n"'.encode())] = True
    codes = np.frombuffer(data, np.uint8)
    n_quotes = 0
    for start in range(0, len(codes), BLOCK_BYTES):
        quotes = start + np.flatnonzero(codes[start : start + BLOCK_BYTES] == QUOTE)
        first_opening = n_quotes % 2
        opening, closing = quotes[first_opening::2], quotes[1 - first_opening :: 2]
        # At either end of the file, clipping makes a quote its own neighbour.
        neighbours = codes.take(np.concatenate([opening - 1, closing + 1]), mode="clip")
        if not is_boundary[neighbours].all():
            return False
        n_quotes += len(quotes)
    return n_quotes % 2 == 0


def _read_with_arrow(data: bytes, delimiter: str, width: int) -> pd.DataFrame:
    names = [str(i) for i in range(width)]
    # Where cells may hold line breaks, splitting the file between threads costs more than it saves.
    has_quotes = QUOTE in data
    table = arrow_csv.read_csv(
        pa.py_buffer(data),
        arrow_csv.ReadOptions(
            column_names=names, block_size=BLOCK_BYTES, use_threads=not has_quotes
        ),
        arrow_csv.ParseOptions(
            delimiter=delimiter, newlines_in_values=has_quotes, ignore_empty_lines=False
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    cells: pd.DataFrame = table.to_pandas(types_mapper=pd.ArrowDtype)
    return cells


def _read_row_by_row(
    name: Message, text: str, delimiter: str, header: list[str], n_skipped: int
) -> pd.DataFrame:
    width = len(header)
    try:
        rows = _parse_rows(name, text, delimiter)
    except InputError:
        # Many programs write TSV with no quoting, so that a quote is an ordinary character.
        rows = [line.split(delimiter) for line in re.split(r"\r?\n", text.rstrip("\r\n"))]
        if delimiter != "\t" or any(len(row) != width for row in rows):
            raise
    rows = [_rejoin_typed_note(row, header, delimiter) for row in rows[n_skipped:]]
    for number, row in enumerate(rows, n_skipped + 1):
        extra = "".join(row[width:]).strip()
        if extra:
            raise InputError(
                "{name}, row {number}: {extra} lies past the header's {width} columns. "
                "Put quotes around a cell that holds {delimiter!r}.",
                name=name,
                number=number,
                extra=quoted(extra),
                width=width,
                delimiter=delimiter,
            )
    if rows and len(rows[-1]) < width and any(rows[-1]) and not text.endswith(("\n", "\r")):
        raise InputError(
            "{name}, row {number}: the file ends after {n_cells} of {width} cells. If it was cut "
            "off, get it again; otherwise finish the row.",
            name=name,
            number=n_skipped + len(rows),
            n_cells=len(rows[-1]),
            width=width,
        )
    padding = [""] * width
    return pd.DataFrame([(row + padding)[:width] for row in rows], columns=range(width))


def _parse_rows(name: Message, text: str, delimiter: str) -> list[list[str]]:
    csv.field_size_limit(2**31 - 1)
    rows: list[list[str]] = []
    try:
        for row in csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True):
            rows.append(row)  # After an error, the length of the list tells where it was.
    except csv.Error:
        raise InputError(
            "{name}, row {number}: a quoted cell is not closed. If the file was cut off, get it "
            'again; otherwise write a quote inside a cell as "".',
            name=name,
            number=len(rows) + 1,
        ) from None
    return rows


def _rejoin_typed_note(row: list[str], header: list[str], delimiter: str) -> list[str]:
    """Repair a note in the last column that was typed with commas and without quotes.

    It is recognised by the space after each of its commas, which the other delimiters lack.
    """
    width = len(header)
    if len(row) <= width:
        return row
    after_a_space = [cell.startswith(" ") for cell in row]
    is_typed = all(after_a_space[width:]) and not any(after_a_space[:width])
    if is_typed and column_names.has_word(header[-1], column_names.REMARKS):
        return [*row[: width - 1], delimiter.join(row[width - 1 :])]
    return row
