"""Record a sampling frame in a few bytes, and find it again among the verdicts.

A key cannot list a frame of a million tasks. It holds their number and a checksum of their ids,
which shows whether the verdicts have changed and, as a rule, which tasks are new. If tasks were
also lost, or the new ones come neither first nor last, only their number can be bounded.
"""

import zlib
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from judgecal.data.items import Items
from judgecal.data.texts import item_hashes
from judgecal.io.sheets import FrameRecord
from judgecal.sampling.tasks import count_tasks
from judgecal.stats.arrays import Bools, Ints, unique_inverse
from judgecal.stats.exact import clopper_pearson_lower

CHECKSUM_MODULUS = 1 << 32
FRAME_RETENTION_CONFIDENCE = 0.9
"""The confidence of the lower bound on how much of a frame remains in a file that has changed. A
point estimate would miss new tasks whenever the drawn tasks happened to survive."""
MAX_TASKS_IN_TEXT_CHECKSUM = 1000
"""A change to 1% of the tasks all but surely touches one of so many."""


class FrameMembership(NamedTuple):
    """Where a recorded frame lies among some items.

    Attributes:
        in_frame: The items that may have been in the frame.
        n_unidentified: An upper bound on how many of those items' tasks were not in it.
    """

    in_frame: Bools
    n_unidentified: float


def task_checksums(items: Items) -> Ints:
    """The CRC-32 of each task's id."""
    return np.fromiter(map(zlib.crc32, map(str.encode, items.task.names)), np.intp)


def record_frame(checksums: Ints) -> FrameRecord:
    """The record of a set of tasks, from their checksums in any order."""
    return FrameRecord(len(checksums), int(checksums.sum()) % CHECKSUM_MODULUS)


def text_checksum(items: Items, among: Ints, checksums: Ints) -> int | None:
    """A checksum of some items' texts, on the tasks whose ids have the lowest `checksums`."""
    hashes = item_hashes(items)
    if hashes is None:
        return None
    of_task = checksums[items.task.codes[among]]
    checked = among[of_task <= np.unique(of_task)[:MAX_TASKS_IN_TEXT_CHECKSUM].max(initial=0)]
    texts = zip(hashes(checked), checksums[items.task.codes[checked]].tolist(), strict=True)
    return sum(zlib.crc32(text.encode(), task) for text, task in set(texts)) % CHECKSUM_MODULUS


def frame_membership(
    frame: FrameRecord, task_present: Collection[bool], items: Items, among: Ints, checksums: Ints
) -> FrameMembership:
    """Which of the items `among` were in a frame or, failing that, how many tasks were not.

    `task_present` says whether each task that was drawn from the frame is still in the verdicts.
    Those tasks are a random sample of the frame, so they bound the share of it that remains.
    """
    in_frame = locate_frame(frame, items, among, checksums)
    if in_frame is not None:
        return FrameMembership(in_frame, 0.0)
    n_present = sum(task_present)
    retained = clopper_pearson_lower(n_present, len(task_present), FRAME_RETENTION_CONFIDENCE)
    n_retained = max(frame.size * retained, n_present)
    n_tasks = count_tasks(items, among)
    return FrameMembership(np.ones(len(among), bool), max(n_tasks - n_retained, 0.0))


def locate_frame(frame: FrameRecord, items: Items, among: Ints, checksums: Ints) -> Bools | None:
    """The items in a frame, if its tasks come first in one of the `task_orders`; else `None`."""
    for order in task_orders(items, among):
        first_tasks = order[: frame.size]
        if record_frame(checksums[first_tasks]) == frame:
            return np.isin(items.task.codes[among], first_tasks)
    return None


def task_orders(items: Items, among: Ints) -> Iterator[Ints]:
    """The tasks of some items, in each order in which newer tasks may come last.

    The orders are: by row, by row in reverse, by id as text, and by id as a number.
    """
    by_id, position = unique_inverse(items.task.codes[among])
    first_row = np.full(len(by_id), len(items.table))
    np.minimum.at(first_row, position, items.row[among])
    by_row = by_id[np.argsort(first_row)]
    yield by_row
    yield by_row[::-1]
    yield by_id
    yield np.array(sorted(by_id, key=lambda task: len(items.task.names[task])))
