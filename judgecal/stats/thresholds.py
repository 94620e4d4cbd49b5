"""The threshold on a score that agrees best with pass/fail labels."""

import numpy as np

from judgecal.stats.arrays import Floats, Ints, unique_inverse, sum_by

N_FOLDS = 10


def best_threshold(score: Floats, passes: Floats, weight: Floats) -> float:
    """Halfway between two scores. Of thresholds that agree equally well, it is the middle one."""
    steps, step = np.unique(score, return_inverse=True)
    if len(steps) < 2:  # The scores tell nothing, so all take the commoner label.
        return -np.inf if weight @ (passes - 0.5) >= 0 else np.inf
    gain_from_failing = np.cumsum(sum_by(step, weight * (1 - 2 * passes)))[:-1]
    best = np.flatnonzero(np.isclose(gain_from_failing, gain_from_failing.max()))
    below = best[len(best) // 2]
    return float(steps[below] + steps[below + 1]) / 2


def out_of_fold_thresholds(score: Floats, passes: Floats, weight: Floats, unit: Ints) -> Floats:
    """For each row, the best threshold on the folds that its unit is not in."""
    units, position = unique_inverse(unit)
    fold = np.random.default_rng(0).permutation(len(units))[position] % N_FOLDS
    thresholds = np.empty(len(score))
    for left_out in (fold == each for each in np.unique(fold)):
        thresholds[left_out] = best_threshold(*(v[~left_out] for v in (score, passes, weight)))
    return thresholds
