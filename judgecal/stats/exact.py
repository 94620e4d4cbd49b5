"""Exact bounds and tests for small counts."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np
from scipy import special

from judgecal.stats.arrays import Floats

BinomialCount = tuple[int, int]


def clopper_pearson_upper(events: float, n: float, confidence: float) -> float:
    """The exact one-sided upper limit on a rate (Clopper and Pearson)."""
    return 1.0 if events >= n else float(special.betaincinv(events + 1, n - events, confidence))


def clopper_pearson_lower(events: float, n: float, confidence: float) -> float:
    """The exact one-sided lower limit."""
    return 1 - clopper_pearson_upper(n - events, n, confidence)


def fay_feuer_bounds(weights: Floats, heaviest: float, confidence: float) -> tuple[float, float]:
    """One-sided limits on a rate that is the sum of the `weights` of the events that were seen.

    The upper limit allows for one more event, of the `heaviest` weight (Fay and Feuer, 1997). With
    equal weights they are Clopper and Pearson's.
    """

    def as_a_count(events: Floats) -> tuple[float, float]:
        n = float(events.sum() / (events @ events))
        return n * float(events.sum()), n

    events, n = as_a_count(np.append(weights, heaviest))
    upper = clopper_pearson_upper(max(events - 1, 0), n, confidence) if events <= n + 1e-9 else 1.0
    if not len(weights):
        return 0.0, upper
    events, n = as_a_count(weights)
    return clopper_pearson_lower(min(events, n), n, confidence), upper


def zero_failure_sample_size(bound: float, confidence: float) -> int:
    """The fewest trials that, with no failure, put the upper limit at or under `bound`."""
    return math.ceil(math.log(1 - confidence) / math.log1p(-bound) - 1e-9)


def stratified_exact_pvalue(
    first: Sequence[BinomialCount], second: Sequence[BinomialCount], alternative: str
) -> float:
    """The exact test of equal rates within each stratum (Birch, 1964). One stratum is Fisher's.

    Given each stratum's margins, the first arm's passes are a sum of hypergeometric counts.
    `greater` asks whether the first arm's rate is the higher.
    """
    from scipy import stats

    strata = [
        stats.hypergeom.pmf(np.arange(n + 1), n + m, x + y, n)
        for (x, n), (y, m) in zip(first, second, strict=True)
    ]
    chances, seen = reduce(np.convolve, strata), sum(x for x, _ in first)
    tails = {
        "greater": chances[seen:],
        "less": chances[: seen + 1],
        "two-sided": chances[chances <= chances[seen] * (1 + 1e-7)],
    }
    return min(float(tails[alternative].sum()), 1.0)


def barnard_pvalue(first: BinomialCount, second: BinomialCount, alternative: str) -> float:
    """Barnard's unconditional test."""
    from scipy import stats

    table = [[first[0], second[0]], [first[1] - first[0], second[1] - second[0]]]
    return float(stats.barnard_exact(table, alternative).pvalue)  # type: ignore[arg-type]
