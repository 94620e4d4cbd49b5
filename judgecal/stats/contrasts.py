"""The variances of all pairs' contrasts, from matrix products of the members' influences."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from judgecal.stats import intervals
from judgecal.stats.arrays import Bools, Floats, Ints, Real, unique_inverse
from judgecal.stats.intervals import SIGNED_RANGE, UNIT_RANGE, Bounds, Estimate, Limits
from judgecal.stats.statistic import Statistic
from judgecal.stats.variance import (
    ErrorSource,
    ExternalError,
    Variance,
    VarianceComponent,
    combine_components,
)

# merged from stats.covariance: The variances of all pairs' contrasts, from matrix products of the members' influences.
#
# For a pair (a, b) with derivatives u and v, a unit's influence is u·X[a] + v·X[b]. The sum of its
# squares over units is uᵀ X[a] X[a]ᵀ u + 2 uᵀ X[a] X[b]ᵀ v + vᵀ X[b] X[b]ᵀ v, and every such block
# is in the one product X Xᵀ. The result is `variance_of`'s, pair for pair.

MAX_SPARSITY = 8
LABELLED, UNLABELLED, UNITLESS = range(3)
"""The kinds of guard: of the labels, of a mean over all rows, and noise that rests on no unit."""


@dataclass(frozen=True, eq=False)
class InfluenceMatrix:
    """A few statistics of each member, as arrays by member and statistic.

    Attributes:
        influence: Each unit's influence, along the last axis.
        labelled: For each member, 1 on the units that it has labels on.
        guards: For each kind of guard, the covariance of a member's statistics.
        unknowns: Along the last axis, how far each unknown could move each statistic.
    """

    influence: Floats
    labelled: Floats
    dof: Floats
    dof_all: Floats
    guards: Floats
    unknowns: Floats

    @classmethod
    def stack(cls, columns: Sequence[Sequence[Statistic]]) -> "InfluenceMatrix | None":
        """Stack the statistics, if they fit.

        They do not if the members have few units in common, which would leave the arrays nearly
        empty, or if some member has labels on two different sets of units.
        """
        members = list(zip(*columns, strict=True))
        each_units = {id(s.units): s.units for member in members for s in member}
        units = unique_inverse(np.concatenate(list(each_units.values())))[0]
        n, k = len(members), len(columns)
        if n * len(units) > MAX_SPARSITY * sum(max(len(s.units) for s in m) for m in members):
            return None
        influence, labelled = np.zeros((n, k, len(units))), np.zeros((n, len(units)))
        dof, dof_all = np.full((2, n), math.inf)
        guards, unknowns = np.zeros((3, n, k, k)), []
        for i, member in enumerate(members):
            for j, statistic in enumerate(member):
                everywhere = len(statistic.units) == len(units)
                where = slice(None) if everywhere else units.searchsorted(statistic.units)
                influence[i, j, where] = statistic.influence
            own_unknowns, keys = [np.zeros((k, 0))], set()
            for observations, terms in _guards_by_observations(member).items():
                noise, kind = terms[:, : observations.n_pseudo_terms], _kind(observations)
                guards[kind, i] += noise @ noise.T
                own_unknowns.append(terms[:, observations.n_pseudo_terms :])
                dof_all[i] = min(dof_all[i], observations.dof_all)
                if kind == LABELLED and observations.units is not None:
                    keys.add(observations.key)
                    labelled[i, units.searchsorted(observations.units)] = 1
                    dof[i] = min(dof[i], observations.dof)
            if len(keys) > 1:
                return None
            unknowns.append(np.hstack(own_unknowns))
        return cls(influence, labelled, dof, dof_all, guards, _padded(unknowns))

    def variances(self, members: Ints, derivatives: Floats) -> Variance:
        """The variance of each pair's contrast. `derivatives` are by pair, side and statistic."""
        # The side whose labels have fewer degrees of freedom goes first, and gets shared units.
        first, second = self._precedence()[members].T
        turned = first > second
        a, b = np.where(turned[:, None], members[:, ::-1], members).T
        u, v = np.where(turned[:, None, None], derivatives[:, ::-1], derivatives).swapaxes(0, 1)

        def quadratic(left: Floats, blocks: Floats, right: Floats) -> Floats:
            forms: Floats = np.einsum("pk,pkl,pl->p", left, blocks, right)
            return forms

        def squares(own_a: Floats, across: Floats, own_b: Floats) -> Floats:
            total = quadratic(u, own_a, u) + quadratic(v, own_b, v)
            return np.maximum(total + 2 * quadratic(u, across, v), 0)

        def guard(kind: int) -> tuple[Floats, Floats]:
            blocks = self.guards[kind]
            return quadratic(u, blocks[a], u), quadratic(v, blocks[b], v)

        everywhere = _products(self.influence, self.influence)
        total = squares(everywhere[a, a], everywhere[a, b], everywhere[b, b])

        some = self.labelled.any(axis=0)
        mask, influence = self.labelled[:, some], self.influence[:, :, some]
        masked = influence * mask[:, None]
        one_mask, both_masks = _products(masked, influence), _products(masked, masked)
        under_other, under_both = _under_masks(influence, mask), _under_masks(masked, mask)
        on_a = squares(one_mask[a, a], one_mask[a, b], under_other[b, a])
        on_b = squares(under_other[a, b], one_mask[b, a].swapaxes(1, 2), one_mask[b, b])
        on_both = squares(under_both[a, b], both_masks[a, b], under_both[b, a])
        only_on_b = np.maximum(on_b - on_both, 0)

        overlap = mask @ mask.T
        same_units = (overlap[a, b] == overlap[a, a]) & (overlap[a, b] == overlap[b, b])
        guard_a, guard_b = guard(LABELLED)
        components = [
            VarianceComponent(on_a, guard_a + np.where(same_units, guard_b, 0), self.dof[a]),
            VarianceComponent(only_on_b, np.where(same_units, 0, guard_b), self.dof[b]),
            VarianceComponent(0.0, sum(guard(UNITLESS)), math.inf),
        ]
        unlabelled = np.maximum(total - on_a - only_on_b, 0) + sum(guard(UNLABELLED))
        bias_bound = sum(
            np.abs(np.einsum("pk,pkg->pg", weights, self.unknowns[side])).sum(axis=1)
            for weights, side in ((u, a), (v, b))
        )
        dof_all = np.minimum(self.dof_all[a], self.dof_all[b])
        return combine_components(components, unlabelled, dof_all, bias_bound)

    def _precedence(self) -> Ints:
        """Each member's place by its degrees of freedom, and then by its labelled units."""
        keys = [
            (dof, np.flatnonzero(mask).tolist())
            for dof, mask in zip(self.dof.tolist(), self.labelled, strict=True)
        ]
        return np.argsort(sorted(range(len(keys)), key=keys.__getitem__))


