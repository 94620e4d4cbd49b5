"""Labels drawn by their own value give s and f directly, and the pass rate only through them."""

import numpy as np

from judgecal.analysis.estimating.domains import Domain
from judgecal.data.outcomes.errors import NO_VARIATION, Errors
from judgecal.stats.arrays import Floats
from judgecal.stats.estimate import Estimate
from judgecal.stats.intervals import UNIT_RANGE
from judgecal.stats.statistic import Statistic

YOUDEN_CONFIDENCE = 0.95


class ByLabelDomain(Domain):
    """Its corrected rate is (measured − f) / (s − f), after Rogan and Gladen (1978)."""

    def _corrected(self) -> Statistic:
        if self.scored is self:
            return self.errors.truth
        unscored = self.rows.mean(np.isnan(self.score).astype(float))
        return (1 - unscored) * self.errors.truth + unscored * Statistic.unknown(0.5, 0.5)

    def corrected_rate(self, confidence: float) -> Estimate:
        """It is a ratio, and not skewed like a count."""
        return self.corrected.confidence_interval(confidence, UNIT_RANGE)

    def _among_votes(self) -> Statistic:
        return Statistic.undefined("labels drawn by label do not show their own noise")

    def _errors(self) -> Errors:
        return ByLabelErrors(self)


class ByLabelErrors(Errors):
    """Everything follows from s, f and the measured rate."""

    def _unknown_share(self) -> float:
        return 0.0

    def _s_and_f(self) -> tuple[Statistic, Statistic]:
        passes = self.scored.label[~np.isnan(self.scored.label)]
        return self._mean_score(passes, "pass"), self._mean_score(1 - passes, "fail")

    def _mean_score(self, share: Floats, word: str) -> Statistic:
        if not share.any():
            return Statistic.undefined(f"no output{self.scored.of_agent} is labelled {word}")
        return self.scored.labelled_mean_score(share)

    def _truth(self) -> Statistic:
        slope = self.slope.undefined_if(
            self.slope.value <= NO_VARIATION,
            "labels drawn by label give no rate unless s is above f, and on the "
            f"outputs{self.scored.of_agent} it is not",
        )
        truth = ((self.scored.measured - self.f) / slope).clipped(0, 1)
        if truth.defined and not slope.confidence_interval(YOUDEN_CONFIDENCE).above(0):
            truth += Statistic.unknown(0, 1)
        return truth

    def _covariance(self) -> Statistic:
        return self.slope * self.truth * (1 - self.truth)

    def _agreement(self) -> Statistic:
        return self.truth * self.s + (1 - self.truth) * (1 - self.f)

    def _kappa(self) -> Statistic:
        measured = self.scored.measured
        return self._cohens_kappa(measured * self.truth + (1 - measured) * (1 - self.truth))
