"""The outlook: the probability that a judge meets every requirement of `trusted`.

A status says only what the labels have shown, and with few labels that is little. The outlook says
which way they point, and so chooses the next step. It never changes a status or passes a gate.

Each agent's estimates are taken as jointly normal, and each quantity is pooled over agents by
`stats.random_effects`. The chance is the share of posterior draws that meet all the requirements.
For one product with pass/fail it is close to that under Jeffreys' prior. With several agents and
few labels, it rests partly on the prior for their spread.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from judgecal.analysis.audit.estimates import (
    JudgeEstimates,
    JudgeGapEstimates,
    offset_on_all_outputs,
)
from judgecal.analysis.audit.status import POWER_INFLATION, StatusDecision
from judgecal.estimation import metrics
from judgecal.estimation.domain import Domain
from judgecal.estimation.study import Study
from judgecal.results.judge import NextStepCode, Outlook
from judgecal.results.status import Status
from judgecal.stats.arrays import Bools, Floats, sum_by
from judgecal.stats.intervals import Estimate, critical_value
from judgecal.stats.random_effects import error_correlations, posterior_draws
from judgecal.stats.statistic import NEGLIGIBLE_SE, Statistic

PROMISING, DOUBTFUL = 0.8, 0.2
"""The outlook is `promising` above the first chance, `doubtful` below the second, else `open`."""
CHANCE_RANGE: dict[Status, tuple[float, float]] = {
    "trusted": (PROMISING + 0.01, 0.99),
    "unproven": (0.01, 0.99),
    "tilted": (0.01, DOUBTFUL - 0.01),
    "weak": (0.01, DOUBTFUL - 0.01),
}
"""The chance is approximate, so it is never certain and yields to a status that is shown."""
N_DRAWS = 4000
ONE_SIGMA = math.erf(1 / math.sqrt(2))
"""At this level, Wilson's interval is centred on the mean of Jeffreys' posterior."""
RIDGE = 1e-6
"""Keeps a matrix of correlations positive definite when one metric determines another."""


class OutlookAndStep(NamedTuple):
    """A judge's outlook and what follows from it. `JudgeAudit` describes the fields."""

    outlook: Outlook | None
    only_rate_off: bool
    next_step: NextStepCode


class _Requirement(NamedTuple):
    """A range in which a quantity must lie for every agent, on a scale of 0 to 1."""

    statistics: list[Statistic]
    estimates: list[Estimate]
    low: float
    high: float
    is_offset: bool = False


def assess_outlook(
    estimates: JudgeEstimates, decision: StatusDecision, n_unlabelled: int
) -> OutlookAndStep:
    """A judge's outlook, unless the data hold a barrier to trust, and the next step."""
    codes = {reason.code for reason in decision.reasons}
    is_barred = any(reason.bars_every_metric for reason in decision.reasons)
    outlook, only_rate_off = None, False
    if not is_barred:
        chance, without_offset, is_complete = _chances(estimates)
        outlook = _outlook(chance, decision.status)
        only_rate_off = (
            is_complete
            and without_offset > PROMISING
            and outlook.reading == "doubtful"
            and codes.isdisjoint({"favours_agent", "s_minus_f_too_low", "limit_missed"})
        )
        if not is_complete and decision.status != "trusted" and outlook.reading != "doubtful":
            outlook = None  # What could not be estimated can lower the chance, but not raise it.

    step: NextStepCode = "label_more" if n_unlabelled else "add_outputs"
    if decision.status == "trusted":
        step = "rely"
    elif only_rate_off:
        step = "correct_rate"
    elif decision.status != "unproven":
        step = "fix_judge"
    elif is_barred:
        step = "remove_barrier"
    elif "favour_or_label_noise" in codes:
        step = "label_twice"
    elif outlook and outlook.reading == "doubtful":
        step = "fix_judge"
    elif _is_out_of_reach(estimates, decision, n_unlabelled):
        step = "add_outputs"
    return OutlookAndStep(outlook, only_rate_off, step)


