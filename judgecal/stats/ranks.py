"""An order of agents from the gaps between them.

`pairs` has a row for each gap: its baseline and its candidate, numbered from 0 to n − 1. An
`ahead` matrix says whether each row's agent is shown to be better than each column's.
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
MOST_STEPS, LONGEST_STEP = 200, 2.0
RATING_DIGITS = 9


def _table(pairs: Ints, values: Floats, n: int, mirror: int = 1) -> Floats:
    """Each gap's value at [candidate, baseline], and `mirror` times it the other way round."""
    table = np.zeros((n, n))
    table[pairs[:, 1], pairs[:, 0]] = values
    return table + mirror * table.T


def _least_squares(pairs: Ints, weights: Floats, weighted_gaps: Floats, n: int) -> Floats:
    """The ratings that fit gaps of these weights. Each linked set of agents has a mean of zero."""
    links = _table(pairs, weights, n)
    laplacian = np.diag(links.sum(axis=1)) - links
    net_lead = _table(pairs, weighted_gaps, n, mirror=-1).sum(axis=1)
    fitted: Floats = np.linalg.pinv(laplacian, 1e-11, hermitian=True) @ net_lead
    return fitted


def massey_ratings(pairs: Ints, gaps: Floats, n: int) -> Floats:
    """The ratings whose differences fit the gaps best (Massey), for gaps that add up."""
    return _least_squares(pairs, np.ones(len(pairs)), gaps, n)


def bradley_terry_ratings(pairs: Ints, leads: Floats, n: int) -> Floats:
    """Bradley and Terry's (1952) ratings from wins minus losses, with each pair counted once.

    If every pair met, they are in the order of the agents' mean leads.
    """
    won, rating = (1 + LEAD_SHRINKAGE * leads.clip(-1, 1)) / 2, np.zeros(n)
    for _ in range(MOST_STEPS):
        expected = special.expit(rating[pairs[:, 1]] - rating[pairs[:, 0]])
        step = _least_squares(pairs, expected * (1 - expected), won - expected, n)
        longest = np.abs(step[pairs[:, 1]] - step[pairs[:, 0]]).max(initial=0)
        rating += step / max(longest / LONGEST_STEP, 1)
        if longest < 1e-7:
            break
    return rating


def ahead_on_common_opponents(
    pairs: Ints, leads: ContrastSummaries, sources: Sequence[Statistic], n: int, confidence: float
) -> Bools:
    """Which agents are shown to do better than which, against the opponents that both met.

    Two agents that met are among their own opponents, each level with itself. This takes the
    better agent to do at least as well against anyone, and assumes no scale on which leads add up.

    Args:
        pairs: The pairs that met.
        leads: Each candidate's wins minus its losses.
        sources: Each candidate's share of wins, for how the leads move together.
        n: The number of agents.
        confidence: The level at which all the claims hold together.
    """
    if not len(pairs):
        return np.zeros((n, n), bool)
    met = _table(pairs, np.ones(len(pairs)), n) + np.eye(n)

    def total(values: Floats, power: int) -> Floats:
        """Over the leads in each contrast. That of the two over each other enters it doubled."""
        table = _table(pairs, values, n)
        one_side = table @ met
        summed: Floats = one_side + one_side.T + (2**power - 2) * table
        return summed

    influences = [2 * source.influence for source in sources]
    _, own, own_dof, bias = (np.asarray(part) for part in leads.variance)
    guards = own - [influence @ influence for influence in influences]
    sampling = _sampling_variance(pairs, [s.units for s in sources], influences, met > 0)
    error = np.sqrt(np.maximum(sampling + total(guards, 2), 0))

    # Satterthwaite's degrees of freedom, but no more than one lead has: they may share their tasks.
    apart = total(own, 2)
    satterthwaite = divide(apart**2, total(own**2 / own_dof, 4), 1.0)
    dof = np.minimum(satterthwaite, divide(total(own * own_dof, 2), apart, 1.0))

    comparable = met @ met > 0
    t = t_quantile(bonferroni_level(confidence, int(np.triu(comparable, 1).sum())), dof)
    lead = _table(pairs, leads.value, n, mirror=-1) @ met
    ahead: Bools = lead - lead.T > t * error + total(bias, 1) + EPSILON
    return ahead


def _sampling_variance(
    pairs: Ints, units: Sequence[Ints], influences: Sequence[Floats], met: Bools
) -> Floats:
    """The squared influences on each two agents' contrast over their common opponents."""
    n, n_units = len(met), max(int(each[-1]) for each in units) + 1
    leads_of: list[dict[int, tuple[int, int]]] = [{} for _ in range(n)]
    for position, (baseline, candidate) in enumerate(pairs.tolist()):
        leads_of[candidate][baseline], leads_of[baseline][candidate] = (position, 1), (position, -1)

    def influence_on(agent: int, opponents: Sequence[int]) -> Floats:
        chosen = [leads_of[agent][opponent] for opponent in opponents if opponent != agent]
        where = np.concatenate([units[position] for position, _ in chosen])
        terms = np.concatenate([sign * influences[position] for position, sign in chosen])
        return sum_by(where, terms, n_units)

    variance = np.zeros((n, n))
    for opponents, contrasts in _by_common_opponents(met).items():
        agents, sides = np.unique(contrasts, return_inverse=True)
        first, second = sides.reshape(-1, 2).T
        rows = np.array([influence_on(agent, opponents) for agent in agents.tolist()])
        products = rows @ rows.T
        squares = products[first, first] + products[second, second] - 2 * products[first, second]
        variance[agents[first], agents[second]] = squares
    return variance + variance.T


def _by_common_opponents(met: Bools) -> dict[tuple[int, ...], list[tuple[int, int]]]:
    """Every two agents that have an opponent in common. If all pairs met, there is one group."""
    opponents = [frozenset(np.flatnonzero(row).tolist()) for row in met]
    groups = defaultdict(list)
    for second, theirs in enumerate(opponents):
        for first in range(second):
            if common := opponents[first] & theirs:
                groups[common].append((first, second))
    return {tuple(sorted(common)): contrasts for common, contrasts in groups.items()}


def transitive_order(ahead: Bools) -> Bools:
    """With all that follows along chains. Agents that lead each other in a circle get no order."""
    reached = ahead.copy()
    for through in range(len(ahead)):
        reached |= reached[:, [through]] & reached[through]
    return reached & ~reached.T


def point_ranks(rating: Floats, ahead: Bools) -> Floats:
    """Each agent's rank by its rating, but never before an agent that is `chained` ahead of it.

    Equal ratings share a rank, and an agent with no rating gets NaN.
    """
    rating = rating.round(RATING_DIGITS)
    place, waiting = np.full(len(rating), np.nan), ~np.isnan(rating)
    next_place = 1
    while waiting.any():
        free = waiting & ~ahead[waiting].any(axis=0)
        best = free & (rating == rating[free].max())
        place[best], waiting[best] = next_place, False
        next_place += int(best.sum())
    return place
