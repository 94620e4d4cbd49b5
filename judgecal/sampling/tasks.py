"""Masks and counts of the tasks that some items are on."""

import numpy as np

from judgecal.data.items import Items
from judgecal.stats.arrays import Bools, Ints, sum_by, unique_positions


def task_mask(items: Items, among: Ints) -> Bools:
    """For every task, whether one of these items is on it."""
    mask = np.zeros(len(items.task.names), bool)
    mask[items.task.codes[among]] = True
    return mask


def count_tasks(items: Items, among: Ints) -> int:
    """The number of tasks that these items are on."""
    return int(np.count_nonzero(task_mask(items, among)))


def whole_tasks(items: Items, marked: Bools) -> Bools:
    """The marked items, and their agents' other runs on the same tasks."""
    is_marked: Bools = sum_by(items.series_task, marked)[items.series_task] > 0
    return is_marked


def runs_on_task(items: Items) -> Ints:
    """For each item, how many runs its series has on its task."""
    series_task = counted = items.series_task
    if items.parts is not None:
        counted = series_task[unique_positions(items.parts.output)[0]]
    return np.bincount(counted)[series_task]


def are_stock_texts(texts: Ints, n_tasks: int) -> bool:
    """Whether texts recur across tasks. Such texts are not all that people graded."""
    return 2 * len(np.unique(texts)) <= n_tasks
