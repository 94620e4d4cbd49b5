"""The reports of `correct`: one reported figure, or a batch of verdicts."""

from judgecal.data.verdicts import CALIBRATED_JUDGE
from judgecal.formatting import DECIMAL, PERCENT, POINTS
from judgecal.messages import Message, count, listing
from judgecal.report import glossary
from judgecal.report.document import AnswerPart, IntervalChart, Report, ReportSection, ReportTable
from judgecal.report.next_steps import AUDIT, NextStep
from judgecal.report.phrases import (
    MEASURED_AND_CORRECTED,
    describe_gap,
    gap_name,
    intervals_note,
    sentences,
    undefined_note,
)
from judgecal.results.correction import BatchAgent, BatchCorrection, Correction

TERMS = glossary.definitions("s", "f", "tilt", "measured", "unscored")
NEXT_STEP = NextStep("Label some of these outputs for each agent, and run:", [AUDIT])


def correction_report(result: Correction, *, page: bool) -> Report:
    """Lay out a corrected gap or rate."""
    units, axis = (POINTS, "gap, points") if result.of == "gap" else (PERCENT, "pass rate, %")
    has_interval = result.corrected.low is not None
    answer = (
        f"The reported {result.of} of {units.phrase(result.measured)} corrects to "
        f"{units.phrase(result.corrected)}."
    )
    if result.corrected.value is None:
        answer = f"The reported {result.of} cannot be corrected: {result.corrected.reason}."
    elif not has_interval:
        answer += Message(
            " For an interval, give counts, as in `s='57/60'`, and `interval=(LOW, HIGH)`."
        )
    assumptions = list(result.assumptions)
    if result.tilt_to_erase:
        tilt = POINTS.magnitude(result.tilt_to_erase)
        assumptions.append(f"A tilt of {tilt} would erase the gap.")
    rows = [(result.of, (result.measured, result.corrected))]
    chart = IntervalChart(
        "Reported and corrected", MEASURED_AND_CORRECTED, rows, units, axis, reference=0
    )
    return Report(
        title=f"Corrected {result.of}",
        about=sentences(
            f"s is {DECIMAL.cell(result.s)} and f is {DECIMAL.cell(result.f)}.",
            intervals_note(result.confidence) if has_interval else "",
        ),
        answer=[
            AnswerPart("Answer", answer),
            AnswerPart("Assumes", sentences(*assumptions), "warn"),
        ],
        next_step=NEXT_STEP,
        warnings=result.warnings,
        sections=[ReportSection("", [chart])],
        terms=TERMS,
    )


def batch_report(result: BatchCorrection, *, page: bool) -> Report:
    """Lay out a batch that an earlier audit corrects."""
    tables = [_agents_table(result), _gaps_table(result)]
    rows = [(agent.agent, (agent.measured, agent.corrected)) for agent in result.agents]
    chart = IntervalChart(
        "Measured and corrected",
        MEASURED_AND_CORRECTED,
        rows,
        PERCENT,
        result.outcome.style.mean_axis,
    )
    judge = f"{result.judge}, which the audit found {result.status}"
    if result.status == CALIBRATED_JUDGE:
        judge = "the calibrated judge, whose s and f are cross-validated"
    return Report(
        title="Corrected batch",
        about=f"{count(len(result.agents), 'agent')}, graded by {judge}. "
        f"{intervals_note(result.confidence)}",
        answer=[
            AnswerPart("Answer", _batch_answer(result)),
            AnswerPart("Assumes", sentences(*result.assumptions), "warn"),
        ],
        next_step=NEXT_STEP,
        warnings=result.warnings,
        tables=tables,
        sections=[ReportSection("", [chart, *tables])],
        terms=glossary.for_direction(TERMS, result.direction),
    )


def _batch_answer(result: BatchCorrection) -> str:
    if unaudited := listing(agent.agent for agent in result.agents if agent.borrowed):
        refusal = f"{unaudited} cannot be corrected"
        if result.gaps:
            refusal = f"No winner can be named for a pair with {unaudited}"
        return (
            f"{refusal}. A judge errs differently on each agent, and the audit does not show how "
            f"it errs on {unaudited}. Label some of those outputs, and audit again."
        )
    if len(result.gaps) == 1:
        [gap] = result.gaps
        return describe_gap(gap.baseline, gap.candidate, gap.corrected, result.outcome)
    for agent in result.agents:
        if agent.corrected.value is None:
            return f"{agent.agent} cannot be corrected: {agent.corrected.reason}."
    best = max(result.agents, key=lambda agent: agent.corrected.value or 0.0)
    figure = result.outcome.style.mean_name
    rate = f"the highest corrected {figure}" if result.gaps else f"a corrected {figure}"
    return f"{best.agent} has {rate}: {PERCENT.phrase(best.corrected)}."


def _agents_table(result: BatchCorrection) -> ReportTable:
    rows = [
        {
            "agent": agent.agent,
            "s and f": _error_rates_source(agent),
            "judged": f"{agent.n_judged:,}",
            "unscored": f"{agent.n_unscored:,}",
            "measured": PERCENT.value(agent.measured),
            "s": DECIMAL.value(agent.s),
            "f": DECIMAL.value(agent.f),
            "corrected": PERCENT.cell(agent.corrected),
        }
        for agent in result.agents
    ]
    note = undefined_note(agent.corrected for agent in result.agents)
    return ReportTable.from_rows(
        result.outcome.style.mean_plural.capitalize(), rows, left=2, note=note
    )


def _error_rates_source(agent: BatchAgent) -> str:
    if not agent.borrowed:
        return "its own"
    return "none" if agent.s.value is None else "borrowed"  # Only release 0.1.0 borrowed any.


def _gaps_table(result: BatchCorrection) -> ReportTable:
    rows = [
        {
            "gap": gap_name(gap.baseline, gap.candidate),
            "measured": POINTS.cell(gap.measured),
            "corrected": POINTS.cell(gap.corrected),
        }
        for gap in result.gaps
    ]
    note = undefined_note(gap.corrected for gap in result.gaps)
    return ReportTable.from_rows("Gaps in points", rows, note=note)
