"""The rules that give a judge its status, and the reasons for it.

These requirements are tested, on every agent or pair of agents, and for categories on every class:

1. s − f is above `min_s_minus_f`.
2. The judge's offset from the labels is within `max_offset`.
3. Its favour between two agents is within `max_favour`.
4. The outputs that it left unscored move no gap by more than `max_favour`.
5. Its agreement, kappa, s and f meet any limits that the user set.

Each test gives a `StatusReason`. A judge is `trusted` if every test passes and the data hold no
barrier, such as labels that a model made. Otherwise its most decisive reason sets its status:
`tilted` if it is shown to favour an agent and 3 is not met, `weak` if it is shown to fail 1, 2 or
5, else `unproven`. A judge that graded only a subset of the labelled outputs is always `unproven`.

Trust needs every test to pass, so each uses an ordinary interval (an intersection-union test;
Berger, 1982). One failure is enough for `tilted` or `weak`, so those use simultaneous intervals.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from judgecal.analysis.audit.estimates import JudgeAgentEstimates, JudgeEstimates, JudgeGapEstimates
from judgecal.analysis.audit.limits import Limit
from judgecal.analysis.audit.notices import item_noun
from judgecal.estimation.study import Study
from judgecal.formatting import round_count
from judgecal.io.verdict_columns import USED_AS_EXAMPLE
from judgecal.messages import Message, listing
from judgecal.results.status import STATUS_BY_CODE, ReasonCode, Status, StatusReason
from judgecal.stats.intervals import Estimate

MAX_UNSCORED_SHARE = 0.1
"""A judge that leaves more of one agent's outputs unscored is not trusted: its figures describe
only what it scored, and it may fail on just the hard outputs."""
POWER_INFLATION = 2.04
"""((1.96 + 0.84) / 1.96)²: the growth in sample size that takes a test's power from 50% to 80%."""
MIN_MORE_LABELS = 10
"""The fewest extra labels that are ever advised, since the projection is only approximate."""


@dataclass(frozen=True)
class StatusDecision:
    """A judge's status with its reasons. `JudgeAudit` describes the fields."""

    reasons: tuple[StatusReason, ...]
    weak_on: tuple[str, ...]
    off_on: tuple[str, ...]
    held_back: Message | None
    largest_favour: float | None
    more_labels: int | None
    more_outputs: int | None
    limits: tuple[StatusReason, ...]

    @property
    def status(self) -> Status:
        """The status that the most decisive reason implies."""
        return self.reasons[0].status


class _ScaledThresholds(NamedTuple):
    """The thresholds, on the scales of the estimates that they apply to."""

    s_minus_f: float
    offset: float
    favour: float
    unscored_effect: float
    user_limits: list[Limit]

    @property
    def n_user_claims(self) -> int:
        """How many agents and classes the user's limits are tested on, in all."""
        return sum(len(limit.cases) for limit in self.user_limits)


class _Case(NamedTuple):
    """The result of one test on one agent or pair. `severity` orders the cases of one code."""

    reason: StatusReason
    severity: float = 0.0


def decide_status(
    estimates: JudgeEstimates, with_examples: Study, n_unlabelled: int
) -> StatusDecision:
    """Test a judge's estimates against its thresholds, and its data for barriers.

    Args:
        estimates: The judge's estimates, from the labels that it was not shown as examples.
        with_examples: The study before any such labels were removed.
        n_unlabelled: How many more labels each agent can get.
    """
    study, limits = estimates.study, _scaled_thresholds(estimates)
    barrier = _data_barrier(estimates) or _example_barrier(with_examples, estimates.judge)
    cases = list(_test_requirements(estimates, limits))
    limit_findings = tuple(case.reason for case in cases if case.reason.limit)
    if not barrier and _all_met(cases) and _relies_on_unlabelled(estimates):
        barrier = StatusReason("relies_on_unlabelled")

    if barrier and _graded_a_subset(estimates):
        cases, limit_findings = [], ()  # It may fail just because its outputs are the hard ones.
    elif barrier or not _all_met(cases):
        cases = _cases_against(cases, estimates.gaps)
    reasons = _worst_of_each_code(cases) | ({barrier.code: barrier} if barrier else {})
    ordered = tuple(reasons[code] for code in STATUS_BY_CODE if code in reasons)

    labels_can_settle = ordered[0].status == "unproven" and (
        barrier is None or barrier.code == "relies_on_unlabelled"
    )
    needed = _labels_to_settle(estimates, limits) if labels_can_settle else 0
    if study.finite_population:  # A label on every output leaves no error.
        needed = min(needed, n_unlabelled)
    return StatusDecision(
        reasons=ordered,
        weak_on=_agents_in(case for case in cases if case.reason.status == "weak"),
        off_on=_agents_in(case for case in cases if case.reason.code == "offset_too_large"),
        held_back=_barrier_message(barrier, study) if barrier else None,
        largest_favour=_finite(max(map(_possible_favour, estimates.gaps), default=None)),
        more_labels=min(needed, n_unlabelled) or None,
        more_outputs=max(needed - n_unlabelled, 0) or None,
        limits=limit_findings,
    )


