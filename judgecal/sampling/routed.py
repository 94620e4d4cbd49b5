"""Draw from a table that `route` wrote: the least sure outputs, and a random share of the others.

The unit is the output, since a task's other outputs may need no person. Each series has a stratum
for each route. The least sure of those that need a person are taken with certainty, and the rest of
each stratum is sampled at random. A key records its output's rank and how many were certain, so a
later draw can go further down the same list.
"""

import math
from collections.abc import Sequence

import numpy as np

from judgecal.data.dataset import stable_uniform
from judgecal.data.items import Items
from judgecal.io.sheets import SheetKey
from judgecal.io.table import Table
from judgecal.io.verdict_columns import PROBABILITY, ROUTE, TO_JUDGE, TO_PERSON
from judgecal.io.words import parse_number
from judgecal.messages import InputError
from judgecal.sampling.frames import task_checksums
from judgecal.sampling.rows import DrawnRow, RowBuilder
from judgecal.stats.arrays import Ints, unique_inverse

RANDOM_SHARE = 0.25
"""The least share of the budget that is drawn at random from what the judge decided."""


def is_routed(table: Table) -> bool:
    """Whether `route` wrote a table."""
    has_columns = all(name in table for name in (ROUTE, PROBABILITY, "fingerprint"))
    return has_columns and set(table.coded(ROUTE).names) <= {TO_JUDGE, TO_PERSON}


class RoutedSampler:
    """Draws from the outputs in a builder's frame. Each array has an entry for each of them."""

    def __init__(self, builder: RowBuilder, existing: Sequence[SheetKey]) -> None:
        items = builder.items
        self._builder, self._items = builder, np.flatnonzero(builder.in_frame)
        route, written = items.column(ROUTE), items.column(PROBABILITY)
        self.needs_person = (route.codes_in([TO_PERSON]) == 0)[self._items]
        probability = np.array(list(map(parse_number, written.names)))[written.codes[self._items]]
        tie_breaker = task_checksums(items)[items.task.codes[self._items]]
        self._least_sure_first = np.lexsort((tie_breaker, np.nan_to_num(probability, nan=-1)))
        self._stratum = 2 * unique_inverse(items.series[self._items])[1] + self.needs_person
        self._size = np.bincount(self._stratum)
        self._rank = _ranks_within(self._stratum, self._least_sure_first)
        self.on_sheet = np.zeros(len(self._items), bool)
        self._n_certain = np.zeros(len(self._size), np.intp)
        for key, position in zip(existing, self._positions(items, existing), strict=True):
            self.on_sheet[position] = True
            self._n_certain[key.stratum] = max(self._n_certain[key.stratum], key.least_sure[1])

    def _positions(self, items: Items, keys: Sequence[SheetKey]) -> list[int]:
        """Where the outputs of an existing sheet are. They must have the places that they had."""
        places = self._rank * len(self._size) + self._stratum
        order = np.argsort(places)
        wanted = [key.least_sure[0] * len(self._size) + key.stratum for key in keys]
        positions: list[int] = order[places[order].searchsorted(wanted) % len(order)].tolist()
        for key, position in zip(keys, positions, strict=True):
            stratum = self._stratum[position]
            found = items.task[self._items[position]], stratum, self._size[stratum]
            if found != (key.task, key.stratum, key.stratum_size):
                raise InputError(
                    "The routed table or the agents have changed since the sheet was drawn. Start "
                    "a new sheet."
                )
        return positions

    def draw(self, budget: int, *, holdout: float, double: float) -> list[DrawnRow]:
        """The new rows. The random ones are scattered among the others, which keep their order."""
        rng, is_open = self._builder.rng, ~self.on_sheet
        n_outputs = min(max(int(budget / (1 + double)), 1), int(is_open.sum()))
        if not n_outputs:
            raise InputError("Every output is in the earlier sheet already.")
        waiting = self._least_sure_first[(self.needs_person & is_open)[self._least_sure_first]]
        n_random = n_outputs - int(n_outputs * (1 - RANDOM_SHARE))
        n_open_decided = int((is_open & ~self.needs_person).sum())
        n_decided, n_certain = min(n_random, n_open_decided), n_outputs - n_random
        if n_left := len(waiting[n_certain:]):  # These need a random sample of their own.
            in_proportion = math.ceil(n_random * n_left / (n_left + n_open_decided))
            n_sampled = min(max(in_proportion, len(np.unique(self._stratum[waiting]))), n_random)
            n_certain = max(min(n_certain, n_outputs - n_decided - n_sampled), 0)
        certain = waiting[:n_certain]
        is_open[certain] = False
        np.maximum.at(self._n_certain, self._stratum[certain], self._rank[certain] + 1)

        # Strata take turns in proportion to their sizes, and each has one before any has two.
        candidates = rng.permutation(np.flatnonzero(is_open))
        stratum = self._stratum[candidates]
        turn = _ranks_within(stratum, np.arange(len(stratum))) / np.bincount(stratum)[stratum]
        in_turn = candidates[np.argsort(turn, kind="stable")]
        unsure, decided = in_turn[self.needs_person[in_turn]], in_turn[~self.needs_person[in_turn]]
        at_random = np.concatenate([decided[:n_decided], unsure, decided[n_decided:]])
        at_random = at_random[: n_outputs - len(certain)]
        is_random = rng.permutation(n_outputs) < len(at_random)
        drawn = np.empty(n_outputs, np.intp)
        drawn[is_random], drawn[~is_random] = at_random, certain
        self.on_sheet[drawn] = True

        rows = [self._row(position, holdout) for position in drawn.tolist()]
        doubled = np.sort(rng.permutation(n_outputs)[: int(n_outputs * double)])
        return rows + [rows[i].with_key(copy=2) for i in doubled.tolist()]

    def _row(self, position: int, holdout: float) -> DrawnRow:
        items, item = self._builder.items, int(self._items[position])
        stratum = int(self._stratum[position])
        cluster = items.table.coded("cluster")[items.row[item]] or items.task[item]
        return self._builder.build_one(item).with_key(
            stratum=stratum,
            stratum_size=int(self._size[stratum]),
            least_sure=[int(self._rank[position]), int(self._n_certain[stratum])],
            held_out=stable_uniform(cluster) < holdout,
        )


def _ranks_within(group: Ints, order: Ints) -> Ints:
    """Each row's rank in its group, from 0, when all rows are put in this order."""
    by_group = order[np.argsort(group[order], kind="stable")]
    rank = np.empty(len(group), np.intp)
    rank[by_group] = np.arange(len(group)) - group[by_group].searchsorted(group[by_group])
    return rank
