"""The gate's rule on the judge itself: its status, and limits on its agreement with people."""

from collections.abc import Iterator, Mapping
from typing import Any, cast

from judgecal.analysis.audit.judge import audit_judge
from judgecal.analysis.audit.limits import Limit
from judgecal.analysis.audit.pass_marks import lacks_pass_mark
from judgecal.analysis.gate.engine import GateRule
from judgecal.analysis.gate.evidence import GateEvidence
from judgecal.checks import parse_proportion
from judgecal.estimation.study import Study
from judgecal.formatting import DECIMAL
from judgecal.ingest.project_schema import AMOUNT, object_schema
from judgecal.messages import Message, join
from judgecal.results.gate import RuleDecision, decide
from judgecal.results.judge import JudgeAudit
from judgecal.results.status import METRIC_OF_LIMIT, LimitName


def check_judge(evidence: GateEvidence, limits: str | Mapping[str, Any]) -> Iterator[RuleDecision]:
    """Audit one judge, and give a ruling on each limit. `trusted` stands for `status: trusted`."""
    study, judge = evidence.study, evidence.judge
    assert judge is not None
    audit = audit_judge(study, judge, evidence.thresholds)
    if isinstance(limits, str):
        limits = {"status": limits}
    for key, limit in limits.items():
        if key == "status":
            yield _check_status(audit, study)
        elif key == "min_labels":
            yield _check_label_count(study, judge, limit)
        else:
            threshold = parse_proportion(limit, f"The judge's {key}")
            unseen = study.without_examples([judge])
            yield _check_limit(audit, Limit(unseen, judge, cast(LimitName, key), threshold))


def _check_status(audit: JudgeAudit, study: Study) -> RuleDecision:
    decision = decide(passed=audit.status == "trusted", failed=audit.status in ("tilted", "weak"))
    name = "The judge" if audit.judge == "judge" else audit.judge
    sentences: list[str] = [Message("{name} is {status}.", name=name, status=audit.status)]
    each = " for each agent" if len(audit.agents) > 1 else ""
    if audit.status == "unproven" and audit.held_back:
        sentences.append(audit.held_back)
    elif audit.more_outputs:
        needed = (audit.more_labels or 0) + audit.more_outputs
        sentences.append(
            f"It would take about {needed:,} more labels{each} to settle it, so you need more "
            "tasks too."
        )
    elif audit.more_labels:
        sentences.append(f"About {audit.more_labels:,} more labels{each} would settle it.")
    if audit.status != "trusted" and lacks_pass_mark(study):
        sentences.append("That is for its mean score. If you use a pass mark, set pass_at.")
    return RuleDecision("judge", decision, join(" ", sentences))


def _check_label_count(study: Study, judge: int, minimum: int) -> RuleDecision:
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
    return RuleDecision("judge min_labels", decide(passed=n_labelled >= minimum), detail)


def _check_limit(audit: JudgeAudit, limit: Limit) -> RuleDecision:
    """The metric's whole interval meets the limit, for every agent and class."""
    finding = limit.check()
    assert finding.estimate is not None
    is_barred = audit.barrier is not None and audit.barrier.bars_every_metric
    # A miss on a subset of the outputs, such as the hard ones, says nothing of all of them.
    is_subset = audit.barrier is not None and audit.barrier.code == "graded_subset"
    decision = decide(
        passed=finding.code == "limit_met" and not is_barred,
        failed=finding.code == "limit_missed" and not is_subset,
    )
    detail = Message(
        "The {metric} of {judge}{agent}{class_} is {estimate}, and must be shown to be {side} "
        "{limit:g}.",
        metric=limit.metric,
        judge=audit.judge,
        agent=f" on {finding.agent}" if len(audit.agents) > 1 else "",
        class_=f" for {finding.class_}" if finding.class_ else "",
        estimate=DECIMAL.phrase(finding.estimate),
        side="at least" if limit.side > 0 else "at most",
        limit=limit.threshold,
    )
    if is_barred:
        detail = join(" ", [detail, audit.held_back])
    return RuleDecision(f"judge {limit.name}", decision, detail, finding.estimate)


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
