"""Audit the people, where there are labels and no verdicts."""

from dataclasses import replace

from judgecal.analysis.auditing.agreement import AnnotatorAgreement
from judgecal.analysis.auditing.people import AnnotatorPanel, contested_records
from judgecal.analysis.estimating.study import Study
from judgecal.messages import InputError, Notice
from judgecal.results.base import LazyFrame, frame
from judgecal.results.graded import outcome_fields
from judgecal.results.people import CriteriaLabelAudit, LabelAudit

NO_VERDICTS = Notice(
    "no_verdicts",
    "No column holds a judge's verdicts. If one does, name it with "
    "`source(columns={'verdict': 'NAME'})`.",
)


def audit_labels(studies: list[Study]) -> LabelAudit | CriteriaLabelAudit:
    """How well the people agree on each criterion."""
    audits = [_audit_label_criterion(study) for study in studies]
    if not any(audit.people.n_outputs for audit in audits):
        table = studies[0].data.items.table
        raise InputError(
            f"{table.name} has no 'verdict' column, and no output that two people labelled. Its "
            f"columns are {table.column_list}. Give the judge's file before it, or name the "
            "judge's column with `source(columns={'verdict': 'NAME'})`."
        )
    return audits[0] if len(audits) == 1 else CriteriaLabelAudit(label_audits=tuple(audits))


def _audit_label_criterion(study: Study) -> LabelAudit:
    about_a_judge = ("skipped_labels", "half_done")
    notices = [notice for notice in study.data.notices if notice.code not in about_a_judge]
    if n_held_out := int((~study.reportable).sum()):
        message = f"Held out, and so not among the outputs that people split on: {n_held_out:,}."
        notices.append(Notice("held_out", message))
    return LabelAudit(
        **outcome_fields(study.label_outcome, study.label_outcome),
        criterion=study.data.criterion,
        confidence=study.confidence,
        n_labelled=len(study.labelled_items),
        people=AnnotatorAgreement(replace(study, judges=[])).overall(),
        warnings=(*notices, NO_VERDICTS),
        _split_on=LazyFrame(lambda: frame(contested_records(study, AnnotatorPanel(study).split_on(), []))),
    )
