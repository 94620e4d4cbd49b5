"""The balance test: are the labelled items like the others, as they are in a random sample?

The null hypothesis is that labels fell at random within each stratum, which is usually an agent or
a pair of agents. Strata may be labelled at different rates, and whole tasks or clusters may have
been drawn together. `BalanceTest.p_value` tests one variable, and the caller corrects for the
number of variables.
"""

from collections.abc import Iterator

import numpy as np
import scipy

from judgecal.data.items import Items
from judgecal.io.table import CodedColumn
from judgecal.stats.arrays import (
    Bools,
    Floats,
    Ints,
    cross_groups,
    divide,
    mean_by,
    sum_by,
    unique_inverse,
)

CENSUS_SHARE = 0.9
"""With this share of the items labelled, how they were chosen can do little harm."""
MAX_TESTED_ITEMS, MIN_TESTED_PER_STRATUM = 5000, 250
"""Beyond these numbers of labelled items, or of unlabelled ones, a random subsample is tested."""
MAX_TESTED_CATEGORIES = 8
"""Only the least balanced categories get a score test. The correction counts all of them."""

Values = Floats | CodedColumn
"""A variable on some items: ordered values with NaN for unknown, or else categories."""


class BalanceTest:
    """Compares the `drawn` items with the other `eligible` ones of their stratum.

    Attributes:
        items: The items that are compared. A stratum with no label, or nearly all, has none here.
    """

    def __init__(self, items: Items, drawn: Bools, eligible: Bools, stratum: Ints) -> None:
        self.items = _tested_items(drawn, eligible, unique_inverse(stratum)[1])
        self._drawn = drawn[self.items]
        strata, self._stratum = unique_inverse(stratum[self.items])
        self._n_strata = len(strata)
        task, cluster = items.task.codes[self.items], items.cluster[self.items]
        self._cell = _crossed(self._stratum, cluster)

        self._residual, self._spread = self._label_residuals(np.ones(len(self.items), bool))
        runs = _crossed(self._stratum, task)
        nestings = [(self._stratum, [self._cell, runs])]
        if self._n_strata > 1:  # All strata together show an imbalance that is slight in each.
            units = [unique_inverse(cluster)[1], unique_inverse(task)[1], runs]
            nestings.append((np.zeros_like(self._stratum), units))
        self._variances = [
            _NestedVariance(group, units, self._residual, self._spread) for group, units in nestings
        ]

    def p_value(self, values: Values) -> float | None:
        """The p-value for a variable on `items`, or `None` if it is constant.

        An ordered variable is tested for a trend in its ranks, for labels that favour its middle
        or its ends, and for an end that has no label. Categories are tested one at a time, and in
        their sorted order too, as they may be dates. Bonferroni's correction combines the tests.
        """
        if isinstance(values, CodedColumn):
            return self._category_p_value(values.codes)
        known = ~np.isnan(values)
        distinct, code, counts = np.unique(values[known], return_inverse=True, return_counts=True)
        if len(distinct) < 2:
            return None
        rank = np.full(len(values), np.nan)
        rank[known] = (counts.cumsum() - counts / 2)[code]
        p_values = [self.score_test(rank)]
        if len(distinct) > 2:
            from_middle = np.abs(rank - mean_by(self._stratum, rank)[self._stratum])
            p_values += [self.score_test(from_middle), *map(self._unlabelled_end, (rank, -rank))]
        return bonferroni(p_values)

    def _category_p_value(self, codes: Ints) -> float | None:
        categories, code = unique_inverse(codes)
        in_order = self.p_value(code.astype(float))
        if in_order is None or len(categories) == 2:
            return in_order
        excess = sum_by(code, self._residual) ** 2 / sum_by(code, self._spread**2)
        least_balanced = np.argsort(-excess, kind="stable")[:MAX_TESTED_CATEGORIES]
        smallest = min(self.score_test((code == each).astype(float)) for each in least_balanced)
        return bonferroni([smallest * len(categories), in_order])

    def score_test(self, values: Floats) -> float:
        """The p-value for equal means, in each stratum and in all together. NaN is ignored.

        With d a value's deviation from its stratum's mean, I the indicator of a label and p the
        stratum's rate of labels, z = Σ I·d / √V. V is the larger of the sandwich variance, from
        (I − p)·d, and the variance under the null hypothesis, from √(p(1 − p))·d. The first alone
        is too small when a rare value has no label, and the second when it has a few.
        """
        known = ~np.isnan(values)
        residual, spread = self._residual, self._spread
        if not known.all():
            residual, spread = self._label_residuals(known)
        deviation = np.where(known, values - mean_by(self._stratum, values)[self._stratum], 0)
        deviation = deviation.round(9)  # So that equal values give exactly zero.
        terms, null_terms = residual * deviation, spread * deviation

        p_values = []
        for variance in self._variances:
            largest = np.maximum(variance.of_sum(terms), variance.of_sum(null_terms)).clip(0)
            z = divide(np.abs(sum_by(variance.group, terms)), np.sqrt(largest), 0)
            p_values.append(bonferroni(2 * scipy.special.ndtr(-z)))
        return bonferroni(p_values)

    def _label_residuals(self, known: Bools) -> tuple[Floats, Floats]:
        """I − p and √(p(1 − p)), where p is the stratum's rate of labels on the `known` items."""
        rate = mean_by(self._stratum, np.where(known, self._drawn, np.nan))[self._stratum]
        rate = np.where(known, rate, 0)
        return self._drawn - rate, np.sqrt(rate * (1 - rate))

    def _unlabelled_end(self, values: Floats) -> float:
        """The chance that a random draw misses all the clusters above the highest labelled value.

        It is hypergeometric. Small clusters are easily missed, so they count by their items.
        """
        stratum, cell = self._stratum, self._cell
        highest = np.full(self._n_strata, -np.inf)
        np.fmax.at(highest, stratum[self._drawn], values[self._drawn])
        cell_stratum = np.zeros(cell.max() + 1, np.intp)
        cell_stratum[cell] = stratum
        is_above = sum_by(cell, ~(values > highest[stratum])) == 0

        n_cells = np.bincount(cell_stratum).astype(float)
        n_drawn = sum_by(cell_stratum, sum_by(cell, self._drawn) > 0)
        item_share = mean_by(stratum, is_above[cell].astype(float))
        n_above = np.minimum(sum_by(cell_stratum, is_above), item_share * n_cells)
        log_p = _log_falling_factorial(n_cells - n_above, n_drawn)
        log_p -= _log_falling_factorial(n_cells, n_drawn)
        return bonferroni(np.exp(log_p))


