"""Plans for independent trials: whole-benchmark runs, two small arms, and a failure bound."""

from collections.abc import Callable
from functools import partial

from judgecal.analysis.plan.common import (
    MAX_TASKS,
    Number,
    answer_of,
    check_room,
    check_sizes,
    cost_of,
    curve,
    gap_size,
    priced,
    wanted_power,
)
from judgecal.checks import confidence_level, proportion
from judgecal.formatting import format_level
from judgecal.messages import count
from judgecal.results.plan import Plan, PlannedDesign
from judgecal.results.provenance import recorded
from judgecal.stats.exact import zero_failure_sample_size
from judgecal.stats.power import fisher_power, normal_power, smallest_sufficient

MAX_ARM_SIZE = 1000


@recorded()
def plan_runs(
    *,
    gap: Number,
    sd: Number,
    runs: int | None = None,
    power: Number = 0.8,
    price: float | None = None,
    confidence: Number = 0.95,
) -> Plan:
    """The whole-benchmark runs of each agent needed for a gap, by the normal approximation.

    Args:
        gap: The true gap to find.
        sd: The standard deviation of one agent's score from run to run.
        runs: Fix the runs of each agent, to get their power.
        power: As for `plan.tasks`; so are `price` and `confidence`.

    Returns:
        A `Plan`, with the runs in `design.runs`.

    References:
        Cohen (1988), Statistical Power Analysis for the Behavioral Sciences.

    Example:
        >>> judgecal.plan.runs(sd="1.5%", gap="2%").design.runs
        9
    """
    at, size = confidence_level(confidence), gap_size(gap)
    chance = partial(normal_power, size, proportion(sd, "`sd`", 1e-6), confidence=at)
    assumed = "The tasks are fixed, so the result holds for this benchmark alone. Runs are normal."
    return _two_arms("runs", chance, size, runs, MAX_TASKS, wanted_power(power), price, at, assumed)


@recorded()
def plan_arms(
    *,
    gap: Number,
    rate: Number,
    runs: int | None = None,
    power: Number = 0.8,
    price: float | None = None,
    confidence: Number = 0.95,
) -> Plan:
    """The independent trials in each of two small arms, by enumerating Fisher's test.

    Args:
        gap: The true gap to find.
        rate: The baseline's pass rate.
        runs: Fix the trials in each arm, to get their power.
        power: As for `plan.tasks`; so are `price` and `confidence`.

    Returns:
        A `Plan`, with the trials of each arm in `design.runs`.

    References:
        Fisher (1935), The Design of Experiments.

    Example:
        >>> judgecal.plan.arms(rate="50%", gap="40%").design.runs
        23
    """
    at, size, base = confidence_level(confidence), gap_size(gap), proportion(rate, "`rate`")
    check_room(base, size)
    chance = partial(fisher_power, (base, min(max(base + size, 0), 1)), confidence=at)
    assumed = "Trials are independent, and the test is Fisher's, two-sided."
    return _two_arms(
        "arms", chance, size, runs, MAX_ARM_SIZE, wanted_power(power), price, at, assumed
    )


@recorded()
def plan_bound(
    *, bound: Number, f: Number = 0.0, price: float | None = None, confidence: Number = 0.95
) -> Plan:
    """The trials with no failure that put the failure rate under a bound.

    Args:
        bound: The failure rate to rule out.
        f: The share of failures that the judge passes.
        price: As for `plan.tasks`; so is `confidence`.

    Returns:
        A `Plan`, with the trials in `design.tasks`.

    References:
        Clopper and Pearson (1934). Hanley and Lippman-Hand (1983), for the rule of three.

    Example:
        >>> judgecal.plan.bound(bound="1%").design.tasks
        299
    """
    at, target = confidence_level(confidence), proportion(bound, "`bound`", 1e-9, 0.999)
    missed = proportion(f, "`f`", 0, 0.999)
    check_sizes(None, None, price, 0)
    n = zero_failure_sample_size(target * (1 - missed), at)
    design = PlannedDesign(tasks=n, runs=1, cost=cost_of(n, price))
    return Plan(
        what="bound",
        confidence=at,
        answer=f"{count(n, 'trial')} with no failure put the failure rate under {format_level(target)}, "
        f"with {format_level(at)} confidence{priced(design)}.",
        design=design,
        assumptions=(
            "Trials are independent draws from real use. Paraphrases of one case count once.",
            f"The judge catches {1 - missed:.0%} of failures.",
        ),
    )


def _two_arms(
    what: str,
    chance: Callable[[int], float],
    gap: float,
    runs: int | None,
    most: int,
    wanted: float,
    price: float | None,
    confidence: float,
    assumed: str,
) -> Plan:
    check_sizes(None, runs, price, most)
    needed = smallest_sufficient(lambda n: chance(n) >= wanted, most)
    if needed:  # An exact test's power rises in steps, so a smaller size may do too.
        needed = next(n for n in range(max(needed - 10, 2), needed + 1) if chance(n) >= wanted)
    sizes = [n for n in dict.fromkeys([runs, needed]) if n]
    designs = [PlannedDesign(runs=n, power=chance(n), cost=cost_of(2 * n, price)) for n in sizes]
    chosen = designs[0] if designs else None
    return Plan(
        what=what,
        confidence=confidence,
        answer=answer_of(chosen, gap, wanted),
        design=chosen,
        alternatives=tuple(designs[1:]),
        axes=("runs of each agent", "power"),
        curves=(curve("power", chance, min(max(sizes, default=most), most * 2 // 3)),),
        assumptions=(assumed,),
    )
