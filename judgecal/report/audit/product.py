"""The report of an audit of one product: does the judge agree with people, and where not?"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from judgecal.formatting import DECIMAL, PERCENT, WHOLE_PERCENT, NumberFormat
from judgecal.report import glossary as terms
from judgecal.report.audit import advice as audit_advice
from judgecal.report.audit import annotators as people
from judgecal.report.audit import causes as cause_blocks
from judgecal.report.audit import choice, classes, disagreements, product_words
from judgecal.report.audit import tables as audit_tables
from judgecal.report.document import (
    Block,
    IntervalChart,
    Report,
    ReportSection,
    ReportTable,
    excerpt,
    table_from_rows,
    undefined_note,
)
from judgecal.results.audit import Audit
from judgecal.results.judge import JudgeAudit, UnweightedMetrics
from judgecal.stats.intervals import Estimate

FIRST_FEW = 5
MOST_IN_BRIEF = 12
MOST_SIDE_BY_SIDE = 6


def is_of_one_product(audit: Audit) -> bool:
    """Whether there is nothing to compare. A result of release 0.1.0 lacks the plain counts."""
    return len(audit.agents) == 1 and audit.outcome.n_outputs == 1 and bool(audit.judges[0].counts)


def product_report(audit: Audit, *, page: bool) -> Report:
    """Lay it out. The page's sections are left out unless `page` asks for them."""
    answer = list(product_words.answer(audit))
    return Report(
        title="Judge audit" + (f" of {audit.criterion}" if audit.criterion else ""),
        about=product_words.about(audit),
        answer=answer,
        next_step=audit_advice.next_step(audit),
        brief=list(_brief(audit)),
        lead=lead(audit) if page else (),
        lead_after=max(sum(each.tag in ("Agreement", "Errors") for each in answer), 1),
        sections=_page(audit) if page else (),
        notes=[notice.message for notice in audit.warnings],
        terms=terms.OF_ONE_PRODUCT,
    )


def _brief(audit: Audit) -> Iterator[ReportTable]:
    alone = len(audit.judges) == 1
    if not audit.n_labelled:
        yield _measured(audit)
        return
    if alone and len(audit.categories) <= MOST_IN_BRIEF:
        yield counts(audit.judges[0])
    yield figures(audit) if alone else _each_judge(audit)
    if alone and 0 < len(audit.categories) <= MOST_IN_BRIEF:
        yield _each_class(audit.judges[0])
    yield choice.changed_outputs(audit, page=False)
    yield people.second_look(audit, page=False)
    yield cause_blocks.causes(audit)
    yield cause_blocks.slices(audit)
    if alone:
        yield _first_disagreements(audit, audit.judges[0])


def lead(audit: Audit) -> list[ReportTable]:
    """What the page opens on: the counts and the figures of the judge to use."""
    judge = choice.chosen_first(audit)[0]
    return _tables(audit, judge) + ([_each_judge(audit)] if len(audit.judges) > 1 else [])


def sections(audit: Audit) -> Iterator[ReportSection]:
    """The rest on the judge to use, and then each other judge's counts and figures."""
    several = len(audit.judges) > 1
    for position, judge in enumerate(choice.chosen_first(audit)):
        blocks: list[Block] = [*_tables(audit, judge)] if position else []
        blocks += [_chart(audit, judge), *([_each_class(judge)] if audit.categories else [])]
        yield ReportSection(judge.judge if several else "", blocks, folded=position > 0)
    yield from choice.sections(audit)
    yield ReportSection("", [cause_blocks.causes(audit), cause_blocks.slices(audit)])


def _page(audit: Audit) -> list[ReportSection]:
    listed = disagreements.sections([audit], folded=False)
    return [*sections(audit), *people.sections(audit), *listed]


def _tables(audit: Audit, judge: JudgeAudit) -> list[ReportTable]:
    whose = f": {judge.judge}" * (len(audit.judges) > 1)
    grids = [counts(judge), figures(audit, judge)]
    narrow = len(grids[0].columns) <= MOST_SIDE_BY_SIDE
    return [replace(grid, title=grid.title + whose, narrow=narrow) for grid in grids]


def _each_judge(audit: Audit) -> ReportTable:
    return choice.table(audit) if audit.side_by_side else overview([audit])


def _chart(audit: Audit, judge: JudgeAudit) -> IntervalChart:
    if audit.categories:
        return classes.share_chart(audit, judge)
    [product], style = judge.agents, audit.outcome.style
    rows = [("the judge alone", [product.measured])] * (not audit.judge_kind)
    rows += [("corrected", [audit.agents[0].corrected])] * bool(audit.n_labelled)
    return IntervalChart(
        style.mean_name.capitalize(), [style.mean_name], rows, style.mean_units, style.mean_axis
    )


def _measured(audit: Audit) -> ReportTable:
    if audit.categories:
        return classes.shares(audit, audit_tables.MAX_JUDGE_COLUMNS)
    style = audit.judge_outcome.style
    rows = [
        [judge.judge, style.mean_units.cell(judge.agents[0].measured)] for judge in audit.judges
    ]
    return ReportTable("What the judge gives, unchecked", ["judge", style.mean_name], rows)


