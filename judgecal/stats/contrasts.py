"""Many statistics at once, each a function of one or two members of a set: all the gaps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from judgecal.stats import intervals
from judgecal.stats.arrays import Bools, Floats, Ints, Real
from judgecal.stats.covariance import InfluenceMatrix
from judgecal.stats.estimate import Estimate
from judgecal.stats.intervals import UNIT_RANGE, SIGNED_RANGE, Bounds, Limits
from judgecal.stats.statistic import Statistic
from judgecal.stats.variance import ExternalError, Variance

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
        return self._estimates(intervals.proportion_limits(self.value, self.variance, confidence, bounds))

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
            return ContrastSummaries(self.value, Variance(*np.ones((4, len(self.value)))), self.reason)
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
