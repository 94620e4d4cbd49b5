"""Agreement and corrected gaps within the segments of a column."""

from collections.abc import Iterator

import numpy as np

from judgecal.analysis.auditing.findings import Slice, SliceGap
from judgecal.analysis.auditing.judges import overall_agreement
from judgecal.analysis.estimating.lens import Readings
from judgecal.analysis.estimating.scope import Scope
from judgecal.messages import InputError, quoted
from judgecal.stats.arrays import Bools
from judgecal.stats.estimate import jointly
from judgecal.tables.traits import Traits

MAX_SEGMENTS = 200


def segments_of(traits: Traits, column: str, keep: Bools) -> dict[str, Bools]:
    """Each segment's items, among `keep`."""
    coded = traits.segments(column)
    if len(coded.names) > MAX_SEGMENTS:
        raise InputError(
            f"The column {quoted(column)} has {len(coded.names):,} values and the limit for --by "
            f"is {MAX_SEGMENTS}. Group them into fewer."
        )
    masks = {name or "(empty)": keep & (coded.codes == i) for i, name in enumerate(coded.names)}
    return {name: mask for name, mask in masks.items() if mask.any()}


def slices(scope: Scope, headline: Readings, column: str) -> Iterator[Slice]:
    """Every segment."""
    grades, segments = scope.grades, segments_of(scope.traits, column, scope.keep)
    joint = jointly(scope.finding_level, len(segments) * len(scope.pairs))
    overall = {pair: headline.gap(pair, scope.confidence).value or 0 for pair in scope.pairs}
    for name, mask in segments.items():
        here = headline.within(mask)
        gaps = tuple(
            SliceGap(
                baseline=grades.agents[pair[0]],
                candidate=grades.agents[pair[1]],
                corrected=scope.difference(here.gap(pair, scope.confidence)),
                against_average=here.gap(pair, joint).side * overall[pair] < 0,
            )
            for pair in scope.pairs
        )
        agreement = {
            grades.judges[judge]: overall_agreement(scope, readings.within(mask))
            for judge, readings in scope.readings.items()
        }
        n_tasks = len(np.unique(grades.items.task.codes[mask]))
        yield Slice(name, n_tasks, int(grades.labelled[mask].sum()), agreement, gaps)
