"""The registry of gate rules, and the rules that compare a candidate with a baseline.

To add a rule, write a function from a `GateEvidence` and the rule's value in the policy to a
`RuleDecision`, and put its `GateRule` in `RULES` at the end of this module. The policy's schema,
the worst case, the release record and the tests of missing evidence all follow from that record.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from judgecal.analysis.audit.slices import segment_masks
from judgecal.analysis.compare.compare import compare_column
from judgecal.analysis.compare.paired_gap import WIDENED_FOR_MARGIN, PairedGap
from judgecal.analysis.gate.engine import (
    DISPUTE_HINT,
    EXACT_GRADER_HINT,
    NAMES,
    GateRule,
    is_ordered,
)
from judgecal.analysis.gate.evidence import GateEvidence
from judgecal.analysis.gate.failure_bound import FAILURE_BOUND
from judgecal.analysis.gate.judge_limits import JUDGE
from judgecal.analysis.gate.pass_rate import PASS_RATE
from judgecal.analysis.gate.sample_size import (
    final_confidence,
    with_sample_size_advice,
    with_too_few_tasks,
)
from judgecal.checks import parse_amount
from judgecal.data.outcomes.base import EQUALITY_TOLERANCE
from judgecal.estimation.task_differences import difference_interval
from judgecal.ingest.project_schema import AMOUNT, NAME, object_schema
from judgecal.messages import InputError, Message, count, join, listing
from judgecal.results.gate import OutputId, RuleDecision, decide
from judgecal.stats.arrays import Bools, Floats
from judgecal.stats.intervals import Estimate, bonferroni_level

# The gap, overall and in each segment.


def check_gap(evidence: GateEvidence, limits: Mapping[str, Any]) -> RuleDecision:
    """Test non-inferiority: the gap's interval lies above minus the margin (Blackwelder, 1982)."""
    outcome = evidence.gap.outcome
    margin = parse_amount(limits["margin"], "The gap's margin", outcome.span)
    gap = evidence.gap.estimate(evidence.study.confidence, for_margin=True)
    if reason := _why_gap_is_unreliable(evidence):
        return _with_gap_size_advice(
            RuleDecision("gap", "undecided", reason, gap), evidence, margin, evidence.gap
        )
    limit = _lowest_gap(evidence, margin)
    decision = decide(passed=gap.above(limit), failed=gap.below(limit))

    units = outcome.style.gap_units
    detail = Message(
        "The gap is {gap}, and must be shown above {limit}.{note}",
        gap=units.phrase(gap),
        limit=units.value(-margin),
        note=f" {WIDENED_FOR_MARGIN}" if evidence.gap.is_wider_for_margin else "",
    )
    return _with_gap_size_advice(
        RuleDecision("gap", decision, detail, gap), evidence, margin, evidence.gap
    )


def _with_gap_size_advice(
    ruling: RuleDecision, evidence: GateEvidence, margin: float, gap: PairedGap
) -> RuleDecision:
    """`with_sample_size_advice` for a gap. Labels are taken to vary by task as verdicts do."""
    if ruling.decision != "undecided":
        return ruling
    judged = difference_interval(gap.differences(), gap.study.design, final_confidence(evidence))
    if judged is None or judged.value is None:
        return ruling
    span, centre = gap.outcome.span, judged.value * gap.outcome.span
    return with_sample_size_advice(
        ruling,
        evidence,
        limit=-margin,
        judged=centre,
        if_all_labelled=lambda value: judged.scaled(span, value - centre),
        units=gap.outcome.style.gap_units,
    )


def check_segments(evidence: GateEvidence, limits: Mapping[str, Any]) -> RuleDecision:
    """Test non-inferiority in every segment.

    A pass needs every segment to pass, so it takes no correction for their number (an
    intersection-union test). One segment is enough to fail, so a fail takes Bonferroni's.
    """
    study, outcome = evidence.study, evidence.gap.outcome
    margin = parse_amount(limits["margin"], "The segments' margin", outcome.span)
    masks = segment_masks(study.covariates, limits["by"], study.in_scope)
    if reason := _why_gap_is_unreliable(evidence):
        return _with_segment_size_advice(
            RuleDecision("segments", "undecided", reason), evidence, margin, masks
        )

    simultaneous = bonferroni_level(study.confidence, len(masks))
    limit = _lowest_gap(evidence, margin)
    worse, unproven = [], []
    for name, mask in masks.items():
        gap = evidence.gap.within(mask)
        if gap.estimate(simultaneous).below(limit):
            worse.append(name)
        if not gap.estimate(study.confidence, for_margin=True).above(limit):
            unproven.append(name)
    decision = decide(passed=not unproven, failed=bool(worse))

    size = outcome.style.gap_units.magnitude(margin)
    if worse:
        detail = Message(
            "Shown to lose more than {size}: {names}.", size=size, names=listing(worse)
        )
    elif unproven:
        detail = Message(
            "Could lose more than {size}: {names}.", size=size, names=listing(unproven)
        )
    else:
        detail = Message("All {n} are shown to lose less than {size}.", n=len(masks), size=size)
    undecided = {name: masks[name] for name in unproven if not worse}
    return _with_segment_size_advice(
        RuleDecision("segments", decision, detail), evidence, margin, undecided
    )


