"""Statistics of annotators: how well they agree, and how their strictness differs.

It also has the two tests behind the alternative annotator test (Calderon, Reichart and Dror, 2025).
"""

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
ANNOTATOR_PRIOR_SD = 0.25
"""The prior spread of annotators' effects, as a share of the range. It counts as one annotator."""
EM_ITERATIONS = 50


def pairs_of_votes(item: Ints) -> Iterator[tuple[Ints, Ints]]:
    """The positions of every two votes on one item, in batches. `item` must be sorted.

    The first batch has the votes that are adjacent, the next those that are two apart, and so on.
    """
    first, distance = np.arange(len(item)), 1
    while True:
        first = first[first + distance < len(item)]
        if not len(first):
            return
        first = first[item[first] == item[first + distance]]
        yield first, first + distance
        distance += 1


def krippendorffs_alpha(item: Ints, value: Floats, unit: Ints, *, interval: bool) -> Statistic:
    """Krippendorff's (2011) alpha: 1 − observed disagreement / expected disagreement.

    Args:
        item: What each vote is on. Every item has two votes or more.
        value: Each vote.
        unit: Each vote's independent unit.
        interval: Whether votes lie on an interval scale from 0 to 1, rather than being nominal.
    """
    if not np.ptp(value):
        return Statistic.undefined("every label is the same")
    _, item = unique_inverse(item)
    n_votes = np.bincount(item).astype(float)
    unit_of_item = mean_by(item, unit.astype(float)).astype(np.intp)
    items = WeightedRows(unit_of_item, n_votes)

    # The mean distance between two votes drawn with replacement: on one item, and on any.
    if interval:
        means, mean_squares = mean_by(item, value), mean_by(item, value**2)
        grand_mean = items.mean(means)
        within = 2 * (mean_squares - means**2)
        overall = (items.mean(mean_squares) - grand_mean * grand_mean) * 2
    else:
        shares = [sum_by(item, value == category) / n_votes for category in np.unique(value)]
        within = 1 - np.sum(np.square(shares), axis=0)
        squared_shares = [share * share for share in map(items.mean, shares)]
        overall = 1 - Statistic.total(squared_shares)

    # The same without replacement. The high pseudo-row is an item of plausible disagreement.
    distances = np.clip(within * n_votes / (n_votes - 1), 0, 1)
    largest = max(float(distances.max()), min(2 * overall.value, 1.0))
    observed = items.mean(distances, (0, largest))
    expected = overall * (len(value) / (len(value) - 1))
    return 1 - observed / expected


def one_sided_t_pvalue(values: Floats, unit: Ints, limit: float) -> float:
    """The p-value of the t test that the mean is less than `limit`, on each unit's own mean."""
    means = mean_by(unique_inverse(unit)[1], values)
    if len(means) < 2:
        return 1.0
    se = float(means.std(ddof=1)) / math.sqrt(len(means))
    if not se:
        return 1.0 if means[0] >= limit else 0.0
    return float(special.stdtr(len(means) - 1, (means.mean() - limit) / se))


def benjamini_yekutieli_rejections(p_values: Sequence[float]) -> Bools:
    """Which tests reject at `FALSE_DISCOVERY_RATE` (Benjamini and Yekutieli, 2001)."""
    from scipy import stats

    adjusted = np.atleast_1d(stats.false_discovery_control(np.array(p_values), method="by"))
    return adjusted <= FALSE_DISCOVERY_RATE


@dataclass(frozen=True, eq=False)
class AnnotatorEffects:
    """How lenient each annotator is: the posterior of a linear model with random effects.

    Two kinds of evidence count: annotators' votes on the same item, and their votes on different
    items of one group, which are assumed to have been shared out at random.
    """

    mean: Floats
    covariance: Floats

    @classmethod
    def fit(cls, annotator: Ints, item: Ints, group: Ints, vote: Floats) -> "AnnotatorEffects":
        """Fit the model. Each argument has an entry for every vote; annotators count from 0."""
        items, item = unique_inverse(item)
        _, group = unique_inverse(group)
        n_annotators = int(annotator.max()) + 1
        share_of_item = 1 / np.bincount(item)[item]

        def equations(block: Ints, weight: Floats) -> tuple[Floats, Floats]:
            return _normal_equations(annotator, block, weight, vote, n_annotators)

        item_mean, group_mean = mean_by(item, vote)[item], mean_by(group, vote)[group]
        within_variance = _residual_variance(vote - item_mean, len(vote) - len(items))
        between_residuals = (item_mean - group_mean) * share_of_item**0.5
        between_variance = _residual_variance(between_residuals, len(items))

        # What lies between the items of a group is what lies within it, less that within items.
        information, score = (
            in_items / within_variance + (in_groups - in_weighted_items) / between_variance
            for in_items, in_groups, in_weighted_items in zip(
                equations(item, np.ones(len(vote))),
                equations(group, share_of_item),
                equations(item, share_of_item),
                strict=True,
            )
        )
        return cls(*_posterior(information, score))

    def error_in_differences(self, share_differences: Floats) -> ExternalError:
        """The error that annotators add to differences of two means.

        Args:
            share_differences: By difference and annotator, their share of one mean's labels less
                their share of the other's.
        """
        variance = ((share_differences @ self.covariance) * share_differences).sum(axis=1)
        return ExternalError(
            sd=np.sqrt(np.maximum(variance, 0)), bias_bound=np.abs(share_differences @ self.mean)
        )


def _normal_equations(
    annotator: Ints, block: Ints, weight: Floats, vote: Floats, n_annotators: int
) -> tuple[Floats, Floats]:
    """XᵀWX and XᵀWy for the annotators' effects, once each block's own mean is taken out."""
    from scipy import sparse

    block_weight = sum_by(block, weight)
    incidence = sparse.csr_array(
        (weight / np.sqrt(block_weight[block]), (block, annotator)),
        shape=(len(block_weight), n_annotators),
    )
    own_weight = np.diag(sum_by(annotator, weight, n_annotators))
    matrix = own_weight - (incidence.T @ incidence).toarray()
    centred = vote - (sum_by(block, weight * vote) / block_weight)[block]
    return matrix, sum_by(annotator, weight * centred, n_annotators)


def _residual_variance(residuals: Floats, dof: int) -> float:
    """With a pseudo-count of one whole residual, as a few rare disagreements understate it."""
    return (float(residuals @ residuals) + 1.0) / (dof + 1)


def _posterior(information: Floats, score: Floats) -> tuple[Floats, Floats]:
    """The effects' posterior mean and covariance, with their variance fitted by EM.

    In the eigenvectors of the information matrix, the effects are independent.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(information)
    eigenvalues, score = np.maximum(eigenvalues, 0), eigenvectors.T @ score
    effect_variance = ANNOTATOR_PRIOR_SD**2
    for _ in range(EM_ITERATIONS):
        posterior_variance = 1 / (eigenvalues + 1 / effect_variance)
        posterior_mean = posterior_variance * score
        expected_squares = float((posterior_mean**2 + posterior_variance).sum())
        effect_variance = (ANNOTATOR_PRIOR_SD**2 + expected_squares) / (len(score) + 1)
    return eigenvectors @ posterior_mean, (eigenvectors * posterior_variance) @ eigenvectors.T
