"""Across agents: does a judge stretch every gap, or lift some agents, such as its own family?"""

from collections.abc import Sequence
from dataclasses import dataclass

from judgecal.analysis.auditing.findings import AgentEffect, Stretch
from judgecal.analysis.auditing.length import LengthFit
from judgecal.analysis.estimating.arms import Arm
from judgecal.analysis.estimating.scope import Scope
from judgecal.stats.estimate import Estimate, jointly
from judgecal.stats.linear import Linear

CLEAR_SPREAD = 4
"""The agents must differ by this many times the noise, in squares, to show a stretch."""
WIDE = (-20.0, 20.0)
Generosity = dict[int, Linear]
"""For each agent, what the judge gives it beyond its due, up to a constant."""


def checked_arms(scope: Scope, judge: int) -> list[Arm]:
    """The arms whose scored items have labels."""
    arms = map(scope.readings[judge].main.arm, scope.agents)
    return [arm for arm in arms if arm.errors.truth.defined]


def to_gap(scope: Scope) -> float:
    """From a difference of two agents' means to a gap on the user's scale."""
    if scope.grades.kind == "pairwise":  # An agent meets every agent but itself.
        return 2 * (len(scope.agents) - 1) / len(scope.agents)
    return scope.grades.scale.span


def _centred(values: Sequence[Linear]) -> list[Linear]:
    mean = Linear.mean(values)
    return [value - mean for value in values]


def stretch_factor(groups: Sequence[Sequence[tuple[Linear, Linear]]]) -> Linear:
    """The slope of measured on true means, from (measured, true) pairs, within each group."""
    groups = [group for group in groups if len(group) > 1]
    measured = [m for group in groups for m in _centred([pair[0] for pair in group])]
    truth = [t for group in groups for t in _centred([pair[1] for pair in group])]
    noise = sum(t.spread.variance for t in truth)
    if sum(t.value**2 for t in truth) <= CLEAR_SPREAD * noise:
        return Linear.undefined("the agents are not shown to differ enough")
    # Noise in the true means would flatten the slope, so take it out of their spread.
    squares = Linear.mean([t * t for t in truth]) - noise / len(truth)
    return Linear.mean([m * t for m, t in zip(measured, truth, strict=True)]) / squares


def stretch_of(scope: Scope, judge: int) -> Stretch | None:
    """The judge's stretch, and the agents that it does not account for. It takes three agents."""
    arms = checked_arms(scope, judge)
    if len(arms) < 3 or scope.draw.how == "unclear":
        return None
    factor = stretch_factor([[(arm.measured, arm.errors.truth) for arm in arms]])
    left = _centred([arm.measured - factor * arm.errors.truth for arm in arms])
    level, scale = (
        jointly(scope.finding_level, len(arms)),
        to_gap(scope) * len(arms) / (len(arms) - 1),
    )
    effects = [
        AgentEffect(arm.name, beyond.interval(level).scaled(scale))
        for arm, beyond in zip(arms, left, strict=True)
    ]
    favoured = tuple(effect for effect in effects if effect.effect.side)
    return Stretch(factor.interval(scope.finding_level, WIDE), favoured)


@dataclass(frozen=True, eq=False)
class Kinship:
    """One judge's arms, split into the agents of some family and the rest."""

    own: list[Arm]
    others: list[Arm]
    length: LengthFit | None

    def lift(self, values: Generosity, agents: Sequence[Arm] = ()) -> Linear:
        """The family's mean, or that of these `agents`, less the others'."""
        own, others = (
            [values[a.agent] for a in side] for side in (agents or self.own, self.others)
        )
        return Linear.mean(own) - Linear.mean(others)

    @property
    def arms(self) -> list[Arm]:
        """Both sides."""
        return self.own + self.others

    def tilts(self) -> Generosity:
        """Each agent's measured mean, less what its quality and its length account for."""
        slope, fit = Linear.mean([arm.errors.bounded_slope for arm in self.arms]), self.length
        return {
            arm.agent: arm.measured - slope * arm.errors.truth - (fit.in_tilt(arm) if fit else 0)
            for arm in self.arms
        }

    def beyond(self, factor: Linear) -> Generosity:
        """The same, if the judge's gaps are otherwise `factor` times the people's."""
        return {arm.agent: self._less_length(arm) - factor * arm.errors.truth for arm in self.arms}

    def _less_length(self, arm: Arm) -> Linear:
        fit = self.length
        return arm.measured - fit.over_label * fit.mean_length(arm) if fit else arm.measured

    def stretch(self) -> Linear:
        """The stretch among agents on the same side, which no kinship can cause."""
        sides = (self.own, self.others)
        return stretch_factor([[(self._less_length(a), a.errors.truth) for a in s] for s in sides])


def family_effect(
    scope: Scope, kin: Kinship, peers: Sequence[Kinship], level: float
) -> tuple[Estimate, tuple[AgentEffect, ...], str | None]:
    """The least lift that any fair reading leaves; that for each agent; and any doubt about it."""
    tilts, doubt = kin.tilts(), None
    readings = [tilts, kin.beyond(Linear(1.0))]
    if kin.lift({arm.agent: arm.errors.truth for arm in kin.arms}).interval(level).above(0):
        stretch = kin.stretch()
        if stretch.defined:
            readings.append(kin.beyond(stretch))
        elif not peers:
            doubt = "its family's agents are the stronger ones, and a judge may stretch any lead"
    others = [theirs for peer in peers if (theirs := peer.tilts()).keys() == tilts.keys()]
    if others:
        readings.append(
            {a: tilts[a] - Linear.mean([theirs[a] for theirs in others]) for a in tilts}
        )

    def lift(reading: Generosity, at: float, agents: Sequence[Arm] = ()) -> Estimate:
        return kin.lift(reading, agents).interval(at, WIDE).scaled(to_gap(scope))

    least = min(readings, key=lambda reading: lift(reading, level).limits[0])
    if not lift(least, level).above(0) and all(lift(r, level).above(0) for r in readings[:2]):
        doubt = "its stretch of every gap, or the other judges' like view, could account for it"
    agents = tuple(AgentEffect(arm.name, lift(least, scope.confidence, [arm])) for arm in kin.own)
    return lift(least, level), agents, doubt
