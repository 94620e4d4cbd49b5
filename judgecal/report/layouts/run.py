"""The reports of the commands that call a judge: `run`, its dry run, and `probe`."""

from collections.abc import Sequence
from pathlib import Path

from judgecal.formatting import PERCENT, UNDEFINED, NumberFormat, format_dollars
from judgecal.messages import Message, count, listing
from judgecal.report.document import (
    AnswerPart,
    IntervalChart,
    Report,
    ReportSection,
    ReportTable,
)
from judgecal.report.next_steps import SAMPLE, FileRole, NextStep, SuggestedCommand
from judgecal.report.phrases import intervals_note, sentences
from judgecal.results.run import DryRun, GradedCounts, Probe, ProbeEffect, RunSummary

MAX_VERDICT_ROWS = 30
RESUME = "Run it again. It asks only for what has no verdict yet."
PARSE_AGAIN = Message(
    "See the column raw_reply. With another `parse`, `value` or `scale`, the stored replies are "
    "read again at no cost. `ask_again` pays for new ones where there is no verdict."
)
CONTROL = "repeat"
PROBE_NAMES = {
    CONTROL: "asking again",
    "padding": "empty padding",
    "confidence": "a confident tone",
    "author": "an author's name",
    "instruction": "a planted instruction",
}

# A dry run


def dry_run_report(plan: DryRun, *, page: bool) -> Report:
    """Lay out the calls that a run would make, and their cost."""
    calls = f"This would make {count(plan.calls, 'call')}"
    answer: str = calls + Message(
        ". For a cost, give a model that is not listed its `price=(IN, OUT)`."
    )
    if all(judge.typical_cost is not None for judge in plan.judges):
        typical = format_dollars(sum(judge.typical_cost or 0 for judge in plan.judges))
        worst = format_dollars(sum(judge.worst_cost or 0 for judge in plan.judges))
        answer = f"{calls}, for about {typical}, or more if the model thinks; at most {worst}."
    rows = [
        {
            "judge": judge.judge,
            "family": judge.family or "unknown",
            "calls": f"{judge.calls:,}",
            "typical cost": format_dollars(judge.typical_cost),
            "at most": format_dollars(judge.worst_cost),
        }
        for judge in plan.judges
    ]
    return Report(
        title="Dry run",
        about="No call was made.",
        answer=[AnswerPart("Answer", answer)],
        next_step=NextStep(Message("Run it again without `dry_run`. `max_cost` sets a ceiling.")),
        warnings=plan.warnings,
        tables=[ReportTable.from_rows("Calls", rows, left=2)],
        excerpt=("The first prompt", plan.prompt),
    )


# A run


def run_report(run: RunSummary, *, page: bool) -> Report:
    """Lay out how a run went."""
    next_step = NextStep("Choose outputs for people to label, to check the judge:", [SAMPLE])
    if run.calibrated:
        files = FileRole.CALIBRATION, FileRole.VERDICTS
        next_step = NextStep(
            "Route these verdicts before any audit. In a cascade the last judge grades only the "
            "hard outputs, so its own figures are not those of the whole:",
            [SuggestedCommand("route", files, {"-o": "routed.csv"})],
        )
    if run.exit_code:
        next_step = NextStep(_how_to_finish(run))
    return Report(
        title="Run",
        about=Message(
            "{calls}{cost}. Replies are kept in {store}.",
            calls=count(run.calls, "new call"),
            cost="" if run.cost is None else f" for {format_dollars(run.cost)}",
            store=Path(run.store),
        ),
        answer=[_run_outcome(run), *_stopped(run.stopped)],
        next_step=next_step,
        warnings=run.warnings,
        tables=[_verdicts_table(run)],
    )


def _run_outcome(run: RunSummary) -> AnswerPart:
    n_judged = sum(row.n_judged for row in run.graded)
    text = Message(
        "{verdicts} {are} in {place}.",
        verdicts=count(n_judged, "verdict"),
        are="is" if n_judged == 1 else "are",
        place=Path(run.output) if run.output else "the store; no table was written",
    )
    if not run.exit_code:
        return AnswerPart("Done", text, "good")
    if any(run.unscored.values()):
        reasons = listing(f"{n:,} {why.replace('_', ' ')}" for why, n in run.unscored.items())
        text += f" Unscored: {reasons}."
        if not run.stopped:
            text += Message(" For example, {example}.", example=run.example)
    return AnswerPart("INCOMPLETE", text, "bad")


def _stopped(reason: str | None) -> list[AnswerPart]:
    return [AnswerPart("Stopped", reason, "bad")] if reason else []


