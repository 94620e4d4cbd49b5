"""Verdicts on fixed outputs. Only a change in the judge can move them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from judgecal.analysis.monitor.labels import LabelSums
from judgecal.data.dataset import Dataset
from judgecal.ingest.traffic import ANCHOR, KIND, SETUP, Traffic
from judgecal.io.sheets import PERIOD_COLUMN
from judgecal.stats.arrays import (
    Bools,
    Floats,
    Ints,
    class_indicator,
    divide,
    mean_by,
    sum_by,
    unique_inverse,
)
from judgecal.stats.changepoints import PeriodSeries, PeriodSums

# merged from analysis.monitoring.anchors: Verdicts on fixed outputs. Only a change in the judge can move them.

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
            rows.append(
                _AnchorLevel(period, level, int(counts.sum()), float(np.mean(jumps**2)) / 2)
            )
        offsets[graded] += verdicts[graded] - level
        n_seen += graded
        previous = np.where(graded, verdicts, previous)
    period_of, mean, n, variance = np.array(rows, float).reshape(-1, len(_AnchorLevel._fields)).T
    return PeriodSeries(period_of.astype(np.intp), mean, n, variance)


# merged from analysis.monitoring.records: What one judge said of one agent on one criterion, period by period.


class SubjectHistory(NamedTuple):
    """For categories there is one for each class, whose values say whether an output is in it."""

    data: Dataset
    judge: int
    series: int
    class_: str | None
    scored: PeriodSums
    unscored: PeriodSums
    labelled: LabelSums
    anchors: AnchorHistory

    @property
    def agents(self) -> list[str]:
        """Its agent, or the two of its pair."""
        items = self.data.items
        return [side[items.for_series(self.series)[0]] for side in items.sides]

    @property
    def judge_name(self) -> str:
        """Its judge."""
        return self.data.judges[self.judge]


class _SubjectIndex(NamedTuple):
    """Each judge with each agent or pair, and which of them each kind of row is about, or −1."""

    judge_and_series: list[tuple[int, int]]
    of_kind: Ints


class _TrafficRows(NamedTuple):
    """Some rows of one file. A row's `cell` is its subject and its period as one number."""

    cell: Ints
    kind: Ints
    unit: Ints | None


