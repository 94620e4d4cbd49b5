"""The `monitor` entry point: each subject's alarms, its figures by period, and its sensitivity.

A slow drift is a change too, though it is noticed later than a step. If the very first periods are
unusual, nothing shows what the rate was before, so their end is a change: `since` starts after
them. The same tasks in several releases are taken as new ones, which is cautious; `compare` pairs
them.
"""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, cast, get_args

import numpy as np

from judgecal.analysis.monitor.detection import (
    ATTRIBUTION_LOG_RATIO,
    MIN_BASELINE_PERIODS,
    AlarmSettings,
    LevelShift,
    RaisedAlarm,
    detect_changes,
)
from judgecal.analysis.monitor.history import HistoryBuilder, SubjectHistory, with_rollouts
from judgecal.analysis.monitor.labels import period_rates
from judgecal.analysis.plausible_scales import require_same_answer
from judgecal.analysis.plausible_weights import Answer, require_known_weights
from judgecal.checks import check_choice, check_range, parse_amount, parse_confidence, select_names
from judgecal.data.options import PartsOf, Rollup, ValueOptions, stated_options
from judgecal.ingest.periods import Every
from judgecal.ingest.project import ProjectSource
from judgecal.ingest.tables import TableSource
from judgecal.ingest.traffic import Traffic, read_traffic
from judgecal.messages import InputError, Message, Notice
from judgecal.results.graded import outcome_fields
from judgecal.results.monitor import (
    Alarm,
    Incident,
    Monitor,
    MonitorSubject,
    PeriodFigures,
    Stream,
    WatchedSubject,
)
from judgecal.results.provenance import recorded
from judgecal.stats.arrays import Floats, divide
from judgecal.stats.changepoints import NoisePrior, PeriodSeries, StepFits, fit_steps
from judgecal.stats.intervals import Estimate

DEFAULT_HORIZON = {"day": 365, "week": 52, "month": 12, None: 52}
"""The periods over which false alarms are limited: a year, or 52 releases."""
DAILY_BASELINE_PERIODS = 7
"""Daily traffic needs a whole week before an alarm, so that the baseline has seen a weekend."""
DETECTION_WINDOW = 14
"""The result gives the smallest step that would be detected within this many periods."""
CANDIDATE_STEPS = np.geomspace(1e-4, 1, 255)
"""That step is sought among these, which are 4% apart."""
MAX_MARGINS_UNNOTICED = 3
"""No alarm is called no change only if a step of this many margins would have been detected."""
MAX_SUBJECTS = 500
"""More subjects than this make a run slow and its report unreadable."""

NOTHING_SCORED = Estimate.undefined("the judge scored no output of this period")

Names = str | Sequence[str] | None


@recorded("verdicts", "labels", "anchors")
def monitor(
    verdicts: TableSource,
    labels: TableSource | None = None,
    *,
    over: str,
    every: Every | None = None,
    by: str | None = None,
    anchors: TableSource | None = None,
    since: str | None = None,
    margin: float | str | None = None,
    horizon: int | None = None,
    agent: Names = None,
    judge: Names = None,
    confidence: float | str = 0.95,
    criterion: str | None = None,
    higher_is: str | Mapping[str, str] | None = None,
    scale: str | Sequence[float] | None = None,
    label_scale: str | Sequence[float] | None = None,
    pass_at: float | Literal["auto"] | None = None,
    label_pass_at: float | None = None,
    categories: str | Sequence[str] | None = None,
    value: Mapping[str, str | float] | None = None,
    rollup: Rollup | None = None,
    parts_of: PartsOf | None = None,
    project: ProjectSource | None = None,
) -> Monitor:
    """Say whether the product has changed over time, or its judge. It is safe to run every day.

    Args:
        verdicts: The verdicts on the traffic: a path, a folder of files or a DataFrame.
        labels: People's labels, at random within each period. Without it, the `label` column of
            `verdicts` is used, if any.
        over: The column of dates, timestamps or names of releases.
        every: `day`, `week` or `month`: how dates are grouped. By default, by day.
        by: A column of the verdicts, each of whose segments is watched too.
        anchors: The judge's verdicts on the same fixed outputs, period after period.
        since: The date or release that starts the baseline. Whatever came before is left out.
        margin: The smallest change that matters. By default 2 points, and less for a rate beyond
            20% or 80%: 1.5 points at 10%, 0.5 at 1%, and never more than the rate itself.
        horizon: The number of periods for which false alarms are limited. By default a year's,
            or 52 releases.
        agent: Watch only these agents.
        judge: Watch only these judges.
        confidence: The chance of no false alarm within the horizon, and the intervals' level.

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
    options: ValueOptions = stated_options(locals())
    level = parse_confidence(confidence)
    check_choice(every, "`every`", get_args(Every))
    if options.get("pass_at") == "auto":
        raise InputError("`pass_at` must stay the same over time. Give the mark that audit picked.")

    def watch(scales: dict[str, Any], table: TableSource = verdicts) -> tuple[Traffic, Monitor]:
        stated = cast(ValueOptions, options | scales)
        traffic = read_traffic(table, labels, anchors, over, every, by, stated, judge, agent)
        return traffic, _monitor_traffic(
            traffic, over, by, since, margin, horizon, agent, judge, level
        )

    traffic, result = watch({})
    require_same_answer(
        traffic.criteria,
        [_alarm_causes(result, data.criterion) for data in traffic.criteria],
        lambda scales: _alarm_causes(watch(scales)[1], scales["criterion"]),
        "alarm",
    )
    if traffic.mean_weight is None:
        require_known_weights(
            verdicts, traffic.criteria[0], _answer(result), lambda t: _answer(watch({}, t)[1])
        )
    return result


def _answer(result: Monitor) -> Answer:
    return Answer({(alarm.key, alarm.cause) for alarm in result.alarms})


def _alarm_causes(result: Monitor, criterion: str | None) -> set[object]:
    """Which of a criterion's subjects have an alarm, and why."""
    return {(alarm.key, alarm.cause) for alarm in result.alarms if alarm.criterion == criterion}


