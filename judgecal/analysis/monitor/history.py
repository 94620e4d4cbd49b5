"""The history of each monitored subject: its verdicts, labels and anchors, summed by period.

A subject is one judge's verdicts on one agent or pair, for one criterion and, with categories, one
class. It covers all their traffic or one segment. During a rollout, all agents together are a
subject too.

Traffic can be millions of rows, so `ingest.traffic` keeps each row only as its day, its cluster and
its *kind*: the combination of judge, agent, segment and verdict cell. The small data set that comes
with it holds an example of each kind, the labelled rows, and the verdicts on the anchors.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from judgecal.analysis.monitor.labels import LabelSums
from judgecal.data.dataset import Dataset
from judgecal.ingest.traffic import ANCHOR, KIND, SEGMENT, SETUP, WEIGHT, Traffic
from judgecal.io.sheets import PERIOD_COLUMN
from judgecal.results.monitor import FingerprintChange
from judgecal.sampling.design import SampleDesign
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

PARTIAL_PERIOD_SHARE = 0.75
"""A period with under this share of a quiet period's verdicts may be incomplete. A day's morning is
not a fair sample of the day, so such a period raises no alarm on the rate."""
QUIET_PERIOD_QUANTILE = 0.2
"""The quantile of recent periods' sizes that counts as quiet. It is low enough to be a weekend."""
N_RECENT_PERIODS = 14
"""How many earlier periods with traffic count as recent."""
ANCHOR_PASS_MARK = 0.5
"""An anchor whose first verdict is at least this, on the scale from 0 to 1, counts as passed."""
MIN_ANCHOR_GRADINGS = 3
"""An anchor that is added later counts once it has been graded this often. Until then, the error
in its own usual verdict would look like a lasting change in the judge."""
ROLLOUT_SHARE = 0.25
"""A rollout has begun once an agent is new, or its share of the traffic has moved by this much."""
MIN_PREDECESSOR_PERIODS = 3
"""An agent that appears within fewer periods may have been there all along."""
ALL_AGENTS = "all agents"

Sums = TypeVar("Sums", PeriodSums, LabelSums)


class AnchorHistory(NamedTuple):
    """A judge's verdicts on the anchors: fixed outputs, which only a change in the judge can move.

    The anchors that it first failed are kept apart from those that it first passed. A judge that
    gets noisier passes more of the former and fewer of the latter, which would cancel in one mean.
    An anchor's first verdict only picks its side, or regression to the mean would look like a step.

    Attributes:
        mean: The plain mean verdict on all anchors, in each period that has any.
    """

    failed: PeriodSeries
    passed: PeriodSeries
    mean: dict[int, float]

    @classmethod
    def from_verdicts(cls, period: Ints, anchor: Ints, value: Floats) -> "AnchorHistory":
        """From the period, anchor and value of each verdict on an anchor."""
        scored = ~np.isnan(value)
        if not scored.any():
            empty = _anchor_levels(period[:0], np.empty((0, 0)))
            return cls(empty, empty, {})
        periods, row = unique_inverse(period[scored])
        anchors, column = unique_inverse(anchor[scored])
        shape = len(periods), len(anchors)
        cell = row * len(anchors) + column
        verdicts = mean_by(cell, value[scored], shape[0] * shape[1]).reshape(shape)
        mean = dict(zip(periods.tolist(), np.nanmean(verdicts, axis=1).tolist(), strict=True))

        first_verdict = np.isnan(verdicts).argmin(axis=0), np.arange(len(anchors))
        first_passed = verdicts[first_verdict] >= ANCHOR_PASS_MARK
        verdicts[first_verdict] = np.nan
        return cls(
            failed=_anchor_levels(periods, verdicts[:, ~first_passed]),
            passed=_anchor_levels(periods, verdicts[:, first_passed]),
            mean=mean,
        )

    def reweighted(self, pass_rate: float) -> PeriodSeries:
        """The two sides as one series, mixed to this pass rate. With one side, it is that side."""
        if not (len(self.failed) and len(self.passed)):
            return max(self.failed, self.passed, key=len)
        return self.passed.scaled(pass_rate).plus(self.failed, 1 - pass_rate)


