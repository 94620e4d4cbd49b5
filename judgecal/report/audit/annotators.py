"""The people who labelled: the report on labels alone, and their part of an audit's report."""

from collections.abc import Mapping, Sequence

from judgecal.formatting import DECIMAL, PERCENT, POINTS
from judgecal.messages import Message, count, listing
from judgecal.report.audit.common import (
    N_BRIEF_EXAMPLES,
    UNRELIABLE,
    item_name,
    item_noun,
    judge_name,
    judge_subject,
    recommended_first,
)
from judgecal.report.document import (
    ALL_COLUMNS,
    AnswerPart,
    Report,
    ReportSection,
    ReportTable,
)
from judgecal.report.next_steps import NextStep
from judgecal.report.phrases import excerpt, intervals_note
from judgecal.results.audit import (
    Audit,
    ContestedItem,
    CriteriaLabelAudit,
    HumanAgreement,
    LabelAudit,
)
from judgecal.results.judge import AltAnnotatorTest, HumanBaseline, JudgeAudit

MAX_BRIEF_ANNOTATORS = 12
RELIABLE_ALPHA, TENTATIVE_ALPHA = 0.8, 0.667
"""The conventional thresholds for alpha (Krippendorff, Content Analysis, 2004)."""
TERMS = (("alpha", "Krippendorff's agreement beyond chance: 1 is perfect, and 0 is chance."),)
AFTER_LABEL_AUDIT = (
    "Agree on a rule for the outputs that people split on. Then audit a judge against these labels."
)
SECOND_LOOK_NOTE = (
    "Relabelling only these would flatter the judges, since wrong labels that agree with them "
    "would stay. Check an equal number of other labels too."
)

# Labels with no verdicts


def label_report(audit: LabelAudit, *, page: bool) -> Report:
    """Lay out an audit of labels alone."""
    people, items = audit.people, count(audit.n_labelled, item_noun(audit))
    return Report(
        title=f"Label audit of {audit.criterion}" if audit.criterion else "Label audit",
        about=f"{count(people.n_annotators, 'annotator')} and {items}, of which "
        f"{people.n_outputs:,} have several labels. {intervals_note(audit.confidence)}",
        answer=[AnswerPart("Agreement", _describe_agreement(people))],
        next_step=NextStep(AFTER_LABEL_AUDIT),
        warnings=audit.warnings,
        tables=_people_tables(audit, brief=not page),
        terms=TERMS,
    )


def criteria_label_report(result: CriteriaLabelAudit, *, page: bool) -> Report:
    """Lay out an audit of labels alone, with a line on each criterion."""
    audits = result.label_audits
    in_full = Message(" For one criterion in full, give `criterion`.")
    return Report(
        title=f"Label audit of {len(audits)} criteria",
        about=intervals_note(audits[0].confidence),
        answer=[
            AnswerPart(str(each.criterion), _describe_agreement(each.people)) for each in audits
        ],
        next_step=NextStep(AFTER_LABEL_AUDIT + in_full),
        warnings=result.warnings,
        sections=[
            ReportSection(str(each.criterion), _people_tables(each), folded=True) for each in audits
        ],
        terms=TERMS,
    )


def _describe_agreement(people: HumanAgreement) -> str:
    if not people.n_outputs or people.alpha is None:
        return "No output was labelled by two people."
    reading = f"The usual threshold for reliable labels is {RELIABLE_ALPHA}."
    if people.alpha.above(RELIABLE_ALPHA):
        reading = f"That is above the usual threshold of {RELIABLE_ALPHA} for reliable labels."
    elif people.alpha.below(TENTATIVE_ALPHA):
        reading = (
            f"That is under the usual floor of {TENTATIVE_ALPHA}, so one label alone is noisy."
        )
    return (
        f"Two labels agree {PERCENT.cell(people.agreement)} of the time. Krippendorff's alpha "
        f"({people.alpha_level}) is {DECIMAL.phrase(people.alpha)}. {reading}"
    )


def _people_tables(audit: Audit | LabelAudit, *, brief: bool = False) -> list[ReportTable]:
    people = audit.people
    return [
        _annotators_table(audit, brief=brief),
        _disputed_items_table("Where people split", people.split_on, people.n_split, brief=brief),
    ]


def _annotators_table(audit: Audit | LabelAudit, *, brief: bool) -> ReportTable:
    annotators, style = audit.people.annotators, audit.outcome.style
    shown = annotators[:MAX_BRIEF_ANNOTATORS] if brief else annotators
    offset_header = f"{style.mean_name} minus theirs"
    rows = [
        {
            "annotator": each.annotator or "(no name)",
            f"{item_noun(audit)}s": f"{each.n_outputs:,}",
            "agrees with the rest": PERCENT.cell(each.agreement),
            offset_header: "" if each.offset is None else style.gap_units.cell(each.offset),
        }
        for each in shown
    ]
    n_more = len(annotators) - len(shown)
    note = f"And {n_more:,} who agree more." if n_more else ""
    return ReportTable.from_rows("Each annotator", rows, note=note)


