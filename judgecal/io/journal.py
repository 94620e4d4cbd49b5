"""The journal in which the labelling page saves every label.

A journal is an append-only JSON Lines file. A later line replaces an earlier one from the same
annotator on the same row, and `io.sheet_labels` works out which labels are current. Version 2 adds
`kind`, `label_source` and `sheet` to version 1, which is still read and appended to. A line that a
crash has cut off is left out with a warning.

A line has its `version`; the row's `key`, `task` and `text_hash`; the `annotator`, `label`, `note`
and `label_source`; and `kind`, `time` and `sheet`, which `JournalEntry` describes.

This module reads and appends to journals, and links them with their sheets.

A sheet's journal is `SHEET.labels.jsonl`. Any other is listed in `SHEET.journals.txt`, so these
files must move together. A journal without its sheet still gives every label that the page has
seen.
"""

import json
import os
import re
import stat
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import Any

from judgecal.io.atomic import atomic_write, same_file
from judgecal.io.sheets import KEY_PREFIX, SheetKey
from judgecal.io.table import as_text
from judgecal.messages import (
    InputError,
    Message,
    Notice,
    cannot_read,
    cannot_write,
    count,
    file_name,
    quoted,
)

JOURNAL_VERSION = 2
JOURNAL_SUFFIX = ".labels.jsonl"
SHEET_SUFFIXES = (".csv", ".xlsx", ".tsv", ".jsonl")

# The kinds of entry, as they are stored.
PAGE_ENTRY = "own"
"""An annotator gave it on the labelling page."""
CELL_ENTRY = "cell"
"""It was typed into the sheet."""
FINAL_ENTRY = "final"
"""A reviewer gave it, to settle a disagreement."""

TEXT_FIELDS = ("annotator", "label", "note", "label_source", "time", "sheet")
ENTRY_START = re.compile(rb'\{"version": \d+, "task": ')
LINES_TO_RECOGNISE = 3
MAX_LINE_BYTES = 1 << 23

Record = Mapping[str, Any]


@dataclass(frozen=True)
class JournalEntry:
    """One annotator's label and note on one row. An empty label retracts an earlier one.

    Attributes:
        key: The row's key, in lower case.
        kind: `PAGE_ENTRY`, `CELL_ENTRY` or `FINAL_ENTRY`.
        time: When it was saved, in UTC.
        sheet: The path of the sheet that was being served, relative to the journal's folder.
        file: The file that the entry was read from.
        place: Its row or line in that file.
    """

    key: str
    annotator: str = ""
    label: str = ""
    note: str = ""
    kind: str = PAGE_ENTRY
    label_source: str = ""
    time: str = ""
    sheet: str = ""
    version: int = JOURNAL_VERSION
    file: str = ""
    place: object = ""


@dataclass(frozen=True)
class Journal:
    """The contents of a journal file.

    Attributes:
        records: The number and the JSON object of each valid line.
        damaged_lines: The numbers of the other lines, such as one that a crash cut off.
    """

    path: Path
    records: list[tuple[int, Record]] = field(default_factory=list)
    damaged_lines: list[int] = field(default_factory=list)

    @property
    def entries(self) -> list[JournalEntry]:
        """The entries, oldest first."""
        file = file_name(self.path)
        return [parse_entry(record, file, line) for line, record in self.records]

    @property
    def notices(self) -> list[Notice]:
        """A warning if any line is damaged."""
        if not self.damaged_lines:
            return []
        message = Message(
            "Cut off or damaged, and left out: {lines} of {path} (first at line {first}). The "
            "labelling page offers any row that lost its label again.",
            lines=count(len(self.damaged_lines), "line"),
            path=self.path,
            first=self.damaged_lines[0],
        )
        return [Notice("torn_journal", message)]


# Reading


def is_entry(record: Record) -> bool:
    """Whether a row is a journal entry, rather than a row of a sheet or another table."""
    is_stamped = as_text(record.get("version")) and as_text(record.get("time"))
    return bool(is_stamped and KEY_PREFIX.match(as_text(record.get("key"))))


def is_journal(path: Path) -> bool:
    """Whether a file is a journal, even if its first line is damaged."""
    with path.open("rb") as file:
        lines = [file.readline(MAX_LINE_BYTES) for _ in range(LINES_TO_RECOGNISE)]
    first, second = lines[:2]
    is_one_cut_off_entry = ENTRY_START.match(first) and not _parse_line(first) and not second
    return bool(is_one_cut_off_entry) or any(is_entry(_parse_line(line)) for line in lines)


def read_bytes(path: Path) -> bytes:
    """The bytes of a journal or a list of journals. A file that does not exist yet is empty."""
    try:
        return path.read_bytes() if path.is_file() else b""
    except OSError as error:
        raise cannot_read(path, error) from None


def read_journal(path: Path) -> Journal:
    """Read a journal. Damaged lines are skipped, and a later version is an error."""
    journal, file = Journal(path), file_name(path)
    for number, line in enumerate(read_bytes(path).splitlines(), 1):
        record = _parse_line(line)
        if "version" in record:
            _checked_version(record, file)
        if is_entry(record):
            journal.records.append((number, record))
        elif line.strip():
            journal.damaged_lines.append(number)
    return journal


