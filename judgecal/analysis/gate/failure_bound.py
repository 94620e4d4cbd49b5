"""The gate's bound on the candidate's failure rate.

The rate is the share of independent units (tasks, or clusters) in which any output fails. Its
one-sided confidence limits depend on what is known:

- With an exact grader, they are those of Clopper and Pearson (1934) on the verdicts.
- With sampled labels, the units are stratified by the judge's verdict, each labelled failure gets
  its design weight, and the limits are those of Fay and Feuer (1997). With equal weights they are
  exact; with unequal ones their coverage is checked by simulation. Units that the judge failed all
  count as failed unless labels clear them, or go by their own labels if that gives less.
- With labels drawn by label, which show only the judge's recall of failures, the upper limit is
  that of the judge's failure rate divided by the lower limit of its recall.

A unit's weight is the mean of its tasks'. With unequal weights, all limits are Fay and Feuer's.

The upper limit counts as failed every unit that is unscored, unresolved or incomplete. In a finite
population, the limits also lie between the units that are known to fail and those that could.
"""

from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from judgecal.analysis.gate.engine import EXACT_GRADER_HINT, GateRule
from judgecal.analysis.gate.evidence import GateEvidence
from judgecal.analysis.gate.sample_size import final_confidence, with_too_few_tasks
from judgecal.checks import parse_amount
from judgecal.estimation.domain import Domain
from judgecal.formatting import format_level
from judgecal.ingest.project_schema import AMOUNT
from judgecal.messages import Message, count, join
from judgecal.results.gate import FailureBound, RuleDecision, decide
from judgecal.stats.arrays import (
    Bools,
    Floats,
    Ints,
    mean_by,
    split_groups,
    sum_by,
    unique_positions,
)
from judgecal.stats.exact import clopper_pearson_upper, fay_feuer_bounds, zero_failure_sample_size
from judgecal.stats.intervals import bonferroni_level

MAX_LABELS = 1_000_000
"""Where the search for the number of labels that a bound needs gives up."""
RETEST_ALPHA_SHARE = 0.1
"""After an addition to a sheet, the bound gets only this share of the look's error rate.

Additions spend half as much again as the planned looks. A two-sided interval has room for that on
the side that passes a release, and a one-sided bound has none. At 95%, this share keeps the chance
of a wrong pass over all looks to about 5.1% at worst, and usually under 5%.
"""


def check_failure_bound(evidence: GateEvidence, _target: float | str) -> RuleDecision:
    """Check that the upper confidence limit on the failure rate is at or under the target."""
    failures = FailureRate(evidence)
    max_rate, bound = failures.max_rate, failures.bound
    decision = decide(passed=bound.upper <= max_rate, failed=bound.lower > max_rate)

    detail = _describe_bound(bound, max_rate, evidence)
    if failures.is_retest:
        level = format_level(failures.confidence)
        detail += Message(" Since labels were added, this limit is at {level}.", level=level)
    if decision != "undecided":
        return RuleDecision("failure_bound", decision, detail)
    n_needed = failures.units_needed()
    if not evidence.is_exact:
        detail = join(" ", [detail, _labelling_advice(failures, n_needed)])
    ruling = RuleDecision("failure_bound", decision, detail)
    if n_needed is None or n_needed <= bound.n_units:
        return ruling
    shortage = Message(
        "There are too few {unit}s for a pass: it takes {needed:,} or more.",
        unit=evidence.unit,
        needed=n_needed,
    )
    # If the verdicts are right about this many failures, labels will decide it: it fails.
    would_fail = failures.lower_limit(failures.failed, failures.final_confidence) > max_rate
    return replace(with_too_few_tasks(ruling, shortage), too_few_tasks=not would_fail)


FAILURE_BOUND = GateRule(
    key="failure_bound",
    check=check_failure_bound,
    subject="candidate",
    schema=AMOUNT,
    example="15%",
    accepts=lambda data: (
        data.verdicts.outcome.binary and data.labels.outcome.binary and not data.items.parts
    ),
    bounds_unscored=True,
)


class _StratumFailures(NamedTuple):
    """One stratum's failures. A weight is the share of all units that a failure stands for.

    Attributes:
        max_weight: The largest weight that one more failure in the stratum could have.
    """

    weights: Floats
    max_weight: float


class _StratifiedRate(NamedTuple):
    """An upper limit on the failure rate, with its point estimate."""

    upper: float
    estimate: float


