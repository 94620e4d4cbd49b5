"""The four outcomes: pass/fail, a score, a preference between two outputs, and a category."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from judgecal.data.outcomes.base import EQUALITY_TOLERANCE, NO_VARIATION, Outcome, OutcomeStyle
from judgecal.data.outcomes.cells import OutcomeSpec, category_key
from judgecal.data.outcomes.scale import Scale
from judgecal.formatting import NumberFormat
from judgecal.io.words import (
    FAILS,
    FIRST_WINS,
    MAX_CATEGORIES,
    MET,
    NOT_MET,
    PASSES,
    SECOND_WINS,
    SKIP,
    TIES,
    format_list,
    parse_number,
)
from judgecal.messages import InputError, listing, quoted
from judgecal.stats.arrays import Bools, Floats, Ints, unique_inverse

AGREEMENT_TOLERANCE = 1 / 8
"""Two scores agree if they lie within this share of the range: half a step, on 1 to 5."""
MIN_LABELS_FOR_SLOPE = 8
"""With fewer labels, a judge's scores do not predict them: the fitted line is too unstable."""
SAMPLING_STEPS = 4
"""A draw by verdict is taken to round scores to this many steps."""
WIDE_SCALE = 20
"""Means on a scale with this span or more are shown with one decimal."""
MAX_BUTTONS = 11
MAX_VERDICTS = 101
DIGIT_KEYS = "1234567890"
PAIRWISE_VALUES = (
    dict.fromkeys(FIRST_WINS, 0.0) | dict.fromkeys(SECOND_WINS, 1.0) | dict.fromkeys(TIES, 0.5)
)


class PassFail(Outcome):
    """1 for a pass and 0 for a fail. It is the outcome of any column that no other recognises."""

    kind = "pass_fail"
    binary = True
    rubric_key = "pass_if"

    @classmethod
    def from_stated(cls, stated: OutcomeSpec) -> Self:
        return cls()

    def parse(self, text: str) -> float:
        if text in PASSES or parse_number(text) == 1:
            return 1.0
        return 0.0 if text in FAILS or parse_number(text) == 0 else math.nan

    @property
    def hotkeys(self) -> Mapping[str, str]:
        return {"pass": "p", "fail": "f"}

    @property
    def allowed_text(self) -> str:
        return "pass or fail"

    def instruction(self, written: str) -> str:
        return f"Pass if: {written}\nOtherwise fail."

    @property
    def style(self) -> OutcomeStyle:
        if not self.direction.is_known:
            subject = self.direction.subject
            return OutcomeStyle(
                f"rate of {subject}",
                "yes or no",
                s_and_f_names=("true yes", "false yes"),
                rate_phrase="says yes, where people say no and where they say yes",
                bias_measure="tilt",
                irregular_plural=f"rates of {subject}",
            )
        return OutcomeStyle(
            "pass rate",
            "pass or fail",
            s_and_f_names=("passes good", "passes bad"),
            rate_phrase="passes bad and good outputs",
            bias_measure="tilt",
        )

    def describe(self, shown: Any, agents: tuple[str, str | None]) -> str:
        one, zero = ("pass", "fail") if self.direction.is_known else ("yes", "no")
        return {1: one, 0: zero}.get(shown, f"{shown:.0%} {one}")

    @property
    def reversal_text(self) -> str:
        return "an output passes with a no or a low grade, and rates are pass rates"


class YesOrNo(PassFail):
    """What an annotator is asked of a flag, such as a leak, that is not known to be good or bad."""

    @property
    def hotkeys(self) -> Mapping[str, str]:
        return {"yes": "y", "no": "n"}

    @property
    def allowed_text(self) -> str:
        return "yes or no"


