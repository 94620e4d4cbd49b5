"""Estimates that carry their uncertainty through arithmetic, by the delta method.

A `Statistic` holds a value and the influence on it of each independent unit: a task, or a cluster
of tasks. Sums, products and ratios apply the chain rule to the influences, and so keep every
correlation. A gap, a tilt or a kappa is written as its formula:

    gap = candidate_rate - baseline_rate
    gap.confidence_interval(0.95, DIFFERENCE)
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from judgecal.stats.arrays import Floats, Ints, sum_by, unique_inverse
from judgecal.stats.intervals import (
    DIFFERENCE,
    Estimand,
    Estimate,
    confidence_limits,
)
from judgecal.stats.variance import PSEUDO_SD, ErrorSource, Variance, variance_of

NO_UNITS = np.empty(0, np.intp)
NEGLIGIBLE_SE = 1e-9
"""A smaller standard error is rounding error. A hundred million rows would still give more."""


@dataclass(frozen=True, eq=False)
class Statistic:
    """A value with its influence terms.

    Attributes:
        value: The estimate, or NaN when `reason` says why there is none.
        units: The sorted ids of the units that move the value.
        influence: How much each of them moves it. The squares sum to the observed variance.
        extra_terms: For each sample behind the value, the terms that belong to no unit: how much
            each pseudo-count moves the value, and then how far each uncovered share could.
    """

    value: float
    units: Ints = field(default_factory=lambda: NO_UNITS)
    influence: Floats = field(default_factory=lambda: np.empty(0))
    extra_terms: Mapping[ErrorSource, Floats] = field(default_factory=dict)
    reason: str | None = None

    @classmethod
    def undefined(cls, reason: str) -> "Statistic":
        """No estimate. Anything computed from it is undefined for the same reason."""
        return cls(math.nan, reason=reason)

    @classmethod
    def unknown(cls, value: float, half_width: float) -> "Statistic":
        """A quantity of which only the range is known. The range adds to the bias bound."""
        source = ErrorSource(NO_UNITS, math.inf, math.inf, n_pseudo_terms=0)
        return cls(value, extra_terms={source: np.array([half_width])})

    @classmethod
    def noise(cls, sd: float) -> "Statistic":
        """An error with mean zero that is independent of everything else."""
        source = ErrorSource(NO_UNITS, math.inf, math.inf, n_pseudo_terms=1)
        return cls(0.0, extra_terms={source: np.array([sd])})

    @classmethod
    def total(cls, parts: Sequence["Statistic"]) -> "Statistic":
        """The sum, by halves. One at a time, parts on different units would take quadratic time."""
        half = len(parts) // 2
        return cls.total(parts[:half]) + cls.total(parts[half:]) if half else parts[0]

    @classmethod
    def mean(cls, parts: Sequence["Statistic"]) -> "Statistic":
        """The mean of several statistics."""
        return cls.total(parts) / len(parts)

    @property
    def defined(self) -> bool:
        """Whether there is a value."""
        return self.reason is None

    @property
    def is_exact(self) -> bool:
        """Whether it rests on no sample, as when every row of a finite population is known."""
        return not (self.extra_terms or self.influence.any())

    @cached_property
    def variance(self) -> Variance:
        """The variance, with its degrees of freedom and the bias bound."""
        return variance_of(self.units, self.influence, self.extra_terms)

    def confidence_interval(self, confidence: float, estimand: Estimand = DIFFERENCE) -> Estimate:
        """The value with its two-sided interval.

        Args:
            confidence: The level, such as 0.95.
            estimand: The kind of quantity, which decides between Wilson's interval and t.
        """
        if self.reason is not None:
            return Estimate.undefined(self.reason)
        limits = confidence_limits(self.value, self.variance, confidence, estimand)
        value, low, high, se = map(float, limits)
        if self.is_exact:
            return Estimate(value, value, value, se=0.0)
        if estimand.is_ratio:
            # A ratio can hang on the few labels of a small stratum, whose skew may run against
            # its own. If the pseudo-counts point to the nearer bound, that limit moves with them.
            shift = self._pseudo_count_shift()
            if shift > 0 and value > 0.5:
                high = min(high + shift, 1.0)
            elif shift < 0 and value < 0.5:
                low = max(low + shift, 0.0)
        return Estimate(value, low, high, se=se)

    def _pseudo_count_shift(self) -> float:
        """How far the value would move if the labels' pseudo-counts counted in it too."""
        return PSEUDO_SD * sum(
            float(terms[: source.n_pseudo_terms].sum())
            for source, terms in self.extra_terms.items()
            if source.units is not None and len(source.units)
        )

    def undefined_if(self, condition: bool, reason: str) -> "Statistic":
        """This statistic, or an undefined one if `condition` holds."""
        return Statistic.undefined(reason) if condition and self.defined else self

    def clipped(self, low: float, high: float) -> "Statistic":
        """This statistic, with its value moved inside the range and its uncertainty kept."""
        return replace(self, value=min(max(self.value, low), high))

    def with_variance_floor(self, n: float) -> "Statistic":
        """This statistic, with the variance of `n` trials that all agree if its own is zero.

        Pseudo-counts can cancel in a ratio, as in s when the judge passes every output.
        """
        if self.defined and self.variance.total + self.variance.bias_bound**2 < NEGLIGIBLE_SE**2:
            return self.with_pseudo_count(n)
        return self

    def with_pseudo_count(self, n: float) -> "Statistic":
        """This statistic, with the variance of half an event in `n` trials, unless it is exact."""
        return self if self.is_exact else self + Statistic.noise(PSEUDO_SD / n)

    def transformed(self, value: float, slope: float) -> "Statistic":
        """A function of this statistic, given the function's value and its derivative here."""
        if not self.defined:
            return self
        extra_terms = {source: slope * terms for source, terms in self.extra_terms.items()}
        return Statistic(value, self.units, _times(slope, self.influence), extra_terms)

    def combined(
        self, other: "Statistic", value: float, d_self: float, d_other: float
    ) -> "Statistic":
        """A function of two statistics, given its value and its partial derivative in each."""
        if not (self.defined and other.defined):
            return other if self.defined else self
        if not len(other.units):
            units, influence = self.units, _times(d_self, self.influence)
        elif not len(self.units):
            units, influence = other.units, _times(d_other, other.influence)
        elif self.units is other.units or np.array_equal(self.units, other.units):
            units, influence = self.units, d_other * other.influence
            influence += _times(d_self, self.influence)
        else:
            units, position = unique_inverse(np.concatenate([self.units, other.units]))
            both = np.concatenate([d_self * self.influence, d_other * other.influence])
            influence = sum_by(position, both)
        extra_terms = {source: d_self * terms for source, terms in self.extra_terms.items()}
        for source, terms in other.extra_terms.items():
            extra_terms[source] = extra_terms.get(source, 0.0) + d_other * terms
        return Statistic(value, units, influence, extra_terms)

    def __add__(self, other: "Statistic | float") -> "Statistic":
        if isinstance(other, Statistic):
            return self.combined(other, self.value + other.value, 1, 1)
        value = self.value + other
        return Statistic(value, self.units, self.influence, self.extra_terms, self.reason)

    def __sub__(self, other: "Statistic | float") -> "Statistic":
        if isinstance(other, Statistic):
            return self.combined(other, self.value - other.value, 1, -1)
        return self + -other

    def __rsub__(self, other: float) -> "Statistic":
        return self.transformed(other - self.value, -1)

    def __mul__(self, other: "Statistic | float") -> "Statistic":
        if isinstance(other, Statistic):
            return self.combined(other, self.value * other.value, other.value, self.value)
        return self.transformed(self.value * other, other)

    def __truediv__(self, other: "Statistic | float") -> "Statistic":
        if isinstance(other, Statistic):
            ratio = self.value / other.value
            return self.combined(other, ratio, 1 / other.value, -ratio / other.value)
        return self * (1 / other)


def _times(factor: float, influence: Floats) -> Floats:
    """The product, with no copy for a factor of 1. An influence may have a million entries."""
    return influence if factor == 1 else factor * influence
