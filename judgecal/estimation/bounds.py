"""Adjustments to an interval that its standard error does not capture.

- `envelope` spans the intervals of several sample designs, when it is unclear which was used.
- `widen_for_unseen_errors` allows for errors of the judge that are too rare to appear in the
  sample. A claim that a difference lies within a margin needs that.
- `clip_to_changed_share` uses the fact that identical outputs cannot differ in quality.

Gaps here run from −1 to 1.
"""

import math
from collections.abc import Iterable, Sequence
from functools import reduce

import numpy as np

from judgecal.data.texts import changed_tasks, text_codes
from judgecal.estimation.domain import Domain
from judgecal.estimation.task_differences import one_directional_limits
from judgecal.estimation.text_changes import tasks_with_changed_text
from judgecal.sampling.tasks import are_stock_texts
from judgecal.stats.arrays import Bools, sum_by, sum_of_squares, unique_inverse
from judgecal.stats.exact import clopper_pearson_upper
from judgecal.stats.intervals import Estimate


def envelope(main: Estimate, other: Estimate) -> Estimate:
    """The main design's value, with an interval that covers those of both designs.

    There is no value if the other design leaves it unknown.
    """
    if main.low is None:
        return main
    if other.low is None:
        value = None if other.value is None else main.value
        return Estimate(value, reason=f"under another way of drawing the labels, {other.reason}")
    lows, highs = zip(main.limits, other.limits, strict=True)
    return main.with_limits(min(lows), max(highs))


def envelopes(by_design: Iterable[list[Estimate]]) -> list[Estimate]:
    """The `envelope` of each entry, given a list of estimates for each design."""
    return reduce(lambda main, other: list(map(envelope, main, other)), by_design)


def widen_for_unseen_errors(
    gap: Estimate, measured: float, domains: Sequence[Domain], confidence: float
) -> Estimate:
    """Widen a corrected gap to the limits that it would have if all errors went one way.

    A true gap that lies x from the `measured` one requires errors on a share x of the tasks. So
    each limit reaches at least as far as Wilson's limit for that share.
    """
    if gap.value is None or gap.low is None:
        return gap
    n = min(map(_effective_labelled_clusters, domains))
    if math.isinf(n):
        return gap
    reach = [measured + x for x in one_directional_limits(gap.value - measured, n, confidence)]
    limits = [*gap.limits, *reach]
    low, high = float(np.nanmin(limits)), float(np.nanmax(limits))
    return gap.with_limits(max(low, -1.0), min(high, 1.0))


def _effective_labelled_clusters(domain: Domain) -> float:
    """Kish's number, over the finite population correction. It is infinite for a census."""
    if not domain.n_labelled:
        return 1.0
    cluster = unique_inverse(domain.design.clusters(domain.items[domain.labelled]))[1]
    fpc = domain.sample.label_fpc if domain.design.finite_population else 1.0
    squares = sum_of_squares(sum_by(cluster, domain.label_weight * fpc))
    total = float(sum_by(cluster, domain.label_weight).sum())
    return max(total**2 / squares, 1.0) if squares else math.inf


def widen_on_changed_tasks(gap: Estimate, domains: Sequence[Domain], confidence: float) -> Estimate:
    """`widen_for_unseen_errors` for a gap that is estimated on the changed tasks alone."""
    if gap.value is None or gap.low is None:
        return gap
    baseline, candidate = (domain.changed_part for domain in domains)
    if not (baseline.n_labelled and candidate.n_labelled):
        return gap.with_limits(-1.0, 1.0)  # Only the share of changed tasks bounds it.
    share = domains[0].changed_share.value
    measured = candidate.measured - baseline.measured
    centre = measured.value if measured.defined and baseline.comparable else gap.value / share
    on_changed = widen_for_unseen_errors(
        gap.scaled(1 / share), centre, (baseline, candidate), confidence
    )
    low, high = on_changed.scaled(share).limits
    return gap.with_limits(min(gap.limits[0], low), max(gap.limits[1], high))


def clip_to_changed_share(gap: Estimate, domains: Sequence[Domain], confidence: float) -> Estimate:
    """Clip a gap to the upper confidence limit on the share of tasks whose outputs differ."""
    if len(domains) < 2 or gap.value is None or gap.low is None:
        return gap
    baseline, candidate = domains
    tasks = np.flatnonzero(baseline.has_task | candidate.has_task)
    rows = baseline.design.task_rows(tasks)
    # Comparing texts is slow, and the first tasks usually show that too many differ to clip.
    reach = max(map(abs, gap.limits))
    first = np.isin(np.arange(len(baseline.has_task)), tasks[: int(2 * reach * len(tasks)) + 1])
    probed = changed_tasks(baseline.data.items, *(d.items[first[d.task]] for d in domains))
    if probed is None or rows.weight @ probed[tasks] > reach:
        return gap
    is_changed = _changed_tasks(baseline, candidate, len(tasks))
    if is_changed is None:
        return gap
    share, n = min(float(rows.weight @ is_changed[tasks]), 1.0), rows.n_units
    largest = clopper_pearson_upper(share * n, n, 0.5 + confidence / 2) if rows.fpc else share
    if parts := baseline.data.items.parts:
        largest *= parts.widest_range
    value, low, high = np.clip([gap.value, *gap.limits], -largest, largest).tolist()
    return Estimate(value, low, high, se=gap.se) if low < high or not largest else gap


def _changed_tasks(baseline: Domain, candidate: Domain, n_tasks: int) -> Bools | None:
    """For every task, whether the two outputs differ. `None` if the texts do not show that."""
    if baseline.text_changes and baseline.text_changes is candidate.text_changes:
        return baseline.text_changes.tasks
    texts = text_codes(baseline.data.items, np.append(baseline.items, candidate.items))
    if texts is None or are_stock_texts(texts, n_tasks):
        return None
    return tasks_with_changed_text(baseline.data, baseline.items, candidate.items)
