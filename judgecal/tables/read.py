"""The one way in for a table, from a file or a DataFrame."""

import json
from os import PathLike
from pathlib import Path

import pandas as pd

from judgecal.messages import InputError, quoted
from judgecal.tables import delimited
from judgecal.tables.table import Table, as_text
from judgecal.tables.workbooks import read_workbook

TableSource = str | PathLike[str] | pd.DataFrame | Table


def read_table(source: TableSource, what: str) -> Table:
    """Read a table. `what` says which one it is, such as `verdicts`, for messages."""
    if isinstance(source, Table):
        return source
    if isinstance(source, pd.DataFrame):
        table = Table(f"the {what} DataFrame", source, "index")
    else:
        table = _read_file(Path(source))
    if not len(table):
        raise InputError(f"{table.name} has no rows. Check that it is the {what} table.")
    names = [as_text(name).lower() for name in table.columns]
    for name in names:
        if name and names.count(name) > 1:
            raise InputError(f"{table.name} has two columns named {quoted(name)}. Rename one.")
    if names != table.columns:
        table = Table(table.name, table.frame.set_axis(names, axis=1), table.row_word)
    return table.without_empty_rows()


def _read_file(path: Path) -> Table:
    try:
        if path.suffix.lower() in (".jsonl", ".ndjson"):
            return _read_lines(path)
        if path.suffix.lower() == ".xlsx":
            names, *rows = next(iter(read_workbook(path).values()))
            frame = pd.DataFrame(rows, range(2, len(rows) + 2), list(map(as_text, names)), object)
            return Table(str(path), frame)
        text = path.read_bytes().decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8 CSV.") from None
    header = next(delimited.records(str(path), text[: 1 << 16], ","), None)
    if not header:
        raise InputError(f"{path} has no header. Start it with a row of column names.")
    cells = delimited.read_cells(str(path), text, ",", len(header), 1)
    return Table(str(path), cells.set_axis(header, axis=1))


def _read_lines(path: Path) -> Table:
    """Read JSON Lines into columns, so that no line and no record is kept."""
    columns: dict[str, list[object]] = {}
    numbers: list[int] = []
    with path.open(encoding="utf-8-sig") as lines:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                record = dict(json.loads(line))
            except (ValueError, TypeError):
                raise InputError(
                    f"{path}, line {number}: {quoted(line)} is not a JSON object. "
                    "Write one object on each line."
                ) from None
            for name in record:
                if name not in columns:
                    columns[name] = [None] * len(numbers)
            for name, cells in columns.items():
                cells.append(record.get(name))
            numbers.append(number)
    return Table(str(path), pd.DataFrame(columns, index=numbers, dtype=object), "line")