def _anchor_levels(periods: Ints, verdicts: Floats) -> PeriodSeries:
    """The level of the verdicts in each period, from an array of periods by anchors.

    Each anchor is measured against its own earlier verdicts (a fixed effect), so that dropping or
    adding one moves nothing. The variance is that of grading the same anchor again.
    """
    n_anchors = verdicts.shape[1]
    effect_total, n_gradings = np.zeros(n_anchors), np.zeros(n_anchors)
    previous = np.full(n_anchors, np.nan)
    kept_periods, sizes, variances = [], [], []
    levels: list[float] = []
    for period, current in zip(periods.tolist(), verdicts, strict=True):
        graded = ~np.isnan(current)
        min_gradings = min(MIN_ANCHOR_GRADINGS, n_gradings[graded].max(initial=0))
        counted = graded & (n_gradings >= min_gradings)
        if not counted.any():
            continue
        if levels and not n_gradings[counted].any():  # A wholly new set continues the last level.
            level = levels[-1]
        else:
            level = float((current - divide(effect_total, n_gradings, 0))[counted].mean())
            changes = np.nan_to_num(current - previous)[counted]
            kept_periods.append(period)
            levels.append(level)
            sizes.append(counted.sum())
            variances.append(np.mean(changes**2) / 2)
        effect_total[graded] += current[graded] - level
        n_gradings += graded
        previous = np.where(graded, current, previous)
    return PeriodSeries(
        np.array(kept_periods, np.intp),
        np.array(levels, float),
        np.array(sizes, float),
        np.array(variances, float),
    )


@dataclass(frozen=True, eq=False)
class SubjectHistory:
    """One subject's sums for every period.

    Attributes:
        data: The small data set; for a class, that of the class against the rest.
        agents: The agent's name, or the two names of a pair.
        segment: The segment's name, or `None` for all the traffic.
        scored: The sums of the grades, over the verdicts that have one.
        unscored: The sums of an indicator of no grade, over all verdicts.
        counts: The same without the weights.
        watched_from: The first period in which it may raise an alarm.
        predecessor: For a new agent, the rate of the one that had the traffic before it appeared.
    """

    data: Dataset
    judge: str
    agents: list[str]
    class_: str | None
    segment: str | None
    scored: PeriodSums
    unscored: PeriodSums
    counts: PeriodSums
    labels: LabelSums
    anchors: AnchorHistory
    watched_from: int = 0
    predecessor: PeriodSeries | None = None

    @property
    def n_verdicts(self) -> Floats:
        """The number of verdicts in each period, with a grade or without."""
        return self.counts.n

    @cached_property
    def periods_with_traffic(self) -> list[int]:
        """The periods that have a verdict. There is at least one."""
        return [int(period) for period in np.flatnonzero(self.n_verdicts)]

    @cached_property
    def measured(self) -> PeriodSeries:
        """The judge's rate in each period, after that of any predecessor."""
        own = self.scored.series()
        if self.predecessor is None:
            return own
        return PeriodSeries(*map(np.append, astuple(self.predecessor), astuple(own)))

    def may_be_partial(self, period: int) -> bool:
        """Whether a period has so few verdicts that it may be incomplete."""
        return 0 < self.share_present(period) < PARTIAL_PERIOD_SHARE

    def share_present(self, period: int) -> float:
        """A period's verdicts, as a share of those of a quiet recent period."""
        earlier = self.n_verdicts[:period]
        recent = earlier[earlier > 0][-N_RECENT_PERIODS:]
        if not len(recent):
            return 1.0
        return float(self.n_verdicts[period] / np.quantile(recent, QUIET_PERIOD_QUANTILE))


def with_rollouts(histories: list[SubjectHistory]) -> list[SubjectHistory]:
    """These histories with their predecessors, after those of all agents together.

    A worse model that takes over from a better one changes neither's own rate. On a small share of
    the traffic, it hardly changes their joint rate either.
    """
    groups = defaultdict(list)
    for history in histories:
        if not history.data.items.pairwise:
            key = history.data.criterion, history.judge, history.class_, history.segment
            groups[key].append(history)
    linked = {each: _with_predecessor(each, group) for group in groups.values() for each in group}
    return [*_joint_histories(groups.values()), *(linked.get(each, each) for each in histories)]


