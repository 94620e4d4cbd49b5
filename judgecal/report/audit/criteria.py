"""The parts of an audit's report that summarise several criteria.

Each function takes the audits of all the criteria.
"""

from collections import Counter
from collections.abc import Sequence

from judgecal.messages import Message, Notice, listing
from judgecal.report.audit import advice, judges, status
from judgecal.report.audit.common import (
    agent_rows,
    is_single_product,
    judge_name,
    recommended_first,
)
from judgecal.report.direction import phrases_for
from judgecal.report.document import ALL_COLUMNS, AnswerPart, ReportTable, user_column
from judgecal.report.next_steps import AUDIT, NextStep
from judgecal.report.phrases import sentences
from judgecal.results.audit import Audit
from judgecal.results.judge import JudgeAudit

MAX_CHOICES = 6

# The answer


def best_judges(audits: Sequence[Audit]) -> list[AnswerPart]:
    """Which judge is the best choice on which criteria."""
    criteria_won: dict[str, list[str]] = {}
    for audit in audits:
        if audit.side_by_side:
            judge = audit.judge(audit.side_by_side.recommended)
            caveat = "" if judge.status == "trusted" else f" (though {judge.status})"
            criteria_won.setdefault(judge.judge + caveat, []).append(str(audit.criterion))
    if not criteria_won:
        return []
    text = "; ".join(f"{judge} on {listing(won)}" for judge, won in criteria_won.items())
    return [AnswerPart("Choice", f"Nearest to the labels: {text}.")]


def statuses(audits: Sequence[Audit]) -> list[AnswerPart]:
    """For each judge, how often it has each status, and the reasons for its worst."""
    by_judge: dict[str, list[tuple[Audit, JudgeAudit]]] = {}
    for audit in audits:
        for judge in audit.judges:
            by_judge.setdefault(judge.judge, []).append((audit, judge))
    return [_worst_status(audited) for audited in by_judge.values()]


def _severity(entry: tuple[Audit, JudgeAudit]) -> tuple[int, bool, float]:
    """Sorts a judge's criteria from the one on which it is least to be relied on."""
    _, judge = entry
    chance = judge.outlook.chance if judge.outlook else 0.5
    return status.WORST_FIRST.index(judge.status), judge.only_rate_off, chance


def _worst_status(audited: Sequence[tuple[Audit, JudgeAudit]]) -> AnswerPart:
    audit, worst = min(audited, key=_severity)
    counts = Counter[str](judge.status for _, judge in audited)
    found = [name for name in status.WORST_FIRST if counts[name]]
    tally = [f"{name} on {counts[name]}" for name in found]
    tally[0] += f" of {len(audited)} criteria"
    if len(found) > 1:
        tally[-1] = f"{found[-1]} on the other {counts[found[-1]]}"
    verdict = status.reliance_advice(audit, worst)
    trusted = [str(each.criterion) for each, judge in audited if judge.status == "trusted"]
    if 0 < len(trusted) < len(audited):
        verdict = f"Rely on {judge_name(worst)} only for {listing(trusted, MAX_CHOICES)}."
    text = Message(
        "{verdict} It is {tally}. Its worst is {criterion}. {reasons}",
        verdict=verdict,
        tally=listing(tally),
        criterion=audit.criterion,
        reasons=status.describe_reasons(audit, worst),
    )
    joint = status.quotes_joint_interval(audit, worst)
    return AnswerPart(worst.status.upper(), text, status.TONES[worst.status], joint)


def choices(audits: Sequence[Audit]) -> list[AnswerPart]:
    """The recommendation, and what changed, on each of the first criteria."""
    return [
        AnswerPart("Choice", sentences(f"On {audit.criterion}:", *(part.text for part in parts)))
        for audit in audits[:MAX_CHOICES]
        if (parts := judges.choice_parts(audit))
    ]


def next_step(audits: Sequence[Audit]) -> NextStep:
    """To read in full the criterion on which the best judge does worst, if there are labels."""
    labelled = [(audit, recommended_first(audit)[0]) for audit in audits if audit.n_labelled]
    if not labelled:
        return advice.next_step(audits[0])
    worst, _ = min(labelled, key=_severity)
    command = AUDIT.with_options({"--criterion": str(worst.criterion)})
    text = f"Quote the corrected figures. To see what to do about {worst.criterion}:"
    return NextStep(text, [command])


def merged_warnings(audits: Sequence[Audit]) -> list[Notice]:
    """Each warning once. One that is not about all the criteria names those that it is about."""
    concerned: dict[Notice, list[str]] = {}
    for audit in audits:
        for notice in audit.warnings:
            concerned.setdefault(notice, []).append(str(audit.criterion))
    return [
        notice
        if len(criteria) >= len(audits)
        else Notice(notice.code, sentences(f"On {listing(criteria)}:", notice.message))
        for notice, criteria in concerned.items()
    ]


# Tables


def status_table(audits: Sequence[Audit]) -> ReportTable:
    """Each criterion's statuses, and its corrected figure beside that of its best judge."""
    rows = [
        {
            "criterion": str(audit.criterion),
            **{_status_column(audit, judge): judge.status for judge in audit.judges},
            **_figure_cells(audit),
        }
        for audit in audits
    ]
    has_choice = any(len(audit.judges) > 1 for audit in audits)
    note = sentences(
        "The figures are the highest agent's." if audits[0].gaps else "",
        "Measured: by the judge nearest to the labels." if has_choice else "",
    )
    return ReportTable.from_rows("Each criterion", rows, left=ALL_COLUMNS, note=note)


def _status_column(audit: Audit, judge: JudgeAudit) -> str:
    return user_column(judge.judge) if len(audit.judges) > 1 else "status"


def _figure_cells(audit: Audit) -> dict[str, str]:
    """The figure of the agent that comes first or, for one product's categories, its top class."""
    rows, leader = agent_rows(audit), ""
    if audit.categories and audit.gaps:
        return {"highest": "in no order"}
    row = max(rows, key=lambda each: each.corrected.value or 0) if audit.categories else rows[0]
    if audit.gaps and not audit.n_labelled:
        return {}
    if audit.gaps:
        n_rivals = sum(rank.best == 1 for rank in audit.ranking[1:])
        leader = f"{row.agent}, or {n_rivals} more" if n_rivals else row.agent
    measured = row.by_judge[recommended_first(audit)[0].judge].measured
    corrected = audit.outcome.style.mean_units.cell(row.corrected) if audit.n_labelled else ""
    return {
        "highest": leader or row.class_,
        "corrected": corrected,
        "measured": audit.judge_outcome.style.mean_units.value(measured),
    }


def standings_table(audits: Sequence[Audit]) -> ReportTable | None:
    """For several agents, a row for each, and a column for each criterion that ranks them."""
    ranked = [audit for audit in audits if audit.n_labelled and not audit.categories]
    if not ranked or all(map(is_single_product, audits)):
        return None
    rows: dict[str, dict[str, str]] = {}
    for audit in ranked:
        column, units = user_column(str(audit.criterion)), audit.outcome.style.mean_units
        for each in agent_rows(audit):
            rows.setdefault(each.agent, {"agent": each.agent})[column] = units.cell(each.corrected)
    note = f"{phrases_for(ranked[0]).best.capitalize()} first on {ranked[0].criterion}."
    return ReportTable.from_rows("The standings, corrected", list(rows.values()), note=note)
