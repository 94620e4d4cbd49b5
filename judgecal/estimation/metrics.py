"""The metrics that an audit gives for one judge on one agent, and their registry.

A metric is a function from a `Domain` to a `Statistic`. Adding one takes two steps. First write it
here. This is precision, the share of the judge's passes that people pass too:

    @metric(proportion, applies=lambda domain: domain.data.labels.outcome.binary, same_scale=True)
    def precision(domain: Domain) -> Statistic:
        if not domain.score.any():
            return Statistic.undefined("the judge passes nothing")
        sample = domain.sample
        passed = sample.from_all_rows(domain.score)
        good = sample.from_labels(domain.label[domain.labelled])
        return sample.mean(passed * good) / sample.mean(passed)

Test for an empty denominator on the domain, not on arrays that hold pseudo-rows.

Then give `results.judge.AgentAudit` a field of the same name, which puts it in the audit's JSON.
The default lets stored audits load:

    precision: Estimate | None = None

`sample.mean` estimates a mean over all items from the labelled ones, and arithmetic on the results
carries their errors along, so weights, clusters and the interval need no further code. The same
function applied to `domain.unweighted` gives the figure with equal weights.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce, wraps
from typing import Any

import numpy as np

from judgecal.data.outcomes.base import NO_VARIATION
from judgecal.estimation.bounds import envelope, widen_for_unseen_errors
from judgecal.estimation.domain import UNKNOWN_RATE, Domain, UnweightedDomain
from judgecal.estimation.joint import joint_distribution, moments, square_root
from judgecal.stats.arrays import Bools, Floats, Real, mean_by, midranks
from judgecal.stats.intervals import (
    COEFFICIENT,
    CONDITIONAL_PROPORTION,
    PROPORTION,
    UNBOUNDED,
    Estimate,
    critical_value,
)
from judgecal.stats.statistic import Statistic

MAX_UNCOVERED_SHARE = 0.1
"""If the labels leave more of the items uncovered, s, f and kappa are undefined, because the bias
bound on a ratio is only a first-order one."""
MIN_DOUBLE_LABELLED = 10
"""The fewest items with several votes from which the labels' noise is estimated."""
ADJUDICATION_SHARE = 0.9
"""If this share of the items with several votes contradict the judge, they were chosen for that."""
MIN_CLUSTERS_TO_CORRELATE = 4
DIFFERENT_SCALES = "the judge and the people grade on different scales"
CONSTANT_GRADES = "one side gives the same grade throughout"

DomainStatistic = Callable[[Domain], Statistic]
Interval = Callable[[Statistic, Domain, float], Estimate]
"""Gives a statistic of a domain its interval at a confidence level, on the user's scale."""


# The registry


@dataclass(frozen=True)
class Metric:
    """A figure of an audit.

    Attributes:
        statistic: Its value and sampling error, with verdicts and labels on a scale of 0 to 1.
        interval: How it gets its confidence interval.
        applies: Whether the domain's outcome has this figure at all. If not, the field is null.
    """

    statistic: DomainStatistic
    interval: Interval
    applies: Callable[[Domain], bool] | None = None

    def estimate(self, domain: Domain, confidence: float) -> Estimate | None:
        """The figure with its interval, or `None` if the outcome has no such figure."""
        if self.applies and not self.applies(domain):
            return None
        return self.interval(self.statistic(domain), domain, confidence)


METRICS: dict[str, Metric] = {}
"""Every metric, by the name of its field in an audit."""


def estimate_all(domains: Sequence[Domain], confidence: float) -> dict[str, Any]:
    """Every metric of one agent, given its domain under each plausible sample design."""
    estimates: dict[str, Estimate | None] = {}
    for name, each in METRICS.items():
        by_design = (each.estimate(domain, confidence) for domain in domains)
        found = [estimate for estimate in by_design if estimate is not None]
        estimates[name] = reduce(envelope, found) if found else None
    return estimates


