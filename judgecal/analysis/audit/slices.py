"""Agreement and corrected gaps within the segments of a column."""

from collections.abc import Iterator

import numpy as np

from judgecal.analysis.audit.judge import overall_agreement
from judgecal.data.covariates import Covariates
from judgecal.estimation.combined import CombinedEstimator
from judgecal.estimation.estimator import JoinedEstimator
from judgecal.estimation.study import Study
from judgecal.messages import InputError, quoted
from judgecal.results.findings import Slice, SliceGap
from judgecal.stats.arrays import Bools
from judgecal.stats.intervals import bonferroni_level

MAX_SEGMENTS = 200


def segment_masks(covariates: Covariates, column: str, keep: Bools) -> dict[str, Bools]:
    """Each segment's items, among `keep`."""
    coded = covariates.segments(column)
    if len(coded.names) > MAX_SEGMENTS:
        raise InputError(
            f"The column {quoted(column)} has {len(coded.names):,} values and the limit for `by` "
            f"is {MAX_SEGMENTS}. Group them into fewer."
        )
    masks = {name or "(empty)": keep & (coded.codes == i) for i, name in enumerate(coded.names)}
    return {name: mask for name, mask in masks.items() if mask.any()}


def slices(study: Study, headline: CombinedEstimator, column: str) -> Iterator[Slice]:
    """Every segment, with agreement on the study's labels. Categories have a gap for each class."""
    data, segments = study.data, segment_masks(study.covariates, column, study.in_scope)
    estimators: dict[str | None, JoinedEstimator] = {None: headline.estimator}
    if headline.classes:
        estimators = dict(headline.classes.items())
    joint = bonferroni_level(
        study.bias_check_level, len(segments) * len(study.pairs) * len(estimators)
    )

    by_judge = {j: study.without_examples([j]).by_judge[j] for j in study.judges}

    def gaps(class_: str | None, keep: Bools) -> Iterator[SliceGap]:
        everywhere, here = estimators[class_], estimators[class_].within(keep)
        for (baseline, candidate), overall, own, own_jointly in zip(
            study.pairs,
            everywhere.corrected_gaps(study.pairs, study.confidence),
            here.corrected_gaps(study.pairs, study.confidence),
            here.corrected_gaps(study.pairs, joint),
            strict=True,
        ):
            against = own_jointly.side * (overall.value or 0) < 0
            yield SliceGap(data.agents[baseline], data.agents[candidate], own, against, class_)

    for name, keep in segments.items():
        agreement = {
            data.judges[judge]: overall_agreement(study, estimator.within(keep))
            for judge, estimator in by_judge.items()
        }
        n_tasks = len(np.unique(data.items.task.codes[keep]))
        by_pair = zip(*(gaps(class_, keep) for class_ in estimators), strict=True)
        found = tuple(gap for classes in by_pair for gap in classes)
        yield Slice(name, n_tasks, int(data.labelled[keep].sum()), agreement, found)
