"""What a pilot run says of task difficulty and of luck."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from judgecal.analysis.compare.compare import choose_pair
from judgecal.analysis.compare.paired_gap import paired_gap
from judgecal.analysis.plan.common import (
    MAX_TASKS,
    MIN_LABELS,
    Number,
    answer_of,
    check_room,
    check_sizes,
    cost_of,
    curve,
    gap_size,
    judge_rates,
    wanted_power,
)
from judgecal.checks import at_least, confidence_level, proportion
from judgecal.formatting import PERCENT, POINTS
from judgecal.ingest.datasets import read_dataset
from judgecal.ingest.tables import TableSource
from judgecal.messages import InputError, count
from judgecal.results.plan import Plan, PlanCurve, PlannedDesign
from judgecal.results.provenance import recorded
from judgecal.stats.arrays import Floats, sum_by
from judgecal.stats.paired import PairedDifferences
from judgecal.stats.power import JudgedPopulation, TaskPopulation, smallest_sufficient

# merged from analysis.planning.pilot: What a pilot run says of task difficulty and of luck.

MIN_PILOT_TASKS = 5
MIN_TRUE_RATE = 0.01


@dataclass(frozen=True)
class TaskDifficulty:
    """The baseline's pass rate, and how its tasks differ.

    Attributes:
        correlation: Between two runs of one task: 0 if all tasks are alike, 1 if there is no luck.
        gap_variance: Of the true gap, from task to task.
        design_effect: How much clusters add to the variance of a gap.
    """

    rate: float
    correlation: float
    gap_variance: float = 0.0
    design_effect: float = 1.0

    def tasks(self, gap: float, gap_spread: float) -> TaskPopulation:
        """Such tasks, where the candidate leads by `gap`, give or take `gap_spread` or more."""
        variance = max(self.gap_variance, gap_spread**2)
        tasks = TaskPopulation.from_beta(self.rate, self.correlation, gap).with_gap_variance(
            variance
        )
        return replace(tasks, design_effect=self.design_effect)

    def behind_judge(self, s: float, f: float, gap: float) -> "TaskDifficulty":
        """The true figures, if these are a judge's. The rate leaves room for the gap.

        If such a judge could not have given this rate, it is the rate that needs the most tasks.
        """
        shown = s - f
        if shown == 1:
            return self
        rate = (self.rate - f) / shown if f < self.rate < s else (1 - gap) / 2
        rate = min(max(rate, -gap), 1 - gap)
        rate = min(max(rate, MIN_TRUE_RATE), 1 - MIN_TRUE_RATE)
        between_tasks = self.correlation * self.rate * (1 - self.rate) / shown**2
        correlation = min(between_tasks / (rate * (1 - rate)), 1.0)
        return TaskDifficulty(rate, correlation, self.gap_variance / shown**2, self.design_effect)


def difficulty_from_pilot(
    pilot: TableSource, baseline: str | None, candidate: str | None, judge: str | None
) -> TaskDifficulty:
    """Estimate it from a pilot's pass/fail verdicts, on one agent or two."""
    data = read_dataset(pilot, None, {}, judge)
    if not data.verdicts.outcome.binary:
        raise InputError("A pilot must hold pass/fail verdicts. Otherwise state `rate`.")
    pair = choose_pair(data, baseline, candidate or (baseline if len(data.agents) > 2 else None))
    paired = paired_gap(data, pair, judge, {"labels_drawn": "random"}, 0.95)
    if not paired.scored or len(paired.scored.unit) < MIN_PILOT_TASKS:
        raise InputError(
            f"A pilot needs verdicts on {MIN_PILOT_TASKS} tasks or more. Or state `rate`."
        )
    known, means, runs = ~np.isnan(paired.differences()), [], []
    for domain in (domain.scored for domain in paired.agents.compared):
        means.append(paired.task_means(domain, domain.score)[known])
        runs.append(sum_by(domain.subset.task, domain.score >= 0, len(known))[known])
    rate = float(np.clip(means[0].mean(), 0.5 / runs[0].sum(), 1 - 0.5 / runs[0].sum()))
    if not all((n > 1).any() for n in runs):
        # With one run a task, all that two agents do not share is put down to luck.
        shared = 0.0 if pair[0] == pair[1] else float(np.cov(means[0], means[1])[0, 1])
        return TaskDifficulty(
            rate, max(shared, 0) / (rate * (1 - rate)), 0, _design_effect(paired.scored)
        )
    luck = [_luck(mean, n) for mean, n in zip(means, runs, strict=True)]
    noise = sum(part * float((1 / n).mean()) for part, n in zip(luck, runs, strict=True))
    between = max(float(paired.scored.differences.var(ddof=1)) - noise, 0.0)
    correlation = max(1 - luck[0] / (rate * (1 - rate)), 0.0)
    return TaskDifficulty(rate, correlation, between, _design_effect(paired.scored))


def _luck(mean: Floats, runs: Floats) -> float:
    """The variance from run to run, on the tasks that were run several times."""
    mean, runs = mean[runs > 1], runs[runs > 1]
    return float((mean * (1 - mean) * runs / (runs - 1)).mean())