def metric(
    interval: Interval,
    *,
    applies: Callable[[Domain], bool] | None = None,
    same_scale: bool = False,
    full_coverage: bool = False,
) -> Callable[[DomainStatistic], DomainStatistic]:
    """Register a function as the metric of its name. See `Metric` and `on_scored_items`."""

    def register(function: DomainStatistic) -> DomainStatistic:
        statistic = on_scored_items(same_scale=same_scale, full_coverage=full_coverage)(function)
        METRICS[function.__name__] = Metric(statistic, interval, applies)
        return statistic

    return register


def on_scored_items(
    *, labels: bool = True, same_scale: bool = False, full_coverage: bool = False
) -> Callable[[DomainStatistic], DomainStatistic]:
    """Compute a statistic once for each domain, on the items that the judge scored.

    The function is not called, and the statistic is undefined with a reason, unless its
    requirements are met.

    Args:
        labels: It requires some scored item to have a label.
        same_scale: It requires verdicts and labels to be on the same scale.
        full_coverage: It requires the labels to cover all but `MAX_UNCOVERED_SHARE` of the items.
    """

    def unmet_requirement(domain: Domain) -> str | None:
        if same_scale and not domain.comparable:
            return DIFFERENT_SCALES
        if labels and not domain.n_labelled:
            return f"no output{domain.of_agent} that the judge scored has a label"
        if labels and domain.design.withholds_rate(domain.items):
            return f"many outputs{domain.of_agent} had no chance of a label"
        if full_coverage and joint_distribution(domain).uncovered_share > MAX_UNCOVERED_SHARE:
            return f"no label covers a large group of the outputs{domain.of_agent}"
        return None

    def decorate(function: DomainStatistic) -> DomainStatistic:
        @wraps(function)
        def cached(domain: Domain) -> Statistic:
            scored = domain.scored
            if function not in scored.cache:
                reason = unmet_requirement(scored)
                scored.cache[function] = Statistic.undefined(reason) if reason else function(scored)
            statistic: Statistic = scored.cache[function]
            return statistic

        return cached

    return decorate


# Intervals


def proportion(statistic: Statistic, domain: Domain, confidence: float) -> Estimate:
    """The interval for a share, from 0 to 1."""
    return statistic.confidence_interval(confidence, PROPORTION)


def coefficient(statistic: Statistic, domain: Domain, confidence: float) -> Estimate:
    """The interval for a coefficient, from −1 to 1."""
    return statistic.confidence_interval(confidence, COEFFICIENT)


def _measured_interval(statistic: Statistic, domain: Domain, confidence: float) -> Estimate:
    rate = domain.scored.score_interval(statistic, confidence)
    return domain.data.verdicts.outcome.scale_mean(rate)


def _corrected_interval(statistic: Statistic, domain: Domain, confidence: float) -> Estimate:
    rate = domain.score_interval(statistic, confidence, domain.corrected_estimand)
    return domain.data.labels.outcome.scale_mean(rate)


def _s_or_f_interval(statistic: Statistic, domain: Domain, confidence: float) -> Estimate:
    """For scores, s and f are the ends of a fitted line, which may lie off the scale."""
    estimand = UNBOUNDED if _has_score_labels(domain) else CONDITIONAL_PROPORTION
    estimate = statistic.confidence_interval(confidence, estimand)
    return domain.data.verdicts.outcome.scale_mean(estimate)


def _s_minus_f_interval(statistic: Statistic, domain: Domain, confidence: float) -> Estimate:
    """A difference of two rates lies within ±1, but the slope of a line need not."""
    estimand = UNBOUNDED if _has_score_labels(domain) else COEFFICIENT
    return statistic.confidence_interval(confidence, estimand)


def _offset_interval(statistic: Statistic, domain: Domain, confidence: float) -> Estimate:
    """Widened for unseen errors, because it is tested against `max_offset`."""
    estimate = statistic.confidence_interval(confidence)
    estimate = widen_for_unseen_errors(estimate, 0.0, (domain.scored,), confidence)
    return domain.data.verdicts.outcome.scale_difference(estimate)


def _kappa_interval(statistic: Statistic, domain: Domain, confidence: float) -> Estimate:
    """With equal weights, the kappa of scores is treated as the correlation that it resembles."""
    if statistic.defined and isinstance(domain, UnweightedDomain) and _has_score_labels(domain):
        return _fisher_interval(_kappa_from_sums, domain.score, domain.label, domain, confidence)
    return coefficient(statistic, domain, confidence)


