"""What a few passes support."""

from collections.abc import Sequence
from typing import get_args

import numpy as np

from judgecal.checks import confidence_level, one_of, passes_of, proportion
from judgecal.messages import InputError
from judgecal.results.comparison import Alternative, CountedArm, Counts
from judgecal.results.provenance import recorded
from judgecal.stats.exact import (
    BinomialCount,
    barnard_pvalue,
    clopper_pearson_upper,
    stratified_exact_pvalue,
)
from judgecal.stats.intervals import proportion_interval
from judgecal.stats.means import WeightedRows
from judgecal.stats.power import smallest_sufficient

CountSource = str | BinomialCount | Sequence[str | BinomialCount]
MAX_TRIALS = 1_000_000
MAX_STRATIFIED = 20_000
MAX_BARNARD = 200


@recorded()
def counts(
    first: CountSource,
    second: CountSource | None = None,
    *,
    alternative: Alternative = "two-sided",
    failure_rate: float | str = 0.01,
    confidence: float | str = 0.95,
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
    level, rate = confidence_level(confidence), proportion(failure_rate, "`failure_rate`")
    one_of(alternative, "`alternative`", get_args(Alternative))
    arms = [_read(arm) for arm in (first, second) if arm is not None]
    if len(arms[0]) != len(arms[-1]):
        raise InputError("The two arms have different numbers of tasks. Give a count for each.")
    fisher = barnard = least = size = None
    reasons = dict.fromkeys(["fisher_p", "barnard_p"], "there is one arm")
    if len(arms) == 2:
        fisher = stratified_exact_pvalue(arms[0], arms[1], alternative)
        least = _smallest_p([n for _, n in arms[0]], [n for _, n in arms[1]], alternative)
        size = smallest_sufficient(
            lambda n: _smallest_p([n], [n], alternative) < 1 - level - 1e-12, 100
        )
        reasons = {"barnard_p": f"it is given for one task, with up to {MAX_BARNARD} trials an arm"}
        if len(arms[0]) == 1 and max(arms[0][0][1], arms[1][0][1]) <= MAX_BARNARD:
            barnard, reasons = barnard_pvalue(arms[0][0], arms[1][0], alternative), {}
    return Counts(
        confidence=level,
        alternative=alternative,
        failure_rate=rate,
        n_tasks=len(arms[0]),
        arms=tuple(_arm(arm, level, rate) for arm in arms),
        fisher_p=fisher,
        barnard_p=barnard,
        smallest_p=least,
        trials_to_clear=size,
        reasons=reasons,
    )


def _read(source: CountSource) -> list[BinomialCount]:
    parts = source.split(",") if isinstance(source, str) else list(source)
    if all(isinstance(part, int | np.integer) for part in parts):
        parts = ["/".join(map(str, parts))]
    texts = [
        part if isinstance(part, str) else "/".join(map(str, np.ravel(part))) for part in parts
    ]
    arm = [passes_of(text, "A count") for text in texts]
    most = MAX_TRIALS if len(arm) == 1 else MAX_STRATIFIED
    if sum(n for _, n in arm) > most:
        raise InputError(f"An arm has over {most:,} trials, which is the limit. Use compare.")
    return arm


def _smallest_p(first: list[int], second: list[int], alternative: str) -> float:
    """The p of a perfect split: one arm passes everything, and the other nothing."""
    side = "two-sided" if alternative == "two-sided" else "greater"
    return stratified_exact_pvalue([(n, n) for n in first], [(0, n) for n in second], side)


def _arm(tasks: list[BinomialCount], confidence: float, failure_rate: float) -> CountedArm:
    passes, trials = np.array(tasks).T
    if len(tasks) == 1:
        rate, failed, units = (
            proportion_interval(*tasks[0], confidence),
            tasks[0][1] - tasks[0][0],
            tasks[0][1],
        )
    else:
        rows = WeightedRows(np.arange(len(tasks)), np.ones(len(tasks)))
        rate = rows.mean(passes / trials).rate(confidence)
        failed, units = int((passes < trials).sum()), len(tasks)
    bound = clopper_pearson_upper(failed, units, confidence)
    return CountedArm(
        int(passes.sum()), int(trials.sum()), rate, bound, (1 - failure_rate) ** units
    )
