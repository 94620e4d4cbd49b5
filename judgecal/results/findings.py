"""The records of an audit's further findings: causes of bias, ranks and segments."""

from dataclasses import dataclass
from typing import Literal

from judgecal.results.base import NoTruthValue
from judgecal.stats.intervals import Estimate

CheckOutcome = Literal["found", "ruled_out", "not_enough_data"]
CauseName = Literal["position", "length", "family"]


def check_outcome(effect: Estimate, tolerance: float) -> CheckOutcome:
    """An effect is found if its interval excludes 0, and ruled out if it is within ±tolerance."""
    if effect.side:
        return "found"
    return "ruled_out" if effect.within(tolerance) else "not_enough_data"


@dataclass(frozen=True)
class AgentEffect:
    """An effect on one agent."""

    agent: str
    effect: Estimate


@dataclass(frozen=True)
class Cause(NoTruthValue):
    """One possible cause of bias. Its interval is adjusted for the number of checks.

    Attributes:
        finding: `found`, `ruled_out` or `not_enough_data`. It shows an association, not a cause.
        effect: The gain from being shown first, twice as long, or of the judge's family, as a gap.
        ruled_out_above: If it is `ruled_out`, the largest size that is still possible.
        shown_for: The one agent that `effect` is about, if it was not found on average.
        reason: Why the data cannot decide, if that is known.
    """

    _what_to_test = 'cause.finding == "ruled_out"'

    cause: CauseName
    finding: CheckOutcome
    effect: Estimate
    ruled_out_above: float | None = None
    reason: str | None = None
    agents: tuple[AgentEffect, ...] = ()
    shown_for: str | None = None


@dataclass(frozen=True)
class PositionConsistency:
    """How a judge's verdict changes with the order, on the `n_pairs` seen in both orders.

    Attributes:
        consistent: The same winner, or a tie, both times.
        first_twice: The output that was shown first won both times.
        second_twice: The output that was shown second won both times.
        tie_twice: The part of `consistent` that is ties.
        tie_once: A winner in one order and a tie in the other.
    """

    n_pairs: int
    consistent: Estimate
    first_twice: Estimate
    second_twice: Estimate
    tie_twice: Estimate
    tie_once: Estimate


@dataclass(frozen=True)
class Stretch:
    """How a judge's gaps scale with the people's, across agents.

    Attributes:
        factor: Above 1, it widens every gap; below 1, it narrows them.
        favoured: The agents that it is shown to rate higher or lower than that factor explains.
        could_be_noise: Whether noisy labels, which narrow the people's gaps, could explain it.
    """

    factor: Estimate
    favoured: tuple[AgentEffect, ...]
    could_be_noise: bool = False


@dataclass(frozen=True)
class AgentRank:
    """An agent's corrected rank. All agents' ranges, `best` to `worst`, hold together.

    Attributes:
        judge_ranks: Its rank by each judge's own figures.
        reversed: For each judge, the agents that it puts below this one but that are shown better.
    """

    agent: str
    rank: int | None
    best: int
    worst: int
    judge_ranks: dict[str, int | None]
    reversed: dict[str, tuple[str, ...]]


@dataclass(frozen=True)
class SliceGap(NoTruthValue):
    """A gap within a segment.

    Attributes:
        against_average: Whether its simultaneous interval shows it to reverse the overall gap.
        class: For categories, the class whose share it is about.
    """

    _what_to_test = "gap.corrected.above(0)"

    baseline: str
    candidate: str
    corrected: Estimate
    against_average: bool
    class_: str | None = None


@dataclass(frozen=True)
class Slice:
    """One segment, with each judge's agreement there."""

    segment: str
    n_tasks: int
    n_labelled: int
    agreement: dict[str, Estimate]
    gaps: tuple[SliceGap, ...]


@dataclass(frozen=True)
class WorstSegment:
    """The segment on which a judge is shown to agree least. Its intervals allow for the search.

    Attributes:
        n_labelled: The segment's labelled outputs that the judge scored.
        elsewhere: The judge's agreement on the column's other segments.
        n_segments: How many segments were tested, in all columns.
        unreliable: Whether its own figures miss a requirement of `trusted`.
    """

    column: str
    segment: str
    n_labelled: int
    agreement: Estimate
    elsewhere: Estimate
    n_segments: int
    unreliable: bool = False