class MetOrNot(PassFail):
    """What a judge or an annotator is asked of a part, such as an item of a checklist.

    To pass a penalty may mean to meet it or to avoid it, so words of approval are no answer.
    """

    def parse(self, text: str) -> float:
        is_clear = text in MET | NOT_MET | {"yes", "no", "y", "n", "true", "false"}
        return super().parse(text) if is_clear or parse_number(text) in (0, 1) else math.nan

    @property
    def hotkeys(self) -> Mapping[str, str]:
        return {"met": "1", "not met": "2"}

    @property
    def allowed_text(self) -> str:
        return "met or not met"

    def instruction(self, written: str) -> str:
        return f"The item is met if: {written}\nOtherwise it is not met."


class PartsMet(PassFail):
    """Parts that are met or not, which reports sum up as a score."""

    @property
    def style(self) -> OutcomeStyle:
        return replace(super().style, mean_name="score", irregular_plural="", item_noun="part")


class Score(Outcome):
    """A score, normalised to run from 0 to 1. Verdicts and labels may have different scales."""

    scale: Scale

    kind = "score"
    continuous = True
    disagreement_threshold = 3 * AGREEMENT_TOLERANCE
    rubric_key = "scale"

    @classmethod
    def from_stated(cls, stated: OutcomeSpec) -> Self | None:
        return cls(stated.scale) if stated.scale else None

    def parse(self, text: str) -> float:
        if self.scale == Scale(0, 1) and text in PASSES | FAILS:  # Mixed with partial credit.
            return float(text in PASSES)
        number = parse_number(text)
        on_scale = self.scale.low <= number <= self.scale.high
        return self.scale.normalise(number) if on_scale else math.nan

    def violated_range(self, text: str) -> str | None:
        if math.isnan(parse_number(text)):
            return None
        return f"the {'inferred ' if self.scale.inferred else ''}scale of {self.scale}"

    def equal(self, first: Floats, second: Floats) -> Bools:
        return np.abs(first - second) <= EQUALITY_TOLERANCE

    def agree(self, first: Floats, second: Floats) -> Bools:
        return np.abs(first - second) <= AGREEMENT_TOLERANCE + EQUALITY_TOLERANCE

    def strata(self, score: Floats) -> Ints:
        return np.isnan(score).astype(np.intp)

    def sampling_strata(self, score: Floats) -> Ints:
        step = np.round(score * SAMPLING_STEPS)
        return np.nan_to_num(step, nan=SAMPLING_STEPS + 1).astype(np.intp)

    def predict(self, score: Floats, label: Floats, weight: Floats) -> Floats | None:
        """The score times the weighted least-squares slope of the label on it, if positive.

        This is the regression estimator's prediction (Särndal, Swensson and Wretman, 1992).
        """
        scored = ~np.isnan(score)
        both = scored & ~np.isnan(label)
        if both.sum() < MIN_LABELS_FOR_SLOPE:
            return None
        (variance, covariance), _ = np.cov(score[both], label[both], aweights=weight[both])
        # If the labelled scores span less than all scores do, this shrinks the extrapolation.
        variance = max(variance, score[scored].var(), NO_VARIATION)
        return np.where(scored, max(covariance / variance, 0) * score, 0)

    def result_value(self, value: float) -> float:
        """A single score is given as it was written, even if means are of reversed scores."""
        position = 1 - value if self.direction.is_reversed else value
        return round(self.scale.low + self.scale.span * position, 9)

    def _whole_numbers(self) -> list[int]:
        """Every step of the scale, or none if its ends are fractional or too far apart."""
        low, high = self.scale.low, self.scale.high
        if low % 1 or high % 1 or high - low >= MAX_VERDICTS:
            return []
        return list(range(int(low), int(high) + 1))

    @property
    def hotkeys(self) -> Mapping[str, str]:
        steps = self._whole_numbers()
        if not 2 < len(steps) <= MAX_BUTTONS:
            return {}
        return {str(step): "x" if step == 10 else str(step) for step in steps}

    @property
    def allowed_text(self) -> str:
        return f"a score from {self.scale}"

    @property
    def allowed_verdicts(self) -> list[int]:
        steps = self._whole_numbers()
        if not steps:
            raise InputError(
                "`scale` must span whole numbers, at most {span} apart, as in 1-5.",
                span=MAX_VERDICTS - 1,
            )
        return steps

    @property
    def best_verdict(self) -> float:
        return int(self.scale.high) if self.scale.high % 1 == 0 else self.scale.high

    def canonical_verdict(self, text: str) -> str:
        value = self.parse(text)
        return "" if math.isnan(value) else f"{self.result_value(value):.12g}"

    @property
    def answer_format(self) -> str:
        return f"a whole number from {self.allowed_verdicts[0]} to {self.allowed_verdicts[-1]}"

    def instruction(self, written: Mapping[str, str]) -> str:
        low, high = self.scale.low, self.scale.high
        scores = {"lowest": low, "middle": (low + high) / 2, "highest": high}
        anchors = [f"{score:g}: {written[key]}" for key, score in scores.items() if key in written]
        return "\n".join([f"Score from {self.scale}.", *anchors])

    @property
    def table_columns(self) -> dict[str, str]:
        return {"scale": str(self.scale)}

    @property
    def style(self) -> OutcomeStyle:
        return OutcomeStyle(
            "mean reversed score" if self.direction.is_reversed else "mean score",
            f"scores from {self.scale}{' (inferred)' if self.scale.inferred else ''}",
            mean_units=NumberFormat(1, self._decimals),
            gap_units=NumberFormat(1, self._decimals, signed=True),
            gap_axis="gap in score",
            kappa_name="weighted kappa",
        )

    @property
    def reversal_text(self) -> str:
        return (
            f"means and differences are of reversed scores ({self.scale.low:g} counts as "
            f"{self.scale.high:g}), and a higher figure is better"
        )

    @property
    def _decimals(self) -> int:
        if self.scale.span <= 1:
            return 3
        return 2 if self.scale.span < WIDE_SCALE else 1

    def describe(self, shown: Any, agents: tuple[str, str | None]) -> str:
        return f"{shown:.3g}"


