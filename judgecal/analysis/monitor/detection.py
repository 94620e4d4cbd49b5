"""Go through one record's periods in turn, and raise each alarm on what was known by then."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from judgecal.analysis.monitor.history import SubjectHistory
from judgecal.results.monitor import Cause, Stream
from judgecal.stats.arrays import Bools, Floats
from judgecal.stats.changepoints import PeriodSeries, fit_steps

ALPHA_SHARES: dict[Stream, float] = {
    "measured": 0.45,
    "labels": 0.45,
    "anchors": 0.04,
    "unscored": 0.02,
}
"""Each stream's share of the chance of a false alarm. The anchors are two streams."""
ATTRIBUTION_LOG_RATIO = math.log(100)
"""The evidence that names the cause of a change which has raised an alarm already."""
MIN_BASELINE_PERIODS = 3
"""The periods of baseline that labels and anchors need. They may come less often than traffic."""
THIN, QUIET, RECENT = 0.75, 0.2, 14
"""A thin period has under this share of the verdicts of a quiet one, among the recent ones."""
ATTRIBUTION_WINDOW = 14
"""For how many periods after a judge's change the product is suspected too."""


class LevelShift(NamedTuple):
    """A stream moved by `size`, from the period `start` on."""

    start: int
    size: float


class RaisedAlarm(NamedTuple):
    """An alarm."""

    period: int
    cause: Cause | None
    stream: Stream
    shift: LevelShift


@dataclass(frozen=True)
class AlarmSettings:
    """What it takes to raise an alarm.

    Attributes:
        weekend: Which periods are weekends.
        evidence: For each period, the logarithm of the ratio that all streams together must reach.
        baseline: The fewest periods that must come before an alarm.
    """

    weekend: Bools
    evidence: Floats
    baseline: int
    margin: float


def may_be_partial_period(record: SubjectHistory, period: int) -> bool:
    """Whether a period has so few verdicts that it may be only a part, such as a day's morning."""
    n = record.unscored.n
    before = n[:period][n[:period] > 0][-RECENT:]
    return bool(len(before) and 0 < n[period] < THIN * np.quantile(before, QUIET))


class _TestedShift(NamedTuple):
    """The shift at a known start, and whether the evidence shows it."""

    shift: LevelShift
    is_shown: bool


class _UnexplainedChange(NamedTuple):
    """A change whose causes are still looked for, and where each stream's baseline began."""

    shift: LevelShift
    bases: dict[Stream, int]
    is_the_judges: bool = False
    until: float = math.inf


