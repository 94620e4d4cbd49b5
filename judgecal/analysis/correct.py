"""`correct`: correct a reported figure, or a batch with no labels, with s and f from elsewhere.

A judge that passes good outputs with probability s and bad ones with probability f measures a true
rate t as t·s + (1 − t)·f. So t = (measured − f) / (s − f) (Rogan and Gladen, 1978), and a true gap
is the measured one divided by s − f. Unlike an audit, this has to assume that s and f still hold.

The interval is the set of values that the inputs cannot reject (Fieller, 1954). If s − f is not
shown to be above zero, there is no figure. In a batch, each agent needs its own s and f.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, NamedTuple, Unpack, overload

from judgecal.analysis.calibrate.route import read_calibration, routed_verdicts
from judgecal.analysis.plausible_weights import Answer, require_known_weights
from judgecal.checks import parse_confidence, parse_count, parse_proportion, select_name
from judgecal.data.dataset import Dataset
from judgecal.data.options import PartsOf, Rollup, ValueOptions, stated_options
from judgecal.data.outcomes.direction import Direction
from judgecal.data.verdicts import CALIBRATED_JUDGE
from judgecal.estimation.domain import Domain
from judgecal.estimation.gaps import AgentPair
from judgecal.estimation.study import Study, select_agents_and_pairs
from judgecal.ingest.datasets import read_dataset
from judgecal.ingest.project import ProjectSource
from judgecal.ingest.tables import TableSource
from judgecal.messages import (
    AmbiguousError,
    InputError,
    Message,
    Notice,
    Option,
    count,
    listing,
    quoted,
)
from judgecal.results.audit import Audit, CriteriaAudit
from judgecal.results.calibration import CalibratedAgent, Calibration
from judgecal.results.correction import BatchAgent, BatchCorrection, BatchGap, Correction
from judgecal.results.graded import direction_fields
from judgecal.results.judge import AgentAudit, JudgeAudit
from judgecal.results.loading import ResultSource, load, result_name
from judgecal.results.provenance import recorded
from judgecal.stats.intervals import PROPORTION, Estimate, critical_value, proportion_interval
from judgecal.stats.misclassification import (
    mover_difference,
    mover_sum,
    rogan_gladen_gap,
    rogan_gladen_rate,
)

Number = float | str

SAME_ERRORS = "The judge errs on these outputs as it did on those that gave s and f."
NO_TILT = "Tilt is assumed away: the judge is taken to have the same s and f for both agents."
GIVEN_AS_EXACT = "it was given without counts or an interval"
YOUDEN_NOT_POSITIVE = (
    "s − f is not shown to be above zero, so the judge's figure says nothing of the true one"
)


@overload
def correct(
    verdicts: None = None,
    *,
    gap: Number | None = None,
    rate: Number | None = None,
    interval: Sequence[Number] | None = None,
    s: Number,
    f: Number,
    confidence: Number = 0.95,
    project: ProjectSource | None = None,
) -> Correction: ...
@overload
def correct(
    verdicts: TableSource,
    *,
    calibration: ResultSource,
    judge: str | None = None,
    baseline: str | None = None,
    confidence: Number = 0.95,
    **options: Unpack[ValueOptions],
) -> BatchCorrection: ...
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
    criterion: str | None = None,
    higher_is: str | Mapping[str, str] | None = None,
    scale: str | Sequence[float] | None = None,
    label_scale: str | Sequence[float] | None = None,
    pass_at: float | Literal["auto"] | None = None,
    label_pass_at: float | None = None,
    categories: str | Sequence[str] | None = None,
    value: Mapping[str, str | float] | None = None,
    rollup: Rollup | None = None,
    parts_of: PartsOf | None = None,
    project: ProjectSource | None = None,
) -> Correction | BatchCorrection:
    """Correct a reported gap or rate, or a batch of verdicts that has no labels.

    Give either `gap` or `rate`, with `s` and `f`; or `verdicts`, with `calibration` and the
    options that its audit had, such as `pass_at`.

    Args:
        verdicts: A new batch of verdicts: a path or a DataFrame.
        gap: The reported gap, as `0.051` or `"5.1%"`.
        rate: The reported pass rate, or its counts, as in `"412/500"`.
        interval: The low and high limits that were reported with the gap or rate.
        s: How often the judge passes what people pass, or its counts, as in `"57/60"`.
        f: How often the judge passes what people fail, or its counts.
        calibration: An earlier audit of the same judge, which is matched by its fingerprint if
            both have one: the result, or its JSON file. An agent that it gives no s and f for is
            not corrected, and neither are that agent's gaps. With a result of `calibrate`, the
            batch is routed first, unless it has been, and the calibrated verdicts are corrected.
        judge: Which judge's verdicts to correct, if there are several.
        baseline: Compare every agent with this one, instead of every pair.
        confidence: The level of every interval, given or returned.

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
    options: ValueOptions = stated_options(locals())
    level = parse_confidence(confidence)
    has_figures = any(value is not None for value in (gap, rate, interval, s, f))
    has_batch = any(value is not None for value in (verdicts, calibration, judge, baseline))
    if verdicts is not None and calibration is not None and not has_figures:
        correct_batch = partial(
            _correct_batch,
            calibration=calibration,
            judge=judge,
            baseline=baseline,
            confidence=level,
            options=options,
        )
        data, batch = correct_batch(verdicts)
        require_known_weights(
            verdicts, data, _answer(batch), lambda table: _answer(correct_batch(table)[1])
        )
        return batch
    if has_batch or s is None or f is None or (gap is None) == (rate is None):
        raise InputError(
            "Give either `gap` or `rate`, with `s` and `f`; or give verdicts, with `calibration`. "
            "For example: `gap='5.1%'` `s='57/60'` `f='6/60'`"
        )
    is_gap = gap is not None
    if gap is not None:
        measured = Estimate(parse_proportion(gap, "`gap`", -1), reason=GIVEN_AS_EXACT)
    else:
        assert rate is not None
        measured = _parse_rate(rate, "`rate`", level)
    if interval is not None:
        measured = _with_reported_interval(measured, interval, -1 if is_gap else 0, level)
    s_and_f = _parse_rate(s, "`s`", level), _parse_rate(f, "`f`", level)
    return _correct_figure(measured, *s_and_f, level, is_gap=is_gap)


