"""The `gate` entry point: apply a policy, and write the release record."""

from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from judgecal.analysis.compare.compare import comparison_warnings
from judgecal.analysis.gate.engine import (
    GateRule,
    apply_rule,
    integrity_rulings,
    missing_cases,
    overall_decision,
)
from judgecal.analysis.gate.evidence import GateEvidence
from judgecal.analysis.gate.failure_bound import FAILURE_BOUND, FailureRate
from judgecal.analysis.gate.policy import GatePolicy
from judgecal.analysis.looks import look_record
from judgecal.analysis.next_sheet import next_sheet_fields
from judgecal.analysis.plausible_scales import require_same_answer
from judgecal.analysis.plausible_weights import Answer, require_known_weights
from judgecal.data.dataset import Dataset
from judgecal.ingest.arguments import takes_tables
from judgecal.ingest.datasets import read_dataset
from judgecal.ingest.inputs import EarlierSources
from judgecal.ingest.project import Project, ProjectSource
from judgecal.ingest.tables import TableSource
from judgecal.messages import Message, Notice, count
from judgecal.results.analysis_log import record_analysis
from judgecal.results.gate import Gate, GateCounts, OutputId, RuleDecision
from judgecal.results.provenance import pending_provenance

RELEASE_EVENT = "The grader, or a label, fails an output of the candidate."
JUDGE_EVENT = "The judge differs from a label."


@takes_tables
def gate(
    policy: str | PathLike[str] | Mapping[str, Any],
    verdicts: TableSource,
    labels: TableSource | None = None,
    *,
    earlier: EarlierSources = None,
    outputs: TableSource | None = None,
    higher_is: str | Mapping[str, str] | None = None,
    scale: str | Sequence[float] | None = None,
    label_scale: str | Sequence[float] | None = None,
    rollup: str | None = None,
    parts_of: str | None = None,
    finite_population: bool | None = None,
    project: ProjectSource | None = None,
) -> Gate:
    """Apply a policy, and return the release record: pass, fail or undecided.

    Args:
        policy: A YAML or JSON file, or its contents. docs/gate.md describes it.
        verdicts: The verdicts: a path or a DataFrame.
        labels: People's labels, if there are any.
        earlier: Files of labels on earlier outputs, oldest first. Each label counts for every
            output with its task and its text.
        outputs: The texts, if the verdicts lack them. They show which outputs have changed.
        higher_is: In place of the policy's key of this name, which `audit` describes.
        scale: Likewise.
        label_scale: Likewise.
        rollup: Likewise.
        parts_of: Likewise.
        finite_population: Likewise.
        project: A project file, for what the policy leaves open. A conflict is an error.

    Returns:
        A `Gate`, which is true only if its `decision` is `pass`.

    References:
        Blackwelder (1982), for showing that a gap is within a margin. Clopper and Pearson (1934),
        for the failure bound.

    Example:
        >>> clean = pd.DataFrame({"task": range(300), "verdict": "pass"})
        >>> policy = {"exact_grader": True, "rules": {"failure_bound": "1%"}}
        >>> judgecal.gate(policy, clean).decision
        'pass'
    """
    source = policy if isinstance(policy, Mapping) else Path(policy)
    given = {
        "higher_is": higher_is or None,
        "scale": scale,
        "label_scale": label_scale,
        "rollup": rollup,
        "parts_of": parts_of,
        "finite_population": finite_population,
    }
    stated: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    tables: dict[str, Any] = {
        "verdicts": verdicts,
        "labels": labels,
        "earlier": earlier,
        "outputs": outputs,
    }
    in_force = None if project is None else Project.load(project)
    if in_force:
        stated, tables = GatePolicy(source, stated).with_project(in_force, tables)

    def gate_with(scales: dict[str, Any]) -> tuple[Dataset, Gate]:
        return _apply(GatePolicy(source, stated | scales), **tables)

    data, result = gate_with({})
    require_same_answer(
        [data], [result.decision], lambda scales: gate_with(scales)[1].decision, "decision"
    )

    def answer_with(table: TableSource) -> Answer:
        _, other = _apply(GatePolicy(source, stated), **tables | {"verdicts": table})
        return Answer(other.decision)

    require_known_weights(tables["verdicts"], data, Answer(result.decision), answer_with)
    if in_force:
        record_analysis(result, in_force.path, {"policy": source, **tables}, in_force.command)
    return result


