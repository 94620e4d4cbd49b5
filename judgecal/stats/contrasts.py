"""`Statistic` arithmetic for many pairs at once, such as the gaps between all agents.

200 agents have 19,900 gaps, too many to build a `Statistic` for each. `Contrasts` instead keeps
each pair's derivatives with respect to its two members' statistics, and `InfluenceMatrix` finds
all the variances from a few matrix products. The results equal those of `Statistic`, pair for pair.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from judgecal.stats.arrays import Bools, Floats, Ints, Real, unique_inverse
from judgecal.stats.intervals import (
    DIFFERENCE,
    Estimand,
    Estimate,
    confidence_limits,
    p_value,
)
from judgecal.stats.statistic import Statistic
from judgecal.stats.variance import (
    ErrorSource,
    ExternalError,
    Variance,
    VarianceComponent,
    combine_components,
)

MemberStatistics = tuple[Statistic, ...]
"""One statistic, such as the corrected rate, for each member of the set."""
Reasons = NDArray[np.object_]
"""For each pair, why it has no value, or `None` if it has one."""

MAX_SPARSITY = 8
"""A dense matrix of influences may be this many times the size of the members' own arrays."""
LABELLED, UNLABELLED, UNITLESS = range(3)
"""The kinds of pseudo-count: of labels, of a mean over all rows, and of `Statistic.noise`."""


@dataclass(frozen=True, eq=False)
class ContrastSummaries:
    """Each pair's value and variance, which is all that its interval needs.

    A value is NaN where `reason` says why there is none.
    """

    value: Floats
    variance: Variance
    reason: Reasons

    @classmethod
    def concatenate(cls, parts: Sequence["ContrastSummaries"], order: Ints) -> "ContrastSummaries":
        """Join several batches end to end, and put the pairs in this order."""
        if not parts:
            return cls(np.empty(0), Variance(*np.empty((4, 0))), np.empty(0, object))

        def joined(arrays: Sequence[Any]) -> Any:
            return np.concatenate(arrays)[order]

        variance_fields = zip(*(part.variance for part in parts), strict=True)
        return cls(
            value=joined([part.value for part in parts]),
            variance=Variance(*map(joined, variance_fields)),
            reason=joined([part.reason for part in parts]),
        )

    def confidence_intervals(
        self, confidence: float, estimand: Estimand = DIFFERENCE, factor: float = 1.0
    ) -> list[Estimate]:
        """Each pair's value with its interval, all multiplied by `factor`."""
        assert not estimand.is_ratio, "a ratio's interval needs the whole Statistic"
        limits = confidence_limits(self.value, self.variance, confidence, estimand)
        columns = ((factor * column).tolist() for column in limits)
        return [
            Estimate(value, low, high, None, se) if reason is None else Estimate.undefined(reason)
            for reason, value, low, high, se in zip(self.reason.tolist(), *columns, strict=True)
        ]

    def signs(self, confidence: float) -> Ints:
        """1 where the t interval lies above zero, −1 where it lies below, and otherwise 0."""
        limits = confidence_limits(self.value, self.variance, confidence, DIFFERENCE)
        signs: Ints = np.select([limits.low > 0, limits.high < 0], [1, -1], 0)
        return signs

    def p_values(self) -> Floats:
        """The two-sided p-values of zero, or NaN where there is no value."""
        p_values: Floats = p_value(self.value, self.variance)
        return p_values


