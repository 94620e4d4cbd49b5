"""Auxiliary variables: what is known of every item, and so could have decided which got a label.

Besides the verdicts, these are an item's place in the file, its id, how far the verdicts on it
differ, and the file's other columns. A column that people filled in while labelling is not one.
Each variable is read only on the items that are asked for, and a long text only by its length.
"""

from collections.abc import Callable, Iterator, Sized
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from judgecal.data.dataset import Dataset
from judgecal.data.items import PAIR_COLUMNS, Items
from judgecal.data.labels import answered_rows
from judgecal.ingest.mapping import WIDE_PREFIX
from judgecal.io import column_names as vocabulary
from judgecal.io.table import CodedColumn, Table, as_text, is_arrow_text
from judgecal.io.verdict_columns import WAS_DISPUTED
from judgecal.io.words import EMPTY, parse_number
from judgecal.messages import quoted
from judgecal.sampling.balance import Values
from judgecal.stats.arrays import (
    ROUNDING_ERROR,
    Bools,
    Floats,
    Ints,
    mean_by,
    unique_inverse,
    unique_positions,
)

NOT_AUXILIARY = {
    *("task", "agent", *PAIR_COLUMNS, "run", "cluster", "criterion", "judge", "order", "repeat"),
    *("verdict", "unscored", "fingerprint", "text_hash", "example"),
    *("raw_reply", "judge_family", "judge_cost", "judge_latency"),
    *("label", "annotator", "split", "label_source", "label_scale", "agrees", "overrides"),
}
"""Columns of ids and of grades, and those that record how the grading was done."""
LABELLING_WORDS = {
    *vocabulary.PEOPLE,
    *vocabulary.REMARKS,
    *vocabulary.REVIEWS,
    *vocabulary.AGREES,
    *vocabulary.OVERRIDES,
    *("label", "labels", "labelled", "labeled", "annotated", "review", "done", "sampled"),
}
"""A column with such a word may have been filled in by whoever labelled the row…"""
SELECTION_WORDS = {"needs", "flag", "flagged", "escalate", "escalated"}
"""…unless it has one of these, and so says why the row was chosen."""
PLACEHOLDERS = EMPTY | {"todo", "to do", "pending", "unlabelled", "unlabeled", "unreviewed"}
NEARLY_ALL = 0.9
N_PEEKED_CELLS = 50
MAX_CATEGORY_LENGTH = 100
"""A column with longer cells than this is a text, and is known by its lengths."""
MIN_ROWS_PER_CATEGORY = 5
"""Values that recur less often, such as times, are put in order and not taken as categories."""


@dataclass(frozen=True, eq=False)
class AuxiliaryVariable:
    """Something that is known of labelled and unlabelled items alike.

    Attributes:
        name: What a warning calls it.
        read: Gives its values on some items, which are in increasing order.
        decided_labels: Whether it is known to have decided which items got one, with no test.
    """

    name: str
    read: Callable[[Ints], Values]
    decided_labels: bool = False


def auxiliary_variables(data: Dataset, tested: Ints) -> Iterator[AuxiliaryVariable]:
    """The columns and the position. The `tested` items show which columns come from labelling."""
    items, table = data.items, data.items.table
    is_answered = data.labelled[tested]
    if "label" in table:  # A label that is not in use may still have a note beside it.
        is_answered = is_answered | answered_rows(_cells(table, "label", items.row[tested]))
    for column in table.columns:
        if column in NOT_AUXILIARY or column.startswith(WIDE_PREFIX):
            continue
        [name], read = table.original_names_of([column]), partial(_column_values, items, column)
        if not _comes_from_labelling(name, read(tested), is_answered):
            yield AuxiliaryVariable(f"the column {quoted(name)}", read, column == WAS_DISPUTED)
    position = _positions(items)
    yield AuxiliaryVariable("their position in the file", position.take)
    by_row, by_id = (
        np.lexsort([key, items.series[tested]])
        for key in (position[tested], _id_order(items, tested))
    )
    if not table.has_positional_ids and not np.array_equal(by_row, by_id):
        yield AuxiliaryVariable("the order of their ids", partial(_id_order, items))
    if len(items) > len(items.task.names):
        yield AuxiliaryVariable("how far a task's verdicts differ", partial(_task_spread, data))


def judges_disagree(data: Dataset) -> Bools:
    """The items on which the judges differ."""
    scores = data.verdicts.score
    spread = np.fmax.reduce(scores) - np.fmin.reduce(scores)
    threshold = min(data.verdicts.outcome.disagreement_threshold, 0.5 - ROUNDING_ERROR)
    disagree: Bools = spread > threshold
    return disagree


def _positions(items: Items) -> Floats:
    """The first row of each item's task, for its agent. Labelling only first runs is harmless."""
    series_task = items.series_task
    from_end, _ = unique_positions(series_task[items.item_of_row][::-1])
    return (len(items.table) - 1 - from_end[series_task]).astype(float)


