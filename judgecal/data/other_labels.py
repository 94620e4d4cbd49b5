"""Labels that the table of labels lacks, and that lie beside the verdicts."""

from collections.abc import Iterator

import numpy as np

from judgecal.data.cutting import apply_pass_marks
from judgecal.data.items import Items
from judgecal.data.labels import Labels
from judgecal.data.lost_labels import UnusedLabels
from judgecal.data.options import ValueOptions
from judgecal.data.statements import read_cells
from judgecal.data.values import ParsedColumn
from judgecal.io.readings.columns import ColumnProfile
from judgecal.io.roles import rename_columns
from judgecal.io.table import Table
from judgecal.io.words import EMPTY
from judgecal.stats.arrays import Bools


def other_label_tables(judged: Table, labelled: Table) -> Iterator[Table]:
    """Each place, as a table with a `label` column. None counts if labels are beside verdicts."""
    if labelled is judged:
        return
    for column in (
        ColumnProfile(judged, key) for key in judged.original_names or judged.columns if key in judged
    ):
        of_people = judged.original_names and column.named_for_people and not column.topic
        if column.key == "label" or (of_people and column.key != "verdict"):
            yield rename_columns(judged, {column.key: "label"})


def conflicting_labels(
    items: Items, labels: Labels, read: tuple[ParsedColumn, ParsedColumn], place: Table, options: ValueOptions
) -> list[UnusedLabels]:
    """The rows of another place that say what `labels` do not. `read` is before any threshold."""
    verdicts, outcome = read[0], read[1].outcome
    cells = read_cells(items.table, place, options)[1]
    texts = [text.lower() for text in cells.texts]
    value = np.array([outcome.parse(text) for text in texts], float)[cells.codes]
    filled: Bools = np.array([text not in EMPTY for text in texts], bool)[cells.codes]
    if 2 * np.count_nonzero(~np.isnan(value)) <= np.count_nonzero(filled):
        return []  # The column holds something else, such as the product's own answer.
    item, swapped = items.match(place)
    value = apply_pass_marks(verdicts, ParsedColumn(place, outcome, value, ~filled), options)[1].values
    value = np.where(swapped, 1 - value, value)
    as_voted = np.isin(item + 1j * value, labels.item + 1j * labels.value)
    first = np.zeros(len(place), bool)  # Each judge's row repeats the label.
    first[np.unique(item + 1j * np.nan_to_num(value, nan=-1), return_index=True)[1]] = True
    return UnusedLabels.where(filled & first & ~as_voted, "elsewhere", place, item, value)
