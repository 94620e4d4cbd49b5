"""The two estimators of a mean, from which every rate, gap and error rate is built.

`WeightedRows.mean` averages a value that is known on every row, such as a verdict.
`PostStratifiedSample.mean` estimates the mean over all rows of a value that is known only on the
labelled ones. It is a model-assisted estimator (Särndal, Swensson and Wretman, 1992).

Both return a `Statistic` with each unit's influence, and with two *pseudo-rows* for each stratum:
one at the lowest value and one at the highest, each with a count of one half. Pseudo-rows enter
the variance and not the value.

By default the rows are a sample of an unlimited population. If they are the whole population, a
mean over all of them is exact, and only the draw of the labels leaves any error.
"""

import math
from functools import cached_property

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
from judgecal.stats.variance import PSEUDO_COUNT, PSEUDO_SD, ErrorSource, degrees_of_freedom


class WeightedRows:
    """Rows to average over, each of which belongs to an independent unit.

    Attributes:
        units: The distinct unit ids, sorted.
        unit: Each row's position in `units`.
        weight: Each row's share of the mean. They sum to 1.
        n_units: Kish's effective number of units.
        small_sample_factor: What influence terms are multiplied by, for few clusters.
        sampling_fraction: The rows' share of the population: 0 if that is unlimited, and 1 if
            they are all of it.
        fpc: The finite population correction of a standard error, √(1 − `sampling_fraction`).
    """

    def __init__(self, unit: Ints, weight: Floats, sampling_fraction: float = 0.0) -> None:
        self.sampling_fraction, self.fpc = sampling_fraction, math.sqrt(1 - sampling_fraction)
        self.units, self.unit = unique_inverse(unit)
        self.weight: Floats = weight / weight.sum()
        self._one_row_per_unit = self.units is unit
        self._n_rows = kish_size(self.weight)
        self.n_units = kish_size(self.sum_by_unit(self.weight))
        self.small_sample_factor = _small_sample_factor(self.n_units, self._n_rows)

    @cached_property
    def influence_weight(self) -> Floats:
        """What each row's deviation from the mean is multiplied by, to give its influence."""
        return self.weight * (self.small_sample_factor * self.fpc)

    def sum_by_unit(self, terms: Floats) -> Floats:
        """Sum the rows' terms within each unit."""
        return terms if self._one_row_per_unit else sum_by(self.unit, terms)

    def mean(
        self, values: Floats, bounds: Bounds = UNIT_RANGE, *, subsample: bool = False
    ) -> Statistic:
        """The weighted mean of values that are known on every row.

        Args:
            values: One for each row.
            bounds: The lowest and highest possible value, where the pseudo-rows lie.
            subsample: Whether these rows are a small part of the data, such as the labelled
                ones. Only their own share of a combined variance then gets their few degrees
                of freedom.
        """
        value = float(self.weight @ values)
        if not self.fpc:
            return Statistic(value, self.units, np.zeros(len(self.units)))
        terms = self.weight * (values - value)
        influence = self.sum_by_unit(terms)
        pseudo_weight = _pseudo_row_weight(
            squares_by_unit=influence @ influence,
            squares_by_row=terms @ terms,
            row_weight=1 / self._n_rows,
            unit_weight=1 / self.n_units,
            span=bounds[1] - bounds[0],
        )
        pseudo_terms = PSEUDO_SD * pseudo_weight * (np.array(bounds) - value)
        dof = degrees_of_freedom(self.n_units)
        if subsample:
            source = ErrorSource(self.units, dof, math.inf, n_pseudo_terms=2)
        else:
            source = ErrorSource(None, dof, dof, n_pseudo_terms=2)
        influence = self.small_sample_factor * self.fpc * influence
        return Statistic(value, self.units, influence, {source: pseudo_terms})


