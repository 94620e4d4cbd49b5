"""Carry labels over from earlier outputs to current outputs with the same text.

A label belongs to a task, a criterion, a text and any part of it, whichever agent wrote that text.
This module matches earlier labels to the current items and merges them with the current labels. It
records each file in the data set's `history`, from which `sampling.earlier_draws` works out the
weights.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from judgecal.data.dataset import Dataset, EarlierLabels, LabelHistory
from judgecal.data.items import Items, combined_key, find_items, is_pairwise
from judgecal.data.labels import Labels, LabelSource, answered_rows
from judgecal.data.texts import hash_comparison, item_hashes, text_hashes
from judgecal.ingest.tables import concat_rows
from judgecal.io.sheets import DRAW_COLUMN, final_label_mask
from judgecal.io.table import Table
from judgecal.messages import InputError, Message, Notice, count
from judgecal.stats.arrays import Bools, Ints, split_groups, unique_positions

SOURCES_WORST_FIRST: tuple[LabelSource, ...] = ("model", "simulated", "people")
EARLIER_ID_COLUMNS = ["task", "agent", "run", "text_hash", "output", DRAW_COLUMN]
"""These describe the earlier outputs, and are dropped once a label is matched to a current one."""
MATCHED_TASKS_SHARE = 0.5
"""A sheet also counts for an agent that is not on it, if more than this share of its texts are."""
MAX_UNLABELLED_CHECKED = 1000
"""So many of a file's unlabelled texts are compared, to tell which release it was made for."""


