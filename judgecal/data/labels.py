"""A label table as votes on the judged items."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from judgecal.data.ids import describe_row, one_per_key
from judgecal.data.items import Items
from judgecal.data.label_origins import HOLDOUT, TUNE, LabelSource, source_of, splits_of
from judgecal.data.lost_labels import LostLabels
from judgecal.data.outcomes import Outcome
from judgecal.data.texts import sameness_for, text_hashes
from judgecal.data.unjudged import unjudged_shares
from judgecal.data.values import Values
from judgecal.io.sheet_labels import are_final
from judgecal.io.sheets import DRAWN, Drawn, Frame
from judgecal.io.table import Coded, Table
from judgecal.messages import InputError, Notice, count, repeated_rows
from judgecal.stats.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class SheetRows:
    """The items that a sheet's labels and skips are about, and how each was drawn.

    Attributes:
        still_there: For each frame, whether each task drawn from it is still among the verdicts.
    """

    item: Ints
    drawn: list[Drawn]
    still_there: dict[Frame | None, dict[str, bool]]


@dataclass(frozen=True, eq=False)
class Labels:
    """What people said. `item`, `annotator` and `value` have one entry for each vote.

    Votes are sorted by item. For a pair, `value` is the score of the agent that sorts later.
    A final label from a review is its item's only vote; `as_voted` has those that it replaced.

    Attributes:
        row: Each vote's row in `table`.
        split: Whether each vote is for the tuning of rubrics, or held out.
        skipped: The items that were drawn and have no label: passed over, or changed since.
        sheet: How the labelled items were drawn, if a sheet records that.
        source: Who gave the labels. It is `people` only if they gave every one.
        lost: The rows that give no vote.
        unjudged: By agent, the share of its outputs that the verdicts lack, and not at random.
        replaced: The votes that final labels have replaced, if there are any.
    """

    outcome: Outcome
    n_items: int
    item: Ints
    annotator: Coded
    value: Floats
    split: Ints
    table: Table
    row: Ints
    skipped: Ints = field(default_factory=lambda: np.empty(0, np.intp))
    sheet: SheetRows | None = None
    source: LabelSource = "people"
    notices: tuple[Notice, ...] = ()
    lost: tuple[LostLabels, ...] = ()
    unjudged: Mapping[int, float] = field(default_factory=dict)
    replaced: "Labels | None" = None

    @cached_property
    def as_voted(self) -> "Labels":
        """The annotators' own votes on the same items, with no final label."""
        if self.replaced is None:
            return self
        every = self.unsettled
        return every.only(~are_final(self.table)[every.row])

    @cached_property
    def unsettled(self) -> "Labels":
        """Every vote, the final ones beside those that they replaced."""
        if self.replaced is None:
            return self
        replaced = self.replaced.only(np.isin(self.replaced.item, self.item))
        return replace(self._joined(replaced), replaced=None)

    def settled(self) -> "Labels":
        """With each final label in place of the other votes on its item."""
        is_final = are_final(self.table)[self.row]
        if not is_final.any():
            return self
        replaced = np.isin(self.item, self.item[is_final]) & ~is_final
        return replace(self.only(~replaced), replaced=self.only(replaced))

    def recoded(self, outcome: Outcome, recode: Callable[[Floats], Floats]) -> "Labels":
        """The same votes as values of another outcome."""
        replaced = self.replaced and self.replaced.recoded(outcome, recode)
        return replace(self, outcome=outcome, value=recode(self.value), replaced=replaced)

    @cached_property
    def merged(self) -> Floats:
        """Each item's votes as one label, or NaN if it has none."""
        return self.outcome.merge(self.item, self.value, self.n_items)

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

    def only(self, keep: Bools | Ints) -> "Labels":
        """Some of the votes."""
        return replace(
            self,
            item=self.item[keep],
            annotator=self.annotator.take(keep),
            value=self.value[keep],
            split=self.split[keep],
            row=self.row[keep],
        )

    def overruled(self, items: Ints, values: Floats) -> "Labels":
        """With one vote on each of these items, in place of all that they have."""
        kept, n = self.only(~np.isin(self.item, items)), len(items)
        annotator = np.resize(self.annotator.codes, n) if len(self.item) else np.zeros(n, np.intp)
        new = replace(
            kept,
            item=items,
            annotator=Coded(annotator, kept.annotator.names),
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
            annotator=Coded(annotator, self.annotator.names),
            value=np.append(self.value, other.value),
            split=np.append(self.split, other.split),
            row=np.append(self.row, other.row),
        )
        return joined.only(np.argsort(joined.item, kind="stable"))


