"""The labels of a sheet while it is being served: what stands, and how more is saved."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from judgecal.ingest.tables import read_table
from judgecal.io.atomic import same_file
from judgecal.io.journal import (
    FINAL,
    JournalEntry,
    append_entries,
    exclusive_lock,
    journal_paths,
    link_journals,
    read_journal,
)
from judgecal.io.sheet_labels import (
    CurrentLabels,
    annotator_id,
    entries_in_table,
    is_for_another_sheet,
    with_journals,
)
from judgecal.io.table import Table
from judgecal.io.words import SKIP
from judgecal.labelling.screens import Screen, ScreenQuestion
from judgecal.messages import InputError

# merged from labelling.book: The labels of a sheet while it is being served: what stands, and how more is saved.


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
        others = [
            read_journal(each) for each in journal_paths(path) if not same_file(each, journal)
        ]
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
        own = [
            e for e in self._entries(ask) if e.kind != FINAL and annotator_id(e.annotator) == who
        ]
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


# merged from labelling.session: Who labels which screen of a sheet, and what each person may see of the labels.

RESERVED_SECONDS = 600
OPEN, MINE, OTHERS = "open", "mine", "others"
"""A screen waits for this person, or is done with their help, or is none of their business."""


@dataclass(frozen=True)
class PageUser:
    """A person at the page, who either labels or reviews."""

    name: str
    is_reviewer: bool


class LabellingSession:
    """Used within a `request_lock`. Nothing that it returns holds a key, an agent or a verdict."""

    def __init__(self, screens: list[Screen], book: LabelStore) -> None:
        self.screens, self.store = screens, book
        self._reserved: dict[str, tuple[int, float]] = {}
        self._lock, self._is_closed = threading.Lock(), False

    @contextmanager
    def request_lock(self) -> Iterator[None]:
        """Let one request in at a time, with the sheet's cells as they are now."""
        with self._lock:
            if self._is_closed:
                raise InputError("Not saved: the server has stopped. Start it again.")
            self.store.sync_with_sheet()
            yield

    def close(self) -> None:
        """Wait for a save that is under way, and allow no more."""
        with self._lock:
            self._is_closed = True

    def show(self, who: PageUser, number: int | None) -> dict[str, Any]:
        """A screen with its texts. With no number, only the progress."""
        if number is None:
            return self._view(who, None)
        if not who.is_reviewer:
            self._reserved[annotator_id(who.name)] = number, time.monotonic() + RESERVED_SECONDS
        screen = self.screens[number]
        return self._view(who, number) | {"task": screen.task, "sections": screen.sections()}

    def next(self, who: PageUser, after: int | None) -> dict[str, Any]:
        """The next screen that waits for this person. One that another has open comes last."""
        now = time.monotonic()
        start = 0 if after is None else after + 1
        taken = {
            number
            for name, (number, until) in self._reserved.items()
            if name != annotator_id(who.name) and until > now and not who.is_reviewer
        }
        waiting = (n for n, screen in enumerate(self.screens) if self._state(who, screen) == OPEN)
        return self.show(who, min(waiting, key=lambda n: (n in taken, n < start), default=None))

    def save(self, who: PageUser, number: int, ask: int, change: dict[str, str]) -> dict[str, Any]:
        """Put a label or a note on disk, and give the screen's labels again."""
        asked = self.screens[number].asks[ask]
        if "label" in change:
            change = change | {"label": asked.question.parse_label(change["label"])}
        if who.is_reviewer and (change.get("label") == SKIP or not self._in_review(asked)):
            raise InputError("Not saved: a final label takes a side on a row where people split.")
        self.store.save(asked, who.name, change, final=who.is_reviewer)
        return self._view(who, number)

    def _in_review(self, ask: ScreenQuestion) -> bool:
        labels = [entry.label for entry in self.store.votes(ask)]
        return ask.question.labels_disagree(labels) or bool(self.store.final_entry(ask).label)

    def _ask_state(self, who: PageUser, ask: ScreenQuestion) -> str:
        if who.is_reviewer:
            if self.store.final_entry(ask).label:
                return MINE
            return OPEN if self._in_review(ask) else OTHERS
        if self.store.own_entry(ask, who.name).label:
            return MINE
        return OPEN if self.store.open_rows(ask) else OTHERS

    def _state(self, who: PageUser, screen: Screen) -> str:
        states = {self._ask_state(who, ask) for ask in screen.asks}
        return next(state for state in (OPEN, MINE, OTHERS) if state in states)

    def _view(self, who: PageUser, number: int | None) -> dict[str, Any]:
        asks = [] if number is None else self.screens[number].asks
        return {
            "annotator": self.store.display_name(who.name),
            "number": number,
            "asks": [
                {"index": index, **self._describe(who, ask)}
                for index, ask in enumerate(asks)
                if not who.is_reviewer or self._in_review(ask)
            ],
            **self._progress(who),
        }

    def _progress(self, who: PageUser) -> dict[str, int]:
        asks = [ask for screen in self.screens for ask in screen.asks]
        states = [self._ask_state(who, ask) for ask in asks]
        own = states.count(MINE)
        if who.is_reviewer:
            return {"done": own, "total": own + states.count(OPEN), "own": own}
        total = sum(len(ask.rows) for ask in asks)
        left = sum(len(self.store.open_rows(ask)) for ask in asks)
        return {"done": total - left, "total": total, "own": own}

    def _said(self, who: PageUser, ask: ScreenQuestion) -> dict[str, str]:
        entry = (
            self.store.final_entry(ask) if who.is_reviewer else self.store.own_entry(ask, who.name)
        )
        return {"label": ask.question.display_label(entry.label), "note": entry.note}

    def _describe(self, who: PageUser, ask: ScreenQuestion) -> dict[str, Any]:
        """Only a reviewer sees what others have said."""
        voices = [
            {
                "annotator": each.annotator,
                "label": ask.question.display_label(each.label),
                "note": each.note,
            }
            for each in (self.store.votes(ask) if who.is_reviewer else ())
        ]
        state = self._ask_state(who, ask)
        return ask.question.describe() | self._said(who, ask) | {"state": state, "voices": voices}

    def step(self, who: PageUser, origin: int | None, *, back: bool) -> dict[str, Any]:
        """The neighbouring screen, passing over those that are others' business."""
        start = len(self.screens) if origin is None else origin
        numbers = range(start - 1, -1, -1) if back else range(start + 1, len(self.screens))
        found = (n for n in numbers if self._state(who, self.screens[n]) != OTHERS)
        return self.show(who, next(found, origin))

    def list_screens(self, who: PageUser) -> list[dict[str, Any]]:
        """Every screen that the person may pick, with their own labels and notes."""
        return [
            {
                "number": number,
                "task": screen.task,
                "title": screen.title,
                "state": state,
                "said": [self._said(who, ask) for ask in screen.asks],
            }
            for number, screen in enumerate(self.screens)
            if (state := self._state(who, screen)) != OTHERS or not who.is_reviewer
        ]
