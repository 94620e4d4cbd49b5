"""The reports of `correct`."""

from judgecal.formatting import DECIMAL, PERCENT, POINTS, format_level
from judgecal.messages import count, listing
from judgecal.report import glossary as terms
from judgecal.report.audit.answer import real_gap
from judgecal.report.document import (
    AnswerPart,
    IntervalChart,
    Report,
    ReportSection,
    ReportTable,
    gap_name,
    undefined_note,
)
from judgecal.results.audit import GapHeadline
from judgecal.results.correction import BatchAgent, BatchCorrection, Correction

TERMS = terms.named("s", "f", "tilt", "measured", "unscored")
SERIES = ("measured", "corrected")
AUDIT_NEXT = "Label some of these outputs for each agent, and run:\njudgecal audit VERDICTS LABELS"


def _erase(tilt: float | None) -> str:
    return f" A tilt of {POINTS.magnitude(tilt)} would erase the gap." if tilt else ""


def correction_report(result: Correction, *, page: bool) -> Report:
    """Lay out a corrected gap or rate."""
    units = POINTS if result.of == "gap" else PERCENT
    text = (
        f"The reported {result.of} of {units.phrase(result.measured)} corrects to "
        f"{units.phrase(result.corrected)}."
    )
    if result.corrected.value is None:
        text = f"The reported {result.of} cannot be corrected: {result.corrected.reason}."
    elif result.corrected.low is None:
        text += " For an interval, give counts, as in `s='57/60'`, and `interval=(LOW, HIGH)`."
    axis = "gap, points" if result.of == "gap" else "pass rate, %"
    row = (result.of, (result.measured, result.corrected))
    chart = IntervalChart("Reported and corrected", SERIES, [row], units, axis, 0)
    brackets = f" Brackets hold {format_level(result.confidence)} intervals."
    return Report(
        title=f"Corrected {result.of}",
        about=f"s is {DECIMAL.cell(result.s)} and f is {DECIMAL.cell(result.f)}."
        + (brackets if result.corrected.low is not None else ""),
        answer=[
            AnswerPart("Answer", text),
            AnswerPart(
                "Assumes", " ".join(result.assumptions) + _erase(result.tilt_to_erase), "warn"
            ),
        ],
        next_step=AUDIT_NEXT,
        terms=TERMS,
        sections=[ReportSection("", [chart])],
        notes=[notice.message for notice in result.warnings],
    )


def _no_winner(result: BatchCorrection, unaudited: list[str]) -> str:
    names = listing(unaudited)
    refusal = f"{names} cannot be corrected"
    if result.gaps:
        refusal = f"No winner can be named for a pair with {names}"
    return (
        f"{refusal}. A judge errs differently on each agent, and the audit does not show how it "
        f"errs on {names}. Label some of those outputs, and audit again."
    )


def _batch_answer(result: BatchCorrection) -> str:
    if unaudited := [agent.agent for agent in result.agents if agent.borrowed]:
        return _no_winner(result, unaudited)
    if len(result.gaps) == 1:
        [gap] = result.gaps
        return real_gap(GapHeadline(gap.baseline, gap.candidate, gap.corrected))
    if lost := [agent for agent in result.agents if agent.corrected.value is None]:
        return f"{lost[0].agent} cannot be corrected: {lost[0].corrected.reason}."
    best = max(result.agents, key=lambda agent: agent.corrected.value or 0.0)
    highest = "the highest corrected rate" if result.gaps else "a corrected rate"
    return f"{best.agent} has {highest}: {PERCENT.phrase(best.corrected)}."


def batch_report(result: BatchCorrection, *, page: bool) -> Report:
    """Lay out a corrected batch."""
    text = _batch_answer(result)
    grids = [_agents(result), *([_gaps(result)] if result.gaps else [])]
    rows = [(agent.agent, (agent.measured, agent.corrected)) for agent in result.agents]
    chart = IntervalChart("Measured and corrected", SERIES, rows, PERCENT, "pass rate, %")
    return Report(
        title="Corrected batch",
        about=f"{count(len(result.agents), 'agent')}, graded by {result.judge}, which the audit "
        f"found {result.status}. Brackets hold {format_level(result.confidence)} intervals.",
        answer=[
            AnswerPart("Answer", text),
            AnswerPart("Assumes", " ".join(result.assumptions), "warn"),
        ],
        next_step=AUDIT_NEXT,
        terms=TERMS,
        brief=grids,
        sections=[ReportSection("", [chart, *grids])],
        notes=[notice.message for notice in result.warnings],
    )


def _whose_rates(agent: BatchAgent) -> str:
    if not agent.borrowed:
        return "its own"
    return "none" if agent.s.value is None else "borrowed"


def _agents(result: BatchCorrection) -> ReportTable:
    rows = [
        [
            agent.agent,
            _whose_rates(agent),
            f"{agent.n_judged:,}",
            f"{agent.n_unscored:,}",
            PERCENT.value(agent.measured),
            *map(DECIMAL.value, (agent.s, agent.f)),
            PERCENT.cell(agent.corrected),
        ]
        for agent in result.agents
    ]
    columns = ["agent", "s and f", "judged", "unscored", "measured", "s", "f", "corrected"]
    return ReportTable(
        "Pass rates", columns, rows, 2, undefined_note(a.corrected for a in result.agents)
    )


def _gaps(result: BatchCorrection) -> ReportTable:
    rows = [
        [gap_name(gap.baseline, gap.candidate), *map(POINTS.cell, (gap.measured, gap.corrected))]
        for gap in result.gaps
    ]
    note = undefined_note(gap.corrected for gap in result.gaps)
    return ReportTable("Gaps in points", ["gap", *SERIES], rows, 1, note)
