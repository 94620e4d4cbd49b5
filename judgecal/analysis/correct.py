"""The plain rescale by s − f, what it assumes, and why it is sometimes undefined."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Unpack

from judgecal.checks import confidence_level, passes_of, pick_one, proportion
from judgecal.data.options import ValueOptions
from judgecal.estimation.domain import Domain
from judgecal.estimation.estimator import MEASURED
from judgecal.estimation.gaps import AgentPair
from judgecal.estimation.study import Study, select_agents_and_pairs
from judgecal.ingest.datasets import read_dataset
from judgecal.ingest.tables import TableSource
from judgecal.messages import InputError, Notice, count, listing, quoted
from judgecal.results.audit import Audit, CriteriaAudit
from judgecal.results.correction import BatchAgent, BatchCorrection, BatchGap, Correction
from judgecal.results.judge import JudgeAudit
from judgecal.results.loading import ResultSource, load, name_of
from judgecal.results.provenance import recorded
from judgecal.stats.intervals import Estimate, critical_value, proportion_interval
from judgecal.stats.misclassification import (
    mover_difference,
    mover_sum,
    rogan_gladen_gap,
    rogan_gladen_rate,
)

# merged from analysis.correcting.rescale: The plain rescale by s − f, what it assumes, and why it is sometimes undefined.

SAME_ERRORS = "The judge errs on these outputs as it did on those that gave s and f."
NO_TILT = "Tilt is assumed away: the judge is taken to have the same s and f for both agents."
YOUDEN_NOT_POSITIVE = (
    "s − f is not shown to be above zero, so the judge's figure says nothing of the true one"
)


def rescale_rate(measured: Estimate, s: Estimate, f: Estimate) -> Estimate:
    """The true pass rate behind a measured one."""
    if measured.value is None:
        return measured
    if not mover_sum((1, s), (-1, f)).above(0):
        return Estimate.undefined(YOUDEN_NOT_POSITIVE)
    return rogan_gladen_rate(measured, s, f) or Estimate.undefined(
        f"s = {s.value:.3g} and f = {f.value:.3g} cannot have produced a measured rate of "
        f"{measured.value:.1%}: such a judge passes between {f.value:.1%} and {s.value:.1%}"
    )


def rescale_gap(measured: Estimate, slope: Estimate) -> Estimate:
    """The true gap behind a measured one, if the judge has no tilt."""
    if measured.value is None:
        return measured
    if not slope.above(0):
        return Estimate.undefined(YOUDEN_NOT_POSITIVE)
    return rogan_gladen_gap(measured, slope) or Estimate.undefined(
        f"s − f = {slope.value:.3g} cannot have produced a measured gap of {measured.value:.1%}: "
        f"without tilt, such a judge shows at most {slope.value:.1%}"
    )


# merged from analysis.correcting.calibration: An earlier audit, read back for its s and f.

Rates = tuple[Estimate, Estimate]


@dataclass(frozen=True)
class AuditedErrorRates:
    """One judge's status, and its s and f for each agent that has both.

    `question` is the criterion and the `pass_at` that these hold for. `lacking` says why, for each
    agent that is in the audit and has no s or no f.
    """

    status: str
    fingerprints: tuple[str, ...]
    question: tuple[str | None, float | None]
    rates: dict[str, Rates]
    lacking: dict[str, str]

    def why_none(self, agent: str) -> str | None:
        """Why an agent has no s and f, if it has none. Other agents' never stand in for them."""
        if agent in self.rates:
            return None
        if agent in self.lacking:
            return f"the audit has no usable labels for {agent} ({self.lacking[agent]})"
        return f"{agent} was not audited"


def read_audit(source: ResultSource) -> Audit:
    """An audit of one criterion."""
    result = load(source)
    if isinstance(result, CriteriaAudit):
        raise InputError(f"{name_of(source)} audits several criteria. Audit one alone.")
    if not isinstance(result, Audit):
        raise InputError(
            f"{name_of(source)} is not an audit. Write one with: judgecal audit … --json audit.json"
        )
    return result


