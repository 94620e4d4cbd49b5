"""Noisy labels make a fair judge seem to overrate whatever goes with quality."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

import numpy as np

from judgecal.data.outcomes.errors import NO_VARIATION
from judgecal.data.verdicts import ORDER_AB, ORDER_BA, ORDER_BOTH
from judgecal.estimation.domain import Domain
from judgecal.estimation.estimator import Estimator, GapQuantity
from judgecal.estimation.gaps import Gaps
from judgecal.estimation.study import Study
from judgecal.io.families import families_overlap
from judgecal.results.findings import (
    AgentEffect,
    Cause,
    PositionConsistency,
    Stretch,
    check_outcome,
)
from judgecal.stats.arrays import Bools, Floats, Ints, divide, unique_inverse, unique_positions
from judgecal.stats.contrasts import Contrasts
from judgecal.stats.intervals import UNBOUNDED, Estimate, bonferroni_level
from judgecal.stats.means import WeightedRows
from judgecal.stats.regression import TOO_FEW_FOR_SLOPE, clustered_slope, partial_out
from judgecal.stats.statistic import Statistic

# merged from analysis.auditing.label_noise: Noisy labels make a fair judge seem to overrate whatever goes with quality.
#
# So a finding on length, family or stretch also needs a sign that such noise cannot give. `Gaps` has
# the same two signs for every pair of agents.

NOISE_COULD_EXPLAIN = "noise in the labels could account for it: have some outputs labelled twice"


def signs_beyond_label_noise(
    on_verdicts: Statistic, on_labels: Statistic, domains: Sequence[Domain], level: float
) -> set[int]:
    """The sides, 1 or −1, on which an effect on the verdicts is more than noisy labels explain."""
    errors = [domain.errors for domain in domains]
    covariance = Statistic.mean([each.covariance for each in errors])
    verdict_variance = Statistic.mean([each.verdict_variance for each in errors])
    reverse_slope = (covariance + NO_VARIATION) / (verdict_variance + NO_VARIATION)
    true_variance = Statistic.mean([each.true_variance for each in errors])
    signs = [on_verdicts * reverse_slope - on_labels]
    if true_variance.value > NO_VARIATION:
        signs.append(on_verdicts * true_variance - on_labels * covariance)
    return {
        sign.confidence_interval(bonferroni_level(level, len(signs)), UNBOUNDED).side
        for sign in signs
    } - {0}


# merged from analysis.auditing.length: Does a judge favour longer outputs, beyond what people do?
#
# Only differences in length within an agent (or pair) count, so that a liking for one agent is not
# taken for a liking for its length. As with favour there are two slopes, and a finding needs both.


@dataclass(frozen=True, eq=False)
class LengthFit:
    """What twice the length does to the judge's score.

    Attributes:
        given_label: Among outputs with the same label. Noisy labels inflate this one.
        over_label: To the score minus the label. A judge that shrinks gaps deflates this one.
        per_label: How many doublings longer the top label's outputs are than the bottom one's.
        leverage: How much the lengths vary.
        on_label: What twice the length does to the label. With `over_label` it gives the score's.
    """

    log_length: Floats
    given_label: Statistic
    over_label: Statistic
    per_label: float
    leverage: float
    on_label: Statistic

    @property
    def usable(self) -> bool:
        """Whether both slopes are defined."""
        return self.given_label.defined and self.over_label.defined

    @classmethod
    def pooled(cls, fits: Sequence["LengthFit"]) -> "LengthFit":
        """One fit from those of several agents, weighted as one regression would weigh them."""
        usable = [fit for fit in fits if fit.usable]
        if len(usable) < 2:
            return (usable or fits)[0]
        total = sum(fit.leverage for fit in usable)
        shares = [(fit, len(usable) * fit.leverage / total) for fit in usable]
        return cls(
            usable[0].log_length,
            Statistic.mean([fit.given_label * share for fit, share in shares]),
            Statistic.mean([fit.over_label * share for fit, share in shares]),
            sum(fit.per_label * share for fit, share in shares) / len(usable),
            total,
            Statistic.mean([fit.on_label * share for fit, share in shares]),
        )

    def mean_length(self, domain: Domain) -> float:
        """The mean log length of a domain's scored items."""
        lengths = domain.scored.subset.own_values(self.log_length, 0)
        known = lengths[~np.isnan(lengths)]
        return float(known.mean()) if len(known) else 0.0

    def in_tilt(self, domain: Domain) -> Statistic:
        """What length adds to the judge's mean for a domain, with its quality taken out."""
        truth = domain.errors.truth
        if not truth.defined:
            return truth
        centre = 0.5 if domain.data.items.pairwise else 0.0
        return self.given_label * (
            self.mean_length(domain) - self.per_label * (truth.value - centre)
        )


