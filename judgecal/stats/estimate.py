"""An estimate with its interval, and the interval for a plain proportion."""

import math
from dataclasses import dataclass

from scipy import special


@dataclass(frozen=True)
class Estimate:
    """A value and its confidence limits. Whatever is `None` is explained by `reason`."""

    value: float | None
    low: float | None = None
    high: float | None = None
    reason: str | None = None

    @classmethod
    def undefined(cls, reason: str) -> "Estimate":
        """An estimate that the data cannot give."""
        return cls(None, reason=reason)

    @property
    def side(self) -> int:
        """1 if the interval lies above zero, −1 if it lies below, and otherwise 0."""
        return 1 if self.above(0) else -1 if self.below(0) else 0

    @property
    def limits(self) -> tuple[float, float]:
        """The interval, which is endless where it is undefined."""
        return (
            -math.inf if self.low is None else self.low,
            math.inf if self.high is None else self.high,
        )

    @property
    def width(self) -> float:
        """The distance between the limits."""
        low, high = self.limits
        return high - low

    def above(self, limit: float) -> bool:
        """Whether the whole interval lies above `limit`."""
        return self.limits[0] > limit

    def below(self, limit: float) -> bool:
        """Whether the whole interval lies below `limit`."""
        return self.limits[1] < limit

    def within(self, size: float) -> bool:
        """Whether the whole interval lies within ±`size`."""
        return self.above(-size) and self.below(size)

    def scaled(self, factor: float, shift: float = 0.0) -> "Estimate":
        """The estimate of `factor` × this + `shift`."""
        value, low, high = (
            None if x is None else x * factor + shift for x in (self.value, self.low, self.high)
        )
        return Estimate(value, *((low, high) if factor >= 0 else (high, low)), self.reason)


def critical(confidence: float, dof: float = math.inf) -> float:
    """The two-sided critical value of Student's t, or of the normal when `dof` is infinite."""
    tail = 0.5 + confidence / 2
    return float(special.ndtri(tail) if math.isinf(dof) else special.stdtrit(dof, tail))


def jointly(confidence: float, claims: int) -> float:
    """Bonferroni's level for each of `claims` intervals, so that all hold at `confidence`."""
    return 1 - (1 - confidence) / max(claims, 1)


def wilson_limits(share: float, n: float, z: float) -> tuple[float, float]:
    """Wilson's (1927) score limits. Unlike scipy's, they take an effective, fractional `n`."""
    pull = z * z / n
    centre = (share + pull / 2) / (1 + pull)
    half = math.sqrt(pull * share * (1 - share) + pull * pull / 4) / (1 + pull)
    return (0.0 if share <= 0 else centre - half), (1.0 if share >= 1 else centre + half)


def wilson(passes: float, n: float, confidence: float) -> Estimate:
    """A proportion of independent trials, with Wilson's interval."""
    return Estimate(passes / n, *wilson_limits(passes / n, n, critical(confidence)))
