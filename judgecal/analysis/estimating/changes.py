"""Where two agents' outputs differ. Identical outputs add exactly nothing to their gap."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from judgecal.data.dataset import Dataset
from judgecal.data.texts import changed_tasks
from judgecal.stats.arrays import Bools, Ints, mean_by


class Changes(NamedTuple):
    """Two agents, and for every task whether their texts differ on it."""

    agents: tuple[int, ...]
    tasks: Bools


def changes_among(data: Dataset, agents: Sequence[int]) -> Changes | None:
    """Between the two agents, or the only two that have labels, if some texts are equal."""
    items = data.items
    if len(agents) > 2:
        agents = [agent for agent in agents if data.labelled[items.of_agent(agent)].any()]
    if len(agents) != 2:
        return None
    changed = changed_between(data, *map(items.of_agent, agents))
    return None if changed is None or changed.all() else Changes(tuple(agents), changed)


def changed_between(data: Dataset, first: Ints, second: Ints) -> Bools | None:
    """As `changed_tasks`. Equal texts that people graded unlike are not the whole output."""
    items, label = data.items, data.labels.merged
    changed = changed_tasks(items, first, second)
    if changed is None:
        return None
    one_run = np.bincount(items.task.codes[np.append(first, second)], minlength=len(changed)) == 2
    ours, theirs = (
        mean_by(items.task.codes[own], label[own], len(changed)) for own in (first, second)
    )
    graded_unlike = (np.abs(ours - theirs) > 1e-9) & one_run & ~changed
    return None if graded_unlike.any() else changed
