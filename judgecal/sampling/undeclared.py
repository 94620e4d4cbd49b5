"""Signs of how labels were drawn: shared tasks, even splits, and verdicts unlike the rest."""

import numpy as np

from judgecal.data.dataset import Dataset
from judgecal.stats.arrays import Bools, Floats, Ints, divide, sum_by, unique_inverse

SHARED_TASKS_SHARE = 0.9
NEAR_HALF_TOLERANCE = 0.05 + 1e-9
UNEVEN, NEAR, EXACT = range(3)


def labelled_on_same_tasks(data: Dataset) -> bool:
    """Whether two or more agents are labelled, and on the same tasks."""
    labelled = data.labelled
    if not labelled.any():
        return False
    n_tasks, agent, task = len(data.items.task.names), data.items.agent.codes, data.items.task.codes

    def agents_on_each_task(rows: Bools) -> Ints:
        cells = unique_inverse(agent[rows] * n_tasks + task[rows])[0]
        return np.bincount(cells % n_tasks, minlength=n_tasks)

    have_labels = agents_on_each_task(labelled)
    labelled_agent = np.bincount(agent[labelled], minlength=len(data.agents)) > 0
    ran = agents_on_each_task((have_labels > 0)[task] & labelled_agent[agent])
    # With many agents, chance alone often puts two of them on a task, so ask for nearly all.
    shared = (have_labels > 1) & (have_labels >= SHARED_TASKS_SHARE * ran)
    return bool(shared[task[labelled]].mean() >= SHARED_TASKS_SHARE)


def evenness(data: Dataset, values: Floats) -> int:
    """How near to half and half the least even agent's labelled outputs are."""
    known = data.labelled & ~np.isnan(values)
    agent = unique_inverse(data.items.agent.codes[known])[1]
    n, from_half = np.bincount(agent), np.abs(sum_by(agent, values[known] - 0.5))
    if not len(n):
        return UNEVEN
    for_the_odd_one = 0.5 * (n % 2)
    if (from_half <= for_the_odd_one + 1e-9).all():
        return EXACT
    return NEAR if (from_half <= NEAR_HALF_TOLERANCE * n).all() else UNEVEN


def evenness_by_judge(data: Dataset) -> Ints:
    """The `evenness` of each judge's verdicts."""
    return np.array([evenness(data, score) for score in data.verdicts.score])


def selection_z_scores(data: Dataset, score: Floats) -> Floats:
    """For each agent or pair, a z score for whether labelled items differ from the rest."""
    starts = data.items.series_starts
    known = ~np.isnan(score)
    sizes = np.diff(starts, append=len(score))

    def by_series(values: Floats | Bools) -> Floats:
        return np.add.reduceat(values, starts, dtype=float)

    n_known, drawn = by_series(known), data.labelled & known
    share = divide(by_series(drawn), n_known, 0)
    score = score if known.all() else np.where(known, score, 0)
    deviation = (score - divide(by_series(score), n_known, 0).repeat(sizes)) * known
    terms = (drawn - share.repeat(sizes)) * deviation

    cell, first_cells = data.items.cells
    if cell is not None:
        terms = sum_by(cell, terms)
    clustered = np.add.reduceat(terms**2, first_cells)
    # The clustered variance is too small when a rare verdict is absent from the labels.
    plain = share * (1 - share) * by_series(deviation**2)
    variance = np.round(np.maximum(clustered, plain), 12)
    return divide(np.abs(by_series(deviation * drawn)), np.sqrt(variance), 0)
