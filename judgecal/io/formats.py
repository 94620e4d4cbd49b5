"""One file as a table or a log. Its first bytes tell its format, whatever its name."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from judgecal.io import headers as grids
from judgecal.io import json_files, limits, logs
from judgecal.io import nested_json as json_parts
from judgecal.io import nested_json as json_rows
from judgecal.io.archives import gunzipped, open_archive
from judgecal.io.journal import is_journal
from judgecal.io.logs.log import Log
from judgecal.io.parquet import read_parquet
from judgecal.io.sources import Source
from judgecal.io.table import Table
from judgecal.messages import InputError

GZIP, ZIP, OLD_EXCEL, PARQUET = b"\x1f\x8b", b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"


def read_file(path: Path, source: Source, what: str) -> Table | Log:
    """The table or the log that a file is."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a pipe or a device. Save the table to a file first.")
        limits.check_size(path.stat().st_size, limits.FILE_BYTES, f"{path} has")
        return _read_by_signature(path, source, what)
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror or error}. Check the path."
        ) from None


def read_head(path: Path) -> bytes:
    """A file's first bytes."""
    with path.open("rb") as file:
        return file.read(4096)


def _read_by_signature(path: Path, source: Source, what: str) -> Table | Log:
    head = read_head(path)
    if head.startswith(GZIP):
        with gunzipped(path) as unpacked:
            return _renamed(read_file(unpacked, source, what), unpacked, path)
    if head.startswith(ZIP):
        with open_archive(path) as archive:
            log = logs.from_archive(archive)
            return log or grids.read_workbook_table(path, archive, source, what)
    if head.startswith(OLD_EXCEL):
        return grids.read_workbook_table(path, None, source, what)
    if head.startswith(PARQUET):
        table = read_parquet(path)
    elif json_files.looks_like_json(head) or is_journal(path):
        return _read_json(path, head, source, what)
    else:
        table = grids.read_delimited_table(path, source)
    return logs.from_table(table) or table


def _renamed(read: Table | Log, old: Path, new: Path) -> Table | Log:
    if isinstance(read, Log):
        for row in read.rows:
            row["_file"] = str(new)
    return replace(read, name=read.name.replace(str(old), str(new)))


def _read_json(path: Path, head: bytes, source: Source, what: str) -> Table | Log:
    name, values = str(path), json_files.read_json(path, head)
    first, second = next(values), next(values, None)
    records: Iterable[tuple[int, Any]] = chain([first], [second] if second else [], values)
    _, first_record = first
    row_word = "line"
    if second is None:
        if log := logs.from_document(name, first_record):
            return log
        if (rows := json_rows.find_rows(first_record, name, source.sheet)) is not None:
            records, row_word = enumerate(rows, 1), "item"
            first_record = rows[0] if rows else {}
    if log := logs.from_records(name, first_record, records):
        return log
    if what in ("verdicts", "labels"):
        records = json_parts.flatten_records(records)
    return json_files.records_to_table(name, records, row_word)
