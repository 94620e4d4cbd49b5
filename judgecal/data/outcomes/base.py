"""What every outcome must know. The defaults suit one whose values run from bad to good."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np

from judgecal.data.outcomes.cells import GradeCells, OutcomeSpec
from judgecal.data.outcomes.errors import Errors, ScoredRows
from judgecal.data.outcomes.scale import Scale
from judgecal.formatting import PERCENT, POINTS, NumberFormat
from judgecal.stats.arrays import Bools, Floats, Ints, mean_by
from judgecal.stats.intervals import Estimate

UNSCORED_STRATUM = 3
EQUALITY_TOLERANCE = 1e-9


@dataclass(frozen=True)
class OutcomeStyle:
    """How an outcome is written about.

    Attributes:
        mean_name: What an agent's mean is called. `mean_units` writes it, and `gap_units` a difference of two.
        description: What the verdicts are, after 'the judge gives'.
        item_noun: What one verdict is about.
        s_and_f_names: What s and f are, in a few words each. Without them, the slope is shown.
        rate_phrase: What s and f are rates of, after 'how often it'.
        bias_measure: The measure of a judge's favour that charts show. People's noise inflates tilt.
    """

    mean_name: str
    description: str
    mean_units: NumberFormat = PERCENT
    gap_units: NumberFormat = POINTS
    item_noun: str = "output"
    gap_axis: str = "gap, points"
    s_and_f_names: tuple[str, str] | None = None
    rate_phrase: str = ""
    kappa_name: str = "kappa"
    bias_measure: Literal["tilt", "excess"] = "excess"

    @property
    def mean_axis(self) -> str:
        """The label of an axis of agents' figures."""
        return f"{self.mean_name}, %" if self.mean_units.suffix else self.mean_name


