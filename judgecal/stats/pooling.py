"""Several samples of overlapping frames as one (Hartley, 1962)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from judgecal.stats.arrays import (
    Bools,
    Floats,
    Ints,
    Real,
    divide,
    split_groups,
    sum_by,
    unique_inverse,
)

BIAS_TO_VARIANCE = 2.0
"""An unknown share u can move a mean by u/2, and a label's residual variance is near 1/8. So u
counts in the mean squared error as 2u² does in one over the sample's size."""
MIN_FPC = 1e-9


class FrameSample(NamedTuple):
    """A random sample of some of the units.

    Attributes:
        frame: The units that it was drawn from.
        weight: In proportion to one over each drawn unit's chance, and 0 for the others.
        uncovered_share: The share of the frame that had no chance, and cannot be picked out.
    """

    frame: Bools
    weight: Floats
    uncovered_share: float = 0.0


class PooledSample(NamedTuple):
    """The samples together. A cell is the units of one group that lie in the same frames.

    Attributes:
        cell: Each unit's cell.
        weight: How many units of its cell each one stands for.
        size: How many units each cell has.
        n_effective: For each cell, the size of a simple random sample that is as good.
        uncovered_share: The share of each cell that the samples do not speak for.
    """

    cell: Ints
    weight: Floats
    size: Ints
    n_effective: Floats
    uncovered_share: Floats


def precision_weight(n: Real, size: Real, unknown: Real = 0.0) -> Real:
    """How much a sample of n counts in a pool: one over its error. A census outweighs any other."""
    left = np.maximum(1 - n / size, MIN_FPC)
    return n * (1 - unknown) / (left + n * BIAS_TO_VARIANCE * unknown**2)


def pool_samples(
    samples: Sequence[FrameSample], group: Ints, answered: Bools | None = None
) -> PooledSample:
    """Within each cell, the mean of the samples' estimates, weighted by their `say`.

    Each is unbiased there, so any weights that ignore the values give an unbiased mean. A unit
    that was drawn and not `answered` leaves the share that it stands for unknown.
    """
    cell = unique_inverse(group)[1]
    for sample in samples:
        cell = unique_inverse(split_groups(cell, sample.frame))[1]
    size = np.bincount(cell)
    weight = np.zeros(len(cell))
    says, unknown = np.zeros(len(size)), np.zeros(len(size))
    for sample in samples:
        drawn = sample.weight * sample.frame
        usable = drawn if answered is None else drawn * answered
        total = sum_by(cell, usable)
        share_answered = divide(total, sum_by(cell, drawn), 0)
        lacking = 1 - (1 - sample.uncovered_share) * share_answered
        own_say = precision_weight(kish_size_by(cell, usable), size, lacking)
        weight += usable * divide(own_say, total, 0)[cell]
        says += own_say
        unknown += own_say * lacking
    weight *= divide(size.astype(float), says, 0)[cell]
    return PooledSample(cell, weight, size, kish_size_by(cell, weight), divide(unknown, says, 1))


def kish_size_by(group: Ints, weight: Floats) -> Floats:
    """Kish's effective number of units in each group."""
    return divide(sum_by(group, weight) ** 2, sum_by(group, weight**2), 0)