def _with_predecessor(history: SubjectHistory, group: list[SubjectHistory]) -> SubjectHistory:
    """Link a new agent to the one that had most of the traffic just before it, if one did."""
    first = history.periods_with_traffic[0]
    recent = np.array([each.n_verdicts[:first][-N_RECENT_PERIODS:].sum() for each in group])
    if recent.max() <= (1 - ROLLOUT_SHARE) * recent.sum():
        return history
    before = group[recent.argmax()].scored.series().between(0, first - 1)
    if len(before) < MIN_PREDECESSOR_PERIODS:
        return history
    return replace(history, predecessor=before, watched_from=first)


def _joint_histories(groups: Iterable[list[SubjectHistory]]) -> Iterator[SubjectHistory]:
    """The history of each group's agents together, if traffic has moved from some to others."""
    for group in groups:
        counts = np.array([history.n_verdicts for history in group])
        periods = np.flatnonzero(counts.any(axis=0))
        shares = counts[:, periods] / counts[:, periods].sum(axis=0)
        is_new = (shares > 0) & (shares[:, :1] == 0)
        has_moved = (is_new | (np.abs(shares - shares[:, :1]) >= ROLLOUT_SHARE)).any(axis=0)
        if has_moved.any():
            yield replace(
                group[0],
                agents=[ALL_AGENTS],
                scored=_summed([history.scored for history in group]),
                unscored=_summed([history.unscored for history in group]),
                counts=_summed([history.counts for history in group]),
                labels=_summed([history.labels for history in group]),
                watched_from=int(periods[has_moved.argmax()]),
            )


def _summed(parts: list[Sums]) -> Sums:
    return type(parts[0])(*(np.sum(field, axis=0) for field in zip(*parts, strict=True)))


