"""May this release, or this judge, go ahead?"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from judgecal.analysis.compare.compare import comparison_warnings
from judgecal.analysis.compare.paired_gap import PairedGap
from judgecal.analysis.gate import rules
from judgecal.analysis.gate.evidence import (
    ExpectedCases,
    GateEvidence,
    also_at_worst,
    worst_for_the_candidate,
    worst_for_the_judge,
)
from judgecal.analysis.gate.failure_bound import FailureRate
from judgecal.analysis.gate.judge_limits import judge_rulings
from judgecal.analysis.gate.policy import GatePolicy
from judgecal.analysis.gate.rules import guardrail_rule
from judgecal.estimation.domain import Domain
from judgecal.estimation.study import Study
from judgecal.ingest.datasets import read_dataset
from judgecal.ingest.inputs import EarlierSources
from judgecal.ingest.tables import TableSource
from judgecal.messages import InputError, Notice, count
from judgecal.results.gate import Decision, Gate, GateCounts, OutputId, Ruling, Unit, decide
from judgecal.results.provenance import provenance_of
from judgecal.stats.arrays import Bools

EVENT = "The grader, or a label, fails an output of the candidate."
ONLY_FOR_TWO = {"unchecked_grader", "unscored", "labels_for_one_agent"}
JUDGES_EVENT = "The judge differs from a label."


def gate(
    policy: str | PathLike[str] | Mapping[str, Any],
    verdicts: TableSource,
    labels: TableSource | None = None,
    *,
    earlier: EarlierSources = None,
    outputs: TableSource | None = None,
) -> Gate:
    """Apply a policy, and return the release record: pass, fail or undecided.

    Args:
        policy: A YAML or JSON file, or its contents. docs/gate.md describes it.
        verdicts: The verdicts: a path or a DataFrame.
        labels: People's labels, if there are any.
        earlier: Files of labels on earlier outputs, oldest first. Each label counts for every
            output with its task and its text.
        outputs: The texts, if the verdicts lack them. They show which outputs have changed.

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
    written = GatePolicy(policy if isinstance(policy, Mapping) else Path(policy))
    terms = written.terms
    data = read_dataset(
        verdicts, labels, written.options, terms.get("judge"), earlier=earlier, outputs=outputs
    )
    study, named = written.study(data), written.named_agents(data)
    expected = ExpectedCases(data, written.inventory())
    scope = study.in_scope & expected.listed

    paired = PairedGap.from_study(study, (named[0], named[-1]) if named else (0, 0))
    about_a_gap = {"unchecked_grader"} if len(named) == 2 else ONLY_FOR_TWO
    left_out = [notice for notice in comparison_warnings(paired) if notice.code not in about_a_gap]
    if extra := int((study.in_scope & ~scope).sum()):
        message = f"Not in the inventory: {count(extra, 'output')}."
        left_out.append(Notice("not_in_inventory", message))
        paired = paired.within(scope)
    domains = _domains(paired, len(named) == 2)

    evidence = GateEvidence(
        study,
        scope,
        baseline=named[0] if len(named) == 2 else None,
        candidate=named[-1] if named else None,
        as_planned=terms.get("planned", {}).get("labels") in _counts_of_labels(study, scope),
        exact_grader=terms.get("exact_grader", False),
    )
    missing: list[list[OutputId]] = [[] for _ in domains]
    if named or expected.inventory:
        missing = expected.missing(domains, ~np.isnan(evidence.graded))
    all_missing = [case for cases in missing for case in cases]
    counts = _counts(domains, evidence, all_missing if expected.inventory else None)
    unit: Unit = "cluster" if "cluster" in data.items.table else "task"

    rulings, bound = list(_pair_rulings(paired, evidence, written.rules)), None
    if "failure_bound" in written.rules:
        absent = expected.missing(domains, np.ones(len(scope), bool))[-1]
        failures = FailureRate(evidence, domains[-1], {case.task for case in absent})
        bound = failures.bound()
        rulings.append(failures.ruling(bound, written.rules["failure_bound"], unit))
    if "judge" in written.rules:
        rulings += _judge_rulings(evidence, written)
    rulings += filter(None, [expected.ruling(all_missing), *evidence.rulings(written.rules)])
    if any(len(data.verdicts.fingerprints[judge]) > 1 for judge in study.judges):
        rulings.append(Ruling("same_judge", "undecided", "The judge changed between verdicts."))
    if "planned" in terms:
        sizes = [domain.subset.n_tasks for domain in domains]
        rulings.append(rules.planned_rule(counts, sizes, terms["planned"], evidence.as_planned))

    inputs: dict[str, object] = {"policy": written.source, "verdicts": verdicts, "labels": labels}
    inputs |= {"earlier": earlier, "outputs": outputs, "inventory": written.inventory_path}
    provenance = provenance_of(terms, inputs)
    return Gate(
        provenance=provenance,
        decision=_overall(rulings),
        event=terms.get("event", EVENT if named else JUDGES_EVENT),
        unit=unit,
        baseline=data.agents[named[0]] if len(named) == 2 else None,
        candidate=data.agents[named[-1]] if named else None,
        confidence=study.confidence,
        rules=tuple(rulings),
        counts=counts,
        bound=bound,
        assumptions=tuple(_assumptions(evidence, counts, unit, terms)),
        left_out=(*left_out, *evidence.notices),
        hashes=provenance.inputs,
        fingerprints={data.judges[j]: data.verdicts.fingerprints[j] for j in study.judges},
    )