class Pairwise(Outcome):
    """Which of two outputs is better: 0 for the first agent's, 1 for the second's, ½ for a tie.

    A table names the winner as `a` or `b`. A judge or an annotator sees `first` and `second`.
    """

    kind = "pairwise"
    n_outputs = 2
    tie = 0.5
    rubric_key = "prefer"

    @classmethod
    def from_stated(cls, stated: OutcomeSpec) -> Self | None:
        return cls() if stated.n_outputs == 2 else None

    def parse(self, text: str) -> float:
        return PAIRWISE_VALUES.get(text, math.nan)

    def result_value(self, value: float) -> float:
        """A result gives the first agent's score."""
        return round(1 - value, 9)

    @property
    def hotkeys(self) -> Mapping[str, str]:
        return {"first": "1", "second": "2", "tie": "t"}

    @property
    def allowed_text(self) -> str:
        return "a, b or tie"

    def canonical_verdict(self, text: str) -> str:
        return text if text in self.allowed_verdicts else self.verdict_for(self.parse(text))

    def verdict_for(self, value: float) -> str:
        return {0.0: "first", 1.0: "second", 0.5: "tie"}.get(value, "")

    def verdict_score(self, verdict: str) -> float:
        return {"first": 1.0, "second": 0.0, "tie": 0.5}[verdict]

    def instruction(self, written: str) -> str:
        return f"Prefer: {written}"

    @property
    def style(self) -> OutcomeStyle:
        return OutcomeStyle(
            "win rate" if self.direction.is_known else "pick rate",
            "preferences",
            item_noun="comparison",
            gap_axis="wins minus losses, points",
            s_and_f_names=("really won", "really lost"),
            rate_phrase="gives an agent the win",
        )

    def describe(self, shown: Any, agents: tuple[str, str | None]) -> str:
        if shown == 0.5:
            return "a tie"
        verb = "prefers" if self.direction.is_known else "picks"
        return f"{verb} {agents[0] if shown > 0.5 else agents[1]}"

    @property
    def reversal_text(self) -> str:
        return "the output that is picked loses, and rates are win rates"

    @property
    def extreme_grades(self) -> tuple[str, str]:
        return "a win", "a loss"


