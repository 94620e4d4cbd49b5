"""Counts of who agrees with whom: people with each other, and a judge with people."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from judgecal.analysis.audit.annotators import AnnotatorPanel, contested_records
from judgecal.analysis.audit.disagreements import MAX_LISTED
from judgecal.data.outcomes.kinds import fractional_ranks
from judgecal.estimation.domain import Domain
from judgecal.estimation.study import Study
from judgecal.results.audit import HumanAgreement
from judgecal.results.judge import (
    AgreementCounts,
    BinaryConfusion,
    PairVoteCounts,
    UnweightedMetrics,
)
from judgecal.stats.arrays import Bools, Floats, Ints, sum_by
from judgecal.stats.intervals import SIGNED_RANGE, UNIT_RANGE, Bounds, Estimate, critical_value
from judgecal.stats.means import WeightedRows
from judgecal.stats.reliability import pairs_of_votes
from judgecal.stats.statistic import Statistic

# merged from analysis.auditing.agreement: Counts of who agrees with whom: people with each other, and a judge with people.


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


# merged from analysis.auditing.plain: A judge against the labels as someone would count by hand: no weights, and each label once.

MAX_TABLE_LEVELS = 12
"""With more distinct scores than this there is no table of counts, unless they are categories."""
MIN_CLUSTERS_FOR_CORRELATION = 4


def unweighted_metrics(study: Study, judge: int) -> UnweightedMetrics | None:
    """The figures for one product, or `None` if there are several or no label meets a verdict."""
    data = study.data
    score = data.verdicts.score[judge, data.labels.item]
    counted = ~np.isnan(score) & study.in_scope[data.labels.item]
    if len(study.agents) > 1 or data.items.pairwise or not counted.any():
        return None
    unit = data.items.cluster[data.labels.item[counted]]
    both = _LabelledVerdicts(study, score[counted], data.labels.value[counted], unit)
    figures: dict[str, Estimate] = {}
    if data.same_outcome:
        figures |= both.agreement()
        figures |= both.of_passes() if study.label_outcome.binary else {}
        figures |= both.differences() if study.label_outcome.continuous else {}
    if study.label_outcome.continuous or study.verdict_outcome.continuous:
        figures |= both.correlations()
    commonest, times = Counter(both.label.tolist()).most_common(1)[0]
    return UnweightedMetrics(
        table=both.table(),
        commonest_label=study.label_outcome.format_value(commonest),
        commonest_share=times / len(both.label),
        **figures,
    )


@dataclass(frozen=True, eq=False)
class _LabelledVerdicts:
    """Each label with the verdict on its output, from 0 to 1, and with its independent unit."""

    study: Study
    score: Floats
    label: Floats
    unit: Ints

    @cached_property
    def _rows(self) -> WeightedRows:
        return WeightedRows(self.unit, np.ones(len(self.unit)))

    def _mean(self, values: Floats | Bools, ends: Bounds = UNIT_RANGE) -> Statistic:
        return self._rows.mean(values.astype(float), ends)

    def _share(self, these: Bools, among: Bools, otherwise: str) -> Estimate:
        if not among.any():
            return Estimate.undefined(otherwise)
        rows = WeightedRows(self.unit[among], np.ones(among.sum()))
        return rows.mean(these[among].astype(float)).rate(self.study.confidence)

    def table(self) -> dict[str, dict[str, int]] | None:
        judge, people = self.study.verdict_outcome, self.study.label_outcome
        verdicts, labels = np.unique(self.score), np.unique(self.label)
        if self.study.data.same_outcome:
            verdicts = labels = np.union1d(verdicts, labels)
        if max(len(verdicts), len(labels)) > MAX_TABLE_LEVELS and not people.categories:
            return None
        counts = Counter(zip(self.label.tolist(), self.score.tolist(), strict=True))
        return {
            people.format_value(label): {
                judge.format_value(v): counts[label, v] for v in verdicts.tolist()
            }
            for label in labels.tolist()
        }

    def agreement(self) -> dict[str, Estimate]:
        outcome, confidence = self.study.label_outcome, self.study.confidence
        equal = self._mean(outcome.equal(self.score, self.label))
        if not np.ptp(self.label):
            kappa = Estimate.undefined("every label is the same")
        elif outcome.continuous:
            kappa = self._association(_weighted_kappa, self.score, self.label)
        else:
            kappa = (
                self._kappa(equal)
                .with_variance_floor(len(self.label))
                .rate(confidence, SIGNED_RANGE)
            )
        return {"agreement": equal.rate(confidence), "kappa": kappa}

    def _kappa(self, equal: Statistic) -> Statistic:
        same = self.study.label_outcome.equal
        grades = [np.full(len(self.label), grade) for grade in np.unique(self.label)]
        both = [self._mean(same(self.score, g)) * self._mean(same(self.label, g)) for g in grades]
        by_chance = Statistic.mean(both) * len(both)
        return (equal - by_chance) / (1 - by_chance)

    def of_passes(self) -> dict[str, Estimate]:
        passed, failed, good = self.score > 0.5, self.score < 0.5, self.label > 0.5
        # F1 is 2J / (1 + J), where J is the share of true passes among all that either side passes.
        jaccard = self._share(passed & good, passed | good, "neither side passes anything")
        return {
            "tpr": self._share(passed, good, "no output is labelled pass"),
            "tnr": self._share(failed, ~good, "no output is labelled fail"),
            "precision": self._share(good, passed, "the judge passes no labelled output"),
            "f1": _f1_from(jaccard),
        }

    def differences(self) -> dict[str, Estimate]:
        outcome, confidence = self.study.label_outcome, self.study.confidence
        difference = self.score - self.label
        largest = max(np.abs(difference).max(), 0.5)  # Where the pseudo-rows lie.
        figures = {
            "mean_difference": outcome.scale_difference(
                self._mean(difference, (-largest, largest)).confidence_interval(confidence)
            ),
            "mean_absolute_difference": outcome.scale_difference(
                self._mean(np.abs(difference), (0, largest)).rate(confidence)
            ),
        }
        if outcome.span > 1:
            within_one = np.abs(difference) * outcome.span <= 1 + 1e-9
            figures["within_one"] = self._mean(within_one).rate(confidence)
        return figures

    def correlations(self) -> dict[str, Estimate]:
        if not (np.ptp(self.score) and np.ptp(self.label)):
            undefined = Estimate.undefined("one side gives the same grade throughout")
            return {"pearson": undefined, "spearman": undefined}
        return {
            "pearson": self._association(_pearson, self.score, self.label),
            "spearman": self._association(
                _pearson, fractional_ranks(self.score), fractional_ranks(self.label)
            ),
        }

    def _association(self, of_sums: Callable[[Floats], Floats], x: Floats, y: Floats) -> Estimate:
        """Fisher's interval, with a jackknife's error where that is larger than the normal one."""
        n_units = self._rows.n_units
        if n_units < MIN_CLUSTERS_FOR_CORRELATION:
            return Estimate.undefined(f"it takes {MIN_CLUSTERS_FOR_CORRELATION} labelled outputs")
        terms = np.array([self._rows.sum_by_unit(v) for v in (x**0, x, y, x * x, y * y, x * y)])
        totals = terms.sum(axis=1, keepdims=True)
        [r], left_out = of_sums(totals), of_sums(totals - terms)
        nearly_one = 1 - 1 / len(x) ** 2  # One swap of neighbours would do about as much.
        z = np.arctanh(np.clip(r, -nearly_one, nearly_one))
        # The jackknife is of r itself, as z runs away when the only misfit is left out.
        jackknife = np.sqrt((len(left_out) - 1) * left_out.var()) * np.cosh(z) ** 2
        error = max(jackknife, 1 / np.sqrt(n_units - 3))
        reach = critical_value(self.study.confidence, n_units - 1) * error
        low, high = min(np.tanh(z - reach), r), max(np.tanh(z + reach), r)
        return Estimate(float(r), float(low), float(high), se=float(error / np.cosh(z) ** 2))


def _pearson(sums: Floats) -> Floats:
    """From the count and the sums of x, y, x², y² and xy. Where one side is constant it is 0."""
    n, x, y, xx, yy, xy = sums
    spread = np.sqrt(np.maximum((n * xx - x * x) * (n * yy - y * y), 0).round(12))
    correlation: Floats = np.clip((n * xy - x * y) / np.where(spread > 0, spread, np.inf), -1, 1)
    return correlation


def _weighted_kappa(sums: Floats) -> Floats:
    """With quadratic weights, from the same sums."""
    n, x, y, xx, yy, xy = sums
    by_chance = (n * (xx + yy) - 2 * x * y).round(12)
    kappa: Floats = 2 * (n * xy - x * y) / np.where(by_chance > 0, by_chance, np.inf)
    return kappa


def _f1_from(jaccard: Estimate) -> Estimate:
    if jaccard.value is None:
        return jaccard
    value, low, high = (2 * j / (1 + j) for j in (jaccard.value, *jaccard.limits))
    return Estimate(value, low, high, se=2 * (jaccard.se or 0) / (1 + jaccard.value) ** 2)
