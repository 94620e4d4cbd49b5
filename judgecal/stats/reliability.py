"""How well several raters agree, and whether a judge does as well as one of them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from judgecal.stats.arrays import Bools, Floats, Ints, mean_by, sum_by, unique_inverse
from judgecal.stats.means import WeightedRows
from judgecal.stats.statistic import Statistic
from judgecal.stats.variance import ExternalError

FALSE_DISCOVERY_RATE = 0.05


def pairs_of_votes(item: Ints) -> Iterator[tuple[Ints, Ints]]:
    """The positions of every two votes on one item, a part at a time. `item` is sorted."""
    first, apart = np.arange(len(item)), 1
    while len(first := first[first + apart < len(item)]):
        first = first[item[first] == item[first + apart]]
        yield first, first + apart
        apart += 1


def krippendorffs_alpha(item: Ints, value: Floats, unit: Ints, *, interval: bool) -> Statistic:
    """Alpha for nominal values, or for values from 0 to 1 on an `interval` scale.

    Args:
        item: What each vote is on. Every item has two votes or more.
        value: Each vote.
        unit: Each vote's independent unit.
    """
    if not np.ptp(value):
        return Statistic.undefined("every label is the same")
    item = unique_inverse(item)[1]
    n_votes = np.bincount(item).astype(float)
    items = WeightedRows(mean_by(item, unit.astype(float)).astype(np.intp), n_votes)
    if interval:
        means, squares = mean_by(item, value), mean_by(item, value**2)
        mean = items.mean(means)
        within, overall = 2 * (squares - means**2), (items.mean(squares) - mean * mean) * 2
    else:
        shares = [sum_by(item, value == each) / n_votes for each in np.unique(value)]
        within = 1 - np.sum(np.square(shares), axis=0)
        overall = 1 - Statistic.mean([m * m for m in map(items.mean, shares)]) * len(shares)
    distances = np.clip(within * n_votes / (n_votes - 1), 0, 1)
    largest = max(float(distances.max()), min(2 * overall.value, 1.0))
    observed = items.mean(distances, (0, largest))
    return 1 - observed / (overall * (len(value) / (len(value) - 1)))


def one_sided_t_pvalue(leads: Floats, unit: Ints, limit: float) -> float:
    """The one-sided t test that a mean lead is less than `limit`, on each unit's own mean."""
    means = mean_by(unique_inverse(unit)[1], leads)
    if len(means) < 2:
        return 1.0
    error = float(means.std(ddof=1)) / math.sqrt(len(means))
    if not error:
        return float(means[0] >= limit)
    return float(special.stdtr(len(means) - 1, (means.mean() - limit) / error))


def benjamini_yekutieli_rejections(p_values: Sequence[float]) -> Bools:
    """Which tests reject, by Benjamini and Yekutieli (2001)."""
    p, ranks = np.array(p_values), np.arange(1, len(p_values) + 1)
    limits = FALSE_DISCOVERY_RATE * ranks / (len(p) * (1 / ranks).sum())
    passing = np.sort(p)[np.sort(p) <= limits]
    rejected: Bools = p <= passing.max(initial=-1)
    return rejected


#
# Two kinds of evidence count: two raters' votes on one item, and their votes on different items of
# one group, which are taken to have been shared out at random.

ANNOTATOR_PRIOR_SD = 0.25
"""How far raters differ, as a share of the range, until their votes show. It weighs as one."""
EM_ITERATIONS = 50


@dataclass(frozen=True, eq=False)
class AnnotatorEffects:
    """The mean and the covariance of the raters' effects, given the votes."""

    mean: Floats
    covariance: Floats

    @classmethod
    def fit(cls, rater: Ints, item: Ints, group: Ints, vote: Floats) -> "AnnotatorEffects":
        """Each argument has an entry for every vote. Raters are numbered from 0."""
        item, n_raters = unique_inverse(item)[1], int(rater.max()) + 1
        share = 1 / np.bincount(item)[item]
        within, within_lead = _contrasts(rater, item, np.ones(len(vote)), vote, n_raters)
        between, between_lead = _contrasts(rater, unique_inverse(group)[1], share, vote, n_raters)
        of_items, of_items_lead = _contrasts(rater, item, share, vote, n_raters)

        item_mean, n_items = mean_by(item, vote), int(item.max()) + 1
        group_mean = mean_by(group, vote)
        noise_within = _padded_variance(vote - item_mean[item], len(vote) - n_items)
        noise_between = _padded_variance(
            (item_mean[item] - group_mean[group]) * share**0.5, n_items
        )
        information = within / noise_within + (between - of_items) / noise_between
        lead = within_lead / noise_within + (between_lead - of_items_lead) / noise_between
        return cls(*_posterior(information, lead))

    def error_in_differences(self, shares: Floats) -> ExternalError:
        """What raters add to differences of two means, given the differences in their shares."""
        variance = np.maximum(((shares @ self.covariance) * shares).sum(axis=1), 0)
        return ExternalError(np.sqrt(variance), np.abs(shares @ self.mean))


def _contrasts(
    rater: Ints, block: Ints, weight: Floats, vote: Floats, n_raters: int
) -> tuple[Floats, Floats]:
    """The normal equations of the raters' effects, once each block's own mean is taken out."""
    from scipy import sparse

    total = sum_by(block, weight)
    counts = sparse.csr_array(
        (weight / np.sqrt(total[block]), (block, rater)), (len(total), n_raters)
    )
    matrix = np.diag(sum_by(rater, weight, n_raters)) - (counts.T @ counts).toarray()
    left = vote - (sum_by(block, weight * vote) / total)[block]
    return matrix, sum_by(rater, weight * left, n_raters)


def _padded_variance(residuals: Floats, dof: int) -> float:
    """With two more splits of a pass and a fail, as a few rare ones understate their variance."""
    return (float(residuals @ residuals) + 1.0) / (dof + 1)


def _posterior(information: Floats, lead: Floats) -> tuple[Floats, Floats]:
    """The variance among raters is fitted by expectation and maximisation."""
    strength, axes = np.linalg.eigh(information)
    strength, lead = np.maximum(strength, 0), axes.T @ lead
    variance = ANNOTATOR_PRIOR_SD**2
    for _ in range(EM_ITERATIONS):
        left = 1 / (strength + 1 / variance)
        expected_squares = float(((left * lead) ** 2 + left).sum())
        variance = (ANNOTATOR_PRIOR_SD**2 + expected_squares) / (len(lead) + 1)
    return axes @ (left * lead), (axes * left) @ axes.T
