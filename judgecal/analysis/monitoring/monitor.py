"""Watch a judge on live traffic."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Unpack, get_args

import numpy as np

from judgecal.analysis.monitoring.figures import SubjectSummary
from judgecal.analysis.monitoring.labelled import LABELS_NOT_RANDOM
from judgecal.analysis.monitoring.records import SubjectHistory, HistoryBuilder
from judgecal.analysis.monitoring.watch import MIN_BASELINE_PERIODS, AlarmSettings
from judgecal.checks import amount, at_least, confidence_level, one_of, pick
from judgecal.data.options import ValueOptions
from judgecal.data.periods import Every
from judgecal.data.traffic import Traffic, read_traffic
from judgecal.io.read import TableSource
from judgecal.messages import InputError, Notice
from judgecal.results.monitor import Monitor, PeriodFigures, FingerprintChange
from judgecal.results.provenance import recorded
from judgecal.stats.arrays import Floats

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
        rules = AlarmSettings(periods.weekend, evidence, baseline, amount(margin, "`margin`", span) / span)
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
            yield FingerprintChange(names[first_seen[after]], recorder.data.criterion, before, after)


def _notices(traffic: Traffic, periods: list[PeriodFigures]) -> tuple[Notice, ...]:
    said = (*traffic.notices, *(notice for data in traffic.criteria for notice in data.notices))
    picked = [period.period for period in periods if period.corrected.reason == LABELS_NOT_RANDOM]
    if picked:
        message = f"From {picked[0]}, {LABELS_NOT_RANDOM}. They correct nothing. Draw some with sample."
        said += (Notice("labels_not_random", message),)
    return tuple(dict.fromkeys(said))