class Category(Outcome):
    """One of several unordered categories, coded by its position in `categories`.

    Verdicts and labels share one list. Each class is estimated against the rest, as `OneVsRest`.
    """

    kind = "category"
    no_mean_reason = "categories have no mean: each class has a share"
    rubric_key = "categories"

    @classmethod
    def from_stated(cls, stated: OutcomeSpec) -> Self | None:
        if not stated.categories:
            return None
        keys = [category_key(name) for name in stated.categories]
        if len(set(keys)) < len(keys) or not 1 < len(keys) <= MAX_CATEGORIES or SKIP in keys:
            raise InputError(
                "The categories are {categories}. List 2 to {most} that differ, and none called "
                "{skip}.",
                categories=listing(map(quoted, stated.categories), 12),
                most=MAX_CATEGORIES,
                skip=SKIP,
            )
        return cls(categories=stated.categories)

    @cached_property
    def _codes(self) -> dict[str, float]:
        return {category_key(name): float(code) for code, name in enumerate(self.categories)}

    def parse(self, text: str) -> float:
        return self._codes.get(category_key(text), math.nan)

    def violated_range(self, text: str) -> str:
        return f"the list of categories ({format_list(self.categories)})"

    def aggregate(self, group: Ints, values: Floats, size: int) -> Floats:
        """Each group's most common value or, on a tie, the one that came first."""
        known = ~np.isnan(values)
        group, values = group[known], values[known]
        cell = unique_inverse(group * len(self.categories) + values.astype(np.intp))[1]
        n_votes = np.bincount(cell)[cell]
        # Of several assignments to one group the last stands, so the winner is put last.
        order = np.lexsort((-np.arange(len(group)), n_votes))
        merged = np.full(size, np.nan)
        merged[group[order]] = values[order]
        return merged

    def equal(self, first: Floats, second: Floats) -> Bools:
        same: Bools = first == second
        return same

    def strata(self, score: Floats) -> Ints:
        return np.nan_to_num(score, nan=len(self.categories)).astype(np.intp)

    def one_vs_rest(self) -> dict[str, Outcome]:
        n_classes = len(self.categories)
        return {name: OneVsRest(name=name, n_classes=n_classes) for name in self.categories}

    def result_value(self, value: float) -> str:
        return self.categories[int(value)]

    @property
    def hotkeys(self) -> Mapping[str, str]:
        if all(len(name) == 1 and name in DIGIT_KEYS for name in self.categories):
            return {name: name for name in self.categories}
        # The slice is empty past the tenth category, which then has a button and no key.
        return {name: DIGIT_KEYS[i : i + 1] for i, name in enumerate(self.categories)}

    @property
    def allowed_text(self) -> str:
        return f"one of {', '.join(self.categories)}"

    def verdict_score(self, verdict: str) -> float:
        return float(verdict == self.best_verdict)

    def instruction(self, written: Mapping[str, str] | Sequence[str]) -> str:
        lines = list(written)
        if isinstance(written, Mapping):
            lines = [f"{name}: {meaning}" for name, meaning in written.items()]
        return "\n- ".join(["Choose the one category that fits:", *lines])

    @property
    def table_columns(self) -> dict[str, str]:
        return {"verdict_categories": format_list(self.categories)}

    @property
    def style(self) -> OutcomeStyle:
        return OutcomeStyle(
            "share",
            f"the categories {listing(self.categories, 12)}",
            s_and_f_names=("in the class", "outside it"),
            rate_phrase="gives the class",
            bias_measure="tilt",
        )

    def describe(self, shown: Any, agents: tuple[str, str | None]) -> str:
        return str(shown)


@dataclass(frozen=True)
class OneVsRest(PassFail):
    """1 if an output is in the class `name`, and 0 if it is in another of the `n_classes`."""

    name: str = ""
    n_classes: int = 2

    @property
    def imputed_value(self) -> float:
        return 1 / self.n_classes  # So that the classes' shares still add up to 1.

    @property
    def extreme_grades(self) -> tuple[str, str]:
        return self.name, f"other than {self.name}"
