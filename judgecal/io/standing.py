"""Which labels stand, given a sheet's cells and the entries of its journals."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from judgecal.io.journal import CELL, FINAL, JournalEntry

PLACEHOLDER_ANNOTATORS = ("", "second")
"""What `sample` leaves in the column of annotators."""
Slot = tuple[str, str | None]


def annotator_id(name: str) -> str:
    """What the spellings of one name share."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def slot_of(entry: JournalEntry) -> Slot:
    """A row holds one entry for each person, and one final label."""
    return entry.key, None if entry.kind == FINAL else annotator_id(entry.annotator)


class CurrentLabels:
    """The last word of each person on each row."""

    def __init__(self, entries: Iterable[JournalEntry] = ()) -> None:
        self._rows: dict[str, dict[str | None, JournalEntry]] = {}
        self._copied: dict[Slot, JournalEntry] = {}
        self._in_version_1: set[tuple[Slot, str]] = set()
        self._spellings: dict[str, str] = {}
        for entry in entries:
            self.add(entry)

    def __iter__(self) -> Iterator[JournalEntry]:
        return (entry for row in self._rows.values() for entry in row.values())

    def on_row(self, key: str) -> list[JournalEntry]:
        """The entries that stand on one row."""
        return list(self._rows.get(key, {}).values())

    def display_name(self, name: str) -> str:
        """A name as it was first written."""
        return self._spellings.get(annotator_id(name), name)

    def add(self, entry: JournalEntry) -> None:
        """Take in an entry that is later than all the others."""
        key, who = slot_of(entry)
        self._spellings.setdefault(annotator_id(entry.annotator), entry.annotator)
        row = self._rows.setdefault(key, {})
        if entry.version == 1:
            self._in_version_1.add((slot_of(entry), entry.label))
        if entry.kind == CELL:
            self._copied[key, who] = entry
            if (own := row.get(who)) and own.kind != CELL:  # An empty cell erases nothing of it.
                entry = replace(entry, note=entry.note or own.note) if entry.label else own
        row[who] = entry

    def edited_cells(self, cells: Sequence[JournalEntry]) -> list[JournalEntry]:
        """What was typed into a sheet, or cleared there, since the page last copied its cells."""
        present = {slot_of(cell) for cell in cells}
        rows = {cell.key: cell for cell in cells}
        gone = [
            replace(rows[old.key], annotator=old.annotator, label="", note="")
            for old in self._copied.values()
            if old.key in rows and slot_of(old) not in present
        ]
        return [cell for cell in (*gone, *cells) if self._is_new(cell)]

    def _is_new(self, cell: JournalEntry) -> bool:
        if old := self._copied.get(slot_of(cell)):
            if not cell.label and _in_another_format(old.sheet, cell.file):
                return False
            return _said(old) != _said(cell)
        if (slot_of(cell), cell.label) in self._in_version_1:  # It did not mark its copies.
            return self._adds_to_its_copy(cell)
        repeats = any(cell.label.lower() == each.label.lower() for each in self._votes(cell.key))
        return bool(cell.label or cell.note) and not (repeats and cell.annotator in PLACEHOLDER_ANNOTATORS)

    def _adds_to_its_copy(self, cell: JournalEntry) -> bool:
        copy = self._rows[cell.key][annotator_id(cell.annotator)]
        says_more = cell.label_source != copy.label_source or cell.note not in ("", copy.note)
        return copy.label == cell.label and says_more

    def contradicts(self, cell: JournalEntry) -> bool:
        """Whether a cell that may be the same person's differs from a label given on the page."""
        return bool(cell.label) and any(
            each.kind != CELL
            and each.label.lower() != cell.label.lower()
            and (cell.annotator in PLACEHOLDER_ANNOTATORS or slot_of(each) == slot_of(cell))
            for each in self._votes(cell.key)
        )

    def _votes(self, key: str) -> list[JournalEntry]:
        return [entry for entry in self.on_row(key) if entry.label and entry.kind != FINAL]


def _said(cell: JournalEntry) -> tuple[str, ...]:
    return (cell.label, cell.note, cell.label_source) if cell.label or cell.note else ()


def _in_another_format(one: str, other: str) -> bool:
    """sheet.csv and sheet.xlsx share a journal, and what is empty in one was never cleared."""
    return Path(one).stem == Path(other).stem and Path(one).suffix != Path(other).suffix
