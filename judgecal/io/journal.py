"""The journal in which the labelling page keeps every label: its lines, its version, its lock."""

import json
import os
import re
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import Any

from judgecal.io.atomic import atomic_write, same_file
from judgecal.io.sheets import KEY_PREFIX, SheetKey
from judgecal.io.table import as_text
from judgecal.messages import InputError, Notice, count, quoted

# merged from io.journal: The journal in which the labelling page keeps every label: its lines, its version, its lock.
#
# A journal only grows, by one JSON object a line. Version 2 adds `kind`, `label_source` and `sheet`.

JOURNAL_VERSION = 2
JOURNAL_SUFFIX = ".labels.jsonl"
OWN, CELL, FINAL = "own", "cell", "final"
"""The kinds of entry: given on the page, copied from the sheet, and given in review."""
ENTRY_START = re.compile(rb'\{"version": \d+, "task": ')
FIRST_LINES, LONGEST_LINE = 3, 1 << 23
TEXT_FIELDS = ("annotator", "label", "note", "label_source", "time", "sheet")
Record = Mapping[str, Any]


@dataclass(frozen=True)
class JournalEntry:
    """All that one person says of one row. With no label, it takes an earlier one back.

    Attributes:
        sheet: The sheet's path from the journal's folder.
        file: The file that it was read from, and `place` its row or line there.
    """

    key: str
    annotator: str = ""
    label: str = ""
    note: str = ""
    kind: str = OWN
    label_source: str = ""
    time: str = ""
    sheet: str = ""
    version: int = JOURNAL_VERSION
    file: str = ""
    place: object = ""


@dataclass(frozen=True)
class Journal:
    """What a journal's file holds. `damaged_lines` has the numbers of the lines that are no entries."""

    path: Path
    records: list[tuple[int, Record]] = field(default_factory=list)
    damaged_lines: list[int] = field(default_factory=list)

    @property
    def entries(self) -> list[JournalEntry]:
        """The entries, oldest first."""
        return [parse_entry(record, str(self.path), line) for line, record in self.records]

    @property
    def notices(self) -> list[Notice]:
        """A notice if any line is torn."""
        if not self.damaged_lines:
            return []
        message = (
            f"Cut off or damaged, and left out: {count(len(self.damaged_lines), 'line')} of {self.path} "
            f"(first at line {self.damaged_lines[0]}). The labelling page offers any row that lost its "
            "label again."
        )
        return [Notice("torn_journal", message)]


def default_journal_path(sheet: str | PathLike[str]) -> Path:
    """Where the labelling page keeps a sheet's labels, unless it is told otherwise."""
    return Path(sheet).with_suffix(JOURNAL_SUFFIX)


def is_entry(record: Record) -> bool:
    """Whether a row is of a journal."""
    is_stamped = as_text(record.get("version")) and as_text(record.get("time"))
    return bool(is_stamped and KEY_PREFIX.match(as_text(record.get("key"))))


def is_journal(path: Path) -> bool:
    """Whether a file is a journal, even if its first line is torn."""
    with path.open("rb") as file:
        lines = [file.readline(LONGEST_LINE) for _ in range(FIRST_LINES)]
    only_a_torn_line = ENTRY_START.match(lines[0]) and not _parsed(lines[0]) and not lines[1]
    return bool(only_a_torn_line) or any(is_entry(_parsed(line)) for line in lines)


def _parsed(line: bytes) -> Record:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return record if isinstance(record, dict) else {}


def read_bytes(path: Path) -> bytes:
    """A journal's bytes. One that is not there yet has none."""
    try:
        return path.read_bytes() if path.is_file() else b""
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Mend that.") from None


def read_journal(path: Path) -> Journal:
    """Every line that is whole."""
    journal = Journal(path)
    for number, line in enumerate(read_bytes(path).splitlines(), 1):
        record = _parsed(line)
        if "version" in record:
            _version_of(record, str(path))
        if is_entry(record):
            journal.records.append((number, record))
        elif line.strip():
            journal.damaged_lines.append(number)
    return journal


def _version_of(record: Record, file: str) -> int:
    version = as_text(record["version"])
    if version not in map(str, range(1, JOURNAL_VERSION + 1)):
        raise InputError(
            f"{file} is a journal of version {quoted(version)}, and this judgecal reads up to "
            f"version {JOURNAL_VERSION}. Upgrade judgecal."
        )
    return int(version)


