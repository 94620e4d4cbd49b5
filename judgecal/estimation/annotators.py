"""Where two agents were labelled by different people, their gap holds those people's difference."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from judgecal.data.dataset import Dataset
from judgecal.estimation.domain import Domain
from judgecal.messages import Notice, listing
from judgecal.stats.arrays import Floats, Ints, divide, sum_by, unique_inverse
from judgecal.stats.reliability import AnnotatorEffects
from judgecal.stats.statistic import Statistic
from judgecal.stats.variance import ExternalError

MAX_ANNOTATORS = 1000
"""The others, who gave the fewest labels, each add next to nothing to any mean."""
MIN_WIDENING_TO_WARN = 0.03


@dataclass(frozen=True, eq=False)
class AnnotatorImbalance:
    """The people behind a data set's labels."""

    data: Dataset

    @cached_property
    def _rater(self) -> Ints:
        """Each vote's annotator, from the busiest down."""
        codes = unique_inverse(self.data.labels.annotator.codes)[1]
        return np.argsort(np.argsort(-np.bincount(codes), kind="stable"))[codes]

    @cached_property
    def _n_raters(self) -> int:
        return min(int(self._rater.max(initial=0)) + 1, MAX_ANNOTATORS)

    @cached_property
    def _effects(self) -> AnnotatorEffects:
        """Votes are compared among one agent's outputs that the first judge graded alike."""
        data, counted = self.data, self._rater < MAX_ANNOTATORS
        item = data.labels.item[counted]
        stratum = data.verdicts.outcome.sampling_strata(data.verdicts.score[0, item])
        group = data.items.series[item] * (stratum.max() + 1) + stratum
        return AnnotatorEffects.fit(self._rater[counted], item, group, data.labels.value[counted])

    def _shares(self, domain: Domain) -> Floats:
        """How much of a domain's mean label each annotator gave."""
        labelled = domain.labelled
        votes, position = self.data.labels.votes_on(domain.items[labelled])
        if not len(votes):
            return np.zeros(self._n_raters)
        weight = domain.rows.weight[labelled] * domain.subset.design_weight[labelled]
        weight = divide(weight / weight.sum(), np.bincount(position))[position]
        return sum_by(self._rater[votes], weight, self._n_raters)[: self._n_raters]

    def _matter(self) -> bool:
        """A vote on a pair is about both agents, so strictness moves neither."""
        return self._n_raters > 1 and not (
            self.data.items.pairwise or self.data.labels.outcome.no_mean_reason
        )

    def gap_error(self, domains: Sequence[Domain], sides: Ints) -> ExternalError | None:
        """What they may add to the gap between each two of these domains, if anything."""
        if not self._matter():
            return None
        shares = np.array([self._shares(domain) for domain in domains])
        return self._doubt(shares[sides[:, 1]] - shares[sides[:, 0]])

    def group_difference_error(self, some: Sequence[Domain], others: Sequence[Domain]) -> Statistic:
        """What they may add to the difference between the means of two groups of domains."""
        if not self._matter():
            return Statistic(0.0)
        first, second = (np.mean(list(map(self._shares, side)), axis=0) for side in (some, others))
        return self._as_errors((first - second)[None])[0]

    def one_vs_rest_errors(self, domains: Sequence[Domain]) -> list[Statistic]:
        """What each domain's own annotators may add to its mean, beside those of the others."""
        if not self._matter() or len(domains) < 2:
            return [Statistic(0.0)] * len(domains)
        shares = np.array([self._shares(domain) for domain in domains])
        labelled = shares.any(axis=1, keepdims=True)
        others = (shares.sum(axis=0) - shares) / max(labelled.sum() - 1, 1)
        return self._as_errors((shares - others) * (labelled & others.any(axis=1, keepdims=True)))

    def _as_errors(self, differences: Floats) -> list[Statistic]:
        doubt = self._doubt(differences)
        if not doubt:
            return [Statistic(0.0)] * len(differences)
        return [Statistic.noise(d) + Statistic.unknown(0, b) for d, b in zip(*doubt, strict=True)]

    def _doubt(self, differences: Floats) -> ExternalError | None:
        return (
            self._effects.error_in_differences(differences)
            if np.abs(differences).max() > 1e-9
            else None
        )

    def warnings(self, domains: Sequence[Domain], sides: Ints) -> list[Notice]:
        """A notice if they widen some gap by much."""
        doubt = self.gap_error(domains, sides) if len(sides) else None
        labelled = np.array([domain.n_labelled > 0 for domain in domains])[sides].all(axis=1)
        size = (2 * doubt.sd + doubt.bias_bound) * labelled if doubt else np.zeros(1)
        if size.max() < MIN_WIDENING_TO_WARN:
            return []
        names = listing(domains[side].name for side in sides[size.argmax()])
        message = (
            f"Different people labelled {names}, so their gap holds any difference in how strict "
            "those people are. Its interval allows for that. Have each person label all agents."
        )
        return [Notice("annotators_differ", message)]
