"""An audit's charts."""

from judgecal.analysis.audit_result import Audit, GapAudit, JudgeAudit
from judgecal.analysis.units import PERCENT, PLAIN
from judgecal.report.audit_tables import best_first
from judgecal.report.audit_words import style
from judgecal.report.document import Dots, Stack, pair_name

MAX_PAIRS = 6


def rates(audit: Audit, judge: JudgeAudit) -> Dots:
    """What the judge measured, beside the corrected figure."""
    agents, units = [judge.agents[i] for i in best_first(audit)], style(audit)
    rows = [(agent.agent, (agent.measured, agent.corrected)) for agent in agents]
    title = f"Each agent: {judge.judge}'s figure and the real one"
    return Dots(title, ("measured", "corrected"), rows, units.level, units.level_axis)


def errors(audit: Audit, judge: JudgeAudit) -> Dots:
    """s and f for each agent, or for scores the slope."""
    agents = [judge.agents[i] for i in best_first(audit) if judge.agents[i].n_labelled]
    note = "A fair judge's markers line up from one agent to the next."
    if audit.scale:
        slopes = [(agent.agent, [agent.s_minus_f]) for agent in agents]
        return Dots(
            "How much of a real difference it shows",
            ["slope"],
            slopes,
            PLAIN,
            "slope, 1 is all",
            0,
            note,
        )
    rows = [(agent.agent, (agent.f, agent.s)) for agent in agents]
    if audit.kind == "pairwise":
        series = ("really lost (f)", "really won (s)")
        return Dots(
            "How often it gives an agent the win",
            series,
            rows,
            PERCENT,
            "wins by the judge, %",
            note=note,
        )
    series = ("bad outputs (f)", "good outputs (s)")
    return Dots(
        "How often it passes bad and good outputs",
        series,
        rows,
        PERCENT,
        "passed by the judge, %",
        note=note,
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


def gaps(audit: Audit, judge: JudgeAudit) -> Dots:
    """The judge's gaps, beside the corrected ones."""
    notable, note = _notable(judge)
    rows = []
    for gap in notable:
        name, sign = _as_a_lead(gap)
        rows.append((name, (gap.measured.scaled(sign), gap.corrected.scaled(sign))))
    title = f"Each gap: {judge.judge}'s figure and the real one"
    return Dots(
        title, ("measured", "corrected"), rows, style(audit).gap, style(audit).gap_axis, 0, note
    )


def split(audit: Audit, judge: JudgeAudit) -> Stack:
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
        style(audit).gap,
        style(audit).gap_axis,
        f"Tilt is the gap that it would show between two equally good agents. {note}",
    )