class PostStratifiedSample:
    """Labels on some of the rows, post-stratified by something that is known for every row.

    A mean is Σ W_h·ȳ_h: each stratum's share of all rows, times its weighted mean on the labelled
    rows. A stratum with no label could lie anywhere between its two pseudo-rows, so it goes into
    the bias bound (Manski, 1989).

    With wᵢ for a row's weight, vᵢ for a label's share of its stratum's labels and eᵢ for its
    residual yᵢ − ȳ_h, the influence of a unit on the mean θ is the sum over its rows of

        c·wᵢ·(ȳ_h − θ)  +  c_L·W_h·vᵢ·eᵢ

    The first term is from drawing the tasks, and the second from drawing the labels. c and c_L are
    the `_small_sample_factor` of all rows and of the labelled ones. The pseudo-rows add

        G = Σ (W_h·q_h)² · (ȳ_h² + (1 − ȳ_h)²) / 2

    where q_h is `_pseudo_row_weight` times `_largest_weight_ratio`, or 1/n_h in a simple random
    sample. In a finite population the first term is zero, and the second is multiplied by
    √(1 − πᵢ), with πᵢ = wᵢ / (W_h·vᵢ) (Cochran, 1977).

    `mean` takes one value for each labelled row, followed by one for each pseudo-row. Build such
    arrays with `from_labels` and `from_all_rows`. They can then be multiplied or added, and the
    pseudo-rows follow:

        label, verdict = sample.from_labels(labels), sample.from_all_rows(verdicts)
        s = sample.mean(label * verdict) / sample.mean(label)

    Attributes:
        rows: All the rows.
        labelled: The positions of the labelled rows.
        label_weight: In proportion to the share of all rows that each of them stands for.
        label_fpc: For each of them, the finite population correction √(1 − π), where π is its
            chance of being drawn from the population and labelled.
        stratum_share: W_h, each stratum's share of all rows.
        uncovered_share: The share of all rows in strata with no label, or outside the frame.
    """

    def __init__(
        self,
        rows: WeightedRows,
        stratum: Ints,
        label: Floats,
        design_weight: Floats,
        *,
        skipped: Bools | None = None,
        uncovered_share: float = 0.0,
        imputed_value: float = 0.5,
        coupling: float = 1.0,
        is_weighted: bool = False,
    ) -> None:
        """Weight the labels and the pseudo-rows.

        Args:
            rows: All the rows.
            stratum: Each row's post-stratum, numbered from 0.
            label: Each row's label from 0 to 1, or NaN for none.
            design_weight: One over each row's inclusion probability, or NaN if that is zero.
            skipped: Which rows were drawn and not labelled. The rows that they stand for are
                not covered.
            uncovered_share: The share of rows that lay outside the frame, and cannot be
                identified. That share of every stratum is not covered.
            imputed_value: For a stratum with no label, from 0 at its low pseudo-row to 1.
            coupling: The share of the labels' variance that is correlated, unit by unit, with
                that of other samples. See `SampleDesign.coupling`.
            is_weighted: Whether the rows have stated weights, which may be very unequal.
        """
        self.rows = rows
        self.labelled = np.flatnonzero(~np.isnan(label))
        self.stratum_share = sum_by(stratum, rows.weight)
        self._stratum, self._label_stratum = stratum, stratum[self.labelled]
        self._n_strata = len(self.stratum_share)
        self._imputed_value, self._coupling = imputed_value, coupling

        # In a finite population, a stratum with a label on every row has no error.
        is_complete = np.zeros(self._n_strata, bool)
        if not rows.fpc:
            is_complete = sum_by(stratum, np.isnan(label)) == 0
            design_weight = np.where(is_complete[stratum], 1.0, design_weight)

        # Each label's weight within its stratum, and in the whole mean.
        weight = rows.weight[self.labelled] * design_weight[self.labelled]
        stratum_total = self._sum_by_stratum(weight)
        self._weight_in_stratum = weight / stratum_total[self._label_stratum]
        label_weight = self._weight_in_stratum * self.stratum_share[self._label_stratum]
        labelled_units, label_unit = unique_inverse(rows.unit[self.labelled])
        n_labelled_units = kish_size(sum_by(label_unit, label_weight))
        factor = _small_sample_factor(n_labelled_units, kish_size(label_weight))
        self.label_weight = factor * label_weight
        labelled_share = np.minimum(rows.weight[self.labelled] / label_weight, 1)
        labelled_share[is_complete[self._label_stratum]] = 1
        self.label_fpc: Floats = np.sqrt(1 - rows.sampling_fraction * labelled_share)

        # The weights of each stratum's two pseudo-rows. They get no finite population correction,
        # since even the last unlabelled row may hold a whole error.
        pseudo_weight = self._pseudo_row_weights(label_unit, label[self.labelled])
        ratio = self._largest_weight_ratio(design_weight)
        if is_weighted:
            ratio = self._weighted_ratio(ratio, np.nan_to_num(rows.weight * design_weight))
            ratio = np.minimum(ratio, divide(np.ones(self._n_strata), pseudo_weight, 1.0))
        pseudo_weight *= ratio * ~is_complete
        self._pseudo_weight = np.repeat(PSEUDO_SD * self.stratum_share * pseudo_weight, 2)

        # The rows in each stratum that the sample does not cover, as a share of all rows.
        self._has_no_label: Bools = stratum_total == 0
        uncovered = np.full(self._n_strata, uncovered_share)
        if skipped is not None and skipped.any():
            represented = np.nan_to_num(rows.weight * design_weight)[skipped]
            lost = sum_by(stratum[skipped], represented, self._n_strata)
            uncovered += (1 - uncovered_share) * divide(lost, lost + stratum_total, 0)
        self._uncovered = self.stratum_share * np.where(self._has_no_label, 1.0, uncovered)
        self._is_covered = not self._uncovered.any()
        self._is_exact = self._is_covered and bool(is_complete.all())
        in_empty_strata = float(self.stratum_share[self._has_no_label].sum())
        self.uncovered_share = min(in_empty_strata + uncovered_share, 1.0)

        self._source = ErrorSource(
            units=rows.units[labelled_units],
            dof=degrees_of_freedom(n_labelled_units),
            dof_all=degrees_of_freedom(rows.n_units),
            n_pseudo_terms=2 * self._n_strata,
        )
        self._label_unit = label_unit
        dof = self._source.dof
        self._uncoupled_source = ErrorSource(None, dof, dof, n_pseudo_terms=len(labelled_units))

    def from_labels(self, values: Floats, low: float = 0.0, high: float = 1.0) -> Floats:
        """Lay out values of the labelled rows for `mean`. Pseudo-rows get `low` and `high`."""
        return np.concatenate([values, [low, high] * self._n_strata])

    def from_all_rows(self, values: Floats) -> Floats:
        """Lay out values of all rows for `mean`. Pseudo-rows get their stratum's mean."""
        totals = sum_by(self._stratum, self.rows.weight * values)
        stratum_means = divide(totals, self.stratum_share, 0.0)
        return np.concatenate([values[self.labelled], stratum_means.repeat(2)])

    def mean(self, values: Floats, predicted: Floats | None = None) -> Statistic:
        """Estimate the mean over all rows.

        Args:
            values: On the labelled rows and the pseudo-rows, as the class describes.
            predicted: A prediction of the value for every row. The labels then estimate only its
                mean error (the difference estimator). A good prediction narrows the interval,
                and a bad one adds no bias.
        """
        if predicted is not None:
            values = values - self.from_all_rows(predicted)
        observed, pseudo = values[: len(self.labelled)], values[len(self.labelled) :]
        low, high = pseudo[::2], pseudo[1::2]
        means = self._sum_by_stratum(self._weight_in_stratum * observed)
        if not self._is_covered:
            means = np.where(self._has_no_label, low + self._imputed_value * (high - low), means)
        value = float(self.stratum_share @ means)
        if predicted is not None:
            value += float(self.rows.weight @ predicted)
        if self._is_exact:
            return Statistic(value, self.rows.units, np.zeros(len(self.rows.units)))

        # Every row has an influence through its fitted value, and a labelled one by its residual.
        terms = (means - value).take(self._stratum)
        if predicted is not None:
            terms += predicted
        terms *= self.rows.influence_weight
        label_terms = self.label_weight * self.label_fpc * (observed - means[self._label_stratum])
        terms[self.labelled] += math.sqrt(self._coupling) * label_terms

        extra_terms = self._pseudo_weight * (pseudo - means.repeat(2))
        if not self._is_covered:
            # The sign lets an uncovered share cancel between two means, as in a ratio.
            reach = np.maximum(np.abs(low - means), np.abs(high - means)) * np.sign(high - low)
            extra_terms = np.concatenate([extra_terms, self._uncovered * reach])
        by_source = {self._source: extra_terms}
        if self._coupling < 1:
            by_unit = sum_by(self._label_unit, label_terms)
            by_source[self._uncoupled_source] = math.sqrt(1 - self._coupling) * by_unit
        return Statistic(value, self.rows.units, self.rows.sum_by_unit(terms), by_source)

    def residuals(self, values: Floats) -> Floats:
        """Values of the labelled rows, less their stratum's weighted mean."""
        means = self._sum_by_stratum(self._weight_in_stratum * values)
        residuals: Floats = values - means[self._label_stratum]
        return residuals

    def _sum_by_stratum(self, values: Floats) -> Floats:
        """Sum values of the labelled rows within each stratum."""
        return sum_by(self._label_stratum, values, self._n_strata)

    def _pseudo_row_weights(self, label_unit: Ints, label: Floats) -> Floats:
        """The weight of a pseudo-row within each stratum, or 0 where there is no label."""
        cells, cell = unique_inverse(label_unit * self._n_strata + self._label_stratum)

        def squares_by_unit(values: Floats) -> Floats:
            return sum_by(cells % self._n_strata, sum_by(cell, values) ** 2, self._n_strata)

        terms = self._weight_in_stratum * self.residuals(label)
        weights: Floats = _pseudo_row_weight(
            squares_by_unit=squares_by_unit(terms),
            squares_by_row=self._sum_by_stratum(terms**2),
            row_weight=self._sum_by_stratum(self._weight_in_stratum**2),
            unit_weight=squares_by_unit(self._weight_in_stratum),
        )
        return weights

    def _largest_weight_ratio(self, design_weight: Floats) -> Floats | float:
        """In each stratum, the largest design weight over the labels' weighted mean one.

        An error among the rarely drawn rows may not have been seen at all, so a pseudo-row weighs
        as much as the heaviest of them (Fay and Feuer, 1997).
        """
        if design_weight.min() == design_weight.max():
            return 1.0
        largest = np.zeros(self._n_strata)
        np.maximum.at(largest, self._stratum, np.nan_to_num(design_weight))
        typical = self._sum_by_stratum(self._weight_in_stratum * design_weight[self.labelled])
        return divide(largest, typical, 1.0)

    def _weighted_ratio(self, design_ratio: Floats | float, weight: Floats) -> Floats:
        """`_largest_weight_ratio` for rows of unequal weight, times their design weights.

        A row that is rarely drawn because it is light needs no allowance. But labels that missed
        the heavy rows understate the variance, by the mean weight of all rows over their own.
        """
        largest = np.minimum(design_ratio, self._largest_weight_ratio(weight))
        expected = divide(sum_by(self._stratum, self.rows.weight * weight), self.stratum_share, 0)
        observed = self._sum_by_stratum(self._weight_in_stratum * weight[self.labelled])
        ratio: Floats = np.maximum(largest, divide(expected, observed, 1.0))
        return ratio