@dataclass(frozen=True, eq=False)
class HistoryBuilder:
    """Makes the records of one criterion, from the period `first` on."""

    traffic: Traffic
    data: Dataset
    first: int

    @property
    def _n_periods(self) -> int:
        return len(self.traffic.periods.names)

    def _of_calls(self, column: str) -> list[str]:
        coded = self.data.items.table.coded(column)
        return coded.take(self.data.verdicts.calls.row).texts()

    @cached_property
    def _period(self) -> Ints:
        """That of each of the data set's verdicts, or −1 for one that only stands for its kind."""
        return self.traffic.period_numbers(self._of_calls(PERIOD_COLUMN))

    @cached_property
    def _anchor(self) -> Ints:
        """Each verdict's anchor, or 0 for none."""
        return np.unique(["", *self._of_calls(ANCHOR)], return_inverse=True)[1][1:]

    @cached_property
    def _on_anchors(self) -> Bools:
        """Which verdicts are on anchors, in a period that counts."""
        return (self._anchor > 0) & (self._period >= self.first)

    @cached_property
    def _call_of_kind(self) -> Ints:
        """For each kind of row, one such verdict, or −1 if it is on another criterion."""
        kind = np.array([int(text or -1) for text in self._of_calls(KIND)])
        call = np.full(self.traffic.n_kinds, -1)
        call[kind[kind >= 0]] = np.flatnonzero(kind >= 0)
        return call

    @cached_property
    def _subjects(self) -> _SubjectIndex:
        calls, known = self.data.verdicts.calls, self._call_of_kind >= 0
        call = self._call_of_kind[known]
        both = np.column_stack([calls.judge[call], self.data.items.series[calls.item[call]]])
        subjects, position = np.unique(both, axis=0, return_inverse=True)
        subject = np.full(len(known), -1)
        subject[known] = position.ravel()
        return _SubjectIndex([(judge, series) for judge, series in subjects.tolist()], subject)

    def _rows(self) -> Iterator[_TrafficRows]:
        """For each file, its rows that count."""
        subject = self._subjects.of_kind
        for file, kinds in zip(self.traffic.files, self.traffic.kinds, strict=True):
            period, kind = self.traffic.period_numbers(file.days)[file.day], kinds[file.kind]
            counts = (subject[kind] >= 0) & (period >= self.first)
            cell = (subject[kind] * self._n_periods + period)[counts]
            if len(cell):
                unit = None if file.cluster is None else file.cluster[counts]
                yield _TrafficRows(cell, kind[counts], unit)

    def _whole_periods(self) -> Iterator[_TrafficRows]:
        """The same rows, with files that share a period together, since a cluster may span them."""
        if any(file.cluster is None for file in self.traffic.files):
            yield from (rows._replace(unit=None) for rows in self._rows())
            return
        together: list[_TrafficRows] = []
        last = -1
        for rows in sorted(self._rows(), key=lambda each: (each.cell % self._n_periods).min()):
            period = rows.cell % self._n_periods
            if together and period.min() > last:
                yield _end_to_end(together)
                together = []
            together.append(rows)
            last = max(last, period.max())
        if together:
            yield _end_to_end(together)

    def _sums(self, values: list[Floats]) -> list[list[PeriodSums]]:
        """For each of these values of every kind, the sums of each subject. NaN does not count."""
        n_cells = len(self._subjects.judge_and_series) * self._n_periods
        totals = np.zeros((len(values), len(PeriodSums._fields), n_cells))
        for rows in self._whole_periods():
            for total, sums in zip(totals, _file_sums(rows, values, n_cells), strict=True):
                total += sums
        by_subject = totals.reshape(*totals.shape[:2], -1, self._n_periods).swapaxes(1, 2)
        return [[PeriodSums(*sums) for sums in each] for each in by_subject]

    def records(self) -> Iterator[SubjectHistory]:
        """One for each judge, agent and class that has traffic."""
        calls = self.data.verdicts.calls
        parts: dict[str | None, Dataset] = dict(self.data.classes.items()) or {None: self.data}
        by_call = [class_indicator(calls.value, code) for code in range(len(self.data.classes))]
        by_call = by_call or [calls.value]
        values = [np.isnan(calls.value).astype(float), *by_call]
        unscored, *scored = self._sums([each[self._call_of_kind] for each in values])
        for subject, (judge, series) in enumerate(self._subjects.judge_and_series):
            if not unscored[subject].n.any():
                continue
            on_anchors = (calls.judge == judge) & self._on_anchors
            period, anchor = self._period[on_anchors], self._anchor[on_anchors]
            for (name, part), value, sums in zip(parts.items(), by_call, scored, strict=True):
                anchors = AnchorHistory.of(period, anchor, value[on_anchors])
                labelled = self._labelled(part, judge, series)
                yield SubjectHistory(
                    part, judge, series, name, sums[subject], unscored[subject], labelled, anchors
                )

    def _labelled(self, part: Dataset, judge: int, series: int) -> LabelSums:
        own = part.items.for_series(series)
        period = np.full(len(part.items), -1)
        period[self.data.verdicts.calls.item] = self._period
        score, label = part.verdicts.score[judge, own], part.labels.merged[own]
        use: Bools = ~np.isnan(score + label) & (period[own] >= self.first)
        unit = part.items.cluster[own[use]]
        return LabelSums.of(period[own[use]], unit, label[use], score[use], self._n_periods)

    def set_ups(self) -> dict[tuple[int, bool], dict[str, int]]:
        """By judge, on traffic and on anchors: the period in which each set-up was first seen."""
        marks, judge = self._of_calls(SETUP), self.data.verdicts.calls.judge
        seen = [(self._period[call], call, True) for call in np.flatnonzero(self._on_anchors)]
        has_several = len(set(marks)) > 1
        for cell, kind, _ in self._rows() if has_several else ():
            both = unique_inverse(cell % self._n_periods * self.traffic.n_kinds + kind)[0]
            periods, kinds = np.divmod(both, self.traffic.n_kinds)
            seen += [(p, c, False) for p, c in zip(periods, self._call_of_kind[kinds], strict=True)]
        found: dict[tuple[int, bool], dict[str, int]] = defaultdict(dict)
        for period, call, on_anchors in sorted(seen):
            found[int(judge[call]), on_anchors].setdefault(marks[call], int(period))
        return found


def _end_to_end(parts: list[_TrafficRows]) -> _TrafficRows:
    """The rows of several files, with their units numbered from 0."""
    cell, kind, unit = map(np.concatenate, zip(*parts, strict=True))
    return _TrafficRows(cell, kind, pd.factorize(unit)[0])


def _file_sums(rows: _TrafficRows, values: list[Floats], n_cells: int) -> Iterator[PeriodSums]:
    """Rows that stand alone are counted by kind, which is much less work."""
    cell, kind, unit = rows
    group = kind if unit is None else unit
    size = len(values[0]) if unit is None else int(unit.max()) + 1
    both, position = unique_inverse(cell * size + group)
    n_rows = np.bincount(position)
    for each in values:
        counts, value = np.isfinite(each).astype(float), np.nan_to_num(each)
        if unit is None:
            own = both % size
            yield PeriodSums.of(both // size, counts[own], value[own], n_cells, n_rows)
        else:
            n, total = sum_by(position, counts[kind]), sum_by(position, value[kind])
            yield PeriodSums.of(both // size, n, total, n_cells)
