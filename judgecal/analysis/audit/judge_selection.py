"""Which of several judges to use.

The judges are compared on the same labels by `metrics.selection_score`, in which an unscored output
counts as a miss. The tests have Bonferroni's correction for all pairs of judges. Of the judges that
no other is shown to beat, the one with the best status is recommended, and then the one with the
highest score. A judge that graded only a subset (`status.skipped_share`) is listed, but is neither
tested nor recommended. `compare_judges` is the entry point.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from judgecal.analysis.audit.agreement import (
    agreement_counts,
    mean_over_agents,
    metric_over_agents,
    overall_agreement,
)
from judgecal.analysis.audit.disagreements import MAX_LISTED, disagreement_records
from judgecal.analysis.audit.status import skipped_share
from judgecal.estimation import metrics
from judgecal.estimation.bounds import envelope
from judgecal.estimation.domain import Predictor
from judgecal.estimation.estimator import Estimator
from judgecal.estimation.study import Study
from judgecal.ingest.majority import MAJORITY_JUDGE, MIN_JUDGES_FOR_MAJORITY, majority_vote
from judgecal.results.audit import (
    ChangedOutput,
    JudgeComparison,
    JudgeDifference,
    JudgeStanding,
    MajorityVote,
    VerdictChanges,
)
from judgecal.results.judge import JudgeAudit
from judgecal.results.status import Status
from judgecal.stats.arrays import Bools, Floats, Ints, evenly_spaced
from judgecal.stats.intervals import (
    DOUBLE_DIFFERENCE,
    Estimate,
    bonferroni_level,
)
from judgecal.stats.paired import PairedDifferences
from judgecal.stats.statistic import Statistic

STATUS_PREFERENCE: list[Status] = ["trusted", "unproven", "tilted", "weak"]
MIN_RECORDED_SHARE = 0.5
"""A judge's cost or latency is reported only if more than this share of its calls record one."""
UNIT_DIVISORS = {"usd": 1, "s": 1, "seconds": 1, "ms": 1000}
"""By the suffix of a column's name, how many of its units make a dollar or a second."""
NOT_COMPARED = Estimate.undefined("it graded only a subset of the labelled outputs")
CORRELATION = metrics.Metric(metrics.correlation, metrics.coefficient)
"""It takes the place of agreement where verdicts and labels are on different scales."""


def compare_judges(full_study: Study, audits: Mapping[int, JudgeAudit]) -> JudgeComparison | None:
    """Compare the judges on the study's labels, without any that a judge saw as examples."""
    study = full_study.without_examples(full_study.judges)
    if len(audits) < 2 or not any(agreement_counts(study, judge).n for judge in study.judges):
        return None
    if _labels_count_equally(study):  # The figures are then those that a user would count.
        study = study.labelled_only
    compared = [judge for judge in study.judges if not skipped_share(study, judge)]
    if not compared:
        return None
    names = study.data.judges
    level = bonferroni_level(study.confidence, math.comb(len(audits), 2))

    candidates = {judge: JudgeCandidate(study, study.by_judge[judge]) for judge in compared}
    ranked = sorted(compared, key=lambda judge: -candidates[judge].selection_score)
    unbeaten = [
        judge
        for judge in ranked
        if not any(rival.beats(candidates[judge], level) for rival in candidates.values())
    ]
    best = min(unbeaten, key=lambda judge: STATUS_PREFERENCE.index(audits[judge].status))
    others = [judge for judge in ranked if judge != best]
    not_compared = [judge for judge in study.judges if judge not in compared]

    listed = [best, *others, *not_compared]
    standings = {j: _standing(study, full_study, j, audits[j]) for j in listed}
    differences = [
        _difference(standings[j], candidates[j], candidates[best], level, j not in unbeaten)
        for j in others
    ]
    differences += [
        JudgeDifference(judge=names[j], agreement=NOT_COMPARED, s_minus_f=NOT_COMPARED)
        for j in not_compared
    ]
    costs = {j: cost for j in unbeaten if (cost := standings[j].cost_per_1000) is not None}
    return JudgeComparison(
        recommended=names[best],
        n_labelled=len(study.labelled_items),
        others=tuple(differences),
        agreement=_adjusted_for_selection(study, best, standings[best].agreement),
        standings=tuple(standings.values()),
        cheapest=names[min(costs, key=costs.__getitem__)] if costs else None,
        majority=None if not_compared else _majority_vote(study, [candidates[j] for j in ranked]),
        changes=None if not_compared else _verdict_changes(study, candidates),
    )


def _labels_count_equally(study: Study) -> bool:
    """Whether every label counts equally, both as it was drawn and as it is weighted."""
    return study.sampling.is_self_weighting and not study.design.is_weighted


