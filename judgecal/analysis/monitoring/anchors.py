"""Verdicts on fixed outputs. Only a change in the judge can move them."""

from typing import NamedTuple

import numpy as np

from judgecal.stats.arrays import Floats, Ints, unique_inverse, divide, mean_by
from judgecal.stats.shifts import PeriodSeries

ANCHOR_PASS_MARK = 0.5
MIN_ANCHOR_GRADINGS = 3
"""An anchor that is added later counts once it has been graded this often."""


class AnchorHistory(NamedTuple):
    """The anchors that the judge first failed, and those that it first passed.

    A judge that goes blind passes more of the one and fewer of the other, which would cancel in one
    mean. An anchor's first verdict only picks its side.

    Attributes:
        mean: The plain mean verdict in each period that has any.
    """

    failed: PeriodSeries
    passed: PeriodSeries
    mean: dict[int, float]

    @classmethod
    def of(cls, period: Ints, anchor: Ints, value: Floats) -> "AnchorHistory":
        """From every verdict on an anchor."""
        scored = ~np.isnan(value)
        if not scored.any():
            nothing = _levels(period[:0], np.empty((0, 0)))
            return cls(nothing, nothing, {})
        periods, row = unique_inverse(period[scored])
        anchors, column = unique_inverse(anchor[scored])
        size = len(periods) * len(anchors)
        table = mean_by(row * len(anchors) + column, value[scored], size).reshape(-1, len(anchors))
        mean = dict(zip(periods.tolist(), np.nanmean(table, axis=1).tolist(), strict=True))
        first = np.isnan(table).argmin(axis=0), np.arange(len(anchors))
        passes = table[first] >= ANCHOR_PASS_MARK
        table[first] = np.nan
        return cls(_levels(periods, table[:, ~passes]), _levels(periods, table[:, passes]), mean)

    def on_traffic(self, share_passed: float) -> PeriodSeries:
        """The two sides, mixed as they are in the traffic."""
        if not (len(self.failed) and len(self.passed)):
            return max(self.failed, self.passed, key=len)
        return self.passed.scaled(share_passed).plus(self.failed, 1 - share_passed)


class _AnchorLevel(NamedTuple):
    """One period of a `Series`."""

    period: int
    mean: float
    n: int
    variance: float


def _levels(periods: Ints, table: Floats) -> PeriodSeries:
    """The mean in each period, with each anchor set against its own earlier verdicts.

    So an anchor that is missing, or new, moves nothing. The variance is that of grading again.
    """
    offsets, n_seen = np.zeros((2, table.shape[1]))
    previous = np.full(table.shape[1], np.nan)
    rows: list[_AnchorLevel] = []
    for period, verdicts in zip(periods.tolist(), table, strict=True):
        graded = ~np.isnan(verdicts)
        counts = graded & (n_seen >= min(MIN_ANCHOR_GRADINGS, n_seen[graded].max(initial=0)))
        if not counts.any():
            continue
        level = float((verdicts - divide(offsets, n_seen, 0))[counts].mean())
        if rows and not n_seen[counts].any():  # A wholly new set starts where the last one ended.
            level = rows[-1].mean
        else:
            jumps = np.nan_to_num(verdicts - previous)[counts]
            rows.append(_AnchorLevel(period, level, int(counts.sum()), float(np.mean(jumps**2)) / 2))
        offsets[graded] += verdicts[graded] - level
        n_seen += graded
        previous = np.where(graded, verdicts, previous)
    period_of, mean, n, variance = np.array(rows, float).reshape(-1, len(_AnchorLevel._fields)).T
    return PeriodSeries(period_of.astype(np.intp), mean, n, variance)
