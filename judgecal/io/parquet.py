"""Parquet files. A repeated text is stored once, so a small file can be a huge table."""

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
from judgecal.messages import InputError, quoted

LARGE_COLUMN_BYTES = 50_000_000
GROWTH = 4
"""A large column that grows this many times when written out has each of its texts held once."""
MANY_ROWS, FEW_ROWS = 65_536, 32


def read_parquet(path: Path) -> Table:
    """The file's table, once its size is within the limits."""
    from pyarrow import parquet

    try:
        about = parquet.read_metadata(path)
        _check_stated_size(path, about)
        packed = parquet.ParquetFile(path, read_dictionary=_dictionary_columns(about))
        shared = _mostly_repeats(packed, _text_sizes(path, packed))
        table = parquet.ParquetFile(path, read_dictionary=shared).read()
        frame = _as_frame(table, shared)
    except pa.ArrowException as error:
        raise InputError(f"{path} is cut off or damaged ({error}). Get it again.") from None
    return Table(str(path), frame.set_axis(pd.RangeIndex(1, len(frame) + 1)))


def _chunks(about: Any, column: int) -> list[Any]:
    return [about.row_group(group).column(column) for group in range(about.num_row_groups)]


def _check_stated_size(path: Path, about: Any) -> None:
    limits.check_size(about.num_rows * about.num_columns, limits.CELLS, f"{path} has", "cells")
    unpacked = 0
    for column in range(about.num_columns):
        value_bytes = max(about.schema.column(column).length or 0, 4)
        for chunk in _chunks(about, column):
            unpacked += max(chunk.total_uncompressed_size, chunk.num_values * value_bytes)
    limits.check_size(unpacked, limits.FILE_BYTES, f"{path} unpacks to")


def _dictionary_columns(about: Any) -> list[int]:
    """The columns of text that Arrow can read without writing out their repeats."""
    return [
        column
        for column in range(about.num_columns)
        if about.schema.column(column).physical_type == "BYTE_ARRAY"
        and not any("DELTA" in "".join(chunk.encodings) for chunk in _chunks(about, column))
    ]


def _text_sizes(path: Path, packed: Any) -> dict[str, int]:
    """Each column's bytes of text, with repeats written out. It stops once past the limit."""
    sizes: dict[str, int] = {}
    for field in packed.schema_arrow:
        sizes[field.name] = 0
        for size in _batch_sizes(packed, field):
            sizes[field.name] += size
            if sum(sizes.values()) > limits.FILE_BYTES:
                largest = max(sizes, key=sizes.__getitem__)
                raise InputError(
                    f"{path} holds {sum(sizes.values()):,} bytes of text or more once repeated "
                    f"cells are written out, past the limit of {limits.FILE_BYTES:,}. The largest "
                    f"column is {quoted(largest)}. Save the file without it, or split it up."
                )
    return sizes


def _mostly_repeats(packed: Any, sizes: dict[str, int]) -> list[str]:
    stored: Counter[str] = Counter()
    for column in range(packed.metadata.num_columns):
        for chunk in _chunks(packed.metadata, column):
            stored[chunk.path_in_schema] += chunk.total_uncompressed_size
    return [
        field.name
        for field in packed.schema_arrow
        if pa.types.is_dictionary(field.type)
        and sizes[field.name] > max(LARGE_COLUMN_BYTES, GROWTH * stored[field.name])
    ]


def _batch_sizes(packed: Any, field: pa.Field) -> Iterator[int]:
    kinds = list(_leaf_types(field.type))
    written_out = any(map(_is_text, kinds))
    if not written_out and not any(map(pa.types.is_dictionary, kinds)):
        return
    rows = FEW_ROWS if written_out else MANY_ROWS
    for group in range(packed.num_row_groups):
        for batch in packed.iter_batches(rows, row_groups=[group], columns=[field.name]):
            yield sum(map(_text_bytes, batch.columns))


def _is_text(kind: pa.DataType) -> bool:
    return str(kind).removeprefix("large_").startswith(("string", "binary"))


def _leaf_types(kind: pa.DataType) -> Iterator[pa.DataType]:
    if isinstance(kind, pa.BaseExtensionType):
        kind = kind.storage_type
    if not kind.num_fields:
        yield kind
    for i in range(kind.num_fields):
        yield from _leaf_types(kind.field(i).type)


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


def _as_frame(table: pa.Table, shared: list[str]) -> pd.DataFrame:
    """In the `shared` columns, the rows that hold one text all point to the same string."""
    positions = [i for i, name in enumerate(table.column_names) if name in shared]
    others = [i for i in range(table.num_columns) if i not in positions]
    frame: pd.DataFrame = table.select(others).to_pandas(
        ignore_metadata=True, integer_object_nulls=True
    )
    for i in positions:
        cells = np.concatenate([_shared_texts(chunk) for chunk in table.column(i).chunks])
        column = pd.Series(cells, dtype=object)
        frame.insert(i, table.column_names[i], column, allow_duplicates=True)
    return frame


def _shared_texts(chunk: pa.DictionaryArray) -> Any:
    texts = np.array([*chunk.dictionary.to_pylist(), None], object)
    return texts[chunk.indices.cast(pa.int64()).fill_null(-1).to_numpy()]
