"""Sequential detection of changes in one subject's history, and attribution of their causes.

Four streams are tested after every period, each for a step in its mean (see `stats.changepoints`):

| Stream     | What it holds                                 | A step means                    |
|------------|-----------------------------------------------|---------------------------------|
| `measured` | The judge's rate on the traffic               | The product or the judge moved  |
| `anchors`  | Its verdicts on fixed outputs                 | The judge changed               |
| `labels`   | People's rate, less what the verdicts imply   | The judge fits the traffic less |
| `unscored` | The share of outputs that got no grade        | The judge is failing            |

A step in the measured rate is then attributed with the anchors or, without any, with the labels.
Each alarm uses only the periods up to its own, so later data never change it.

With Λ_k for the likelihood ratio of a step that starts in period k, a stream raises an alarm once

    Σ_k Λ_k ≥ horizon × subjects / ((1 − confidence) × the stream's share)

and the likeliest step is at least the margin (Shiryaev, 1963; Roberts, 1966; Pollak, 1987). With no
change, that sum less its number of terms is a martingale, so the chance of any alarm within the
horizon is at most 1 − confidence, however often it is checked. That is exact only for a known
sampling variance and on average over the priors; in use, false alarms are checked by simulation.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from judgecal.analysis.monitor.history import SubjectHistory
from judgecal.results.monitor import Cause, Stream
from judgecal.stats.arrays import Bools, Floats
from judgecal.stats.changepoints import NoisePrior, PeriodSeries, fit_steps

ALPHA_SHARES: dict[Stream, float] = {
    "measured": 0.45,
    "labels": 0.45,
    "anchors": 0.04,
    "unscored": 0.02,
}
"""Each stream's share of the chance of a false alarm. The anchors are tested as two streams, so the
shares add up to 1. Anchors and failures have little noise, and need little of it."""
ATTRIBUTION_LOG_RATIO = math.log(100)
"""The log likelihood ratio that names the cause of a change. It is below an alarm's, because the
change has been detected already and only its one start is tested."""
ATTRIBUTION_WINDOW = 14
"""For this many periods after a judge changes, a simultaneous change of the product is sought."""
ANCHOR_TRANSFER_MARGIN = 0.5
"""Anchors are not the traffic, so a judge's change may be larger there by this share of itself."""
DEFAULT_MARGIN = 0.02
"""The smallest step that matters. For the rate of a rare outcome it is scaled down."""
SCREENING_SHARE = 0.5
"""The full model is slow, so it is fitted only if a rough one gives this share of the log ratio
that an alarm needs."""
MIN_BASELINE_PERIODS = 3
"""The periods that a stream needs before an alarm, to show how it varies between periods."""


class LevelShift(NamedTuple):
    """A stream's mean moved by `size`, from the period `start` on."""

    start: int
    size: float


class RaisedAlarm(NamedTuple):
    """An alarm, with periods as numbers and sizes on the scale from 0 to 1."""

    period: int
    cause: Cause | None
    stream: Stream
    shift: LevelShift


@dataclass(frozen=True)
class AlarmSettings:
    """What it takes to raise an alarm.

    Attributes:
        weekend: Which periods are weekends.
        log_threshold: For each period, the log likelihood ratio that a stream would need if it had
            the whole chance of a false alarm.
        baseline: The periods of traffic that must come before an alarm on it.
        margin: The smallest step that matters, on the scale from 0 to 1, if the user gave one.
    """

    weekend: Bools
    log_threshold: Floats
    baseline: int
    margin: float | None

    def margin_at(self, rarity_scale: float) -> float:
        """The smallest step that matters in a series with this `rarity_scale`."""
        return DEFAULT_MARGIN * rarity_scale if self.margin is None else self.margin

    def margin_after(self, measured: PeriodSeries, start: int) -> float:
        """The margin for a step in the rate at this start. By default, doubling always counts."""
        before = measured.between(0, start - 1)
        margin = self.margin_at(before.rarity_scale)
        return min(margin, before.minority_rate) if self.margin is None else margin

    def log_threshold_for(self, stream: Stream, period: int) -> float:
        """The log likelihood ratio at which a stream raises an alarm in this period."""
        return float(self.log_threshold[period] - math.log(ALPHA_SHARES[stream]))


class _TestedShift(NamedTuple):
    """The shift at a given start, and whether it is both well supported and large enough."""

    shift: LevelShift
    is_confirmed: bool


class _UnattributedChange(NamedTuple):
    """A detected change whose causes are still being sought.

    Attributes:
        baseline_starts: The period in which each stream's baseline began, before this change.
        judge_changed: Whether the judge is already known to be one cause.
        deadline: The last period in which to look.
    """

    shift: LevelShift
    baseline_starts: dict[Stream, int]
    judge_changed: bool = False
    deadline: float = math.inf


