"""One judge's estimates for each agent and each pair of agents.

`JudgeEstimates` gives the result's records, and beside them the simultaneous and noise-free
estimates that `status` tests. The formulas are in `estimation.metrics` and `estimation.gaps`. If
it is unclear how the labels were drawn, each interval spans every plausible sample design.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np

from judgecal.analysis.audit.agreement import binary_confusion, category_confusion
from judgecal.analysis.audit.limits import Limit, user_limits
from judgecal.estimation import metrics
from judgecal.estimation.bounds import envelope, envelopes
from judgecal.estimation.domain import Domain
from judgecal.estimation.estimator import CORRECTED, MEASURED, Estimator, GapQuantity
from judgecal.estimation.gaps import AgentPair, Gaps
from judgecal.estimation.joint import WinLossTie
from judgecal.estimation.study import Study
from judgecal.results.audit import Thresholds
from judgecal.results.judge import (
    AgentAudit,
    ClassAudit,
    ClassGapAudit,
    GapAudit,
    HeadToHead,
    Win,
    WinsAndLosses,
)
from judgecal.stats.contrasts import Contrasts, ContrastSummaries
from judgecal.stats.intervals import (
    COEFFICIENT,
    DIFFERENCE,
    DOUBLE_DIFFERENCE,
    PROPORTION,
    UNBOUNDED,
    Estimate,
)
from judgecal.stats.statistic import Statistic


class Offsets(NamedTuple):
    """The judge's mean minus the people's for one agent, in the forms that its status needs.

    Attributes:
        on_scored: On the outputs that the judge scored.
        on_all_outputs: Against the people's mean over all outputs, scored or not.
        simultaneous: `on_scored`, with an interval that holds for all agents together.
        noise_free: The same, had the labels no noise. It may need outputs labelled twice.
    """

    on_scored: Estimate
    on_all_outputs: Estimate
    simultaneous: Estimate
    noise_free: Estimate


class JudgeAgentEstimates(NamedTuple):
    """One agent's record, with the further estimates that a status needs.

    Attributes:
        class_: For categories, the class that these estimates set against the rest.
        simultaneous_s_minus_f: s − f, with an interval that holds for all agents together.
        noise_free_margin: It has the sign of s − f minus its threshold, had the labels no noise.
            It is undefined unless some outputs were labelled twice.
        offsets: `None` for pairs, and where verdicts and labels are on different scales.
    """

    record: AgentAudit
    class_: str | None
    simultaneous_s_minus_f: Estimate
    noise_free_margin: Estimate
    offsets: Offsets | None


class JudgeGapEstimates(NamedTuple):
    """One pair's record, and its measures of favour with intervals that hold for all pairs."""

    record: GapAudit
    class_: str | None
    simultaneous_tilt: Estimate
    simultaneous_excess: Estimate
    simultaneous_reverse_tilt: Estimate
    noise_free_tilt: Estimate

    @property
    def favour_measures(self) -> tuple[Estimate, Estimate, Estimate]:
        """The estimates that would each show a real favour, so that any one can rule it out."""
        return self.record.tilt, self.record.excess, self.noise_free_tilt


