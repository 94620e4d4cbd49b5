"""The base of results on verdicts. It stores their outcome, so that a loaded result can print."""

from dataclasses import dataclass
from typing import Any

from judgecal.data.outcomes import outcome_from_kind
from judgecal.data.outcomes.base import Outcome
from judgecal.data.outcomes.scale import Scale
from judgecal.results.base import Result


@dataclass(frozen=True, kw_only=True, repr=False)
class GradedResult(Result):
    """A result whose figures have an outcome.

    Attributes:
        kind: The outcome of the labels, and so of corrected figures. With no labels, the judge's.
        scale: The range of its scores, if it has any.
        categories: Its categories, if it has any.
        judge_kind: The outcome of the judge's verdicts, if it differs from the labels'.
        judge_scale: In that case, the range of the judge's scores, if it gives scores.
    """

    kind: str
    scale: Scale | None
    categories: tuple[str, ...] = ()
    judge_kind: str | None = None
    judge_scale: Scale | None = None

    @property
    def outcome(self) -> Outcome:
        """The outcome of corrected figures."""
        return outcome_from_kind(self.kind, self.scale, self.categories)

    @property
    def judge_outcome(self) -> Outcome:
        """The outcome of the judge's own figures."""
        return (
            outcome_from_kind(self.judge_kind, self.judge_scale)
            if self.judge_kind
            else self.outcome
        )


def outcome_fields(outcome: Outcome, judge: Outcome) -> dict[str, Any]:
    """The fields of a `GradedResult`, from the outcomes of the labels and of the judge."""
    fields = {"kind": outcome.kind, "scale": outcome.scale, "categories": outcome.categories}
    if judge == outcome:
        return fields
    return fields | {"judge_kind": judge.kind, "judge_scale": judge.scale}
