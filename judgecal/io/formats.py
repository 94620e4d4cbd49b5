"""The entry point for reading: a file or folder becomes raw tables, or another tool's logs.

A file's format is detected from its first bytes, whatever its suffix. The tables that come out have
their columns as the file names them; `ingest` works out what each one means.

Throughout, `what` is the kind of table that the caller wants: `verdicts`, `labels`, `outputs`,
`inventory` or `sheet`. It picks a workbook's sheet and appears in messages.
"""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

from judgecal.io import headers, json_files, limits, logs, nested_json
from judgecal.io.archives import GZIP_SIGNATURE, ZIP_SIGNATURE, gunzipped, open_archive
from judgecal.io.column_names import normalise_header
from judgecal.io.journal import is_journal
from judgecal.io.logs.log import Log
from judgecal.io.parquet import read_parquet
from judgecal.io.sources import Source
from judgecal.io.table import Table
from judgecal.messages import InputError, Message, cannot_read, file_name, listing

XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
PARQUET_SIGNATURE = b"PAR1"
HEAD_BYTES = 4096
TABLE_SUFFIXES = (
    *(".csv", ".tsv", ".xlsx", ".xls", ".parquet"),
    *(".json", ".jsonl", ".ndjson", ".eval", ".gz"),
)
"""In a folder, only files with these suffixes are read."""
INDEX_FILES = ("logs.json", "listing.json", "eval-set.json")
"""Inspect writes these beside its logs."""


def read_files(paths: list[Path], source: Source, what: str) -> list[Table | Log]:
    """Read each file, and each table or log in each folder."""
    listed = [list_files(path) for path in paths]
    files = [file for tables, _ in listed for file in tables]
    ignored = [file.name for _, others in listed for file in others]
    if not files:
        raise InputError("{folder} holds no table or log. Check the folder.", folder=paths[0])
    first, *rest = (read_file(file, source, what) for file in files)
    if ignored:
        remark = Message(
            "Not read, because their extensions are not those of a table: {files}.",
            files=listing(ignored),
        )
        if isinstance(first, Log):
            first.remarks.append(remark)
        else:
            first = first.with_notice("files_not_read", remark)
    return [first, *rest]


def list_files(path: Path) -> tuple[list[Path], list[Path]]:
    """The files to read at a path, and a folder's other visible files. A file stands for itself."""
    if not path.is_dir():
        return [path], []
    visible = [
        file
        for file in sorted(path.rglob("*"))
        if not (file.name in INDEX_FILES or file.name.startswith((".", "~")) or file.is_dir())
    ]
    tables = [file for file in visible if file.suffix.lower() in TABLE_SUFFIXES]
    return tables, [file for file in visible if file.suffix.lower() not in TABLE_SUFFIXES]


def read_file(path: Path, source: Source, what: str) -> Table | Log:
    """Read one file of any supported format."""
    name = file_name(path)
    try:
        if path.exists() and not path.is_file():
            raise InputError(
                "{path} is a pipe or a device. Save the table to a file first.", path=path
            )
        limits.check_size(path.stat().st_size, limits.FILE_BYTES, name + " has")
        if not read_head(path).startswith(GZIP_SIGNATURE):
            return _read_by_signature(path, name, source, what)
        with gunzipped(path) as unpacked:
            return _read_by_signature(unpacked, name, source, what)
    except OSError as error:
        raise cannot_read(path, error) from None


def read_plain_table(path: Path) -> Table | None:
    """A file's cells under normalised column names, or `None` if it is not a table with rows."""
    try:
        return plain_cells(read_file(path, Source(path), "table")) or None
    except InputError:
        return None


def plain_cells(content: Table | Log) -> Table | None:
    """The filled rows under normalised column names, or `None` for a log or for no columns."""
    if isinstance(content, Log) or not content.columns:
        return None
    return normalise_header(content).without_empty_rows()


def read_head(path: Path) -> bytes:
    """A file's first bytes."""
    with path.open("rb") as file:
        return file.read(HEAD_BYTES)


def _read_by_signature(path: Path, name: Message, source: Source, what: str) -> Table | Log:
    """`path` is where the bytes are, and `name` the user's file, which may be compressed."""
    head = read_head(path)
    if head.startswith(ZIP_SIGNATURE):
        with open_archive(path, name) as archive:
            if log := logs.from_archive(archive):
                return log
            table = headers.read_workbook_table(path, name, archive, source, what)
    elif head.startswith(XLS_SIGNATURE):
        table = headers.read_workbook_table(path, name, None, source, what)
    elif head.startswith(PARQUET_SIGNATURE):
        table = read_parquet(path, name)
    elif json_files.looks_like_json(head) or is_journal(path):
        return _read_json(path, name, head, source, what)
    else:
        table = headers.read_delimited_table(path, name, source)
    return logs.from_table(table) or table


def _read_json(path: Path, name: Message, head: bytes, source: Source, what: str) -> Table | Log:
    values = json_files.read_json(path, name, head)
    first, second = next(values), next(values, None)
    records: Iterable[tuple[int, Any]] = chain([first], [second] if second else [], values)
    _, first_record = first
    row_unit = "line"
    if second is None:  # One document, which may hold its rows further down.
        if log := logs.from_document(name, first_record):
            return log
        rows = nested_json.find_rows(first_record, name, source.sheet)
        if rows is not None:
            records, row_unit = enumerate(rows, 1), "item"
            first_record = rows[0] if rows else {}
    if log := logs.from_records(name, first_record, records):
        return log
    if what in ("verdicts", "labels"):
        records = nested_json.flatten_records(records)
    return json_files.records_to_table(name, records, row_unit)