def _kind(observations: ErrorSource) -> int:
    if observations.units is None:
        return UNLABELLED
    return LABELLED if len(observations.units) else UNITLESS


def _guards_by_observations(member: Sequence[Statistic]) -> dict[ErrorSource, Floats]:
    """For each set of observations, its guard terms in each of a member's statistics."""
    found: dict[ErrorSource, Floats] = {}
    for row, statistic in enumerate(member):
        for observations, terms in statistic.extra_terms.items():
            found.setdefault(observations, np.zeros((len(member), len(terms))))[row] = terms
    return found


def _padded(blocks: list[Floats]) -> Floats:
    """Stack blocks of different widths, without the columns that are zero."""
    blocks = [block[:, block.any(axis=0)] for block in blocks]
    stacked = np.zeros((len(blocks), len(blocks[0]), max(block.shape[1] for block in blocks)))
    for row, block in zip(stacked, blocks, strict=True):
        row[:, : block.shape[1]] = block
    return stacked


def _products(left: Floats, right: Floats) -> Floats:
    """For every two members, the inner product of each statistic of one with each of the other."""
    n, k, n_units = left.shape
    product: Floats = left.reshape(n * k, n_units) @ right.reshape(n * k, n_units).T
    return product.reshape(n, k, n, k).swapaxes(1, 2)


