"""Rules on the judge alone: its status, and limits on its figures."""

from collections.abc import Iterator, Mapping
from typing import Any

from judgecal.analysis.audit.causes import BiasChecks
from judgecal.analysis.audit.judge import ONLY_WITH_UNLABELLED, audit_judge
from judgecal.checks import proportion
from judgecal.estimation.study import Study
from judgecal.formatting import DECIMAL
from judgecal.messages import InputError
from judgecal.results.gate import Ruling, decide
from judgecal.results.judge import AgentAudit, JudgeAudit
from judgecal.stats.intervals import Estimate

FIGURES = {"min_agreement": "agreement", "min_kappa": "kappa", "min_s": "s", "max_f": "f"}


def judge_rulings(study: Study, judge: int, rule: str | Mapping[str, Any]) -> Iterator[Ruling]:
    """One judge against each part of the rule. A limit must be shown to hold for every agent."""
    audit = audit_judge(study, BiasChecks(study), judge)
    parts: Mapping[str, Any] = {"status": rule} if isinstance(rule, str) else rule
    for key, limit in parts.items():
        if key == "status":
            yield _status(audit)
        elif key == "min_labels":
            yield _enough_labels(study, judge, audit, limit)
        else:
            yield _figure(study, audit, key, proportion(limit, f"The judge's {key}"))


def _status(audit: JudgeAudit) -> Ruling:
    decision = decide(audit.status == "trusted", audit.status in ("tilted", "weak"))
    detail = f"{'The judge' if audit.judge == 'judge' else audit.judge} is {audit.status}."
    if audit.status == "unproven" and audit.held_back:
        detail += f" {audit.held_back}"
    elif audit.more_labels:
        each = " for each agent" if len(audit.agents) > 1 else ""
        detail += f" About {audit.more_labels:,} more labels{each} would settle it."
    return Ruling("judge", decision, detail)


def _enough_labels(study: Study, judge: int, audit: JudgeAudit, least: int) -> Ruling:
    domains = map(study.by_judge[judge].main.domain, study.agents)
    fewest = min(domains, key=lambda domain: domain.scored.n_labelled)
    n = 0 if study.data.labels.source == "model" else fewest.scored.n_labelled
    detail = f"People labelled {n:,} of the outputs{fewest.of_agent} that {audit.judge} scored"
    return Ruling("judge min_labels", decide(n >= least, False), f"{detail}, of {least:,} needed.")


def _figure(study: Study, audit: JudgeAudit, key: str, limit: float) -> Ruling:
    figure, side = FIGURES[key], 1 if key.startswith("min") else -1
    if figure in ("s", "f") and (study.verdict_outcome.scale or study.label_outcome.scale):
        raise InputError(f"{key} is for pass/fail. Say which scores pass, with `pass_at`.")
    several = len(audit.agents) > 1
    estimates = [each for agent in audit.agents for each in _estimates(agent, figure, several)]
    margins = [estimate.scaled(side, -side * limit) for _, estimate in estimates]
    worst = min(range(len(margins)), key=lambda i: (not margins[i].below(0), margins[i].limits[0]))
    (where, estimate), margin = estimates[worst], margins[worst]
    detail = (
        f"The {figure} of {audit.judge}{where} is {DECIMAL.phrase(estimate)}, and must be shown to "
        f"be at {'least' if side > 0 else 'most'} {limit:g}."
    )
    held_back = None if audit.held_back == ONLY_WITH_UNLABELLED else audit.held_back
    decision = decide(margin.limits[0] >= 0 and not held_back, margin.below(0))
    return Ruling(f"judge {key}", decision, f"{detail} {held_back or ''}".strip(), estimate)


def _estimates(agent: AgentAudit, figure: str, several: bool) -> list[tuple[str, Estimate]]:
    """An agent's figure, or that of each of its classes, after the words that say which it is."""
    where = f" on {agent.agent}" if several else ""
    if agent.classes and figure in ("s", "f"):
        return [(f"{where} for {each.class_}", getattr(each, figure)) for each in agent.classes]
    return [(where, getattr(agent, figure))]
