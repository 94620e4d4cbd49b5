"""Across agents: does a judge stretch every gap, or lift some agents, such as its own family?"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from judgecal.analysis.auditing.label_noise import signs_beyond_label_noise
from judgecal.analysis.auditing.length import LengthFit
from judgecal.analysis.estimating.domains import Domain
from judgecal.analysis.estimating.study import Study
from judgecal.results.findings import AgentEffect, Stretch
from judgecal.stats.contrasts import Contrasts
from judgecal.stats.estimate import Estimate, bonferroni_level
from judgecal.stats.intervals import UNBOUNDED
from judgecal.stats.statistic import Statistic

MIN_SIGNAL_TO_NOISE = 4
"""The agents must differ by this many times the noise, in squares, to show a stretch."""
ResidualBias = dict[int, Statistic]
"""For each agent, what the judge gives it beyond its due, up to a constant."""


def labelled_domains(study: Study, judge: int) -> list[Domain]:
    """The domains whose scored items have labels."""
    domains = map(study.by_judge[judge].main.domain, study.agents)
    return [domain for domain in domains if domain.errors.truth.defined]


def gap_scale(study: Study) -> float:
    """From a difference of two agents' means to a gap on the judge's scale."""
    n, span = len(study.agents), study.verdict_outcome.gap_span
    return span * (n - 1) / n if study.data.items.pairwise else span  # None is its own opponent.


def _about_their_mean(values: Sequence[Statistic]) -> list[Statistic]:
    """For sums of squares and products, in which the mean's own error drops out."""
    mean = sum(each.value for each in values) / len(values)
    return [each - mean for each in values]


def _noise_in_spread(values: Sequence[Statistic]) -> float:
    """What noise adds to their squares about the mean: the gaps' variances, summed, over n."""
    first, second = Contrasts.for_each_side(values, np.column_stack(np.triu_indices(len(values), 1)))
    return float((second - first).summaries.variance.floored.sum()) / len(values)


def stretch_factor(groups: Sequence[Sequence[tuple[Statistic, Statistic]]]) -> Statistic:
    """The slope of measured on true means, from (measured, true) pairs, within each group."""
    measured, truth, noise = [], [], 0.0
    for group in (group for group in groups if len(group) > 1):
        judged, true = zip(*group, strict=True)
        measured += _about_their_mean(judged)
        truth += _about_their_mean(true)
        noise += _noise_in_spread(true)
    if sum(t.value**2 for t in truth) <= MIN_SIGNAL_TO_NOISE * noise:
        return Statistic.undefined("the agents are not shown to differ enough")
    # Noise in the true means would flatten the slope, so take it out of their spread.
    squares = Statistic.mean([t * t for t in truth]) - noise / len(truth)
    return Statistic.mean([m * t for m, t in zip(measured, truth, strict=True)]) / squares


def estimate_stretch(study: Study, judge: int) -> Stretch | None:
    """The judge's stretch, and the agents that it does not account for. It takes three agents."""
    domains = labelled_domains(study, judge)
    if len(domains) < 3 or not study.sampling.is_clear:
        return None
    factor = stretch_factor([[(domain.measured, domain.errors.truth) for domain in domains]])
    if not factor.defined:
        return Stretch(factor.confidence_interval(study.bias_check_level), ())
    # Each agent's residual about the line through the means. The line's error moves them all.
    truth = _about_their_mean([domain.errors.truth for domain in domains])
    residuals = [d.measured - t * factor.value for d, t in zip(domains, truth, strict=True)]
    mean, slope_error = Statistic.mean(residuals), factor - factor.value
    level = bonferroni_level(study.bias_check_level, len(domains))
    against_the_others = gap_scale(study) * len(domains) / (len(domains) - 1)
    effects = []
    for domain, residual, true in zip(domains, residuals, truth, strict=True):
        beyond = residual - mean.combined(slope_error, mean.value, 1, true.value)
        effects.append(AgentEffect(domain.name, beyond.confidence_interval(level).scaled(against_the_others)))
    favoured = tuple(effect for effect in effects if effect.effect.side)
    estimate = factor.confidence_interval(study.bias_check_level, UNBOUNDED)
    could_be_noise = estimate.above(1) and 1 not in signs_beyond_label_noise(
        factor, Statistic(1.0), domains, study.confidence
    )
    return Stretch(estimate, favoured, could_be_noise)


