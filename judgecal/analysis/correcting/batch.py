"""Correct a batch of verdicts that has no labels, with an earlier audit's s and f."""

import math

from judgecal.analysis.correcting.calibration import AuditedErrorRates, read_error_rates
from judgecal.analysis.correcting.rescale import SAME_ERRORS, rescale_rate
from judgecal.analysis.estimating.domains import Domain
from judgecal.analysis.estimating.estimator import MEASURED
from judgecal.analysis.estimating.gaps import AgentPair
from judgecal.analysis.estimating.study import Study, select_agents_and_pairs
from judgecal.checks import pick_one
from judgecal.data.joining import read_dataset
from judgecal.data.options import ValueOptions
from judgecal.io.read import TableSource
from judgecal.messages import InputError, Notice, count, listing
from judgecal.results.correction import BatchAgent, BatchCorrection, BatchGap
from judgecal.results.loading import ResultSource
from judgecal.stats.estimate import Estimate, critical_value
from judgecal.stats.inversion import mover_difference


def correct_batch(
    verdicts: TableSource,
    source: ResultSource,
    judge: str | None,
    baseline: str | None,
    confidence: float,
    options: ValueOptions,
) -> BatchCorrection:
    """Correct each agent's rate and each gap."""
    data = read_dataset(verdicts, None, options, judge)
    if not data.verdicts.outcome.binary:
        raise InputError(
            "A batch must hold pass/fail verdicts. For scores, give one `pass_at` to the audit and "
            "here; for any other kind, label some of the batch and audit it."
        )
    named = "judge" in data.items.table
    index = pick_one(data.judges, judge, "judge") if named else 0
    calibration = read_error_rates(source, data.judges[index] if named else judge, confidence)
    if calibration.question != (data.criterion, data.pass_at):
        asked = "criterion {!r} and `pass_at` {}".format
        raise InputError(
            f"The audit is of {asked(*calibration.question)}, and this batch of "
            f"{asked(data.criterion, data.pass_at)}. Its s and f hold for no other question."
        )
    now, then = data.verdicts.fingerprints[index], calibration.fingerprints
    if now and then and len({*now, *then}) > 1:
        raise InputError(
            f"The judge or its rubric has changed since the audit (fingerprint {listing(then)}, "
            f"now {listing(now)}), so its s and f no longer hold. Audit it again."
        )
    agents, pairs = select_agents_and_pairs(data, None, baseline)
    study = Study.from_options(data, agents, pairs, None, {"labels_drawn": "random"}, confidence)
    estimator = study.by_judge[index].main
    measured = estimator.gap_summaries(pairs, MEASURED)[0].confidence_intervals(confidence)
    rows = tuple(_agent(estimator.domain(agent), calibration, confidence) for agent in agents)
    gaps = tuple(
        _gap(estimator.pair(*pair), gap, calibration, confidence)
        for pair, gap in zip(pairs, measured, strict=True)
    )
    warnings = list(data.notices)
    unaudited = [row.agent for row in rows if row.borrowed]
    if unaudited:
        message = (
            f"The audit gives s and f for {listing(calibration.rates)}, and not for "
            f"{listing(unaudited)}. Label some outputs of each agent that lacks them, and audit "
            "again."
        )
        warnings.append(Notice("borrowed", message))
    lost = sum(row.n_unscored for row in rows)
    if lost:
        message = f"{count(lost, 'output')} are unscored. The intervals let them go either way."
        warnings.append(Notice("unscored", message))
    return BatchCorrection(
        judge=judge or data.judges[index],
        status=calibration.status,
        confidence=confidence,
        agents=rows,
        gaps=gaps,
        assumptions=(SAME_ERRORS,),
        warnings=tuple(warnings),
    )


def _with_unscored(estimate: Estimate, scored: float, floor: float) -> Estimate:
    """Widen an estimate on the `scored` share of outputs, by letting the rest be anything."""
    if estimate.value is None:
        return estimate
    low, high = estimate.limits
    return estimate.with_limits(scored * low + (1 - scored) * floor, scored * high + 1 - scored)


def _agent(domain: Domain, calibration: AuditedErrorRates, confidence: float) -> BatchAgent:
    measured = domain.measured.rate(confidence)
    n, n_judged = len(domain.items), len(domain.scored.items)
    why_none = calibration.why_none(domain.name)
    if why_none:
        s = f = corrected = Estimate.undefined(why_none)
    else:
        s, f = calibration.rates[domain.name]
        corrected = _with_unscored(rescale_rate(measured, s, f), n_judged / n, 0)
    return BatchAgent(
        domain.name, n_judged, n - n_judged, bool(why_none), measured, s, f, corrected
    )


def _gap(
    pair: AgentPair, measured: Estimate, calibration: AuditedErrorRates, confidence: float
) -> BatchGap:
    reasons = [
        why for name in (pair.baseline, pair.candidate) if (why := calibration.why_none(name))
    ]
    if reasons:
        # A tilt of any size is possible, so even the judge's own gap gets no interval to quote.
        why = f"{' and '.join(reasons)}, so the judge may favour either agent"
        bare = Estimate(measured.value, reason=measured.reason or why)
        return BatchGap(pair.baseline, pair.candidate, bare, Estimate.undefined(why), None)
    n_scored, n = (sum(len(d.items) for d in domains) for domains in (pair.scored, pair.compared))
    corrected = _gap_of_rates(pair, measured, calibration, confidence)
    corrected = _with_unscored(corrected, n_scored / n, -1)
    return BatchGap(pair.baseline, pair.candidate, measured, corrected, None)


def _gap_of_rates(
    pair: AgentPair, measured: Estimate, calibration: AuditedErrorRates, confidence: float
) -> Estimate:
    """The difference of two corrected rates, which are correlated through their shared tasks."""
    rates, scale = [], 1.0
    for domain in pair.scored:
        s, f = calibration.rates[domain.name]
        rate = rescale_rate(domain.measured.rate(confidence), s, f)
        if rate.value is None:
            return rate
        # The rate's variance, in the judge's units, from its three inputs.
        parts = (rate.value * s.width, (1 - rate.value) * f.width)
        calibration_variance = (math.hypot(*parts) / 2 / critical_value(confidence)) ** 2
        scale *= math.sqrt(domain.measured.variance.floored + calibration_variance)
        rates.append(rate)
    covariance = (
        sum(domain.measured.variance.floored for domain in pair.scored)
        - (measured.se or 0.0) ** 2
    ) / 2
    return mover_difference(rates[1], rates[0], covariance / scale)
