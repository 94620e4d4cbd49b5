"""The gate's rule on one agent's pass rate, which needs no baseline."""

import numpy as np

from judgecal.analysis.gate.engine import EXACT_GRADER_HINT, GateRule
from judgecal.analysis.gate.evidence import GateEvidence
from judgecal.analysis.gate.sample_size import final_confidence, with_sample_size_advice
from judgecal.checks import parse_proportion
from judgecal.data.outcomes.base import EQUALITY_TOLERANCE
from judgecal.estimation.combined import combine_judges
from judgecal.formatting import PERCENT, format_level
from judgecal.ingest.project_schema import AMOUNT
from judgecal.messages import Message, join
from judgecal.results.gate import RuleDecision, decide
from judgecal.stats.intervals import (
    Estimate,
    effective_sample_size,
    proportion_interval,
)


def check_pass_rate(evidence: GateEvidence, target: float | str) -> RuleDecision:
    """Check that the whole interval of the candidate's true pass rate is at or over the target."""
    least = parse_proportion(target, "pass_rate")
    domain = evidence.candidate_domain
    is_judged = domain.comparable and domain.measured.defined
    if evidence.is_exact or domain.n_labelled:
        rate = _exact_rate(evidence) if evidence.is_exact else _corrected_rate(evidence)
        decision = decide(
            passed=rate.above(least - EQUALITY_TOLERANCE),
            failed=rate.below(least - EQUALITY_TOLERANCE),
        )
        detail = Message(
            "The {mean} is {rate}, and must be shown to be at least {target}.{direction}",
            direction=" Higher grades are worse, so a pass is a no or a low score."
            if evidence.study.label_outcome.direction.is_reversed
            else "",
            mean="score" if domain.data.items.parts else "pass rate",
            rate=PERCENT.phrase(rate),
            target=format_level(least),
        )
        ruling = RuleDecision("pass_rate", decision, detail, rate)
    else:
        sentences = [Message("No labels correct the judge's rate. Label a random sample.")]
        sentences += [EXACT_GRADER_HINT] if evidence.could_be_exact and is_judged else []
        ruling = RuleDecision("pass_rate", "undecided", join(" ", sentences))

    def if_all_labelled(value: float) -> Estimate:
        n = _effective_outputs(evidence)
        return proportion_interval(value * n, n, final_confidence(evidence))

    judged = domain.scored.as_score(domain.measured).value if is_judged else None
    return with_sample_size_advice(
        ruling, evidence, limit=least, judged=judged, if_all_labelled=if_all_labelled, units=PERCENT
    )


def _corrected_rate(evidence: GateEvidence) -> Estimate:
    """The rate that an audit gives, on the expected tasks."""
    assert evidence.candidate is not None
    estimator = evidence.gap.corrected_view
    estimator = estimator or combine_judges(evidence.study).estimator.within(evidence.in_scope)
    return estimator.corrected_rate(evidence.candidate, evidence.study.confidence)


def _exact_rate(evidence: GateEvidence) -> Estimate:
    """An exact grader's rate, with an interval that lets ungraded outputs go either way."""
    domain = evidence.candidate_domain
    grade = evidence.grade[domain.items]
    is_graded = ~np.isnan(grade)
    if not is_graded.any():
        return Estimate.undefined("the grader scored no output")
    graded, worst, best = (
        each.score_interval(each.rows.mean(grades), evidence.study.confidence)
        for each, grades in (
            (domain.where(is_graded), grade[is_graded]),
            *((domain, np.nan_to_num(grade, nan=fill)) for fill in (0, 1)),
        )
    )
    return graded.with_limits(worst.limits[0], best.limits[1])


def _effective_outputs(evidence: GateEvidence) -> float:
    """How many independent outputs the candidate's are worth, going by their verdicts."""
    domain = evidence.candidate_domain
    if not domain.measured.defined or len(domain.rows.units) == len(domain.items):
        return domain.rows.n_units
    n = effective_sample_size(domain.measured.value, domain.measured.variance.total)
    return float(np.clip(n, domain.rows.n_units, len(domain.items)))


PASS_RATE = GateRule(
    key="pass_rate",
    check=check_pass_rate,
    subject="candidate",
    schema=AMOUNT,
    example="75%",
    accepts=lambda data: data.labels.outcome.binary,
    bounds_unscored=True,
)
