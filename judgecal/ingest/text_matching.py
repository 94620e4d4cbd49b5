"""Labels that were given to other outputs, addressed to today's outputs with the same texts.

A label belongs to a task, a criterion and a text, whichever agent wrote that.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from judgecal.data.items import Items, is_pairwise
from judgecal.data.table_rows import answered_rows
from judgecal.data.texts import hash_comparison, item_hashes, text_hashes
from judgecal.io.sheet_labels import final_label_mask
from judgecal.io.sheets import DRAW_COLUMN
from judgecal.io.table import Table
from judgecal.messages import InputError
from judgecal.stats.arrays import Bools, Ints, split_groups, unique_positions

REPLACED_COLUMNS = ["task", "agent", "run", "text_hash", "output", DRAW_COLUMN]
MATCHED_TASKS_SHARE = 0.5


@dataclass(frozen=True, eq=False)
class EarlierFile:
    """A table of labels, set against today's outputs."""

    table: Table
    items: Items

    @cached_property
    def answered(self) -> Bools:
        """The rows that hold a label or a skip."""
        return answered_rows(self.table)

    @cached_property
    def task(self) -> Ints:
        """Each row's task among today's, or −1."""
        return self.table.ids("task").codes_in(self.items.task.names)

    @cached_property
    def matches(self) -> tuple[Ints, Ints]:
        """Each answered row with each item that has its task and its text."""
        mine, theirs = text_hashes(self.table), item_hashes(self.items)
        assert mine is not None and theirs is not None
        rows = np.flatnonzero(self.answered & (self.task >= 0))
        near = np.flatnonzero(np.isin(self.items.task.codes, self.task[rows]))
        on_task = defaultdict(list)
        for item, digest in zip(near.tolist(), theirs(near), strict=True):
            on_task[self.items.task.codes[item]].append((item, digest))
        same = hash_comparison(self.table)
        found = [
            (row, item)
            for row, own in zip(rows.tolist(), mine(rows), strict=True)
            for item, digest in on_task[self.task[row]]
            if own and digest and same(digest, own)
        ]
        both = np.array(found, np.intp).reshape(-1, 2)
        return both[:, 0], both[:, 1]

    def rekey_by_text(self) -> Table:
        """The rows that match, once for each output and person, under today's ids."""
        row, item = self.matches
        annotator = self.table.coded("annotator")
        vote = item * len(annotator.names) + annotator.codes[row]
        last, _ = unique_positions(split_groups(vote, final_label_mask(self.table)[row]))
        row, item = row[last], item[last]
        ids = {"task": self.items.task, "agent": self.items.agent, "run": self.items.run}
        today = {name: ids[name].take(item).texts() for name in ids if name in self.items.table}
        frame = self.table.frame.iloc[row].drop(columns=REPLACED_COLUMNS, errors="ignore")
        return replace(self.table, frame=frame.assign(**today))

    @property
    def is_for_other_outputs(self) -> bool:
        """Whether a file that was given as today's labels was plainly made for another release."""
        if "agent" not in self.table or "agent" not in self.items.table:
            return False
        row, item = self.matches
        named = self.table.coded("agent").codes_in(self.items.agent.names)
        wrote = self.items.agent.codes[item]
        if not np.isin(row, row[named[row] == wrote]).all():
            return True
        # A sheet's draw is known, so it also speaks for an agent that mostly wrote the same.
        unlabelled = ~np.isin(wrote, named[self.answered])
        tasks = np.unique(self.task[self.answered])
        most_matches = int(np.bincount(wrote[unlabelled]).max(initial=0))
        return DRAW_COLUMN in self.table and most_matches > MATCHED_TASKS_SHARE * len(tasks)


def may_be_earlier(judged: Table, labelled: Table) -> bool:
    """Whether the labels' own file could be matched to the verdicts by its texts."""
    has_texts = all(text_hashes(table) for table in (judged, labelled))
    return labelled is not judged and has_texts and not is_pairwise(judged)


def check_matchable(judged: Table, items: Items, earlier: Sequence[Table]) -> None:
    """Stop unless both sides have the ids and the texts by which a label is carried."""
    if items.pairwise or any(map(is_pairwise, earlier)):
        raise InputError(
            "`earlier` takes labels on single outputs: a label on a pair does not say which text "
            "was on which side. Give the labels on these pairs as the labels."
        )
    judged.require_ids()
    if item_hashes(items) is None:
        raise InputError(
            f"Earlier labels go by the outputs' texts, and {judged.name} has none. Add an "
            "'output' column to it, or give `outputs`."
        )
    for table in earlier:
        table.require_ids()
        table.require("task", "label")
        if text_hashes(table) is None:
            raise InputError(
                f"{table.name} does not say which text each label was given for. Its columns are "
                f"{table.column_list}. Add an 'output' column with the texts."
            )
