"""The sampling design of today's labels and earlier ones together."""

from collections.abc import Iterator

import numpy as np

from judgecal.data.dataset import Dataset
from judgecal.data.texts import changed_tasks
from judgecal.messages import Notice, count, listing
from judgecal.sampling.design import LabelSampling, Stratified
from judgecal.sampling.recorded import MIN_UNCOVERED_TASKS
from judgecal.stats.arrays import Bools, Floats, Ints, divide, split_groups, sum_by
from judgecal.stats.pooling import FrameSample, PooledSample, pool_samples


def pooled_sampling(data: Dataset, own: LabelSampling, own_items: Ints) -> LabelSampling:
    """Pool the earlier draws with today's, which gave `own_items` by the design `own`.

    Earlier labels speak only for outputs that have not changed. Where another agent still has the
    earlier texts, the changed outputs can be picked out, and are a stratum. A label that belongs
    to no random draw stands for itself.
    """
    assert data.history is not None
    items, answered = data.items, data.labelled.copy()
    answered[data.labels.skipped] = True
    samples = [_expand_to_items(data, panel, answered) for panel in data.history.panels]
    group = split_groups(items.series, _unlike_the_closest(data, samples, answered))
    if len(own_items) and own.probabilities_known:
        samples += _current_samples(data, own, own_items)
    pool = pool_samples(samples, group, answered)

    has_sample = pool.n_effective[pool.cell] > 0
    heaviest = np.zeros(len(pool.size))
    np.maximum.at(heaviest, pool.cell, pool.weight)
    weight = np.where(answered, pool.weight, heaviest[pool.cell])
    chance = divide(np.ones(len(items)), weight, 1)
    unknown = np.where(has_sample, pool.uncovered_share[pool.cell], 0)
    strays = {
        series: n for series, n in enumerate(_in_tasks(data, unknown)) if n >= MIN_UNCOVERED_TASKS
    }
    design = Stratified(has_sample | answered, pool.cell, chance, strays, by_text=True)
    notices = (*own.notices, *_uncovered_notices(data, pool, answered))
    return LabelSampling("random", (design,), notices=notices, known_from="sheet")


def _expand_to_items(data: Dataset, panel: FrameSample, answered: Bools) -> FrameSample:
    """The runs of a task that have labels stand for all its runs."""
    items = data.items
    task, cell = items.task.codes, items.series_task
    n_runs, n_answered = np.bincount(cell)[cell], sum_by(cell, answered)[cell]
    runs_each = divide(np.where(answered, n_runs, 0), n_answered, 1)
    return FrameSample(panel.frame[task], panel.weight[task] * runs_each, panel.uncovered_share)


def _unlike_the_closest(data: Dataset, samples: list[FrameSample], answered: Bools) -> Bools:
    """Which outputs differ from those of the agent that has most of the earlier texts."""
    items, unlike = data.items, np.zeros(len(data.items), bool)
    drawn = np.zeros(len(items), bool)
    for sample in samples:
        drawn |= sample.weight > 0
    closest = int(sum_by(items.series, drawn & answered).argmax())
    for agent in set(np.unique(items.series).tolist()) - {closest}:
        own = items.for_series(agent)
        changed = changed_tasks(items, items.for_series(closest), own)
        assert changed is not None
        unlike[own] = changed[items.task.codes[own]]
    return unlike


def _current_samples(data: Dataset, own: LabelSampling, own_items: Ints) -> Iterator[FrameSample]:
    """Today's draw, for each agent that it gave labels to."""
    design, items = own.designs[0], data.items
    weight = np.zeros(len(items))
    weight[own_items] = np.nan_to_num(design.design_weight[own_items])
    n_tasks = _in_tasks(data, np.ones(len(items)))
    for agent in np.unique(items.series[own_items]).tolist():
        old_tasks = 1 - min(design.n_out_of_frame.get(agent, 0) / n_tasks[agent], 1)
        known = old_tasks * (1 - design.added_run_share.get(agent, 0))
        yield FrameSample(design.in_frame & (items.series == agent), weight, 1 - known)


def _in_tasks(data: Dataset, share: Floats) -> Floats:
    """By agent, how many tasks this share of each output makes up."""
    items = data.items
    cell = items.series_task
    return sum_by(items.series, share / np.bincount(cell)[cell])


def _uncovered_notices(data: Dataset, pool: PooledSample, answered: Bools) -> Iterator[Notice]:
    series = data.items.series
    unknown = (
        sum_by(series, np.where(answered, 0, pool.uncovered_share[pool.cell])).round().astype(int)
    )
    has_labels = sum_by(series, answered) > 0
    whose = [f" of {name}" for name in data.agents] if len(data.agents) > 1 else [""]
    lacking = [
        count(unknown[agent], "output") + whose[agent]
        for agent in np.flatnonzero(has_labels & (unknown > 0))
    ]
    if lacking:
        yield Notice(
            "changed_outputs_unlabelled",
            f"No label speaks for about {listing(lacking)}, such as new or changed ones, so the "
            "intervals let them go either way. Draw labels for them with judgecal sample and "
            "`earlier`.",
        )