def parse_entry(record: Record, file: str, place: object) -> JournalEntry:
    """A line of any known version as an entry."""
    version = _version_of(record, file)
    texts = {name: as_text(record.get(name)) for name in TEXT_FIELDS}
    texts["kind"] = as_text(record.get("kind")) or OWN
    if version == 1 and texts["annotator"] == "sheet":  # So it named a cell that had no name.
        texts |= {"annotator": "", "kind": CELL}
    return JournalEntry(
        as_text(record["key"]).lower(), **texts, version=version, file=file, place=place
    )


def append_entries(
    path: Path, sheet: Path, rows: Sequence[tuple[SheetKey, JournalEntry]]
) -> list[JournalEntry]:
    """Put entries on disk, all or none, and return them as they will be read."""
    shared = {
        "time": datetime.now(UTC).isoformat(timespec="microseconds"),
        "sheet": relative_path(sheet, path),
    }
    records = [_record(key, entry) | shared for key, entry in rows]
    try:
        _add_lines(path, "".join(json.dumps(record) + "\n" for record in records).encode())
    except OSError as error:
        raise InputError(
            f"Not saved: cannot write {path} ({error.strerror}). Mend that, and try again."
        ) from None
    return [parse_entry(record, str(path), "") for record in records]


def _record(key: SheetKey, entry: JournalEntry) -> dict[str, object]:
    said = ("annotator", "label", "note", "kind", "label_source")
    return {
        "version": JOURNAL_VERSION,
        "task": key.task,
        **{name: getattr(entry, name) for name in said},
        "text_hash": key.text_hash,
        "key": entry.key,
    }


def _add_lines(path: Path, lines: bytes) -> None:
    with path.open("a+b", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - 1, 0))
        if file.read(1) not in (b"", b"\n"):  # The last line is torn.
            lines = b"\n" + lines
        if file.write(lines) < len(lines):
            file.truncate(size)
            raise OSError(0, "the disk is full")
        os.fsync(file.fileno())


def relative_path(path: Path, origin: Path) -> str:
    """The way to a file from another's folder, which still holds when both are moved."""
    folder, target = origin.parent.resolve(), path.parent.resolve() / path.name
    if target.drive != folder.drive:
        return target.as_posix()
    return Path(os.path.relpath(target, folder)).as_posix()


@contextmanager
def exclusive_lock(path: Path, port: int) -> Iterator[None]:
    """Keep other pages off a file, and tell them this one's port.

    The lock is SQLite's, which works on every system and ends with its process.
    """
    target = path.resolve()
    lock = target.with_name(f".{target.name}.lock")
    try:
        lock.parent.mkdir(parents=True, exist_ok=True)
        holder = sqlite3.connect(lock, timeout=0, check_same_thread=False)
        _take(holder, path, port)
    except (OSError, sqlite3.Error) as error:
        raise InputError(f"Cannot write {lock}: {error}. Mend that.") from None
    try:
        yield
    finally:
        holder.close()
        with suppress(OSError):
            lock.unlink()


def _take(holder: sqlite3.Connection, path: Path, port: int) -> None:
    try:
        holder.execute(f"PRAGMA user_version = {port:d}")
        holder.execute("BEGIN IMMEDIATE")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
        [theirs] = holder.execute("PRAGMA user_version").fetchone()
        holder.close()
        raise InputError(
            f"{path} is being labelled already, at http://127.0.0.1:{theirs}/. Several people can "
            "use that page at once. Open it, or stop it first."
        ) from None


# merged from io.journal_links: How a sheet finds its journals, and a journal its sheet.

SHEET_SUFFIXES = (".csv", ".xlsx", ".tsv", ".jsonl")


def journal_list_path(sheet: Path) -> Path:
    """The file that names a sheet's journals, one a line, if any is not in the usual place."""
    return sheet.with_suffix(".journals.txt")


def journal_paths(sheet: Path) -> list[Path]:
    """The usual journal, whether or not it is there yet, and then the listed ones."""
    return [default_journal_path(sheet), *(sheet.parent / line for line in _listed(sheet))]


def _listed(sheet: Path) -> list[str]:
    return [
        os.fsdecode(line)
        for line in read_bytes(journal_list_path(sheet)).splitlines()
        if line.strip()
    ]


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
        raise InputError(
            f"Cannot write {journal_list_path(sheet)}: {error.strerror}. Mend that."
        ) from None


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
