"""Which of today's rows were in the frame that a sheet was drawn from.

A sheet cannot list a frame of a million tasks. It records how many there were and a checksum of
their ids, which is enough to tell that a file has changed and, as a rule, which tasks are new.
"""

import zlib
from collections.abc import Collection

import numpy as np

from judgecal.data.items import Items
from judgecal.io.sheets import Frame
from judgecal.stats.arrays import Bools, Ints, distinct
from judgecal.stats.exact import lower_bound

MODULUS = 1 << 32
BY_CHANCE = 0.002
STILL_THERE = 0.9
"""The confidence of the lower limit on how much of a frame is left in a file that has changed."""


def task_checksums(items: Items) -> Ints:
    """A checksum of each task's id."""
    return np.array([zlib.crc32(name.encode()) for name in items.task.names], np.intp)


def frame_of(checksums: Ints) -> Frame:
    """The record of a set of tasks. Their order does not count."""
    return Frame(len(checksums), int(checksums.sum()) % MODULUS)


def locate(frame: Frame, items: Items, own: Ints, checksums: Ints) -> Bools | None:
    """Which of one agent's items are in its frame, or `None` if that cannot be told.

    It can be told if the new tasks all come after the others or all before, in the file or by id.
    """
    task = items.task.codes[own]
    for order in _orders(items, own):
        if frame_of(checksums[order[: frame.size]]) == frame:
            return np.isin(task, order[: frame.size])
    return None


def _orders(items: Items, own: Ints) -> list[Ints]:
    """The tasks of some items, in each order in which the new ones may come last."""
    tasks, position = distinct(items.task.codes[own])
    first_row = np.full(len(tasks), len(items.table))
    np.minimum.at(first_row, position, items.row[own])
    by_row = tasks[np.argsort(first_row)]
    by_number = np.array(sorted(tasks, key=lambda code: len(items.task.names[code])))
    return [by_row, by_row[::-1], tasks, by_number]


def plainly_newer(drawn: Bools, items: Items) -> Bools:
    """Where nothing records a frame: the last tasks, if chance would not leave so many undrawn."""
    newer = np.zeros(len(drawn), bool)
    for order in _orders(items, np.arange(len(items))):
        n_older = np.flatnonzero(drawn[order]).max(initial=0) + 1
        if (n_older / len(order)) ** drawn.sum() < BY_CHANCE:
            newer[order[n_older:]] = True
    return newer


def inside(
    frame: Frame, still_there: Collection[bool], items: Items, own: Ints, checksums: Ints
) -> tuple[Bools, float]:
    """Which of some items are in a frame; and how many new tasks cannot be picked out.

    That number is bounded from the share of the drawn tasks that is `still_there`.
    """
    found = locate(frame, items, own, checksums)
    if found is not None:
        return found, 0.0
    n_there = sum(still_there)
    n_left = max(frame.size * lower_bound(n_there, len(still_there), STILL_THERE), n_there)
    return np.ones(len(own), bool), max(len(np.unique(items.task.codes[own])) - n_left, 0.0)
