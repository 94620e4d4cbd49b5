"""A label table as votes on the judged items."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from judgecal.messages import InputError, Notice, count
from judgecal.stats.arrays import Bools, Floats, Ints, mean_by
from judgecal.tables.items import Items, describe_row, one_per_key
from judgecal.tables.table import Coded, Table

LabelSource = Literal["people", "model", "simulated"]
MODEL_WORDS = ("model", "llm", "ai", "model-labelled", "model-labeled", "synthetic")


@dataclass(frozen=True, eq=False)
class Labels:
    """What people said. `item`, `annotator` and `value` have one entry for each vote.

    Attributes:
        mean: Each item's mean label from 0 to 1, or NaN if it has none.
        source: Who gave the labels. It is `people` only if they gave every one.
    """

    item: Ints
    annotator: Coded
    value: Floats
    mean: Floats
    source: LabelSource = "people"
    notices: tuple[Notice, ...] = ()


def no_labels(items: Items) -> Labels:
    """The labels of items that nobody has labelled."""
    none = np.empty(0, np.intp)
    return Labels(none, Coded(none, []), np.empty(0), np.full(len(items), np.nan))


def read_labels(items: Items, table: Table, values: Floats) -> Labels:
    """Match labels to the judged items. Those that are left out are counted in notices."""
    item = items.match(table)
    given = ~np.isnan(values)
    unmatched = given & (item < 0)
    if given.any() and unmatched.sum() == given.sum():
        raise InputError(
            f"No label in {table.name} matches a verdict in {items.table.name}. A label has "
            f"{describe_row(table, int(given.argmax()))}; a verdict has {items.describe(0)}. "
            "Ids are compared as text, so spell them alike in both."
        )
    stale = given & ~unmatched & _for_another_text(items, table, item)
    notices = [
        *_left_out(table, unmatched, "unmatched_labels", "no verdict has the same ids"),
        *_left_out(table, stale, "stale_labels", "stale, given for another text than was judged"),
    ]
    values = np.where(unmatched | stale, np.nan, values)
    annotator = table.coded("annotator")
    fix = "Keep one, or name who gave each in an 'annotator' column."
    key = item * len(annotator.names) + annotator.codes
    rows = one_per_key(table, key, values, "label", "output", fix)
    rows = rows[~np.isnan(values[rows])]
    twice = int((~np.isnan(values)).sum()) - len(rows)
    if twice and table is not items.table:
        message = f"{count(twice, 'row')} of {table.name} repeat another row and count once."
        notices.append(Notice("duplicate_rows", message))
    source = _source(table, rows)
    if source == "model":
        message = "These outputs are model-labelled: the figures say nothing of what people think."
        notices.append(Notice("model_labelled", message))
    mean = mean_by(item[rows], values[rows], len(items))
    return Labels(item[rows], annotator.take(rows), values[rows], mean, source, tuple(notices))


def _for_another_text(items: Items, table: Table, item: Ints) -> Bools:
    """Which labels record a text other than the one that was judged."""
    for column in ("text_hash", "output"):
        if column in table and column in items.table and table is not items.table:
            judged, labelled = items.table.coded(column), table.coded(column)
            judged = judged.take(items.row[item])
            differs: Bools = labelled.codes_in(judged.names) != judged.codes
            return differs & ~judged.blank & ~labelled.blank
    return np.zeros(len(table), bool)


def _left_out(table: Table, rows: Bools, code: str, why: str) -> list[Notice]:
    if not rows.any():
        return []
    row = int(rows.argmax())
    first = f"{table.place(row)}: {describe_row(table, row)}"
    return [Notice(code, f"{count(int(rows.sum()), 'label')} not used: {why} (first at {first}).")]


def _source(table: Table, rows: Ints) -> LabelSource:
    words = {
        name.lower().partition(":")[0]
        for column in ("label_source", "annotator")
        if column in table
        for name in table.coded(column).take(rows).compact().names
    }
    if not words.isdisjoint(MODEL_WORDS):
        return "model"
    return "simulated" if "simulated" in words else "people"