def _is_out_of_reach(
    estimates: JudgeEstimates, decision: StatusDecision, n_unlabelled: int
) -> bool:
    """Whether a label on every output would have less than even odds of settling the status."""
    n_labelled = float(np.mean([agent.record.n_labelled for agent in estimates.agents]))
    if not estimates.gaps and n_unlabelled > n_labelled:
        return False  # The projection is too rough to say so of a product that is mostly unseen.
    return (decision.more_outputs or 0) > (POWER_INFLATION - 1) * (n_labelled + n_unlabelled)


def _outlook(chance: float, status: Status) -> Outlook:
    chance = round(float(np.clip(chance, *CHANCE_RANGE[status])), 2)
    if chance > PROMISING:
        return Outlook(chance, "promising")
    return Outlook(chance, "doubtful" if chance < DOUBTFUL else "open")


def _chances(estimates: JudgeEstimates) -> tuple[float, float, bool]:
    """The chance, the same ignoring the offset, and whether every requirement was estimated."""
    rng = np.random.default_rng(0)  # The same data always get the same chance.
    requirements = list(_requirements(estimates))
    estimated = [each for each in requirements if any(s.defined for s in each.statistics)]
    is_complete = all(s.defined for each in requirements for s in each.statistics)

    offset_met, others_met = np.ones((2, N_DRAWS), bool)
    for requirement, met in zip(estimated, _draw_requirements(estimated, rng), strict=True):
        if requirement.is_offset:
            offset_met &= met
        else:
            others_met &= met
    study, max_favour = estimates.study, estimates.thresholds.max_favour
    for _, of_class in groupby(estimates.gaps, attrgetter("class_")):
        gaps = list(of_class)
        favour_met = _draw_favour(study, gaps, max_favour, rng)
        records = [gap.record for gap in gaps]
        effects = [each.unscored_effect for each in records if each.unscored_effect is not None]
        if favour_met is None or any(effect.value is None for effect in effects):
            is_complete = False
            continue
        size = max_favour * study.label_outcome.span
        others_met &= favour_met & _draw_all_within(effects, size, study.confidence, rng)
    return float((others_met & offset_met).mean()), float(others_met.mean()), is_complete


# Requirements on each agent


def _requirements(estimates: JudgeEstimates) -> Iterator[_Requirement]:
    study, judge, thresholds = estimates.study, estimates.judge, estimates.thresholds
    for of_class in study.classes.values() or [study]:
        domains = [of_class.by_judge[judge].domain(agent) for agent in study.agents]
        yield _on_metric("s_minus_f", domains, thresholds.min_s_minus_f, math.inf)
        if not estimates.agents[0].offsets:
            continue
        offsets = [[metrics.offset(domain) for domain in domains]]
        if any(domain.scored is not domain for domain in domains):
            offsets.append([offset_on_all_outputs(domain) for domain in domains])
        for statistics in offsets:
            intervals = [each.confidence_interval(ONE_SIGMA) for each in statistics]
            size = thresholds.max_offset
            yield _Requirement(statistics, intervals, -size, size, is_offset=True)
    for limit in estimates.user_limits:
        low, high = sorted([limit.threshold, limit.side * math.inf])
        for class_ in dict.fromkeys(case.class_ for case in limit.cases):
            domains = [case.domains[0] for case in limit.cases if case.class_ == class_]
            yield _on_metric(limit.metric, domains, low, high)


def _on_metric(name: str, domains: list[Domain], low: float, high: float) -> _Requirement:
    metric = metrics.METRICS[name]
    intervals = [metric.interval(metric.statistic(each), each, ONE_SIGMA) for each in domains]
    return _Requirement(list(map(metric.statistic, domains)), intervals, low, high)


