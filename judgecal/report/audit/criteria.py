"""The report of an audit of several criteria."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from judgecal.messages import listing
from judgecal.report import glossary as terms
from judgecal.report.audit import annotators as people
from judgecal.report.audit import answer as words
from judgecal.report.audit import causes as cause_blocks
from judgecal.report.audit import (
    charts,
    choice,
    class_words,
    classes,
    disagreements,
    product,
    product_words,
    tables,
)
from judgecal.report.audit import sections as audit_sections
from judgecal.report.audit import status as status_words
from judgecal.report.audit.status import WORST_FIRST
from judgecal.report.document import (
    AnswerPart,
    Block,
    Report,
    ReportSection,
    ReportTable,
    table_from_rows,
)
from judgecal.results.audit import Audit
from judgecal.results.judge import JudgeAudit


def of_agents(audits: Sequence[Audit], *, page: bool) -> Report:
    """The standings and a line on each criterion, and each one's charts folded."""
    rows = [
        {"criterion": str(audit.criterion)}
        | {f"{judge.judge} ": judge.status for judge in audit.judges}
        | {"really first": _first(audit)}
        for audit in audits
    ]
    overview, to_use = (
        table_from_rows("Each criterion on its own", rows, 999),
        list(_to_use(audits)),
    )
    answer = [*to_use, *_statuses(audits), *choice.by_criterion(audits)]
    return Report(
        title=f"Judge audit of {len(audits)} criteria",
        about=f"On {audits[0].criterion}: {words.about(audits[0])}",
        answer=answer,
        next_step=_one_in_full(audits[0]),
        brief=[overview],
        lead=[_standings(audits), overview],
        lead_after=1,
        sections=list(_sections(audits)) if page else (),
        notes=_notes(audits),
        terms=terms.of_audit(audits[0]),
    )


def of_one_product(audits: Sequence[Audit], *, page: bool) -> Report:
    """The agreement on each criterion, and each one's counts and figures folded."""
    counted = [(a, j, j.counts) for a in audits for j in a.judges if j.counts and j.counts.n]
    shares = [(c.agree / c.n, a, j) for a, j, c in counted if c.agree is not None]
    answer, worst = list(_to_use(audits)), audits[0]
    if shares:
        _, worst, judge = min(shares, key=lambda entry: entry[0])
        text = f"{tables.called(judge)} agrees least on {worst.criterion}: "
        answer.append(AnswerPart("Agreement", f"{text}on {tables.plain_count(judge)}."))
    statuses = Counter[str](judge.status for audit in audits for judge in audit.judges)
    tally = listing(f"{statuses[status]} {status}" for status in WORST_FIRST if statuses[status])
    answer.append(AnswerPart("Status", f"Criterion by criterion: {tally}."))
    overview = product.overview(audits)
    return Report(
        title=f"Judge audit of {len(audits)} criteria",
        about=f"On {audits[0].criterion}: {product_words.about(audits[0])}",
        answer=[*answer, *choice.by_criterion(audits)],
        next_step=_one_in_full(worst),
        brief=[overview],
        lead=[overview],
        lead_after=len(answer),
        sections=list(_product_sections(audits)) if page else (),
        notes=_notes(audits),
        terms=terms.OF_ONE_PRODUCT,
    )


def _to_use(audits: Sequence[Audit]) -> Iterator[AnswerPart]:
    """Which judge is the best choice on which criteria."""
    won: dict[str, list[str]] = {}
    for audit in audits:
        if audit.side_by_side:
            judge = audit.judge(audit.side_by_side.recommended)
            caveat = f" (though {judge.status})" * (judge.status != "trusted")
            won.setdefault(judge.judge + caveat, []).append(str(audit.criterion))
    parts = [f"{judge} on {listing(criteria)}" for judge, criteria in won.items()]
    if parts:
        yield AnswerPart("Best judge", "; ".join(parts) + ".")


