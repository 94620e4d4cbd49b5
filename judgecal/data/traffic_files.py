"""Verdicts over time, read a file at a time and kept as three small numbers a row.

Traffic may be millions of rows, of which only a few differ in anything but their ids and texts. So
each row is kept as its day, its unit and its **kind**: the cells that give it a value. One row of
each kind, and the rows that have labels, go on to be read as any other table is.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from judgecal.data.period_tables import DatedTable
from judgecal.data.table_rows import answered_rows
from judgecal.io.table import Table, is_arrow_text
from judgecal.stats.arrays import Bools, Ints, unique_inverse, unique_positions

OF_A_KIND = (
    *("criterion", "judge", "agent", "agent_a", "agent_b"),
    *("verdict", "order", "fingerprint", "unscored"),
)
OF_ONE_TASK = ("run", "repeat", "order", "annotator")
MANY_ROWS = 10_000
MAY_BE_RESPELLED = r"^\s*'|[^\x00-\x7f]|[.,]0+\s*$"
"""An id that reading may change: one that is defused, is not ASCII, or ends as 7.0 does."""
SCORE_DECIMALS = 4
"""Scores are rounded here, so that they too are of few kinds."""
Small = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class TrafficFile:
    """What is kept of one file.

    Attributes:
        days: The distinct dates or releases, which `day` points into.
        kinds: One row of each kind, which `kind` points into.
        cluster: A hash of each row's cluster or task, or `None` if every row stands alone.
        labelled: The rows that have a label, or whose task has one.
    """

    days: list[str]
    day: Small
    kinds: Table
    kind: Small
    cluster: Ints | None
    labelled: Table

    @classmethod
    def of(cls, dated: DatedTable, over: str, labelled_tasks: list[str] | None) -> "TrafficFile":
        """Without `labelled_tasks`, any labels are beside the verdicts."""
        days, table = dated.required(over), _with_rounded_scores(dated.table)
        table.require("verdict")
        kind = np.zeros(len(table), np.intp)
        for column in (table.coded(name) for name in OF_A_KIND if name in table):
            if len(column.names) > 1:
                kind = unique_inverse(kind * len(column.names) + column.codes)[1]
        first, kind = unique_positions(kind)
        if labelled_tasks is None:
            has_label = answered_rows(table)
        else:
            table = _with_tasks_as_read(table)
            has_label = _on(labelled_tasks, table)
        return cls(
            days=days.names,
            day=days.codes.astype(np.int32),
            kinds=table.take(first),
            kind=kind.astype(np.int32),
            cluster=_units(table),
            labelled=DatedTable(table, days).with_days(has_label),
        )


def _with_rounded_scores(table: Table) -> Table:
    if "verdict" not in table or table.frame["verdict"].dtype.kind != "f":
        return table
    return replace(table, frame=table.frame.assign(verdict=table.frame["verdict"].round(SCORE_DECIMALS)))


def _units(table: Table) -> Ints | None:
    if "cluster" not in table and not any(column in table for column in OF_ONE_TASK):
        return None
    ids = table.ids("cluster" if "cluster" in table else "task")
    hashes: Ints = pd.util.hash_array(np.array(ids.names, object), categorize=False).view(np.intp)
    return hashes[ids.codes]


def _with_tasks_as_read(table: Table) -> Table:
    """With the ids spelled as the labels' are once read. Plain ones are not coded for that."""
    table.require_ids()
    ids = table.frame["task"]
    if ids.dtype.kind in "iu":
        return table
    if is_arrow_text(ids.dtype):
        odd = pc.match_substring_regex(pa.array(ids.array), MAY_BE_RESPELLED)
        if not pc.any(odd).as_py():
            return table
    return replace(table, frame=table.frame.assign(task=table.coded("task").texts()))


def _on(tasks: list[str], table: Table) -> Bools:
    """Which rows are on these tasks. Plain ids are looked up without coding them all."""
    ids = table.frame["task"]
    if ids.dtype.kind in "iu":
        numbers = [int(task) for task in tasks if task.removeprefix("-").isdecimal()]
        return ids.isin(numbers).to_numpy()
    if is_arrow_text(ids.dtype) and len(ids) > MANY_ROWS:
        texts = pc.utf8_trim_whitespace(pa.array(ids.array))
        return np.asarray(pc.is_in(texts, pa.array(tasks, texts.type)))
    is_on: Bools = table.coded("task").codes_in(tasks) >= 0
    return is_on
