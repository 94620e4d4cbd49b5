"""How well several raters agree, and whether a judge does as well as one of them."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import special

from judgecal.stats.arrays import Bools, Floats, Ints, unique_inverse, mean_by, sum_by
from judgecal.stats.means import WeightedRows
from judgecal.stats.statistic import Statistic

FALSE_DISCOVERY_RATE = 0.05


def pairs_of_votes(item: Ints) -> Iterator[tuple[Ints, Ints]]:
    """The positions of every two votes on one item, a part at a time. `item` is sorted."""
    first, apart = np.arange(len(item)), 1
    while len(first := first[first + apart < len(item)]):
        first = first[item[first] == item[first + apart]]
        yield first, first + apart
        apart += 1


def krippendorffs_alpha(item: Ints, value: Floats, unit: Ints, *, interval: bool) -> Statistic:
    """Alpha for nominal values, or for values from 0 to 1 on an `interval` scale.

    Args:
        item: What each vote is on. Every item has two votes or more.
        value: Each vote.
        unit: Each vote's independent unit.
    """
    if not np.ptp(value):
        return Statistic.undefined("every label is the same")
    item = unique_inverse(item)[1]
    n_votes = np.bincount(item).astype(float)
    items = WeightedRows(mean_by(item, unit.astype(float)).astype(np.intp), n_votes)
    if interval:
        means, squares = mean_by(item, value), mean_by(item, value**2)
        mean = items.mean(means)
        within, overall = 2 * (squares - means**2), (items.mean(squares) - mean * mean) * 2
    else:
        shares = [sum_by(item, value == each) / n_votes for each in np.unique(value)]
        within = 1 - np.sum(np.square(shares), axis=0)
        overall = 1 - Statistic.mean([m * m for m in map(items.mean, shares)]) * len(shares)
    distances = np.clip(within * n_votes / (n_votes - 1), 0, 1)
    largest = max(float(distances.max()), min(2 * overall.value, 1.0))
    observed = items.mean(distances, (0, largest))
    return 1 - observed / (overall * (len(value) / (len(value) - 1)))


def one_sided_t_pvalue(leads: Floats, unit: Ints, limit: float) -> float:
    """The one-sided t test that a mean lead is less than `limit`, on each unit's own mean."""
    means = mean_by(unique_inverse(unit)[1], leads)
    if len(means) < 2:
        return 1.0
    error = float(means.std(ddof=1)) / math.sqrt(len(means))
    if not error:
        return float(means[0] >= limit)
    return float(special.stdtr(len(means) - 1, (means.mean() - limit) / error))


def benjamini_yekutieli_rejections(p_values: Sequence[float]) -> Bools:
    """Which tests reject, by Benjamini and Yekutieli (2001)."""
    p, ranks = np.array(p_values), np.arange(1, len(p_values) + 1)
    limits = FALSE_DISCOVERY_RATE * ranks / (len(p) * (1 / ranks).sum())
    passing = np.sort(p)[np.sort(p) <= limits]
    rejected: Bools = p <= passing.max(initial=-1)
    return rejected
