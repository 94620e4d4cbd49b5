"""How a gate applies its rules, so that missing evidence never counts in favour of a release.

A rule's author writes the plain test, and `apply_rule` adds the safeguards: the rule passes only
if it also holds in the worst case, and never on a judge's word alone. `integrity_rulings` adds the
checks that hold for every policy, such as that no expected case is absent.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from judgecal.analysis.gate.evidence import GateEvidence
from judgecal.data.dataset import Dataset
from judgecal.data.items import row_ids
from judgecal.data.labels import UnusedLabels
from judgecal.ingest.project_schema import NAME
from judgecal.messages import Message, count, join, listing
from judgecal.results.gate import Decision, GateCounts, OutputId, RuleDecision, decide
from judgecal.sampling.deleted_rows import deleted_rows
from judgecal.stats.arrays import Bools

JsonSchema = Mapping[str, Any]
NAMES: JsonSchema = {"type": "array", "minItems": 1, "items": NAME}

EXACT_GRADER_HINT = Message(
    "If the grader is a program that makes no errors, set exact_grader: true."
)
DISPUTE_HINT = Message("Settle each with a final label, in a review, or with a further annotator.")


def is_ordered(data: Dataset) -> bool:
    """Whether the labels run from bad to good, as categories do not."""
    return not data.labels.outcome.no_mean_reason


@dataclass(frozen=True, kw_only=True)
class GateRule:
    """One kind of rule that a policy can state. The defaults are the cautious choices.

    Attributes:
        key: The rule's key under `rules` in a policy.
        check: Tests the evidence against that key's value, and returns a ruling or several.
        subject: What the rule is about. A `comparison` needs a baseline and a candidate, and a
            `candidate` needs only that. A rule on the `judge` is applied to each judge in turn.
        schema: The JSON Schema of the key's value.
        example: A valid value. The schema shows it, and the tests of missing evidence use it.
        accepts: Whether the rule can be applied to a data set's kind of verdicts and labels.
        needs_labels: Whether it is about quality, and so needs people's labels or an exact grader.
        bounds_unscored: Whether its own confidence limits let unscored outputs go either way. If
            not, the worst case gives them the worst verdict.
        tasks_to_label: The tasks that the key's value asks to have labelled, whatever the sample.
        assumptions: What the release record should say that the rule assumes.
    """

    key: str
    check: Callable[[GateEvidence, Any], RuleDecision | Iterable[RuleDecision]]
    subject: Literal["comparison", "candidate", "judge"]
    schema: JsonSchema
    example: Any
    accepts: Callable[[Dataset], bool] = is_ordered
    needs_labels: bool = True
    bounds_unscored: bool = False
    tasks_to_label: Callable[[Any], Iterable[str]] = lambda value: ()
    assumptions: Callable[[GateEvidence], Iterable[str]] = lambda evidence: ()


def apply_rule(rule: GateRule, value: Any, evidence: GateEvidence) -> Iterator[RuleDecision]:
    """A rule's rulings on the observed evidence, with each pass confirmed in the worst case.

    A pass that missing evidence could overturn becomes undecided. The worst case never turns a
    ruling into a fail, since it shows only what might be true.
    """
    for observed in evidence.for_each_judge() if rule.subject == "judge" else [evidence]:
        rulings = _check(rule, value, observed)
        if not any(ruling.decision == "pass" for ruling in rulings):
            yield from rulings
        elif rule.needs_labels and not _has_reliable_grades(observed):
            reason = Message("No label from a person confirms it. Label a random sample.")
            yield from (_withhold_pass(ruling, reason) for ruling in rulings)
        else:
            yield from _confirm_in_worst_case(rule, value, observed, rulings)


def _check(rule: GateRule, value: Any, evidence: GateEvidence) -> list[RuleDecision]:
    result = rule.check(evidence, value)
    rulings = [result] if isinstance(result, RuleDecision) else list(result)
    return rulings or [RuleDecision(rule.key, "undecided", Message("There was nothing to check."))]


def _has_reliable_grades(evidence: GateEvidence) -> bool:
    has_labels = not np.isnan(evidence.label[evidence.in_scope]).all()
    if evidence.judge is not None:
        return has_labels and evidence.study.data.labels.source != "model"
    return has_labels or evidence.is_exact  # A model's labels get a ruling of their own.


def _confirm_in_worst_case(
    rule: GateRule, value: Any, observed: GateEvidence, rulings: list[RuleDecision]
) -> list[RuleDecision]:
    worst_case = observed.worst_case(fill_unscored=not rule.bounds_unscored)
    if worst_case is observed:
        return rulings
    at_worst = _check(rule, value, worst_case)
    confirmed = {ruling.rule for ruling in at_worst if ruling.decision == "pass"}
    confirmed -= {ruling.rule for ruling in at_worst if ruling.decision != "pass"}

    reason = _worst_case_advice(observed)
    return [
        each
        if each.rule in confirmed or each.decision != "pass"
        else replace(_withhold_pass(each, reason), lacks_evidence=True)
        for each in rulings
    ]


def _worst_case_advice(evidence: GateEvidence) -> Message:
    if evidence.judge is None and evidence.disputed.any():
        return Message(
            "It does not hold if disputed or missing grades count at their worst. Annotators are "
            "evenly split on {labels}. {hint}",
            labels=count(int(evidence.disputed.sum()), "label"),
            hint=DISPUTE_HINT,
        )
    has_blanks = any(unused.reason == "blank" for unused in evidence.due.unused)
    return Message(
        "It does not hold if missing verdicts and labels count at their worst. Supply them, with "
        "all labels in one file{or_plan}.",
        or_plan=", or plan the number of labels" if has_blanks else "",
    )


def _withhold_pass(ruling: RuleDecision, reason: Message) -> RuleDecision:
    if ruling.decision != "pass":
        return ruling
    return replace(ruling, decision="undecided", detail=join(" ", [ruling.detail, reason]))


def missing_cases(evidence: GateEvidence) -> list[OutputId]:
    """The expected cases that are absent or, under an inventory, have no grade."""
    if evidence.expected.inventory:
        has_grade = ~np.isnan(evidence.label_or_verdict)
        by_agent = evidence.expected.missing(evidence.domains, has_grade)
    elif evidence.candidate is not None:
        by_agent = evidence.absent
    else:  # A judge can be checked on agents that ran different tasks.
        by_agent = []
    return [case for cases in by_agent for case in cases]


def integrity_rulings(
    evidence: GateEvidence,
    rules: Sequence[GateRule],
    missing: Sequence[OutputId],
    counts: GateCounts,
) -> list[RuleDecision]:
    """The checks on the evidence as a whole. They can hold a release back, but never fail it."""
    rulings = [
        _check_inventory(evidence, missing),
        _check_label_source(evidence, rules),
        _check_draw(evidence, rules),
        _check_deleted_rows(evidence),
        _check_unmatched_labels(evidence, rules),
        _check_same_judge(evidence),
        _check_planned_size(evidence, counts),
    ]
    return [ruling for ruling in rulings if ruling is not None]


def _check_inventory(evidence: GateEvidence, missing: Sequence[OutputId]) -> RuleDecision | None:
    inventory = evidence.expected.inventory
    if not missing:
        if not inventory:
            return None
        detail = Message("All {cases} have an outcome.", cases=count(len(inventory), "case"))
        return RuleDecision("inventory", "pass", detail)
    if inventory:
        detail = Message(
            "Missing, short of runs or unscored: {cases}. Grade or label them.",
            cases=listing(missing),
        )
    else:
        detail = Message(
            "Missing, or short of runs that the file has elsewhere: {cases}. Run them, or list "
            "the tasks and runs that count in an inventory.",
            cases=listing(missing),
        )
    return RuleDecision("inventory", "undecided", detail)


def _check_label_source(evidence: GateEvidence, rules: Sequence[GateRule]) -> RuleDecision | None:
    needs_labels = any(rule.needs_labels and rule.subject != "judge" for rule in rules)
    if needs_labels and evidence.study.data.labels.source == "model" and not evidence.is_exact:
        detail = Message("A model made the labels. Have people give them.")
        return RuleDecision("labels", "undecided", detail)
    return None


def _check_draw(evidence: GateEvidence, rules: Sequence[GateRule]) -> RuleDecision | None:
    """No gate that rests on labels passes while it is unclear how they were drawn."""
    needs_labels = any(
        rule.subject == "judge" or (rule.needs_labels and not evidence.is_exact) for rule in rules
    )
    if evidence.study.sampling.is_clear or not needs_labels:
        return None
    detail = Message(
        "It is unclear how the labels were drawn. Label a random sample, or say how they were "
        "drawn with the policy's key labels_drawn: random, by-verdict or by-label."
    )
    return RuleDecision("labels", "undecided", detail)


def _check_deleted_rows(evidence: GateEvidence) -> RuleDecision | None:
    """No gate passes on a sheet that has lost rows, unless it has as many labels as planned."""
    deleted = None if evidence.due.as_planned else deleted_rows(evidence.study.data)
    return RuleDecision("labels", "undecided", deleted.message) if deleted else None


def _check_unmatched_labels(
    evidence: GateEvidence, rules: Sequence[GateRule]
) -> RuleDecision | None:
    """No gate passes while a label that could count against it matches no verdict."""
    checks_judge = any(rule.subject == "judge" for rule in rules)
    adverse = []
    for unused in evidence.study.data.labels.unused:
        is_unmatched = unused.item < 0
        adverse += unused.select(is_unmatched & _could_be_adverse(unused, evidence, checks_judge))
    if not adverse:
        return None
    detail = Message(
        "{unmatched} They could count against it. Use the same ids as the verdicts, grade those "
        "outputs, or remove the rows.",
        unmatched=join(" ", (unused.notice().message for unused in adverse)),
    )
    return RuleDecision("labels", "undecided", detail)


def _could_be_adverse(unused: UnusedLabels, evidence: GateEvidence, checks_judge: bool) -> Bools:
    """Which rows may be about the policy's agents, and are not the best label for the candidate."""
    if unused.reason == "criterion" or (unused.reason == "blank" and evidence.due.as_planned):
        return np.zeros(len(unused.rows), bool)
    data = evidence.study.data
    sides = [side.codes_in(data.agents)[unused.rows] for side in row_ids(unused.table).agents]
    # An unknown agent may be a typo for one of the policy's.
    relevant: Bools = np.all(
        [(agent < 0) | np.isin(agent, evidence.study.agents) for agent in sides], axis=0
    )
    if checks_judge or data.items.pairwise:
        return relevant
    [agent] = sides
    is_candidate = (agent == evidence.candidate) | (evidence.baseline is None)
    candidate_passes: Bools = is_candidate & (unused.value == 1)
    baseline_fails: Bools = (agent == evidence.baseline) & (unused.value == 0)
    return relevant & ~candidate_passes & ~baseline_fails