def _true_rate(measured: Estimate, s: Estimate, f: Estimate) -> Estimate:
    """The true pass rate behind a measured one."""
    if measured.value is None:
        return measured
    if not _s_minus_f(s, f).above(0):
        return Estimate.undefined(YOUDEN_NOT_POSITIVE)
    if (rate := rogan_gladen_rate(measured, s, f)) is not None:
        return rate
    return Estimate.undefined(
        f"s = {s.value:.3g} and f = {f.value:.3g} cannot have produced a measured rate of "
        f"{measured.value:.1%}: such a judge passes between {f.value:.1%} and {s.value:.1%}"
    )


def _true_gap(measured: Estimate, s: Estimate, f: Estimate) -> Estimate:
    """The true gap behind a measured one, if the judge has no tilt."""
    s_minus_f = _s_minus_f(s, f)
    if not s_minus_f.above(0):
        return Estimate.undefined(YOUDEN_NOT_POSITIVE)
    if (gap := rogan_gladen_gap(measured, s_minus_f)) is not None:
        return gap
    return Estimate.undefined(
        f"s − f = {s_minus_f.value:.3g} cannot have produced a measured gap of "
        f"{measured.value:.1%}: without tilt, such a judge shows at most {s_minus_f.value:.1%}"
    )


def _s_minus_f(s: Estimate, f: Estimate) -> Estimate:
    return mover_sum((1, s), (-1, f))


# A reported figure


def _parse_rate(value: Number, name: str, confidence: float) -> Estimate:
    """Counts such as 57/60 get an interval. A bare number is taken as exact."""
    if isinstance(value, str) and "/" in value:
        return proportion_interval(*parse_count(value, name), confidence)
    return Estimate(parse_proportion(value, name), reason=GIVEN_AS_EXACT)


def _with_reported_interval(
    measured: Estimate, interval: Sequence[Number], lowest: float, confidence: float
) -> Estimate:
    limits = [parse_proportion(limit, "`interval`", lowest) for limit in interval]
    assert measured.value is not None
    if len(limits) != 2 or not limits[0] <= measured.value <= limits[1] or limits[0] == limits[1]:
        raise InputError(
            "`interval` is {given}. Give a low and a high limit that lie around the reported "
            "{value:.1%}.",
            given=" ".join(map(str, interval)),
            value=measured.value,
        )
    return Estimate.reported(measured.value, limits[0], limits[1], confidence)