@dataclass(frozen=True, eq=False)
class JudgeEstimates:
    """One judge's estimates, each computed on first use.

    Categories have no mean, so their `agents` and `gaps` set each class against the rest.

    Attributes:
        thresholds: What a trusted judge must meet.
        tilt_from_length: The part of each gap's tilt that is due to length, if lengths are known.
    """

    study: Study
    judge: int
    thresholds: Thresholds
    tilt_from_length: GapQuantity | None = None

    @cached_property
    def agents(self) -> list[JudgeAgentEstimates]:
        """The estimates for each agent; for categories, for each class and then each agent."""
        return [
            agent
            for class_, study in self._by_class.items()
            for agent in _estimate_agents(study, self.judge, class_, self.thresholds)
        ]

    @cached_property
    def gaps(self) -> list[JudgeGapEstimates]:
        """The estimates for each pair; for categories, for each class and then each pair."""
        return [
            gap
            for class_, study in self._by_class.items()
            for gap in _estimate_gaps(study, self.judge, class_, self.tilt_from_length)
        ]

    @cached_property
    def agent_records(self) -> tuple[AgentAudit, ...]:
        """The result's record of each agent."""
        if not self.study.classes:
            return tuple(agent.record for agent in self.agents)
        classes = [_class_record(ClassAudit, agent) for agent in self.agents]
        overall = _estimate_agents(self.study, self.judge, None, self.thresholds)
        return tuple(
            replace(agent.record, classes=tuple(classes[i :: len(overall)]))
            for i, agent in enumerate(overall)
        )

    @cached_property
    def gap_records(self) -> tuple[GapAudit, ...]:
        """The result's record of each pair."""
        if not self.study.classes:
            return tuple(gap.record for gap in self.gaps)
        classes = [_class_record(ClassGapAudit, gap) for gap in self.gaps]
        overall = _estimate_gaps(self.study, self.judge, None, None)
        return tuple(
            replace(gap.record, classes=tuple(classes[i :: len(overall)]))
            for i, gap in enumerate(overall)
        )

    @cached_property
    def user_limits(self) -> list[Limit]:
        """The user's limits on agreement, kappa, s and f."""
        return user_limits(self.study, self.judge, self.thresholds)

    @property
    def _by_class(self) -> dict[str | None, Study]:
        return dict(self.study.classes.items()) if self.study.classes else {None: self.study}


ClassRecord = TypeVar("ClassRecord", ClassAudit, ClassGapAudit)


def _class_record(
    kind: type[ClassRecord], estimates: JudgeAgentEstimates | JudgeGapEstimates
) -> ClassRecord:
    """The record of one class: those fields of the full record that `kind` also has."""
    values: dict[str, Any] = vars(estimates.record) | {"class_": estimates.class_}
    return kind(**{field.name: values[field.name] for field in fields(kind)})


# Agents


def _estimate_agents(
    study: Study, judge: int, class_: str | None, thresholds: Thresholds
) -> list[JudgeAgentEstimates]:
    estimator, level = study.by_judge[judge], study.simultaneous_level(len(study.agents))
    annotator_errors = estimator.annotators.one_vs_rest_errors(
        [estimator.domain(agent) for agent in study.agents]
    )
    s_minus_f = metrics.METRICS["s_minus_f"]
    margin = partial(metrics.s_minus_f_margin_without_noise, least=thresholds.min_s_minus_f)
    estimates = []
    for agent, annotator_error in zip(study.agents, annotator_errors, strict=True):
        domains = [each.domain(agent) for each in estimator.by_design]
        record = _agent_record(domains, study.confidence)
        simultaneous = (s_minus_f.interval(s_minus_f.statistic(d), d, level) for d in domains)
        estimates.append(
            JudgeAgentEstimates(
                record=record,
                class_=class_,
                simultaneous_s_minus_f=reduce(envelope, simultaneous),
                noise_free_margin=_difference_interval(margin, domains, level),
                offsets=_offsets(study, record, domains, annotator_error),
            )
        )
    return estimates


def _agent_record(domains: list[Domain], confidence: float) -> AgentAudit:
    """An agent's counts and every registered metric, given its domain under each design."""
    domain = domains[0]
    return AgentAudit(
        agent=domain.name,
        n_judged=len(domain.scored.items),
        n_labelled=domain.n_labelled,
        n_unscored=len(domain.items) - len(domain.scored.items),
        confusion=binary_confusion(domain),
        table=category_confusion(domain),
        **metrics.estimate_all(domains, confidence),
    )