def _id_order(items: Items, among: Ints) -> Floats:
    """A key that sorts ids by length and then as text, which puts 9 before 10."""
    (tasks, position), names = unique_inverse(items.task.codes[among]), items.task.names
    lengths = np.array([len(names[code]) for code in tasks.tolist()], float)
    key: Floats = lengths * len(names) + tasks
    return key[position]


def _task_spread(data: Dataset, among: Ints) -> Floats:
    """The mean absolute deviation of the verdicts on each item's task, over agents and runs."""
    task, n_tasks = data.items.task.codes, len(data.items.task.names)
    is_wanted = np.zeros(n_tasks, bool)
    is_wanted[task[among]] = True
    items = np.flatnonzero(is_wanted[task])
    spread = np.zeros(n_tasks)
    for each in data.per_class:
        for score in each.verdicts.score[:, items]:
            deviation = np.abs(score - mean_by(task[items], score)[task[items]])
            spread += np.nan_to_num(mean_by(task[items], deviation, n_tasks))
    return spread[task[among]].round(9)


# Columns


def _column_values(items: Items, column: str, among: Ints) -> Values:
    """A column on some items. Numbers are averaged over an item's rows, as for several judges."""
    position = np.full(len(items), -1)
    position[among] = np.arange(len(among))
    rows = np.flatnonzero(position[items.item_of_row] >= 0)
    owner = position[items.item_of_row[rows]]
    values = _row_values(items.table, column, rows)
    if isinstance(values, CodedColumn):
        return values.take(unique_positions(owner)[0])
    return mean_by(owner, values, len(among))


def _row_values(table: Table, column: str, rows: Ints) -> Values:
    """A column on some rows: as numbers, as lengths, as categories or else in sorted order."""
    cells = table.frame[column]
    if cells.dtype.kind in "iuf":
        numbers: Floats = cells.iloc[rows].to_numpy(float, na_value=np.nan)
        return np.where(np.isfinite(numbers), numbers, np.nan)
    lengths = _text_lengths(table, column, rows)
    if lengths is not None:
        return np.where(lengths > 0, lengths, np.nan)

    coded = _cells(table, column, rows).coded(column)
    is_blank = _is_placeholder(coded.names)
    filled = [name for name, blank in zip(coded.names, is_blank, strict=True) if not blank]
    peeked = filled[:: len(filled) // N_PEEKED_CELLS + 1]
    if 2 * sum(not np.isnan(parse_number(name)) for name in peeked) > len(peeked):
        numbers = coded.numbers()
        return np.where(np.isfinite(numbers), numbers, np.nan)
    if len(coded.names) * MIN_ROWS_PER_CATEGORY <= len(rows):
        return coded
    return np.where(is_blank[coded.codes], np.nan, coded.codes)


def _text_lengths(table: Table, column: str, rows: Ints) -> Floats | None:
    """The lengths of a column of long texts, lists or objects. `None` for any other column."""
    cells = table.frame[column]
    if is_arrow_text(cells.dtype):  # Arrow knows the lengths without reading the texts.
        in_bytes = pc.binary_length(pa.array(cells.array)).take(rows).fill_null(0)
        lengths = np.asarray(in_bytes, float)
        return lengths if lengths.sum() > MAX_CATEGORY_LENGTH * np.count_nonzero(lengths) else None
    peeked = table.cells(column, rows[:: len(rows) // N_PEEKED_CELLS + 1])
    is_nested = str(cells.dtype).startswith(("list", "large_list", "struct", "map"))
    if not is_nested and all(len(as_text(cell)) <= MAX_CATEGORY_LENGTH for cell in peeked):
        return None
    sizes = (len(cell) if isinstance(cell, Sized) else 0 for cell in table.cells(column, rows))
    return np.fromiter(sizes, float)


def _cells(table: Table, column: str, rows: Ints) -> Table:
    """One column on some rows, as a table."""
    return Table(table.name, table.frame[column].iloc[rows].to_frame())


def _is_placeholder(texts: list[str]) -> Bools:
    return np.array([text.lower() in PLACEHOLDERS for text in texts], bool)


def _comes_from_labelling(name: str, values: Values, is_answered: Bools) -> bool:
    """Whether a column differs on labelled rows only because they were labelled.

    Such a column is filled in on hardly any other row, as notes are. Or it is named for labelling
    and the other rows have a default, as in `reviewed` with yes and no.
    """
    words = set(vocabulary.name_words(name))
    if words & SELECTION_WORDS:
        return False
    if isinstance(values, CodedColumn):
        is_filled, codes = ~_is_placeholder(values.names)[values.codes], values.codes
    else:
        is_filled, codes = ~np.isnan(values), np.unique(values, return_inverse=True)[1]
    if (is_filled & is_answered).sum() >= NEARLY_ALL * is_filled.sum():
        return True
    others = codes[~is_answered]
    has_default = np.bincount(others).max() >= NEARLY_ALL * len(others)
    return bool(has_default and words & LABELLING_WORDS)
