"""The tasks of an earlier draw. They are a random sample of today's tasks, whatever the texts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from judgecal.data.dataset import Dataset
from judgecal.data.items import Items
from judgecal.data.options import LabelOptions
from judgecal.ingest.text_matching import EarlierFile
from judgecal.io.sheets import DRAW_COLUMN, DrawRecord, FrameRecord
from judgecal.sampling.identify import CENSUS_SHARE, identify_sampling
from judgecal.sampling.recorded import (
    frame_membership,
    newer_than_draw,
    task_checksums,
    task_weights,
)
from judgecal.stats.arrays import Bools, Ints
from judgecal.stats.pooling import FrameSample


class _TasksInFrame(NamedTuple):
    """The tasks in a frame, and how many of them are new and cannot be picked out."""

    tasks: Bools
    n_new: float


def earlier_samples(
    earlier: EarlierFile, alone: Dataset, options: LabelOptions
) -> list[FrameSample]:
    """The draws behind a file, or none if it was not drawn at random. `alone` has its labels."""
    if DRAW_COLUMN in earlier.table:
        return [_recorded(earlier)]
    return list(_inferred(earlier, alone, options))


def drop_nested_samples(panels: Sequence[FrameSample], within: Bools) -> tuple[FrameSample, ...]:
    """Without those whose tasks all lie `within` today's draw, or within a later panel."""
    kept: list[FrameSample] = []
    for panel in sorted(panels, key=lambda each: np.count_nonzero(each.weight))[::-1]:
        drawn = panel.weight > 0
        others = [within, *(each.weight > 0 for each in kept)]
        if not any(other[drawn].all() for other in others):
            kept.append(panel)
    return tuple(kept)


def _recorded(earlier: EarlierFile) -> FrameSample:
    """A sheet that was added to after its file had grown speaks through its last draw."""
    items, table = earlier.items, earlier.table
    rows = np.flatnonzero(earlier.answered)
    drawn: list[DrawRecord] = table.frame[DRAW_COLUMN].iloc[rows].tolist()
    frame = max((each.frame for each in drawn if each.frame), default=None)
    last = [each.frame == frame for each in drawn]
    rows, drawn = rows[last], [each for each in drawn if each.frame == frame]
    their_task, task = table.coded("task").codes[rows], earlier.task[rows]
    tasks_each, n_spoken_for = task_weights(their_task, drawn)

    weight = np.zeros(len(items.task.names))
    weight[task[task >= 0]] = tasks_each[task >= 0]
    if frame is None:
        return FrameSample(
            np.ones(len(weight), bool), weight, max(1 - n_spoken_for / len(weight), 0)
        )
    still_there = dict(zip(their_task.tolist(), (task >= 0).tolist(), strict=True))
    in_frame, n_new = _tasks_inside(frame, list(still_there.values()), items)
    known = min(n_spoken_for / frame.size, 1) * (1 - n_new / len(weight))
    return FrameSample(in_frame, weight, round(1 - known, 6))


def _tasks_inside(frame: FrameRecord, still_there: list[bool], items: Items) -> _TasksInFrame:
    """The frame is all of today's tasks, or one agent's, or the first or last of either."""
    checksums, every = task_checksums(items), np.arange(len(items))

    def tried(own: Ints) -> _TasksInFrame:
        found, n_new = frame_membership(frame, still_there, items, own, checksums)
        return _TasksInFrame(
            np.isin(np.arange(len(checksums)), items.task.codes[own[found]]), n_new
        )

    whole = tried(every)
    if not whole.n_new:
        return whole
    for of_agent in map(tried, np.split(every, items.series_starts[1:])):
        if not of_agent.n_new and of_agent.tasks.sum() == frame.size:
            return of_agent
    return whole


def _inferred(earlier: EarlierFile, alone: Dataset, options: LabelOptions) -> Iterator[FrameSample]:
    """Each agent of a user's own file may have been labelled on other tasks."""
    items, agent = earlier.items, earlier.table.coded("agent").codes
    row, item = earlier.matches
    tasks = np.arange(len(items.task.names))
    for each in np.unique(agent[row]).tolist():
        own = (agent == each) & (earlier.task >= 0)
        listed = np.isin(tasks, earlier.task[own])
        drawn = np.isin(tasks, earlier.task[own & earlier.answered])
        # A file that lists its outputs without labels too shows what there was to draw from.
        frame = listed if listed.sum() >= 2 * drawn.sum() else ~newer_than_draw(drawn, items)
        is_census = drawn.sum() >= CENSUS_SHARE * frame.sum()
        if is_census or _looks_random(alone, item[agent[row] == each], frame, options):
            yield FrameSample(frame, drawn.astype(float))


def _looks_random(alone: Dataset, matched: Ints, frame: Bools, options: LabelOptions) -> bool:
    """Judged within the frame, on today's agent that has most of those texts."""
    items, labels = alone.items, alone.labels
    wrote = items.agent.codes
    closest = matched[wrote[matched] == np.bincount(wrote[matched]).argmax()]
    score = np.where(frame[items.task.codes], alone.verdicts.score, np.nan)
    data = replace(
        alone,
        verdicts=replace(alone.verdicts, score=score),
        labels=labels.select(np.isin(labels.item, closest)),
    )
    return identify_sampling(data, options).method == "random"