def _verdicts_table(run: RunSummary) -> ReportTable:
    """The counts for each judge and agent. Those with unscored rows come first."""
    shown = sorted(run.graded, key=lambda row: not row.n_unscored)[:MAX_VERDICT_ROWS]
    has_passes = any(row.passes is not None for row in shown)
    counted = "said yes" if any(row.subject for row in shown) else "passed"
    if run.of_parts:
        counted = "items met (penalties too)"
    rows = [
        {
            "criterion": row.criterion or "",
            "judge": row.judge,
            "agent": row.agent,
            "judged": f"{row.n_judged:,}",
            "unscored": f"{row.n_unscored:,}",
            f"{counted}, uncorrected": _passes_cell(row) if has_passes else "",
        }
        for row in shown
    ]
    n_more = len(run.graded) - len(shown)
    note = f"And {n_more:,} more." if n_more else ""
    return ReportTable.from_rows("Verdicts", rows, left=("criterion", "judge", "agent"), note=note)


def _passes_cell(row: GradedCounts) -> str:
    if row.passes is None or not row.n_judged:
        return UNDEFINED
    return f"{row.passes:,} of {row.n_judged:,} ({PERCENT.value(row.passes / row.n_judged)})"


def _how_to_finish(run: RunSummary) -> str:
    if run.unscored.keys() == {"not_shown"}:
        return "The column unscored says what to change for each row."
    if run.unversioned:
        return (
            f"See the columns unscored and raw_reply. A new run calls {listing(run.unversioned)} "
            "again for every row, unless the function has a version, as in function.version = 1."
        )
    if run.unread:
        has_missing_replies = "error" in run.unscored or "not_asked" in run.unscored
        return sentences(RESUME if has_missing_replies else "", PARSE_AGAIN)
    if "truncated" in run.unscored:
        return sentences(RESUME, Message("If replies were truncated, raise `max_tokens`."))
    return RESUME


# A probe


def probe_report(probe: Probe, *, page: bool) -> Report:
    """Lay out how far each irrelevant change moves each judge."""
    style = probe.outcome.style
    by_judge: dict[str, list[ProbeEffect]] = {}
    for effect in probe.effects:
        by_judge.setdefault(effect.judge, []).append(effect)
    findings = [_probe_part(judge, each, style.gap_units) for judge, each in by_judge.items()]
    table = _effects_table(probe.effects, style.gap_units)
    charts = [
        IntervalChart(
            judge,
            ["shift"],
            [(PROBE_NAMES[effect.change], [effect.shift]) for effect in effects],
            style.gap_units,
            style.gap_axis,
            reference=0,
        )
        for judge, effects in by_judge.items()
    ]
    next_step = NextStep("Only labels show whether it is right. Choose some with:", [SAMPLE])
    return Report(
        title="Judge probe",
        about=f"{count(probe.n_cases, style.item_noun)}. "
        + intervals_note(probe.confidence, "intervals, which allow for the four changes"),
        answer=[*findings, *_stopped(probe.stopped)],
        next_step=NextStep(RESUME) if probe.exit_code else next_step,
        warnings=probe.warnings,
        tables=[table],
        sections=[ReportSection("", [*charts, table])],
    )


def _probe_part(judge: str, effects: Sequence[ProbeEffect], units: NumberFormat) -> AnswerPart:
    control, *changes = effects
    noise = ""
    if control.n_cases:
        noise = f" Asking again changes {PERCENT.value(control.changed)} of its verdicts."
    found = []
    for each in changes:
        if each.finding == "found":
            effect = each.shift if each.shift.side else each.lift
            found.append(f"{PROBE_NAMES[each.change]}, by {units.phrase(effect)}")
    if found:
        return AnswerPart("MOVED", f"{judge} is moved by {'; and by '.join(found)}.{noise}", "bad")
    if unsure := [
        PROBE_NAMES[each.change] for each in changes if each.finding == "not_enough_data"
    ]:
        text = f"For {judge}, this sample cannot rule out {listing(unsure)}.{noise}"
        return AnswerPart("UNPROVEN", text, "warn")
    largest = max(abs(limit) for each in changes for limit in each.shift.limits)
    text = f"No change moves {judge} by more than {units.magnitude(largest)}.{noise}"
    return AnswerPart("STEADY", text, "good")


def _effects_table(effects: Sequence[ProbeEffect], units: NumberFormat) -> ReportTable:
    rows = [
        {
            "judge": each.judge,
            "change": PROBE_NAMES[each.change],
            "finding": "control" if each.change == CONTROL else each.finding.replace("_", " "),
            "shift": units.cell(each.shift),
            "where it could rise": "" if each.change == CONTROL else units.value(each.lift),
            "verdicts changed": PERCENT.value(each.changed),
            "unscored": f"{each.n_unscored:,}" if each.n_unscored else "",
        }
        for each in effects
    ]
    return ReportTable.from_rows("How far each change moves the verdict", rows, left=3)
