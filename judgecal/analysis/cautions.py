"""Notices about what an audit's data leave out."""

from collections.abc import Iterator, Sequence

from judgecal.analysis.audit_result import AgentAudit, JudgeAudit
from judgecal.analysis.drawing import NEARLY_ALL
from judgecal.messages import Notice, count, listing

UNEVEN = 0.02


def cautions(judges: Sequence[JudgeAudit]) -> Iterator[Notice]:
    """Say what is unscored, unlabelled or unpaired."""
    yield from _unscored(judges)
    yield from _unlabelled(judges[0].agents)
    unpaired = [f"{g.candidate} with {g.baseline}" for g in judges[0].gaps if not g.paired]
    if unpaired:
        yield Notice(
            "unpaired",
            f"No task in common: {listing(unpaired, 3)}. These gaps are unpaired, and hold only "
            "if the two sets of tasks are equally hard.",
        )


def _outputs(agent: AgentAudit) -> int:
    return agent.n_judged + agent.n_unscored


def _unscored(judges: Sequence[JudgeAudit]) -> Iterator[Notice]:
    parts, uneven = [], False
    for judge in judges:
        shares = {agent.agent: agent.n_unscored / _outputs(agent) for agent in judge.agents}
        if not any(shares.values()):
            continue
        part = f"{judge.judge} {sum(agent.n_unscored for agent in judge.agents):,}"
        worst = max(shares, key=shares.__getitem__)
        if shares[worst] - min(shares.values()) >= UNEVEN:
            part, uneven = f"{part} (unevenly: {shares[worst]:.0%} of {worst})", True
        parts.append(part)
    if parts:
        yield Notice(
            "uneven_unscored" if uneven else "unscored",
            f"Outputs left unscored: {listing(parts, 4)}. Measured figures leave them out; "
            "corrected figures cover them.",
        )


def _unlabelled(agents: Sequence[AgentAudit]) -> Iterator[Notice]:
    bare = [agent.agent for agent in agents if not agent.n_labelled]
    if bare:
        yield Notice("no_labels", f"No labels, and so no corrected figure, for {listing(bare)}.")
    missing = {agent: _outputs(agent) - agent.n_labelled for agent in agents if agent.n_labelled}
    if not missing or sum(missing.values()) > (1 - NEARLY_ALL) * sum(map(_outputs, missing)):
        return
    worst = max(missing, key=lambda agent: missing[agent] / _outputs(agent))
    if missing[worst] >= UNEVEN * _outputs(worst):
        yield Notice(
            "nearly_all_labelled",
            f"All but {count(sum(missing.values()), 'output')} are labelled. If those were not "
            f"missed at random, {worst.agent} could be off by up to "
            f"{100 * missing[worst] / _outputs(worst):.0f} points.",
        )
