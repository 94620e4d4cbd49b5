"""Combine earlier samples with the current draw into one design.

Draws for one release are pooled as a multiple-frame survey (Hartley, 1962), with weights that
ignore the labels' values. Tasks that were labelled for another release are a take-all stratum, so
nothing is assumed of what was changed, or why.
"""

from dataclasses import replace

import numpy as np

from judgecal.data.dataset import Dataset, LabelHistory
from judgecal.data.items import Items
from judgecal.data.texts import changed_tasks
from judgecal.io.sheets import DRAW_COLUMN
from judgecal.messages import Message, Notice, count, listing
from judgecal.sampling.balance import CENSUS_SHARE
from judgecal.sampling.design import LabelSampling, PooledSampling, SampleDesign
from judgecal.sampling.earlier_draws import EarlierSamples
from judgecal.sampling.recorded import MIN_UNCOVERED_TASKS, answered_items
from judgecal.sampling.references import find_references
from judgecal.sampling.tasks import count_tasks, whole_tasks
from judgecal.stats.arrays import Bools, Floats, Ints, divide, split_groups, sum_by
from judgecal.stats.pooling import FrameSample, pool_samples


def pooled_sampling(
    earlier: EarlierSamples, current: LabelSampling, current_items: Ints
) -> PooledSampling:
    """Pool each agent's `earlier` samples with the `current` draw, which gave `current_items`."""
    data, answered, items = earlier.data, earlier.answered, earlier.data.items
    samples = [
        _expand_to_items(sample, items, agent, answered)
        for agent, found in earlier.by_agent.items()
        for sample in found
    ]
    order, take_all = dict(earlier.draw_order), earlier.take_all.copy()
    current_design = current.designs[0]
    if current.known_from != "sheet":
        # Such labels may have been drawn among the changed outputs alone. Those are a stratum of
        # the later release, and not of the earlier one.
        older = [agent for agent in earlier.references.values() if agent in earlier.by_agent]
        current_items = current_items[~np.isin(items.series[current_items], older)]
    if len(current_items) and current.probabilities_known:
        for agent in np.unique(items.series[current_items]).tolist():
            order.setdefault(agent, 2 * len(data.agents) + current_design.draw_order.get(agent, 0))
            samples.append(_current_sample(items, agent, current_design, current_items))
        is_drawn = np.isin(np.arange(len(items)), current_items)
        represents_others = whole_tasks(items, is_drawn)
        if current_design.take_all is not None:
            represents_others &= ~current_design.take_all
        take_all &= ~represents_others

    references = find_references(items, order, answered, take_all)
    group = split_groups(split_groups(items.series, _changed_items(items, references)), take_all)
    pool = pool_samples(samples, group, answered)

    # An item that was not drawn gets the largest weight in its cell.
    largest_weight = np.zeros(len(pool.size))
    np.maximum.at(largest_weight, pool.cell, pool.weight)
    weight = np.where(answered, pool.weight, largest_weight[pool.cell])
    weight = np.where(take_all, np.maximum(_run_weights(items, answered), 1), weight)
    probability = divide(np.ones(len(items)), weight, 1)

    is_sampled = (pool.n_effective[pool.cell] > 0) & ~take_all
    uncovered_share = np.where(take_all, 0, pool.uncovered_share[pool.cell])
    n_uncovered = _count_in_tasks(items, uncovered_share * is_sampled)
    design = SampleDesign(
        items,
        in_frame=is_sampled | take_all | answered,
        stratum=pool.cell,
        inclusion_probability=probability,
        n_out_of_frame={a: n for a, n in enumerate(n_uncovered) if n >= MIN_UNCOVERED_TASKS},
        by_text=True,
        take_all=take_all,
        draw_order=order,
        references=references,
    )
    for agent, reference in references.items():  # The reference covers the unchanged outputs.
        own = items.for_agent(agent)
        uncovered_share[own] *= _changed_items(items, {agent: reference})[own]
    notices = (*current.notices, *_uncovered_notices(data, uncovered_share * ~answered))
    if current.is_clear:
        return PooledSampling("random", (design,), notices=notices, known_from="sheet")
    design = replace(design, withholds=current_design.withholds)
    return PooledSampling("unclear", (design,), notices=notices)


