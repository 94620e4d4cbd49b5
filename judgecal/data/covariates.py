"""What else is known of the judged items: their texts, lengths, segments and model families.

Each comes from a separate outputs table if there is one, and otherwise from the verdict table.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from judgecal.data.dataset import Dataset
from judgecal.data.items import PAIR_COLUMNS, Items, find_items, is_pairwise
from judgecal.data.outputs import PAIR_OUTPUTS, Outputs
from judgecal.io.families import family_of, normalise_family
from judgecal.io.table import CodedColumn, Table
from judgecal.io.texts import content_text, same_text
from judgecal.io.words import AMBIGUOUS_COMMA, EMPTY, is_non_grade, parse_number
from judgecal.messages import InputError, Message, Notice, count, listing, quoted
from judgecal.stats.arrays import Floats, Ints, mean_by


@dataclass(frozen=True, eq=False)
class Covariates:
    """The covariates of a data set's items.

    Attributes:
        stated_families: The user's `family` option, by the name of an agent or a judge.
    """

    data: Dataset
    outputs: Outputs | None
    stated_families: Mapping[str, str]

    def __post_init__(self) -> None:
        known = [*self.data.agents, *self.data.judges]
        if unknown := self.stated_families.keys() - known:
            raise InputError(
                "`family` names {name}, which is not among {known}.",
                name=quoted(min(unknown)),
                known=listing(known, 30),
            )

    @cached_property
    def positions(self) -> list[Ints]:
        """For each side of each item, its position in the outputs table, or −1."""
        return find_outputs(self.data.items, self.outputs) if self.outputs else []

    @property
    def notices(self) -> list[Notice]:
        """Warnings if the outputs table lacks some texts, or has others than were judged."""
        if not self.outputs:
            return []
        has_text = np.min(self.positions, axis=0) >= 0
        notices = []
        if n_missing := int((~has_text).sum()):
            message = Message(
                "The outputs lack the text of {rows}.", rows=count(n_missing, "judged row")
            )
            notices.append(Notice("missing_outputs", message))
        if n_changed := self._n_changed(np.flatnonzero(has_text)):
            message = Message(
                "The outputs differ from the texts that were judged, on {rows}.",
                rows=count(n_changed, "row"),
            )
            notices.append(Notice("changed_outputs", message))
        return notices

    def _n_changed(self, items: Ints) -> int:
        """How many of these items record a hash that is not that of their text."""
        recorded = self.data.items.table.texts("text_hash", self.data.items.row[items])
        return sum(
            not same_text(judged_hash, self.text_hash(item))
            for item, judged_hash in zip(items.tolist(), recorded, strict=True)
            if judged_hash
        )

    def text_hash(self, item: int) -> str:
        """The hash of an item's text in the outputs table."""
        assert self.outputs is not None
        return self.outputs.text_hash(*(side[item] for side in self.positions))

    def texts(self, column: str, items: Ints, side: int = 0) -> list[str]:
        """A text column's value for each of these items, or '' where it is not known."""
        if self.outputs is None:
            table, rows = self.data.items.table, self.data.items.row[items]
            if column != "output" or not self.data.items.pairwise:
                return _content_texts(table, column, rows)
            both = [_content_texts(table, name, rows) for name in PAIR_OUTPUTS]
            is_second = self.data.items.swapped[rows] != bool(side)
            return [both[second][i] for i, second in enumerate(is_second.tolist())]
        positions = self.positions[side][items].tolist()
        return [self.outputs.text(column, output) if output >= 0 else "" for output in positions]

    def text(self, column: str, item: int, side: int = 0) -> str:
        """A text column's value for one item."""
        return self.texts(column, np.array([item]), side)[0]

    @cached_property
    def log_length(self) -> Floats | None:
        """The base-2 logarithm of each output's length, or `None` if lengths are not known.

        For a pair, it is that of the agent that sorts later, minus the other's.
        """
        lengths = self._lengths()
        if not lengths:
            return None
        logs = [np.log2(np.maximum(side, 1)) for side in lengths]
        return logs[1] - logs[0] if self.data.items.pairwise else logs[0]

    def _lengths(self) -> list[Floats]:
        """For each side, each item's length."""
        items = self.data.items
        if self.outputs:
            lengths = self.outputs.lengths
            return [np.where(side < 0, np.nan, lengths[side]) for side in self.positions]
        columns = ["length_a", "length_b"] if items.pairwise else ["length"]
        if not all(column in items.table for column in columns):
            return []
        as_written = [numeric_column(items.table, column) for column in columns]
        by_side = np.where(items.swapped, as_written[::-1], as_written)
        return [mean_by(items.item_of_row, side, len(items)) for side in by_side]

    def segments(self, column: str) -> CodedColumn:
        """Each item's value in a column to slice by."""
        items, column = self.data.items, column.strip().lower()
        if column not in items.table:  # It may have been renamed for its role.
            keys = {name.lower(): key for key, name in items.table.original_names.items()}
            column = keys.get(column, column)
        if column not in items.table and self.outputs and column in self.outputs.items.table:
            segment = self.outputs.items.column(column)
            names = sorted({"", *segment.names})
            position = self.positions[0]
            codes = np.where(position < 0, 0, segment.codes_in(names)[position])
            return CodedColumn(codes, names).compact()
        items.table.require(column)
        return items.column(column).compact()

    @cached_property
    def families(self) -> dict[str, str]:
        """The model family of each agent and judge, or '' where it is unknown.

        The `family` option comes first, then a family column, a `model` column, and the name.
        """
        items, table = self.data.items, self.data.items.table
        found = _families_in(table, "agent", "model", family_of)
        if self.outputs:
            found |= _families_in(self.outputs.items.table, "agent", "model", family_of)
        for column in PAIR_COLUMNS if items.pairwise else ["agent"]:
            family_column = column.replace("agent", "family")
            found |= _families_in(table, column, family_column, normalise_family)
        found |= _families_in(table, "judge", "judge_family", normalise_family)
        found |= {name: normalise_family(word) for name, word in self.stated_families.items()}
        everyone = [*self.data.agents, *self.data.judges]
        return {name: found.get(name) or family_of(name) for name in everyone}


