"""The one layout of an audit's report: its answer, its tables and its sections, in order.

The same lists serve one product or many agents, any outcome, and one criterion or several. Each
entry decides for itself whether it applies, and is `None` or empty if it does not. To add a part,
write its function in the module of its topic and list it here.
"""

from collections.abc import Iterable, Sequence

from judgecal.messages import count
from judgecal.report import glossary
from judgecal.report.audit import (
    advice,
    agreement,
    annotators,
    causes,
    criteria,
    disagreements,
    estimates,
    judges,
    parts,
    segments,
    status,
)
from judgecal.report.audit.common import (
    is_single_product,
    item_noun,
    judge_name,
    judge_subject,
    recommended_first,
)
from judgecal.report.direction import phrases_for
from judgecal.report.document import (
    AnswerPart,
    Block,
    Report,
    ReportSection,
    ReportTable,
    Term,
    applicable,
)
from judgecal.report.looks import look_note
from judgecal.report.phrases import intervals_note, sentences, versions_note
from judgecal.results.audit import Audit, CriteriaAudit
from judgecal.results.history import judge_fingerprints
from judgecal.results.judge import JudgeAudit

LABEL_SOURCES = {"people": "labels", "model": "model-made labels", "simulated": "simulated labels"}
ROLLUPS = {
    "share": "an output's score is its points met over its positive points",
    "all": "an output passes if every positive part is met and no penalty is",
}
LABEL_DRAWS = {
    "random": "assumed drawn at random",
    "by-verdict": "assumed drawn at random within {judge}'s verdicts",
    "by-label": "assumed drawn at random within passes and within fails",
    "unclear": "not taken as a random sample",
}


def audit_report(result: Audit | CriteriaAudit, *, page: bool) -> Report:
    """Lay out an audit. One criterion is reported in full, and several are summarised."""
    audits = result.criteria if isinstance(result, CriteriaAudit) else (result,)

    if isinstance(result, Audit):
        summary, details = _answer(result)
        lead_tables = [
            estimates.standings_table(result, brief=not page),
            None if page else segments.segments_table(result),
        ]
        tables = [agreement.overview_table(audits), *_brief_tables(result)]
        sections = _sections(result) if page else []
    else:
        summary = [*criteria.statuses(audits), *criteria.best_judges(audits)]
        details = criteria.choices(audits)
        lead_tables = [
            criteria.status_table(audits),
            criteria.standings_table(audits) if page else None,
        ]
        tables = [criteria.status_table(audits), agreement.overview_table(audits)]
        sections = _criterion_sections(audits) if page else []
    if page:
        sections += disagreements.sections(audits)

    versions = versions_note(judge_fingerprints(result))
    return Report(
        title=_title(audits),
        about=sentences(_about(audits), look_note(audits[0].look), versions),
        answer=[*summary, *details],
        next_step=advice.next_step(result)
        if isinstance(result, Audit)
        else criteria.next_step(audits),
        warnings=criteria.merged_warnings(audits),
        tables=applicable(tables),
        lead_tables=applicable(lead_tables),
        n_lead_parts=len(summary),
        sections=sections,
        terms=glossary.for_direction(_terms(audits), audits[0].direction),
    )


def _answer(audit: Audit) -> tuple[list[AnswerPart], list[AnswerPart]]:
    """The parts of the summary, and the further ones. Any that warns is in the summary."""
    summary = [
        *status.status_parts(audit),
        estimates.gap_part(audit),
        estimates.estimate_part(audit),
        estimates.unseen_part(audit),
        agreement.agreement_part(audit),
        parts.parts_part(audit),
        *judges.choice_parts(audit),
    ]
    further = applicable(
        [
            *status.further_parts(audit),
            annotators.people_part(audit),
            segments.segments_part(audit),
            estimates.method_part(audit),
        ]
    )
    warns = [part for part in further if part.tone in ("bad", "warn")]
    return [*applicable(summary), *warns], [part for part in further if part not in warns]


