"""Which labels stand, given a sheet's cells and the entries of its journals."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from heapq import merge
from operator import attrgetter
from pathlib import Path

import numpy as np
import pandas as pd

from judgecal.ingest.tables import list_files, read_table
from judgecal.io.atomic import same_file
from judgecal.io.journal import (
    CELL,
    FINAL,
    Journal,
    JournalEntry,
    candidate_sheets,
    is_entry,
    is_journal,
    journal_paths,
    parse_entry,
    read_journal,
)
from judgecal.io.sheets import DRAW_COLUMN, PERIOD_COLUMN, SheetKey, decode_keys, is_sheet
from judgecal.io.table import Table
from judgecal.io.words import format_list
from judgecal.messages import InputError, Notice, count
from judgecal.stats.arrays import Bools

# merged from io.standing: Which labels stand, given a sheet's cells and the entries of its journals.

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
        return bool(cell.label or cell.note) and not (
            repeats and cell.annotator in PLACEHOLDER_ANNOTATORS
        )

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


# merged from io.sheet_entries: All that was entered for a sheet, in its cells and in its journals, from either file.

BY_TIME = attrgetter("time")
ANSWER_FIELDS = ("annotator", "label", "note", "label_source")


@dataclass(frozen=True)
class SheetEntries:
    """A sheet's cells, with one for each row, and its journals' entries, oldest first."""

    cells: list[JournalEntry]
    entries: list[JournalEntry] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)


def read_entries(table: Table) -> SheetEntries:
    """What a sheet or a journal holds, with what the files that belong to it do."""
    path = Path(table.name)
    if path.is_file() and is_journal(path):
        return _from_journal(read_journal(path))
    own = entries_in_table(table)
    if path.is_file() and own.cells:
        return with_journals(own.cells, map(read_journal, journal_paths(path)))
    inside = filter(is_journal, list_files(path)[0]) if path.is_dir() else ()
    return replace(own, notices=[said for each in inside for said in read_journal(each).notices])


def entries_in_table(table: Table) -> SheetEntries:
    """A table's own rows. One that was read from a folder may have both cells and entries."""
    decode_keys(table)  # A damaged key is named at its place.
    names = ("key", *ANSWER_FIELDS, "version", "time", "kind", "sheet")
    columns = [table.texts(name, np.arange(len(table))) for name in names]
    cells, entries = [], []
    for place, *texts in zip(table.frame.index, *columns, strict=True):
        row = dict(zip(names, texts, strict=True))
        if is_entry(row):
            entries.append(parse_entry(row, table.name, place))
        else:
            said = {name: row[name] for name in ANSWER_FIELDS}
            cells.append(
                JournalEntry(row["key"].lower(), **said, kind=CELL, file=table.name, place=place)
            )
    return SheetEntries(cells, sorted(entries, key=BY_TIME))


def with_journals(cells: list[JournalEntry], journals: Iterable[Journal]) -> SheetEntries:
    """The cells, and those of the journals that are not another sheet's."""
    own = [journal for journal in journals if not is_for_another_sheet(journal, cells)]
    entries = merge(*(journal.entries for journal in own), key=BY_TIME)
    return SheetEntries(cells, list(entries), [said for journal in own for said in journal.notices])


def is_for_another_sheet(journal: Journal, cells: list[JournalEntry]) -> bool:
    """Whether a journal has entries, and none on a row of this sheet."""
    keys = {entry.key for entry in journal.entries}
    return bool(keys) and keys.isdisjoint(cell.key for cell in cells)


def _from_journal(journal: Journal) -> SheetEntries:
    notices = []
    for sheet in candidate_sheets(journal):
        try:
            table = read_table(sheet, "sheet")
            cells = entries_in_table(table).cells if is_sheet(table) else []
        except InputError as error:
            message = f"Any labels that were typed into {sheet} are left out. {error}"
            notices.append(Notice("sheet_not_read", message))
            continue
        if not is_for_another_sheet(journal, cells):
            others = (path for path in journal_paths(sheet) if not same_file(path, journal.path))
            return with_journals(cells, [journal, *map(read_journal, others)])
    return SheetEntries([], journal.entries, [*journal.notices, *notices])


# merged from io.sheet_labels: A sheet and its journals as one table of labels.

PAIR_SIDES = {"first": "a", "second": "b", "1": "a", "2": "b"}
FINAL_COLUMN = "Settles"
"""The column that is true for a final label. Users' columns are in lower case, so none clashes."""


