"""Read a sheet and its journals as one table of labels.

People label a sheet in two places: in its cells, with a spreadsheet, and on the labelling page,
which writes a journal. Either file can be given as the labels, and both give the same table.

1. `read_entries` gathers the cells and the journal entries.
2. `CurrentLabels` replays the entries, and finds the cells that were edited after them.
3. `as_label_table` expands each current label to the items that its row's key lists.

If a row was labelled on the page, and its cell

- names the same annotator, the later label stands, and a cell that the page has not seen is later;
- names nobody and agrees, it is the same label, and counts once;
- names nobody and differs, it is another person's label, and the row comes up for review;
- is changed or cleared after the page copied it, the copy is changed or retracted.

A DataFrame has no path, so only its own rows are read.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from heapq import merge
from itertools import compress
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from judgecal.io.atomic import same_file
from judgecal.io.formats import list_files, plain_cells, read_file
from judgecal.io.journal import (
    CELL_ENTRY,
    FINAL_ENTRY,
    Journal,
    JournalEntry,
    candidate_sheets,
    is_entry,
    is_journal,
    journal_paths,
    parse_entry,
    read_journal,
)
from judgecal.io.sheets import (
    CONFLICT_COLUMN,
    CONSECUTIVE_COLUMN,
    DRAW_COLUMN,
    FINAL_COLUMN,
    MISSING_ROWS_COLUMN,
    PERIOD_COLUMN,
    SheetKey,
    decode_keys,
    is_sheet,
)
from judgecal.io.sources import Source
from judgecal.io.table import Table
from judgecal.io.words import format_list
from judgecal.messages import InputError, Message, Notice, count
from judgecal.stats.arrays import Bools

SHOWN_OUTPUT = "Shown output"
"""In a label table that was read from a sheet, the text that the labeller saw."""

ANSWER_COLUMNS = ("label", "annotator", "note", "label_source")
"""The columns of a sheet that people fill in."""
HINT_COLUMN = "label_with"
"""The column of a sheet that says what each label means, where pass and fail would not."""
SECOND_ANNOTATOR = "second"
"""What `sample` writes as the annotator of a row that is for a second person."""
PLACEHOLDER_ANNOTATORS = ("", SECOND_ANNOTATOR)
PAIR_SIDES = {"first": "a", "second": "b", "1": "a", "2": "b"}
"""A label on a pair names a position on the sheet. The key lists the agents in that order."""

BY_TIME = attrgetter("time")


# Gathering cells and entries


@dataclass(frozen=True)
class SheetEntries:
    """Everything that was entered for a sheet.

    Attributes:
        cells: An entry for each row of the sheet, filled in or not.
        entries: The entries of its journals, oldest first.
        sheet: If a journal was read, the sheet that was found for it.
    """

    cells: list[JournalEntry]
    entries: list[JournalEntry] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    sheet: Table | None = None


def read_entries(table: Table) -> SheetEntries:
    """The entries in a sheet, a journal or a folder, and in the files that are linked to it."""
    path = Path(table.name)
    if path.is_file() and is_journal(path):
        return _journal_with_its_sheet(read_journal(path))
    found = entries_in_table(table)
    if path.is_file() and found.cells:
        return with_journals(found.cells, map(read_journal, journal_paths(path)))
    if path.is_dir():
        journals = [read_journal(file) for file in list_files(path)[0] if is_journal(file)]
        return replace(found, notices=_notices_of(journals))
    return found


def entries_in_table(table: Table) -> SheetEntries:
    """The entries in a table's own rows. A folder's table may mix cells and journal entries."""
    decode_keys(table)  # Report a damaged key here, where its row is known.
    names = ("key", *ANSWER_COLUMNS, "version", "time", "kind", "sheet")
    columns = [table.texts(name, np.arange(len(table))) for name in names]
    cells, entries = [], []
    for place, *texts in zip(table.frame.index, *columns, strict=True):
        row = dict(zip(names, texts, strict=True))
        if is_entry(row):
            entries.append(parse_entry(row, table.name, place))
        else:
            key, answers = row["key"].lower(), {name: row[name] for name in ANSWER_COLUMNS}
            cells.append(
                JournalEntry(key, **answers, kind=CELL_ENTRY, file=table.name, place=place)
            )
    return SheetEntries(cells, sorted(entries, key=BY_TIME))


def with_journals(cells: list[JournalEntry], journals: Iterable[Journal]) -> SheetEntries:
    """A sheet's cells with the entries of these journals, except any that is another sheet's."""
    own = [journal for journal in journals if not is_for_another_sheet(journal, cells)]
    entries = merge(*(journal.entries for journal in own), key=BY_TIME)
    return SheetEntries(cells, list(entries), _notices_of(own))


def is_for_another_sheet(journal: Journal, cells: list[JournalEntry]) -> bool:
    """Whether a journal has entries, and none of them is on a row of this sheet."""
    keys = {entry.key for entry in journal.entries}
    return bool(keys) and keys.isdisjoint(cell.key for cell in cells)


def _journal_with_its_sheet(journal: Journal) -> SheetEntries:
    """A journal's entries, with its sheet's cells and other journals if the sheet is found."""
    notices = []
    for sheet in candidate_sheets(journal):
        try:
            table = plain_cells(read_file(sheet, Source(sheet), "sheet"))
            table = table if table is not None and is_sheet(table) else None
            cells = [] if table is None else entries_in_table(table).cells
        except InputError as error:
            message = Message(
                "Any labels that were typed into {sheet} are left out. {error}",
                sheet=sheet,
                error=error,
            )
            notices.append(Notice("sheet_not_read", message))
            continue
        if not is_for_another_sheet(journal, cells):
            others = [path for path in journal_paths(sheet) if not same_file(path, journal.path)]
            found = with_journals(cells, [journal, *map(read_journal, others)])
            return replace(found, sheet=table)
    return SheetEntries([], journal.entries, [*journal.notices, *notices])


def _notices_of(journals: list[Journal]) -> list[Notice]:
    return [notice for journal in journals for notice in journal.notices]


# Which labels are current

Slot = tuple[str, str | None]
"""A row's key, and an `annotator_id` or `None` for the final label. A slot holds one entry."""


