"""Rows that hold a label, or were meant to, and that no estimate uses."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from judgecal.data.ids import describe_row
from judgecal.io.table import Table
from judgecal.messages import Notice, count
from judgecal.stats.arrays import Bools, Floats, Ints

UnusedReason = Literal["unmatched", "stale", "skipped", "blank", "criterion", "elsewhere"]
REASONS: dict[UnusedReason, str] = {
    "unmatched": "no verdict has the same ids",
    "stale": "stale, given for another text than was judged",
    "skipped": "skipped, or an error",
    "blank": "not filled in",
    "criterion": "no verdict has their criterion",
    "elsewhere": "not in the file of labels, or different there, so no part of the sample",
}


@dataclass(frozen=True, eq=False)
class UnusedLabels:
    """Rows of a table that are left out for one reason.

    Attributes:
        item: The item of each row, or −1 for none.
        value: What each row says, or NaN if that is not known.
    """

    reason: UnusedReason
    table: Table
    rows: Ints
    item: Ints
    value: Floats

    @classmethod
    def where(
        cls, these: Bools, why: UnusedReason, table: Table, item: Ints, value: Floats | None = None
    ) -> list["UnusedLabels"]:
        """These rows of a table, if there are any."""
        rows = np.flatnonzero(these)
        said = np.full(len(rows), np.nan) if value is None else value[rows]
        return [cls(why, table, rows, item[rows], said)] if len(rows) else []

    def select(self, keep: Bools) -> list["UnusedLabels"]:
        """Some of the rows, if there are any."""
        some = UnusedLabels(self.reason, self.table, self.rows[keep], self.item[keep], self.value[keep])
        return [some] if keep.any() else []

    def __str__(self) -> str:
        row = int(self.rows[0])
        first = f"{self.table.location(row)}: {describe_row(self.table, row)}"
        return f"{count(len(self.rows), 'label')} not used: {REASONS[self.reason]} (first at {first})."

    def notice(self) -> Notice:
        """What a reader should know of them."""
        codes = {"criterion": "unmatched_labels", "elsewhere": "labels_in_two_places"}
        return Notice(codes.get(self.reason, f"{self.reason}_labels"), str(self))
