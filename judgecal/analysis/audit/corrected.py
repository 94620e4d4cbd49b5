"""The corrected ranking, with each agent's plausible ranks, beside each judge's own order."""

from collections.abc import Callable
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from judgecal.estimation.combined import CombinedEstimator
from judgecal.estimation.domain import Domain
from judgecal.estimation.estimator import (
    CORRECTED,
    MEASURED,
    Estimator,
    GapQuantity,
    JoinedEstimator,
    Pair,
)
from judgecal.estimation.study import Study
from judgecal.results.audit import LabelEfficiency
from judgecal.results.findings import AgentRank
from judgecal.stats import ranks
from judgecal.stats.arrays import Bools, Floats, Ints, sum_by, unique_inverse
from judgecal.stats.contrasts import ContrastSummaries
from judgecal.stats.intervals import bonferroni_level
from judgecal.stats.statistic import Statistic

# merged from analysis.auditing.ranking: The corrected ranking, with each agent's plausible ranks, beside each judge's own order.


class _RankingBasis(NamedTuple):
    """Whose figures to rank by: as gaps, and as a share of wins in one pair's comparisons."""

    gaps: GapQuantity
    wins: Callable[[Domain], Statistic]


PEOPLE = _RankingBasis(CORRECTED, attrgetter("corrected"))
JUDGE = _RankingBasis(MEASURED, attrgetter("measured"))


def ranking(study: Study, headline: JoinedEstimator) -> tuple[AgentRank, ...]:
    """An agent's best rank is 1 + those shown better; its worst is last, less those shown worse."""
    names, n = [study.data.agents[agent] for agent in study.agents], len(study.agents)
    if n < 2 or study.label_outcome.no_mean_reason:
        return ()
    field = _PairwiseRanker(study)
    ahead = np.all([field.shown_ahead(each, PEOPLE) for each in headline.by_design], axis=0)
    corrected = ranks.point_ranks(field.ratings(headline.main, PEOPLE), ahead)
    by_judge = {
        study.data.judges[judge]: field.judges_places(estimator.main)
        for judge, estimator in study.by_judge.items()
    }
    rows = []
    for i, name in enumerate(names):
        best, worst = 1 + int(ahead[:, i].sum()), n - int(ahead[i].sum())
        overtaken = {
            judge: tuple(names[k] for k in np.flatnonzero(ahead[:, i] & (own > own[i])))
            for judge, own in by_judge.items()
        }
        places = {judge: _whole(own[i]) for judge, own in by_judge.items()}
        rows.append(AgentRank(name, _whole(corrected[i]), best, worst, places, overtaken))
    return tuple(sorted(rows, key=lambda row: row.rank or n + 1))


class _PairwiseRanker:
    """Every pair of the study's agents, also as their positions among those agents."""

    def __init__(self, study: Study) -> None:
        self._n, self._confidence = len(study.agents), study.confidence
        self._paired = study.data.items.pairwise
        self._pairs: list[Pair] = study.data.items.pairs_among(study.agents)
        self._positions: Ints = np.searchsorted(study.agents, self._pairs).reshape(-1, 2)

    def _known(self, estimator: Estimator, view: _RankingBasis) -> tuple[Ints, ContrastSummaries]:
        """Which of the pairs have a gap, and those gaps."""
        [gaps] = estimator.gap_summaries(self._pairs, view.gaps)
        known = np.flatnonzero(~np.isnan(gaps.value))
        return known, ContrastSummaries.concatenate([gaps], known)

    def ratings(self, estimator: Estimator, view: _RankingBasis) -> Floats:
        """The agents' ratings, or NaN for one that is in no gap."""
        known, gaps = self._known(estimator, view)
        fit = ranks.bradley_terry_ratings if self._paired else ranks.massey_ratings
        rated = np.isin(np.arange(self._n), self._positions[known])
        return np.where(rated, fit(self._positions[known], gaps.value, self._n), np.nan)

    def shown_ahead(self, estimator: Estimator, view: _RankingBasis) -> Bools:
        """Whether each row's agent is shown to be better than each column's."""
        known, gaps = self._known(estimator, view)
        positions = self._positions[known]
        if self._paired:
            wins = [view.wins(estimator.pair(*self._pairs[i]).domains[0]) for i in known]
            ahead = ranks.ahead_on_common_opponents(
                positions, gaps, wins, self._n, self._confidence
            )
        else:
            side = gaps.signs(bonferroni_level(self._confidence, len(known)))
            ahead, (baseline, candidate) = np.zeros((self._n, self._n), bool), positions.T
            ahead[candidate, baseline], ahead[baseline, candidate] = side > 0, side < 0
        return ranks.transitive_order(ahead)

    def judges_places(self, estimator: Estimator) -> Floats:
        """A judge's own order, made from its figures as the corrected order is from people's."""
        known, _ = self._known(estimator, JUDGE)
        if self._paired and len(known) == self._n * (self._n - 1) // 2:
            # If every pair met, the ratings already follow all that could be shown.
            ahead = np.zeros((self._n, self._n), bool)
        else:
            ahead = self.shown_ahead(estimator, JUDGE)
        return ranks.point_ranks(self.ratings(estimator, JUDGE), ahead)


