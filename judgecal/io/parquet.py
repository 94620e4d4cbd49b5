"""Read Parquet files within the size limits.

Parquet stores a repeated text once, so a small file can expand to a huge table. The expanded size
is measured before the table is built, and heavily repeated texts stay shared in memory.
"""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from judgecal.io import limits
from judgecal.io.table import Table
from judgecal.messages import InputError, Message, quoted

LARGE_COLUMN_BYTES = 50_000_000
EXPANSION_RATIO = 4
"""A large column that expands this many times keeps one copy of each of its texts."""
DICTIONARY_BATCH_ROWS = 65_536
EXPANDED_BATCH_ROWS = 32
"""Texts that Arrow must expand to read are measured a few at a time."""
MIN_VALUE_BYTES = 4


def read_parquet(path: Path, name: Message) -> Table:
    """Read a Parquet file, if its expanded size is within the limits."""
    from pyarrow import parquet

    try:
        metadata = parquet.read_metadata(path)
        _check_declared_size(name, metadata)
        file = parquet.ParquetFile(path, read_dictionary=_dictionary_columns(metadata))
        repetitive = _repetitive_columns(file, _expanded_text_sizes(name, file))
        table = parquet.ParquetFile(path, read_dictionary=repetitive).read()
        frame = _to_frame(table, repetitive)
    except pa.ArrowException as error:
        raise InputError(
            "{name} is cut off or damaged ({error}). Get it again.", name=name, error=error
        ) from None
    return Table(name, frame.set_axis(pd.RangeIndex(1, len(frame) + 1)))


def _chunks(metadata: Any, column: int) -> list[Any]:
    """The metadata of a column in each row group."""
    return [metadata.row_group(group).column(column) for group in range(metadata.num_row_groups)]


def _check_declared_size(name: Message, metadata: Any) -> None:
    n_cells = metadata.num_rows * metadata.num_columns
    limits.check_size(n_cells, limits.CELLS, name + " has", "cells")
    n_bytes = 0
    for column in range(metadata.num_columns):
        value_bytes = max(metadata.schema.column(column).length or 0, MIN_VALUE_BYTES)
        for chunk in _chunks(metadata, column):
            n_bytes += max(chunk.total_uncompressed_size, chunk.num_values * value_bytes)
    limits.check_size(n_bytes, limits.FILE_BYTES, name + " unpacks to")


def _dictionary_columns(metadata: Any) -> list[int]:
    """The text columns that Arrow can read as dictionaries, without expanding their repeats."""
    return [
        column
        for column in range(metadata.num_columns)
        if metadata.schema.column(column).physical_type == "BYTE_ARRAY"
        and not any("DELTA" in "".join(chunk.encodings) for chunk in _chunks(metadata, column))
    ]


def _expanded_text_sizes(name: Message, file: Any) -> dict[str, int]:
    """Each column's bytes of text, counting every repeat. Raises as soon as they pass the limit."""
    sizes: dict[str, int] = {}
    for field in file.schema_arrow:
        sizes[field.name] = 0
        for size in _batch_text_sizes(file, field):
            sizes[field.name] += size
            if sum(sizes.values()) > limits.FILE_BYTES:
                raise InputError(
                    "{name} holds {size:,} bytes of text or more once repeated cells are "
                    "expanded, past the limit of {limit:,}. The largest column is {column}. Save "
                    "the file without it, or split it up.",
                    name=name,
                    size=sum(sizes.values()),
                    limit=limits.FILE_BYTES,
                    column=quoted(max(sizes, key=sizes.__getitem__)),
                )
    return sizes


def _batch_text_sizes(file: Any, field: pa.Field) -> Iterator[int]:
    leaf_types = list(_leaf_types(field.type))
    if any(map(_is_text, leaf_types)):
        n_rows = EXPANDED_BATCH_ROWS
    elif any(map(pa.types.is_dictionary, leaf_types)):
        n_rows = DICTIONARY_BATCH_ROWS
    else:
        return
    for group in range(file.num_row_groups):
        for batch in file.iter_batches(n_rows, row_groups=[group], columns=[field.name]):
            yield sum(map(_text_bytes, batch.columns))


def _is_text(data_type: pa.DataType) -> bool:
    return str(data_type).removeprefix("large_").startswith(("string", "binary"))


def _leaf_types(data_type: pa.DataType) -> Iterator[pa.DataType]:
    if isinstance(data_type, pa.BaseExtensionType):
        data_type = data_type.storage_type
    if not data_type.num_fields:
        yield data_type
    for i in range(data_type.num_fields):
        yield from _leaf_types(data_type.field(i).type)


def _text_bytes(cells: pa.Array) -> int:
    if isinstance(cells, pa.ExtensionArray):
        return _text_bytes(cells.storage)
    if pa.types.is_struct(cells.type):
        return sum(map(_text_bytes, cells.flatten()))
    if cells.type.num_fields:  # A list or a map.
        return _text_bytes(cells.values)
    if pa.types.is_dictionary(cells.type) and _is_text(cells.type.value_type):
        lengths = pc.binary_length(cells.dictionary).take(cells.indices)
        return int(pc.sum(lengths).as_py() or 0)
    return int(cells.nbytes) if _is_text(cells.type) else 0


def _repetitive_columns(file: Any, expanded: dict[str, int]) -> list[str]:
    """The large text columns that consist mostly of repeats."""
    stored: Counter[str] = Counter()
    for column in range(file.metadata.num_columns):
        for chunk in _chunks(file.metadata, column):
            stored[chunk.path_in_schema] += chunk.total_uncompressed_size
    return [
        field.name
        for field in file.schema_arrow
        if pa.types.is_dictionary(field.type)
        and expanded[field.name] > max(LARGE_COLUMN_BYTES, EXPANSION_RATIO * stored[field.name])
    ]


def _to_frame(table: pa.Table, repetitive: list[str]) -> pd.DataFrame:
    """Convert to pandas. In the `repetitive` columns, equal cells share one Python string."""
    positions = [i for i, name in enumerate(table.column_names) if name in repetitive]
    others = [i for i in range(table.num_columns) if i not in positions]
    frame: pd.DataFrame = table.select(others).to_pandas(
        ignore_metadata=True, integer_object_nulls=True
    )
    for i in positions:
        cells = np.concatenate([_shared_strings(chunk) for chunk in table.column(i).chunks])
        column = pd.Series(cells, dtype=object)
        frame.insert(i, table.column_names[i], column, allow_duplicates=True)
    return frame


def _shared_strings(chunk: pa.DictionaryArray) -> Any:
    texts = np.array([*chunk.dictionary.to_pylist(), None], object)
    return texts[chunk.indices.cast(pa.int64()).fill_null(-1).to_numpy()]
