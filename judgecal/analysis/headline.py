"""The lens that gives the best corrected figures."""

from judgecal.analysis.lens import Readings
from judgecal.analysis.scope import Scope


def headline_of(scope: Scope) -> tuple[Readings, tuple[str, ...]]:
    """The readings, and the judges behind them: the one that agrees with the most labels."""

    def agreed(judge: int) -> float:
        arms = map(scope.readings[judge].main.arm, scope.agents)
        return sum(
            a.errors.agreement.value * len(a.scored.items)
            for a in arms
            if a.errors.agreement.defined
        )

    best = max(scope.judges, key=agreed)
    return scope.readings[best], (scope.grades.judges[best],)
