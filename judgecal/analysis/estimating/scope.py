"""What an audit covers, its settings, and the units of its figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from judgecal.analysis.estimating.drawing import Draw, find_draw
from judgecal.analysis.estimating.lens import Lens, Pair, Readings
from judgecal.stats.arrays import Bools, Ints
from judgecal.stats.estimate import Estimate, jointly
from judgecal.tables.grades import Grades, pick
from judgecal.tables.traits import Traits


@dataclass(frozen=True)
class Thresholds:
    """What a judge must be shown to meet in order to be `trusted`."""

    min_s_minus_f: float = 0.5
    max_favour: float = 0.05


@dataclass(frozen=True, eq=False)
class Scope:
    """The work is done from 0 to 1. `level` and `difference` put a figure on the user's scale."""

    grades: Grades
    traits: Traits
    draw: Draw
    agents: list[int]
    pairs: list[Pair]
    judges: list[int]
    confidence: float
    thresholds: Thresholds

    @cached_property
    def keep(self) -> Bools:
        """Which items involve only agents in scope. One agent alone keeps all its comparisons."""
        chosen = np.isin(np.arange(len(self.grades.agents)), self.agents)
        sides = [chosen[side.codes] for side in self.grades.items.sides]
        keep: Bools = np.all(sides, axis=0) if self.pairs else np.any(sides, axis=0)
        return keep

    @cached_property
    def items(self) -> Ints:
        """Those items."""
        return np.flatnonzero(self.keep)

    @cached_property
    def readings(self) -> dict[int, Readings]:
        """The lenses of each judge in scope."""
        keep, scores = None if self.keep.all() else self.keep, self.grades.verdicts.score
        return {j: Readings.of(Lens(self.grades, self.draw, scores[j], keep)) for j in self.judges}

    @property
    def finding_level(self) -> float:
        """The level for each of an audit's five checks: three causes, stretch and segments."""
        return jointly(self.confidence, 5)

    @property
    def tolerance(self) -> float:
        """The favour that a trusted judge may have, on the user's scale."""
        return self.thresholds.max_favour * self.grades.scale.span

    def level(self, estimate: Estimate) -> Estimate:
        """A mean on the user's scale."""
        return estimate.scaled(self.grades.scale.span, self.grades.scale.low)

    def difference(self, estimate: Estimate) -> Estimate:
        """A difference on the user's scale."""
        return estimate.scaled(self.grades.scale.span)


def scope_of(
    grades: Grades,
    agents: list[int],
    pairs: list[Pair],
    judge: str | Sequence[str] | None,
    labels_drawn: str | None,
    drawn_by: str | None,
    confidence: float,
) -> Scope:
    """A scope with the usual thresholds and no outputs."""
    draw, judges = find_draw(grades, labels_drawn, drawn_by), pick(grades.judges, judge, "judge")
    return Scope(
        grades, Traits(grades, None, {}), draw, agents, pairs, judges, confidence, Thresholds()
    )
