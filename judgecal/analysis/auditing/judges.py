"""One judge's section of an audit."""

from collections.abc import Iterable
from dataclasses import fields, is_dataclass, replace
from functools import reduce
from typing import Any, TypeVar

import numpy as np

from judgecal.analysis.auditing import agreement, disagreements, status
from judgecal.analysis.auditing.audit_result import (
    AgentAudit,
    GapAudit,
    HeadToHead,
    JudgeAudit,
    Outcomes,
)
from judgecal.analysis.auditing.causes import Causes
from judgecal.analysis.auditing.position import position_of, repeat_agreement
from judgecal.analysis.auditing.standing import stretch_of
from judgecal.analysis.estimating.arms import Arm
from judgecal.analysis.estimating.errors import outcomes, voted_outcomes
from judgecal.analysis.estimating.gaps import Gap
from judgecal.analysis.estimating.lens import Lens, Readings, span
from judgecal.analysis.estimating.scope import Scope
from judgecal.stats.estimate import Estimate, jointly
from judgecal.stats.linear import Linear

Record = TypeVar("Record")
SIGNED, DOUBLE, WIDE = (-1.0, 1.0), (-2.0, 2.0), (-100.0, 100.0)


def audit_judge(scope: Scope, causes: Causes, judge: int) -> JudgeAudit:
    """Estimate everything about one judge, and give it a status."""
    grades, readings = scope.grades, scope.readings[judge]
    agents = [
        _spanned(_agent(scope, lens.arm(a)) for lens in readings.lenses) for a in scope.agents
    ]
    gaps = [
        status.with_findings(
            _spanned(_gap(scope, causes, judge, lens.gap(*pair)) for lens in readings.lenses)
        )
        for pair in scope.pairs
    ]
    # An agent that this judge never saw says nothing for or against it.
    calls = grades.verdicts.calls
    asked = calls.item[slice(*np.searchsorted(calls.judge, [judge, judge + 1]))]
    met = np.any(
        [np.bincount(s.codes[asked], None, len(grades.agents)) for s in grades.items.sides], 0
    )
    seen = [agent for a, agent in zip(scope.agents, agents, strict=True) if met[a]] or agents
    names = {agent.agent for agent in seen}
    compared = [gap for gap in gaps if {gap.baseline, gap.candidate} <= names]
    fingerprints = grades.verdicts.fingerprints[judge]
    can_trust = scope.draw.how != "unclear" and len(fingerprints) < 2
    limits = replace(scope.thresholds, max_favour=scope.tolerance)
    verdict = status.status(seen, compared, limits, can_trust)
    settling = verdict == "unproven" and can_trust

    found, position = [causes.length(judge), causes.family(judge)], None
    if grades.kind == "pairwise":
        position, lead, by_agent = position_of(scope, judge)
        found.insert(0, causes.position(lead, by_agent))
    differing = disagreements.disagreeing(scope, judge)
    return JudgeAudit(
        judge=grades.judges[judge],
        status=verdict,
        fingerprints=fingerprints,
        agreement=overall_agreement(scope, readings),
        votes=agreement.votes_with(scope, judge) if grades.kind == "pairwise" else None,
        repeat_agreement=repeat_agreement(scope, judge),
        agents=tuple(agents),
        gaps=tuple(gaps),
        position=position,
        stretch=stretch_of(scope, judge),
        causes=tuple(found),
        weak_on=status.weak_on(agents, limits),
        largest_favour=status.largest_favour(compared),
        more_labels=status.more_labels(seen, compared, limits) if settling else None,
        n_disagreements=len(differing),
        disagreements=disagreements.listed(scope, judge, differing),
    )


def overall_agreement(scope: Scope, readings: Readings) -> Estimate:
    """The mean agreement over the labelled agents."""

    def through(lens: Lens) -> Estimate:
        parts = [lens.arm(agent).errors.agreement for agent in scope.agents]
        return Linear.mean([part for part in parts if part.defined] or parts).rate(scope.confidence)

    return readings.estimate(through)


def _slope(scope: Scope, slope: Linear, level: float) -> Estimate:
    """A difference of two rates lies within ±1; a slope of scores need not."""
    return (
        slope.interval(level, WIDE) if scope.grades.kind == "score" else slope.rate(level, SIGNED)
    )