@dataclass(frozen=True, eq=False)
class JudgeCandidate:
    """A judge, or a majority vote of judges, that can be tested against another."""

    study: Study
    estimator: Estimator

    @property
    def verdicts(self) -> Floats:
        """Its verdict on every item, or NaN for none."""
        return self.estimator.predictor.score

    @cached_property
    def is_correct(self) -> Bools:
        """Whether it agrees with the label, on each labelled item."""
        items, labels = self.study.labelled_items, self.study.data.labels
        return labels.outcome.agree(self.verdicts[items], labels.merged[items])

    @property
    def selection_score(self) -> float:
        """The value that candidates are ranked by, rounded so that exact ties stay ties."""
        score = self._score_by_design[0]
        return round(score.value, 12) if score.defined else 0.0

    def beats(self, other: "JudgeCandidate", level: float) -> bool:
        """Whether it is shown to be better: by the exact sign test, where that is valid.

        With one output a task, that is McNemar's test. With weights, or across two scales, the
        interval of the difference decides.
        """
        if self.selection_score <= other.selection_score:
            return False
        if not self._has_exact_test:
            return self._score_difference(other, level).above(0)
        is_ahead = self.is_correct.sum() > other.is_correct.sum()
        return is_ahead and self.sign_test(other) < 1 - level

    def lead_over(self, other: "JudgeCandidate", level: float) -> Estimate:
        """The paired difference in score. Its interval excludes zero only if `beats` agrees."""
        lead = self._score_difference(other, level)
        if not lead.side or not self._has_exact_test:
            return lead
        if self.beats(other, level) or other.beats(self, level):
            return lead
        low, high = lead.limits
        return lead.with_limits(min(low, 0), max(high, 0))

    def sign_test(self, other: "JudgeCandidate") -> float:
        """The two-sided p-value, from the labelled items that only one of the two gets right."""
        clusters = self.study.design.clusters(self.study.labelled_items)
        differences = self.is_correct.astype(float) - other.is_correct
        return PairedDifferences(differences, clusters).sign_test()

    @property
    def _has_exact_test(self) -> bool:
        return _labels_count_equally(self.study) and self.study.data.same_outcome

    @cached_property
    def _score_by_design(self) -> list[Statistic]:
        return [
            mean_over_agents(self.study, each, metrics.selection_score)
            for each in self.estimator.by_design
        ]

    def _score_difference(self, other: "JudgeCandidate", level: float) -> Estimate:
        by_design = [
            (ours - theirs).confidence_interval(level, DOUBLE_DIFFERENCE)
            for ours, theirs in zip(self._score_by_design, other._score_by_design, strict=True)
        ]
        return reduce(envelope, by_design)


# Each judge, and its difference from the recommended one


def _standing(study: Study, full_study: Study, judge: int, audit: JudgeAudit) -> JudgeStanding:
    """A judge's means over the agents on the shared labels, and its totals on all items."""

    def mean(metric: metrics.Metric) -> Estimate:
        return metric_over_agents(study, study.by_judge[judge], metric, study.confidence)

    return JudgeStanding(
        judge=audit.judge,
        status=audit.status,
        counts=agreement_counts(study, judge),
        agreement=mean(metrics.METRICS["agreement"]),
        kappa=mean(metrics.METRICS["kappa"]),
        s=mean(metrics.METRICS["s"]),
        f=mean(metrics.METRICS["f"]),
        correlation=None if study.data.same_outcome else mean(CORRELATION),
        largest_favour=audit.largest_favour,
        n_unscored=int(np.isnan(study.data.verdicts.score[judge, full_study.items]).sum()),
        cost_per_1000=cost_per_1000(full_study, judge),
        latency=_median_latency(full_study, judge),
    )


def _adjusted_for_selection(study: Study, judge: int, agreement: Estimate) -> Estimate:
    """The winner's agreement, with a lower limit that holds for all judges (the winner's curse)."""
    level = bonferroni_level(study.confidence, len(study.judges))
    low = overall_agreement(study, study.by_judge[judge], level).low
    return agreement if low is None else agreement.with_limits(low, agreement.limits[1])


def _difference(
    standing: JudgeStanding,
    candidate: JudgeCandidate,
    best: JudgeCandidate,
    level: float,
    shown_worse: bool,
) -> JudgeDifference:
    lead, same_scale = candidate.lead_over(best, level), candidate.study.data.same_outcome
    return JudgeDifference(
        judge=standing.judge,
        agreement=lead if same_scale else standing.agreement,  # That is undefined, with a reason.
        s_minus_f=_s_minus_f_difference(candidate, best, level),
        correlation=None if same_scale else lead,
        shown_worse=shown_worse,
    )


def _s_minus_f_difference(first: JudgeCandidate, second: JudgeCandidate, level: float) -> Estimate:
    """The first judge's mean s − f minus the second's, on the items that both scored."""
    ours, theirs = first.estimator, second.estimator
    both_scored = ~np.isnan(first.verdicts + second.verdicts)
    if not both_scored.all():
        ours, theirs = ours.within(both_scored), theirs.within(both_scored)

    def under_one_design(one: Estimator, other: Estimator) -> Estimate:
        difference = mean_over_agents(
            first.study,
            one,
            lambda d: metrics.s_minus_f(d) - metrics.s_minus_f(other.domain(d.agent)),
        )
        return difference.confidence_interval(level, DOUBLE_DIFFERENCE)

    return reduce(envelope, map(under_one_design, ours.by_design, theirs.by_design))


