"""An outputs table: the texts that the agents produced, with their prompts and references."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from judgecal.data.items import Items
from judgecal.data.masking import Masker
from judgecal.io.column_names import columns_for_role
from judgecal.io.table import as_text
from judgecal.io.texts import content_text, same_text, text_hash
from judgecal.messages import InputError, Notice, repeated_rows
from judgecal.stats.arrays import Ints

TEXT_COLUMNS = ("prompt", "output", "reference", "context")


@dataclass(frozen=True, eq=False)
class Outputs:
    """One entry for each output. Texts are read from the table on demand, to save memory."""

    items: Items
    _hashes: dict[tuple[int, ...], str] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def _columns(self) -> dict[str, Any]:
        """The table's columns as arrays, which are far quicker to index than a DataFrame."""
        table = self.items.table
        return {column: table.frame[column].array for column in table.columns}

    def cell(self, column: str, item: int) -> Any:
        """One of an output's cells, as the table has it."""
        return self._columns[column][int(self.items.row[item])]

    def text(self, column: str, item: int) -> str:
        """One of an output's texts, or '' if the table has no such column."""
        return content_text(self.cell(column, item)) if column in self._columns else ""

    def text_hash(self, *items: int) -> str:
        """The hash of an output, or of a pair of outputs.

        A hash that `import` recorded for the same text is preferred, because it also matches
        labels that were given to the text in the log's own form.
        """
        if items not in self._hashes:
            computed = text_hash(*(self.cell("output", item) for item in items))
            has_recorded = "text_hash" in self._columns
            recorded = as_text(self.cell("text_hash", items[0])) if has_recorded else ""
            is_current = recorded.startswith("t2-") and same_text(recorded, computed)
            self._hashes[items] = recorded if is_current else computed
        return self._hashes[items]

    @cached_property
    def lengths(self) -> Ints:
        """Each output's length in characters."""
        return np.array([len(self.text("output", item)) for item in range(len(self.items))])

    def masker(self) -> Masker:
        """A masker that knows the names of these agents and of their models."""
        return Masker([*self.items.agent.names, *self.items.table.coded("model").names])

    def check_repeated_rows(self) -> list[Notice]:
        """Warn of rows that duplicate another, and stop if two with the same ids differ in text."""
        items, table = self.items, self.items.table
        repeats = np.flatnonzero(items.row[items.item_of_row] != np.arange(len(table)))
        for row in repeats.tolist():
            item = int(items.item_of_row[row])
            text = content_text(self._columns["output"][row])
            if text.rstrip() != self.text("output", item).rstrip():
                raise InputError(
                    "{place}: {ids} has two different outputs. Tell them apart with a 'run' "
                    "column.",
                    place=table.location(row, int(items.row[item])),
                    ids=items.describe(item),
                )
        return repeated_rows(table.name, len(repeats))


def outputs_in_verdicts(items: Items) -> Outputs:
    """The outputs that a verdict table holds. Its prompts and references may go by an alias."""
    table = items.table
    for role in ("prompt", "reference"):
        if columns := columns_for_role(role, table.columns):
            table = table.with_columns({role: table.frame[columns[0]]})
    return Outputs(replace(items, table=table))
