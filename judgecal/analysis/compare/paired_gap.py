"""Two agents on their shared tasks: the differences, and the gap that decisions rest on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from judgecal.data.dataset import Dataset
from judgecal.data.options import LabelOptions
from judgecal.data.outcomes.base import Outcome
from judgecal.estimation.bounds import (
    clip_to_changed_share,
    widen_for_unseen_errors,
    widen_on_changed_tasks,
)
from judgecal.estimation.combined import CombinedEstimator, combine_judges
from judgecal.estimation.domain import Domain, Predictor, Subsets
from judgecal.estimation.estimator import CORRECTED, Estimator, JoinedEstimator, Pair
from judgecal.estimation.gaps import AgentPair
from judgecal.estimation.study import Study
from judgecal.messages import InputError
from judgecal.stats.arrays import Bools, Floats, Ints, mean_by
from judgecal.stats.intervals import Estimate
from judgecal.stats.paired import PairedDifferences

NO_SCORED_TASK = "no task has a verdict for both agents"


@dataclass(frozen=True, eq=False)
class PairedGap:
    """Candidate against baseline, perhaps within a segment.

    Estimates are on the user's scales, and the differences on tasks run from −1 to 1.

    Attributes:
        judge_view: The judge's own view; with several judges, their mean.
        corrected_view: The corrected view, if both agents have labels.
        classes: For categories, which have no gap of their own: by name, that of each class.
    """

    study: Study
    pair: Pair
    judge_view: Estimator
    corrected_view: JoinedEstimator | None
    classes: dict[str, "PairedGap"]

    @classmethod
    def from_study(cls, study: Study, pair: Pair) -> "PairedGap":
        """The gap over all tasks."""

        def view_of(part: Study) -> Estimator:
            mean_verdict = part.data.verdicts.score[part.judges].mean(axis=0)
            auxiliary = Predictor(part.verdict_outcome, mean_verdict)
            subsets = Subsets(part.data, part.sampling.designs[0], None, True, part.text_changes)
            return Estimator(subsets, auxiliary)

        view = view_of(study)
        headline: CombinedEstimator | None = None
        if all(domain.n_labelled for domain in view.pair(*pair).compared):
            headline = combine_judges(study)
        classes = {
            name: cls(part, pair, view_of(part), headline.classes[name] if headline else None, {})
            for name, part in study.classes.items()
        }
        return cls(study, pair, view, headline.estimator if headline else None, classes)

    def within(self, keep: Bools) -> "PairedGap":
        """The same gap on fewer items."""
        headline = self.corrected_view and self.corrected_view.within(keep)
        classes = {name: each.within(keep) for name, each in self.classes.items()}
        return replace(
            self, judge_view=self.judge_view.within(keep), corrected_view=headline, classes=classes
        )

    @property
    def outcome(self) -> Outcome:
        """The outcome of `estimate`: the labels' if it is corrected, and else the judge's."""
        return self.study.label_outcome if self.corrected_view else self.study.verdict_outcome

    @cached_property
    def agents(self) -> AgentPair:
        """The two agents' rows, in the judge's view."""
        return self.judge_view.pair(*self.pair)

    @cached_property
    def _unit_of_task(self) -> Ints:
        items = self.study.data.items
        unit = np.zeros(len(items.task.names), np.intp)
        unit[items.task.codes] = items.cluster
        return unit

    def task_means(self, domain: Domain, values: Floats) -> Floats:
        """The mean of a domain's values on every task, or NaN where it has none."""
        return mean_by(domain.subset.task, values, len(self._unit_of_task))

    def known_differences(self, differences: Floats) -> PairedDifferences | None:
        """The tasks whose difference is known."""
        known = ~np.isnan(differences)
        return (
            PairedDifferences(differences[known], self._unit_of_task[known])
            if known.any()
            else None
        )

    def differences(self, unscored_as: float = np.nan) -> Floats:
        """Each task's difference. The candidate's unscored runs may count as a win or a loss."""
        if self.classes:
            return np.full(len(self._unit_of_task), np.nan)
        *baseline, candidate = self.agents.compared

        def means(domain: Domain, fill: float) -> Floats:
            return self.task_means(domain, np.where(np.isnan(domain.score), fill, domain.score))

        ours = means(candidate, unscored_as)
        theirs = means(baseline[0], 1 - unscored_as) if baseline else 1 - ours
        return np.round(ours - theirs, 12)

    @cached_property
    def scored(self) -> PairedDifferences | None:
        """The differences on what the judge scored."""
        return self.known_differences(self.differences())

    @cached_property
    def _cases(self) -> list[PairedDifferences]:
        """Those, and if runs are unscored, the worst and the best that they could make of it."""
        lost = any(domain.scored is not domain for domain in self.agents.compared)
        extremes = [self.known_differences(self.differences(fill)) for fill in (0, 1) if lost]
        return list(filter(None, [self.scored, *extremes])) if self.scored else []

    @cached_property
    def has_one_run(self) -> bool:
        """Whether each task has one pass or fail for each agent."""
        domains = self.agents.compared
        single = all(domain.subset.n_tasks == len(domain.items) > 0 for domain in domains)
        whole = all(np.isin(domain.scored.score, (0, 1)).all() for domain in domains)
        return self.study.verdict_outcome.binary and single and whole

    @property
    def is_clustered(self) -> bool:
        """Whether some unit holds several tasks."""
        return self.scored is not None and self.scored.n_units < len(self.scored.unit)

    @property
    def test_name(self) -> str:
        """The name of the test behind `p_value`."""
        if self.classes:
            first = next(iter(self.classes.values()))
            return f"{first.test_name}, for each class, allowing for their number"
        unit = "clusters" if self.is_clustered else "tasks"
        if self.corrected_view:
            return f"t test of the label-corrected gap, on {unit}"
        if self.has_one_run and not self.is_clustered:
            return "exact McNemar test"
        return f"paired t test on {unit}"

    @cached_property
    def p_value(self) -> float | None:
        """The two-sided p of no gap: the largest that any design, or any unscored run, allows."""
        if self.classes:
            each = [gap.p_value for gap in self.classes.values() if gap.p_value is not None]
            return min(min(each) * len(self.classes), 1.0) if each else None
        if self.corrected_view:
            gaps = (
                each.gap_summaries([self.pair], CORRECTED)[0]
                for each in self.corrected_view.by_design
            )
            p = np.max([gap.p_values() for gap in gaps])
            return None if np.isnan(p) else float(p)
        if not self.scored or self.scored.n_units < 2:
            return None
        if len({np.sign(case.mean) for case in self._cases}) > 1:
            return 1.0
        exact = self.has_one_run and not self.is_clustered
        return max((case.sign_test() if exact else case.t_test()) or 0.0 for case in self._cases)

    @cached_property
    def n_contradicted(self) -> int:
        """How many of the two agents' labels differ from the judge's verdict."""
        return sum(int((np.abs(d.label - d.score) > 1e-9).sum()) for d in self.agents.compared)

    @cached_property
    def judge_setups_differ(self) -> bool:
        """Whether the two agents were judged under different set-ups, with no labels to mend it."""
        data, domains = self.study.data, self.agents.compared
        if self.corrected_view or all(len(marks) < 2 for marks in data.verdicts.fingerprints):
            return False
        marks = data.items.table.coded("fingerprint").codes
        rows = (data.verdicts.row[self.study.judges][:, domain.items] for domain in domains)
        return len({frozenset(marks[own[own >= 0]].tolist()) for own in rows}) > 1

    def measured(self, confidence: float, *, rare: bool = False) -> Estimate:
        """The judge's gap. Its interval lets unscored runs go either way.

        With `rare`, scores too allow for large differences that are too rare to have been seen.
        A claim that a gap is within a margin needs that.
        """
        judge = self.study.verdict_outcome
        if not self.scored:
            return Estimate.undefined(judge.no_mean_reason or NO_SCORED_TASK)
        interval = (
            PairedDifferences.t_interval
            if judge.continuous and not rare
            else PairedDifferences.rate_difference_interval
        )
        main, *extremes = (interval(case, confidence) for case in self._cases)
        if main.low is not None:
            ends = [x for e in (main, *extremes) for x in (e.value, e.low, e.high) if x is not None]
            main = main.with_limits(max(min(ends), -1.0), min(max(ends), 1.0))
        return judge.scale_difference(main)

    def estimate(self, confidence: float, *, rare: bool = False) -> Estimate:
        """The corrected gap or else the judge's. It excludes zero only if the test does."""
        if self.corrected_view:
            [gap] = self.corrected_view.corrected_gaps([self.pair], confidence)
            gap = self._for_a_margin(gap, confidence) if rare else gap
        else:
            gap = self.measured(confidence, rare=rare)
        if gap.side and (self.p_value or 0) >= 1 - confidence:
            return gap.with_limits(min(gap.limits[0], 0.0), max(gap.limits[1], 0.0))
        return gap

    def _for_a_margin(self, gap: Estimate, confidence: float) -> Estimate:
        """Errors of the judge that no label fell on need not cancel, except on identical texts."""
        span, domains = self.outcome.span, self.agents.compared
        if gap.value is None:
            return gap
        measured = (
            self.scored.mean if self.scored and self.study.data.same_outcome else gap.value / span
        )
        gap = gap.scaled(1 / span)
        if self.agents.on_changed_tasks:
            gap = widen_on_changed_tasks(gap, domains, confidence)
        else:
            gap = widen_for_unseen_errors(gap, measured, domains, confidence)
        return clip_to_changed_share(gap, domains, confidence).scaled(span)

    def column_differences(self, values: Floats) -> tuple[list[Floats], PairedDifferences | None]:
        """For a number known for every item: each agent's task means, and their differences."""
        means = [self.task_means(domain, values[domain.items]) for domain in self.agents.compared]
        return means, self.known_differences(means[-1] - means[0])


def paired_gap(
    data: Dataset,
    pair: Pair,
    judge: str | Sequence[str] | None,
    options: LabelOptions,
    confidence: float,
) -> PairedGap:
    """The gap of two agents that share a task."""
    study = Study.from_options(data, sorted(set(pair)), [pair], judge, options, confidence)
    paired = PairedGap.from_study(replace(study, always_paired=True), pair)
    if not paired.agents.n_shared:
        raise InputError(
            f"{paired.agents.baseline} and {paired.agents.candidate} have no task in common, so "
            "nothing can be paired. Check the task ids; an audit gives an unpaired gap."
        )
    return paired