def _monitor_traffic(
    traffic: Traffic,
    over: str,
    by: str | None,
    since: str | None,
    margin: float | str | None,
    horizon: int | None,
    agent: Names,
    judge: Names,
    level: float,
) -> Monitor:
    """The alarms and figures of the traffic. `monitor` describes the arguments."""
    periods = traffic.periods
    horizon = DEFAULT_HORIZON[periods.every] if horizon is None else horizon
    check_range(horizon, "`horizon`", 2)
    first_period = 0 if since is None else periods.index_from(str(since))
    builders = [HistoryBuilder(traffic, data, first_period) for data in traffic.criteria]
    segmented = [replace(builder, by_segment=True) for builder in builders if by]
    histories = [history for builder in builders + segmented for history in builder.histories()]
    if not agent:
        histories = with_rollouts(histories)
    histories = _select(histories, agent, judge)

    # With no change, a Shiryaev-Roberts statistic reaches A within n periods with a chance of at
    # most n / A. The subjects share the chance of a false alarm equally.
    log_threshold = np.log(horizon * _n_active_subjects(histories) / (1 - level))
    baseline = DAILY_BASELINE_PERIODS if periods.every == "day" else MIN_BASELINE_PERIODS
    summaries = []
    for history in histories:
        span = history.data.verdicts.outcome.span
        unit_margin = None if margin is None else parse_amount(margin, "`margin`", span) / span
        settings = AlarmSettings(periods.weekend, log_threshold, baseline, unit_margin)
        summaries.append(SubjectSummary(history, settings, periods.names, level))

    order = {name: number for number, name in enumerate(periods.names)}
    alarms = [alarm for summary in summaries for alarm in summary.alarms()]
    figures = [figure for summary in summaries for figure in summary.period_figures()]
    changes = [change for builder in builders for change in builder.fingerprint_changes()]
    return Monitor(
        over=over,
        every=periods.every,
        by=by,
        horizon=horizon,
        baseline=baseline,
        confidence=level,
        alarms=tuple(sorted(alarms, key=lambda alarm: order[alarm.period])),
        incidents=tuple(incident for summary in summaries for incident in summary.incidents()),
        fingerprints=tuple(dict.fromkeys(changes)),
        watched=tuple(summary.watched() for summary in summaries),
        periods=tuple(sorted(figures, key=lambda figure: order[figure.period])),
        warnings=tuple(dict.fromkeys(_warnings(traffic, summaries))),
    )


def _select(histories: list[SubjectHistory], agent: Names, judge: Names) -> list[SubjectHistory]:
    """The histories of the chosen agents and judges."""
    agents = _pick_names({name for each in histories for name in each.agents}, agent, "agent")
    judges = _pick_names({each.judge for each in histories}, judge, "judge")
    chosen = [each for each in histories if each.judge in judges and agents & set(each.agents)]
    if not chosen:
        raise InputError("No verdict is left to watch. Check `since`, `agent` and `judge`.")
    if not any(history.scored.n.any() for history in chosen):
        raise InputError(
            "No verdict holds a grade. Check that the column of verdicts is filled in."
        )
    if len(chosen) > MAX_SUBJECTS:
        raise InputError(
            "There are {n:,} rates to watch, and the limit is {limit}. Choose some with `agent`, "
            "`judge` or `criterion`, or give `by` fewer segments.",
            n=len(chosen),
            limit=MAX_SUBJECTS,
        )
    return chosen