def _statuses(audits: Sequence[Audit]) -> Iterator[AnswerPart]:
    """Each judge's worst status, with one criterion that shows it."""
    for name in dict.fromkeys(judge.judge for audit in audits for judge in audit.judges):
        found = [(a, j) for a in audits for j in a.judges if j.judge == name]
        audit, worst = min(found, key=lambda pair: WORST_FIRST.index(pair[1].status))
        same = sum(judge.status == worst.status for _, judge in found)
        text = f"{name} is {worst.status} on {same} of {len(found)} criteria."
        text += f" On {audit.criterion}: {status_words.status_sentence(audit, worst)}"
        yield AnswerPart(worst.status.upper(), text, status_words.TONES[worst.status])


def _standings(audits: Sequence[Audit]) -> ReportTable:
    """A row for each agent, and a column for each criterion that puts them in an order."""
    ordered = [audit for audit in audits if audit.n_labelled and not audit.categories]
    rows: dict[str, dict[str, str]] = {}
    for audit in ordered:
        for agent in (audit.agents[i] for i in tables.best_first(audit)):
            if agent.agent != audit.opponent:
                row = rows.setdefault(agent.agent, {"agent": agent.agent})
                row[f"{audit.criterion} "] = audit.outcome.style.mean_units.cell(agent.corrected)
    note = f"Best first on {ordered[0].criterion}." if ordered else ""
    return table_from_rows("The standings, corrected", list(rows.values()), note=note)


def _sections(audits: Sequence[Audit]) -> Iterator[ReportSection]:
    for position, audit in enumerate(audits):
        blocks: list[Block] = [choice.table(audit)]
        blocks += [chart for j in choice.chosen_first(audit) for chart in _two_charts(audit, j)]
        blocks += [audit_sections.rates(audit), tables.agreement(audit, audit.judges, full=False)]
        blocks.append(cause_blocks.causes(audit))
        yield ReportSection(str(audit.criterion), blocks, folded=position > 0)
    yield from disagreements.sections(audits, folded=True)


def _product_sections(audits: Sequence[Audit]) -> Iterator[ReportSection]:
    for audit in audits:
        parts = [*product.sections(audit), *people.sections(audit)]
        blocks = [*product.lead(audit), *(block for part in parts for block in part.blocks)]
        yield ReportSection(str(audit.criterion), blocks, folded=True)
    yield from disagreements.sections(audits, folded=False)


def _one_in_full(audit: Audit) -> str:
    command = f"judgecal audit VERDICTS LABELS --criterion {shlex.quote(str(audit.criterion))}"
    return f"Quote the corrected figures. For one criterion in full:\n{command}"


def _notes(audits: Sequence[Audit]) -> list[str]:
    """Each notice once, with its criteria unless it is about all."""
    about: dict[str, list[str]] = {}
    for audit in audits:
        for notice in audit.warnings:
            about.setdefault(notice.message, []).append(str(audit.criterion))
    return [
        message if len(criteria) >= len(audits) else f"On {listing(criteria)}: {message}"
        for message, criteria in about.items()
    ]


def _two_charts(audit: Audit, judge: JudgeAudit) -> list[Block]:
    """Its gaps and its figures, measured and corrected."""
    if audit.categories:
        return [classes.gap_chart(audit, judge), classes.share_chart(audit, judge)]
    return [charts.gaps(audit, judge), charts.rates(audit, judge)]


def _first(audit: Audit) -> str:
    """The best agent's corrected figure, and whether it is sure to be the best."""
    if not audit.n_labelled:
        return ""
    if audit.categories:
        return class_words.shares_of(audit.agents[0]) if len(audit.agents) == 1 else "in no order"
    agent = audit.agents[tables.best_first(audit)[0]]
    rivals = sum(rank.best == 1 for rank in audit.ranking[1:])
    text = f"{agent.agent}, {audit.outcome.style.mean_units.cell(agent.corrected)}"
    return f"{text}; {rivals} more could be" if rivals else text