@dataclass(frozen=True)
class Outcome(ABC):
    """A kind of verdict or label. Its values are numbers, from 0 to 1 unless they are codes.

    Attributes:
        kind: Its name in results and sheets.
        n_outputs: How many outputs one verdict is about.
        binary: Every verdict is a pass or a fail, so passes can be counted.
        continuous: Values predict labels through a slope, and do not sort rows into strata.
        tie: The value that takes neither side, if papers count without it.
        no_mean_reason: Why the values cannot be averaged, if they cannot.
        disagreement_threshold: A verdict and a label that lie further apart than this are a disagreement to read.
        rubric_key: The part of a rubric that holds its rule.
    """

    scale: Scale | None = None
    categories: tuple[str, ...] = ()

    kind: ClassVar[str]
    n_outputs: ClassVar[int] = 1
    binary: ClassVar[bool] = False
    continuous: ClassVar[bool] = False
    tie: ClassVar[float | None] = None
    no_mean_reason: ClassVar[str | None] = None
    disagreement_threshold: ClassVar[float] = 0.5
    rubric_key: ClassVar[str]

    # Reading a column

    @classmethod
    @abstractmethod
    def from_stated(cls, stated: OutcomeSpec) -> Self | None:
        """This outcome, if it is the one that was asked for."""

    @classmethod
    def recognise(cls, cells: GradeCells, other: GradeCells) -> Self | None:
        """This outcome, if a column holds it. `other` is the labels beside verdicts, or reverse."""
        return cls.from_stated(cells.spec)

    @abstractmethod
    def parse(self, text: str) -> float:
        """The value of a cell in lower case, or NaN if it holds none."""

    def violated_range(self, text: str) -> str | None:
        """For a cell of the right sort that is not allowed, such as 7 of 5: what it is off."""
        return None

    def aggregate(self, group: Ints, values: Floats, size: int) -> Floats:
        """One value for each group, from repeated verdicts or from several people's labels."""
        return mean_by(group, values, size)

    # When two values agree

    def equal(self, first: Floats, second: Floats) -> Bools:
        """Whether two values are the same grade, as someone would count by hand."""
        same: Bools = side_of_half(first) == side_of_half(second)
        return same

    def agree(self, first: Floats, second: Floats) -> Bools:
        """Whether two values are near enough to count as agreement."""
        return self.equal(first, second)

    # Estimating

    def strata(self, score: Floats) -> Ints:
        """The post-stratum of each verdict. NaN, which is unscored, has its own."""
        return side_of_half(score)

    def sampling_strata(self, score: Floats) -> Ints:
        """The strata in which someone would draw labels by verdict."""
        return self.strata(score)

    def predict(self, score: Floats, label: Floats, weight: Floats) -> Floats | None:
        """A prediction of each label, up to a constant, where strata do not make one."""
        return None

    @property
    def imputed_value(self) -> float:
        """The value put on outputs that no label speaks for."""
        return 0.5

    def one_vs_rest(self) -> dict[str, "Outcome"]:
        """For values that are codes: by name, the outcome of each one against the others."""
        return {}

    @abstractmethod
    def errors(self, scored: ScoredRows) -> Errors:
        """How a judge errs, where the labels have this outcome."""

    # From 0 to 1, onto the user's scale

    @property
    def span(self) -> float:
        """The width of the user's scale."""
        return self.scale.span if self.scale else 1.0

    @property
    def gap_span(self) -> float:
        """How far a gap on the user's scale moves when one agent's mean goes from 0 to 1."""
        return self.span * self.n_outputs

    def scale_mean(self, estimate: Estimate) -> Estimate:
        """A mean on the user's scale."""
        return estimate.scaled(self.scale.span, self.scale.low) if self.scale else estimate

    def scale_difference(self, estimate: Estimate) -> Estimate:
        """A difference on the user's scale."""
        return estimate.scaled(self.scale.span) if self.scale else estimate

    def result_value(self, value: float) -> float | str:
        """One value as a result gives it."""
        return round(value, 9)

    def format_value(self, value: float) -> str:
        """One value of a single output, as a report writes it."""
        return self.describe(self.result_value(value), ("", None))

    # Asking a person or a judge

    @property
    @abstractmethod
    def hotkeys(self) -> Mapping[str, str]:
        """The labels that get a button, each with its key. With none, a number is typed."""

    @property
    @abstractmethod
    def allowed_text(self) -> str:
        """What may be written in a cell, as in 'pass or fail'."""

    @property
    def allowed_verdicts(self) -> list[str] | list[int]:
        """What a judge may answer."""
        return list(self.hotkeys)

    @property
    def best_verdict(self) -> str | float:
        """The verdict that an output's author would ask for."""
        return self.allowed_verdicts[0]

    def canonical_verdict(self, text: str) -> str:
        """The verdict that a judge's word in lower case stands for, or '' if there is none."""
        value = self.parse(text)
        return next(
            (str(v) for v in self.allowed_verdicts if self.parse(str(v).lower()) == value), ""
        )

    def verdict_for(self, value: float) -> str:
        """What a judge should answer where people give this value."""
        return self.canonical_verdict(self.format_value(value).lower())

    def verdict_score(self, verdict: str) -> float:
        """What a judge's answer gives the first output that it was shown, from 0 to 1."""
        return self.parse(verdict.lower())

    @property
    def answer_format(self) -> str:
        """What a judge is told to put as its verdict."""
        return " or ".join(
            json.dumps(verdict, ensure_ascii=False) for verdict in self.allowed_verdicts
        )

    @abstractmethod
    def instruction(self, written: Any) -> str:
        """The instruction for a judge or a person, from the rubric's `rubric_key`."""

    @property
    def table_columns(self) -> dict[str, str]:
        """What a verdict table must record, so that it is read back as this outcome."""
        return {}

    # Words in a report

    @property
    @abstractmethod
    def style(self) -> OutcomeStyle:
        """How its figures are written."""

    @abstractmethod
    def describe(self, shown: Any, agents: tuple[str, str | None]) -> str:
        """A value that `shown` gave, in a word or two."""


def side_of_half(score: Floats) -> Ints:
    """0 for a value below a half, 1 at it, 2 above it, and `UNSCORED` for none."""
    leans: Ints = np.add(score >= 0.5, score > 0.5, dtype=np.intp)
    leans[np.isnan(score)] = UNSCORED_STRATUM
    return leans