def _with_segment_size_advice(
    ruling: RuleDecision, evidence: GateEvidence, margin: float, masks: Mapping[str, Bools]
) -> RuleDecision:
    """The ruling, naming those of these segments that have too few tasks to be decided."""
    small = []
    for name, mask in masks.items():
        gap = evidence.gap.within(mask)
        alone = replace(ruling, estimate=gap.estimate(evidence.study.confidence, for_margin=True))
        if _with_gap_size_advice(alone, evidence, margin, gap).too_few_tasks:
            small.append(name)
    if not small:
        return ruling
    advice = Message(
        "Labels are unlikely to decide {names}: add {unit}s there.",
        names=listing(small),
        unit=evidence.unit,
    )
    return with_too_few_tasks(ruling, advice)


def _lowest_gap(evidence: GateEvidence, margin: float) -> float:
    """Minus the margin. In a finite population a gap can be known to be just that, and passes."""
    return -margin - (EQUALITY_TOLERANCE if evidence.study.finite_population else 0)


def _why_gap_is_unreliable(evidence: GateEvidence) -> Message | None:
    """A gap decides nothing unless labels correct it or the grader is exact."""
    if evidence.gap.corrected_view or evidence.is_exact:
        return None
    if evidence.claims_exact:
        return Message(
            "The grader is not exact: it differs from {labels}. Label both agents.",
            labels=count(evidence.n_contradicted, "label"),
        )
    return Message(
        "No labels correct the gap. Add labels for both agents. {hint}", hint=EXACT_GRADER_HINT
    )


def _gap_assumptions(evidence: GateEvidence) -> Iterator[str]:
    data = evidence.study.data
    has_texts = "output" in data.items.table or "text_hash" in data.items.table
    if has_texts and any(domain.n_labelled for domain in evidence.domains):
        yield "Where the verdicts' file gives both agents one text, their outputs are the same."


# Critical tasks.


def check_critical_tasks(evidence: GateEvidence, tasks: Sequence[str]) -> RuleDecision:
    """Check that, in the runs at hand, the candidate does no worse on any of the named tasks.

    It is no statistical test, so a flaky task can fail it by chance.
    """
    at_best = _task_gaps(evidence, tasks, unknown_as=1)
    if regressed := [task for task in tasks if at_best[task] < -EQUALITY_TOLERANCE]:
        detail = Message(
            "In these runs it does worse than the baseline on {tasks}.",
            tasks=listing(regressed, 20),
        )
        return RuleDecision("critical_tasks", "fail", detail)

    at_worst = _task_gaps(evidence, tasks, unknown_as=0)
    absent = [task for task in tasks if np.isnan(at_worst[task])]
    to_label = _ungraded_outputs(
        evidence, [task for task in tasks if at_worst[task] < -EQUALITY_TOLERANCE]
    )
    if absent or to_label:
        detail = _critical_tasks_advice(evidence, absent, to_label)
        return RuleDecision("critical_tasks", "undecided", detail, to_label=to_label)
    return RuleDecision("critical_tasks", "pass", Message("None of {n} newly fails.", n=len(tasks)))


def _settled_grades(evidence: GateEvidence) -> Floats:
    """On a single task, an even split shows neither a pass nor a fail."""
    return np.where(evidence.disputed, np.nan, evidence.grade)


