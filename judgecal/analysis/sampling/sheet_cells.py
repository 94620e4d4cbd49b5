"""A sheet's cells: those that are kept from an earlier sheet, and then the new rows'."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from judgecal.analysis.sampling.rows import ANSWER_COLUMNS, DrawnRow
from judgecal.io.losses import SHEET_COLUMNS
from judgecal.io.read import TableSource, read_table
from judgecal.io.sheets import SheetKey, encode_keys, is_sheet, decode_keys
from judgecal.messages import InputError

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
    own = {name: spelled for name, spelled in table.original_names.items() if name not in SHEET_COLUMNS}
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
