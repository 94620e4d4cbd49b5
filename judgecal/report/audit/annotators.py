"""The people who labelled: their own report, and their part of an audit's."""

from collections.abc import Iterator, Sequence

from judgecal.formatting import DECIMAL, PERCENT, POINTS, format_level
from judgecal.messages import count, listing
from judgecal.report.audit import tables as audit_tables
from judgecal.report.document import (
    AnswerPart,
    Report,
    ReportSection,
    ReportTable,
    excerpt,
    table_from_rows,
)
from judgecal.results.audit import (
    Audit,
    ContestedItem,
    CriteriaLabelAudit,
    HumanAgreement,
    LabelAudit,
)
from judgecal.results.graded import GradedResult
from judgecal.results.judge import JudgeAudit

FIRST_FEW, MOST_ANNOTATORS = 5, 12
RELIABLE, TENTATIVE = 0.8, 0.667
"""Krippendorff's own marks for alpha."""
FLATTERS = (
    "Relabelling only these would flatter the judges, since labels that are wrong in their favour "
    "would stay. Check as many others with them."
)
TERMS = (("alpha", "Krippendorff's agreement beyond chance: 1 is perfect, and 0 is chance."),)
NEXT = (
    "Settle the rule for the outputs that people split on. Then audit a judge against these labels."
)


def label_report(audit: LabelAudit, *, page: bool) -> Report:
    """Lay out an audit of labels alone."""
    people, items = audit.people, count(audit.n_labelled, audit.outcome.style.item_noun)
    return Report(
        title="Label audit" + (f" of {audit.criterion}" if audit.criterion else ""),
        about=f"{count(people.n_annotators, 'annotator')} and {items}, of which "
        f"{people.n_outputs:,} have several labels. {_brackets(audit)}",
        answer=[AnswerPart("Agreement", _agreement(people))],
        next_step=NEXT,
        brief=_blocks(audit, people, page=page),
        notes=[notice.message for notice in audit.warnings],
        terms=TERMS,
    )


def criteria_label_report(result: CriteriaLabelAudit, *, page: bool) -> Report:
    """The same with a line on each criterion."""
    audits = result.label_audits
    return Report(
        title=f"Label audit of {len(audits)} criteria",
        about=_brackets(audits[0]),
        answer=[AnswerPart(str(audit.criterion), _agreement(audit.people)) for audit in audits],
        next_step=f"{NEXT} For one criterion in full, give `criterion`.",
        sections=[
            ReportSection(str(a.criterion), _blocks(a, a.people, page=True), True) for a in audits
        ],
        notes=[notice.message for notice in result.warnings],
        terms=TERMS,
    )


def _brackets(audit: LabelAudit) -> str:
    return f"Brackets hold {format_level(audit.confidence)} intervals."


def _agreement(people: HumanAgreement) -> str:
    if not people.n_outputs or not people.alpha:
        return "No output was labelled by two people."
    text = (
        f"Two labels agree {PERCENT.cell(people.agreement)} of the time. Krippendorff's alpha "
        f"({people.alpha_level}) is {DECIMAL.phrase(people.alpha)}."
    )
    if people.alpha.above(RELIABLE):
        return f"{text} That is above the usual mark of {RELIABLE} for reliable labels."
    if people.alpha.below(TENTATIVE):
        return f"{text} That is under the usual floor of {TENTATIVE}, so one label alone is noisy."
    return f"{text} The usual mark for reliable labels is {RELIABLE}."


def _blocks(audit: GradedResult, people: HumanAgreement, *, page: bool) -> list[ReportTable]:
    split = _contested("Where people split", people.split_on, people.n_split, page=page)
    return [_annotators(audit, people, page=page), split]