@dataclass(frozen=True, eq=False)
class FailureRate:
    """The candidate's failures, by unit. Boolean arrays here have an entry for each unit."""

    evidence: GateEvidence

    @cached_property
    def max_rate(self) -> float:
        """The policy's target."""
        target = self.evidence.settings["rules"][FAILURE_BOUND.key]
        return parse_amount(target, "failure_bound", 1.0)

    @cached_property
    def bound(self) -> FailureBound:
        """The counts of units, and the confidence limits on the rate."""
        evidence, confidence = self.evidence, self.confidence
        failed = self.failed
        ungraded = self._units_with(np.isnan(evidence.label_or_verdict)) | self._incomplete
        n_failed = int(failed.sum())
        n_unresolved = int((ungraded & ~failed).sum()) + self._n_absent
        if evidence.is_exact:
            lower = self.lower_limit(failed, confidence)
            upper = self._upper_limit(failed | ungraded, confidence)
        else:
            upper = self._upper_from_labels()
            lower = min(self._lower_from_labels(), upper)
        if evidence.study.finite_population:
            lower, upper = self._within_population(lower, upper)
        return FailureBound(
            n_units=self._n_units,
            n_failed=n_failed,
            n_unresolved=n_unresolved,
            n_missed=int(self._units_with((evidence.verdict == 1) & (evidence.label < 1)).sum()),
            lower=lower,
            upper=min(upper, 1.0),
            n_labelled=int(self._units_with(evidence.study.data.labelled).sum()),
        )

    @cached_property
    def failed(self) -> Bools:
        """The units in which a label, or else a verdict, fails an output."""
        return self._units_with(self.evidence.label_or_verdict < 1)

    @property
    def is_retest(self) -> bool:
        """Whether labels were added to a sheet whose planned looks could have passed the bound."""
        study, look = self.evidence.study, self.evidence.study.data.look
        if look is None or look.fractions[-1] <= 1 or self.evidence.is_exact:
            return False
        if look.by_text or study.finite_population or not 0 < self.max_rate < 1:
            return True
        fewest_to_pass = zero_failure_sample_size(self.max_rate, final_confidence(self.evidence))
        return look.schedule.n_planned >= fewest_to_pass

    def _adjusted(self, confidence: float) -> float:
        return 1 - (1 - confidence) * RETEST_ALPHA_SHARE if self.is_retest else confidence

    @property
    def confidence(self) -> float:
        """The level of the limits at this look."""
        return self._adjusted(self.evidence.study.confidence)

    @property
    def final_confidence(self) -> float:
        """The level at which to project."""
        return self._adjusted(final_confidence(self.evidence))

    def lower_limit(self, units: Bools, confidence: float) -> float:
        """The lower limit on the share of units that are like these."""
        return fay_feuer_bounds(self._weight[units] / self._total_weight, 1, confidence)[0]

    def _upper_limit(self, units: Bools, confidence: float) -> float:
        """The upper limit on the share of units that are like these, or absent."""
        return fay_feuer_bounds(*self._all_failed(units, self._n_absent), confidence)[1]

    def _within_population(self, lower: float, upper: float) -> tuple[float, float]:
        """The limits for these very units. An exact grader leaves no sampling error."""
        grade = self.evidence.grade
        could_fail = self._units_with(grade != 1) | self._incomplete
        least = self._share(self._units_with(grade < 1))
        most = self._share(could_fail, self._n_absent)
        if self.evidence.is_exact:
            return least, most
        return min(max(lower, least), most), min(max(upper, least), most)

    @cached_property
    def n_to_review(self) -> int:
        """How many units have an unlabelled output that the judge failed or left unscored."""
        return int(self._to_review.sum())

    @property
    def _to_review(self) -> Bools:
        return self._units_with(np.isnan(self.evidence.label) & (self.evidence.verdict != 1))

    def units_needed(self) -> int | None:
        """The fewest surely graded units that could meet the target, or `None` if none can.

        It assumes the best: that people pass every unit that is still to be reviewed.
        """
        study, max_rate = self.evidence.study, self.max_rate
        rate = 0.0
        if self.evidence.is_exact:
            rate = self._share(self.failed)
        elif self.bound.n_labelled and study.sampling.probabilities_known:
            rate = max(self._stratified.estimate - self._share(self._to_review), 0)
        design_effect = float(self._weight.max() / self._weight.mean())

        def is_enough(n_units: int) -> bool:
            n = n_units / design_effect
            return clopper_pearson_upper(rate * n, n, self.final_confidence) <= max_rate

        sizes = range(1, MAX_LABELS)
        position = bisect_left(sizes, True, key=is_enough)
        if study.finite_population and rate <= max_rate:
            return min(position + 1, self._n_units)
        return sizes[position] if position < len(sizes) else None

    # The units.

    @property
    def _domain(self) -> Domain:
        return self.evidence.candidate_domain

    @property
    def _unit(self) -> Ints:
        """The unit of each of the candidate's items, numbered from 0."""
        return self._domain.rows.unit

    def _units_with(self, items: Bools) -> Bools:
        """The units in which the candidate has one of these items."""
        return sum_by(self._unit, items[self._domain.items]) > 0

    @cached_property
    def _missing_tasks(self) -> list[str]:
        """The expected tasks that the candidate lacks, in whole or in part."""
        return sorted({case.task for case in self.evidence.absent[-1]})

    @cached_property
    def _on_missing_task(self) -> Bools:
        """For each item, whether its task is one of those."""
        task = self._domain.data.items.task
        if not self._missing_tasks:
            return np.zeros(len(task.codes), bool)
        return task.codes_in(self._missing_tasks) >= 0

    @cached_property
    def _incomplete(self) -> Bools:
        """The units that lack a run."""
        return self._units_with(self._on_missing_task)

    @cached_property
    def _n_absent(self) -> int:
        """How many expected tasks have no run at all. Each counts as one more unit."""
        partly_run = self._domain.task[self._on_missing_task[self._domain.items]]
        return len(self._missing_tasks) - len(np.unique(partly_run))

    @cached_property
    def _n_units(self) -> int:
        return int(self._unit.max()) + 1 + self._n_absent

    @cached_property
    def _weight(self) -> Floats:
        """Each unit's weight, where the heaviest task has 1. So has an absent unit."""
        domain = self._domain
        row_of_task, _ = unique_positions(domain.task)
        weight = domain.design.task_weight(domain.task[row_of_task])
        return mean_by(self._unit[row_of_task], weight / weight.max())

    @cached_property
    def _total_weight(self) -> float:
        return float(self._weight.sum()) + self._n_absent

    def _share(self, units: Bools, n_absent: int = 0) -> float:
        """The share of all the weight that these units have, with some absent ones."""
        return (float(self._weight[units].sum()) + n_absent) / self._total_weight

    @cached_property
    def _flagged(self) -> Bools:
        """The units in which the judge failed an output."""
        return self._units_with(self.evidence.verdict < 1)

    @cached_property
    def _unscored(self) -> Bools:
        """The units that lack a verdict on some expected output."""
        return self._units_with(np.isnan(self.evidence.verdict)) | self._incomplete

    @cached_property
    def _cleared(self) -> Bools:
        """The units in which people passed every expected output."""
        return ~self._units_with(self.evidence.label != 1) & ~self._incomplete

    def _stratum_weights(self, stratum: Bools, labelled_share: Floats, weight: Floats) -> Floats:
        """Design weights, scaled so that a stratum's labels add up to its share of all units."""
        weight = weight * self._weight
        labelled_weight = float((weight * labelled_share)[stratum].sum())
        if not labelled_weight:
            return np.full(len(weight), np.nan)
        scaled: Floats = weight * self._share(stratum) / labelled_weight
        return scaled

    # The lower limit, which takes unresolved items as passes.

    def _lower_from_labels(self) -> float:
        """The larger of two limits: from the failures seen, and from those that they stand for."""
        evidence, study = self.evidence, self.evidence.study
        lower = self.lower_limit(self._units_with(evidence.label < 1), self.confidence)
        if not study.sampling.probabilities_known:
            return lower

        weight = np.nan_to_num(mean_by(self._unit, self._domain.design_weight))
        drawn = self._units_with(study.data.labelled | evidence.unresolved).astype(float)
        failed = self._units_with((study.data.labels.merged < 1) & ~evidence.unresolved)
        # A draw by text has strata of its own, whose labels must not represent the other units.
        stratum = self._flagged.astype(np.intp)
        for flag in (self._domain.is_changed, self._domain.take_all):
            if flag is not None:
                stratum = split_groups(stratum, sum_by(self._unit, flag) > 0)
        strata = [(stratum == each) & (weight > 0) for each in np.unique(stratum)]
        failures = [self._stratum_weights(each, drawn, weight)[failed & each] for each in strata]
        weighted_lower, _ = fay_feuer_bounds(np.concatenate(failures), 1, self.confidence)
        return max(lower, weighted_lower)

    # The upper limit, which takes them as failures.

    def _upper_from_labels(self) -> float:
        """The largest limit under any design by which the labels may have been drawn."""
        study = self.evidence.study
        upper = 0.0 if study.design.depends_on_label else self._stratified.upper
        if any(design.depends_on_label for design in study.sampling.designs):
            upper = max(upper, self._upper_from_recall())
        return upper

    @cached_property
    def _stratified(self) -> _StratifiedRate:
        """The limit from three strata: units that the judge passed, flagged, or says nothing of."""
        study = self.evidence.worst_case(fill_unscored=False).study
        design_weight = study.design.design_weight
        weight = mean_by(self._unit, design_weight[self._domain.items])
        failed = self._units_with(study.data.labels.merged < 1)
        # A label on one run of three can reveal only a third of the failures that the judge misses.
        labelled_share = mean_by(self._unit, study.data.labelled[self._domain.items].astype(float))

        uncovered = self._unscored | self._units_with(np.isnan(design_weight))
        passed, flagged = ~self._flagged & ~uncovered, self._flagged & ~uncovered
        other_strata = [
            self._all_failed(uncovered & ~self._cleared, self._n_absent),
            self._sampled_failures(passed, labelled_share, failed, weight),
        ]

        # Labels on only some runs cannot clear a flagged unit: they may miss the flagged run.
        settled = ((labelled_share == 1) | failed).astype(float)
        as_sampled = self._sampled_failures(flagged, settled, failed, weight)
        unless_cleared = self._all_failed(flagged & ~self._cleared)
        return min(self._combine([*other_strata, each]) for each in (as_sampled, unless_cleared))

    def _all_failed(self, units: Bools, n_more: int = 0) -> _StratumFailures:
        """Count these units, and `n_more`, as failures that each stand only for themselves."""
        shares = np.append(self._weight[units], np.ones(n_more)) / self._total_weight
        return _StratumFailures(shares, float(self._weight.max()) / self._total_weight)

    def _sampled_failures(
        self, stratum: Bools, labelled_share: Floats, failed: Bools, weight: Floats
    ) -> _StratumFailures:
        """A stratum's labelled failures. If it has no label, all of it counts as failed."""
        if not labelled_share[stratum].any():
            return self._all_failed(stratum)
        weights = self._stratum_weights(stratum, labelled_share, weight)
        return _StratumFailures(weights[stratum & failed], float(weights[stratum].max()))

    def _combine(self, strata: list[_StratumFailures]) -> _StratifiedRate:
        weights = np.concatenate([stratum.weights for stratum in strata])
        max_weight = max(stratum.max_weight for stratum in strata)
        _, upper = fay_feuer_bounds(weights, max_weight, self.confidence)
        return _StratifiedRate(upper + self._domain.uncovered_share, float(weights.sum()))

    def _upper_from_recall(self) -> float:
        """P(fail) ≤ P(flagged) / P(flagged | fail), with each limit at Bonferroni's level."""
        study = self.evidence.worst_case(fill_unscored=False).study
        level = bonferroni_level(self.confidence, 2)
        is_failure = study.data.labels.merged < 1
        failed = self._units_with(is_failure)
        missed = self._units_with(is_failure & (self.evidence.verdict == 1))
        if not failed.any():
            return 1.0
        share = self._weight / self._weight[failed].sum()
        recall = 1 - fay_feuer_bounds(share[missed], float(share.max()), level)[1]
        return self._upper_limit(self._flagged | self._unscored, level) / recall if recall else 1.0


