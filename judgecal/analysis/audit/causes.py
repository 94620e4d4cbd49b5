"""Why a judge is biased: position, length, its own model family, or a stretch of every gap.

Each check estimates an effect. It is `found` if its interval excludes zero, `ruled_out` if that
lies within `max_favour`, and otherwise there is `not_enough_data`. The checks share one error rate
by Bonferroni's correction. Length and family are associations: whatever goes with them, such as
style, is not told apart. `BiasChecks.run` is the entry point.

Noisy labels make a fair judge appear to overrate whatever is correlated with quality (regression
dilution). So a finding on length, family or stretch also needs evidence that such noise cannot
produce: see `_signs_beyond_label_noise`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from judgecal.analysis.audit.consistency import position_effects
from judgecal.data.outcomes.base import NO_VARIATION
from judgecal.estimation import metrics
from judgecal.estimation.domain import Domain
from judgecal.estimation.gaps import Gaps
from judgecal.estimation.study import Study
from judgecal.io.families import families_overlap
from judgecal.messages import Message
from judgecal.results.findings import (
    AgentEffect,
    Cause,
    CauseName,
    PositionConsistency,
    Stretch,
    check_outcome,
)
from judgecal.stats.arrays import Floats, Ints, divide, unique_inverse
from judgecal.stats.contrasts import Contrasts
from judgecal.stats.intervals import UNBOUNDED, Estimate, bonferroni_level
from judgecal.stats.regression import TOO_FEW_FOR_SLOPE, clustered_slope, partial_out
from judgecal.stats.statistic import Statistic

N_BIAS_CHECKS = 5
"""The checks that share an audit's error rate: position, length, family, stretch and segments."""
MIN_AGENTS_FOR_STRETCH = 3
"""A line fits two agents exactly, so a stretch could not be told from favour to one of them."""
MIN_SIGNAL_TO_NOISE = 4
"""The variance of the agents' corrected means must be this many times its sampling variance before
a slope is fitted on them. Below that, the slope's denominator may be near zero."""

NOISE_COULD_EXPLAIN = "noise in the labels could account for it: have some outputs labelled twice"
CATEGORIES_UNORDERED = "categories have no order in which one could be rated higher"


def bias_check_level(study: Study) -> float:
    """The confidence level of each check, so that all hold together at the study's level."""
    return bonferroni_level(study.confidence, N_BIAS_CHECKS)


class BiasFindings(NamedTuple):
    """What the checks found for one judge. `JudgeAudit` describes the fields."""

    causes: tuple[Cause, ...]
    position: PositionConsistency | None
    stretch: Stretch | None


