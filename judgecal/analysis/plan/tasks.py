"""The plan for a paired experiment: the tasks, runs and labels that detect a gap.

`TaskDifficulty`, stated or estimated from a pilot, gives a population of tasks. `stats.power` gives
the power of any design on that population, and `SampleSizeSearch` finds the smallest sufficient.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from judgecal.analysis.compare.paired_gap import paired_gap
from judgecal.analysis.plan.common import (
    MAX_TASKS,
    MIN_LABELS,
    Number,
    check_gap_is_possible,
    check_price,
    cost_of_runs,
    describe_power,
    parse_gap,
    parse_judge_rates,
    parse_pass_rate,
    parse_power,
    plan_curve,
)
from judgecal.analysis.plausible_weights import Answer, require_known_weights
from judgecal.checks import check_range, parse_confidence, parse_proportion, select_pair
from judgecal.data.dataset import Dataset
from judgecal.data.options import Rollup, ValueOptions, stated_options
from judgecal.formatting import PERCENT, POINTS
from judgecal.ingest.datasets import read_dataset
from judgecal.ingest.direction import require_direction
from judgecal.ingest.project import ProjectSource
from judgecal.ingest.tables import TableSource
from judgecal.messages import InputError, Message, count, join
from judgecal.results.plan import Plan, PlanCurve, PlannedDesign
from judgecal.results.provenance import recorded
from judgecal.stats.arrays import Floats, Ints, kish_size
from judgecal.stats.paired import PairedDifferences
from judgecal.stats.power import JudgedPopulation, TaskPopulation, smallest_sufficient

MAX_RUNS = 10_000
"""Where the search for the runs of each task gives up."""
ALTERNATIVE_RUNS = (1, 3, 5, 10)
"""The runs of each task for which a plan shows other designs, and curves."""
MIN_PILOT_TASKS = 5
"""With fewer tasks, a pilot says next to nothing of how tasks differ."""
MIN_TRUE_RATE = 0.01
"""How near to 0 or 1 a pilot's rate may be once the judge's errors are removed. Removing them
magnifies sampling error, and a rate at either end would promise a gap with no variance."""


@recorded("pilot")
def plan_tasks(
    pilot: TableSource | None = None,
    *,
    gap: Number,
    rate: Number | None = None,
    pass_hat_2: Number | None = None,
    gap_spread: Number = 0.0,
    tasks: int | None = None,
    runs: int | None = None,
    labels: int | None = None,
    s: Number = 1.0,
    f: Number = 0.0,
    baseline: str | None = None,
    candidate: str | None = None,
    judge: str | None = None,
    criterion: str | None = None,
    higher_is: str | Mapping[str, str] | None = None,
    scale: str | Sequence[float] | None = None,
    label_scale: str | Sequence[float] | None = None,
    pass_at: float | Literal["auto"] | None = None,
    label_pass_at: float | None = None,
    categories: str | Sequence[str] | None = None,
    value: Mapping[str, str | float] | None = None,
    rollup: Rollup | None = None,
    parts_of: Literal["task", "output"] | None = None,
    power: Number = 0.8,
    price: float | None = None,
    confidence: Number = 0.95,
    project: ProjectSource | None = None,
) -> Plan:
    """The tasks × runs and labels needed to find a gap, or the power of a given design.

    The power is that of `compare`, and of a gate's `gap` rule with a margin of zero.

    Args:
        pilot: Verdicts of one or two agents, to take the rate and the spread of tasks from.
        gap: The true gap to find.
        rate: Without a pilot: the baseline's pass rate.
        pass_hat_2: Without a pilot: its chance of passing a task twice, which gives their spread.
        gap_spread: The standard deviation of the true gap from task to task.
        tasks: Fix the number of tasks.
        runs: Fix the runs of each task.
        labels: Fix the labelled outputs of each agent. By default, a judge that errs gets the
            fewest that give the target power, or else one on every task. With 0, the plan is for
            the judge's uncorrected gap.
        s: How often the judge passes good outputs.
        f: How often it passes bad ones.
        baseline: The pilot's baseline.
        candidate: The pilot's other agent.
        judge: The pilot's judge, if it has several.
        power: The target chance of finding the gap.
        price: The cost of one run.
        confidence: One minus the test's level.

    Returns:
        A `Plan`, whose `design` is `None` if no such design is enough.

    References:
        Connor (1987), Sample size for testing differences in proportions for the paired-sample
        design. Cochran (1977), Sampling Techniques, on double sampling.

    Example:
        >>> judgecal.plan.tasks(rate="60%", gap="10%").design.tasks
        377
    """
    options = stated_options(locals())
    level, target_power, true_gap = parse_confidence(confidence), parse_power(power), parse_gap(gap)
    s, f = parse_judge_rates(s, f)
    if pilot is not None and rate is None:
        given = TaskDifficulty.from_pilot(pilot, baseline, candidate, judge, options)
        if given.score_variance is not None and (labels or s - f < 1):
            raise InputError(
                "A pilot with parts plans the judge's own gap. Leave out `labels`, `s` and `f`, "
                "and plan the labels from its audit."
            )
    elif rate is not None and pilot is None:
        given = TaskDifficulty.from_rates(rate, pass_hat_2)
    else:
        raise InputError("Give either a pilot file or `rate`, the baseline's pass rate.")
    check_gap_is_possible(given.rate, true_gap)
    _check_sizes(tasks, runs, labels)
    check_price(price)
    spread = parse_proportion(gap_spread, "`gap_spread`")

    if pilot is None:
        difficulty = given
        truth = difficulty.population(true_gap, spread)
        judged = truth.judged(s, f)
    else:  # A pilot's verdicts hold the judge's noise already, so s and f only shrink its gap.
        difficulty = given.without_judge_errors(s, f, true_gap)
        truth = difficulty.population(true_gap, spread)
        judged = given.population(true_gap * (s - f), spread)
    if labels is None and s - f == 1:
        labels = 0
    labelled = JudgedPopulation(truth, s, f)
    search = SampleSizeSearch(judged, labelled, tasks, runs, labels, target_power, level, price)

    design = search.design()
    alternatives = _alternatives(search, design)
    assumptions = _assumptions(difficulty, search)
    if given.is_weighted:
        assumptions.append(Message("Tasks are weighted, as unequally as in the pilot."))
    if pilot is not None and not f < given.rate < s:
        assumptions.append(
            Message(
                "A judge with this `s` and `f` cannot give the pilot's pass rate, so the rate that "
                "needs the most tasks is assumed."
            )
        )
    return Plan(
        what="tasks",
        confidence=level,
        answer=_answer(search, design, true_gap),
        design=design,
        alternatives=tuple(alternatives),
        axes=("tasks", "power"),
        curves=_power_curves(search, design, alternatives),
        assumptions=tuple(assumptions),
    )


def _check_sizes(tasks: int | None, runs: int | None, labels: int | None) -> None:
    if tasks is not None:
        check_range(tasks, "`tasks`", 2, MAX_TASKS)
    if runs is not None:
        check_range(runs, "`runs`", 1, MAX_RUNS)
    if labels is not None:
        check_range(labels, "`labels`", 0, MAX_TASKS)
        if labels != int(labels):
            raise InputError("`labels` is {n}, and must be a whole number of outputs.", n=labels)


@dataclass(frozen=True)
class TaskDifficulty:
    """The baseline's pass rate, and how its tasks differ.

    Attributes:
        correlation: The intraclass correlation of two runs of one task. It is 0 if all tasks are
            equally hard, and 1 if every run of a task has the same outcome.
        gap_variance: The variance of the true gap from task to task.
        design_effect: The factor by which clusters and weights multiply the variance of a gap.
        score_variance: For parts, the variance of one task's difference in scores, with one run.
    """

    rate: float
    correlation: float
    gap_variance: float = 0.0
    design_effect: float = 1.0
    score_variance: float | None = None
    is_weighted: bool = False

    @classmethod
    def from_rates(cls, rate: Number, pass_hat_2: Number | None) -> "TaskDifficulty":
        """From the chances of passing a task once and twice. Their excess is the covariance."""
        once = parse_pass_rate(rate)
        if pass_hat_2 is None:
            return cls(once, correlation=0.0)
        twice = parse_proportion(pass_hat_2, "`pass_hat_2`", once**2 - 1e-9, once)
        return cls(once, correlation=max(twice - once**2, 0) / (once * (1 - once)))

    @classmethod
    def from_pilot(
        cls,
        pilot: TableSource,
        baseline: str | None,
        candidate: str | None,
        judge: str | None,
        options: ValueOptions,
    ) -> "TaskDifficulty":
        """Method-of-moments estimates from a pilot's pass/fail verdicts on one agent or two."""

        def estimate(table: TableSource) -> tuple[Dataset, TaskDifficulty]:
            data = read_dataset(table, None, options, judge)
            require_direction(data, options)
            return data, cls._from_verdicts(data, baseline, candidate, judge)

        data, difficulty = estimate(pilot)
        require_known_weights(pilot, data, Answer(difficulty), lambda t: Answer(estimate(t)[1]))
        return replace(difficulty, is_weighted=data.items.task_weight is not None)

    @classmethod
    def _from_verdicts(
        cls, data: Dataset, baseline: str | None, candidate: str | None, judge: str | None
    ) -> "TaskDifficulty":
        if not data.verdicts.outcome.binary:
            raise InputError("A pilot must hold pass/fail verdicts. Give `pass_at` or `rate`.")
        if not candidate and len(data.agents) > 2:
            candidate = baseline  # The baseline alone is the pilot.
        pair = select_pair(data.agents, baseline, candidate)
        gap = paired_gap(data, pair, judge, {"labels_drawn": "random"}, 0.95)
        if not gap.scored or len(gap.scored.unit) < MIN_PILOT_TASKS:
            raise InputError(
                "A pilot needs verdicts on {n} tasks or more. Or state `rate`.", n=MIN_PILOT_TASKS
            )

        # For the baseline and then the candidate: each shared task's pass rate and its runs.
        is_shared = ~np.isnan(gap.differences())
        domains = [domain.scored for domain in gap.agents.compared]
        means = [domain.task_scores[is_shared] for domain in domains]
        runs = [domain.runs_by_task[is_shared] for domain in domains]
        half_a_run = 0.5 / runs[0].sum()
        weight = gap.study.design.task_weight(np.flatnonzero(is_shared))
        rate = float(np.clip(np.average(means[0], weights=weight), half_a_run, 1 - half_a_run))
        total_variance, design_effect = rate * (1 - rate), _design_effect(gap.scored)
        covariance = np.cov(means, aweights=weight) if gap.scored.n_units > 1 else np.cov(means)

        if data.items.parts:
            # One agent alone shows no differences, so the two are taken as independent.
            variance = np.trace(covariance) - 2 * covariance[0, 1] * (pair[0] != pair[1])
            mean_runs = float(np.mean(runs))  # At worst, all of it is noise from run to run.
            return cls(rate, 1.0, 0.0, design_effect, max(float(variance), half_a_run) * mean_runs)
        if not all((n_runs > 1).any() for n_runs in runs):
            # With one run a task, only what the two agents share can be put down to the task.
            shared = 0.0 if pair[0] == pair[1] else float(covariance[0, 1])
            return cls(rate, max(shared, 0) / total_variance, 0.0, design_effect)

        within = list(map(_within_task_variance, means, runs, [weight, weight]))
        run_noise = float(within @ np.average(1 / np.array(runs), axis=1, weights=weight))
        gap_variance = max(float(np.trace(covariance) - 2 * covariance[0, 1]) - run_noise, 0.0)
        return cls(rate, max(1 - within[0] / total_variance, 0.0), gap_variance, design_effect)

    def population(self, gap: float, gap_spread: float) -> TaskPopulation:
        """Tasks on which the candidate leads by `gap`, with at least this standard deviation."""
        tasks = TaskPopulation.from_beta(self.rate, self.correlation, gap)
        tasks = tasks.with_gap_variance(max(self.gap_variance, gap_spread**2))
        return replace(tasks, design_effect=self.design_effect, score_variance=self.score_variance)

    def without_judge_errors(self, s: float, f: float, gap: float) -> "TaskDifficulty":
        """The true figures, if these are a judge's (Rogan and Gladen, 1978).

        The rate leaves room for the gap. If such a judge cannot have given this rate, it is
        replaced by the one that needs the most tasks.
        """
        s_minus_f = s - f
        if s_minus_f == 1:
            return self
        rate = (self.rate - f) / s_minus_f if f < self.rate < s else (1 - gap) / 2
        rate = min(max(rate, -gap), 1 - gap)
        rate = min(max(rate, MIN_TRUE_RATE), 1 - MIN_TRUE_RATE)
        between_tasks = self.correlation * self.rate * (1 - self.rate) / s_minus_f**2
        return TaskDifficulty(
            rate,
            correlation=min(between_tasks / (rate * (1 - rate)), 1.0),
            gap_variance=self.gap_variance / s_minus_f**2,
            design_effect=self.design_effect,
        )


