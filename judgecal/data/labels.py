"""People's labels on the judged items, and the rows of a label table that give none.

A **vote** is one annotator's label on one item. `ingest.labels` builds these records from a table.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from judgecal.data.items import describe_row
from judgecal.data.outcomes.base import Outcome
from judgecal.io.sheets import DrawRecord, FrameRecord, final_label_mask
from judgecal.io.table import CodedColumn, Table
from judgecal.io.words import EMPTY
from judgecal.messages import Message, Notice, count
from judgecal.stats.arrays import Bools, Floats, Ints

LabelSource = Literal["people", "model", "simulated"]
Split = Literal["tune", "holdout", "all"]
TUNE, HOLDOUT, UNKNOWN_SPLIT = range(3)
"""The codes of `Labels.split`. A vote whose split cannot be read is kept from tuning."""

UnusedReason = Literal["unmatched", "stale", "skipped", "blank", "criterion", "elsewhere"]
UNUSED_WARNINGS: dict[UnusedReason, tuple[str, str]] = {
    "unmatched": ("unmatched_labels", "no verdict has the same ids"),
    "stale": ("stale_labels", "stale, given for another text than was judged"),
    "skipped": ("skipped_labels", "skipped, or an error"),
    "blank": ("blank_labels", "not filled in"),
    "criterion": ("unmatched_labels", "no verdict has their criterion"),
    "elsewhere": (
        "labels_in_two_places",
        "only the file of labels counts, and it has no label or another one for the same output",
    ),
}
"""For each reason, the code of its warning and its explanation."""


@dataclass(frozen=True, eq=False)
class Labels:
    """The votes, sorted by item. `item`, `annotator`, `value`, `split` and `row` have one each.

    A final label from a review is its item's only vote, and the votes before it are in `replaced`.

    Attributes:
        value: The vote as its outcome codes it. For a pair, the score of the agent that sorts
            later.
        split: `TUNE`, `HOLDOUT` or `UNKNOWN_SPLIT`.
        row: The vote's row in `table`.
        skipped: The items that were drawn and have no label: skipped, or changed since.
        sheet: How the labelled items were drawn, if a sheet records that.
        source: Who gave the labels. It is `people` only if they gave every one.
        unused: The rows that give no vote.
        unjudged_share: By agent, the share of its outputs whose verdicts are missing not at random.
        replaced: The votes that final labels have replaced, if there are any.
    """

    outcome: Outcome
    n_items: int
    item: Ints
    annotator: CodedColumn
    value: Floats
    split: Ints
    table: Table
    row: Ints
    skipped: Ints = field(default_factory=lambda: np.empty(0, np.intp))
    sheet: "SampledItems | None" = None
    source: LabelSource = "people"
    notices: tuple[Notice, ...] = ()
    unused: tuple["UnusedLabels", ...] = ()
    unjudged_share: Mapping[int, float] = field(default_factory=dict)
    replaced: "Labels | None" = None

    @cached_property
    def merged(self) -> Floats:
        """Each item's votes aggregated into one label, or NaN if it has none."""
        return self.outcome.aggregate(self.item, self.value, self.n_items)

    @cached_property
    def held_out(self) -> Bools:
        """Which votes are kept from tuning. If one vote on an item is, all of them are."""
        return np.isin(self.item, self.item[self.split != TUNE])

    def votes_on(self, items: Ints) -> tuple[Ints, Ints]:
        """The votes on these items, and for each vote the position of its item in `items`."""
        start, stop = self.item.searchsorted(items), self.item.searchsorted(items, "right")
        position = np.arange(len(items)).repeat(stop - start)
        rank_in_item = np.arange(len(position)) - position.searchsorted(position)
        return start[position] + rank_in_item, position

    def select(self, keep: Bools | Ints) -> "Labels":
        """Some of the votes."""
        return replace(
            self,
            item=self.item[keep],
            annotator=self.annotator.take(keep),
            value=self.value[keep],
            split=self.split[keep],
            row=self.row[keep],
        )

    def recoded(self, outcome: Outcome, recode: Callable[[Floats], Floats]) -> "Labels":
        """The same votes as values of another outcome."""
        replaced = self.replaced and self.replaced.recoded(outcome, recode)
        return replace(self, outcome=outcome, value=recode(self.value), replaced=replaced)

    def with_overrides(self, items: Ints, values: Floats) -> "Labels":
        """Replace all votes on each of these items with one held-out vote of the given value."""
        kept, n = self.select(~np.isin(self.item, items)), len(items)
        annotator = np.resize(self.annotator.codes, n) if len(self.item) else np.zeros(n, np.intp)
        overrides = replace(
            kept,
            item=items,
            annotator=CodedColumn(annotator, kept.annotator.names),
            value=values,
            split=np.full(n, HOLDOUT),
            row=np.zeros(n, np.intp),
        )
        return replace(kept._with_votes(overrides), skipped=np.setdiff1d(self.skipped, items))

    # Final labels

    def apply_final_labels(self) -> "Labels":
        """Let each final label replace the other votes on its item."""
        is_final = final_label_mask(self.table)[self.row]
        if not is_final.any():
            return self
        is_replaced = np.isin(self.item, self.item[is_final]) & ~is_final
        return replace(self.select(~is_replaced), replaced=self.select(is_replaced))

    @cached_property
    def all_votes(self) -> "Labels":
        """Every vote: the final labels, and the votes that they replaced."""
        if self.replaced is None:
            return self
        replaced = self.replaced.select(np.isin(self.replaced.item, self.item))
        return replace(self._with_votes(replaced), replaced=None)

    @cached_property
    def annotator_votes(self) -> "Labels":
        """The annotators' own votes, as they were before any final label replaced them."""
        if self.replaced is None:
            return self
        return self.all_votes.select(~final_label_mask(self.table)[self.all_votes.row])

    def _with_votes(self, other: "Labels") -> "Labels":
        """Add votes that come from the same table."""
        annotator = np.append(self.annotator.codes, other.annotator.codes)
        combined = replace(
            self,
            item=np.append(self.item, other.item),
            annotator=CodedColumn(annotator, self.annotator.names),
            value=np.append(self.value, other.value),
            split=np.append(self.split, other.split),
            row=np.append(self.row, other.row),
        )
        return combined.select(np.argsort(combined.item, kind="stable"))


