"""Lay drawn rows out as a sheet, and write it without losing anyone's labels.

`ExistingSheet` is the sheet that `add_to` extends, or an empty one. `SheetFile` is where the result
goes. Labels may be in a sheet's cells or in its journals, so it protects both.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from judgecal.data.items import Items
from judgecal.data.outputs import Outputs, outputs_in_verdicts
from judgecal.ingest.columns import ColumnProfile, column_listing
from judgecal.ingest.tables import TableSource, read_table
from judgecal.ingest.text_columns import require_texts, unused_texts
from judgecal.io.atomic import same_file
from judgecal.io.journal import default_journal_path, journal_paths, link_journals, read_bytes
from judgecal.io.output_file import OutputFile
from judgecal.io.sheet_labels import ANSWER_COLUMNS, HINT_COLUMN, SECOND_ANNOTATOR
from judgecal.io.sheets import SheetKey, decode_keys, encode_keys, is_sheet
from judgecal.io.sources import unwrap_source
from judgecal.io.table import Table
from judgecal.io.workbooks import describe_extra_content
from judgecal.io.write import check_table_suffix
from judgecal.messages import InputError, Message, Notice, Option, quoted
from judgecal.sampling.rows import DrawnRow

DRAWN_COLUMNS = {
    *("row", "task", "agent", "agent_a", "agent_b", "run", "period", "criterion", "reused", "key"),
    *("prompt", "context", "reference", "output", "first", "second", "look", "part", HINT_COLUMN),
}
"""The columns that `sample` fills in. Anything in any other column is someone's work."""
OPTIONAL_COLUMNS = ("prompt", "context", "reference", "run", "label_source", "reused")
"""These are left out if they are empty throughout."""

GIVE_AS_EARLIER = Message(
    "Give the sheet as `earlier`, with a new `output`: its labels are kept too."
)
NEW_SHEET_REMEDY = Message(
    "It may hold labels. Name another file, extend a sheet with `add_to`, or add `force`."
)
IN_PLACE_REMEDY = Message("Adding rows in place would lose that. Name a new file with `output`.")


def texts_to_show(items: Items, outputs: Outputs | None) -> Outputs | None:
    """The given outputs, or else the verdicts' own. It asks about any column that is in doubt."""
    optional = ["output", "prompt", "context", "reference"]
    if outputs is not None:
        items.table.require_ids()
        require_texts(outputs.items.table, optional=optional)
        return outputs
    texts_are_elsewhere = "text_hash" in items.table and "output" not in items.table
    require_texts(items.table, ["task"], () if texts_are_elsewhere else optional)
    return None if "output" in items.table.absent_roles else outputs_in_verdicts(items)


def reading_notices(rows: list[DrawnRow], text_tables: list[Table]) -> list[Notice]:
    """Warn if the rows give a labeller nothing to read, or leave out a column of prose."""
    if not rows:
        return []
    if not any(row.shown.get(name) for row in rows for name in ("output", "first", "second")):
        message = Message(
            "A labeller would have nothing to read: the sheet has no outputs. Give the table that "
            "holds them with `outputs`, or name their column with "
            "`source(columns={'output': 'NAME'})`."
        )
        return [Notice("nothing_to_read", message)]
    unused = [column for column in unused_texts(text_tables[0]) if not _lists_parts(column, rows)]
    if not unused:
        return []
    message = Message(
        "Not on the sheet: {columns}. If a labeller needs one, name it with {option}.",
        columns=column_listing(unused),
        option=Option("columns", {"context": "NAME"}, of_source=True),
    )
    return [Notice("texts_not_shown", message)]


def _lists_parts(column: ColumnProfile, rows: list[DrawnRow]) -> bool:
    """Whether a column holds the checklists whose items are on these rows."""
    text = "\n".join(column.sample)
    return any(" " in row.key.part and row.key.part in text for row in rows)


@dataclass(frozen=True, eq=False)
class ExistingSheet:
    """The sheet that is extended. By default, an empty one.

    Attributes:
        cells: Every cell as text, under the normalised column names.
        original_names: The names that the user gave to any columns of their own.
    """

    source: TableSource | None = None
    name: str = ""
    cells: pd.DataFrame = field(default_factory=pd.DataFrame)
    original_names: dict[str, str] = field(default_factory=dict)
    keys: list[SheetKey] = field(default_factory=list)

    @classmethod
    def read(cls, source: TableSource) -> "ExistingSheet":
        """Read a sheet, and raise if it is not one that can be extended."""
        table = read_table(source, "sheet")
        is_journal = "time" in table
        if not is_sheet(table) or is_journal:
            raise InputError(
                "{table} is not a sheet. Give `add_to` a sheet that judgecal drew.",
                table=table.name,
            )
        keys = decode_keys(table)
        if any(key.by_text for key in keys):
            raise InputError(
                "{sheet} was drawn by which outputs had changed. {remedy}",
                sheet=table.name,
                remedy=GIVE_AS_EARLIER,
            )
        original_names = {
            name: original
            for name, original in table.original_names.items()
            if name not in (*DRAWN_COLUMNS, *ANSWER_COLUMNS)
        }
        return cls(source, table.name, _cells_as_text(table), original_names, keys)

    @property
    def path(self) -> Path | None:
        """Its file, if it was read from one."""
        data = unwrap_source(self.source)
        return Path(data) if isinstance(data, str | PathLike) and Path(data).is_file() else None

    @property
    def has_texts(self) -> bool:
        """Whether it shows the outputs."""
        return "output" in self.cells or "first" in self.cells

    def extended(self, rows: list[DrawnRow], *, show_looks: bool) -> pd.DataFrame:
        """The whole sheet, with these rows at its end. A column of looks is continued."""
        cells, looks = self.cells, [key.look for key in self.keys]
        if "look" in cells:  # Unless it is as it was drawn, the column is the user's.
            show_looks = cells["look"].tolist() == list(map(str, looks))
        new = [_lay_out(rows, len(self.keys) + 1, show_looks=show_looks)] if rows else []
        if not self.keys:
            return new[0] if new else cells
        parts = [cells.assign(look=looks) if show_looks else cells, *new]
        return pd.concat(parts, ignore_index=True).fillna("").rename(columns=self.original_names)


