"""How a sheet finds its journals, and a journal its sheet."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from judgecal.io.journal import (
    JOURNAL_SUFFIX,
    Journal,
    read_bytes,
    is_journal,
    default_journal_path,
    read_journal,
    relative_path,
)
from judgecal.io.replacing import atomic_write, same_file
from judgecal.messages import InputError

SHEET_SUFFIXES = (".csv", ".xlsx", ".tsv", ".jsonl")


def journal_list_path(sheet: Path) -> Path:
    """The file that names a sheet's journals, one a line, if any is not in the usual place."""
    return sheet.with_suffix(".journals.txt")


def journal_paths(sheet: Path) -> list[Path]:
    """The usual journal, whether or not it is there yet, and then the listed ones."""
    return [default_journal_path(sheet), *(sheet.parent / line for line in _listed(sheet))]


def _listed(sheet: Path) -> list[str]:
    return [os.fsdecode(line) for line in read_bytes(journal_list_path(sheet)).splitlines() if line.strip()]


def link_journals(sheet: Path, journals: Iterable[Path]) -> None:
    """Let a sheet find these journals."""
    known = journal_paths(sheet)
    new = [each for each in journals if not any(same_file(each, other) for other in known)]
    if not new:
        return
    lines = [*_listed(sheet), *(relative_path(each, sheet) for each in new)]
    try:
        with atomic_write(journal_list_path(sheet)) as file:
            file.writelines(os.fsencode(line) + b"\n" for line in lines)
    except OSError as error:
        raise InputError(f"Cannot write {journal_list_path(sheet)}: {error.strerror}. Mend that.") from None


def candidate_sheets(journal: Journal) -> list[Path]:
    """The files that may be a journal's sheet, the likeliest first."""
    path = journal.path
    last_served = [path.parent / entry.sheet for entry in journal.entries[-1:] if entry.sheet]
    stem = path.name.removesuffix(JOURNAL_SUFFIX)
    namesakes = [path.with_name(stem + ending) for ending in SHEET_SUFFIXES if stem != path.name]
    found = [sheet for sheet in (*last_served, *namesakes) if sheet.is_file()]
    # A journal that was copied for a longer sheet still names the earlier one.
    return sorted(found, key=lambda sheet: default_journal_path(sheet) != path)


def companion_files(path: Path) -> list[Path]:
    """The files that are read with this one, if it is a sheet or a journal."""
    with suppress(OSError):  # Its reader will say what is wrong with it.
        if path.is_file() and is_journal(path):
            return candidate_sheets(read_journal(path))[:1]
        if path.is_file():
            return [journal for journal in journal_paths(path) if journal.is_file()]
    return []
