"""From influence terms to the variance and degrees of freedom of an estimate.

docs/method.md has the equations. `combine` takes numbers, or arrays with one entry a statistic.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from judgecal.stats.arrays import Floats, Ints, Real, sum_of_squares

BIG_ENDIAN_INT = np.dtype(">i8")
PSEUDO_COUNT = 0.5
"""A pseudo-row counts as this much of a real row in a variance."""
MIN_DOF = 0.5
UNDERFLOW = 1e-200
"""With it, a variance that rests on no unit has endless degrees of freedom, and not 0 / 0."""
FITTED_MEANS = 2
"""Labelled units lose a degree of freedom to each of two strata: the judge's passes and fails."""


@dataclass(frozen=True, eq=False)
class ErrorSource:
    """The observations behind a mean, as far as its interval needs to know them.

    Attributes:
        units: The units that hold the observations, or `None` for all of them.
        dof: The degrees of freedom of those units.
        dof_all: The degrees of freedom of all units, observed or not.
        n_pseudo_terms: How many of the mean's guard terms are noise. The rest bound what was not seen.
    """

    units: Ints | None
    dof: float
    dof_all: float
    n_pseudo_terms: int

    @cached_property
    def key(self) -> bytes:
        """Equal for two sets of observations just if they have the same units."""
        return b"" if self.units is None else self.units.astype(BIG_ENDIAN_INT).tobytes()


class VarianceComponent(NamedTuple):
    """The part of a variance that rests on one set of labelled units."""

    observed: Real
    pseudo: Real
    dof: Real


class Variance(NamedTuple):
    """How uncertain an estimate is.

    Attributes:
        total: The variance with every pseudo-row added.
        floored: The variance with the labels' pseudo-rows as a soft floor, since those of
            two agents would otherwise outweigh a good judge's few errors.
        dof: Satterthwaite's degrees of freedom.
        bias_bound: How far whatever no label speaks for could move the value, either way.
    """

    total: Real
    floored: Real
    dof: Real
    bias_bound: Real

    def scaled(self, factor: float) -> "Variance":
        """The variance of `factor` times the estimate."""
        for_rates, for_differences = factor**2 * self.total, factor**2 * self.floored
        return Variance(for_rates, for_differences, self.dof, abs(factor) * self.bias_bound)

    def plus(self, doubt: "ExternalError") -> "Variance":
        """With an error from another source."""
        more, bias_bound = doubt.sd**2, self.bias_bound + doubt.bias_bound
        return Variance(self.total + more, self.floored + more, self.dof, bias_bound)


class ExternalError(NamedTuple):
    """An error that is independent of the units: its standard deviation, and its likely size."""

    sd: Real = 0.0
    bias_bound: Real = 0.0

    def scaled(self, factor: Real) -> "ExternalError":
        """The error in `factor` times the estimate."""
        return ExternalError(self.sd * np.abs(factor), self.bias_bound * np.abs(factor))


def combine_components(
    labelled: Sequence[VarianceComponent], unlabelled: Real, dof_all: Real, bias_bound: Real
) -> Variance:
    """Add the components of the labelled units to the variance from all the other units."""
    observed = guard = bessel = 0.0
    satterthwaite = unlabelled**2 / dof_all
    for part in labelled:
        observed = observed + part.observed
        guard = guard + part.pseudo
        bessel = bessel + part.observed * FITTED_MEANS / (part.dof + 1)
        satterthwaite = satterthwaite + (part.observed + part.pseudo) ** 2 / part.dof
    padded = observed + guard + unlabelled
    floored = ((observed + bessel) ** 2 + guard**2) ** 0.5 + unlabelled
    dof = (padded**2 + UNDERFLOW**0.5) / (satterthwaite + UNDERFLOW)
    return Variance(padded, np.minimum(floored, padded), dof, bias_bound)


def variance_of(units: Ints, influence: Floats, guards: Mapping[ErrorSource, Floats]) -> Variance:
    """The variance of one statistic.

    Each unit counts once, under the labels with the fewest degrees of freedom that observed it.
    So two agents labelled on the same 12 tasks have 11 degrees of freedom, not 22.
    """
    by_units: dict[bytes, tuple[float, float, Ints]] = {}
    unlabelled, bias_bound, dof_all = 0.0, 0.0, math.inf
    for observations, array in guards.items():
        terms = array.tolist()
        guard = math.hypot(*terms[: observations.n_pseudo_terms]) ** 2
        bias_bound += sum(map(abs, terms[observations.n_pseudo_terms :]))
        dof_all = min(dof_all, observations.dof_all)
        if observations.units is None:
            unlabelled += guard
        else:
            dof, earlier, _ = by_units.get(observations.key, (math.inf, 0.0, None))
            merged = min(dof, observations.dof), earlier + guard, observations.units
            by_units[observations.key] = merged

    left = influence.copy() if by_units else influence
    components = []
    for key in sorted(by_units, key=lambda key: (by_units[key][0], key)):
        dof, guard, labelled = by_units[key]
        where = units.searchsorted(labelled)
        components.append(VarianceComponent(sum_of_squares(left[where]), guard, dof))
        left[where] = 0
    return combine_components(components, unlabelled + sum_of_squares(left), dof_all, bias_bound)


def degrees_of_freedom(n_units: float) -> float:
    """Of a mean of this many units. One unit alone gets a very wide interval, and not none."""
    return max(n_units - 1, MIN_DOF)
