"""The hashes of the judged texts, which tell whether two outputs are the same.

A table either records them in a `text_hash` column, or has an `output` column to hash. Hashing is
expensive, so a row is hashed only when it is asked for, and the items keep the result. To compare
the texts within one table, use `text_codes`, which rarely needs a hash at all.
"""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from judgecal.data.items import Items
from judgecal.io.table import Table, is_arrow_text
from judgecal.io.texts import content_text, same_text, same_text_if_trimmed, text_hash
from judgecal.stats.arrays import Bools, Floats, Ints, divide, sum_by, unique_inverse

HashLookup = Callable[[Ints], list[str]]
"""Gives the hash of the text on each of some rows or items, or '' where it is not recorded."""

EMPTY_TEXT_HASH = text_hash("")
FILE_NAME = re.compile(r"\S+(\.[a-z]{2,5}|/\S+)")
N_CHECKED_FOR_FILE_NAMES = 20
SPECIAL_STARTS = "'<["
"""A text that starts so may be an escaped formula, a model's thinking or a chat transcript."""
NO_TEXT = -1
HASH_BATCH_SIZE = 2_000
"""So many texts are turned into Python strings at a time, which bounds the memory used."""


def text_hashes(
    table: Table, *, paired: bool = False, cache: NDArray[np.object_] | None = None
) -> HashLookup | None:
    """A lookup of the hashes on a table's rows, or `None` if it has neither hashes nor texts.

    Args:
        paired: Whether the rows are pairs, for which only a recorded hash counts.
        cache: The hashes that are known already, with `None` for the rest. It is filled in.
    """
    if "text_hash" not in table and (paired or "output" not in table):
        return None

    def lookup(rows: Ints) -> list[str]:
        known = np.full(len(table), None, object) if cache is None else cache
        missing = np.unique(rows[pd.isna(known[rows])])
        for start in range(0, len(missing), HASH_BATCH_SIZE):
            batch = missing[start : start + HASH_BATCH_SIZE]
            known[batch] = _hash_rows(table, batch)
        return list(known[rows])

    return lookup


def _hash_rows(table: Table, rows: Ints) -> list[str]:
    if "text_hash" in table:
        return table.texts("text_hash", rows)
    hashes = map(text_hash, table.cells("output", rows))
    return ["" if each.startswith(EMPTY_TEXT_HASH) else each for each in hashes]


def row_hashes(items: Items) -> HashLookup | None:
    """`text_hashes` for the items' own table. No row is hashed twice."""
    return text_hashes(items.table, paired=items.pairwise, cache=items.text_cache.hashes)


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
    table, cache = items.table, items.text_cache
    if "text_hash" in table or not is_arrow_text(table.frame["output"].dtype):
        hashes = np.array(lookup(wanted), object)
        return np.where(hashes == "", NO_TEXT, pd.factorize(hashes)[0])
    if cache.codes is None:
        cache.codes = _code_outputs(items)
    return cache.codes[items.row[wanted]]


def _code_outputs(items: Items) -> Ints:
    """Code a column of strings in Arrow, by comparing the texts themselves.

    The hash of most texts depends only on their characters, less trailing white space. The others
    are hashed, and replaced with a text that is equal to just those of the same hash.
    """
    table, lookup = items.table, row_hashes(items)
    assert lookup is not None
    texts = pa.chunked_array(pa.array(table.frame["output"].array)).cast(pa.large_string())
    texts = pc.ascii_rtrim_whitespace(texts.fill_null(""))
    is_special = _may_be_rewritten(texts)
    if is_special.any():
        rows = np.flatnonzero(is_special)
        stand_ins = map(_stand_in, table.cells("output", rows), lookup(rows))
        texts = pc.replace_with_mask(
            texts.combine_chunks(), pa.array(is_special), pa.array(stand_ins, pa.large_string())
        )
    codes, _ = pd.arrays.ArrowExtensionArray(texts).factorize()
    return np.where(np.asarray(pc.binary_length(texts)) == 0, NO_TEXT, codes)


def _may_be_rewritten(texts: pa.ChunkedArray) -> Bools:
    """Which texts `text_hash` may trim further, unescape or parse before it hashes them."""
    first = pc.utf8_slice_codeunits(texts, 0, 1)
    last = pc.utf8_slice_codeunits(texts, -1)
    characters = {*pc.unique(first).to_pylist(), *pc.unique(last).to_pylist()}
    spaces = [character for character in characters if character.isspace()]
    starts_specially = pc.is_in(first, pa.array([*spaces, *SPECIAL_STARTS], texts.type))
    ends_in_space = pc.is_in(last, pa.array(spaces, texts.type))
    has_carriage_return = pc.match_substring_regex(texts, "\r")
    return np.asarray(pc.or_(pc.or_(starts_specially, ends_in_space), has_carriage_return))


def _stand_in(cell: str, cell_hash: str) -> str:
    """The ordinary text with this hash, if there is one, and otherwise a unique placeholder."""
    if not cell_hash:
        return ""
    shown = content_text(cell).rstrip()
    return shown if text_hash(shown) == cell_hash else f" {cell_hash}"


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
