"""An audit's headline: corrected rates, gaps and ranks, and how many labels the judges saved.

These figures describe the agents, not a judge, so they come from the `CombinedEstimator` of all
the judges.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from judgecal.analysis.audit.annotators import AnnotatorPanel
from judgecal.data.items import Items
from judgecal.estimation.combined import CombinedEstimator
from judgecal.estimation.domain import Domain
from judgecal.estimation.estimator import CORRECTED, MEASURED, Estimator, GapQuantity
from judgecal.estimation.study import Study
from judgecal.results.audit import AgentEstimate, ClassEstimate, GapEstimate, LabelEfficiency
from judgecal.results.findings import AgentRank
from judgecal.stats import ranks
from judgecal.stats.arrays import Bools, Floats, Ints, sum_by, unique_inverse
from judgecal.stats.contrasts import ContrastSummaries
from judgecal.stats.intervals import bonferroni_level
from judgecal.stats.statistic import Statistic

MAX_EFFICIENCY_PAIRS = 50
"""The labels saved are a rough guide, so an evenly spaced subset of the pairs is enough."""
MIN_EFFICIENCY_LABELS = 10
"""With fewer labels for an agent, its residual variance is too uncertain to plan with."""


def corrected_agents(
    study: Study, combined: CombinedEstimator, panel: AnnotatorPanel
) -> tuple[AgentEstimate, ...]:
    """Each agent's corrected rate or mean or, for categories, its share of each class."""
    records = []
    for agent in study.agents:
        domain = combined.estimator.domain(agent)
        classes = tuple(
            ClassEstimate(name, estimator.corrected_rate(agent, study.confidence))
            for name, estimator in combined.classes.items()
        )
        records.append(
            AgentEstimate(
                agent=domain.name,
                n_outputs=len(domain.items),
                n_labelled=domain.n_labelled,
                corrected=combined.estimator.corrected_rate(agent, study.confidence),
                people_agreement=panel.agreement(domain.items[domain.labelled]),
                classes=classes,
                file_order=_first_mention(study.data.items, agent),
            )
        )
    return tuple(records)


def _first_mention(items: Items, agent: int) -> int:
    """Where the table first names an agent, counting a pair's row as two places."""
    places = []
    for position, side in enumerate(items.sides):
        rows = items.row[side.codes == agent]
        is_second = items.swapped[rows] != bool(position) if items.pairwise else 0
        places.append(len(items.sides) * rows + is_second)
    return int(np.concatenate(places).min())


def corrected_gaps(
    study: Study, combined: CombinedEstimator, panel: AnnotatorPanel
) -> tuple[GapEstimate, ...]:
    """Each pair's corrected gap or, for categories, its gap in the share of each class."""
    names, items = study.data.agents, study.data.items
    gaps = combined.estimator.corrected_gaps(study.pairs, study.confidence)
    by_class = {
        name: estimator.corrected_gaps(study.pairs, study.confidence)
        for name, estimator in combined.classes.items()
    }
    records = []
    for i, (baseline, candidate) in enumerate(study.pairs):
        agreement = panel.agreement(items.for_pair(baseline, candidate)) if items.pairwise else None
        classes = tuple(ClassEstimate(name, class_gaps[i]) for name, class_gaps in by_class.items())
        records.append(GapEstimate(names[baseline], names[candidate], gaps[i], agreement, classes))
    return tuple(records)


# Ranks


def corrected_ranking(study: Study, estimator: Estimator) -> tuple[AgentRank, ...]:
    """The agents from best to worst, each with its plausible ranks and its rank by each judge.

    An agent's best rank is 1 plus the number of agents shown to be better, and its worst is last
    minus the number shown to be worse. The tests are simultaneous, so all the ranges hold together.
    """
    names, n = [study.data.agents[agent] for agent in study.agents], len(study.agents)
    if n < 2 or study.label_outcome.no_mean_reason:
        return ()
    ranker = _PairwiseRanker(study)
    ahead = np.all([ranker.shown_ahead(each, BY_LABELS) for each in estimator.by_design], axis=0)
    corrected = ranks.point_ranks(ranker.ratings(estimator, BY_LABELS), ahead)
    by_judge = {study.data.judges[j]: ranker.judge_ranks(study.by_judge[j]) for j in study.judges}

    records = []
    for i, name in enumerate(names):
        is_better = ahead[:, i]
        records.append(
            AgentRank(
                agent=name,
                rank=_rank_or_none(corrected[i]),
                best=1 + int(is_better.sum()),
                worst=n - int(ahead[i].sum()),
                judge_ranks={judge: _rank_or_none(rank[i]) for judge, rank in by_judge.items()},
                reversed={
                    judge: tuple(names[k] for k in np.flatnonzero(is_better & (rank > rank[i])))
                    for judge, rank in by_judge.items()
                },
            )
        )
    return tuple(sorted(records, key=lambda record: record.rank or n + 1))


def _rank_or_none(rank: float) -> int | None:
    return None if np.isnan(rank) else int(rank)


class _RankingBasis(NamedTuple):
    """What to rank by: the gaps and, for verdicts on pairs, the share of a pair's wins."""

    gaps: GapQuantity
    win_share: Callable[[Domain], Statistic]


BY_LABELS = _RankingBasis(CORRECTED, lambda domain: domain.corrected)
BY_VERDICTS = _RankingBasis(MEASURED, lambda domain: domain.measured)