def _domains(paired: PairedGap, compared: bool) -> list[Domain]:
    """The items of each agent in the policy. The candidate's come last."""
    study = paired.study
    if compared and not paired.agents.n_shared:
        raise InputError(
            f"{paired.agents.baseline} and {paired.agents.candidate} have no expected task in "
            "common. Spell the ids alike for both, and in any inventory."
        )
    domains = paired.agents.domains if compared else map(paired.judge_view.domain, study.agents)
    found = list(domains)
    if not all(len(domain.items) for domain in found):
        raise InputError("No task of the inventory has a verdict. Spell the ids alike in both.")
    return found


def _counts_of_labels(study: Study, scope: Bools) -> set[int]:
    """What a plan may mean: outputs, or rows that were answered; with critical ones or not."""
    labels, certain = study.data.labels.annotator_votes, study.sampling.certainty_items
    skips = [each for each in labels.unused if each.reason == "skipped"]
    item = np.concatenate([labels.item, *(each.item for each in skips)])
    places = [(labels.table, labels.row), *((each.table, each.rows) for each in skips)]
    place = pd.Index(np.concatenate([table.frame.index[rows] for table, rows in places]))
    counts = set()
    for counted in (scope, scope if certain is None else scope & ~certain):
        counts.add(int((study.data.labelled & counted).sum()))
        counts.add(place[(item >= 0) & counted[item]].nunique())
    return counts


def _pair_rulings(
    paired: PairedGap, evidence: GateEvidence, wanted: Mapping[str, Any]
) -> Iterator[Ruling]:
    def on_labels(rule: Callable[[PairedGap, GateEvidence, Any], Ruling], terms: Any) -> Ruling:
        ruling, study = rule(paired, evidence, terms), worst_for_the_candidate(evidence)
        if not study:
            return ruling
        worst = PairedGap.from_study(study, paired.pair).within(evidence.scope)
        return also_at_worst(ruling, rule(worst, evidence, terms), evidence)

    if "gap" in wanted:
        yield on_labels(rules.gap_rule, wanted["gap"])
    if "critical_tasks" in wanted:
        yield rules.critical_rule(paired, evidence, wanted["critical_tasks"])
    for column, rule in wanted.get("guardrails", {}).items():
        yield guardrail_rule(paired, evidence, column, rule)
    if "segments" in wanted:
        yield on_labels(rules.segment_rule, wanted["segments"])


def _judge_rulings(evidence: GateEvidence, policy: GatePolicy) -> Iterator[Ruling]:
    study = replace(evidence.study, restricted_to=evidence.scope).in_split(
        policy.terms.get("split")
    )
    for judge in study.judges:
        rulings = list(judge_rulings(study, judge, policy.rules["judge"]))
        if worst := worst_for_the_judge(evidence, study, judge):
            at_worst = judge_rulings(worst, judge, policy.rules["judge"])
            rulings = [
                also_at_worst(*both, evidence) for both in zip(rulings, at_worst, strict=True)
            ]
        yield from rulings


def _counts(
    domains: list[Domain], evidence: GateEvidence, missing: list[OutputId] | None
) -> GateCounts:
    items = domains[0].data.items
    tasks = np.any([domain.subset.has_task for domain in domains], axis=0)
    every = np.unique(np.concatenate([domain.items for domain in domains]))
    runs = np.unique(
        [np.bincount(domain.subset.task, minlength=len(tasks))[tasks] for domain in domains]
    )
    return GateCounts(
        tasks=int(tasks.sum()),
        units=len(np.unique(items.cluster[every])),
        runs=tuple(runs.tolist()),
        outputs=len(every),
        labels=int(domains[0].data.labelled[every].sum()),
        unscored=int(np.isnan(evidence.score[every]).sum()),
        unresolved=int(np.isnan(evidence.graded[every]).sum()) if missing is None else len(missing),
    )


def _overall(rulings: list[Ruling]) -> Decision:
    if any(r.rule == "planned" and r.decision != "pass" for r in rulings):
        return "undecided"
    decisions = {ruling.decision for ruling in rulings}
    return decide(decisions == {"pass"}, "fail" in decisions)


def _assumptions(
    evidence: GateEvidence, counts: GateCounts, unit: str, terms: Mapping[str, Any]
) -> Iterator[str]:
    study = evidence.study
    yield f"Each {unit} is an independent draw from the cases that will be met in use."
    if counts.labels:
        yield f"The labels are right, and were drawn as '{study.sampling.method}' says."
    has_texts = any(column in study.data.items.table for column in ("output", "text_hash"))
    if has_texts and counts.labels and {"gap", "segments"} & terms["rules"].keys():
        yield "Where the verdicts' file gives both agents one text, their outputs are the same."
    if evidence.is_exact:
        yield "The grader is a program that does not err, as the policy says."
    if "planned" not in terms:
        yield "The size of the data was fixed beforehand. The policy does not say so."
