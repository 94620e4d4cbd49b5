"""Pool earlier samples with the current one, as a multiple-frame survey (Hartley, 1962).

The tasks of an earlier random draw are still a random sample of the current tasks that were in its
frame, whatever has happened to their texts. A label carries over only where the text is unchanged,
and the rest of that sample counts as nonresponse until it is labelled again.

`earlier_samples` recovers each earlier file's sample of tasks. `pooled_sampling` combines those
with the current draw into one design, using the arithmetic in `stats.pooling`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from judgecal.data.dataset import Dataset, EarlierLabels, LabelHistory
from judgecal.data.items import Items
from judgecal.data.options import LabelOptions
from judgecal.data.texts import changed_tasks
from judgecal.io.sheets import DRAW_COLUMN, DrawRecord, FrameRecord
from judgecal.messages import Message, Notice, count, listing
from judgecal.sampling.balance import CENSUS_SHARE
from judgecal.sampling.design import LabelSampling, SampleDesign
from judgecal.sampling.recorded import (
    MIN_UNCOVERED_TASKS,
    FrameMembership,
    frame_membership,
    task_checksums,
    task_orders,
    task_weights,
)
from judgecal.sampling.undeclared import DrawDescription, diagnose_draw
from judgecal.stats.arrays import Bools, Floats, Ints, divide, split_groups, sum_by
from judgecal.stats.pooling import FrameSample, PooledSample, pool_samples

NEWER_TASKS_ALPHA = 0.002
"""A file with no recorded frame is taken to predate a final run of unlabelled tasks, if a random
sample would miss so many with less than this probability."""
MIN_LISTED_PER_LABELLED = 2
"""A file that lists this many times as many tasks as it labels is taken to list its whole frame."""


# The sample behind each earlier file


def earlier_samples(
    history: LabelHistory, options: LabelOptions
) -> tuple[list[FrameSample], list[Notice]]:
    """The earlier draws as samples of the current tasks, and a warning for each non-random file.

    A sample that the current sheet or a larger sample contains is dropped, as it adds nothing.
    """
    samples, notices = [], []
    for file in history.earlier:
        if DRAW_COLUMN in file.table:
            samples.append(_recorded_sample(file))
            continue
        draws = list(_inferred_samples(file, options))
        samples += [sample for sample, draw in draws if draw.method == "random"]
        if doubtful := [draw for _, draw in draws if draw.method != "random"]:
            notices.append(_not_random_notice(file, doubtful[0]))

    sheet = history.current.sheet
    if sheet and samples:
        on_sheet = history.earlier[0].data.items.task.codes[sheet.item]
        samples = [
            sample
            for sample in samples
            if not np.isin(np.flatnonzero(sample.weight), on_sheet).all()
        ]
    return drop_nested_samples(samples), notices


def _not_random_notice(file: EarlierLabels, draw: DrawDescription) -> Notice:
    why = f" Those outputs differ from the rest in {draw.differences}." if draw.differences else ""
    message = Message(
        "The labels in {file} are not taken as a random sample, so each counts only for its own "
        "output.{why}",
        file=file.table.name,
        why=why,
    )
    return Notice("earlier_not_random", message)


def drop_nested_samples(samples: Sequence[FrameSample]) -> list[FrameSample]:
    """The samples, largest first, without any whose tasks all lie in a larger or a later one.

    A sheet lists the tasks of every draw that it was built on, which must not count twice.
    """
    smallest_first = sorted(samples, key=lambda sample: np.count_nonzero(sample.weight))
    kept: list[FrameSample] = []
    for sample in reversed(smallest_first):
        drawn = sample.weight > 0
        if drawn.any() and not any((other.weight[drawn] > 0).all() for other in kept):
            kept.append(sample)
    return kept


def _recorded_sample(file: EarlierLabels) -> FrameSample:
    """The sample that a sheet records. If it was extended, only its largest frame's rows count."""
    items, n_tasks = file.data.items, len(file.data.items.task.names)
    rows = np.flatnonzero(file.answered)
    records: list[DrawRecord] = file.table.frame[DRAW_COLUMN].iloc[rows].tolist()
    frame = max((record.frame for record in records if record.frame), default=None)
    rows = rows[[record.frame == frame for record in records]]
    records = [record for record in records if record.frame == frame]

    sheet_task, task = file.table.coded("task").codes[rows], file.task[rows]
    is_present = task >= 0
    task_weight, n_covered = task_weights(sheet_task, records)
    weight = np.zeros(n_tasks)
    weight[task[is_present]] = task_weight[is_present]
    if frame is None:
        return FrameSample(np.ones(n_tasks, bool), weight, max(1 - n_covered / n_tasks, 0))

    task_present = dict(zip(sheet_task.tolist(), is_present.tolist(), strict=True))
    in_frame, n_unidentified = _tasks_in_frame(frame, list(task_present.values()), items)
    covered_share = min(n_covered / frame.size, 1) * (1 - n_unidentified / n_tasks)
    return FrameSample(in_frame, weight, round(1 - covered_share, 6))


