"""The report of `monitor`: what changed, what could not have been seen, and each period."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from judgecal.formatting import PERCENT, POINTS, NumberFormat, format_level
from judgecal.messages import Message, count, listing
from judgecal.report import glossary
from judgecal.report.document import AnswerPart, Report, ReportSection, ReportTable, TimelineChart
from judgecal.report.next_steps import FileRole, NextStep, SuggestedCommand
from judgecal.report.phrases import ScaleMapping, intervals_note, sentences, undefined_note
from judgecal.results.monitor import (
    Alarm,
    Incident,
    Monitor,
    MonitorSubject,
    PeriodFigures,
    WatchedSubject,
)

PeriodsBySubject = Mapping[WatchedSubject, Sequence[PeriodFigures]]

MAX_BRIEF_ROWS = 10
MAX_ALARMS = 8
MAX_CHARTS = 12
N_RECENT_DAYS, N_RECENT_PERIODS = 21, 3
"""Labels or anchors that are older than this say nothing about the present."""
CAUSE_TAGS = {"judge": "JUDGE", "agent": "PRODUCT", "fit": "JUDGE ERRORS", None: "CHANGED"}
REMEDIES = {
    "judge": "Pin the judge's model or audit it again, on labels from after the change.",
    "agent": "Look at what was released then, and at what users have been asking.",
    "fit": "Trust the labels, and read where the judge differs from them.",
    None: "Grade the anchors again, or label some outputs from after the change.",
}
ANCHORS_RISK = (
    "a change in the judge can be mistaken for one in the product (anchors are fixed outputs that "
    "the judge grades again in each period)"
)
LABELS_RISK = "a judge that stops seeing failures goes unnoticed"
CORRECTED_NOTE = (
    "Corrected by the labels, assuming that the judge's errors are stable between alarms."
)
TERMS = (
    *glossary.definitions("measured", "corrected", "unscored"),
    ("anchors", "The judge's figure on outputs that never change. If it moves, the judge has."),
)


def monitor_report(monitor: Monitor, *, page: bool) -> Report:
    """Lay out the alarms, and then the periods."""
    series = series_by_subject(monitor)
    n_latest = max(MAX_BRIEF_ROWS // len(series), 1)
    latest = {subject: periods[-n_latest:] for subject, periods in series.items()}
    is_cut = any(len(periods) > n_latest for periods in series.values())
    return Report(
        title="Monitor",
        about=_about(monitor),
        answer=list(_answer(monitor)),
        next_step=_next_step(monitor),
        warnings=monitor.warnings,
        tables=[_periods_table("The latest periods" if is_cut else "Each period", latest, monitor)],
        sections=_sections(series, monitor) if page else (),
        terms=TERMS,
    )


def series_by_subject(monitor: Monitor) -> PeriodsBySubject:
    """Each watched subject's periods, in order."""
    by_key = defaultdict(list)
    for period in monitor.periods:
        by_key[period.key].append(period)
    return {subject: by_key[subject.key] for subject in monitor.watched}


def _about(monitor: Monitor) -> str:
    names, unit = _period_names(monitor), _period_unit(monitor)
    return (
        f"{count(len(names), unit)}, from {names[0]} to {names[-1]}. The chance of a false alarm "
        f"is at most {format_level(1 - monitor.confidence)} in {count(monitor.horizon, unit)}. "
        f"{intervals_note(monitor.confidence)}"
    )


def _next_step(monitor: Monitor) -> NextStep:
    over = {"--over": monitor.over}
    by = {"--by": monitor.by} if monitor.by else {}
    again = SuggestedCommand("monitor", (FileRole.VERDICTS, FileRole.LABELS), over | by)
    if monitor.alarms:
        restart = again.with_options({"--since": monitor.alarms[-1].period})
        return NextStep("The alarm stands until you start a new baseline:", [restart])
    if not all(subject.last_labels for subject in monitor.watched if not subject.segment):
        options = over | {"--budget": "20", "-o": "sheet.csv"}
        sample = SuggestedCommand("sample", (FileRole.VERDICTS,), options)
        return NextStep("Label a few outputs of each period:", [sample])
    return NextStep("Run it again as periods come in:", [again])