def _correct_figure(
    measured: Estimate, s: Estimate, f: Estimate, confidence: float, *, is_gap: bool
) -> Correction:
    quantity = "gap" if is_gap else "rate"
    corrected = _true_gap(measured, s, f) if is_gap else _true_rate(measured, s, f)
    if corrected.value is None and _s_minus_f(s, f).above(0):
        raise InputError("{reason}. Check the three numbers.", reason=corrected.reason)

    inputs = {f"the {quantity}": measured, "s": s, "f": f}
    exact = [name for name, estimate in inputs.items() if estimate.low is None]
    warnings = []
    if corrected.value is not None and len(exact) == len(inputs):
        corrected = Estimate(corrected.value, reason="no counts or interval were given")
    elif corrected.value is not None and exact:
        message = Message(
            "The interval is too narrow, since it takes {inputs} as exact.", inputs=listing(exact)
        )
        warnings.append(Notice("taken_as_exact", message))
    return Correction(
        of=quantity,
        confidence=confidence,
        measured=measured,
        s=s,
        f=f,
        corrected=corrected,
        tilt_to_erase=measured.value if is_gap else None,
        assumptions=(SAME_ERRORS, NO_TILT) if is_gap else (SAME_ERRORS,),
        warnings=tuple(warnings),
    )


# s and f from an earlier audit


@dataclass(frozen=True)
class AuditedErrorRates:
    """What an audit found for one judge.

    Attributes:
        question: The criterion and the `pass_at` for which the rates hold.
        direction: How the judge's verdicts were read.
        fingerprints: The judge's, if its verdicts had any.
        rates: By agent, s and f, if the audit gives both.
        lacking: For each other agent in the audit, the reason why it does not.
    """

    status: str
    question: tuple[str | None, float | None]
    direction: Direction
    fingerprints: tuple[str, ...]
    rates: dict[str, tuple[Estimate, Estimate]]
    lacking: dict[str, str]

    def why_missing(self, agent: str) -> str | None:
        """Why an agent has no s and f, if so. Those of other agents are never used instead."""
        if agent in self.rates:
            return None
        if agent in self.lacking:
            return f"the audit has no usable labels for {agent} ({self.lacking[agent]})"
        return f"{agent} was not audited"


def read_audit(source: ResultSource) -> Audit:
    """Load a result, which must be an audit of one criterion."""
    result = load(source)
    if isinstance(result, CriteriaAudit):
        raise InputError(
            "{name} audits several criteria. Audit one alone.", name=result_name(source)
        )
    if not isinstance(result, Audit):
        raise InputError(
            "{name} is not an audit. Give the result of audit, or its JSON file.",
            name=result_name(source),
        )
    return result


def _read_error_rates(
    source: ResultSource, judge: str | None, fingerprints: tuple[str, ...], confidence: float
) -> AuditedErrorRates:
    """The s and f that an audit gives for the judge with these fingerprints, or else this name."""
    name, audit = result_name(source), read_audit(source)
    if audit.finite_population:
        raise InputError(
            "{name} is about its own outputs only, so its s and f cannot correct others. Audit "
            "again without a finite population.",
            name=name,
        )
    for outcome in (audit.judge_outcome, audit.outcome):
        if not outcome.binary:
            raise InputError(
                "{name} is an audit of {outcome}. Give one of pass/fail.",
                name=name,
                outcome=outcome.style.description,
            )
    section = _judge_section(audit, judge, fingerprints, name)
    rates, lacking = _rates_by_agent(section.agents, audit.confidence, confidence, name)
    if not rates:
        raise InputError(
            "{name} has no agent with both s and f for {judge}. Label some passes and some fails, "
            "and audit again.",
            name=name,
            judge=quoted(section.judge),
        )
    question = audit.criterion, audit.pass_at
    return AuditedErrorRates(
        section.status, question, audit.judge_direction, section.fingerprints, rates, lacking
    )