def _scaled_thresholds(estimates: JudgeEstimates) -> _ScaledThresholds:
    study, thresholds = estimates.study, estimates.thresholds
    return _ScaledThresholds(
        s_minus_f=thresholds.min_s_minus_f,
        offset=thresholds.max_offset * study.verdict_outcome.span,
        favour=thresholds.max_favour * study.verdict_outcome.span,
        unscored_effect=thresholds.max_favour * study.label_outcome.span,
        user_limits=estimates.user_limits,
    )


def _cases_against(cases: Sequence[_Case], gaps: Sequence[JudgeGapEstimates]) -> list[_Case]:
    """The unmet requirements, and each favour that is shown, unless it is shown to be small."""
    small = {_pair_of(case) for case in cases if case.reason.code == "favour_met"}
    favours = [case for case in _shown_favours(gaps) if _pair_of(case) not in small]
    favoured = {_pair_of(case) for case in favours}

    def is_superseded(case: _Case) -> bool:
        return case.reason.code == "favour_unproven" and _pair_of(case) in favoured

    unmet = [case for case in cases if case.reason.status != "trusted" and not is_superseded(case)]
    return unmet + favours


def _pair_of(case: _Case) -> tuple[frozenset[str | None], str | None]:
    """The two agents that a case is about, in either order, and its class."""
    return frozenset((case.reason.agent, case.reason.other_agent)), case.reason.class_


def _all_met(cases: Iterable[_Case]) -> bool:
    return all(case.reason.status == "trusted" for case in cases)


def _worst_of_each_code(cases: Iterable[_Case]) -> dict[ReasonCode, StatusReason]:
    """One reason for each code, so that a result stays small however many pairs there are."""
    by_code: dict[ReasonCode, list[_Case]] = defaultdict(list)
    for case in cases:
        by_code[case.reason.code].append(case)
    reasons = {}
    for code, group in by_code.items():
        worst = max(group, key=lambda case: case.severity)
        reasons[code] = replace(worst.reason, n_cases=len(group), agents=_agents_in(group))
    return reasons


def _agents_in(cases: Iterable[_Case]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(agent for case in cases for agent in case.reason.agents))


# The requirements


def _test_requirements(estimates: JudgeEstimates, limits: _ScaledThresholds) -> Iterator[_Case]:
    for agent in estimates.agents:
        yield _test_s_minus_f(agent, limits.s_minus_f)
        if agent.offsets:
            yield _test_offset(agent, limits.offset)
    for gap in estimates.gaps:
        yield _test_favour(gap, limits.favour)
        if (effect := gap.record.unscored_effect) is not None:
            yield _test_unscored_effect(gap, effect, limits.unscored_effect)
    for limit in limits.user_limits:
        yield _Case(limit.check(limits.n_user_claims))


def _test_s_minus_f(agent: JudgeAgentEstimates, minimum: float) -> _Case:
    estimate = agent.record.s_minus_f
    low, high = estimate.limits
    if estimate.above(minimum):
        return _Case(_about_agent("s_minus_f_met", agent, estimate, minimum, low), -low)
    if all(margin.below(0) for margin in _s_minus_f_margins(agent, minimum)):
        return _Case(_about_agent("s_minus_f_too_low", agent, estimate, minimum, high), -high)
    if estimate.value is None:
        return _Case(_about_agent("s_minus_f_undefined", agent, estimate, minimum))
    return _Case(_about_agent("s_minus_f_unproven", agent, estimate, minimum, low), -low)


def _s_minus_f_margins(agent: JudgeAgentEstimates, minimum: float) -> list[Estimate]:
    """The estimates that must all be negative to show that s − f is under its minimum."""
    margin = agent.simultaneous_s_minus_f.scaled(1, -minimum)
    return _with_noise_free(margin, agent.noise_free_margin)


