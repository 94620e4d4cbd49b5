"""The gate's rule on the judge itself: its status, and limits on its agreement with people."""

from collections.abc import Iterator, Mapping
from typing import Any

from judgecal.analysis.audit.judge import audit_judge
from judgecal.analysis.gate.engine import AMOUNT, GateRule, object_schema
from judgecal.analysis.gate.evidence import GateEvidence
from judgecal.checks import parse_proportion
from judgecal.estimation.study import Study
from judgecal.formatting import DECIMAL
from judgecal.messages import InputError, Message, join
from judgecal.results.gate import Ruling, decide
from judgecal.results.judge import JudgeAudit
from judgecal.stats.intervals import Estimate

METRIC_OF_LIMIT = {"min_agreement": "agreement", "min_kappa": "kappa", "min_s": "s", "max_f": "f"}
"""For each limit that a policy can set, the field of `AgentAudit` that it applies to."""
PASS_FAIL_METRICS = ("s", "f")
"""These need a pass and a fail. Categories have them for each class against the rest."""


def check_judge(evidence: GateEvidence, limits: str | Mapping[str, Any]) -> Iterator[Ruling]:
    """Audit one judge, and give a ruling on each limit. `trusted` stands for `status: trusted`."""
    study, judge = evidence.study, evidence.judge
    assert judge is not None
    audit = audit_judge(study, judge, evidence.thresholds)
    if isinstance(limits, str):
        limits = {"status": limits}
    for key, limit in limits.items():
        if key == "status":
            yield _check_status(audit)
        elif key == "min_labels":
            yield _check_label_count(study, judge, limit)
        else:
            yield _check_metric(study, audit, key, parse_proportion(limit, f"The judge's {key}"))


def _check_status(audit: JudgeAudit) -> Ruling:
    decision = decide(passed=audit.status == "trusted", failed=audit.status in ("tilted", "weak"))
    name = "The judge" if audit.judge == "judge" else audit.judge
    sentences: list[str] = [Message("{name} is {status}.", name=name, status=audit.status)]
    if audit.status == "unproven" and audit.held_back:
        sentences.append(audit.held_back)
    elif audit.more_labels:
        each = " for each agent" if len(audit.agents) > 1 else ""
        sentences.append(f"About {audit.more_labels:,} more labels{each} would settle it.")
    return Ruling("judge", decision, join(" ", sentences))


def _check_label_count(study: Study, judge: int, minimum: int) -> Ruling:
    """Every agent has enough labels from people on outputs that the judge scored."""
    domains = [study.by_judge[judge].domain(agent) for agent in study.agents]
    fewest = min(domains, key=lambda domain: domain.scored.n_labelled)
    n_labelled = 0 if study.data.labels.source == "model" else fewest.scored.n_labelled
    detail = Message(
        "People labelled {n:,} of the outputs{of_agent} that {judge} scored, of {minimum:,} "
        "needed.",
        n=n_labelled,
        of_agent=fewest.of_agent,
        judge=study.data.judges[judge],
        minimum=minimum,
    )
    return Ruling("judge min_labels", decide(passed=n_labelled >= minimum), detail)


def _check_metric(study: Study, audit: JudgeAudit, key: str, limit: float) -> Ruling:
    """The metric's whole interval meets the limit, for every agent and class."""
    metric, is_minimum = METRIC_OF_LIMIT[key], key.startswith("min_")
    if metric in PASS_FAIL_METRICS and (study.verdict_outcome.scale or study.label_outcome.scale):
        raise InputError("{key} is for pass/fail. Say which scores pass, with `pass_at`.", key=key)

    estimates = _estimates_by_case(audit, metric)
    sign = 1 if is_minimum else -1
    slack = {case: each.scaled(sign, -sign * limit) for case, each in estimates.items()}
    violated = [case for case in slack if slack[case].below(0)]
    worst = min(violated or slack, key=lambda case: slack[case].limits[0])
    # A barrier to trust undermines every metric, but for the one that concerns only the status.
    is_barred = audit.barrier is not None and audit.barrier.code != "relies_on_unlabelled"
    decision = decide(passed=slack[worst].limits[0] >= 0 and not is_barred, failed=bool(violated))

    detail = Message(
        "The {metric} of {judge}{case} is {estimate}, and must be shown to be {side} {limit:g}.",
        metric=metric,
        judge=audit.judge,
        case=worst,
        estimate=DECIMAL.phrase(estimates[worst]),
        side="at least" if is_minimum else "at most",
        limit=limit,
    )
    if is_barred:
        detail = join(" ", [detail, audit.held_back])
    return Ruling(f"judge {key}", decision, detail, estimates[worst])


def _estimates_by_case(audit: JudgeAudit, metric: str) -> dict[str, Estimate]:
    """The metric for each agent, or each agent's classes, keyed by a phrase that says which."""
    estimates = {}
    for agent in audit.agents:
        on_agent = f" on {agent.agent}" if len(audit.agents) > 1 else ""
        if agent.classes and metric in PASS_FAIL_METRICS:
            for each in agent.classes:
                estimates[f"{on_agent} for {each.class_}"] = getattr(each, metric)
        else:
            estimates[on_agent] = getattr(agent, metric)
    return estimates


JUDGE = GateRule(
    key="judge",
    check=check_judge,
    subject="judge",
    schema=object_schema(
        {
            "status": {"const": "trusted"},
            **dict.fromkeys(METRIC_OF_LIMIT, AMOUNT),
            "min_labels": {"type": "integer", "minimum": 1},
        },
        type=["string", "object"],
        pattern="^trusted$",
        minProperties=1,
        description=(
            "Write it as judge: trusted, or as judge: {min_agreement: 85%, min_labels: 100}."
        ),
    ),
    example={"min_agreement": "85%"},
    accepts=lambda data: True,
)
