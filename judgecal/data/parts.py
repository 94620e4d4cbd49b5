"""The parts of outputs, such as checklist items, turns or claims, and what each is worth.

An output's score is its points met over its positive points. With each penalty reversed, so that 1
means avoided, that is

    score = 1 − Σ share · (1 − grade)        share = |points| / the output's positive points

So it is a weighted mean of the parts' grades, scaled by the sum of the shares. It is not clipped,
so penalties can make it negative. With no positive points, the shares are of the penalties' total.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from judgecal.stats.arrays import Bools, Floats, Ints, sum_by


@dataclass(frozen=True, eq=False)
class Parts:
    """Each array has an entry for every item, and every item is a part.

    Attributes:
        output: A code from 0 for the output that it belongs to.
        points: Its worth, which is negative for a penalty and never zero.
    """

    output: Ints
    points: Floats

    @cached_property
    def is_penalty(self) -> Bools:
        """Which parts cost points if they are met."""
        return self.points < 0

    @cached_property
    def in_denominator(self) -> Bools:
        """The positive parts and, in an output that has none, the penalties."""
        has_positive = sum_by(self.output, ~self.is_penalty) > 0
        counted: Bools = ~self.is_penalty | ~has_positive[self.output]
        return counted

    @cached_property
    def share(self) -> Floats:
        """How far each part moves its output's score."""
        size = np.abs(self.points)
        share: Floats = size / sum_by(self.output, size * self.in_denominator)[self.output]
        return share

    @cached_property
    def widest_range(self) -> float:
        """The largest distance from an output's worst score to its best. Without penalties, 1."""
        return float(sum_by(self.output, self.share).max())

    def scores(self, grades: Floats) -> Floats:
        """Each output's score from its parts' grades, or NaN if any of them is."""
        return 1 - sum_by(self.output, self.share * (1 - grades))