@dataclass
class ChangeDetector:
    """After an alarm, the streams that it bears on start a new baseline."""

    record: SubjectHistory
    rules: AlarmSettings
    raised: list[RaisedAlarm] = field(default_factory=list)
    _bases: dict[Stream, int] = field(default_factory=dict)
    _open: _UnexplainedChange | None = None

    @cached_property
    def measured(self) -> PeriodSeries:
        """The judge's rate."""
        return self.record.scored.series()

    @cached_property
    def _unscored(self) -> PeriodSeries:
        return self.record.unscored.series()

    def run(self) -> list[RaisedAlarm]:
        """Every alarm, oldest first."""
        anchors, with_traffic = self.record.anchors, self._unscored.period.tolist()
        self._bases = dict.fromkeys(ALPHA_SHARES, with_traffic[0])
        for now in sorted({*with_traffic, *anchors.mean}):
            self._check_unscored(now)
            self._check_anchors(now)
            if not may_be_partial_period(self.record, now):
                self._check_measured(now)
                self._check_fit(now)
        return self.raised

    def _check_unscored(self, now: int) -> None:
        if self._unscored.mean.any() and (shift := self._alarm(self._unscored, "unscored", now)):
            self._raise(now, "judge", "unscored", shift)

    def _check_anchors(self, now: int) -> None:
        for side in (self.record.anchors.passed, self.record.anchors.failed):
            if shift := self._alarm(side, "anchors", now):
                self._blame_the_judge(now, shift, dict(self._bases))
                return

    def _check_measured(self, now: int) -> None:
        shift = self._alarm(self.measured, "measured", now)
        if shift:
            self._open = _UnexplainedChange(shift, dict(self._bases))
            self._bases["measured"] = now
        is_explained = self._explain(now)
        if shift and not is_explained:
            self._raise(now, None, "measured", shift)

    def _check_fit(self, now: int) -> None:
        if not self.record.labelled.n[now]:
            return
        first = self._bases["labels"]
        shift = self._alarm(self._by_labels(first, now, beyond_judge=True), "labels", now)
        if shift and self._labels_are_fair(first, shift.start, now):
            self._raise(now, "fit", "labels", shift)

    def _raise(self, now: int, cause: Cause | None, stream: Stream, shift: LevelShift) -> None:
        self.raised.append(RaisedAlarm(now, cause, stream, shift))
        if cause != "agent":
            self._bases[stream] = now

    def _labels_are_fair(self, first: int, start: int, now: int) -> bool:
        spans = (first, start - 1), (start, now)
        return all(self.record.labelled.looks_random(self.measured, *span) for span in spans)

    def _by_labels(self, first: int, now: int, *, beyond_judge: bool) -> PeriodSeries:
        labelled = self.record.labelled
        return labelled.peoples_rate(self.measured, first, now, beyond_judge=beyond_judge)

    def _alarm(self, whole: PeriodSeries, stream: Stream, now: int) -> LevelShift | None:
        """The likeliest step in a stream, if the evidence for all steps together is enough."""
        series, rules = whole.between(self._bases[stream], now), self.rules
        fewest = rules.baseline if stream in ("measured", "unscored") else MIN_BASELINE_PERIODS
        if len(series) <= fewest or series.period[-1] != now:
            return None
        start, log_ratio, size, _ = fit_steps(series.without_spikes(), rules.weekend)
        best = log_ratio.argmax()
        is_shown = np.logaddexp.reduce(log_ratio) >= rules.evidence[now] - math.log(
            ALPHA_SHARES[stream]
        )
        matters = abs(size[best]) >= rules.margin
        return LevelShift(int(start[best]), float(size[best])) if is_shown and matters else None

    def _step(self, series: PeriodSeries, start: int) -> _TestedShift | None:
        """The step at a known start, and whether it is shown. It takes periods on both sides."""
        series = series.without_spikes()
        at = int(series.period.searchsorted(start))
        if not 0 < at < len(series):
            return None
        found = fit_steps(series, self.rules.weekend)
        size = float(found.size[at - 1])
        is_shown = (
            found.log_ratio[at - 1] >= ATTRIBUTION_LOG_RATIO and abs(size) >= self.rules.margin
        )
        return _TestedShift(LevelShift(start, size), bool(is_shown))

    def _blame_the_judge(self, now: int, shift: LevelShift, bases: dict[Stream, int]) -> None:
        """The size is what the anchors' change comes to on the traffic."""
        explained = self._step(self._on_traffic(bases, shift.start, now), shift.start)
        self._raise(now, "judge", "anchors", explained.shift if explained else shift)
        self._bases |= {"measured": now, "labels": now}
        self._open = _UnexplainedChange(
            shift, bases, is_the_judges=True, until=now + ATTRIBUTION_WINDOW
        )

    def _on_traffic(self, bases: dict[Stream, int], start: int, now: int) -> PeriodSeries:
        before = self.measured.between(bases["measured"], start - 1).mean
        anchors = self.record.anchors.on_traffic(before.mean() if len(before) else 0.5)
        return anchors.between(bases["anchors"], now)

    def _explain(self, now: int) -> bool:
        """Look for the causes of the open change. Returns whether one was found."""
        change, n_before = self._open, len(self.raised)
        if change is None or now > change.until:
            return False
        start, bases = change.shift.start, change.bases
        on_anchors = self._step(self._on_traffic(bases, start, now), start)
        if on_anchors and on_anchors.is_shown and not change.is_the_judges:
            self._blame_the_judge(now, on_anchors.shift, bases)
        if on_anchors:
            measured = self.measured.between(bases["measured"], now)
            beyond = self._step(measured.plus(self._on_traffic(bases, start, now), -1), start)
            # Anchors are not the traffic, so their change may be half as large again there.
            least = self.rules.margin + abs(on_anchors.shift.size) / 2
            if beyond and beyond.is_shown and abs(beyond.shift.size) >= least:
                self._settle(now, "agent", "measured", beyond.shift)
        elif not change.is_the_judges:
            self._explain_by_labels(now, change)
        return len(self.raised) > n_before

    def _explain_by_labels(self, now: int, change: _UnexplainedChange) -> None:
        start, first = change.shift.start, max(change.bases["labels"], change.bases["measured"])
        if not self._labels_are_fair(first, start, now):
            return
        people = self._step(self._by_labels(first, now, beyond_judge=False), start)
        fit = self._step(self._by_labels(first, now, beyond_judge=True), start)
        if fit and fit.is_shown and self._bases["labels"] <= start:
            self._raise(now, "fit", "labels", fit.shift)
        if people and people.is_shown and people.shift.size * change.shift.size > 0:
            self._settle(now, "agent", "labels", people.shift)

    def _settle(self, now: int, cause: Cause, stream: Stream, shift: LevelShift) -> None:
        self._raise(now, cause, stream, shift)
        self._open = None