# Names


def _period_unit(monitor: Monitor) -> str:
    return monitor.every or "release"


def _period_names(monitor: Monitor) -> list[str]:
    """The periods with traffic, in order."""
    return list(dict.fromkeys(period.period for period in monitor.periods))


def _subject_name(subject: MonitorSubject, monitor: Monitor, *, with_agent: bool = True) -> str:
    """What tells a subject from the others. One product with one judge needs no name."""
    parts = []
    if with_agent and subject.opponent:
        parts.append(f"{subject.agent} against {subject.opponent}")
    elif with_agent and len({each.agent for each in monitor.watched}) > 1:
        parts.append(subject.agent)
    if with_agent and subject.segment:
        parts.append(f"{monitor.by} = {subject.segment}")
    if subject.criterion and len({each.criterion for each in monitor.watched}) > 1:
        parts.append(subject.criterion)
    if subject.class_:
        parts.append(subject.class_)
    if len({each.judge for each in monitor.watched}) > 1:
        parts.append(f"by {subject.judge}")
    return ", ".join(parts)


def _figure_name(subject: WatchedSubject, *, by_people: bool = False) -> str:
    outcome = subject.outcome if by_people else subject.judge_outcome
    return "share" if subject.class_ else outcome.style.mean_name


def _mean_units(subject: WatchedSubject, *, by_people: bool = False) -> NumberFormat:
    outcome = subject.outcome if by_people else subject.judge_outcome
    return PERCENT if subject.class_ else outcome.style.mean_units


def _change_units(subject: WatchedSubject, *, by_people: bool = False) -> NumberFormat:
    outcome = subject.outcome if by_people else subject.judge_outcome
    return POINTS if subject.class_ else outcome.style.gap_units


def _prefixed(name: str, text: str) -> str:
    return f"{name}: {text}" if name else text


# The answer


def _answer(monitor: Monitor) -> Iterator[AnswerPart]:
    """What changed, or that nothing has; and what could not have been seen."""
    subjects = {subject.key: subject for subject in monitor.watched}
    distinct: dict[object, Alarm] = {}
    for alarm in _current_alarms(monitor):
        # Every agent's rate rests on the same anchors, so their alarm is reported once.
        same_anchors = (alarm.criterion, alarm.judge, alarm.class_, alarm.since)
        distinct.setdefault(same_anchors if alarm.stream == "anchors" else alarm, alarm)
    alarms = list(distinct.values())
    yield from (_alarm_part(alarm, subjects[alarm.key], monitor) for alarm in alarms[-MAX_ALARMS:])
    if len(alarms) > MAX_ALARMS:
        yield _more_part(len(alarms), "earlier alarm")
    if not alarms:
        yield _no_alarm_part(monitor)
    # An incident in all the traffic is not repeated for each segment.
    starts = {(each.key, each.first) for each in monitor.incidents}
    incidents = [
        each
        for each in monitor.incidents
        if not each.segment or (replace(each, segment=None).key, each.first) not in starts
    ]
    yield from (
        _incident_part(each, subjects[each.key], monitor) for each in incidents[:MAX_ALARMS]
    )
    if len(incidents) > MAX_ALARMS:
        yield _more_part(len(incidents), "other incident")
    for change in monitor.fingerprints[-MAX_ALARMS:]:
        set_up = f"The set-up for {change.criterion}" if change.criterion else "The set-up"
        text = f"{set_up} changed in {change.period}, from {change.before} to {change.after}."
        yield AnswerPart("Set-up", text, "warn")
    if blind_spots := " ".join(_blind_spots(monitor)):
        yield AnswerPart("Blind spots", blind_spots)


