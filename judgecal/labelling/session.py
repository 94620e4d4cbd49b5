"""The state behind the labelling page.

`LabelStore` holds a sheet's current labels and saves new ones to its journal. `LabellingSession`
decides which screen each person gets, and what they may see of other people's labels.

An annotator sees only their own labels, and is never asked about one output twice. A reviewer sees
the outputs on which annotators disagree, and gives the final label. That is the output's label in
every estimate, and only a review changes it. The reviewer is not counted among the annotators.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from judgecal.ingest.tables import read_table
from judgecal.io.atomic import same_file
from judgecal.io.journal import (
    CELL_ENTRY,
    FINAL_ENTRY,
    PAGE_ENTRY,
    JournalEntry,
    append_entries,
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
from judgecal.labelling.locks import folder_is_writable
from judgecal.labelling.screens import Screen, ScreenQuestion, build_screens
from judgecal.labelling.stopping import StoppingRule
from judgecal.messages import InputError

RESERVED_SECONDS = 600
"""For this long after someone opens a screen, other annotators are offered it last."""

# The state of a question or a screen for one person.
OPEN = "open"
"""It needs their answer."""
MINE = "mine"
"""They have answered it."""
REUSED = "reused"
"""It has its labels from an earlier sheet."""
OTHERS = "others"
"""It needs nothing from them."""

View = dict[str, Any]
"""The JSON from which the page draws itself."""


class LabelStore:
    """The screens and the labels of a sheet that is being served.

    It reads the journals only once, so create and use it within `lock_files`.
    """

    def __init__(self, sheet: Table, path: Path, journal: Path, screens: list[Screen]) -> None:
        self.path, self._journal = path, journal
        self._set_screens(screens)
        cells, own_journal = entries_in_table(sheet).cells, read_journal(journal)
        if is_for_another_sheet(own_journal, cells):
            raise InputError(
                "{journal} holds labels of another sheet. Name another with `output`.",
                journal=journal,
            )
        others = [other for other in journal_paths(path) if not same_file(other, journal)]
        found = with_journals(cells, [own_journal, *map(read_journal, others)])
        self.notices = found.notices
        self._labels = CurrentLabels(found.entries)
        if folder_is_writable(path):
            link_journals(path, [journal])
        self._copy_edited_cells(cells)
        self._sheet_mtime: int | None = None

    def sync_with_sheet(self) -> None:
        """Pick up any rows that were added to the sheet, and anything that was typed into it."""
        try:
            mtime = self.path.stat().st_mtime_ns
            if mtime == self._sheet_mtime:
                return
            sheet = read_table(self.path, "sheet")
            cells = entries_in_table(sheet).cells
        except (InputError, OSError):
            return  # A spreadsheet may be saving it. An audit reads the cells in any case.
        self._add_screens(sheet, [cell.key for cell in cells])
        with suppress(InputError):
            self._copy_edited_cells(cells)
            self._sheet_mtime = mtime

    def display_name(self, name: str) -> str:
        """An annotator's name as it was first written."""
        return self._labels.display_name(name)

    def votes(self, question: ScreenQuestion) -> list[JournalEntry]:
        """The annotators' entries that hold a label or a note."""
        return [entry for entry in self._annotator_entries(question) if entry.label or entry.note]

    def labels_on(self, question: ScreenQuestion) -> list[str]:
        """Every label and skip on a question, with any final label."""
        return [entry.label for entry in self._entries(question) if entry.label]

    def open_rows(self, question: ScreenQuestion) -> list[str]:
        """The keys of a question's rows that nobody has labelled."""
        labelled = {entry.key for entry in self.votes(question) if entry.label}
        return [key for key in question.annotator_rows if key not in labelled]

    def own_entry(self, question: ScreenQuestion, name: str) -> JournalEntry:
        """One annotator's entry on any of a question's rows, or an empty one."""
        annotator = annotator_id(name)
        entries = self._annotator_entries(question)
        own = [entry for entry in entries if annotator_id(entry.annotator) == annotator]
        return max(own, key=lambda entry: (bool(entry.label), entry.time), default=JournalEntry(""))

    def final_entry(self, question: ScreenQuestion) -> JournalEntry:
        """The reviewer's entry, else one that was carried over, else an empty one."""
        entries = self._entries(question)
        reviewed = [entry for entry in entries if entry.kind == FINAL_ENTRY]
        carried = [entry for entry in entries if question.rows[entry.key].final and entry.label]
        return [*reviewed, *carried, JournalEntry(next(iter(question.rows)), kind=FINAL_ENTRY)][0]

    def save(
        self, question: ScreenQuestion, name: str, change: dict[str, str], *, final: bool
    ) -> None:
        """Save a new label, note or both. A person's first label goes on an unlabelled row."""
        old = self.final_entry(question) if final else self.own_entry(question, name)
        label, note = change.get("label", old.label), change.get("note", old.note)
        if (label, note) == (old.label, old.note):
            return
        rows = [old.key] if final or old.label else self.open_rows(question)
        key = (rows or question.annotator_rows)[0]
        kind = FINAL_ENTRY if final else PAGE_ENTRY
        entry = JournalEntry(key, self.display_name(name), label, note, kind)
        if label == old.label:  # Adding a note to a model's label does not make it a person's.
            entry = replace(entry, label_source=old.label_source)
        self._append([entry])

    def _set_screens(self, screens: list[Screen]) -> None:
        self.screens = screens
        self._keys = {
            text: key
            for screen in screens
            for question in screen.questions
            for text, key in question.rows.items()
        }

    def _add_screens(self, sheet: Table, keys: list[str]) -> None:
        """Put any new rows last, however the sheet is sorted, so that screens keep their number."""
        if not self._keys.keys() <= set(keys):
            raise InputError(
                "Not saved: {sheet} has lost rows since the page was started. Start it again.",
                sheet=self.path.name,
            )
        if len(set(keys)) > len(self._keys):
            position = {key: i for i, key in enumerate(self._keys)}
            order = np.argsort([position.get(key, len(position)) for key in keys], kind="stable")
            self._set_screens(build_screens(sheet.take(order)))

    def _entries(self, question: ScreenQuestion) -> list[JournalEntry]:
        return [entry for key in question.rows for entry in self._labels.on_row(key)]

    def _annotator_entries(self, question: ScreenQuestion) -> list[JournalEntry]:
        entries = (entry for key in question.annotator_rows for entry in self._labels.on_row(key))
        return [entry for entry in entries if entry.kind != FINAL_ENTRY]

    def _copy_edited_cells(self, cells: list[JournalEntry]) -> None:
        """Copy cells to the journal, so that it holds every label and shows which came later."""
        self._append(self._labels.edited_cells(cells))

    def _append(self, entries: list[JournalEntry]) -> None:
        if not entries:
            return
        keyed = [(self._keys[entry.key], entry) for entry in entries]
        for saved in append_entries(self._journal, self.path, keyed):
            self._labels.add(saved)


