"""The sections of the page of an audit of several agents."""

from collections.abc import Iterator

from judgecal.report.audit import annotators as people
from judgecal.report.audit import causes as cause_blocks
from judgecal.report.audit import charts, choice, classes, disagreements, tables
from judgecal.report.audit import gaps as gap_tables
from judgecal.report.audit.status import WORST_FIRST
from judgecal.report.document import Block, ReportSection, ReportTable
from judgecal.results.audit import Audit
from judgecal.results.judge import JudgeAudit

PAGE_JUDGE_COLUMNS = 8


def sections(audit: Audit) -> Iterator[ReportSection]:
    """The judges side by side, the one to use, and then all else, folded."""
    judges = _in_order(audit)
    yield ReportSection("", [choice.table(audit)])
    for position, judge in enumerate(judges):
        yield ReportSection(
            f"{judge.judge}: {judge.status}", _charts(audit, judge), folded=position > 0
        )
    yield from choice.sections(audit)
    if audit.slices:
        yield ReportSection(
            f"By {audit.sliced_by}", list(cause_blocks.slice_blocks(audit)), folded=True
        )
    ranked = [cause_blocks.ranks(audit)] if len(audit.ranking) > 2 and audit.n_labelled else []
    title = "Each class's share" if audit.categories else "The agents, ranked"
    yield ReportSection(title, [*ranked, rates(audit)], folded=True)
    if len(judges) > 1:
        yield ReportSection(
            "Causes of bias, judge by judge", [cause_blocks.causes(audit)], folded=True
        )
    for judge in judges:
        yield ReportSection(f"Every figure for {judge.judge}", _figures(audit, judge), folded=True)
    yield from disagreements.sections([audit], folded=True)
    yield from people.sections(audit)


def _in_order(audit: Audit) -> list[JudgeAudit]:
    """The judge to use comes first. Where none was chosen, the gravest finding does."""
    if audit.side_by_side:
        return choice.chosen_first(audit)
    return sorted(audit.judges, key=lambda judge: WORST_FIRST.index(judge.status))


def rates(audit: Audit) -> ReportTable:
    """The corrected figures, beside those of as many judges as a page has room for."""
    return (classes.shares if audit.categories else tables.rates)(audit, PAGE_JUDGE_COLUMNS)


def _charts(audit: Audit, judge: JudgeAudit) -> list[Block]:
    if audit.categories:
        return list(classes.blocks(audit, judge))
    blocks: list[Block] = [charts.gaps(audit, judge), charts.split(audit, judge)]
    blocks += [charts.rates(audit, judge), charts.errors(audit, judge)]
    return [*blocks, *cause_blocks.cause_charts(audit, judge)]


def _figures(audit: Audit, judge: JudgeAudit) -> list[ReportTable]:
    agreement = tables.agreement(audit, [judge], full=True)
    if audit.categories:
        return [agreement, classes.errors(audit, [judge]), classes.gaps(audit, [judge], full=True)]
    figures = [agreement, tables.counts(audit, judge), gap_tables.gaps(audit, [judge], full=True)]
    return [*figures, gap_tables.head_to_head(audit, judge), cause_blocks.cause_table(audit, judge)]
