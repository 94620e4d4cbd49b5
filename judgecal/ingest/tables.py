"""Several files' tables as one, in which each row still tells its file."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from os.path import commonpath
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from judgecal.ingest import mapping as readings
from judgecal.ingest.roles import columns_for_role, map_by_name, normalise_header
from judgecal.io import logs
from judgecal.io.formats import read_file
from judgecal.io.logs.log import Log
from judgecal.io.sheets import is_sheet
from judgecal.io.sources import Source
from judgecal.io.table import Table
from judgecal.messages import InputError, count, listing


def concat_tables(name: str, tables: Sequence[Table], places: Sequence[list[str]]) -> Table:
    """The rows of several tables. `places` has, for each table, where each of its rows is from."""
    frames = [
        table.frame.astype(object).set_axis(own) for table, own in zip(tables, places, strict=True)
    ]
    spelled = {key: text for table in tables for key, text in table.original_names.items()}
    return Table(name, pd.concat(frames), original_names=spelled)


def stack_files(name: str, tables: list[Table], what: str, each_file: str) -> Table:
    """The tables, one below another. `each_file` is the role that a file's name has."""
    files = list(zip(tables, _stems(tables), strict=True))
    named = [_named_rows(table, stem, what, each_file) for table, stem in files]
    whole = concat_tables(name, named, [_places(table, stem) for table, stem in files])
    notices = tuple(notice for table in tables for notice in table.notices)
    message = f"{name} holds {count(len(tables), 'table')}, read as one."
    if each_file == "annotator":
        message += " The verdicts name no agent, so a file that names no annotator is one person's."
    return replace(whole, notices=notices).with_notice("files", message)


def _stems(tables: list[Table]) -> list[str]:
    """The files' names without their endings, and with their folders if two are alike."""
    stems = [Path(table.name).stem for table in tables]
    if len(set(stems)) == len(stems):
        return stems
    paths = [Path(table.name).absolute() for table in tables]
    root = commonpath([path.parent for path in paths])
    return [path.relative_to(root).with_suffix("").as_posix() for path in paths]


def _named_rows(table: Table, stem: str, what: str, each_file: str) -> Table:
    named: dict[str, Any] = {}
    if not (each_file in table or "agent_a" in table):
        named[each_file] = stem
    if what == "labels" and is_sheet(table):  # Each person fills in a copy of the sheet.
        nameless = {"": stem, "second": f"{stem}, second"}
        people = table.texts("annotator", np.arange(len(table)))
        named["annotator"] = [nameless.get(person, person) for person in people]
    return replace(table, frame=table.frame.assign(**named))


def _places(table: Table, stem: str) -> list[str]:
    return [f"{row} of {stem}{Path(table.name).suffix}" for row in table.frame.index]


TableSource = str | PathLike[str] | pd.DataFrame | Source | Table
TABLE_SUFFIXES = (
    ".eval",
    ".json",
    ".jsonl",
    ".ndjson",
    ".csv",
    ".tsv",
    ".xlsx",
    ".xls",
    ".parquet",
    ".gz",
)
LISTINGS = ("logs.json", "listing.json", "eval-set.json")
"""Inspect writes these beside its logs."""


def read_table(given: TableSource, what: str) -> Table:
    """Read a table. `what` says which: `verdicts`, `labels`, `outputs`, `inventory` or `sheet`."""
    table, source = _opened(given, what)
    return table if source is None else _with_roles(table, source, what)


def read_table_pair(verdicts: TableSource, labels: TableSource) -> tuple[Table, Table]:
    """Read the judge's table and the people's, each in the light of the other."""
    judged, how_judged = _opened(verdicts, "verdicts")
    each_file = "agent" if _names_agents(judged, how_judged) else "annotator"
    labelled, how_labelled = _opened(labels, "labels", each_file)
    is_a_copy = judged.columns == labelled.columns and judged.frame.equals(labelled.frame)
    if how_judged and is_a_copy and any(name in judged for name in ("verdict", "label")):
        both = _with_roles(judged, how_judged, "verdicts")  # No verdict may pass for its own label.
        return both, both
    if how_labelled is None or is_sheet(labelled):
        judged = judged if how_judged is None else _with_roles(judged, how_judged, "verdicts")
        return judged, labelled
    return readings.read_two(judged, labelled, (how_judged or Source(""), how_labelled))