class BiasChecks:
    """The checks on a study's judges.

    The check on one judge's family uses the other judges as controls, so one object serves all
    of them and fits each judge's regressions once.

    Attributes:
        tolerance: An effect that is shown to be smaller than this is ruled out.
        length: Each judge's check on length. It is empty if that cannot be checked.
    """

    def __init__(self, study: Study, max_favour: float) -> None:
        self.study = study
        self.tolerance = max_favour * study.verdict_outcome.span
        self.length: dict[int, LengthCheck] = {}
        log_length = study.covariates.log_length
        if log_length is not None and not study.label_outcome.no_mean_reason:
            for judge in study.judges:
                self.length[judge] = LengthCheck(study, judge, log_length, self.tolerance)

    def run(self, judge: int) -> BiasFindings:
        """Run every check that applies to one judge."""
        causes = [self._length_cause(judge), self._family_cause(judge)]
        consistency = None
        if self.study.data.items.pairwise:
            consistency, lead, by_agent = position_effects(
                self.study, judge, bias_check_level(self.study)
            )
            causes.insert(0, _cause("position", lead, self.tolerance, by_agent))
        return BiasFindings(tuple(causes), consistency, _check_stretch(self.study, judge))

    def _length_cause(self, judge: int) -> Cause:
        if self.study.label_outcome.no_mean_reason:
            return _not_checked("length", CATEGORIES_UNORDERED)
        if judge not in self.length:
            reason = Message("no lengths were given: add `outputs`, or a length column")
            return _not_checked("length", reason)
        return self.length[judge].cause

    def _family_cause(self, judge: int) -> Cause:
        study = self.study
        families = {j: study.covariates.families[study.data.judges[j]] for j in study.judges}
        family = families[judge]
        if study.label_outcome.no_mean_reason:
            return _not_checked("family", CATEGORIES_UNORDERED)
        if not family:
            reason = Message("the judge's family is unknown: state it with `family`")
            return _not_checked("family", reason)
        if not study.sampling.is_clear:
            return _not_checked("family", "it is unclear how the labels were drawn")
        groups = self._family_groups(judge, family)
        if groups is None:
            return _not_checked(
                "family", "it takes labelled agents both inside and outside the judge's family"
            )
        unrelated = (j for j, theirs in families.items() if not families_overlap(family, theirs))
        controls = filter(None, (self._family_groups(other, family) for other in unrelated))
        return _check_family(study, groups, list(controls), self.tolerance)

    def _family_groups(self, judge: int, family: str) -> "_FamilyGroups | None":
        """A judge's labelled agents inside and outside a family, if it has some of each."""
        domains, families = _labelled_domains(self.study, judge), self.study.covariates.families
        inside = [domain for domain in domains if families_overlap(family, families[domain.name])]
        outside = [domain for domain in domains if domain not in inside]
        if not (inside and outside):
            return None
        length_fit = self.length[judge].fit_to_adjust(inside) if judge in self.length else None
        annotators = self.study.by_judge[judge].annotators
        annotator_error = annotators.group_difference_error(inside, outside)
        return _FamilyGroups(inside, outside, length_fit, annotator_error)


def _cause(
    name: CauseName, effect: Estimate, tolerance: float, agents: tuple[AgentEffect, ...] = ()
) -> Cause:
    """The record of a two-sided check."""
    outcome = check_outcome(effect, tolerance)
    bound = max(map(abs, effect.limits)) if outcome == "ruled_out" else None
    return Cause(name, outcome, effect, bound, effect.reason, agents)


def _not_checked(name: CauseName, reason: str) -> Cause:
    return Cause(name, "not_enough_data", Estimate.undefined(reason), reason=reason)


def _labelled_domains(study: Study, judge: int) -> list[Domain]:
    """The judge's domain for each agent that has labels on outputs that it scored."""
    domains = map(study.by_judge[judge].domain, study.agents)
    return [domain for domain in domains if metrics.corrected_on_scored(domain).defined]


def _signs_beyond_label_noise(
    on_verdicts: Statistic, on_labels: Statistic, domains: Sequence[Domain], level: float
) -> set[int]:
    """The directions, 1 or −1, in which an effect on the verdicts exceeds what label noise gives.

    Either of two tests is enough. The reverse regression, of labels on verdicts, is unaffected by
    noise in the labels. And where outputs were labelled twice, the slope of verdicts on labels can
    be corrected for attenuation. `Gaps` applies the same two tests to each pair of agents.

    Args:
        on_verdicts: The effect of something, such as length, on the verdicts.
        on_labels: Its effect on the labels.
        domains: The agents that the effects were estimated on.
        level: The confidence level of the two tests together.
    """

    def pooled(metric: Callable[[Domain], Statistic]) -> Statistic:
        return Statistic.mean([metric(domain) for domain in domains])

    covariance, true_variance = pooled(metrics.covariance), pooled(metrics.true_variance)
    reverse_slope = (covariance + NO_VARIATION) / (pooled(metrics.verdict_variance) + NO_VARIATION)
    tests = [on_verdicts * reverse_slope - on_labels]
    if true_variance.value > NO_VARIATION:
        tests.append(on_verdicts * true_variance - on_labels * covariance)
    each_level = bonferroni_level(level, len(tests))
    return {test.confidence_interval(each_level, UNBOUNDED).side for test in tests} - {0}


# Length