def _offsets(
    study: Study, record: AgentAudit, domains: list[Domain], annotator_error: Statistic
) -> Offsets | None:
    if record.offset is None:
        return None

    def interval(offset: metrics.DomainStatistic, level: float) -> Estimate:
        return study.verdict_outcome.scale_difference(_difference_interval(offset, domains, level))

    level, on_all_outputs = study.simultaneous_level(len(study.agents)), record.offset
    if record.n_unscored:
        on_all_outputs = interval(offset_on_all_outputs, study.confidence)
    return Offsets(
        on_scored=record.offset,
        on_all_outputs=on_all_outputs,
        simultaneous=interval(lambda d: metrics.offset(d) + annotator_error, level),
        noise_free=interval(metrics.offset_without_noise, level),
    )


def offset_on_all_outputs(domain: Domain) -> Statistic:
    """The judge's mean on the outputs that it scored, minus the people's on all outputs."""
    return domain.scored.as_score(domain.measured) - domain.as_score(domain.corrected)


def _difference_interval(
    difference: metrics.DomainStatistic, domains: list[Domain], level: float
) -> Estimate:
    return reduce(envelope, (difference(domain).confidence_interval(level) for domain in domains))


# Pairs of agents

GAP_QUANTITIES: dict[str, GapQuantity] = {
    "measured": MEASURED,
    "corrected": CORRECTED,
    "s_minus_f": lambda gaps: gaps.s_minus_f,
    "tilt": lambda gaps: gaps.tilt,
    "excess": lambda gaps: gaps.excess,
    "reverse_tilt": lambda gaps: gaps.reverse_tilt,
    "noise_free_tilt": lambda gaps: gaps.tilt_without_noise,
    "unscored_effect": lambda gaps: gaps.unscored_effect,
}
WIN_BY_SIGN: dict[int, Win] = {1: "survives", 0: "not_shown", -1: "reversed"}


def _estimate_gaps(
    study: Study, judge: int, class_: str | None, tilt_from_length: GapQuantity | None
) -> list[JudgeGapEstimates]:
    if not study.pairs:
        return []
    estimator = study.by_judge[judge]
    by_design = [_gap_intervals(study, each, tilt_from_length) for each in estimator.by_design]
    columns = {name: envelopes(each[name] for each in by_design) for name in by_design[0]}
    columns["corrected"] = estimator.corrected_gaps(study.pairs, study.confidence)
    head_to_head = list(_head_to_head(study, estimator)) if study.data.items.pairwise else None

    estimates = []
    for i, agents in enumerate(study.pairs):
        gap = {name: column[i] for name, column in columns.items()}
        record = _gap_record(
            estimator.pair(*agents), gap, head_to_head[i] if head_to_head else None
        )
        estimates.append(
            JudgeGapEstimates(
                record=record,
                class_=class_,
                simultaneous_tilt=gap["simultaneous_tilt"],
                simultaneous_excess=gap["simultaneous_excess"],
                simultaneous_reverse_tilt=gap["simultaneous_reverse_tilt"],
                noise_free_tilt=gap["noise_free_tilt"],
            )
        )
    return estimates


