"""An outputs table: the texts that agents produced."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from judgecal.data.items import Items, find_items, is_pairwise
from judgecal.data.masking import Masker
from judgecal.ingest.keys import is_unique
from judgecal.ingest.roles import columns_for_role, with_columns_notice
from judgecal.ingest.tables import TableSource, read_table
from judgecal.io.column_names import is_id_name
from judgecal.io.table import Table, as_text
from judgecal.io.texts import content_text, same_text, text_hash
from judgecal.messages import InputError, Notice, quoted, repeated_rows
from judgecal.stats.arrays import Ints

TEXT_COLUMNS = ("prompt", "output", "reference", "context")


@dataclass(frozen=True, eq=False)
class Outputs:
    """One entry for each output. Texts are made when asked for, so that they are held once."""

    items: Items

    @cached_property
    def _cells(self) -> dict[str, Any]:
        table = self.items.table
        return {column: table.frame[column].array for column in table.columns}

    def cell(self, column: str, item: int) -> Any:
        """One of an output's cells, as the table has it."""
        return self._cells[column][int(self.items.row[item])]

    def text(self, column: str, item: int) -> str:
        """One of an output's texts, or '' if the table has no such column."""
        return content_text(self.cell(column, item)) if column in self._cells else ""

    def text_hash(self, *items: int) -> str:
        """The hash of an output, or of a pair. One that `import` recorded knows the log's form."""
        own = text_hash(*(self.cell("output", item) for item in items))
        recorded = as_text(self.cell("text_hash", items[0])) if "text_hash" in self._cells else ""
        return recorded if recorded.startswith("t2-") and same_text(recorded, own) else own

    @cached_property
    def lengths(self) -> Ints:
        """Each output's length in characters."""
        return np.array([len(self.text("output", item)) for item in range(len(self.items))])

    def masker(self) -> Masker:
        """A masker that knows the names of these agents and their models."""
        return Masker([*self.items.agent.names, *self.items.table.coded("model").names])

    def check_repeated_rows(self) -> list[Notice]:
        """Rows that share their ids must share their output too."""
        items = self.items
        again = np.flatnonzero(items.row[items.item_of_row] != np.arange(len(items.table)))
        for row in again.tolist():
            item = int(items.item_of_row[row])
            text = content_text(self._cells["output"][row])
            if text.rstrip() != self.text("output", item).rstrip():
                raise InputError(
                    f"{items.table.location(row, int(items.row[item]))}: {items.describe(item)} has "
                    "two different outputs. Tell them apart with a 'run' column."
                )
        return repeated_rows(items.table.name, len(again))


def with_task_column(table: Table) -> Table:
    """With no column of a usual name, tasks go by another id, or else by their prompts."""
    if "task" in table:
        return table
    apart = [column for column in ("agent", "run") if column in table]
    for column in [*filter(is_id_name, table.columns), "prompt"]:
        if column in table and is_unique(table, [column, *apart]):
            named = replace(table, frame=table.frame.assign(task=table.frame[column]))
            return with_columns_notice(
                named, [f"tasks go by {quoted(table.original_names_of([column])[0])}"]
            )
    return table


def read_outputs(source: TableSource) -> tuple[Outputs, list[Notice]]:
    """Read an outputs table."""
    table = read_table(source, "outputs")
    sides = [
        name for name in table.columns if columns_for_role("output", [name.removesuffix("_a")])
    ]
    if is_pairwise(table) or (sides and "output" not in table):
        raise InputError(
            f"{table.name} holds pairs. Give one row for each output, with its task and its agent. "
            "Outputs on one task are then paired."
        )
    table = with_task_column(table)
    table.require("task")
    table.require("output")
    outputs = Outputs(find_items(table))
    return outputs, [*table.notices, *outputs.check_repeated_rows()]


def outputs_in_verdicts(verdicts: Items) -> Outputs:
    """The outputs that a table of verdicts holds, with their prompts under any usual name."""
    table = verdicts.table
    for role in ("prompt", "reference"):
        for column in columns_for_role(role, table.columns)[:1]:
            table = replace(table, frame=table.frame.assign(**{role: table.frame[column]}))
    return Outputs(replace(verdicts, table=table))