@dataclass(frozen=True, eq=False)
class _LengthFit:
    """Regressions on log₂ length, so that each slope is the effect of doubling the length.

    Attributes:
        log_length: The log₂ length of every item.
        on_score_given_label: On the score, at a fixed label. Noisy labels inflate it.
        on_error: On the score minus the label. A judge that shrinks gaps deflates it.
        on_label: On the label. Its sum with `on_error` is the slope on the score.
        length_per_label: The slope of log₂ length on the label.
        leverage: The weighted sum of squares of the lengths, by which fits are pooled.
    """

    log_length: Floats
    on_score_given_label: Statistic
    on_error: Statistic
    on_label: Statistic
    length_per_label: float
    leverage: float

    @property
    def usable(self) -> bool:
        """Whether both of the slopes that measure bias are defined."""
        return self.on_score_given_label.defined and self.on_error.defined

    @classmethod
    def pooled(cls, fits: Sequence["_LengthFit"]) -> "_LengthFit":
        """One fit from those of several agents, weighted as one regression would weight them."""
        usable = [fit for fit in fits if fit.usable]
        if len(usable) < 2:
            return (usable or fits)[0]
        leverage = sum(fit.leverage for fit in usable)

        def weighted_mean(slope: Callable[[_LengthFit], Statistic]) -> Statistic:
            return Statistic.mean(
                [slope(fit) * (len(usable) * fit.leverage / leverage) for fit in usable]
            )

        return cls(
            log_length=usable[0].log_length,
            on_score_given_label=weighted_mean(lambda fit: fit.on_score_given_label),
            on_error=weighted_mean(lambda fit: fit.on_error),
            on_label=weighted_mean(lambda fit: fit.on_label),
            length_per_label=sum(fit.length_per_label * fit.leverage for fit in usable) / leverage,
            leverage=leverage,
        )

    def mean_length(self, domain: Domain) -> float:
        """The mean log₂ length of a domain's scored items."""
        lengths = domain.scored.own_values(self.log_length, 0)
        known = lengths[~np.isnan(lengths)]
        return float(known.mean()) if len(known) else 0.0

    def effect_on_mean(self, domain: Domain) -> Statistic:
        """What length adds to the judge's mean for a domain, beyond what its quality explains."""
        quality = metrics.corrected_on_scored(domain)
        if not quality.defined:
            return quality
        centre = 0.5 if domain.data.items.pairwise else 0.0
        expected_length = self.length_per_label * (quality.value - centre)
        return self.on_score_given_label * (self.mean_length(domain) - expected_length)


class _LengthEffect(NamedTuple):
    """An effect of length on all agents or on one, with the fit and the agents behind it."""

    cause: Cause
    fit: _LengthFit
    domains: list[Domain]