def _tasks_in_frame(frame: FrameRecord, task_present: list[bool], items: Items) -> FrameMembership:
    """Membership of a frame by task. It is looked for among all tasks, and then each agent's."""
    checksums, all_items = task_checksums(items), np.arange(len(items))

    def search(among: Ints) -> FrameMembership:
        found = frame_membership(frame, task_present, items, among, checksums)
        tasks = _task_mask(items, items.task.codes[among[found.in_frame]])
        return FrameMembership(tasks, found.n_unidentified)

    overall = search(all_items)
    if not overall.n_unidentified:
        return overall
    for of_agent in map(search, np.split(all_items, items.series_starts[1:])):
        if not of_agent.n_unidentified and of_agent.in_frame.sum() == frame.size:
            return of_agent
    return overall


def _inferred_samples(
    file: EarlierLabels, options: LabelOptions
) -> Iterator[tuple[FrameSample, DrawDescription]]:
    """For a file that is not a sheet, each agent's labelled tasks and how they were drawn."""
    items, agent = file.data.items, file.table.coded("agent").codes
    matched_agent = agent[file.matched_row]
    for each in np.unique(matched_agent).tolist():
        rows = (agent == each) & (file.task >= 0)
        listed = _task_mask(items, file.task[rows])
        drawn = _task_mask(items, file.task[rows & file.answered])
        if listed.sum() >= MIN_LISTED_PER_LABELLED * drawn.sum():
            frame = listed
        else:
            frame = ~_newer_than_draw(drawn, items)
        matched = file.matched_item[matched_agent == each]
        draw = _describe_draw(file.data, matched, frame, drawn, options)
        yield FrameSample(frame, drawn.astype(float)), draw


def _newer_than_draw(drawn: Bools, items: Items) -> Bools:
    """The tasks after the last drawn one, in any order in which chance cannot explain that."""
    newer = np.zeros(len(drawn), bool)
    for order in task_orders(items, np.arange(len(items))):
        n_older = np.flatnonzero(drawn[order]).max(initial=0) + 1
        p_value = (n_older / len(order)) ** drawn.sum()
        if p_value < NEWER_TASKS_ALPHA:
            newer[order[n_older:]] = True
    return newer


def _describe_draw(
    data: Dataset, matched: Ints, frame: Bools, drawn: Bools, options: LabelOptions
) -> DrawDescription:
    """Whether the `drawn` tasks are declared to be a random sample of a frame, or look like one.

    They are checked on the current agent that has most of the `matched` items.
    """
    if drawn.sum() >= CENSUS_SHARE * frame.sum():
        return DrawDescription("random")
    if options.get("labels_drawn") or options.get("drawn_by") is not None:
        return DrawDescription("random" if options.get("labels_drawn") == "random" else "unclear")
    agent, task = data.items.agent.codes, data.items.task.codes
    is_closest = agent == np.bincount(agent[matched]).argmax()
    own = replace(data, labels=data.labels.select(is_closest[data.labels.item]))
    # A drawn task whose texts have all changed has no label left, but was still drawn.
    has_changed = drawn & ~_task_mask(data.items, task[own.labelled])
    return diagnose_draw(own, is_closest & frame[task], own.labelled | has_changed[task])


def _task_mask(items: Items, tasks: Ints) -> Bools:
    mask = np.zeros(len(items.task.names), bool)
    mask[tasks] = True
    return mask


# The pooled design


class PooledSampling(LabelSampling):
    """The sampling of labels from several draws. Its weights cannot be read back from one sheet."""


def pooled_sampling(
    data: Dataset, earlier: Sequence[FrameSample], current: LabelSampling, current_items: Ints
) -> PooledSampling:
    """Pool `earlier` samples of tasks with the `current` draw, which gave `current_items`.

    Samples are pooled within each agent. If another agent still has the earlier texts, the changed
    outputs can be identified, and form a stratum. A label that belongs to no random draw
    represents only its own item.
    """
    items, answered = data.items, data.labelled.copy()
    answered[data.labels.skipped] = True
    samples = [_expand_to_items(sample, items, answered) for sample in earlier]
    group = split_groups(items.series, _changed_items(items, samples, answered))
    if len(current_items) and current.probabilities_known:
        samples += _current_samples(items, current.designs[0], current_items)
    pool = pool_samples(samples, group, answered)

    # An item that was not drawn gets the largest weight in its cell.
    largest_weight = np.zeros(len(pool.size))
    np.maximum.at(largest_weight, pool.cell, pool.weight)
    weight = np.where(answered, pool.weight, largest_weight[pool.cell])
    probability = divide(np.ones(len(items)), weight, 1)

    is_sampled = pool.n_effective[pool.cell] > 0
    n_uncovered = _count_in_tasks(items, np.where(is_sampled, pool.uncovered_share[pool.cell], 0))
    n_out_of_frame = {agent: n for agent, n in enumerate(n_uncovered) if n >= MIN_UNCOVERED_TASKS}
    in_frame = is_sampled | answered
    design = SampleDesign(items, in_frame, pool.cell, probability, n_out_of_frame, by_text=True)
    notices = (*current.notices, *_uncovered_notices(data, pool, answered))
    if current.is_clear:
        return PooledSampling("random", (design,), notices=notices, known_from="sheet")
    design = replace(design, withholds=current.designs[0].withholds)
    return PooledSampling("unclear", (design,), notices=notices)


