"""For each kind of result, what writing it over a file would lose. Each function is a `Loss`."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

import pandas as pd

from judgecal.io import seals
from judgecal.io.additions import NewTable, ids_of, in_words, plain
from judgecal.io.contents import Cells, columns_in, described, is_from_run, is_from_sheet, rows_in
from judgecal.io.formats import read_files
from judgecal.io.journal import is_journal
from judgecal.io.records import DRY_RUN, command_behind, text_starting
from judgecal.io.sources import Source
from judgecal.io.table import Table, as_text
from judgecal.io.write import records_of

TASK_COLUMNS = {
    *("task", "baseline", "baseline_runs", "candidate", "candidate_runs", "difference", "class")
}
DRAWN_COLUMNS = {
    *("row", "task", "agent", "agent_a", "agent_b", "run", "period", "key"),
    *("prompt", "context", "reference", "output", "first", "second"),
}
SHEET_COLUMNS = {*DRAWN_COLUMNS, "label", "annotator", "note"}
NAME_COLUMNS = (
    *("criterion", "judge", "baseline", "candidate", "agent", "opponent"),
    *("segment", "class", "period"),
)
STANDINGS_COLUMNS = (
    *NAME_COLUMNS,
    *("figure", "corrected", "corrected_low", "corrected_high", "confidence"),
    *("rank", "best_rank", "worst_rank", "n_labelled", "why_not_corrected"),
)
MEASURED_BY = "measured_by_"
"""Standings also have a column that starts so for each judge."""
NUMBER = re.compile(r"-?\d+(\.\d+)?")


def to_result(command: str, path: Path) -> str | None:
    """A command's JSON or page replaces only that command's result."""
    same = {command, DRY_RUN} if command in ("run", "probe") else {command}
    return None if command_behind(path) in same else described(path)


def to_markdown(command: str, path: Path) -> str | None:
    """A command's Markdown replaces only that command's Markdown."""
    return to_result(command, path) if text_starting(path, b"# ") else described(path)


def to_standings(path: Path) -> str | None:
    """Standings replace earlier ones to which no column or row was added."""
    rows = list(rows_in(path))
    columns = {name for row in rows for name in row if not name.startswith(MEASURED_BY)}
    is_whole = all(row.get("figure") and row.get("confidence") for row in rows)
    is_ours = {"corrected_low", "corrected_high"} <= columns <= set(STANDINGS_COLUMNS)
    return None if is_whole and is_ours else described(path)


def to_latex(path: Path) -> str | None:
    """A LaTeX table replaces one that nobody has edited."""
    return None if seals.is_sealed(text_starting(path, b"%"), seals.TEX) else described(path)


def to_chart(path: Path) -> str | None:
    """A chart replaces one that nobody has edited."""
    is_ours = seals.is_sealed(text_starting(path, b"<svg"), seals.MARKUP)
    return None if is_ours else "something other than a chart as judgecal left it"


def to_tasks(path: Path) -> str | None:
    """A comparison's table of tasks replaces one that has no other column."""
    columns = {*columns_in(path), *(name for row in rows_in(path) for name in row)}
    return None if {"candidate_runs", "difference"} <= columns <= TASK_COLUMNS else described(path)


def to_sheet(carried: pd.DataFrame, path: Path) -> str | None:
    """A sheet replaces one that holds nothing of a person's but what is `carried` into it."""
    kept = {row["key"]: row for row in records_of(carried)}
    rows = list(rows_in(path))
    if not rows or not all(is_from_sheet(row) and "time" not in row for row in rows):
        return described(path)
    for row in rows:
        known = dict.fromkeys([*SHEET_COLUMNS, *carried.columns], "")
        known |= {name: plain(cell) for name, cell in kept.get(row["key"], {}).items()}
        for column, cell in row.items():
            drawn = column in DRAWN_COLUMNS or (column, cell) == ("annotator", "second")
            if not drawn and (column not in known or plain(cell) not in ("", known[column])):
                return f"a sheet with {in_words(column, cell)}"
    return None


def to_anchors(path: Path) -> str:
    """An anchor set replaces nothing: verdicts on another set could not be compared with its."""
    return described(path)


def to_journal(path: Path) -> str | None:
    """The labelling page adds to a journal, and to nothing else."""
    return None if is_journal(path) else described(path)


def to_import(new: pd.DataFrame, path: Path) -> str | None:
    """A log's table replaces another log's. Any table replaces one that it holds in full."""
    columns, first = columns_in(path), next(rows_in(path), {})
    from_a_log = "text_hash" in columns and "text_hash" in new
    if is_from_run(first) or is_from_sheet(first) or not from_a_log:
        return None if first and _is_within(new, path) else described(path)
    table = NewTable.of(list(new.columns), records_of(new))
    return _first(map(table.lacks, rows_in(path)))


def _is_within(new: pd.DataFrame, path: Path) -> bool:
    """Whether every row of a file is in the new table."""
    columns = columns_in(path)
    if not set(columns) <= set(new.columns):
        return False
    rows = {tuple(plain(row[name]) for name in columns) for row in records_of(new)}
    return all(tuple(map(plain, row.values())) in rows for row in rows_in(path))


def to_any_disagreements(path: Path) -> str | None:
    """What can be told before the audit: whether the file lists disagreements at all."""
    columns = [name for name in columns_in(path) if name != "criterion"]
    if columns[:2] != ["judge", "task"] or not {"verdict", "label"} <= set(columns):
        return described(path)
    for row in rows_in(path):
        if plain(row.get("label")) in ("", plain(row.get("verdict"))):
            return "labels that are no mere disagreements, since one is blank or as the verdict"
    return None


def to_disagreements(new: pd.DataFrame, inputs: Iterable[Source], path: Path) -> str | None:
    """Disagreements replace earlier ones whose labels, notes and columns are all the inputs'."""
    cells = cache(lambda: {plain(cell) for source in inputs for cell in _cells_in(source)})

    def is_in_inputs(cell: str) -> bool:
        return plain(cell) in cells() or {*map(plain, cell.split(", "))} <= cells()

    table = NewTable.of(list(new.columns), records_of(new), is_in_inputs)
    earlier = (_as_in_inputs(row, table) for row in rows_in(path))
    return to_any_disagreements(path) or _first(map(table.lacks, earlier))


def _as_in_inputs(row: Cells, new: NewTable) -> Cells:
    """A disagreement without the cells that the audit worded itself."""
    row = {
        name: cell
        for name, cell in row.items()
        if name in new.columns or name.removesuffix(" (labels)") not in new.columns
    }
    now = [each["label"] for each in new.rows.get(ids_of(row), ())]
    pair_is_gone = row.get("opponent") and not now
    return row | {"label": ""} if pair_is_gone or _is_merged(row, now) else row


def _is_merged(row: Cells, now: list[str]) -> bool:
    """Release 0.1.0 wrote every column, and as the label the mean vote, with 1 for a pass."""
    if "opponent_output" not in row or not NUMBER.fullmatch(row["label"]):
        return False
    one_score = any(map(NUMBER.fullmatch, now))
    return not one_score or 0 <= float(row["label"]) <= 1


def _cells_in(source: Source) -> Iterator[object]:
    for part in read_files([Path(str(source.data))], source, "labels"):
        frame = part.frame if isinstance(part, Table) else pd.DataFrame(part.rows)
        for _, column in frame.items():
            yield from set(map(as_text, column.tolist()))


def _first(losses: Iterable[str | None]) -> str | None:
    return next(filter(None, losses), None)