def _has_score_labels(domain: Domain) -> bool:
    return domain.data.labels.outcome.continuous


def _has_ties(domain: Domain) -> bool:
    return domain.data.labels.outcome.tie is not None


def _has_offset(domain: Domain) -> bool:
    """Categories have no mean, and in a pair one agent gains what the other loses."""
    outcome = domain.data.labels.outcome
    return domain.comparable and not outcome.no_mean_reason and outcome.n_outputs == 1


# The metrics

METRICS["measured"] = Metric(lambda domain: domain.measured, _measured_interval)
METRICS["corrected"] = Metric(lambda domain: domain.corrected, _corrected_interval)


@metric(proportion, same_scale=True)
def agreement(domain: Domain) -> Statistic:
    """The probability that a verdict and a vote on the same item agree."""
    return _with_binomial_floor(joint_distribution(domain).agreement, domain)


@metric(proportion, applies=_has_ties)
def without_ties(domain: Domain) -> Statistic:
    """For pairs, the agreement where neither the judge nor the annotator gives a tie."""
    return _with_binomial_floor(joint_distribution(domain).agreement_without_ties, domain)


def _with_binomial_floor(share: Statistic, domain: Domain) -> Statistic:
    """A share with no variance gets that of two pseudo-counts, and so Wilson's limit.

    That happens if a judge ties every pair, since no imaginary win or loss agrees with it either.
    """
    return share.with_variance_floor(domain.n_labelled / 2**0.5)


@metric(_kappa_interval, same_scale=True, full_coverage=True)
def kappa(domain: Domain) -> Statistic:
    """Cohen's (1960) kappa or, for scores, his (1968) kappa with quadratic weights."""
    joint = joint_distribution(domain)
    if not joint.labels_vary:
        return joint.constant_labels()
    observed, by_chance = joint.disagreement
    if by_chance.value < NO_VARIATION:
        return joint.constant_labels()
    statistic: Statistic = _kappa(observed, by_chance)
    return statistic.with_variance_floor(domain.n_labelled)


def _kappa(observed_disagreement: Real, chance_disagreement: Real) -> Real:
    return (chance_disagreement - observed_disagreement) / chance_disagreement


@metric(_s_or_f_interval, full_coverage=True)
def s(domain: Domain) -> Statistic:
    """Sensitivity: the judge's mean where people give the top grade."""
    return joint_distribution(domain).s_and_f[0]


@metric(_s_or_f_interval, full_coverage=True)
def f(domain: Domain) -> Statistic:
    """The false positive rate: the judge's mean where people give the bottom grade."""
    return joint_distribution(domain).s_and_f[1]


@metric(_s_minus_f_interval)
def s_minus_f(domain: Domain) -> Statistic:
    """Youden's J: the share of a true difference that the judge shows."""
    return s(domain) - f(domain)


@metric(_offset_interval, applies=_has_offset)
def offset(domain: Domain) -> Statistic:
    """The judge's mean minus the people's."""
    return domain.as_score_difference(domain.measured - domain.corrected)


@metric(coefficient, applies=_has_score_labels)
def rank_correlation(domain: Domain) -> Statistic:
    """Spearman's correlation of verdicts and labels."""
    joint = joint_distribution(domain)
    score, label = domain.score[domain.labelled], domain.label[domain.labelled]
    if not joint.labels_vary:
        return joint.constant_labels()
    if np.ptp(score) < NO_VARIATION:
        return Statistic.undefined(f"the judge gives one score to every output{domain.of_agent}")
    lay_out = domain.sample.from_labels
    ranks = moments(domain, lay_out(_ranks(score), 0.5, 0.5), lay_out(_ranks(label)))
    return ranks.covariance / square_root(ranks.verdict_variance * ranks.label_variance)


def _ranks(values: Floats) -> Floats:
    """Ranks divided by their number."""
    return midranks(values) / len(values)


# Statistics that gaps, statuses and the choice of a judge are built from


