"""Find the earlier release, or reference, from which each later agent's rate can be carried.

People read their labels and then change their product, so a sample is random only for the release
that it was drawn for. A later release needs a later draw, but only where the two differ:

    its rate = the reference's rate + share of tasks changed × gap on those tasks

The gap uses the later draw for both sides. The reference's own sample takes no part in it, and is
not post-stratified by what changed, since that may depend on its labels. A reference may have one
of its own.
"""

from collections.abc import Mapping
from math import inf
from typing import NamedTuple

from judgecal.data.items import Items
from judgecal.data.texts import changed_tasks
from judgecal.sampling.tasks import task_mask
from judgecal.stats.arrays import Bools, Ints


class _Suitability(NamedTuple):
    """How well an earlier release serves as a reference. The fields are in order of importance.

    Attributes:
        paired_at: Its place in the draw order, if it has labels on all the changed tasks that the
            later agent's draw took, and otherwise −∞.
    """

    paired_at: float
    n_unchanged: int
    agent: int


def find_references(
    items: Items, draw_order: Mapping[int, int], answered: Bools, take_all: Bools
) -> dict[int, int]:
    """By agent, the best of the agents whose samples are older and who share some of its texts.

    Args:
        draw_order: For each agent with a sample, a number that is higher if that was drawn later.
        answered: The items that have a label or a skip.
        take_all: The items of the tasks that represent no others.
    """

    def suitability(earlier: int, own: Ints) -> _Suitability:
        others = items.for_agent(earlier)
        changed = changed_tasks(items, others, own)
        assert changed is not None, "labels are carried by text"
        drawn = task_mask(items, own[answered[own] & ~take_all[own]])
        needed = drawn & changed & task_mask(items, others)
        is_paired = needed.any() and task_mask(items, others[answered[others]])[needed].all()
        n_unchanged = int((task_mask(items, own) & ~changed).sum())
        return _Suitability(draw_order[earlier] if is_paired else -inf, n_unchanged, earlier)

    references = {}
    for agent in range(len(items.agent.names)):
        older = [each for each, order in draw_order.items() if order < draw_order.get(agent, inf)]
        found = [suitability(each, items.for_agent(agent)) for each in older]
        if best := max((each for each in found if each.n_unchanged), default=None):
            references[agent] = best.agent
    return references
