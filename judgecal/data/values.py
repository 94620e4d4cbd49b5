"""A column of verdicts or labels, turned into the numbers of its outcome."""

import math
from dataclasses import dataclass

import numpy as np

from judgecal.data.outcomes import Outcome
from judgecal.data.outcomes.cells import GradeCells
from judgecal.data.statements import (
    NO_VALUE,
)
from judgecal.io import words
from judgecal.io.table import Table
from judgecal.messages import AmbiguousError, InputError, Notice, count, listing, quoted
from judgecal.stats.arrays import Bools, Floats

FEW_STRAYS = 4
KNOWN_WORDS = words.PASSES | words.FAILS | words.FIRST_WINS | words.SECOND_WINS | words.TIES


@dataclass(frozen=True, eq=False)
class ParsedColumn:
    """A column's values on each row of its table, with NaN for none.

    Attributes:
        declined: The rows on which someone looked and gave no grade, as with `skip` or `unsure`.
    """

    table: Table
    outcome: Outcome
    values: Floats
    declined: Bools
    notices: tuple[Notice, ...] = ()


def parse_column(cells: GradeCells, outcome: Outcome) -> ParsedColumn:
    """Parse a column. A verdict that is not allowed is unscored, and such a label is an error."""
    texts = [text.lower() for text in cells.texts]
    values = np.array([outcome.parse(text) for text in texts], float)
    declined, off = np.zeros((2, len(texts)), bool)
    for code in np.flatnonzero(np.isnan(values) & (cells.counts > 0)).tolist():
        if words.is_non_grade(texts[code]):
            declined[code] = True
        elif texts[code] in words.EMPTY:
            continue
        elif outcome.violated_range(texts[code]):
            off[code] = True
        else:
            raise _not_a_value(cells, outcome, code, ~np.isnan(values))
    notices = (
        *_off_limits(cells, outcome, off, ~np.isnan(values)),
        *_doubts(cells, np.isnan(values)),
    )
    return ParsedColumn(cells.table, outcome, values[cells.codes], declined[cells.codes], notices)


def _not_a_value(cells: GradeCells, outcome: Outcome, code: int, given: Bools) -> InputError:
    this, text = np.arange(len(given)) == code, cells.texts[code].lower()
    of_another_kind = text in KNOWN_WORDS or not math.isnan(words.parse_number(text))
    if of_another_kind and given.any():
        return cells.mixed_kinds_error(given, this)
    doubt = (
        f"{cells.example(this)} is not a {cells.role}. Write {outcome.allowed_text}, or say what it "
        "means with `value={'WORD': 'MEANING'}`."
    )
    strays = [
        w for w in cells.words if math.isnan(outcome.parse(w)) and not words.is_non_grade(w)
    ]
    if (
        len(strays) > FEW_STRAYS
        or sum(map(cells.words.__getitem__, strays)) > cells.counts[given].sum()
    ):
        return InputError(doubt)
    return AmbiguousError(
        f"{doubt} It may mean no grade.", [{"value": dict.fromkeys(strays, NO_VALUE)}]
    )


def _off_limits(cells: GradeCells, outcome: Outcome, off: Bools, given: Bools) -> list[Notice]:
    if not off.any():
        return []
    what, n = outcome.violated_range(cells.texts[int(off.argmax())]), int(cells.counts[off].sum())
    option = "`categories`" if outcome.categories else "`scale` or `label_scale`"
    if cells.role == "label":
        raise InputError(f"{cells.example(off)} is off {what}. Mend it, or set {option}.")
    if outcome.scale and n > cells.counts[given].sum() and cells.is_score[off].sum() > 1:
        raise InputError(
            f"{cells.example(off)} is off {what}, as most verdicts are. `scale` is the judge's "
            "range, and `label_scale` the people's."
        )
    message = f"Unscored, being off {what}: {count(n, 'verdict')} ({cells.example(off)})."
    return [Notice("off_scale", message)]


def _doubts(cells: GradeCells, no_value: Bools) -> list[Notice]:
    """A word such as 'unknown' could have been meant as a category, so say how it was read."""
    doubtful = cells.matching(*words.ABSTENTIONS, "n/a", NO_VALUE) & no_value & (cells.counts > 0)
    doubts = [cells.texts[code] for code in np.flatnonzero(doubtful)]
    if not doubts:
        return []
    read_as = "unscored" if cells.role == "verdict" else "no label"
    message = (
        f"Read as {read_as}: the {cells.role} {listing(map(quoted, doubts))}, on "
        f"{count(int(cells.counts[doubtful].sum()), 'row')}. If it is a category, list them all "
        "with `categories`."
    )
    return [Notice("no_grade", message)]