@on_scored_items()
def corrected_on_scored(domain: Domain) -> Statistic:
    """The mean label over the items that the judge scored."""
    return domain.corrected


@on_scored_items(labels=False)
def bounded_s_minus_f(domain: Domain) -> Statistic:
    """s − f, where an s or an f that is undefined may be anything from 0 to 1."""
    if s_minus_f(domain).defined:
        return s_minus_f(domain)
    high, low = (
        rate if rate.defined else Statistic.unknown(*UNKNOWN_RATE)
        for rate in (s(domain), f(domain))
    )
    return high - low


@on_scored_items()
def covariance(domain: Domain) -> Statistic:
    """The covariance of verdicts and labels."""
    return joint_distribution(domain).covariance


@on_scored_items(labels=False)
def verdict_variance(domain: Domain) -> Statistic:
    """The variance of the verdicts."""
    if not domain.measured.defined:
        return domain.measured
    mean = domain.measured.value
    smallest, largest = sorted([mean**2, (1 - mean) ** 2])
    return domain.rows.mean((domain.score - mean) ** 2, (smallest, largest))


@on_scored_items()
def correlation(domain: Domain) -> Statistic:
    """Pearson's correlation of verdicts and labels."""
    if not covariance(domain).defined:
        return covariance(domain)
    label_sd, variance = float(np.nanstd(domain.label)), verdict_variance(domain)
    if min(label_sd, variance.value) < NO_VARIATION:
        return Statistic.undefined(CONSTANT_GRADES)
    return (covariance(domain) / square_root(variance) / label_sd).clipped(-1, 1)


def selection_score(domain: Domain) -> Statistic:
    """What judges are ranked by: agreement times the share scored, so that unscored is a miss.

    If verdicts and labels are on different scales, the correlation replaces the agreement.
    """
    if not domain.n_labelled:
        return Statistic.undefined(f"no output{domain.of_agent} has a label")
    accuracy = agreement(domain) if domain.comparable else correlation(domain)
    if not accuracy.defined:
        return Statistic(0.0)
    if domain.scored is domain:
        return accuracy
    return accuracy * domain.rows.mean((~np.isnan(domain.score)).astype(float))


# Noise in the labels, which is estimated from items that have several votes


@on_scored_items(labels=False)
def label_noise_variance(domain: Domain) -> Statistic:
    """The variance of the votes on one item."""
    if domain.design.depends_on_label:
        return Statistic.undefined("labels drawn by label do not show their own noise")
    labels = domain.data.labels.annotator_votes  # A review's final label would hide disagreement.
    votes, position = labels.votes_on(domain.items[domain.labelled])
    n_votes = np.bincount(position, minlength=domain.n_labelled)
    several = n_votes > 1
    if np.count_nonzero(several) < MIN_DOUBLE_LABELLED:
        return Statistic.undefined(f"too few outputs{domain.of_agent} were labelled twice")
    if _second_votes_follow_the_judge(domain, several):
        return Statistic.undefined("second labels were given only where the judge differed")

    vote = labels.value[votes]
    mean = mean_by(position, vote, domain.n_labelled)[several]
    mean_square = mean_by(position, vote**2, domain.n_labelled)[several]
    variances = (mean_square - mean**2) * n_votes[several] / (n_votes[several] - 1)
    items = domain.items[domain.labelled[several]]
    rows = domain.design.sampled_rows(items, domain.label_weight[several])
    # Two votes rarely differ, but then by a lot, so a small sample may show too little noise.
    vote_variance = domain.votes[1].var() if _has_score_labels(domain) else 0.25
    unseen = Statistic.noise(4 * vote_variance / rows.n_units)
    return rows.mean(variances, (0.0, 2 * vote_variance), subsample=True) + unseen


def _second_votes_follow_the_judge(domain: Domain, several: Bools) -> bool:
    """Votes that contradict the judge are wrong more often than others, so they overstate noise."""
    threshold = domain.data.labels.outcome.disagreement_threshold
    contradicted = domain.mean_over_votes(lambda score, vote: np.abs(score - vote) > threshold) > 0
    return bool(not several.all() and contradicted[several].mean() >= ADJUDICATION_SHARE)


