"""One judge's section of an audit."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import TypeVar

import numpy as np

from judgecal.analysis import agreement, status
from judgecal.analysis.arms import Arm, arm_of
from judgecal.analysis.audit_result import AgentAudit, GapAudit, JudgeAudit, Thresholds
from judgecal.analysis.drawing import Draw
from judgecal.analysis.gaps import Gap
from judgecal.stats.arrays import Ints
from judgecal.stats.estimate import Estimate, jointly
from judgecal.stats.linear import Linear
from judgecal.tables.grades import Grades

Record = TypeVar("Record", AgentAudit, GapAudit)
SIGNED = (-1.0, 1.0)


@dataclass(frozen=True, eq=False)
class Scope:
    """What an audit covers, and its settings."""

    grades: Grades
    draw: Draw
    agents: list[int]
    pairs: list[tuple[int, int]]
    confidence: float
    thresholds: Thresholds

    @property
    def items(self) -> Ints:
        """The items of the agents in scope."""
        return np.concatenate([self.grades.items.of_agent(agent) for agent in self.agents])


def audit_judge(scope: Scope, judge: int) -> JudgeAudit:
    """Estimate everything about one judge, and give it a status."""
    grades, unclear = scope.grades, scope.draw.how == "unclear"
    agents, gaps, overall = _estimate(scope, scope.draw, judge)
    if unclear:
        other = _estimate(scope, replace(scope.draw, how="by-label"), judge)
        agents = list(map(_span_record, agents, other[0]))
        gaps = list(map(_span_record, gaps, other[1]))
        overall = _span(overall, other[2])
    gaps = [status.with_findings(gap) for gap in gaps]
    # An agent that this judge never saw says nothing for or against it.
    seen = [agent for agent in agents if agent.n_judged] or agents
    names = {agent.agent for agent in seen}
    compared = [gap for gap in gaps if {gap.baseline, gap.candidate} <= names]
    fingerprints = grades.verdicts.fingerprints[judge]
    can_trust = not unclear and len(fingerprints) < 2
    verdict = status.status(seen, compared, scope.thresholds, can_trust)
    differing = agreement.disagreeing(grades, judge, scope.items)
    return JudgeAudit(
        judge=grades.judges[judge],
        status=verdict,
        fingerprints=fingerprints,
        agreement=overall,
        agents=tuple(agents),
        gaps=tuple(gaps),
        weak_on=status.weak_on(agents, scope.thresholds),
        largest_favour=status.largest_favour(compared),
        more_labels=(
            status.more_labels(seen, compared, scope.thresholds)
            if verdict == "unproven" and can_trust
            else None
        ),
        n_disagreements=len(differing),
        disagreements=agreement.list_disagreements(grades, judge, differing),
    )


def _estimate(
    scope: Scope, draw: Draw, judge: int
) -> tuple[list[AgentAudit], list[GapAudit], Estimate]:
    arms = {agent: arm_of(scope.grades, draw, judge, agent) for agent in scope.agents}
    agents = [_agent(scope, judge, arm) for arm in arms.values()]
    gaps = [_gap(scope, Gap(arms[first], arms[second])) for first, second in scope.pairs]
    overall = _mean([arm.errors.agreement for arm in arms.values()])
    return agents, gaps, overall.rate(scope.confidence)


def _mean(estimates: Sequence[Linear]) -> Linear:
    defined = [estimate for estimate in estimates if estimate.defined] or estimates
    return sum(defined[1:], defined[0]) / len(defined)


def _agent(scope: Scope, judge: int, arm: Arm) -> AgentAudit:
    level, errors = scope.confidence, arm.errors
    return AgentAudit(
        agent=arm.name,
        n_judged=len(arm.scored.items),
        n_labelled=arm.n_labelled,
        n_unscored=len(arm.items) - len(arm.scored.items),
        measured=arm.measured.rate(level),
        corrected=arm.corrected_rate(level),
        agreement=errors.agreement.rate(level),
        kappa=errors.kappa.rate(level, SIGNED),
        s=errors.s.rate(level),
        f=errors.f.rate(level),
        s_minus_f=errors.slope.rate(level, SIGNED),
        confusion=agreement.confusion(scope.grades, judge, arm.items),
        _joint_s_minus_f=errors.slope.rate(jointly(level, len(scope.agents)), SIGNED),
    )


def _gap(scope: Scope, gap: Gap) -> GapAudit:
    level, joint = scope.confidence, jointly(scope.confidence, len(scope.pairs))
    double, unscored = (-2.0, 2.0), gap.unscored_effect
    return GapAudit(
        baseline=gap.baseline.name,
        candidate=gap.candidate.name,
        n_tasks=gap.n_shared,
        paired=gap.n_shared > 0,
        measured=gap.measured.interval(level),
        s_minus_f=gap.slope.rate(level, SIGNED),
        tilt=gap.tilt.interval(level),
        excess=gap.excess.interval(level, double),
        rescaled=gap.rescaled(level).interval(level),
        corrected=gap.corrected.interval(level),
        unscored_effect=None if unscored is None else unscored.interval(level, double),
        _joint_tilt=gap.tilt.interval(joint),
        _joint_excess=gap.excess.interval(joint, double),
    )


def _span(main: Estimate, other: Estimate) -> Estimate:
    """The main reading's value, with an interval that covers both readings."""
    if main.value is None:
        return main
    if other.value is None:
        return Estimate(main.value, reason=f"if the labels were drawn by label, {other.reason}")
    lows, highs = zip(main.limits, other.limits, strict=True)
    return Estimate(main.value, min(lows), max(highs))


def _span_record(main: Record, other: Record) -> Record:
    pairs = {f.name: (getattr(main, f.name), getattr(other, f.name)) for f in fields(main)}
    spans = {name: _span(*pair) for name, pair in pairs.items() if isinstance(pair[0], Estimate)}
    return replace(main, **spans)  # type: ignore[arg-type]