def _test_offset(agent: JudgeAgentEstimates, maximum: float) -> _Case:
    assert agent.offsets
    offset, overall = agent.offsets.on_scored, agent.offsets.on_all_outputs
    evidence = _with_noise_free(agent.offsets.simultaneous, agent.offsets.noise_free)
    if all(e.above(maximum) for e in evidence) or all(e.below(-maximum) for e in evidence):
        reason = _about_agent("offset_too_large", agent, offset, maximum)
        return _Case(reason, abs(offset.value or 0.0))

    code: ReasonCode
    if not offset.within(maximum):
        code, estimate = "offset_unproven", offset
    elif not overall.within(maximum):
        code, estimate = "unscored_offset_unproven", overall
    else:
        code, estimate = "offset_met", offset
    size = _largest_size(estimate)
    return _Case(_about_agent(code, agent, estimate, maximum, size), size)


def _test_favour(gap: JudgeGapEstimates, maximum: float) -> _Case:
    """Favour is small if any of its measures is, since a real favour would show in all of them."""
    record = gap.record
    smallest = min(gap.favour_measures, key=_largest_size)
    size = _largest_size(smallest)
    if size < maximum:
        return _Case(_about_pair("favour_met", gap, smallest, maximum, size), size)
    if record.difference is not None:
        reason = _about_pair(
            "favour_or_label_noise", gap, record.difference, maximum, ahead=record.rates_higher
        )
        return _Case(reason, record.difference.limits[0])
    if math.isinf(size):
        return _Case(_about_pair("favour_undefined", gap, record.tilt, maximum))
    possible = _possible_favour(gap)
    if maximum < possible < math.inf:  # This agrees with the audit's `largest_favour`.
        size = possible
    return _Case(_about_pair("favour_unproven", gap, smallest, maximum, size), size)


def _test_unscored_effect(gap: JudgeGapEstimates, effect: Estimate, maximum: float) -> _Case:
    """Verdicts that go missing on one agent's failures distort a gap just as favour does."""
    size = _largest_size(effect)
    code: ReasonCode = "unscored_effect_met" if size < maximum else "unscored_effect_unproven"
    return _Case(_about_pair(code, gap, effect, maximum, size), size)


def _shown_favours(gaps: Iterable[JudgeGapEstimates]) -> Iterator[_Case]:
    for gap in gaps:
        if (favour := gap.record.favour) is not None:
            low = favour.limits[0]
            reason = _about_pair("favours_agent", gap, favour, 0.0, low, gap.record.favours)
            yield _Case(reason, low)


def _possible_favour(gap: JudgeGapEstimates) -> float:
    """The largest favour, either way, that the simultaneous tilt and excess both leave possible."""
    tilt_low, tilt_high = gap.simultaneous_tilt.limits
    excess_low, excess_high = gap.simultaneous_excess.limits
    return max(0.0, min(tilt_high, excess_high), -max(tilt_low, excess_low))


def _with_noise_free(estimate: Estimate, noise_free: Estimate) -> list[Estimate]:
    """An estimate and, if repeated labels have measured their own noise, its noise-free form."""
    return [estimate] if noise_free.value is None else [estimate, noise_free]


def _largest_size(estimate: Estimate) -> float:
    """The largest absolute value in the interval. It is infinite if there is no interval."""
    low, high = estimate.limits
    return max(-low, high)


def _finite(number: float | None) -> float | None:
    return number if number is not None and math.isfinite(number) else None


def _about_agent(
    code: ReasonCode,
    agent: JudgeAgentEstimates,
    estimate: Estimate,
    threshold: float,
    bound: float | None = None,
) -> StatusReason:
    name = agent.record.agent
    return StatusReason(
        code, name, None, agent.class_, estimate, threshold, _finite(bound), agents=(name,)
    )


def _about_pair(
    code: ReasonCode,
    gap: JudgeGapEstimates,
    estimate: Estimate,
    threshold: float,
    bound: float | None = None,
    ahead: str | None = None,
) -> StatusReason:
    """A reason about candidate minus baseline or, if `ahead` is given, that agent's lead."""
    agent, other = gap.record.candidate, gap.record.baseline
    if ahead == other:
        agent, other = other, agent
    return StatusReason(code, agent, other, gap.class_, estimate, threshold, _finite(bound))


# Barriers: what keeps a judge from being trusted, whatever its estimates


