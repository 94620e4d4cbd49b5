"""The segment on which a judge is clearly worst, among all the suitable columns of the files.

Each segment is set against the rest of its column by Fisher's exact test on effective counts (after
Rao and Scott, 1992), with Bonferroni's correction for all segments, columns and judges. The worst
is `unreliable` if its own point estimates miss the limit on the offset, s − f or agreement.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from judgecal.estimation.study import Study
from judgecal.ingest.mapping import WIDE_PREFIX
from judgecal.io import column_names as vocabulary
from judgecal.io.table import CodedColumn, Table, as_text
from judgecal.results.audit import Thresholds
from judgecal.results.findings import WorstSegment
from judgecal.sampling.auxiliary import LABELLING_WORDS, MAX_CATEGORY_LENGTH, NOT_AUXILIARY
from judgecal.stats.arrays import Floats, Ints, mean_by, sum_by, unique_inverse
from judgecal.stats.exact import BinomialCount, stratified_exact_pvalue
from judgecal.stats.intervals import (
    EPSILON,
    Estimate,
    bonferroni_level,
    critical_value,
    proportion_interval,
)

MIN_CLUSTERS = 5
"""A segment, and the rest of its column, each need labels on this many tasks or clusters."""
N_SAMPLED_CELLS = 200
"""A column is an id, a measurement or a text if most of this many cells are distinct or long."""
NOT_SEGMENTS = NOT_AUXILIARY | {"prompt", "output", "reference", "context", "explanation"}
GRADING_WORDS = (
    LABELLING_WORDS
    | vocabulary.JUDGES
    | (vocabulary.GRADES - {"class"})
    | {"confidence", "error", "errors", "stratum"}
)
"""A column with such a word may follow from the grades, so a finding on it would be circular."""


class _Column(NamedTuple):
    """A column's segment for each labelled item. The code is −1 for an empty cell."""

    name: str
    segments: CodedColumn


class _Agreement(NamedTuple):
    """A weighted agreement, and its effective sample size."""

    share: float
    n: float

    @property
    def rounded(self) -> BinomialCount:
        """The effective numbers of agreements and of labels."""
        n = max(round(self.n), 1)
        return round(self.share * n), n

    def estimate(self, level: float) -> Estimate:
        """The agreement with its interval."""
        return proportion_interval(self.share * self.n, self.n, level)


class _SegmentTest(NamedTuple):
    """A segment, with the judge's agreement inside it and in the rest of its column."""

    column: _Column
    segment: int
    inside: _Agreement
    outside: _Agreement

    def is_lower(self, level: float) -> bool:
        """The one-sided exact test. The score test, which is quicker and laxer, screens for it."""
        (agree, n), (other_agree, other_n) = self.inside.rounded, self.outside.rounded
        pooled = (agree + other_agree) / (n + other_n)
        se = math.sqrt(pooled * (1 - pooled) * (1 / n + 1 / other_n))
        if other_agree / other_n - agree / n <= critical_value(2 * level - 1) * se:
            return False
        return stratified_exact_pvalue([(agree, n)], [(other_agree, other_n)], "less") < 1 - level


@dataclass(frozen=True, eq=False)
class SegmentSearch:
    """The columns of a study, read once for all its judges and only where there are labels."""

    study: Study

    def worst(self, judge: int, thresholds: Thresholds) -> WorstSegment | None:
        """Of the segments shown to be worse than the rest, the one with the lowest agreement."""
        study = self.study
        if not (study.sampling.probabilities_known and study.data.same_outcome and self._columns):
            return None
        agreement, weight = _agreement_and_weight(study, judge)
        cluster = study.design.clusters(study.labelled_items)
        tests = [
            test
            for column in self._columns
            for test in _segment_tests(column, agreement, weight, cluster)
        ]
        level = bonferroni_level(study.confidence, len(tests) * len(study.judges))
        for each in sorted(tests, key=lambda each: each.inside.share):
            if each.is_lower(level) and not self._determines_a_grade(each.column, judge):
                is_counted = (each.column.segments.codes == each.segment) & (weight > 0)
                return WorstSegment(
                    column=each.column.name,
                    segment=each.column.segments.names[each.segment],
                    n_labelled=int(np.count_nonzero(is_counted)),
                    agreement=each.inside.estimate(level),
                    elsewhere=each.outside.estimate(level),
                    n_segments=len(tests),
                    unreliable=each.inside.share < (thresholds.min_agreement or 0)
                    or _misses_requirement(study, judge, weight * is_counted, thresholds),
                )
        return None

    @cached_property
    def _columns(self) -> list[_Column]:
        """The suitable columns of the verdicts, the outputs and the labels, each name once."""
        study, items = self.study, self.study.labelled_items
        if len(items) < 2 * MIN_CLUSTERS:
            return []
        data, outputs = study.data, study.covariates.outputs
        sources = [(data.items.table, data.items.row[items])]
        if outputs and ((position := study.covariates.positions[0][items]) >= 0).all():
            sources.append((outputs.items.table, outputs.items.row[position]))
        sources.append((data.labels.table, data.labels.row[data.labels.item.searchsorted(items)]))
        found = {key: (table, rows) for table, rows in reversed(sources) for key in table.columns}
        return [column for key in sorted(found) for column in _read_column(key, *found[key])]

    def _determines_a_grade(self, column: _Column, judge: int) -> bool:
        """Whether the column determines the verdict or the label, as one of TP, FP, TN, FN does."""
        data, items = self.study.data, self.study.labelled_items
        code = column.segments.codes + 1
        for grades in (data.verdicts.score[judge, items], data.labels.merged[items]):
            known = grades[~np.isnan(grades)]
            deviation = np.abs(grades - mean_by(code, grades)[code])
            if np.ptp(known) and np.nanmax(deviation) < 1e-9:
                return True
        return False


