"""Group-sequential confidence levels, by alpha spending (Lan and DeMets, 1983).

Intervals at these levels are repeated confidence intervals (Jennison and Turnbull, 1989): they hold
at all the planned looks together, so a decision may be taken at any one of them.

With t for the sample so far over the planned one, a look may have spent t^1.5 of the error rate up
to t = 1, and 1 + (1 − 1/t)/2 times it beyond, which never reaches 1.5. All looks share the
verdicts, so they are more alike than is assumed, which is conservative. That additions may be sized
by the results so far is not proved: benchmarks/looks.py simulates it.
"""

from collections.abc import Sequence
from math import inf

import numpy as np

from judgecal.stats.arrays import Floats

SPENDING_EXPONENT = 1.5
"""Of the power family (Kim and DeMets, 1987). A lower one stops sooner, and a higher one
keeps more power for the last look."""
OVERRUN_SHARE = 0.5
"""The planned looks spend the whole error rate. All further ones share this much of it more."""
GRID_CELLS = 400
MAX_Z = 8.0


def alpha_spent(fraction: float, error_rate: float) -> float:
    """The two-sided error rate that may have been spent at a fraction of the planned sample."""
    if fraction <= 1:
        return float(error_rate * fraction**SPENDING_EXPONENT)
    return error_rate * (1 + OVERRUN_SHARE * (1 - 1 / fraction))


def overall_confidence(fraction: float, confidence: float) -> float:
    """The level that holds over all planned looks or, past the plan, over any number of looks."""
    return confidence if fraction <= 1 else confidence - OVERRUN_SHARE * (1 - confidence)


def look_level(fractions: Sequence[float], confidence: float, population: float = inf) -> float:
    """The nominal level of the last of some looks, at rising fractions of the planned sample.

    The score is a Brownian motion in the information. Its distribution among the paths that have
    crossed no boundary is carried from look to look on a grid (Armitage, McPherson and Rowe, 1969).
    Information is in proportion to the sample, and grows faster in a finite `population`, whose
    size is given as a multiple of the planned sample.
    """
    if list(fractions) == [1]:
        return confidence
    from scipy.optimize import brentq
    from scipy.special import ndtr

    def excess(limit: float, score: Floats, mass: Floats, step: float, allowed: float) -> float:
        crossing = ndtr((score - limit) / step) + ndtr((-limit - score) / step)
        return float(mass @ crossing) - allowed

    score, mass, before, sd, z = np.zeros(1), np.ones(1), 0.0, 0.0, 0.0
    for fraction in fractions:
        information = fraction / (1 - fraction / population)
        step, sd = (information - sd**2) ** 0.5, information**0.5
        allowed = alpha_spent(fraction, 1 - confidence) - alpha_spent(before, 1 - confidence)
        state, z = (score, mass, step, allowed), MAX_Z
        if excess(MAX_Z * sd, *state) < 0 < excess(0, *state):
            z = brentq(excess, 0, MAX_Z * sd, args=state) / sd
        edges = np.linspace(-z * sd, z * sd, GRID_CELLS + 1)
        mass = np.diff(ndtr((edges[:, None] - score) / step) @ mass)
        score, before = (edges[1:] + edges[:-1]) / 2, fraction
    return max(float(1 - 2 * ndtr(-z)), confidence)
