"""What a monitor found, in words."""

from collections.abc import Iterator, Sequence

from judgecal.formatting import POINTS, NumberFormat, format_level
from judgecal.messages import count, listing
from judgecal.report.document import AnswerPart
from judgecal.results.monitor import Alarm, Monitor, MonitorSubject, WatchedSubject

MOST_ALARMS = 8
LONG_AGO = {"day": 21}
"""After this many periods, and otherwise 3, labels or anchors no longer watch the present."""
TAGS = {"judge": "JUDGE", "agent": "PRODUCT", "fit": "FIT", None: "CHANGED"}
TO_DO = {
    "judge": "Pin the judge's model or audit it again, on labels from after the change.",
    "agent": "Look at what was released then, and at what users have been asking.",
    "fit": "Trust the labels, and read where the judge differs from them.",
    None: "Grade the anchors again, or label some outputs from after the change.",
}


def unit_of(monitor: Monitor) -> str:
    """What one period is called."""
    return monitor.every or "release"


def name_of(subject: MonitorSubject, monitor: Monitor, *, agent: bool = True) -> str:
    """What tells a subject from the others. One product with one judge needs no name."""
    watched = monitor.watched
    who = subject.agent + (f" against {subject.opponent}" if subject.opponent else "")
    parts = [
        who * (agent and (len({each.agent for each in watched}) > 1 or bool(subject.opponent))),
        (subject.criterion or "") * (len({each.criterion for each in watched}) > 1),
        subject.class_ or "",
        f"by {subject.judge}" * (len({each.judge for each in watched}) > 1),
    ]
    return ", ".join(filter(None, parts))


def figure_of(watched: WatchedSubject, *, judges: bool = True) -> str:
    """What a subject's mean is called."""
    outcome = watched.judge_outcome if judges else watched.outcome
    return "share" if watched.class_ else outcome.style.mean_name


def standing(monitor: Monitor) -> list[Alarm]:
    """The alarms, without those of no cause that a later one has explained."""
    explained = {(alarm.key, alarm.since) for alarm in monitor.alarms if alarm.cause}
    return [a for a in monitor.alarms if a.cause or (a.key, a.since) not in explained]


def findings(monitor: Monitor) -> Iterator[AnswerPart]:
    """What changed, or that nothing has; and what could not have been seen."""
    watched = {each.key: each for each in monitor.watched}
    changes: dict[object, AnswerPart] = {}
    for alarm in standing(monitor):
        is_shared = alarm.stream == "anchors"  # Every agent's rate rests on the same anchors.
        key = (alarm.criterion, alarm.judge, alarm.class_, alarm.since) if is_shared else alarm
        changes.setdefault(key, _change(alarm, watched[alarm.key], monitor))
    yield from list(changes.values())[-MOST_ALARMS:]
    if len(changes) > MOST_ALARMS:
        yield AnswerPart(
            "More", f"{count(len(changes) - MOST_ALARMS, 'earlier alarm')}: see --json."
        )
    if not changes:
        yield _no_change(monitor)
    for each in monitor.fingerprints[-MOST_ALARMS:]:
        on = f" for {each.criterion}" * bool(each.criterion)
        text = f"The set-up{on} changed in {each.period}, from {each.before} to {each.after}."
        yield AnswerPart("Set-up", text, "warn")
    if unseen := " ".join(_unseen(monitor)):
        yield AnswerPart("Not seen", unseen)


def _change(alarm: Alarm, watched: WatchedSubject, monitor: Monitor) -> AnswerPart:
    by_people = alarm.stream == "labels"
    outcome = watched.outcome if by_people else watched.judge_outcome
    units = POINTS if alarm.stream == "unscored" or alarm.class_ else outcome.style.gap_units
    size, figure = units.magnitude(alarm.change), figure_of(watched, judges=not by_people)
    moved, side = ("rose", "above") if alarm.change > 0 else ("fell", "below")
    verb = "raise" if alarm.change > 0 else "lower"
    lead, detail = {
        ("judge", "anchors"): (
            "The judge changed",
            f"It grades the same outputs differently, by enough to {verb} its {figure} on this "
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
            "The judge no longer errs as it did",
            f"People's {figure} is now about {size} {side} what its verdicts imply",
        ),
        (None, "measured"): (
            f"The judge's {figure} {moved} by about {size}",
            "Nothing tells yet whether the product changed or the judge",
        ),
    }[alarm.cause, alarm.stream]
    name = name_of(alarm, monitor, agent=alarm.stream != "anchors")
    first = next(a.period for a in monitor.alarms if (a.key, a.since) == (alarm.key, alarm.since))
    explained = f", and its cause from {alarm.period}" * (first != alarm.period)
    text = (
        f"{f'{name}: ' * bool(name)}{lead}, from about {alarm.since}. {detail}. "
        f"The alarm dates from {first}{explained}. {TO_DO[alarm.cause]}"
    )
    return AnswerPart(TAGS[alarm.cause], text, "bad" if alarm.cause else "warn")


