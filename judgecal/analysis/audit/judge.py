"""Set judges against each other on the same labels. An unscored output counts as a miss."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, reduce
from itertools import chain
from typing import Any, TypeVar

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
    AgentEstimates,
    GapEstimates,
    agent_estimates,
    gap_estimates,
    pair_vote_counts,
)
from judgecal.analysis.audit.status import StatusEvidence
from judgecal.data.outcomes.errors import NO_VARIATION
from judgecal.estimation.domain import Domain
from judgecal.estimation.estimator import Estimator, JoinedEstimator, envelope
from judgecal.estimation.study import Study
from judgecal.messages import listing
from judgecal.results.judge import AgentAudit, ClassAudit, ClassGapAudit, GapAudit, JudgeAudit
from judgecal.stats.arrays import Bools, Floats
from judgecal.stats.intervals import DOUBLE_DIFFERENCE, Estimate
from judgecal.stats.paired import PairedDifferences
from judgecal.stats.statistic import Statistic

# merged from analysis.auditing.contest: Set judges against each other on the same labels. An unscored output counts as a miss.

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


# merged from analysis.auditing.judges: One judge's section of an audit.

Record = TypeVar("Record", AgentAudit, GapAudit)
MAX_UNSCORED_SHARE = 0.1
LEARNED_FROM_THESE = (
    "Its examples were picked from these labels, mostly among mistakes, so the rest flatter it. "
    "Audit it on held-out labels."
)
SAW_HELD_OUT = (
    "Some held-out labels were among its examples. Run it again with the same `holdout` as here."
)
ONLY_WITH_UNLABELLED = (
    "The labelled outputs alone do not show that it can be trusted. If they were drawn by "
    "verdict or by label, say so with `labels_drawn`."
)


def audit_judge(study: Study, causes: BiasChecks, judge: int) -> JudgeAudit:
    """Estimate everything about one judge, and give it a status."""
    fair = study.without_examples([judge])
    if fair is study:
        return _audit_judge(study, causes, judge, _held_back(study, judge))
    saw_held_out = not study.reportable[study.data.verdicts.examples[judge]].all()
    flattered = SAW_HELD_OUT if saw_held_out else LEARNED_FROM_THESE
    return _audit_judge(fair, BiasChecks(fair), judge, _held_back(fair, judge) or flattered)


def _audit_judge(study: Study, causes: BiasChecks, judge: int, held_back: str | None) -> JudgeAudit:
    data = study.data
    agents = agent_estimates(study, judge)
    gaps = gap_estimates(study, judge, causes.tilt_from_length(judge))
    class_agents = {name: agent_estimates(part, judge) for name, part in study.classes.items()}
    class_gaps = {name: gap_estimates(part, judge, None) for name, part in study.classes.items()}

    evidence = _evidence(study, class_agents.values() or [agents], class_gaps.values() or [gaps])
    if not held_back and evidence.meets_thresholds and not _holds_on_labels_alone(study, judge):
        held_back = ONLY_WITH_UNLABELLED
    status = "trusted" if evidence.meets_thresholds and not held_back else evidence.failing_status()
    can_settle = status == "unproven" and held_back in (None, ONLY_WITH_UNLABELLED)

    found, position = [causes.length(judge), causes.family(judge)], None
    if data.items.pairwise:
        position, lead, by_agent = position_effects(study, judge)
        found.insert(0, causes.position(lead, by_agent))
    differing = disagreements.disagreeing_items(study, judge)
    return JudgeAudit(
        judge=data.judges[judge],
        status=status,
        fingerprints=data.verdicts.fingerprints[judge],
        counts=agreement.agreement_counts(study, judge),
        plain=unweighted_metrics(study, judge),
        agreement=overall_agreement(study, study.by_judge[judge]),
        votes=pair_vote_counts(study, judge) if data.items.pairwise else None,
        repeat_agreement=repeat_agreement(study, judge),
        agents=_with_classes([agent.record for agent in agents], class_agents, ClassAudit),
        gaps=_with_classes([gap.record for gap in gaps], class_gaps, ClassGapAudit),
        position=position,
        stretch=estimate_stretch(study, judge),
        causes=tuple(found),
        weak_on=evidence.weak_on(),
        largest_favour=evidence.largest_favour(),
        more_labels=evidence.more_labels() if can_settle else None,
        off_on=evidence.off_on(),
        held_back=held_back,
        n_disagreements=len(differing),
        disagreements=disagreements.listed_disagreements(study, judge, differing),
    )


def overall_agreement(study: Study, estimator: JoinedEstimator, level: float = 0) -> Estimate:
    """The mean agreement over the labelled agents, at the study's level or at another."""

    def through(each: Estimator) -> Estimate:
        mean = mean_over_agents(study, each, lambda domain: domain.errors.agreement)
        return mean.rate(level or study.confidence)

    return estimator.across_designs(through)


def _evidence(
    study: Study, agents: Iterable[list[AgentEstimates]], gaps: Iterable[list[GapEstimates]]
) -> StatusEvidence:
    return StatusEvidence(study, list(chain(*agents)), list(chain(*gaps)))


def _held_back(study: Study, judge: int) -> str | None:
    """What keeps a judge from being trusted whatever its figures, if anything does."""
    data = study.data
    domains = list(map(study.by_judge[judge].main.domain, study.agents))
    if not len(study.labelled_items):
        return "No label checks it."
    if data.labels.source == "model":
        return "A model made the labels, and only people's can show that a judge is right."
    if not study.sampling.is_clear:
        return "It is unclear how the labels were drawn."
    if len(data.verdicts.fingerprints[judge]) > 1:
        return "The judge or its rubric changed between verdicts."
    if unscored := [domain.name for domain in domains if not len(domain.scored.items)]:
        if len(study.agents) == 1:
            return "It scored nothing."
        return f"It scored nothing of {listing(unscored, 3)}. Audit it on the others with `agent`."
    if any(agent in data.labels.unjudged_share for agent in study.agents):
        return "It has no row for some labelled outputs, and those are unlike the rest."
    for domain in domains:
        if (share := 1 - len(domain.scored.items) / len(domain.items)) > MAX_UNSCORED_SHARE:
            return (
                f"It gave no verdict on {share:.0%} of the outputs{domain.of_agent}. Grade those."
            )
    return None


def _holds_on_labels_alone(study: Study, judge: int) -> bool:
    """Outputs that nobody checked are no evidence, unless they are known to weigh the labels."""
    weighed = study.sampling.known_from == "user" and study.sampling.method != "random"
    if weighed or len(study.labelled_items) == len(study.items):
        return True
    parts = study.labelled_only.classes.values() or [study.labelled_only]
    agents = [agent_estimates(part, judge) for part in parts]
    gaps = [gap_estimates(part, judge, None) for part in parts]
    return _evidence(study, agents, gaps).meets_thresholds


def _with_classes(
    records: list[Record], by_class: Mapping[str, Sequence[Any]], kind: type
) -> tuple[Record, ...]:
    """Put under each record the same figures for each class, as a `kind`."""
    if not by_class:
        return tuple(records)
    shared = [field.name for field in fields(kind) if field.name != "class_"]

    def classes(i: int) -> tuple[Any, ...]:
        return tuple(
            kind(name, *(getattr(figures[i].record, field) for field in shared))
            for name, figures in by_class.items()
        )

    return tuple(replace(record, classes=classes(i)) for i, record in enumerate(records))