@dataclass(frozen=True, eq=False)
class Contrasts:
    """A function of each pair of members, or of each single member, with its derivatives.

    Arithmetic works as on `Statistic`, but touches no influence until `summaries` is asked for.

    Attributes:
        members: By pair and side, the position of the member on that side.
        derivatives: For each statistic that the function uses, its derivatives by pair and side.
        external_error: A further error in each value. Arithmetic does not carry it along.
    """

    value: Floats
    reason: Reasons
    members: Ints
    derivatives: Mapping[MemberStatistics, Floats]
    external_error: ExternalError | None = None

    @classmethod
    def for_each_side(cls, statistics: Sequence[Statistic], members: Ints) -> list["Contrasts"]:
        """For each side of the pairs, the statistic of the member on that side."""
        statistics = tuple(statistics)
        value = np.array([statistic.value for statistic in statistics])
        reason = np.array([statistic.reason for statistic in statistics], object)
        sides = []
        for side, member in enumerate(members.T):
            derivative = np.zeros(members.shape)
            derivative[:, side] = 1
            sides.append(cls(value[member], reason[member], members, {statistics: derivative}))
        return sides

    def undefined_if(self, condition: Bools, reason: str | Reasons) -> "Contrasts":
        """These contrasts, undefined where `condition` holds. An earlier reason stays."""
        newly_undefined = condition & ~np.isnan(self.value)
        return replace(
            self,
            value=np.where(newly_undefined, np.nan, self.value),
            reason=np.where(newly_undefined, reason, self.reason),
        )

    def __add__(self, other: "Contrasts | Real") -> "Contrasts":
        return self._combined(other, self.value + _value(other), 1.0, 1.0)

    def __sub__(self, other: "Contrasts | Real") -> "Contrasts":
        return self._combined(other, self.value - _value(other), 1.0, -1.0)

    def __mul__(self, other: "Contrasts | Real") -> "Contrasts":
        return self._combined(other, self.value * _value(other), _value(other), self.value)

    def __truediv__(self, other: "Contrasts | Real") -> "Contrasts":
        ratio = self.value / _value(other)
        return self._combined(other, ratio, 1 / _value(other), -ratio / _value(other))

    def _combined(
        self, other: "Contrasts | Real", value: Floats, d_self: Real, d_other: Real
    ) -> "Contrasts":
        """A function of these and `other`, given its value and its partial derivative in each."""
        derivatives = {
            statistics: np.reshape(d_self, (-1, 1)) * derivative
            for statistics, derivative in self.derivatives.items()
        }
        if not isinstance(other, Contrasts):
            return Contrasts(value, self.reason, self.members, derivatives)
        for statistics, derivative in other.derivatives.items():
            through_other = np.reshape(d_other, (-1, 1)) * derivative
            derivatives[statistics] = derivatives.get(statistics, 0.0) + through_other
        reason = np.where(np.isnan(self.value), self.reason, other.reason)
        return Contrasts(value, reason, self.members, derivatives)

    @cached_property
    def summaries(self) -> ContrastSummaries:
        """The values with their variances."""
        if np.isnan(self.value).all():
            placeholder = Variance(*np.ones((4, len(self.value))))
            return ContrastSummaries(self.value, placeholder, self.reason)
        columns = list(self.derivatives)
        derivatives = np.stack(list(self.derivatives.values()), axis=-1)
        derivatives[np.isnan(self.value)] = 0
        pairs_share_members = len(columns[0]) < self.members.size
        matrix = InfluenceMatrix.stack(columns) if pairs_share_members else None
        if matrix:
            variance = matrix.variances(self.members, derivatives)
        else:
            variance = _variances_pair_by_pair(columns, self.members, derivatives)
        if self.external_error:
            variance = variance.plus(self.external_error)
        return ContrastSummaries(self.value, variance, self.reason)


def _value(operand: "Contrasts | Real") -> Real:
    return operand.value if isinstance(operand, Contrasts) else operand


def _variances_pair_by_pair(
    columns: Sequence[MemberStatistics], members: Ints, derivatives: Floats
) -> Variance:
    """The variance of each pair's contrast. `derivatives` are by pair, side and column."""
    variances = []
    for pair, by_side in zip(members.tolist(), derivatives.tolist(), strict=True):
        terms = [
            (column[member], derivative)
            for member, by_column in zip(pair, by_side, strict=True)
            for column, derivative in zip(columns, by_column, strict=True)
            if column[member].defined
        ]
        variances.append(_variance_of_sum(terms))
    return Variance(*np.array(variances).T)


def _variance_of_sum(terms: list[tuple[Statistic, float]]) -> Variance:
    """The variance of a weighted sum of statistics."""
    if len(terms) == 1:
        [(statistic, weight)] = terms
        return statistic.variance.scaled(weight)
    total = Statistic(0.0)
    for statistic, weight in terms:
        total = total.combined(statistic, 0.0, 1.0, weight)
    return total.variance


