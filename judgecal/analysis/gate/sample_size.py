"""Sample-size advice, where too few tasks, and not too few labels, keep a rule undecided.

Labels remove only the judge's error. The error from drawing the tasks stays, and the verdicts show
its size before anyone labels.
"""

import math
from collections.abc import Callable
from dataclasses import replace

from judgecal.analysis.gate.evidence import GateEvidence
from judgecal.formatting import NumberFormat
from judgecal.messages import Message, join
from judgecal.results.gate import RuleDecision
from judgecal.stats.intervals import Estimate, critical_value

POWER = 0.8
MAX_GROWTH_ADVISED = 100
"""A projection beyond this factor rests on a distance from the limit that is mostly noise."""
FINITE_POPULATION_HINT = Message(
    "If only these tasks matter, as in a fixed suite, set finite_population: true."
)


def final_confidence(evidence: GateEvidence) -> float:
    """The level to project at: the user's, and not the stricter one of an early look."""
    return evidence.study.stated_confidence or evidence.study.confidence


def with_sample_size_advice(
    ruling: RuleDecision,
    evidence: GateEvidence,
    *,
    limit: float,
    judged: float | None,
    if_all_labelled: Callable[[float], Estimate],
    units: NumberFormat,
) -> RuleDecision:
    """An undecided ruling, with advice if a label on every output would not decide it.

    Args:
        limit: What the ruling's estimate must be shown to be above.
        judged: The judge's own figure, if it is on the same scale.
        if_all_labelled: The interval around a value, had every output a label.
    """
    if ruling.decision != "undecided" or evidence.study.finite_population:
        return ruling
    # An early look's interval is wider for its level too, which says nothing of its labels.
    widening = critical_value(evidence.study.confidence) / critical_value(
        final_confidence(evidence)
    )
    value = _planning_value(ruling.estimate, widening, judged, if_all_labelled)
    if value is None:
        return ruling
    best = if_all_labelled(value)
    if best.above(limit) or best.below(limit):
        return ruling

    n_units = len(evidence.candidate_domain.rows.units)
    n_needed = n_units * _sample_size_factor(best, limit, final_confidence(evidence))
    advice = Message(
        "There are too few {unit}s. If it is {value}, no number of labels decides it: the "
        "{n:,} {unit}s alone leave {low} to {high}. It takes {needed} {unit}s.",
        unit=evidence.unit,
        value=units.value(best) + units.unit_word,
        low=units.number(best.limits[0]),
        high=units.number(best.limits[1]),
        needed=f"about {float(f'{n_needed:.2g}'):,.0f}"
        if n_needed <= MAX_GROWTH_ADVISED * n_units
        else "far more",
        n=n_units,
    )
    return with_too_few_tasks(ruling, advice)


def with_too_few_tasks(ruling: RuleDecision, advice: Message) -> RuleDecision:
    """The ruling with this advice on adding tasks, and the hint on a finite population."""
    detail = join(" ", [ruling.detail, advice, FINITE_POPULATION_HINT])
    return replace(ruling, detail=detail, too_few_tasks=True)


def _planning_value(
    estimate: Estimate | None,
    widening: float,
    judged: float | None,
    if_all_labelled: Callable[[float], Estimate],
) -> float | None:
    """The estimate, if its variance is mostly from the tasks. Else the judge's, unless refuted."""
    if estimate is None or estimate.value is None:
        return judged
    if (estimate.width / widening) ** 2 <= 2 * if_all_labelled(estimate.value).width ** 2:
        return estimate.value
    is_refuted = judged is not None and (estimate.above(judged) or estimate.below(judged))
    return estimate.value if is_refuted else judged


def _sample_size_factor(best: Estimate, limit: float, confidence: float) -> float:
    """The factor by which the tasks must grow to give `POWER`, if the value holds."""
    assert best.value is not None
    nearest = best.limits[0] if best.value > limit else best.limits[1]
    if math.isclose(best.value, limit, abs_tol=1e-9):
        return math.inf
    for_power = 1 + critical_value(2 * POWER - 1) / critical_value(confidence)
    return (for_power * (best.value - nearest) / (best.value - limit)) ** 2
