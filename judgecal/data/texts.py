"""The hashes of the judged texts, which tell whether two outputs are the same.

A table either records them in a `text_hash` column, or has an `output` column to hash. Hashing is
expensive, so a row is hashed only when it is asked for, and the items keep the result. To compare
the texts within one table, use `text_codes`, which is much quicker.
"""

import re
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from judgecal.data.items import Items
from judgecal.data.outputs import PAIR_OUTPUTS
from judgecal.io.table import Table
from judgecal.io.texts import content_text, same_text, same_text_if_trimmed, text_hash
from judgecal.stats.arrays import Bools, Floats, Ints, divide, sum_by, unique_inverse

HashLookup = Callable[[Ints], list[str]]
"""Gives the hash of the text on each of some rows or items, or '' where it is not recorded."""

EMPTY_TEXT_HASH = text_hash("")
FILE_NAME = re.compile(r"\S+(\.[a-z]{2,5}|/\S+)")
N_CHECKED_FOR_FILE_NAMES = 20
MAY_BE_REWRITTEN = re.compile(r"[\s'<\[{]")
"""The start of a text that may be trimmed, an escaped formula, thinking or JSON."""
NO_TEXT = -1
BATCH_SIZE = 2_000
"""This many texts are turned into Python strings at a time, which bounds the memory used."""


def text_hashes(table: Table, *, paired: bool = False) -> HashLookup | None:
    """A lookup of the hashes on a table's rows, or `None` if it has neither hashes nor texts.

    Args:
        paired: Whether the rows are pairs, whose texts are in `output_a` and `output_b`.
    """
    if not _has_hashes_or_texts(table, paired):
        return None
    return _hash_lookup(table, paired, np.full(len(table), None, object))


def _has_hashes_or_texts(table: Table, paired: bool) -> bool:
    return "text_hash" in table or all(column in table for column in _output_columns(paired))


def _hash_lookup(table: Table, paired: bool, cache: NDArray[np.object_]) -> HashLookup:
    compute = partial(_hash_rows, table, _output_columns(paired))
    return lambda rows: list(_cached(cache, rows, compute))


def _output_columns(paired: bool) -> Sequence[str]:
    return PAIR_OUTPUTS if paired else ["output"]


def _cached(
    cache: NDArray[np.object_], rows: Ints, compute: Callable[[Ints], Sequence[object]]
) -> NDArray[np.object_]:
    """The cache's entries for these rows, after computing those that are `None`."""
    missing = np.unique(rows[pd.isna(cache[rows])])
    for start in range(0, len(missing), BATCH_SIZE):
        batch = missing[start : start + BATCH_SIZE]
        cache[batch] = compute(batch)
    return cache[rows]


def _hash_rows(table: Table, columns: Sequence[str], rows: Ints) -> list[str]:
    if "text_hash" in table:
        return table.texts("text_hash", rows)
    hashes = map(text_hash, *(table.cells(column, rows) for column in columns))
    return ["" if each.startswith(EMPTY_TEXT_HASH) else each for each in hashes]


def trimmed_hashes(table: Table, rows: Ints, *, paired: bool) -> list[str]:
    """The hashes of these rows' texts, without the spaces at the ends of their lines."""

    def trimmed(cell: object) -> object:
        return "\n".join(map(str.rstrip, cell.split("\n"))) if isinstance(cell, str) else cell

    columns = _output_columns(paired)
    return list(map(text_hash, *(map(trimmed, table.cells(column, rows)) for column in columns)))


def row_hashes(items: Items) -> HashLookup | None:
    """`text_hashes` for the items' own table. No row is hashed twice."""
    if not _has_hashes_or_texts(items.table, items.pairwise):
        return None
    return _hash_lookup(items.table, items.pairwise, items.text_cache.hashes)


def item_hashes(items: Items) -> HashLookup | None:
    """A lookup of the items' hashes, if equal hashes mean equal outputs.

    It is `None` for pairs, and where the outputs are only the names of files.
    """
    by_row = row_hashes(items)
    first_outputs = items.table.texts("output", items.row[:N_CHECKED_FOR_FILE_NAMES])
    if by_row is None or items.pairwise or all(map(FILE_NAME.fullmatch, first_outputs)):
        return None
    return lambda wanted: by_row(items.row[wanted])


def hash_comparison(labels: Table) -> Callable[[str, str], bool]:
    """The test of whether a judged text's hash matches that of a row of this label table.

    A table without recorded hashes holds a person's copy of the text, which may have been trimmed.
    """
    return same_text if "text_hash" in labels else same_text_if_trimmed


def text_codes(items: Items, wanted: Ints) -> Ints | None:
    """A code for the text of each wanted item, or `None` where `item_hashes` is.

    Two codes from one call are equal exactly if the hashes are. An empty text has `NO_TEXT`.
    """
    lookup = item_hashes(items)
    if lookup is None:
        return None
    if "text_hash" in items.table:
        hashes = np.array(lookup(wanted), object)
        return np.where(hashes == "", NO_TEXT, pd.factorize(hashes)[0])
    compute = partial(_comparison_keys, items.table)
    keys = _cached(items.text_cache.keys, items.row[wanted], compute).astype(np.int64)
    return np.where(keys == hash(""), NO_TEXT, pd.factorize(keys)[0])


def _comparison_keys(table: Table, rows: Ints) -> list[int]:
    """Python's own 64-bit hash of each text. It is as wide as `text_hash`, and far quicker."""
    return [hash(_comparable_text(cell)) for cell in table.cells("output", rows)]


def _comparable_text(cell: object) -> str:
    """A text that is equal for two cells exactly if their hashes are.

    For most cells that is the cell itself. The rest take the ordinary text that has the same hash,
    or if there is none, a placeholder that no ordinary text can equal.
    """
    is_plain = isinstance(cell, str) and "\r" not in cell and ";base64," not in cell
    if is_plain and not MAY_BE_REWRITTEN.match(text := str(cell)):
        return text.rstrip()
    shown, cell_hash = content_text(cell).rstrip(), text_hash(cell)
    return shown if not shown or text_hash(shown) == cell_hash else f" {cell_hash}"


def changed_tasks(items: Items, first: Ints, second: Ints) -> Bools | None:
    """For every task, whether two sets of items differ in text. `None` if texts are not known.

    With several runs, a task is unchanged if each text makes up the same share of both sets. A
    task with an empty or unrecorded text counts as changed.
    """
    both = np.concatenate([first, second])
    codes = text_codes(items, both)
    if codes is None:
        return None
    texts, text = unique_inverse(codes - NO_TEXT)
    task = items.task.codes[both]
    keys, cell = unique_inverse(task * len(texts) + text)  # A cell is one text on one task.
    task_of_cell = keys // len(texts)

    def share_of_task(in_set: Bools) -> Floats:
        return divide(sum_by(cell, in_set), sum_by(task, in_set)[task_of_cell], 0)

    in_first = np.arange(len(both)) < len(first)
    differs = ~np.isclose(share_of_task(in_first), share_of_task(~in_first))
    differs[cell[codes == NO_TEXT]] = True
    return sum_by(task_of_cell, differs, len(items.task.names)) > 0