def read_labels_table(given: TableSource, as_verdicts: Table) -> Table:
    """Labels that come with no verdicts. In a folder, a file is then a person's and no agent's."""
    table, source = _opened(given, "labels", "annotator")
    return table if source is None or is_sheet(table) else as_verdicts


def _names_agents(table: Table, source: Source | None) -> bool:
    stated = source.columns if source else {}
    return any(
        role in stated or columns_for_role(role, table.columns) for role in ("agent", "agent_a")
    )


def _opened(given: TableSource, what: str, each_file: str = "agent") -> tuple[Table, Source | None]:
    """A table's cells, and how to read them. That is `None` if its columns have their roles."""
    if isinstance(given, Table):
        return given, None
    source = given if isinstance(given, Source) else Source(given)
    if isinstance(source.data, pd.DataFrame):
        return _tidied(Table(f"the {what} DataFrame", source.data, "index"), what), source
    parts = read_files([Path(source.data)], source, what)
    if len(parts) == 1 and isinstance(parts[0], Table):
        return _tidied(parts[0], what), source
    return combine_files(str(source.data), parts, source, what, each_file), None


def read_files(paths: list[Path], source: Source, what: str) -> list[Table | Log]:
    """Each file, and each file in each folder, as the table or the log that it is."""
    listed = [list_files(path) for path in paths]
    files = [file for tables, _ in listed for file in tables]
    others = [file.name for _, left_out in listed for file in left_out]
    if not files:
        raise InputError(f"{paths[0]} holds no table or log. Check the folder.")
    first, *rest = (read_file(file, source, what) for file in files)
    remark = f"Not read, as their endings are not a table's: {listing(others)}."
    if others and isinstance(first, Log):
        first.remarks.append(remark)
    elif others and isinstance(first, Table):
        first = first.with_notice("files_not_read", remark)
    return [first, *rest]


def list_files(path: Path) -> tuple[list[Path], list[Path]]:
    """A file itself; or a folder's tables and logs, and the files with other endings."""
    if not path.is_dir():
        return [path], []
    visible = [
        file
        for file in sorted(path.rglob("*"))
        if not (file.name in LISTINGS or file.name.startswith((".", "~")) or file.is_dir())
    ]
    tables = [file for file in visible if file.suffix.lower() in TABLE_SUFFIXES]
    return tables, [file for file in visible if file.suffix.lower() not in TABLE_SUFFIXES]


def combine_files(
    name: str, parts: list[Table | Log], source: Source, what: str, each_file: str = "agent"
) -> Table:
    """One table from what `read_files` gave. `each_file` is the role that a file's name has."""
    found = [part for part in parts if isinstance(part, Log)]
    tables = [_finished(part, source, what) for part in parts if isinstance(part, Table)]
    if found and tables:
        raise InputError(
            f"{name} mixes logs with other files, such as {tables[0].name}. Keep them apart."
        )
    if found:
        log = logs.combine(name, found, source)
        return map_by_name(_tidied(log.to_table(what), what), source.without(*log.used_roles), what)
    return tables[0] if len(tables) == 1 else stack_files(name, tables, what, each_file)


def _tidied(table: Table, what: str) -> Table:
    if table.columns:
        table = normalise_header(table).without_empty_rows()
    if not len(table):
        raise InputError(f"{table.name} has no rows. Check that it is the {what} table.")
    return table


def _with_roles(table: Table, source: Source, what: str) -> Table:
    if what == "verdicts":
        return readings.read_one(table, source)
    if what == "labels" and not is_sheet(table):
        return readings.read_labels_alone(table, source)
    return map_by_name(table, source, "sheet" if what == "labels" else what)


def _finished(table: Table, source: Source, what: str) -> Table:
    return _with_roles(_tidied(table, what), source, what)


def concat_rows(tables: Sequence[Table], name: str = "the labels") -> Table:
    """The rows of several tables, each of which still says where it is from."""
    places = [
        [row if " of " in row else f"{row} of {table.name}" for row in map(str, table.frame.index)]
        for table in tables
    ]
    return concat_tables(name, tables, places)
