"""A policy's rules. Each passes only if the data show that it holds."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from judgecal.analysis.audit.slices import segment_masks
from judgecal.analysis.compare.compare import compare_column
from judgecal.analysis.compare.paired_gap import PairedGap
from judgecal.analysis.gate.evidence import EXACT_GRADER_HINT, GateEvidence
from judgecal.checks import amount
from judgecal.data.covariates import numeric_column
from judgecal.messages import InputError, count, listing
from judgecal.results.gate import GateCounts, OutputId, Ruling, decide
from judgecal.stats.arrays import Floats, mean_by
from judgecal.stats.intervals import bonferroni_level

# merged from analysis.gating.rules: A policy's rules. Each passes only if the data show that it holds.

UNCHECKED = (
    "No labels correct the gap. Add labels for both agents, or, if the grader is a program that "
    "does not err, set exact_grader: true."
)


def _unchecked(paired: PairedGap, evidence: GateEvidence) -> str | None:
    """Why the gap cannot decide, if it cannot."""
    if paired.corrected_view or evidence.is_exact:
        return None
    if evidence.exact_grader:
        differ = count(evidence.n_contradicted, "label")
        return f"The grader is not exact: it differs from {differ}. Label both agents."
    return UNCHECKED


def gap_rule(paired: PairedGap, evidence: GateEvidence, rule: Mapping[str, Any]) -> Ruling:
    """The gap is not worse than a margin."""
    study, units = paired.study, paired.outcome.style.gap_units
    margin = amount(rule["margin"], "The gap's margin", paired.outcome.span)
    gap = paired.estimate(study.confidence, rare=True)
    if why := _unchecked(paired, evidence):
        return Ruling("gap", "undecided", why, gap)
    detail = f"The gap is {units.phrase(gap)}, and must be shown above {units.value(-margin)}."
    return Ruling("gap", decide(gap.above(-margin), gap.below(-margin)), detail, gap)


def segment_rule(paired: PairedGap, evidence: GateEvidence, rule: Mapping[str, Any]) -> Ruling:
    """No segment is worse than a margin. A pass needs every one; a fail allows for their number."""
    study = paired.study
    margin = amount(rule["margin"], "The segments' margin", paired.outcome.span)
    parts = {
        name: paired.within(keep)
        for name, keep in segment_masks(study.covariates, rule["by"], study.in_scope).items()
    }
    if why := _unchecked(paired, evidence):
        return Ruling("segments", "undecided", why)
    joint = bonferroni_level(study.confidence, len(parts))
    worse = [n for n, part in parts.items() if part.estimate(joint).below(-margin)]
    open_ = [
        n for n, p in parts.items() if not p.estimate(study.confidence, rare=True).above(-margin)
    ]
    size = paired.outcome.style.gap_units.magnitude(margin)
    detail = f"All {len(parts)} are shown to lose less than {size}."
    if open_:
        detail = (
            f"{'Shown to' if worse else 'Could'} lose more than {size}: {listing(worse or open_)}."
        )
    return Ruling("segments", decide(not open_, bool(worse)), detail)


def critical_rule(paired: PairedGap, evidence: GateEvidence, tasks: Sequence[str]) -> Ruling:
    """Labels, or an exact grader, show that the candidate does no worse on any named task."""
    items, domains = paired.study.data.items, paired.agents.domains
    position = {name: i for i, name in enumerate(items.task.names)}

    def leads(unknown_as: float) -> list[float]:
        fills = (1 - unknown_as, unknown_as)[-len(domains) :]
        means = [
            paired.task_means(domain, np.nan_to_num(evidence.known(domain), nan=fill))
            for domain, fill in zip(domains, fills, strict=True)
        ]
        lead = means[1] - means[0] if len(domains) == 2 else means[0] - 0.5
        return [float(lead[position[task]]) if task in position else np.nan for task in tasks]

    at_worst, at_best = leads(0), leads(1)
    if failing := [task for task, lead in zip(tasks, at_best, strict=True) if lead < -1e-9]:
        detail = f"In these runs it does worse than the baseline on {listing(failing, 20)}."
        return Ruling("critical_tasks", "fail", detail)
    absent = [task for task, lead in zip(tasks, at_worst, strict=True) if np.isnan(lead)]
    open_ = [position[task] for task, lead in zip(tasks, at_worst, strict=True) if lead < -1e-9]
    to_label = tuple(
        OutputId(items.task[item], domain.name, items.run[item])
        for domain in reversed(domains)
        for item in domain.items[
            np.isin(domain.subset.task, open_) & np.isnan(evidence.known(domain))
        ]
    )
    sentences = [f"Missing: {listing(absent, 20)}."] if absent else []
    if to_label:
        sentences.append(f"Label these outputs: {listing(to_label, 40)}.")
        if len(domains) == 2:
            sentences.append(
                "Where the candidate's all get the top label, the baseline's need none."
            )
        if evidence.could_be_exact:
            sentences.append(EXACT_GRADER_HINT)
    detail = " ".join(sentences) or f"None of {len(tasks)} newly fails."
    return Ruling("critical_tasks", decide(not sentences, False), detail, to_label=to_label)


def planned_rule(
    counts: GateCounts, tasks: Sequence[int], planned: Mapping[str, int], labels_fit: bool
) -> Ruling:
    """The data are as large as planned. Adding more until a gate passes rewards luck."""
    labels = planned["labels"] if labels_fit else counts.labels
    found = {"tasks": tuple(sorted(set(tasks))), "runs": counts.runs, "labels": (labels,)}
    off = [
        f"{' or '.join(map(str, found[name]))} {name}, where {number} were planned"
        for name, number in planned.items()
        if found[name] != (number,)
    ]
    if off:
        return Ruling("planned", "undecided", f"There are {'; '.join(off)}. Keep to the plan.")
    return Ruling(
        "planned", "pass", f"As planned: {listing(f'{n:,} {k}' for k, n in planned.items())}."
    )


# merged from analysis.gating.guardrails: A numeric column, such as cost, does not get worse by more than a margin.


def guardrail_rule(
    paired: PairedGap, evidence: GateEvidence, column: str, rule: Mapping[str, Any]
) -> Ruling:
    """A margin of `10%` is of the baseline's mean."""
    metric, name = compare_column(paired, column), f"guardrail {column}"
    items, change = paired.study.data.items, metric.difference
    values = mean_by(items.item_of_row, numeric_column(items.table, metric.column), len(items))
    margin = amount(rule["margin"], f"The margin of {column}", abs(metric.baseline or 0), np.inf)
    sign = 1 if rule["worse"] == "higher" else -1
    if change.value is None:
        return Ruling(name, "undecided", f"No task has a {column} for both agents.", change)
    limits = "" if change.low is None else f" ({change.low:+.4g} to {change.high:+.4g})"
    detail = (
        f"It changes by {change.value:+.4g}{limits}, and may get {rule['worse']} by {margin:.4g}."
    )
    if change.scaled(sign).above(margin):
        return Ruling(name, "fail", detail, change)

    baseline, candidate = (domain.items for domain in paired.agents.compared)
    both = values[np.append(baseline, candidate)]
    low, high = _range(both, rule, column)
    if high is None:
        why = (
            f"A rare runaway would not show in these runs. Add max, the most {column} that one "
            f"run can have, as in {column}: {{worse: {rule['worse']}, margin: {rule['margin']}, "
            f"max: {2 * np.nanmax(values):.2g}}}, and hold runs to it."
        )
        return Ruling(name, "undecided", f"{detail} {why}", change)
    capped, floored = (candidate, baseline) if sign > 0 else (baseline, candidate)
    if n_outside := int(((both > high) | (both < low)).sum()):
        why = f"The {column} of {count(n_outside, 'run')} lies outside min and max ({low:g} to "
        return Ruling(name, "undecided", f"{detail} {why}{high:g}), so they limit nothing.", change)

    # A run that crashed may have cost nothing, and says nothing of one that does its job.
    crashed = np.isnan(evidence.score) & np.isnan(evidence.label)
    unknown = np.isnan(values)
    unknown[candidate] |= crashed[candidate]
    at_worst = values.copy()
    at_worst[capped[unknown[capped]]], at_worst[floored[unknown[floored]]] = high, low
    tasks = paired.column_differences(sign * at_worst)[1]
    assert tasks is not None
    harm = tasks.upper_limit(high - low, paired.study.confidence)
    if n_unknown := int(unknown[baseline].sum() + unknown[candidate].sum()):
        detail += f" Empty or unscored, and so at their worst: {count(n_unknown, 'run')}."
        if harm > margin:
            detail += " Fill them in, and grade or label them."
    detail += f" With values from {low:g} to {high:g}, the change is at worst {sign * harm:+.4g}."
    if not margin and harm > 0:
        detail += " Give the margin as a plain number above zero."
    return Ruling(name, decide(harm <= margin, False), detail, change)


def _range(values: Floats, rule: Mapping[str, Any], column: str) -> tuple[float, float | None]:
    """The least and the most that one run can have. A yes or no needs no `max`."""
    low, high, known = rule.get("min", 0), rule.get("max"), values[~np.isnan(values)]
    best = 0 if rule["worse"] == "higher" else 1
    if high is None and np.isin(known, (0, 1)).all() and (known == best).any():
        high = 1
    if high is not None and not low < high < np.inf:
        raise InputError(f"The max of {column} is {high}, and must be a number above {low}.")
    return low, high