@dataclass(frozen=True, eq=False)
class SampledItems:
    """The items that a sheet's labels and skips are about, and how each was drawn.

    Attributes:
        task_present: For each sampling frame, whether each task drawn from it has verdicts.
    """

    item: Ints
    drawn: list[DrawRecord]
    task_present: dict[FrameRecord | None, dict[str, bool]]


@dataclass(frozen=True, eq=False)
class UnusedLabels:
    """Rows that hold a label, or were meant to, and that no estimate uses, all for one reason.

    Attributes:
        item: The item of each row, or −1 for none.
        value: Each row's label, or NaN if that is not known.
    """

    reason: UnusedReason
    table: Table
    rows: Ints
    item: Ints
    value: Floats

    @classmethod
    def where(
        cls,
        mask: Bools,
        reason: UnusedReason,
        table: Table,
        item: Ints,
        value: Floats | None = None,
    ) -> list["UnusedLabels"]:
        """The rows in a mask, as a list of one record, or of none if the mask is empty."""
        rows = np.flatnonzero(mask)
        values = np.full(len(rows), np.nan) if value is None else value[rows]
        return [cls(reason, table, rows, item[rows], values)] if len(rows) else []

    def select(self, keep: Bools) -> list["UnusedLabels"]:
        """Some of the rows, as a list of one record, or of none if no row is kept."""
        kept = replace(self, rows=self.rows[keep], item=self.item[keep], value=self.value[keep])
        return [kept] if keep.any() else []

    @property
    def message(self) -> Message:
        """How many labels are not used, why, and where the first is."""
        row = int(self.rows[0])
        n_labels = self.table.count_in_file(self.rows, "annotator", "criterion", "part")
        return Message(
            "{labels} not used: {reason} (first at {place}: {ids}).",
            labels=count(n_labels, "label"),
            reason=UNUSED_WARNINGS[self.reason][1],
            place=self.table.location(row),
            ids=describe_row(self.table, row),
        )

    def __str__(self) -> str:
        return self.message

    def notice(self) -> Notice:
        """The warning for these rows."""
        return Notice(UNUSED_WARNINGS[self.reason][0], self.message)


def answered_rows(table: Table) -> Bools:
    """Which rows of a table hold a label or a skip."""
    label = table.coded("label")
    is_filled = np.array([text.lower() not in EMPTY for text in label.names], bool)
    answered: Bools = is_filled[label.codes]
    return answered