def annotator_id(name: str) -> str:
    """A name without the differences of case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _slot(entry: JournalEntry) -> Slot:
    return entry.key, None if entry.kind == FINAL_ENTRY else annotator_id(entry.annotator)


class CurrentLabels:
    """The latest entry of each annotator on each row, and each row's latest final label.

    A cell has no timestamp. The page therefore copies cells into the journal as it sees them, and a
    cell that differs from its latest copy is newer than every entry.
    """

    def __init__(self, entries: Iterable[JournalEntry] = ()) -> None:
        self._rows: dict[str, dict[str | None, JournalEntry]] = {}
        self._copied_cells: dict[Slot, JournalEntry] = {}
        self._version_1_labels: set[tuple[Slot, str]] = set()
        self._display_names: dict[str, str] = {}
        for entry in entries:
            self.add(entry)

    def __iter__(self) -> Iterator[JournalEntry]:
        return (entry for row in self._rows.values() for entry in row.values())

    def on_row(self, key: str) -> list[JournalEntry]:
        """The current entries on one row."""
        return list(self._rows.get(key, {}).values())

    def display_name(self, name: str) -> str:
        """An annotator's name as it was first written."""
        return self._display_names.get(annotator_id(name), name)

    def add(self, entry: JournalEntry) -> None:
        """Add an entry that is later than all the others."""
        slot = _slot(entry)
        key, annotator = slot
        self._display_names.setdefault(annotator_id(entry.annotator), entry.annotator)
        row = self._rows.setdefault(key, {})
        if entry.version == 1:
            self._version_1_labels.add((slot, entry.label))
        if entry.kind == CELL_ENTRY:
            self._copied_cells[slot] = entry
            previous = row.get(annotator)
            if previous and previous.kind != CELL_ENTRY:
                # An empty cell erases neither the label nor the note that was given on the page.
                if not entry.label:
                    return
                entry = replace(entry, note=entry.note or previous.note)
        row[annotator] = entry

    def edited_cells(self, cells: Sequence[JournalEntry]) -> list[JournalEntry]:
        """The cells that were filled in, changed or cleared since the page last copied them.

        Changing a row's annotator also retracts the label under the old name.
        """
        slots = {_slot(cell) for cell in cells}
        by_key = {cell.key: cell for cell in cells}
        retractions = [
            replace(by_key[copy.key], annotator=copy.annotator, label="", note="")
            for slot, copy in self._copied_cells.items()
            if copy.key in by_key and slot not in slots
        ]
        return [cell for cell in (*retractions, *cells) if self._is_edited(cell)]

    def contradicts(self, cell: JournalEntry) -> bool:
        """Whether a cell differs from a label that the same person may have given on the page."""
        return bool(cell.label) and any(
            vote.kind != CELL_ENTRY
            and vote.label.lower() != cell.label.lower()
            and (cell.annotator in PLACEHOLDER_ANNOTATORS or _slot(vote) == _slot(cell))
            for vote in self._votes(cell.key)
        )

    def _is_edited(self, cell: JournalEntry) -> bool:
        slot = _slot(cell)
        if copy := self._copied_cells.get(slot):
            # sheet.csv and sheet.xlsx share a journal. A cell that is empty in one was not cleared.
            if not cell.label and _same_name_other_format(copy.sheet, cell.file):
                return False
            return _answer(copy) != _answer(cell)
        if (slot, cell.label) in self._version_1_labels:  # Version 1 did not mark its copies.
            return self._adds_to_unmarked_copy(cell)
        repeats_a_vote = cell.annotator in PLACEHOLDER_ANNOTATORS and any(
            cell.label.lower() == vote.label.lower() for vote in self._votes(cell.key)
        )
        return bool(cell.label or cell.note) and not repeats_a_vote

    def _adds_to_unmarked_copy(self, cell: JournalEntry) -> bool:
        copy = self._rows[cell.key][annotator_id(cell.annotator)]
        says_more = cell.label_source != copy.label_source or cell.note not in ("", copy.note)
        return copy.label == cell.label and says_more

    def _votes(self, key: str) -> list[JournalEntry]:
        return [entry for entry in self.on_row(key) if entry.label and entry.kind != FINAL_ENTRY]


