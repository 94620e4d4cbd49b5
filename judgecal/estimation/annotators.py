"""The error in a gap that comes from different annotators labelling the two agents.

If annotator k gave a share p_k of an agent's labels, the gap between agents A and B includes

    Σ_k (p_Bk − p_Ak) · e_k

where e_k is that annotator's leniency. These are fitted as random effects. The sum's posterior
variance is added to the gap's, and the size of its posterior mean to the bias bound. So annotators
who label both agents equally add nothing, and those who never overlap leave almost any gap open.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from judgecal.data.dataset import Dataset
from judgecal.estimation.domain import Domain
from judgecal.messages import Message, Notice, listing
from judgecal.stats.arrays import (
    ROUNDING_ERROR,
    Floats,
    Ints,
    cross_groups,
    divide,
    sum_by,
    unique_inverse,
)
from judgecal.stats.reliability import AnnotatorEffects
from judgecal.stats.statistic import Statistic
from judgecal.stats.variance import ExternalError

MAX_ANNOTATORS = 1000
"""Only this many of the most active annotators are modelled. The rest barely move a mean."""
MIN_WIDENING_TO_WARN = 0.03


@dataclass(frozen=True, eq=False)
class AnnotatorImbalance:
    """The errors that the annotators of a data set add to differences between its domains."""

    data: Dataset

    def gap_error(self, domains: Sequence[Domain], sides: Ints) -> ExternalError | None:
        """The error in each gap, if any. A row of `sides` holds two positions in `domains`."""
        if not self._can_affect_gaps:
            return None
        shares = self._shares(domains)
        return self._error(shares[sides[:, 1]] - shares[sides[:, 0]])

    def group_difference_error(self, some: Sequence[Domain], others: Sequence[Domain]) -> Statistic:
        """The error in the difference between the means of two groups of domains."""
        if not self._can_affect_gaps:
            return Statistic(0.0)
        difference = self._shares(some).mean(axis=0) - self._shares(others).mean(axis=0)
        return self._as_statistics(difference[np.newaxis])[0]

    def one_vs_rest_errors(self, domains: Sequence[Domain]) -> list[Statistic]:
        """The error in each domain's mean, relative to the annotators of the other domains."""
        if not self._can_affect_gaps or len(domains) < 2:
            return [Statistic(0.0)] * len(domains)
        shares = self._shares(domains)
        has_labels = shares.any(axis=1, keepdims=True)
        others = (shares.sum(axis=0) - shares) / max(has_labels.sum() - 1, 1)
        comparable = has_labels & others.any(axis=1, keepdims=True)
        return self._as_statistics(np.where(comparable, shares - others, 0.0))

    def warnings(self, domains: Sequence[Domain], sides: Ints) -> list[Notice]:
        """A warning if the annotators widen some gap's interval noticeably."""
        error = self.gap_error(domains, sides) if len(sides) else None
        if error is None:
            return []
        both_labelled = np.array([domain.n_labelled > 0 for domain in domains])[sides].all(axis=1)
        widening = np.where(both_labelled, 2 * error.sd + error.bias_bound, 0.0)
        if widening.max() < MIN_WIDENING_TO_WARN:
            return []
        message = Message(
            "Different people labelled {agents}, so their gap includes any difference in how "
            "strict those people are. Its interval allows for that. Have each person label all "
            "agents.",
            agents=listing(domains[side].name for side in sides[widening.argmax()]),
        )
        return [Notice("annotators_differ", message)]

    @property
    def _can_affect_gaps(self) -> bool:
        """A vote on a pair is about both agents, so leniency favours neither."""
        if self.data.items.pairwise or self.data.labels.outcome.no_mean_reason:
            return False
        return self._n_annotators > 1

    @cached_property
    def _annotator(self) -> Ints:
        """Each vote's annotator, numbered from the most active to the least."""
        codes = unique_inverse(self.data.labels.annotator.codes)[1]
        return np.argsort(np.argsort(-np.bincount(codes), kind="stable"))[codes]

    @cached_property
    def _n_annotators(self) -> int:
        return min(int(self._annotator.max(initial=0)) + 1, MAX_ANNOTATORS)

    @cached_property
    def _effects(self) -> AnnotatorEffects:
        """Votes are compared among the outputs of one agent that the first judge graded alike."""
        data, modelled = self.data, self._annotator < MAX_ANNOTATORS
        item, vote = data.labels.item[modelled], data.labels.value[modelled]
        stratum = data.verdicts.outcome.sampling_strata(data.verdicts.score[0, item])
        group = cross_groups(data.items.series[item], stratum)
        return AnnotatorEffects.fit(self._annotator[modelled], item, group, vote)

    def _shares(self, domains: Sequence[Domain]) -> Floats:
        """A row for each domain, with each annotator's weight in its mean label."""
        shares = np.zeros((len(domains), self._n_annotators))
        for row, domain in zip(shares, domains, strict=True):
            if not domain.n_labelled:
                continue
            votes, position = self.data.labels.votes_on(domain.items[domain.labelled])
            item_share = domain.label_weight / domain.label_weight.sum()
            vote_share = divide(item_share, np.bincount(position))[position]
            row[:] = sum_by(self._annotator[votes], vote_share, len(row))[: len(row)]
        return shares

    def _error(self, share_differences: Floats) -> ExternalError | None:
        if np.abs(share_differences).max() > ROUNDING_ERROR:
            return self._effects.error_in_differences(share_differences)
        return None

    def _as_statistics(self, share_differences: Floats) -> list[Statistic]:
        error = self._error(share_differences)
        if error is None:
            return [Statistic(0.0)] * len(share_differences)
        return [
            Statistic.noise(sd) + Statistic.unknown(0, bias_bound)
            for sd, bias_bound in zip(error.sd, error.bias_bound, strict=True)
        ]
