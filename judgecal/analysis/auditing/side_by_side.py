"""Which of several judges to use."""

import warnings
from collections.abc import Mapping
from functools import partial, reduce

import numpy as np

from judgecal.analysis.auditing.agreement import agreement_counts
from judgecal.analysis.auditing.changes import changes_between
from judgecal.analysis.auditing.contest import JudgeCandidate, Measure, correlation, mean_over_agents
from judgecal.analysis.auditing.expenses import cost_per_1000, median_latency
from judgecal.analysis.auditing.judges import overall_agreement
from judgecal.analysis.estimating.domains import Predictor
from judgecal.analysis.estimating.estimator import Estimator, envelope
from judgecal.analysis.estimating.study import Study
from judgecal.results.choice import JudgeDifference, MajorityVote, JudgeComparison, JudgeStanding
from judgecal.results.judge import JudgeAudit
from judgecal.stats.arrays import Floats
from judgecal.stats.estimate import Estimate, bonferroni_level
from judgecal.stats.intervals import DOUBLE_DIFFERENCE, UNIT_RANGE, SIGNED_RANGE, Bounds
from judgecal.stats.statistic import Statistic

STATUS_PREFERENCE = ["trusted", "unproven", "tilted", "weak"]
MIN_JUDGES_FOR_MAJORITY = 3


def compare_judges(whole: Study, audits: Mapping[int, JudgeAudit]) -> JudgeComparison | None:
    """Compare the judges on the study's labels, less any that one of them saw as examples."""
    study = whole.without_examples(whole.judges)
    if len(audits) < 2 or not any(agreement_counts(study, judge).n for judge in study.judges):
        return None
    if study.sampling.is_self_weighting:  # The figures are then those that a user would count.
        study = study.labelled_only
    names, scores = study.data.judges, study.data.verdicts.score
    entrants = {j: JudgeCandidate(study, study.by_judge[j], scores[j]) for j in study.judges}
    level = bonferroni_level(study.confidence, len(audits) * (len(audits) - 1) // 2)
    by_merit = sorted(study.judges, key=lambda judge: -entrants[judge].merit)
    worse = {j for j in by_merit if any(entrants[k].beats(entrants[j], level) for k in by_merit)}
    in_the_running = [judge for judge in by_merit if judge not in worse]
    best = min(in_the_running, key=lambda judge: STATUS_PREFERENCE.index(audits[judge].status))
    others = [judge for judge in by_merit if judge != best]

    def difference(judge: int) -> JudgeDifference:
        lead = entrants[judge].minus(entrants[best], level)
        slope, is_worse = _slope_difference(study, judge, best, level), judge in worse
        if study.data.same_outcome:
            return JudgeDifference(names[judge], lead, slope, None, is_worse)
        return JudgeDifference(names[judge], standings[judge].agreement, slope, lead, is_worse)

    standings = {judge: _standing(whole, study, judge, audits[judge]) for judge in [best, *others]}
    costs = {j: cost for j in in_the_running if (cost := standings[j].cost_per_1000) is not None}
    return JudgeComparison(
        recommended=names[best],
        n_labelled=len(study.labelled_items),
        others=tuple(map(difference, others)),
        agreement=_as_the_winner(study, best, standings[best].agreement),
        standings=tuple(standings.values()),
        cheapest=names[min(costs, key=costs.__getitem__)] if costs else None,
        majority=_majority(study, [entrants[judge] for judge in by_merit]),
        changes=changes_between(study, entrants),
    )


def _standing(whole: Study, study: Study, judge: int, audit: JudgeAudit) -> JudgeStanding:
    estimator = study.by_judge[judge]

    def mean(measure: Measure, bounds: Bounds = UNIT_RANGE) -> Estimate:
        return estimator.across_designs(
            lambda each: mean_over_agents(study, each, measure).rate(study.confidence, bounds)
        )

    return JudgeStanding(
        judge=audit.judge,
        status=audit.status,
        counts=agreement_counts(study, judge),
        agreement=overall_agreement(study, estimator),
        kappa=mean(lambda domain: domain.errors.kappa, SIGNED_RANGE),
        s=study.verdict_outcome.scale_mean(mean(lambda domain: domain.errors.s)),
        f=study.verdict_outcome.scale_mean(mean(lambda domain: domain.errors.f)),
        correlation=None if study.data.same_outcome else mean(correlation, SIGNED_RANGE),
        largest_favour=audit.largest_favour,
        n_unscored=int(np.isnan(study.data.verdicts.score[judge, whole.items]).sum()),
        cost_per_1000=cost_per_1000(whole, judge),
        latency=median_latency(whole, judge),
    )


def _as_the_winner(study: Study, judge: int, agreement: Estimate) -> Estimate:
    """The best of several was lucky, so its lower limit is one that holds for all of them."""
    level = bonferroni_level(study.confidence, len(study.judges))
    for_all = overall_agreement(study, study.by_judge[judge], level)
    return (
        agreement
        if for_all.low is None
        else agreement.with_limits(for_all.low, agreement.limits[1])
    )


def _slope_difference(study: Study, judge: int, best: int, level: float) -> Estimate:
    scores = study.data.verdicts.score
    both = ~np.isnan(scores[judge] + scores[best])
    theirs, ours = study.by_judge[judge], study.by_judge[best]
    if not both.all():
        theirs, ours = theirs.within(both), ours.within(both)

    def through(first: Estimator, second: Estimator) -> Estimate:
        def lead(agent: int) -> Statistic:
            return first.domain(agent).errors.slope - second.domain(agent).errors.slope

        return mean_over_agents(study, first, lambda domain: lead(domain.agent)).confidence_interval(level, DOUBLE_DIFFERENCE)

    return reduce(envelope, map(through, theirs.by_design, ours.by_design))


def _majority(study: Study, by_merit: list[JudgeCandidate]) -> MajorityVote | None:
    """To beat each, it must beat the best, so no allowance is made for their number."""
    if len(by_merit) < MIN_JUDGES_FOR_MAJORITY or not study.data.same_outcome:
        return None
    score = _vote(study)
    vote = JudgeCandidate(study, study.estimator(Predictor(study.verdict_outcome, score)), score)
    return MajorityVote(
        agreement=overall_agreement(study, vote.estimator),
        lead=vote.minus(by_merit[0], study.confidence),
        beats_each=all(map(partial(vote.beats, level=study.confidence), by_merit)),
    )


def _vote(study: Study) -> Floats:
    outcome, scores = study.verdict_outcome, study.data.verdicts.score[study.judges]
    if outcome.no_mean_reason:
        item = np.tile(np.arange(scores.shape[1]), len(scores))
        return outcome.aggregate(item, scores.ravel(), scores.shape[1])
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # No judge scored it.
        median: Floats = np.nanmedian(scores, axis=0)
    if outcome.binary:  # Where the votes are even, the output fails.
        return np.floor(median)
    return median
