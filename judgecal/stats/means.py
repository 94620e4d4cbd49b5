"""The one estimator: the mean over all rows of something that was observed on a few."""

import math

import numpy as np

from judgecal.stats.arrays import (
    Bools,
    Floats,
    Ints,
    Real,
    divide,
    kish_size,
    sum_by,
    unique_inverse,
)
from judgecal.stats.intervals import UNIT_RANGE, Bounds
from judgecal.stats.statistic import Statistic
from judgecal.stats.variance import PSEUDO_COUNT, ErrorSource, degrees_of_freedom

PSEUDO_SD = math.sqrt(PSEUDO_COUNT)
"""A pseudo-row counts half in the variance, so its term is this share of a real row's."""


class WeightedRows:
    """Rows to average over, each of which belongs to an independent unit.

    Attributes:
        units: The distinct unit ids, sorted.
        unit: Each row's position in `units`.
        weight: Each row's share of the mean.
        n_units: The effective number of units.
        inflation: What influence terms are multiplied by, for a small number of clusters.
    """

    def __init__(self, unit: Ints, weight: Floats) -> None:
        self.units, self.unit = unique_inverse(unit)
        self.weight: Floats = weight / weight.sum()
        self._one_row_a_unit = self.units is unit
        self._n_rows = kish_size(self.weight)
        self.n_units = kish_size(self.sum_by_unit(self.weight))
        self.inflation = _cluster_inflation(self.n_units, self._n_rows)

    @classmethod
    def by_task(cls, unit: Ints, task: Ints) -> "WeightedRows":
        """Rows weighted so that each task counts once, however many rows it has."""
        tasks, task = unique_inverse(task)
        if len(tasks) == len(task):
            return cls(unit, np.ones(len(task)))
        return cls(unit, 1 / np.bincount(task)[task])

    def sum_by_unit(self, terms: Floats) -> Floats:
        """Sum the rows' terms within each unit."""
        return terms if self._one_row_a_unit else sum_by(self.unit, terms)

    def mean(self, values: Floats, ends: Bounds = UNIT_RANGE, *, few: bool = False) -> Statistic:
        """The mean of values that are known on every row and lie between `ends`.

        `few` marks rows that are a small part of the data, such as the labelled ones, so that
        only their own share of a combined variance gets their degrees of freedom.
        """
        value = float(self.weight @ values)
        terms = self.weight * (values - value)
        influence = self.sum_by_unit(terms)
        pseudo_weight = _pseudo_weight(
            by_unit=influence @ influence,
            by_row=terms @ terms,
            row=1 / self._n_rows,
            unit=1 / self.n_units,
            span=ends[1] - ends[0],
        )
        guards = PSEUDO_SD * pseudo_weight * (np.array(ends) - value)
        dof = degrees_of_freedom(self.n_units)
        if few:
            observations = ErrorSource(self.units, dof, math.inf, n_pseudo_terms=2)
        else:
            observations = ErrorSource(None, dof, dof, n_pseudo_terms=2)
        return Statistic(value, self.units, self.inflation * influence, {observations: guards})


