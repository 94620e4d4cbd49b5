"""What `compare` and `counts` return."""

from dataclasses import dataclass, field
from typing import Literal

import pandas as pd

from judgecal.messages import InputError, Notice
from judgecal.results.base import LazyFrame, NoTruthValue, Result, records_frame, with_limits
from judgecal.results.graded import GradedResult
from judgecal.results.look import Look
from judgecal.stats.intervals import Estimate

Conclusion = Literal["better", "worse", "different", "equivalent", "not_known_yet"]
Alternative = Literal["two-sided", "greater", "less"]


@dataclass(frozen=True)
class AgentRuns:
    """One agent's figures on the shared tasks, as the judge gives them.

    Attributes:
        pass_at_k: By k, the chance that at least one of k runs of a task passes.
        pass_hat_k: By k, the chance that all k pass.
    """

    agent: str
    n_runs: int
    n_unscored: int
    measured: Estimate
    pass_at_k: dict[str, Estimate]
    pass_hat_k: dict[str, Estimate]


@dataclass(frozen=True)
class TaskLoss:
    """A task on which the candidate did worse."""

    task: str
    difference: float


@dataclass(frozen=True)
class SegmentComparison(NoTruthValue):
    """The gap within a segment. `worse` is corrected for the number of segments."""

    _what_to_test = "not segment.worse"

    segment: str
    n_tasks: int
    gap: Estimate
    worse: bool
    class_: str | None = None


@dataclass(frozen=True)
class ClassComparison(NoTruthValue):
    """One category's share, on the shared tasks. With labels, all but `measured` is corrected.

    Attributes:
        differs: Whether the gap's interval excludes zero, corrected for the number of classes.
    """

    _what_to_test = "not each.differs"

    class_: str
    baseline: Estimate
    candidate: Estimate
    gap: Estimate
    measured: Estimate
    differs: bool


@dataclass(frozen=True)
class ColumnComparison(NoTruthValue):
    """A numeric column: its mean for each agent, and the paired t interval of the difference."""

    _what_to_test = "metric.difference.below(0)"

    column: str
    n_tasks: int
    baseline: float | None
    candidate: float | None
    difference: Estimate


@dataclass(frozen=True, kw_only=True, repr=False)
class Comparison(GradedResult):
    """The result of `judgecal.compare`.

    With labels, `gap`, `p_value`, `conclusion` and `segments` are corrected. The rest is the
    judge's view. Categories have no order, so they have `classes` and no `gap`, and can be
    `different` but not better or worse.

    Attributes:
        test: The name of the test behind `p_value`.
        mcnemar_p: With one run a task: exact McNemar or, with clusters, the sign test on them.
        reasons: For each p that is null, why.
        fingerprints: For each judge, the versions that gave its verdicts.
        finite_population: Whether the intervals are for these outputs, and not for other tasks.
        n_labelled: As in `Audit`, like `labels_reusable` and `sheet_columns`.
    """

    _what_to_test = 'comparison.conclusion == "better"'

    type: Literal["compare"] = "compare"
    baseline: str
    candidate: str
    judges: tuple[str, ...]
    confidence: float
    corrected: bool
    finite_population: bool = False
    conclusion: Conclusion
    sentence: str
    gap: Estimate
    margin: float | None
    p_value: float | None
    test: str
    measured: Estimate
    bootstrap: Estimate
    wilcoxon_p: float | None
    mcnemar_p: float | None
    reasons: dict[str, str]
    n_tasks: int
    n_units: int
    better: int
    worse: int
    same: int
    worst_losses: tuple[TaskLoss, ...]
    agents: tuple[AgentRuns, ...]
    pass_at_k_gap: dict[str, Estimate]
    pass_hat_k_gap: dict[str, Estimate]
    segments: tuple[SegmentComparison, ...]
    metrics: tuple[ColumnComparison, ...]
    warnings: tuple[Notice, ...]
    classes: tuple[ClassComparison, ...] = ()
    fingerprints: dict[str, tuple[str, ...]] = field(default_factory=dict)
    look: Look | None = None
    n_labelled: int = 0
    labels_reusable: bool = False
    sheet_columns: dict[str, str] = field(default_factory=dict)
    _tasks: LazyFrame | None = field(default=None, compare=False)

    def tasks_frame(self) -> pd.DataFrame:
        """A row for each task, ties included, in the judge's view."""
        if self._tasks is None:
            raise InputError("A comparison's JSON does not hold its tasks. Compare them again.")
        return self._tasks()

    def agents_frame(self, *, all_columns: bool = False) -> pd.DataFrame:
        """A row for each agent."""
        main = ["agent", "n_runs", "n_unscored", *with_limits("measured")]
        return records_frame(self.agents, None if all_columns else main)

    def segments_frame(self, *, all_columns: bool = False) -> pd.DataFrame:
        """A row for each segment."""
        main = ["segment", "class", "n_tasks", *with_limits("gap"), "worse"]
        return records_frame(self.segments, None if all_columns else main)

    def classes_frame(self, *, all_columns: bool = False) -> pd.DataFrame:
        """For categories, a row for each class."""
        main = ["class", "baseline", "candidate", *with_limits("gap"), "differs"]
        return records_frame(self.classes, None if all_columns else main)


@dataclass(frozen=True)
class CountedArm:
    """One arm. With several tasks, `rate` is the mean over tasks, and tasks are the units.

    Attributes:
        failure_upper_bound: The exact one-sided limit on the share of units that fail.
        chance_of_clean: The chance of no failure in as many units, at the stated `failure_rate`.
    """

    passes: int
    trials: int
    rate: Estimate
    failure_upper_bound: float
    chance_of_clean: float


@dataclass(frozen=True, kw_only=True, repr=False)
class Counts(Result):
    """The result of `judgecal.counts`. `greater` asks whether the first arm is the better.

    Attributes:
        fisher_p: Fisher's exact test; with several tasks, its stratified form.
        smallest_p: The smallest `fisher_p` that this many trials could give.
        trials_to_clear: The fewest trials in each arm with which Fisher's test can be significant.
        reasons: For each p that is null, why.
    """

    _what_to_test = "counts.arms[0].rate.above(0.8)"

    type: Literal["counts"] = "counts"
    confidence: float
    alternative: Alternative
    failure_rate: float
    n_tasks: int
    arms: tuple[CountedArm, ...]
    fisher_p: float | None
    barnard_p: float | None
    smallest_p: float | None
    trials_to_clear: int | None
    reasons: dict[str, str]

    def to_frame(self) -> pd.DataFrame:
        """A row for each arm."""
        return records_frame(self.arms)
