"""The index of a returned DataFrame, by which pandas aligns it with the table that was given."""

from typing import Any

import pandas as pd

from judgecal.io.table import Table

NOT_ALIGNED = "judgecal_not_aligned"
"""In `attrs`, marks a frame whose index says nothing of the input's rows. Its Series inherit it."""


def with_input_index(frame: pd.DataFrame, table: Table, rows: "pd.Index[Any]") -> pd.DataFrame:
    """The frame, indexed as its input is. A file's rows are numbered from 0.

    Readers differ on whether an empty row counts. So a sheet with one among its rows gets labels
    such as 'row 7', which align with nothing.

    Args:
        table: The input, as it was read.
        rows: For each row of the frame, the entry of the table's index that it comes from.
    """
    if table.row_unit == "index":
        # pandas refuses to group or merge on a name that is both a column and an index level.
        return frame.set_axis(rows.set_names([None if n in frame else n for n in rows.names]))
    numbers = table.frame.index.unique()
    if pd.api.types.is_integer_dtype(numbers):
        numbers = numbers.sort_values()
        if table.row_unit == "row" and numbers[-1] - numbers[0] >= len(numbers):
            return frame.set_axis([f"row {number}" for number in rows])
    return frame.set_axis(pd.Index(numbers.get_indexer(rows)))
