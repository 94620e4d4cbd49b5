"""For verdicts on pairs: wins, losses, ties and agreement, for each pair of agents."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial, reduce
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

import numpy as np

from judgecal.analysis.audit import agreement
from judgecal.analysis.audit.agreement import verdicts_and_votes
from judgecal.data.outcomes.kinds import WinLossTie
from judgecal.estimation.bounds import widen_for_unseen_errors
from judgecal.estimation.domain import Domain
from judgecal.estimation.estimator import (
    CORRECTED,
    MEASURED,
    Estimator,
    GapQuantity,
    envelope,
    envelopes,
)
from judgecal.estimation.gaps import NOTHING_UNSCORED, Gaps
from judgecal.estimation.study import Study
from judgecal.results.judge import (
    AgentAudit,
    ClassAudit,
    ClassGapAudit,
    GapAudit,
    HeadToHead,
    PairVoteCounts,
    Win,
    WinsAndLosses,
)
from judgecal.stats.contrasts import Contrasts
from judgecal.stats.intervals import DOUBLE_DIFFERENCE, SIGNED_RANGE, UNBOUNDED, Estimate
from judgecal.stats.means import PSEUDO_SD
from judgecal.stats.statistic import Statistic

WINS, LOSSES, TIES = range(3)


def _measured(domain: Domain, result: int) -> Statistic:
    if not domain.measured.defined:
        return domain.measured
    return domain.scored.rows.mean(WinLossTie.from_verdicts(domain.scored.score)[result])


def _corrected(domain: Domain, result: int) -> Statistic:
    if not domain.corrected.defined:
        return domain.corrected
    share = domain.sample.mean(WinLossTie.from_votes(domain)[result])
    # The pseudo-rows are a win and a loss, so ties need half a row of their own.
    return share + Statistic.noise(PSEUDO_SD / domain.n_labelled) if result == TIES else share


def _without_ties(domain: Domain) -> Statistic:
    return domain.errors.further("without_ties") or domain.errors.agreement


def _of_each_pair(statistic: Callable[[Domain], Statistic], gaps: Gaps) -> Contrasts:
    return gaps.compared.mean(statistic)


STATISTICS: list[Callable[[Domain], Statistic]] = [
    *(partial(_measured, result=result) for result in (WINS, LOSSES, TIES)),
    *(partial(_corrected, result=result) for result in (WINS, LOSSES, TIES)),
    lambda domain: domain.errors.agreement,
    _without_ties,
    lambda domain: domain.errors.s,
    lambda domain: domain.errors.f,
]
QUANTITIES: list[GapQuantity] = [partial(_of_each_pair, statistic) for statistic in STATISTICS]


def head_to_head_records(study: Study, estimator: Estimator) -> list[HeadToHead]:
    """A record for each of the study's pairs."""
    columns = [
        each.rates(study.confidence) for each in estimator.gap_summaries(study.pairs, *QUANTITIES)
    ]
    records = []
    for pair, rates in zip(study.pairs, zip(*columns, strict=True), strict=True):
        [domain] = estimator.pair(*pair).domains
        measured, corrected = WinsAndLosses(*rates[:3]), WinsAndLosses(*rates[3:6])
        records.append(
            HeadToHead(len(domain.items), domain.n_labelled, measured, corrected, *rates[6:])
        )
    return records


def pair_vote_counts(study: Study, judge: int) -> PairVoteCounts:
    """A judge's plain agreement, vote by vote, as papers count it."""
    judged, voted = map(WinLossTie.from_verdicts, verdicts_and_votes(study, judge))
    same_winner = float(judged.wins @ voted.wins + judged.losses @ voted.losses)
    return PairVoteCounts(
        n=float(len(voted.ties)),
        agree=same_winner + float(judged.ties @ voted.ties),
        n_without_ties=float(np.dot(1 - judged.ties, 1 - voted.ties)),
        agree_without_ties=same_winner,
    )


WIN_BY_SIGN: dict[int, Win] = {1: "survives", 0: "not_shown", -1: "reversed"}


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


class AgentEstimates(NamedTuple):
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


