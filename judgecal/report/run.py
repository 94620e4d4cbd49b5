"""The reports of `run`."""

from judgecal.messages import count, listing
from judgecal.report.document import AnswerPart, ReportTable, Report
from judgecal.report.next_steps import SAMPLE
from judgecal.results.run import DryRun, Graded, RunSummary
from judgecal.units import PERCENT, format_dollars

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
        brief=[ReportTable("Calls", ["judge", "family", "calls", "typical cost", "at most"], rows, 2)],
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