def _design_effect(tasks: PairedDifferences) -> float:
    apart = PairedDifferences(tasks.differences, np.arange(len(tasks.unit)))
    clustered, plain = (paired.t_interval(0.5) for paired in (tasks, apart))
    known = clustered.low is not None and plain.low is not None
    return max((clustered.width / plain.width) ** 2, 1.0) if known else 1.0


# merged from analysis.planning.sizing: The search for the tasks, runs and labels that give a wanted power.

MAX_RUNS = 10_000


@dataclass(frozen=True)
class SampleSizeSearch:
    """An experiment whose sizes are still open.

    Attributes:
        judged: The tasks as the judge sees them, which decide if there are no labels.
        labelled: The tasks with their labels, which decide otherwise.
        labels: For each agent, or `None` for as many as it takes.
    """

    judged: TaskPopulation
    labelled: JudgedPopulation
    labels: int | None
    wanted: float
    confidence: float
    price: float | None

    def power(self, tasks: int, runs: int) -> float:
        """With the stated labels, or else with one on every task."""
        return self._power(tasks, runs, tasks if self.labels is None else self.labels)

    def best_power(self, runs: int) -> float:
        """The most that any number of tasks gives.

        A judge can add more noise to a gap than it takes away. Power then peaks with all labelled.
        """
        return max(self.power(tasks, runs) for tasks in (self.labels or MAX_TASKS, MAX_TASKS))

    def design(
        self, tasks: int | None, runs: int | None, note: str | None = None
    ) -> PlannedDesign | None:
        """The design with the least of each size that is left open, or `None` if none is enough."""
        if tasks is None:
            runs = runs or 1
            tasks = self._tasks(runs)
        elif runs is None:
            runs = self._runs(tasks)
        if tasks is None or runs is None:
            return None
        labels = self._labels(tasks, runs)
        power, cost = self._power(tasks, runs, labels), cost_of(2 * tasks * runs, self.price)
        return PlannedDesign(tasks, runs, labels or None, power, None, cost, note)

    def _power(self, tasks: int, runs: int, labels: int) -> float:
        if labels:
            return self.labelled.power(tasks, runs, labels, self.confidence)
        return self.judged.power(tasks, runs, self.confidence)

    def _tasks(self, runs: int) -> int | None:
        def enough(tasks: int) -> bool:
            return self.power(tasks, runs) >= self.wanted

        if self.labels:  # Power may peak where every task has a label, so look there first.
            return smallest_sufficient(enough, max(self.labels, 2)) or smallest_sufficient(
                enough, MAX_TASKS
            )
        least = smallest_sufficient(enough, MAX_TASKS)
        if self.labels == 0 or least is None:
            return least
        # Tasks cost less than labels, so take at least as many as the judge alone would need.
        unaided = smallest_sufficient(
            lambda tasks: self._power(tasks, runs, 0) >= self.wanted, MAX_TASKS
        )
        return max(least, unaided or least)

    def _runs(self, tasks: int) -> int | None:
        def enough(runs: int) -> bool:
            return self.power(tasks, runs) >= self.wanted

        return 1 if enough(1) else smallest_sufficient(enough, MAX_RUNS)

    def _labels(self, tasks: int, runs: int) -> int:
        def enough(labels: int) -> bool:
            return labels >= MIN_LABELS and self._power(tasks, runs, labels) >= self.wanted

        if self.labels is None:
            return smallest_sufficient(enough, tasks) or tasks
        return min(self.labels, tasks)


# merged from analysis.planning.experiments: The plan for tasks and runs: what a gap needs, and what a design can find.

