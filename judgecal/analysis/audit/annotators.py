"""The people who labelled: how they agree, where they split, and how a judge does beside them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from judgecal.analysis.audit import disagreements
from judgecal.data.labels import Labels
from judgecal.data.outcomes.base import Outcome
from judgecal.estimation.study import Study
from judgecal.results.audit import AnnotatorSummary, ContestedItem
from judgecal.results.judge import AltAnnotatorTest, HumanBaseline
from judgecal.stats.arrays import Bools, Floats, Ints, mean_by, sum_by, unique_inverse
from judgecal.stats.intervals import SIGNED_RANGE, Estimate
from judgecal.stats.means import WeightedRows
from judgecal.stats.reliability import (
    benjamini_yekutieli_rejections,
    krippendorffs_alpha,
    one_sided_t_pvalue,
    pairs_of_votes,
)

MIN_ANNOTATORS, MIN_SHARED_ITEMS = 3, 30
Likeness = Callable[[Floats, Floats], Floats | Bools]


@dataclass(frozen=True, eq=False)
class AnnotatorPanel:
    """The votes on a study's items that several people labelled."""

    study: Study

    @cached_property
    def votes(self) -> Labels:
        """Those votes, in the order of their items."""
        labels = self.study.data.labels.annotator_votes
        several = np.bincount(labels.item)[labels.item] > 1
        return labels.select(several & self.study.in_scope[labels.item])

    @cached_property
    def _unit(self) -> Ints:
        return self.study.data.items.cluster[self.votes.item]

    @cached_property
    def _by_annotator(self) -> dict[str, Ints]:
        annotator = self.votes.annotator.compact()
        order = np.argsort(annotator.codes, kind="stable")
        starts = np.cumsum(np.bincount(annotator.codes))[:-1]
        return dict(zip(annotator.names, np.split(order, starts), strict=False))

    def _with_the_rest(self, own: Floats, likeness: Likeness) -> Floats:
        """For each vote, the mean likeness of `own` to the other votes on its item."""
        item, value = self.votes.item, self.votes.value
        total = np.zeros(len(item))
        for first, second in pairs_of_votes(item):
            total[first] += likeness(own[first], value[second])
            total[second] += likeness(own[second], value[first])
        means: Floats = total / (np.bincount(item)[item] - 1)
        return means

    @cached_property
    def _agreement(self) -> Floats:
        return self._with_the_rest(self.votes.value, self.votes.outcome.agree)

    def alpha(self) -> Estimate:
        """Krippendorff's alpha, at the level of the labels' outcome."""
        votes = self.votes
        if not len(votes.item):
            return Estimate.undefined("no output was labelled by two people")
        alpha = krippendorffs_alpha(
            votes.item, votes.value, self._unit, interval=votes.outcome.continuous
        )
        return alpha.rate(self.study.confidence, SIGNED_RANGE)

    def annotators(self) -> list[AnnotatorSummary]:
        """Each person against the rest, the least agreeing first."""
        outcome, confidence = self.votes.outcome, self.study.confidence
        above_the_rest = self._with_the_rest(self.votes.value, np.subtract)
        has_offset, found = not outcome.no_mean_reason and outcome.n_outputs == 1, []
        for name, own in self._by_annotator.items():
            rows = WeightedRows(self._unit[own], np.ones(len(own)))
            offset = outcome.scale_difference(
                rows.mean(above_the_rest[own], SIGNED_RANGE).confidence_interval(confidence)
            )
            agreement = rows.mean(self._agreement[own]).rate(confidence)
            found.append(
                AnnotatorSummary(name, len(own), agreement, offset if has_offset else None)
            )
        return sorted(found, key=lambda each: each.agreement.limits[1])

    def split_on(self) -> Ints:
        """The items on which people differ and that may be read, the most divided first."""
        items, position = unique_inverse(self.votes.item)
        agreement = mean_by(position, self._agreement)
        distance = mean_by(position, self._with_the_rest(self.votes.value, _squared_distance))
        order = np.argsort(-distance if self.votes.outcome.continuous else agreement, kind="stable")
        return items[order][(agreement[order] < 1) & self.study.reportable[items[order]]]

    def _can_measure_a_judge(self) -> bool:
        """Labels that were drawn by verdict, or by hand, would flatter a judge or wrong it."""
        study = self.study
        return (
            bool(len(self.votes.item))
            and study.sampling.is_self_weighting
            and study.data.same_outcome
        )

    def against_people(self, judge: int, epsilon: float) -> AltAnnotatorTest | None:
        """The alternative annotator test. Where the judge gave no verdict, it loses."""
        if not self._can_measure_a_judge() or len(self._by_annotator) < MIN_ANNOTATORS:
            return None
        tested = [own for own in self._by_annotator.values() if len(own) >= MIN_SHARED_ITEMS]
        if not tested:
            return None
        score = self.study.data.verdicts.score[judge, self.votes.item]
        lead = np.round(self._closeness(score) - self._closeness(self.votes.value), 9)
        lead[np.isnan(score)] = -1
        persons_lead = (lead <= 0).astype(float) - (lead >= 0)
        won = benjamini_yekutieli_rejections(
            [one_sided_t_pvalue(persons_lead[v], self._unit[v], epsilon) for v in tested]
        )
        return AltAnnotatorTest(
            winning_rate=float(won.mean()),
            advantage=float(np.mean([(lead[own] >= 0).mean() for own in tested])),
            passed=bool(won.mean() >= 0.5),
            n_annotators=len(tested),
            epsilon=epsilon,
        )

    def _closeness(self, own: Floats) -> Floats:
        if self.votes.outcome.continuous:
            return -np.sqrt(self._with_the_rest(own, _squared_distance))
        return self._with_the_rest(own, self.votes.outcome.equal)

    def beside_people(self, judge: int) -> HumanBaseline | None:
        """The judge's agreement with a person and one person's with another, on the same items."""
        if not self._can_measure_a_judge():
            return None
        votes, confidence = self.votes, self.study.confidence
        score, position = (
            self.study.data.verdicts.score[judge, votes.item],
            unique_inverse(votes.item)[1],
        )
        by_judge = mean_by(position, votes.outcome.agree(score, votes.value).astype(float))
        by_people = mean_by(position, self._agreement)
        rows = WeightedRows(
            self.study.data.items.cluster[np.unique(votes.item)], np.ones(len(by_judge))
        )
        return HumanBaseline(
            n_outputs=len(by_judge),
            judge=rows.mean(by_judge).rate(confidence),
            people=rows.mean(by_people).rate(confidence),
            difference=rows.mean(by_judge - by_people, SIGNED_RANGE).confidence_interval(
                confidence
            ),
        )


