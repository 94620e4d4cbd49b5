"""A judge's agreement with the labels: as counts, as unweighted metrics, and over all agents.

The counts and the unweighted metrics are what a user would work out by hand. Each vote on an
output that the judge scored counts once, and no sampling weights apply.
"""

from collections import Counter
from dataclasses import fields

import numpy as np

from judgecal.estimation import metrics
from judgecal.estimation.domain import Domain
from judgecal.estimation.estimator import Estimator
from judgecal.estimation.joint import WinLossTie
from judgecal.estimation.study import Study
from judgecal.results.judge import (
    AgreementCounts,
    BinaryConfusion,
    PairVoteCounts,
    UnseenClass,
    UnweightedMetrics,
)
from judgecal.stats.arrays import Bools, Floats, sum_by
from judgecal.stats.exact import clopper_pearson_upper
from judgecal.stats.intervals import PROPORTION, Estimate
from judgecal.stats.statistic import Statistic

MAX_TABLE_LEVELS = 12
"""With more distinct scores than this, a confusion table is too large to read and is left out."""
MIN_DIFFERENCE_RANGE = 0.5
"""The pseudo-rows of a mean difference in scores lie at the largest difference seen, but at least
this share of the scale out. So a sample without a large error still allows for one."""

ConfusionTable = dict[str, dict[str, int]]
"""The number of votes, by label and then by verdict."""


# Over all agents


def overall_agreement(study: Study, estimator: Estimator, confidence: float) -> Estimate:
    """The mean of the agents' weighted agreements."""
    return metric_over_agents(study, estimator, metrics.METRICS["agreement"], confidence)


def metric_over_agents(
    study: Study, estimator: Estimator, metric: metrics.Metric, confidence: float
) -> Estimate:
    """The mean of a metric over the agents, with the same kind of interval as one agent's gets."""

    def under_one_design(each: Estimator) -> Estimate:
        mean = mean_over_agents(study, each, metric.statistic)
        return metric.interval(mean, each.domain(study.agents[0]), confidence)

    return estimator.across_designs(under_one_design)


def mean_over_agents(
    study: Study, estimator: Estimator, metric: metrics.DomainStatistic
) -> Statistic:
    """The mean of a metric over the agents for which it is defined."""
    by_agent = [metric(estimator.domain(agent)) for agent in study.agents]
    return Statistic.mean([each for each in by_agent if each.defined] or by_agent)


# Counts


def agreement_counts(study: Study, judge: int) -> AgreementCounts:
    """How many votes meet a verdict, and how many of those equal it."""
    verdicts, votes = _verdicts_and_votes(study, judge)
    if not study.data.same_outcome:
        return AgreementCounts(len(votes), None)
    return AgreementCounts(len(votes), int(study.label_outcome.equal(verdicts, votes).sum()))


def pair_vote_counts(study: Study, judge: int) -> PairVoteCounts | None:
    """For pairs: the same, with and without ties, as papers count it (Zheng and others, 2023)."""
    if not study.data.items.pairwise:
        return None
    verdicts, votes = map(WinLossTie.from_verdicts, _verdicts_and_votes(study, judge))
    same_winner = float(verdicts.wins @ votes.wins + verdicts.losses @ votes.losses)
    return PairVoteCounts(
        n=float(len(votes.ties)),
        agree=same_winner + float(verdicts.ties @ votes.ties),
        n_without_ties=float(np.dot(1 - verdicts.ties, 1 - votes.ties)),
        agree_without_ties=same_winner,
    )


def _verdicts_and_votes(study: Study, judge: int) -> tuple[Floats, Floats]:
    """For each vote on an item that the judge scored: its verdict on that item, and the vote."""
    labels = study.data.labels
    verdicts = study.data.verdicts.score[judge, labels.item]
    counted = ~np.isnan(verdicts) & study.in_scope[labels.item]
    return verdicts[counted], labels.value[counted]


def binary_confusion(domain: Domain) -> BinaryConfusion | None:
    """For pass/fail: one agent's confusion matrix."""
    if not (domain.comparable and domain.data.labels.outcome.binary):
        return None
    verdicts, votes, _ = domain.scored.votes
    return BinaryConfusion(
        both_pass=float(verdicts @ votes),
        judge_only=float(verdicts @ (1 - votes)),
        people_only=float((1 - verdicts) @ votes),
        both_fail=float((1 - verdicts) @ (1 - votes)),
    )


def category_confusion(domain: Domain) -> ConfusionTable | None:
    """For categories: one agent's confusion matrix, with every category."""
    categories = domain.data.labels.outcome.categories
    if not categories:
        return None
    codes = list(map(float, range(len(categories))))
    return _confusion_table(domain, codes, codes)


def _confusion_table(
    domain: Domain, label_values: list[float], verdict_values: list[float]
) -> ConfusionTable:
    label_outcome, verdict_outcome = domain.data.labels.outcome, domain.data.verdicts.outcome
    verdicts, votes, _ = domain.scored.votes
    counts = Counter(zip(votes.tolist(), verdicts.tolist(), strict=True))
    return {
        label_outcome.format_value(label): {
            verdict_outcome.format_value(verdict): counts[label, verdict]
            for verdict in verdict_values
        }
        for label in label_values
    }


# Classes that no label holds


