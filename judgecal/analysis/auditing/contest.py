"""Set judges against each other on the same labels. An unscored output counts as a miss."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from judgecal.analysis.estimating.domains import Domain
from judgecal.analysis.estimating.estimator import Estimator, JoinedEstimator, envelope
from judgecal.analysis.estimating.study import Study
from judgecal.data.outcomes.errors import NO_VARIATION
from judgecal.stats.arrays import Bools, Floats
from judgecal.stats.estimate import Estimate
from judgecal.stats.intervals import DOUBLE_DIFFERENCE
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
        return [mean_over_agents(self.study, each, selection_score) for each in self.estimator.by_design]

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
        return reduce(envelope, ((ours - theirs).confidence_interval(level, DOUBLE_DIFFERENCE) for ours, theirs in pairs))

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
