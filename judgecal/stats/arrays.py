"""Array types, and sums and means by group."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]
Real = Any
"""A number, or an array of them, for formulas that serve both."""


def sum_by(group: Ints, values: Floats | Bools, size: int = 0) -> Floats:
    """Sum `values` within each group, for at least `size` groups."""
    return np.bincount(group, values, size).astype(np.float64, copy=False)


def divide(top: Floats, bottom: Floats | Ints, otherwise: float = np.nan) -> Floats:
    """Divide element by element, giving `otherwise` where `bottom` is zero."""
    quotient: Floats = np.divide(
        top, bottom, out=np.full(top.shape, float(otherwise)), where=bottom != 0
    )
    return quotient


def mean_by(group: Ints, values: Floats, size: int = 0) -> Floats:
    """Average the values that are not NaN within each group. A group with none gets NaN."""
    known = ~np.isnan(values)
    size = max(size, int(group.max(initial=-1)) + 1)
    if not known.all():
        group, values = group[known], values[known]
    if (group[1:] > group[:-1]).all():  # One value in each.
        means = np.full(size, np.nan)
        means[group] = values
        return means
    return divide(sum_by(group, values, size), np.bincount(group, minlength=size))


def class_indicator(values: Floats, code: int) -> Floats:
    """1 where a value is this code and 0 where it is another. NaN stays."""
    return np.where(np.isnan(values), np.nan, values == code)


def sum_of_squares(values: Floats) -> float:
    """The inner product of an array with itself."""
    return float(values.dot(values))


def kish_size(weights: Floats) -> float:
    """Kish's number of equal weights that would give a mean the same variance."""
    return float(weights.sum()) ** 2 / sum_of_squares(weights) if len(weights) else 0.0


def unique_inverse(keys: Ints) -> tuple[Ints, Ints]:
    """The sorted distinct keys and each key's position among them, without sorting if dense."""
    if (keys[1:] > keys[:-1]).all():
        return keys, np.arange(len(keys))
    size = int(keys.max()) + 1
    if keys.min() < 0 or size > 8 * len(keys):
        return np.unique(keys, return_inverse=True)
    used = np.zeros(size, bool)
    used[keys] = True
    if used.all():
        return np.arange(size), keys
    found, rank = np.flatnonzero(used), np.empty(size, np.intp)
    rank[found] = np.arange(len(found))
    return found, rank[keys]


def split_groups(group: Ints, mark: Bools) -> Ints:
    """Each group as two: its rows without the mark, and then those with it."""
    halves: Ints = group * 2 + mark
    return halves


def unique_positions(keys: Ints) -> tuple[Ints, Ints]:
    """One position for each distinct key, in the keys' order, and each key's rank."""
    found, rank = unique_inverse(keys)
    position = np.empty(len(found), np.intp)
    position[rank] = np.arange(len(keys))
    return position, rank