class PostStratifiedSample:
    """Labels on some of the rows, post-stratified by something that is known for every row.

    A mean is the sum over strata of the stratum's share of all rows times its mean on the labelled
    rows. Each stratum also gets two pseudo-rows, a low and a high one, which count half each and in
    the variance only. A stratum with no label is unknown: anywhere between its two pseudo-rows.

    `mean` takes values on the labelled rows followed by the pseudo-rows, as `from_all_rows` and
    `from_labels` lay them out. So the product of a verdict and a label has its pseudo-rows too.

    Attributes:
        labelled: The positions of the labelled rows.
        label_weight: In proportion to the share of all rows that each of them stands for.
        stratum_share: Each stratum's share of all rows.
        uncovered_share: The share of all rows that no label can speak for.
    """

    def __init__(
        self,
        rows: WeightedRows,
        stratum: Ints,
        label: Floats,
        design_weight: Floats,
        *,
        skipped: Bools | None = None,
        strays: float = 0.0,
        guess: float = 0.5,
    ) -> None:
        """Weigh the labels.

        Args:
            rows: All the rows.
            stratum: Each row's post-stratum.
            label: From 0 to 1, or NaN for none.
            design_weight: One over each row's chance of a label, or NaN if it had none.
            skipped: Rows drawn and not labelled. The share that they stand for is unknown.
            strays: The share of rows that had no chance of a label and cannot be picked out.
            guess: Where between its pseudo-rows the value of an unknown stratum is put.
        """
        self.rows, self._stratum, self._guess = rows, stratum, guess
        self.labelled = np.flatnonzero(~np.isnan(label))
        self.stratum_share = sum_by(stratum, rows.weight)
        self._row_weight = rows.weight * rows.inflation

        self._in = stratum[self.labelled]
        weight = rows.weight[self.labelled] * design_weight[self.labelled]
        total = self._by_stratum(weight)
        self._within = weight / total[self._in]
        self._empty: Bools = total == 0
        self.uncovered_share = min(float(self.stratum_share[self._empty].sum()) + strays, 1.0)

        labelled_units, unit = unique_inverse(rows.unit[self.labelled])
        label_weight = self._within * self.stratum_share[self._in]
        n_units = kish_size(sum_by(unit, label_weight))
        inflation = _cluster_inflation(n_units, kish_size(label_weight))
        self.label_weight = inflation * label_weight

        pseudo_weight = self._pseudo_weights(unit, label[self.labelled])
        pseudo_weight *= self._heaviest(design_weight)
        self._guard = np.repeat(PSEUDO_SD * self.stratum_share * pseudo_weight, 2)

        unspoken = np.full(len(total), strays)
        if skipped is not None and skipped.any():
            stood_for = np.nan_to_num(rows.weight * design_weight)[skipped]
            lost = sum_by(stratum[skipped], stood_for, len(total))
            unspoken += (1 - strays) * divide(lost, lost + total, 0)
        self._unknown = self.stratum_share * np.where(self._empty, 1.0, unspoken)
        self._has_unknowns = bool(self._unknown.any())

        dof, dof_all = map(degrees_of_freedom, (n_units, rows.n_units))
        self._observations = ErrorSource(rows.units[labelled_units], dof, dof_all, 2 * len(total))

    def _by_stratum(self, values: Floats) -> Floats:
        """Sum values on the labelled rows within each stratum."""
        return sum_by(self._in, values, len(self.stratum_share))

    def _pseudo_weights(self, unit: Ints, label: Floats) -> Floats:
        """The weight of a pseudo-row within each stratum. An empty one has none."""
        cells, cell = unique_inverse(unit * len(self.stratum_share) + self._in)

        def squares_by_unit(values: Floats) -> Floats:
            return sum_by(
                cells % len(self.stratum_share), sum_by(cell, values) ** 2, len(self.stratum_share)
            )

        terms = self._within * self.residuals(label)
        weights: Floats = _pseudo_weight(
            by_unit=squares_by_unit(terms),
            by_row=self._by_stratum(terms**2),
            row=self._by_stratum(self._within**2),
            unit=squares_by_unit(self._within),
        )
        return weights

    def _heaviest(self, design_weight: Floats) -> Floats | float:
        """In each stratum, the largest design weight over the typical one.

        An error among the rarely drawn rows may not have been seen at all, so a pseudo-row is as
        heavy as the heaviest of them, as in Fay and Feuer (1997).
        """
        if design_weight.min() == design_weight.max():
            return 1.0
        largest = np.zeros(len(self.stratum_share))
        np.maximum.at(largest, self._stratum, np.nan_to_num(design_weight))
        typical = self._by_stratum(self._within * design_weight[self.labelled])
        return divide(largest, typical, 1.0)

    def residuals(self, values: Floats) -> Floats:
        """Values on the labelled rows, less their stratum's mean."""
        left: Floats = values - self._by_stratum(self._within * values)[self._in]
        return left

    def from_all_rows(self, values: Floats) -> Floats:
        """Lay out something known on every row. The pseudo-rows get their stratum's mean."""
        means = divide(sum_by(self._stratum, self.rows.weight * values), self.stratum_share, 0.0)
        return np.concatenate([values[self.labelled], means.repeat(2)])

    def from_labels(self, values: Floats, low: float = 0.0, high: float = 1.0) -> Floats:
        """Lay out values on the labelled rows. The pseudo-rows get `low` and `high`."""
        return np.concatenate([values, [low, high] * len(self.stratum_share)])

    def mean(self, values: Floats, predicted: Floats | None = None) -> Statistic:
        """Estimate the mean over all rows.

        With a prediction for every row, the labels only correct its error (the difference
        estimator). A good prediction narrows the interval, and a bad one adds no bias.
        """
        if predicted is not None:
            values = values - self.from_all_rows(predicted)
        observed, pseudo = values[: len(self._in)], values[len(self._in) :]
        low, high = pseudo[::2], pseudo[1::2]
        means = self._by_stratum(self._within * observed)
        if self._has_unknowns:
            means = np.where(self._empty, low + self._guess * (high - low), means)

        value = float(self.stratum_share @ means)
        if predicted is None:
            terms = (means - value).take(self._stratum)
        else:
            value += float(self.rows.weight @ predicted)
            terms = (means - value).take(self._stratum) + predicted
        terms *= self._row_weight
        terms[self.labelled] += self.label_weight * (observed - means[self._in])

        guards = self._guard * (pseudo - means.repeat(2))
        if self._has_unknowns:
            furthest = np.maximum(np.abs(low - means), np.abs(high - means)) * np.sign(high - low)
            guards = np.concatenate([guards, self._unknown * furthest])
        influence = self.rows.sum_by_unit(terms)
        return Statistic(value, self.rows.units, influence, {self._observations: guards})


def _pseudo_weight(by_unit: Real, by_row: Real, row: Real, unit: Real, span: float = 1) -> Real:
    """The weight of a pseudo-row: between that of one `row` and that of one whole `unit`.

    It follows the design effect that the residuals show (`by_unit` over `by_row`, their squares
    summed each way), starting from the belief that a unit errs as a whole. So five runs that always
    agree count as one task, and a project whose requirements err separately does not.
    """
    prior = span**2 / 2
    clustered = by_unit + prior * unit**2
    independent = by_row + prior * unit * row
    design_effect = clustered / np.maximum(independent, 1e-300)
    return np.minimum(row * np.maximum(design_effect, 1.0), unit)


def _cluster_inflation(n_units: float, n_rows: float) -> float:
    """Bessel's correction for units, less the part for rows, which the pseudo-rows supply."""
    if n_units < 1.5:
        return 1.0
    return math.sqrt(n_units / (n_units - 1) * (n_rows - 1) / n_rows)