def _brief_tables(audit: Audit) -> list[ReportTable | None]:
    """The terminal's details. With `brief`, a table that would not fit a screen is left out."""
    first = audit.judges[0]
    return [
        judges.comparison_table(audit),
        estimates.rates_table(audit, brief=True),
        estimates.unchecked_table(audit),
        agreement.by_agent_table(audit, audit.judges, brief=True),
        agreement.confusion_table(audit, first, brief=True),
        agreement.metrics_table(audit, first, brief=True),
        agreement.class_metrics_table(audit, first, brief=True),
        agreement.class_errors_table(audit, audit.judges, brief=True),
        estimates.gaps_table(audit, audit.judges, brief=True),
        estimates.head_to_head_table(audit, first, brief=True),
        judges.changes_table(audit, brief=True),
        annotators.second_look_table(audit, brief=True),
        causes.summary_table(audit),
        segments.worst_segments_table(audit),
        segments.segments_table(audit),
        disagreements.first_few_table(audit),
    ]


def _sections(audit: Audit) -> list[ReportSection]:
    """The page below the answer. A report on several agents is long, so it folds more."""
    ordered, is_long = status.judges_in_page_order(audit), not is_single_product(audit)
    return [
        _section("", [judges.comparison_table(audit), agreement.overview_table([audit])]),
        *(
            ReportSection(
                judge_subject(judge),
                applicable(_judge_blocks(audit, judge)),
                folded=position > 0,
                status=judge.status,
            )
            for position, judge in enumerate(ordered)
        ),
        _section("", [segments.worst_segments_table(audit)]),
        _section("What was fixed, and what broke", [judges.changes_table(audit)], folded=True),
        _section(f"By {audit.sliced_by}", segments.page_blocks(audit), folded=is_long),
        _section(
            "Each class's share" if audit.categories else "The agents, ranked",
            [estimates.ranks_chart(audit), estimates.rates_table(audit)],
            folded=True,
        ),
        _section("Signs of bias, judge by judge", [causes.summary_table(audit)], folded=is_long),
        *(
            _section(
                f"Every figure for {judge_name(judge)}", _judge_tables(audit, judge), folded=True
            )
            for judge in ordered
        ),
        *annotators.sections(audit),
    ]


def _judge_blocks(audit: Audit, judge: JudgeAudit) -> list[Block | None]:
    return [
        *agreement.product_tables(audit, judge),
        estimates.gaps_chart(audit, judge),
        estimates.decomposition_chart(audit, judge),
        estimates.rates_chart(audit, judge),
        agreement.errors_chart(audit, judge),
        agreement.class_metrics_table(audit, judge),
        *agreement.class_confusion_tables(audit, judge),
        *causes.charts(audit, judge),
    ]


def _judge_tables(audit: Audit, judge: JudgeAudit) -> list[ReportTable | None]:
    return [
        agreement.by_agent_table(audit, [judge]),
        agreement.class_errors_table(audit, [judge]),
        agreement.counts_table(audit, judge),
        estimates.gaps_table(audit, [judge]),
        estimates.head_to_head_table(audit, judge),
        causes.checks_table(audit, judge),
    ]


def _criterion_sections(audits: Sequence[Audit]) -> list[ReportSection]:
    """For several criteria, the main tables and charts of each."""
    sections = [_section("", [agreement.overview_table(audits)])]
    for position, audit in enumerate(audits):
        blocks: list[Block | None] = [judges.comparison_table(audit)]
        for judge in recommended_first(audit):
            blocks += agreement.product_tables(audit, judge)
            blocks += [estimates.gaps_chart(audit, judge), estimates.rates_chart(audit, judge)]
            blocks.append(agreement.class_metrics_table(audit, judge))
        blocks += [
            estimates.rates_table(audit),
            agreement.by_agent_table(audit, audit.judges),
            causes.summary_table(audit),
            segments.worst_segments_table(audit),
            segments.segments_table(audit),
        ]
        if is_single_product(audit):  # With many agents, these lists would make the page too large.
            blocks.append(judges.changes_table(audit))
            blocks += [block for each in annotators.sections(audit) for block in each.blocks]
        sections.append(_section(str(audit.criterion), blocks, folded=position > 0))
    return sections