def detect_changes(history: SubjectHistory, settings: AlarmSettings) -> list[RaisedAlarm]:
    """Every alarm in a subject's history, oldest first."""
    detector = _ChangeDetector(history, settings)
    periods = {*history.periods_with_traffic, *history.measured.period.tolist()}
    for period in sorted({*periods, *history.anchors.mean}):
        detector.observe(period)
    return [alarm for alarm in detector.alarms if alarm.period >= history.watched_from]


def _with_missing_at_extreme(measured: PeriodSeries, share: float) -> PeriodSeries | None:
    """The series with its last period, of which this share is present, filled against a change.

    It is `None` if the missing verdicts could bring that period back to the usual rate.
    """
    usual, seen = measured.mean[:-1].mean(), measured.mean[-1]
    missing = float(seen < usual)
    mean = share * seen + (1 - share) * missing
    if (mean - usual) * (seen - usual) <= 0:
        return None
    variance = share * measured.variance[-1] + (1 - share) * (missing - usual) ** 2
    return PeriodSeries(
        measured.period,
        np.append(measured.mean[:-1], mean),
        np.append(measured.n[:-1], measured.n[-1] / share),
        np.append(measured.variance[:-1], variance),
    )


class _ChangeDetector:
    """The state of the tests. After an alarm, the streams that it affects start a new baseline."""

    def __init__(self, history: SubjectHistory, settings: AlarmSettings) -> None:
        self.alarms: list[RaisedAlarm] = []
        self._history = history
        self._settings = settings
        self._measured = history.measured
        self._unscored = history.unscored.series()
        self._baseline_starts = dict.fromkeys(ALPHA_SHARES, history.periods_with_traffic[0])
        if history.predecessor is not None:
            self._baseline_starts["measured"] = int(history.predecessor.period[0])
        self._unattributed: _UnattributedChange | None = None

    def observe(self, now: int) -> None:
        """Test each stream on the periods up to this one."""
        self._check_unscored(now)
        self._check_anchors(now)
        if not self._history.may_be_partial(now):
            self._check_measured(now, self._detect(self._measured, "measured", now))
            self._check_fit(now)
        elif shift := self._detect_despite_partial(now):
            self._check_measured(now, shift)

    # Detection.

    def _check_unscored(self, now: int) -> None:
        if self._unscored.mean.any() and (shift := self._detect(self._unscored, "unscored", now)):
            self._raise_alarm(now, "judge", "unscored", shift)

    def _check_anchors(self, now: int) -> None:
        anchors = self._history.anchors
        shift = self._detect(anchors.passed, "anchors", now)
        shift = shift or self._detect(anchors.failed, "anchors", now)
        if shift:
            self._attribute_to_judge(now, shift, dict(self._baseline_starts))

    def _detect_despite_partial(self, now: int) -> LevelShift | None:
        """A step in the rate that stands whatever the missing verdicts of this period may be."""
        measured = self._measured.between(self._baseline_starts["measured"], now)
        if len(measured) < 2 or measured.period[-1] != now:
            return None
        previous = int(measured.period[-2])  # However small it is, it is over.
        was_deferred = self._history.may_be_partial(previous)
        if was_deferred and (shift := self._detect(measured, "measured", previous)):
            return shift
        completed = _with_missing_at_extreme(measured, self._history.share_present(now))
        if completed is None or not self._detect(completed, "measured", now):
            return None
        return self._detect(measured, "measured", now)

    def _check_measured(self, now: int, shift: LevelShift | None) -> None:
        if shift:
            self._unattributed = _UnattributedChange(shift, dict(self._baseline_starts))
            self._baseline_starts["measured"] = now
        n_alarms = len(self.alarms)
        self._attribute(now)
        if shift and len(self.alarms) == n_alarms:
            self._raise_alarm(now, None, "measured", shift)

    def _check_fit(self, now: int) -> None:
        labels, first = self._history.labels, self._baseline_starts["labels"]
        if not labels.n[now]:
            return
        shift = self._detect(labels.misfit(self._measured, first, now), "labels", now)
        if shift and self._labels_look_random(first, shift.start, now):
            self._raise_fit_alarm(now, first, shift)

    def _detect(self, series: PeriodSeries, stream: Stream, now: int) -> LevelShift | None:
        """The likeliest step since the baseline began, if a step at any start is well supported.

        The test sums the likelihood ratios over all starts, as Shiryaev and Roberts do.
        """
        settings = self._settings
        series = series.between(self._baseline_starts[stream], now)
        # Labels and anchors may come less often than traffic, so they get the shortest baseline.
        baseline = settings.baseline if stream in ("measured", "unscored") else MIN_BASELINE_PERIODS
        if len(series) <= baseline or series.period[-1] != now:
            return None
        series, log_threshold = series.without_spikes(), settings.log_threshold_for(stream, now)
        scale = series.rarity_scale if stream == "measured" else 1.0
        rough = fit_steps(series, settings.weekend, NoisePrior.rough(scale))
        if rough.log_evidence < SCREENING_SHARE * log_threshold:
            return None
        steps = fit_steps(series, settings.weekend, NoisePrior.full(scale))
        likeliest = steps.log_ratio.argmax()
        shift = LevelShift(int(steps.start[likeliest]), float(steps.size[likeliest]))
        margin = settings.margin_at(1)
        if stream == "measured":
            margin = settings.margin_after(series, shift.start)
        is_large = abs(shift.size) >= margin
        return shift if is_large and steps.log_evidence >= log_threshold else None

    def _raise_alarm(
        self, now: int, cause: Cause | None, stream: Stream, shift: LevelShift
    ) -> None:
        self.alarms.append(RaisedAlarm(now, cause, stream, shift))
        if cause == "agent":  # The change is explained, and its baseline was reset on detection.
            self._unattributed = None
        else:
            self._baseline_starts[stream] = now

    def _raise_fit_alarm(self, now: int, first: int, shift: LevelShift) -> None:
        """Its size is by the s − f from before the change, which itself lowers the pooled one."""
        labels = self._history.labels
        misfit = labels.misfit(self._measured, first, now, labels.fit(first, shift.start - 1))
        resized = self._test_shift(misfit, shift.start)
        self._raise_alarm(now, "fit", "labels", resized.shift if resized else shift)

    # Attribution.

    def _attribute(self, now: int) -> None:
        """Raise an alarm for each cause of the open change that the data now show."""
        change = self._unattributed
        if change is None or now > change.deadline:
            return
        start, baseline_starts = change.shift.start, change.baseline_starts
        anchors = self._anchors_as_traffic(baseline_starts, start, now)
        on_anchors = self._test_shift(anchors, start)
        if on_anchors is None:
            if not change.judge_changed:
                self._attribute_by_labels(now, change)
            return

        if on_anchors.is_confirmed and not change.judge_changed:
            self._attribute_to_judge(now, on_anchors.shift, baseline_starts)
        # What the anchors do not account for is the product's: a difference in differences.
        measured = self._measured.between(baseline_starts["measured"], now)
        remainder = self._test_shift(measured.plus(anchors, -1), start)
        margin = self._settings.margin_after(self._measured, start)
        min_size = margin + ANCHOR_TRANSFER_MARGIN * abs(on_anchors.shift.size)
        if remainder and remainder.is_confirmed and abs(remainder.shift.size) >= min_size:
            self._raise_alarm(now, "agent", "measured", remainder.shift)

    def _attribute_by_labels(self, now: int, change: _UnattributedChange) -> None:
        labels, start = self._history.labels, change.shift.start
        first = max(change.baseline_starts["labels"], change.baseline_starts["measured"])
        if not self._labels_look_random(first, start, now):
            return
        misfit = self._test_shift(labels.misfit(self._measured, first, now), start)
        is_reported = self._baseline_starts["labels"] >= start
        if misfit and misfit.is_confirmed and not is_reported:
            self._raise_fit_alarm(now, first, misfit.shift)
        human = self._test_shift(labels.human_rate(self._measured, first, now), start)
        if human and human.is_confirmed and human.shift.size * change.shift.size > 0:
            self._raise_alarm(now, "agent", "labels", human.shift)

    def _attribute_to_judge(
        self, now: int, shift: LevelShift, baseline_starts: dict[Stream, int]
    ) -> None:
        """Raise an alarm on the judge, whose size is that of its effect on the traffic."""
        anchors = self._anchors_as_traffic(baseline_starts, shift.start, now)
        on_traffic = self._test_shift(anchors, shift.start)
        self._raise_alarm(now, "judge", "anchors", on_traffic.shift if on_traffic else shift)
        self._baseline_starts |= {"measured": now, "labels": now}
        self._unattributed = _UnattributedChange(
            shift, baseline_starts, judge_changed=True, deadline=now + ATTRIBUTION_WINDOW
        )

    def _anchors_as_traffic(
        self, baseline_starts: dict[Stream, int], start: int, now: int
    ) -> PeriodSeries:
        """The anchors' verdicts, reweighted to the pass rate of the traffic before `start`."""
        before = self._measured.between(baseline_starts["measured"], start - 1).mean
        anchors = self._history.anchors.reweighted(before.mean() if len(before) else 0.5)
        return anchors.between(baseline_starts["anchors"], now)

    def _test_shift(self, series: PeriodSeries, start: int) -> _TestedShift | None:
        """The step at a given start, or `None` unless the series has periods on both sides."""
        series = series.without_spikes()
        n_before = int(series.period.searchsorted(start))
        if not 0 < n_before < len(series):
            return None
        steps = fit_steps(series, self._settings.weekend)
        size, log_ratio = float(steps.size[n_before - 1]), float(steps.log_ratio[n_before - 1])
        margin = self._settings.margin_after(self._measured, start)
        is_confirmed = log_ratio >= ATTRIBUTION_LOG_RATIO and abs(size) >= margin
        return _TestedShift(LevelShift(start, size), is_confirmed)

    def _labels_look_random(self, first: int, start: int, now: int) -> bool:
        """Whether they do both before a change and after it."""
        labels, spans = self._history.labels, [(first, start - 1), (start, now)]
        return all(labels.looks_random(self._measured, *span) for span in spans)