@dataclass(frozen=True, eq=False)
class LengthCheck:
    """Does a judge reward longer outputs more than people do?

    Only differences in length within an agent, or within a pair of agents, count. So a liking for
    one agent is not mistaken for a liking for its length. Two slopes measure the bias, with errors
    in opposite directions, and a finding needs both.
    """

    study: Study
    judge: int
    log_length: Floats
    tolerance: float

    @cached_property
    def cause(self) -> Cause:
        """The clearest effect that label noise cannot explain, or else the average effect."""
        effects = self._effects()
        significant = [effect for effect in effects if effect.cause.finding == "found"]
        if not significant:
            return effects[0].cause
        level = bonferroni_level(self.study.confidence, len(significant))
        confirmed = [effect for effect in significant if _length_exceeds_noise(effect, level)]
        clearest = max(confirmed or significant, key=_evidence_order).cause
        if confirmed:
            return clearest
        return replace(clearest, finding="not_enough_data", reason=NOISE_COULD_EXPLAIN)

    def _effects(self) -> list[_LengthEffect]:
        """The average effect and then, if there are several agents, the effect on each.

        An average near zero can hide a large effect on the one agent whose outputs are long.
        """
        study, domains = self.study, _labelled_domains(self.study, self.judge)
        level = bias_check_level(study)
        if len(study.agents) <= len(study.data.items.sides):
            average = _cause("length", self._weaker_slope(self._overall_fit, level), self.tolerance)
            return [_LengthEffect(average, self._overall_fit, domains)]

        by_agent = tuple(
            AgentEffect(study.data.agents[agent], self._weaker_slope(fit, study.confidence))
            for agent, fit in self._agent_fits.items()
        )
        level = bonferroni_level(level, 2)  # Half for the average, and half for the agents.
        slope = self._weaker_slope(self._overall_fit, level)
        average = _cause("length", slope, self.tolerance, by_agent)
        effects = [_LengthEffect(average, self._overall_fit, domains)]
        for domain in domains:
            fit = self._agent_fits[domain.agent]
            slope = self._weaker_slope(fit, bonferroni_level(level, len(study.agents)))
            cause = _cause("length", slope, self.tolerance, by_agent)
            effects.append(_LengthEffect(replace(cause, shown_for=domain.name), fit, [domain]))
        return effects

    def _weaker_slope(self, fit: _LengthFit, level: float) -> Estimate:
        """Of the two slopes, the one that makes the weaker case for a bias, in a gap's units."""
        span = self.study.verdict_outcome.gap_span
        first, second = (
            slope.confidence_interval(level, UNBOUNDED).scaled(span)
            for slope in (fit.on_score_given_label, fit.on_error)
        )
        if first.side * second.side < 0:
            limits = (*first.limits, *second.limits)
            return Estimate(0.0, min(limits), max(limits), se=max(first.se or 0, second.se or 0))
        return min(first, second, key=lambda slope: (abs(slope.side), abs(slope.value or 0)))

    def tilt(self, gaps: Gaps) -> Contrasts:
        """The part of each gap's tilt that is due to length.

        It is the difference of the two agents' `_LengthFit.effect_on_mean`, with their fits pooled.
        """
        sides, quality_gap = gaps.scored, gaps.corrected_on_scored
        fits = {domain: self._fit_on([domain]) for domain in sides.members}
        leverage = np.array([fit.leverage if fit.usable else 0.0 for fit in fits.values()])
        leverage = leverage[sides.index]  # A row for each pair, and a column for each side.
        total_leverage = leverage.sum(axis=1, keepdims=True)
        weight = divide(leverage, np.broadcast_to(total_leverage, leverage.shape), 0)

        slopes = sides.each(
            lambda d: fits[d].on_score_given_label if fits[d].usable else Statistic(0.0)
        )
        slope = slopes[0] * weight[:, 0]
        if len(slopes) == 2:
            slope += slopes[1] * weight[:, 1]
        slope = slope.undefined_if(np.isnan(quality_gap.value), quality_gap.reason)
        slope = slope.undefined_if(total_leverage[:, 0] == 0, TOO_FEW_FOR_SLOPE)

        length_per_label = np.array([fit.length_per_label for fit in fits.values()])[sides.index]
        expected_length_gap = (length_per_label * weight).sum(axis=1) * quality_gap.value
        length_gap = sides.gap(lambda d: Statistic(fits[d].mean_length(d)), total=0).value
        tilt: Contrasts = slope * (length_gap - expected_length_gap)
        return tilt.undefined_if(np.abs(tilt.value) < 1e-12, "the lengths do not differ")

    def fit_to_adjust(self, domains: Sequence[Domain]) -> _LengthFit | None:
        """The fit by which to adjust these agents' means for length, if there is a usable one.

        It is their own if the effect was found on one of them, since length may matter only for
        long outputs.
        """
        is_their_own = any(domain.name == self.cause.shown_for for domain in domains)
        fit = self._fit_on(domains) if is_their_own else self._overall_fit
        return fit if fit.usable else None

    def _fit_on(self, domains: Sequence[Domain]) -> _LengthFit:
        if self.study.data.items.pairwise:
            return self._overall_fit
        return _LengthFit.pooled([self._agent_fits[domain.agent] for domain in domains])

    @cached_property
    def _overall_fit(self) -> _LengthFit:
        return self._fit(self.study.items)

    @cached_property
    def _agent_fits(self) -> dict[int, _LengthFit]:
        estimator = self.study.by_judge[self.judge]
        return {agent: self._fit(estimator.domain(agent).items) for agent in self.study.agents}

    def _fit(self, items: Ints) -> _LengthFit:
        """Weighted least squares on the labelled, scored items, with an intercept per agent."""
        data, design = self.study.data, self.study.design
        scores = data.verdicts.score[self.judge]
        items = items[data.labelled[items] & ~np.isnan(scores[items] + self.log_length[items])]
        length, score, label = self.log_length[items], scores[items], data.labels.merged[items]
        weight = design.item_weight[items] * design.design_weight[items]
        cluster = design.clusters(items)
        groups, group = unique_inverse(data.items.series[items])

        length_given_label = partial_out(length, group, weight, label)
        score_given_label = partial_out(score, group, weight, label)
        on_score_given_label = clustered_slope(
            length_given_label, score_given_label, weight, cluster, 2 * len(groups)
        )

        def slope(x: Floats, y: Floats) -> Statistic:
            return clustered_slope(x, y, weight, cluster, len(groups))

        length, score, label = (partial_out(v, group, weight) for v in (length, score, label))
        length_per_label = slope(label, length)
        # Labels that were drawn by their own value say nothing of the score minus the label.
        has_errors = self.study.sampling.probabilities_known
        return _LengthFit(
            log_length=self.log_length,
            on_score_given_label=on_score_given_label,
            on_error=slope(length, score - label) if has_errors else on_score_given_label,
            on_label=slope(length, label),
            length_per_label=length_per_label.value if length_per_label.defined else 0.0,
            leverage=float(weight @ length_given_label**2),
        )