def fit_length(
    estimator: Estimator, log_length: Floats, items: Ints, *, by_label: bool
) -> LengthFit:
    """Fit both slopes on the labelled, scored items among these."""
    data, scores = estimator.data, estimator.predictor.score
    item = items[data.labelled[items] & ~np.isnan(scores[items] + log_length[items])]
    groups, group = unique_inverse(data.items.series[item])
    weight, unit = estimator.subsets.design.design_weight[item], data.items.cluster[item]
    length, score, label = log_length[item], scores[item], data.labels.merged[item]
    x, y = (partial_out(values, group, weight, label) for values in (length, score))
    given = clustered_slope(x, y, weight, unit, 2 * len(groups))
    length, label, score = (partial_out(values, group, weight) for values in (length, label, score))
    # Labels drawn by their own value say nothing of the score minus the label.
    over = given if by_label else clustered_slope(length, score - label, weight, unit, len(groups))
    per_label = clustered_slope(label, length, weight, unit, len(groups))
    longer = per_label.value if per_label.defined else 0.0
    on_label = clustered_slope(length, label, weight, unit, len(groups))
    return LengthFit(log_length, given, over, longer, float(weight @ x**2), on_label)


def tilt_from_length(fit_of: Callable[[Domain], LengthFit], gaps: Gaps) -> Contrasts:
    """`LengthFit.in_tilt` for every gap, with each pair's two fits pooled."""
    sides = gaps.scored
    fits = {domain: fit_of(domain) for domain in sides.members}

    def by_side(number: Callable[[LengthFit], float]) -> Floats:
        numbers: Floats = np.array([number(fit) for fit in fits.values()])[sides.index]
        return numbers

    leverage = by_side(lambda fit: fit.leverage if fit.usable else 0.0)
    total = leverage.sum(axis=1, keepdims=True)
    share = divide(leverage, np.broadcast_to(total, leverage.shape), 0)
    slopes = sides.each(lambda d: fits[d].given_label if fits[d].usable else Statistic(0.0))
    slope = slopes[0] * share[:, 0]
    if len(slopes) == 2:
        slope += slopes[1] * share[:, 1]
    per_label = (by_side(lambda fit: fit.per_label) * share).sum(axis=1)

    longer = sides.gap(lambda d: Statistic(fits[d].mean_length(d)), total=0).value
    beyond_quality = longer - per_label * gaps.corrected_on_scored.value
    slope = slope.undefined_if(
        np.isnan(gaps.corrected_on_scored.value), gaps.corrected_on_scored.reason
    )
    part: Contrasts = slope.undefined_if(total[:, 0] == 0, TOO_FEW_FOR_SLOPE) * beyond_quality
    return part.undefined_if(np.abs(part.value) < 1e-12, "the lengths do not differ")


# merged from analysis.auditing.standing: Across agents: does a judge stretch every gap, or lift some agents, such as its own family?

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
    first, second = Contrasts.for_each_side(
        values, np.column_stack(np.triu_indices(len(values), 1))
    )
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
        effects.append(
            AgentEffect(domain.name, beyond.confidence_interval(level).scaled(against_the_others))
        )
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


# merged from analysis.auditing.position: Does the order of a pair, or merely asking again, change a verdict? No label is needed.


def _scored_calls(study: Study, judge: int) -> Ints:
    calls = study.data.verdicts.calls
    own = np.arange(*np.searchsorted(calls.judge, [judge, judge + 1]))
    return own[~np.isnan(calls.value[own]) & study.in_scope[calls.item[own]]]


def _rows(study: Study, item: Ints) -> WeightedRows:
    """Each item counts once, however often it was asked."""
    return WeightedRows.by_task(study.data.items.cluster[item], item)


def position_effects(
    study: Study, judge: int
) -> tuple[PositionConsistency, Statistic, tuple[AgentEffect, ...]]:
    """The rates; how much more the first slot wins than the second; and that for each agent."""
    calls, own = study.data.verdicts.calls, _scored_calls(study, judge)
    first, second = (own[calls.order[own] == order] for order in (ORDER_AB, ORDER_BA))
    n_repeats = calls.repeat[own].max(initial=0) + 1
    one, other = (calls.item[these] * n_repeats + calls.repeat[these] for these in (first, second))
    _, i, j = np.intersect1d(one, other, assume_unique=True, return_indices=True)
    if not len(i):
        return _merged(study, own[calls.order[own] == ORDER_BOTH])
    item = calls.item[first[i]]
    # Each order's score for whichever was shown first.
    slots = np.array([1 - calls.value[first[i]], calls.value[second[j]]])
    rows, total, ties = _rows(study, item), slots.sum(axis=0), (slots == 0.5).sum(axis=0)

    def share(these: Bools) -> Estimate:
        return rows.mean(these.astype(float)).rate(study.confidence)

    def lead(some: WeightedRows, totals: Floats) -> Statistic:
        return some.mean(totals / 2) * 2 - 1

    by_agent = []
    sides = [side.codes[item] for side in study.data.items.sides]
    for agent in study.agents if len(study.agents) > 2 else []:
        mine = (sides[0] == agent) | (sides[1] == agent)
        if mine.any():
            effect = lead(_rows(study, item[mine]), total[mine]).confidence_interval(
                study.confidence
            )
            by_agent.append(AgentEffect(study.data.agents[agent], effect))
    shares = map(share, (total == 1, total == 2, total == 0, ties == 2, ties == 1))
    return (
        PositionConsistency(len(unique_positions(item)[0]), *shares),
        lead(rows, total),
        tuple(by_agent),
    )