def _no_change(monitor: Monitor) -> AnswerPart:
    unit, ready = unit_of(monitor), [each for each in monitor.watched if not each.is_early]
    n_periods = max(each.n_periods for each in monitor.watched)
    if not ready:
        text = (
            f"Too few periods to tell: there {'is' if n_periods == 1 else 'are'} "
            f"{count(n_periods, unit)}, and a baseline takes {monitor.baseline} before any alarm."
        )
        text += " If each date stands for a week or a month, give `every`." * (unit == "day")
        return AnswerPart("TOO EARLY", text, "warn")
    for each in (each for each in ready if each.suspected_change):
        name, change = name_of(each, monitor), each.suspected_change or 0
        text = (
            f"{f'{name}: ' * bool(name)}No alarm yet, but the judge's {figure_of(each)} looks "
            f"{_gap_units(each).magnitude(change)} {'higher' if change > 0 else 'lower'} from "
            f"{each.suspected_since} on. The next {unit}s will tell."
        )
        return AnswerPart("WATCH", text, "warn")
    least_sure = max(ready, key=lambda each: (each.noticeable or 0) / each.judge_outcome.span)
    units = _gap_units(least_sure)
    text = (
        f"Nothing is shown to have changed in {count(n_periods, unit)}. A move of about "
        f"{units.magnitude(least_sure.noticeable or 0)} in the judge's {figure_of(least_sure)} over the "
        f"last {count(least_sure.within, unit)} would likely have been noticed."
    )
    return AnswerPart("NO CHANGE", text, "good")


def _gap_units(watched: WatchedSubject) -> NumberFormat:
    return POINTS if watched.class_ else watched.judge_outcome.style.gap_units


def _unseen(monitor: Monitor) -> Iterator[str]:
    early = [each for each in monitor.watched if each.is_early]
    if 0 < len(early) < len(monitor.watched):
        yield f"Too few periods so far{_for(early, monitor)}."
    recent = _recent(monitor)
    for last in dict.fromkeys(each.last for each in monitor.watched):
        ended = [each for each in monitor.watched if each.last == last]
        if last != recent[-1]:
            yield f"There are no verdicts{_for(ended, monitor)} after {last}."
        elif partial := [each for each in ended if each.may_be_partial]:
            yield (
                f"{last} has few verdicts{_for(partial, monitor)} and may be incomplete, so its "
                "rate raises no alarm yet."
            )
    blind = {
        "anchors": "a change in the judge can pass for one in the product",
        "labels": "a judge that stops seeing failures goes unnoticed",
    }
    for what, risk in blind.items():
        seen = {each: getattr(each, f"last_{what}") for each in monitor.watched}
        lacking = [each for each, period in seen.items() if period not in recent]
        since = max((period for each in lacking if (period := seen[each])), default=None)
        if lacking:
            when = f" after {since}" * bool(since)
            yield f"With no {what}{_for(lacking, monitor)}{when}, {risk}."


def _recent(monitor: Monitor) -> list[str]:
    return names_of_periods(monitor)[-LONG_AGO.get(unit_of(monitor), 3) :]


def names_of_periods(monitor: Monitor) -> list[str]:
    """Those with traffic, in order."""
    return list(dict.fromkeys(period.period for period in monitor.periods))


def _for(some: Sequence[WatchedSubject], monitor: Monitor) -> str:
    names = dict.fromkeys(name_of(each, monitor) for each in some)
    return "" if len(some) == len(monitor.watched) else f" for {listing(names)}"


def about(monitor: Monitor) -> str:
    """The periods, and what is promised of false alarms."""
    names, unit = names_of_periods(monitor), unit_of(monitor)
    return (
        f"{count(len(names), unit)}, from {names[0]} to {names[-1]}. The chance of a false alarm "
        f"is at most {format_level(1 - monitor.confidence)} in {count(monitor.horizon, unit)}. Brackets "
        f"hold {format_level(monitor.confidence)} intervals."
    )