class _TrafficRows(NamedTuple):
    """Rows of traffic.

    Attributes:
        cell: Each row's combination of judge, agent and segment, and its period, as one number.
        cluster: Each row's cluster, or `None` if the rows are independent.
        weight: Each row's weight over its period's mean one, or `None` if all count equally.
    """

    cell: Ints
    kind: Ints
    cluster: Ints | None
    weight: Floats | None

    @classmethod
    def concatenate(cls, parts: list["_TrafficRows"]) -> "_TrafficRows":
        """The clustered rows of several files, with their clusters numbered from 0."""
        *columns, weights = zip(*parts, strict=True)
        cell, kind, cluster = map(np.concatenate, columns)
        weight = None if weights[0] is None else np.concatenate(weights)
        return cls(cell, kind, pd.factorize(cluster)[0], weight)

    def sums(self, value_of_kind: list[Floats], n_cells: int) -> Iterator[PeriodSums]:
        """For each way to value a kind of row, the sums in each cell. NaN is left out."""
        if self.cluster is None and self.weight is None:  # It is enough to count each kind.
            n_kinds = len(value_of_kind[0])
            groups, group = unique_inverse(self.cell * n_kinds + self.kind)
            cell, kind = np.divmod(groups, n_kinds)
            n_rows = np.bincount(group)
            for values in value_of_kind:
                is_known = np.isfinite(values[kind]).astype(float)
                yield PeriodSums.of(cell, is_known, np.nan_to_num(values[kind]), n_cells, n_rows)
        else:
            cluster = np.arange(len(self.cell)) if self.cluster is None else self.cluster
            n_clusters, weight = int(cluster.max()) + 1, 1 if self.weight is None else self.weight
            groups, group = unique_inverse(self.cell * n_clusters + cluster)
            for values in value_of_kind:
                n = sum_by(group, weight * np.isfinite(values)[self.kind])
                total = sum_by(group, weight * np.nan_to_num(values)[self.kind])
                yield PeriodSums.of(groups // n_clusters, n, total, n_cells)


@dataclass(frozen=True, eq=False)
class HistoryBuilder:
    """Builds the histories of one criterion, from `first_period` on: whole, or `by_segment`.

    A *call* is one verdict in the small data set, `data`.
    """

    traffic: Traffic
    data: Dataset
    first_period: int
    by_segment: bool = False

    def histories(self) -> Iterator[SubjectHistory]:
        """The history of each judge, agent, segment and class that has traffic."""
        data, calls = self.data, self.data.verdicts.calls
        classes: dict[str | None, Dataset] = {None: data}
        grades = [calls.value]
        if data.classes:
            classes = dict(data.classes.items())
            grades = [class_indicator(calls.value, code) for code in range(len(classes))]
        is_unscored = np.isnan(calls.value).astype(float)
        unscored, *scored = self._period_sums([is_unscored, *grades])
        counts = unscored
        if self.traffic.mean_weight is not None:
            [counts] = self._period_sums([is_unscored], weighted=False)

        segment_names, _ = self._segments
        for position, (judge, series, segment) in enumerate(self._combinations[0].tolist()):
            if not unscored[position].n.any():
                continue
            example_item = data.items.for_series(series)[0]
            on_anchors = (calls.judge == judge) & self._is_anchor_call
            period, anchor = self._period_of_call[on_anchors], self._anchor_of_call[on_anchors]
            for (class_, part), grade, sums in zip(classes.items(), grades, scored, strict=True):
                yield SubjectHistory(
                    data=part,
                    judge=data.judges[judge],
                    agents=[side[example_item] for side in data.items.sides],
                    class_=class_,
                    segment=segment_names[segment],
                    scored=sums[position],
                    unscored=unscored[position],
                    counts=counts[position],
                    labels=self._label_sums(part, judge, series, segment),
                    anchors=AnchorHistory.from_verdicts(period, anchor, grade[on_anchors]),
                )

    def fingerprint_changes(self) -> Iterator[FingerprintChange]:
        """Each new set-up of a judge, on the traffic and on the anchors, when it first appears."""
        setups, judges = self._call_column(SETUP), self.data.verdicts.calls.judge
        if len(set(setups)) < 2:
            return
        anchor_calls = np.flatnonzero(self._is_anchor_call)
        sightings = [(self._period_of_call[call], call, "anchors") for call in anchor_calls]
        n_kinds = self.traffic.n_kinds
        for rows in self._rows_by_file():
            period_and_kind, _ = unique_inverse(self._period_of(rows) * n_kinds + rows.kind)
            for period, kind in zip(*np.divmod(period_and_kind, n_kinds), strict=True):
                sightings.append((period, self._call_of_kind[kind], "traffic"))

        first_seen: dict[tuple[int, str], dict[str, int]] = defaultdict(dict)
        for period, call, source in sorted(sightings):
            first_seen[int(judges[call]), source].setdefault(setups[call], int(period))
        for period_of_setup in first_seen.values():
            for before, after in pairwise(setup for setup in period_of_setup if setup):
                name = self.traffic.periods.names[period_of_setup[after]]
                yield FingerprintChange(name, self.data.criterion, before, after)

    # The calls of the small data set.

    def _call_column(self, column: str) -> list[str]:
        return self.data.items.table.coded(column).take(self.data.verdicts.calls.row).texts()

    @cached_property
    def _period_of_call(self) -> Ints:
        """Each call's period, or −1 if it is only an example of its kind."""
        return self.traffic.period_numbers(self._call_column(PERIOD_COLUMN))

    @cached_property
    def _anchor_of_call(self) -> Ints:
        """Each call's anchor, numbered from 1, or 0 for none."""
        _, codes = np.unique(["", *self._call_column(ANCHOR)], return_inverse=True)
        return codes[1:]

    @cached_property
    def _segments(self) -> tuple[list[str | None], Ints]:
        """The segments' names, and each call's position among them."""
        if not self.by_segment:
            return [None], np.zeros(len(self._period_of_call), np.intp)
        segments = self.data.items.table.coded(SEGMENT).take(self.data.verdicts.calls.row)
        return [name or "(empty)" for name in segments.names], segments.codes

    @cached_property
    def _is_anchor_call(self) -> Bools:
        return (self._anchor_of_call > 0) & (self._period_of_call >= self.first_period)

    @cached_property
    def _call_of_kind(self) -> Ints:
        """For each kind of row, an example call, or −1 if the kind is of another criterion."""
        kind = np.array([int(text or -1) for text in self._call_column(KIND)])
        call = np.full(self.traffic.n_kinds, -1)
        call[kind[kind >= 0]] = np.flatnonzero(kind >= 0)
        return call

    @cached_property
    def _combinations(self) -> tuple[Ints, Ints]:
        """The distinct (judge, series, segment), and each kind's position among them or −1."""
        calls, has_call = self.data.verdicts.calls, self._call_of_kind >= 0
        call = self._call_of_kind[has_call]
        columns = calls.judge, self.data.items.series[calls.item], self._segments[1]
        distinct, position = np.unique(np.column_stack(columns)[call], axis=0, return_inverse=True)
        position_of_kind = np.full(len(has_call), -1)
        position_of_kind[has_call] = position.ravel()
        return distinct, position_of_kind

    def _label_sums(self, data: Dataset, judge: int, series: int, segment: int) -> LabelSums:
        period, in_segment = np.full(len(data.items), -1), self._segments[1] == segment
        period[self.data.verdicts.calls.item[in_segment]] = self._period_of_call[in_segment]
        verdict, label = data.verdicts.score[judge], data.labels.merged
        items = data.items.for_series(series)
        items = items[~np.isnan(verdict + label)[items] & (period[items] >= self.first_period)]
        cluster = SampleDesign.census(data.items).clusters(items)
        weight = None
        if self.traffic.mean_weight is not None:
            cells = data.items.table.cells(WEIGHT, data.items.row[items])
            weight = np.array(cells, float) / self.traffic.mean_weight[period[items]]
        return LabelSums.from_outputs(
            period[items], cluster, label[items], verdict[items], self._n_periods, weight
        )

    # The rows of traffic.

    @property
    def _n_periods(self) -> int:
        return len(self.traffic.periods.names)

    def _period_of(self, rows: _TrafficRows) -> Ints:
        return rows.cell % self._n_periods

    def _rows_by_file(self) -> Iterator[_TrafficRows]:
        """Each file's rows on this criterion, from the first period on."""
        _, position_of_kind = self._combinations
        for file, kinds in zip(self.traffic.files, self.traffic.kinds, strict=True):
            period, kind = self.traffic.period_numbers(file.days)[file.day], kinds[file.kind]
            position = position_of_kind[kind]
            keep = (position >= 0) & (period >= self.first_period)
            if keep.any():
                cluster = None if file.cluster is None else file.cluster[keep]
                weight = None
                if file.weight is not None and self.traffic.mean_weight is not None:
                    weight = (file.weight / self.traffic.mean_weight[period])[keep]
                cell = position * self._n_periods + period
                yield _TrafficRows(cell[keep], kind[keep], cluster, weight)

    def _row_batches(self) -> Iterator[_TrafficRows]:
        """The same rows, in batches whose sums can be added up.

        A cluster may span the files of one period, so files that share a period form one batch.
        """
        if any(file.cluster is None for file in self.traffic.files):
            yield from (rows._replace(cluster=None) for rows in self._rows_by_file())
            return
        batch: list[_TrafficRows] = []
        last_period = -1
        for rows in sorted(self._rows_by_file(), key=lambda rows: self._period_of(rows).min()):
            period = self._period_of(rows)
            if batch and period.min() > last_period:
                yield _TrafficRows.concatenate(batch)
                batch = []
            batch.append(rows)
            last_period = max(last_period, period.max())
        if batch:
            yield _TrafficRows.concatenate(batch)

    def _period_sums(
        self, value_of_call: list[Floats], *, weighted: bool = True
    ) -> list[list[PeriodSums]]:
        """For each way to value a call, the traffic's sums for each judge, series and segment."""
        value_of_kind = [values[self._call_of_kind] for values in value_of_call]
        n_combinations, n_sums = len(self._combinations[0]), len(PeriodSums._fields)
        n_cells = n_combinations * self._n_periods
        totals = np.zeros((len(value_of_kind), n_sums, n_cells))
        for rows in self._row_batches():
            counted = rows if weighted else rows._replace(weight=None)
            for total, sums in zip(totals, counted.sums(value_of_kind, n_cells), strict=True):
                total += sums
        by_period = totals.reshape(len(totals), n_sums, n_combinations, self._n_periods)
        return [[PeriodSums(*total[:, i]) for i in range(n_combinations)] for total in by_period]
