"""The SHA-256 of whatever was given as an input."""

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


def content_hash(thing: object) -> str | None:
    """For a file it is that of its bytes. It is `None` for what cannot be read, or is too large.

    The reader of the input then says what is wrong with it.
    """
    digest = hashlib.sha256()
    try:
        for block in _blocks(thing):
            digest.update(block)
    except (OSError, ValueError):
        return None
    return digest.hexdigest()


def _blocks(thing: object) -> Iterator[bytes]:
    thing = unwrap_source(thing)
    if isinstance(thing, tuple | list):
        for each in thing:
            yield from _blocks(each)
    elif isinstance(thing, pd.DataFrame | Table):
        yield from _columns(thing.frame if isinstance(thing, Table) else thing)
    elif isinstance(thing, str | PathLike):
        for path in list_files(Path(thing))[0]:
            if not path.is_file() or path.stat().st_size > limits.FILE_BYTES:
                raise ValueError(path)
            with path.open("rb") as file:
                yield from iter(partial(file.read, BLOCK_BYTES), b"")
    elif isinstance(thing, Mapping):
        text_keys = {str(key): value for key, value in thing.items()}
        yield json.dumps(text_keys, sort_keys=True, default=str).encode()
    else:
        raise ValueError(thing)


def _columns(frame: pd.DataFrame) -> Iterator[bytes]:
    """Each column's name, and its cells as Arrow lays them out."""
    for name, column in frame.items():
        try:
            cells = pa.chunked_array(pa.array(column)).combine_chunks()
        except (pa.ArrowException, OverflowError, UnicodeError):  # Cells of several types.
            cells = pa.array([ascii(cell) for cell in column])
        yield ascii(name).encode()
        if pa.types.is_dictionary(cells.type):
            cells = cells.dictionary_decode()
        yield pa.record_batch([cells], ["cells"]).serialize()


def companion_hash(thing: object) -> str | None:
    """That of the files that are read with these, as a journal is with its sheet, if any are."""
    places = map(unwrap_source, thing if isinstance(thing, tuple | list) else [thing])
    paths = [Path(place) for place in places if isinstance(place, str | PathLike)]
    others = [other for path in paths for other in companion_files(path)]
    return content_hash(others) if others else None