def _draw_requirements(
    requirements: Sequence[_Requirement], rng: np.random.Generator
) -> Iterator[Bools]:
    """For each requirement, the draws in which every agent with an estimate meets it."""
    if not requirements:
        return
    by_agent = list(zip(*(each.statistics for each in requirements), strict=True))
    identity = np.eye(len(requirements))
    correlations = [error_correlations(row) for row in by_agent if all(s.defined for s in row)]
    factor = np.linalg.cholesky(np.mean(correlations or [identity], axis=0) + RIDGE * identity)
    independent = rng.standard_normal((N_DRAWS, len(by_agent) + 1, len(requirements)), np.float32)
    for requirement, loadings in zip(requirements, factor.astype(np.float32), strict=True):
        defined = [each for each in requirement.estimates if each.value is not None]
        centre = np.array([sum(each.limits) / 2 for each in defined])
        se = np.array([max(each.width / 2, each.se or 0) for each in defined])
        draws = posterior_draws(centre, se, independent[:, : len(defined) + 1] @ loadings)
        yield (draws.min(axis=1) >= requirement.low) & (draws.max(axis=1) <= requirement.high)


# Requirements on each pair of agents


def _draw_favour(
    study: Study, gaps: Sequence[JudgeGapEstimates], size: float, rng: np.random.Generator
) -> Bools | None:
    """The draws in which favour is small, by the measure that is likeliest to show so."""
    by_pair = [gap.favour_measures for gap in gaps]
    by_measure = [
        _draw_gaps_within(study, measure, size, rng)
        for measure in zip(*by_pair, strict=True)
        if all(each.value is not None for each in measure)
    ]
    return max(by_measure, key=np.count_nonzero, default=None)


def _draw_all_within(
    effects: Sequence[Estimate], size: float, confidence: float, rng: np.random.Generator
) -> Bools:
    """The draws in which the unscored outputs move no gap by `size`.

    Only some agents have such outputs, so these effects are not pooled. The worst decides.
    """
    if not effects:
        return np.ones(N_DRAWS, bool)
    value, se = _values_and_errors(effects, confidence)
    worst = np.argmax((np.abs(value) - size) / np.maximum(se, NEGLIGIBLE_SE))
    within: Bools = np.abs(rng.normal(value[worst], se[worst], N_DRAWS)) < size
    return within


def _values_and_errors(gaps: Sequence[Estimate], confidence: float) -> tuple[Floats, Floats]:
    """Each gap, and the standard error that would give a normal interval as wide as its own."""
    value, width = np.array([(gap.value, gap.width) for gap in gaps]).T
    return value, width / 2 / critical_value(confidence)


def _draw_gaps_within(
    study: Study, gaps: Sequence[Estimate], size: float, rng: np.random.Generator
) -> Bools:
    """The draws in which every gap is within ±`size`. A gap is a difference of agents' effects."""
    agents, sides = np.unique(study.pairs, return_inverse=True)
    baseline, candidate = sides.reshape(-1, 2).T
    n = len(agents)
    value, error = np.divide(_values_and_errors(gaps, study.confidence), study.verdict_outcome.span)
    variance = error**2

    # The effects that fit the gaps best, by least squares on the graph of pairs.
    adjacent = np.zeros((n, n))
    adjacent[baseline, candidate] = adjacent[candidate, baseline] = 1
    n_pairs = adjacent.sum(axis=1)
    leads = sum_by(candidate, value, n) - sum_by(baseline, value, n)
    effect = np.linalg.solve(np.diag(n_pairs + RIDGE) - adjacent, leads)
    # An agent's gaps share its labels, but with pairwise verdicts each gap has its own.
    mean_variance = (sum_by(candidate, variance, n) + sum_by(baseline, variance, n)) / n_pairs
    se = np.sqrt(mean_variance / (n_pairs + 1 if study.data.items.pairwise else 2))

    draws = posterior_draws(effect, se, rng.standard_normal((N_DRAWS, n + 1)))
    if len(gaps) < n:  # Each agent is set against one baseline.
        largest = np.abs(draws[:, candidate] - draws[:, baseline]).max(axis=1)
    else:
        largest = np.ptp(draws, axis=1)
    within: Bools = largest < size
    return within
