"""What one judge gets right and another wrong, as from one version of a prompt to the next."""

import warnings
from collections.abc import Iterator, Mapping
from functools import partial, reduce

import numpy as np

from judgecal.analysis.audit import disagreements
from judgecal.analysis.audit.agreement import agreement_counts
from judgecal.analysis.audit.disagreements import evenly_spaced
from judgecal.analysis.audit.judge import (
    JudgeCandidate,
    Measure,
    correlation,
    mean_over_agents,
    overall_agreement,
)
from judgecal.estimation.domain import Predictor
from judgecal.estimation.estimator import Estimator, envelope
from judgecal.estimation.study import Study
from judgecal.io.words import parse_number
from judgecal.results.audit import (
    ChangedOutput,
    JudgeComparison,
    JudgeDifference,
    JudgeStanding,
    MajorityVote,
    VerdictChanges,
)
from judgecal.results.judge import JudgeAudit
from judgecal.stats.arrays import Bools, Floats, Ints
from judgecal.stats.intervals import (
    DOUBLE_DIFFERENCE,
    SIGNED_RANGE,
    UNIT_RANGE,
    Bounds,
    Estimate,
    bonferroni_level,
)
from judgecal.stats.statistic import Statistic

# merged from analysis.auditing.changes: What one judge gets right and another wrong, as from one version of a prompt to the next.


def changes_between(study: Study, entrants: Mapping[int, JudgeCandidate]) -> VerdictChanges | None:
    """For just two judges, from the one that the table has first."""
    if len(entrants) != 2 or not study.data.same_outcome:
        return None
    calls, names = study.data.verdicts.calls, study.data.judges
    before, after = sorted(entrants, key=lambda judge: calls.row[calls.judge == judge].min())
    was_right, is_right = entrants[before].is_right, entrants[after].is_right
    unscored = study.data.verdicts.unscored_by_any([before, after])
    listed = (was_right != is_right) & study.reportable[study.labelled_items]
    return VerdictChanges(
        before=names[before],
        after=names[after],
        n_fixed=int((is_right & ~was_right).sum()),
        n_broken=int((was_right & ~is_right).sum()),
        n_unscored=int(((was_right != is_right) & unscored[study.labelled_items]).sum()),
        p=entrants[after].exact_p(entrants[before]),
        outputs=tuple(
            _changed_outputs(study, (before, after), study.labelled_items[listed], is_right[listed])
        ),
    )


def _changed_outputs(
    study: Study, judges: tuple[int, int], items: Ints, fixed: Bools
) -> Iterator[ChangedOutput]:
    """Those that broke come first."""
    order = fixed.argsort(kind="stable")[evenly_spaced(len(items), disagreements.MAX_LISTED)]
    first, second = (
        disagreements.disagreement_records(study, judge, items[order]) for judge in judges
    )
    for old, new, is_fixed in zip(first, second, fixed[order], strict=True):
        yield ChangedOutput(
            *(new.task, new.agent, new.opponent, new.run, bool(is_fixed), new.label_text),
            *(old.verdict_text, new.verdict_text, old.explanation, new.explanation),
            prompt=new.prompt,
            reference=new.reference,
            output=new.output,
        )


# merged from analysis.auditing.expenses: What a judge's calls cost and how long they took, where its table records that.

MIN_RECORDED_SHARE = 0.5
UNIT_DIVISORS = {"usd": 1, "s": 1, "seconds": 1, "ms": 1000}
"""How many of each make a dollar or a second."""


def cost_per_1000(study: Study, judge: int) -> float | None:
    """Dollars for 1,000 items, with every order and repeat."""
    if (found := _recorded(study, judge, "cost")) is None:
        return None
    costs, items = found
    return float(1000 * np.nanmean(costs) * len(items) / len(np.unique(items)))


def median_latency(study: Study, judge: int) -> float | None:
    """The median seconds of a call."""
    found = _recorded(study, judge, "latency")
    return None if found is None else float(np.nanmedian(found[0]))


def _recorded(study: Study, judge: int, name: str) -> tuple[Floats, Ints] | None:
    """A figure for each of a judge's calls, and the call's item, if most calls have one."""
    table, calls = study.data.items.table, study.data.verdicts.calls
    in_units = {f"judge_{name}": 1, name: 1} | {
        f"{name}_{unit}": n for unit, n in UNIT_DIVISORS.items()
    }
    column = next((column for column in in_units if column in table), None)
    if column is None:
        return None
    coded = table.coded(column)
    codes = coded.codes[calls.row]
    if not column.startswith("judge_") and _is_the_agents_own(codes, calls.item):
        return None
    own = (calls.judge == judge) & study.in_scope[calls.item]
    numbers = np.array([parse_number(text.lstrip("$")) for text in coded.names])[codes[own]]
    if np.count_nonzero(numbers >= 0) <= MIN_RECORDED_SHARE * len(numbers):
        return None
    return np.where(numbers >= 0, numbers / in_units[column], np.nan), calls.item[own]


def _is_the_agents_own(codes: Ints, item: Ints) -> bool:
    """A plain `cost` or `latency` is, unless judges differ in it on one output."""
    of_item = np.zeros(item.max() + 1, np.intp)
    of_item[item] = codes
    return bool((of_item[item] == codes).all())


# merged from analysis.auditing.side_by_side: Which of several judges to use.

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

        return mean_over_agents(
            study, first, lambda domain: lead(domain.agent)
        ).confidence_interval(level, DOUBLE_DIFFERENCE)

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