def _within_task_variance(means: Floats, runs: Ints, weight: Floats) -> float:
    """The unbiased variance from run to run, averaged over the tasks with several runs."""
    means, runs, weight = means[runs > 1], runs[runs > 1], weight[runs > 1]
    return float(np.average(means * (1 - means) * runs / (runs - 1), weights=weight))


def _design_effect(clustered: PairedDifferences) -> float:
    """The squared ratio of an interval's widths with clusters and weights, and without.

    It is at least Kish's (1965) design effect of the weights alone, which is 1 for equal ones.
    """
    weight = clustered.weight
    of_weights = 1.0 if weight is None else len(weight) / kish_size(weight)
    independent = PairedDifferences(clustered.differences, np.arange(len(clustered.unit)))
    with_clusters, without = clustered.t_interval(0.5), independent.t_interval(0.5)
    if with_clusters.low is None or without.low is None:
        return of_weights
    return max((with_clusters.width / without.width) ** 2, of_weights)


@dataclass(frozen=True)
class SampleSizeSearch:
    """An experiment in which each size is either fixed, or `None` and left to the search.

    Attributes:
        judged: The tasks as the judge sees them, which give the power if there are no labels.
        labelled: The true tasks with the judge's errors, which give it if there are labels.
        runs: The runs of each task.
        labels: The labelled outputs of each agent.
        price: The cost of one run.
    """

    judged: TaskPopulation
    labelled: JudgedPopulation
    tasks: int | None
    runs: int | None
    labels: int | None
    target_power: float
    confidence: float
    price: float | None

    def design(self, note: str | None = None) -> PlannedDesign | None:
        """The design with the least of each open size, or `None` if no such design is enough."""
        tasks, runs = self.tasks, self.runs
        if tasks is None:
            runs = runs or 1
            tasks = self._min_tasks(runs)
        elif runs is None:
            runs = self._min_runs(tasks)
        if tasks is None or runs is None:
            return None
        labels = self._min_labels(tasks, runs)
        return PlannedDesign(
            tasks=tasks,
            runs=runs,
            labels=labels or None,
            power=self._power(tasks, runs, labels),
            cost=cost_of_runs(2 * tasks * runs, self.price),
            note=note,
        )

    def power(self, tasks: int, runs: int) -> float:
        """The power with the fixed number of labels, or else with a label on every task."""
        return self._power(tasks, runs, tasks if self.labels is None else self.labels)

    def max_power(self, runs: int) -> float:
        """The highest power that any number of tasks gives.

        A judge can add more noise to a gap than it removes. Power then peaks where every task is
        labelled, and falls as unlabelled tasks are added.
        """
        return max(self.power(tasks, runs) for tasks in (self.labels or MAX_TASKS, MAX_TASKS))

    def is_short_of_labels(self, design: PlannedDesign | None) -> bool:
        """Whether the number of labels is fixed, and this design misses the target power."""
        return bool(self.labels) and (design is None or (design.power or 0) < self.target_power)

    def _power(self, tasks: int, runs: int, labels: int) -> float:
        if labels:
            return self.labelled.power(tasks, runs, labels, self.confidence)
        return self.judged.power(tasks, runs, self.confidence)

    def _min_tasks(self, runs: int) -> int | None:
        def is_enough(tasks: int) -> bool:
            return self.power(tasks, runs) >= self.target_power

        if self.labels:  # Power may peak where every task has a label, so look there first.
            all_labelled = smallest_sufficient(is_enough, max(self.labels, 2))
            return all_labelled or smallest_sufficient(is_enough, MAX_TASKS)
        minimum = smallest_sufficient(is_enough, MAX_TASKS)
        if self.labels == 0 or minimum is None:
            return minimum
        # Tasks cost less than labels, so take at least as many as the judge alone would need.
        return max(minimum, replace(self, labels=0)._min_tasks(runs) or minimum)

    def _min_runs(self, tasks: int) -> int | None:
        def is_enough(runs: int) -> bool:
            return self.power(tasks, runs) >= self.target_power

        return 1 if is_enough(1) else smallest_sufficient(is_enough, MAX_RUNS)

    def _min_labels(self, tasks: int, runs: int) -> int:
        def is_enough(labels: int) -> bool:
            return labels >= MIN_LABELS and self._power(tasks, runs, labels) >= self.target_power

        if self.labels is None:
            return smallest_sufficient(is_enough, tasks) or tasks
        return min(self.labels, tasks)