def _length_exceeds_noise(effect: _LengthEffect, level: float) -> bool:
    on_score = effect.fit.on_error + effect.fit.on_label
    signs = _signs_beyond_label_noise(on_score, effect.fit.on_label, effect.domains, level)
    return effect.cause.effect.side in signs


def _evidence_order(effect: _LengthEffect) -> tuple[bool, float]:
    """An effect on average comes first, and then the one whose interval is furthest from zero."""
    return effect.cause.shown_for is None, min(map(abs, effect.cause.effect.limits))


# Stretch: the slope of the judge's means on the people's, across agents


def _check_stretch(study: Study, judge: int) -> Stretch | None:
    """The judge's stretch, and the agents that lie off its line."""
    domains = _labelled_domains(study, judge)
    if len(domains) < MIN_AGENTS_FOR_STRETCH or not study.sampling.is_clear:
        return None
    factor = _stretch_factor([domains], lambda domain: domain.measured)
    estimate = factor.confidence_interval(bias_check_level(study), UNBOUNDED)
    if not factor.defined:
        return Stretch(estimate, ())
    could_be_noise = estimate.above(1) and 1 not in _signs_beyond_label_noise(
        factor, Statistic(1.0), domains, study.confidence
    )
    return Stretch(estimate, _agents_off_the_line(study, domains, factor), could_be_noise)


def _stretch_factor(
    groups: Sequence[Sequence[Domain]], measured: Callable[[Domain], Statistic]
) -> Statistic:
    """The within-group slope of agents' measured means on their corrected means.

    Sampling error in the corrected means would attenuate it, so their sampling variance is
    subtracted from their variance (Fuller, 1987, Measurement Error Models, section 1.2).
    """
    x, y, noise = [], [], 0.0
    for group in groups:
        if len(group) > 1:
            corrected = [metrics.corrected_on_scored(domain) for domain in group]
            x += _centred(corrected)
            y += _centred([measured(domain) for domain in group])
            noise += _sampling_sum_of_squares(corrected)
    if sum(each.value**2 for each in x) <= MIN_SIGNAL_TO_NOISE * noise:
        return Statistic.undefined("the agents are not shown to differ enough")
    variance = Statistic.mean([each * each for each in x]) - noise / len(x)
    covariance = Statistic.mean([a * b for a, b in zip(y, x, strict=True)])
    return covariance / variance