class GapEstimates(NamedTuple):
    """One pair's record, and its measures of favour with intervals that hold for all pairs."""

    record: GapAudit
    class_: str | None
    simultaneous_tilt: Estimate
    simultaneous_excess: Estimate
    simultaneous_reverse_tilt: Estimate
    noise_free_tilt: Estimate


@dataclass(frozen=True, eq=False)
class JudgeEstimates:
    """One judge's estimates, each computed on first use.

    Categories have no mean, so their `agents` and `gaps` set each class against the rest.

    Attributes:
        min_s_minus_f: The threshold behind each agent's `noise_free_margin`.
        tilt_from_length: The part of each gap's tilt that is due to length, if lengths are known.
    """

    study: Study
    judge: int
    min_s_minus_f: float
    tilt_from_length: GapQuantity | None = None

    @cached_property
    def agents(self) -> list[AgentEstimates]:
        """The estimates for each agent; for categories, for each class and then each agent."""
        return [
            agent
            for class_, study in self._by_class.items()
            for agent in _estimate_agents(study, self.judge, class_, self.min_s_minus_f)
        ]

    @cached_property
    def gaps(self) -> list[GapEstimates]:
        """The estimates for each pair; for categories, for each class and then each pair."""
        return [
            gap
            for class_, study in self._by_class.items()
            for gap in _estimate_gaps(study, self.judge, class_, self.tilt_from_length)
        ]

    @cached_property
    def agent_records(self) -> tuple[AgentAudit, ...]:
        """The result's record of each agent."""
        records = [agent.record for agent in self.agents]
        if not self.study.classes:
            return tuple(records)
        classes = [_class_record(ClassAudit, agent) for agent in self.agents]
        overall = _estimate_agents(self.study, self.judge, None, self.min_s_minus_f)
        return tuple(
            replace(agent.record, classes=tuple(classes[i :: len(overall)]))
            for i, agent in enumerate(overall)
        )

    @cached_property
    def gap_records(self) -> tuple[GapAudit, ...]:
        """The result's record of each pair."""
        records = [gap.record for gap in self.gaps]
        if not self.study.classes:
            return tuple(records)
        classes = [_class_record(ClassGapAudit, gap) for gap in self.gaps]
        overall = _estimate_gaps(self.study, self.judge, None, None)
        return tuple(
            replace(gap.record, classes=tuple(classes[i :: len(overall)]))
            for i, gap in enumerate(overall)
        )

    @property
    def _by_class(self) -> dict[str | None, Study]:
        return dict(self.study.classes.items()) if self.study.classes else {None: self.study}


ClassRecord = TypeVar("ClassRecord", ClassAudit, ClassGapAudit)


def _class_record(kind: type[ClassRecord], estimates: AgentEstimates | GapEstimates) -> ClassRecord:
    """The record of one class: those fields of the full record that `kind` also has."""
    values: dict[str, Any] = vars(estimates.record) | {"class_": estimates.class_}
    return kind(**{field.name: values[field.name] for field in fields(kind)})


def _estimate_agents(
    study: Study, judge: int, class_: str | None, min_s_minus_f: float
) -> list[AgentEstimates]:
    joined_estimator = study.by_judge[judge]
    main, estimators = joined_estimator.main, joined_estimator.by_design
    by_annotators = main.annotators.one_vs_rest_errors([main.domain(a) for a in study.agents])
    return [
        _agent_figures(
            study, [each.domain(agent) for each in estimators], doubt, class_, min_s_minus_f
        )
        for agent, doubt in zip(study.agents, by_annotators, strict=True)
    ]


def _agent_figures(
    study: Study, domains: list[Domain], by_annotators: Statistic, class_: str | None, least: float
) -> AgentEstimates:
    joint = study.simultaneous_level(len(study.agents))
    record = _joined_records(_agent(study, d) for d in domains)

    def offset(of: Callable[[Domain], Statistic], level: float) -> Estimate:
        each = (of(domain).confidence_interval(level) for domain in domains)
        return study.verdict_outcome.scale_difference(reduce(envelope, each))

    slope = reduce(envelope, (_slope(study, domain.errors.slope, joint) for domain in domains))
    leads = (
        domain.errors.lead_without_noise(least).confidence_interval(joint) for domain in domains
    )
    offsets = None
    if record.offset:
        whole = record.offset
        if record.n_unscored:
            whole = offset(lambda d: d.measured - d.corrected, study.confidence)
        offsets = Offsets(
            record.offset,
            whole,
            offset(lambda domain: domain.errors.offset + by_annotators, joint),
            offset(lambda domain: domain.errors.offset_without_noise(), joint),
        )
    return AgentEstimates(record, class_, slope, reduce(envelope, leads), offsets)