def read_labels(items: Items, column: Values) -> Labels:
    """Match labels to the judged items. Those that are left out are counted in notices."""
    table, values = column.table, column.values
    if not len(values):
        none = np.empty(0, np.intp)
        return Labels(
            column.outcome, len(items), none, Coded(none, [""]), values, none, table, none
        )
    item, swapped = items.match(table)
    values = np.where(swapped, 1 - values, values)
    given = ~np.isnan(values)
    unmatched = given & (item < 0)
    if given.any() and unmatched.sum() == given.sum():
        raise InputError(
            f"No label in {table.name} matches a verdict in {items.table.name}. A label has "
            f"{describe_row(table, int(given.argmax()))}; a verdict has {items.describe(0)}. "
            "Ids are compared as text, so spell them alike in both."
        )
    stale = given & ~unmatched & _for_another_text(items, table, item)
    refused = LostLabels.where(unmatched, "unmatched", table, item, values)
    refused += LostLabels.where(stale, "stale", table, item)
    notices = [each.notice() for each in refused]
    values = np.where(unmatched | stale, np.nan, values)
    annotator = table.coded("annotator")
    fix = "Keep one, or name who gave each in an 'annotator' column."
    key = 2 * (item * len(annotator.names) + annotator.codes) + are_final(table)
    rows = one_per_key(table, key, values, "label", "output", fix)
    rows = rows[~np.isnan(values[rows])]
    twice = int((~np.isnan(values)).sum()) - len(rows)
    notices += repeated_rows(table.name, 0 if table is items.table else twice)
    (source, on_source), (split, on_split) = source_of(table, rows), splits_of(table, rows)
    notices += on_source + on_split
    votes = item[rows], annotator.take(rows), values[rows], split, table, rows
    skips_at = column.declined & (item >= 0)
    skipped = np.setdiff1d(item[skips_at], item[rows])
    if len(skipped):
        message = f"Skipped: {count(len(skipped), 'output')}. The intervals let them go either way."
        notices.append(Notice("skipped_labels", message))
    # An output that has changed since it was labelled was drawn too, and is as unknown.
    skipped = np.union1d(skipped, np.setdiff1d(item[stale], item[rows]))
    sheet = _sheet_rows(table, item, np.union1d(rows, np.flatnonzero(skips_at | stale)))
    # Beside the verdicts, an empty cell is only an output that was not drawn.
    blank = ~given & ~column.declined & (table is not items.table)
    lost = (
        *refused,
        *LostLabels.where(column.declined, "skipped", table, item),
        *LostLabels.where(blank, "blank", table, item),
    )
    labels = Labels(column.outcome, len(items), *votes, skipped, sheet, source, (*notices,), lost)
    labels = labels.settled()
    if not unmatched.any():
        return labels
    unjudged, on_those = unjudged_shares(items, labels.item, labels.value, refused[0])
    return replace(labels, unjudged=unjudged, notices=(*notices, *on_those))


def _sheet_rows(table: Table, item: Ints, reached: Ints) -> SheetRows | None:
    if DRAWN not in table or not len(reached):
        return None
    drawn: list[Drawn] = table.frame[DRAWN].tolist()
    still_there: dict[Frame | None, dict[str, bool]] = {}
    for each, task, found in zip(drawn, table.coded("task").texts(), item >= 0, strict=True):
        tasks = still_there.setdefault(each.frame, {})
        tasks[task] = tasks.get(task, False) or bool(found)
    return SheetRows(item[reached], [drawn[row] for row in reached], still_there)


def _for_another_text(items: Items, table: Table, item: Ints) -> Bools:
    """Which labels record a text other than the one that was judged."""
    judged, labelled = (text_hashes(t, paired=items.paired) for t in (items.table, table))
    if judged is None or labelled is None or table is items.table:
        return np.zeros(len(table), bool)
    theirs, mine = judged(items.row[item]), labelled(np.arange(len(table)))
    same = sameness_for(table)
    pairs = zip(theirs, mine, strict=True)
    return np.array([bool(a and b) and not same(a, b) for a, b in pairs], bool)