def _task_gaps(evidence: GateEvidence, tasks: Sequence[str], unknown_as: float) -> dict[str, float]:
    """Candidate minus baseline on each task, or NaN if either lacks the task.

    The candidate's unknown grades count as `unknown_as`, and the baseline's as the opposite.
    """
    *baseline, candidate = evidence.domains
    settled = _settled_grades(evidence)
    grades = np.nan_to_num(candidate.own_values(settled), nan=unknown_as)
    gaps = candidate.scores_by_task(grades)
    if baseline:
        grades = np.nan_to_num(baseline[0].own_values(settled), nan=1 - unknown_as)
        gaps = gaps - baseline[0].scores_by_task(grades)
    else:  # Pairwise verdicts: the candidate's share of the wins, against an even split.
        gaps = gaps - 0.5
    code = {name: i for i, name in enumerate(evidence.study.data.items.task.names)}
    return {task: float(gaps[code[task]]) if task in code else np.nan for task in tasks}


def _ungraded_outputs(evidence: GateEvidence, tasks: list[str]) -> tuple[OutputId, ...]:
    """The outputs on these tasks that have no reliable grade, with the candidate's first."""
    if not tasks:
        return ()
    items = evidence.study.data.items
    needs_label = (items.task.codes_in(sorted(tasks)) >= 0) & np.isnan(_settled_grades(evidence))
    outputs = (
        OutputId(items.task[item], domain.name, items.run[item])
        for domain in reversed(evidence.domains)
        for item in domain.items[needs_label[domain.items]]
    )
    return tuple(dict.fromkeys(outputs))


def _critical_tasks_advice(
    evidence: GateEvidence, absent: list[str], to_label: Sequence[OutputId]
) -> Message:
    sentences: list[str] = []
    if absent:
        sentences.append(Message("Missing: {tasks}.", tasks=listing(absent, 20)))
    if to_label:
        sentences.append(Message("Label these outputs: {outputs}.", outputs=listing(to_label, 40)))
        if len(evidence.domains) == 2:
            sentences.append(
                "If all of the candidate's outputs on a task get the top label, the baseline's "
                "need none."
            )
        if evidence.disputed.any():
            sentences += ["An even split between annotators counts as no label.", DISPUTE_HINT]
        if evidence.could_be_exact:
            sentences.append(EXACT_GRADER_HINT)
    return join(" ", sentences)


# Guardrails on numeric columns.


def check_guardrails(
    evidence: GateEvidence, guardrails: Mapping[str, Mapping[str, Any]]
) -> list[RuleDecision]:
    """Check that each numeric column, such as cost, gets worse by no more than its margin."""
    return [_check_guardrail(evidence, column, limits) for column, limits in guardrails.items()]


def _check_guardrail(
    evidence: GateEvidence, column: str, limits: Mapping[str, Any]
) -> RuleDecision:
    """A t interval is enough to fail. A pass also allows for rare values as large as `max`.

    Without a `max`, no number of cheap runs rules out a rare, very large value.
    `PairedDifferences.upper_limit` has the formula.
    """
    name, comparison = f"guardrail {column}", compare_column(evidence.gap, column)
    change = comparison.difference
    baseline_mean = abs(comparison.baseline or 0)  # A margin of 10% is a share of this.
    margin = parse_amount(limits["margin"], f"The margin of {column}", baseline_mean, np.inf)
    if change.value is None:
        detail = Message("No task has a {column} for both agents.", column=column)
        return RuleDecision(name, "undecided", detail, change)

    sign = 1 if limits["worse"] == "higher" else -1
    summary = _describe_change(change, limits["worse"], margin)
    if change.scaled(sign).above(margin):
        return RuleDecision(name, "fail", summary, change)

    compared = np.concatenate([domain.items for domain in evidence.gap.agents.compared])
    recorded = evidence.recorded_column(column)[compared]
    low, high = _value_range(recorded, limits, column)
    at_worst = evidence.column(column, worse=limits["worse"])
    n_unknown = int(np.isinf(at_worst[compared]).sum())
    if high is None and evidence.study.finite_population and not n_unknown:
        high = float(recorded.max())  # No run is unseen.
    if high is None:
        advice = _ask_for_max(column, limits, largest=float(np.nanmax(recorded)))
        return RuleDecision(name, "undecided", join(" ", [summary, advice]), change)
    if n_outside := int(((recorded < low) | (recorded > high)).sum()):
        advice = _describe_outliers(column, n_outside, low, high)
        return RuleDecision(name, "undecided", join(" ", [summary, advice]), change)

    _, harms = evidence.gap.column_differences(sign * np.clip(at_worst, low, high))
    assert harms is not None  # The change has a value, so the agents share a task.
    harm = harms.upper_limit(high - low, evidence.study.confidence)

    worst_case = _describe_worst_change(sign * harm, low, high, n_unknown, margin, harm > margin)
    return RuleDecision(
        name, decide(passed=harm <= margin), join(" ", [summary, worst_case]), change
    )


