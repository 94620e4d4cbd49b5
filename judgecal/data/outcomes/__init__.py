"""The kinds of verdict and label.

`base.Outcome` is the interface, and `kinds` has its four implementations. Other code reads an
outcome's attributes, and never asks which class it has.
"""

from judgecal.data.outcomes.base import Outcome
from judgecal.data.outcomes.cells import OutcomeSpec
from judgecal.data.outcomes.direction import Direction
from judgecal.data.outcomes.kinds import Category, Pairwise, PassFail, Score
from judgecal.data.outcomes.scale import Scale

__all__ = [
    "OUTCOMES",
    "Outcome",
    "OutcomeSpec",
    "PassFail",
    "Scale",
    "outcome_from_kind",
    "outcome_from_stated",
]

OUTCOMES: list[type[Outcome]] = [Pairwise, Category, Score, PassFail]
"""Every kind, in the order in which they are tried on a column or on a user's options."""


def outcome_from_kind(
    kind: str, scale: Scale | None, categories: tuple[str, ...], direction: Direction
) -> Outcome:
    """The outcome that a result records."""
    return {outcome.kind: outcome for outcome in OUTCOMES}[kind](scale, categories, direction)


def outcome_from_stated(stated: OutcomeSpec) -> Outcome:
    """The outcome that a judge or an annotator is asked for."""
    return next(filter(None, (outcome.from_stated(stated) for outcome in OUTCOMES)))
