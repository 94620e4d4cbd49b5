"""What labels buy: how much of a gap's variance the judges leave for them to settle."""

import numpy as np

from judgecal.analysis.auditing.audit_result import Precision
from judgecal.analysis.estimating.arms import Arm
from judgecal.analysis.estimating.lens import Readings
from judgecal.analysis.estimating.scope import Scope
from judgecal.stats.arrays import Floats, distinct, sum_by

MOST_PAIRS = 50
FEWEST_LABELS = 10


def precision_of(scope: Scope, headline: Readings) -> Precision | None:
    """The mean over gaps, or the figure for a single agent. It needs labels drawn by chance."""
    if scope.draw.how not in ("random", "by-verdict"):
        return None
    lens, step = headline.main, len(scope.pairs) // MOST_PAIRS + 1
    groups = [lens.gap(*pair).whole for pair in scope.pairs[::step]] or [
        (lens.arm(scope.agents[0]),)
    ]
    groups = [arms for arms in groups if all(arm.n_labelled >= FEWEST_LABELS for arm in arms)]
    if not groups:
        return None
    factor = (2 if scope.grades.kind == "pairwise" else scope.grades.scale.span) ** 2
    alone, left = factor * np.mean([_variances(arms) for arms in groups], axis=0)
    n = float(np.mean([arm.n_labelled for arms in groups for arm in arms]))
    outputs = float(np.mean([len(arm.items) for arms in groups for arm in arms]))
    if alone < 1e-12:
        return None
    ours = (left + 1 / n * factor) / n + max(alone - left, 0) / outputs
    worth = min(max((alone + 1 / n * factor) / ours, n), outputs)
    saved = round((worth / n - 1) * int(scope.grades.labelled[scope.items].sum()))
    return Precision(round(n), round(outputs), float(alone), float(left), saved)


def _variances(arms: tuple[Arm, ...]) -> tuple[float, float]:
    """n times the variance of the labels' own gap, and of the gap in what the judges miss."""
    unit = distinct(
        np.concatenate([a.grades.items.unit[a.items[a.sample.labelled]] for a in arms])
    )[1]
    n = float(np.mean([arm.n_labelled for arm in arms]))

    def terms(arm: Arm, values: Floats) -> Floats:
        weight = (arm.rows.weight * arm.draw.weight[arm.items])[arm.sample.labelled]
        shares: Floats = (1 if arm is arms[0] else -1) * weight / weight.sum()
        return (values - float(np.average(values, weights=weight))) * shares

    labels = np.concatenate([terms(arm, arm.label[arm.sample.labelled]) for arm in arms])
    misses = np.concatenate([terms(arm, arm.residuals) for arm in arms])
    alone, left = (n * float(np.square(sum_by(unit, t)).sum()) for t in (labels, misses))
    return alone * n / (n - 1), left * n / (n - 2)
