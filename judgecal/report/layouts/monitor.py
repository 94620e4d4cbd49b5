"""The report of `monitor`."""

import shlex
from collections import defaultdict
from collections.abc import Sequence

from judgecal.formatting import PERCENT, NumberFormat
from judgecal.report import glossary as terms
from judgecal.report.document import (
    Report,
    ReportSection,
    ReportTable,
    TimelineChart,
    table_from_rows,
    undefined_note,
)
from judgecal.report.layouts import monitor_words as words
from judgecal.report.scales import scale_mapping
from judgecal.results.monitor import Monitor, PeriodFigures, WatchedSubject

LAST_PERIODS, MOST_CHARTS = 10, 12
CORRECTED = "Corrected by the labels, taking the judge to err alike from one alarm to the next."
TERMS = (
    *terms.named("measured", "corrected", "unscored"),
    ("anchors", "The judge's figure on outputs that never change. If it moves, the judge has."),
)


def monitor_report(monitor: Monitor, *, page: bool) -> Report:
    """Lay out the answer, and then the periods."""
    by_subject = defaultdict(list)
    for period in monitor.periods:
        by_subject[period.key].append(period)
    periods = {each: by_subject[each.key] for each in monitor.watched}
    last = max(LAST_PERIODS // len(periods), 1)
    is_cut = any(len(own) > last for own in periods.values())
    latest = {each: own[-last:] for each, own in periods.items()}
    return Report(
        title="Monitor",
        about=words.about(monitor),
        answer=list(words.findings(monitor)),
        brief=[_grid("The latest periods" if is_cut else "Each period", latest, monitor)],
        sections=_sections(periods, monitor) if page else (),
        notes=[notice.message for notice in monitor.warnings],
        next_step=_next_step(monitor),
        terms=TERMS,
    )


def _sections(
    periods: dict[WatchedSubject, list[PeriodFigures]], monitor: Monitor
) -> list[ReportSection]:
    alarmed = {alarm.key for alarm in monitor.alarms}
    shown = sorted(periods, key=lambda each: each.key not in alarmed)[:MOST_CHARTS]
    return [
        ReportSection("", [_chart(each, periods[each], monitor) for each in shown]),
        ReportSection("Each period", [_grid("", periods, monitor)], folded=True),
    ]


def _units(watched: WatchedSubject) -> tuple[NumberFormat, NumberFormat]:
    """Of the judge's figures, and of the people's."""
    if watched.class_:
        return PERCENT, PERCENT
    return watched.judge_outcome.style.mean_units, watched.outcome.style.mean_units


def _grid(
    title: str, periods: dict[WatchedSubject, list[PeriodFigures]], monitor: Monitor
) -> ReportTable:
    alarms = defaultdict(list)
    for alarm in monitor.alarms:
        alarms[alarm.key, alarm.period].append(words.TAGS[alarm.cause].lower())
    has_labels = any(each.last_labels for each in periods)
    rows = [
        {
            "which": words.name_of(watched, monitor),
            words.unit_of(monitor): period.period,
            "verdicts": f"{period.n:,}",
            "unscored": f"{period.n_unscored:,}" * bool(period.n_unscored),
            "measured": judge.cell(period.measured),
            "labels": f"{period.n_labelled:,}" * has_labels,
            "corrected": people.cell(period.corrected) * has_labels,
            "anchors": "" if period.anchors is None else judge.value(period.anchors),
            "alarm": ", ".join(alarms[period.key, period.period]),
        }
        for watched, own in periods.items()
        for judge, people in [_units(watched)]
        for period in own
    ]
    undefined = undefined_note(period.corrected for own in periods.values() for period in own)
    note = f"{CORRECTED} {undefined}".strip() * has_labels
    return table_from_rows(title, rows, 1 + bool(rows[0]["which"]), note)


def _chart(
    watched: WatchedSubject, periods: Sequence[PeriodFigures], monitor: Monitor
) -> TimelineChart:
    """Across two scales, the judge's figures are drawn on the people's."""
    units, scales = _units(watched)[1], scale_mapping(watched.judge_outcome, watched.outcome)

    def rescaled(value: float | None) -> float | None:
        return None if value is None else scales.apply(value)

    figure, name = words.figure_of(watched, judges=False), words.name_of(watched, monitor)
    return TimelineChart(
        title=f"{figure.capitalize()} over time{f': {name}' * bool(name)}",
        rows=[period.period for period in periods],
        lines={
            "measured": [rescaled(period.measured.value) for period in periods],
            "anchors": [rescaled(period.anchors) for period in periods],
        },
        band=("corrected", [period.corrected for period in periods]),
        marks=[
            (alarm.period, words.TAGS[alarm.cause].lower())
            for alarm in words.standing(monitor)
            if alarm.key == watched.key
        ],
        units=units,
        axis=figure + ", %" * bool(units.suffix),
        note=scales.note,
    )


def _next_step(monitor: Monitor) -> str:
    over = f"--over {shlex.quote(monitor.over)}"
    if monitor.alarms:
        since = shlex.quote(monitor.alarms[-1].period)
        return (
            "The alarm stands until you start a new baseline:\n"
            f"judgecal monitor VERDICTS LABELS {over} --since {since}"
        )
    if not all(each.last_labels for each in monitor.watched):
        return (
            "Label a few outputs of each period:\n"
            f"judgecal sample VERDICTS {over} --budget 20 -o sheet.csv"
        )
    return f"Run it again as periods come in:\njudgecal monitor VERDICTS LABELS {over}"