def _slope(study: Study, slope: Statistic, confidence: float) -> Estimate:
    """A difference of two rates lies within ±1; the slope of a line need not."""
    if study.label_outcome.continuous:
        return slope.confidence_interval(confidence, UNBOUNDED)
    return slope.rate(confidence, SIGNED_RANGE)


def _agent(study: Study, domain: Domain) -> AgentAudit:
    confidence, errors, judge = study.confidence, domain.errors, study.verdict_outcome

    def end(statistic: Statistic) -> Estimate:
        if study.label_outcome.continuous:
            return judge.scale_mean(statistic.confidence_interval(confidence, UNBOUNDED))
        return judge.scale_mean(statistic.ratio(confidence))

    def offset_of(statistic: Statistic) -> Estimate:
        plain = statistic.confidence_interval(confidence)
        return judge.scale_difference(
            widen_for_unseen_errors(plain, 0.0, (domain.scored,), confidence)
        )

    without_ties, offset, ranks = map(
        errors.further, ("without_ties", "offset", "rank_correlation")
    )
    return AgentAudit(
        agent=domain.name,
        n_judged=len(domain.scored.items),
        n_labelled=domain.n_labelled,
        n_unscored=len(domain.items) - len(domain.scored.items),
        measured=judge.scale_mean(domain.measured.rate(confidence)),
        corrected=study.label_outcome.scale_mean(domain.corrected_rate(confidence)),
        agreement=errors.agreement.rate(confidence),
        kappa=errors.kappa.rate(confidence, SIGNED_RANGE),
        s=end(errors.s),
        f=end(errors.f),
        s_minus_f=_slope(study, errors.slope, confidence),
        confusion=agreement.binary_confusion(domain),
        without_ties=without_ties.rate(confidence) if without_ties else None,
        offset=offset_of(offset) if offset else None,
        rank_correlation=ranks.rate(confidence, SIGNED_RANGE) if ranks else None,
        table=agreement.category_confusion(domain),
    )


def _joined_records(records: Iterable[AgentAudit]) -> AgentAudit:
    """The first design's record, with intervals that span the others'."""

    def join(main: AgentAudit, other: AgentAudit) -> AgentAudit:
        both = {f.name: (getattr(main, f.name), getattr(other, f.name)) for f in fields(main)}
        spanned: dict[str, Any] = {
            name: envelope(ours, theirs)
            for name, (ours, theirs) in both.items()
            if isinstance(ours, Estimate)
        }
        return replace(main, **spanned)

    return reduce(join, records)


