"""The panel: the judges that may grade a run's agents, given the model families of both.

Every agent gets the same judges. A judge of an agent's family is left out if there is a neutral
one. Failing that, the panel has as many judges from each agent's family, and any judges of unknown
family. If that is impossible too, the run is refused.
"""

from collections.abc import Mapping

import numpy as np

from judgecal.data.outputs import Outputs
from judgecal.io.families import families_overlap, family_of
from judgecal.messages import InputError, Message, Notice, listing


def agent_families(outputs: Outputs) -> dict[str, str]:
    """Each agent's family, from its `model` column or else from its name."""
    items, families = outputs.items, {}
    model = items.table.coded("model").take(items.row)
    for index, agent in enumerate(items.agent.names):
        models = [model.names[code] for code in np.unique(model.codes[items.for_agent(index)])]
        families[agent] = family_of(" ".join(models)) or family_of(agent)
    return families


def choose_panel(
    agents: Mapping[str, str], judges: Mapping[str, str], allow_same_family: bool
) -> tuple[list[str], list[Notice]]:
    """Choose the judges that grade every agent, so that no agent's family has an advantage.

    Args:
        agents: Each agent's model family, or '' if it is unknown.
        judges: The same for each judge.
        allow_same_family: Keep every judge, with a warning.
    """
    notices = []
    unknown = [name for name, family in [*agents.items(), *judges.items()] if not family]
    if unknown:
        message = Message(
            "The family of {names} is unknown. State it with `family={{'NAME': 'FAMILY'}}`.",
            names=listing(unknown),
        )
        notices.append(Notice("unknown_family", message))
    relatives = {
        judge: [agent for agent in agents if families_overlap(judges[judge], agents[agent])]
        for judge in judges
    }
    related = [judge for judge in judges if relatives[judge]]
    if not related:
        return list(judges), notices
    conflicts = "; ".join(
        f"{judge} is of the same family as {listing(relatives[judge], 3)}" for judge in related
    )
    if allow_same_family:
        message = Message("{conflicts}. Audit before you trust it.", conflicts=conflicts)
        return list(judges), [*notices, Notice("same_family", message)]

    unrelated = [judge for judge in judges if not relatives[judge]]
    has_neutral_judge = any(judges[judge] for judge in unrelated)
    balanced = [] if has_neutral_judge else _balanced_panel(agents, judges, related)
    panel = [judge for judge in judges if judge in unrelated or judge in balanced]
    if not panel:
        raise InputError(
            "{conflicts}, and may favour it. Add a `judge` of another family, or one from each "
            "agent's family; or add `allow_same_family` to keep it, in order to audit it.",
            conflicts=conflicts,
        )
    if balanced:
        message = Message(
            "No judge is known to be neutral, so each family is judged by {judges}. Read these "
            "judges together, not alone.",
            judges=listing(balanced),
        )
        notices.append(Notice("even_panel", message))
    if left_out := [judge for judge in related if judge not in panel]:
        message = Message(
            "Left out: {judges}, since {conflicts}. `allow_same_family` keeps all.",
            judges=listing(left_out),
            conflicts=conflicts,
        )
        notices.append(Notice("judge_left_out", message))
    return panel, notices


def _balanced_panel(
    agents: Mapping[str, str], judges: Mapping[str, str], related: list[str]
) -> list[str]:
    """The same number of judges from each agent's family, or none if that is impossible."""
    by_family = [
        [judge for judge in related if families_overlap(judges[judge], family)]
        for family in set(agents.values())
    ]
    quota = min(map(len, by_family))
    panel = [judge for judge in related if any(judge in group[:quota] for group in by_family)]
    is_balanced = all(sum(judge in group for judge in panel) == quota for group in by_family)
    return panel if is_balanced and len(agents) > 1 else []
