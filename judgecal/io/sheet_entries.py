"""All that was entered for a sheet, in its cells and in its journals, from either file."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from heapq import merge
from operator import attrgetter
from pathlib import Path

import numpy as np

from judgecal.io.journal import CELL, JournalEntry, Journal, parse_entry, is_entry, is_journal, read_journal
from judgecal.io.journal_links import journal_paths, candidate_sheets
from judgecal.io.read import list_files, read_table
from judgecal.io.replacing import same_file
from judgecal.io.sheets import is_sheet, decode_keys
from judgecal.io.table import Table
from judgecal.messages import InputError, Notice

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
            cells.append(JournalEntry(row["key"].lower(), **said, kind=CELL, file=table.name, place=place))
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
