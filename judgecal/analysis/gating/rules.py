"""A policy's rules. Each passes only if the data show that it holds."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from judgecal.analysis.auditing.slices import segment_masks
from judgecal.analysis.comparing.paired import PairedGap
from judgecal.analysis.gating.evidence import EXACT_GRADER_HINT, GateEvidence
from judgecal.checks import amount
from judgecal.messages import count, listing
from judgecal.results.gate import GateCounts, OutputId, Ruling, decide
from judgecal.stats.estimate import bonferroni_level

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
