"""Array types, and fast sums and means by group.

Groups are small non-negative integer codes, so `np.bincount` does the work of a group-by.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]
Real = Any
"""A number, or an array of them, for formulas that serve both."""

ROUNDING_ERROR = 1e-9
"""A smaller difference between two rates or counts is floating-point error."""
MAX_TABLE_RATIO = 8
"""Keys that span more than this many times their number are sorted rather than tabulated."""


def sum_by(group: Ints, values: Floats | Bools, size: int = 0) -> Floats:
    """Sum `values` within each group, for at least `size` groups."""
    return np.bincount(group, values, size).astype(np.float64, copy=False)


def mean_by(group: Ints, values: Floats, size: int = 0) -> Floats:
    """Average the values that are not NaN within each group. A group with none gets NaN."""
    known = ~np.isnan(values)
    size = max(size, int(group.max(initial=-1)) + 1)
    if not known.all():
        group, values = group[known], values[known]
    if _strictly_increasing(group):  # No group has two values.
        means = np.full(size, np.nan)
        means[group] = values
        return means
    return divide(sum_by(group, values, size), np.bincount(group, minlength=size))


def divide(numerator: Floats, denominator: Floats | Ints, otherwise: float = np.nan) -> Floats:
    """Divide element by element, giving `otherwise` where the denominator is zero."""
    quotient: Floats = np.full(numerator.shape, float(otherwise))
    np.divide(numerator, denominator, out=quotient, where=denominator != 0)
    return quotient


def class_indicator(values: Floats, code: int) -> Floats:
    """1 where a value is this code and 0 where it is another. NaN stays NaN."""
    return np.where(np.isnan(values), np.nan, values == code)


def sum_of_squares(values: Floats) -> float:
    """The inner product of an array with itself."""
    return float(values.dot(values))


def kish_size(weights: Floats) -> float:
    """Kish's (1965) effective sample size, (Σw)² / Σw²."""
    return float(weights.sum()) ** 2 / sum_of_squares(weights) if len(weights) else 0.0


def unique_inverse(keys: Ints) -> tuple[Ints, Ints]:
    """`np.unique(keys, return_inverse=True)`, in linear time if the keys are dense.

    If the keys are already sorted and distinct, the first array is `keys` itself.
    """
    if _strictly_increasing(keys):
        return keys, np.arange(len(keys))
    size = int(keys.max()) + 1
    if keys.min() < 0 or size > MAX_TABLE_RATIO * len(keys):
        return np.unique(keys, return_inverse=True)
    is_used = np.zeros(size, bool)
    is_used[keys] = True
    if is_used.all():
        return np.arange(size), keys
    unique = np.flatnonzero(is_used)
    rank = np.empty(size, np.intp)
    rank[unique] = np.arange(len(unique))
    return unique, rank[keys]


def unique_positions(keys: Ints) -> tuple[Ints, Ints]:
    """The last position of each distinct key, in sorted order, and each key's rank."""
    unique, rank = unique_inverse(keys)
    position = np.empty(len(unique), np.intp)
    position[rank] = np.arange(len(keys))
    return position, rank


def evenly_spaced(n: int, limit: int) -> Ints:
    """Up to `limit` of `n` positions, at even steps from the first to the last."""
    return np.linspace(0, n - 1, min(n, limit)).astype(np.intp)


def midranks(values: Floats) -> Floats:
    """Ranks from 1, where ties get their mean: `scipy.stats.rankdata` without its slow import."""
    _, position, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks: Floats = np.cumsum(counts) - (counts - 1) / 2
    return ranks[position]


def cross_groups(first: Ints, second: Ints) -> Ints:
    """A code for each combination of two codes, which sorts by the first and then the second."""
    crossed: Ints = first * (second.max(initial=0) + 1) + second
    return crossed


def split_groups(group: Ints, flag: Bools) -> Ints:
    """Split each group g in two: 2g for its rows without the flag, and 2g + 1 for the others."""
    split: Ints = group * 2 + flag
    return split


def _strictly_increasing(keys: Ints) -> bool:
    return bool((keys[1:] > keys[:-1]).all())