def parse_entry(record: Record, file: str, place: object) -> JournalEntry:
    """A record of any supported version as an entry."""
    version = _checked_version(record, file)
    texts = {name: as_text(record.get(name)) for name in TEXT_FIELDS}
    texts["kind"] = as_text(record.get("kind")) or PAGE_ENTRY
    if version == 1 and texts["annotator"] == "sheet":
        # Version 1 gave this name to a cell that was copied from the sheet with no annotator.
        texts |= {"annotator": "", "kind": CELL_ENTRY}
    key = as_text(record["key"]).lower()
    return JournalEntry(key, **texts, version=version, file=file, place=place)


def _parse_line(line: bytes) -> Record:
    """The JSON object on a line, or an empty one if the line holds anything else."""
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return record if isinstance(record, dict) else {}


def _checked_version(record: Record, file: str) -> int:
    version = as_text(record["version"])
    if version not in map(str, range(1, JOURNAL_VERSION + 1)):
        raise InputError(
            "{file} is a journal of version {version}, and this judgecal reads up to version "
            "{latest}. Upgrade judgecal.",
            file=file,
            version=quoted(version),
            latest=JOURNAL_VERSION,
        )
    return int(version)


# Writing


def append_entries(
    path: Path, sheet: Path, entries: Sequence[tuple[SheetKey, JournalEntry]]
) -> list[JournalEntry]:
    """Save entries, all or none, and return them as they will be read back."""
    time = datetime.now(UTC).isoformat(timespec="microseconds")
    sheet_path = _relative_path(sheet, path)
    records = [
        {
            "version": JOURNAL_VERSION,
            "task": key.task,
            "annotator": entry.annotator,
            "label": entry.label,
            "note": entry.note,
            "kind": entry.kind,
            "label_source": entry.label_source,
            "text_hash": key.text_hash,
            "key": entry.key,
            "time": time,
            "sheet": sheet_path,
        }
        for key, entry in entries
    ]
    try:
        if not path.exists() and sheet.exists():
            _create_like(path, sheet)
        _append_lines(path, "".join(json.dumps(record) + "\n" for record in records).encode())
    except OSError as error:
        raise InputError(
            "Not saved: cannot write {path} ({reason}). Fix that, and try again.",
            path=path,
            reason=error.strerror,
        ) from None
    return [parse_entry(record, file_name(path), "") for record in records]


def _create_like(path: Path, sheet: Path) -> None:
    """Start a journal that is as private as its sheet, and writable even if the sheet is not."""
    with atomic_write(path, like=sheet):
        pass
    if not (mode := path.stat().st_mode) & stat.S_IWUSR:
        path.chmod(mode | stat.S_IWUSR)


def _append_lines(path: Path, lines: bytes) -> None:
    with path.open("a+b", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - 1, 0))
        if file.read(1) not in (b"", b"\n"):  # The last line was cut off.
            lines = b"\n" + lines
        if file.write(lines) < len(lines):
            file.truncate(size)
            raise OSError(0, "the disk is full")
        os.fsync(file.fileno())


def _relative_path(path: Path, origin: Path) -> str:
    """A path relative to the folder of `origin`, which stays valid if both are moved together."""
    folder, target = origin.parent.resolve(), path.parent.resolve() / path.name
    if target.drive != folder.drive:
        return target.as_posix()
    return Path(os.path.relpath(target, folder)).as_posix()


# Links between a sheet and its journals


def default_journal_path(sheet: str | PathLike[str]) -> Path:
    """Where the labelling page saves a sheet's labels, unless it is given another path."""
    return Path(sheet).with_suffix(JOURNAL_SUFFIX)


def journal_paths(sheet: Path) -> list[Path]:
    """A sheet's default journal, whether or not it exists, and then any that are linked to it."""
    return [default_journal_path(sheet), *(sheet.parent / line for line in _linked(sheet))]


def link_journals(sheet: Path, journals: Iterable[Path]) -> None:
    """Record these journals beside a sheet, so that `journal_paths` finds them."""
    known = journal_paths(sheet)
    new = [journal for journal in journals if not any(same_file(journal, path) for path in known)]
    if not new:
        return
    lines = [*_linked(sheet), *(_relative_path(journal, sheet) for journal in new)]
    path = _links_path(sheet)
    try:
        with atomic_write(path) as file:
            file.writelines(os.fsencode(line) + b"\n" for line in lines)
    except OSError as error:
        raise cannot_write(path, error) from None


def _links_path(sheet: Path) -> Path:
    """The file that lists a sheet's other journals, one relative path on each line."""
    return sheet.with_suffix(".journals.txt")


def _linked(sheet: Path) -> list[str]:
    lines = read_bytes(_links_path(sheet)).splitlines()
    return [os.fsdecode(line) for line in lines if line.strip()]


def candidate_sheets(journal: Journal) -> list[Path]:
    """The files that may be a journal's sheet, the likeliest first."""
    path = journal.path
    last_served = [path.parent / entry.sheet for entry in journal.entries[-1:] if entry.sheet]
    stem = path.name.removesuffix(JOURNAL_SUFFIX)
    same_name = [path.with_name(stem + suffix) for suffix in SHEET_SUFFIXES if stem != path.name]
    found = [sheet for sheet in (*last_served, *same_name) if sheet.is_file()]
    # A journal that was copied for an extended sheet still names the original, so its name wins.
    return sorted(found, key=lambda sheet: default_journal_path(sheet) != path)


def companion_files(path: Path) -> list[Path]:
    """The files that are read together with this one: a sheet's journals, or a journal's sheet."""
    with suppress(OSError):  # The file's reader reports the error.
        if path.is_file() and is_journal(path):
            return candidate_sheets(read_journal(path))[:1]
        if path.is_file():
            return [journal for journal in journal_paths(path) if journal.is_file()]
    return []
