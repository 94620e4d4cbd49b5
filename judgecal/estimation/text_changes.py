"""The tasks on which two agents' outputs differ. Identical outputs add nothing to their gap."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from judgecal.data.dataset import Dataset
from judgecal.data.items import Items
from judgecal.data.outcomes.base import EQUALITY_TOLERANCE
from judgecal.data.texts import changed_tasks, text_codes
from judgecal.stats.arrays import Bools, Ints, mean_by


class TextChanges(NamedTuple):
    """Two agents, and for every task whether their outputs differ."""

    agents: tuple[int, ...]
    tasks: Bools


def find_text_changes(data: Dataset, agents: Sequence[int]) -> TextChanges | None:
    """The changes between two agents, or between the only two of several that have labels.

    It is `None` if there are no such two, or if none of their outputs is known to be identical.
    """
    items = data.items
    if len(agents) > 2:
        agents = [agent for agent in agents if data.labelled[items.for_agent(agent)].any()]
    if len(agents) != 2:
        return None
    changed = tasks_with_changed_text(data, *map(items.for_agent, agents))
    return None if changed is None or changed.all() else TextChanges(tuple(agents), changed)


def tasks_with_changed_text(data: Dataset, first: Ints, second: Ints) -> Bools | None:
    """For every task, whether the texts of two sets of items differ.

    It is `None` if there are no texts, or if people gave one text two different labels, which
    shows that the text is not the whole output.
    """
    items, label = data.items, data.labels.merged
    changed = changed_tasks(items, first, second)
    if changed is None:
        return None
    task = items.task.codes
    first_label = mean_by(task[first], label[first], len(changed))
    second_label = mean_by(task[second], label[second], len(changed))
    only_labels_differ = ~changed & (np.abs(first_label - second_label) > EQUALITY_TOLERANCE)
    both = np.append(first, second)
    # A task with several runs has several texts, which may fairly get different labels.
    if _some_task_has_one_text(items, both[only_labels_differ[task[both]]]):
        return None
    return changed


def _some_task_has_one_text(items: Items, selected: Ints) -> bool:
    texts = text_codes(items, selected)
    assert texts is not None
    distinct = set(zip(items.task.codes[selected].tolist(), texts.tolist(), strict=True))
    return 1 in Counter(task for task, _ in distinct).values()