@dataclass(frozen=True, eq=False)
class InfluenceMatrix:
    """A few statistics of each member, stacked into dense arrays.

    Let X[a] hold member a's influences, by statistic and unit. For a pair (a, b) with derivatives
    u and v, the units' influences are u·X[a] + v·X[b], and the sum of their squares is

        uᵀ X[a] X[a]ᵀ u  +  2 uᵀ X[a] X[b]ᵀ v  +  vᵀ X[b] X[b]ᵀ v

    Every such block is in the one product X Xᵀ.

    Attributes:
        influence: X, by member, statistic and unit.
        labelled: By member and unit, 1 where the member has a label and otherwise 0.
        dof: The degrees of freedom of each member's labelled units.
        dof_all: The degrees of freedom of all its units.
        pseudo_covariance: By kind of pseudo-count and member, the covariance matrix that the
            pseudo-counts give the member's statistics.
        bias_terms: By member, statistic and uncovered share, how far the share could move the
            statistic.
    """

    influence: Floats
    labelled: Floats
    dof: Floats
    dof_all: Floats
    pseudo_covariance: Floats
    bias_terms: Floats

    @classmethod
    def stack(cls, columns: Sequence[MemberStatistics]) -> "InfluenceMatrix | None":
        """Stack the statistics, or return `None` if they do not suit this form.

        They do not if the members have few units in common, which would leave the arrays nearly
        empty, or if some member has labels on two different sets of units.
        """
        members = list(zip(*columns, strict=True))
        unit_arrays = {id(each.units): each.units for member in members for each in member}
        units, _ = unique_inverse(np.concatenate(list(unit_arrays.values())))
        n_members, n_columns = len(members), len(columns)
        n_filled = sum(max(len(each.units) for each in member) for member in members)
        if n_members * len(units) > MAX_SPARSITY * n_filled:
            return None

        influence = np.zeros((n_members, n_columns, len(units)))
        labelled = np.zeros((n_members, len(units)))
        dof, dof_all = np.full((2, n_members), math.inf)
        pseudo_covariance = np.zeros((3, n_members, n_columns, n_columns))
        bias_terms = []
        for i, member in enumerate(members):
            for j, statistic in enumerate(member):
                has_all_units = len(statistic.units) == len(units)
                positions = slice(None) if has_all_units else units.searchsorted(statistic.units)
                influence[i, j, positions] = statistic.influence
            own_bias_terms, label_sets = [np.zeros((n_columns, 0))], set()
            for source, terms in _extra_terms_by_source(member).items():
                pseudo_terms, kind = terms[:, : source.n_pseudo_terms], _kind(source)
                pseudo_covariance[kind, i] += pseudo_terms @ pseudo_terms.T
                own_bias_terms.append(terms[:, source.n_pseudo_terms :])
                dof_all[i] = min(dof_all[i], source.dof_all)
                if kind == LABELLED and source.units is not None:
                    label_sets.add(source.key)
                    labelled[i, units.searchsorted(source.units)] = 1
                    dof[i] = min(dof[i], source.dof)
            if len(label_sets) > 1:
                return None
            bias_terms.append(np.hstack(own_bias_terms))
        return cls(influence, labelled, dof, dof_all, pseudo_covariance, _stack_padded(bias_terms))

    def variances(self, members: Ints, derivatives: Floats) -> Variance:
        """The variance of each pair's contrast. `derivatives` are by pair, side and statistic."""
        # As in `variance_of`, a unit that both sides label counts under the side with the fewer
        # degrees of freedom. Call that side a, with derivatives u, and the other b, with v.
        first, second = self._rank_by_dof()[members].T
        swap = first > second
        a, b = np.where(swap[:, None], members[:, ::-1], members).T
        u, v = np.where(swap[:, None, None], derivatives[:, ::-1], derivatives).swapaxes(0, 1)

        def sum_of_squares(block_aa: Floats, block_ab: Floats, block_bb: Floats) -> Floats:
            own = _quadratic_forms(u, block_aa, u) + _quadratic_forms(v, block_bb, v)
            return np.maximum(own + 2 * _quadratic_forms(u, block_ab, v), 0)

        def pseudo_variances(kind: int) -> tuple[Floats, Floats]:
            blocks = self.pseudo_covariance[kind]
            return _quadratic_forms(u, blocks[a], u), _quadratic_forms(v, blocks[b], v)

        products = _inner_products(self.influence, self.influence)
        on_all_units = sum_of_squares(products[a, a], products[a, b], products[b, b])

        # The same sum over the units that a has labels on, that b has, and that both have.
        is_labelled = self.labelled.any(axis=0)
        mask, influence = self.labelled[:, is_labelled], self.influence[:, :, is_labelled]
        masked = influence * mask[:, None]
        first_masked = _inner_products(masked, influence)
        both_masked = _inner_products(masked, masked)
        under_other = _squares_under_masks(influence, mask)
        under_both = _squares_under_masks(masked, mask)
        on_a = sum_of_squares(first_masked[a, a], first_masked[a, b], under_other[b, a])
        on_b = sum_of_squares(
            under_other[a, b], first_masked[b, a].swapaxes(1, 2), first_masked[b, b]
        )
        on_both = sum_of_squares(under_both[a, b], both_masked[a, b], under_both[b, a])
        on_b_only = np.maximum(on_b - on_both, 0)

        overlap = mask @ mask.T
        same_units = (overlap[a, b] == overlap[a, a]) & (overlap[a, b] == overlap[b, b])
        pseudo_a, pseudo_b = pseudo_variances(LABELLED)
        components = [
            VarianceComponent(on_a, pseudo_a + np.where(same_units, pseudo_b, 0), self.dof[a]),
            VarianceComponent(on_b_only, np.where(same_units, 0, pseudo_b), self.dof[b]),
            VarianceComponent(0.0, sum(pseudo_variances(UNITLESS)), math.inf),
        ]
        on_unlabelled = np.maximum(on_all_units - on_a - on_b_only, 0)
        return combine_components(
            components,
            unlabelled=on_unlabelled + sum(pseudo_variances(UNLABELLED)),
            dof_all=np.minimum(self.dof_all[a], self.dof_all[b]),
            bias_bound=self._bias_bounds(a, u) + self._bias_bounds(b, v),
        )

    def _bias_bounds(self, member: Ints, derivatives: Floats) -> Floats:
        """For each pair, how far this member's uncovered shares could move its contrast."""
        by_share = np.einsum("pk,pkg->pg", derivatives, self.bias_terms[member])
        bounds: Floats = np.abs(by_share).sum(axis=1)
        return bounds

    def _rank_by_dof(self) -> Ints:
        """Each member's rank by its degrees of freedom, with ties broken by its labelled units."""
        keys = [
            (dof, np.flatnonzero(mask).tolist())
            for dof, mask in zip(self.dof.tolist(), self.labelled, strict=True)
        ]
        return np.argsort(sorted(range(len(keys)), key=keys.__getitem__))