@on_scored_items(full_coverage=True)
def true_variance(domain: Domain) -> Statistic:
    """The variance of the labels without their noise: the covariance of two votes on one item.

    It assumes that two people err independently.
    """
    noise = label_noise_variance(domain)
    return joint_distribution(domain).vote_variance - noise if noise.defined else noise


@on_scored_items()
def offset_without_noise(domain: Domain) -> Statistic:
    """The offset that labels without noise would give."""
    return joint_distribution(domain).offset_without_noise(label_noise_variance(domain))


def s_minus_f_margin_without_noise(domain: Domain, least: float) -> Statistic:
    """A statistic that is positive if labels without noise would put s − f above `least`.

    Without noise, s − f is covariance / true variance. This form avoids the ratio (Fieller, 1954).
    """
    variance = true_variance(domain)
    return covariance(domain) - variance * least if variance.defined else variance


# Correlations with equal weights


def correlation_interval(domain: Domain, confidence: float, *, ranks: bool = False) -> Estimate:
    """Pearson's correlation on an unweighted domain, or with `ranks` Spearman's."""
    score, label = domain.score, domain.label
    if not (np.ptp(score) and np.ptp(label)):
        return Estimate.undefined(CONSTANT_GRADES)
    if ranks:
        score, label = _ranks(score), _ranks(label)
    return _fisher_interval(_pearson_from_sums, score, label, domain, confidence)


def _fisher_interval(
    from_sums: Callable[[Floats], Floats], x: Floats, y: Floats, domain: Domain, confidence: float
) -> Estimate:
    """Fisher's z interval, with the cluster jackknife's error if that exceeds 1 / √(n − 3).

    `from_sums` computes the coefficient from the sums of 1, x, y, x², y² and xy.
    """
    rows = domain.rows
    if rows.n_units < MIN_CLUSTERS_TO_CORRELATE:
        return Estimate.undefined(f"it takes {MIN_CLUSTERS_TO_CORRELATE} labelled outputs")
    terms = (np.ones(len(x)), x, y, x * x, y * y, x * y)
    by_cluster = np.array([rows.sum_by_unit(term) for term in terms])
    totals = by_cluster.sum(axis=1, keepdims=True)
    [r], leave_one_out = from_sums(totals), from_sums(totals - by_cluster)
    if not rows.fpc:
        return Estimate(float(r), float(r), float(r), se=0.0)

    nearly_one = 1 - 1 / len(x) ** 2  # About the effect of swapping two neighbouring values.
    z = np.arctanh(np.clip(r, -nearly_one, nearly_one))
    dz_dr = np.cosh(z) ** 2
    # The jackknife is applied to r, because z is infinite when the only misfit is left out.
    jackknife_se = np.sqrt((len(leave_one_out) - 1) * leave_one_out.var()) * dz_dr
    se = max(jackknife_se, 1 / np.sqrt(rows.n_units - 3)) * rows.fpc
    half_width = critical_value(confidence, rows.n_units - 1) * se
    low, high = min(np.tanh(z - half_width), r), max(np.tanh(z + half_width), r)
    return Estimate(float(r), float(low), float(high), se=float(se / dz_dr))


def _pearson_from_sums(sums: Floats) -> Floats:
    """Pearson's correlation, or 0 where one side is constant."""
    n, x, y, xx, yy, xy = sums
    spread = np.sqrt(np.maximum((n * xx - x * x) * (n * yy - y * y), 0).round(12))
    pearson: Floats = np.clip((n * xy - x * y) / np.where(spread > 0, spread, np.inf), -1, 1)
    return pearson


def _kappa_from_sums(sums: Floats) -> Floats:
    """Kappa with quadratic weights, or 0 where both sides give one and the same score."""
    n, x, y, xx, yy, xy = sums
    observed, by_chance = n * (xx + yy - 2 * xy), n * (xx + yy) - 2 * x * y
    varies = by_chance.round(12) > 0
    return np.where(varies, _kappa(observed, np.where(varies, by_chance, 1.0)), 0.0)