def _agent(scope: Scope, arm: Arm) -> AgentAudit:
    level, errors, kind = scope.confidence, arm.errors, scope.grades.kind
    scores = kind == "score"
    s, f = (
        scope.level(x.interval(level, WIDE)) if scores else x.rate(level)
        for x in (errors.s, errors.f)
    )
    return AgentAudit(
        agent=arm.name,
        n_judged=len(arm.scored.items),
        n_labelled=arm.n_labelled,
        n_unscored=len(arm.items) - len(arm.scored.items),
        measured=scope.level(arm.measured.rate(level)),
        corrected=scope.level(arm.corrected_rate(level)),
        agreement=errors.agreement.rate(level),
        kappa=errors.kappa.rate(level, SIGNED),
        s=s,
        f=f,
        s_minus_f=_slope(scope, errors.slope, level),
        confusion=agreement.confusion(arm) if kind == "pass_fail" else None,
        without_ties=errors.without_ties.rate(level) if kind == "pairwise" else None,
        offset=scope.difference((arm.measured - errors.truth).interval(level)) if scores else None,
        rank_correlation=errors.rank_correlation.rate(level, SIGNED) if scores else None,
        _joint_s_minus_f=_slope(scope, errors.slope, jointly(level, len(scope.agents))),
    )


def _gap(scope: Scope, causes: Causes, judge: int, gap: Gap) -> GapAudit:
    level, joint = scope.confidence, jointly(scope.confidence, len(scope.pairs))
    unscored = gap.unscored_effect

    def shown(linear: Linear, at: float = level, bounds: tuple[float, float] = SIGNED) -> Estimate:
        return scope.difference(linear.interval(at, bounds))

    return GapAudit(
        baseline=gap.baseline,
        candidate=gap.candidate,
        n_tasks=gap.n_shared,
        paired=gap.n_shared > 0,
        measured=shown(gap.measured),
        s_minus_f=_slope(scope, gap.slope, level),
        tilt=shown(gap.tilt, level, DOUBLE),
        excess=shown(gap.excess, level, DOUBLE),
        rescaled=shown(gap.rescaled(level)),
        corrected=shown(gap.corrected),
        unscored_effect=None if unscored is None else shown(unscored, level, DOUBLE),
        tilt_from_length=causes.tilt_from_length(judge, gap),
        head_to_head=_head_to_head(gap.arms[0], level) if len(gap.arms) == 1 else None,
        _joint_tilt=shown(gap.tilt, joint, DOUBLE),
        _joint_excess=shown(gap.excess, joint, DOUBLE),
    )


def _head_to_head(arm: Arm, level: float) -> HeadToHead:
    measured, corrected = [arm.measured] * 3, [arm.corrected] * 3
    if arm.measured.defined:
        measured = [arm.scored.rows.mean(share) for share in outcomes(arm.scored.score)]
    if arm.corrected.defined:
        voted = voted_outcomes(arm)
        wins, losses = arm.sample.mean(voted[0]), arm.sample.mean(voted[1])
        corrected = [wins, losses, (1 - wins - losses) + Linear.noise(0.5**0.5 / arm.n_labelled)]
    errors = arm.errors
    return HeadToHead(
        n_comparisons=len(arm.items),
        n_labelled=arm.n_labelled,
        measured=Outcomes(*(share.rate(level) for share in measured)),
        corrected=Outcomes(*(share.rate(level) for share in corrected)),
        agreement=errors.agreement.rate(level),
        without_ties=errors.without_ties.rate(level),
        s=errors.s.rate(level),
        f=errors.f.rate(level),
    )


def _spanned(records: Iterable[Record]) -> Record:
    """The first reading's record, with intervals that span the others'."""

    def join(main: Any, other: Any) -> Any:
        if isinstance(main, Estimate):
            return span(main, other)
        if not is_dataclass(main) or isinstance(main, type):
            return main
        parts = {f.name: join(getattr(main, f.name), getattr(other, f.name)) for f in fields(main)}
        return replace(main, **parts)

    return reduce(join, records)
