"""A verdict table as one score for each judge and item."""

from dataclasses import dataclass

import numpy as np

from judgecal.data.items import Items, combined_key, unique_rows
from judgecal.data.outcomes.base import Outcome
from judgecal.ingest.values import ParsedColumn
from judgecal.io.additions import USED_AS_EXAMPLE
from judgecal.io.table import CodedColumn, Table
from judgecal.io.words import PASSES
from judgecal.messages import InputError, Notice, quoted, repeated_rows
from judgecal.stats.arrays import Bools, Floats, Ints, mean_by

MAX_JUDGES = 100
ORDERS = ["ab", "ba", "both", "", "unknown, swapped"]
"""Who was shown first. A pair of unknown order that is given both ways round is two verdicts."""
ORDER_AB, ORDER_BA, ORDER_BOTH, ORDER_UNKNOWN, ORDER_UNKNOWN_SWAPPED = range(5)


@dataclass(frozen=True, eq=False)
class JudgeCalls:
    """The distinct rows of the table, sorted by judge, item, order and repeat.

    A pair's `value` is the score of the agent that sorts later, and its `order` is `FIRST` if the
    other one was shown first.
    """

    judge: Ints
    item: Ints
    order: Ints
    repeat: Ints
    value: Floats
    flip: Bools
    row: Ints


@dataclass(frozen=True, eq=False)
class Verdicts:
    """What each judge said.

    Attributes:
        judges: The judges' names, sorted.
        score: By judge and item, the verdict as its outcome codes it, or NaN for unscored.
        row: By judge and item, a row of the table that holds a verdict, or −1 for none.
        fingerprints: For each judge, the distinct set-ups of judge and rubric behind its verdicts.
        examples: For each judge, the items whose labels it was shown as examples.
    """

    outcome: Outcome
    judges: list[str]
    score: Floats
    row: Ints
    calls: JudgeCalls
    fingerprints: list[tuple[str, ...]]
    examples: list[Ints]
    notices: tuple[Notice, ...]

    def unscored_by_any(self, judges: list[int] | None = None) -> Bools:
        """The items that one or more of these judges, or of all, left unscored."""
        unscored = np.isnan(self.score if judges is None else self.score[judges])
        return np.asarray(unscored.any(axis=0))


def build_verdicts(items: Items, column: ParsedColumn) -> Verdicts:
    """Gather the verdicts of each judge. Repeats are merged; a row given twice counts once."""
    table, pairwise, values = items.table, items.pairwise, column.values
    judge, has_judge = _judges(table, values)
    order, repeat = _orders(items), table.coded("repeat")
    values = np.where(items.swapped, 1 - values, values) if pairwise else values
    apart = _first_way_apart(items)
    fix = f"Keep one, or tell them apart with {apart}'run', 'judge' or 'repeat' column."
    key = combined_key(
        CodedColumn(judge.codes * len(items) + items.item_of_row, []), order.compact(), repeat
    )
    rows = unique_rows(table, key, values, "verdict", "pair" if pairwise else "output", fix)
    notices = repeated_rows(table.name, 0 if "annotator" in table else len(table) - len(rows))
    rows = rows if has_judge.all() else rows[has_judge[rows]]

    calls = JudgeCalls(
        judge=judge.take(rows).codes,
        item=items.item_of_row[rows],
        order=order.take(rows).codes,
        repeat=repeat.take(rows).codes,
        value=values[rows],
        flip=_flips(table, rows),
        row=rows,
    )
    shape = (len(judge.names), len(items))
    cell = calls.judge * len(items) + calls.item
    size = shape[0] * shape[1]
    if pairwise:
        score = _merge_orders(calls, cell, shape)
    else:
        score = column.outcome.aggregate(cell, calls.value, size)
    scored = ~np.isnan(calls.value)
    if not scored.all():
        cell, rows = cell[scored], rows[scored]
    row = np.full(size, -1)
    row[cell] = rows

    fingerprints = _fingerprints(table, judge, rows)
    notices += [
        Notice(
            "changed_judge",
            f"The verdicts of {name} come from {len(found)} different set-ups of judge and "
            "rubric, which can manufacture a gap. Grade all outputs with one.",
        )
        for name, found in zip(judge.names, fingerprints, strict=True)
        if len(found) > 1
    ]
    score, row = score.reshape(shape), row.reshape(shape)
    examples = _examples(table, calls, len(judge.names))
    return Verdicts(
        column.outcome, judge.names, score, row, calls, fingerprints, examples, tuple(notices)
    )