def _disputed_items_table(
    title: str, items: Sequence[ContestedItem], n_in_all: int, *, brief: bool, note: str = ""
) -> ReportTable:
    with_agent = len({item.agent for item in items}) > 1
    rows = [
        {
            "which": item_name(item, with_agent=with_agent),
            "labels": _grades_cell(item.labels),
            "verdicts": _grades_cell(item.verdicts),
            "prompt": "" if brief else item.prompt,
            "output": excerpt(item.output) if brief else item.output,
        }
        for item in (items[:N_BRIEF_EXAMPLES] if brief else items)
    ]
    if len(rows) < n_in_all:
        title += f": {len(rows)} of {n_in_all:,}"
    long_texts = () if brief else ("prompt", "output")
    return ReportTable.from_rows(title, rows, left=ALL_COLUMNS, note=note, long_texts=long_texts)


def _grades_cell(grades: Mapping[str, str]) -> str:
    """Each grade with those who gave it, as in 'pass (ann and bob); fail (cy)'."""
    if list(grades) == ["label"]:  # One label, by an annotator with no name.
        return grades["label"]
    graders: dict[str, list[str]] = {}
    for grader, grade in grades.items():
        graders.setdefault(grade, []).append(grader)
    return "; ".join(f"{grade} ({listing(names, 4)})" for grade, names in graders.items())


# Their part of an audit


def people_part(audit: Audit) -> AnswerPart | None:
    """Whether the recommended judge does as well as a person, if the labels can tell."""
    if audit.label_source == "model":
        return None
    judge = recommended_first(audit)[0]
    if judge.against_people is not None:
        text = _describe_test(audit, judge, judge.against_people)
    elif judge.beside_people is not None:
        text = _describe_baseline(audit, judge, judge.beside_people)
    else:
        return None
    if judge.status in UNRELIABLE:
        text += f" Even so, {judge_name(judge)} is {judge.status}."
    alpha = audit.people.alpha
    if alpha is not None and alpha.low:
        text += f" Among the annotators, Krippendorff's alpha is {DECIMAL.phrase(alpha)}."
    return AnswerPart("People", text)


def _describe_test(audit: Audit, judge: JudgeAudit, test: AltAnnotatorTest) -> str:
    verdict = "can stand in" if test.passed else "is not shown to stand in"
    n_matched = round(test.winning_rate * test.n_annotators)
    text = (
        f"{judge_subject(judge)} {verdict} for a person: it does as well as {n_matched} of "
        f"{count(test.n_annotators, 'annotator')}, within {POINTS.magnitude(test.epsilon)}, and "
        "half are needed (the alternative annotator test)."
    )
    others = [
        other.judge
        for other in audit.judges
        if other is not judge and other.against_people is not None and other.against_people.passed
    ]
    if others:
        text += f" {listing(others)} {'can too' if test.passed else 'can'}."
    return text


def _describe_baseline(audit: Audit, judge: JudgeAudit, baseline: HumanBaseline) -> str:
    return (
        f"On {count(baseline.n_outputs, item_noun(audit))} with several labels, two people agree "
        f"on {PERCENT.value(baseline.people)}. {judge_subject(judge)} agrees with a person on "
        f"{PERCENT.value(baseline.judge)}, a difference of {POINTS.phrase(baseline.difference)}."
    )


def second_look_table(audit: Audit, *, brief: bool = False) -> ReportTable | None:
    """The labels that every judge contradicts.

    One judge's are just its disagreements. The terminal lists them only for one product.
    """
    if len(audit.judges) == 1 or not audit.second_look or (brief and audit.gaps):
        return None
    title = "Worth a second look, as every judge contradicts the label"
    return _disputed_items_table(
        title, audit.second_look, audit.n_second_look, brief=brief, note=SECOND_LOOK_NOTE
    )


def sections(audit: Audit) -> list[ReportSection]:
    """For an audit's page: the annotators, and the labels that deserve a second look."""
    found = []
    if audit.people.annotators:
        found.append(ReportSection("The people", _people_tables(audit), folded=True))
    if second_look := second_look_table(audit):
        n_listed, n_in_all = len(audit.second_look), audit.n_second_look
        sample = f"{n_listed:,} of " if n_listed < n_in_all else ""
        title = f"Labels that every judge contradicts ({sample}{n_in_all:,})"
        found.append(ReportSection(title, [second_look], folded=True))
    return found
