"""The parts of an audit's report that summarise several criteria.

Each function takes the audits of all the criteria. With only one, there is nothing to summarise.
"""

from collections import Counter
from collections.abc import Sequence

from judgecal.formatting import PERCENT
from judgecal.messages import Message, Notice, listing
from judgecal.report.audit import judges, status
from judgecal.report.audit.common import (
    agent_rows,
    agreement_count,
    best_first,
    is_single_product,
    judge_subject,
)
from judgecal.report.direction import phrases_for
from judgecal.report.document import ALL_COLUMNS, AnswerPart, ReportTable, user_column
from judgecal.report.next_steps import AUDIT, NextStep
from judgecal.report.phrases import sentences
from judgecal.results.audit import Audit
from judgecal.results.judge import JudgeAudit

MAX_CHOICES = 6

# The answer


def lowest_agreement(audits: Sequence[Audit]) -> list[AnswerPart]:
    """For one product, the criterion on which a judge agrees least."""
    lowest = _lowest_agreement(audits)
    if not lowest:
        return []
    audit, judge = lowest
    agreed = agreement_count(judge.counts)
    text = f"{judge_subject(judge)} agrees least on {audit.criterion}: on {agreed}."
    return [AnswerPart("Agreement", text)]


def _lowest_agreement(audits: Sequence[Audit]) -> tuple[Audit, JudgeAudit] | None:
    if len(audits) == 1 or not all(map(is_single_product, audits)):
        return None
    shares = [
        (judge.counts.agree / judge.counts.n, audit, judge)
        for audit in audits
        for judge in audit.judges
        if judge.counts and judge.counts.n and judge.counts.agree is not None
    ]
    return min(shares, key=lambda entry: entry[0])[1:] if shares else None


def best_judges(audits: Sequence[Audit]) -> list[AnswerPart]:
    """Which judge is the best choice on which criteria."""
    criteria_won: dict[str, list[str]] = {}
    for audit in audits:
        if audit.side_by_side:
            judge = audit.judge(audit.side_by_side.recommended)
            caveat = "" if judge.status == "trusted" else f" (though {judge.status})"
            criteria_won.setdefault(judge.judge + caveat, []).append(str(audit.criterion))
    if len(audits) == 1 or not criteria_won:
        return []
    text = "; ".join(f"{judge} on {listing(won)}" for judge, won in criteria_won.items())
    return [AnswerPart("Best judge", f"{text}.")]


def statuses(audits: Sequence[Audit]) -> list[AnswerPart]:
    """For each judge, how often it has each status, and the account of its worst."""
    if len(audits) == 1:
        return []
    by_judge: dict[str, list[tuple[Audit, JudgeAudit]]] = {}
    for audit in audits:
        for judge in audit.judges:
            by_judge.setdefault(judge.judge, []).append((audit, judge))
    return [_worst_status(audited) for audited in by_judge.values()]


def _worst_status(audited: Sequence[tuple[Audit, JudgeAudit]]) -> AnswerPart:
    audit, worst = min(audited, key=lambda entry: status.WORST_FIRST.index(entry[1].status))
    counts = Counter[str](judge.status for _, judge in audited)
    tally = [f"{name} on {counts[name]}" for name in status.WORST_FIRST if counts[name]]
    tally[0] += f" of {len(audited)} criteria"
    text = Message(
        "{judge} is {tally}. On {criterion}: {account}",
        judge=judge_subject(worst),
        tally=listing(tally),
        criterion=audit.criterion,
        account=status.describe_status(audit, worst),
    )
    joint = status.quotes_joint_interval(audit, worst)
    return AnswerPart(worst.status.upper(), text, status.TONES[worst.status], joint)


def choices(audits: Sequence[Audit]) -> list[AnswerPart]:
    """The recommendation, and what changed, on each of the first criteria."""
    if len(audits) == 1:
        return []
    return [
        AnswerPart("Choice", sentences(f"On {audit.criterion}:", *(part.text for part in parts)))
        for audit in audits[:MAX_CHOICES]
        if (parts := judges.choice_parts(audit))
    ]


def next_step(audits: Sequence[Audit]) -> NextStep | None:
    """To read one criterion in full: the one with the lowest agreement, or else the first."""
    if len(audits) == 1:
        return None
    lowest = _lowest_agreement(audits)
    criterion = (lowest[0] if lowest else audits[0]).criterion
    command = AUDIT.with_options({"--criterion": str(criterion)})
    return NextStep("Quote the corrected figures. For one criterion in full:", [command])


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


def status_table(audits: Sequence[Audit]) -> ReportTable | None:
    """For several agents, each criterion's statuses and its best agent."""
    if len(audits) == 1 or all(map(is_single_product, audits)):
        return None
    rows = [
        {
            "criterion": str(audit.criterion),
            **{user_column(judge.judge): judge.status for judge in audit.judges},
            "really first": _best_agent(audit),
        }
        for audit in audits
    ]
    return ReportTable.from_rows("Each criterion on its own", rows, left=ALL_COLUMNS)


def _best_agent(audit: Audit) -> str:
    """The best agent's corrected figure, and how many others could be the best."""
    if not audit.n_labelled:
        return ""
    if audit.categories and len(audit.agents) > 1:
        return "in no order"
    agent = audit.agents[best_first(audit)[0]]
    if audit.categories:
        return listing(f"{each.class_} {PERCENT.value(each.corrected)}" for each in agent.classes)
    text = f"{agent.agent}, {audit.outcome.style.mean_units.cell(agent.corrected)}"
    if not audit.direction.is_known:
        return f"not known; highest is {text}"
    n_rivals = sum(rank.best == 1 for rank in audit.ranking[1:])
    return f"{text}; {n_rivals} more could be" if n_rivals else text


def standings_table(audits: Sequence[Audit]) -> ReportTable | None:
    """For several agents, a row for each, and a column for each criterion that ranks them."""
    ranked = [audit for audit in audits if audit.n_labelled and not audit.categories]
    if len(audits) == 1 or not ranked or all(map(is_single_product, audits)):
        return None
    rows: dict[str, dict[str, str]] = {}
    for audit in ranked:
        column, units = user_column(str(audit.criterion)), audit.outcome.style.mean_units
        for each in agent_rows(audit):
            rows.setdefault(each.agent, {"agent": each.agent})[column] = units.cell(each.corrected)
    note = f"{phrases_for(ranked[0]).best.capitalize()} first on {ranked[0].criterion}."
    return ReportTable.from_rows("The standings, corrected", list(rows.values()), note=note)
