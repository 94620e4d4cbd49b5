"""The interface of an outcome: a kind of verdict or label, such as pass/fail or a score.

An outcome parses cells into numbers, says when two of them agree, converts estimates to the user's
scale, and supplies the words for prompts and reports. The defaults suit any outcome whose values
run from 0 (bad) to 1 (good).
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Self

import numpy as np

from judgecal.data.outcomes.cells import GradeCells, OutcomeSpec
from judgecal.data.outcomes.direction import Direction
from judgecal.data.outcomes.scale import Scale
from judgecal.formatting import PERCENT, POINTS, NumberFormat
from judgecal.stats.arrays import Bools, Floats, Ints, mean_by
from judgecal.stats.intervals import Estimate

UNSCORED_STRATUM = 3
EQUALITY_TOLERANCE = 1e-9
"""Two values that are closer than this are equal."""
NO_VARIATION = 1e-9
"""A variance or a range that is smaller than this is zero."""


@dataclass(frozen=True)
class OutcomeStyle:
    """The words and number formats that reports use for an outcome.

    Attributes:
        mean_name: What an agent's mean is called, such as 'pass rate'.
        description: What the verdicts are, to follow 'the judge gives'.
        mean_units: The format of a mean.
        gap_units: The format of a difference of two means.
        item_noun: What one verdict is about.
        gap_axis: The label of an axis of gaps.
        s_and_f_names: Short names for s and f. Without them, reports show only s − f.
        rate_phrase: What s and f are rates of, to follow 'how often it'.
        kappa_name: What its kappa is called.
        bias_measure: The measure of a judge's bias that charts show.
        irregular_plural: The plural of `mean_name`, if that is not made with a final s.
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
    irregular_plural: str = ""

    @property
    def mean_plural(self) -> str:
        """What several agents' means are called."""
        return self.irregular_plural or f"{self.mean_name}s"

    @property
    def mean_axis(self) -> str:
        """The label of an axis of agents' means."""
        return f"{self.mean_name}, %" if self.mean_units.suffix else self.mean_name