def _section(title: str, blocks: Iterable[Block | None], folded: bool = False) -> ReportSection:
    return ReportSection(title, applicable(blocks), folded)


def _title(audits: Sequence[Audit]) -> str:
    subject = f"{len(audits)} criteria" if len(audits) > 1 else audits[0].criterion
    return f"Judge audit of {subject}" if subject else "Judge audit"


def _about(audits: Sequence[Audit]) -> str:
    """The size of the data and what is assumed of the labels, for the first criterion."""
    audit = audits[0]
    clauses = [_sizes(audit), *_grading(audit), _labels(audit)]
    text = f"{'; '.join(clauses)}. {intervals_note(audit.confidence)}"
    if audit.finite_population:
        text += " They are for the outputs in this file only, and not for other tasks."
    return f"The first, {audit.criterion}, has {text}" if len(audits) > 1 else text


def _sizes(audit: Audit) -> str:
    n_judges = count(len(audit.judges), "judge")
    is_clustered = audit.unit == "cluster"
    if is_single_product(audit):
        groups = f" in {count(audit.n_units, 'group')}" if is_clustered else ""
        sizes = [count(audit.agents[0].n_outputs, item_noun(audit)) + groups]
        sizes += [n_judges] if len(audit.judges) > 1 else []
    else:
        clusters = f" in {count(audit.n_units, 'cluster')}" if is_clustered else ""
        sizes = [count(len(audit.agents), "agent"), n_judges]
        sizes.append(count(audit.n_tasks, "task") + clusters)
    if not audit.judge_kind and (audit.scale or audit.categories):
        sizes.append(audit.outcome.style.description)
    return ", ".join(sizes)


def _grading(audit: Audit) -> list[str]:
    """Clauses on two different scales, and on any pass mark."""
    clauses = [ROLLUPS[audit.rollup]] if audit.rollup else []
    if audit.judge_kind:
        judge, people = audit.judge_outcome.style, audit.outcome.style
        clauses.append(f"the judge gives {judge.description}, and people {people.description}")
    sides = ((audit.pass_at, audit.judge_direction), (audit.label_pass_at, audit.direction))
    marks = [
        f"{mark:g} or {'less' if direction.is_reversed else 'more'}"
        for mark, direction in sides
        if mark is not None
    ]
    if marks:
        clauses.append(f"{phrases_for(audit).pass_mark} {', and for people '.join(marks)}")
    if any(judge.pass_at is not None for judge in audit.judges):
        validation = "" if audit.split == "holdout" else ", so figures are cross-validated"
        clauses.append(f"the labels picked the pass mark{validation}")
    return clauses


def _labels(audit: Audit) -> str:
    text = "no labels"
    if audit.n_labelled:
        items = count(audit.n_labelled, item_noun(audit))
        draw = LABEL_DRAWS[audit.labels_drawn].format(judge=audit.drawn_by)
        held_out = "held-out " if audit.split == "holdout" else ""
        text = f"{held_out}{LABEL_SOURCES[audit.label_source]} on {items}, {draw}"
    return f"{text}, of which {audit.n_held_out:,} are held out" if audit.n_held_out else text


def _terms(audits: Sequence[Audit]) -> list[Term]:
    """The words that the page defines, with s and f as the outcome has them."""
    if all(map(is_single_product, audits)):
        return list(glossary.PRODUCT_TERMS.items())
    audit, terms = audits[0], dict(glossary.AGENT_TERMS)
    if audit.categories:
        terms |= glossary.CLASS_TERMS
    elif audit.outcome.n_outputs > 1:
        terms |= glossary.PAIR_TERMS
    elif audit.judge_outcome.continuous or audit.outcome.continuous:
        terms |= glossary.SCORE_TERMS
    return list(terms.items())
