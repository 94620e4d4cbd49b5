"""One output as it is put before a judge: its cells, and the names by which they are asked for."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from judgecal.data.masking import Masker
from judgecal.data.outputs import TEXT_COLUMNS, Outputs
from judgecal.io.table import Table, replace_surrogates
from judgecal.io.transcripts import as_json
from judgecal.io.write import unescape_formula

SLOTS = ("a", "b")


@dataclass(frozen=True)
class Shown:
    """An output's row. `change` is what a probe does to the output's text."""

    outputs: Outputs
    item: int
    mask: Masker
    change: Callable[[str], str] | None = None

    @property
    def unit(self) -> int:
        """Its cluster, or else its task."""
        return int(self.outputs.items.cluster[self.item])

    def masked_texts(self, needs: Iterable[str]) -> dict[str, str]:
        """What a rubric shows. The reference is among it only if the rubric needs it."""
        texts = {name: self.outputs.text(name, self.item) for name in ["prompt", "context", *needs]}
        texts = {name: text for name, text in texts.items() if text.strip()}
        texts["output"] = self.outputs.text("output", self.item)
        texts = {name: self.mask(text, texts.get("reference", "")) for name, text in texts.items()}
        if self.change:
            texts["output"] = self.change(texts["output"].rstrip())
        return texts

    def exact_texts(self) -> dict[str, str]:
        """The texts that the table has, with nothing hidden."""
        table = self.outputs.items.table
        return {name: self.exact_text(name) for name in TEXT_COLUMNS if name in table}

    def exact_text(self, column: str) -> str:
        """A cell as a user's own script would fill it into a prompt."""
        return _as_filled(self.value(column))

    def value(self, column: str) -> Any:
        """A cell as a plain Python value, and `None` if it is missing."""
        cell = self.outputs.cell(column, self.item)
        if isinstance(cell, np.generic | np.ndarray):
            cell = cell.tolist()
        if isinstance(cell, str):
            is_csv = self.outputs.items.table.name.lower().endswith(".csv")
            cell = unescape_formula(cell) if is_csv else cell
        elif pd.isna(cell) is True:
            cell = None
        return self.change(_as_filled(cell)) if self.change and column == "output" else cell


def _as_filled(value: Any) -> str:
    if isinstance(value, list | tuple | dict) and value:
        return as_json(value)
    return "" if value is None else replace_surrogates(str(value))


def column_names(table: Table) -> dict[str, str]:
    """Each column under its role, and under its name in the file, which comes first."""
    names = {column: column for column in table.columns if column.isidentifier()}
    return names | {table.original_names.get(column, column): column for column in table.columns}


def row_of(shown: Sequence[Shown]) -> dict[str, Any]:
    """Every cell by name. A pair has `NAME_a` and `NAME_b`, and `NAME` where the two are equal."""
    names = column_names(shown[0].outputs.items.table)
    if len(shown) == 1:
        return {name: shown[0].value(column) for name, column in names.items()}
    row = {}
    for name, column in names.items():
        values = [side.value(column) for side in shown]
        if column != "output" and _as_filled(values[0]) == _as_filled(values[1]):
            row[name] = values[0]
        row |= {f"{name}_{slot}": value for slot, value in zip(SLOTS, values, strict=True)}
    return row


def together(sides: Sequence[dict[str, str]]) -> dict[str, str]:
    """One output's texts, or a pair's under what they share. What differs goes with its output."""
    if len(sides) == 1:
        return sides[0]
    first, second = sides
    blocks = {
        name: text
        for name, text in first.items()
        if name != "output" and name in second and second[name].rstrip() == text.rstrip()
    }
    shared = set(blocks)
    for slot, texts in {"first": first, "second": second}.items():
        for name, text in texts.items():
            if name not in shared:
                blocks[slot if name == "output" else f"{slot}_{name}"] = text
    return blocks
