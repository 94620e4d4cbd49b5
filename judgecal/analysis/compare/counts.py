"""`counts`: intervals and exact tests from counts of passes, such as 3/3 against 0/3."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

import numpy as np

from judgecal.checks import check_choice, parse_confidence, parse_count, parse_proportion
from judgecal.ingest.project import ProjectSource
from judgecal.messages import InputError
from judgecal.results.comparison import Alternative, CountedArm, Counts
from judgecal.results.provenance import recorded
from judgecal.stats.exact import (
    BinomialCount,
    barnard_pvalue,
    clopper_pearson_upper,
    stratified_exact_pvalue,
)
from judgecal.stats.intervals import PROPORTION, proportion_interval
from judgecal.stats.means import WeightedRows
from judgecal.stats.power import smallest_sufficient

CountSource = str | BinomialCount | Sequence[str | BinomialCount]
Arm = list[BinomialCount]
"""The passes and the trials on each task."""

MAX_TRIALS = 1_000_000
MAX_STRATIFIED_TRIALS = 20_000
MAX_BARNARD_TRIALS = 200
MAX_TRIALS_TO_CLEAR = 100


@recorded()
def counts(
    first: CountSource,
    second: CountSource | None = None,
    *,
    alternative: Alternative = "two-sided",
    failure_rate: float | str = 0.01,
    confidence: float | str = 0.95,
    project: ProjectSource | None = None,
) -> Counts:
    """Intervals, bounds and exact tests from passes out of trials.

    Args:
        first: `"3/3"` or `(3, 3)`; for several tasks, `"3/3,2/3"` or a list.
        second: The other arm, on the same tasks.
        alternative: `two-sided`, or `greater` or `less` for the first arm against the second.
        failure_rate: A rate at which to give the chance of seeing no failure.
        confidence: The level of the intervals and bounds.

    Returns:
        `Counts`: each arm's rate and bound, and for two arms the tests.

    References:
        Wilson (1927), Clopper and Pearson (1934), Fisher (1935) and Barnard (1947). Birch (1964),
        for the test stratified by task.

    Example:
        >>> round(judgecal.counts("3/3", "0/3").fisher_p, 3)
        0.1
    """
    level = parse_confidence(confidence)
    rate = parse_proportion(failure_rate, "`failure_rate`")
    check_choice(alternative, "`alternative`", get_args(Alternative))
    arms = [_parse_arm(arm) for arm in (first, second) if arm is not None]
    if len(arms[0]) != len(arms[-1]):
        raise InputError("The two arms have different numbers of tasks. Give a count for each.")
    untested = Counts(
        confidence=level,
        alternative=alternative,
        failure_rate=rate,
        n_tasks=len(arms[0]),
        arms=tuple(_summarise_arm(arm, level, rate) for arm in arms),
        fisher_p=None,
        barnard_p=None,
        smallest_p=None,
        trials_to_clear=None,
        reasons=dict.fromkeys(["fisher_p", "barnard_p"], "there is one arm"),
    )
    return untested if len(arms) == 1 else _with_tests(untested, *arms)


def _parse_arm(source: CountSource) -> Arm:
    parts = source.split(",") if isinstance(source, str) else list(source)
    if all(isinstance(part, int | np.integer) for part in parts):  # One (passes, trials) pair.
        parts = ["/".join(map(str, parts))]
    texts = [
        part if isinstance(part, str) else "/".join(map(str, np.ravel(part))) for part in parts
    ]
    arm = [parse_count(text, "A count") for text in texts]
    limit = MAX_TRIALS if len(arm) == 1 else MAX_STRATIFIED_TRIALS
    if sum(trials for _, trials in arm) > limit:
        raise InputError(
            "An arm has over {limit:,} trials, which is the limit. Use compare.", limit=limit
        )
    return arm


def _summarise_arm(arm: Arm, confidence: float, failure_rate: float) -> CountedArm:
    """With one task the trials are the independent units, and with several the tasks are."""
    passes, trials = np.array(arm).T
    if len(arm) == 1:
        [(n_passed, n_units)] = arm
        rate, n_failed = proportion_interval(n_passed, n_units, confidence), n_units - n_passed
    else:
        n_units, n_failed = len(arm), int((passes < trials).sum())
        tasks = WeightedRows(np.arange(n_units), np.ones(n_units))  # Counts have no sample design.
        rate = tasks.mean(passes / trials).confidence_interval(confidence, PROPORTION)
    return CountedArm(
        passes=int(passes.sum()),
        trials=int(trials.sum()),
        rate=rate,
        failure_upper_bound=clopper_pearson_upper(n_failed, n_units, confidence),
        chance_of_clean=(1 - failure_rate) ** n_units,
    )


def _with_tests(result: Counts, first: Arm, second: Arm) -> Counts:
    """Add the exact tests of two arms, and what such a test can show at best."""
    alternative = result.alternative
    first_trials, second_trials = ([trials for _, trials in arm] for arm in (first, second))

    def can_be_significant(trials: int) -> bool:
        # The tolerance keeps a p that equals the level, such as 1/20 at 95%, from passing.
        return _smallest_p([trials], [trials], alternative) < 1 - result.confidence - 1e-12

    barnard_p, reasons = None, {}
    if len(first) == 1 and max(*first_trials, *second_trials) <= MAX_BARNARD_TRIALS:
        barnard_p = barnard_pvalue(first[0], second[0], alternative)
    else:
        reasons["barnard_p"] = (
            f"it is given for one task, with up to {MAX_BARNARD_TRIALS} trials an arm"
        )
    return replace(
        result,
        fisher_p=stratified_exact_pvalue(first, second, alternative),
        barnard_p=barnard_p,
        smallest_p=_smallest_p(first_trials, second_trials, alternative),
        trials_to_clear=smallest_sufficient(can_be_significant, MAX_TRIALS_TO_CLEAR),
        reasons=reasons,
    )


def _smallest_p(first_trials: list[int], second_trials: list[int], alternative: str) -> float:
    """The p-value if one arm passed every trial and the other none."""
    all_pass, all_fail = [(n, n) for n in first_trials], [(0, n) for n in second_trials]
    side = "two-sided" if alternative == "two-sided" else "greater"
    return stratified_exact_pvalue(all_pass, all_fail, side)
