"""The corrected ranking, with each agent's plausible ranks, beside each judge's own order."""

import numpy as np

from judgecal.analysis.auditing.findings import Rank
from judgecal.analysis.estimating.lens import Lens, Pair, Readings, all_pairs
from judgecal.analysis.estimating.scope import Scope
from judgecal.stats import ranks
from judgecal.stats.arrays import Bools, Floats
from judgecal.stats.estimate import jointly
from judgecal.stats.linear import Linear


def ranking(scope: Scope, headline: Readings) -> tuple[Rank, ...]:
    """An agent's best rank is 1 + those shown better; its worst is last, less those shown worse."""
    grades, agents, n = scope.grades, scope.agents, len(scope.agents)
    if n < 2:
        return ()
    pairs = all_pairs(grades, agents)
    corrected = [_gaps(lens, agents, pairs, "corrected") for lens in headline.lenses]
    ahead = np.all([_shown_ahead(scope, gaps) for gaps in corrected], axis=0)
    rating = _ratings(corrected[0], n)
    by_judge = {
        grades.judges[j]: _measured(scope, r.main, pairs) for j, r in scope.readings.items()
    }
    rows = []
    for i, agent in enumerate(agents):
        place = _place(rating, i)
        best, worst = 1 + int(ahead[:, i].sum()), n - int(ahead[i].sum())
        overtaken = {
            judge: tuple(
                grades.agents[agents[k]] for k in np.flatnonzero(ahead[:, i] & (own < own[i]))
            )
            for judge, own in by_judge.items()
        }
        places = {judge: _place(own, i) for judge, own in by_judge.items()}
        # With agents on different tasks, the ratings can stray from the gaps that are shown.
        best, worst = min(best, place or best), max(worst, place or worst)
        rows.append(Rank(grades.agents[agent], place, best, worst, places, overtaken))
    return tuple(sorted(rows, key=lambda row: row.rank or n + 1))


def _gaps(lens: Lens, agents: list[int], pairs: list[Pair], which: str) -> dict[Pair, Linear]:
    """The gaps that are defined, by their agents' positions in the scope."""
    position = {agent: i for i, agent in enumerate(agents)}
    gaps = {(position[a], position[b]): getattr(lens.gap(a, b), which) for a, b in pairs}
    return {pair: gap for pair, gap in gaps.items() if gap.defined}


def _ratings(gaps: dict[Pair, Linear], n: int) -> Floats:
    """The agents' ratings, or NaN for one that is in no gap."""
    rated = np.isin(np.arange(n), list(gaps))
    return np.where(rated, np.round(ranks.ratings(gaps, n), 9), np.nan)


def _measured(scope: Scope, lens: Lens, pairs: list[Pair]) -> Floats:
    return _ratings(_gaps(lens, scope.agents, pairs, "measured"), len(scope.agents))


def _shown_ahead(scope: Scope, gaps: dict[Pair, Linear]) -> Bools:
    n = len(scope.agents)
    if scope.grades.kind == "pairwise":
        return ranks.shown_ahead(gaps, n, scope.confidence)
    ahead, level = np.zeros((n, n), bool), jointly(scope.confidence, len(gaps))
    for (first, second), gap in gaps.items():
        side = gap.interval(level).side
        ahead[second, first], ahead[first, second] = side > 0, side < 0
    return ahead


def _place(rating: Floats, i: int) -> int | None:
    return None if np.isnan(rating[i]) else 1 + int((rating > rating[i]).sum())
