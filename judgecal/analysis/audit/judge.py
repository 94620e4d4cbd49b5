"""Set judges against each other on the same labels. An unscored output counts as a miss."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from judgecal.analysis.audit import agreement, disagreements
from judgecal.analysis.audit.agreement import unweighted_metrics
from judgecal.analysis.audit.causes import (
    BiasChecks,
    estimate_stretch,
    position_effects,
    repeat_agreement,
)
from judgecal.analysis.audit.estimates import (
    JudgeEstimates,
    pair_vote_counts,
)
from judgecal.analysis.audit.status import BARRIER_TEMPLATES, decide_status
from judgecal.data.outcomes.errors import NO_VARIATION
from judgecal.estimation.domain import Domain
from judgecal.estimation.estimator import Estimator, JoinedEstimator, envelope
from judgecal.estimation.study import Study
from judgecal.results.judge import JudgeAudit
from judgecal.stats.arrays import Bools, Floats
from judgecal.stats.intervals import DOUBLE_DIFFERENCE, Estimate
from judgecal.stats.paired import PairedDifferences
from judgecal.stats.statistic import Statistic

Measure = Callable[[Domain], Statistic]


def mean_over_agents(study: Study, estimator: Estimator, measure: Measure) -> Statistic:
    """The mean of a measure over the agents for which it is known."""
    parts = [measure(estimator.domain(agent)) for agent in study.agents]
    return Statistic.mean([part for part in parts if part.defined] or parts)


def correlation(domain: Domain) -> Statistic:
    """Of the verdicts and the labels."""
    covariance, variance = domain.errors.covariance, domain.errors.verdict_variance
    if not covariance.defined:
        return covariance
    spread = float(np.nanstd(domain.scored.label))
    if min(spread, variance.value) < NO_VARIATION:
        return Statistic.undefined("one side gives the same grade throughout")
    root = math.sqrt(variance.value)
    return (covariance / variance.transformed(root, 0.5 / root) / spread).clipped(-1, 1)


def selection_score(domain: Domain) -> Statistic:
    """The agreement or, across two scales, the correlation, times the share that was scored."""
    if not domain.n_labelled:
        return Statistic.undefined(f"no output{domain.of_agent} has a label")
    if not domain.scored.n_labelled:
        return Statistic(0.0)
    follows = domain.errors.agreement if domain.comparable else correlation(domain)
    if not follows.defined:
        return Statistic(0.0)
    scored = ~np.isnan(domain.score)
    return follows if scored.all() else follows * domain.rows.mean(scored.astype(float))


@dataclass(frozen=True, eq=False)
class JudgeCandidate:
    """A judge, or a vote of judges, with its verdict on every item."""

    study: Study
    estimator: JoinedEstimator
    score: Floats

    @cached_property
    def merits(self) -> list[Statistic]:
        """Its merit under each design that may have been used."""
        return [
            mean_over_agents(self.study, each, selection_score) for each in self.estimator.by_design
        ]

    @property
    def merit(self) -> float:
        """What entrants are put in order by."""
        return round(self.merits[0].value, 12) if self.merits[0].defined else 0.0

    @cached_property
    def is_right(self) -> Bools:
        """Whether it agrees with the label, on each labelled item."""
        items, labels = self.study.labelled_items, self.study.data.labels
        return labels.outcome.agree(self.score[items], labels.merged[items])

    def minus(self, other: "JudgeCandidate", level: float) -> Estimate:
        """The paired difference in merit. It is clear of zero only if any exact test agrees."""
        lead = self._lead_over(other, level)
        if not (lead.side and self._can_be_counted):
            return lead
        if self.beats(other, level) or other.beats(self, level):
            return lead
        return lead.with_limits(min(lead.limits[0], 0), max(lead.limits[1], 0))

    def _lead_over(self, other: "JudgeCandidate", level: float) -> Estimate:
        pairs = zip(self.merits, other.merits, strict=True)
        return reduce(
            envelope,
            (
                (ours - theirs).confidence_interval(level, DOUBLE_DIFFERENCE)
                for ours, theirs in pairs
            ),
        )

    def exact_p(self, other: "JudgeCandidate") -> float:
        """The sign test on the labelled outputs that just one of the two gets right."""
        unit = self.study.data.items.cluster[self.study.labelled_items]
        return PairedDifferences(self.is_right.astype(float) - other.is_right, unit).sign_test()

    @property
    def _can_be_counted(self) -> bool:
        return self.study.sampling.is_self_weighting and self.study.data.same_outcome

    def beats(self, other: "JudgeCandidate", level: float) -> bool:
        """Whether it is shown to be better: by the exact test, where plain counts are fair."""
        if self.merit <= other.merit:
            return False
        if not self._can_be_counted:
            return self._lead_over(other, level).above(0)
        return self.is_right.sum() > other.is_right.sum() and self.exact_p(other) < 1 - level


ONLY_WITH_UNLABELLED = BARRIER_TEMPLATES["relies_on_unlabelled"]


def audit_judge(
    study: Study, judge: Any, thresholds: Any, causes: BiasChecks | None = None
) -> JudgeAudit:
    """Estimate everything about one judge, and give it a status."""
    if isinstance(judge, BiasChecks):
        judge, thresholds = thresholds, study.thresholds
    with_examples, study = study, study.without_examples([judge])
    if causes is None or causes.study is not study:
        causes = BiasChecks(study)
    data = study.data
    estimates = JudgeEstimates(
        study, judge, thresholds.min_s_minus_f, causes.tilt_from_length(judge)
    )
    decision = decide_status(estimates, thresholds, with_examples)

    found, position = [causes.length(judge), causes.family(judge)], None
    if data.items.pairwise:
        position, lead, by_agent = position_effects(study, judge)
        found.insert(0, causes.position(lead, by_agent))
    differing = disagreements.disagreeing_items(study, judge)
    return JudgeAudit(
        judge=data.judges[judge],
        status=decision.status,
        reasons=decision.reasons,
        fingerprints=data.verdicts.fingerprints[judge],
        counts=agreement.agreement_counts(study, judge),
        plain=unweighted_metrics(study, judge),
        agreement=overall_agreement(study, study.by_judge[judge]),
        votes=pair_vote_counts(study, judge) if data.items.pairwise else None,
        repeat_agreement=repeat_agreement(study, judge),
        agents=estimates.agent_records,
        gaps=estimates.gap_records,
        position=position,
        stretch=estimate_stretch(study, judge),
        causes=tuple(found),
        weak_on=decision.weak_on,
        largest_favour=decision.largest_favour,
        more_labels=decision.more_labels,
        off_on=decision.off_on,
        held_back=decision.held_back,
        n_disagreements=len(differing),
        disagreements=disagreements.listed_disagreements(study, judge, differing),
    )


def overall_agreement(study: Study, estimator: JoinedEstimator, level: float = 0) -> Estimate:
    """The mean agreement over the labelled agents, at the study's level or at another."""

    def through(each: Estimator) -> Estimate:
        mean = mean_over_agents(study, each, lambda domain: domain.errors.agreement)
        return mean.rate(level or study.confidence)

    return estimator.across_designs(through)
