"""Write a sheet, and its journal, without losing anyone's work on an earlier one."""

from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from judgecal.io import losses
from judgecal.io.claims import Claim, claim
from judgecal.io.journal import read_bytes, default_journal_path
from judgecal.io.journal_links import journal_paths, link_journals
from judgecal.io.read import TableSource, read_table
from judgecal.io.replacing import same_file
from judgecal.io.sources import unwrap_source
from judgecal.io.write import check_table_suffix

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
