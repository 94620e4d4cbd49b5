"""The agents as seen through one judge, and one reading of how labels were drawn."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import combinations

import numpy as np

from judgecal.analysis.estimating.arms import Arm
from judgecal.analysis.estimating.drawing import Draw
from judgecal.analysis.estimating.gaps import Gap
from judgecal.stats.arrays import Bools, Floats, Ints, distinct
from judgecal.stats.estimate import Estimate
from judgecal.tables.grades import Grades, pick, pick_one

Pair = tuple[int, int]


@dataclass(frozen=True, eq=False)
class Lens:
    """Gives arms and gaps. `keep` narrows them to some items, such as a segment."""

    grades: Grades
    draw: Draw
    score: Floats
    keep: Bools | None = None
    predicted: Floats | None = None
    _arms: dict[int, Arm] = field(default_factory=dict, init=False)

    def _arm(self, agent: int, items: Ints) -> Arm:
        kept = items if self.keep is None else items[self.keep[items]]
        return Arm(agent, self.grades, self.draw, kept, self.score, self.predicted)

    def arm(self, agent: int) -> Arm:
        """All of an agent's outputs, or all its comparisons."""
        if agent not in self._arms:
            self._arms[agent] = self._arm(agent, self.grades.items.of_agent(agent))
        return self._arms[agent]

    def gap(self, baseline: int, candidate: int) -> Gap:
        """The gap between two agents."""
        names = self.grades.agents[baseline], self.grades.agents[candidate]
        if self.grades.kind == "pairwise":
            return Gap(
                *names, (self._arm(candidate, self.grades.items.of_pair(baseline, candidate)),)
            )
        return Gap(*names, (self.arm(baseline), self.arm(candidate)))

    def within(self, keep: Bools) -> "Lens":
        """The same lens on fewer items."""
        return replace(self, keep=keep if self.keep is None else keep & self.keep)


@dataclass(frozen=True)
class Readings:
    """One lens for each way in which the labels may have been drawn: two if that is unclear."""

    lenses: tuple[Lens, ...]

    @classmethod
    def of(cls, lens: Lens) -> "Readings":
        """The readings that a lens's draw leaves open."""
        if lens.draw.how != "unclear" or lens.grades.kind != "pass_fail":
            return cls((lens,))
        return cls((lens, replace(lens, draw=replace(lens.draw, how="by-label"))))

    @property
    def main(self) -> Lens:
        """The reading that gives the value."""
        return self.lenses[0]

    def estimate(self, through: Callable[[Lens], Estimate]) -> Estimate:
        """An estimate whose interval spans every reading."""
        return reduce(span, map(through, self.lenses))

    def rate(self, agent: int, confidence: float) -> Estimate:
        """An agent's corrected figure, from 0 to 1."""
        return self.estimate(lambda lens: lens.arm(agent).corrected_rate(confidence))

    def gap(self, pair: Pair, confidence: float) -> Estimate:
        """A corrected gap, from −1 to 1."""
        return self.estimate(lambda lens: lens.gap(*pair).corrected.interval(confidence))

    def within(self, keep: Bools) -> "Readings":
        """The same readings on fewer items."""
        return Readings(tuple(lens.within(keep) for lens in self.lenses))


def span(main: Estimate, other: Estimate) -> Estimate:
    """The main reading's value, with an interval that covers both readings."""
    if main.value is None:
        return main
    if other.value is None:
        return Estimate(main.value, reason=f"if the labels were drawn by label, {other.reason}")
    lows, highs = zip(main.limits, other.limits, strict=True)
    return Estimate(main.value, min(lows), max(highs))


def all_pairs(grades: Grades, agents: Sequence[int]) -> list[Pair]:
    """Every pair of these agents that can be compared."""
    pairs = list(combinations(agents, 2))
    if grades.kind != "pairwise":
        return pairs
    met = set(zip(*np.divmod(distinct(grades.items.series)[0], len(grades.agents)), strict=True))
    return [pair for pair in pairs if pair in met]


def agents_and_pairs(
    grades: Grades, wanted: str | Sequence[str] | None, baseline: str | None
) -> tuple[list[int], list[Pair]]:
    """The chosen agents, and every pair of them or each one against the baseline."""
    agents = pick(grades.agents, wanted, "agent")
    if baseline is None:
        return agents, all_pairs(grades, agents)
    base = pick_one(grades.agents, baseline, "agent")
    agents = sorted({*agents, base})
    return agents, [(base, sum(pair) - base) for pair in all_pairs(grades, agents) if base in pair]
