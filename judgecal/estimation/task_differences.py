"""The interval for a gap that needs no labels: the mean of a difference on each task.

Every command uses it for the judge's own gap between two agents on their shared tasks.

It is the paired t interval, with clustered errors, widened for rare differences. If tasks differ
by a step k or not at all, a true gap of x requires a share x / k of them to differ, and a small
sample may hold few of those or none. So each limit reaches at least as far as Wilson's (1927) limit
for that share. Without this, simulated coverage falls to 88%. For differences that are roughly
normal, the t interval is the wider and nothing changes.
"""

from typing import NamedTuple

import numpy as np

from judgecal.sampling.design import SampleDesign
from judgecal.stats.arrays import Floats, Ints, Real
from judgecal.stats.intervals import EPSILON, Estimate, critical_value, t_quantile
from judgecal.stats.paired import ONE_UNIT
from judgecal.stats.variance import PSEUDO_SD


class DifferenceSummary(NamedTuple):
    """What the intervals need. Each field has an entry for each gap.

    Attributes:
        se: The clustered standard error of the mean.
        n_clusters: Kish's effective number of clusters. It is infinite if the mean is exact.
        step: The size k of a difference on one task.
    """

    mean: Floats
    se: Floats
    n_clusters: Floats
    step: Floats


def difference_interval(
    differences: Floats, design: SampleDesign, confidence: float, *, estimate_step: bool = False
) -> Estimate | None:
    """The interval for one gap, given every task's difference or NaN. `None` if all are NaN."""
    tasks = np.flatnonzero(~np.isnan(differences))
    if not len(tasks):
        return None
    summary = summarise(differences[np.newaxis, tasks], tasks, design, estimate_step=estimate_step)
    return intervals(summary, confidence)[0]


def summarise(
    differences: Floats, tasks: Ints, design: SampleDesign, *, estimate_step: bool
) -> DifferenceSummary:
    """Summarise several gaps on the same tasks.

    Args:
        differences: From −1 to 1, with a row for each gap and a column for each of `tasks`.
        tasks: The tasks' codes.
        design: The source of the tasks' clusters and weights.
        estimate_step: Whether to estimate k as Σd² / Σ|d|, which suits scores. Otherwise, and if
            the differences do not vary, it is 1: the whole scale.
    """
    rows = design.task_rows(tasks)
    mean = differences @ rows.weight
    if design.finite_population:
        ones = np.ones(len(mean))
        return DifferenceSummary(_zero_if_tiny(mean.round(13)), 0 * ones, np.inf * ones, ones)
    terms = differences - mean[:, np.newaxis]
    terms *= rows.weight
    if len(rows.units) < len(tasks):
        order = np.argsort(rows.unit, kind="stable")
        starts = rows.unit[order].searchsorted(np.arange(len(rows.units)))
        terms = np.add.reduceat(terms[:, order], starts, axis=1)
    n_clusters = rows.n_units if len(rows.units) > 1 else 1.0
    bessel = n_clusters / (n_clusters - 1) if n_clusters > 1 else 0.0
    se = _zero_if_tiny(np.sqrt(bessel * np.einsum("gc,gc->g", terms, terms)))

    step = np.ones(len(mean))
    if estimate_step:
        mean_square, mean_size = differences**2 @ rows.weight, np.abs(differences) @ rows.weight
        np.divide(mean_square, mean_size, out=step, where=se > 0)
    mean = _zero_if_tiny(mean.round(13))
    return DifferenceSummary(mean, se, np.full(len(mean), n_clusters), step)


def _zero_if_tiny(values: Floats) -> Floats:
    return np.where(np.abs(values) < EPSILON, 0.0, values)


def intervals(summary: DifferenceSummary, confidence: float, factor: float = 1.0) -> list[Estimate]:
    """Each gap with its interval, all multiplied by `factor`."""
    mean, se, n, step = summary
    has_interval = n > 1
    half_width = t_quantile(confidence, np.where(has_interval, n - 1, 1)) * se
    share = np.clip(mean / step, -1, 1)
    lowest, highest = one_directional_limits(share, n, confidence)
    low = np.fmin(mean - half_width, step * lowest)
    high = np.fmax(mean + half_width, step * highest)

    # If every task differs by the same amount, t gives no limit on the side of zero. The share of
    # such tasks is at least Clopper and Pearson's limit, and the rest may go the other way in full.
    # So a clean sweep excludes zero only when the sign test does.
    least_share = ((1 - confidence) / 2) ** (1 / n)
    inner = least_share * mean - (1 - least_share) * np.sign(mean)
    low = np.where(se == 0, np.minimum(low, inner), low)
    high = np.where(se == 0, np.maximum(high, inner), high)
    se = np.where(se == 0, PSEUDO_SD / n, se)

    columns = factor * np.array([mean, np.maximum(low, -1), np.minimum(high, 1), se])
    return [
        Estimate(value, low, high, None, se) if defined else Estimate(value, reason=ONE_UNIT)
        for defined, value, low, high, se in zip(has_interval, *columns.tolist(), strict=True)
    ]


def one_directional_limits(mean: Real, n: Real, confidence: float) -> tuple[Real, Real]:
    """The lower limit if `n` differences are all 0 or −1, and the upper if they are 0 or 1.

    Each is Wilson's outer limit. It is NaN if the mean lies too far on the other side of zero.
    """
    z_squared_over_n = critical_value(confidence) ** 2 / n

    def upper_limit(share: Real) -> Real:
        discriminant = z_squared_over_n * share * (1 - share) + z_squared_over_n**2 / 4
        root = np.sqrt(np.where(discriminant >= 0, discriminant, np.nan))
        return (share + z_squared_over_n / 2 + root) / (1 + z_squared_over_n)

    return -upper_limit(-mean), upper_limit(mean)
