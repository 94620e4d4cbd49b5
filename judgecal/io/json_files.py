"""Parse JSON and JSON Lines files into numbered records, and records into a table."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from judgecal.io import limits
from judgecal.io.journal import is_journal, read_journal
from judgecal.io.table import Table
from judgecal.messages import InputError, Message, quoted

Record = dict[str, Any]
JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*[\[{\]]|\[\s*([-\w.]+|"[^"]*")\s*,)')
CODE_FENCE = "```"
PREAMBLE = re.compile(r'(?:(?:[^"\n]{0,200}\n){0,3}?```.*\n)?(?:\s*(?:#|//).*\n)*')
"""What may come before JSON: a Markdown fence within the first few lines, and comments. A fence
after a quotation mark may be inside a cell of a CSV file."""


def looks_like_json(head: bytes) -> bool:
    """Whether a file's first bytes start a JSON object or list, after any `PREAMBLE`."""
    return bool(JSON_START.match(_split_preamble(head)[1]))


def _split_preamble(head: bytes) -> tuple[int, str]:
    """How many lines the preamble has, and the text after it."""
    text = head.decode(json.detect_encoding(head), "replace")
    rest = PREAMBLE.sub("", text, count=1)
    return text.count("\n") - rest.count("\n"), rest


def read_json(path: Path, name: Message, head: bytes) -> Iterator[tuple[int, Any]]:
    """A file's values with their line numbers: one for JSON, and one a line for JSON Lines."""
    if is_journal(path) and (whole_lines := read_journal(path).records):
        yield from whole_lines  # A crash may have cut off some of a journal's lines.
        return
    try:
        with path.open(encoding=json.detect_encoding(head)) as file:
            numbered = islice(enumerate(file, 1), _split_preamble(head)[0], None)
            lines = ((n, line) for n, line in numbered if line.strip() not in ("", CODE_FENCE))
            number, first = next(lines)
            is_json_lines = first.rstrip().endswith(("}", "]")) and first.lstrip()[0] != "["
            if not is_json_lines:
                document = (first + file.read()).rstrip().removesuffix(CODE_FENCE)
                yield number, parse_json(document, name)
                return
            yield number, parse_json(first, name, number)
            for number, line in lines:
                yield number, parse_json(line, name, number)
    except UnicodeError:
        raise InputError("{name} is JSON but not Unicode. Save it as UTF-8.", name=name) from None


def parse_json(text: str | bytes, name: str, line: int | None = None) -> Any:
    """Parse one JSON value. NaN is allowed, since Python writes it.

    Args:
        text: The JSON.
        name: What an error calls its source.
        line: Its line in a JSON Lines file.
    """
    try:
        value = json.loads(text)
    except RecursionError:
        raise _too_deep(name, line) from None
    except ValueError as error:
        raise InputError(
            "{place} is not valid JSON near {excerpt}. If it is cut off, get it again.",
            place=_place(name, line),
            excerpt=quoted(_excerpt(error)),
        ) from None
    may_be_deep = isinstance(text, bytes) or text.count("[") + text.count("{") > limits.NESTING
    if may_be_deep and _nests_past_the_limit(value):
        raise _too_deep(name, line)
    return value


def _place(name: str, line: int | None) -> str:
    return name if line is None else Message("{name}, line {line}", name=name, line=line)


def _excerpt(error: ValueError) -> str:
    if not isinstance(error, json.JSONDecodeError):
        return ""
    start = max(error.pos - 20, 0)
    return error.doc[start : start + 50].strip()


def _nests_past_the_limit(value: Any) -> bool:
    level = [value]
    for _ in range(limits.NESTING + 1):
        containers = (each for each in level if isinstance(each, dict | list))
        children = (each.values() if isinstance(each, dict) else each for each in containers)
        level = [child for siblings in children for child in siblings]
    return bool(level)


def _too_deep(name: str, line: int | None) -> InputError:
    return InputError(
        "{place} nests past the limit of {limit} levels. Flatten it.",
        place=_place(name, line),
        limit=limits.NESTING,
    )


def records_to_table(name: Message, records: Iterable[tuple[object, Any]], row_unit: str) -> Table:
    """Numbered records as a table. Cells go straight into columns, so no record is kept."""
    columns: dict[str, list[object]] = {}
    places: list[object] = []
    for place, record in records:
        if not isinstance(record, dict):
            raise InputError(
                "{name}, {unit} {place}: {value} is not an object. Give one object for each row.",
                name=name,
                unit=row_unit,
                place=place,
                value=quoted(record),
            )
        for key in record:
            if key not in columns:
                limits.check_size(len(columns) * len(places), limits.CELLS, name + " has", "cells")
                columns[key] = [None] * len(places)
        for key, cells in columns.items():
            cells.append(record.get(key))
        places.append(place)
    # pandas would turn a `Message` into a plain string, which shows its folders on a shared page.
    has_messages = bool(places) and isinstance(places[0], Message)
    index = pd.Index(places, dtype=object if has_messages else None)
    return Table(name, pd.DataFrame(columns, index=index, dtype=object), row_unit)
