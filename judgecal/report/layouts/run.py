"""The reports of `run`."""

from judgecal.data.outcomes.base import OutcomeStyle
from judgecal.formatting import PERCENT, format_dollars, format_level
from judgecal.messages import count, listing
from judgecal.report.document import (
    AnswerPart,
    IntervalChart,
    Report,
    ReportSection,
    ReportTable,
    table_from_rows,
)
from judgecal.report.next_steps import SAMPLE
from judgecal.results.run import DryRun, Graded, Probe, Probed, RunSummary

# merged from report.run: The reports of `run`.

RESUME = "Run the same command again. It asks only for what has no verdict yet."
READ_AGAIN = (
    "See the column raw_reply. With another `parse`, `value` or `scale`, the stored replies are "
    "read again at no cost. `ask_again` pays for new ones where there is no verdict."
)
MAX_ROWS = 30


def dry_run_report(plan: DryRun, *, page: bool) -> Report:
    """Lay out what a run would do."""
    text = f"This would make {count(plan.calls, 'call')}"
    priced = [judge for judge in plan.judges if judge.typical_cost is not None]
    if len(priced) == len(plan.judges):
        typical = format_dollars(sum(judge.typical_cost or 0 for judge in priced))
        worst = format_dollars(sum(judge.worst_cost or 0 for judge in priced))
        text += f", for about {typical}, or more if the model thinks; at most {worst}."
    else:
        text += ". For a cost, give a model that is not listed its `price=(IN, OUT)`."
    rows = [
        [
            j.judge,
            j.family or "unknown",
            f"{j.calls:,}",
            *map(format_dollars, (j.typical_cost, j.worst_cost)),
        ]
        for j in plan.judges
    ]
    return Report(
        title="Dry run",
        about="No call was made.",
        answer=[AnswerPart("Answer", text)],
        brief=[
            ReportTable("Calls", ["judge", "family", "calls", "typical cost", "at most"], rows, 2)
        ],
        excerpt=("The first prompt", plan.prompt),
        notes=[notice.message for notice in plan.warnings],
        next_step="Run the same judgecal command without `dry_run`. `max_cost` sets a ceiling.",
    )


def _passes(row: Graded) -> str:
    if row.passes is None or not row.n_judged:
        return "n/a"
    return f"{row.passes:,} of {row.n_judged:,} ({PERCENT.value(row.passes / row.n_judged)})"


def _verdicts_table(graded: tuple[Graded, ...]) -> ReportTable:
    shown = sorted(graded, key=lambda row: not row.n_unscored)[:MAX_ROWS]
    names = {"judge": [row.judge for row in shown], "agent": [row.agent for row in shown]}
    if shown[0].criterion:
        names = {"criterion": [str(row.criterion) for row in shown], **names}
    columns = names | {
        "judged": [f"{row.n_judged:,}" for row in shown],
        "unscored": [f"{row.n_unscored:,}" for row in shown],
    }
    if any(row.passes is not None for row in shown):
        columns["passed, uncorrected"] = list(map(_passes, shown))
    more = f"And {len(graded) - MAX_ROWS:,} more." if len(graded) > MAX_ROWS else ""
    rows = [list(cells) for cells in zip(*columns.values(), strict=True)]
    return ReportTable("Verdicts", list(columns), rows, len(names), more)


def _how_to_go_on(run: RunSummary) -> str:
    if run.unversioned:
        return (
            f"See the columns unscored and raw_reply. A new run calls {listing(run.unversioned)} "
            "again for every row, unless the function has a version, as in function.version = 1."
        )
    if run.unread:
        again = f"{RESUME} " if run.unscored.keys() & {"error", "not_asked"} else ""
        return again + READ_AGAIN
    longer = " If replies were truncated, raise `max_tokens`."
    return RESUME + longer * ("truncated" in run.unscored)


def run_report(run: RunSummary, *, page: bool) -> Report:
    """Lay out how a run went."""
    judged, lost = sum(row.n_judged for row in run.graded), sum(run.unscored.values())
    where = " is in " if judged == 1 else " are in "
    where += run.output or "the store; no table was written"
    answer = [AnswerPart("Done", f"{count(judged, 'verdict')}{where}.", "good")]
    if run.exit_code:
        reasons = listing(f"{n:,} {why.replace('_', ' ')}" for why, n in run.unscored.items())
        text = f"{count(judged, 'verdict')}{where}."
        if lost:
            text += f" Unscored: {reasons}" + (
                "." if run.stopped else f". For example, {run.example}."
            )
        answer = [AnswerPart("INCOMPLETE", text, "bad")]
    if run.stopped:
        answer.append(AnswerPart("Stopped", run.stopped, "bad"))
    spent = "" if run.cost is None else f" for {format_dollars(run.cost)}"
    check = f"Choose outputs for people to label, to check the judge:\n{SAMPLE}"
    return Report(
        title="Run",
        about=f"{count(run.calls, 'new call')}{spent}. Replies are kept in {run.store}.",
        answer=answer,
        brief=[_verdicts_table(run.graded)],
        notes=[notice.message for notice in run.warnings],
        next_step=_how_to_go_on(run) if run.exit_code else check,
    )


# merged from report.probe: The report of `probe`.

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
        "STEADY",
        f"No change moves {judge} by more than {style.gap_units.magnitude(largest)}.{noise}",
        "good",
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
