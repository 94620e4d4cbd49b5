"""A sheet's cells: those that are kept from an earlier sheet, and then the new rows'."""

from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from judgecal.ingest.tables import TableSource, read_table
from judgecal.io import losses
from judgecal.io.atomic import same_file
from judgecal.io.claims import Claim, claim
from judgecal.io.journal import default_journal_path, journal_paths, link_journals, read_bytes
from judgecal.io.losses import SHEET_COLUMNS
from judgecal.io.sheets import SheetKey, decode_keys, encode_keys, is_sheet
from judgecal.io.sources import unwrap_source
from judgecal.io.write import check_table_suffix
from judgecal.messages import InputError
from judgecal.sampling.rows import ANSWER_COLUMNS, DrawnRow

# merged from analysis.sampling.sheet_cells: A sheet's cells: those that are kept from an earlier sheet, and then the new rows'.

OPTIONAL_COLUMNS = ("prompt", "context", "reference", "run", "label_source")
GIVE_AS_EARLIER = "Give the sheet as `earlier`, with a new `output`: its labels are kept too."


@dataclass(frozen=True, eq=False)
class ExistingSheet:
    """The sheet that is added to. `spelled` has the names that the user gave their own columns."""

    name: str = ""
    cells: pd.DataFrame = field(default_factory=pd.DataFrame)
    spelled: dict[str, str] = field(default_factory=dict)
    keys: list[SheetKey] = field(default_factory=list)

    @property
    def as_spelled(self) -> pd.DataFrame:
        """The cells, under the names that the file has."""
        return self.cells.rename(columns=self.spelled)

    @property
    def has_texts(self) -> bool:
        """Whether it shows the outputs."""
        return "output" in self.cells or "first" in self.cells

    def with_rows(self, rows: list[DrawnRow]) -> pd.DataFrame:
        """The whole sheet, with these rows at its end."""
        if not rows:
            return self.as_spelled
        new = _cells_of(rows, len(self.keys))
        if not self.keys:
            return new
        both = pd.concat([self.cells, new], ignore_index=True)
        return both.fillna("").rename(columns=self.spelled)


def read_existing_sheet(source: TableSource | None) -> ExistingSheet:
    """Read the sheet that is added to, if there is one."""
    if source is None:
        return ExistingSheet()
    table = read_table(source, "sheet")
    if not is_sheet(table) or "time" in table:
        raise InputError(f"{table.name} is not a sheet. Give `add_to` a sheet that judgecal drew.")
    keys = decode_keys(table)
    if any(key.by_text for key in keys):
        raise InputError(f"{table.name} was drawn by which outputs had changed. {GIVE_AS_EARLIER}")
    cells = pd.DataFrame({name: table.texts(name, np.arange(len(table))) for name in table.columns})
    own = {
        name: spelled for name, spelled in table.original_names.items() if name not in SHEET_COLUMNS
    }
    return ExistingSheet(table.name, cells, own, keys)


def _answer_cells(row: DrawnRow) -> dict[str, str]:
    """Those that a person fills in, or that an earlier label has."""
    blank = dict.fromkeys(ANSWER_COLUMNS, "")
    if row.given:
        return blank | row.given
    return blank | {"annotator": "second"} if row.key.copy == 2 else blank


def _cells_of(rows: list[DrawnRow], start: int) -> pd.DataFrame:
    """Second copies follow the first ones, and the rows that need nobody come last."""
    to_do = sorted((row for row in rows if not row.given), key=lambda row: row.key.copy)
    rows = to_do + [row for row in rows if row.given]
    keys = encode_keys([row.key for row in rows])
    records = [
        {
            "row": start + number,
            **row.shown,
            **_answer_cells(row),
            "key": key,
        }
        for number, (row, key) in enumerate(zip(rows, keys, strict=True), 1)
    ]
    sheet = pd.DataFrame(records)
    return sheet.drop(columns=[c for c in OPTIONAL_COLUMNS if c in sheet and not sheet[c].any()])


# merged from analysis.sampling.sheet_file: Write a sheet, and its journal, without losing anyone's work on an earlier one.

FIRST_ROW = 2
NEW_SHEET = "It may hold labels. Name another file, extend a sheet with `add_to`, or add `force`."
IN_PLACE = "Adding rows in place would lose that. Name a new file with `output`."


def claim_sheet(
    path: Path, inputs: list[object], add_to: TableSource | None, carried: pd.DataFrame, force: bool
) -> Claim:
    """Claim the file for a sheet that starts with the rows `carried` over from `add_to`."""
    check_table_suffix(path)
    earlier = _file_of(add_to)
    if add_to is not None and is_in_place(path, add_to):
        # It is an input too, so `force` does not reach it.
        return claim(path, partial(_loss_in_place, add_to, carried), inputs=inputs, remedy=IN_PLACE)
    journals = journal_paths(earlier) if earlier else []
    inputs = [*inputs, *journals]
    loss = partial(_loss, carried, list(map(read_bytes, journals)))
    return claim(path, loss, inputs=inputs, force=force, remedy=NEW_SHEET)


def is_in_place(path: Path, add_to: TableSource | None) -> bool:
    """Whether the sheet is written over the one that it adds to."""
    earlier = _file_of(add_to)
    return earlier is not None and same_file(path, earlier)


def copy_journal(add_to: TableSource | None, sheet: Path) -> None:
    """The labelling page goes on where it stopped on the earlier sheet."""
    earlier = _file_of(add_to)
    entries, there = _journal(earlier), _journal(sheet)
    if earlier and entries != there and entries.startswith(there):
        target = claim(default_journal_path(sheet), losses.to_journal)
        with target.writing(like=default_journal_path(earlier)) as file:
            file.write(entries)
    if earlier:
        link_journals(sheet, journal_paths(earlier)[1:])


def _file_of(source: TableSource | None) -> Path | None:
    place = unwrap_source(source)
    return Path(place) if isinstance(place, str | PathLike) and Path(place).is_file() else None


def _journal(sheet: Path | None) -> bytes:
    """All that a sheet's usual journal holds."""
    return read_bytes(default_journal_path(sheet)) if sheet else b""


def _loss(carried: pd.DataFrame, carried_journals: list[bytes], path: Path) -> str | None:
    if lost := losses.to_sheet(carried, path):
        return lost
    for journal in (*journal_paths(path), *journal_paths(path.resolve())):
        held = read_bytes(journal)
        if held and not any(each.startswith(held) for each in carried_journals):
            return f"a sheet whose labels are in {journal}"
    return None


def _loss_in_place(add_to: TableSource, carried: pd.DataFrame, path: Path) -> str | None:
    """The claim looks for other tabs itself. This is what else the rows leave behind."""
    table = read_table(add_to, "sheet")
    if table.row_unit == "row" and table.frame.index[0] > FIRST_ROW:
        return "rows above its table"
    cells = [table.texts(name, np.arange(len(table))) for name in table.columns]
    if cells != carried.to_numpy().T.tolist():
        return "changes that were saved while the rows were drawn"
    return None
