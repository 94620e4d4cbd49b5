"""The texts of judged outputs, as far as a table records them, and which of them are the same."""

import re
from collections.abc import Callable
from functools import partial

import numpy as np

from judgecal.data.items import Items
from judgecal.io.table import Table
from judgecal.io.texts import same_text, same_text_if_trimmed, text_hash
from judgecal.stats.arrays import Bools, Floats, Ints, divide, sum_by, unique_inverse

FILE_NAME = re.compile(r"\S+(\.[a-z]{2,5}|/\S+)")
FEW = 20
NO_TEXT = text_hash("")
HashLookup = Callable[[Ints], list[str]]
"""Gives the hash of the text on some rows of a table, or '' where it is not recorded."""


def text_hashes(table: Table, *, paired: bool = False) -> HashLookup | None:
    """The hashes that a table holds, or those of its outputs."""
    if "text_hash" in table:
        return partial(table.texts, "text_hash")
    if "output" not in table or paired:
        return None
    cells = table.frame["output"]
    return lambda rows: list(map(_hash_unless_empty, cells.iloc[rows].tolist()))


def hash_comparison(labels: Table) -> Callable[[str, str], bool]:
    """How a judged text's hash is set against a label's: one that is recorded, or a copy's."""
    return same_text if "text_hash" in labels else same_text_if_trimmed


def _hash_unless_empty(cell: object) -> str:
    digest = text_hash(cell)
    return "" if digest.startswith(NO_TEXT) else digest


def item_hashes(items: Items) -> HashLookup | None:
    """The same by item, if equal hashes mean equal outputs. Names of files do not."""
    by_row = text_hashes(items.table)
    some = items.table.texts("output", items.row[:FEW])
    if by_row is None or items.pairwise or all(map(FILE_NAME.fullmatch, some)):
        return None
    return lambda these: by_row(items.row[these])


def changed_tasks(items: Items, first: Ints, second: Ints) -> Bools | None:
    """For every task, whether two sets of outputs differ on it. `None` if texts are not known.

    With several runs, they are the same if each text makes up the same share of both.
    """
    hashes_of = item_hashes(items)
    if hashes_of is None:
        return None
    both, n_tasks = np.concatenate([first, second]), len(items.task.names)
    names, text = np.unique(hashes_of(both), return_inverse=True)
    task = items.task.codes[both]
    cells, cell = unique_inverse(task * len(names) + text)

    def shares(own: Bools) -> Floats:
        return divide(sum_by(cell, own), sum_by(task, own)[cells // len(names)], 0)

    is_first = np.arange(len(both)) < len(first)
    differs = ~np.isclose(shares(is_first), shares(~is_first)) | (names == "")[cells % len(names)]
    return sum_by(cells // len(names), differs, n_tasks) > 0
