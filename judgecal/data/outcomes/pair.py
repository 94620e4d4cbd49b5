"""Which of two outputs is better: 1 for the second agent, 0 for the first, and a half for a tie."""

import math
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from judgecal.data.outcomes.base import Outcome, OutcomeStyle
from judgecal.data.outcomes.cells import OutcomeSpec
from judgecal.data.outcomes.errors import NO_VARIATION, ScoredRows
from judgecal.data.outcomes.pass_fail import PassFailErrors
from judgecal.io.words import FIRST_WINS, SECOND_WINS, TIES
from judgecal.stats.arrays import Floats
from judgecal.stats.statistic import Statistic

PAIRWISE_VALUES = dict.fromkeys(FIRST_WINS, 0.0) | dict.fromkeys(SECOND_WINS, 1.0) | dict.fromkeys(TIES, 0.5)


class WinLossTie(NamedTuple):
    """How much of each comparison is a win, a loss and a tie."""

    wins: Floats
    losses: Floats
    ties: Floats

    @classmethod
    def from_verdicts(cls, score: Floats) -> "WinLossTie":
        """From a judge's mean over both orders. So a flip is a tie."""
        lead = 2 * score - 1
        return cls(np.maximum(lead, 0), np.maximum(-lead, 0), 1 - np.abs(lead))

    @classmethod
    def from_votes(cls, rows: ScoredRows) -> "WinLossTie":
        """From people's votes, laid out for `PostStratified.mean`."""
        sample = rows.sample
        label = sample.from_labels(rows.label[sample.labelled])
        ties = sample.from_labels(rows.mean_over_votes(lambda _, vote: vote == 0.5), 0, 0)
        return cls(label - ties / 2, 1 - label - ties / 2, ties)


class Pairwise(Outcome):
    """A table names the winner as `a` or `b`. A judge or a person sees `first` and `second`."""

    kind = "pairwise"
    n_outputs = 2
    tie = 0.5
    rubric_key = "prefer"

    @classmethod
    def from_stated(cls, stated: OutcomeSpec) -> Self | None:
        return cls() if stated.n_outputs == 2 else None

    def parse(self, text: str) -> float:
        return PAIRWISE_VALUES.get(text, math.nan)

    def errors(self, scored: ScoredRows) -> "PairErrors":
        return PairErrors(scored, ("a win", "a loss"))

    def result_value(self, value: float) -> float:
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
            "win rate",
            "preferences",
            item_noun="comparison",
            gap_axis="wins minus losses, points",
            s_and_f_names=("really won", "really lost"),
            rate_phrase="gives an agent the win",
        )

    def describe(self, shown: Any, agents: tuple[str, str | None]) -> str:
        if shown == 0.5:
            return "a tie"
        return f"prefers {agents[0] if shown > 0.5 else agents[1]}"


class PairErrors(PassFailErrors):
    """The joint table has a row and a column for ties."""

    @cached_property
    def _judged(self) -> WinLossTie:
        return WinLossTie.from_verdicts(self._score)

    @cached_property
    def _voted(self) -> WinLossTie:
        return WinLossTie.from_votes(self.scored)

    @cached_property
    def _wins_and_losses(self) -> tuple[Statistic, Statistic]:
        mean = self.scored.sample.mean
        return mean(self._voted.wins), mean(self._voted.losses)

    @cached_property
    def _same_winner(self) -> Floats:
        return self._judged.wins * self._voted.wins + self._judged.losses * self._voted.losses

    def _s_and_f(self) -> tuple[Statistic, Statistic]:
        (wins, losses), (won, lost) = self._wins_and_losses, self._names
        s = self._mean_score(self._voted.wins, wins, won)
        f = self._mean_score(self._voted.losses, losses, lost)
        return s, f

    def _agreement(self) -> Statistic:
        return self.scored.sample.mean(self._same_winner + self._judged.ties * self._voted.ties)

    def _chance_agreement(self) -> Statistic:
        wins, losses = self._wins_and_losses
        mean = self.scored.sample.mean
        judged_wins, judged_losses = mean(self._judged.wins), mean(self._judged.losses)
        both_tie = (1 - judged_wins - judged_losses) * (1 - wins - losses)
        return judged_wins * wins + judged_losses * losses + both_tie

    def _further(self) -> dict[str, Callable[[], Statistic]]:
        """A win rate has no offset: what one agent gains, another loses."""
        return {"without_ties": self._without_ties}

    def _without_ties(self) -> Statistic:
        neither_ties = (1 - self._judged.ties) * (1 - self._voted.ties)
        if not (neither_ties[: self.scored.n_labelled] > NO_VARIATION).any():
            return Statistic.undefined("all are ties")
        return self.scored.sample.mean(self._same_winner) / self.scored.sample.mean(neither_ties)
