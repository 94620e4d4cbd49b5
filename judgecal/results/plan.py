"""The result of `plan`: a design, its alternatives, and curves of power or precision."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd

from judgecal.results.base import Result, records_frame


@dataclass(frozen=True)
class PlannedDesign:
    """One way to run the experiment. A field that does not apply is null.

    Attributes:
        runs: The runs of each agent on each task; or in all, where there are no tasks.
        labels: The labelled outputs of each agent, which `power` assumes.
        half_width: Half the width of the interval of the gap, or of one product's rate.
        cost: The cost of all runs and labels, at the stated prices.
        note: How an alternative differs from the main design.
    """

    tasks: int | None = None
    runs: int | None = None
    labels: int | None = None
    power: float | None = None
    half_width: float | None = None
    cost: float | None = None
    note: str | None = None


@dataclass(frozen=True)
class PlanCurve:
    """Power, or half-width, against size."""

    name: str
    sizes: tuple[int, ...]
    values: tuple[float, ...]


@dataclass(frozen=True, kw_only=True, repr=False)
class Plan(Result):
    """The result of `judgecal.plan`.

    Attributes:
        what: The kind of plan: `tasks`, `runs`, `arms`, `labels` or `bound`.
        design: The design that was asked about or that is needed, or null if none is enough.
        alternatives: Other sufficient designs, and some that show the cost of the judge's errors.
        factor: Multiplies the curves' values and `half_width` for display: 100 gives points.
        axes: What the curves' sizes and values are.
        one_product: Whether the plan is for one agent's rate, and not for a gap.
        finite_population: Whether the plan is for a claim about the judged outputs alone.
    """

    _what_to_test = "plan.design is not None"

    type: Literal["plan"] = "plan"
    what: str
    confidence: float
    answer: str
    design: PlannedDesign | None
    alternatives: tuple[PlannedDesign, ...] = ()
    axes: tuple[str, ...] = ()
    curves: tuple[PlanCurve, ...] = ()
    factor: float = 100
    assumptions: tuple[str, ...] = ()
    one_product: bool = False
    finite_population: bool = False

    def to_frame(self) -> pd.DataFrame:
        """A row for the design, and one for each alternative."""
        return records_frame(filter(None, [self.design, *self.alternatives]))