def _apply(
    gate_policy: GatePolicy,
    verdicts: TableSource,
    labels: TableSource | None,
    earlier: EarlierSources,
    outputs: TableSource | None,
) -> tuple[Dataset, Gate]:
    """The data as the policy reads them, and the release record."""
    settings, rules = gate_policy.settings, gate_policy.rules
    inputs = {
        "policy": gate_policy.source,
        "verdicts": verdicts,
        "labels": labels,
        "earlier": earlier,
        "outputs": outputs,
        "inventory": gate_policy.inventory_path,
    }
    with pending_provenance(settings, inputs) as provenance:
        data = read_dataset(
            verdicts,
            labels,
            gate_policy.options,
            settings.get("judge"),
            earlier=earlier,
            outputs=outputs,
        )
    evidence = gate_policy.evidence_in(data)
    missing = missing_cases(evidence)
    counts = _counts(evidence, missing)

    rulings: list[RuleDecision] = []
    for rule in rules:
        rulings += apply_rule(rule, gate_policy.value_of(rule), evidence)
    rulings += integrity_rulings(evidence, rules, missing, counts)

    study, baseline, candidate = evidence.study, evidence.baseline, evidence.candidate
    return data, Gate(
        provenance=provenance(),
        decision=overall_decision(rulings),
        event=settings.get("event", JUDGE_EVENT if candidate is None else RELEASE_EVENT),
        unit=evidence.unit,
        baseline=None if baseline is None else data.agents[baseline],
        candidate=None if candidate is None else data.agents[candidate],
        confidence=study.confidence,
        look=look_record(study),
        **next_sheet_fields(study),
        finite_population=study.finite_population,
        rules=tuple(rulings),
        counts=counts,
        bound=FailureRate(evidence).bound if FAILURE_BOUND in rules else None,
        assumptions=tuple(dict.fromkeys(_assumptions(evidence, rules, counts))),
        left_out=tuple(_warnings(evidence)),
        hashes=provenance().inputs,
        fingerprints={data.judges[j]: data.verdicts.fingerprints[j] for j in study.judges},
    )


def _counts(evidence: GateEvidence, missing: Sequence[OutputId]) -> GateCounts:
    data, domains = evidence.study.data, evidence.domains
    is_counted = np.zeros(len(data.items), bool)
    for domain in domains:
        is_counted[domain.items] = True
    items = np.flatnonzero(is_counted)
    n_runs = np.array([domain.runs_by_task for domain in domains])
    was_run = n_runs.any(axis=0)
    n_ungraded = int(np.isnan(evidence.label_or_verdict[items]).sum())
    return GateCounts(
        tasks=int(was_run.sum()),
        units=int(np.count_nonzero(np.bincount(evidence.study.design.clusters(items)))),
        runs=tuple(np.unique(n_runs[:, was_run]).tolist()),
        outputs=len(items),
        of_parts=data.items.parts is not None,
        labels=int(data.labelled[items].sum()),
        unscored=int(np.isnan(evidence.verdict[items]).sum()),
        unresolved=len(missing) if evidence.expected.inventory else n_ungraded,
    )


def _assumptions(
    evidence: GateEvidence, rules: Sequence[GateRule], counts: GateCounts
) -> Iterator[str]:
    """What the decision takes for granted."""
    if evidence.study.finite_population:
        yield "Only these outputs matter. Other tasks, or other runs of these, may go otherwise."
    else:
        yield f"Each {evidence.unit} is an independent draw from the cases that will be met in use."
    yield from (
        str(each.message) for each in evidence.study.data.notices if each.code == "weighted"
    )
    if counts.labels:
        yield f"The labels are right, and were drawn as '{evidence.study.sampling.method}' says."
    outcome = evidence.study.label_outcome
    if "points" in evidence.study.data.items.table and evidence.study.data.items.rollup:
        yield "A yes, a 1 or a pass means that a part is met, even if it is a penalty."
    elif outcome.direction.is_assumed and not evidence.study.data.items.pairwise:
        yield "A yes, a 1 or a high score is good. If not, set higher_is: worse in the policy."
    for rule in rules:
        yield from rule.assumptions(evidence)
    if evidence.is_exact:
        yield "The grader is a program that makes no errors, as the policy says."
    look = evidence.study.data.look
    if look and len(look.schedule.sizes) > 1:
        yield "The tasks and runs were fixed beforehand, and only labels were added between looks."
    elif "planned" not in evidence.settings:
        yield "The size of the data was fixed beforehand. The policy does not say so."


def _warnings(evidence: GateEvidence) -> Iterator[Notice]:
    """What the gate leaves out, or counts at its worst value."""
    # The rulings say what a lack of labels means, and the assumptions how tasks are weighted.
    irrelevant = {"unchecked_grader", "weighted"}
    if evidence.baseline is None:
        irrelevant |= {"unscored", "labels_for_one_agent"}
    for warning in comparison_warnings(evidence.gap_on_all_tasks):
        if warning.code not in irrelevant:
            yield warning

    if n_unexpected := int((evidence.study.in_scope & ~evidence.in_scope).sum()):
        message = Message("Not in the inventory: {outputs}.", outputs=count(n_unexpected, "output"))
        yield Notice("not_in_inventory", message)
    for unused in evidence.due.unused:
        if unused.reason in ("blank", "skipped"):
            yield unused.notice()
    if n_omitted := int(evidence.due.omitted.sum()):
        message = Message(
            "Nearly all outputs have a label, so the worst value is assumed for {outputs} without "
            "one.",
            outputs=count(n_omitted, "output"),
        )
        yield Notice("passed_over", message)
    if evidence.claims_exact and not evidence.is_exact:
        message = Message(
            "The grader is not exact: it differs from {labels}.",
            labels=count(evidence.n_contradicted, "label"),
        )
        yield Notice("not_exact", message)