def _check_same_judge(evidence: GateEvidence) -> RuleDecision | None:
    study = evidence.study
    if any(len(study.data.verdicts.fingerprints[judge]) > 1 for judge in study.judges):
        return RuleDecision(
            "same_judge", "undecided", Message("The judge changed between verdicts.")
        )
    return None


def _check_planned_size(evidence: GateEvidence, counts: GateCounts) -> RuleDecision | None:
    """The data are as large as planned. Adding more until a gate passes is optional stopping."""
    planned = evidence.settings.get("planned")
    if not planned:
        return None
    observed = {
        "tasks": sorted({domain.n_tasks for domain in evidence.domains}),
        "runs": list(counts.runs),
        "labels": [planned["labels"] if evidence.due.as_planned else counts.labels],
    }
    deviations = [
        f"{join(' or ', observed[name])} {name}, where {number} were planned"
        for name, number in planned.items()
        if observed[name] != [number]
    ]
    if deviations:
        detail = Message("There are {sizes}. Keep to the plan.", sizes=join("; ", deviations))
        return RuleDecision("planned", "undecided", detail)
    sizes = listing(f"{number:,} {name}" for name, number in planned.items())
    return RuleDecision("planned", "pass", Message("As planned: {sizes}.", sizes=sizes))


def overall_decision(rulings: Sequence[RuleDecision]) -> Decision:
    """Fail if any ruling fails, and pass if all pass. Data of an unplanned size decide nothing."""
    if any(ruling.rule == "planned" and ruling.decision != "pass" for ruling in rulings):
        return "undecided"
    decisions = {ruling.decision for ruling in rulings}
    return decide(passed=decisions == {"pass"}, failed="fail" in decisions)
