"""The labels of a sheet while it is being served: what stands, and how more is saved."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from judgecal.io.journal import FINAL, JournalEntry, append_entries, exclusive_lock, read_journal
from judgecal.io.journal_links import journal_paths, link_journals
from judgecal.io.read import read_table
from judgecal.io.replacing import same_file
from judgecal.io.sheet_entries import entries_in_table, is_for_another_sheet, with_journals
from judgecal.io.standing import CurrentLabels, annotator_id
from judgecal.io.table import Table
from judgecal.labelling.screens import ScreenQuestion, Screen
from judgecal.messages import InputError


class LabelStore:
    """Reads the journals once, so it is made while `held`."""

    def __init__(self, sheet: Table, path: Path, journal: Path, screens: list[Screen]) -> None:
        self._path, self._journal = path, journal
        self._keys = {
            name: key for screen in screens for ask in screen.asks for name, key in ask.rows.items()
        }
        cells, own = entries_in_table(sheet).cells, read_journal(journal)
        if is_for_another_sheet(own, cells):
            raise InputError(
                f"{journal} holds labels of another sheet. Name another with `output`."
            )
        others = [read_journal(each) for each in journal_paths(path) if not same_file(each, journal)]
        found = with_journals(cells, [own, *others])
        self.notices, self._standing = found.notices, CurrentLabels(found.entries)
        if _may_write_beside(path):
            link_journals(path, [journal])
        self._copy(cells)
        self._read_at = path.stat().st_mtime_ns

    def sync_with_sheet(self) -> None:
        """Take in what was typed into the sheet since it was read."""
        with suppress(InputError, OSError):  # It may be half saved. An audit reads it anyway.
            if (saved_at := self._path.stat().st_mtime_ns) != self._read_at:
                self._copy(entries_in_table(read_table(self._path, "sheet")).cells)
                self._read_at = saved_at

    def _copy(self, cells: list[JournalEntry]) -> None:
        """The journal then holds every label, and shows which of two came later."""
        self._add(self._standing.edited_cells([cell for cell in cells if cell.key in self._keys]))

    def _add(self, entries: list[JournalEntry]) -> None:
        rows = [(self._keys[entry.key], entry) for entry in entries]
        for entry in append_entries(self._journal, self._path, rows) if rows else ():
            self._standing.add(entry)

    def display_name(self, name: str) -> str:
        """A person's name as it was first written."""
        return self._standing.display_name(name)

    def _entries(self, ask: ScreenQuestion) -> list[JournalEntry]:
        return [entry for key in ask.rows for entry in self._standing.on_row(key)]

    def votes(self, ask: ScreenQuestion) -> list[JournalEntry]:
        """The annotators' labels and notes."""
        return [e for e in self._entries(ask) if e.kind != FINAL and (e.label or e.note)]

    def open_rows(self, ask: ScreenQuestion) -> list[str]:
        """The keys of the rows that nobody has labelled."""
        done = {entry.key for entry in self.votes(ask) if entry.label}
        return [key for key in ask.rows if key not in done]

    def own_entry(self, ask: ScreenQuestion, name: str) -> JournalEntry:
        """What a person has said, on whichever copy of the row."""
        who = annotator_id(name)
        own = [e for e in self._entries(ask) if e.kind != FINAL and annotator_id(e.annotator) == who]
        return max(own, key=lambda entry: (bool(entry.label), entry.time), default=JournalEntry(""))

    def final_entry(self, ask: ScreenQuestion) -> JournalEntry:
        """What a review has said."""
        finals = [entry for entry in self._entries(ask) if entry.kind == FINAL]
        return finals[0] if finals else JournalEntry(next(iter(ask.rows)), kind=FINAL)

    def save(self, ask: ScreenQuestion, name: str, change: dict[str, str], *, final: bool) -> None:
        """Change a label, a note or both. A first label goes on a row that still needs one."""
        old = self.final_entry(ask) if final else self.own_entry(ask, name)
        key = old.key if final or old.label else [*self.open_rows(ask), *ask.rows][0]
        label, note = change.get("label", old.label), change.get("note", old.note)
        if (label, note) == (old.label, old.note):
            return
        entry = JournalEntry(key, self.display_name(name), label, note)
        if label == old.label:  # A note does not make another's label this person's.
            entry = replace(entry, label_source=old.label_source)
        self._add([replace(entry, kind=FINAL) if final else entry])


@contextmanager
def lock_files(sheet: Path, journal: Path, port: int) -> Iterator[None]:
    """Keep any other page off the sheet and the journal."""
    with ExitStack() as locks:
        if _may_write_beside(sheet):
            locks.enter_context(exclusive_lock(sheet, port))
        locks.enter_context(exclusive_lock(journal, port))
        yield


def _may_write_beside(sheet: Path) -> bool:
    """A sheet may lie in a read-only folder, with its journal elsewhere."""
    return all(os.access(path.parent, os.W_OK) for path in (sheet, sheet.resolve()))