def _whole(place: float) -> int | None:
    return None if np.isnan(place) else int(place)


# merged from analysis.auditing.precision: What labels buy: how much of a gap's variance the judges leave for them to settle.

MAX_PRECISION_PAIRS = 50
MIN_PRECISION_LABELS = 10


def label_efficiency(study: Study, headline: CombinedEstimator) -> LabelEfficiency | None:
    """It needs labels whose chances are known. For categories it is the hardest class's."""
    if not study.sampling.probabilities_known:
        return None
    estimators = headline.classes.values() or [headline.estimator]
    found = filter(None, (_precision(study, each.main) for each in estimators))
    return max(found, key=lambda precision: precision.residual_variance, default=None)


def _precision(study: Study, estimator: Estimator) -> LabelEfficiency | None:
    """The mean over gaps, or the figure for a single agent."""
    some_pairs = study.pairs[:: len(study.pairs) // MAX_PRECISION_PAIRS + 1]
    groups = [estimator.pair(*pair).compared for pair in some_pairs]
    groups = groups or [(estimator.domain(study.agents[0]),)]
    groups = [group for group in groups if all(d.n_labelled >= MIN_PRECISION_LABELS for d in group)]
    if not groups:
        return None
    unit_variance = study.label_outcome.gap_span**2
    alone, left = unit_variance * np.mean([_variances(group) for group in groups], axis=0)
    if alone < 1e-12:
        return None
    n = float(np.mean([domain.n_labelled for group in groups for domain in group]))
    outputs = float(np.mean([len(domain.items) for group in groups for domain in group]))
    unseen_errors = unit_variance / n
    with_judges = (left + unseen_errors) / n + max(alone - left, 0) / outputs
    worth = min(max((alone + unseen_errors) / with_judges, n), outputs)
    saved = round((worth / n - 1) * len(study.labelled_items))
    return LabelEfficiency(round(n), round(outputs), float(alone), float(left), saved)


def _variances(domains: tuple[Domain, ...]) -> tuple[float, float]:
    """n times the variance of the labels' own gap, and of the gap in what the judges miss."""
    units = [d.data.items.cluster[d.items[d.labelled]] for d in domains]
    unit = unique_inverse(np.concatenate(units))[1]
    n = float(np.mean([domain.n_labelled for domain in domains]))

    def variance(values: list[Floats]) -> float:
        terms = []
        for sign, domain, own in zip((1, -1), domains, values, strict=False):
            weight = (
                domain.rows.weight[domain.labelled] * domain.subset.design_weight[domain.labelled]
            )
            terms.append(sign * (own - np.average(own, weights=weight)) * weight / weight.sum())
        return n * float(np.square(sum_by(unit, np.concatenate(terms))).sum())

    alone = variance([domain.label[domain.labelled] for domain in domains])
    left = variance([domain.residuals for domain in domains])
    return alone * n / (n - 1), left * n / (n - 2)
