"""Rows that were drawn, and are gone from their sheet. They are missing evidence, as skips are.

The remaining keys say how many tasks each look has, and a plain draw takes every agent on a task.
A draw by text has no such pattern, so there the gaps in the row numbers are counted too.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from judgecal.data.dataset import Dataset
from judgecal.data.labels import answered_rows
from judgecal.io.sheets import CONSECUTIVE_COLUMN, DRAW_COLUMN, MISSING_ROWS_COLUMN, DrawRecord
from judgecal.io.table import Table
from judgecal.messages import Message, Notice, count
from judgecal.sampling.design import LabelSampling
from judgecal.sampling.tasks import count_tasks
from judgecal.stats.arrays import Ints


class DeletedRows(NamedTuple):
    """What is gone from a sheet, up to its look.

    Attributes:
        n_tasks: The tasks that have lost some rows, or all. In a draw by text, an upper limit.
        share: By series, the share of its drawn tasks that have no row.
        are_last: Whether only the end was cut off. The rest is then a random sample.
    """

    n_tasks: int
    share: dict[int, float]
    are_last: bool

    @property
    def message(self) -> Message:
        """What is gone, and the remedy."""
        return Message(
            "The sheet has lost rows on {tasks}, so those labels are missing. Put them back, from "
            "a copy or by drawing the same sample to a new file, and label them.",
            tasks=count(self.n_tasks, "task"),
        )


def n_rows_lost(table: Table) -> int:
    """How many rows are gone from above a sheet's last answer, by the gaps in their numbers."""
    n_lost = table.frame[MISSING_ROWS_COLUMN].to_numpy(float)[answered_rows(table)]
    return int(np.nan_to_num(n_lost, posinf=0).max(initial=0))


def deleted_rows(data: Dataset) -> DeletedRows | None:
    """The rows that a sheet has lost, if its keys show any."""
    look, items = data.look, data.items
    table = data.labels.table if data.history is None else data.history.current.table
    if look is None or DRAW_COLUMN not in table or not len(table):
        return None
    records: list[DrawRecord] = table.frame[DRAW_COLUMN].tolist()
    item, _ = items.match(table)
    rows = pd.DataFrame(
        {"look": [each.look for each in records], "task": table.coded("task").codes, "item": item}
    )
    n_drawn = np.diff([0, *look.schedule.sizes[: look.number]])
    n_present = np.bincount(rows.drop_duplicates(["look", "task"])["look"] - 1, None, len(n_drawn))
    n_absent = np.maximum(n_drawn - n_present, 0)
    if look.by_text and len(n_drawn) > 1:  # Reused labels are not counted in their looks.
        n_absent[: rows["look"].min()] = 0
    n_whole_tasks = int(n_absent.sum())
    if look.by_text and (n_rows := n_rows_lost(table)):
        return _lost_from_any_stratum(max(n_rows, n_whole_tasks), data, item, records)

    missing = pd.DataFrame({"task": [], "series": []})
    if not look.by_text and not any(each.least_sure for each in records):
        missing = _missing_series(data, rows, records)
    if not n_whole_tasks and missing.empty:
        return None
    matched = item[item >= 0]
    share = {}
    for series in np.union1d(items.series[matched], missing["series"]).astype(int).tolist():
        n_kept = count_tasks(items, matched[items.series[matched] == series])
        if n_lost := n_whole_tasks + int((missing["series"] == series).sum()):
            share[series] = n_lost / (n_lost + n_kept)
    are_last = bool(table.frame[CONSECUTIVE_COLUMN].all())
    return DeletedRows(n_whole_tasks + missing["task"].nunique(), share, are_last)


def _lost_from_any_stratum(
    n_lost: int, data: Dataset, item: Ints, records: list[DrawRecord]
) -> DeletedRows:
    """The worst case for rows whose agents and weights are unknown: each stratum lost them all."""
    kept = pd.DataFrame(
        {
            "series": data.items.series[item],
            "task": data.items.task.codes[item],
            "stratum": [each.stratum for each in records],
            "size": [each.stratum_size for each in records],
        }
    )[item >= 0]
    strata = kept.groupby(["series", "stratum", "size"], as_index=False)[["task"]].nunique()
    strata["lost"] = strata["size"] * n_lost / (n_lost + strata["task"])
    total = strata.groupby("series")[["lost", "size"]].sum()
    share = dict(zip(total.index.tolist(), total["lost"] / total["size"], strict=True))
    return DeletedRows(n_lost, share, are_last=False)


def _missing_series(data: Dataset, rows: pd.DataFrame, records: list[DrawRecord]) -> pd.DataFrame:
    """Each task of the sheet, with any series of the same draw that ran it and has no row."""
    items, item = data.items, rows["item"].to_numpy()
    draw = [len(each.schedule.sizes) if each.schedule else 0 for each in records]
    kept = pd.DataFrame(
        {"draw": draw, "task": items.task.codes[item], "series": items.series[item]}
    )
    # Rows that match no verdict are reported as such. Old sheets do not tell their draws apart.
    is_known = ~rows["task"].isin(rows["task"][item < 0]) & (kept["draw"] > 0)
    kept = kept[is_known].drop_duplicates()
    on_tasks = np.isin(items.task.codes, kept["task"])
    expected = pd.DataFrame({"task": items.task.codes[on_tasks], "series": items.series[on_tasks]})
    for column in ("task", "series"):
        expected = expected.merge(kept[[column, "draw"]].drop_duplicates())
    expected = expected.drop_duplicates()
    if items.pairwise:  # Where a task has more pairs than any got, they took turns.
        most = kept.groupby("task").size().max()
        expected = expected[expected.groupby("task")["series"].transform("size") <= most]
    expected = expected.merge(kept, how="left", indicator=True)
    return expected.loc[expected["_merge"] == "left_only", ["task", "series"]]


def adjust_for_deleted_rows(sampling: LabelSampling, data: Dataset) -> LabelSampling:
    """The sampling, with the tasks that deleted rows stood for left uncovered."""
    deleted, items = deleted_rows(data), data.items
    if deleted is None or deleted.are_last:
        return sampling
    designs = []
    for design in sampling.designs:
        uncovered = dict(design.n_out_of_frame)
        for series, share in deleted.share.items():
            n_tasks = count_tasks(items, items.for_series(series))
            uncovered[series] = uncovered.get(series, 0) + share * n_tasks
        designs.append(replace(design, n_out_of_frame=uncovered))
    notices = (*sampling.notices, Notice("deleted_rows", deleted.message))
    return replace(sampling, designs=tuple(designs), notices=notices)