def _pseudo_row_weight(
    squares_by_unit: Real,
    squares_by_row: Real,
    row_weight: Real,
    unit_weight: Real,
    span: float = 1,
) -> Real:
    """The weight of a pseudo-row: one row's times the design effect, and at most one unit's.

    The design effect is the ratio of the residuals' sums of squares by unit and by row. Each sum
    includes half a unit that errs as a whole, by the full `span`. So five runs that always agree
    count as one task, and rows that are seen to err independently count separately. Always giving
    it a whole unit's weight would make intervals 7% to 16% wider with clusters.

        q    = min(a·max(deff, 1), b)        a = Σ vᵢ²,  b = Σ_u (Σ vᵢ)²
        deff = (Σ_u (Σ vᵢeᵢ)² + b²/2) / (Σ (vᵢeᵢ)² + ab/2)
    """
    prior = PSEUDO_COUNT * span**2
    clustered = squares_by_unit + prior * unit_weight**2
    independent = squares_by_row + prior * unit_weight * row_weight
    design_effect = clustered / np.maximum(independent, 1e-300)
    return np.minimum(row_weight * np.maximum(design_effect, 1.0), unit_weight)


def _small_sample_factor(n_units: float, n_rows: float) -> float:
    """√(m/(m − 1) · (n − 1)/n), for m units and n rows. It is 1 with one row in each unit.

    This is Bessel's correction for clusters, less the part for rows that the pseudo-rows supply.
    """
    if n_units < 1.5:  # With about one unit the correction is infinite, and t is wide enough.
        return 1.0
    return math.sqrt(n_units / (n_units - 1) * (n_rows - 1) / n_rows)
