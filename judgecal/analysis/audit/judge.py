"""One judge's section of an audit: its estimates, its status, and the causes of any bias."""

from dataclasses import replace

import numpy as np

from judgecal.analysis.audit import agreement
from judgecal.analysis.audit.annotators import AnnotatorPanel
from judgecal.analysis.audit.causes import BiasChecks
from judgecal.analysis.audit.consistency import repeat_agreement
from judgecal.analysis.audit.disagreements import disagreeing_items, listed_disagreements
from judgecal.analysis.audit.estimates import JudgeEstimates
from judgecal.analysis.audit.outlook import assess_outlook
from judgecal.analysis.audit.parts import audit_parts
from judgecal.analysis.audit.status import decide_status
from judgecal.analysis.audit.worst_segment import SegmentSearch
from judgecal.estimation.study import Study
from judgecal.results.audit import Thresholds
from judgecal.results.judge import BestPassMark, JudgeAudit
from judgecal.results.status import StatusReason
from judgecal.stats.arrays import Bools


def audit_judges(
    study: Study, thresholds: Thresholds, epsilon: float, is_labelled: Bools
) -> dict[int, JudgeAudit]:
    """Audit each of a study's judges, compare it with the annotators, and find where it errs.

    `is_labelled` marks the items with any label, even one that the study leaves out.
    """
    segments = SegmentSearch(study)
    shared = BiasChecks(study, thresholds.max_favour), AnnotatorPanel(study)
    audits = {}
    for judge in study.judges:
        checks, panel = shared
        without_examples = study.without_examples([judge])
        if without_examples is not study:
            checks, panel = (
                BiasChecks(without_examples, thresholds.max_favour),
                AnnotatorPanel(without_examples),
            )
        audit = _audit(checks, judge, thresholds, study, is_labelled)
        worst = segments.worst(judge, thresholds)
        if worst and worst.unreliable and audit.next_step in ("rely", "label_more", "add_outputs"):
            audit = replace(audit, next_step="fix_segment")
        audits[judge] = replace(
            audit,
            worst_segment=worst,
            against_people=panel.alt_annotator_test(judge, epsilon),
            parts=audit_parts(without_examples, judge),
            beside_people=panel.human_baseline(judge),
        )
    return audits


def audit_judge(study: Study, judge: int, thresholds: Thresholds) -> JudgeAudit:
    """Audit one judge, without the annotators and the segments."""
    checks = BiasChecks(study.without_examples([judge]), thresholds.max_favour)
    return _audit(checks, judge, thresholds, study, study.data.labelled)


def allowing_for_pass_mark(
    audit: JudgeAudit, at_mark: Study, mark: float, thresholds: Thresholds, is_labelled: Bools
) -> JudgeAudit:
    """The audit of a judge's mean score, given the study of its scores cut at their best mark.

    Nothing says which of the two the user relies on. So the judge is weak or doubtful only if it
    is so both ways. It never becomes trusted: that takes an audit at the mark.
    """
    [judge] = at_mark.judges
    study = at_mark.without_examples([judge])
    estimates = JudgeEstimates(study, judge, thresholds)
    n_unlabelled = _fewest_unlabelled(study, judge, is_labelled)
    decision = decide_status(estimates, at_mark, n_unlabelled)
    outlook, _, step = assess_outlook(estimates, decision, n_unlabelled)
    agrees = agreement.overall_agreement(study, study.by_judge[judge], study.confidence)
    audit = replace(audit, best_pass_mark=BestPassMark(mark, decision.status, agrees))
    if decision.status in ("weak", "tilted"):
        return audit
    audit = replace(audit, next_step=step if step == "remove_barrier" else "set_pass_mark")
    if audit.status == "tilted":
        return audit
    reasons = sorted(map(_as_unproven, audit.reasons), key=lambda each: not each.is_barrier)
    outlooks = [audit.outlook, outlook] if outlook else []
    return replace(
        audit,
        status="unproven",
        reasons=tuple(reasons),
        limits=tuple(map(_as_unproven, audit.limits)),
        weak_on=(),
        outlook=max(filter(None, outlooks), key=lambda each: each.chance, default=None),
    )


def _as_unproven(reason: StatusReason) -> StatusReason:
    if reason.status != "weak":
        return reason
    return replace(reason, code="limit_unproven" if reason.limit else "s_minus_f_unproven")


def _audit(
    checks: BiasChecks, judge: int, thresholds: Thresholds, with_examples: Study, is_labelled: Bools
) -> JudgeAudit:
    """Audit a judge on the study of `checks`, which has no label that it saw as an example."""
    study, length = checks.study, checks.length.get(judge)
    estimates = JudgeEstimates(
        study, judge, thresholds, tilt_from_length=length.tilt if length else None
    )
    n_unlabelled = _fewest_unlabelled(study, judge, is_labelled)
    decision = decide_status(estimates, with_examples, n_unlabelled)
    outlook = assess_outlook(estimates, decision, n_unlabelled)
    bias = checks.run(judge)
    disagreeing = disagreeing_items(study, judge)
    return JudgeAudit(
        judge=study.data.judges[judge],
        fingerprints=study.data.verdicts.fingerprints[judge],
        status=decision.status,
        reasons=decision.reasons,
        weak_on=decision.weak_on,
        off_on=decision.off_on,
        held_back=decision.held_back,
        largest_favour=decision.largest_favour,
        more_labels=decision.more_labels,
        more_outputs=decision.more_outputs,
        limits=decision.limits,
        outlook=outlook.outlook,
        only_rate_off=outlook.only_rate_off,
        next_step=outlook.next_step,
        unseen_classes=agreement.unseen_classes(study, judge),
        agents=estimates.agent_records,
        gaps=estimates.gap_records,
        agreement=agreement.overall_agreement(study, study.by_judge[judge], study.confidence),
        counts=agreement.agreement_counts(study, judge),
        votes=agreement.pair_vote_counts(study, judge),
        plain=agreement.unweighted_metrics(study, judge),
        repeat_agreement=repeat_agreement(study, judge),
        causes=bias.causes,
        position=bias.position,
        stretch=bias.stretch,
        n_disagreements=len(disagreeing),
        disagreements=listed_disagreements(study, judge, disagreeing),
    )


def _fewest_unlabelled(study: Study, judge: int, is_labelled: Bools) -> int:
    """The fewest unlabelled outputs of any agent that has some."""
    domains = map(study.by_judge[judge].domain, study.agents)
    counts = (int(np.count_nonzero(~is_labelled[domain.items])) for domain in domains)
    return min(filter(None, counts), default=0)