def as_label_table(table: Table) -> Table:
    """A label table with a row for each output. Any other table is returned as it is."""
    if not is_sheet(table):
        return table
    table.require("label")
    found = read_entries(table)
    standing = CurrentLabels(found.entries)
    news = standing.edited_cells(found.cells)
    differing = list(filter(standing.contradicts, news))
    entries = _that_stand(found, standing, news)
    places = pd.Index([_place(entry, table) for entry in entries])
    keyed = pd.DataFrame({"key": [entry.key for entry in entries]}, index=places)
    keys = decode_keys(Table(table.name, keyed, table.row_unit))
    entries = _without_overruled(keys, entries)
    categories = categories_by_criterion(keys)
    rows = [
        row | {"label_categories": format_list(categories[key.criterion])}
        for key, entry in zip(keys, entries, strict=True)
        for row in _rows(key, entry)
    ]
    frame = pd.DataFrame(rows, index=places.repeat([len(key.members) for key in keys]))
    if any(key.period for key in keys):
        frame[PERIOD_COLUMN] = [key.period for key in keys for _ in key.members]
    notices = (*table.notices, *found.notices, *_differing(differing), *_half_done(found, entries))
    return Table(table.name, frame, table.row_unit, notices)


def final_label_mask(labels: Table) -> Bools:
    """Which rows of a label table hold a review's final label."""
    is_final: Bools = labels.coded(FINAL_COLUMN).codes_in(["True"]) == 0
    return is_final


def categories_by_criterion(keys: list[SheetKey]) -> dict[str | None, tuple[str, ...]]:
    """Each criterion's categories. Rows that were added later may list more."""
    found: dict[str | None, dict[str, None]] = defaultdict(dict)
    for key in keys:
        found[key.criterion] |= dict.fromkeys(key.categories)
    return {criterion: tuple(names) for criterion, names in found.items()}


def _that_stand(
    found: SheetEntries, standing: CurrentLabels, news: list[JournalEntry]
) -> list[JournalEntry]:
    """Every label that stands, and one empty entry for each row that has none, row by row."""
    repeated, seen = [], set()
    for cell in news:
        if slot_of(cell) in seen:  # Both stay, so that a row given twice is counted or refused.
            repeated.append(cell)
        else:
            standing.add(cell)
        seen.add(slot_of(cell))
    rows: dict[str, list[JournalEntry]] = {cell.key: [] for cell in found.cells}
    for entry in (*standing, *repeated):
        named = replace(entry, annotator=standing.display_name(entry.annotator))
        rows.setdefault(entry.key, []).append(named)
    cells = {cell.key: [cell] for cell in found.cells}
    return [
        entry
        for key, own in rows.items()
        for entry in [each for each in own if each.label] or own[:1] or cells[key]
    ]


def _without_overruled(keys: list[SheetKey], entries: list[JournalEntry]) -> list[JournalEntry]:
    """A final label from the page takes the place of one that was carried over."""
    about = [(key.task, key.period, key.criterion, key.text_hash) for key in keys]
    settled = {each for each, entry in zip(about, entries, strict=True) if entry.kind == FINAL}
    return [
        replace(entry, label="") if key.final and entry.kind != FINAL and each in settled else entry
        for key, entry, each in zip(keys, entries, about, strict=True)
    ]


def _place(entry: JournalEntry, table: Table) -> object:
    if entry.file == table.name:
        return entry.place
    return f"{entry.place} of {Path(entry.file).name}"


def _rows(key: SheetKey, entry: JournalEntry) -> Iterator[dict[str, object]]:
    for member, (run, *agents) in enumerate(key.members):
        sides = ["agent"] if len(agents) == 1 else ["agent_a", "agent_b"]
        row: dict[str, object] = {"task": key.task, **dict(zip(sides, agents, strict=True))}
        if run:
            row["run"] = run
        if key.criterion:
            row["criterion"] = key.criterion
        label = (
            PAIR_SIDES.get(entry.label.lower(), entry.label) if len(agents) == 2 else entry.label
        )
        yield row | {
            "annotator": entry.annotator or ("second" if key.copy == 2 else ""),
            "label": label,
            "label_source": entry.label_source,
            "note": entry.note,
            "split": "holdout" if key.held_out else "",
            "text_hash": key.text_hash,
            "label_scale": "{:g} to {:g}".format(*key.scale) if key.scale else "",
            DRAW_COLUMN: key.draw_record(member),
            FINAL_COLUMN: entry.kind == FINAL or key.final,
        }


def _differing(cells: list[JournalEntry]) -> list[Notice]:
    if not cells:
        return []
    message = (
        f"Labelled one way on the page and another in {cells[0].file}: "
        f"{count(len(cells), 'row')} (first at row {cells[0].place}). A cell with the same "
        "annotator replaces the page's label. One with no name counts as another person's."
    )
    return [Notice("labels_in_two_places", message)]


def _half_done(found: SheetEntries, entries: list[JournalEntry]) -> list[Notice]:
    blank = sum(not entry.label for entry in entries)
    if not found.cells or not 0 < blank < len(entries):
        return []
    message = (
        f"Not labelled yet: {count(blank, 'row')} of {found.cells[0].file}. That is safe if they "
        "were not passed over for being hard. Write skip in those that were."
    )
    return [Notice("half_done", message)]