def _current_alarms(monitor: Monitor) -> list[Alarm]:
    """The alarms, without those of unknown cause that a later one has explained."""
    explained = {(alarm.key, alarm.since) for alarm in monitor.alarms if alarm.cause}
    return [
        each for each in monitor.alarms if each.cause or (each.key, each.since) not in explained
    ]


def _more_part(n_found: int, noun: str) -> AnswerPart:
    more = count(n_found - MAX_ALARMS, noun)
    return AnswerPart("More", Message("{more}: see `json_file`.", more=more))


def _alarm_part(alarm: Alarm, subject: WatchedSubject, monitor: Monitor) -> AnswerPart:
    headline, evidence = _describe_change(alarm, subject)
    own_first = next(each.period for each in monitor.periods if each.key == alarm.key)
    if alarm.stream == "measured" and alarm.since == own_first:
        headline += ", against the agent before it"
    first_raised = next(
        each.period for each in monitor.alarms if (each.key, each.since) == (alarm.key, alarm.since)
    )
    explained = "" if first_raised == alarm.period else f", and its cause from {alarm.period}"
    text = (
        f"{headline}, from about {alarm.since}. {evidence}. "
        f"The alarm dates from {first_raised}{explained}. {REMEDIES[alarm.cause]}"
    )
    name = _subject_name(alarm, monitor, with_agent=alarm.stream != "anchors")
    return AnswerPart(
        CAUSE_TAGS[alarm.cause], _prefixed(name, text), "bad" if alarm.cause else "warn"
    )


def _incident_part(incident: Incident, subject: WatchedSubject, monitor: Monitor) -> AnswerPart:
    if incident.stream == "unscored":
        figure, units = "The share of outputs left unscored", POINTS
    else:
        figure, units = f"The judge's {_figure_name(subject)}", _change_units(subject)
    first, last = incident.first, incident.last
    text = (
        f"{figure} was about {units.magnitude(incident.change)} "
        f"{'higher' if incident.change > 0 else 'lower'} "
        f"{f'in {first}' if first == last else f'from {first} to {last}'}, and then came back. "
        "That is left out of the baseline."
    )
    return AnswerPart("INCIDENT", _prefixed(_subject_name(incident, monitor), text), "warn")


def _describe_change(alarm: Alarm, subject: WatchedSubject) -> tuple[str, str]:
    """What changed, and the evidence for it."""
    by_people = alarm.stream == "labels"
    units = POINTS if alarm.stream == "unscored" else _change_units(subject, by_people=by_people)
    size, figure = units.magnitude(alarm.change), _figure_name(subject, by_people=by_people)
    moved, move, side = (
        ("rose", "raise", "above") if alarm.change > 0 else ("fell", "lower", "below")
    )
    return {
        ("judge", "anchors"): (
            "The judge changed",
            f"It grades the same outputs differently, by enough to {move} its {figure} on this "
            f"traffic by about {size}",
        ),
        ("judge", "unscored"): (
            "The judge's failures changed",
            f"The share of outputs that it leaves unscored {moved} by about {size}",
        ),
        ("agent", "measured"): (
            "The product or its traffic changed",
            f"The {figure} {moved} by about {size}, beyond any change on the anchors",
        ),
        ("agent", "labels"): (
            "The product or its traffic changed",
            f"By people's labels too, the {figure} {moved}, by about {size}",
        ),
        ("fit", "labels"): (
            "The judge's errors changed",
            f"People's {figure} is now about {size} {side} what its verdicts imply",
        ),
        (None, "measured"): (
            f"The judge's {figure} {moved} by about {size}",
            "Nothing shows yet whether the product or the judge changed",
        ),
    }[alarm.cause, alarm.stream]


