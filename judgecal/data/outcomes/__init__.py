"""The kinds of verdict and label. Each is one module, listed here; nothing else names one."""

from judgecal.data.outcomes.base import Outcome
from judgecal.data.outcomes.cells import OutcomeSpec
from judgecal.data.outcomes.kinds import Category, Pairwise, PassFail, Score
from judgecal.data.outcomes.scale import Scale

__all__ = ["OUTCOMES", "Outcome", "PassFail", "Scale", "Stated", "outcome_named", "outcome_stated"]

OUTCOMES: list[type[Outcome]] = [Pairwise, Category, Score, PassFail]
"""The first that recognises a column, or a request to a judge, takes it."""


def outcome_from_kind(kind: str, scale: Scale | None, categories: tuple[str, ...] = ()) -> Outcome:
    """The outcome that a result records."""
    return {outcome.kind: outcome for outcome in OUTCOMES}[kind](scale, categories)


def outcome_from_stated(stated: OutcomeSpec) -> Outcome:
    """The outcome that a judge or a person is asked for."""
    return next(filter(None, (outcome.from_stated(stated) for outcome in OUTCOMES)))
