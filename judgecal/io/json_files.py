"""JSON and JSON Lines, as records."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from judgecal.io import limits
from judgecal.io.journal import is_journal, read_journal
from judgecal.io.table import Table
from judgecal.messages import InputError, quoted

Record = dict[str, Any]
JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*[\[{\]]|\[\s*([-\w.]+|"[^"]*")\s*,)')


def looks_like_json(head: bytes) -> bool:
    """Whether a file starts with an object, or with a list."""
    return bool(JSON_START.match(head.decode(json.detect_encoding(head), "replace")))


def parse_json(text: str | bytes, where: str) -> Any:
    """One JSON value. NaN is allowed, since Python's tools write it."""
    try:
        value = json.loads(text)
    except RecursionError:
        raise _too_deep(where) from None
    except ValueError as error:
        near = ""
        if isinstance(error, json.JSONDecodeError):
            start = max(error.pos - 20, 0)
            near = error.doc[start : start + 50].strip()
        raise InputError(
            f"{where} is not valid JSON near {quoted(near)}. If it is cut off, get it again."
        ) from None
    may_be_deep = isinstance(text, bytes) or text.count("[") + text.count("{") > limits.NESTING
    if may_be_deep and _nests_past_the_limit(value):
        raise _too_deep(where)
    return value


def _nests_past_the_limit(value: Any) -> bool:
    level = [value]
    for _ in range(limits.NESTING + 1):
        containers = (each for each in level if isinstance(each, dict | list))
        inner = (each.values() if isinstance(each, dict) else each for each in containers)
        level = [part for parts in inner for part in parts]
    return bool(level)


def _too_deep(where: str) -> InputError:
    return InputError(f"{where} nests past the limit of {limits.NESTING} levels. Flatten it.")


def read_json(path: Path, head: bytes) -> Iterator[tuple[int, Any]]:
    """A file's values with their line numbers: one for JSON, and one a line for JSON Lines."""
    if is_journal(path) and (whole_lines := read_journal(path).records):
        yield from whole_lines
        return
    try:
        with path.open(encoding=json.detect_encoding(head)) as file:
            lines = ((n, line) for n, line in enumerate(file, 1) if line.strip())
            number, first = next(lines)
            if not first.rstrip().endswith(("}", "]")) or first.lstrip().startswith("["):
                yield number, parse_json(first + file.read(), str(path))
                return
            yield number, parse_json(first, f"{path}, line {number}")
            yield from ((n, parse_json(line, f"{path}, line {n}")) for n, line in lines)
    except UnicodeError:
        raise InputError(f"{path} is JSON but not Unicode. Save it as UTF-8.") from None


def records_to_table(name: str, records: Iterable[tuple[object, Any]], row_word: str) -> Table:
    """Numbered records as a table. They go straight into columns, so that none is kept."""
    columns: dict[str, list[object]] = {}
    places: list[object] = []
    for place, record in records:
        if not isinstance(record, dict):
            raise InputError(
                f"{name}, {row_word} {place}: {quoted(record)} is not an object. Give one a row."
            )
        for key in record:
            if key not in columns:
                limits.check_size(len(columns) * len(places), limits.CELLS, f"{name} has", "cells")
                columns[key] = [None] * len(places)
        for key, cells in columns.items():
            cells.append(record.get(key))
        places.append(place)
    return Table(name, pd.DataFrame(columns, index=pd.Index(places), dtype=object), row_word)