def _centred(values: Sequence[Statistic]) -> list[Statistic]:
    """Deviations from the mean, whose own error cancels in sums of squares and products."""
    mean = sum(each.value for each in values) / len(values)
    return [each - mean for each in values]


def _sampling_sum_of_squares(values: Sequence[Statistic]) -> float:
    """What sampling error adds to a centred sum of squares: Σ Var(xᵢ − xⱼ) / n, over i < j."""
    all_pairs = np.column_stack(np.triu_indices(len(values), 1))
    first, second = Contrasts.for_each_side(values, all_pairs)
    return float((second - first).summaries.variance.floored.sum()) / len(values)


def _agents_off_the_line(
    study: Study, domains: Sequence[Domain], factor: Statistic
) -> tuple[AgentEffect, ...]:
    """The agents whose residual about the fitted line is shown to differ from the others'."""
    qualities = _centred([metrics.corrected_on_scored(domain) for domain in domains])
    residuals = [
        domain.measured - quality * factor.value
        for domain, quality in zip(domains, qualities, strict=True)
    ]
    mean_residual, slope_error = Statistic.mean(residuals), factor - factor.value
    level = bonferroni_level(bias_check_level(study), len(domains))
    to_gap_with_the_rest = _gap_scale(study) * len(domains) / (len(domains) - 1)
    effects = []
    for domain, residual, quality in zip(domains, residuals, qualities, strict=True):
        fitted = mean_residual + slope_error * quality.value
        effect = (residual - fitted).confidence_interval(level).scaled(to_gap_with_the_rest)
        if effect.side:
            effects.append(AgentEffect(domain.name, effect))
    return tuple(effects)


def _gap_scale(study: Study) -> float:
    """The factor from a difference of two agents' means to a gap on the judge's scale."""
    n, span = len(study.agents), study.verdict_outcome.gap_span
    # A share of wins is against the n − 1 other agents, since none is its own opponent.
    return span * (n - 1) / n if study.data.items.pairwise else span


# Family (self-preference)

ResidualBias = dict[int, Statistic]
"""By agent, the judge's mean minus what one model of a fair judge predicts, up to a constant."""


@dataclass(frozen=True, eq=False)
class _FamilyGroups:
    """One judge's domains, split into the agents inside a model family and those outside it.

    Attributes:
        length_fit: The fit by which their means are adjusted for length, if there is one.
        annotator_error: The error that is added if different people labelled the two groups.
    """

    inside: list[Domain]
    outside: list[Domain]
    length_fit: _LengthFit | None
    annotator_error: Statistic

    @property
    def domains(self) -> list[Domain]:
        """Both groups."""
        return self.inside + self.outside

    def difference(self, by_agent: ResidualBias, inside: Sequence[Domain] = ()) -> Statistic:
        """The mean over the family, or over some agents `inside` it, minus the mean outside it."""
        inside_mean = Statistic.mean([by_agent[domain.agent] for domain in inside or self.inside])
        outside_mean = Statistic.mean([by_agent[domain.agent] for domain in self.outside])
        return inside_mean - outside_mean + self.annotator_error

    def quality_difference(self) -> Statistic:
        """How much better people rate the family than the other agents."""
        return self.difference({d.agent: metrics.corrected_on_scored(d) for d in self.domains})

    def tilts(self) -> ResidualBias:
        """The residuals if a fair judge's gaps are s − f times the people's."""
        s_minus_f = Statistic.mean([metrics.bounded_s_minus_f(domain) for domain in self.domains])
        residuals = {}
        for domain in self.domains:
            tilt = domain.measured - s_minus_f * metrics.corrected_on_scored(domain)
            from_length = self.length_fit.effect_on_mean(domain) if self.length_fit else 0
            residuals[domain.agent] = tilt - from_length
        return residuals

    def residuals(self, factor: Statistic) -> ResidualBias:
        """The residuals if a fair judge's gaps are `factor` times the people's."""
        return {
            domain.agent: self._adjusted_mean(domain) - factor * metrics.corrected_on_scored(domain)
            for domain in self.domains
        }

    def stretch(self) -> Statistic:
        """The stretch within the two groups, which a preference for one of them cannot cause."""
        return _stretch_factor([self.inside, self.outside], self._adjusted_mean)

    def exceeds_label_noise(self, level: float) -> bool:
        """Whether the family's advantage is larger than noisy labels could make it appear."""
        on_verdicts = self.difference({d.agent: self._adjusted_mean(d) for d in self.domains})
        on_labels = self.quality_difference()
        return 1 in _signs_beyond_label_noise(on_verdicts, on_labels, self.domains, level)

    def _adjusted_mean(self, domain: Domain) -> Statistic:
        """The judge's mean, adjusted for length."""
        if self.length_fit is None:
            return domain.measured
        return domain.measured - self.length_fit.on_error * self.length_fit.mean_length(domain)