def _merged(
    study: Study, merged: Ints
) -> tuple[PositionConsistency, Statistic, tuple[AgentEffect, ...]]:
    calls = study.data.verdicts.calls
    if not len(merged):
        reason = "no pair was judged in both orders"
        return (
            PositionConsistency(0, *[Estimate.undefined(reason)] * 5),
            Statistic.undefined(reason),
            (),
        )
    reason = "merged verdicts do not say which slot won"
    rows, unknown = _rows(study, calls.item[merged]), Estimate.undefined(reason)
    steady = ~calls.flip[merged]
    consistent, tied = (
        rows.mean(these.astype(float)).rate(study.confidence)
        for these in (steady, steady & (calls.value[merged] == 0.5))
    )
    n_pairs = len(unique_positions(calls.item[merged])[0])
    return (
        PositionConsistency(n_pairs, consistent, unknown, unknown, tied, unknown),
        Statistic.undefined(reason),
        (),
    )


def repeat_agreement(study: Study, judge: int) -> Estimate | None:
    """How often the judge gives the same verdict when it is asked again, if it ever was."""
    calls = study.data.verdicts.calls
    if "repeat" not in study.data.items.table:
        return None
    own = _scored_calls(study, judge)
    again = np.flatnonzero((np.diff(calls.item[own]) == 0) & (np.diff(calls.order[own]) == 0))
    if not len(again):
        return None
    same = study.verdict_outcome.agree(calls.value[own[again]], calls.value[own[again + 1]])
    return _rows(study, calls.item[own[again]]).mean(same.astype(float)).rate(study.confidence)


# merged from analysis.auditing.causes: Why a judge is biased: position, length or its own family.

CauseName = Literal["position", "length", "family"]
UNORDERED = "categories have no order in which one could be given more"