@dataclass(frozen=True)
class Outcome(ABC):
    """A kind of verdict or label. Its values run from 0 to 1, or are the codes of `categories`.

    Attributes:
        scale: The user's range of scores, if the values stand for scores.
        categories: The names of the categories, if the values are codes.
        direction: Which end of the cells is good. Outcomes that differ only in this are equal.
        kind: Its name in results and sheets.
        n_outputs: The number of outputs that one verdict is about.
        binary: Whether every verdict is a pass or a fail, so that passes can be counted.
        continuous: Whether verdicts predict labels through a slope, and not through strata.
        tie: The value that prefers neither output, if there is one.
        no_mean_reason: Why the values cannot be averaged, if they cannot.
        disagreement_threshold: A verdict and a label that differ by more are listed for review.
        rubric_key: The key under which a rubric gives its rule for this outcome.
    """

    scale: Scale | None = None
    categories: tuple[str, ...] = ()
    direction: Direction = field(default=Direction(), compare=False)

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
        """This outcome if the user's options ask for it, and otherwise `None`."""

    @classmethod
    def recognise(cls, cells: GradeCells, other: GradeCells) -> Self | None:
        """This outcome if `cells` hold it. `other` is the matching column of labels or verdicts."""
        return cls.from_stated(cells.spec)

    @abstractmethod
    def parse(self, text: str) -> float:
        """The value of a lower-case cell, or NaN if it is not a grade of this outcome."""

    def value_of(self, text: str) -> float:
        """Like `parse`, but reversed if higher is worse."""
        return self.direction.orient(text, self.parse(text))

    def violated_range(self, text: str) -> str | None:
        """For a cell of the right type that is out of range, such as 7 of 5: the range's name."""
        return None

    def aggregate(self, group: Ints, values: Floats, size: int) -> Floats:
        """One value for each of `size` groups, from repeated verdicts or from several votes."""
        return mean_by(group, values, size)

    # Comparing two values

    def equal(self, first: Floats, second: Floats) -> Bools:
        """Whether two values are the same grade."""
        same: Bools = _side_of_half(first) == _side_of_half(second)
        return same

    def agree(self, first: Floats, second: Floats) -> Bools:
        """Whether two values are close enough to count as agreement."""
        return self.equal(first, second)

    # Estimating

    def strata(self, score: Floats) -> Ints:
        """The post-stratum of each verdict. Unscored items, which are NaN, have their own."""
        return _side_of_half(score)

    def sampling_strata(self, score: Floats) -> Ints:
        """The strata that a draw of labels by verdict would use."""
        return self.strata(score)

    def predict(self, score: Floats, label: Floats, weight: Floats) -> Floats | None:
        """A prediction of each label up to a constant, or `None` if the strata suffice."""
        return None

    @property
    def imputed_value(self) -> float:
        """The value assumed for items that the labels do not cover."""
        return 0.5

    def one_vs_rest(self) -> dict[str, "Outcome"]:
        """For categories: by name, the binary outcome of each class against the others."""
        return {}

    # Converting to the user's scale

    @property
    def span(self) -> float:
        """The width of the user's scale."""
        return self.scale.span if self.scale else 1.0

    @property
    def gap_span(self) -> float:
        """The change in a gap, on the user's scale, when one agent's mean goes from 0 to 1."""
        return self.span * self.n_outputs

    def scale_mean(self, estimate: Estimate) -> Estimate:
        """A mean, on the user's scale."""
        return estimate.scaled(self.scale.span, self.scale.low) if self.scale else estimate

    def scale_difference(self, estimate: Estimate) -> Estimate:
        """A difference of means, on the user's scale."""
        return estimate.scaled(self.scale.span) if self.scale else estimate

    def result_value(self, value: float) -> float | str:
        """One value, as a result records it."""
        return round(value, 9)

    def format_value(self, value: float) -> str:
        """One value of a single output, as a report writes it."""
        return self.describe(self.result_value(value), ("", None))

    # Asking an annotator or a judge

    @property
    @abstractmethod
    def hotkeys(self) -> Mapping[str, str]:
        """The labels that get a button, each with its key. If there are none, a number is typed."""

    @property
    @abstractmethod
    def allowed_text(self) -> str:
        """What a cell may hold, in words, such as 'pass or fail'."""

    @property
    def allowed_verdicts(self) -> list[str] | list[int]:
        """The answers that a judge may give."""
        return list(self.hotkeys)

    @property
    def best_verdict(self) -> str | float:
        """The verdict that is most favourable to an output."""
        return self.allowed_verdicts[0]

    def canonical_verdict(self, text: str) -> str:
        """The allowed verdict that a judge's lower-case answer means, or '' if there is none."""
        value = self.parse(text)
        for verdict in map(str, self.allowed_verdicts):
            if self.parse(verdict.lower()) == value:
                return verdict
        return ""

    def verdict_for(self, value: float) -> str:
        """The verdict that agrees with a label of this value."""
        return self.canonical_verdict(self.format_value(value).lower())

    def verdict_score(self, verdict: str) -> float:
        """The score, from 0 to 1, that a verdict gives the first output that the judge saw."""
        return self.parse(verdict.lower())

    @property
    def answer_format(self) -> str:
        """The allowed verdicts, as a prompt states them."""
        return " or ".join(json.dumps(each, ensure_ascii=False) for each in self.allowed_verdicts)

    @abstractmethod
    def instruction(self, written: Any) -> str:
        """The instruction for a judge or an annotator, given the rubric's entry at `rubric_key`."""

    @property
    def table_columns(self) -> dict[str, str]:
        """The constant columns that make a table of verdicts read back as this outcome."""
        return {}

    # Words for reports

    @property
    @abstractmethod
    def style(self) -> OutcomeStyle:
        """How its figures are written."""

    @abstractmethod
    def describe(self, shown: Any, agents: tuple[str, str | None]) -> str:
        """A `result_value` in a word or two. `agents` are those that the item is about."""

    @property
    def reversal_text(self) -> str:
        """What it means for the figures that higher is worse, to follow 'so'."""
        return "they are reversed, and a higher figure is better"

    @property
    def extreme_grades(self) -> tuple[str, str]:
        """The names of the values 1 and 0, to follow 'is labelled'."""
        return self.format_value(1.0), self.format_value(0.0)


def _side_of_half(score: Floats) -> Ints:
    """0 for a value below ½, 1 for ½, 2 for a value above it, and `UNSCORED_STRATUM` for NaN."""
    side: Ints = np.add(score >= 0.5, score > 0.5, dtype=np.intp)
    side[np.isnan(score)] = UNSCORED_STRATUM
    return side