def _misses_requirement(study: Study, judge: int, weight: Floats, thresholds: Thresholds) -> bool:
    """Whether the labels with a weight put the offset or s − f, of any class, past its limit."""
    items, weight = study.labelled_items[weight > 0], weight[weight > 0]
    for data in study.data.per_class:
        score, label = data.verdicts.score[judge, items], data.labels.merged[items]
        if abs(np.average(score - label, weights=weight)) > thresholds.max_offset:
            return True
        centred = weight * (label - np.average(label, weights=weight))
        if np.ptp(label) and centred @ score < thresholds.min_s_minus_f * (centred @ label):
            return True
    return False


def _read_column(key: str, table: Table, rows: Ints) -> Iterator[_Column]:
    """The column on these rows, if its name and its cells suit."""
    [name] = table.original_names_of([key])
    if key in NOT_SEGMENTS or key.startswith(WIDE_PREFIX) or vocabulary.is_id_name(name):
        return
    if vocabulary.has_word(name, GRADING_WORDS):
        return
    sampled = list(map(as_text, table.cells(key, rows[:: len(rows) // N_SAMPLED_CELLS + 1])))
    if 2 * len(set(sampled)) > len(sampled) or max(map(len, sampled)) > MAX_CATEGORY_LENGTH:
        return
    coded = Table(table.name, table.frame[key].iloc[rows].to_frame()).coded(key)
    if len(coded.names) > 1:
        yield _Column(name, CodedColumn(np.where(coded.blank, -1, coded.codes), coded.names))


def _agreement_and_weight(study: Study, judge: int) -> tuple[Floats, Floats]:
    """Each labelled item's agreement and weight. It has none if unscored or seen as an example."""
    items, outcome = study.labelled_items, study.label_outcome
    agreement, weight = np.zeros((2, len(items)))
    estimator = study.without_examples([judge]).by_judge[judge]
    for domain in (estimator.domain(agent).scored for agent in study.agents):
        if domain.n_labelled:
            position = items.searchsorted(domain.items[domain.labelled])
            # A pass/fail verdict may be a mean of repeats, each of which agrees or does not.
            agreement[position] = domain.mean_over_votes(
                (lambda score, vote: 1 - np.abs(score - vote)) if outcome.binary else outcome.agree
            )
            weight[position] += domain.label_weight / domain.label_weight.sum()
    return agreement, weight


def _segment_tests(
    column: _Column, agreement: Floats, weight: Floats, cluster: Ints
) -> Iterator[_SegmentTest]:
    """The segments of a column that have enough labels to test.

    The variance of an agreement, and the covariance of two in one cluster, are estimated from all
    segments together, as if the judge did equally well on them.
    """
    segment, n_segments = column.segments.codes, len(column.segments.names)
    used = (segment >= 0) & (weight > 0)
    if not used.any():
        return
    segment, cluster = segment[used], cluster[used]
    agreement, weight = agreement[used], weight[used]
    # A cell is the part of one cluster that lies in one segment.
    cells, cell = unique_inverse(cluster * n_segments + segment)
    cell_cluster, cell_segment = np.divmod(cells, n_segments)
    cell_weight, cluster_weight = sum_by(cell, weight), sum_by(cluster, weight)

    mean = float(np.average(agreement, weights=weight))
    binomial, residual = max(mean * (1 - mean), EPSILON), weight * (agreement - mean)
    squares, all_cluster_squares = weight @ weight, cluster_weight @ cluster_weight
    variance = max(float(residual @ residual / squares), binomial)
    products = (sum_by(cluster, residual) ** 2).sum() - residual @ residual
    covariance = np.clip(
        products / max(all_cluster_squares - squares, EPSILON * squares), 0, variance
    )

    def effective(
        total: float, agreeing: float, row_squares: float, cluster_squares: float
    ) -> _Agreement:
        """From the sums of weights and of weighted agreements, and the sums of squared weights."""
        variance_of_sum = variance * row_squares + covariance * (cluster_squares - row_squares)
        n_effective = binomial * total**2 / variance_of_sum
        return _Agreement(float(np.clip(agreeing / total, 0, 1)), float(n_effective))

    total, agreeing, row_squares = (
        sum_by(segment, weight * each) for each in (1, agreement, weight)
    )
    whole = cluster_weight[cell_cluster]
    cluster_squares = sum_by(cell_segment, cell_weight**2)
    cluster_squares_outside = all_cluster_squares - sum_by(
        cell_segment, whole**2 - (whole - cell_weight) ** 2
    )
    inside = np.array([total, agreeing, row_squares, cluster_squares])
    outside = np.vstack(
        [inside[:3].sum(axis=1, keepdims=True) - inside[:3], cluster_squares_outside]
    )
    n_clusters = np.bincount(cell_segment)
    for code in np.flatnonzero(np.minimum(n_clusters, len(cells) - n_clusters) >= MIN_CLUSTERS):
        yield _SegmentTest(
            column, int(code), effective(*inside[:, code]), effective(*outside[:, code])
        )
