"""Today's labels and earlier ones together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from judgecal.data.dataset import Dataset, LabelHistory
from judgecal.data.items import Items, find_items
from judgecal.data.labels import Labels, LabelSource
from judgecal.data.options import LabelOptions
from judgecal.data.table_rows import answered_rows, concat_rows
from judgecal.data.texts import item_hashes
from judgecal.ingest.text_matching import EarlierFile, check_matchable, may_be_earlier
from judgecal.io.sheets import DRAW_COLUMN
from judgecal.io.table import Table
from judgecal.messages import InputError, Notice, count
from judgecal.sampling.panels import drop_nested_samples, earlier_samples
from judgecal.stats.arrays import Bools
from judgecal.stats.pooling import FrameSample

SOURCES_WORST_FIRST: tuple[LabelSource, ...] = ("model", "simulated", "people")


@dataclass(frozen=True, eq=False)
class LabelFiles:
    """The labels on one criterion: today's `current`, and the `earlier` files, oldest first."""

    current: Table
    earlier: list[EarlierFile]

    @classmethod
    def of(cls, judged: Table, labelled: Table, earlier: Sequence[Table]) -> "LabelFiles":
        """The labels' own file is taken as an earlier one if it was plainly made for another."""
        may_be = may_be_earlier(judged, labelled) and len(labelled) > 0
        if not (earlier or may_be):
            return cls(labelled, [])
        items = find_items(judged)
        if earlier:
            check_matchable(judged, items, earlier)
        found = [EarlierFile(table, items) for table in earlier]
        if (
            may_be
            and item_hashes(items)
            and (own := EarlierFile(labelled, items)).is_for_other_outputs
        ):
            return cls(labelled.take(np.empty(0, np.intp)), [*found, own])
        return cls(labelled, found)

    @cached_property
    def combined(self) -> Table:
        """All the labels that count, from which to tell their outcome."""
        if not self.earlier:
            return self.current
        own = self.current.take(answered_rows(self.current))
        return concat_rows([own, *(each.rekey_by_text() for each in self.earlier)])

    def merge_earlier_labels(
        self, data: Dataset, read: Callable[[Table], Labels], options: LabelOptions
    ) -> Dataset:
        """The data with the earlier labels too. Of two files on one output, the later stands."""
        labels = data.labels
        panels: list[FrameSample] = []
        notices: list[Notice] = []
        for each in reversed(self.earlier):
            if each.items.table is not data.items.table:
                each = EarlierFile(each.table, data.items)
            _check_scale(each.table, data.labels)
            found = read(each.rekey_by_text())
            notices += [notice for notice in found.notices if notice.code == "model_labelled"]
            if len(found.item):
                own = earlier_samples(each, replace(data, labels=found), options)
                panels = [*own, *panels]
                if not own:
                    notices.append(_not_random(each.table))
            new = ~np.isin(found.item, np.append(labels.item, labels.skipped))
            notices.append(_account(each, data.criterion, is_overruled=not new.any()))
            labels = _joined(labels, found.select(new))
        panels = list(drop_nested_samples(panels, _drawn_today(data.items, data.labels)))
        if panels or len(labels.item) > len(data.labels.item):
            data = replace(data, labels=labels, history=LabelHistory(data.labels, tuple(panels)))
        return replace(data, notices=(*data.notices, *dict.fromkeys(notices)))


def _drawn_today(items: Items, own: Labels) -> Bools:
    """The tasks of today's sheet. It lists those of any earlier draw that it was built on."""
    tasks = np.zeros(len(items.task.names), bool)
    if own.sheet:
        tasks[items.task.codes[own.sheet.item]] = True
    return tasks


def _joined(first: Labels, second: Labels) -> Labels:
    """Both sets of votes, which are on different items."""
    if not len(second.item) and not len(second.skipped):
        return first
    first, second = first.all_votes, second.all_votes
    used = first.table.take(first.row), second.table.take(second.row)
    table, item = concat_rows(used), np.append(first.item, second.item)
    sources = {labels.source for labels in (first, second) if len(labels.item)}
    joined = replace(
        first,
        item=item,
        annotator=table.coded("annotator"),
        value=np.append(first.value, second.value),
        split=np.append(first.split, second.split),
        table=table,
        row=np.arange(len(item)),
        skipped=np.setdiff1d(np.union1d(first.skipped, second.skipped), item),
        source=next((each for each in SOURCES_WORST_FIRST if each in sources), first.source),
    )
    return joined.select(np.argsort(item, kind="stable")).apply_final_labels()


def _check_scale(earlier: Table, today: Labels) -> None:
    """A sheet records its scale, and a 5 of 5 is no 5 of 10."""
    scale = today.outcome.scale
    if not scale or DRAW_COLUMN not in earlier:
        return
    for recorded in earlier.coded("label_scale").names[-1:]:
        if recorded != str(scale):
            raise InputError(
                f"The labels in {earlier.name} are {recorded or 'no scores'}, and today's are from "
                f"{scale}. Keep to one scale, or leave that file out."
            )


def _account(earlier: EarlierFile, criterion: str | None, *, is_overruled: bool) -> Notice:
    places = earlier.table.frame.index
    matched_rows, _ = earlier.matches
    n_given, n_matched = places[earlier.answered].nunique(), places[matched_rows].nunique()
    on_criterion = f" on {criterion}" if criterion else ""
    message = (
        f"{n_matched:,} of {count(n_given, 'label')}{on_criterion} in "
        f"{earlier.table.name} are for texts that are among these outputs."
    )
    if n_matched and is_overruled:
        message += " A later file has labels on the same outputs, and those stand."
    elif n_matched and DRAW_COLUMN not in earlier.table:
        message += " They count for any task that is not plainly newer than that file."
    return Notice("earlier_labels", message)


def _not_random(table: Table) -> Notice:
    message = (
        f"The labels in {table.name} do not look drawn at random, so each speaks only for its own "
        "output. If they were, say so with `labels_drawn='random'`."
    )
    return Notice("earlier_not_random", message)