def _data_barrier(estimates: JudgeEstimates) -> StatusReason | None:
    """The first barrier that the data hold, if any."""
    study, data = estimates.study, estimates.study.data
    if not len(study.labelled_items):
        return StatusReason("no_labels")
    if data.labels.source == "model":
        return StatusReason("model_labels")
    if not study.sampling.is_clear:
        return StatusReason("unclear_draw")
    if len(data.verdicts.fingerprints[estimates.judge]) > 1:
        return StatusReason("judge_changed")

    records = estimates.agent_records
    if unscored := tuple(record.agent for record in records if not record.n_judged):
        return StatusReason("nothing_scored", unscored[0], n_cases=len(unscored), agents=unscored)
    if share := skipped_share(study, estimates.judge):
        return StatusReason("graded_subset", threshold=MAX_UNSCORED_SHARE, bound=share)
    if any(agent in data.labels.unjudged_share for agent in study.agents):
        return StatusReason("missing_rows")
    shares = {r.agent: 1 - r.n_judged / (r.n_judged + r.n_unscored) for r in records}
    if too_many := tuple(agent for agent, share in shares.items() if share > MAX_UNSCORED_SHARE):
        worst = max(too_many, key=shares.__getitem__)
        return StatusReason(
            "too_many_unscored",
            worst,
            threshold=MAX_UNSCORED_SHARE,
            bound=shares[worst],
            n_cases=len(too_many),
            agents=too_many,
        )
    return None


def skipped_share(study: Study, judge: int) -> float:
    """The share of the labelled items with a row for another judge, but none for this one.

    The last judge of a cascade is asked only about hard outputs, and has no row for the others.
    Those are not its misses, and its figures do not hold for them. A share up to
    `MAX_UNSCORED_SHARE` is given as 0: so few rows count as failed calls.
    """
    verdicts, items = study.data.verdicts, study.labelled_items
    if np.isnan(verdicts.score[judge, items]).sum() <= MAX_UNSCORED_SHARE * len(items):
        return 0.0
    calls, is_own = verdicts.calls, verdicts.calls.judge == judge
    has_row, has_other_row = (
        np.bincount(calls.item[rows], minlength=len(study.data.items))[items] > 0
        for rows in (is_own, ~is_own)
    )
    share = float(np.mean(has_other_row & ~has_row))
    return share if share > MAX_UNSCORED_SHARE else 0.0


def _graded_a_subset(estimates: JudgeEstimates) -> bool:
    """Whether the judge skipped outputs of the agents that it graded, and not whole agents."""
    graded_each_agent = all(record.n_judged for record in estimates.agent_records)
    return graded_each_agent and skipped_share(estimates.study, estimates.judge) > 0


def _example_barrier(study: Study, judge: int) -> StatusReason | None:
    """A barrier if the judge's prompt held some of the study's labels as examples."""
    if USED_AS_EXAMPLE not in study.data.items.table:
        return None  # A calibration's labels were not picked, so leaving them out is enough.
    examples = study.data.verdicts.examples[judge]
    if not study.data.labelled[examples].any():
        return None
    return StatusReason("tuned_on_labels" if study.reportable[examples].all() else "saw_held_out")


def _relies_on_unlabelled(estimates: JudgeEstimates) -> bool:
    """Whether the judge fails some requirement on the labelled outputs alone.

    Verdicts that nobody checked are no evidence of trust, unless the user has said that the labels
    were stratified, in which case those verdicts supply the weights.
    """
    study = estimates.study
    is_stratified = study.sampling.known_from == "user" and study.sampling.method != "random"
    if is_stratified or len(study.labelled_items) == len(study.items):
        return False
    on_labelled = JudgeEstimates(study.labelled_only, estimates.judge, estimates.thresholds)
    return not _all_met(_test_requirements(on_labelled, _scaled_thresholds(on_labelled)))


BARRIER_TEMPLATES: dict[ReasonCode, str] = {
    "no_labels": "There are no labels to check it against.",
    "model_labels": "A model made the labels, and only people's can show that a judge is right.",
    "unclear_draw": "It is unclear how the labels were drawn.",
    "judge_changed": "The judge or its rubric changed between verdicts.",
    "nothing_scored": "It scored nothing{of_agents}.{other_agents}",
    "graded_subset": (
        "It has no row for {share:.0%} of the labelled {item}s, so its figures describe only a "
        "subset, which may be unlike the rest."
    ),
    "missing_rows": "It has no row for some labelled {item}s, and those are unlike the rest.",
    "too_many_unscored": "It gave no verdict on {share:.0%} of the {item}s{of_worst}. Grade those.",
    "tuned_on_labels": (
        "Its examples were picked from these labels, mostly among mistakes, so the rest flatter "
        "it. Audit it on held-out labels."
    ),
    "saw_held_out": (
        "Some held-out labels were among its examples. Run it again with the same `holdout` as "
        "here."
    ),
    "relies_on_unlabelled": (
        "The labelled outputs alone do not show that it can be trusted. If they were drawn by "
        "verdict or by label, say so with `labels_drawn`."
    ),
}