def _under_masks(influence: Floats, mask: Floats) -> Floats:
    """For every two members, the inner products of the first's statistics on the second's mask."""
    n, k, n_units = influence.shape
    squares = (influence[:, :, None] * influence[:, None]).reshape(n * k * k, n_units)
    return np.moveaxis((squares @ mask.T).reshape(n, k, k, n), 3, 1)


# merged from stats.contrasts: Many statistics at once, each a function of one or two members of a set: all the gaps.

MemberStatistics = tuple[Statistic, ...]
"""One statistic, such as the corrected rate, for each member of the set."""
Reasons = NDArray[np.object_]


@dataclass(frozen=True, eq=False)
class ContrastSummaries:
    """Values with their variances, which is all that their intervals need.

    A value is NaN where `reason` says why there is none. Elsewhere `reason` is `None`.
    """

    value: Floats
    variance: Variance
    reason: Reasons

    @classmethod
    def concatenate(cls, parts: Sequence["ContrastSummaries"], order: Ints) -> "ContrastSummaries":
        """Several batches end to end, and then in this order."""
        if not parts:
            return cls(np.empty(0), Variance(*np.empty((4, 0))), np.empty(0, object))

        def gather(arrays: Sequence[Any]) -> Any:
            return np.concatenate(arrays)[order]

        variance = Variance(*map(gather, zip(*(part.variance for part in parts), strict=True)))
        return cls(gather([p.value for p in parts]), variance, gather([p.reason for p in parts]))

    def confidence_intervals(
        self, confidence: float, bounds: Bounds = SIGNED_RANGE, factor: float = 1.0
    ) -> list[Estimate]:
        """t intervals, for differences. Everything is then multiplied by `factor`."""
        limits = intervals.t_limits(self.value, self.variance, confidence, bounds)
        return self._estimates(limits, factor)

    def rates(self, confidence: float, bounds: Bounds = UNIT_RANGE) -> list[Estimate]:
        """Skewed intervals, for values that may lie near one of their bounds."""
        return self._estimates(
            intervals.proportion_limits(self.value, self.variance, confidence, bounds)
        )

    def signs(self, confidence: float) -> Ints:
        """1 where the t interval lies above zero, −1 where it lies below, and otherwise 0."""
        _, low, high, _ = intervals.t_limits(self.value, self.variance, confidence, SIGNED_RANGE)
        sides: Ints = np.select([low > 0, high < 0], [1, -1], 0)
        return sides

    def p_values(self) -> Floats:
        """The two-sided p of zero, or NaN where there is no value."""
        p: Floats = intervals.p_value(self.value, self.variance)
        return p

    def _estimates(self, limits: Limits, factor: float = 1.0) -> list[Estimate]:
        columns = ((factor * column).tolist() for column in limits)
        return [
            Estimate(value, low, high, None, se) if reason is None else Estimate.undefined(reason)
            for reason, value, low, high, se in zip(self.reason.tolist(), *columns, strict=True)
        ]


