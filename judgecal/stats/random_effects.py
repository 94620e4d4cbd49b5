"""Posterior draws of several groups' true values, under the normal random-effects model.

    estimate_g ~ N(θ_g, se_g²)        θ_g ~ N(μ, τ²)

μ has a flat prior and τ a log-uniform one, and both are integrated out (Gelman and others, 2013,
Bayesian Data Analysis, section 5.4). Without this pooling, the noise in many estimates would make
it seem certain that one of the groups is extreme. With one group, θ ~ N(estimate, se²).

One group may be an outlier with a wider prior (Box and Tiao, 1968), so the others cannot hide it.
"""

from collections.abc import Sequence

import numpy as np

from judgecal.stats.arrays import Floats, sum_by
from judgecal.stats.statistic import NEGLIGIBLE_SE, NO_UNITS, Statistic

BETWEEN_GROUP_SDS = np.geomspace(0.002, 0.3, 20)
"""The values of τ, on a scale of 0 to 1: from a fifth of a point to 30 points."""
OUTLIER_ODDS, OUTLIER_SD = 0.25, 0.1
"""The prior odds that some group is an outlier, and the standard deviation that this adds."""


def posterior_draws(estimate: Floats, se: Floats, normals: Floats) -> Floats:
    """Draws of θ, with a row for each draw and a column for each group.

    Args:
        estimate: Each group's estimate.
        se: Its standard error.
        normals: Standard normal draws, with a column for μ and then one for each group. Quantities
            with correlated errors can be drawn together by passing correlated normals.
    """
    variance = np.maximum(se, NEGLIGIBLE_SE) ** 2
    # A hypothesis is a value of τ, with no outlier or with one. Each is a row of `precision`.
    n = len(estimate)
    is_outlier = np.tile(np.eye(n + 1, n), (len(BETWEEN_GROUP_SDS), 1))
    tau = BETWEEN_GROUP_SDS.repeat(n + 1)[:, np.newaxis]
    precision = 1 / (variance + tau**2 + is_outlier * OUTLIER_SD**2)
    mean_precision = precision.sum(axis=1)
    mean = precision @ estimate / mean_precision
    misfit = precision * (estimate - mean[:, np.newaxis]) ** 2
    log_posterior = ((np.log(precision) - misfit).sum(axis=1) - np.log(mean_precision)) / 2
    log_posterior += is_outlier.sum(axis=1) * np.log(OUTLIER_ODDS / n)
    cumulative = np.exp(log_posterior - log_posterior.max()).cumsum()

    # Given a hypothesis, θ is a linear function of the two normals.
    shrinkage = variance * precision
    centre = estimate + shrinkage * (mean[:, np.newaxis] - estimate)
    sd_from_mean = shrinkage / np.sqrt(mean_precision)[:, np.newaxis]
    own_sd = np.sqrt(np.maximum(1 - shrinkage, 0) * variance)

    quantiles = (np.arange(len(normals)) + 0.5) / len(normals)
    drawn = np.searchsorted(cumulative / cumulative[-1], quantiles)
    # Each group's draws lie together in memory, so that extremes over a few groups are quick.
    draws: Floats = centre.T.take(drawn, axis=1)
    draws += sd_from_mean.T.take(drawn, axis=1) * normals[:, 0]
    draws += own_sd.T.take(drawn, axis=1) * normals[:, 1:].T
    return draws.T


def error_correlations(statistics: Sequence[Statistic]) -> Floats:
    """The correlations of some statistics' errors, from the labelled units and pseudo-counts."""
    sources = list(dict.fromkeys(source for each in statistics for source in each.extra_terms))
    labelled = [each.units for each in sources if each.units is not None]
    units = np.flatnonzero(np.bincount(np.concatenate([NO_UNITS, *labelled])))

    def error_terms(statistic: Statistic) -> Floats:
        terms = [sum_by(statistic.units, statistic.influence, units.max(initial=0) + 1)[units]]
        for source in sources:
            n = source.n_pseudo_terms
            terms.append(statistic.extra_terms.get(source, np.zeros(n))[:n])
        return np.concatenate(terms)

    errors = np.array([error_terms(each) for each in statistics])
    errors /= np.maximum(np.linalg.norm(errors, axis=1, keepdims=True), NEGLIGIBLE_SE)
    correlations: Floats = errors @ errors.T
    np.fill_diagonal(correlations, 1.0)
    return correlations
