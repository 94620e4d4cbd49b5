"""Go through one record's periods in turn, and raise each alarm on what was known by then."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from judgecal.analysis.monitoring.records import Record
from judgecal.results.monitor import Cause, Stream
from judgecal.stats.arrays import Bools, Floats
from judgecal.stats.shifts import Series, steps

SHARES: dict[Stream, float] = {"measured": 0.45, "labels": 0.45, "anchors": 0.04, "unscored": 0.02}
"""Each stream's share of the chance of a false alarm. The anchors are two streams."""
TO_EXPLAIN = math.log(100)
"""The evidence that names the cause of a change which has raised an alarm already."""
FEWEST_BEFORE = 3
"""The periods of baseline that labels and anchors need. They may come less often than traffic."""
THIN, QUIET, RECENT = 0.75, 0.2, 14
"""A thin period has under this share of the verdicts of a quiet one, among the recent ones."""
BEYOND_A_JUDGE = 14
"""For how many periods after a judge's change the product is suspected too."""


class Shift(NamedTuple):
    """A stream moved by `size`, from the period `start` on."""

    start: int
    size: float


class Raised(NamedTuple):
    """An alarm."""

    period: int
    cause: Cause | None
    stream: Stream
    shift: Shift


@dataclass(frozen=True)
class Rules:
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


def is_thin(record: Record, period: int) -> bool:
    """Whether a period has so few verdicts that it may be only a part, such as a day's morning."""
    n = record.unscored.n
    before = n[:period][n[:period] > 0][-RECENT:]
    return bool(len(before) and 0 < n[period] < THIN * np.quantile(before, QUIET))


class _Open(NamedTuple):
    """A change whose causes are still looked for, and where each stream's baseline began."""

    shift: Shift
    bases: dict[Stream, int]
    is_the_judges: bool = False
    until: float = math.inf


@dataclass
class Watch:
    """After an alarm, the streams that it bears on start a new baseline."""

    record: Record
    rules: Rules
    raised: list[Raised] = field(default_factory=list)
    _bases: dict[Stream, int] = field(default_factory=dict)
    _open: _Open | None = None

    @cached_property
    def measured(self) -> Series:
        """The judge's rate."""
        return self.record.scored.series()

    @cached_property
    def _unscored(self) -> Series:
        return self.record.unscored.series()

    def run(self) -> list[Raised]:
        """Every alarm, oldest first."""
        anchors, with_traffic = self.record.anchors, self._unscored.period.tolist()
        self._bases = dict.fromkeys(SHARES, with_traffic[0])
        for now in sorted({*with_traffic, *anchors.mean}):
            is_whole = not is_thin(self.record, now)
            if self._unscored.mean.any() and (
                shift := self._alarm(self._unscored, "unscored", now)
            ):
                self._raise(now, "judge", "unscored", shift)
            sides = (self._alarm(side, "anchors", now) for side in (anchors.passed, anchors.failed))
            if shift := next(filter(None, sides), None):
                self._blame_the_judge(now, shift, dict(self._bases))
            if shift := self._alarm(self.measured, "measured", now) if is_whole else None:
                self._open = _Open(shift, dict(self._bases))
                self._bases["measured"] = now
            explained = is_whole and self._explain(now)
            if shift and not explained:
                self._raise(now, None, "measured", shift)
            if is_whole and self.record.labelled.n[now]:
                fit = self._by_labels(self._bases["labels"], now, beyond_judge=True)
                shift = self._alarm(fit, "labels", now)
                if shift and self._labels_are_fair(self._bases["labels"], shift.start, now):
                    self._raise(now, "fit", "labels", shift)
        return self.raised

    def _raise(self, now: int, cause: Cause | None, stream: Stream, shift: Shift) -> None:
        self.raised.append(Raised(now, cause, stream, shift))
        if cause != "agent":
            self._bases[stream] = now

    def _labels_are_fair(self, first: int, start: int, now: int) -> bool:
        spans = (first, start - 1), (start, now)
        return all(self.record.labelled.looks_random(self.measured, *span) for span in spans)

    def _by_labels(self, first: int, now: int, *, beyond_judge: bool) -> Series:
        labelled = self.record.labelled
        return labelled.peoples_rate(self.measured, first, now, beyond_judge=beyond_judge)

    def _alarm(self, whole: Series, stream: Stream, now: int) -> Shift | None:
        """The likeliest step in a stream, if the evidence for all steps together is enough."""
        series, rules = whole.between(self._bases[stream], now), self.rules
        fewest = rules.baseline if stream in ("measured", "unscored") else FEWEST_BEFORE
        if len(series) <= fewest or series.period[-1] != now:
            return None
        start, log_ratio, size, _ = steps(series.without_spikes(), rules.weekend)
        best = log_ratio.argmax()
        is_shown = np.logaddexp.reduce(log_ratio) >= rules.evidence[now] - math.log(SHARES[stream])
        matters = abs(size[best]) >= rules.margin
        return Shift(int(start[best]), float(size[best])) if is_shown and matters else None

    def _step(self, series: Series, start: int) -> tuple[Shift, bool] | None:
        """The step at a known start, and whether it is shown. It takes periods on both sides."""
        series = series.without_spikes()
        at = int(series.period.searchsorted(start))
        if not 0 < at < len(series):
            return None
        found = steps(series, self.rules.weekend)
        size = float(found.size[at - 1])
        is_shown = found.log_ratio[at - 1] >= TO_EXPLAIN and abs(size) >= self.rules.margin
        return Shift(start, size), bool(is_shown)

    def _blame_the_judge(self, now: int, shift: Shift, bases: dict[Stream, int]) -> None:
        """The size is what the anchors' change comes to on the traffic."""
        explained = self._step(self._on_traffic(bases, shift.start, now), shift.start)
        self._raise(now, "judge", "anchors", explained[0] if explained else shift)
        self._bases |= {"measured": now, "labels": now}
        self._open = _Open(shift, bases, is_the_judges=True, until=now + BEYOND_A_JUDGE)

    def _on_traffic(self, bases: dict[Stream, int], start: int, now: int) -> Series:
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
        if on_anchors and on_anchors[1] and not change.is_the_judges:
            self._blame_the_judge(now, on_anchors[0], bases)
        if on_anchors:
            measured = self.measured.between(bases["measured"], now)
            beyond = self._step(measured.plus(self._on_traffic(bases, start, now), -1), start)
            # Anchors are not the traffic, so their change may be half as large again there.
            least = self.rules.margin + abs(on_anchors[0].size) / 2
            if beyond and beyond[1] and abs(beyond[0].size) >= least:
                self._settle(now, "agent", "measured", beyond[0])
        elif not change.is_the_judges:
            self._explain_by_labels(now, change)
        return len(self.raised) > n_before

    def _explain_by_labels(self, now: int, change: _Open) -> None:
        start, first = change.shift.start, max(change.bases["labels"], change.bases["measured"])
        if not self._labels_are_fair(first, start, now):
            return
        people = self._step(self._by_labels(first, now, beyond_judge=False), start)
        fit = self._step(self._by_labels(first, now, beyond_judge=True), start)
        if fit and fit[1] and self._bases["labels"] <= start:
            self._raise(now, "fit", "labels", fit[0])
        if people and people[1] and people[0].size * change.shift.size > 0:
            self._settle(now, "agent", "labels", people[0])

    def _settle(self, now: int, cause: Cause, stream: Stream, shift: Shift) -> None:
        self._raise(now, cause, stream, shift)
        self._open = None
