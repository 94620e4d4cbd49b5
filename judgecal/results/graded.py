"""The base of results on verdicts. It stores their outcome, so that a loaded result can print."""

from dataclasses import dataclass
from typing import Any

from judgecal.data.options import Rollup
from judgecal.data.outcomes import outcome_from_kind
from judgecal.data.outcomes.base import Outcome
from judgecal.data.outcomes.direction import Direction, HigherIs
from judgecal.data.outcomes.kinds import PartsMet
from judgecal.data.outcomes.scale import Scale
from judgecal.results.base import Result


@dataclass(frozen=True, kw_only=True, repr=False)
class DirectedFigures:
    """Figures whose grades have a direction.

    Attributes:
        higher_is: What a high label says of an output. With no labels, a high verdict. If it is
            `worse`, the figures are of reversed grades, so that higher is better. If it is
            `unknown`, they are of the grades as written, and a rank of 1 is only the highest.
        judge_higher_is: The same for the verdicts, if it differs.
        subject: What is graded, if its name does not show that more is better.
    """

    higher_is: HigherIs = "better"
    judge_higher_is: HigherIs | None = None
    subject: str = ""

    @property
    def direction(self) -> Direction:
        """The direction of the labels."""
        return Direction(self.higher_is, self.subject)

    @property
    def judge_direction(self) -> Direction:
        """The direction of the verdicts."""
        return Direction(self.judge_higher_is or self.higher_is, self.subject)


def direction_fields(labels: Direction, judge: Direction) -> dict[str, Any]:
    """The fields of `DirectedFigures`."""
    return {
        "higher_is": labels.higher_is,
        "judge_higher_is": None if judge.higher_is == labels.higher_is else judge.higher_is,
        "subject": labels.subject or judge.subject,
    }


@dataclass(frozen=True, kw_only=True, repr=False)
class GradedFigures(DirectedFigures):
    """Figures that have an outcome.

    Attributes:
        kind: The outcome of the labels, and so of corrected figures: `pass_fail`, `score`,
            `category` or `pairwise`. With no labels, the judge's.
        scale: The range of its scores, if it has any.
        categories: Its categories, if it has any.
        judge_kind: The outcome of the judge's verdicts, if it differs from the labels'.
        judge_scale: In that case, the range of the judge's scores, if it gives scores.
        rollup: If outputs are graded in parts, how those make one grade. With `share`, means and
            gaps are of the outputs' scores, and counts, s and f are of parts.
    """

    kind: str
    scale: Scale | None
    categories: tuple[str, ...] = ()
    judge_kind: str | None = None
    judge_scale: Scale | None = None
    rollup: Rollup | None = None

    @property
    def outcome(self) -> Outcome:
        """The outcome of corrected figures."""
        return self._outcome(self.direction)

    @property
    def judge_outcome(self) -> Outcome:
        """The outcome of the judge's own figures."""
        if self.judge_kind:
            return outcome_from_kind(self.judge_kind, self.judge_scale, (), self.judge_direction)
        return self._outcome(self.judge_direction)

    def _outcome(self, direction: Direction) -> Outcome:
        if self.rollup == "share" and self.kind == PartsMet.kind:
            return PartsMet(direction=direction)
        return outcome_from_kind(self.kind, self.scale, self.categories, direction)


@dataclass(frozen=True, kw_only=True, repr=False)
class GradedResult(GradedFigures, Result):
    """A result whose figures have an outcome."""


def outcome_fields(outcome: Outcome, judge: Outcome) -> dict[str, Any]:
    """The fields of `GradedFigures`, from the outcomes of the labels and of the judge."""
    fields: dict[str, Any] = {
        "kind": outcome.kind,
        "scale": outcome.scale,
        "categories": outcome.categories,
    }
    fields |= direction_fields(outcome.direction, judge.direction)
    if judge == outcome:
        return fields
    return fields | {"judge_kind": judge.kind, "judge_scale": judge.scale}
