"""The rows of several tables as one table, and the rows that hold an answer."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from judgecal.ingest.tables import concat_tables
from judgecal.io.table import Table
from judgecal.io.words import EMPTY
from judgecal.stats.arrays import Bools


def answered_rows(table: Table) -> Bools:
    """Which rows of a table hold a label or a skip."""
    label = table.coded("label")
    filled: Bools = np.array([text.lower() not in EMPTY for text in label.names], bool)[label.codes]
    return filled


def concat_rows(tables: Sequence[Table], name: str = "the labels") -> Table:
    """The rows of several tables, each of which still says where it is from."""
    return concat_tables(name, tables, [_places(table) for table in tables])


def _places(table: Table) -> list[str]:
    """A row that names its file already is left as it is."""
    rows = map(str, table.frame.index)
    return [row if " of " in row else f"{row} of {table.name}" for row in rows]


def concat_files(tables: Sequence[Table]) -> Table:
    """The rows of several files. What is said of the first one's columns goes for all."""
    if len(tables) == 1:
        return tables[0]
    later = (notice for table in tables[1:] for notice in table.notices if notice.code != "columns")
    notices = tuple(dict.fromkeys([*tables[0].notices, *later]))
    by_order = any(table.has_positional_ids for table in tables)
    return replace(
        concat_rows(tables, tables[0].name), notices=notices, has_positional_ids=by_order
    )
