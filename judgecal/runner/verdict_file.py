"""The verdict table that `run` writes, and when it may replace an earlier one.

Verdicts were paid for, so it is not enough that the earlier table is unedited. A run replaces it
only if it has the same judges and period, and asks for every verdict in it. The store, and not a
seal, records the checksums of the tables that were written from it, which shows both that a table
is unedited and that the store holds its replies. Any other table is replaced only if the store
gives each of its cells again.
"""

import re
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path

import numpy as np

from judgecal.io.atomic import is_stream
from judgecal.io.column_names import normalise_name
from judgecal.io.formats import read_plain_table
from judgecal.io.output_file import OutputFile, describe_contents
from judgecal.io.seals import file_checksum
from judgecal.io.table import Table, as_text
from judgecal.io.verdict_columns import COMPUTED_COLUMNS, ID_COLUMNS, is_annotation_column
from judgecal.io.workbooks import describe_extra_content
from judgecal.io.write import check_table_suffix
from judgecal.messages import Message, count, quoted
from judgecal.runner.calls import StoredReplies, request_fingerprint_of
from judgecal.runner.cases import Cases
from judgecal.runner.providers.function import FunctionJudge
from judgecal.runner.store import Store, open_store

Row = Mapping[str, object]
RUN_COLUMNS = ("verdict", "fingerprint", "raw_reply")
"""Only a table from `run` has all of these."""
KEY_COLUMNS = (*ID_COLUMNS, "part", "judge", "fingerprint", "repeat")
DECIMAL = re.compile(r"-?\d+\.\d+(e[-+]?\d+)?")
WHITESPACE = re.compile(r"_x00[01][0-9A-F]_|[\x00-\x20]")
"""Spaces and control characters, also as a workbook escapes them."""


class VerdictFile:
    """The file for a run's verdicts. Creating this raises `InputError` if it may not be written."""

    def __init__(
        self, path: Path, cases: Cases, store_path: Path, *, inputs: Iterable[object], force: bool
    ) -> None:
        check_table_suffix(path)
        self.path = path
        self._cases = cases
        self._store_path = store_path
        self._file = OutputFile(path, None, inputs=inputs, force=force, would_lose=self._would_lose)

    def write(self, rows: Iterator[Row], store: Store) -> None:
        """Write the table, and record its checksum in the store."""
        first = next(rows)
        self._file.write_table(list(first), (list(row.values()) for row in chain([first], rows)))
        if not is_stream(self.path):
            with suppress(sqlite3.Error, OSError):  # A later run then compares the cells.
                store.note_written(file_checksum(self.path))

    def _would_lose(self, path: Path) -> str | None:
        if extra_content := describe_extra_content(path):
            return extra_content
        table = read_plain_table(path)
        if table is None or not all(column in table for column in RUN_COLUMNS):
            return describe_contents(path)
        if table.has_rows_above:
            return "rows above its table"
        with closing(open_store(self._store_path, create=False)) as store:
            earlier = EarlierVerdicts(table, self._cases, store.was_written(file_checksum(path)))
            answers = StoredReplies(store)
            answers.scan(self._cases.setup.graders, self._cases.calls())
            return earlier.from_another_run() or earlier.missing_from(self._cases.rows(answers))