def _annotators(audit: GradedResult, people: HumanAgreement, *, page: bool) -> ReportTable:
    shown = people.annotators if page else people.annotators[:MOST_ANNOTATORS]
    style = audit.outcome.style
    rows = [
        {
            "annotator": each.annotator or "(no name)",
            "outputs": f"{each.n_outputs:,}",
            "agrees with the rest": PERCENT.cell(each.agreement),
            f"{style.mean_name} less theirs": style.gap_units.cell(each.offset)
            if each.offset
            else "",
        }
        for each in shown
    ]
    n_more = len(people.annotators) - len(shown)
    return table_from_rows(
        "Each annotator", rows, note=f"And {n_more:,} who agree more." * bool(n_more)
    )


def _contested(
    title: str, listed: Sequence[ContestedItem], n: int, *, page: bool, note: str = ""
) -> ReportTable:
    def by_whom(words: dict[str, str]) -> str:
        givers = {word: [who for who in words if words[who] == word] for word in words.values()}
        if givers and list(words) == ["label"]:
            return next(iter(givers))
        return "; ".join(f"{word} ({listing(who, 4)})" for word, who in givers.items())

    several_agents = len({each.agent for each in listed}) > 1
    rows = [
        {
            "which": audit_tables.item_name(each, several_agents),
            "labels": by_whom(each.labels),
            "verdicts": by_whom(each.verdicts),
            "prompt": each.prompt * page,
            "output": each.output if page else excerpt(each.output),
        }
        for each in (listed if page else listed[:FIRST_FEW])
    ]
    some = f": {len(rows)} of {n:,}" * (len(rows) < n)
    return table_from_rows(title + some, rows, 5, note, texts=["prompt", "output"] * page)


def sections(audit: Audit) -> Iterator[ReportSection]:
    """For an audit's page: the annotators, and the labels that deserve a second look."""
    if audit.people.annotators:
        yield ReportSection("The people", _blocks(audit, audit.people, page=True), folded=True)
    if audit.second_look and len(audit.judges) > 1:
        title = f"Labels that every judge contradicts ({audit.n_second_look:,})"
        yield ReportSection(title, [second_look(audit, page=True)], folded=True)


def second_look(audit: Audit, *, page: bool) -> ReportTable:
    """The labels that every judge contradicts. With one judge, those are its disagreements."""
    listed = audit.second_look if len(audit.judges) > 1 else ()
    title = "Worth a second look, as every judge contradicts the label"
    return _contested(title, listed, audit.n_second_look, page=page, note=FLATTERS)


def findings(audit: Audit) -> Iterator[AnswerPart]:
    """Whether a judge does as well as a person, if the labels can tell."""
    tested = [judge for judge in audit.judges if judge.against_people]
    chosen = audit.side_by_side.recommended if audit.side_by_side else audit.judges[0].judge
    judge = audit.judge(chosen)
    text = _stands_in(judge, tested) if judge.against_people else _beside(judge)
    if text and audit.label_source != "model":
        alpha = audit.people.alpha
        among = f" The annotators' alpha is {DECIMAL.phrase(alpha)}." if alpha and alpha.low else ""
        yield AnswerPart("People", text + among)


def _stands_in(judge: JudgeAudit, tested: list[JudgeAudit]) -> str:
    test = judge.against_people
    assert test
    verdict = (
        "can stand in for a person" if test.passed else "is not shown to stand in for a person"
    )
    matched = round(test.winning_rate * test.n_annotators)
    text = (
        f"{audit_tables.called(judge)} {verdict}: it does as well as {matched} of "
        f"{count(test.n_annotators, 'annotator')}, within {POINTS.magnitude(test.epsilon)}, and half "
        "are needed."
    )
    also = [
        j.judge for j in tested if j is not judge and j.against_people and j.against_people.passed
    ]
    if also:
        text += f" {listing(also)} can{' too' * test.passed}."
    return text


def _beside(judge: JudgeAudit) -> str:
    beside = judge.beside_people
    if not beside:
        return ""
    return (
        f"On {count(beside.n_outputs, 'output')} with several labels, two people agree on "
        f"{PERCENT.value(beside.people)}. {audit_tables.called(judge)} agrees with a person on "
        f"{PERCENT.value(beside.judge)}, a difference of {POINTS.phrase(beside.difference)}."
    )