def _barrier_message(barrier: StatusReason, study: Study) -> Message:
    """A barrier in words, for the result's `held_back`."""
    several = len(study.agents) > 1
    return Message(
        BARRIER_TEMPLATES[barrier.code],
        share=barrier.bound,
        item=item_noun(study),
        of_worst=f" of {barrier.agent}" if len(study.data.agents) > 1 else "",
        of_agents=f" of {listing(barrier.agents, 3)}" if several else "",
        other_agents=Message(" Audit it on the others with `agent`.") if several else "",
    )


# How many more labels would settle an unproven status


def _labels_to_settle(estimates: JudgeEstimates, limits: _ScaledThresholds) -> int:
    """About how many more labels for each agent would settle the status, if the estimates hold.

    Intervals narrow with the square root of the number of labels. This projects how far they must
    narrow to reach the nearest of the other three statuses with 80% power, and is 0 if none is in
    reach.
    """
    growth = min(
        _growth_to_trusted(estimates, limits),
        *(_growth_to_weak(agent, limits) for agent in estimates.agents),
        *(_growth_to_tilted(gap, limits.favour) for gap in estimates.gaps),
        *(
            _growth_to_clear(limit.slack(case, limits.n_user_claims), 0, side=-1)
            for limit in limits.user_limits
            for case in limit.cases
        ),
    )
    if math.isinf(growth):
        return 0
    per_agent = sum(agent.record.n_labelled for agent in estimates.agents) / len(estimates.agents)
    return max(round_count(per_agent * (POWER_INFLATION * growth - 1)), MIN_MORE_LABELS)


def _growth_to_trusted(estimates: JudgeEstimates, limits: _ScaledThresholds) -> float:
    factors = []
    for agent in estimates.agents:
        factors.append(_growth_to_clear(agent.record.s_minus_f, limits.s_minus_f, side=1))
        if agent.offsets:
            factors.append(_growth_to_within(agent.offsets.on_all_outputs, limits.offset))
    for gap in estimates.gaps:
        factors.append(_growth_to_small_favour(gap, limits.favour))
        if (effect := gap.record.unscored_effect) is not None:
            factors.append(_growth_to_within(effect, limits.unscored_effect))
    for limit in limits.user_limits:
        factors += [_growth_to_clear(limit.slack(case), 0, side=1) for case in limit.cases]
    return max(factors)


def _growth_to_weak(agent: JudgeAgentEstimates, limits: _ScaledThresholds) -> float:
    margins = _s_minus_f_margins(agent, limits.s_minus_f)
    through_s_minus_f = max(_growth_to_clear(margin, 0, side=-1) for margin in margins)
    if not agent.offsets:
        return through_s_minus_f
    offsets = _with_noise_free(agent.offsets.simultaneous, agent.offsets.noise_free)
    through_offset = max(_growth_to_beyond(offset, limits.offset) for offset in offsets)
    return min(through_s_minus_f, through_offset)


def _growth_to_small_favour(gap: JudgeGapEstimates, maximum: float) -> float:
    return min(_growth_to_within(measure, maximum) for measure in gap.favour_measures)


def _growth_to_tilted(gap: JudgeGapEstimates, maximum: float) -> float:
    """It is infinite if the favour would first be shown to be small, as it then never counts."""
    side = 1 if (gap.simultaneous_tilt.value or 0) > 0 else -1
    measures = gap.simultaneous_tilt, gap.simultaneous_excess, gap.simultaneous_reverse_tilt
    growth = max(_growth_to_clear(measure, 0, side) for measure in measures)
    return growth if max(growth, 1) < _growth_to_small_favour(gap, maximum) else math.inf


def _growth_to_within(estimate: Estimate, size: float) -> float:
    return max(_growth_to_clear(estimate, -size, 1), _growth_to_clear(estimate, size, -1))


def _growth_to_beyond(estimate: Estimate, size: float) -> float:
    return min(_growth_to_clear(estimate, size, 1), _growth_to_clear(estimate, -size, -1))


def _growth_to_clear(estimate: Estimate, limit: float, side: int) -> float:
    """The factor by which the labels must grow to put the interval above (1) or below `limit`."""
    nearest = estimate.low if side > 0 else estimate.high
    if estimate.value is None or nearest is None or (estimate.value - limit) * side <= 1e-9:
        return math.inf
    return ((estimate.value - nearest) / (estimate.value - limit)) ** 2
