"""The range of scores: as the user states it, or as the numbers suggest."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from judgecal.io.words import NUMBER, parse_number
from judgecal.messages import InputError, quoted
from judgecal.stats.arrays import Bools, Floats, Real

COMMON_SCALES = [(0, 1), (1, 5), (0, 5), (1, 10), (0, 10), (0, 100)]
USUAL_TOPS = (1, 2, 3, 4, 5, 6, 7, 10, 20, 25, 50, 100)
MIN_SHARE_ON_SCALE = 0.99
"""A common scale fits if it contains this share of the numbers. The rest may be typos."""


@dataclass(frozen=True)
class Scale:
    """The range of scores. It is `inferred` if neither the user nor the table stated it."""

    low: float = 0.0
    high: float = 1.0
    inferred: bool = field(default=False, compare=False)

    @classmethod
    def parse(cls, scale: str | Sequence[float], name: str) -> "Scale":
        """A scale written as 1-5, or given as a pair. `name` says where, in an error."""
        text = scale if isinstance(scale, str) else " to ".join(map(str, scale))
        match = re.fullmatch(rf"\s*({NUMBER})\s*(?:-|–|to|:)\s*({NUMBER})\s*", text)
        if not match or parse_number(match[1]) >= parse_number(match[2]):
            raise InputError(
                "{name} is {text}. Write its two ends, as in 1-5.", name=name, text=quoted(text)
            )
        return cls(parse_number(match[1]), parse_number(match[2]))

    @classmethod
    def infer(cls, numbers: Floats) -> "Scale":
        """The narrowest common scale that holds 99% of the numbers, or else their range."""
        for low, high in COMMON_SCALES:
            if cls(low, high).contains(numbers).sum() >= MIN_SHARE_ON_SCALE * len(numbers):
                return cls(low, high, inferred=True)
        low, high = math.floor(numbers.min()), math.ceil(numbers.max())
        return cls(low, max(high, low + 1), inferred=True)

    def narrowed(self, highest: float) -> "Scale":
        """The narrowest usual scale within this one that holds scores up to `highest`."""
        tops = (top for top in USUAL_TOPS if self.low < top and highest <= top < self.high)
        return replace(self, high=next(tops, self.high))

    def alternatives(self, lowest: float, highest: float) -> list["Scale"]:
        """The other usual scales that could hold scores which run from `lowest` to `highest`.

        They are the narrowest, the common one and, if no score says whether it starts at 0 or
        at 1, the widest.
        """
        if not self.inferred or self.low < 0:
            return []
        common = Scale(self.low, max(self.high, Scale.infer(np.array([lowest, highest])).high))
        scales = [common.narrowed(highest), common]
        if self.low == 1 and lowest >= 2:
            scales.append(Scale(0, common.high))
        return [scale for scale in dict.fromkeys(scales) if scale != self]

    @property
    def span(self) -> float:
        """The distance between the ends."""
        return self.high - self.low

    def contains(self, numbers: Real) -> Bools:
        """Which numbers lie on the scale."""
        on_scale: Bools = np.logical_and(numbers >= self.low, numbers <= self.high)
        return on_scale

    def normalise(self, number: float) -> float:
        """Where a number lies, from 0 at the low end to 1 at the high one."""
        return (number - self.low) / self.span

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}"
