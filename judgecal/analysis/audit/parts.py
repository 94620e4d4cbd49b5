"""For outputs that are graded in parts: agreement on whole outputs, and where the judge errs."""

import numpy as np

from judgecal.analysis.audit.agreement import mean_over_agents
from judgecal.data.outcomes.base import EQUALITY_TOLERANCE
from judgecal.estimation import metrics
from judgecal.estimation.bounds import envelopes
from judgecal.estimation.estimator import Estimator
from judgecal.estimation.study import Study
from judgecal.results.judge import ErrorContrast, PartsAudit
from judgecal.stats.arrays import Bools, mean_by, sum_by
from judgecal.stats.intervals import PROPORTION, bonferroni_level
from judgecal.stats.statistic import Statistic

N_CONTRASTS = 2
"""Heavy against light parts, and penalties against positive parts, share one error rate."""


def audit_parts(study: Study, judge: int) -> PartsAudit | None:
    """The judge against the labels, if the items are parts and both grade on one scale.

    A part is heavy if it is worth more than the mean positive part of its output.
    """
    data, parts = study.data, study.data.items.parts
    if parts is None or not data.same_outcome:
        return None
    labels = np.where(study.in_scope, data.labels.merged, np.nan)
    differences = np.abs(parts.scores(data.verdicts.score[judge]) - parts.scores(labels))
    differences = differences[~np.isnan(differences)]

    is_positive = ~parts.is_penalty
    positive_points = np.where(is_positive, parts.points, np.nan)
    mean_points = mean_by(parts.output, positive_points)[parts.output]
    is_heavy = positive_points > mean_points * (1 + EQUALITY_TOLERANCE)
    has_heavy = sum_by(parts.output, is_heavy)[parts.output] > 0
    return PartsAudit(
        n_outputs=len(differences),
        n_same_score=int((differences < EQUALITY_TOLERANCE).sum()),
        mean_difference=float(differences.mean()) if len(differences) else None,
        heavy=_contrast(study, judge, is_heavy, is_positive & has_heavy & ~is_heavy),
        penalties=_contrast(study, judge, parts.is_penalty, is_positive),
    )


def _contrast(study: Study, judge: int, these: Bools, others: Bools) -> ErrorContrast | None:
    """The judge's error rate on some parts against that on others, if both have labels."""
    if not (these[study.labelled_items].any() and others[study.labelled_items].any()):
        return None

    def error_rates(estimator: Estimator) -> list[Statistic]:
        on_each = (estimator.within(keep) for keep in (these, others))
        return [1 - mean_over_agents(study, each, metrics.agreement) for each in on_each]

    level = bonferroni_level(study.confidence, N_CONTRASTS)
    by_design = (
        [
            on_these.confidence_interval(study.confidence, PROPORTION),
            on_others.confidence_interval(study.confidence, PROPORTION),
            (on_these - on_others).confidence_interval(level),
        ]
        for on_these, on_others in map(error_rates, study.by_judge[judge].by_design)
    )
    return ErrorContrast(*envelopes(by_design))
