"""All that was entered for a sheet, in its cells and in its journals, from either file."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from heapq import merge
from operator import attrgetter
from pathlib import Path

import numpy as np

from judgecal.io.journal import CELL, Entry, Journal, entry_of, is_entry, is_journal, read_journal
from judgecal.io.journal_links import journals_of, sheets_of
from judgecal.io.read import files_in, read_table
from judgecal.io.replacing import same_file
from judgecal.io.sheets import is_sheet, keys_of
from judgecal.io.table import Table
from judgecal.messages import InputError, Notice

BY_TIME = attrgetter("time")
SAID = ("annotator", "label", "note", "label_source")


@dataclass(frozen=True)
class Entered:
    """A sheet's cells, with one for each row, and its journals' entries, oldest first."""

    cells: list[Entry]
    entries: list[Entry] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)


def entered(table: Table) -> Entered:
    """What a sheet or a journal holds, with what the files that belong to it do."""
    path = Path(table.name)
    if path.is_file() and is_journal(path):
        return _from_journal(read_journal(path))
    own = in_table(table)
    if path.is_file() and own.cells:
        return with_journals(own.cells, map(read_journal, journals_of(path)))
    inside = filter(is_journal, files_in(path)[0]) if path.is_dir() else ()
    return replace(own, notices=[said for each in inside for said in read_journal(each).notices])


def in_table(table: Table) -> Entered:
    """A table's own rows. One that was read from a folder may have both cells and entries."""
    keys_of(table)  # A damaged key is named at its place.
    names = ("key", *SAID, "version", "time", "kind", "sheet")
    columns = [table.texts(name, np.arange(len(table))) for name in names]
    cells, entries = [], []
    for place, *texts in zip(table.frame.index, *columns, strict=True):
        row = dict(zip(names, texts, strict=True))
        if is_entry(row):
            entries.append(entry_of(row, table.name, place))
        else:
            said = {name: row[name] for name in SAID}
            cells.append(Entry(row["key"].lower(), **said, kind=CELL, file=table.name, place=place))
    return Entered(cells, sorted(entries, key=BY_TIME))


def with_journals(cells: list[Entry], journals: Iterable[Journal]) -> Entered:
    """The cells, and those of the journals that are not another sheet's."""
    own = [journal for journal in journals if not is_foreign(journal, cells)]
    entries = merge(*(journal.entries for journal in own), key=BY_TIME)
    return Entered(cells, list(entries), [said for journal in own for said in journal.notices])


def is_foreign(journal: Journal, cells: list[Entry]) -> bool:
    """Whether a journal has entries, and none on a row of this sheet."""
    keys = {entry.key for entry in journal.entries}
    return bool(keys) and keys.isdisjoint(cell.key for cell in cells)


def _from_journal(journal: Journal) -> Entered:
    notices = []
    for sheet in sheets_of(journal):
        try:
            table = read_table(sheet, "sheet")
            cells = in_table(table).cells if is_sheet(table) else []
        except InputError as error:
            message = f"Any labels that were typed into {sheet} are left out. {error}"
            notices.append(Notice("sheet_not_read", message))
            continue
        if not is_foreign(journal, cells):
            others = (path for path in journals_of(sheet) if not same_file(path, journal.path))
            return with_journals(cells, [journal, *map(read_journal, others)])
    return Entered([], journal.entries, [*journal.notices, *notices])
