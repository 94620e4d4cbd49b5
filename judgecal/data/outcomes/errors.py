"""How a judge's verdicts follow the labels. Each outcome of labels fills in its own formulas."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Protocol

import numpy as np

from judgecal.stats.arrays import Bools, Floats
from judgecal.stats.means import PostStratifiedSample, WeightedRows
from judgecal.stats.statistic import Statistic

MAX_UNCOVERED_SHARE = 0.1
"""With a larger share of outputs that no label speaks for, s, f and kappa are not given."""
NO_VARIATION = 1e-9
LABELS_ARE_NOISE = "two labels agree no more than by chance"
DIFFERENT_SCALES = "the judge and the people grade on different scales"


class ScoredRows(Protocol):
    """One agent's outputs that a judge scored. `Domain` says what each member is."""

    @property
    def of_agent(self) -> str: ...
    @property
    def comparable(self) -> bool: ...
    @property
    def n_labelled(self) -> int: ...
    @property
    def score(self) -> Floats: ...
    @property
    def label(self) -> Floats: ...
    @property
    def rows(self) -> WeightedRows: ...
    @property
    def sample(self) -> PostStratifiedSample: ...
    @property
    def measured(self) -> Statistic: ...
    @property
    def corrected(self) -> Statistic: ...
    def mean_over_votes(self, measure: Callable[[Floats, Floats], Floats | Bools]) -> Floats: ...
    @property
    def label_noise_variance(self) -> Statistic: ...
    def labelled_mean_score(self, share: Floats) -> Statistic: ...


class Errors(ABC):
    """A judge's errors on the outputs that it scored, each worked out when first asked for."""

    def __init__(self, scored: ScoredRows) -> None:
        self.scored = scored

    @abstractmethod
    def _s_and_f(self) -> tuple[Statistic, Statistic]: ...

    @abstractmethod
    def _agreement(self) -> Statistic: ...

    @abstractmethod
    def _kappa(self) -> Statistic: ...

    def _further(self) -> dict[str, Callable[[], Statistic]]:
        """Figures that only this outcome has, by their fields' names in an audit."""
        return {"offset": lambda: self.offset} if self.scored.comparable else {}

    def _truth(self) -> Statistic:
        return self.scored.corrected

    def _unknown_share(self) -> float:
        return self.scored.sample.uncovered_share

    def _why_not(self, *, everywhere: bool = False, one_scale: bool = False) -> Statistic | None:
        """An undefined figure, if one that needs labels `everywhere` or `one_scale` must be."""
        of_whom = self.scored.of_agent
        if one_scale and not self.scored.comparable:
            return Statistic.undefined(DIFFERENT_SCALES)
        if not self.scored.n_labelled:
            return Statistic.undefined(f"no output{of_whom} that the judge scored has a label")
        if everywhere and self._unknown_share() > MAX_UNCOVERED_SHARE:
            return Statistic.undefined(f"no label covers a large group of the outputs{of_whom}")
        return None

    @cached_property
    def truth(self) -> Statistic:
        """The people's mean."""
        return self._why_not() or self._truth()

    @cached_property
    def _ends(self) -> tuple[Statistic, Statistic]:
        undefined = self._why_not(everywhere=True)
        return (undefined, undefined) if undefined else self._s_and_f()

    @property
    def s(self) -> Statistic:
        """The judge's mean where people give the top grade."""
        return self._ends[0]

    @property
    def f(self) -> Statistic:
        """The judge's mean where people give the bottom grade."""
        return self._ends[1]

    @cached_property
    def slope(self) -> Statistic:
        """s − f: how much of a true difference the judge shows."""
        return self.s - self.f

    @cached_property
    def bounded_slope(self) -> Statistic:
        """s − f, where an s or f that the labels cannot give may be anything from 0 to 1."""
        if self.slope.defined:
            return self.slope
        s, f = (end if end.defined else Statistic.unknown(0.5, 0.5) for end in self._ends)
        return s - f

    @cached_property
    def agreement(self) -> Statistic:
        """How often a verdict and a label agree."""
        return self._why_not(one_scale=True) or self._agreement()

    @cached_property
    def kappa(self) -> Statistic:
        """Agreement beyond chance."""
        return self._why_not(everywhere=True, one_scale=True) or self._kappa()

    @cached_property
    def covariance(self) -> Statistic:
        """Of the verdicts and the labels."""
        return self._why_not() or self._covariance()

    def _covariance(self) -> Statistic:
        scored, sample = self.scored, self.scored.sample
        score = sample.from_all_rows(scored.score) - scored.measured.value
        label = sample.from_labels(scored.label[sample.labelled]) - self.truth.value
        return sample.mean(score * label)

    @cached_property
    def verdict_variance(self) -> Statistic:
        """Of the verdicts alone."""
        measured = self.scored.measured
        if not measured.defined:
            return measured
        ends = sorted(np.square([measured.value, 1 - measured.value]))
        return self.scored.rows.mean((self.scored.score - measured.value) ** 2, (*ends,))

    @cached_property
    def true_variance(self) -> Statistic:
        """Of the labels without their own noise: the covariance of two people's, on one output."""
        noise = self._why_not(everywhere=True) or self.scored.label_noise_variance
        return self._vote_variance() - noise if noise.defined else noise

    def _vote_variance(self) -> Statistic:
        sample, mean = self.scored.sample, self.truth.value
        squares = self.scored.mean_over_votes(lambda _, vote: (vote - mean) ** 2)
        return sample.mean(sample.from_labels(squares, mean**2, (1 - mean) ** 2))

    def lead_without_noise(self, least: float) -> Statistic:
        """Above zero just if s − f, as labels without noise would give it, is above `least`."""
        variance = self.true_variance
        return self.covariance - variance * least if variance.defined else variance

    @cached_property
    def offset(self) -> Statistic:
        """The judge's mean less the people's."""
        return self._why_not() or self.scored.measured - self.truth

    def offset_without_noise(self) -> Statistic:
        """The offset, as labels without noise would give it. The noise of scores moves no mean."""
        return self.offset

    def further(self, name: str) -> Statistic | None:
        """`without_ties`, `offset` or `rank_correlation`, if this outcome has it."""
        figure = self._further().get(name)
        return figure and (self._why_not() or figure())

    def _same_labels(self) -> Statistic:
        return Statistic.undefined(f"every label{self.scored.of_agent} is the same")

    def _cohens_kappa(self, chance: Statistic) -> Statistic:
        if chance.value > 1 - NO_VARIATION:
            return self._same_labels()
        kappa = (self.agreement - chance) / (1 - chance)
        return kappa.with_variance_floor(self.scored.n_labelled)
