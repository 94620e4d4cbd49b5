"""What a run would do, what it did, and what a probe found."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd

from judgecal.messages import Notice
from judgecal.results.base import NoTruthValue, Result, records_frame, with_limits
from judgecal.results.findings import CheckOutcome
from judgecal.results.graded import GradedResult
from judgecal.stats.intervals import Estimate


@dataclass(frozen=True)
class JudgePlan:
    """One judge's calls. The costs, in US dollars, are null if its price is unknown."""

    judge: str
    family: str
    calls: int
    typical_cost: float | None
    worst_cost: float | None


@dataclass(frozen=True, kw_only=True, repr=False)
class DryRun(Result):
    """The calls that the store does not answer yet, and the first of their prompts."""

    _what_to_test = "plan.calls == 0"

    type: Literal["run-dry"] = "run-dry"
    calls: int
    judges: tuple[JudgePlan, ...]
    prompt: str
    warnings: tuple[Notice, ...]


@dataclass(frozen=True)
class GradedCounts:
    """One judge's rows for one agent or pair.

    Attributes:
        passes: Null unless verdicts are pass/fail.
        criterion: Null unless the run has several.
        subject: If a pass only stands for a yes that may be bad, what it is a yes to.
    """

    judge: str
    agent: str
    n_judged: int
    n_unscored: int
    passes: int | None
    criterion: str | None = None
    subject: str | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class RunSummary(Result):
    """How a run went.

    Attributes:
        calls: The replies that this run saved. The rest came from the store.
        cost: US dollars spent, or null if no price is known.
        unscored: The rows with no verdict, by reason.
        unread: Those of them with a complete reply that the user's parser cannot read.
        unversioned: The functions whose replies the next run will not use.
        stopped: Why the run ended early, if it did.
        of_parts: Whether the rows are items of checklists. `passes` then counts those that are met.
        calibrated: Whether a calibration chose the calls.
    """

    _what_to_test = "summary.exit_code == 0"

    type: Literal["run"] = "run"
    output: str | None
    store: str
    calls: int
    cost: float | None
    graded: tuple[GradedCounts, ...]
    unscored: dict[str, int]
    unread: int = 0
    unversioned: tuple[str, ...] = ()
    of_parts: bool = False
    calibrated: bool = False
    example: str | None
    stopped: str | None
    warnings: tuple[Notice, ...]

    @property
    def exit_code(self) -> int:
        return int(bool(self.stopped or self.unscored))


@dataclass(frozen=True)
class ProbeEffect(NoTruthValue):
    """What one change did to one judge. The change `repeat` is the control: it changes nothing.

    Attributes:
        shift: The changed output's gain over the plain ones. It allows for the number of changes.
        lift: The same, on the cases that did not have the top verdict already.
        changed: How often the verdict differs from the first, plain one.
        n_unscored: The cases left out because one of their calls gave no verdict.
    """

    _what_to_test = 'effect.finding == "ruled_out"'

    judge: str
    change: str
    finding: CheckOutcome
    shift: Estimate
    lift: Estimate
    changed: Estimate
    n_cases: int
    n_unscored: int


@dataclass(frozen=True, kw_only=True, repr=False)
class Probe(GradedResult):
    """The result of `judgecal.probe`."""

    _what_to_test = 'all(each.finding != "found" for each in probe.effects)'

    type: Literal["probe"] = "probe"
    confidence: float
    n_cases: int
    effects: tuple[ProbeEffect, ...]
    cost: float | None
    stopped: str | None
    warnings: tuple[Notice, ...]

    @property
    def exit_code(self) -> int:
        return int(bool(self.stopped) or any(effect.n_unscored for effect in self.effects))

    def to_frame(self, *, all_columns: bool = False) -> pd.DataFrame:
        """A row for each judge and change."""
        main = ["judge", "change", "finding", *with_limits("shift"), "n_cases", "n_unscored"]
        return records_frame(self.effects, None if all_columns else main)