def _first_way_apart(items: Items) -> str:
    """The start of a list of the columns that could tell two verdicts apart."""
    if items.pairwise:
        return "an 'order', "
    return "a " if "agent" in items.table else "an 'agent', "


def _examples(table: Table, calls: JudgeCalls, n_judges: int) -> list[Ints]:
    if USED_AS_EXAMPLE not in table:
        return [np.empty(0, np.intp)] * n_judges
    marks = table.coded(USED_AS_EXAMPLE)
    marked = np.array([word.lower() in PASSES for word in marks.names])[marks.codes[calls.row]]
    return [np.unique(calls.item[marked & (calls.judge == judge)]) for judge in range(n_judges)]


def _judges(table: Table, values: Floats) -> tuple[CodedColumn, Bools]:
    """Each row's judge, and which rows have one. A row that only carries a label needs none."""
    judge = table.coded("judge", "judge")
    if not judge.blank.any():
        table.ids("judge", "judge")
    if judge.names == [""]:
        judge = CodedColumn(judge.codes, ["judge"])
    blank = judge.blank
    if blank.any():
        table.take(~(blank & np.isnan(values))).ids("judge")
        judge = CodedColumn(judge.codes - 1, judge.names[1:])
    if len(judge.names) > MAX_JUDGES:
        raise InputError(
            f"{table.name} has {len(judge.names):,} judges and the limit is {MAX_JUDGES}. Check "
            "that the judge column names judges, not calls, or split the file."
        )
    return judge, ~blank


def _flips(table: Table, rows: Ints) -> Bools:
    """Which rows say that the verdict turned with the order."""
    words = table.coded("verdict")
    says_flip = np.array([word.lower() == "flip" for word in words.names])
    return says_flip[words.codes[rows]] if says_flip.any() else np.zeros(len(rows), bool)


def _orders(items: Items) -> CodedColumn:
    table = items.table
    if not items.pairwise:
        return CodedColumn.constant("", len(table))
    given = table.coded("order")
    for code, word in enumerate(given.names):
        if word.lower() not in ORDERS[:ORDER_UNKNOWN_SWAPPED]:
            raise InputError(
                f"{table.location(int((given.codes == code).argmax()))}: {quoted(word)} is not an "
                "order. Write ab (agent_a shown first), ba or both, or leave it empty."
            )
    order = np.array([ORDERS.index(word.lower()) for word in given.names])[given.codes]
    turned = np.array([ORDER_BA, ORDER_AB, ORDER_BOTH, ORDER_UNKNOWN_SWAPPED])
    order[items.swapped] = turned[order[items.swapped]]
    return CodedColumn(order, ORDERS)


def _merge_orders(calls: JudgeCalls, cell: Ints, shape: tuple[int, int]) -> Floats:
    """The mean of a pair's orders. A pair that lacks the verdict of one order is unscored."""
    size = shape[0] * shape[1]
    if calls.order.min() == calls.order.max():
        return mean_by(cell, calls.value, size)
    total, asked = np.zeros(size), np.zeros(size, np.intp)
    lone = np.zeros(size, bool)
    for order in np.flatnonzero(np.bincount(calls.order)):
        these = calls.order == order
        present = np.bincount(cell[these], minlength=size) > 0
        total[present] += mean_by(cell[these], calls.value[these], size)[present]
        asked += present
        lone |= present & (order in (ORDER_AB, ORDER_BA))
    # Where a judge saw most pairs in both orders, a missing row is a failure too.
    by_judge = asked.reshape(shape)
    both_as_a_rule = (by_judge > 1).sum(axis=1) > (by_judge == 1).sum(axis=1)
    incomplete = lone & (asked == 1) & np.repeat(both_as_a_rule, shape[1])
    return np.where(incomplete | (asked == 0), np.nan, total / np.maximum(asked, 1))


def _fingerprints(table: Table, judge: CodedColumn, rows: Ints) -> list[tuple[str, ...]]:
    if "fingerprint" not in table:
        return [()] * len(judge.names)
    marks = table.coded("fingerprint")
    by_judge = (marks.take(rows[judge.codes[rows] == j]) for j in range(len(judge.names)))
    return [tuple(filter(None, found.compact().names)) for found in by_judge]
