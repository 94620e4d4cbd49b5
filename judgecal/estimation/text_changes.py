"""Where two agents' outputs differ. Identical outputs add exactly nothing to their gap."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from judgecal.data.dataset import Dataset
from judgecal.data.items import Items
from judgecal.data.texts import changed_tasks, item_hashes
from judgecal.stats.arrays import Bools, Ints, mean_by


class TextChanges(NamedTuple):
    """Two agents, and for every task whether their texts differ on it."""

    agents: tuple[int, ...]
    tasks: Bools


def find_text_changes(data: Dataset, agents: Sequence[int]) -> TextChanges | None:
    """Between the two agents, or the only two that have labels, if some texts are equal."""
    items = data.items
    if len(agents) > 2:
        agents = [agent for agent in agents if data.labelled[items.for_agent(agent)].any()]
    if len(agents) != 2:
        return None
    changed = tasks_with_changed_text(data, *map(items.for_agent, agents))
    return None if changed is None or changed.all() else TextChanges(tuple(agents), changed)


def tasks_with_changed_text(data: Dataset, first: Ints, second: Ints) -> Bools | None:
    """As `changed_tasks`. Equal texts that people graded unlike are not the whole output."""
    items, label = data.items, data.labels.merged
    changed = changed_tasks(items, first, second)
    if changed is None:
        return None
    ours, theirs = (
        mean_by(items.task.codes[own], label[own], len(changed)) for own in (first, second)
    )
    graded_unlike = (np.abs(ours - theirs) > 1e-9) & ~changed
    both = np.append(first, second)
    return None if _has_one_text(items, both[graded_unlike[items.task.codes[both]]]) else changed


def _has_one_text(items: Items, these: Ints) -> bool:
    """Whether these outputs have just one text on some task. Runs that differ may be graded so."""
    hashes_of = item_hashes(items)
    assert hashes_of is not None
    texts = set(zip(items.task.codes[these].tolist(), hashes_of(these), strict=True))
    return 1 in Counter(task for task, _ in texts).values()
