"""An audit's report."""

from collections.abc import Iterator
from dataclasses import replace

from judgecal.report import glossary as terms
from judgecal.report.audit import advice as audit_advice
from judgecal.report.audit import answer as words
from judgecal.report.audit import causes as cause_blocks
from judgecal.report.audit import choice, classes, criteria, naming, product, tables
from judgecal.report.audit import gaps as gap_tables
from judgecal.report.audit import sections as audit_sections
from judgecal.report.document import Report, ReportTable
from judgecal.results.audit import Audit, CriteriaAudit

MAX_BRIEF_ROWS = 6


def audit_report(audit: Audit, *, page: bool) -> Report:
    """Lay out an audit. The page's sections are left out unless `page` asks for them."""
    lay_out = product.product_report if product.is_of_one_product(audit) else _of_agents
    return naming.with_joint_explained(lay_out(audit, page=page))


def criteria_report(result: CriteriaAudit, *, page: bool) -> Report:
    """Lay out the audits of several criteria."""
    is_of_one = all(map(product.is_of_one_product, result.criteria))
    lay_out = criteria.of_one_product if is_of_one else criteria.of_agents
    return naming.with_joint_explained(lay_out(result.criteria, page=page))


def _of_agents(audit: Audit, *, page: bool) -> Report:
    answer = list(words.answer(audit))
    standings = classes.standings if audit.categories else tables.standings
    on_a_judge = (
        i for i, each in enumerate(answer) if each.tag == "Choice" or each.tone != "plain"
    )
    return Report(
        title="Judge audit" + (f" of {audit.criterion}" if audit.criterion else ""),
        about=words.about(audit),
        answer=answer,
        next_step=audit_advice.next_step(audit),
        brief=[
            choice.table(audit),
            *(classes.brief(audit) if audit.categories else _brief(audit)),
            choice.changed_outputs(audit, page=False),
        ],
        lead=[standings(audit)] if len(audit.agents) > 2 and audit.n_labelled else (),
        lead_after=next(on_a_judge) + 1,
        sections=list(audit_sections.sections(audit)) if page else (),
        notes=[notice.message for notice in audit.warnings],
        terms=terms.of_audit(audit),
    )


def _brief(audit: Audit) -> Iterator[ReportTable]:
    rates, n = tables.rates(audit), len(audit.judges)
    few_gaps = n * len(audit.gaps) <= MAX_BRIEF_ROWS
    if not few_gaps:
        more = "For every gap, see the page (--html FILE)."
        rates = replace(rates, note=f"{rates.note} {more}".strip())
    yield rates
    if audit.n_labelled and n * len(audit.agents) <= MAX_BRIEF_ROWS:
        yield tables.agreement(audit, audit.judges, full=False)
    if few_gaps:
        yield gap_tables.gaps(audit, audit.judges, full=False)
    if n * len(audit.gaps) == 1:
        yield gap_tables.head_to_head(audit, audit.judges[0])
    yield cause_blocks.causes(audit)
    yield cause_blocks.slices(audit)
