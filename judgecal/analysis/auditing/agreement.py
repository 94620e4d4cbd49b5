"""Counts of who agrees with whom: people with each other, and a judge with people."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from judgecal.analysis.auditing.disagreements import MAX_LISTED
from judgecal.analysis.auditing.people import AnnotatorPanel, contested_records
from judgecal.analysis.estimating.domains import Domain
from judgecal.analysis.estimating.study import Study
from judgecal.results.judge import AgreementCounts, BinaryConfusion, PairVoteCounts
from judgecal.results.people import HumanAgreement
from judgecal.stats.arrays import Bools, Floats, Ints, sum_by
from judgecal.stats.estimate import Estimate
from judgecal.stats.means import WeightedRows
from judgecal.stats.reliability import pairs_of_votes


@dataclass(frozen=True, eq=False)
class AnnotatorAgreement:
    """Agreement between two labels of one item."""

    study: Study

    @cached_property
    def _pairs_of_votes(self) -> tuple[Ints, Floats]:
        """The items with several votes, and for each the four counts of `Votes`."""
        labels = self.study.data.labels.annotator_votes
        outcome, item, value = labels.outcome, labels.item, labels.value
        several = np.unique(item[1:][item[1:] == item[:-1]])
        counts = np.zeros((4, len(several)))
        for first, second in pairs_of_votes(item):
            one, other = value[first], value[second]
            agree, no_tie = outcome.agree(one, other), (one != outcome.tie) & (other != outcome.tie)
            position = several.searchsorted(item[first])
            counted = (np.ones(len(first), bool), agree, no_tie, agree & no_tie)
            counts += [sum_by(position, these, len(several)) for these in counted]
        return several, counts

    def _among(self, items: Ints) -> tuple[Ints, Floats]:
        several, counts = self._pairs_of_votes
        these: Bools = np.isin(several, items) if len(several) else np.empty(0, bool)
        return several[these], counts[:, these]

    def agreement(self, items: Ints, *, ties: bool = True) -> Estimate:
        """How often two people agree, with each item counted once."""
        several, counts = self._among(items)
        pairs, agreeing = counts[:2] if ties else counts[2:]
        some = pairs > 0
        if not some.any():
            return Estimate.undefined("no output was labelled by two people")
        rows = WeightedRows(self.study.data.items.cluster[several[some]], np.ones(some.sum()))
        return rows.mean(agreeing[some] / pairs[some]).rate(self.study.confidence)

    def overall(self) -> HumanAgreement:
        """The figures over all the study's items."""
        labels, items = self.study.data.labels.annotator_votes, self.study.labelled_items
        (several, counts), has_ties = self._among(items), labels.outcome.tie is not None
        people = HumanAgreement(
            n_annotators=len(np.unique(labels.annotator.codes)),
            n_outputs=len(several),
            agreement=self.agreement(items),
            without_ties=self.agreement(items, ties=False) if has_ties else None,
            votes=PairVoteCounts(*counts.sum(axis=1).tolist()) if has_ties else None,
        )
        if not len(several):
            return people
        panel = AnnotatorPanel(self.study)
        split = panel.split_on()
        return replace(
            people,
            alpha=panel.alpha(),
            alpha_level="interval" if labels.outcome.continuous else "nominal",
            annotators=tuple(panel.annotators()),
            n_split=len(split),
            split_on=tuple(contested_records(self.study, split[:MAX_LISTED], [])),
        )


def verdicts_and_votes(study: Study, judge: int) -> tuple[Floats, Floats]:
    """Every vote on an output that the judge scored, after the judge's verdict on that output."""
    labels = study.data.labels
    score = study.data.verdicts.score[judge, labels.item]
    counted = ~np.isnan(score) & study.in_scope[labels.item]
    return score[counted], labels.value[counted]


def agreement_counts(study: Study, judge: int) -> AgreementCounts:
    """What a user would count by hand."""
    score, vote = verdicts_and_votes(study, judge)
    if not study.data.same_outcome:
        return AgreementCounts(len(vote), None)
    return AgreementCounts(len(vote), int(study.label_outcome.equal(score, vote).sum()))


def binary_confusion(domain: Domain) -> BinaryConfusion | None:
    """For pass/fail: the votes on an agent's scored outputs, by the judge's verdict."""
    if not (domain.comparable and domain.data.labels.outcome.binary):
        return None
    score, vote, _ = domain.scored.votes
    return BinaryConfusion(
        both_pass=float(score @ vote),
        judge_only=float(score @ (1 - vote)),
        people_only=float((1 - score) @ vote),
        both_fail=float((1 - score) @ (1 - vote)),
    )


def category_confusion(domain: Domain) -> dict[str, dict[str, int]] | None:
    """For categories: the same, by label and then by verdict."""
    names = domain.data.labels.outcome.categories
    if not names:
        return None
    score, vote, _ = domain.scored.votes
    cell = (vote * len(names) + score).astype(np.intp)
    rows = np.bincount(cell, minlength=len(names) ** 2).reshape(len(names), -1).tolist()
    return {
        label: dict(zip(names, row, strict=True)) for label, row in zip(names, rows, strict=True)
    }
