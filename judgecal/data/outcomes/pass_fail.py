"""Pass or fail: 1 or 0."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np

from judgecal.data.outcomes.base import Outcome, OutcomeStyle
from judgecal.data.outcomes.cells import OutcomeSpec
from judgecal.data.outcomes.errors import NO_VARIATION, Errors, ScoredRows
from judgecal.io.words import FAILS, PASSES, parse_number
from judgecal.stats.arrays import Floats
from judgecal.stats.statistic import Statistic


class PassFail(Outcome):
    """The outcome of whatever no other recognises."""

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

    def errors(self, scored: ScoredRows) -> Errors:
        return PassFailErrors(scored)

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
        return OutcomeStyle(
            "pass rate",
            "pass or fail",
            s_and_f_names=("passes good", "passes bad"),
            rate_phrase="passes bad and good outputs",
            bias_measure="tilt",
        )

    def describe(self, shown: Any, agents: tuple[str, str | None]) -> str:
        return {1: "pass", 0: "fail"}.get(shown, f"{shown:.0%} pass")


class PassFailErrors(Errors):
    """Everything comes from the joint table of verdicts and labels."""

    def __init__(self, scored: ScoredRows, names: tuple[str, str] = ("pass", "fail")) -> None:
        super().__init__(scored)
        self._names = names

    @cached_property
    def _score(self) -> Floats:
        return self.scored.sample.from_all_rows(self.scored.score)

    @cached_property
    def _passes(self) -> Floats:
        sample = self.scored.sample
        return sample.from_labels(self.scored.label[sample.labelled])

    def _s_and_f(self) -> tuple[Statistic, Statistic]:
        top, bottom = self._names
        s = self._mean_score(self._passes, self.truth, top)
        f = self._mean_score(1 - self._passes, 1 - self.truth, bottom)
        return s, f

    def _mean_score(self, votes: Floats, share: Statistic, word: str) -> Statistic:
        """The judge's mean where people vote one way. They do so on this `share` of outputs."""
        scored = self.scored
        on_labelled = votes[: scored.n_labelled]
        if not (on_labelled > NO_VARIATION).any():
            return Statistic.undefined(f"no output{scored.of_agent} is labelled {word}")
        if not scored.comparable:  # Scores sort the rows into no table.
            return scored.labelled_mean_score(on_labelled)
        mean = scored.sample.mean(votes * self._score) / share
        return mean.with_variance_floor(scored.rows.n_units * share.value)

    def offset_without_noise(self) -> Statistic:
        """Labels that are wrong at random draw a rate towards one half, by 1 − 2e."""
        squared = 1 - self.scored.label_noise_variance * 4
        if not squared.defined:
            return squared
        if squared.value < NO_VARIATION:  # Two labels agree no more than by chance.
            return Statistic.unknown(0, 1)
        root = math.sqrt(squared.value)
        return self.scored.measured - 0.5 - (self.truth - 0.5) / squared.transformed(root, 0.5 / root)

    def _agreement(self) -> Statistic:
        both_pass, both_fail = self._score * self._passes, (1 - self._score) * (1 - self._passes)
        return self.scored.sample.mean(both_pass + both_fail)

    def _kappa(self) -> Statistic:
        if np.nanmax(self.scored.label) == 0 or np.nanmin(self.scored.label) == 1:
            return self._same_labels()
        return self._cohens_kappa(self._chance_agreement())

    def _chance_agreement(self) -> Statistic:
        judged = self.scored.sample.mean(self._score)
        return judged * self.truth + (1 - judged) * (1 - self.truth)
