"""The gap between two agents on their shared tasks, on which `compare` and `gate` decide.

With labels for both agents it is the corrected gap. Without them it is the judge's own, from the
difference on each task, with bounds that let every unscored run go either way.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from judgecal.data.dataset import Dataset
from judgecal.data.options import LabelOptions
from judgecal.data.outcomes.base import EQUALITY_TOLERANCE, Outcome
from judgecal.estimation.bounds import (
    clip_to_changed_share,
    widen_for_unseen_errors,
    widen_on_changed_tasks,
)
from judgecal.estimation.combined import combine_judges
from judgecal.estimation.domain import Domain, Predictor
from judgecal.estimation.estimator import CORRECTED, Estimator, Pair
from judgecal.estimation.gaps import AgentPair
from judgecal.estimation.study import Study
from judgecal.estimation.task_differences import difference_interval
from judgecal.messages import InputError
from judgecal.stats.arrays import Bools, Floats
from judgecal.stats.intervals import Estimate
from judgecal.stats.paired import PairedDifferences

NO_SCORED_TASK = "no task has a verdict for both agents"
WIDENED_FOR_MARGIN = (
    "The interval is wider than an audit's, since a margin must allow for errors too rare to have "
    "been seen."
)


@dataclass(frozen=True, eq=False)
class PairedGap:
    """Candidate minus baseline, over all shared tasks or within a segment.

    Estimates are on the user's scales. Differences on single tasks run from −1 to 1.

    Attributes:
        judge_view: The estimator of the judge's own figures, or of the mean of several judges'.
        corrected_view: The estimator of the corrected figures, if both agents have labels.
        classes: For categories, which have no gap of their own: by name, the gap of each class.
    """

    study: Study
    pair: Pair
    judge_view: Estimator
    corrected_view: Estimator | None
    classes: dict[str, "PairedGap"]

    @classmethod
    def from_study(cls, study: Study, pair: Pair) -> "PairedGap":
        """The gap over all shared tasks."""
        judge_view = _mean_verdict_estimator(study)
        both_labelled = all(domain.n_labelled for domain in judge_view.pair(*pair).compared)
        combined = combine_judges(study) if both_labelled else None
        classes = {}
        for name, part in study.classes.items():
            corrected_view = combined.classes[name] if combined else None
            classes[name] = cls(part, pair, _mean_verdict_estimator(part), corrected_view, {})
        return cls(study, pair, judge_view, combined.estimator if combined else None, classes)

    def within(self, keep: Bools) -> "PairedGap":
        """The same gap on the items that `keep` marks."""
        return replace(
            self,
            judge_view=self.judge_view.within(keep),
            corrected_view=self.corrected_view and self.corrected_view.within(keep),
            classes={name: gap.within(keep) for name, gap in self.classes.items()},
        )

    @cached_property
    def agents(self) -> AgentPair:
        """The two agents' items, with the judge's verdicts."""
        return self.judge_view.pair(*self.pair)

    @property
    def outcome(self) -> Outcome:
        """The outcome that `estimate` is in: the labels' if it is corrected, or the judge's."""
        return self.study.label_outcome if self.corrected_view else self.study.verdict_outcome

    # Intervals

    def estimate(self, confidence: float, *, for_margin: bool = False) -> Estimate:
        """The corrected gap or else the judge's. It excludes zero only if `p_value` agrees.

        Args:
            confidence: The interval's level.
            for_margin: Whether to allow for large differences that are too rare to have been seen.
                A claim that the gap is within a margin needs that.
        """
        if self.corrected_view:
            [gap] = self.corrected_view.corrected_gaps([self.pair], confidence)
            if for_margin:
                gap = self._widened_for_margin(gap, confidence)
        else:
            gap = self.measured(confidence, for_margin=for_margin)
        if gap.side and (self.p_value or 0) >= 1 - confidence:
            low, high = gap.limits
            return gap.with_limits(min(low, 0.0), max(high, 0.0))
        return gap

    @cached_property
    def is_wider_for_margin(self) -> bool:
        """Whether a margin visibly widens the interval, which is otherwise an audit's."""
        units, confidence = self.outcome.style.gap_units, self.study.confidence
        plain, for_margin = self.estimate(confidence), self.estimate(confidence, for_margin=True)
        return for_margin.width > plain.width and units.phrase(for_margin) != units.phrase(plain)

    def measured(self, confidence: float, *, for_margin: bool = False) -> Estimate:
        """The judge's gap, with an interval that lets unscored runs go either way."""
        outcome = self.study.verdict_outcome
        has_small_steps = outcome.continuous or self.study.data.items.parts is not None
        interval = partial(
            difference_interval,
            design=self.study.design,
            confidence=confidence,
            estimate_step=has_small_steps and not for_margin,
        )
        gap = interval(self.differences())
        if gap is None:
            return Estimate.undefined(outcome.no_mean_reason or NO_SCORED_TASK)
        if gap.low is not None:
            cases = [gap, *map(interval, self._extreme_differences)]
            limits = [limit for case in cases if case is not None for limit in case.limits]
            gap = gap.with_limits(min(limits), max(limits))
        return outcome.scale_difference(gap)

    def _widened_for_margin(self, corrected: Estimate, confidence: float) -> Estimate:
        """The judge's unseen errors need not cancel between agents, except on identical outputs."""
        if corrected.value is None:
            return corrected
        span, domains = self.outcome.span, self.agents.on_changed_tasks or self.agents.compared
        gap = corrected.scaled(1 / span)
        if self.agents.on_changed_tasks:
            gap = widen_on_changed_tasks(gap, domains, confidence)
        elif self.scored and self.study.data.same_outcome:
            gap = widen_for_unseen_errors(gap, self.scored.mean, domains, confidence)
        else:
            gap = widen_for_unseen_errors(gap, corrected.value / span, domains, confidence)
        return clip_to_changed_share(gap, domains, confidence).scaled(span)

    # The test

    @cached_property
    def p_value(self) -> float | None:
        """The two-sided p of no gap: the largest that any design or unscored run allows.

        A corrected gap gets a t test. The judge's gets McNemar's exact test if each task has one
        pass or fail, and neither clusters nor weights, and otherwise a paired t test.
        """
        if self.classes:  # With Bonferroni's correction.
            by_class = [gap.p_value for gap in self.classes.values() if gap.p_value is not None]
            return min(min(by_class) * len(self.classes), 1.0) if by_class else None
        if self.corrected_view:
            designs = self.corrected_view.by_design
            gaps = [each.gap_summaries([self.pair], CORRECTED)[0] for each in designs]
            p = np.max([gap.p_values() for gap in gaps])
            return None if np.isnan(p) else float(p)
        if not self.scored or self.scored.n_units < 2 or self.scored.is_population:
            return None
        cases = [self.scored, *filter(None, map(self.known_differences, self._extreme_differences))]
        if len({np.sign(case.mean) for case in cases}) > 1:
            return 1.0
        test = PairedDifferences.sign_test if self._uses_mcnemar else PairedDifferences.t_test
        return max(test(case) or 0.0 for case in cases)

    @property
    def test_name(self) -> str:
        """The name of the test behind `p_value`."""
        if self.classes:
            first = next(iter(self.classes.values()))
            return f"{first.test_name}, for each class, allowing for their number"
        units = "clusters" if self.is_clustered else "tasks"
        if self.study.design.is_weighted:
            units = f"weighted {units}"
        if self.corrected_view:
            return f"t test of the label-corrected gap, on {units}"
        if self.study.finite_population:
            return "none"
        return "exact McNemar test" if self._uses_mcnemar else f"paired t test on {units}"

    @property
    def _uses_mcnemar(self) -> bool:
        return self.has_one_run and not self.is_clustered and not self.study.design.is_weighted

    @cached_property
    def has_one_run(self) -> bool:
        """Whether each agent has exactly one pass or fail on each task."""
        return self.study.verdict_outcome.binary and all(
            domain.n_tasks == len(domain.items) > 0 and np.isin(domain.scored.score, (0, 1)).all()
            for domain in self.agents.compared
        )

    @property
    def is_clustered(self) -> bool:
        """Whether some cluster holds several tasks."""
        return self.scored is not None and self.scored.n_units < len(self.scored.unit)

    # Differences on single tasks

    @cached_property
    def scored(self) -> PairedDifferences | None:
        """The differences on the runs that the judge scored."""
        return self.known_differences(self.differences())

    @cached_property
    def _extreme_differences(self) -> list[Floats]:
        """If any run is unscored, the differences in the candidate's worst case and in its best."""
        if all(domain.scored is domain for domain in self.agents.compared):
            return []
        return [self.differences(unscored_as=0), self.differences(unscored_as=1)]

    def differences(self, unscored_as: float = np.nan) -> Floats:
        """For every task, the candidate's mean verdict minus the baseline's, or NaN.

        The candidate's unscored runs count as `unscored_as`, and the baseline's as the opposite.
        By default they are left out.
        """
        if self.classes:
            return np.full(len(self.study.data.items.task.names), np.nan)

        def mean_verdicts(domain: Domain, fill: float) -> Floats:
            return domain.scores_by_task(np.where(np.isnan(domain.score), fill, domain.score))

        domains = self.agents.compared
        candidate = mean_verdicts(domains[-1], unscored_as)
        if self.study.data.items.pairwise:
            baseline = 1 - candidate
        else:
            baseline = mean_verdicts(domains[0], 1 - unscored_as)
        return np.round(candidate - baseline, 12)  # So that equal means differ by exactly 0.

    def column_differences(self, values: Floats) -> tuple[list[Floats], PairedDifferences | None]:
        """For a number known for every item: each agent's task means, and their differences."""
        means = [
            domain.design.task_means(domain.items, values[domain.items])
            for domain in self.agents.compared
        ]
        return means, self.known_differences(means[-1] - means[0])

    def known_differences(self, differences: Floats) -> PairedDifferences | None:
        """The differences that are not NaN, with their clusters, or `None` if there are none."""
        known = np.flatnonzero(~np.isnan(differences))
        if not len(known):
            return None
        return self.study.design.paired_differences(known, differences[known])

    # Reasons to distrust the judge's gap

    @cached_property
    def n_contradicted(self) -> int:
        """The number of the two agents' labels that differ from the judge's verdict."""
        return sum(
            int((np.abs(domain.label - domain.score) > EQUALITY_TOLERANCE).sum())
            for domain in self.agents.compared
        )

    @cached_property
    def judge_setups_differ(self) -> bool:
        """Whether the agents were judged under different set-ups, with no labels to correct it."""
        data = self.study.data
        if self.corrected_view or all(len(each) < 2 for each in data.verdicts.fingerprints):
            return False
        fingerprint = data.items.table.coded("fingerprint").codes
        setups = set()
        for domain in self.agents.compared:
            rows = data.verdicts.row[self.study.judges][:, domain.items]
            setups.add(frozenset(fingerprint[rows[rows >= 0]].tolist()))
        return len(setups) > 1


def _mean_verdict_estimator(study: Study) -> Estimator:
    """The estimator of the judges' mean verdict. A run is unscored unless all of them scored it."""
    predictor = Predictor(study.verdict_outcome, study.data.verdicts.score[study.judges].mean(0))
    return Estimator(
        study.data, predictor, study.design, always_paired=True, text_changes=study.text_changes
    )


def paired_gap(
    data: Dataset,
    pair: Pair,
    judge: str | Sequence[str] | None,
    options: LabelOptions,
    confidence: float,
) -> PairedGap:
    """The gap between two agents, which must share a task."""
    study = Study.from_options(data, sorted(set(pair)), [pair], judge, options, confidence)
    paired = PairedGap.from_study(replace(study, always_paired=True), pair)
    if not paired.agents.n_shared:
        raise InputError(
            "{baseline} and {candidate} have no task in common, so nothing can be paired. Check "
            "the task ids, or add a 'task' column that is the same for both on each input. An "
            "audit gives an unpaired gap.",
            baseline=paired.agents.baseline,
            candidate=paired.agents.candidate,
        )
    return paired