def _no_alarm_part(monitor: Monitor) -> AnswerPart:
    """That it is too early to tell, that a change is suspected, or what would have been noticed."""
    unit, ready = _period_unit(monitor), [each for each in monitor.watched if not each.is_early]
    n_periods = max(subject.n_periods for subject in monitor.watched)
    if not ready:
        text = (
            f"Too few periods to tell: there {'is' if n_periods == 1 else 'are'} "
            f"{count(n_periods, unit)}, and a baseline takes {monitor.baseline} before any alarm."
        )
        if unit == "day":
            text += Message(" If each date stands for a week or a month, give `every`.")
        return AnswerPart("TOO EARLY", text, "warn")
    for subject in ready:
        if change := subject.suspected_change:
            text = (
                f"No alarm yet, but the judge's {_figure_name(subject)} looks "
                f"{_change_units(subject).magnitude(change)} {'higher' if change > 0 else 'lower'} "
                f"from {subject.suspected_since} on. The next {unit}s will tell."
            )
            return AnswerPart("WATCH", _prefixed(_subject_name(subject, monitor), text), "warn")
    whole = [subject for subject in ready if not subject.segment]
    noisiest = max(
        whole or ready,
        key=lambda each: (not each.is_sensitive, (each.noticeable or 0) / each.judge_outcome.span),
    )
    move = (
        f"move of about {_change_units(noisiest).magnitude(noisiest.noticeable or 0)} in the "
        f"judge's {_figure_name(noisiest)} over the last {count(noisiest.within, unit)} would "
        "likely have been noticed"
    )
    if not noisiest.is_sensitive:
        name = _subject_name(noisiest, monitor)
        text = (
            f"No alarm in {count(n_periods, unit)}, but the data are too few or vary too much to "
            f"rule out a change{f' for {name}' if name else ''}."
        )
        if (noisiest.noticeable or 0) < noisiest.judge_outcome.span:
            text += f" Only a {move}."
        return AnswerPart("UNCLEAR", text, "warn")
    text = f"No lasting change is shown in {count(n_periods, unit)}. A {move}."
    if monitor.incidents or not all(subject.is_sensitive for subject in monitor.watched):
        return AnswerPart("NO ALARM", text)
    return AnswerPart("NO CHANGE", text, "good")


def _blind_spots(monitor: Monitor) -> Iterator[str]:
    """A sentence on each kind of change that these data could not have shown."""
    watched = monitor.watched

    def scope(some: Sequence[WatchedSubject]) -> str:
        names = dict.fromkeys(_subject_name(subject, monitor) for subject in some)
        return "" if len(some) == len(watched) else f" for {listing(names)}"

    early = [subject for subject in watched if subject.is_early]
    if 0 < len(early) < len(watched):
        yield f"Too few periods so far{scope(early)}."
    noisy = [each for each in watched if each.segment and not (each.is_early or each.is_sensitive)]
    if noisy:
        yield f"Only a large change would show{scope(noisy)}."

    baseline = _period_names(monitor)[: monitor.baseline]
    new = [
        f"{_subject_name(subject, monitor)}, at {_mean_units(subject).cell(first.measured)} "
        f"in {first.period}"
        for subject, (first, *_) in series_by_subject(monitor).items()
        if subject.segment and first.period not in baseline
    ]
    if new:
        yield f"A new segment is compared only with its own past: {listing(new)}."

    n_recent = N_RECENT_DAYS if monitor.every == "day" else N_RECENT_PERIODS
    recent = _period_names(monitor)[-n_recent:]
    for last in dict.fromkeys(subject.last for subject in watched):
        ended = [subject for subject in watched if subject.last == last]
        if last != recent[-1]:
            yield f"There are no verdicts{scope(ended)} after {last}."
        elif partial := [subject for subject in ended if subject.may_be_partial]:
            yield (
                f"{last} has few verdicts{scope(partial)} and may be incomplete, so its rate "
                "raises an alarm only if the missing ones could not make up for it."
            )

    last_anchors = {subject: subject.last_anchors for subject in watched}
    last_labels = {subject: subject.last_labels for subject in watched}
    for evidence, last_seen, risk in (
        ("anchors", last_anchors, ANCHORS_RISK),
        ("labels", last_labels, LABELS_RISK),
    ):
        if lacking := [subject for subject in watched if last_seen[subject] not in recent]:
            latest = max(filter(None, (last_seen[subject] for subject in lacking)), default=None)
            since = f" after {latest}" if latest else ""
            yield f"With no {evidence}{scope(lacking)}{since}, {risk}."