def _answer(cell: JournalEntry) -> tuple[str, ...]:
    return (cell.label, cell.note, cell.label_source) if cell.label or cell.note else ()


def _same_name_other_format(one: str, other: str) -> bool:
    return Path(one).stem == Path(other).stem and Path(one).suffix != Path(other).suffix


# The label table


def as_label_table(table: Table) -> Table:
    """A sheet or a journal as a label table, with a row for each item and annotator.

    A row that nobody has labelled is kept, with an empty label. Any other table is returned as is.
    """
    if not is_sheet(table):
        return table
    table.require("label")
    found = read_entries(table)
    current = CurrentLabels(found.entries)
    edited = current.edited_cells(found.cells)
    conflicts = [cell for cell in edited if current.contradicts(cell)]
    entries = _entries_by_row(found.cells, current, edited)

    places = pd.Index([_place(entry, table) for entry in entries])
    key_cells = pd.DataFrame({"key": [entry.key for entry in entries]}, index=places)
    keys = decode_keys(Table(table.name, key_cells, table.row_unit))
    entries = _clear_superseded_final_labels(keys, entries, current)
    is_kept = ~_are_empty_final_rows(keys, entries)
    keys, entries = list(compress(keys, is_kept)), list(compress(entries, is_kept))

    notices = (
        *table.notices,
        *found.notices,
        *_conflict_notices(conflicts),
        *(() if any(key.look > 1 for key in keys) else _unfinished_notices(found.cells, entries)),
    )
    frame = _label_frame(keys, entries, places[is_kept])
    sheet = table if found.sheet is None else found.sheet

    def for_each_member(by_entry: Iterable[Any]) -> list[Any]:
        return [each for key, each in zip(keys, by_entry, strict=True) for _ in key.members]

    if any(key.period for key in keys):
        frame[PERIOD_COLUMN] = for_each_member(key.period for key in keys)
    frame[CONSECUTIVE_COLUMN] = not found.cells or _has_consecutive_rows(sheet)
    frame[MISSING_ROWS_COLUMN] = (
        for_each_member(_n_rows_lost_above(sheet, entries)) if found.cells else 0.0
    )
    if "output" in sheet and "key" in sheet:
        shown = dict(zip(sheet.coded("key").texts(), sheet.frame["output"], strict=True))
        frame[SHOWN_OUTPUT] = for_each_member(shown.get(entry.key) for entry in entries)
    return Table(table.name, frame, table.row_unit, notices)


