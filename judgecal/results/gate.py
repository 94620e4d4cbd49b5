"""The release record that a gate returns."""

import re
from dataclasses import dataclass, field
from itertools import product
from typing import Any, Literal

import pandas as pd

from judgecal.messages import Notice, count, printable
from judgecal.results.base import NoTruthValue, Result, records_frame, with_limits
from judgecal.results.look import Look
from judgecal.stats.intervals import Estimate

Decision = Literal["pass", "fail", "undecided"]
Unit = Literal["task", "cluster"]
EXIT_CODES = {"pass": 0, "fail": 1, "undecided": 3}
MAX_REPR_LENGTH = 240
"""pytest cuts the middle out of a longer `repr`."""
REASON_ENDS = (r", and |\. (?=[A-Z])", r"\. (?=[A-Z])")
"""The end of a reason's first clause, and of its first sentence."""


def decide(*, passed: bool, failed: bool = False) -> Decision:
    """A rule that is shown neither to hold nor to be broken is undecided."""
    if failed:
        return "fail"
    return "pass" if passed else "undecided"


@dataclass(frozen=True)
class OutputId:
    """One output. `run` is empty if the verdicts name no runs."""

    task: str
    agent: str
    run: str = ""

    def __str__(self) -> str:
        run = f" (run {self.run})" if self.run else ""
        return f"{self.task}{run} of {self.agent}"


@dataclass(frozen=True)
class RuleDecision(NoTruthValue):
    """The decision on one rule, and the reason for it.

    Attributes:
        rule: The rule's key in the policy, or the name of a check that every gate makes.
        detail: The reason, in words. If the rule is undecided, it says what to add.
        to_label: The outputs whose labels would decide it.
        too_few_tasks: Whether it would probably stay undecided with a label on every output.
        lacks_evidence: Whether it holds as observed, and only missing evidence keeps it undecided.
    """

    _what_to_test = 'rule.decision == "pass"'

    rule: str
    decision: Decision
    detail: str
    estimate: Estimate | None = None
    to_label: tuple[OutputId, ...] = ()
    too_few_tasks: bool = False
    lacks_evidence: bool = False


@dataclass(frozen=True)
class FailureBound(NoTruthValue):
    """One-sided confidence limits on the share of the candidate's units that have a failure.

    Attributes:
        n_unresolved: Units with a missing or unscored case. The upper limit takes them as failed.
        n_missed: Units in which labels show a failure that the judge passed.
        n_labelled: Units that have a label.
    """

    _what_to_test = "bound.upper < 0.05"

    n_units: int
    n_failed: int
    n_unresolved: int
    n_missed: int
    lower: float
    upper: float
    n_labelled: int | None = None


@dataclass(frozen=True)
class GateCounts:
    """The size of the evidence on the policy's agents.

    Attributes:
        units: The independent units: clusters if there are any, and otherwise tasks.
        runs: Each number of runs that some task has.
        unresolved: The outputs with no usable grade; under an inventory, the cases with none.
        of_parts: Whether `outputs`, `labels` and `unscored` count the parts of outputs.
    """

    tasks: int
    units: int
    runs: tuple[int, ...]
    outputs: int
    labels: int
    unscored: int
    unresolved: int
    of_parts: bool = False


@dataclass(frozen=True, kw_only=True, repr=False)
class Gate(Result):
    """The release record. It is true only if the gate passed, so `assert judgecal.gate(…)` works.

    Attributes:
        event: What counts as a failure.
        finite_population: Whether the decision is about these outputs, and not other tasks.
        left_out: Warnings about what was not counted, or was counted at its worst value.
        hashes: The SHA-256 of the policy and of each input.
        fingerprints: For each judge, the fingerprints of its model and rubric.
        labels_reusable: Whether `sample` can carry the labels onto a sheet, with `earlier`.
        sheet_columns: As in `Audit`.
    """

    type: Literal["gate"] = "gate"
    decision: Decision
    event: str
    unit: Unit
    baseline: str | None
    candidate: str | None
    confidence: float
    finite_population: bool = False
    rules: tuple[RuleDecision, ...]
    counts: GateCounts
    bound: FailureBound | None
    assumptions: tuple[str, ...]
    left_out: tuple[Notice, ...]
    hashes: dict[str, str]
    fingerprints: dict[str, tuple[str, ...]]
    look: Look | None = None
    labels_reusable: bool = False
    sheet_columns: dict[str, str] = field(default_factory=dict)

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.decision]

    def __bool__(self) -> bool:
        return self.decision == "pass"

    def __repr__(self) -> str:
        """One line, since pytest escapes line breaks. `print` gives the whole record."""
        deciding = [rule for rule in self.rules if rule.decision == self.decision]

        def line(reasons: list[str]) -> str:
            n_left_out = len(deciding) - len(reasons)
            more = [f"And {count(n_left_out, 'more rule')}."] if n_left_out else []
            return printable(f"<Gate {self.decision.upper()}. {' '.join([*reasons, *more])}>")

        reasons = [f"{rule.rule}." for rule in deciding]
        while len(line(reasons)) > MAX_REPR_LENGTH:
            reasons.pop()
        # As far as there is room: first each rule's figure, and then what it had to be.
        for end, (position, rule) in product(REASON_ENDS, enumerate(deciding[: len(reasons)])):
            longer = reasons.copy()
            longer[position] = f"{rule.rule}: {re.split(end, rule.detail)[0].removesuffix('.')}."
            if len(line(longer)) <= MAX_REPR_LENGTH:
                reasons = longer
        return line(reasons)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))  # IPython has room for the whole record.

    def to_frame(self, *, all_columns: bool = False) -> pd.DataFrame:
        """A row for each rule."""
        main = ["rule", "decision", *with_limits("estimate"), "detail"]
        return records_frame(self.rules, None if all_columns else main)
