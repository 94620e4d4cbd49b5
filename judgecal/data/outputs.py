"""An outputs table: the texts that the agents produced, with their prompts and references."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from judgecal.data.items import PAIR_COLUMNS, Items, find_items, is_pairwise, row_ids
from judgecal.data.masking import Masker
from judgecal.io.attachments import linked_image_notices
from judgecal.io.table import Table, as_text
from judgecal.io.texts import content_text, same_text, text_hash
from judgecal.messages import InputError, Notice, repeated_rows
from judgecal.stats.arrays import Ints

TEXT_COLUMNS = ("prompt", "output", "reference", "context")
PAIR_OUTPUTS = ("output_a", "output_b")
FIRST_SIDE = re.compile(r"(?P<stem>.+)[ _-][aA1]")


@dataclass(frozen=True, eq=False)
class Outputs:
    """One entry for each output. Texts are read from the table on demand, to save memory.

    Attributes:
        in_pairs: Whether the file has a pair in each row. The table then has the file's rows
            twice: with each first output, and then with each second.
    """

    items: Items
    in_pairs: bool = False
    _hashes: dict[tuple[int, ...], str] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def _columns(self) -> dict[str, Any]:
        """The table's columns as arrays, which are far quicker to index than a DataFrame."""
        table = self.items.table
        return {column: _as_array(table.frame[column]) for column in table.columns}

    def cell(self, column: str, item: int) -> Any:
        """One of an output's cells, as the table has it."""
        return self._cell_in_row(column, int(self.items.row[item]))

    def _cell_in_row(self, column: str, row: int) -> Any:
        cell = self._columns[column][row]
        return cell.as_py() if isinstance(cell, pa.Scalar) else cell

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
            is_current = recorded[:3] == computed[:3] and same_text(recorded, computed)
            self._hashes[items] = recorded if is_current else computed
        return self._hashes[items]

    @cached_property
    def lengths(self) -> Ints:
        """Each output's length in characters."""
        return np.array([len(self.text("output", item)) for item in range(len(self.items))])

    def masker(self) -> Masker:
        """A masker that knows the names of these agents and of their models."""
        return Masker([*self.items.agent.names, *self.items.table.coded("model").names])

    def linked_image_notices(self) -> list[Notice]:
        """A warning if some of the texts link to images."""
        frame = self.items.table.frame
        columns = (frame[name].array for name in TEXT_COLUMNS if name in frame)
        return linked_image_notices(chain.from_iterable(columns))

    def check_repeated_rows(self) -> list[Notice]:
        """Warn of rows that duplicate another, and stop if two with the same ids differ in text."""
        items, table = self.items, self.items.table
        repeats = np.flatnonzero(items.row[items.item_of_row] != np.arange(len(table)))
        for row in repeats.tolist():
            item = int(items.item_of_row[row])
            text = content_text(self._cell_in_row("output", row))
            if text.rstrip() != self.text("output", item).rstrip():
                raise InputError(
                    "{place}: {ids} has two different outputs. Tell them apart with a 'run' "
                    "column.",
                    place=table.location(row, int(items.row[item])),
                    ids=items.describe(item),
                )
        return [] if self.in_pairs else repeated_rows(table.name, len(repeats))


def _as_array(column: pd.Series) -> Any:
    """Arrow's own array for text that it holds: pandas' wrapper is slow to index."""
    is_arrow_text = isinstance(column.array, pd.arrays.ArrowStringArray)
    return pa.array(column.array) if is_arrow_text else column.array


def outputs_in_verdicts(items: Items) -> Outputs | None:
    """The outputs that a verdict table holds, if it has them."""
    if not items.pairwise:
        return Outputs(items) if "output" in items.table else None
    if not all(column in items.table for column in PAIR_OUTPUTS):
        return None
    outputs = outputs_in_pairs(items.table)
    outputs.check_repeated_rows()
    return outputs


def outputs_in_pairs(table: Table) -> Outputs:
    """The outputs of a table with a pair in each row. Unnamed agents are called A and B."""
    if is_pairwise(table):
        row_ids(table)  # This checks that each row names two different agents.
    shared = table.frame.drop(columns=[*PAIR_COLUMNS, *PAIR_OUTPUTS], errors="ignore")
    sides = [
        shared.assign(
            agent=table.frame[agent].array if agent in table else name,
            output=table.frame[output].array,
        )
        for agent, output, name in zip(PAIR_COLUMNS, PAIR_OUTPUTS, "AB", strict=True)
    ]
    names = {key: name for key, name in table.original_names.items() if key in shared}
    # A prompt can then call the two by their own names, as in {answer_a} and {answer_b}.
    stem = FIRST_SIDE.fullmatch(table.original_names_of(PAIR_OUTPUTS)[0])
    names["output"] = stem["stem"] if stem else "output"
    stacked = table.replace(frame=pd.concat(sides), original_names=names)
    return Outputs(find_items(stacked), in_pairs=True)