def _alternatives(search: SampleSizeSearch, chosen: PlannedDesign | None) -> list[PlannedDesign]:
    """Designs with other numbers of runs, with enough labels, and with a perfect judge."""
    designs = [replace(search, tasks=None, runs=runs).design() for runs in ALTERNATIVE_RUNS]
    if search.is_short_of_labels(chosen):
        designs.append(replace(search, labels=None).design("with the labels it needs"))
    if search.labelled.s - search.labelled.f < 1:
        perfect_judge = replace(search, judged=search.labelled.truth, labels=0)
        designs.append(perfect_judge.design("with a perfect judge"))
    return [design for design in designs if design and design != chosen]


def _power_curves(
    search: SampleSizeSearch, chosen: PlannedDesign | None, alternatives: list[PlannedDesign]
) -> tuple[PlanCurve, ...]:
    """Power against tasks for several numbers of runs, with the labels held at the design's."""
    sizes = [search.tasks, *(design.tasks for design in (chosen, *alternatives) if design)]
    max_tasks = max((size for size in sizes if size), default=MAX_TASKS)
    if search.labels is None and chosen:
        search = replace(search, labels=chosen.labels)
    if search.labels is None:
        labels = ", every task labelled"
    else:
        labels = f", up to {count(search.labels, 'label')}" if search.labels else ""
    return tuple(
        plan_curve(
            f"{count(runs, 'run')} a task{labels}", partial(search.power, runs=runs), max_tasks
        )
        for runs in sorted({*ALTERNATIVE_RUNS, search.runs or 1})
    )


