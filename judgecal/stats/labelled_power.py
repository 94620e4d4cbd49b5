"""The chance that the test of a label-corrected gap finds a gap that is really there."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from judgecal.stats.intervals import UNBOUNDED, t_limits
from judgecal.stats.power import TaskPopulation, cannot_reject
from judgecal.stats.variance import VarianceComponent, Variance, combine_components, degrees_of_freedom


class _VerdictStratum(NamedTuple):
    """The outputs of one agent that the judge passes, or fails: their share and true pass rate."""

    share: float
    rate: float

    def expected(self, labels: int) -> tuple[float, float, float]:
        """Its variance in the corrected rate, the part that its labels show, and its guard.

        Each is a mean over the number of the labels that fall in it, given that some do.
        """
        from scipy import stats

        centre = labels * self.share
        reach = 6 * math.sqrt(centre) + 6
        drawn = np.arange(max(int(centre - reach), 1), min(int(centre + reach), labels) + 1)
        chance = special.softmax(stats.binom.logpmf(drawn, labels, self.share))
        noise, weight = self.rate * (1 - self.rate), self.share / drawn
        seen = noise * (drawn - 1) / drawn
        terms = weight**2 * np.array([drawn * noise, drawn * seen, 0.5 - seen])
        variance, observed, guard = terms @ chance
        return variance, observed, guard


class _GapCovariance(NamedTuple):
    """A difference of labels, as what the verdicts predict plus a residual: their covariances."""

    predicted: float
    shared: float
    residual: float


@dataclass(frozen=True, eq=False)
class JudgedPopulation:
    """Tasks that a judge grades, where people label one run of each agent on some of them.

    The judge passes good outputs with chance `s` and bad ones with chance `f`, each on its own.
    """

    truth: TaskPopulation
    s: float
    f: float

    @cached_property
    def _strata(self) -> list[tuple[_VerdictStratum, _VerdictStratum]]:
        """The fails and the passes of the baseline, and of the candidate."""

        def stratum(rate: float, of_good: float, of_bad: float) -> _VerdictStratum:
            share = rate * of_good + (1 - rate) * of_bad
            return _VerdictStratum(share, rate * of_good / share)

        rates = float(self.truth.baseline.mean()), float(self.truth.candidate.mean())
        return [(stratum(t, 1 - self.s, 1 - self.f), stratum(t, self.s, self.f)) for t in rates]

    @cached_property
    def _splits(self) -> tuple[_GapCovariance, _GapCovariance]:
        """From task to task, and from run to run within a task."""
        shown, predicted, carried = self.s - self.f, [], []
        within = np.zeros(3)
        agents = self.truth.baseline, self.truth.candidate
        for rates, (fails, passes) in zip(agents, self._strata, strict=True):
            slope, judged = passes.rate - fails.rate, self.f + shown * rates
            of_label = np.mean(rates * (1 - rates))
            of_prediction = slope**2 * np.mean(judged * (1 - judged))
            of_both = slope * shown * of_label
            of_residual = of_label - 2 * of_both + of_prediction
            within += [of_prediction, of_both - of_prediction, of_residual]
            predicted.append(slope * judged)
            carried.append(slope * shown)
        gap, predicted_gap = agents[1] - agents[0], predicted[1] - predicted[0]
        parts = np.array([np.mean(carried), 1 - np.mean(carried)])
        between = np.cov(predicted_gap, gap - predicted_gap, bias=True)
        between += self.truth.extra_gap_variance * np.outer(parts, parts)
        return _GapCovariance(between[0, 0], between[0, 1], between[1, 1]), _GapCovariance(*within)

    def variances(self, n: int, runs: int, labels: int) -> tuple[float, Variance]:
        """The corrected gap's variance, and the one that the estimator typically reports."""
        between, within = self._splits
        effect = self.truth.design_effect
        predicted = effect * (between.predicted + within.predicted / runs) / n
        shared = effect * (between.shared + within.shared / runs) / n
        residual = effect * (between.residual + within.residual) / labels
        labelled, rest = (
            residual + 2 * shared + predicted * labels / n,
            predicted * (1 - labels / n),
        )

        # Labels fall unevenly on the strata, unless they are all that there is.
        strata = [stratum for own in self._strata for stratum in own]
        even = sum(share * rate * (1 - rate) for share, rate in strata) / labels
        uneven, observed, guard = np.sum([stratum.expected(labels) for stratum in strata], axis=0)
        unlabelled = 1 - labels / (n * runs)
        actual = labelled + effect * unlabelled * (uneven - even)
        shown = labelled + effect * unlabelled * (observed - even)
        part = VarianceComponent(max(shown, 0), guard, degrees_of_freedom(labels))
        return max(actual, 0) + rest, combine_components([part], rest, degrees_of_freedom(n), 0.0)

    def power(self, n: int, runs: int, labels: int, confidence: float) -> float:
        """Of the t test of the corrected gap. Labels beyond one for each task are not drawn."""
        labels, gap = min(labels, n), self.truth.gap
        if cannot_reject(labels, confidence):
            return 0.0
        actual, estimated = self.variances(n, runs, labels)

        def chance(shift: float, bias_bound: float) -> float:
            variance = estimated._replace(bias_bound=bias_bound)
            half_width = t_limits(0.0, variance, confidence, UNBOUNDED)[2]
            # The width itself varies from sample to sample, as in the normal form of Student's t.
            spread = math.sqrt(actual + half_width**2 / (2 * estimated.dof))
            return float(special.ndtr((np.sign(gap) * (gap + shift) - half_width) / spread))

        # A stratum that draws no label enters as one half, and widens the interval.
        power, all_drawn = 0.0, 1.0
        for side, strata in zip((-1, 1), self._strata, strict=True):
            for share, rate in strata:
                empty = all_drawn * (1 - share) ** labels
                power += empty * chance(side * share * (0.5 - rate), share / 2)
                all_drawn -= empty
        return power + all_drawn * chance(0.0, 0.0)
