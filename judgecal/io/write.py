"""Write text, and tables that a spreadsheet will not run, to a file that was claimed."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import pandas as pd

from judgecal.io.atomic import is_stream
from judgecal.io.workbooks import write_workbook
from judgecal.messages import InputError

if TYPE_CHECKING:
    from judgecal.io.claims import Claim

FORMULA = re.compile(r"(?!-[\d.]+$)'*(?:[\t\r]|\s*[=+\-@])")
"""Text that a spreadsheet would run, or that looks as if it had been defused already."""


def escape_formula(cell: object) -> object:
    """Put an apostrophe before text that would be a formula. `restored` takes it off again."""
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def unescape_formula(text: str) -> str:
    """The text as it was before `defused`."""
    return text[1:] if text.startswith("'") and FORMULA.match(text, 1) else text


def write_csv(file: TextIO, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write rows as CSV."""
    csv.writer(file).writerows(map(escape_formula, row) for row in chain([columns], rows))


def frame_rows(frame: pd.DataFrame) -> Iterator[Sequence[object]]:
    """A frame's rows, with `None` for missing values."""
    return frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)


def records_of(frame: pd.DataFrame) -> Iterator[dict[str, object]]:
    """The same rows, by the names of their columns."""
    columns = list(frame.columns)
    return (dict(zip(columns, row, strict=True)) for row in frame_rows(frame))


def csv_text(frame: pd.DataFrame) -> str:
    """A table as CSV."""
    buffer = io.StringIO()
    write_csv(buffer, list(frame.columns), frame_rows(frame))
    return buffer.getvalue()


def check_table_suffix(path: Path) -> None:
    """Stop unless `write_table` knows this kind of file."""
    if path.suffix.lower() not in (".csv", ".jsonl", ".xlsx") and not is_stream(path):
        raise InputError(f"{path} names no format. End it in .csv, .jsonl or .xlsx.")


def write_table(target: "Claim", columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write rows, one at a time, in the format that the file's name asks for."""
    ending = target.path.suffix.lower()
    with target.writing() as file:
        if ending == ".xlsx":
            write_workbook(file, columns, rows)
            return
        with io.TextIOWrapper(file, encoding="utf-8", newline="") as text:
            if ending == ".jsonl":
                for row in rows:
                    text.write(json.dumps(dict(zip(columns, row, strict=True)), default=str) + "\n")
            else:
                write_csv(text, columns, rows)


def write_frame(target: "Claim", frame: pd.DataFrame) -> None:
    """Write a DataFrame as `write_table` does."""
    write_table(target, list(frame.columns), frame_rows(frame))


def write_text(target: "Claim", text: str) -> None:
    """Write a file as UTF-8."""
    with target.writing() as file:
        file.write(text.encode("utf-8", "backslashreplace"))
