"""Other tools' logs, recognised by their content. Each tool has a module."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from judgecal.io.archives import Archive
from judgecal.io.logs import (
    alpaca_eval,
    arena_hard,
    fastchat,
    inspect_ai,
    label_studio,
    langfuse,
    promptfoo,
)
from judgecal.io.logs import tabular as flat
from judgecal.io.logs.log import Log, Records, dig, has_keys
from judgecal.io.sources import Source
from judgecal.io.table import Table
from judgecal.messages import InputError, listing

IMPORTERS: list[tuple[Callable[[Any], bool], Callable[[str, Records], Log]]] = [
    (tool.recognises, tool.read)
    for tool in (promptfoo, alpaca_eval, fastchat, arena_hard, label_studio, langfuse)
]
"""For each tool whose log is a list of records: a test of the first record, and the reader."""


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise InputError(
            f"{name} starts like a log that judgecal knows, but a record lacks a field or has "
            f"another shape ({error!r}). Export it again, or convert it to a table."
        ) from None


def from_records(name: str, first: Any, records: Records) -> Log | None:
    """The log that these records make, if the first is of a known tool."""
    for recognises, read in IMPORTERS:
        if recognises(first):
            with _reading(name):
                return read(name, records)
    return None


def from_document(name: str, document: Any) -> Log | None:
    """The log in a JSON document that holds its records further down."""
    if has_keys(document, "eval", "version"):
        with _reading(name):
            return inspect_ai.read(name, document, document.get("samples") or [])
    for path in (("results", "results"), ("results",), ("trace", "scores")):
        if isinstance(rows := dig(document, *path), list) and rows:
            return from_records(name, rows[0], enumerate(rows, 1))
    return None


def from_archive(archive: Archive) -> Log | None:
    """The log in a zip file."""
    with _reading(str(archive.path)):
        return inspect_ai.read_archive(archive)


def from_table(table: Table) -> Log | None:
    """The log in a flat file, such as CSV or Parquet."""
    shape = flat.find_layout(table)
    if shape is None:
        return None
    return from_records(table.name, dict.fromkeys(table.columns), shape.records(table))


def combine(name: str, parts: list[Log], source: Source) -> Log:
    """One tool's files as one log."""
    tools = sorted({part.tool for part in parts})
    if len(tools) > 1:
        raise InputError(f"{name} holds logs of {listing(tools)}. Import each tool's apart.")
    log = Log(tools[0], name)
    for part in parts:
        log.rows += part.rows
        log.outputs |= part.outputs
        log.skipped += part.skipped
        log.remarks += part.remarks
    if parts[0].finalise:
        with _reading(name):
            parts[0].finalise(log, source)
    return log