def read_error_rates(
    source: ResultSource, judge: str | None, confidence: float
) -> AuditedErrorRates:
    """One judge's rates. `judge` may be `None` if the audit has only one."""
    name, audit = name_of(source), read_audit(source)
    for outcome in (audit.judge_outcome, audit.outcome):
        if not outcome.binary:
            raise InputError(
                f"{name} is an audit of {outcome.style.description}. Give one of pass/fail."
            )
    section = _section(audit, judge, name)
    stretch = critical_value(confidence) / critical_value(audit.confidence)

    def at_this_level(rate: Estimate) -> Estimate:
        value, (low, high) = rate.value or 0.0, rate.limits
        if not 0 <= low <= value <= high <= 1:
            raise InputError(f"{name} is damaged: an s or an f is no rate. Make it again.")
        low, high = value - (value - low) * stretch, value + (high - value) * stretch
        return Estimate.reported(value, max(low, 0.0), min(high, 1.0), confidence)

    rates = {
        agent.agent: (at_this_level(agent.s), at_this_level(agent.f))
        for agent in section.agents
        if agent.s.low is not None and agent.f.low is not None
    }
    if not rates:
        raise InputError(
            f"{name} has no agent with both s and f for {quoted(section.judge)}. Label some passes "
            "and some fails, and audit again."
        )
    lacking = {
        agent.agent: agent.s.reason or agent.f.reason or "s or f has no interval"
        for agent in section.agents
        if agent.agent not in rates
    }
    question = audit.criterion, audit.pass_at
    return AuditedErrorRates(section.status, section.fingerprints, question, rates, lacking)


def _section(audit: Audit, judge: str | None, name: str) -> JudgeAudit:
    found = [section for section in audit.judges if judge in (None, section.judge)]
    if len(found) == 1:
        return found[0]
    audited = f"{name} audits {listing((quoted(section.judge) for section in audit.judges), 30)}"
    if judge is None:
        raise InputError(f"{audited}. Choose one with `judge`.")
    raise InputError(
        f"{audited}, not {quoted(judge)}. One judge's s and f do not hold for another: audit it."
    )


# merged from analysis.correcting.batch: Correct a batch of verdicts that has no labels, with an earlier audit's s and f.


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
        sum(domain.measured.variance.floored for domain in pair.scored) - (measured.se or 0.0) ** 2
    ) / 2
    return mover_difference(rates[1], rates[0], covariance / scale)


# merged from analysis.correcting.correct: Correct a number that someone reported, or a new batch, with s and f from elsewhere.

Number = float | str
GIVEN_AS_EXACT = "it was given without counts or an interval"


