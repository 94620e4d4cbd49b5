"""One record's alarms and figures, as the result gives them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Unpack, get_args

import numpy as np

from judgecal.analysis.monitor.detection import (
    ALPHA_SHARES,
    ATTRIBUTION_LOG_RATIO,
    MIN_BASELINE_PERIODS,
    AlarmSettings,
    ChangeDetector,
    LevelShift,
    RaisedAlarm,
    may_be_partial_period,
)
from judgecal.analysis.monitor.history import HistoryBuilder, SubjectHistory
from judgecal.analysis.monitor.labels import LABELS_NOT_RANDOM, plain_rates
from judgecal.checks import amount, at_least, confidence_level, one_of, pick
from judgecal.data.options import ValueOptions
from judgecal.ingest.periods import Every
from judgecal.ingest.tables import TableSource
from judgecal.ingest.traffic import Traffic, read_traffic
from judgecal.messages import InputError, Notice
from judgecal.results.monitor import (
    Alarm,
    FingerprintChange,
    Monitor,
    PeriodFigures,
    WatchedSubject,
)
from judgecal.results.provenance import recorded
from judgecal.stats.arrays import Floats, divide
from judgecal.stats.changepoints import StepFits, fit_steps
from judgecal.stats.intervals import Estimate

# merged from analysis.monitoring.figures: One record's alarms and figures, as the result gives them.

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
                corrected=record.data.labels.outcome.scale_mean(
                    corrected.get(period, NOTHING_SCORED)
                ),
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


# merged from analysis.monitoring.monitor: Watch a judge on live traffic.

PERIODS_PER_YEAR = {"day": 365, "week": 52, "month": 12, None: 52}
DAILY_BASELINE_PERIODS = 7
MAX_SUBJECTS = 500
Names = str | Sequence[str] | None


@recorded("verdicts", "labels", "anchors")
def monitor(
    verdicts: TableSource,
    labels: TableSource | None = None,
    *,
    over: str,
    every: Every | None = None,
    anchors: TableSource | None = None,
    since: str | None = None,
    margin: float | str = "2%",
    horizon: int | None = None,
    agent: Names = None,
    judge: Names = None,
    confidence: float | str = 0.95,
    **options: Unpack[ValueOptions],
) -> Monitor:
    """Say whether the product has changed over time, or its judge. It is safe to run every day.

    Args:
        verdicts: The verdicts on the traffic: a path, a folder of files or a DataFrame.
        labels: People's labels, at random within each period. Without it, the `label` column of
            `verdicts` is used, if any.
        over: The column of dates, timestamps or names of releases.
        every: `day`, `week` or `month`: how dates are grouped. By default, by day.
        anchors: The judge's verdicts on the same fixed outputs, period after period.
        since: The date or release that starts the baseline. Whatever came before is left out.
        margin: The least change that matters.
        horizon: The number of periods for which false alarms are limited. By default a year's,
            or 52 releases.
        agent: Watch only these agents.
        judge: Watch only these judges.
        confidence: The chance of no false alarm within the horizon, and the intervals' level.
        options: See `ValueOptions`.

    Returns:
        A `Monitor`, with its `alarms` and the figures of its `periods`.

    References:
        Shiryaev (1963), Roberts (1966) and Pollak (1987), for the likelihood ratio of a change,
        mixed over its start and its size. Rogan and Gladen (1978), for the corrected rates.

    Example:
        >>> days = pd.date_range("2027-01-01", periods=20).repeat(100)
        >>> passes = [i % 100 < (90 if i < 1500 else 60) for i in range(2000)]
        >>> traffic = pd.DataFrame({"task": range(2000), "date": days, "verdict": passes})
        >>> [alarm] = judgecal.monitor(traffic, over="date").alarms
        >>> alarm.since, alarm.cause
        ('2027-01-16', None)
    """
    level = confidence_level(confidence)
    one_of(every, "`every`", get_args(Every))
    if options.get("pass_at") == "auto":
        raise InputError("`pass_at` must stay the same over time. Give the mark that audit picked.")
    traffic = read_traffic(verdicts, labels, anchors, over, every, options, judge, agent)
    periods = traffic.periods
    horizon = PERIODS_PER_YEAR[periods.every] if horizon is None else horizon
    at_least(horizon, "`horizon`", 2)
    first = 0 if since is None else periods.index_from(str(since))
    recorders = [HistoryBuilder(traffic, data, first) for data in traffic.criteria]
    records = _chosen([record for each in recorders for record in each.records()], agent, judge)

    evidence = np.log(horizon * _n_watched(records) / (1 - level))
    baseline = DAILY_BASELINE_PERIODS if periods.every == "day" else MIN_BASELINE_PERIODS

    def figures_of(record: SubjectHistory) -> SubjectSummary:
        span = record.data.verdicts.outcome.span
        rules = AlarmSettings(
            periods.weekend, evidence, baseline, amount(margin, "`margin`", span) / span
        )
        return SubjectSummary(record, rules, periods.names, level)

    figures = list(map(figures_of, records))
    alarms = [alarm for each in figures for alarm in each.alarms()]
    place = {name: number for number, name in enumerate(periods.names)}
    by_period = [period for each in figures for period in each.periods()]
    by_period.sort(key=lambda period: place[period.period])
    return Monitor(
        over=over,
        every=periods.every,
        horizon=horizon,
        baseline=baseline,
        confidence=level,
        alarms=tuple(sorted(alarms, key=lambda alarm: place[alarm.period])),
        fingerprints=tuple(dict.fromkeys(s for each in recorders for s in _set_ups(each))),
        watched=tuple(each.watched() for each in figures),
        periods=tuple(by_period),
        warnings=_notices(traffic, by_period),
    )


def _chosen(records: list[SubjectHistory], agent: Names, judge: Names) -> list[SubjectHistory]:
    agents = _picked({name for record in records for name in record.agents}, agent, "agent")
    judges = _picked({record.judge_name for record in records}, judge, "judge")
    chosen = [r for r in records if agents.intersection(r.agents) and r.judge_name in judges]
    if not chosen:
        raise InputError("No verdict is left to watch. Check `since`, `agent` and `judge`.")
    if not any(record.scored.n.any() for record in chosen):
        raise InputError(
            "No verdict holds a grade. Check that the column of verdicts is filled in."
        )
    if len(chosen) > MAX_SUBJECTS:
        raise InputError(
            f"There are {len(chosen):,} rates to watch, and the limit is {MAX_SUBJECTS}. Choose "
            "some with `agent`, `judge` or `criterion`."
        )
    return chosen


def _picked(known: set[str], wanted: Names, what: str) -> set[str]:
    names = sorted(known)
    return {names[i] for i in pick(names, wanted, what)}


def _n_watched(records: list[SubjectHistory]) -> Floats:
    """In each period, how many records have begun. One that begins later moves no earlier alarm."""
    signs = (each.unscored.n if each.class_ is None else each.scored.total for each in records)
    n_begun: Floats = np.maximum(np.sum([sign.cumsum() > 0 for sign in signs], axis=0), 1.0)
    return n_begun


def _set_ups(recorder: HistoryBuilder) -> Iterator[FingerprintChange]:
    names = recorder.traffic.periods.names
    for first_seen in recorder.set_ups().values():
        for before, after in pairwise(filter(None, first_seen)):
            yield FingerprintChange(
                names[first_seen[after]], recorder.data.criterion, before, after
            )


def _notices(traffic: Traffic, periods: list[PeriodFigures]) -> tuple[Notice, ...]:
    said = (*traffic.notices, *(notice for data in traffic.criteria for notice in data.notices))
    picked = [period.period for period in periods if period.corrected.reason == LABELS_NOT_RANDOM]
    if picked:
        message = (
            f"From {picked[0]}, {LABELS_NOT_RANDOM}. They correct nothing. Draw some with sample."
        )
        said += (Notice("labels_not_random", message),)
    return tuple(dict.fromkeys(said))