def _squared_distance(first: Floats, second: Floats) -> Floats:
    return (first - second) ** 2


def contradicted_items(study: Study) -> Ints:
    """The items that may be read and on which every judge disagrees with the label."""
    each = np.concatenate([disagreements.disagreeing_items(study, judge) for judge in study.judges])
    items, position = unique_inverse(each)
    by_all: Ints = items[sum_by(position, np.ones(len(each))) == len(study.judges)]
    if study.label_outcome.continuous:  # Judges on both sides of a label bear it out.
        scores = study.data.verdicts.score[study.judges][:, by_all]
        by_all = by_all[np.ptp(np.sign(scores - study.data.labels.merged[by_all]), axis=0) == 0]
    return by_all[study.reportable[by_all]]


def contested_records(study: Study, items: Ints, judges: list[int]) -> Iterator[ContestedItem]:
    """These items, each with its labels and with what these judges said."""
    data, voted = study.data, study.data.labels.annotator_votes
    texts = (disagreements.item_texts(study, role, items) for role in ("prompt", "output"))
    for item, prompt, output in zip(items.tolist(), *texts, strict=True):
        agent, *others = (side[item] for side in data.items.sides)
        agents = agent, others[0] if others else None
        votes, _ = voted.votes_on(np.array([item]))
        names = (name or "label" for name in voted.annotator.take(votes).texts())
        given = dict(zip(names, voted.value[votes], strict=True))
        said = {data.judges[judge]: data.verdicts.score[judge, item] for judge in judges}
        yield ContestedItem(
            *(data.items.task[item], *agents, data.items.run[item]),
            labels=_in_words(given, study.label_outcome, agents),
            verdicts=_in_words(said, study.verdict_outcome, agents),
            prompt=prompt,
            output=output,
        )


def _in_words(
    values: Mapping[str, float], outcome: Outcome, agents: tuple[str, str | None]
) -> dict[str, str]:
    return {
        who: outcome.describe(outcome.result_value(float(v)), agents) for who, v in values.items()
    }
