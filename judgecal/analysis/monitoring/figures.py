"""One record's alarms and figures, as the result gives them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from judgecal.analysis.monitoring.labelled import plain_rates
from judgecal.analysis.monitoring.records import SubjectHistory
from judgecal.analysis.monitoring.watch import (
    ALPHA_SHARES,
    ATTRIBUTION_LOG_RATIO,
    RaisedAlarm,
    AlarmSettings,
    LevelShift,
    ChangeDetector,
    may_be_partial_period,
)
from judgecal.results.monitor import Alarm, PeriodFigures, WatchedSubject
from judgecal.stats.arrays import divide
from judgecal.stats.estimate import Estimate
from judgecal.stats.shifts import StepFits, fit_steps

DETECTION_WINDOW = 14
"""The result gives the least step that would be noticed within so many periods."""
NOTHING_SCORED = Estimate.undefined("the judge scored no output of this period")


@dataclass(frozen=True, eq=False)
class SubjectSummary:
    """`names` are the periods'."""

    record: SubjectHistory
    rules: AlarmSettings
    names: list[str]
    confidence: float

    @cached_property
    def _raised(self) -> list[RaisedAlarm]:
        return ChangeDetector(self.record, self.rules).run()

    @cached_property
    def _subject(self) -> dict[str, Any]:
        data, record = self.record.data, self.record
        agents = record.agents
        return {
            "criterion": data.criterion,
            "judge": record.judge_name,
            "agent": agents[-1],
            "opponent": agents[0] if data.items.pairwise else None,
            "class_": record.class_,
        }

    def alarms(self) -> Iterator[Alarm]:
        """On the user's scales."""
        data = self.record.data
        spans = {"labels": data.labels.outcome.span, "unscored": 1.0}
        for period, cause, stream, shift in self._raised:
            yield Alarm(
                **self._subject,
                period=self.names[period],
                cause=cause,
                stream=stream,
                since=self.names[shift.start],
                change=round(shift.size * spans.get(stream, data.verdicts.outcome.span), 6),
            )

    def _stretches(self) -> Iterator[tuple[int, int]]:
        """The first and last of each run of periods in which the judge is taken to err alike.

        A change that is not the product's ends one, both where it started and where it was raised.
        """
        the_products = {each.shift.start for each in self._raised if each.cause == "agent"}
        ends = [
            period
            for each in self._raised
            if each.cause in ("judge", "fit") or each.shift.start not in the_products
            for period in (each.shift.start, each.period)
        ]
        for first, past in pairwise(sorted({0, *ends, len(self.names)})):
            yield first, past - 1

    def periods(self) -> Iterator[PeriodFigures]:
        """Those with traffic."""
        record, judge = self.record, self.record.data.verdicts.outcome
        series = record.scored.series(about_own_mean=True)
        measured, unscored = plain_rates(series, self.confidence), record.unscored
        unknown = divide(unscored.total, unscored.n, 0)
        corrected: dict[int, Estimate] = {}
        for first, last in self._stretches():
            corrected |= record.labelled.corrected(
                record.scored.series(), unknown, first, last, self.confidence
            )
        for period in np.flatnonzero(unscored.n).tolist():
            on_anchors = record.anchors.mean.get(period)
            yield PeriodFigures(
                **self._subject,
                period=self.names[period],
                n=int(unscored.n[period]),
                n_unscored=int(unscored.total[period]),
                n_labelled=int(record.labelled.n[period]),
                measured=judge.scale_mean(measured.get(period, NOTHING_SCORED)),
                corrected=record.data.labels.outcome.scale_mean(corrected.get(period, NOTHING_SCORED)),
                anchors=judge.scale_mean(Estimate(on_anchors)).value,
            )

    def _noticeable(self, found: StepFits, within: int) -> float:
        """The least step that would raise an alarm `within` so many periods."""
        # The likelihood ratio is near exp(z² / 2), and the mixtures' own terms about cancel.
        z = (2 * (self.rules.evidence[-1] - np.log(ALPHA_SHARES["measured"]))) ** 0.5
        return float(max(z * found.se[-within], self.rules.margin))

    def _suspected(self, found: StepFits) -> LevelShift | None:
        """The likeliest step, if it looks real and no alarm has been raised."""
        best = found.log_ratio.argmax()
        looks_real = found.log_ratio[best] >= ATTRIBUTION_LOG_RATIO and not self._raised
        if looks_real and abs(found.size[best]) >= self.rules.margin:
            return LevelShift(int(found.start[best]), float(found.size[best]))
        return None

    def watched(self) -> WatchedSubject:
        """What could have been seen."""
        record, data = self.record, self.record.data.parent or self.record.data
        people, judge = data.labels.outcome, data.verdicts.outcome
        last = int(np.flatnonzero(record.unscored.n)[-1])
        may_be_partial = may_be_partial_period(record, last)
        last_whole = last - 1 if may_be_partial else last
        measured = record.scored.series().without_spikes().between(0, last_whole)
        within = min(DETECTION_WINDOW, len(measured) - self.rules.baseline)
        noticeable, suspected = None, None
        if within > 0:
            found = fit_steps(measured, self.rules.weekend)
            noticeable = self._noticeable(found, within) * judge.span
            suspected = self._suspected(found)
        labelled = np.flatnonzero(record.labelled.n)
        return WatchedSubject(
            **self._subject,
            kind=people.kind,
            scale=people.scale,
            judge_kind=judge.kind,
            judge_scale=judge.scale,
            categories=people.categories,
            n_periods=int(np.count_nonzero(record.unscored.n)),
            last=self.names[last],
            may_be_partial=may_be_partial,
            is_early=within <= 0,
            noticeable=noticeable,
            within=max(within, 0),
            suspected_since=self.names[suspected.start] if suspected else None,
            suspected_change=suspected.size * judge.span if suspected else None,
            last_labels=self.names[labelled[-1]] if len(labelled) else None,
            last_anchors=self.names[max(record.anchors.mean)] if record.anchors.mean else None,
        )
