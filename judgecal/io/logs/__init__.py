"""Importers for other tools' logs, which are recognised by their content.

Each tool has a module with `recognises(first_record)` and `read(name, records)`, listed in
`IMPORTERS`. Tracing platforms share one, `platforms`. Inspect's logs are whole documents or
archives, and have their own entry points.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from typing import Any

import pandas as pd

from judgecal.io.archives import Archive
from judgecal.io.logs import (
    alpaca_eval,
    arena_hard,
    fastchat,
    inspect_ai,
    label_studio,
    promptfoo,
    tabular,
)
from judgecal.io.logs.log import Importer, Log, Records, dig, has_keys
from judgecal.io.logs.platforms import PLATFORMS
from judgecal.io.logs.tabular import LogLayout
from judgecal.io.sources import Source
from judgecal.io.table import Table
from judgecal.messages import InputError, Message, listing

IMPORTERS: list[Importer] = [promptfoo, alpaca_eval, fastchat, arena_hard, label_studio, *PLATFORMS]
RECORD_PATHS = (("results", "results"), ("results",), ("trace", "scores"))
"""Where promptfoo and Langfuse keep their records within one JSON document."""
PRINTED_SOURCE = re.compile(r"\('feedback_source', |type='\w+' metadata=|AssessmentSource\(")
"""How a cell starts if a client's object for who graded was printed, and not converted."""


def from_records(name: Message, first: Any, records: Records) -> Log | None:
    """The log that these records make, if a known tool wrote the `first` of them."""
    for importer in IMPORTERS:
        if importer.recognises(first):
            with _reporting_malformed(name):
                return importer.read(name, records)
    return None


def from_document(name: Message, document: Any) -> Log | None:
    """The log in a JSON document that holds its records further down, if it is one."""
    if has_keys(document, "eval", "version"):
        with _reporting_malformed(name):
            return inspect_ai.read(name, document, document.get("samples") or [])
    for platform in PLATFORMS:
        if platform.recognises(dig(document, platform.page_key, 0)):
            with _reporting_malformed(name):
                return platform.read_page(name, document)
    if _is_frame_by_columns(document):
        return from_frame(Table(name, pd.DataFrame(document, dtype=object), "index"))
    if _is_split_frame_of_spans(document):
        index = pd.Index(document["index"], name="span_id")
        frame = pd.DataFrame(document["data"], index, document["columns"], dtype=object)
        return from_frame(Table(name, frame, "index"))
    for path in RECORD_PATHS:
        records = dig(document, *path)
        if isinstance(records, list) and records:
            return from_records(name, records[0], enumerate(records, 1))
    return None


def _is_frame_by_columns(document: Any) -> bool:
    """Whether this is a platform's DataFrame, as `to_json` saves it by default."""
    if not isinstance(document, dict) or not all(isinstance(c, dict) for c in document.values()):
        return False
    return any(platform.recognises(dict.fromkeys(document)) for platform in PLATFORMS)


def _is_split_frame_of_spans(document: Any) -> bool:
    """Whether this is Phoenix's DataFrame, saved with `orient="split"` and its ids in the index."""
    if not has_keys(document, "columns", "data") or not isinstance(dig(document, "index", 0), str):
        return False
    return "annotator_kind" in document["columns"] and "span_id" not in document["columns"]


def from_archive(archive: Archive) -> Log | None:
    """The log in a zip file, if it is one."""
    with _reporting_malformed(archive.name):
        return inspect_ai.read_archive(archive)


def from_table(table: Table, layouts: list[LogLayout] = tabular.LAYOUTS) -> Log | None:
    """The log that was saved as this table, if it is one."""
    _check_sources_are_readable(table)
    names = {column: str(column).strip().lower().replace(" ", "_") for column in table.columns}
    respelled = table.rename(names)
    # Read as an ordinary table, a platform's records would pool people with the judge.
    for cells, layout in [
        *product([table], layouts),
        *product([respelled], tabular.PLATFORM_LAYOUTS),
    ]:
        if layout.matches(cells):
            first = dict.fromkeys(cells.columns) | next(layout.records(cells), (0, {}))[1]
            return from_records(table.name, first, layout.records(cells))
    return None


def _check_sources_are_readable(table: Table) -> None:
    """Refuse a client's records that lost who graded, since people would pass for the judge."""
    for row in table.frame.head(1).itertuples(index=False, name=None):
        if any(PRINTED_SOURCE.match(str(cell)) for cell in row if isinstance(cell, str | tuple)):
            raise InputError(
                "{name} holds a client's objects as Python prints them, so it does not show who "
                "gave each grade. Convert each record first, as in "
                "pd.DataFrame([each.model_dump() for each in feedback]), or with to_dictionary() "
                "in MLflow.",
                name=table.name,
            )


def from_frame(table: Table) -> Log | None:
    """The log in a DataFrame from a platform's client, if it is one. Its index may hold the ids."""
    frame = table.frame
    ids = [name for name in frame.index.names if str(name).endswith("id") and name not in frame]
    if ids and len(set(ids)) == len(ids):
        table = table.replace(frame=frame.reset_index(ids))
    return from_table(table, tabular.PLATFORM_LAYOUTS)


def combine(name: str, parts: list[Log], source: Source) -> Log:
    """Merge one tool's files into one log, and finalise it. The result needs no finalising."""
    tools = sorted({part.tool for part in parts})
    if len(tools) > 1:
        raise InputError(
            "{name} holds logs of {tools}. Import each tool's logs separately.",
            name=name,
            tools=listing(tools),
        )
    log = Log(tools[0], Message.from_parts([name]))
    for part in parts:
        log.rows += part.rows
        log.outputs |= part.outputs
        log.skipped += part.skipped
        log.remarks += part.remarks
        log.pages += part.pages
        log.grade_columns += part.grade_columns
    if parts[0].finalise:
        with _reporting_malformed(log.name):
            parts[0].finalise(log, source)
    return log


@contextmanager
def _reporting_malformed(name: Message) -> Iterator[None]:
    """Importers index records freely. This turns their failures into an error for the user."""
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise InputError(
            "{name} starts like a log that judgecal knows, but a record lacks a field or has "
            "another shape ({error!r}). Export it again, or convert it to a table.",
            name=name,
            error=error,
        ) from None
