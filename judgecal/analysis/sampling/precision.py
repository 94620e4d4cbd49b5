"""How wide the intervals are likely to be, once a sheet is filled in."""

import numpy as np
from scipy import special

from judgecal.data.dataset import Dataset
from judgecal.stats.arrays import Bools, Floats, Ints, unique_inverse, kish_size, sum_by
from judgecal.stats.variance import PSEUDO_COUNT

DEFAULT_UNEXPLAINED_SHARE = 0.7
"""The share of the labels' variance that verdicts leave, where they agree about 80% of the time."""
MIN_LABELS_FOR_CORRELATION = 30
MAX_VARIANCE = 0.25
"""The largest variance of a value from 0 to 1."""
UPPER_QUANTILE = 0.975


def expected_half_widths(
    data: Dataset, first_items: Ints, weight: Floats, changed: Bools | None
) -> tuple[float, float | None]:
    """Of one agent's figure and of the gap, at 95%, on the people's scale.

    `weight` and `changed` have an entry for the task of each of `first_items`.
    """
    part = max(data.parts, key=lambda each: np.nan_to_num(each.verdicts.score[0]).var())
    score, span = part.verdicts.score[0], part.labels.outcome.span
    unit, unexplained = data.items.cluster[first_items], _unexplained(score, part.labels.merged)
    scored = score[~np.isnan(score)]
    variance = float(scored.var()) if len(scored) else MAX_VARIANCE

    def half_width(among: Bools, n_agents: int) -> float:
        by_unit = sum_by(unique_inverse(unit)[1], weight * among)
        n = max(kish_size(by_unit[by_unit > 0]), 1.0)
        from_labels = unexplained * variance / n + PSEUDO_COUNT / n**2
        from_verdicts = (1 - unexplained) * variance / len(np.unique(unit[among]))
        error = (n_agents * (from_labels + from_verdicts)) ** 0.5
        half_the_range = n_agents / 2
        reach = min(special.stdtrit(n, UPPER_QUANTILE) * error, half_the_range)
        return float(span * among.mean() * reach)

    rate = half_width(np.ones(len(weight), bool), 1)
    if changed is None:
        return rate, None
    return rate, half_width(changed, 2) if changed.any() else 0.0


def _unexplained(score: Floats, label: Floats) -> float:
    both = ~np.isnan(score + label)
    if both.sum() < MIN_LABELS_FOR_CORRELATION or not (np.ptp(score[both]) and np.ptp(label[both])):
        return DEFAULT_UNEXPLAINED_SHARE
    return float(1 - np.corrcoef(score[both], label[both])[0, 1] ** 2)
