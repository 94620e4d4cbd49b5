"""What `correct` returns."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd

from judgecal.data.outcomes.base import Outcome
from judgecal.data.outcomes.kinds import PassFail
from judgecal.messages import Notice
from judgecal.results.base import NoTruthValue, Result, records_frame, with_limits
from judgecal.results.graded import DirectedFigures
from judgecal.stats.intervals import Estimate


@dataclass(frozen=True, kw_only=True, repr=False)
class Correction(Result):
    """A reported gap or rate, corrected.

    Attributes:
        of: `gap` or `rate`.
        tilt_to_erase: For a gap, the tilt that would account for all of it.
    """

    _what_to_test = "correction.corrected.above(0)"

    type: Literal["correct"] = "correct"
    of: str
    confidence: float
    measured: Estimate
    s: Estimate
    f: Estimate
    corrected: Estimate
    tilt_to_erase: float | None
    assumptions: tuple[str, ...]
    warnings: tuple[Notice, ...]

    def to_frame(self, *, all_columns: bool = False) -> pd.DataFrame:
        """The result as one row."""
        main = ["of", "measured", "s", "f", *with_limits("corrected")]
        return records_frame([self], None if all_columns else main)


@dataclass(frozen=True)
class BatchAgent(NoTruthValue):
    """One agent's measured and corrected pass rates in a batch.

    Attributes:
        borrowed: The audit gives no s and f for it, so `s`, `f` and `corrected` are undefined.
            In a result of version 0.1.0 they come from other agents' s and f.
    """

    _what_to_test = "agent.corrected.above(0.8)"

    agent: str
    n_judged: int
    n_unscored: int
    borrowed: bool
    measured: Estimate
    s: Estimate
    f: Estimate
    corrected: Estimate


@dataclass(frozen=True)
class BatchGap(NoTruthValue):
    """Candidate minus baseline.

    Attributes:
        measured: The judge's gap. It has no interval if either agent has no s and f.
        corrected: Undefined if either agent has no s and f.
        tilt_to_erase: Null, except in a result of version 0.1.0 that used other agents' rates.
    """

    _what_to_test = "gap.corrected.above(0)"

    baseline: str
    candidate: str
    measured: Estimate
    corrected: Estimate
    tilt_to_erase: float | None


@dataclass(frozen=True, kw_only=True, repr=False)
class BatchCorrection(DirectedFigures, Result):
    """A batch of verdicts, corrected. `status` is the judge's in the earlier audit."""

    _what_to_test = "batch.agents[0].corrected.above(0.8)"

    type: Literal["correct-batch"] = "correct-batch"
    judge: str
    status: str
    confidence: float
    agents: tuple[BatchAgent, ...]
    gaps: tuple[BatchGap, ...]
    assumptions: tuple[str, ...]
    warnings: tuple[Notice, ...]

    @property
    def outcome(self) -> Outcome:
        """The outcome of its figures."""
        return PassFail(direction=self.direction)

    def agents_frame(self, *, all_columns: bool = False) -> pd.DataFrame:
        """A row for each agent."""
        main = ["agent", "n_judged", "n_unscored", "measured", "s", "f", *with_limits("corrected")]
        return records_frame(self.agents, None if all_columns else main)

    def gaps_frame(self, *, all_columns: bool = False) -> pd.DataFrame:
        """A row for each pair."""
        main = ["baseline", "candidate", "measured", *with_limits("corrected")]
        return records_frame(self.gaps, None if all_columns else main)
