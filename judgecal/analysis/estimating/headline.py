"""The lens that gives the best corrected figures: every judge, and length, together."""

from dataclasses import replace

import numpy as np

from judgecal.analysis.estimating.lens import Lens, Readings
from judgecal.analysis.estimating.scope import Scope
from judgecal.stats.arrays import Floats, mean_by
from judgecal.stats.crossfit import cross_fit

FEWEST_LABELS, FEWEST_UNITS = 30, 10


def headline_of(scope: Scope) -> tuple[Readings, tuple[str, ...]]:
    """The readings, and the judges behind them.

    With too few labels to fit a model, or labels that may have been drawn by their own value, it
    is the one judge that agrees with the most labels.
    """
    grades, known = scope.grades, scope.items[scope.grades.labelled[scope.items]]
    several = len(scope.judges) > 1 or scope.traits.log_length is not None
    enough = (
        len(known) >= FEWEST_LABELS and len(np.unique(grades.items.unit[known])) >= FEWEST_UNITS
    )
    if several and enough and scope.draw.how in ("random", "by-verdict"):
        return Readings((_combined(scope),)), tuple(grades.judges[j] for j in scope.judges)

    def agreed(judge: int) -> float:
        arms = [scope.readings[judge].main.arm(agent) for agent in scope.agents]
        checked = [arm for arm in arms if arm.errors.agreement.defined]
        return sum(arm.errors.agreement.value * len(arm.scored.items) for arm in checked)

    best = max(scope.judges, key=agreed) if len(scope.judges) > 1 else scope.judges[0]
    return scope.readings[best], (grades.judges[best],)


def _combined(scope: Scope) -> Lens:
    grades, items = scope.grades, scope.items
    scores = grades.verdicts.score[scope.judges][:, items]
    predicted = np.full(len(grades.items), np.nan)
    label, weight, unit = (
        grades.labels.mean[items],
        scope.draw.weight[items],
        grades.items.unit[items],
    )
    predicted[items] = cross_fit(
        _signals(scope, scores), label, weight, unit, linear=grades.kind == "score"
    )
    # Outputs that some judge failed on may be unlike the rest, so they form a group of their own.
    lean = predicted.copy()
    lean[items[np.isnan(scores).any(axis=0)]] = np.nan
    return replace(scope.readings[scope.judges[0]].main, score=lean, predicted=predicted)


def _signals(scope: Scope, scores: Floats) -> Floats:
    """Each verdict; how the task went for all agents; and the length."""
    items, lengths = scope.items, scope.traits.log_length
    columns = [*scores, *([] if lengths is None else [lengths[items]])]
    filled = [np.where(np.isnan(c), np.nanmean(c), c) for c in columns if not np.isnan(c).all()]
    if scope.grades.kind != "pairwise":
        task = scope.grades.items.task.codes[items]
        filled.append(mean_by(task, np.nan_to_num(scores, nan=0.5).mean(axis=0))[task])
    return np.column_stack([*filled, np.zeros(len(items))])
