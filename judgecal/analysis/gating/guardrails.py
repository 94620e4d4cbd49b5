"""A numeric column, such as cost, does not get worse by more than a margin."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from judgecal.analysis.comparing.metrics import compare_column
from judgecal.analysis.comparing.paired import PairedGap
from judgecal.analysis.gating.evidence import GateEvidence
from judgecal.checks import amount
from judgecal.data.covariates import numeric_column
from judgecal.messages import InputError, count
from judgecal.results.gate import Ruling, decide
from judgecal.stats.arrays import Floats, mean_by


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