def _rates_by_agent(
    agents: Sequence[AgentAudit | CalibratedAgent],
    recorded_level: float,
    confidence: float,
    name: str,
) -> tuple[dict[str, tuple[Estimate, Estimate]], dict[str, str]]:
    """The `rates` and the `lacking` of `AuditedErrorRates`, at the requested level."""
    width_factor = critical_value(confidence) / critical_value(recorded_level)

    def at_requested_level(rate: Estimate) -> Estimate:
        value, (low, high) = rate.value or 0.0, rate.limits
        if not 0 <= low <= value <= high <= 1:
            raise InputError(
                "{name} is damaged: an s or an f is not a rate. Run the audit again.", name=name
            )
        low, high = value - (value - low) * width_factor, value + (high - value) * width_factor
        return Estimate.reported(value, max(low, 0.0), min(high, 1.0), confidence)

    rates, lacking = {}, {}
    for agent in agents:
        if agent.s is None or agent.f is None:
            lacking[agent.agent] = "it has none"
        elif agent.s.low is None or agent.f.low is None:
            lacking[agent.agent] = agent.s.reason or agent.f.reason or "s or f has no interval"
        else:
            rates[agent.agent] = at_requested_level(agent.s), at_requested_level(agent.f)
    return rates, lacking


def _judge_section(
    audit: Audit, judge: str | None, fingerprints: tuple[str, ...], name: str
) -> JudgeAudit:
    """A name decides only between equal fingerprints, or where a side has none."""
    same_version = [
        each
        for each in audit.judges
        if len(fingerprints) == 1 and each.fingerprints == fingerprints
    ]
    candidates = same_version or audit.judges
    named = [each for each in candidates if judge in (None, each.judge)]
    if same_version:  # Several are repeated runs of one judge, each with a valid s and f.
        return (named or same_version)[0]
    if fingerprints and all(each.fingerprints for each in named or candidates):
        audited_versions = (
            version for each in named or candidates for version in each.fingerprints
        )
        raise InputError(
            "The judge or its rubric has changed since the audit (fingerprint {then}, now {now}), "
            "so its s and f no longer hold. Audit it again.",
            then=listing(dict.fromkeys(audited_versions)),
            now=listing(fingerprints),
        )
    if len(named) == 1:
        return named[0]
    audited = listing((quoted(section.judge) for section in audit.judges), 30)
    if judge is None:
        raise InputError(
            "{name} audits {audited}. Choose one with `judge`.", name=name, audited=audited
        )
    raise InputError(
        "{name} audits {audited}, not {judge}. One judge's s and f do not hold for another: "
        "audit it.",
        name=name,
        audited=audited,
        judge=quoted(judge),
    )


# A batch of verdicts


class _VerdictsToCorrect(NamedTuple):
    """Verdicts, the code and name of their judge, and the s and f that apply to them."""

    data: Dataset
    judge: int
    judge_name: str
    audited: AuditedErrorRates
    direction: Direction


def _correct_batch(
    verdicts: TableSource,
    calibration: ResultSource,
    judge: str | None,
    baseline: str | None,
    confidence: float,
    options: ValueOptions,
) -> tuple[Dataset, BatchCorrection]:
    if isinstance(load(calibration), Calibration):
        batch = _read_calibrated_batch(verdicts, calibration, judge, confidence, options)
    else:
        batch = _read_audited_batch(verdicts, calibration, judge, confidence, options)
    data, audited = batch.data, batch.audited
    agents, pairs = select_agents_and_pairs(data, None, baseline)
    study = Study.from_options(data, agents, pairs, None, {"labels_drawn": "random"}, confidence)
    estimator = study.by_judge[batch.judge]
    records = [_batch_agent(estimator.domain(agent), audited, confidence) for agent in agents]
    gaps = [
        _batch_gap(estimator.pair(*pair), measured, audited, confidence)
        for pair, measured in zip(pairs, estimator.measured_gaps(pairs, confidence), strict=True)
    ]
    return data, BatchCorrection(
        **direction_fields(batch.direction, batch.direction),
        judge=batch.judge_name,
        status=audited.status,
        confidence=confidence,
        agents=tuple(records),
        gaps=tuple(gaps),
        assumptions=(SAME_ERRORS,),
        warnings=(*data.notices, *_batch_warnings(records, audited)),
    )


