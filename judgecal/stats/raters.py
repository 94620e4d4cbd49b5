"""How strict each rater is, from a linear model in which raters have random effects.

Two kinds of evidence count: two raters' votes on one item, and their votes on different items of
one group, which are taken to have been shared out at random.
"""

from dataclasses import dataclass

import numpy as np

from judgecal.stats.arrays import Floats, Ints, unique_inverse, mean_by, sum_by
from judgecal.stats.variance import ExternalError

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