@dataclass(frozen=True, eq=False)
class FamilyGroups:
    """One judge's domains, split into the agents of some family and the rest.

    Attributes:
        annotators: What is added if different people labelled the two sides.
    """

    own: list[Domain]
    others: list[Domain]
    length: LengthFit | None
    annotators: Statistic

    def lift(self, values: ResidualBias, agents: Sequence[Domain] = ()) -> Statistic:
        """The family's mean, or that of these `agents`, less the others'."""
        own, others = (
            [values[a.agent] for a in side] for side in (agents or self.own, self.others)
        )
        return Statistic.mean(own) - Statistic.mean(others) + self.annotators

    def is_beyond_label_noise(self, level: float) -> bool:
        """Whether the family's lift is more than noisy labels could make it seem."""
        on_verdicts = self.lift(
            {domain.agent: self._less_length(domain) for domain in self.domains}
        )
        on_labels = self.lift({domain.agent: domain.errors.truth for domain in self.domains})
        return 1 in signs_beyond_label_noise(on_verdicts, on_labels, self.domains, level)

    @property
    def domains(self) -> list[Domain]:
        """Both sides."""
        return self.own + self.others

    def tilts(self) -> ResidualBias:
        """Each agent's measured mean, less what its quality and its length account for."""
        slope, fit = (
            Statistic.mean([domain.errors.bounded_slope for domain in self.domains]),
            self.length,
        )
        return {
            domain.agent: domain.measured
            - slope * domain.errors.truth
            - (fit.in_tilt(domain) if fit else 0)
            for domain in self.domains
        }

    def beyond(self, factor: Statistic) -> ResidualBias:
        """The same, if the judge's gaps are otherwise `factor` times the people's."""
        return {
            domain.agent: self._less_length(domain) - factor * domain.errors.truth
            for domain in self.domains
        }

    def _less_length(self, domain: Domain) -> Statistic:
        fit = self.length
        return (
            domain.measured - fit.over_label * fit.mean_length(domain) if fit else domain.measured
        )

    def stretch(self) -> Statistic:
        """The stretch among agents on the same side, which no kinship can cause."""
        sides = (self.own, self.others)
        return stretch_factor([[(self._less_length(a), a.errors.truth) for a in s] for s in sides])


def family_effect(
    study: Study, kin: FamilyGroups, peers: Sequence[FamilyGroups], level: float
) -> tuple[Estimate, tuple[AgentEffect, ...], str | None]:
    """The least lift that any fair account leaves; that for each agent; and any doubt about it."""
    tilts, doubt = kin.tilts(), None
    accounts = [tilts, kin.beyond(Statistic(1.0))]
    if (
        kin.lift({domain.agent: domain.errors.truth for domain in kin.domains})
        .confidence_interval(level)
        .above(0)
    ):
        stretch = kin.stretch()
        if stretch.defined:
            accounts.append(kin.beyond(stretch))
        elif not peers:
            doubt = "its family's agents are the stronger ones, and a judge may stretch any lead"
    others = [theirs for peer in peers if (theirs := peer.tilts()).keys() == tilts.keys()]
    if others:
        accounts.append(
            {a: tilts[a] - Statistic.mean([theirs[a] for theirs in others]) for a in tilts}
        )

    def lift(account: ResidualBias, at: float, agents: Sequence[Domain] = ()) -> Estimate:
        return kin.lift(account, agents).confidence_interval(at, UNBOUNDED).scaled(gap_scale(study))

    least = min(accounts, key=lambda account: lift(account, level).limits[0])
    if not lift(least, level).above(0) and all(lift(r, level).above(0) for r in accounts[:2]):
        doubt = "its stretch of every gap, or the other judges' like view, could account for it"
    agents = tuple(
        AgentEffect(domain.name, lift(least, study.confidence, [domain])) for domain in kin.own
    )
    return lift(least, level), agents, doubt
