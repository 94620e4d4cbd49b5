"""Write files whole or not at all, and tables that a spreadsheet will not run."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from judgecal.messages import InputError

FORMULA = re.compile(r"(?!-[\d.]+$)'*[=+\-@\t\r]")
"""Text that a spreadsheet would run, or that looks as if it had been defused already."""


def defused(cell: object) -> object:
    """Put an apostrophe before text that would be a formula. `restored` takes it off again."""
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def restored(text: str) -> str:
    """The text as it was before `defused`."""
    return text[1:] if text.startswith("'") and FORMULA.match(text, 1) else text


def csv_text(frame: pd.DataFrame) -> str:
    """A table as CSV."""
    safe = frame.rename(columns=defused).astype(object).map(defused)
    return safe.to_csv(index=False, lineterminator="\r\n")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a scratch path that takes the place of `path` if all goes well."""
    special = path.exists() and not path.is_file()  # A pipe or a device cannot be replaced.
    target = path if special else path.resolve()
    scratch = target if special else target.with_name(f".{os.getpid()}.{target.name}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            if not special:
                scratch.replace(target)
        finally:
            if not special:
                scratch.unlink(missing_ok=True)
    except OSError as error:
        why = error.strerror or error
        raise InputError(f"Cannot write {path}: {why}. Mend that, or name another file.") from None


def write_text(path: Path, text: str) -> None:
    """Write a file as UTF-8."""
    with replacing(path) as scratch:
        scratch.write_text(text, "utf-8", "backslashreplace", newline="")