# Tables and charts


def _sections(series: PeriodsBySubject, monitor: Monitor) -> list[ReportSection]:
    alarmed = {alarm.key for alarm in monitor.alarms}
    alarmed |= {incident.key for incident in monitor.incidents}
    subjects = sorted(series, key=lambda subject: subject.key not in alarmed)
    charts = [_timeline(subject, series[subject], monitor) for subject in subjects[:MAX_CHARTS]]
    if left_out := [_subject_name(subject, monitor) for subject in subjects[MAX_CHARTS:]]:
        note = (
            f"{MAX_CHARTS} of {len(subjects):,} rates are charted, any with an alarm first. The "
            f"others are in the table of each period: {'; '.join(left_out)}."
        )
        charts[-1] = replace(charts[-1], note=sentences(charts[-1].note, note))
    return [
        ReportSection("", charts),
        ReportSection("Each period", [_periods_table("", series, monitor)], folded=True),
    ]


def _periods_table(title: str, series: PeriodsBySubject, monitor: Monitor) -> ReportTable:
    alarms = defaultdict(list)
    for alarm in monitor.alarms:
        alarms[alarm.key, alarm.period].append(CAUSE_TAGS[alarm.cause].lower())
    has_labels = any(subject.last_labels for subject in series)
    rows = []
    for subject, periods in series.items():
        name = _subject_name(subject, monitor)
        judge_units, people_units = _mean_units(subject), _mean_units(subject, by_people=True)
        rows += [
            {
                "which": name or ("all" if monitor.by else ""),
                _period_unit(monitor): period.period,
                "verdicts": f"{period.n:,}",
                "unscored": f"{period.n_unscored:,}" if period.n_unscored else "",
                "measured": judge_units.cell(period.measured),
                "labels": f"{period.n_labelled:,}" if has_labels else "",
                "corrected": people_units.cell(period.corrected) if has_labels else "",
                "anchors": "" if period.anchors is None else judge_units.value(period.anchors),
                "alarm": ", ".join(alarms[period.key, period.period]),
            }
            for period in periods
        ]
    corrected = (period.corrected for periods in series.values() for period in periods)
    note = sentences(CORRECTED_NOTE, undefined_note(corrected)) if has_labels else ""
    return ReportTable.from_rows(title, rows, left=("which", _period_unit(monitor)), note=note)


def _timeline(
    subject: WatchedSubject, periods: Sequence[PeriodFigures], monitor: Monitor
) -> TimelineChart:
    """One subject over time. Across two scales, the judge's figures are drawn on the people's."""
    scales = ScaleMapping.between(subject.judge_outcome, subject.outcome)

    def rescaled(value: float | None) -> float | None:
        return None if value is None else scales.apply(value)

    units, figure = _mean_units(subject, by_people=True), _figure_name(subject, by_people=True)
    title = f"{figure.capitalize()} over time"
    name = _subject_name(subject, monitor)
    return TimelineChart(
        title=f"{title}: {name}" if name else title,
        rows=[period.period for period in periods],
        lines={
            "measured": [rescaled(period.measured.value) for period in periods],
            "anchors": [rescaled(period.anchors) for period in periods],
        },
        band=("corrected", [period.corrected for period in periods]),
        marks=[
            (alarm.period, CAUSE_TAGS[alarm.cause].lower())
            for alarm in _current_alarms(monitor)
            if alarm.key == subject.key
        ],
        units=units,
        axis=f"{figure}, %" if units.suffix else figure,
        note=scales.note,
    )