def _has_consecutive_rows(sheet: Table) -> bool:
    """Whether a sheet's rows are numbered from 1 with no gap."""
    numbers = set(sheet.coded("row").names)
    return numbers == set(map(str, range(1, len(numbers) + 1)))


def _n_rows_lost_above(sheet: Table, entries: list[JournalEntry]) -> list[float]:
    """For each entry, how many lower row numbers are gone from both the sheet and its journals."""
    keys = sheet.coded("key").texts()
    number = pd.to_numeric(pd.Series(sheet.coded("row").texts()), errors="coerce")
    n_only_in_journals = len({entry.key for entry in entries} - set(keys))
    n_gaps = number - number.rank(method="dense") - n_only_in_journals
    by_key = dict(zip(keys, n_gaps.fillna(0).clip(lower=0), strict=True))
    return [by_key.get(entry.key, 0) for entry in entries]


def categories_by_criterion(keys: list[SheetKey]) -> dict[str | None, tuple[str, ...]]:
    """Each criterion's categories, in order. Rows that were added later may list more."""
    found: dict[str | None, dict[str, None]] = defaultdict(dict)
    for key in keys:
        found[key.criterion] |= dict.fromkeys(key.categories)
    return {criterion: tuple(names) for criterion, names in found.items()}


def _entries_by_row(
    cells: list[JournalEntry], current: CurrentLabels, edited: list[JournalEntry]
) -> list[JournalEntry]:
    """Apply the edited cells, and list each row's labels, or one empty entry if it has none."""
    duplicates, seen = [], set()
    for cell in edited:
        if _slot(cell) in seen:  # Keep both, so that a duplicated row is reported or refused.
            duplicates.append(cell)
        else:
            current.add(cell)
        seen.add(_slot(cell))

    by_row: dict[str, list[JournalEntry]] = {cell.key: [] for cell in cells}
    for entry in (*current, *duplicates):
        named = replace(entry, annotator=current.display_name(entry.annotator))
        by_row.setdefault(entry.key, []).append(named)

    cell_by_key = {cell.key: cell for cell in cells}
    entries = []
    for key, on_row in by_row.items():
        labelled = [entry for entry in on_row if entry.label]
        entries += labelled or on_row[:1] or [cell_by_key[key]]
    return entries


def _clear_superseded_final_labels(
    keys: list[SheetKey], entries: list[JournalEntry], current: CurrentLabels
) -> list[JournalEntry]:
    """A review on the page replaces, or retracts, a final label that was carried over."""
    reviewed_rows = {entry.key for entry in current if entry.kind == FINAL_ENTRY}
    rows = list(zip(keys, entries, strict=True))
    reviewed = {_graded_item(key) for key, entry in rows if entry.key in reviewed_rows}
    cleared = []
    for key, entry in rows:
        is_superseded = key.final and entry.kind != FINAL_ENTRY and _graded_item(key) in reviewed
        cleared.append(replace(entry, label="") if is_superseded else entry)
    return cleared


def _are_empty_final_rows(keys: list[SheetKey], entries: list[JournalEntry]) -> Bools:
    """Which rows have lost a carried final label, and need none since other labels remain."""
    rows = list(zip(keys, entries, strict=True))
    labelled = {_graded_item(key) for key, entry in rows if entry.label}
    return np.array(
        [key.final and not entry.label and _graded_item(key) in labelled for key, entry in rows],
        bool,
    )


