"""Exact limits on the share of the candidate's units in which something fails."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from judgecal.analysis.gate.evidence import EXACT_GRADER_HINT, GateEvidence, worst_for_the_candidate
from judgecal.checks import amount
from judgecal.estimation.domain import Domain
from judgecal.estimation.study import Study
from judgecal.formatting import format_level
from judgecal.messages import count
from judgecal.results.gate import FailureBound, Ruling, decide
from judgecal.stats.arrays import Bools, Floats, Ints, mean_by, sum_by, unique_inverse
from judgecal.stats.exact import clopper_pearson_lower, clopper_pearson_upper, fay_feuer_bounds
from judgecal.stats.intervals import bonferroni_level

MAX_LABELS = 1_000_000


class _IncompleteUnits(NamedTuple):
    """The units that lack a run, and how many are not there at all."""

    units: Bools
    n_absent: int


class UpperLimit(NamedTuple):
    """An upper limit on the rate, and the estimate that it lies above."""

    upper: float
    rate: float


@dataclass(frozen=True, eq=False)
class FailureRate:
    """A unit is a task or a cluster, and fails if any of its outputs does.

    Attributes:
        missing_tasks: The expected tasks that the candidate lacks, in whole or in part.
    """

    evidence: GateEvidence
    domain: Domain
    missing_tasks: set[str]

    @cached_property
    def _unit(self) -> Ints:
        return unique_inverse(self.domain.data.items.cluster[self.domain.items])[1]

    def _units(self, outputs: Bools) -> Bools:
        """The units that have one of these outputs."""
        return sum_by(self._unit, outputs) > 0

    def _own(self, values: Floats) -> Floats:
        return values[self.domain.items]

    @cached_property
    def _incomplete(self) -> _IncompleteUnits:
        task = self.domain.data.items.task.take(self.domain.items)
        short = task.codes_in(sorted(self.missing_tasks)) >= 0
        n_absent = len(self.missing_tasks) - len(np.unique(task.codes[short]))
        return _IncompleteUnits(self._units(short), n_absent)

    @cached_property
    def _n(self) -> int:
        return int(self._unit.max()) + 1 + self._incomplete.n_absent

    @cached_property
    def _failed(self) -> Bools:
        return self._units(self._own(self.evidence.graded) < 1)

    @cached_property
    def _ungraded(self) -> Bools:
        return self._units(np.isnan(self._own(self.evidence.graded))) | self._incomplete.units

    def bound(self) -> FailureBound:
        """The counts, and the limits."""
        n_failed, confidence = int(self._failed.sum()), self.evidence.study.confidence
        n_unresolved = int((self._ungraded & ~self._failed).sum()) + self._incomplete.n_absent
        if self.evidence.is_exact:
            lower = clopper_pearson_lower(n_failed, self._n, confidence)
            upper = clopper_pearson_upper(n_failed + n_unresolved, self._n, confidence)
        else:
            lower, upper = self._limits_from_labels()
        missed = self._units((self.domain.score == 1) & (self._own(self.evidence.label) < 1))
        n_labelled = int(self._units(~np.isnan(self.domain.label)).sum())
        counts = self._n, n_failed, n_unresolved, int(missed.sum())
        return FailureBound(*counts, lower, min(upper, 1.0), n_labelled)

    def _limits_from_labels(self) -> tuple[float, float]:
        study = self.evidence.study
        sure = int(self._units(self._own(self.evidence.label) < 1).sum())
        lower, upper = clopper_pearson_lower(sure, self._n, study.confidence), 0.0
        if not study.sampling.designs[0].depends_on_label:
            upper = self._by_verdict.upper
        if study.sampling.probabilities_known:
            lower = max(lower, self._lower_from_the_sample())
        if any(design.depends_on_label for design in study.sampling.designs):
            upper = max(upper, self._upper_from_catches(self._own(self._worst.data.labels.merged)))
        return min(lower, upper), upper

    @cached_property
    def _flagged(self) -> Bools:
        return self._units(self.domain.score < 1)

    @cached_property
    def _unscored(self) -> Bools:
        return self._units(np.isnan(self.domain.score)) | self._incomplete.units

    def _weights(self, stratum: Bools, depth: Floats, design_weight: Floats) -> Floats:
        """The share of all units that each unit of a stratum stands for, if it has a label."""
        checked = float((design_weight * depth)[stratum].sum())
        return design_weight * stratum.sum() / self._n / checked if checked else depth * np.nan

    def _lower_from_the_sample(self) -> float:
        label = self.domain.label
        weight = np.nan_to_num(mean_by(self._unit, self.domain.subset.design_weight))
        unresolved = self.evidence.unresolved[self.domain.items]
        drawn = self._units(~np.isnan(label) | unresolved).astype(float)
        failed = self._units((label < 1) & ~unresolved) & (weight > 0)
        strata = self._flagged & (weight > 0), ~self._flagged & (weight > 0)
        events = [self._weights(each, drawn, weight)[failed & each] for each in strata]
        return fay_feuer_bounds(np.concatenate(events), 1, self.evidence.study.confidence)[0]

    @cached_property
    def _worst(self) -> Study:
        return worst_for_the_candidate(self.evidence) or self.evidence.study

    @cached_property
    def _by_verdict(self) -> UpperLimit:
        """Labels speak for the units that the judge passed, and for those that it failed."""
        label = self._own(self._worst.data.labels.merged)
        design_weight = self._own(self._worst.sampling.designs[0].design_weight)
        weight = mean_by(self._unit, design_weight)
        depth = mean_by(self._unit, (~np.isnan(label)).astype(float))
        failed = self._units(label < 1)
        apart = self._unscored | self._units(np.isnan(design_weight))
        flagged = self._flagged & ~apart
        # A label on one run of three would show only a third of the failures that the judge misses.
        passed = self._sampled(~self._flagged & ~apart, depth, failed, weight)
        certain = self._counted(apart & ~self._cleared, self._incomplete.n_absent)

        def limit(of_the_flagged: tuple[Floats, float]) -> UpperLimit:
            strata = certain, passed, of_the_flagged
            events = np.concatenate([weights for weights, _ in strata])
            heaviest = max(one_more for _, one_more in strata)
            _, upper = fay_feuer_bounds(events, heaviest, self.evidence.study.confidence)
            return UpperLimit(upper + self.domain.subset.uncovered_share, float(events.sum()))

        # A label on some runs clears no unit: it may have passed over the one that was failed.
        settled = ((depth == 1) | failed).astype(float)
        as_labelled = limit(self._sampled(flagged, settled, failed, weight))
        return min(as_labelled, limit(self._counted(flagged & ~self._cleared)))

    @cached_property
    def _cleared(self) -> Bools:
        """The units in which people passed every output."""
        return ~self._units(self._own(self.evidence.label) != 1) & ~self._incomplete.units

    def _counted(self, units: Bools, more: int = 0) -> tuple[Floats, float]:
        """Units that count as failed, each for itself: their weights, and that of one more."""
        return np.full(int(units.sum()) + more, 1 / self._n), 1 / self._n

    def _sampled(
        self, stratum: Bools, depth: Floats, failed: Bools, design_weight: Floats
    ) -> tuple[Floats, float]:
        """The same for a stratum's labelled failures. With no label, all of it counts as failed."""
        if not depth[stratum].any():
            return self._counted(stratum)
        weights = self._weights(stratum, depth, design_weight)
        return weights[stratum & failed], float(weights[stratum].max())

    def _upper_from_catches(self, label: Floats) -> float:
        """Labels that were drawn by label show only what share of failures the judge catches."""
        each = bonferroni_level(self.evidence.study.confidence, 2)
        n_flagged = int((self._flagged | self._unscored).sum()) + self._incomplete.n_absent
        failures = self._units(label < 1)
        missed = self._units((label < 1) & (self.domain.score == 1))
        caught = clopper_pearson_lower(int((failures & ~missed).sum()), int(failures.sum()), each)
        return clopper_pearson_upper(n_flagged, self._n, each) / caught if caught else 1.0

    def ruling(self, bound: FailureBound, target: float | str, unit: str) -> Ruling:
        """The failure rate is shown to be under a target."""
        most = amount(target, "failure_bound", 1.0)
        detail = f"{bound.n_failed:,} of {count(bound.n_units, unit)} failed"
        if bound.n_unresolved:
            detail += f", and {bound.n_unresolved:,} unresolved count as failed"
        if not self.evidence.is_exact:
            detail += f". People labelled {bound.n_labelled or 'none'} of them"
            if bound.n_missed:
                detail += f", in which the judge missed {bound.n_missed:,}"
        detail += f", so the rate is at most {format_level(bound.upper)}. The target is {format_level(most)}."
        decision = decide(bound.upper <= most, bound.lower > most)
        if decision == "undecided" and not self.evidence.is_exact:
            detail += f" {self._what_it_takes(bound, most, unit)}"
        return Ruling("failure_bound", decision, detail)

    def _what_it_takes(self, bound: FailureBound, most: float, unit: str) -> str:
        evidence, n_labelled = self.evidence, bound.n_labelled or 0
        is_open = np.isnan(self._own(evidence.label)) & ~(self.domain.score >= 1)
        n_open = int(self._units(is_open).sum())
        # At best, labels clear every unit that the judge failed and that has none yet.
        rate = max(self._by_verdict.rate - n_open / self._n, 0) if n_labelled else 0.0
        needed = labels_needed_for_bound(
            rate if evidence.study.sampling.probabilities_known else 0,
            most,
            evidence.study.confidence,
        )
        if needed is None:
            return "More labels are unlikely to bring it under."
        steps = []
        if needed > n_labelled:
            beyond = f" (which takes more {unit}s)" if needed > bound.n_units else ""
            steps.append(f"{needed:,} or more {unit}s, drawn at random{beyond}")
        if n_open:
            steps.append(f"the {count(n_open, unit)} that the judge failed or left unscored")
        advice = f"Showing it takes labels on {', and on '.join(steps) or f'more {unit}s'}."
        return f"{advice} {EXACT_GRADER_HINT}" if evidence.could_be_exact else advice


def labels_needed_for_bound(rate: float, most: float, confidence: float) -> int | None:
    """The fewest random labels that put the upper limit at `most`, if they fail at this rate."""
    sizes = range(1, MAX_LABELS)
    at = bisect_left(
        sizes, True, key=lambda n: clopper_pearson_upper(rate * n, n, confidence) <= most
    )
    return sizes[at] if at < len(sizes) else None