@dataclass(frozen=True, eq=False)
class Contrasts:
    """A function of each pair of members, or of each member, with its derivatives.

    Arithmetic works as on `Statistic`, for all pairs at once. No influence is touched until the
    variances are asked for, and then pairs that share members share one matrix product.

    Attributes:
        members: For each pair, the member on each side.
        derivatives: For each column, the derivative of each pair's value in each side's entry.
        external_error: A further error in each value. It is not carried through arithmetic.
    """

    value: Floats
    reason: Reasons
    members: Ints
    derivatives: Mapping[MemberStatistics, Floats]
    external_error: ExternalError | None = None

    @classmethod
    def for_each_side(cls, statistics: Sequence[Statistic], members: Ints) -> list["Contrasts"]:
        """A statistic of the member on each side of every pair."""
        column = tuple(statistics)
        value = np.array([statistic.value for statistic in column])
        reason = np.array([statistic.reason for statistic in column], object)
        ones = np.ones((len(members), 1))
        return [
            cls(value[member], reason[member], members, {column: ones * is_this_side})
            for member, is_this_side in zip(members.T, np.eye(members.shape[1]), strict=True)
        ]

    def undefined_if(self, condition: Bools, reason: str | Reasons) -> "Contrasts":
        """These, undefined where `condition` holds."""
        newly = condition & ~np.isnan(self.value)
        value, reasons = np.where(newly, np.nan, self.value), np.where(newly, reason, self.reason)
        return replace(self, value=value, reason=reasons)

    def _combined(
        self, other: "Contrasts | Real", value: Floats, mine: Real, theirs: Real
    ) -> "Contrasts":
        """A function of these and `other`, given its value and its derivative in each."""
        derivatives = {c: np.reshape(mine, (-1, 1)) * d for c, d in self.derivatives.items()}
        if not isinstance(other, Contrasts):
            return Contrasts(value, self.reason, self.members, derivatives)
        for column, derivative in other.derivatives.items():
            more = np.reshape(theirs, (-1, 1)) * derivative
            derivatives[column] = derivatives.get(column, 0.0) + more
        reason = np.where(np.isnan(self.value), self.reason, other.reason)
        return Contrasts(value, reason, self.members, derivatives)

    def __add__(self, other: "Contrasts | Real") -> "Contrasts":
        return self._combined(other, self.value + _value(other), 1.0, 1.0)

    def __sub__(self, other: "Contrasts | Real") -> "Contrasts":
        return self._combined(other, self.value - _value(other), 1.0, -1.0)

    def __mul__(self, other: "Contrasts | Real") -> "Contrasts":
        return self._combined(other, self.value * _value(other), _value(other), self.value)

    def __truediv__(self, other: "Contrasts | Real") -> "Contrasts":
        ratio = self.value / _value(other)
        return self._combined(other, ratio, 1 / _value(other), -ratio / _value(other))

    @cached_property
    def summaries(self) -> ContrastSummaries:
        """The values with their variances."""
        if np.isnan(self.value).all():
            return ContrastSummaries(
                self.value, Variance(*np.ones((4, len(self.value)))), self.reason
            )
        columns = list(self.derivatives)
        derivatives = np.stack(list(self.derivatives.values()), axis=-1)
        derivatives[np.isnan(self.value)] = 0
        share_members = len(columns[0]) < self.members.size
        basis = InfluenceMatrix.stack(columns) if share_members else None
        if basis:
            variance = basis.variances(self.members, derivatives)
        else:
            variance = self._one_by_one(columns, derivatives)
        variance = variance.plus(self.external_error) if self.external_error else variance
        return ContrastSummaries(self.value, variance, self.reason)

    def _one_by_one(self, columns: list[MemberStatistics], derivatives: Floats) -> Variance:
        variances = []
        for members, by_side in zip(self.members.tolist(), derivatives.tolist(), strict=True):
            terms = [
                (column[member], derivative)
                for member, by_column in zip(members, by_side, strict=True)
                for column, derivative in zip(columns, by_column, strict=True)
                if column[member].defined
            ]
            variances.append(_variance_of_sum(terms))
        return Variance(*np.array(variances).T)


def _value(operand: "Contrasts | Real") -> Real:
    return operand.value if isinstance(operand, Contrasts) else operand


def _variance_of_sum(terms: list[tuple[Statistic, float]]) -> Variance:
    """The variance of a weighted sum of statistics."""
    if len(terms) == 1:
        [(statistic, weight)] = terms
        return statistic.variance.scaled(weight)
    total = Statistic(0.0)
    for statistic, weight in terms:
        total = total.combined(statistic, 0.0, 1.0, weight)
    return total.variance
