"""How a sheet finds its journals, and a journal its sheet."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from judgecal.io.journal import (
    ENDING,
    Journal,
    contents,
    is_journal,
    journal_of,
    read_journal,
    relative,
)
from judgecal.io.replacing import replacing, same_file
from judgecal.messages import InputError

SHEET_ENDINGS = (".csv", ".xlsx", ".tsv", ".jsonl")


def list_of(sheet: Path) -> Path:
    """The file that names a sheet's journals, one a line, if any is not in the usual place."""
    return sheet.with_suffix(".journals.txt")


def journals_of(sheet: Path) -> list[Path]:
    """The usual journal, whether or not it is there yet, and then the listed ones."""
    return [journal_of(sheet), *(sheet.parent / line for line in _listed(sheet))]


def _listed(sheet: Path) -> list[str]:
    return [os.fsdecode(line) for line in contents(list_of(sheet)).splitlines() if line.strip()]


def link(sheet: Path, journals: Iterable[Path]) -> None:
    """Let a sheet find these journals."""
    known = journals_of(sheet)
    new = [each for each in journals if not any(same_file(each, other) for other in known)]
    if not new:
        return
    lines = [*_listed(sheet), *(relative(each, sheet) for each in new)]
    try:
        with replacing(list_of(sheet)) as file:
            file.writelines(os.fsencode(line) + b"\n" for line in lines)
    except OSError as error:
        raise InputError(f"Cannot write {list_of(sheet)}: {error.strerror}. Mend that.") from None


def sheets_of(journal: Journal) -> list[Path]:
    """The files that may be a journal's sheet, the likeliest first."""
    path = journal.path
    last_served = [path.parent / entry.sheet for entry in journal.entries[-1:] if entry.sheet]
    stem = path.name.removesuffix(ENDING)
    namesakes = [path.with_name(stem + ending) for ending in SHEET_ENDINGS if stem != path.name]
    found = [sheet for sheet in (*last_served, *namesakes) if sheet.is_file()]
    # A journal that was copied for a longer sheet still names the earlier one.
    return sorted(found, key=lambda sheet: journal_of(sheet) != path)


def companions(path: Path) -> list[Path]:
    """The files that are read with this one, if it is a sheet or a journal."""
    with suppress(OSError):  # Its reader will say what is wrong with it.
        if path.is_file() and is_journal(path):
            return sheets_of(read_journal(path))[:1]
        if path.is_file():
            return [journal for journal in journals_of(path) if journal.is_file()]
    return []
