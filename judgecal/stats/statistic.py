"""Estimates that carry their own uncertainty through arithmetic (the delta method).

A `Statistic` holds a value and the influence on it of each independent unit: a task, or a cluster
of tasks. Sums, products and ratios keep every correlation, so that a gap, a tilt or a kappa is
written as its formula and gets its interval from the same place.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from judgecal.stats.arrays import Floats, Ints, sum_by, unique_inverse
from judgecal.stats.intervals import (
    EPSILON,
    SIGNED_RANGE,
    UNIT_RANGE,
    Bounds,
    Estimate,
    Limits,
    proportion_limits,
    t_limits,
)
from judgecal.stats.variance import PSEUDO_COUNT, ErrorSource, Variance, variance_of

PULL = math.sqrt(PSEUDO_COUNT)
NO_UNITS = np.empty(0, np.intp)


@dataclass(frozen=True, eq=False)
class Statistic:
    """A value with its influence terms.

    Attributes:
        value: The estimate, or NaN when `reason` says why there is none.
        units: Sorted ids of the units that move the value.
        influence: How much each of them moves it.
        extra_terms: For each set of observations, terms that belong to no unit: how much its
            pseudo-rows move the value, and how far its unknowns could.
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
    def unknown(cls, value: float, give_or_take: float) -> "Statistic":
        """A quantity of which only the range is known."""
        observations = ErrorSource(NO_UNITS, math.inf, math.inf, n_pseudo_terms=0)
        return cls(value, extra_terms={observations: np.array([give_or_take])})

    @classmethod
    def noise(cls, deviation: float) -> "Statistic":
        """An error with mean zero that is independent of everything else."""
        observations = ErrorSource(NO_UNITS, math.inf, math.inf, n_pseudo_terms=1)
        return cls(0.0, extra_terms={observations: np.array([deviation])})

    @property
    def defined(self) -> bool:
        """Whether there is a value."""
        return self.reason is None

    def undefined_if(self, condition: bool, reason: str) -> "Statistic":
        """This, or an undefined one if `condition` holds."""
        return Statistic.undefined(reason) if condition and self.defined else self

    def clipped(self, low: float, high: float) -> "Statistic":
        """This, with its value moved inside the range and its uncertainty kept."""
        return replace(self, value=min(max(self.value, low), high))

    def with_variance_floor(self, n: float) -> "Statistic":
        """This, with the doubt of a clean run of `n` trials if the data showed no variation."""
        if self.defined and self.variance.total + self.variance.bias_bound**2 < EPSILON**2:
            return self + Statistic.noise(PULL / n)
        return self

    def transformed(self, value: float, slope: float) -> "Statistic":
        """A function of this, given the function's value and its derivative here."""
        if not self.defined:
            return self
        guards = {observations: slope * terms for observations, terms in self.extra_terms.items()}
        return Statistic(value, self.units, slope * self.influence, guards)

    def combined(self, other: "Statistic", value: float, mine: float, theirs: float) -> "Statistic":
        """A function of this and `other`, given its value and its derivative in each."""
        if not (self.defined and other.defined):
            return other if self.defined else self
        if not len(other.units):
            units, influence = self.units, mine * self.influence
        elif not len(self.units):
            units, influence = other.units, theirs * other.influence
        elif self.units is other.units or np.array_equal(self.units, other.units):
            units, influence = self.units, mine * self.influence + theirs * other.influence
        else:
            units, where = unique_inverse(np.concatenate([self.units, other.units]))
            terms = np.concatenate([mine * self.influence, theirs * other.influence])
            influence = sum_by(where, terms)
        guards = {observations: mine * terms for observations, terms in self.extra_terms.items()}
        for observations, terms in other.extra_terms.items():
            guards[observations] = guards.get(observations, 0.0) + theirs * terms
        return Statistic(value, units, influence, guards)

    @classmethod
    def mean(cls, parts: Sequence["Statistic"]) -> "Statistic":
        """The mean of several estimates. Adding them by halves keeps the work near linear."""

        def total(some: Sequence[Statistic]) -> Statistic:
            half = len(some) // 2
            return total(some[:half]) + total(some[half:]) if half else some[0]

        return total(parts) / len(parts)

    def __add__(self, other: "Statistic | float") -> "Statistic":
        if isinstance(other, Statistic):
            return self.combined(other, self.value + other.value, 1, 1)
        return Statistic(
            self.value + other, self.units, self.influence, self.extra_terms, self.reason
        )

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

    @cached_property
    def variance(self) -> Variance:
        """The variance, and what else an interval needs."""
        return variance_of(self.units, self.influence, self.extra_terms)

    def confidence_interval(self, confidence: float, bounds: Bounds = SIGNED_RANGE) -> Estimate:
        """The t interval, for a difference."""
        return self._estimate(t_limits, confidence, bounds)

    def rate(self, confidence: float, bounds: Bounds = UNIT_RANGE) -> Estimate:
        """The skewed interval, for a value that may lie near one of its bounds."""
        return self._estimate(proportion_limits, confidence, bounds)

    def ratio(self, confidence: float) -> Estimate:
        """`rate`, for a ratio of post-stratified means, such as s.

        It can hang on the few labels of a small stratum, whose skew may run against its own. So
        the limit at the nearer bound moves out by as much as the pseudo-rows would move the value.
        """
        rate = self.rate(confidence)
        if rate.value is None:
            return rate
        pull = PULL * sum(
            float(t[: o.n_pseudo_terms].sum()) for o, t in self.extra_terms.items() if o.key
        )
        low, high = rate.limits
        if pull > 0 and rate.value > 0.5:
            return rate.with_limits(low, min(high + pull, 1.0))
        if pull < 0 and rate.value < 0.5:
            return rate.with_limits(max(low + pull, 0.0), high)
        return rate

    def _estimate(
        self, method: Callable[..., Limits], confidence: float, bounds: Bounds
    ) -> Estimate:
        if self.reason is not None:
            return Estimate.undefined(self.reason)
        value, low, high, se = map(float, method(self.value, self.variance, confidence, bounds))
        return Estimate(value, low, high, se=se)
