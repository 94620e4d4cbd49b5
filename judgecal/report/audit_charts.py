"""An audit's charts."""

from judgecal.analysis.audit_result import Audit, GapAudit, JudgeAudit
from judgecal.report.audit_tables import best_first, pair_name
from judgecal.report.document import Dots, Stack
from judgecal.report.units import PERCENT, POINTS

MAX_PAIRS = 6


def rates(audit: Audit, judge: JudgeAudit) -> Dots:
    """What the judge measured, beside the corrected figure."""
    agents = [judge.agents[i] for i, _ in best_first(audit)]
    rows = [(agent.agent, (agent.measured, agent.corrected)) for agent in agents]
    title = "Each agent: the judge's figure and the real one"
    return Dots(title, ("measured", "corrected"), rows, PERCENT, "pass rate, %")


def errors(audit: Audit, judge: JudgeAudit) -> Dots:
    """s and f for each agent."""
    agents = [judge.agents[i] for i, _ in best_first(audit)]
    return Dots(
        "How often it passes bad and good outputs",
        ("bad outputs (f)", "good outputs (s)"),
        [(agent.agent, (agent.f, agent.s)) for agent in agents if agent.n_labelled],
        PERCENT,
        "passed by the judge, %",
        note="A fair judge's markers line up from one agent to the next.",
    )


def _notable(judge: JudgeAudit) -> tuple[list[GapAudit], str]:
    """The pairs with a shown favour or else the largest tilt, and a note if there are more."""
    gaps = sorted(judge.gaps, key=lambda gap: (not gap.favours, -abs(gap.tilt.value or 0)))
    note = f"The {MAX_PAIRS} most tilted of {len(gaps)} pairs." if len(gaps) > MAX_PAIRS else ""
    return gaps[:MAX_PAIRS], note


def _as_a_lead(gap: GapAudit) -> tuple[str, int]:
    """The gap's name and sign, turned so that the judge's winner comes first."""
    if (gap.measured.value or 0) < 0:
        return pair_name(gap.candidate, gap.baseline), -1
    return pair_name(gap.baseline, gap.candidate), 1


def gaps(judge: JudgeAudit) -> Dots:
    """The judge's gaps, beside the corrected ones."""
    notable, note = _notable(judge)
    rows = []
    for gap in notable:
        name, sign = _as_a_lead(gap)
        rows.append((name, (gap.measured.scaled(sign), gap.corrected.scaled(sign))))
    title = "Each gap: the judge's figure and the real one"
    return Dots(title, ("measured", "corrected"), rows, POINTS, "gap, points", 0, note)


def split(judge: JudgeAudit) -> Stack:
    """Each measured gap as the real difference, as the judge shrinks it, plus the tilt."""
    notable, note = _notable(judge)
    rows = []
    for gap in notable:
        if gap.measured.value is not None and gap.tilt.value is not None:
            name, sign = _as_a_lead(gap)
            rows.append((name, sign * (gap.measured.value - gap.tilt.value), sign * gap.tilt.value))
    return Stack(
        "What its gaps are made of",
        ("real gap × (s − f)", "tilt"),
        "measured",
        rows,
        POINTS,
        "gap, points",
        f"Tilt is the gap that it would show between two equally good agents. {note}",
    )