def _cells_as_text(table: Table) -> pd.DataFrame:
    return pd.DataFrame({name: table.texts(name, np.arange(len(table))) for name in table.columns})


def _lay_out(rows: list[DrawnRow], first_number: int, *, show_looks: bool) -> pd.DataFrame:
    """The rows' cells. In each look, second copies follow the first, and labelled rows are last."""
    to_label = sorted((row for row in rows if row.needs_label), key=lambda row: row.key.copy)
    rows = to_label + [row for row in rows if not row.needs_label]
    if show_looks:
        rows.sort(key=lambda row: row.key.look)
    keys = encode_keys([row.key for row in rows])
    sheet = pd.DataFrame(
        {"row": number, **row.shown, **_answer_cells(row), "key": key}
        for number, (row, key) in enumerate(zip(rows, keys, strict=True), first_number)
    )
    if show_looks:
        sheet.insert(1, "look", [row.key.look for row in rows])
    if HINT_COLUMN in sheet:  # Some criteria may have none.
        hints = sheet.pop(HINT_COLUMN).fillna("")
        sheet.insert(list(sheet).index("label"), HINT_COLUMN, hints)
    unused = [name for name in OPTIONAL_COLUMNS if name in sheet and not sheet[name].any()]
    return sheet.drop(columns=unused)


def _answer_cells(row: DrawnRow) -> dict[str, str]:
    cells = dict.fromkeys(ANSWER_COLUMNS, "") | row.earlier_answer
    if row.needs_label and row.key.copy == 2:
        cells["annotator"] = SECOND_ANNOTATOR
    cells["reused"] = "" if row.needs_label else "final label" if row.key.final else "yes"
    return cells


class SheetFile:
    """Where a sheet is written. Creating this raises `InputError` if that would lose any work."""

    def __init__(
        self, path: Path, existing: ExistingSheet, *, inputs: Iterable[object], force: bool
    ) -> None:
        check_table_suffix(path)
        self.path, self._existing = path, existing
        self._is_in_place = existing.path is not None and same_file(path, existing.path)
        self._existing_journals = journal_paths(existing.path) if existing.path else []
        if self._is_in_place:  # The file is an input too, so `force` does not apply.
            self._file = OutputFile(
                path, None, inputs=inputs, would_lose=self._lost_in_place, remedy=IN_PLACE_REMEDY
            )
        else:
            self._file = OutputFile(
                path,
                "sample sheet",
                inputs=[*inputs, *self._existing_journals],
                force=force,
                would_lose=lambda path: self._lost_cells(path) or self._lost_journal(path),
                remedy=NEW_SHEET_REMEDY,
            )

    def write(self, sheet: pd.DataFrame) -> None:
        """Write the sheet, and give it the journals of the one that it extends."""
        if self._is_in_place and len(sheet) == len(self._existing.keys):
            return
        self._file.write_frame(sheet)
        if self._existing_journals and not self._is_in_place:
            default_journal, *linked_journals = self._existing_journals
            _copy_journal(default_journal, default_journal_path(self.path))
            link_journals(self.path, linked_journals)

    def _lost_in_place(self, path: Path) -> str | None:
        """What the existing file holds that is not among the cells that were read from it."""
        assert self._existing.source is not None
        if extra := describe_extra_content(path):
            return extra
        table = read_table(self._existing.source, "sheet")
        if table.has_rows_above:
            return "rows above its table"
        if not _cells_as_text(table).equals(self._existing.cells):
            return "changes that were saved while the rows were drawn"
        return None

    def _lost_cells(self, path: Path) -> str | None:
        """A label or a note that the new sheet lacks. An unedited sheet may have inherited some."""
        kept = _filled_cells(self._existing.cells)
        for key, column, text in _filled_cells(_cells_as_text(read_table(path, "sheet"))):
            if (key, column, text) not in kept:
                return f"a sheet with {quoted(text)} under {quoted(column)}"
        return None

    def _lost_journal(self, path: Path) -> str | None:
        """A journal of the old sheet with entries that the new sheet's journals will lack."""
        kept = [read_bytes(journal) for journal in self._existing_journals]
        for journal in (*journal_paths(path), *journal_paths(path.resolve())):
            entries = read_bytes(journal)
            if entries and not any(each.startswith(entries) for each in kept):
                return Message("a sheet whose labels are in {journal}", journal=journal)
        return None


def _filled_cells(cells: pd.DataFrame) -> dict[tuple[str, str, str], None]:
    """The key, the column and the text of each cell that someone filled in, as an ordered set."""
    return {
        (key, column, text): None
        for column in cells.columns
        if column not in DRAWN_COLUMNS
        for key, text in zip(cells["key"], cells[column], strict=True)
        if text and (column, text) != ("annotator", SECOND_ANNOTATOR)
    }


def _copy_journal(source: Path, target: Path) -> None:
    """Copy a journal so that labelling can resume, unless the target has entries of its own."""
    entries, already_there = read_bytes(source), read_bytes(target)
    if entries != already_there and entries.startswith(already_there):
        with OutputFile(target, None, force=True).open(like=source) as file:
            file.write(entries)
