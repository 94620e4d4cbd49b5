"""The plan for tasks and runs: what a gap needs, and what a design can find."""

import math
from dataclasses import replace
from functools import partial

from judgecal.analysis.planning.pilot import TaskDifficulty, difficulty_from_pilot
from judgecal.analysis.planning.shared import (
    MAX_TASKS,
    Number,
    answer_of,
    check_room,
    check_sizes,
    curve,
    gap_size,
    judge_rates,
    wanted_power,
)
from judgecal.analysis.planning.sizing import MAX_RUNS, SampleSizeSearch
from judgecal.checks import at_least, confidence_level, proportion
from judgecal.io.read import TableSource
from judgecal.messages import InputError, count
from judgecal.results.plan import PlanCurve, PlannedDesign, Plan
from judgecal.results.provenance import recorded
from judgecal.stats.labelled_power import JudgedPopulation
from judgecal.units import PERCENT, POINTS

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
    sizing = SampleSizeSearch(judged, JudgedPopulation(truth, hits, slips), labels, wanted, at, price)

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
    sizing: SampleSizeSearch, tasks: int | None, runs: int | None, chosen: PlannedDesign | None, gap: float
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
    sizing: SampleSizeSearch, tasks: int | None, runs: int | None, chosen: PlannedDesign | None, others: list[PlannedDesign]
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
