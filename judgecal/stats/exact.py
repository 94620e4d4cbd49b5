"""Exact one-sided bounds on a rate, and exact tests of two rates, for small counts."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np
import scipy  # Its submodules load on first use, so a command with no interval skips them.

from judgecal.stats.arrays import ROUNDING_ERROR, Floats

BinomialCount = tuple[int, int]
"""Passes, and trials."""


def clopper_pearson_upper(events: float, n: float, confidence: float) -> float:
    """The exact one-sided upper limit on a rate (Clopper and Pearson, 1934)."""
    return (
        1.0 if events >= n else float(scipy.special.betaincinv(events + 1, n - events, confidence))
    )


def clopper_pearson_lower(events: float, n: float, confidence: float) -> float:
    """The exact one-sided lower limit on a rate."""
    return 1 - clopper_pearson_upper(n - events, n, confidence)


def zero_failure_sample_size(bound: float, confidence: float) -> int:
    """The fewest trials that, with no failure, put the upper limit at or under `bound`."""
    return math.ceil(math.log(1 - confidence) / math.log1p(-bound) - ROUNDING_ERROR)


def fay_feuer_bounds(weights: Floats, heaviest: float, confidence: float) -> tuple[float, float]:
    """One-sided limits on a rate that is the sum of the `weights` of the events seen.

    The upper limit allows for one more event, of the `heaviest` weight (Fay and Feuer, 1997).
    They use the gamma distribution. The beta distribution is used here, so that equal weights give
    Clopper and Pearson's limits.
    """
    events, n = _equivalent_count(np.append(weights, heaviest))
    if events > n + ROUNDING_ERROR:
        upper = 1.0
    else:
        upper = clopper_pearson_upper(max(events - 1, 0), n, confidence)
    if not len(weights):
        return 0.0, upper
    events, n = _equivalent_count(weights)
    return clopper_pearson_lower(min(events, n), n, confidence), upper


def _equivalent_count(weights: Floats) -> tuple[float, float]:
    """The events and trials of a plain count with the same rate and Poisson variance."""
    n = float(weights.sum() / (weights @ weights))
    return n * float(weights.sum()), n


def stratified_exact_pvalue(
    first: Sequence[BinomialCount], second: Sequence[BinomialCount], alternative: str
) -> float:
    """The exact test of equal rates within each stratum (Birch, 1964). One stratum is Fisher's.

    Given each stratum's margins, the first arm's passes are a sum of hypergeometric counts.
    The alternative `greater` is that the first arm's rate is the higher.
    """
    from scipy import stats

    by_stratum = [
        stats.hypergeom.pmf(np.arange(n + 1), n + other_n, passes + other_passes, n)
        for (passes, n), (other_passes, other_n) in zip(first, second, strict=True)
    ]
    pmf = reduce(np.convolve, by_stratum)
    observed = sum(passes for passes, _ in first)
    tails = {
        "greater": pmf[observed:],
        "less": pmf[: observed + 1],
        "two-sided": pmf[pmf <= pmf[observed] * (1 + 1e-7)],  # Ties count, despite rounding.
    }
    return min(float(tails[alternative].sum()), 1.0)


def barnard_pvalue(first: BinomialCount, second: BinomialCount, alternative: str) -> float:
    """Barnard's unconditional test of equal rates."""
    from scipy import stats

    table = [[first[0], second[0]], [first[1] - first[0], second[1] - second[0]]]
    return float(stats.barnard_exact(table, alternative).pvalue)  # type: ignore[arg-type]