def _value_range(
    values: Floats, limits: Mapping[str, Any], column: str
) -> tuple[float, float | None]:
    """The least and the most that one run can have. A column of 0 and 1 needs no `max`."""
    low, high = limits.get("min", 0), limits.get("max")
    known = values[~np.isnan(values)]
    best = 0 if limits["worse"] == "higher" else 1
    if high is None and np.isin(known, (0, 1)).all() and (known == best).any():
        high = 1
    if high is not None and not low < high < np.inf:
        raise InputError(
            "The max of {column} is {high}, and must be a number above {low}.",
            column=column,
            high=high,
            low=low,
        )
    return low, high


def _describe_change(change: Estimate, worse: str, margin: float) -> Message:
    return Message(
        "It changes by {value:+.4g}{interval}, and may get {worse} by {margin:.4g}.",
        value=change.value,
        interval="" if change.low is None else f" ({change.low:+.4g} to {change.high:+.4g})",
        worse=worse,
        margin=margin,
    )


def _ask_for_max(column: str, limits: Mapping[str, Any], largest: float) -> Message:
    return Message(
        "A rare runaway would not show in these runs. Add max, the most {column} that one run can "
        "have, as in {column}: {{worse: {worse}, margin: {margin}, max: {suggestion:.2g}}}, and "
        "enforce it on every run.",
        column=column,
        worse=limits["worse"],
        margin=limits["margin"],
        suggestion=2 * largest,
    )


def _describe_outliers(column: str, n_outside: int, low: float, high: float) -> Message:
    return Message(
        "The {column} of {runs} lies outside min and max ({low:g} to {high:g}), so they are not "
        "real limits.",
        column=column,
        runs=count(n_outside, "run"),
        low=low,
        high=high,
    )


def _describe_worst_change(
    change: float, low: float, high: float, n_unknown: int, margin: float, exceeds_margin: bool
) -> Message:
    sentences = []
    if n_unknown:
        sentences.append(f"Empty or unscored, and so at their worst: {count(n_unknown, 'run')}.")
        if exceeds_margin:
            sentences.append("Fill them in, and grade or label them.")
    sentences.append(f"With values from {low:g} to {high:g}, the change is at worst {change:+.4g}.")
    if exceeds_margin and not margin:
        sentences.append("Give the margin as a plain number above zero.")
    return join(" ", sentences)


# The registry.

GAP = GateRule(
    key="gap",
    check=check_gap,
    subject="comparison",
    schema=object_schema(
        {"margin": AMOUNT}, required=["margin"], description="Write it as gap: {margin: 2%}."
    ),
    example={"margin": "15%"},
    bounds_unscored=True,
    assumptions=_gap_assumptions,
)

CRITICAL_TASKS = GateRule(
    key="critical_tasks",
    check=check_critical_tasks,
    subject="comparison",
    schema=NAMES,
    example=["t0", "t1", "t2"],
    accepts=lambda data: is_ordered(data) and data.same_outcome,
    tasks_to_label=lambda tasks: tasks,
)

_PLAIN_NUMBER = {"type": "number", "description": "Write a plain number, in the column's unit."}
GUARDRAILS = GateRule(
    key="guardrails",
    check=check_guardrails,
    subject="comparison",
    schema={
        "type": "object",
        "minProperties": 1,
        "propertyNames": NAME,
        "additionalProperties": object_schema(
            {
                "worse": {"enum": ["higher", "lower"]},
                "margin": AMOUNT,
                "max": _PLAIN_NUMBER,
                "min": _PLAIN_NUMBER,
            },
            required=["worse", "margin"],
            description="Write it as cost: {worse: higher, margin: 10%, max: 5}.",
        ),
    },
    example={"cost": {"worse": "higher", "margin": "30%", "max": 5}},
    accepts=lambda data: True,
    needs_labels=False,
)

SEGMENTS = GateRule(
    key="segments",
    check=check_segments,
    subject="comparison",
    schema=object_schema(
        {"by": NAME, "margin": AMOUNT},
        required=["by", "margin"],
        description="Write it as segments: {by: COLUMN, margin: 10%}.",
    ),
    example={"by": "topic", "margin": "30%"},
    bounds_unscored=True,
    assumptions=_gap_assumptions,
)

RULES = [GAP, PASS_RATE, CRITICAL_TASKS, GUARDRAILS, SEGMENTS, FAILURE_BOUND, JUDGE]
"""Every rule that a policy can state, in the order of the release record."""
