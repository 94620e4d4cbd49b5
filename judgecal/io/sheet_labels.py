"""A sheet and its journals as one table of labels."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd

from judgecal.io.journal import FINAL, JournalEntry
from judgecal.io.sheet_entries import SheetEntries, read_entries
from judgecal.io.sheets import DRAW_COLUMN, PERIOD_COLUMN, SheetKey, is_sheet, decode_keys
from judgecal.io.standing import CurrentLabels, slot_of
from judgecal.io.table import Table
from judgecal.io.words import format_list
from judgecal.messages import Notice, count
from judgecal.stats.arrays import Bools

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


def _that_stand(found: SheetEntries, standing: CurrentLabels, news: list[JournalEntry]) -> list[JournalEntry]:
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
        label = PAIR_SIDES.get(entry.label.lower(), entry.label) if len(agents) == 2 else entry.label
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
