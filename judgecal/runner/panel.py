"""Choose the judges that can grade all the agents fairly."""

from collections.abc import Mapping

from judgecal.io.families import families_overlap
from judgecal.messages import InputError, Notice, listing


def choose_panel(
    agents: Mapping[str, str], judges: Mapping[str, str], allow_same_family: bool
) -> tuple[list[str], list[Notice]]:
    """The judges to use for every agent, given each one's family ('' if unknown)."""
    notices = []
    unknown = [name for name, family in [*agents.items(), *judges.items()] if not family]
    if unknown:
        message = (
            f"The family of {listing(unknown)} is unknown. "
            "State it with `family={'NAME': 'FAMILY'}`."
        )
        notices.append(Notice("unknown_family", message))
    kin = {j: [a for a in agents if families_overlap(judges[j], agents[a])] for j in judges}
    partial = [judge for judge in judges if kin[judge]]
    if not partial:
        return list(judges), notices
    ties = "; ".join(
        f"{judge} is of the same family as {listing(kin[judge], 3)}" for judge in partial
    )
    if allow_same_family:
        return list(judges), [
            *notices,
            Notice("same_family", f"{ties}. Audit before you trust it."),
        ]

    others = [judge for judge in judges if not kin[judge]]
    even = [] if any(judges[judge] for judge in others) else _even_panel(agents, judges, partial)
    panel = [judge for judge in judges if judge in others or judge in even]
    if not panel:
        raise InputError(
            f"{ties}, and may favour it. Add a `judge` of another family, or one from each agent's "
            "family; or add `allow_same_family` to keep it, in order to audit it."
        )
    if even:
        message = f"No judge is known to be neutral, so each family is judged by {listing(even)}."
        notices.append(Notice("even_panel", f"{message} Read these judges together, not alone."))
    left_out = [judge for judge in partial if judge not in panel]
    if left_out:
        message = f"Left out: {listing(left_out)}, since {ties}. `allow_same_family` keeps all."
        notices.append(Notice("judge_left_out", message))
    return panel, notices


def _even_panel(
    agents: Mapping[str, str], judges: Mapping[str, str], partial: list[str]
) -> list[str]:
    """As many judges from each agent's family as every family can supply."""
    by_family = [[j for j in partial if families_overlap(judges[j], f)] for f in set(agents.values())]
    each = min(map(len, by_family))
    panel = [judge for judge in partial if any(judge in kin[:each] for kin in by_family)]
    even = all(sum(judge in kin for judge in panel) == each for kin in by_family)
    return panel if even and len(agents) > 1 else []