@recorded("verdicts", "calibration")
def correct(
    verdicts: TableSource | None = None,
    *,
    gap: Number | None = None,
    rate: Number | None = None,
    interval: Sequence[Number] | None = None,
    s: Number | None = None,
    f: Number | None = None,
    calibration: ResultSource | None = None,
    judge: str | None = None,
    baseline: str | None = None,
    confidence: Number = 0.95,
    **options: Unpack[ValueOptions],
) -> Correction | BatchCorrection:
    """Correct a reported gap or rate, or a batch of verdicts that has no labels.

    Give either `gap` or `rate`, with `s` and `f`; or `verdicts`, with `calibration`.

    Args:
        verdicts: A new batch of verdicts: a path or a DataFrame.
        gap: The reported gap, as `0.051` or `"5.1%"`.
        rate: The reported pass rate, or its counts, as in `"412/500"`.
        interval: The low and high limits that were reported with the gap or rate.
        s: How often the judge passes what people pass, or its counts, as in `"57/60"`.
        f: How often the judge passes what people fail, or its counts.
        calibration: An earlier audit of the same judge: the result, or its JSON file. An agent
            that it gives no s and f for is not corrected, and neither are that agent's gaps.
        judge: Which judge's verdicts to correct, if there are several.
        baseline: Compare every agent with this one, instead of every pair.
        confidence: The level of every interval, given or returned.
        options: See `ValueOptions`. Give those that the audit had.

    Returns:
        A `Correction` of a reported figure, or a `BatchCorrection` of verdicts.

    Raises:
        InputError: If the inputs are incomplete, or cannot all be true.

    References:
        Rogan and Gladen (1978), for the correction. Fieller (1954), and Zou and Donner (2008), for
        its interval.

    Example:
        >>> round(judgecal.correct(gap="5.1%", s=0.95, f=0.10).corrected.value, 3)
        0.06
    """
    level = confidence_level(confidence)
    stated = any(value is not None for value in (gap, rate, interval, s, f))
    if verdicts is not None and calibration is not None and not stated:
        return correct_batch(verdicts, calibration, judge, baseline, level, options)
    batch = any(value is not None for value in (verdicts, calibration, judge, baseline))
    if batch or s is None or f is None or (gap is None) == (rate is None):
        raise InputError(
            "Give either `gap` or `rate`, with `s` and `f`; or give verdicts, with `calibration`. "
            "For example: `gap='5.1%'` `s='57/60'` `f='6/60'`"
        )
    if gap is not None:
        measured = Estimate(proportion(gap, "`gap`", -1), reason=GIVEN_AS_EXACT)
    else:
        assert rate is not None
        measured = _rate(rate, "`rate`", level)
    if interval is not None:
        measured = _with_interval(measured, interval, -1 if rate is None else 0, level)
    return _correct_number(
        measured, rate is None, _rate(s, "`s`", level), _rate(f, "`f`", level), level
    )


def _correct_number(
    measured: Estimate, is_gap: bool, s: Estimate, f: Estimate, confidence: float
) -> Correction:
    of = "gap" if is_gap else "rate"
    slope = mover_sum((1, s), (-1, f))
    corrected = rescale_gap(measured, slope) if is_gap else rescale_rate(measured, s, f)
    if corrected.value is None and slope.above(0):
        raise InputError(f"{corrected.reason}. Check the three numbers.")
    exact = [name for name, e in {f"the {of}": measured, "s": s, "f": f}.items() if e.low is None]
    warnings = []
    if len(exact) == 3 and corrected.value is not None:
        corrected = Estimate(corrected.value, reason="no counts or interval were given")
    elif exact and corrected.value is not None:
        message = f"The interval is too narrow, since it takes {' and '.join(exact)} as exact."
        warnings.append(Notice("taken_as_exact", message))
    return Correction(
        of=of,
        confidence=confidence,
        measured=measured,
        s=s,
        f=f,
        corrected=corrected,
        tilt_to_erase=measured.value if is_gap else None,
        assumptions=(SAME_ERRORS, NO_TILT) if is_gap else (SAME_ERRORS,),
        warnings=tuple(warnings),
    )


def _rate(value: Number, name: str, confidence: float) -> Estimate:
    if isinstance(value, str) and "/" in value:
        return proportion_interval(*passes_of(value, name), confidence)
    return Estimate(proportion(value, name), reason=GIVEN_AS_EXACT)


def _with_interval(
    measured: Estimate, interval: Sequence[Number], floor: float, confidence: float
) -> Estimate:
    limits = [proportion(limit, "`interval`", floor) for limit in interval]
    assert measured.value is not None
    if len(limits) != 2 or not limits[0] <= measured.value <= limits[1] or limits[0] == limits[1]:
        raise InputError(
            f"`interval` is {' '.join(map(str, interval))}. Give a low and a high limit that lie "
            f"around the reported {measured.value:.1%}."
        )
    return Estimate.reported(measured.value, limits[0], limits[1], confidence)