def _gap_intervals(
    study: Study, estimator: Estimator, tilt_from_length: GapQuantity | None
) -> dict[str, list[Estimate]]:
    """By name, an estimate for every pair under one design."""
    confidence, n_pairs = study.confidence, len(study.pairs)
    quantities = GAP_QUANTITIES | {"rescaled": partial(Gaps.rescaled, confidence=confidence)}
    if tilt_from_length:
        quantities["tilt_from_length"] = tilt_from_length
    if study.data.items.pairwise:  # Asked for here so that it shares this pass over the pairs.
        quantities |= HEAD_TO_HEAD_QUANTITIES
    gaps = _summaries(study, estimator, quantities)

    # With repeated labels there are two tests that a favour is not label noise, and either will do.
    n_noise_tests = 1 if np.isnan(gaps["noise_free_tilt"].value).all() else 2
    simultaneous = study.simultaneous_level(n_pairs)
    noise_level = study.simultaneous_level(n_pairs * n_noise_tests)
    judge_span, label_span = study.verdict_outcome.span, study.label_outcome.span

    def difference_of_gaps(name: str, level: float, span: float) -> list[Estimate]:
        return gaps[name].confidence_intervals(level, DOUBLE_DIFFERENCE, span)

    slope_estimand = UNBOUNDED if study.label_outcome.continuous else COEFFICIENT
    intervals = {
        "measured": estimator.measured_gaps(study.pairs, confidence),
        "rescaled": gaps["rescaled"].confidence_intervals(confidence, DIFFERENCE, label_span),
        "s_minus_f": gaps["s_minus_f"].confidence_intervals(confidence, slope_estimand),
        "tilt": difference_of_gaps("tilt", confidence, judge_span),
        "excess": difference_of_gaps("excess", confidence, judge_span),
        "reverse_tilt": difference_of_gaps("reverse_tilt", confidence, label_span),
        "unscored_effect": difference_of_gaps("unscored_effect", confidence, label_span),
        "simultaneous_tilt": difference_of_gaps("tilt", simultaneous, judge_span),
        "simultaneous_excess": difference_of_gaps("excess", simultaneous, judge_span),
        "simultaneous_reverse_tilt": difference_of_gaps("reverse_tilt", noise_level, label_span),
        "noise_free_tilt": difference_of_gaps("noise_free_tilt", noise_level, judge_span),
    }
    if tilt_from_length:
        part = gaps["tilt_from_length"]
        intervals["tilt_from_length"] = part.confidence_intervals(confidence, UNBOUNDED, judge_span)
    return intervals


def _summaries(
    study: Study, estimator: Estimator, quantities: dict[str, GapQuantity]
) -> dict[str, ContrastSummaries]:
    summaries = estimator.gap_summaries(study.pairs, *quantities.values())
    return dict(zip(quantities, summaries, strict=True))


def _gap_record(
    pair: AgentPair, gap: dict[str, Estimate], head_to_head: HeadToHead | None
) -> GapAudit:
    preference = _preference(pair, gap)
    return GapAudit(
        baseline=pair.baseline,
        candidate=pair.candidate,
        n_tasks=pair.n_shared,
        paired=pair.paired,
        measured=gap["measured"],
        s_minus_f=gap["s_minus_f"],
        tilt=gap["tilt"],
        excess=gap["excess"],
        reverse_tilt=gap["reverse_tilt"],
        rescaled=gap["rescaled"],
        corrected=gap["corrected"],
        unscored_effect=gap["unscored_effect"] if _has_unscored(pair) else None,
        tilt_from_length=gap.get("tilt_from_length"),
        head_to_head=head_to_head,
        win=_win(gap["measured"], gap["corrected"]),
        favours=preference.favours,
        favour=preference.favour,
        rates_higher=preference.rates_higher,
        difference=preference.difference,
    )


def _has_unscored(pair: AgentPair) -> bool:
    """Whether the judge left any output unscored on the tasks that the gap compares."""
    if all(domain.scored is domain for domain in pair.domains):  # The usual case, and a cheap test.
        return False
    return any(domain.scored is not domain for domain in pair.compared)


class _Preference(NamedTuple):
    """Which agent of a pair a judge prefers, and by how much. `GapAudit` describes the fields."""

    favours: str | None = None
    favour: Estimate | None = None
    rates_higher: str | None = None
    difference: Estimate | None = None