def _kind(source: ErrorSource) -> int:
    if source.units is None:
        return UNLABELLED
    return LABELLED if len(source.units) else UNITLESS


def _extra_terms_by_source(member: Sequence[Statistic]) -> dict[ErrorSource, Floats]:
    """For each source, its extra terms in a member's statistics, with a row for each statistic."""
    by_source: dict[ErrorSource, Floats] = {}
    for row, statistic in enumerate(member):
        for source, terms in statistic.extra_terms.items():
            by_source.setdefault(source, np.zeros((len(member), len(terms))))[row] = terms
    return by_source


def _stack_padded(blocks: list[Floats]) -> Floats:
    """Stack matrices of different widths, after dropping their columns of zeros."""
    blocks = [block[:, block.any(axis=0)] for block in blocks]
    stacked = np.zeros((len(blocks), len(blocks[0]), max(block.shape[1] for block in blocks)))
    for layer, block in zip(stacked, blocks, strict=True):
        layer[:, : block.shape[1]] = block
    return stacked


def _quadratic_forms(left: Floats, blocks: Floats, right: Floats) -> Floats:
    """For each pair p, left[p]ᵀ · blocks[p] · right[p]."""
    forms: Floats = np.einsum("pk,pkl,pl->p", left, blocks, right)
    return forms


def _inner_products(left: Floats, right: Floats) -> Floats:
    """At [a, b], the block left[a] · right[b]ᵀ."""
    n, k, n_units = left.shape
    product: Floats = left.reshape(n * k, n_units) @ right.reshape(n * k, n_units).T
    return product.reshape(n, k, n, k).swapaxes(1, 2)


def _squares_under_masks(influence: Floats, mask: Floats) -> Floats:
    """At [a, b], the block influence[a] · influence[a]ᵀ over the units in mask[b]."""
    n, k, n_units = influence.shape
    squares = (influence[:, :, None] * influence[:, None]).reshape(n * k * k, n_units)
    return np.moveaxis((squares @ mask.T).reshape(n, k, k, n), 3, 1)
