"""Judges or agents that followed one another over time, and so are watched as one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from judgecal.data.periods import Periods
from judgecal.data.traffic_files import TrafficFile
from judgecal.io.table import Table
from judgecal.stats.arrays import Ints, unique_inverse

SETUP = "Mark"
"""The column that has the set-up of each row's judge."""


def marked(table: Table, in_turn: list[str]) -> Table:
    """With each row's set-up as one text, and one name for those that followed one another."""
    parts = (table.coded(name).texts() for name in (*in_turn, "fingerprint"))
    marks = [" ".join(filter(None, each)) for each in zip(*parts, strict=True)]
    frame = table.frame.assign(**{SETUP: marks}, **{role: role for role in in_turn})
    return replace(table, frame=frame.drop(columns="fingerprint", errors="ignore"))


def follow_one_another(role: str, files: Sequence[TrafficFile], periods: Periods) -> bool:
    """Whether there are several judges or agents, and they share only the days of a handover."""
    if len({name for file in files for name in file.kinds.coded(role).names}) < 2:
        return False
    at_work: set[tuple[int, str]] = set()
    for file in files:
        who = file.kinds.coded(role)
        for day, code in zip(*_distinct_pairs(file.day, who.codes[file.kind]), strict=True):
            at_work.add((periods.number[file.days[day]], who.names[code]))
    n_periods, n_names = (len(set(each)) for each in zip(*at_work, strict=True))
    n_shared = len(at_work) - n_periods
    return n_shared < min(n_names, n_periods / 2)


def _distinct_pairs(first: NDArray[np.integer], second: Ints) -> tuple[Ints, Ints]:
    size = int(second.max()) + 1
    return np.divmod(unique_inverse(first.astype(np.intp) * size + second)[0], size)
