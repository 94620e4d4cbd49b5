"""What else is known of the judged items: their texts, their lengths and who made them."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from judgecal.data.dataset import Dataset
from judgecal.data.items import Items, find_items, is_pairwise
from judgecal.data.outputs import Outputs
from judgecal.data.texts import text_hashes
from judgecal.io.families import family_of, normalise_family
from judgecal.io.table import CodedColumn, Table
from judgecal.io.texts import same_text
from judgecal.io.words import EMPTY, is_non_grade, parse_number
from judgecal.messages import InputError, Notice, count, listing, quoted
from judgecal.stats.arrays import Floats, Ints, mean_by

THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")


def numeric_column(table: Table, column: str) -> Floats:
    """A column of numbers, with NaN for empty cells."""
    coded = table.coded(column)
    values = np.array([parse_number(text) for text in coded.names])
    commas = [code for code, text in enumerate(coded.names) if "," in text]
    doubtful = commas if all(THOUSANDS.fullmatch(coded.names[code]) for code in commas) else []
    for code in [*np.flatnonzero(np.isnan(values)).tolist(), *doubtful]:
        word = coded.names[code].lower()
        if word not in EMPTY and not is_non_grade(word):
            place = table.location(int((coded.codes == code).argmax()))
            raise InputError(
                f"{place}: the {column} {quoted(coded.names[code])} is not a plain number. Write "
                "it with no unit and no separator of thousands."
            )
    return values[coded.codes]


def find_outputs(items: Items, outputs: Outputs) -> list[Ints]:
    """For each side of each item, its position among the outputs, or −1."""
    items.table.require_ids()
    run = items.run if "run" in items.table else None
    found = [outputs.items.find([side], items.task, run) for side in items.sides]
    if any(several.any() for _, several in found):
        raise InputError(
            f"{outputs.items.table.name} has several runs of a task. Add a 'run' column to "
            f"{items.table.name} to say which one was judged."
        )
    if all((position < 0).all() for position, _ in found):
        raise InputError(
            f"No output in {outputs.items.table.name} matches a verdict. An output has "
            f"{outputs.items.describe(0)}; a verdict has {items.describe(0)}. Spell the ids alike."
        )
    return [position for position, _ in found]


def with_text_hashes(
    judged: Table, labelled: Table, outputs: Outputs | None
) -> tuple[Table, Table]:
    """Both tables, with the hash of each output's text among the verdicts if they have none."""
    if outputs is None or is_pairwise(judged) or text_hashes(judged):
        return judged, labelled
    items = find_items(judged)
    [position] = find_outputs(items, outputs)
    hashes = np.array([outputs.text_hash(at) if at >= 0 else "" for at in position.tolist()])
    hashed = replace(judged, frame=judged.frame.assign(text_hash=hashes[items.item_of_row]))
    return hashed, hashed if labelled is judged else labelled


@dataclass(frozen=True, eq=False)
class Covariates:
    """Reads each from the outputs table if there is one, and else from the verdicts."""

    data: Dataset
    outputs: Outputs | None
    stated_families: Mapping[str, str]

    def __post_init__(self) -> None:
        known = [*self.data.agents, *self.data.judges]
        for name in self.stated_families.keys() - known:
            raise InputError(
                f"`family` names {quoted(name)}, which is not among {listing(known, 30)}."
            )

    @cached_property
    def positions(self) -> list[Ints]:
        """For each side of each item, its position among the outputs, or −1."""
        return find_outputs(self.data.items, self.outputs) if self.outputs else []

    @property
    def notices(self) -> list[Notice]:
        """Notices if some items have no text, or another than was judged."""
        missing = int((np.min(self.positions, axis=0) < 0).sum()) if self.positions else 0
        message = f"The outputs lack the text of {count(missing, 'judged row')}."
        notices = [Notice("missing_outputs", message)] if missing else []
        if self.outputs and "text_hash" in self.data.items.table:
            items = self.data.items
            hashes = items.table.texts("text_hash", items.row)
            changed = sum(
                bool(hashes[i]) and not same_text(hashes[i], self.text_hash(i))
                for i in np.flatnonzero(np.min(self.positions, axis=0) >= 0).tolist()
            )
            message = (
                f"The outputs differ from the texts that were judged, on {count(changed, 'row')}."
            )
            notices += [Notice("changed_outputs", message)] if changed else []
        return notices

    def text_hash(self, item: int) -> str:
        """The hash of an item's text in the outputs table."""
        assert self.outputs is not None
        return self.outputs.text_hash(*(side[item] for side in self.positions))

    def texts(self, column: str, items: Ints, side: int = 0) -> list[str]:
        """One of the texts of each of these items, or '' where it is not at hand."""
        if self.outputs is None:
            return self.data.items.table.texts(column, self.data.items.row[items])
        positions = self.positions[side][items].tolist()
        return [self.outputs.text(column, at) if at >= 0 else "" for at in positions]

    def text(self, column: str, item: int, side: int = 0) -> str:
        """One of an item's texts."""
        return self.texts(column, np.array([item]), side)[0]

    def _by_side(self, column: str) -> list[str]:
        names = [column] if len(self.data.items.sides) == 1 else [f"{column}_a", f"{column}_b"]
        return names if all(name in self.data.items.table for name in names) else []

    @cached_property
    def log_length(self) -> Floats | None:
        """Each output's length in doublings; for a pair, the later agent's less the other's."""
        items = self.data.items
        if self.outputs:
            sides = [np.where(at < 0, np.nan, self.outputs.lengths[at]) for at in self.positions]
        elif self._by_side("length"):
            rows = [numeric_column(items.table, name) for name in self._by_side("length")]
            turned = np.where(items.swapped, rows[::-1], rows)
            sides = [mean_by(items.item_of_row, side, len(items)) for side in turned]
        else:
            return None
        logs = [np.log2(np.maximum(side, 1)) for side in sides]
        return logs[0] if len(logs) == 1 else logs[1] - logs[0]

    def segments(self, column: str) -> CodedColumn:
        """Each item's value in a column to slice by."""
        items, column = self.data.items, column.strip().lower()
        if column not in items.table and self.outputs and column in self.outputs.items.table:
            coded = self.outputs.items.column(column)
            names = sorted({"", *coded.names})
            at = self.positions[0]
            return CodedColumn(np.where(at < 0, 0, coded.codes_in(names)[at]), names).compact()
        items.table.require(column)
        return items.column(column).compact()

    @cached_property
    def families(self) -> dict[str, str]:
        """The family of each agent and judge, or '' where it is unknown."""
        table = self.data.items.table
        found: dict[str, str] = {}
        sides = ["agent"] if len(self.data.items.sides) == 1 else ["agent_a", "agent_b"]
        sources: list[tuple[Table, str, str, Callable[[str], str]]] = [
            (table, "agent", "model", family_of)
        ]
        if self.outputs:
            sources.append((self.outputs.items.table, "agent", "model", family_of))
        sources += [(table, s, s.replace("agent", "family"), normalise_family) for s in sides]
        for source, names, column, read in [
            *sources,
            (table, "judge", "judge_family", normalise_family),
        ]:
            if names in source and column in source:
                name, word = source.coded(names), source.coded(column)
                rows = np.zeros(len(name.names), np.intp)
                rows[name.codes] = np.arange(len(source))
                found |= {name[row]: read(word[row]) for row in rows.tolist() if read(word[row])}
        found |= {name: normalise_family(word) for name, word in self.stated_families.items()}
        everyone = [*self.data.agents, *self.data.judges]
        return {name: found.get(name) or family_of(name) for name in everyone}