def bonferroni(p_values: Floats | list[float]) -> float:
    """The p-value for the hypothesis that all of several null hypotheses hold."""
    return min(float(np.min(p_values)) * len(p_values), 1.0) if len(p_values) else 1.0


class _NestedVariance:
    """The variance of a sum over items that may have been drawn together, by group.

    Two items may share a cluster, a task, or a task and an agent. The products of such pairs count
    in proportion to the intraclass correlation of being labelled at that level. That gives the
    cluster-robust variance if whole clusters were drawn, and the usual one if single items were.
    """

    def __init__(self, group: Ints, units: list[Ints], residual: Floats, spread: Floats) -> None:
        """`units` has each item's unit at each level, from the largest units to the smallest."""
        self.group = group
        self._units = [unit for unit in units if unit.max(initial=-1) + 1 < len(unit)]
        self._unit_groups = [np.zeros(unit.max() + 1, np.intp) for unit in self._units]
        for unit, unit_group in zip(self._units, self._unit_groups, strict=True):
            unit_group[unit] = group
        observed, largest = (self._products(each).sum(axis=1) for each in (residual, spread))
        self._correlation = divide(observed, largest.round(9), 0).clip(0, 1)

    def of_sum(self, terms: Floats) -> Floats:
        """The variance of each group's sum of these terms."""
        variance: Floats = self._correlation @ self._products(terms)
        return variance

    def _products(self, terms: Floats) -> Floats:
        """By level and group, Σ tᵢ·tⱼ over pairs that share no smaller unit. Squares come last."""
        sums = np.array(list(self._squared_sums(terms)))
        sums[:-1] -= sums[1:]
        return sums

    def _squared_sums(self, terms: Floats) -> Iterator[Floats]:
        for unit, unit_group in zip(self._units, self._unit_groups, strict=True):
            yield sum_by(unit_group, sum_by(unit, terms) ** 2)
        yield sum_by(self.group, terms**2)


def _tested_items(drawn: Bools, eligible: Bools, stratum: Ints) -> Ints:
    """The eligible items of the partly labelled strata, thinned at random if they are many."""
    n_drawn, n_eligible = sum_by(stratum, drawn & eligible), sum_by(stratum, eligible)
    is_tested = (n_drawn > 0) & (n_drawn < CENSUS_SHARE * n_eligible)
    limit = max(MAX_TESTED_ITEMS / max(int(is_tested.sum()), 1), MIN_TESTED_PER_STRATUM)
    items = np.flatnonzero(eligible & is_tested[stratum])
    side = stratum[items] * 2 + drawn[items]
    is_kept = np.random.default_rng(0).random(len(items)) * np.bincount(side)[side] < limit
    kept: Ints = items[is_kept]
    return kept


def _crossed(first: Ints, second: Ints) -> Ints:
    """A code from 0 for each combination of two codes."""
    return unique_inverse(cross_groups(first, second))[1]


def _log_falling_factorial(n: Floats, k: Floats) -> Floats:
    """The logarithm of n! / (n − k)!."""
    logarithm: Floats = scipy.special.gammaln(n + 1) - scipy.special.gammaln(n - k + 1)
    return logarithm