class EarlierVerdicts:
    """An existing verdict table, to compare with what a run would write in its place."""

    def __init__(self, table: Table, cases: Cases, is_unedited: bool) -> None:
        graders = cases.setup.graders
        functions = {each.judge.name for each in graders if isinstance(each.judge, FunctionJudge)}
        self._named_functions = functions - {"<lambda>"}
        self._judges = self._named_functions | {grader.request_fingerprint for grader in graders}
        self._by_criterion = len(cases.setup.questions) > 1 and "criterion" in table
        self._by_part = cases.setup.of_parts
        self._period = cases.period
        self._is_unedited = is_unedited
        if is_unedited:  # Its other cells may change with the outputs.
            kept = [
                name for name in table.columns if is_annotation_column(name) or name == "period"
            ]
        else:
            kept = [name for name in table.columns if name not in COMPUTED_COLUMNS]
        self._kept_columns = kept
        self._original_names = table.original_names
        needed = {*KEY_COLUMNS, *kept, "verdict"}
        if not is_unedited:
            needed |= {"explanation", "unscored"}
        rows = np.arange(len(table))
        self._cells = {name: table.texts(name, rows) for name in needed if name in table}
        self._n_rows = len(table)

    def from_another_run(self) -> str | None:
        """Describe any verdicts of another judge or period."""
        for row in map(self._row, range(self._n_rows)):
            if not row["verdict"]:
                continue
            if self._judge_id(row) not in self._judges:
                return (
                    f"verdicts of {quoted(row.get('judge'))} from another judge, rubric, prompt "
                    "or setting than this run's"
                )
            if self._period and _comparable(row.get("period")) != _comparable(self._period):
                return f"verdicts that are not for the period {quoted(self._period)}"
        return None

    def missing_from(self, new_rows: Iterable[Row]) -> str | None:
        """Describe anything in this table that the run's rows lack, as the store gives them now."""
        unmatched: dict[int, list[int]] = {}
        for position in range(self._n_rows):
            unmatched.setdefault(self._call_id(self._row(position)), []).append(position)
        n_not_stored = 0
        for new in new_rows:
            for old in map(self._row, unmatched.pop(self._call_id(new), ())):
                if lost := self._lost_cell(old, new):
                    return lost
                if self._is_unedited or not old["verdict"]:
                    continue
                same_reply = new["verdict"] != "" and _same(old, new, "explanation")
                if old.get("unscored") or (same_reply and not _same(old, new, "verdict")):
                    return self._describe_cell(old, "verdict")
                n_not_stored += not same_reply
        dropped = [self._row(i) for positions in unmatched.values() for i in positions]
        if n_dropped := sum(bool(row["verdict"]) for row in dropped):
            return f"{count(n_dropped, 'verdict')} that this run does not ask for"
        if n_not_stored:
            return Message(
                "{verdicts} that the `store` does not have as written there",
                verdicts=count(n_not_stored, "verdict"),
            )
        return next(filter(None, (self._lost_cell(row, {}) for row in dropped)), None)

    def _row(self, position: int) -> dict[str, str]:
        return {name: cells[position] for name, cells in self._cells.items()}

    def _judge_id(self, row: Row) -> str:
        """A function goes by its name, so that it can be edited and run again."""
        name = str(row.get("judge"))
        return (
            name
            if name in self._named_functions
            else request_fingerprint_of(str(row["fingerprint"]))
        )

    def _call_id(self, row: Row) -> int:
        """Equal for two rows about the same call. It is a hash, to save memory."""
        columns = (name for name in ID_COLUMNS if name != "criterion" or self._by_criterion)
        ids = [as_text(row.get(name)) for name in columns]
        ids += [_comparable(row.get("part"))] if self._by_part else []
        return hash((*ids, self._judge_id(row), _comparable(row.get("repeat", 1))))

    def _lost_cell(self, old: Mapping[str, str], new: Row) -> str | None:
        filled = [column for column in self._kept_columns if old[column]]
        if not filled:
            return None
        new_cells = {normalise_name(name): cell for name, cell in new.items()}
        for column in filled:
            if _comparable(old[column]) != _comparable(new_cells.get(normalise_name(column))):
                return self._describe_cell(old, column)
        return None

    def _describe_cell(self, row: Mapping[str, str], column: str) -> str:
        name = self._original_names.get(column, column)
        return f"{quoted(row[column])} in the column {quoted(name)}, which would be lost"


def _same(old: Row, new: Row, column: str) -> bool:
    return _comparable(old.get(column)) == _comparable(new.get(column))


def _comparable(cell: object) -> str:
    """A cell without what saving it in another format may change: spaces, case and rounding."""
    text = WHITESPACE.sub("", as_text(cell)).casefold()
    return f"{float(text):.12g}" if DECIMAL.fullmatch(text) else text
