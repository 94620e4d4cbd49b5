"""Plans for independent trials: whole-benchmark runs, two small arms, and a failure bound."""

from collections.abc import Callable
from functools import partial

from judgecal.analysis.plan.common import (
    MAX_TASKS,
    Number,
    check_gap_is_possible,
    check_price,
    cost_clause,
    cost_of_runs,
    describe_power,
    parse_gap,
    parse_power,
    plan_curve,
)
from judgecal.checks import check_range, parse_confidence, parse_proportion
from judgecal.formatting import format_level
from judgecal.ingest.project import ProjectSource
from judgecal.messages import Message, count
from judgecal.results.plan import Plan, PlannedDesign
from judgecal.results.provenance import recorded
from judgecal.stats.exact import zero_failure_sample_size
from judgecal.stats.power import fisher_power, normal_power, smallest_sufficient

MAX_ARM_SIZE = 1000
"""The largest arm for which every table of Fisher's test is enumerated."""
FISHER_LOOKBACK = 10
"""An exact test's power rises in a saw-tooth, so bisection can overshoot the smallest size that is
enough. This many sizes below its answer are tried too."""


@recorded()
def plan_runs(
    *,
    gap: Number,
    sd: Number,
    runs: int | None = None,
    power: Number = 0.8,
    price: float | None = None,
    confidence: Number = 0.95,
    project: ProjectSource | None = None,
) -> Plan:
    """The whole-benchmark runs of each agent needed for a gap, by the normal approximation.

    Args:
        gap: The true gap to find.
        sd: The standard deviation of one agent's score from run to run.
        runs: Fix the runs of each agent, to get their power.
        power: The target chance of finding the gap.
        price: The cost of one run.
        confidence: One minus the test's level.

    Returns:
        A `Plan`, with the runs in `design.runs`.

    References:
        Cohen (1988), Statistical Power Analysis for the Behavioral Sciences.

    Example:
        >>> judgecal.plan.runs(sd="1.5%", gap="2%").design.runs
        9
    """
    level, true_gap = parse_confidence(confidence), parse_gap(gap)
    run_sd = parse_proportion(sd, "`sd`", 1e-6)
    return _plan_two_arms(
        "runs",
        partial(normal_power, true_gap, run_sd, confidence=level),
        gap=true_gap,
        runs=runs,
        max_runs=MAX_TASKS,
        target_power=parse_power(power),
        price=price,
        confidence=level,
        assumption=Message(
            "The tasks are fixed, so the result holds for this benchmark alone. The runs' scores "
            "are normally distributed."
        ),
    )


@recorded()
def plan_arms(
    *,
    gap: Number,
    rate: Number,
    runs: int | None = None,
    power: Number = 0.8,
    price: float | None = None,
    confidence: Number = 0.95,
    project: ProjectSource | None = None,
) -> Plan:
    """The independent trials in each of two small arms, by enumerating Fisher's test.

    Args:
        gap: The true gap to find.
        rate: The baseline's pass rate.
        runs: Fix the trials in each arm, to get their power.
        power: The target chance of finding the gap.
        price: The cost of one trial.
        confidence: One minus the test's level.

    Returns:
        A `Plan`, with the trials of each arm in `design.runs`.

    References:
        Fisher (1935), The Design of Experiments.

    Example:
        >>> judgecal.plan.arms(rate="50%", gap="40%").design.runs
        23
    """
    level, true_gap = parse_confidence(confidence), parse_gap(gap)
    baseline_rate = parse_proportion(rate, "`rate`")
    check_gap_is_possible(baseline_rate, true_gap)
    candidate_rate = min(max(baseline_rate + true_gap, 0), 1)
    return _plan_two_arms(
        "arms",
        partial(fisher_power, (baseline_rate, candidate_rate), confidence=level),
        gap=true_gap,
        runs=runs,
        max_runs=MAX_ARM_SIZE,
        target_power=parse_power(power),
        price=price,
        confidence=level,
        assumption=Message("Trials are independent, and the test is Fisher's, two-sided."),
    )


def _plan_two_arms(
    what: str,
    power_at: Callable[[int], float],
    *,
    gap: float,
    runs: int | None,
    max_runs: int,
    target_power: float,
    price: float | None,
    confidence: float,
    assumption: Message,
) -> Plan:
    """The plan for two equal arms: the given size if there is one, and the smallest sufficient."""
    if runs is not None:
        check_range(runs, "`runs`", 1, max_runs)
    check_price(price)

    def is_enough(n: int) -> bool:
        return power_at(n) >= target_power

    needed = smallest_sufficient(is_enough, max_runs)
    if needed:
        needed = next(filter(is_enough, range(max(needed - FISHER_LOOKBACK, 2), needed + 1)))
    sizes = [n for n in dict.fromkeys([runs, needed]) if n]
    designs = [
        PlannedDesign(runs=n, power=power_at(n), cost=cost_of_runs(2 * n, price)) for n in sizes
    ]
    design = designs[0] if designs else None
    curve_size = min(max(sizes, default=max_runs), max_runs * 2 // 3)  # It ends within the limit.
    return Plan(
        what=what,
        confidence=confidence,
        answer=describe_power(design, gap, target_power),
        design=design,
        alternatives=tuple(designs[1:]),
        axes=("runs of each agent", "power"),
        curves=(plan_curve("power", power_at, curve_size),),
        assumptions=(assumption,),
    )


@recorded()
def plan_bound(
    *,
    bound: Number,
    f: Number = 0.0,
    price: float | None = None,
    confidence: Number = 0.95,
    project: ProjectSource | None = None,
) -> Plan:
    """The trials with no failure that put the failure rate under a bound.

    Args:
        bound: The failure rate to rule out.
        f: The share of failures that the judge passes.
        price: The cost of one trial.
        confidence: The level of the bound.

    Returns:
        A `Plan`, with the trials in `design.tasks`.

    References:
        Clopper and Pearson (1934). Hanley and Lippman-Hand (1983), for the rule of three.

    Example:
        >>> judgecal.plan.bound(bound="1%").design.tasks
        299
    """
    level, max_rate = parse_confidence(confidence), parse_proportion(bound, "`bound`", 1e-9, 0.999)
    recall = 1 - parse_proportion(f, "`f`", 0, 0.999)
    check_price(price)
    n_trials = zero_failure_sample_size(max_rate * recall, level)
    design = PlannedDesign(tasks=n_trials, runs=1, cost=cost_of_runs(n_trials, price))
    return Plan(
        what="bound",
        confidence=level,
        answer=Message(
            "{trials} with no failure put the failure rate under {bound}, with {level} "
            "confidence{cost}.",
            trials=count(n_trials, "trial"),
            bound=format_level(max_rate),
            level=format_level(level),
            cost=cost_clause(design),
        ),
        design=design,
        assumptions=(
            Message(
                "Trials are independent draws from real use. Paraphrases of one case count once."
            ),
            Message("The judge catches {recall:.0%} of failures.", recall=recall),
        ),
    )
