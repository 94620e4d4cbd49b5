"""Texts are compared without hashing them, and are never hashed twice."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest

from judgecal.data import texts
from judgecal.data.items import find_items
from judgecal.data.texts import NO_TEXT, item_hashes, text_codes
from judgecal.ingest.tables import read_table

TRANSCRIPT = [{"role": "assistant", "content": "a b"}]
STARTS = ["", " ", "\xa0", "'", "'=", "=", "<think>x</think>", "<think>y</think>\n", "["]
BODIES = ["", "a b", "a\nb", "a\r\nb", "a\rb", "é", json.dumps(TRANSCRIPT)]
ENDS = ["", "\n", "\r\n", "\u3000"]
CELLS = [None, *map("".join, product(STARTS, BODIES, ENDS))]


def items_of(cells):
    return find_items(
        read_table(pd.DataFrame({"task": range(len(cells)), "output": cells}), "outputs")
    )


@pytest.mark.parametrize(
    "cells",
    [pd.array(CELLS, "string[pyarrow]"), pd.Series([*CELLS, TRANSCRIPT, 7, "7"], dtype=object)],
    ids=["arrow", "objects"],
)
def test_codes_are_equal_exactly_where_hashes_are(cells):
    items = items_of(cells)
    every = np.arange(len(items))
    codes, hashes = text_codes(items, every), np.array(item_hashes(items)(every))
    assert 10 < len(set(codes)) < len(codes) / 2
    assert ((codes[:, None] == codes) == (hashes[:, None] == hashes)).all()
    assert ((codes == NO_TEXT) == (hashes == "")).all()


def test_a_text_is_hashed_once_and_only_if_its_hash_is_needed(monkeypatch):
    hashed = []
    monkeypatch.setattr(texts, "text_hash", lambda cell: hashed.append(cell) or f"t2-{cell}")
    items = items_of(["one text", "two texts", "three texts"])
    text_codes(items, np.arange(3))
    assert hashed == []
    item_hashes(items)(np.array([0, 1, 1]))
    item_hashes(items)(np.array([1, 0]))
    assert hashed == ["one text", "two texts"]
