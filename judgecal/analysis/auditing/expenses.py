"""What a judge's calls cost and how long they took, where its table records that."""

import numpy as np

from judgecal.analysis.estimating.study import Study
from judgecal.io.words import parse_number
from judgecal.stats.arrays import Floats, Ints

MIN_RECORDED_SHARE = 0.5
UNIT_DIVISORS = {"usd": 1, "s": 1, "seconds": 1, "ms": 1000}
"""How many of each make a dollar or a second."""


def cost_per_1000(study: Study, judge: int) -> float | None:
    """Dollars for 1,000 items, with every order and repeat."""
    if (found := _recorded(study, judge, "cost")) is None:
        return None
    costs, items = found
    return float(1000 * np.nanmean(costs) * len(items) / len(np.unique(items)))


def median_latency(study: Study, judge: int) -> float | None:
    """The median seconds of a call."""
    found = _recorded(study, judge, "latency")
    return None if found is None else float(np.nanmedian(found[0]))


def _recorded(study: Study, judge: int, name: str) -> tuple[Floats, Ints] | None:
    """A figure for each of a judge's calls, and the call's item, if most calls have one."""
    table, calls = study.data.items.table, study.data.verdicts.calls
    in_units = {f"judge_{name}": 1, name: 1} | {f"{name}_{unit}": n for unit, n in UNIT_DIVISORS.items()}
    column = next((column for column in in_units if column in table), None)
    if column is None:
        return None
    coded = table.coded(column)
    codes = coded.codes[calls.row]
    if not column.startswith("judge_") and _is_the_agents_own(codes, calls.item):
        return None
    own = (calls.judge == judge) & study.in_scope[calls.item]
    numbers = np.array([parse_number(text.lstrip("$")) for text in coded.names])[codes[own]]
    if np.count_nonzero(numbers >= 0) <= MIN_RECORDED_SHARE * len(numbers):
        return None
    return np.where(numbers >= 0, numbers / in_units[column], np.nan), calls.item[own]


def _is_the_agents_own(codes: Ints, item: Ints) -> bool:
    """A plain `cost` or `latency` is, unless judges differ in it on one output."""
    of_item = np.zeros(item.max() + 1, np.intp)
    of_item[item] = codes
    return bool((of_item[item] == codes).all())