# The majority vote


def _majority_vote(study: Study, ranked: Sequence[JudgeCandidate]) -> MajorityVote | None:
    """The vote as one more judge. It must pass every test to beat each, so none is adjusted."""
    if len(ranked) < MIN_JUDGES_FOR_MAJORITY or not study.data.same_outcome:
        return None
    if MAJORITY_JUDGE in (study.data.judges[judge] for judge in study.judges):
        return None
    outcome, scores = study.verdict_outcome, study.data.verdicts.score[study.judges]
    estimator = study.estimator(Predictor(outcome, majority_vote(outcome, scores)))
    vote = JudgeCandidate(study, estimator)
    return MajorityVote(
        agreement=overall_agreement(study, estimator, study.confidence),
        lead=vote.lead_over(ranked[0], study.confidence),
        beats_each=all(vote.beats(judge, study.confidence) for judge in ranked),
    )


# What changed between two judges, such as two versions of a prompt


def _verdict_changes(
    study: Study, candidates: Mapping[int, JudgeCandidate]
) -> VerdictChanges | None:
    """For exactly two judges: from the one that comes first in the table to the other."""
    if len(candidates) != 2 or not study.data.same_outcome:
        return None
    calls, items = study.data.verdicts.calls, study.labelled_items
    before, after = sorted(candidates, key=lambda judge: calls.row[calls.judge == judge].min())
    is_correct = candidates[after].is_correct
    changed = candidates[before].is_correct != is_correct
    unscored = study.data.verdicts.unscored_by_any([before, after])[items]
    listed = changed & study.reportable[items]
    return VerdictChanges(
        before=study.data.judges[before],
        after=study.data.judges[after],
        n_fixed=int((changed & is_correct).sum()),
        n_broken=int((changed & ~is_correct).sum()),
        n_unscored=int((changed & unscored).sum()),
        p=candidates[after].sign_test(candidates[before]),
        outputs=_changed_outputs(study, before, after, items[listed], is_correct[listed]),
    )


def _changed_outputs(
    study: Study, before: int, after: int, items: Ints, is_fixed: Bools
) -> tuple[ChangedOutput, ...]:
    """Up to `MAX_LISTED` of these items, starting with those that the change broke."""
    order = is_fixed.argsort(kind="stable")[evenly_spaced(len(items), MAX_LISTED)]
    old_records = disagreement_records(study, before, items[order])
    new_records = disagreement_records(study, after, items[order])
    return tuple(
        ChangedOutput(
            task=new.task,
            agent=new.agent,
            opponent=new.opponent,
            run=new.run,
            part=new.part,
            fixed=fixed,
            label=new.label_text,
            verdict_before=old.verdict_text,
            verdict_after=new.verdict_text,
            explanation_before=old.explanation,
            explanation_after=new.explanation,
            prompt=new.prompt,
            reference=new.reference,
            output=new.output,
        )
        for old, new, fixed in zip(old_records, new_records, is_fixed[order].tolist(), strict=True)
    )


# Cost and latency, where the verdict table records them


class _CallValues(NamedTuple):
    """For each of a judge's calls: its cost or latency, or NaN if that is unknown, and its item."""

    value: Floats
    item: Ints


def cost_per_1000(study: Study, judge: int) -> float | None:
    """Dollars for 1,000 items, counting the calls for every order and repeat."""
    costs = _call_values(study, judge, "cost")
    if costs is None:
        return None
    calls_per_item = len(costs.item) / len(np.unique(costs.item))
    return float(1000 * np.nanmean(costs.value) * calls_per_item)


def _median_latency(study: Study, judge: int) -> float | None:
    """The median duration of a call, in seconds."""
    latencies = _call_values(study, judge, "latency")
    return None if latencies is None else float(np.nanmedian(latencies.value))


def _call_values(study: Study, judge: int, quantity: str) -> _CallValues | None:
    """The `cost` in dollars or the `latency` in seconds of a judge's calls, if most have one."""
    table, calls = study.data.items.table, study.data.verdicts.calls
    divisors = {f"judge_{quantity}": 1, quantity: 1}
    divisors |= {f"{quantity}_{unit}": divisor for unit, divisor in UNIT_DIVISORS.items()}
    column = next((name for name in divisors if name in table), None)
    if column is None:
        return None
    cells = table.coded(column).take(calls.row)
    # A plain `cost` that is the same for all judges of an output is the agent's own cost.
    if not column.startswith("judge_") and cells.is_constant_within(calls.item):
        return None

    own = (calls.judge == judge) & study.in_scope[calls.item]
    values = cells.take(own).numbers("$")
    is_known = values >= 0
    if is_known.sum() <= MIN_RECORDED_SHARE * len(values):
        return None
    return _CallValues(np.where(is_known, values / divisors[column], np.nan), calls.item[own])
