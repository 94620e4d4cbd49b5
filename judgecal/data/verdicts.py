"""The judges' verdicts, as one score for each judge and item.

A judge may have graded an item several times: in repeats, or for a pair in both orders. Each of
these is a **call**, and an item's score aggregates its calls, so repeats do not narrow an
interval. A flip between the two orders counts as a tie.
"""

from dataclasses import dataclass

import numpy as np

from judgecal.data.items import Items, combined_key, unique_rows
from judgecal.data.outcomes.base import Outcome
from judgecal.io.table import CodedColumn, Table
from judgecal.io.verdict_columns import USED_AS_EXAMPLE, USED_IN_CALIBRATION
from judgecal.io.words import PASSES
from judgecal.messages import InputError, Message, Notice, quoted, repeated_rows
from judgecal.stats.arrays import Bools, Floats, Ints, mean_by

MAX_JUDGES = 100
DEFAULT_JUDGE = "judge"
CALIBRATED_JUDGE = "calibrated"
"""The judge of a routed table."""

ORDER_AB, ORDER_BA, ORDER_BOTH, ORDER_UNKNOWN, ORDER_UNKNOWN_SWAPPED = range(5)
"""Which agent of a pair was shown first.

Two rows of unknown order that name the agents both ways round are two calls, not duplicates.
"""
ORDER_CODES = {"ab": ORDER_AB, "ba": ORDER_BA, "both": ORDER_BOTH, "": ORDER_UNKNOWN}
ORDER_NAMES = [*ORDER_CODES, "unknown, swapped"]
ORDER_IF_SWAPPED = np.array([ORDER_BA, ORDER_AB, ORDER_BOTH, ORDER_UNKNOWN_SWAPPED])


@dataclass(frozen=True, eq=False)
class JudgeCalls:
    """The distinct rows of the verdict table, sorted by judge, item, order and repeat.

    Attributes:
        order: For pairs, `ORDER_AB` if the agent whose name sorts first was shown first.
        value: The verdict, or NaN. For pairs, it is the score of the agent that sorts later.
        flip: Which calls record that the verdict changed with the order.
        row: Each call's row in the table.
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
    """What each judge said of each item.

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
        """Which items at least one of these judges left unscored. The default is all judges."""
        unscored = np.isnan(self.score if judges is None else self.score[judges])
        return np.asarray(unscored.any(axis=0))


def build_verdicts(items: Items, outcome: Outcome, values: Floats) -> Verdicts:
    """Aggregate the parsed verdict on each row of the items' table. A duplicate counts once."""
    table = items.table
    judge = _judge_column(table, values)
    calls, n_duplicates = _distinct_calls(items, judge, values)

    shape = (len(judge.names), len(items))
    size = shape[0] * shape[1]
    cell = calls.judge * len(items) + calls.item
    if items.pairwise:
        score = _mean_over_orders(calls, cell, shape)
    else:
        score = outcome.aggregate(cell, calls.value, size)
    scored_rows, is_scored = calls.row, ~np.isnan(calls.value)
    if not is_scored.all():
        cell, scored_rows = cell[is_scored], scored_rows[is_scored]
    row = np.full(size, -1)
    row[cell] = scored_rows

    fingerprints = _fingerprints(table, judge, scored_rows)
    # With a row for each annotator, the verdict is expected to repeat.
    notices = repeated_rows(table.name, 0 if "annotator" in table else n_duplicates)
    notices += [
        _changed_judge_warning(name, len(setups))
        for name, setups in zip(judge.names, fingerprints, strict=True)
        if len(setups) > 1
    ]
    return Verdicts(
        outcome=outcome,
        judges=judge.names,
        score=score.reshape(shape),
        row=row.reshape(shape),
        calls=calls,
        fingerprints=fingerprints,
        examples=_example_items(table, calls, len(judge.names)),
        notices=tuple(notices),
    )


def _judge_column(table: Table, values: Floats) -> CodedColumn:
    """Each row's judge. A row that only carries a label may name none, and has the code −1."""
    judge = table.coded("judge", DEFAULT_JUDGE)
    if judge.names == [""]:
        return CodedColumn(judge.codes, [DEFAULT_JUDGE])
    if judge.blank.any():
        table.take(~(judge.blank & np.isnan(values))).ids("judge")  # Every verdict needs a judge.
        judge = CodedColumn(judge.codes - 1, judge.names[1:])
    else:
        judge = table.ids("judge", DEFAULT_JUDGE)
    if len(judge.names) > MAX_JUDGES:
        raise InputError(
            "{table} has {n:,} judges and the limit is {limit}. Check that the judge column names "
            "judges, not calls, or split the file.",
            table=table.name,
            n=len(judge.names),
            limit=MAX_JUDGES,
        )
    return judge