def _read_audited_batch(
    verdicts: TableSource,
    calibration: ResultSource,
    judge: str | None,
    confidence: float,
    options: ValueOptions,
) -> _VerdictsToCorrect:
    """One judge's verdicts on a batch, with its s and f from an audit."""
    data = read_dataset(verdicts, None, options, judge)
    if not data.verdicts.outcome.binary:
        raise InputError(
            "A batch must hold pass/fail verdicts. For scores, give one `pass_at` to the audit and "
            "here; for any other kind, label some of the batch and audit it."
        )
    if data.items.parts:
        raise InputError(
            "s and f cannot correct a score that is made of parts. Label some parts and audit "
            "them, or give `rollup='all'` to the audit and here."
        )
    judge_code = 0
    if "judge" in data.items.table:
        judge_code = select_name(data.judges, judge, "judge")
        judge = data.judges[judge_code]
    fingerprints = data.verdicts.fingerprints[judge_code]
    audited = _read_error_rates(calibration, judge, fingerprints, confidence)
    then, now = audited.direction, data.verdicts.outcome.direction
    is_same_judge = bool(fingerprints) and fingerprints == audited.fingerprints
    if is_same_judge and then.is_known and then.higher_is != now.higher_is:
        if options.get("higher_is"):
            raise InputError(
                "For this judge the audit took higher to be {then}. Leave out `higher_is`, or "
                "audit it again.",
                then=then.higher_is,
            )
        options = options | {"higher_is": {"verdict": then.higher_is}}
        data = read_dataset(verdicts, None, options, judge)
    _check_rates_apply(audited, data)
    direction = _batch_direction(audited, data, is_stated=bool(options.get("higher_is")))
    return _VerdictsToCorrect(
        data, judge_code, judge or data.judges[judge_code], audited, direction
    )


def _read_calibrated_batch(
    verdicts: TableSource,
    source: ResultSource,
    judge: str | None,
    confidence: float,
    options: ValueOptions,
) -> _VerdictsToCorrect:
    """The calibrated judge's verdicts on a batch, with its cross-validated s and f."""
    saved, name = read_calibration(source), result_name(source)
    if not saved.outcome.binary:
        raise InputError(
            "{name} is a calibration of {outcome}. Give one of pass/fail.",
            name=name,
            outcome=saved.outcome.style.description,
        )
    given = {"judge": judge, **options}
    fixed = {"judge": CALIBRATED_JUDGE, "criterion": saved.criterion, "pass_at": saved.pass_at}
    for key, value in fixed.items():
        if given.get(key) not in (None, value):
            raise InputError(
                "{option} differs from that of {name}. Leave it out.", option=Option(key), name=name
            )
    routed, notices = routed_verdicts(saved, verdicts, options)
    data = read_dataset(routed, None, {})
    rates, lacking = _rates_by_agent(saved.agents, saved.confidence, confidence, name)
    question = saved.criterion, saved.pass_at
    audited = AuditedErrorRates(
        CALIBRATED_JUDGE, question, saved.direction, (saved.fingerprint,), rates, lacking
    )
    data = replace(data, notices=tuple(dict.fromkeys([*notices, *data.notices])))
    return _VerdictsToCorrect(data, 0, data.judges[0], audited, saved.direction)


def _answer(batch: BatchCorrection) -> Answer:
    gaps = [gap.corrected for gap in batch.gaps]
    return Answer([gap.side for gap in gaps], gaps + [agent.corrected for agent in batch.agents])


def _scored_share(scored: Sequence[Domain], whole: Sequence[Domain]) -> float:
    """The share of the outputs that have a verdict, by weight."""
    part, total = (
        sum(float(domain.design.item_weight[domain.items].sum()) for domain in domains)
        for domains in (scored, whole)
    )
    return part / total


def _check_rates_apply(audited: AuditedErrorRates, data: Dataset) -> None:
    """Raise an error unless the batch has the audit's criterion and pass mark."""

    def described(criterion: str | None, pass_at: float | None) -> Message:
        return Message("criterion {name!r} and `pass_at` {mark}", name=criterion, mark=pass_at)

    if audited.question != (data.criterion, data.pass_at):
        raise InputError(
            "The audit is of {audited}, and this batch of {batch}. Its s and f hold for no other "
            "question.",
            audited=described(*audited.question),
            batch=described(data.criterion, data.pass_at),
        )