def _check_family(
    study: Study, groups: _FamilyGroups, controls: Sequence[_FamilyGroups], tolerance: float
) -> Cause:
    """Whether the judge gives its own family more than any model of a fair judge explains.

    The effect is the smallest that is left by these models: tilt; excess; a stretch of every gap,
    if the family is the stronger group; and the tilt that unrelated judges show. The test is
    one-sided, since being harsh on one's own family is not self-preference.

    Args:
        study: The study.
        groups: The judge's domains.
        controls: Those of each judge from another family, split in the same way.
        tolerance: An advantage that is shown to be smaller than this is ruled out.
    """
    level = bias_check_level(study)

    def advantage(model: ResidualBias, level: float, inside: Sequence[Domain] = ()) -> Estimate:
        difference = groups.difference(model, inside)
        return difference.confidence_interval(level, UNBOUNDED).scaled(_gap_scale(study))

    tilts, excesses = groups.tilts(), groups.residuals(Statistic(1.0))
    models, confounder = [tilts, excesses], None
    if groups.quality_difference().confidence_interval(level).above(0):
        stretch = groups.stretch()
        if stretch.defined:
            models.append(groups.residuals(stretch))
        elif not controls:
            confounder = (
                "its family's agents are the stronger ones, and a judge may stretch any lead"
            )
    if beyond_controls := _tilts_beyond_controls(tilts, controls):
        models.append(beyond_controls)

    weakest = min(models, key=lambda model: advantage(model, level).limits[0])
    effect = advantage(weakest, level)
    if not effect.above(0) and all(advantage(m, level).above(0) for m in (tilts, excesses)):
        confounder = "its stretch of every gap, or a view that other judges share, could explain it"
    by_agent = tuple(
        AgentEffect(domain.name, advantage(weakest, study.confidence, [domain]))
        for domain in groups.inside
    )

    undecided = Cause("family", "not_enough_data", effect, agents=by_agent)
    if confounder and not effect.below(0):
        reason = f"the data cannot separate family from strength: {confounder}"
        return replace(undecided, reason=reason)
    if effect.above(0):
        if groups.exceeds_label_noise(study.confidence):
            return replace(undecided, finding="found")
        return replace(undecided, reason=NOISE_COULD_EXPLAIN)
    if effect.below(tolerance):
        return replace(undecided, finding="ruled_out", ruled_out_above=max(effect.limits[1], 0.0))
    return undecided


def _tilts_beyond_controls(
    tilts: ResidualBias, controls: Sequence[_FamilyGroups]
) -> ResidualBias | None:
    """A judge's tilts minus the mean tilts of the control judges that cover the same agents."""
    all_tilts = (control.tilts() for control in controls)
    comparable = [theirs for theirs in all_tilts if theirs.keys() == tilts.keys()]
    if not comparable:
        return None
    return {
        agent: tilt - Statistic.mean([theirs[agent] for theirs in comparable])
        for agent, tilt in tilts.items()
    }
