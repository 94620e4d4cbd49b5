"""`by=COLUMN`: each judge's agreement, and the corrected gaps, within each segment of a column."""

from collections.abc import Mapping

import numpy as np

from judgecal.analysis.audit.agreement import overall_agreement
from judgecal.analysis.audit.causes import bias_check_level
from judgecal.data.covariates import Covariates, check_segment_count
from judgecal.estimation.combined import CombinedEstimator
from judgecal.estimation.estimator import Estimator
from judgecal.estimation.study import Study
from judgecal.results.findings import Slice, SliceGap
from judgecal.stats.arrays import Bools
from judgecal.stats.intervals import bonferroni_level

MAX_SLICES = 200
"""A column with more values is probably an id or free text, and each segment costs an analysis."""


def slices(study: Study, combined: CombinedEstimator, column: str) -> tuple[Slice, ...]:
    """A record for each segment. Categories have a gap for each class."""
    data, segments = study.data, segment_masks(study.covariates, column, study.in_scope)
    by_judge = {data.judges[j]: study.without_examples([j]).by_judge[j] for j in study.judges}
    by_class: dict[str | None, Estimator] = {None: combined.estimator}
    if combined.classes:
        by_class = dict(combined.classes.items())
    n_gaps = len(segments) * len(study.pairs) * len(by_class)
    simultaneous_level = bonferroni_level(bias_check_level(study), n_gaps)
    return tuple(
        Slice(
            segment=name,
            n_tasks=len(np.unique(data.items.task.codes[segment])),
            n_labelled=int(data.labelled[segment].sum()),
            agreement={
                judge: overall_agreement(study, estimator.within(segment), study.confidence)
                for judge, estimator in by_judge.items()
            },
            gaps=_segment_gaps(study, by_class, segment, simultaneous_level),
        )
        for name, segment in segments.items()
    )


def _segment_gaps(
    study: Study,
    by_class: Mapping[str | None, Estimator],
    segment: Bools,
    simultaneous_level: float,
) -> tuple[SliceGap, ...]:
    """The gaps within one segment, by pair and then by class."""
    names = study.data.agents
    by_pair: list[list[SliceGap]] = [[] for _ in study.pairs]
    for class_, estimator in by_class.items():
        within_segment = estimator.within(segment)
        overall = estimator.corrected_gaps(study.pairs, study.confidence)
        gaps = within_segment.corrected_gaps(study.pairs, study.confidence)
        simultaneous = within_segment.corrected_gaps(study.pairs, simultaneous_level)
        for i, (baseline, candidate) in enumerate(study.pairs):
            is_reversed = simultaneous[i].side * (overall[i].value or 0) < 0
            gap = SliceGap(names[baseline], names[candidate], gaps[i], is_reversed, class_)
            by_pair[i].append(gap)
    return tuple(gap for classes in by_pair for gap in classes)


def segment_masks(covariates: Covariates, column: str, in_scope: Bools) -> dict[str, Bools]:
    """For each value of a column, which of the items in scope have it."""
    coded = covariates.segments(column)
    check_segment_count(coded, column, MAX_SLICES)
    masks = {
        name or "(empty)": in_scope & (coded.codes == code) for code, name in enumerate(coded.names)
    }
    return {name: mask for name, mask in masks.items() if mask.any()}
