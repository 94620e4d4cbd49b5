"""Draw by which outputs have changed, and by which have labels from before."""

from typing import TypedDict

import numpy as np

from judgecal.analysis.estimating.estimator import Pair
from judgecal.analysis.sampling.allocation import allocate
from judgecal.analysis.sampling.precision import expected_half_widths
from judgecal.analysis.sampling.rows import DrawnRow
from judgecal.analysis.sampling.sampler import TaskSampler
from judgecal.data.covariates import Covariates, with_text_hashes
from judgecal.data.items import find_items
from judgecal.data.panels import drop_nested_samples
from judgecal.data.texts import changed_tasks
from judgecal.messages import InputError
from judgecal.results.summaries import ChangedOutputs, ExpectedPrecision
from judgecal.stats.arrays import Bools
from judgecal.stats.pooling import FrameSample


class _DrawDetails(TypedDict, total=False):
    """What the summary says of such a draw."""

    changed: ChangedOutputs
    expected: ExpectedPrecision


def draw_by_text(sampler: TaskSampler, pair: Pair | None) -> tuple[list[DrawnRow], _DrawDetails]:
    """The rows, with those that are labelled already."""
    maker, data = sampler.builder, sampler.builder.covariates.data
    tasks = data.items.task.codes[maker.first_items]
    changed = _changed(maker.covariates, pair)[tasks] if pair else None
    every = [p for each in maker.criteria if each.history for p in each.history.panels]
    panels = [
        FrameSample(panel.frame[tasks], panel.weight[tasks], panel.uncovered_share)
        for panel in drop_nested_samples(every, np.zeros(len(data.items.task.names), bool))
    ]
    rows, weight = allocate(sampler, panels, changed)

    rate, gap = expected_half_widths(data, maker.first_items, weight, changed)
    on_a_scale = data.labels.outcome.scale is not None
    account = _DrawDetails(expected=ExpectedPrecision(rate, gap, on_a_scale))
    if pair and changed is not None:
        names = {data.items.task.names[task] for task in tasks[changed].tolist()}
        baseline, candidate = pair
        account["changed"] = ChangedOutputs(
            baseline=data.agents[baseline],
            candidate=data.agents[candidate],
            n_tasks=len(tasks),
            n_changed=len(names),
            n_rows=sum(row.key.task in names and not row.given for row in rows),
        )
    return rows, account


def _changed(covariates: Covariates, pair: Pair) -> Bools:
    """For every task, whether the two agents' texts differ."""
    table = covariates.data.items.table
    if covariates.data.items.pairwise:
        raise InputError(f"{table.name} holds pairs. Choose the two with `agent`, given twice.")
    items = find_items(with_text_hashes(table, table, covariates.outputs)[0])
    changed = changed_tasks(items, *map(items.for_agent, pair))
    if changed is None:
        raise InputError(
            f"Only the texts show which outputs differ, and {table.name} has none. Give `outputs`."
        )
    return changed