def _distinct_calls(items: Items, judge: CodedColumn, values: Floats) -> tuple[JudgeCalls, int]:
    """The calls, and the number of rows that duplicate another."""
    table = items.table
    order, repeat = _order_column(items), table.coded("repeat")
    if items.pairwise or items.parts:
        values = np.where(items.match(table)[1], 1 - values, values)
    if items.pairwise:
        noun, distinguishing = "pair", "an 'order', 'run'"
    else:
        noun, distinguishing = "output", "a 'run'" if "agent" in table else "an 'agent', 'run'"
    fix = f"Keep one, or tell them apart with {distinguishing}, 'judge' or 'repeat' column."
    judge_and_item = CodedColumn(judge.codes * len(items) + items.item_of_row, [])
    key = combined_key(judge_and_item, order.compact(), repeat)
    rows = unique_rows(table, key, values, "verdict", noun, fix)
    n_duplicates = len(table) - len(rows)
    if judge.codes.min(initial=0) < 0:
        rows = rows[judge.codes[rows] >= 0]
    calls = JudgeCalls(
        judge=judge.take(rows).codes,
        item=items.item_of_row[rows],
        order=order.take(rows).codes,
        repeat=repeat.take(rows).codes,
        value=values[rows],
        flip=_rows_with_words(table.coded("verdict"), {"flip"}, rows),
        row=rows,
    )
    return calls, n_duplicates


def _order_column(items: Items) -> CodedColumn:
    """Each row's order of presentation, relative to the items' sorted agents."""
    table = items.table
    if not items.pairwise:
        return CodedColumn.constant("", len(table))
    written = table.coded("order")
    for code, word in enumerate(written.names):
        if word.lower() not in ORDER_CODES:
            raise InputError(
                "{place}: {word} is not an order. Write ab (agent_a shown first), ba or both, or "
                "leave it empty.",
                place=table.location(int((written.codes == code).argmax())),
                word=quoted(word),
            )
    order = np.array([ORDER_CODES[word.lower()] for word in written.names])[written.codes]
    order[items.swapped] = ORDER_IF_SWAPPED[order[items.swapped]]
    return CodedColumn(order, ORDER_NAMES)


def _mean_over_orders(calls: JudgeCalls, cell: Ints, shape: tuple[int, int]) -> Floats:
    """For each judge and pair, the mean of its orders' means. It is NaN if an order is unscored.

    If a judge saw most pairs in both orders, a pair that has a row for only one is unscored too.
    """
    size = shape[0] * shape[1]
    if calls.order.min() == calls.order.max():
        return mean_by(cell, calls.value, size)
    total, n_orders = np.zeros(size), np.zeros(size, np.intp)
    has_stated_order = np.zeros(size, bool)
    for order in np.flatnonzero(np.bincount(calls.order)):
        in_order = calls.order == order
        present = np.bincount(cell[in_order], minlength=size) > 0
        total[present] += mean_by(cell[in_order], calls.value[in_order], size)[present]
        n_orders += present
        if order in (ORDER_AB, ORDER_BA):
            has_stated_order |= present
    by_judge = n_orders.reshape(shape)
    usually_both = (by_judge > 1).sum(axis=1) > (by_judge == 1).sum(axis=1)
    incomplete = has_stated_order & (n_orders == 1) & np.repeat(usually_both, shape[1])
    return np.where(incomplete | (n_orders == 0), np.nan, total / np.maximum(n_orders, 1))


def _fingerprints(table: Table, judge: CodedColumn, rows: Ints) -> list[tuple[str, ...]]:
    """For each judge, the distinct fingerprints on these rows."""
    if "fingerprint" not in table:
        return [()] * len(judge.names)
    fingerprint = table.coded("fingerprint")
    by_judge = (rows[judge.codes[rows] == code] for code in range(len(judge.names)))
    return [tuple(filter(None, fingerprint.take(own).compact().names)) for own in by_judge]


def _changed_judge_warning(judge: str, n_setups: int) -> Notice:
    message = Message(
        "The verdicts of {judge} come from {n} different set-ups of judge and rubric, which can "
        "create a false gap. Grade all outputs with one.",
        judge=judge,
        n=n_setups,
    )
    return Notice("changed_judge", message)


def _example_items(table: Table, calls: JudgeCalls, n_judges: int) -> list[Ints]:
    """For each judge, the items that the table marks as examples, or as fitted to."""
    marks = [table.coded(name) for name in (USED_AS_EXAMPLE, USED_IN_CALIBRATION) if name in table]
    if not marks:
        return [np.empty(0, np.intp)] * n_judges
    is_example = np.any([_rows_with_words(mark, PASSES, calls.row) for mark in marks], axis=0)
    return [np.unique(calls.item[is_example & (calls.judge == code)]) for code in range(n_judges)]


def _rows_with_words(column: CodedColumn, words: set[str], rows: Ints) -> Bools:
    """Which of these rows hold one of the words, in any case."""
    matches = np.array([name.lower() in words for name in column.names], bool)
    return matches[column.codes[rows]] if matches.any() else np.zeros(len(rows), bool)
