"""An earlier audit, read back for its s and f."""

from dataclasses import dataclass

from judgecal.messages import InputError, listing, quoted
from judgecal.results.audit import Audit, CriteriaAudit
from judgecal.results.judge import JudgeAudit
from judgecal.results.loading import ResultSource, load, name_of
from judgecal.stats.estimate import Estimate, critical_value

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


def read_error_rates(source: ResultSource, judge: str | None, confidence: float) -> AuditedErrorRates:
    """One judge's rates. `judge` may be `None` if the audit has only one."""
    name, audit = name_of(source), read_audit(source)
    for outcome in (audit.judge_outcome, audit.outcome):
        if not outcome.binary:
            raise InputError(f"{name} is an audit of {outcome.style.description}. Give one of pass/fail.")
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