def _graded_item(key: SheetKey) -> tuple[str | None, ...]:
    """The output, the criterion and the part that a row is about."""
    return key.task, key.period, key.criterion, key.text_hash, key.part


def _place(entry: JournalEntry, table: Table) -> object:
    """An entry's row or line for messages, with its file's name if that is another file."""
    if entry.file == table.name:
        return entry.place
    return f"{entry.place} of {Path(entry.file).name}"


def _label_frame(
    keys: list[SheetKey], entries: list[JournalEntry], places: "pd.Index[str]"
) -> pd.DataFrame:
    categories = categories_by_criterion(keys)
    conflicting = _conflicting_rows(entries)
    rows = [
        row
        | {
            "label_categories": format_list(categories[key.criterion]),
            CONFLICT_COLUMN: entry.key in conflicting
            or (key.in_conflict and entry.kind != FINAL_ENTRY),
        }
        for key, entry in zip(keys, entries, strict=True)
        for row in _label_rows(key, entry)
    ]
    return pd.DataFrame(rows, index=places.repeat([len(key.members) for key in keys]))


def _conflicting_rows(entries: list[JournalEntry]) -> set[str]:
    """The unsettled rows with a label from the page, and another in a cell that names nobody."""
    labelled = [entry for entry in entries if entry.label]
    nameless = {
        entry.key: entry.label.lower()
        for entry in labelled
        if entry.kind == CELL_ENTRY and entry.annotator in PLACEHOLDER_ANNOTATORS
    }
    differing = {
        entry.key
        for entry in labelled
        if entry.key in nameless and nameless[entry.key] != entry.label.lower()
        if entry.kind != CELL_ENTRY
    }
    return differing - {entry.key for entry in labelled if entry.kind == FINAL_ENTRY}


def _label_rows(key: SheetKey, entry: JournalEntry) -> Iterator[dict[str, object]]:
    """One entry as a row of the label table for each item that the key lists."""
    for member, (run, *agents) in enumerate(key.members):
        row: dict[str, object] = {"task": key.task}
        label = entry.label
        if len(agents) == 1:
            row["agent"] = agents[0]
        else:
            row["agent_a"], row["agent_b"] = agents
            label = PAIR_SIDES.get(label.lower(), label)
        if run:
            row["run"] = run
        if key.part:
            row["part"] = key.part
        if key.criterion:
            row["criterion"] = key.criterion
        yield row | {
            "annotator": entry.annotator or (SECOND_ANNOTATOR if key.copy == 2 else ""),
            "label": label,
            "label_source": entry.label_source,
            "note": entry.note,
            "split": "holdout" if key.held_out else "",
            "text_hash": key.text_hash,
            "label_scale": "{:g} to {:g}".format(*key.scale) if key.scale else "",
            DRAW_COLUMN: key.draw_record(member),
            FINAL_COLUMN: entry.kind == FINAL_ENTRY or key.final,
        }


def _conflict_notices(cells: list[JournalEntry]) -> list[Notice]:
    if not cells:
        return []
    message = Message(
        "Labelled one way on the page and another in {sheet}: {rows} (first at row {first}). A "
        "cell with the same annotator replaces the page's label. One with no name counts as "
        "another person's.",
        sheet=cells[0].file,
        rows=count(len(cells), "row"),
        first=cells[0].place,
    )
    return [Notice("labels_in_two_places", message)]


def _unfinished_notices(cells: list[JournalEntry], entries: list[JournalEntry]) -> list[Notice]:
    n_blank = sum(not entry.label for entry in entries)
    if not cells or not 0 < n_blank < len(entries):
        return []
    message = Message(
        "Not labelled yet: {rows} of {sheet}. If any were left blank because they were "
        "hard, write skip in them, or the results may be biased.",
        rows=count(n_blank, "row"),
        sheet=cells[0].file,
    )
    return [Notice("half_done", message)]