@dataclass(frozen=True, eq=False)
class EarlierFile:
    """A table of labels, matched to the current items by task and text."""

    table: Table
    items: Items

    @cached_property
    def answered(self) -> Bools:
        """The rows that hold a label or a skip."""
        return answered_rows(self.table)

    @cached_property
    def task(self) -> Ints:
        """Each row's task among the current tasks, or −1."""
        return self.table.ids("task").codes_in(self.items.task.names)

    @cached_property
    def matches(self) -> tuple[Ints, Ints]:
        """Every pair of an answered row and an item that have the same task, text and part."""
        return self._match(np.flatnonzero(self.answered & (self.task >= 0)))

    def _match(self, rows: Ints) -> tuple[Ints, Ints]:
        row_hashes, hashes = text_hashes(self.table), item_hashes(self.items)
        assert row_hashes is not None and hashes is not None
        item_task = self.items.task.codes
        candidates = np.flatnonzero(np.isin(item_task, self.task[rows]))
        items_by_task, part = defaultdict(list), self.table.coded("part")
        for item, item_hash in zip(candidates.tolist(), hashes(candidates), strict=True):
            items_by_task[item_task[item], self.items.part[item]].append((item, item_hash))

        is_same_text = hash_comparison(self.table)
        pairs = [
            (row, item)
            for row, row_hash in zip(rows.tolist(), row_hashes(rows), strict=True)
            for item, item_hash in items_by_task[self.task[row], part[row]]
            if row_hash and item_hash and is_same_text(item_hash, row_hash)
        ]
        matched_row, matched_item = np.array(pairs, np.intp).reshape(-1, 2).T
        return matched_row, matched_item

    def has_whole_outputs(self) -> bool:
        """Whether each output that it has an answer for has one on all of its parts.

        An output may have been left unchanged because its labelled parts were good. They are then
        no sample of its other parts.
        """
        items, (_, answered) = self.items, self.matches
        output = combined_key(items.agent, items.task, items.run)
        return int(np.isin(output, output[answered]).sum()) == len(np.unique(answered))

    def agents_with_same_texts(self) -> dict[int, list[int]]:
        """For each agent in the file, the current agents that wrote its texts on all they ran."""
        items, row_hashes = self.items, text_hashes(self.table)
        assert row_hashes is not None
        unlabelled = np.flatnonzero(~self.answered & (self.task >= 0))
        unlabelled = unlabelled[:: len(unlabelled) // MAX_UNLABELLED_CHECKED + 1]
        rows = np.append(np.flatnonzero(self.answered & (self.task >= 0)), unlabelled)
        rows = rows[np.array(list(map(bool, row_hashes(rows))), bool)]
        matched_row, matched_item = np.hstack([self.matches, self._match(unlabelled)])

        named, found = self.table.coded("agent").codes, defaultdict(list)
        for agent in np.unique(items.agent.codes[matched_item]).tolist():
            ran = rows[np.isin(self.task[rows], items.task.codes[items.for_agent(agent)])]
            differs = ~np.isin(ran, matched_row[items.agent.codes[matched_item] == agent])
            for each in np.setdiff1d(named[ran], named[ran[differs]]).tolist():
                found[each].append(agent)
        return dict(found)

    @cached_property
    def rekeyed(self) -> Table:
        """The matching rows under the current ids, with one row for each item and annotator."""
        row, item = self.matches
        annotator = self.table.coded("annotator")
        vote = item * len(annotator.names) + annotator.codes[row]
        last, _ = unique_positions(split_groups(vote, final_label_mask(self.table)[row]))
        row, item = row[last], item[last]
        ids = {"task": self.items.task, "agent": self.items.agent, "run": self.items.run}
        current_ids = {
            name: ids[name].take(item).texts() for name in ids if name in self.items.table
        }
        frame = self.table.frame.iloc[row].drop(columns=EARLIER_ID_COLUMNS, errors="ignore")
        return self.table.replace(frame=frame.assign(**current_ids))

    def is_for_other_outputs(self) -> bool:
        """Whether a file that was given as the current labels must be matched by text instead.

        That is so if some label matches only another agent's text. It is also so for a sheet whose
        texts were mostly written by an unlabelled agent too, since its draw then covers that agent.
        """
        if "agent" not in self.table or "agent" not in self.items.table:
            return False
        row, item = self.matches
        named_agent = self.table.coded("agent").codes_in(self.items.agent.names)
        author = self.items.agent.codes[item]
        rows_matching_own_agent = row[named_agent[row] == author]
        if not np.isin(row, rows_matching_own_agent).all():
            return True
        unlabelled_authors = author[~np.isin(author, named_agent[self.answered])]
        most_matches = int(np.bincount(unlabelled_authors).max(initial=0))
        n_tasks = len(np.unique(self.task[self.answered]))
        return DRAW_COLUMN in self.table and most_matches > MATCHED_TASKS_SHARE * n_tasks


@dataclass(frozen=True, eq=False)
class LabelFiles:
    """The labels on one criterion: the `current` table, and the `earlier` files, oldest first."""

    current: Table
    earlier: list[EarlierFile]

    @classmethod
    def of(cls, judged: Table, labelled: Table, earlier: Sequence[Table]) -> "LabelFiles":
        """Match the files to the verdicts. Labels made for other outputs count as earlier ones."""
        may_be_earlier = _can_match_by_text(judged, labelled)
        if not (earlier or may_be_earlier):
            return cls(labelled, [])
        items = find_items(judged)
        if earlier:
            _check_matchable(items, earlier)
        files = [EarlierFile(table, items) for table in earlier]
        for file in files:
            if not file.has_whole_outputs():
                raise InputError(
                    "{file} has labels on only some parts of an output, which cannot be carried "
                    "over. Leave out `earlier`, and draw a new sheet or use `add_to`. To carry "
                    "labels to the next release, draw whole outputs, with `rollup='all'`.",
                    file=file.table.name,
                )
        if may_be_earlier and item_hashes(items):
            as_earlier = EarlierFile(labelled, items)
            if as_earlier.is_for_other_outputs() and as_earlier.has_whole_outputs():
                return cls(labelled.take(np.empty(0, np.intp)), [*files, as_earlier])
        return cls(labelled, files)

    @cached_property
    def combined(self) -> Table:
        """All the labels that apply to the current items, from which to infer their outcome."""
        if not self.earlier:
            return self.current
        current = self.current.take(answered_rows(self.current))
        return concat_rows([current, *(file.rekeyed for file in self.earlier)])

    def merge_earlier_labels(self, data: Dataset, read: Callable[[Table], Labels]) -> Dataset:
        """The data with the earlier labels added. Where two files label an item, the later wins.

        `read` parses a label table as votes on the data's items.
        """
        merged = data.labels
        history: list[EarlierLabels] = []
        notices: list[Notice] = []
        for file in reversed(self.earlier):
            if file.items.table is not data.items.table:
                file = EarlierFile(file.table, data.items)
            _check_scale(file.table, data.labels)
            labels = read(file.rekeyed)
            if (file.answered & (file.task >= 0)).any():
                alone = replace(data, labels=labels)
                same = file.agents_with_same_texts()
                history.insert(0, EarlierLabels(file.table, file.task, file.answered, same, alone))
            is_new = ~np.isin(labels.item, np.append(merged.item, merged.skipped))
            merged = _concat_labels(merged, labels.select(is_new))
            notices += [notice for notice in labels.notices if notice.code == "model_labelled"]
            is_superseded = not is_new.any() and file.table.name != self.current.name
            notices.append(_match_notice(file, data.criterion, is_superseded=is_superseded))
        if history:
            data = replace(data, labels=merged, history=LabelHistory(data.labels, tuple(history)))
        return replace(data, notices=(*data.notices, *dict.fromkeys(notices)))


def _can_match_by_text(judged: Table, labelled: Table) -> bool:
    """Whether a separate file of labels could be matched to the verdicts by its texts."""
    if labelled is judged or not len(labelled) or is_pairwise(judged):
        return False
    return text_hashes(judged) is not None and text_hashes(labelled) is not None


def _check_matchable(items: Items, earlier: Sequence[Table]) -> None:
    """Raise unless both sides have the ids and the texts by which labels are matched."""
    if items.pairwise or any(map(is_pairwise, earlier)):
        raise InputError(
            "`earlier` takes labels on single outputs: a label on a pair does not say which text "
            "was on which side. Give the labels on these pairs as the labels."
        )
    items.table.require_ids()
    if item_hashes(items) is None:
        raise InputError(
            "Earlier labels are matched by the outputs' texts, and {verdicts} has none. Add an "
            "'output' column to it, or give `outputs`.",
            verdicts=items.table.name,
        )
    for table in earlier:
        table.require_ids()
        table.require("task", "label", *(["part"] if "part" in items.table else []))
        if text_hashes(table) is None:
            raise InputError(
                "{file} does not say which text each label was given for. Its columns are "
                "{columns}. Add an 'output' column with the texts.",
                file=table.name,
                columns=table.column_list,
            )


def _check_scale(earlier: Table, current: Labels) -> None:
    """Raise if an earlier sheet records another scale, since 5 out of 5 is not 5 out of 10."""
    scale = current.outcome.scale
    if not scale or DRAW_COLUMN not in earlier or not len(earlier):
        return
    recorded = earlier.coded("label_scale").names[-1]
    if recorded != str(scale):
        raise InputError(
            "The labels in {file} are {recorded}, and today's are from {scale}. Keep to one scale, "
            "or leave that file out.",
            file=earlier.name,
            recorded=recorded or "not scores",
            scale=scale,
        )


def _concat_labels(first: Labels, second: Labels) -> Labels:
    """Two sets of votes on different items as one set."""
    if not len(second.item) and not len(second.skipped):
        return first
    first, second = first.all_votes, second.all_votes
    table = concat_rows([first.table.take(first.row), second.table.take(second.row)])
    item = np.append(first.item, second.item)
    sources = {labels.source for labels in (first, second) if len(labels.item)}
    both = replace(
        first,
        item=item,
        annotator=table.coded("annotator"),
        value=np.append(first.value, second.value),
        split=np.append(first.split, second.split),
        table=table,
        row=np.arange(len(item)),
        skipped=np.setdiff1d(np.union1d(first.skipped, second.skipped), item),
        source=min(sources, key=SOURCES_WORST_FIRST.index, default=first.source),
    )
    return both.select(np.argsort(item, kind="stable")).apply_final_labels()


def _match_notice(file: EarlierFile, criterion: str | None, *, is_superseded: bool) -> Notice:
    """Say how many of a file's labels matched, counting a row of a sheet once."""
    row_numbers = file.table.frame.index
    matched_rows, _ = file.matches
    n_matched = row_numbers[matched_rows].nunique()
    message = Message(
        "{n_matched:,} of {labels}{on_criterion} in {file} are for texts that are among these "
        "outputs.",
        n_matched=n_matched,
        labels=count(row_numbers[file.answered].nunique(), "label"),
        on_criterion=f" on {criterion}" if criterion else "",
        file=file.table.name,
    )
    if n_matched and is_superseded:
        message += " A later file has labels on the same outputs, and those are used."
    elif n_matched and DRAW_COLUMN not in file.table:
        message += " They count for any task that is not clearly newer than that file."
    return Notice("earlier_labels", message)
