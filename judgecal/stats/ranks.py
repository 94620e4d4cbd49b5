"""Ratings and ranks of agents, from the gaps between them.

Agents are numbered from 0 to n − 1. `pairs` has a row for each gap: its baseline and its candidate.
An `ahead` matrix says whether each row's agent is shown to be better than each column's.
In pairwise comparisons, a *lead* is the candidate's share of wins minus its share of losses.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy import special

from judgecal.stats.arrays import Bools, Floats, Ints, divide, sum_by
from judgecal.stats.contrasts import ContrastSummaries
from judgecal.stats.intervals import EPSILON, bonferroni_level, t_quantile
from judgecal.stats.statistic import Statistic

LEAD_SHRINKAGE = 0.99
"""Leads are multiplied by this in the fit, so that a pair won every time has finite odds."""
MAX_NEWTON_STEPS = 200
MAX_STEP_SIZE = 2.0
"""In log odds. A longer Newton step can overshoot."""
RATING_DIGITS = 9
"""Ratings that agree to this many decimals are tied."""


def massey_ratings(pairs: Ints, gaps: Floats, n: int) -> Floats:
    """The ratings whose differences fit the gaps best by least squares (Massey, 1997)."""
    return _least_squares_ratings(pairs, np.ones(len(pairs)), gaps, n)


def bradley_terry_ratings(pairs: Ints, leads: Floats, n: int) -> Floats:
    """Bradley and Terry's (1952) ratings in log odds, with each pair counted once.

    If every pair met, they are in the order of the agents' mean leads.
    """
    baseline, candidate = pairs.T
    share_won = (1 + LEAD_SHRINKAGE * leads.clip(-1, 1)) / 2
    rating = np.zeros(n)
    for _ in range(MAX_NEWTON_STEPS):
        expected = special.expit(rating[candidate] - rating[baseline])
        step = _least_squares_ratings(pairs, expected * (1 - expected), share_won - expected, n)
        step_size = np.abs(step[candidate] - step[baseline]).max(initial=0)
        rating += step / max(step_size / MAX_STEP_SIZE, 1)
        if step_size < 1e-7:
            break
    return rating


def _least_squares_ratings(pairs: Ints, weights: Floats, weighted_gaps: Floats, n: int) -> Floats:
    """Weighted least squares. Each connected set of agents has a mean rating of zero."""
    adjacency = _pair_matrix(pairs, weights, n)
    laplacian = np.diag(adjacency.sum(axis=1)) - adjacency
    net_gap = _pair_matrix(pairs, weighted_gaps, n, mirror=-1).sum(axis=1)
    ratings: Floats = np.linalg.pinv(laplacian, 1e-11, hermitian=True) @ net_gap
    return ratings


def _pair_matrix(pairs: Ints, values: Floats, n: int, mirror: int = 1) -> Floats:
    """Each pair's value at [candidate, baseline], and `mirror` times it at the transpose."""
    matrix = np.zeros((n, n))
    matrix[pairs[:, 1], pairs[:, 0]] = values
    return matrix + mirror * matrix.T


