"""The gap between two agents, split as: measured = true × (s − f) + tilt."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

from judgecal.analysis.arms import Arm
from judgecal.stats.linear import Linear
from judgecal.tables.grades import Grades, pick, pick_one


@dataclass(frozen=True, eq=False)
class Gap:
    """Candidate minus baseline, on the tasks that both ran, or on all if they share none."""

    baseline: Arm
    candidate: Arm

    @cached_property
    def n_shared(self) -> int:
        """How many tasks both agents ran."""
        return int((self.baseline.has_task & self.candidate.has_task).sum())

    def _on_shared_tasks(self, first: Arm, second: Arm) -> tuple[Arm, Arm]:
        if not self.n_shared:
            return first, second
        return first.where(second.has_task[first.task]), second.where(first.has_task[second.task])

    @cached_property
    def whole(self) -> tuple[Arm, Arm]:
        """Both agents' outputs on those tasks."""
        return self._on_shared_tasks(self.baseline, self.candidate)

    @cached_property
    def scored(self) -> tuple[Arm, Arm]:
        """Their scored outputs, on the tasks that the judge scored for both."""
        first, second = self.whole
        return self._on_shared_tasks(first.scored, second.scored)

    @cached_property
    def corrected(self) -> Linear:
        """The people's gap over every output."""
        return self.whole[1].corrected - self.whole[0].corrected

    @cached_property
    def measured(self) -> Linear:
        """The judge's gap, on the tasks that it scored for both agents."""
        return self.scored[1].measured - self.scored[0].measured

    @cached_property
    def truth(self) -> Linear:
        """The people's gap on those same tasks."""
        return self.scored[1].errors.truth - self.scored[0].errors.truth

    @cached_property
    def slope(self) -> Linear:
        """The two agents' mean s − f."""
        return (self.scored[0].errors.slope + self.scored[1].errors.slope) / 2

    @cached_property
    def tilt(self) -> Linear:
        """The gap that the judge would show between two equally good agents."""
        first, second = (arm.errors.bounded_slope for arm in self.scored)
        return self.measured - self.truth * (first + second) / 2

    @cached_property
    def excess(self) -> Linear:
        """How much larger the judge's gap is than the people's."""
        return self.measured - self.truth

    @property
    def unscored_effect(self) -> Linear | None:
        """How far the outputs that the judge left unscored move the people's gap, if any did."""
        return None if self.scored == self.whole else self.corrected - self.truth

    def rescaled(self, confidence: float) -> Linear:
        """The measured gap over s − f, which is right only if there is no tilt."""
        shown = self.slope.interval(confidence).above(0)
        return self.measured / self.slope.unless(not shown, "s − f is not shown to be above zero")


def agents_and_pairs(
    grades: Grades, wanted: str | Sequence[str] | None, baseline: str | None
) -> tuple[list[int], list[tuple[int, int]]]:
    """The chosen agents, and every pair of them or each one against the baseline."""
    agents = pick(grades.agents, wanted, "agent")
    if baseline is None:
        return agents, list(combinations(agents, 2))
    base = pick_one(grades.agents, baseline, "agent")
    return sorted({*agents, base}), [(base, agent) for agent in agents if agent != base]