def _content_texts(table: Table, column: str, rows: Ints) -> list[str]:
    if column not in table or not len(rows):
        return [""] * len(rows)
    return [content_text(cell) for cell in table.cells(column, rows)]


def _families_in(
    table: Table, name_column: str, family_column: str, parse: Callable[[str], str]
) -> dict[str, str]:
    """The family on the last row of each name, where one can be parsed."""
    if name_column not in table or family_column not in table:
        return {}
    name, family = table.coded(name_column), table.coded(family_column)
    last_rows = np.zeros(len(name.names), np.intp)
    last_rows[name.codes] = np.arange(len(table))
    parsed = {name[row]: parse(family[row]) for row in last_rows.tolist()}
    return {name: family for name, family in parsed.items() if family}


def find_outputs(items: Items, outputs: Outputs) -> list[Ints]:
    """For each side of each item, its position in the outputs table, or −1."""
    items.table.require_ids()
    run = items.run if "run" in items.table else None
    part = items.part if "part" in items.table else None
    found = [outputs.items.find([side], items.task, run, part) for side in items.sides]
    if any(is_ambiguous.any() for _, is_ambiguous in found):
        raise InputError(
            "{outputs} has several runs of a task. Add a 'run' column to {verdicts} to say which "
            "one was judged.",
            outputs=outputs.items.table.name,
            verdicts=items.table.name,
        )
    if all((position < 0).all() for position, _ in found):
        raise InputError(
            "No output in {outputs} matches a verdict. An output has {output_ids}; a verdict has "
            "{verdict_ids}. Spell the ids alike.",
            outputs=outputs.items.table.name,
            output_ids=outputs.items.describe(0),
            verdict_ids=items.describe(0),
        )
    return [position for position, _ in found]


def with_text_hashes(
    verdicts: Table, labels: Table, outputs: Outputs | None
) -> tuple[Table, Table]:
    """Both tables, after giving the verdicts their outputs' hashes if they have no texts."""
    # An outputs table is more reliable than a column that is only named like an output.
    has_texts = (
        "output" in verdicts and verdicts.original_names_of(["output"])[0].lower() == "output"
    )
    if outputs is None or is_pairwise(verdicts) or "text_hash" in verdicts or has_texts:
        return verdicts, labels
    items = find_items(verdicts)
    [position] = find_outputs(items, outputs)
    hashes = np.array([outputs.text_hash(each) if each >= 0 else "" for each in position.tolist()])
    hashed = verdicts.with_columns({"text_hash": hashes[items.item_of_row]})
    return hashed, hashed if labels is verdicts else labels


def numeric_column(table: Table, column: str) -> Floats:
    """A column of numbers, with NaN for empty cells.

    Raises:
        InputError: If a cell is not a number, or if every comma could separate thousands, so that
            it is not clear that it is a decimal comma.
    """
    coded = table.coded(column)
    values = np.array([parse_number(text) for text in coded.names])
    suspect = np.flatnonzero(np.isnan(values)).tolist()
    with_comma = [code for code, text in enumerate(coded.names) if "," in text]
    if all(AMBIGUOUS_COMMA.fullmatch(coded.names[code]) for code in with_comma):
        suspect += with_comma
    for code in suspect:
        word = coded.names[code].lower()
        if word not in EMPTY and not is_non_grade(word):
            raise InputError(
                "{place}: the {column} {value} is not a plain number. Write it with no unit and "
                "no separator of thousands.",
                place=table.location(int((coded.codes == code).argmax())),
                column=column,
                value=quoted(coded.names[code]),
            )
    return values[coded.codes]


def check_segment_count(segments: CodedColumn, column: str, limit: int) -> None:
    """Refuse a column for `by` that has more values than the limit."""
    if len(segments.names) > limit:
        raise InputError(
            "The column {column} has {n:,} values and the limit for `by` is {limit}. Group them "
            "into fewer.",
            column=quoted(column),
            n=len(segments.names),
            limit=limit,
        )