def withhold_if_uncovered(
    sampling: PooledSampling, data: Dataset, history: LabelHistory
) -> PooledSampling:
    """Call the draw unclear if it rests on undeclared labels that leave many tasks uncovered.

    Such labels were picked, or lie in one part of the file, and no later draw makes up for that.
    """
    undeclared = [file for file in history.earlier if DRAW_COLUMN not in file.table]
    [design], task = sampling.designs, data.items.task.codes
    is_covered = sum_by(task, design.in_frame) > 0
    if not undeclared or is_covered.mean() >= CENSUS_SHARE:
        return sampling
    message = Message(
        "No random draw covers {share:.0%} of the tasks: the labels in {files} were picked, lie "
        "in one part of the file, or are another release's. Figures for the labelled outputs "
        "stand. Those for all outputs are withheld, no judge can be trusted and no gate can pass. "
        "Draw another sample, with `earlier`.",
        share=1 - is_covered.mean(),
        files=listing(file.table.name for file in undeclared),
    )
    others = (notice for notice in sampling.notices if notice.code != "changed_outputs_unlabelled")
    notices = (*others, Notice("labels_drawn_unclear", message))
    return PooledSampling("unclear", (replace(design, withholds=True),), notices=notices)


def _run_weights(items: Items, answered: Bools) -> Floats:
    """A task's answered runs represent all its runs. If it has none, each run has weight 1."""
    series_task = items.series_task
    n_runs = np.bincount(series_task)[series_task]
    return divide(np.where(answered, n_runs, 0), sum_by(series_task, answered)[series_task], 1)


def _expand_to_items(sample: FrameSample, items: Items, agent: int, answered: Bools) -> FrameSample:
    """A sample of tasks as a sample of one agent's items."""
    task = items.task.codes
    weight = sample.weight[task] * _run_weights(items, answered)
    return FrameSample(sample.frame[task] & (items.series == agent), weight, sample.uncovered_share)


def _changed_items(items: Items, references: dict[int, int]) -> Bools:
    """Which items are on a task where their agent's outputs differ from its reference's."""
    is_changed = np.zeros(len(items), bool)
    for agent, reference in references.items():
        own = items.for_agent(agent)
        changed = changed_tasks(items, items.for_agent(reference), own)
        assert changed is not None, "earlier labels are matched by text"
        is_changed[own] = changed[items.task.codes[own]]
    return is_changed


def _current_sample(items: Items, agent: int, design: SampleDesign, drawn: Ints) -> FrameSample:
    """The current draw, as a sample of one agent's items."""
    weight = np.zeros(len(items))
    weight[drawn] = np.nan_to_num(design.design_weight[drawn])
    n_tasks = count_tasks(items, items.for_agent(agent))
    tasks_covered = 1 - min(design.n_out_of_frame.get(agent, 0) / n_tasks, 1)
    runs_covered = 1 - design.added_run_share.get(agent, 0)
    frame = design.in_frame & (items.series == agent)
    return FrameSample(frame, weight, 1 - tasks_covered * runs_covered)


def _count_in_tasks(items: Items, share: Floats) -> Floats:
    """By agent, the total of each item's `share`, in which the runs of a task count as one."""
    series_task = items.series_task
    return sum_by(items.series, share / np.bincount(series_task)[series_task])


def _uncovered_notices(data: Dataset, uncovered_share: Floats) -> list[Notice]:
    """A warning if an agent with labels has outputs that no sample covers."""
    series = data.items.series
    n_uncovered = sum_by(series, uncovered_share).round().astype(int)
    has_labels = sum_by(series, answered_items(data)) > 0
    counts = []
    for agent in np.flatnonzero(has_labels & (n_uncovered > 0)):
        outputs = count(n_uncovered[agent], "output")
        counts.append(f"{outputs} of {data.agents[agent]}" if len(data.agents) > 1 else outputs)
    if not counts:
        return []
    message = Message(
        "No label covers about {outputs}, such as new or changed ones, so the intervals let them "
        "go either way. Draw a sample of them to label, with `earlier`.",
        outputs=listing(counts),
    )
    return [Notice("changed_outputs_unlabelled", message)]
