"""An audit's charts."""

from operator import attrgetter

from judgecal.formatting import DECIMAL, PERCENT
from judgecal.report.audit.tables import best_first
from judgecal.report.document import IntervalChart, StackedBarChart, gap_name
from judgecal.report.scales import scale_mapping
from judgecal.results.audit import Audit
from judgecal.results.judge import GapAudit, JudgeAudit

MAX_PAIRS = 6
BIASES = {
    "tilt": (
        "real gap, shrunk",
        "Tilt is the gap that it would show between two equally good agents.",
    ),
    "excess": ("the labels' gap", "Excess is what the judge adds to the labels' gap."),
}


def rates(audit: Audit, judge: JudgeAudit) -> IntervalChart:
    """What the judge measured, beside the audit's corrected figure."""
    style = audit.outcome.style
    factor, shift, note = scale_mapping(audit.judge_outcome, audit.outcome)
    rows = [
        (agent.agent, (judge.agents[i].measured.scaled(factor, shift), agent.corrected))
        for i in best_first(audit)
        if (agent := audit.agents[i]).agent != audit.opponent
    ]
    title = f"Each agent: by {judge.judge}, and corrected"
    return IntervalChart(
        title, ("measured", "corrected"), rows, style.mean_units, style.mean_axis, note=note
    )


def errors(audit: Audit, judge: JudgeAudit) -> IntervalChart:
    """s and f for each agent or, where they are no rates, the slope."""
    agents = [judge.agents[i] for i in best_first(audit) if judge.agents[i].n_labelled]
    style, note = audit.outcome.style, "A fair judge's markers line up from one agent to the next."
    if audit.judge_kind or not style.s_and_f_names:
        slopes = [(agent.agent, [agent.s_minus_f]) for agent in agents]
        title = "How much of a real difference it shows"
        return IntervalChart(title, ["slope"], slopes, DECIMAL, "slope, 1 is all", 0, note)
    rows = [(agent.agent, (agent.f, agent.s)) for agent in agents]
    series = (f"{style.s_and_f_names[1]} (f)", f"{style.s_and_f_names[0]} (s)")
    return IntervalChart(
        f"How often it {style.rate_phrase}", series, rows, PERCENT, "by the judge, %", note=note
    )


def _notable(audit: Audit, judge: JudgeAudit) -> tuple[list[GapAudit], str]:
    """The pairs with a shown favour or else the largest bias, and a note if there are more."""
    bias = attrgetter(audit.outcome.style.bias_measure)
    gaps = sorted(judge.gaps, key=lambda gap: (not gap.favours, -abs(bias(gap).value or 0)))
    note = f"The {MAX_PAIRS} most biased of {len(gaps)} pairs." if len(gaps) > MAX_PAIRS else ""
    return gaps[:MAX_PAIRS], note


def _as_a_lead(gap: GapAudit) -> tuple[str, int]:
    """The gap's name and sign, turned so that the judge's winner comes first."""
    if (gap.measured.value or 0) < 0:
        return gap_name(gap.candidate, gap.baseline), -1
    return gap_name(gap.baseline, gap.candidate), 1


def gaps(audit: Audit, judge: JudgeAudit) -> IntervalChart:
    """The judge's gaps, beside the corrected ones."""
    (notable, note), style = _notable(audit, judge), audit.outcome.style
    factor, _, scales = scale_mapping(audit.judge_outcome, audit.outcome)
    corrected = {(gap.baseline, gap.candidate): gap.corrected for gap in audit.gaps}
    rows = []
    for gap in notable:
        name, sign = _as_a_lead(gap)
        real = corrected[gap.baseline, gap.candidate]
        rows.append((name, (gap.measured.scaled(sign * factor), real.scaled(sign))))
    title, note = f"Each gap: by {judge.judge}, and corrected", f"{note} {scales}".strip()
    return IntervalChart(
        title, ("measured", "corrected"), rows, style.gap_units, style.gap_axis, 0, note
    )


def split(audit: Audit, judge: JudgeAudit) -> StackedBarChart:
    """Each measured gap as the real difference plus the judge's own contribution."""
    (notable, note), style = _notable(audit, judge), audit.judge_outcome.style
    measure, rows = audit.outcome.style.bias_measure, []
    for gap in notable:
        bias = getattr(gap, measure).value
        if gap.measured.value is not None and bias is not None:
            name, sign = _as_a_lead(gap)
            rows.append((name, sign * (gap.measured.value - bias), sign * bias))
    real, meaning = BIASES[measure]
    title, note = "What its gaps are made of", f"{meaning} {note}"
    return StackedBarChart(
        title, (real, measure), "measured", rows, style.gap_units, style.gap_axis, note
    )