def _describe_bound(bound: FailureBound, max_rate: float, evidence: GateEvidence) -> Message:
    counts = f"{bound.n_failed:,} of {count(bound.n_units, evidence.unit)} failed"
    if bound.n_unresolved:
        counts += f", and {bound.n_unresolved:,} unresolved count as failed"
    if not evidence.is_exact:
        counts += f". People labelled {bound.n_labelled or 'none'} of them"
        if bound.n_missed:
            counts += f", in which the judge missed {bound.n_missed:,}"
    return Message(
        "{counts}, so the {weighted}rate is at most {upper}. The target is {target}.",
        weighted="" if evidence.study.data.items.task_weight is None else "weighted ",
        counts=counts,
        upper=format_level(bound.upper),
        target=format_level(max_rate),
    )


def _labelling_advice(failures: FailureRate, n_needed: int | None) -> Message:
    bound, unit = failures.bound, failures.evidence.unit
    if n_needed is None:
        return Message("More labels are unlikely to bring it under.")
    to_label = []
    if n_needed >= bound.n_units:
        to_label.append(f"every {unit}")
    elif n_needed > (bound.n_labelled or 0):
        to_label.append(f"{n_needed:,} or more {unit}s, drawn at random")
    if failures.n_to_review and n_needed < bound.n_units:
        to_label.append(
            f"the {count(failures.n_to_review, unit)} that the judge failed or left unscored"
        )
    advice = Message(
        "Showing it takes labels on {units}.", units=", and on ".join(to_label) or f"more {unit}s"
    )
    return join(" ", [advice, EXACT_GRADER_HINT]) if failures.evidence.could_be_exact else advice
