"""What every plan returns."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd

from judgecal.results.base import Result, frame


@dataclass(frozen=True)
class PlannedDesign:
    """One way to run the experiment. A field that does not apply is null.

    Attributes:
        runs: For each agent and task; or for each agent, where there are no tasks.
        labels: For each agent.
        half_width: Half the width of the gap's interval.
        cost: Of all runs and labels, at the stated prices.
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
        design: The design that was asked about or that is needed, or null if none is enough.
        alternatives: Others that would do, or that show what the judge costs.
        factor: What people multiply the curves' values and `half_width` by: 100 gives points.
        axes: What the curves' sizes and values are.
    """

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

    def to_frame(self) -> pd.DataFrame:
        """A row for the design, and one for each alternative."""
        return frame(filter(None, [self.design, *self.alternatives]))