@dataclass(frozen=True)
class PageUser:
    """A person at the page. A reviewer gives final labels where annotators disagree."""

    name: str
    is_reviewer: bool


class _Reservation(NamedTuple):
    screen: int
    expires: float


class LabellingSession:
    """Serves screens to several people at once. Call its methods within `request_lock`.

    Annotators must stay blind, so nothing that it returns holds a key, an agent or a verdict.
    Screens and their questions are identified by position.
    """

    def __init__(self, store: LabelStore, stopping: StoppingRule | None = None) -> None:
        self._store, self._stopping = store, stopping
        self._reservations: dict[str, _Reservation] = {}
        self._lock = threading.Lock()
        self._is_closed = False

    @property
    def screens(self) -> list[Screen]:
        """The screens. More may be added at the end."""
        return self._store.screens

    @contextmanager
    def request_lock(self) -> Iterator[None]:
        """Admit one request at a time, after picking up any edits to the sheet."""
        with self._lock:
            if self._is_closed:
                raise InputError("Not saved: the server has stopped. Start it again.")
            self._store.sync_with_sheet()
            yield

    def close(self) -> None:
        """Wait for any request in progress, and refuse further ones."""
        with self._lock:
            self._is_closed = True

    def show(self, user: PageUser, number: int | None) -> View:
        """A screen with its texts. With no number, only the progress."""
        if number is None:
            return self._view(user, None)
        if not user.is_reviewer:
            expires = time.monotonic() + RESERVED_SECONDS
            self._reservations[annotator_id(user.name)] = _Reservation(number, expires)
        screen = self.screens[number]
        sections = screen.sections(self._store.path)
        return self._view(user, number) | {"task": screen.task, "sections": sections}

    def next_open(self, user: PageUser, after: int | None) -> View:
        """The next screen that needs this person, in the earliest look. Reserved ones come last."""
        start = 0 if after is None else after + 1
        reserved = set() if user.is_reviewer else self._reserved_by_others(user)
        is_open = [self._screen_state(user, screen) == OPEN for screen in self.screens]
        candidates = [number for number in range(len(self.screens)) if is_open[number]]

        def priority(number: int) -> tuple[int, ...]:
            return number in reserved, number == after, self.screens[number].look, number < start

        return self.show(user, min(candidates, key=priority, default=None))

    def step(self, user: PageUser, origin: int | None, *, back: bool) -> View:
        """The previous or the next screen, among those that this person has done or should do."""
        start = len(self.screens) if origin is None else origin
        numbers = range(start - 1, -1, -1) if back else range(start + 1, len(self.screens))
        relevant = (n for n in numbers if self._screen_state(user, self.screens[n]) in (OPEN, MINE))
        return self.show(user, next(relevant, origin))

    def list_screens(self, user: PageUser) -> list[View]:
        """Every screen that the person may open, with their own labels and notes."""
        states = [self._screen_state(user, screen) for screen in self.screens]
        return [
            {
                "number": number,
                "task": screen.task,
                "title": screen.title,
                "state": state,
                "answers": [self._own_answer(user, question) for question in screen.questions],
            }
            for number, (screen, state) in enumerate(zip(self.screens, states, strict=True))
            if state != OTHERS or not user.is_reviewer
        ]

    def save(self, user: PageUser, number: int, index: int, change: dict[str, str]) -> View:
        """Save a label or a note on a screen's question, and return the screen's new state."""
        question = self.screens[number].questions[index]
        if "label" in change:
            change = change | {"label": question.format.parse_label(change["label"])}
        if user.is_reviewer and (change.get("label") == SKIP or not self._is_reviewable(question)):
            raise InputError(
                "Not saved: a final label cannot be a skip, and is only for a row on which "
                "annotators disagree."
            )
        if not (user.is_reviewer or question.annotator_rows):
            raise InputError("Not saved: this has only a final label. Change that under Review.")
        self._store.save(question, user.name, change, final=user.is_reviewer)
        return self._view(user, number)

    def _reserved_by_others(self, user: PageUser) -> set[int]:
        now, annotator = time.monotonic(), annotator_id(user.name)
        return {
            reservation.screen
            for holder, reservation in self._reservations.items()
            if holder != annotator and reservation.expires > now
        }

    def _is_reviewable(self, question: ScreenQuestion) -> bool:
        """Whether annotators disagree on a question, or it has a final label already."""
        labels = [vote.label for vote in self._store.votes(question)]
        has_final_label = bool(self._store.final_entry(question).label)
        is_for_reviewers = has_final_label or not question.annotator_rows
        return is_for_reviewers or question.format.labels_disagree(labels)

    def _question_state(self, user: PageUser, question: ScreenQuestion) -> str:
        own = self._own_entry(user, question)
        if own.label:
            return REUSED if _is_reused(own, question) else MINE
        if user.is_reviewer:
            return OPEN if self._is_reviewable(question) else OTHERS
        if self._store.open_rows(question):
            return OPEN
        is_reused = any(_is_reused(vote, question) for vote in self._store.votes(question))
        return REUSED if is_reused else OTHERS

    def _screen_state(self, user: PageUser, screen: Screen) -> str:
        states = {self._question_state(user, question) for question in screen.questions}
        return next(state for state in (OPEN, MINE, REUSED, OTHERS) if state in states)

    def _own_entry(self, user: PageUser, question: ScreenQuestion) -> JournalEntry:
        if user.is_reviewer:
            return self._store.final_entry(question)
        return self._store.own_entry(question, user.name)

    def _own_answer(self, user: PageUser, question: ScreenQuestion) -> View:
        return _answer_view(self._own_entry(user, question), question)

    def _view(self, user: PageUser, number: int | None) -> View:
        questions = [] if number is None else self.screens[number].questions
        return {
            "annotator": self._store.display_name(user.name),
            "number": number,
            "n_screens": len(self.screens),
            "questions": [
                {"index": index, **self._question_view(user, question)}
                for index, question in enumerate(questions)
                if not user.is_reviewer or self._is_reviewable(question)
            ],
            **self._progress(user),
            "until": self._stopping and self._stopping.status(self.screens, self._store.labels_on),
        }

    def _question_view(self, user: PageUser, question: ScreenQuestion) -> View:
        """A question with the person's own answer. Only a reviewer sees other people's."""
        votes = self._store.votes(question) if user.is_reviewer else []
        state = self._question_state(user, question)
        return {
            **question.format.describe(),
            "part": question.part,
            **self._own_answer(user, question),
            "state": state,
            "settled": state != OPEN and bool(self._store.final_entry(question).label),
            "votes": [
                {"annotator": vote.annotator, **_answer_view(vote, question)} for vote in votes
            ],
        }

    def _progress(self, user: PageUser) -> dict[str, int]:
        """Rows that are labelled or, for a reviewer, disagreements that are settled."""
        questions = [question for screen in self.screens for question in screen.questions]
        states = [self._question_state(user, question) for question in questions]
        counts = {"own": states.count(MINE), "waiting": states.count(OPEN)}
        if user.is_reviewer:
            n_settled = states.count(MINE) + states.count(REUSED)
            return counts | {"done": n_settled, "total": n_settled + states.count(OPEN)}
        n_rows = sum(len(question.annotator_rows) for question in questions)
        n_open = sum(len(self._store.open_rows(question)) for question in questions)
        return counts | {"done": n_rows - n_open, "total": n_rows}


def _is_reused(entry: JournalEntry, question: ScreenQuestion) -> bool:
    return entry.kind == CELL_ENTRY and entry.key in question.reused_rows


def _answer_view(entry: JournalEntry, question: ScreenQuestion) -> View:
    return {"label": question.format.display_label(entry.label), "note": entry.note}
