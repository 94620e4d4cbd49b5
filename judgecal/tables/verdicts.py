"""A verdict table as one score for each judge and item."""

from dataclasses import dataclass

import numpy as np

from judgecal.messages import InputError, Notice, count
from judgecal.stats.arrays import Floats, Ints, mean_by
from judgecal.tables.items import Items, key_of, one_per_key
from judgecal.tables.table import Coded, Table

MAX_JUDGES = 100


@dataclass(frozen=True, eq=False)
class Verdicts:
    """What each judge said.

    Attributes:
        judges: The judges' names, sorted.
        score: By judge and item, the mean verdict from 0 to 1, or NaN for unscored.
        fingerprints: For each judge, the distinct set-ups of judge and rubric behind its verdicts.
        row: By judge and item, a row of the table that holds a verdict, or −1 for none.
    """

    judges: list[str]
    score: Floats
    row: Ints
    fingerprints: list[tuple[str, ...]]
    notices: tuple[Notice, ...]


def read_verdicts(items: Items, values: Floats) -> Verdicts:
    """Gather the verdicts of each judge. Repeats are averaged; a row given twice counts once."""
    table = items.table
    judge = table.coded("judge", "judge")
    only_a_label = judge.blank & np.isnan(values)
    if (judge.blank & ~only_a_label).any():
        table.take(~only_a_label).ids("judge")
    if len(judge.names) > MAX_JUDGES:
        raise InputError(
            f"{table.name} has {len(judge.names):,} judges and the limit is {MAX_JUDGES}. Check "
            "that the judge column names judges, not calls, or split the file."
        )
    repeat = table.coded("repeat")
    key = key_of(judge, repeat) * len(items) + items.of_row
    fix = "Keep one, or tell them apart with a 'run', 'judge' or 'repeat' column."
    rows = one_per_key(table, key, values, "verdict", "output", fix)
    twice = len(table) - len(rows)
    if only_a_label.any() and not only_a_label.all():
        rows = rows[~only_a_label[rows]]
        judge = Coded(judge.codes - 1, judge.names[1:])

    shape = (len(judge.names), len(items))
    cell = judge.codes[rows] * len(items) + items.of_row[rows]
    score = mean_by(cell, values[rows], shape[0] * shape[1]).reshape(shape)
    row = np.full(shape, -1)
    row.flat[cell] = rows
    notices = []
    if twice and "annotator" not in table:
        message = f"{count(twice, 'row')} of {table.name} repeat another row and count once."
        notices.append(Notice("duplicate_rows", message))
    fingerprints = _fingerprints(table, judge, rows[~np.isnan(values[rows])])
    for name, found in zip(judge.names, fingerprints, strict=True):
        if len(found) > 1:
            message = (
                f"The verdicts of {name} come from {len(found)} different set-ups of judge and "
                "rubric, which can manufacture a gap. Grade all outputs with one."
            )
            notices.append(Notice("changed_judge", message))
    return Verdicts(judge.names, score, row, fingerprints, tuple(notices))


def _fingerprints(table: Table, judge: Coded, rows: Ints) -> list[tuple[str, ...]]:
    if "fingerprint" not in table:
        return [()] * len(judge.names)
    marks = table.coded("fingerprint")
    by_judge = (marks.take(rows[judge.codes[rows] == j]) for j in range(len(judge.names)))
    return [tuple(filter(None, found.compact().names)) for found in by_judge]