class _PairwiseRanker:
    """Orders a study's agents by the gaps of all their pairs, even if it reports only some."""

    def __init__(self, study: Study) -> None:
        self._n_agents, self._confidence = len(study.agents), study.confidence
        self._pairwise = study.data.items.pairwise
        self._pairs = study.data.items.pairs_among(study.agents)
        self._positions: Ints = np.searchsorted(study.agents, self._pairs).reshape(-1, 2)

    def ratings(self, estimator: Estimator, basis: _RankingBasis) -> Floats:
        """Bradley-Terry ratings for pairs, or else Massey's. An agent in no gap gets NaN."""
        defined, gaps = self._defined_gaps(estimator, basis)
        positions = self._positions[defined]
        fit = ranks.bradley_terry_ratings if self._pairwise else ranks.massey_ratings
        is_rated = np.isin(np.arange(self._n_agents), positions)
        return np.where(is_rated, fit(positions, gaps.value, self._n_agents), np.nan)

    def shown_ahead(self, estimator: Estimator, basis: _RankingBasis) -> Bools:
        """A matrix of whether each row's agent is shown to be better than each column's."""
        defined, gaps = self._defined_gaps(estimator, basis)
        positions = self._positions[defined]
        if self._pairwise:
            wins = [basis.win_share(estimator.pair(*self._pairs[i]).domains[0]) for i in defined]
            ahead = ranks.ahead_on_common_opponents(
                positions, gaps, wins, self._n_agents, self._confidence
            )
        else:
            sign = gaps.signs(bonferroni_level(self._confidence, len(defined)))
            baseline, candidate = positions.T
            ahead = np.zeros((self._n_agents, self._n_agents), bool)
            ahead[candidate, baseline] = sign > 0
            ahead[baseline, candidate] = sign < 0
        return ranks.transitive_order(ahead)

    def judge_ranks(self, estimator: Estimator) -> Floats:
        """The ranks by a judge's own verdicts, found in the same way as the corrected ranks."""
        defined, _ = self._defined_gaps(estimator, BY_VERDICTS)
        if self._pairwise and len(defined) == math.comb(self._n_agents, 2):
            # In a complete round robin, the ratings already respect every order that a test shows.
            ahead = np.zeros((self._n_agents, self._n_agents), bool)
        else:
            ahead = self.shown_ahead(estimator, BY_VERDICTS)
        return ranks.point_ranks(self.ratings(estimator, BY_VERDICTS), ahead)

    def _defined_gaps(
        self, estimator: Estimator, basis: _RankingBasis
    ) -> tuple[Ints, ContrastSummaries]:
        """The positions of the pairs that have a gap, and those gaps."""
        [gaps] = estimator.gap_summaries(self._pairs, basis.gaps)
        defined = np.flatnonzero(~np.isnan(gaps.value))
        return defined, ContrastSummaries.concatenate([gaps], defined)


# The labels that the judges saved


def label_efficiency(study: Study, combined: CombinedEstimator) -> LabelEfficiency | None:
    """How much the judges add to the labels' precision. For categories, on the hardest class."""
    if not study.sampling.probabilities_known:
        return None
    estimators = combined.classes.values() or [combined.estimator]
    found = filter(None, (_efficiency(study, estimator) for estimator in estimators))
    return max(found, key=lambda efficiency: efficiency.residual_variance, default=None)


def _efficiency(study: Study, estimator: Estimator) -> LabelEfficiency | None:
    """The efficiency for a typical gap, or for the rate of a single agent.

    With n labels among N outputs, the labels alone give a variance of V / n. With the judges it is
    R / n + (V − R) / N, where R is the residual variance. Their ratio is what a label is worth.
    """
    pairs = study.pairs[:: len(study.pairs) // MAX_EFFICIENCY_PAIRS + 1]
    groups = [estimator.pair(*pair).compared for pair in pairs]
    groups = groups or [(estimator.domain(study.agents[0]),)]
    groups = [g for g in groups if all(domain.n_labelled >= MIN_EFFICIENCY_LABELS for domain in g)]
    if not groups:
        return None
    score_range = groups[0][0].as_score_difference(Statistic(1.0)).value
    squared_span = (study.label_outcome.gap_span * score_range) ** 2
    variance, residual = squared_span * np.mean([_task_variances(g) for g in groups], axis=0)
    if variance < 1e-12:
        return None

    domains = [domain for group in groups for domain in group]
    n_labelled = float(np.mean([domain.n_labelled for domain in domains]))
    n_outputs = float(np.mean([len(domain.items) for domain in domains]))
    pseudo_variance = squared_span / n_labelled  # As if one more label were as wrong as can be.
    explained = max(variance - residual, 0)
    with_judges = (residual + pseudo_variance) / n_labelled + explained / n_outputs
    equivalent_labels = np.clip((variance + pseudo_variance) / with_judges, n_labelled, n_outputs)
    return LabelEfficiency(
        n_labelled=round(n_labelled),
        n_outputs=round(n_outputs),
        variance=float(variance),
        residual_variance=float(residual),
        labels_saved=round((equivalent_labels / n_labelled - 1) * len(study.labelled_items)),
    )


def _task_variances(domains: Sequence[Domain]) -> tuple[float, float]:
    """V and R for one gap: n times the variance of the gap in the labels, and in the residuals."""
    clusters = np.concatenate([d.design.clusters(d.items[d.labelled]) for d in domains])
    cluster = unique_inverse(clusters)[1]
    n = float(np.mean([domain.n_labelled for domain in domains]))

    def scaled_variance(values: Sequence[Floats]) -> float:
        influence = []
        for sign, domain, own in zip((1, -1), domains, values, strict=False):
            weight = domain.label_weight
            influence.append(sign * (own - np.average(own, weights=weight)) * weight / weight.sum())
        return n * float(np.square(sum_by(cluster, np.concatenate(influence))).sum())

    of_labels = scaled_variance([domain.label[domain.labelled] for domain in domains])
    of_residuals = scaled_variance([domain.residuals for domain in domains])
    return of_labels * n / (n - 1), of_residuals * n / (n - 2)
