"""The SHA-256 of a command's inputs, which a result records as its provenance."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from functools import partial
from os import PathLike
from pathlib import Path

import pandas as pd
import pyarrow as pa

from judgecal.io import limits
from judgecal.io.formats import list_files
from judgecal.io.journal import companion_files
from judgecal.io.sources import unwrap_source
from judgecal.io.table import Table

BLOCK_BYTES = 1 << 20


def content_hash(given: object) -> str | None:
    """The SHA-256 of a file, a folder's tables, a DataFrame, a mapping, or a list of these.

    It is `None` for anything else, and for a file that is unreadable or too large, which its
    reader then reports.
    """
    digest = hashlib.sha256()
    try:
        for block in _blocks(given):
            digest.update(block)
    except (OSError, ValueError):
        return None
    return digest.hexdigest()


def _blocks(given: object) -> Iterator[bytes]:
    given = unwrap_source(given)
    if isinstance(given, tuple | list):
        for each in given:
            yield from _blocks(each)
    elif isinstance(given, pd.DataFrame | Table):
        yield from _column_blocks(given.frame if isinstance(given, Table) else given)
    elif isinstance(given, str | PathLike):
        for path in list_files(Path(given))[0]:
            if not path.is_file() or path.stat().st_size > limits.FILE_BYTES:
                raise ValueError(path)
            with path.open("rb") as file:
                yield from iter(partial(file.read, BLOCK_BYTES), b"")
    elif isinstance(given, Mapping):
        text_keys = {str(key): value for key, value in given.items()}
        yield json.dumps(text_keys, sort_keys=True, default=str).encode()
    else:
        raise ValueError(given)


def _column_blocks(frame: pd.DataFrame) -> Iterator[bytes]:
    """Each column's name, and its cells in Arrow's serialised form."""
    for name, column in frame.items():
        try:
            cells = pa.chunked_array(pa.array(column)).combine_chunks()
        except (pa.ArrowException, OverflowError, UnicodeError):  # Cells of several types.
            cells = pa.array([ascii(cell) for cell in column])
        yield ascii(name).encode()
        if pa.types.is_dictionary(cells.type):
            cells = cells.dictionary_decode()
        yield pa.record_batch([cells], ["cells"]).serialize()


def companion_hash(given: object) -> str | None:
    """The hash of the files that are read along with these, such as a sheet's journals, if any."""
    inputs = map(unwrap_source, given if isinstance(given, tuple | list) else [given])
    paths = [Path(each) for each in inputs if isinstance(each, str | PathLike)]
    companions = [file for path in paths for file in companion_files(path)]
    return content_hash(companions) if companions else None
