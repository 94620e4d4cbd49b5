"""A judge against the labels as someone would count by hand: no weights, and each label once."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from judgecal.analysis.estimating.study import Study
from judgecal.data.outcomes.score import fractional_ranks
from judgecal.results.judge import UnweightedMetrics
from judgecal.stats.arrays import Bools, Floats, Ints
from judgecal.stats.estimate import Estimate, critical_value
from judgecal.stats.intervals import UNIT_RANGE, SIGNED_RANGE, Bounds
from judgecal.stats.means import WeightedRows
from judgecal.stats.statistic import Statistic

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
            people.format_value(label): {judge.format_value(v): counts[label, v] for v in verdicts.tolist()}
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
            kappa = self._kappa(equal).with_variance_floor(len(self.label)).rate(confidence, SIGNED_RANGE)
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
