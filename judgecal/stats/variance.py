"""The linearised cluster variance of an estimate, with Satterthwaite's degrees of freedom.

A *unit* is an independent cluster of rows: a task, unless the data name larger clusters. The
variance has three parts (Binder, 1983), whose terms come from `means`:

    V_L   the squared influences of the units that have labels
    G     the pseudo-counts of the labels' strata
    V_R   the squared influences of all other units, and the pseudo-counts of unlabelled means

`combine_components` has the equations. Its soft floor is our own. On equal draws in 120 simulated
settings, a hard floor, max(V_L, G), made gaps 4% narrower and let a tilt's coverage fall to 89%.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from judgecal.stats.arrays import Floats, Ints, Real, sum_of_squares

PSEUDO_COUNT = 0.5
"""Each stratum gets this much of a low row and of a high row, in the variance only.

It keeps the variance above zero when all labels agree (after Agresti and Coull, 1998).
"""
PSEUDO_SD = math.sqrt(PSEUDO_COUNT)
"""A pseudo-row's term in a sum of squares, as a share of a real row's."""
FITTED_MEANS = 2
"""Labels lose a degree of freedom to each of two strata: the judge's passes and its fails."""
MIN_DOF = 0.5
"""The degrees of freedom of a single unit, so that its interval is very wide but defined."""
UNDERFLOW = 1e-200
"""Gives a variance that rests on no unit unlimited degrees of freedom, rather than 0 / 0."""


@dataclass(frozen=True, eq=False)
class ErrorSource:
    """The sample behind a mean. Statistics that share one have correlated extra terms.

    Attributes:
        units: The sorted ids of the units that were observed, or `None` if all were.
        dof: The degrees of freedom of those units.
        dof_all: The degrees of freedom of all units, observed or not.
        n_pseudo_terms: How many of a statistic's extra terms from this source are pseudo-counts,
            whose squares add to the variance. The rest add, in size, to the bias bound.
    """

    units: Ints | None
    dof: float
    dof_all: float
    n_pseudo_terms: int

    @cached_property
    def key(self) -> bytes:
        """Equal for sources with the same units. Keys sort as the lists of units do."""
        return b"" if self.units is None else self.units.astype(">i8").tobytes()


class ExternalError(NamedTuple):
    """An error that is independent of the sampled units, such as annotators' differences."""

    sd: Real = 0.0
    bias_bound: Real = 0.0

    def scaled(self, factor: Real) -> "ExternalError":
        """The error in `factor` times the estimate."""
        return ExternalError(self.sd * np.abs(factor), self.bias_bound * np.abs(factor))


class Variance(NamedTuple):
    """What an interval needs besides the value. Each field is a number or an array of them.

    Attributes:
        total: V = V_L + G + V_R, for Wilson's interval.
        floored: V*, for the t interval. It takes G as a soft floor under V_L rather than adding
            it, since two agents' pseudo-counts would outweigh a good judge's few errors.
        dof: Satterthwaite's degrees of freedom.
        bias_bound: B, the most that rows not covered by the sample could move the value.
    """

    total: Real
    floored: Real
    dof: Real
    bias_bound: Real

    def scaled(self, factor: float) -> "Variance":
        """The variance of `factor` times the estimate."""
        return Variance(
            factor**2 * self.total,
            factor**2 * self.floored,
            self.dof,
            abs(factor) * self.bias_bound,
        )

    def plus(self, error: ExternalError) -> "Variance":
        """The variance with an independent error added."""
        return Variance(
            self.total + error.sd**2,
            self.floored + error.sd**2,
            self.dof,
            self.bias_bound + error.bias_bound,
        )


class VarianceComponent(NamedTuple):
    """The part of a variance that rests on one set of labelled units: its V_L, G and df_L."""

    observed: Real
    pseudo: Real
    dof: Real


def variance_of(
    units: Ints, influence: Floats, extra_terms: Mapping[ErrorSource, Floats]
) -> Variance:
    """The variance of one `Statistic`, from its fields.

    A unit that is labelled in several sources counts once, under the source with the fewest
    degrees of freedom. So two agents labelled on the same 12 tasks have 11, not 22.
    """
    unlabelled, bias_bound, dof_all = 0.0, 0.0, math.inf
    label_sets: dict[bytes, tuple[float, float, Ints]] = {}
    for source, array in extra_terms.items():
        terms = array.tolist()  # They are few, and Python sums a short list faster than numpy.
        pseudo = math.hypot(*terms[: source.n_pseudo_terms]) ** 2
        bias_bound += sum(map(abs, terms[source.n_pseudo_terms :]))
        dof_all = min(dof_all, source.dof_all)
        if source.units is None:
            unlabelled += pseudo
        else:
            dof, pseudo_so_far, _ = label_sets.get(source.key, (math.inf, 0.0, None))
            label_sets[source.key] = min(dof, source.dof), pseudo_so_far + pseudo, source.units

    remaining = influence.copy() if label_sets else influence
    components = []
    for key in sorted(label_sets, key=lambda key: (label_sets[key][0], key)):
        dof, pseudo, labelled_units = label_sets[key]
        positions = units.searchsorted(labelled_units)
        components.append(VarianceComponent(sum_of_squares(remaining[positions]), pseudo, dof))
        remaining[positions] = 0
    unlabelled += sum_of_squares(remaining)
    return combine_components(components, unlabelled, dof_all, bias_bound)


def combine_components(
    labelled: Sequence[VarianceComponent], unlabelled: Real, dof_all: Real, bias_bound: Real
) -> Variance:
    """Add the labelled units' components to V_R, the variance from all other units.

        V  = V_L + G + V_R
        V* = min(V, √((V_L·(1 + 2/(df_L + 1)))² + G²) + V_R)
        df = V² / ((V_L + G)²/df_L + V_R²/df_R)          (Satterthwaite, 1946)

    Terms in df_L are summed over the components. The factor on V_L is Bessel's correction for two
    fitted stratum means, which in V the pseudo-counts supply. It is large with very few labels,
    so V* is capped at V. df_L and df_R are the effective numbers of labelled and of all units,
    less one: 12 labelled tasks of five runs count as 12, not 60.
    """
    observed = pseudo = bessel_correction = 0.0
    satterthwaite_sum = unlabelled**2 / dof_all
    for part in labelled:
        observed = observed + part.observed
        pseudo = pseudo + part.pseudo
        bessel_correction = bessel_correction + part.observed * FITTED_MEANS / (part.dof + 1)
        satterthwaite_sum = satterthwaite_sum + (part.observed + part.pseudo) ** 2 / part.dof
    total = observed + pseudo + unlabelled
    floored = ((observed + bessel_correction) ** 2 + pseudo**2) ** 0.5 + unlabelled
    dof = (total**2 + UNDERFLOW**0.5) / (satterthwaite_sum + UNDERFLOW)
    return Variance(total, np.minimum(floored, total), dof, bias_bound)


def degrees_of_freedom(n_units: float) -> float:
    """The degrees of freedom of a mean of this many units."""
    return max(n_units - 1, MIN_DOF)
