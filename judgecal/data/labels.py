"""People's votes on the judged items."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from judgecal.data.label_origins import HOLDOUT, TUNE, LabelSource
from judgecal.data.lost_labels import UnusedLabels
from judgecal.data.outcomes import Outcome
from judgecal.io.sheet_labels import final_label_mask
from judgecal.io.sheets import DrawRecord, FrameRecord
from judgecal.io.table import CodedColumn, Table
from judgecal.messages import Notice
from judgecal.stats.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class SampledItems:
    """The items that a sheet's labels and skips are about, and how each was drawn.

    Attributes:
        task_present: For each frame, whether each task drawn from it is still among the verdicts.
    """

    item: Ints
    drawn: list[DrawRecord]
    task_present: dict[FrameRecord | None, dict[str, bool]]


@dataclass(frozen=True, eq=False)
class Labels:
    """What people said. `item`, `annotator` and `value` have one entry for each vote.

    Votes are sorted by item. For a pair, `value` is the score of the agent that sorts later.
    A final label from a review is its item's only vote; `annotator_votes` has those that it replaced.

    Attributes:
        row: Each vote's row in `table`.
        split: Whether each vote is for the tuning of rubrics, or held out.
        skipped: The items that were drawn and have no label: passed over, or changed since.
        sheet: How the labelled items were drawn, if a sheet records that.
        source: Who gave the labels. It is `people` only if they gave every one.
        unused: The rows that give no vote.
        unjudged_share: By agent, the share of its outputs that the verdicts lack, and not at random.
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
    sheet: SampledItems | None = None
    source: LabelSource = "people"
    notices: tuple[Notice, ...] = ()
    unused: tuple[UnusedLabels, ...] = ()
    unjudged_share: Mapping[int, float] = field(default_factory=dict)
    replaced: "Labels | None" = None

    @cached_property
    def annotator_votes(self) -> "Labels":
        """The annotators' own votes on the same items, with no final label."""
        if self.replaced is None:
            return self
        every = self.all_votes
        return every.select(~final_label_mask(self.table)[every.row])

    @cached_property
    def all_votes(self) -> "Labels":
        """Every vote, the final ones beside those that they replaced."""
        if self.replaced is None:
            return self
        replaced = self.replaced.select(np.isin(self.replaced.item, self.item))
        return replace(self._joined(replaced), replaced=None)

    def apply_final_labels(self) -> "Labels":
        """With each final label in place of the other votes on its item."""
        is_final = final_label_mask(self.table)[self.row]
        if not is_final.any():
            return self
        replaced = np.isin(self.item, self.item[is_final]) & ~is_final
        return replace(self.select(~replaced), replaced=self.select(replaced))

    def recoded(self, outcome: Outcome, recode: Callable[[Floats], Floats]) -> "Labels":
        """The same votes as values of another outcome."""
        replaced = self.replaced and self.replaced.recoded(outcome, recode)
        return replace(self, outcome=outcome, value=recode(self.value), replaced=replaced)

    @cached_property
    def merged(self) -> Floats:
        """Each item's votes as one label, or NaN if it has none."""
        return self.outcome.aggregate(self.item, self.value, self.n_items)

    @cached_property
    def held_out(self) -> Bools:
        """Which votes must be kept from tuning: all those on an item that has one such."""
        return np.isin(self.item, self.item[self.split != TUNE])

    def votes_on(self, items: Ints) -> tuple[Ints, Ints]:
        """The votes on some items, and for each vote its item's position among them."""
        first, past = self.item.searchsorted(items), self.item.searchsorted(items, "right")
        position = np.arange(len(items)).repeat(past - first)
        nth = np.arange(len(position)) - position.searchsorted(position)
        return first[position] + nth, position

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

    def with_overrides(self, items: Ints, values: Floats) -> "Labels":
        """With one vote on each of these items, in place of all that they have."""
        kept, n = self.select(~np.isin(self.item, items)), len(items)
        annotator = np.resize(self.annotator.codes, n) if len(self.item) else np.zeros(n, np.intp)
        new = replace(
            kept,
            item=items,
            annotator=CodedColumn(annotator, kept.annotator.names),
            value=values,
            split=np.full(n, HOLDOUT),
            row=np.zeros(n, np.intp),
        )
        return replace(kept._joined(new), skipped=np.setdiff1d(self.skipped, items))

    def _joined(self, other: "Labels") -> "Labels":
        annotator = np.append(self.annotator.codes, other.annotator.codes)
        joined = replace(
            self,
            item=np.append(self.item, other.item),
            annotator=CodedColumn(annotator, self.annotator.names),
            value=np.append(self.value, other.value),
            split=np.append(self.split, other.split),
            row=np.append(self.row, other.row),
        )
        return joined.select(np.argsort(joined.item, kind="stable"))
