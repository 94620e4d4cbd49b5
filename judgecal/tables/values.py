"""Verdicts and labels as numbers from 0 to 1, with NaN for none."""

import re
from collections.abc import Sequence

import numpy as np

from judgecal.messages import InputError, quoted
from judgecal.stats.arrays import Floats
from judgecal.tables.table import Table

NUMBER = r"-?\d+(?:\.\d+)?"
PASS_FAIL = {
    **dict.fromkeys(["pass", "passed", "yes", "y", "true", "correct", "c", "1", "1.0"], 1.0),
    **dict.fromkeys(["fail", "failed", "no", "n", "false", "incorrect", "i", "0", "0.0"], 0.0),
    "": np.nan,
}


def read_values(table: Table, column: str) -> Floats:
    """A column of passes and fails."""
    coded = table.coded(column)
    for code, word in enumerate(coded.names):
        if word.lower() not in PASS_FAIL:
            raise InputError(
                f"{table.place(int((coded.codes == code).argmax()))}: {quoted(word)} is not a "
                f"{column}. Write pass or fail, or leave the cell empty if there is none."
            )
    values: Floats = np.array([PASS_FAIL[word.lower()] for word in coded.names])[coded.codes]
    return values


def read_scale(scale: str | Sequence[float]) -> tuple[float, float]:
    """The ends of a scale, written as `1-5` or given as a pair."""
    text = scale if isinstance(scale, str) else " to ".join(map(str, scale))
    match = re.fullmatch(rf"\s*({NUMBER})\s*(?:-|–|to|\.\.|:)\s*({NUMBER})\s*", text)
    if not match or float(match[1]) >= float(match[2]):
        raise InputError(f"--scale is {quoted(text)}. Write its two ends, as in 1-5.")
    return float(match[1]), float(match[2])