def _estimate_gaps(
    study: Study, judge: int, class_: str | None, from_length: GapQuantity | None
) -> list[GapEstimates]:
    """The figures of every gap, with intervals that span every design.

    A fair judge's shrinking shows as excess towards the worse agent, and noise in the labels as
    tilt and excess towards the better one. So favour needs both, and one sign that it is not noise.
    """
    estimators, absent = study.by_judge[judge].by_design, [None] * len(study.pairs)
    by_design = [_gap_columns(study, each, from_length) for each in estimators]
    column = {name: envelopes(each[name] for each in by_design) for name in by_design[0]}
    meetings = head_to_head_records(study, estimators[0]) if study.data.items.pairwise else absent
    figures = []
    for i, agents in enumerate(study.pairs):
        pair, unscored = estimators[0].pair(*agents), column["unscored_effect"][i]
        measured, corrected = column["measured"][i], column["corrected"][i]
        tilt, excess = column["joint_tilt"][i], column["joint_excess"][i]
        reverse, without_noise = column["joint_reverse"][i], column["tilt_without_noise"][i]
        side = tilt.side if tilt.side == excess.side else 0
        ahead = {1: pair.candidate, -1: pair.baseline}.get(side)
        size = min(tilt, excess, key=_size).scaled(side) if side else None
        is_favour = side in (reverse.side, without_noise.side)
        is_noise = without_noise.scaled(side).below(abs(tilt.value or 0))
        is_open = not (is_favour or is_noise)
        record = GapAudit(
            baseline=pair.baseline,
            candidate=pair.candidate,
            n_tasks=pair.n_shared,
            paired=pair.paired,
            measured=measured,
            s_minus_f=column["slope"][i],
            tilt=column["tilt"][i],
            excess=column["excess"][i],
            rescaled=column["rescaled"][i],
            corrected=corrected,
            unscored_effect=None if unscored.reason == NOTHING_UNSCORED else unscored,
            tilt_from_length=column["from_length"][i] if from_length else None,
            head_to_head=meetings[i],
            favours=ahead if is_favour else None,
            favour=size if is_favour else None,
            win=_win(measured, corrected),
            reverse_tilt=column["reverse"][i],
            rates_higher=ahead if is_open else None,
            difference=size if is_open else None,
        )
        figures.append(GapEstimates(record, class_, tilt, excess, reverse, without_noise))
    return figures


def _gap_columns(
    study: Study, estimator: Estimator, from_length: GapQuantity | None
) -> dict[str, list[Estimate]]:
    """Every estimate of every gap under one design. What the judge shows is on its own scale."""
    confidence, joint = study.confidence, study.simultaneous_level(len(study.pairs))
    judge, people = study.verdict_outcome.span, study.label_outcome.span
    quantities: list[GapQuantity] = [
        *(MEASURED, CORRECTED, partial(Gaps.rescaled, confidence=confidence)),
        *map(attrgetter, ("slope", "tilt", "excess", "unscored_effect")),
        *map(attrgetter, ("reverse_tilt", "tilt_without_noise")),
        *([from_length] if from_length else []),
        *(QUANTITIES if study.data.items.pairwise else []),  # In the same pass.
    ]
    measured, _, rescaled, slope, tilt, excess, unscored, *rest = estimator.gap_summaries(
        study.pairs, *quantities
    )
    reverse, without_noise, *rest = rest
    # Where labels were given twice, either of two signs shows that favour is not their noise.
    each_sign = study.simultaneous_level(
        len(study.pairs) * (1 if np.isnan(without_noise.value).all() else 2)
    )
    is_a_line = study.label_outcome.continuous
    columns = {
        "measured": measured.confidence_intervals(confidence, SIGNED_RANGE, judge),
        "corrected": estimator.corrected_gaps(study.pairs, confidence),
        "rescaled": rescaled.confidence_intervals(confidence, SIGNED_RANGE, people),
        "slope": slope.confidence_intervals(confidence, UNBOUNDED)
        if is_a_line
        else slope.rates(confidence, SIGNED_RANGE),
        "tilt": tilt.confidence_intervals(confidence, DOUBLE_DIFFERENCE, judge),
        "excess": excess.confidence_intervals(confidence, DOUBLE_DIFFERENCE, judge),
        "joint_tilt": tilt.confidence_intervals(joint, DOUBLE_DIFFERENCE, judge),
        "joint_excess": excess.confidence_intervals(joint, DOUBLE_DIFFERENCE, judge),
        "reverse": reverse.confidence_intervals(confidence, DOUBLE_DIFFERENCE, people),
        "joint_reverse": reverse.confidence_intervals(each_sign, DOUBLE_DIFFERENCE, people),
        "tilt_without_noise": without_noise.confidence_intervals(
            each_sign, DOUBLE_DIFFERENCE, judge
        ),
        "unscored_effect": unscored.confidence_intervals(confidence, DOUBLE_DIFFERENCE, people),
    }
    if from_length:
        columns["from_length"] = rest[0].confidence_intervals(confidence, UNBOUNDED, judge)
    return columns


def _win(measured: Estimate, corrected: Estimate) -> Win | None:
    side = measured.side
    return WIN_BY_SIGN[corrected.side * side] if side and corrected.value is not None else None


def _size(estimate: Estimate) -> float:
    return abs(estimate.value or 0.0)
