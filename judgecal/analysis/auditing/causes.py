"""Why a judge is biased: position, length or its own family."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

from judgecal.analysis.auditing.label_noise import NOISE_COULD_EXPLAIN, signs_beyond_label_noise
from judgecal.analysis.auditing.length import LengthFit, fit_length, tilt_from_length
from judgecal.analysis.auditing.standing import FamilyGroups, labelled_domains, family_effect
from judgecal.analysis.estimating.domains import Domain
from judgecal.analysis.estimating.estimator import GapQuantity
from judgecal.analysis.estimating.study import Study
from judgecal.io.families import families_overlap
from judgecal.results.findings import AgentEffect, Cause, check_outcome
from judgecal.stats.estimate import Estimate, bonferroni_level
from judgecal.stats.intervals import UNBOUNDED
from judgecal.stats.statistic import Statistic

CauseName = Literal["position", "length", "family"]
UNORDERED = "categories have no order in which one could be given more"


@dataclass(frozen=True, eq=False)
class BiasChecks:
    """The checks on the judges in a study."""

    study: Study
    _fits: dict[tuple[int, int | None], LengthFit] = field(default_factory=dict)

    def _cause(self, name: CauseName, effect: Estimate, agents: tuple[AgentEffect, ...] = ()) -> Cause:
        finding = check_outcome(effect, self.study.bias_tolerance)
        bound = max(map(abs, effect.limits)) if finding == "ruled_out" else None
        return Cause(name, finding, effect, bound, effect.reason, agents)

    def position(self, lead: Statistic, agents: tuple[AgentEffect, ...]) -> Cause:
        """Whether one slot wins more than the other. Plain noise favours neither."""
        return self._cause("position", lead.confidence_interval(self.study.bias_check_level), agents)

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
            if cause.effect.side in signs_beyond_label_noise(on_score, fit.on_label, domains, level):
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