def _answer(search: SampleSizeSearch, chosen: PlannedDesign | None, gap: float) -> Message:
    """What the design would find and, if its labels are too few for any design, what would do."""
    answer = describe_power(chosen, gap, search.target_power)
    if not (search.labels and search.is_short_of_labels(chosen)):
        return answer
    runs_are_open = search.tasks is not None and search.runs is None
    possible_runs = (1, MAX_RUNS) if runs_are_open else (search.runs or 1,)
    max_power = max(search.max_power(runs) for runs in possible_runs)
    if max_power >= search.target_power:
        return answer

    too_few_labels = Message(
        "With {labels} for each agent{runs}, no number of tasks is enough: the power reaches "
        "{power:.0%} at most, and {target:.0%} is wanted.",
        labels=count(search.labels, "label"),
        runs="" if runs_are_open else f" and {count(search.runs or 1, 'run')} a task",
        power=max_power,
        target=search.target_power,
    )
    sentences = [answer, too_few_labels] if chosen else [too_few_labels]
    if sufficient := replace(search, tasks=None, labels=None).design():
        sentences.append(describe_power(sufficient, gap, search.target_power))
    return join(" ", sentences)


def _assumptions(difficulty: TaskDifficulty, search: SampleSizeSearch) -> list[Message]:
    s_minus_f = search.labelled.s - search.labelled.f
    gap_sd = math.sqrt(search.labelled.truth.variance(MAX_TASKS))  # So many runs add no noise.
    if search.labels != 0:
        on_labels = Message(
            "The labels correct the gap. They are drawn as `sample` draws them: on the same random "
            "tasks for both agents, and at most one for each task and agent."
        )
    elif s_minus_f == 1:
        on_labels = Message("No outputs are labelled, so a gate needs exact_grader: true.")
    else:
        on_labels = Message(
            "With no labels, `compare` tests the judge's own gap, and a gate is undecided."
        )
    if difficulty.score_variance is not None:
        on_scores = Message(
            "The baseline scores {rate}. A task's difference in scores has a standard deviation of "
            "{sd}, which more runs are not taken to lower.",
            rate=PERCENT.value(difficulty.rate),
            sd=POINTS.magnitude(gap_sd),
        )
        return [on_scores, on_labels]
    return [
        Message(
            "The baseline passes {rate}, and two runs of a task correlate at {correlation:.2f}.",
            rate=PERCENT.value(difficulty.rate),
            correlation=difficulty.correlation,
        ),
        Message(
            "The true gap has a standard deviation of {sd} over tasks. If the candidate helps some "
            "and harms others, raise `gap_spread`.",
            sd=POINTS.magnitude(gap_sd),
        ),
        Message("The judge shows {share:.0%} of a true gap, and has no tilt.", share=s_minus_f),
        on_labels,
    ]
