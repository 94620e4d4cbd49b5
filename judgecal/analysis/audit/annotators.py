"""The people who labelled: how well they agree, and how a judge compares with one of them.

Everything here uses the items that two or more people labelled, and the annotators' own votes
from before any review. No sampling weights apply: the figures describe those items.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from judgecal.analysis.audit.disagreements import MAX_LISTED, contested_records
from judgecal.data.labels import Labels
from judgecal.estimation.study import Study
from judgecal.results.audit import AnnotatorSummary, HumanAgreement
from judgecal.results.judge import AltAnnotatorTest, HumanBaseline, PairVoteCounts
from judgecal.stats.arrays import Bools, Floats, Ints, mean_by, sum_by, unique_inverse
from judgecal.stats.intervals import COEFFICIENT, PROPORTION, SIGNED_RANGE, Estimate
from judgecal.stats.reliability import (
    benjamini_yekutieli_rejections,
    krippendorffs_alpha,
    one_sided_t_pvalue,
    pairs_of_votes,
)

MIN_ANNOTATORS = 3
"""The alternative annotator test leaves one person out, and needs two more to compare with."""
MIN_SHARED_ITEMS = 30
"""It tests only annotators who share this many items with others, so that its t test is valid."""
MIN_WINNING_RATE = 0.5
"""A judge passes if it matches this share of the annotators (Calderon and others, 2025)."""

VoteComparison = Callable[[Floats, Floats], Floats | Bools]


class _VotePairCounts(NamedTuple):
    """For each item: how many pairs of votes it has, and how many of them agree."""

    n: Floats
    agree: Floats
    n_without_ties: Floats
    agree_without_ties: Floats


@dataclass(frozen=True, eq=False)
class AnnotatorPanel:
    """The votes on those of a study's items that several people labelled."""

    study: Study

    # Agreement among people

    def summary(self) -> HumanAgreement:
        """Every figure on the agreement among people, over all of the study's items."""
        labels, items = self.study.data.labels.annotator_votes, self._items
        summary = HumanAgreement(
            n_annotators=len(np.unique(labels.annotator.codes)),
            n_outputs=len(items),
            agreement=self.agreement(items),
            without_ties=None,
            votes=None,
        )
        if labels.outcome.tie is not None:
            totals = PairVoteCounts(*(float(counts.sum()) for counts in self._pair_counts))
            summary = replace(summary, without_ties=self.agreement(items, ties=False), votes=totals)
        if not len(items):
            return summary
        split = self.split_items()
        return replace(
            summary,
            alpha=self._alpha(),
            alpha_level="interval" if labels.outcome.continuous else "nominal",
            annotators=self._annotator_summaries(),
            n_split=len(split),
            split_on=contested_records(self.study, split[:MAX_LISTED]),
        )

    def agreement(self, items: Ints, *, ties: bool = True) -> Estimate:
        """How often two people agree on one of these items. Each item has the same weight.

        Without `ties`, a pair of votes is left out if either of them is a tie.
        """
        counts = self._pair_counts
        n_pairs = counts.n if ties else counts.n_without_ties
        n_agreeing = counts.agree if ties else counts.agree_without_ties
        used = n_pairs > 0
        if used.any():
            used &= np.isin(self._items, items)
        if not used.any():
            return Estimate.undefined("no output was labelled by two people")
        rows = self.study.design.equal_rows(self._items[used])
        return rows.mean(n_agreeing[used] / n_pairs[used]).confidence_interval(
            self.study.confidence, PROPORTION
        )

    def split_items(self) -> Ints:
        """The items on which people disagree, the most divided first. None is held out."""
        agreement = self._mean_by_item(self._vote_agreement)
        if self._votes.outcome.continuous:
            distance = self._against_other_votes(self._votes.value, _squared_difference)
            order = np.argsort(-self._mean_by_item(distance), kind="stable")
        else:
            order = np.argsort(agreement, kind="stable")
        listed = (agreement < 1) & self.study.reportable[self._items]
        return self._items[order[listed[order]]]

    def _alpha(self) -> Estimate:
        votes = self._votes
        clusters = self.study.design.clusters(votes.item)
        alpha = krippendorffs_alpha(
            votes.item, votes.value, clusters, interval=votes.outcome.continuous
        )
        return alpha.confidence_interval(self.study.confidence, COEFFICIENT)

    def _annotator_summaries(self) -> tuple[AnnotatorSummary, ...]:
        """Each person against the others, starting with the one who agrees least."""
        outcome, confidence = self._votes.outcome, self.study.confidence
        has_offset = not outcome.no_mean_reason and outcome.n_outputs == 1
        above_others = self._against_other_votes(self._votes.value, np.subtract)
        summaries = []
        for name, own in self._votes_by_annotator.items():
            rows = self.study.design.equal_rows(self._votes.item[own])
            agreement = rows.mean(self._vote_agreement[own]).confidence_interval(
                confidence, PROPORTION
            )
            offset = None
            if has_offset:
                difference = rows.mean(above_others[own], SIGNED_RANGE)
                offset = outcome.scale_difference(difference.confidence_interval(confidence))
            summaries.append(AnnotatorSummary(name, len(own), agreement, offset))
        return tuple(sorted(summaries, key=lambda summary: summary.agreement.limits[1]))

    # A judge compared with a person

    def human_baseline(self, judge: int) -> HumanBaseline | None:
        """The judge's agreement with a person, and one person's with another, on the same items."""
        if not self._can_compare_a_judge:
            return None
        votes, confidence = self._votes, self.study.confidence
        verdicts = self.study.data.verdicts.score[judge, votes.item]
        by_judge = self._mean_by_item(votes.outcome.agree(verdicts, votes.value).astype(float))
        by_people = self._mean_by_item(self._vote_agreement)
        rows = self.study.design.equal_rows(self._items)
        difference = rows.mean(by_judge - by_people, SIGNED_RANGE)
        return HumanBaseline(
            n_outputs=len(self._items),
            judge=rows.mean(by_judge).confidence_interval(confidence, PROPORTION),
            people=rows.mean(by_people).confidence_interval(confidence, PROPORTION),
            difference=difference.confidence_interval(confidence),
        )

    def alt_annotator_test(self, judge: int, epsilon: float) -> AltAnnotatorTest | None:
        """The alternative annotator test (Calderon, Reichart and Dror, 2025).

        Each annotator is left out in turn. On each item, the judge or that annotator wins by being
        at least as close to the other votes. The judge matches the annotator if a t test shows that
        the annotator's lead in wins is under `epsilon`, with Benjamini and Yekutieli's correction.
        An unscored item is a loss for the judge.
        """
        if not self._can_compare_a_judge or len(self._votes_by_annotator) < MIN_ANNOTATORS:
            return None
        tested = [own for own in self._votes_by_annotator.values() if len(own) >= MIN_SHARED_ITEMS]
        if not tested:
            return None
        votes = self._votes
        verdicts = self.study.data.verdicts.score[judge, votes.item]
        judge_lead = np.round(self._closeness(verdicts) - self._closeness(votes.value), 9)
        judge_lead[np.isnan(verdicts)] = -1
        judge_wins, annotator_wins = judge_lead >= 0, judge_lead <= 0
        annotator_lead = annotator_wins.astype(float) - judge_wins
        clusters = self.study.design.clusters(votes.item)
        p_values = [
            one_sided_t_pvalue(annotator_lead[own], clusters[own], epsilon) for own in tested
        ]
        winning_rate = float(benjamini_yekutieli_rejections(p_values).mean())
        return AltAnnotatorTest(
            winning_rate=winning_rate,
            advantage=float(np.mean([judge_wins[own].mean() for own in tested])),
            passed=winning_rate >= MIN_WINNING_RATE,
            n_annotators=len(tested),
            epsilon=epsilon,
        )

    @property
    def _can_compare_a_judge(self) -> bool:
        """Labels that were drawn by verdict, or picked by hand, would bias an unweighted figure."""
        study = self.study
        return len(self._items) > 0 and study.sampling.is_self_weighting and study.data.same_outcome

    def _closeness(self, values: Floats) -> Floats:
        """The test's alignment score: minus the root mean squared error, or else the accuracy."""
        if self._votes.outcome.continuous:
            return -np.sqrt(self._against_other_votes(values, _squared_difference))
        return self._against_other_votes(values, self._votes.outcome.equal)

    # The votes

    @cached_property
    def _votes(self) -> Labels:
        """The votes on items that have several, sorted by item."""
        labels = self.study.data.labels.annotator_votes
        has_several = np.bincount(labels.item)[labels.item] > 1
        return labels.select(has_several & self.study.in_scope[labels.item])

    @cached_property
    def _items(self) -> Ints:
        return unique_inverse(self._votes.item)[0]

    @cached_property
    def _item_position(self) -> Ints:
        """For each vote, its item's position in `_items`."""
        return self._items.searchsorted(self._votes.item)

    def _mean_by_item(self, by_vote: Floats) -> Floats:
        return mean_by(self._item_position, by_vote, len(self._items))

    @cached_property
    def _votes_by_annotator(self) -> dict[str, Ints]:
        annotator = self._votes.annotator.compact()
        order = np.argsort(annotator.codes, kind="stable")
        starts = np.cumsum(np.bincount(annotator.codes))[:-1]
        return dict(zip(annotator.names, np.split(order, starts), strict=False))

    @cached_property
    def _pair_counts(self) -> _VotePairCounts:
        outcome, value = self._votes.outcome, self._votes.value
        counts = np.zeros((len(_VotePairCounts._fields), len(self._items)))
        for first, second in pairs_of_votes(self._votes.item):
            agree = outcome.agree(value[first], value[second])
            no_tie = (value[first] != outcome.tie) & (value[second] != outcome.tie)
            counted = np.ones_like(agree), agree, no_tie, agree & no_tie
            counts += [sum_by(self._item_position[first], c, len(self._items)) for c in counted]
        return _VotePairCounts(*counts)

    @cached_property
    def _vote_agreement(self) -> Floats:
        """For each vote, the share of the other votes on its item that agree with it."""
        return self._against_other_votes(self._votes.value, self._votes.outcome.agree)

    def _against_other_votes(self, values: Floats, compare: VoteComparison) -> Floats:
        """For each vote, the mean of `compare(its entry in values, another vote on its item)`."""
        item, vote = self._votes.item, self._votes.value
        total = np.zeros(len(item))
        for first, second in pairs_of_votes(item):
            total[first] += compare(values[first], vote[second])
            total[second] += compare(values[second], vote[first])
        means: Floats = total / (np.bincount(item)[item] - 1)
        return means


def _squared_difference(first: Floats, second: Floats) -> Floats:
    return (first - second) ** 2