def _pick_names(known: set[str], wanted: Names, what: str) -> set[str]:
    names = sorted(known)
    return {names[position] for position in select_names(names, wanted, what)}


def _n_active_subjects(histories: list[SubjectHistory]) -> Floats:
    """For each period, how many subjects have appeared by then, and at least 1.

    Counting only those means that a new agent or class changes no earlier alarm.
    """
    n_active = np.zeros(len(histories[0].n_verdicts))
    for history in histories:
        occurrences = history.n_verdicts if history.class_ is None else history.scored.total
        n_active[history.watched_from :] += occurrences.cumsum()[history.watched_from :] > 0
    return np.maximum(n_active, 1.0)


@dataclass(frozen=True, eq=False)
class SubjectSummary:
    """One subject's part of the result, with periods by name and figures on the user's scales."""

    history: SubjectHistory
    settings: AlarmSettings
    period_names: list[str]
    confidence: float

    def alarms(self) -> Iterator[Alarm]:
        """The subject's alarms, oldest first."""
        data = self.history.data
        spans = {
            "measured": data.verdicts.outcome.span,
            "anchors": data.verdicts.outcome.span,
            "labels": data.labels.outcome.span,
            "unscored": 1.0,
        }
        for alarm in self._alarms:
            yield Alarm(
                **self._subject,
                period=self.period_names[alarm.period],
                cause=alarm.cause,
                stream=alarm.stream,
                since=self.period_names[alarm.shift.start],
                change=round(alarm.shift.size * spans[alarm.stream], 6),
            )

    def incidents(self) -> Iterator[Incident]:
        """The spikes between alarms, which the tests leave out."""
        history, names = self.history, self.period_names
        baselines = list(pairwise([0, *(alarm.period for alarm in self._alarms), len(names)]))
        streams: list[tuple[Stream, PeriodSeries, float, float]] = [
            ("measured", self._measured, self._margin, history.data.verdicts.outcome.span),
            ("unscored", history.unscored.series(), self.settings.margin_at(1), 1.0),
        ]
        for stream, series, margin, span in streams:
            for spike in (each for ends in baselines for each in series.between(*ends).spikes()):
                if abs(spike.size) >= margin and spike.last >= history.watched_from:
                    yield Incident(
                        **self._subject,
                        first=names[spike.first],
                        last=names[spike.last],
                        stream=stream,
                        change=round(spike.size * span, 6),
                    )

    def period_figures(self) -> Iterator[PeriodFigures]:
        """The counts and rates of each period that has traffic."""
        history = self.history
        verdict_outcome, label_outcome = history.data.verdicts.outcome, history.data.labels.outcome
        measured = period_rates(history.scored.series(about_own_mean=True), self.confidence)
        unscored_share = divide(history.unscored.total, history.unscored.n, 0)
        corrected: dict[int, Estimate] = {}
        for first, last in self._stable_spans:
            corrected |= history.labels.corrected_rates(
                self._measured, unscored_share, first, last, self.confidence
            )
        for period in history.periods_with_traffic:
            yield PeriodFigures(
                **self._subject,
                period=self.period_names[period],
                n=int(history.n_verdicts[period]),
                n_unscored=int(history.counts.total[period]),
                n_labelled=int(history.labels.n_labelled[period]),
                measured=verdict_outcome.scale_mean(measured.get(period, NOTHING_SCORED)),
                corrected=label_outcome.scale_mean(corrected.get(period, NOTHING_SCORED)),
                anchors=verdict_outcome.scale_mean(
                    Estimate(history.anchors.mean.get(period))
                ).value,
            )

    def watched(self) -> WatchedSubject:
        """How small a change could have been detected, and any that is suspected."""
        history, names = self.history, self.period_names
        data = history.data.parent or history.data
        verdict_outcome, label_outcome = data.verdicts.outcome, data.labels.outcome
        last = history.periods_with_traffic[-1]
        may_be_partial = history.may_be_partial(last)
        every_period = history.measured.without_spikes()
        measured = self._measured.without_spikes().between(0, last - 1 if may_be_partial else last)
        window = max(min(DETECTION_WINDOW, len(measured) - self.settings.baseline), 0)
        noticeable, suspected = None, None
        if window:
            noise = NoisePrior.full(measured.rarity_scale)
            steps = fit_steps(measured, self.settings.weekend, noise)
            noticeable = self._smallest_detectable(measured, steps, window)
            if len(every_period) != len(measured):
                steps = fit_steps(every_period, self.settings.weekend, noise)
            suspected = self._suspected_shift(every_period, steps)
        labelled = np.flatnonzero(history.labels.n)
        return WatchedSubject(
            **self._subject,
            **outcome_fields(label_outcome, verdict_outcome),
            n_periods=len(history.periods_with_traffic),
            last=names[last],
            may_be_partial=may_be_partial,
            is_early=not window,
            noticeable=noticeable and noticeable * verdict_outcome.span,
            within=window,
            is_sensitive=(noticeable or np.inf) <= MAX_MARGINS_UNNOTICED * self._margin,
            suspected_since=names[suspected.start] if suspected else None,
            suspected_change=suspected.size * verdict_outcome.span if suspected else None,
            last_labels=names[labelled[-1]] if len(labelled) else None,
            last_anchors=names[max(history.anchors.mean)] if history.anchors.mean else None,
        )

    def starts_of_nonrandom_labels(self) -> Iterator[int]:
        """The first scored period of each span whose labels are not a random sample."""
        for first, last in self._stable_spans:
            if not self.history.labels.looks_random(self._measured, first, last):
                yield int(self._measured.between(first, last).period[0])

    @cached_property
    def _subject(self) -> dict[str, Any]:
        history = self.history
        subject = MonitorSubject(
            criterion=history.data.criterion,
            judge=history.judge,
            agent=history.agents[-1],
            opponent=history.agents[0] if history.data.items.pairwise else None,
            class_=history.class_,
            segment=history.segment,
        )
        return asdict(subject)

    @cached_property
    def _measured(self) -> PeriodSeries:
        return self.history.scored.series()

    @cached_property
    def _alarms(self) -> list[RaisedAlarm]:
        return detect_changes(self.history, self.settings)

    @cached_property
    def _stable_spans(self) -> list[tuple[int, int]]:
        """The first and last period of each span in which the judge is taken to err the same way.

        Any change that is not known to be the product's ends a span, both at its estimated start
        and at its alarm, since its true start may lie between them.
        """
        product_changes = {alarm.shift.start for alarm in self._alarms if alarm.cause == "agent"}
        boundaries = {0, len(self.period_names)}
        for alarm in self._alarms:
            if alarm.cause in ("judge", "fit") or alarm.shift.start not in product_changes:
                boundaries |= {alarm.shift.start, alarm.period}
        return [(first, end - 1) for first, end in pairwise(sorted(boundaries))]

    @property
    def _margin(self) -> float:
        return self.settings.margin_at(self._measured.rarity_scale)

    def _smallest_detectable(self, measured: PeriodSeries, steps: StepFits, window: int) -> float:
        """About the smallest step in the measured rate that raises an alarm within the window.

        Steps toward 50% are tried on the data, in place of the one that is fitted there. The answer
        allows for that one or its standard error, since noise may work against a step.
        """
        start, fitted = int(steps.start[-window]), float(steps.size[-window])
        sign = 1 if measured.mean.mean() < 0.5 else -1
        log_threshold = self.settings.log_threshold_for("measured", -1)

        def is_detected(size: float) -> bool:
            stepped = measured.with_step(start, sign * size - fitted)
            noise = NoisePrior.full(measured.rarity_scale)
            return fit_steps(stepped, self.settings.weekend, noise).log_evidence >= log_threshold

        size = CANDIDATE_STEPS[bisect_left(CANDIDATE_STEPS[:-1].tolist(), True, key=is_detected)]
        return float(min(max(size, self._margin) + max(abs(fitted), steps.se[-window]), 1))

    def _suspected_shift(self, measured: PeriodSeries, steps: StepFits) -> LevelShift | None:
        """The likeliest step, if it is well supported though no alarm has been raised."""
        likeliest = steps.log_ratio.argmax()
        shift = LevelShift(int(steps.start[likeliest]), float(steps.size[likeliest]))
        is_supported = steps.log_ratio[likeliest] >= ATTRIBUTION_LOG_RATIO
        margin = self.settings.margin_after(measured, shift.start)
        if is_supported and abs(shift.size) >= margin and not self._alarms:
            return shift
        return None


def _warnings(traffic: Traffic, summaries: list[SubjectSummary]) -> Iterator[Notice]:
    yield from traffic.notices
    if traffic.mean_weight is not None:
        message = Message("Each period's rates are weighted. Counts and anchors are unweighted.")
        yield Notice("weighted", message)
    for data in traffic.criteria:
        yield from data.notices
    starts = [period for summary in summaries for period in summary.starts_of_nonrandom_labels()]
    if starts:
        message = Message(
            "From {period}, the labelled outputs are not a random sample, as their verdicts differ "
            "from the others. They correct nothing. Draw some with sample.",
            period=traffic.periods.names[min(starts)],
        )
        yield Notice("labels_not_random", message)
