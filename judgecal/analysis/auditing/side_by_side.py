"""Which judge to use. Held-out labels take no part, since they are to certify the choice."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from judgecal.analysis.auditing.audit_result import JudgeAudit
from judgecal.analysis.auditing.causes import Causes
from judgecal.analysis.auditing.findings import JudgeDifference, SideBySide
from judgecal.analysis.auditing.judges import audit_judge
from judgecal.analysis.estimating.arms import Arm
from judgecal.analysis.estimating.scope import Scope
from judgecal.stats.estimate import Estimate, jointly
from judgecal.stats.linear import Linear

BEST_FIRST = ["trusted", "unproven", "tilted", "weak"]


def side_by_side(scope: Scope, judges: Sequence[JudgeAudit]) -> SideBySide | None:
    """Recommend the judge with the best status, then the most agreement; compare the rest."""
    held_out = scope.grades.labels.held_out
    if len(judges) < 2 or held_out.all():
        return None
    if held_out.any():
        grades = scope.grades.with_votes(~held_out)
        scope = replace(scope, grades=grades, draw=scope.draw.again(grades))
        judges = [audit_judge(scope, Causes(scope), judge) for judge in scope.judges]

    def merit(i: int) -> tuple[bool, int, float]:
        agreed = sum((a.agreement.value or 0) * a.n_judged for a in judges[i].agents)
        return not agreed, BEST_FIRST.index(judges[i].status), -agreed

    best, *others = (scope.judges[i] for i in sorted(range(len(judges)), key=merit))
    level = jointly(scope.confidence, len(judges) * (len(judges) - 1) // 2)
    differences = tuple(_difference(scope, other, best, level) for other in others)
    return SideBySide(
        scope.grades.judges[best], int(scope.grades.labelled[scope.keep].sum()), differences
    )


def _difference(scope: Scope, judge: int, best: int, level: float) -> JudgeDifference:
    scores = scope.grades.verdicts.score
    both = ~np.isnan(scores[judge] + scores[best])
    theirs, ours = (scope.readings[j] for j in (judge, best))
    if not both.all():
        theirs, ours = theirs.within(both), ours.within(both)

    def of(measure: Callable[[Arm], Linear]) -> Estimate:
        def through(reading: int) -> Estimate:
            first, second = theirs.lenses[reading], ours.lenses[reading]
            parts = [measure(first.arm(a)) - measure(second.arm(a)) for a in scope.agents]
            return Linear.mean([p for p in parts if p.defined] or parts).interval(level, (-2, 2))

        return theirs.estimate(lambda lens: through(theirs.lenses.index(lens)))

    agreement, slope = of(lambda arm: arm.errors.agreement), of(lambda arm: arm.errors.slope)
    return JudgeDifference(scope.grades.judges[judge], agreement, slope)
