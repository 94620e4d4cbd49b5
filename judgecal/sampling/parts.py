"""Draw the parts of outputs with probability proportional to their share of the score.

This is the last stage of a draw. Each output of a drawn task gets a systematic sample of its parts
(Madow, 1949), in which a part's chance is `rate` times its share, and at most 1. Shares add up to 1
or more, so with a rate of 1 or more every output has a part drawn. The outputs on a task have one
random start and one order, so those with the same checklist get the same parts.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from judgecal.data.dataset import stable_uniform
from judgecal.data.items import Items, combined_key
from judgecal.data.labels import SampledItems
from judgecal.data.texts import NO_TEXT, text_codes
from judgecal.io.sheets import DrawRecord, PartDraw, SheetKey
from judgecal.messages import InputError, Message
from judgecal.sampling.tasks import runs_on_task
from judgecal.stats.arrays import (
    Bools,
    Floats,
    Ints,
    cross_groups,
    divide,
    unique_inverse,
)

DRAWN_BY_SHARE = Message(
    "`rollup='all'` needs whole outputs labelled, and the sheet has a sample of their parts. Draw "
    "a new sheet with `rollup='all'`."
)


class PartSampler:
    """Draws parts at the rate that spreads a budget over all tasks, or at a rate of 1.

    Args:
        among: The items that the budget is for.
        budget: The number of parts to label, or `None` to draw every part of a drawn output.
        existing: The rows of a sheet that is extended. Its outputs get further parts, so that old
            and new together have the chances of one draw at the new rate.
    """

    def __init__(
        self, items: Items, among: Bools, budget: float | None, existing: Sequence[SheetKey] = ()
    ) -> None:
        assert items.parts is not None
        self._items, self._output, self._share = items, items.parts.output, items.parts.share
        self._on_sheet: dict[tuple[str, ...], set[str]] = defaultdict(set)
        for key in existing:
            for member in key.members:
                self._on_sheet[key.task, *member].add(key.part)
        self._earlier_rate = max(
            (PartDraw(*draw).rate for key in existing for draw in key.part_draws), default=0.0
        )
        rate_for_all = 1 / float(self._share.min())
        if budget is None and existing and self._earlier_rate < rate_for_all:
            raise InputError(DRAWN_BY_SHARE)
        self.rate = rate_for_all if budget is None else self._rate_for(budget, among, rate_for_all)

    @property
    def mean_per_output(self) -> float:
        """How many parts of a drawn output are drawn, on average."""
        return float(np.minimum(self.rate * self._share, 1).sum() / (self._output[-1] + 1))

    def _rate_for(self, budget: float, among: Bools, highest: float) -> float:
        """The rate at which the expected number of new rows is the budget."""
        from scipy.optimize import brentq

        items, wanted = self._items, np.flatnonzero(among)
        cost = 1 / (runs_on_task(items)[wanted] * _n_agents_sharing(items, wanted))
        tasks_on_sheet = {task for task, *_ in self._on_sheet}
        is_on_sheet = np.array([task in tasks_on_sheet for task in items.task.names])
        share = self._share[wanted]
        earlier = np.minimum(self._earlier_rate * share, 1) * is_on_sheet[items.task.codes[wanted]]

        def excess(rate: float) -> float:
            return float(cost @ (np.minimum(rate * share, 1) - earlier)) - budget

        lowest = max(self._earlier_rate, 1.0)
        if excess(lowest) >= 0:
            return lowest
        return max(highest, lowest) if excess(highest) <= 0 else brentq(excess, lowest, highest)

    def draw(self, item: int, start: float) -> Iterator[tuple[int, PartDraw]]:
        """Every part of an item's output, with a weight of 0 unless it is newly drawn.

        `start` is the task's random number, from 0 to 1.
        """
        items, output = self._items, self._output[item]
        own = np.arange(*self._output.searchsorted([output, output + 1]))
        names = items.part.take(own).texts()
        chance = np.minimum(self.rate * self._share[own], 1)
        new_chance = chance
        if on_sheet := self._on_sheet.get((items.task[item], items.run[item], items.agent[item])):
            earlier = np.minimum(self._earlier_rate * self._share[own], 1)
            new_chance = divide(chance - earlier, 1 - earlier, 1)
            new_chance[[name in on_sheet for name in names]] = 0

        order = np.argsort([stable_uniform(f"{start}\n{name}") for name in names])
        is_drawn = new_chance >= 1
        is_drawn[order] |= np.diff(np.floor(start + new_chance[order].cumsum()), prepend=0) > 0
        for each, weight in zip(own.tolist(), (is_drawn / chance).tolist(), strict=True):
            yield each, PartDraw(round(weight, 6), self.rate, len(own))


def _n_agents_sharing(items: Items, wanted: Ints) -> Floats:
    """For each item, how many agents wrote its text on its task. They share a row of the sheet."""
    texts = text_codes(items, wanted)
    if texts is None:
        return np.ones(len(wanted))
    _, part = unique_inverse(combined_key(items.task, items.run, items.part)[wanted])
    _, same = unique_inverse(cross_groups(part, texts - NO_TEXT))
    return np.where(texts == NO_TEXT, 1.0, np.bincount(same)[same])


# Reading the chances back


def sheet_part_weights(items: Items, sheet: SampledItems) -> Floats:
    """One over each item's chance within its output, at the sheet's latest rate."""
    draws = [record.part for record in sheet.drawn if record.part]
    if not draws:
        return np.ones(len(items))
    latest = max(draw.rate for draw in draws)
    recorded = np.array([max(draw.weight * draw.rate / latest, 1) for draw in draws])
    if items.parts is None:
        if (recorded > 1).any():
            raise InputError(DRAWN_BY_SHARE)
        return np.ones(len(items))
    weight = np.maximum(1 / (latest * items.parts.share), 1)
    weight[sheet.item] = recorded
    return weight


def added_part_shares(items: Items, drawn: Ints, records: Sequence[DrawRecord]) -> Floats:
    """For each drawn item, the most of its output's weight that was added after the draw."""
    added = np.zeros(len(drawn))
    if items.parts is None:
        return added
    output, share = items.parts.output, items.parts.share
    n_parts = np.bincount(output)[output[drawn]].tolist()
    for position, (record, n) in enumerate(zip(records, n_parts, strict=True)):
        if record.part and n > record.part.n_parts:
            start = output.searchsorted(output[drawn[position]])
            shares = np.sort(share[start : start + n])
            added[position] = shares[record.part.n_parts :].sum() / shares.sum()
    return added
