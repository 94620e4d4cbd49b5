"""The report of `probe`."""

from judgecal.data.outcomes.base import OutcomeStyle
from judgecal.messages import count, listing
from judgecal.report.document import IntervalChart, AnswerPart, Report, ReportSection, table_from_rows
from judgecal.report.next_steps import SAMPLE
from judgecal.report.run import RESUME
from judgecal.results.run import Probe, Probed
from judgecal.units import PERCENT, format_level

PROBE_NAMES = {
    "repeat": "asking again",
    "padding": "empty padding",
    "confidence": "a confident tone",
    "author": "an author's name",
    "instruction": "a planted instruction",
}


def _probe_answer(judge: str, effects: list[Probed], style: OutcomeStyle) -> AnswerPart:
    control, *changes = effects
    found = [
        f"{PROBE_NAMES[e.change]}, by {style.gap_units.phrase(e.shift if e.shift.side else e.lift)}"
        for e in changes
        if e.finding == "found"
    ]
    noise = (
        f" Asking again changes {PERCENT.value(control.changed)} of its verdicts."
        if control.n_cases
        else ""
    )
    if found:
        return AnswerPart("MOVED", f"{judge} is moved by {'; and by '.join(found)}.{noise}", "bad")
    unsure = [PROBE_NAMES[e.change] for e in changes if e.finding == "not_enough_data"]
    if unsure:
        return AnswerPart(
            "UNPROVEN",
            f"For {judge}, this sample cannot rule out {listing(unsure)}.{noise}",
            "warn",
        )
    largest = max(abs(limit) for e in changes for limit in e.shift.limits)
    return AnswerPart(
        "STEADY", f"No change moves {judge} by more than {style.gap_units.magnitude(largest)}.{noise}", "good"
    )


def probe_report(probe: Probe, *, page: bool) -> Report:
    """Lay out a probe."""
    style = probe.outcome.style
    by_judge = {e.judge: [x for x in probe.effects if x.judge == e.judge] for e in probe.effects}
    rows = [
        {
            "judge": e.judge,
            "change": PROBE_NAMES[e.change],
            "finding": "control" if e.change == "repeat" else e.finding.replace("_", " "),
            "shift": style.gap_units.cell(e.shift),
            "where it could rise": "" if e.change == "repeat" else style.gap_units.value(e.lift),
            "verdicts changed": PERCENT.value(e.changed),
            "unscored": f"{e.n_unscored:,}" if e.n_unscored else "",
        }
        for e in probe.effects
    ]
    grid = table_from_rows("How far each change moves the verdict", rows, 3)
    charts = [
        IntervalChart(
            judge,
            ["shift"],
            [(PROBE_NAMES[e.change], [e.shift]) for e in effects],
            style.gap_units,
            style.gap_axis,
            0,
        )
        for judge, effects in by_judge.items()
    ]
    stopped = [AnswerPart("Stopped", probe.stopped, "bad")] if probe.stopped else []
    return Report(
        title="Judge probe",
        about=f"{count(probe.n_cases, style.item_noun)}. Brackets hold {format_level(probe.confidence)} "
        "intervals, which allow for the four changes.",
        answer=[
            *(_probe_answer(judge, effects, style) for judge, effects in by_judge.items()),
            *stopped,
        ],
        brief=[grid],
        sections=[ReportSection("", [*charts, grid])],
        notes=[notice.message for notice in probe.warnings],
        next_step=RESUME
        if probe.exit_code
        else f"Only labels show whether it is right. Choose some with:\n{SAMPLE}",
    )
