"""Which of today's rows were in the frame that a sheet was drawn from.

A sheet cannot list a frame of a million tasks. It records how many there were and a checksum of
their ids, which is enough to tell that a file has changed and, as a rule, which tasks are new.
"""

import zlib
from collections.abc import Collection

import numpy as np

from judgecal.data.items import Items
from judgecal.io.sheets import FrameRecord
from judgecal.stats.arrays import Bools, Ints, unique_inverse
from judgecal.stats.exact import clopper_pearson_lower

CHECKSUM_MODULUS = 1 << 32
NEWER_TASKS_ALPHA = 0.002
FRAME_RETENTION_CONFIDENCE = 0.9
"""The confidence of the lower limit on how much of a frame is left in a file that has changed."""


def task_checksums(items: Items) -> Ints:
    """A checksum of each task's id."""
    return np.array([zlib.crc32(name.encode()) for name in items.task.names], np.intp)


def record_frame(checksums: Ints) -> FrameRecord:
    """The record of a set of tasks. Their order does not count."""
    return FrameRecord(len(checksums), int(checksums.sum()) % CHECKSUM_MODULUS)


def locate_frame(frame: FrameRecord, items: Items, own: Ints, checksums: Ints) -> Bools | None:
    """Which of one agent's items are in its frame, or `None` if that cannot be told.

    It can be told if the new tasks all come after the others or all before, in the file or by id.
    """
    task = items.task.codes[own]
    for order in _candidate_orders(items, own):
        if record_frame(checksums[order[: frame.size]]) == frame:
            return np.isin(task, order[: frame.size])
    return None


def _candidate_orders(items: Items, own: Ints) -> list[Ints]:
    """The tasks of some items, in each order in which the new ones may come last."""
    tasks, position = unique_inverse(items.task.codes[own])
    first_row = np.full(len(tasks), len(items.table))
    np.minimum.at(first_row, position, items.row[own])
    by_row = tasks[np.argsort(first_row)]
    by_number = np.array(sorted(tasks, key=lambda code: len(items.task.names[code])))
    return [by_row, by_row[::-1], tasks, by_number]


def newer_than_draw(drawn: Bools, items: Items) -> Bools:
    """Where nothing records a frame: the last tasks, if chance would not leave so many undrawn."""
    newer = np.zeros(len(drawn), bool)
    for order in _candidate_orders(items, np.arange(len(items))):
        n_older = np.flatnonzero(drawn[order]).max(initial=0) + 1
        if (n_older / len(order)) ** drawn.sum() < NEWER_TASKS_ALPHA:
            newer[order[n_older:]] = True
    return newer


def frame_membership(
    frame: FrameRecord, still_there: Collection[bool], items: Items, own: Ints, checksums: Ints
) -> tuple[Bools, float]:
    """Which of some items are in a frame; and how many new tasks cannot be picked out.

    That number is bounded from the share of the drawn tasks that is `still_there`.
    """
    found = locate_frame(frame, items, own, checksums)
    if found is not None:
        return found, 0.0
    n_there = sum(still_there)
    n_left = max(frame.size * clopper_pearson_lower(n_there, len(still_there), FRAME_RETENTION_CONFIDENCE), n_there)
    return np.ones(len(own), bool), max(len(np.unique(items.task.codes[own])) - n_left, 0.0)