def unseen_classes(study: Study, judge: int) -> tuple[UnseenClass, ...]:
    """For pass/fail and categories: how large each class that an agent's labels lack could be."""
    outcome = study.label_outcome
    if not study.sampling.probabilities_known or study.data.items.pairwise:
        return ()
    classes = np.arange(2 if outcome.binary else len(outcome.categories or ()), dtype=float)
    return tuple(
        UnseenClass(
            agent=domain.name,
            class_=outcome.format_value(value),
            n_labelled=domain.n_labelled,
            at_most=_largest_unseen_share(domain, study.confidence),
        )
        for domain in map(study.by_judge[judge].domain, study.agents)
        if domain.n_labelled
        for value in np.setdiff1d(classes, domain.votes[1]).tolist()
    )


def _largest_unseen_share(domain: Domain, confidence: float) -> float:
    """The exact upper limit after no events, plus the share that the sample does not cover.

    With unequal weights, the unseen event is given the largest (Fay and Feuer, 1997).
    """
    weight = domain.rows.weight * np.nan_to_num(domain.design_weight)
    labelled = weight[domain.labelled]
    by_cluster = sum_by(domain.rows.unit[domain.labelled], labelled)
    n_effective = labelled.sum() / max(by_cluster.max(), weight.max())
    skipped = weight[np.isin(domain.items, domain.data.labels.skipped)].sum()
    covered = (
        domain.rows.weight[weight > 0].sum()
        * (1 - domain.uncovered_share)
        * (1 - skipped / (skipped + labelled.sum()))
    )
    return float(1 - covered * (1 - clopper_pearson_upper(0, n_effective, confidence)))


# Unweighted metrics, for one product


def unweighted_metrics(study: Study, judge: int) -> UnweightedMetrics | None:
    """The metrics on the labelled outputs alone, if there is one agent and it has any.

    A field of `UnweightedMetrics` that is named after a registered metric gets that metric.
    """
    if len(study.agents) > 1 or study.data.items.pairwise:
        return None
    domain = study.by_judge[judge].domain(study.agents[0]).unweighted
    if not len(domain.items):
        return None

    outcome, confidence = study.label_outcome, study.confidence
    estimates: dict[str, Estimate | None] = {}
    if domain.comparable:
        for field in fields(UnweightedMetrics):
            if metric := metrics.METRICS.get(field.name):
                estimates[field.name] = metric.estimate(domain, confidence)
        if outcome.binary:
            estimates |= _classification_metrics(domain, confidence)
        if outcome.continuous:
            estimates |= _score_differences(domain, confidence)
    if outcome.continuous or study.verdict_outcome.continuous:
        estimates["pearson"] = metrics.correlation_interval(domain, confidence)
        estimates["spearman"] = metrics.correlation_interval(domain, confidence, ranks=True)

    [(commonest_label, n_commonest)] = Counter(domain.label.tolist()).most_common(1)
    return UnweightedMetrics(
        table=_observed_confusion(domain),
        commonest_label=outcome.format_value(commonest_label),
        commonest_share=n_commonest / len(domain.label),
        **estimates,
    )


def _observed_confusion(domain: Domain) -> ConfusionTable | None:
    """The confusion matrix of the values that occur."""
    labels, verdicts = np.unique(domain.label), np.unique(domain.score)
    if domain.comparable:
        labels = verdicts = np.union1d(labels, verdicts)
    too_many = max(len(labels), len(verdicts)) > MAX_TABLE_LEVELS
    if too_many and not domain.data.labels.outcome.categories:
        return None
    return _confusion_table(domain, labels.tolist(), verdicts.tolist())


def _classification_metrics(domain: Domain, confidence: float) -> dict[str, Estimate]:
    """For pass/fail, with a pass as the positive class."""

    def share(condition: Bools, among: Bools, if_empty: str) -> Estimate:
        if not among.any():
            return Estimate.undefined(if_empty)
        mean = domain.where(among).rows.mean(condition[among].astype(float))
        return mean.confidence_interval(confidence, PROPORTION)

    passed, failed, good = domain.score > 0.5, domain.score < 0.5, domain.label > 0.5
    one, zero = domain.data.labels.outcome.extreme_grades
    jaccard = share(passed & good, passed | good, f"neither side ever says {one}")
    return {
        "tpr": share(passed, good, f"no output is labelled {one}"),
        "tnr": share(failed, ~good, f"no output is labelled {zero}"),
        "precision": share(good, passed, f"the judge says {one} of no labelled output"),
        "f1": _f1_from_jaccard(jaccard),
    }


def _f1_from_jaccard(jaccard: Estimate) -> Estimate:
    """F1 = 2J / (1 + J). The Jaccard index J is a proportion, so its limits carry over."""
    if jaccard.value is None:
        return jaccard
    value, low, high = (2 * j / (1 + j) for j in (jaccard.value, *jaccard.limits))
    return Estimate(value, low, high, se=2 * (jaccard.se or 0) / (1 + jaccard.value) ** 2)


def _score_differences(domain: Domain, confidence: float) -> dict[str, Estimate]:
    """For scores on one scale: how far the verdicts are from the labels."""
    outcome, difference = domain.data.labels.outcome, domain.score - domain.label
    largest = max(np.abs(difference).max(), MIN_DIFFERENCE_RANGE)
    mean = domain.rows.mean(difference, (-largest, largest))
    mean_absolute = domain.rows.mean(np.abs(difference), (0, largest))
    estimates = {
        "mean_difference": outcome.scale_difference(mean.confidence_interval(confidence)),
        "mean_absolute_difference": outcome.scale_difference(
            mean_absolute.confidence_interval(confidence, PROPORTION)
        ),
    }
    if outcome.span > 1:
        within_one = np.abs(difference) * outcome.span <= 1 + 1e-9
        share = domain.rows.mean(within_one.astype(float))
        estimates["within_one"] = share.confidence_interval(confidence, PROPORTION)
    return estimates