def unclear_unless_covered(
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
        "No random draw covers {share:.0%} of the tasks: the labels in {files} were picked, or lie "
        "in one part of the file. Figures for the labelled outputs stand. Those for all outputs "
        "are withheld, no judge can be trusted and no gate can pass. Draw more with judgecal "
        "sample and `earlier`.",
        share=1 - is_covered.mean(),
        files=listing(file.table.name for file in undeclared),
    )
    others = (notice for notice in sampling.notices if notice.code != "changed_outputs_unlabelled")
    notices = (*others, Notice("labels_drawn_unclear", message))
    return PooledSampling("unclear", (replace(design, withholds=True),), notices=notices)


def _expand_to_items(sample: FrameSample, items: Items, answered: Bools) -> FrameSample:
    """A sample of tasks as a sample of items. A task's answered runs represent all its runs."""
    task, series_task = items.task.codes, items.series_task
    n_runs = np.bincount(series_task)[series_task]
    n_answered = sum_by(series_task, answered)[series_task]
    run_weight = divide(np.where(answered, n_runs, 0), n_answered, 1)
    return FrameSample(sample.frame[task], sample.weight[task] * run_weight, sample.uncovered_share)


def _changed_items(items: Items, samples: list[FrameSample], answered: Bools) -> Bools:
    """Which outputs differ from those of the agent that has most of the earlier texts."""
    drawn = np.zeros(len(items), bool)
    for sample in samples:
        drawn |= sample.weight > 0
    reference = int(sum_by(items.series, drawn & answered).argmax())

    is_changed = np.zeros(len(items), bool)
    for agent in set(items.series[items.series_starts].tolist()) - {reference}:
        own = items.for_series(agent)
        changed = changed_tasks(items, items.for_series(reference), own)
        assert changed is not None, "earlier labels are matched by text"
        is_changed[own] = changed[items.task.codes[own]]
    return is_changed


def _current_samples(items: Items, design: SampleDesign, drawn: Ints) -> Iterator[FrameSample]:
    """The current draw, as a sample for each agent that has items among the `drawn`."""
    weight = np.zeros(len(items))
    weight[drawn] = np.nan_to_num(design.design_weight[drawn])
    n_tasks = _count_in_tasks(items, np.ones(len(items)))
    for agent in np.unique(items.series[drawn]).tolist():
        tasks_covered = 1 - min(design.n_out_of_frame.get(agent, 0) / n_tasks[agent], 1)
        runs_covered = 1 - design.added_run_share.get(agent, 0)
        frame = design.in_frame & (items.series == agent)
        yield FrameSample(frame, weight, 1 - tasks_covered * runs_covered)


def _count_in_tasks(items: Items, share: Floats) -> Floats:
    """By agent, the total of each item's `share`, in which the runs of a task count as one."""
    series_task = items.series_task
    return sum_by(items.series, share / np.bincount(series_task)[series_task])


def _uncovered_notices(data: Dataset, pool: PooledSample, answered: Bools) -> list[Notice]:
    """A warning if an agent with labels has outputs that no sample covers."""
    series = data.items.series
    uncovered_share = np.where(answered, 0, pool.uncovered_share[pool.cell])
    n_uncovered = sum_by(series, uncovered_share).round().astype(int)
    has_labels = sum_by(series, answered) > 0
    counts = []
    for agent in np.flatnonzero(has_labels & (n_uncovered > 0)):
        outputs = count(n_uncovered[agent], "output")
        counts.append(f"{outputs} of {data.agents[agent]}" if len(data.agents) > 1 else outputs)
    if not counts:
        return []
    message = Message(
        "No label covers about {outputs}, such as new or changed ones, so the intervals let them "
        "go either way. Draw labels for them with judgecal sample and `earlier`.",
        outputs=listing(counts),
    )
    return [Notice("changed_outputs_unlabelled", message)]
