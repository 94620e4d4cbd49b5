"""Records and mappings of columns as DataFrames, so that readers meet one kind of table."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, is_dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from judgecal.messages import InputError

TableData = str | os.PathLike[str] | pd.DataFrame | Iterable[Any]
"""A path, a DataFrame, records, a mapping of columns, or one column as a Series or an array."""


def as_frame(data: Any, name: str = "table") -> str | os.PathLike[str] | pd.DataFrame:
    """Records, or a mapping of columns, as a DataFrame. A path stays as it is."""
    if isinstance(data, str | os.PathLike | pd.DataFrame):
        return data
    if hasattr(data, "to_pandas"):  # Arrow, Polars and Hugging Face datasets.
        return pd.DataFrame(data.to_pandas())
    if isinstance(data, np.ndarray) and data.dtype.names:
        return pd.DataFrame(data)
    if isinstance(data, Mapping) and all(map(is_column, data.values())):
        return _from_columns(data)
    if isinstance(data, Iterable) and not isinstance(data, Mapping | bytes):
        records = [as_record(each) for each in data]
        if all(record is not None for record in records):
            # Inferring the types would turn whole numbers into floats wherever one is missing.
            return pd.DataFrame(records, dtype=object)
    raise InputError(
        "Cannot read this {type} as the {name}. Give a path, a DataFrame, a list of dicts or a "
        "dict of columns.",
        type=type(data).__name__,
        name=name,
    )


def as_record(row: Any) -> dict[Any, Any] | None:
    """A row as a dictionary, or `None` if it is not a record."""
    if isinstance(row, Mapping):
        return dict(row)
    if isinstance(row, pd.DataFrame | pd.Series) or hasattr(row, "to_pandas"):
        return None
    for method in ("model_dump", "to_dict", "_asdict"):
        if hasattr(row, method):
            return dict(getattr(row, method)())
    return asdict(row) if is_dataclass(row) and not isinstance(row, type) else None


def is_column(values: Any) -> bool:
    return isinstance(
        values, list | tuple | range | np.ndarray | pd.Series | pd.Index | ExtensionArray
    )


def as_list(value: Any) -> list[Any]:
    """Several values, one or `None`, as a list."""
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple | np.ndarray) else [value]


def _from_columns(columns: Mapping[Any, Any]) -> pd.DataFrame:
    series = aligned({f"column {key!r}": each for key, each in columns.items()}).values()
    return pd.DataFrame(dict(zip(columns, series, strict=True)))


def aligned(vectors: Mapping[str, Any]) -> dict[str, "pd.Series[Any]"]:
    """Each vector as a Series. Those with no index are matched by position, so need one length."""
    indexes = [each.index for each in vectors.values() if isinstance(each, pd.Series)]
    if len(indexes) < len(vectors):
        (first, n_first), *others = ((name, len(each)) for name, each in vectors.items())
        for name, n in others:
            if n != n_first:
                raise InputError(
                    "There are {n_first:,} values in the {first} and {n:,} in the {name}. Give one "
                    "for each output, with None where it is missing.",
                    n_first=n_first,
                    first=first,
                    n=n,
                    name=name,
                )
        if not all(index.equals(indexes[0]) for index in indexes):
            raise InputError("The Series have different indexes. Give a Series for the array too.")
    index = indexes[0] if indexes else None
    return {
        name: each if isinstance(each, pd.Series) else _as_series(each, index)
        for name, each in vectors.items()
    }


def _as_series(values: Any, index: "pd.Index[Any] | None") -> "pd.Series[Any]":
    dtype = object if isinstance(values, list | tuple) else None
    return pd.Series(values, index=index, dtype=dtype)