def _preference(pair: AgentPair, gap: dict[str, Estimate]) -> _Preference:
    """Whether the judge favours one agent, or only differs from labels that may be noisy.

    A fair judge shrinks gaps, which shows as excess towards the worse agent. Noise in the labels
    shows as both tilt and excess towards the better one. So favour needs tilt and excess in one
    direction, and then the reverse tilt or the noise-free tilt, which such noise cannot produce.
    These are the direct and reverse regressions of errors-in-variables models. The smaller of tilt
    and excess is quoted.
    """
    tilt, excess = gap["simultaneous_tilt"], gap["simultaneous_excess"]
    side, noise_free = tilt.side, gap["noise_free_tilt"]
    if not side or excess.side != side:
        return _Preference()
    agent = pair.candidate if side > 0 else pair.baseline
    size = min(tilt, excess, key=lambda estimate: abs(estimate.value or 0)).scaled(side)
    if side in (gap["simultaneous_reverse_tilt"].side, noise_free.side):
        return _Preference(favours=agent, favour=size)
    if noise_free.scaled(side).below(abs(tilt.value or 0)):  # Noise is shown to have inflated it.
        return _Preference()
    return _Preference(rates_higher=agent, difference=size)


def _win(measured: Estimate, corrected: Estimate) -> Win | None:
    """If the measured gap excludes zero, whether the corrected gap does so on the same side.

    Pairs are tested one by one, with no correction for their number.
    """
    if not measured.side or corrected.value is None:
        return None
    return WIN_BY_SIGN[corrected.side * measured.side]


# Verdicts on pairs: the comparisons of two agents, from the candidate's side


def _measured_share(result: str, domain: Domain) -> Statistic:
    """The share of `wins`, `losses` or `ties` by the judge's verdicts."""
    if not domain.measured.defined:
        return domain.measured
    return domain.scored.rows.mean(getattr(WinLossTie.from_verdicts(domain.scored.score), result))


def _corrected_share(result: str, domain: Domain) -> Statistic:
    """The same by the people's labels."""
    if not domain.corrected.defined:
        return domain.corrected
    share = domain.sample.mean(getattr(WinLossTie.from_votes(domain), result))
    if result == "ties":  # The pseudo-rows are a win and a loss, so ties need their own.
        return share.with_pseudo_count(domain.n_labelled)
    return share


def _agreement_without_ties(domain: Domain) -> Statistic:
    has_ties = domain.data.labels.outcome.tie is not None
    return metrics.without_ties(domain) if has_ties else metrics.agreement(domain)


def _for_each_pair(statistic: Callable[[Domain], Statistic]) -> GapQuantity:
    def quantity(gaps: Gaps) -> Contrasts:
        return gaps.compared.mean(statistic)

    return quantity


HEAD_TO_HEAD_QUANTITIES: dict[str, GapQuantity] = {
    "measured_wins": _for_each_pair(partial(_measured_share, "wins")),
    "measured_losses": _for_each_pair(partial(_measured_share, "losses")),
    "measured_ties": _for_each_pair(partial(_measured_share, "ties")),
    "wins": _for_each_pair(partial(_corrected_share, "wins")),
    "losses": _for_each_pair(partial(_corrected_share, "losses")),
    "ties": _for_each_pair(partial(_corrected_share, "ties")),
    "agreement": _for_each_pair(metrics.agreement),
    "without_ties": _for_each_pair(_agreement_without_ties),
    "s": _for_each_pair(metrics.s),
    "f": _for_each_pair(metrics.f),
}


def _head_to_head(study: Study, estimator: Estimator) -> Iterator[HeadToHead]:
    columns = {
        name: summaries.confidence_intervals(study.confidence, PROPORTION)
        for name, summaries in _summaries(study, estimator, HEAD_TO_HEAD_QUANTITIES).items()
    }
    for i, pair in enumerate(study.pairs):
        [domain] = estimator.pair(*pair).domains
        rates = {name: column[i] for name, column in columns.items()}
        yield HeadToHead(
            n_comparisons=len(domain.items),
            n_labelled=domain.n_labelled,
            measured=WinsAndLosses(
                rates["measured_wins"], rates["measured_losses"], rates["measured_ties"]
            ),
            corrected=WinsAndLosses(rates["wins"], rates["losses"], rates["ties"]),
            agreement=rates["agreement"],
            without_ties=rates["without_ties"],
            s=rates["s"],
            f=rates["f"],
        )
