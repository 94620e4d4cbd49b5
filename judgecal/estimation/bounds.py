"""How large a difference could be, through errors of the judge that no label fell on."""

import numpy as np

from judgecal.data.texts import item_hashes
from judgecal.estimation.domain import Domain
from judgecal.estimation.text_changes import tasks_with_changed_text
from judgecal.stats.arrays import Bools, Floats, kish_size, mean_by, sum_by, unique_inverse
from judgecal.stats.exact import clopper_pearson_upper
from judgecal.stats.intervals import Estimate
from judgecal.stats.paired import one_directional_limits


def widen_for_unseen_errors(
    gap: Estimate, measured: float, domains: tuple[Domain, ...], confidence: float
) -> Estimate:
    """A gap from −1 to 1, with limits at least as far out as errors that all go one way put them.

    A gap that lies x from the judge's takes errors on a share x of the tasks.
    """
    if gap.value is None or gap.low is None:
        return gap
    n = min(map(_labelled_units, domains))
    limits = [measured + x for x in one_directional_limits(gap.value - measured, n, confidence)]
    return gap.with_limits(
        max(min(*gap.limits, *limits), -1.0), min(max(*gap.limits, *limits), 1.0)
    )


def widen_on_changed_tasks(
    gap: Estimate, domains: tuple[Domain, ...], confidence: float
) -> Estimate:
    """The same, for a gap that is taken on the tasks whose texts differ."""
    changed, share = (
        tuple(domain.changed_part for domain in domains),
        domains[0].changed_share.value,
    )
    if gap.value is None or gap.low is None:
        return gap
    if not all(domain.n_labelled for domain in changed):
        return gap.with_limits(-1.0, 1.0)  # Only the share of those tasks bounds it.
    measured = changed[1].measured - changed[0].measured
    by_the_judge = measured.defined and changed[0].comparable
    within = gap.scaled(1 / share)
    centre = measured.value if by_the_judge else gap.value / share
    low, high = widen_for_unseen_errors(within, centre, changed, confidence).scaled(share).limits
    return gap.with_limits(min(gap.limits[0], low), max(gap.limits[1], high))


def _labelled_units(domain: Domain) -> float:
    weight = domain.rows.weight * domain.subset.design_weight
    unit = unique_inverse(domain.data.items.cluster[domain.items[domain.labelled]])[1]
    return max(kish_size(sum_by(unit, weight[domain.labelled])), 1.0)


def clip_to_changed_share(
    gap: Estimate, domains: tuple[Domain, ...], confidence: float
) -> Estimate:
    """A gap from −1 to 1, which cannot be larger than the share of tasks whose texts differ."""
    changed = _changed_units(domains)
    if changed is None or gap.value is None or gap.low is None:
        return gap
    share, tasks_by_unit = changed
    n = kish_size(tasks_by_unit)
    most = clopper_pearson_upper(share * n, n, 0.5 + confidence / 2)
    value, low, high = np.clip([gap.value, *gap.limits], -most, most).tolist()
    return Estimate(value, low, high, se=gap.se) if low < high else gap


def _changed_units(domains: tuple[Domain, ...]) -> tuple[float, Floats] | None:
    """The share of tasks on which the agents' texts differ, and each unit's tasks."""
    data, changes = domains[0].data, domains[0].subset.text_changes
    if len(domains) < 2:
        return None
    items = np.concatenate([domain.items for domain in domains])
    tasks, task = unique_inverse(data.items.task.codes[items])
    changed = changes.tasks if changes else _changed_unless_stock(domains, len(tasks))
    if changed is None:
        return None
    unit = mean_by(task, data.items.cluster[items].astype(float)).astype(np.intp)
    return float(changed[tasks].mean()), np.bincount(unique_inverse(unit)[1]).astype(float)


def _changed_unless_stock(domains: tuple[Domain, ...], n_tasks: int) -> Bools | None:
    """Labels that were not given to the texts alone may rest on more than a stock message."""
    data, (first, second) = domains[0].data, (domain.items for domain in domains)
    hashes_of = item_hashes(data.items)
    if hashes_of is None or 2 * len(set(hashes_of(np.append(first, second)))) <= n_tasks:
        return None
    return tasks_with_changed_text(data, first, second)