USUAL_RUNS = (1, 3, 5, 10)
UNCORRECTED = "With no labels, `compare` tests the judge's own gap, and a gate is undecided."
EXACT_GRADER = "No outputs are labelled, so a gate needs exact_grader: true."
IMPOSSIBLE_PILOT = (
    "A judge with this `s` and `f` cannot give the pilot's pass rate, so the hardest is assumed."
)
AS_SAMPLED = (
    "The labels correct the gap. They are drawn as `sample` draws them: on the same random tasks "
    "for both agents, and at most one for each task and agent."
)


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
    power: Number = 0.8,
    price: float | None = None,
    confidence: Number = 0.95,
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
            fewest that give the wanted power, or else one on every task. With 0, the plan is for
            the judge's uncorrected gap.
        s: How often the judge passes good outputs.
        f: How often it passes bad ones.
        baseline: The pilot's baseline; `candidate` and `judge` choose the same way.
        power: The wanted chance of finding the gap.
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
    at, wanted, size = confidence_level(confidence), wanted_power(power), gap_size(gap)
    hits, slips = judge_rates(s, f)
    if (pilot is None) == (rate is None):
        raise InputError("Give either a pilot file or `rate`, the baseline's pass rate.")
    known = (
        _stated(rate, pass_hat_2)
        if pilot is None
        else difficulty_from_pilot(pilot, baseline, candidate, judge)
    )
    check_room(known.rate, size)
    check_sizes(tasks, runs, price, MAX_RUNS)
    if labels is not None:
        at_least(labels, "`labels`", 0, MAX_TASKS)
        if labels != int(labels):
            raise InputError(f"`labels` is {labels}, and must be a whole number of outputs.")
    spread = proportion(gap_spread, "`gap_spread`")

    shown = hits - slips
    if pilot is None:
        real, truth = known, known.tasks(size, spread)
        judged = truth.judged(hits, slips)
    else:
        # A pilot's verdicts hold the judge's noise already, so there it only shrinks the gap.
        real, judged = known.behind_judge(hits, slips, size), known.tasks(size * shown, spread)
        truth = real.tasks(size, spread)
    if labels is None and shown == 1:
        labels = 0
    sizing = SampleSizeSearch(
        judged, JudgedPopulation(truth, hits, slips), labels, wanted, at, price
    )

    chosen = sizing.design(tasks, runs)
    others = [other for other in _alternatives(sizing, tasks, runs, chosen) if other != chosen]
    deviation = POINTS.magnitude(math.sqrt(truth.variance(MAX_TASKS)))
    impossible = pilot is not None and not slips < known.rate < hits
    unlabelled = EXACT_GRADER if shown == 1 else UNCORRECTED
    return Plan(
        what="tasks",
        confidence=at,
        answer=_answer(sizing, tasks, runs, chosen, size),
        design=chosen,
        alternatives=tuple(others),
        axes=("tasks", "power"),
        curves=_curves(sizing, tasks, runs, chosen, others),
        assumptions=(
            f"The baseline passes {PERCENT.value(real.rate)}, and two runs of a task correlate at "
            f"{real.correlation:.2f}.",
            f"The true gap has a standard deviation of {deviation} "
            "over tasks. If the candidate helps some and harms others, raise `gap_spread`.",
            f"The judge shows {shown:.0%} of a true gap, and has no tilt.",
            unlabelled if labels == 0 else AS_SAMPLED,
            *([IMPOSSIBLE_PILOT] if impossible else []),
        ),
    )


def _alternatives(
    sizing: SampleSizeSearch, tasks: int | None, runs: int | None, chosen: PlannedDesign | None
) -> list[PlannedDesign]:
    """Other numbers of runs; the labels that would do; and what the judge's errors cost."""
    designs = [sizing.design(None, usual) for usual in USUAL_RUNS]
    if sizing.labels and (chosen is None or (chosen.power or 0) < sizing.wanted):
        designs.append(replace(sizing, labels=None).design(tasks, runs, "with the labels it needs"))
    if sizing.labelled.s - sizing.labelled.f < 1:
        perfect = replace(sizing, judged=sizing.labelled.truth, labels=0)
        designs.append(perfect.design(tasks, runs, "with a perfect judge"))
    return [design for design in designs if design]


def _answer(
    sizing: SampleSizeSearch,
    tasks: int | None,
    runs: int | None,
    chosen: PlannedDesign | None,
    gap: float,
) -> str:
    """What the design would find, and whether the labels hold it back."""
    answer = answer_of(chosen, gap, sizing.wanted)
    if not sizing.labels or (chosen and (chosen.power or 0) >= sizing.wanted):
        return answer
    runs_are_open = tasks is not None and runs is None
    best = max(map(sizing.best_power, (1, MAX_RUNS) if runs_are_open else (runs or 1,)))
    if best >= sizing.wanted:
        return answer
    fixed = f"{count(sizing.labels, 'label')} for each agent"
    if not runs_are_open:
        fixed += f" and {count(runs or 1, 'run')} a task"
    too_few = (
        f"With {fixed}, no number of tasks is enough: the power reaches {best:.0%} at most, "
        f"and {sizing.wanted:.0%} is wanted."
    )
    if enough := replace(sizing, labels=None).design(None, runs):
        too_few += f" {answer_of(enough, gap, sizing.wanted)}"
    return f"{answer} {too_few}" if chosen else too_few


def _curves(
    sizing: SampleSizeSearch,
    tasks: int | None,
    runs: int | None,
    chosen: PlannedDesign | None,
    others: list[PlannedDesign],
) -> tuple[PlanCurve, ...]:
    """Power by tasks, with the labels held at the design's."""
    sizes = [tasks, *(design.tasks for design in (chosen, *others) if design)]
    longest = max(filter(None, sizes), default=MAX_TASKS)
    if sizing.labels is None and chosen:
        sizing = replace(sizing, labels=chosen.labels)
    labelled = f", up to {count(sizing.labels, 'label')}" if sizing.labels else ""
    if sizing.labels is None:
        labelled = ", every task labelled"
    return tuple(
        curve(f"{count(r, 'run')} a task{labelled}", partial(sizing.power, runs=r), longest)
        for r in sorted({*USUAL_RUNS, runs or 1})
    )


def _stated(rate: Number | None, pass_hat_2: Number | None) -> TaskDifficulty:
    mean = proportion(rate or 0, "`rate`", 0.001, 0.999)
    twice = (
        mean**2
        if pass_hat_2 is None
        else proportion(pass_hat_2, "`pass_hat_2`", mean**2 - 1e-9, mean)
    )
    return TaskDifficulty(mean, max(twice - mean**2, 0) / (mean * (1 - mean)))
