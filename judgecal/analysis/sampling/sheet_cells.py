"""A sheet's cells: those that are kept from an earlier sheet, and then the new rows'."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from judgecal.analysis.sampling.rows import GIVEN, Row
from judgecal.io.losses import SHEET_COLUMNS
from judgecal.io.read import TableSource, read_table
from judgecal.io.sheets import Key, encode_keys, is_sheet, keys_of
from judgecal.messages import InputError

ONLY_IF_USED = ("prompt", "context", "reference", "run", "label_source")
GIVE_AS_EARLIER = "Give the sheet as `earlier`, with a new `output`: its labels are kept too."


@dataclass(frozen=True, eq=False)
class Kept:
    """The sheet that is added to. `spelled` has the names that the user gave their own columns."""

    name: str = ""
    cells: pd.DataFrame = field(default_factory=pd.DataFrame)
    spelled: dict[str, str] = field(default_factory=dict)
    keys: list[Key] = field(default_factory=list)

    @property
    def as_spelled(self) -> pd.DataFrame:
        """The cells, under the names that the file has."""
        return self.cells.rename(columns=self.spelled)

    @property
    def has_texts(self) -> bool:
        """Whether it shows the outputs."""
        return "output" in self.cells or "first" in self.cells

    def with_rows(self, rows: list[Row]) -> pd.DataFrame:
        """The whole sheet, with these rows at its end."""
        if not rows:
            return self.as_spelled
        new = _cells_of(rows, len(self.keys))
        if not self.keys:
            return new
        both = pd.concat([self.cells, new], ignore_index=True)
        return both.fillna("").rename(columns=self.spelled)


def kept_from(source: TableSource | None) -> Kept:
    """Read the sheet that is added to, if there is one."""
    if source is None:
        return Kept()
    table = read_table(source, "sheet")
    if not is_sheet(table) or "time" in table:
        raise InputError(f"{table.name} is not a sheet. Give `add_to` a sheet that judgecal drew.")
    keys = keys_of(table)
    if any(key.by_text for key in keys):
        raise InputError(f"{table.name} was drawn by which outputs had changed. {GIVE_AS_EARLIER}")
    cells = pd.DataFrame({name: table.texts(name, np.arange(len(table))) for name in table.columns})
    own = {name: spelled for name, spelled in table.original_names.items() if name not in SHEET_COLUMNS}
    return Kept(table.name, cells, own, keys)


def _answer_cells(row: Row) -> dict[str, str]:
    """Those that a person fills in, or that an earlier label has."""
    blank = dict.fromkeys(GIVEN, "")
    if row.given:
        return blank | row.given
    return blank | {"annotator": "second"} if row.key.copy == 2 else blank


def _cells_of(rows: list[Row], start: int) -> pd.DataFrame:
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
    return sheet.drop(columns=[c for c in ONLY_IF_USED if c in sheet and not sheet[c].any()])