def ahead_on_common_opponents(
    pairs: Ints, leads: ContrastSummaries, wins: Sequence[Statistic], n: int, confidence: float
) -> Bools:
    """Which agents are shown to do better than which, against the opponents that both met.

    The contrast of two agents is the difference of their summed leads over those opponents. Two
    agents that met count among their own opponents, each with no lead over itself. This assumes
    that the better agent does at least as well against anyone, but no scale on which leads add up.

    Args:
        pairs: The pairs that met.
        leads: Each candidate's lead.
        wins: Each candidate's share of wins, whose influences give the leads' correlations.
        n: The number of agents.
        confidence: The level at which all the claims hold together.
    """
    if not len(pairs):
        return np.zeros((n, n), bool)
    met = _pair_matrix(pairs, np.ones(len(pairs)), n) + np.eye(n)

    def sum_over_leads(values: Floats, power: int) -> Floats:
        """For each contrast, Σ |coefficient|^power × value, over the leads in it.

        The two agents' lead over each other has the coefficient 2, and every other lead ±1.
        """
        matrix = _pair_matrix(pairs, values, n)
        one_side = matrix @ met
        total: Floats = one_side + one_side.T + (2**power - 2) * matrix
        return total

    _, variance, dof, bias_bound = (np.asarray(field) for field in leads.variance)
    influences = [2 * share.influence for share in wins]
    pseudo_variance = variance - [influence @ influence for influence in influences]
    observed = _observed_variances(pairs, [share.units for share in wins], influences, met > 0)
    se = np.sqrt(np.maximum(observed + sum_over_leads(pseudo_variance, 2), 0))

    # Satterthwaite's degrees of freedom, capped at the leads' mean, as they may share their tasks.
    if_independent = sum_over_leads(variance, 2)
    satterthwaite = divide(if_independent**2, sum_over_leads(variance**2 / dof, 4), 1.0)
    mean_dof = divide(sum_over_leads(variance * dof, 2), if_independent, 1.0)

    n_contrasts = int(np.triu(met @ met > 0, 1).sum())
    t = t_quantile(bonferroni_level(confidence, n_contrasts), np.minimum(satterthwaite, mean_dof))
    summed_lead = _pair_matrix(pairs, leads.value, n, mirror=-1) @ met
    ahead: Bools = summed_lead - summed_lead.T > t * se + sum_over_leads(bias_bound, 1) + EPSILON
    return ahead


def _observed_variances(
    pairs: Ints, units: Sequence[Ints], influences: Sequence[Floats], met: Bools
) -> Floats:
    """For every two agents, the sum of the units' squared influences on their contrast."""
    n, n_units = len(met), max(int(each[-1]) for each in units) + 1
    position_and_sign: dict[tuple[int, int], tuple[int, int]] = {}
    for position, (baseline, candidate) in enumerate(pairs.tolist()):
        position_and_sign[candidate, baseline] = position, 1
        position_and_sign[baseline, candidate] = position, -1

    def influence_on_summed_lead(agent: int, opponents: Sequence[int]) -> Floats:
        leads = [position_and_sign[agent, opponent] for opponent in opponents if opponent != agent]
        unit = np.concatenate([units[position] for position, _ in leads])
        terms = np.concatenate([sign * influences[position] for position, sign in leads])
        return sum_by(unit, terms, n_units)

    variance = np.zeros((n, n))
    for opponents, contrasts in _group_by_common_opponents(met).items():
        agents, sides = np.unique(contrasts, return_inverse=True)
        first, second = sides.reshape(-1, 2).T
        rows = np.array([influence_on_summed_lead(agent, opponents) for agent in agents.tolist()])
        products = rows @ rows.T
        squares = products[first, first] + products[second, second] - 2 * products[first, second]
        variance[agents[first], agents[second]] = squares
    return variance + variance.T


def _group_by_common_opponents(met: Bools) -> dict[tuple[int, ...], list[tuple[int, int]]]:
    """Every two agents that have an opponent in common. If all pairs met, there is one group."""
    opponents = [frozenset(np.flatnonzero(row).tolist()) for row in met]
    groups = defaultdict(list)
    for second in range(len(met)):
        for first in range(second):
            if common := opponents[first] & opponents[second]:
                groups[common].append((first, second))
    return {tuple(sorted(common)): contrasts for common, contrasts in groups.items()}


def transitive_order(ahead: Bools) -> Bools:
    """The transitive closure of `ahead` (Warshall, 1962). Agents in a cycle get no order."""
    reaches = ahead.copy()
    for via in range(len(ahead)):
        reaches |= reaches[:, [via]] & reaches[via]
    return reaches & ~reaches.T


def point_ranks(rating: Floats, ahead: Bools) -> Floats:
    """Each agent's rank by its rating, but never before an agent that is shown to be better.

    `ahead` must be a `transitive_order`. Equal ratings share a rank, and a NaN rating gets NaN.
    """
    rating = rating.round(RATING_DIGITS)
    rank = np.full(len(rating), np.nan)
    unranked = ~np.isnan(rating)
    next_rank = 1
    while unranked.any():
        eligible = unranked & ~ahead[unranked].any(axis=0)
        best = eligible & (rating == rating[eligible].max())
        rank[best] = next_rank
        unranked[best] = False
        next_rank += int(best.sum())
    return rank