def _batch_direction(audited: AuditedErrorRates, data: Dataset, *, is_stated: bool) -> Direction:
    """The direction of the batch, which must be read the same way round as the audit was."""
    then, now = audited.direction, data.verdicts.outcome.direction
    if is_stated and then.is_known and then.is_reversed >= now.is_reversed:
        return now
    if now.is_reversed:
        raise InputError(
            "The audit did not take higher to be worse, so its s and f are of the opposite grade. "
            "Audit again with `higher_is='worse'`."
        )
    if then.is_reversed:
        doubt = Message("In the audit higher was worse, and nothing says so of this batch.")
        raise AmbiguousError(doubt, [{"higher_is": "worse"}, {"higher_is": "better"}])
    return now if then.is_known or is_stated else then


def _batch_agent(domain: Domain, audited: AuditedErrorRates, confidence: float) -> BatchAgent:
    measured = domain.measured.confidence_interval(confidence, PROPORTION)
    n_items, n_scored = len(domain.items), len(domain.scored.items)
    reason = audited.why_missing(domain.name)
    if reason:
        s = f = corrected = Estimate.undefined(reason)
    else:
        s, f = audited.rates[domain.name]
        scored_share = _scored_share([domain.scored], [domain])
        corrected = _with_manski_bounds(_true_rate(measured, s, f), scored_share, 0)
    return BatchAgent(
        domain.name, n_scored, n_items - n_scored, bool(reason), measured, s, f, corrected
    )


def _batch_gap(
    pair: AgentPair, measured: Estimate, audited: AuditedErrorRates, confidence: float
) -> BatchGap:
    reasons = list(filter(None, map(audited.why_missing, (pair.baseline, pair.candidate))))
    if reasons:
        # A tilt of any size is possible, so even the judge's own gap gets no interval to quote.
        reason = f"{' and '.join(reasons)}, so the judge may favour either agent"
        measured = Estimate(measured.value, reason=measured.reason or reason)
        return BatchGap(pair.baseline, pair.candidate, measured, Estimate.undefined(reason), None)
    corrected = _difference_of_true_rates(pair, audited, confidence)
    corrected = _with_manski_bounds(corrected, _scored_share(pair.scored, pair.compared), -1)
    return BatchGap(pair.baseline, pair.candidate, measured, corrected, None)


def _difference_of_true_rates(
    pair: AgentPair, audited: AuditedErrorRates, confidence: float
) -> Estimate:
    """The difference of two corrected rates, which are correlated through their shared tasks."""
    rates, deviations = [], []
    for domain in pair.scored:
        s, f = audited.rates[domain.name]
        rate = _true_rate(domain.measured.confidence_interval(confidence, PROPORTION), s, f)
        if rate.value is None:
            return rate
        # The standard deviation of measured − t·s − (1 − t)·f, where t is the corrected rate.
        audit_width = math.hypot(rate.value * s.width, (1 - rate.value) * f.width)
        audit_variance = (audit_width / 2 / critical_value(confidence)) ** 2
        deviations.append(math.sqrt(domain.measured.variance.floored + audit_variance))
        rates.append(rate)
    # Var(B − A) = Var(A) + Var(B) − 2·Cov(A, B), for the two measured rates.
    a, b = (domain.measured for domain in pair.scored)
    covariance = (a.variance.floored + b.variance.floored - (b - a).variance.floored) / 2
    return mover_difference(rates[1], rates[0], covariance / math.prod(deviations))


def _with_manski_bounds(estimate: Estimate, scored_share: float, lowest: float) -> Estimate:
    """Widen an estimate on the scored outputs, by letting the rest lie from `lowest` to 1."""
    if estimate.value is None:
        return estimate
    (low, high), unscored_share = estimate.limits, 1 - scored_share
    return estimate.with_limits(
        scored_share * low + unscored_share * lowest, scored_share * high + unscored_share
    )


def _batch_warnings(records: Sequence[BatchAgent], audited: AuditedErrorRates) -> Iterator[Notice]:
    if unaudited := [record.agent for record in records if record.borrowed]:
        message = Message(
            "The audit gives s and f for {audited}, and not for {unaudited}. Label some outputs "
            "of each agent that lacks them, and audit again.",
            audited=listing(audited.rates),
            unaudited=listing(unaudited),
        )
        yield Notice("borrowed", message)
    if n_unscored := sum(record.n_unscored for record in records):
        message = Message(
            "{outputs} are unscored. The intervals let them go either way.",
            outputs=count(n_unscored, "output"),
        )
        yield Notice("unscored", message)
