"""The study again, with the worst value in place of every lost verdict and label."""

from dataclasses import replace

import numpy as np

from judgecal.analysis.estimating.study import Study
from judgecal.analysis.gating.evidence import GateEvidence
from judgecal.data.outcomes import Outcome
from judgecal.results.gate import Ruling
from judgecal.stats.arrays import Floats


def worst_for_the_candidate(evidence: GateEvidence) -> Study | None:
    """Its unresolved outputs fail and the baseline's pass. `None` if there is nothing to change."""
    study, items = evidence.study, evidence.study.data.items
    is_first = items.agent.codes == evidence.candidate
    worst = (is_first if items.pairwise else ~is_first).astype(float)
    # A label from another place joins the sample unless it is the best that it could be.
    harms = evidence.scope & (np.abs(evidence.elsewhere - worst) < 1 - 1e-9)
    changed = np.flatnonzero(evidence.unresolved | harms)
    values = np.where(evidence.unresolved, worst, evidence.elsewhere)[changed]
    return study.with_labels(study.data.labels.with_overrides(changed, values)) if len(changed) else None


def worst_for_the_judge(evidence: GateEvidence, study: Study, judge: int) -> Study | None:
    """It got wrong whatever is unresolved, or labelled and unscored."""
    data, outcome = study.data, study.label_outcome
    score = data.verdicts.score[judge]
    unscored = evidence.scope & data.labelled & np.isnan(score)
    differs = evidence.scope & (np.abs(evidence.elsewhere - score) > 1e-9)
    changed = np.flatnonzero(evidence.unresolved | differs)
    if not (len(changed) or unscored.any()):
        return None
    scores = data.verdicts.score.copy()
    scores[judge, unscored] = _opposite(data.labels.merged, outcome)[unscored]
    values = np.where(evidence.unresolved, _opposite(score, outcome), evidence.elsewhere)[changed]
    graded = replace(study, data=replace(data, verdicts=replace(data.verdicts, score=scores)))
    return graded.with_labels(data.labels.with_overrides(changed, values))


def _opposite(values: Floats, outcome: Outcome) -> Floats:
    """For each verdict or label, one that is as wrong as any can be."""
    if outcome.categories:
        return (np.nan_to_num(values) + 1) % len(outcome.categories)
    return (values < 0.5).astype(float)


def also_at_worst(ruling: Ruling, worst: Ruling, evidence: GateEvidence) -> Ruling:
    """A rule passes only if it does in the worst case too."""
    if ruling.decision != "pass" or worst.decision == "pass":
        return ruling
    advice = "Give them, with all labels in one file"
    if any(each.reason == "blank" for each in evidence.lost):
        advice += ", or plan the number of labels"
    why = f"It does not hold if lost verdicts and labels count at their worst. {advice}."
    return replace(ruling, decision="undecided", detail=f"{ruling.detail} {why}")