def counts(judge: JudgeAudit) -> ReportTable:
    """The labels counted by verdict."""
    table = (judge.plain and judge.plain.table) or {}
    verdicts = [f"judge: {verdict}" for verdict in next(iter(table.values()), ())]
    rows = [[label, *(f"{n:,}" for n in row.values())] for label, row in table.items()]
    return ReportTable("Counts", ["label", *verdicts], rows)


def _named(audit: Audit, plain: UnweightedMetrics) -> dict[str, tuple[Estimate, NumberFormat]]:
    """The figures that this outcome has, under the names that people know."""
    points = audit.outcome.style.gap_units
    named = {
        "exact agreement" if plain.mean_difference else "agreement": (plain.agreement, PERCENT),
        "within one": (plain.within_one, PERCENT),
        "TPR": (plain.tpr, PERCENT),
        "TNR": (plain.tnr, PERCENT),
        "precision": (plain.precision, PERCENT),
        "F1": (plain.f1, DECIMAL),
        "mean difference": (plain.mean_difference, points),
        "mean absolute difference": (plain.mean_absolute_difference, points.unsigned),
        "Pearson": (plain.pearson, DECIMAL),
        "Spearman": (plain.spearman, DECIMAL),
        audit.outcome.style.kappa_name: (plain.kappa, DECIMAL),
    }
    return {name: (estimate, units) for name, (estimate, units) in named.items() if estimate}


def figures(audit: Audit, judge: JudgeAudit | None = None) -> ReportTable:
    """One judge's plain figures, with their intervals."""
    plain = (judge or audit.judges[0]).plain
    named = _named(audit, plain) if plain else {}
    rows = [[name, units.cell(estimate)] for name, (estimate, units) in named.items()]
    notes = ["TPR: good outputs that it passes. TNR: failures that it catches."] * ("TPR" in named)
    notes += ["Kappa has quadratic weights."] * ("weighted kappa" in named)
    notes += [undefined_note(estimate for estimate, _ in named.values())]
    note = " ".join(filter(None, [*notes, *audit_tables.among_people(audit)]))
    return ReportTable("On the labelled outputs", ["figure", "value"], rows, note=note)


def overview(audits: Sequence[Audit]) -> ReportTable:
    """A row for each criterion and judge."""
    several_criteria, several_judges = len(audits) > 1, any(len(a.judges) > 1 for a in audits)
    rows = []
    for audit in audits:
        for judge in audit.judges:
            row = {"criterion": str(audit.criterion)} if several_criteria else {}
            row |= {"judge": judge.judge} if several_judges else {}
            row |= {"status": judge.status, "agrees on": audit_tables.plain_count(judge)}
            row |= _main_figures(audit, judge.plain)
            if several_criteria and not audit.categories and audit.n_labelled:
                row["corrected"] = audit.outcome.style.mean_units.cell(audit.agents[0].corrected)
            rows.append(row)
    title = "Each criterion on its own" if several_criteria else "On the labelled outputs"
    note = "constant: what always giving the commonest label would score."
    return table_from_rows(title, rows, 1 + several_criteria + several_judges, note)


def _main_figures(audit: Audit, plain: UnweightedMetrics | None) -> dict[str, str]:
    cells = dict.fromkeys(("constant", "TPR", "TNR", "±1", "kappa", "Spearman"), "")
    if plain and audit.judge_kind:
        cells["Spearman"] = DECIMAL.value(plain.spearman)
    elif plain:
        shares = {"TPR": plain.tpr, "TNR": plain.tnr, "±1": plain.within_one}
        cells |= {name: WHOLE_PERCENT.value(share) for name, share in shares.items() if share}
        cells["constant"] = WHOLE_PERCENT.value(plain.commonest_share)
        cells["kappa"] = DECIMAL.value(plain.kappa)
    return cells


def _each_class(judge: JudgeAudit) -> ReportTable:
    table = (judge.plain and judge.plain.table) or {}

    def share(hits: int, total: int) -> str:
        return f"{hits:,} of {total:,}, {PERCENT.value(hits / total)}" if total else ""

    rows = [
        [
            name,
            share(row[name], sum(row.values())),
            share(row[name], sum(r[name] for r in table.values())),
        ]
        for name, row in table.items()
    ]
    note = "Recall: of those that people give the class. Precision: of those that the judge does."
    note += " For TPR and TNR, give the two as pass and fail with `value`." * (len(rows) == 2)
    return ReportTable("Each class", ["class", "recall", "precision"], rows, note=note)


def _first_disagreements(audit: Audit, judge: JudgeAudit) -> ReportTable:
    rows = [
        {
            "which": excerpt(d.task),
            "judge": d.verdict_text,
            "label": d.label_text,
            "its reason" if d.explanation else "text": excerpt(
                d.explanation or d.output or d.prompt
            ),
        }
        for d in judge.disagreements[:FIRST_FEW]
    ]
    which = f": {len(rows)} of {judge.n_disagreements:,}" * (judge.n_disagreements > len(rows))
    note = "--disagreements FILE writes them all, with every column of your file."
    return table_from_rows(f"Disagreements{which}", rows, 4, note)