@dataclass(frozen=True, eq=False)
class BiasChecks:
    """The checks on the judges in a study."""

    study: Study
    _fits: dict[tuple[int, int | None], LengthFit] = field(default_factory=dict)

    def _cause(
        self, name: CauseName, effect: Estimate, agents: tuple[AgentEffect, ...] = ()
    ) -> Cause:
        finding = check_outcome(effect, self.study.bias_tolerance)
        bound = max(map(abs, effect.limits)) if finding == "ruled_out" else None
        return Cause(name, finding, effect, bound, effect.reason, agents)

    def position(self, lead: Statistic, agents: tuple[AgentEffect, ...]) -> Cause:
        """Whether one slot wins more than the other. Plain noise favours neither."""
        return self._cause(
            "position", lead.confidence_interval(self.study.bias_check_level), agents
        )

    def _fit(self, judge: int, agent: int | None = None) -> LengthFit | None:
        """The fit on one agent, or on all."""
        lengths, estimator = self.study.covariates.log_length, self.study.by_judge[judge].main
        if lengths is None or self.study.label_outcome.no_mean_reason:
            return None
        if (judge, agent) not in self._fits:
            items = self.study.items if agent is None else estimator.domain(agent).items
            by_label = not self.study.sampling.probabilities_known
            self._fits[judge, agent] = fit_length(estimator, lengths, items, by_label=by_label)
        return self._fits[judge, agent]

    def _fit_on(self, judge: int, domains: Sequence[Domain]) -> LengthFit | None:
        """The fit on these agents alone, since length may matter for long outputs only."""
        if self.study.data.items.pairwise or self._fit(judge) is None:
            return self._fit(judge)
        return LengthFit.pooled(
            list(filter(None, (self._fit(judge, domain.agent) for domain in domains)))
        )

    def _smaller_slope(self, fit: LengthFit, level: float) -> Estimate:
        """The slope that gives the weaker case for a bias."""
        both = [
            s.confidence_interval(level, UNBOUNDED).scaled(self.study.verdict_outcome.gap_span)
            for s in (fit.given_label, fit.over_label)
        ]
        if both[0].side * both[1].side < 0:
            lows, highs = zip(*(estimate.limits for estimate in both), strict=True)
            return Estimate(0.0, min(lows), max(highs), se=max(e.se or 0.0 for e in both))
        return min(both, key=lambda estimate: (abs(estimate.side), abs(estimate.value or 0)))

    def length(self, judge: int) -> Cause:
        """Whether longer outputs get more than the people give them."""
        study, fit = self.study, self._fit(judge)
        if fit is None:
            no_lengths = "no lengths were given: add `outputs`, or a length column"
            reason = UNORDERED if study.label_outcome.no_mean_reason else no_lengths
            return self._cause("length", Estimate.undefined(reason))
        several = len(study.agents) > len(study.data.items.sides)
        fits = {study.data.agents[a]: self._fit(judge, a) or fit for a in study.agents if several}
        agents = tuple(
            AgentEffect(n, self._smaller_slope(f, study.confidence)) for n, f in fits.items()
        )
        level = bonferroni_level(study.bias_check_level, 1 + several)
        on_average = self._cause("length", self._smaller_slope(fit, level), agents)
        domains = labelled_domains(study, judge)
        candidates = [(on_average, fit, domains)]
        # A mean near zero can hide a large effect on the one agent whose outputs are long.
        for domain in domains if several else ():
            effect = self._smaller_slope(fits[domain.name], bonferroni_level(level, len(fits)))
            own = replace(self._cause("length", effect, agents), shown_for=domain.name)
            candidates.append((own, fits[domain.name], [domain]))
        return self._beyond_noise([c for c in candidates if c[0].finding == "found"]) or on_average

    def _beyond_noise(self, seen: list[tuple[Cause, LengthFit, list[Domain]]]) -> Cause | None:
        """Of the effects of length that were seen, the clearest that label noise cannot explain."""

        def clarity(cause: Cause) -> tuple[bool, float]:
            return cause.shown_for is None, min(map(abs, cause.effect.limits))

        level, found = bonferroni_level(self.study.confidence, len(seen)), []
        for cause, fit, domains in seen:
            on_score = fit.over_label + fit.on_label
            if cause.effect.side in signs_beyond_label_noise(
                on_score, fit.on_label, domains, level
            ):
                found.append(cause)
        if found or not seen:
            return max(found, key=clarity, default=None)
        clearest = max((cause for cause, *_ in seen), key=clarity)
        return replace(clearest, finding="not_enough_data", reason=NOISE_COULD_EXPLAIN)

    def tilt_from_length(self, judge: int) -> GapQuantity | None:
        """How much of each gap's tilt its agents' lengths account for, if lengths are known."""
        overall = self._fit(judge)
        if overall is None:
            return None
        return partial(tilt_from_length, lambda domain: self._fit_on(judge, [domain]) or overall)

    def _kinship(self, judge: int, family: str) -> FamilyGroups | None:
        domains, fit = labelled_domains(self.study, judge), self._fit(judge)
        own = [
            domain
            for domain in domains
            if families_overlap(family, self.study.covariates.families[domain.name])
        ]
        if fit and own and self.length(judge).shown_for in [domain.name for domain in own]:
            fit = self._fit_on(judge, own)
        usable = fit if fit and fit.usable else None
        others = [domain for domain in domains if domain not in own]
        if not (own and others):
            return None
        doubt = self.study.by_judge[judge].main.annotators.group_difference_error(own, others)
        return FamilyGroups(own, others, usable, doubt)

    def family(self, judge: int) -> Cause:
        """Whether agents of the judge's own family get more than anything else accounts for."""
        study = self.study
        families, names = study.covariates.families, study.data.judges
        family = families[names[judge]]
        kin = self._kinship(judge, family) if family and study.sampling.is_clear else None
        if kin is None:
            reason = "it takes labelled agents both inside and outside the judge's family"
            if study.label_outcome.no_mean_reason:
                reason = UNORDERED
            elif not family:
                reason = "the judge's family is unknown: state it with `family`"
            elif not study.sampling.is_clear:
                reason = "it is unclear how the labels were drawn"
            return self._cause("family", Estimate.undefined(reason))
        strangers = [j for j in study.judges if not families_overlap(family, families[names[j]])]
        peers = list(filter(None, (self._kinship(j, family) for j in strangers)))
        effect, agents, doubt = family_effect(study, kin, peers, self.study.bias_check_level)
        cause = Cause("family", "not_enough_data", effect, agents=agents)
        if doubt and not effect.below(0):
            return replace(cause, reason=f"the data cannot separate family from strength: {doubt}")
        if effect.above(0) and not kin.is_beyond_label_noise(study.confidence):
            return replace(cause, reason=NOISE_COULD_EXPLAIN)
        if effect.above(0):
            return replace(cause, finding="found")
        if effect.below(study.bias_tolerance):
            return replace(cause, finding="ruled_out", ruled_out_above=max(effect.limits[1], 0.0))
        return cause
