"""A table that remembers where each of its rows came from."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from judgecal.io.write import unescape_formula
from judgecal.messages import InputError, Notice, listing, quoted
from judgecal.stats.arrays import Bools, Ints, unique_inverse, unique_positions

INVISIBLE_CHARACTERS = str.maketrans({"\xa0": " ", "\u202f": " ", "\u200b": None, "\ufeff": None})
UNTRIMMED_COLUMNS = ("prompt", "context", "reference", "output", "first", "second")
"""Texts whose indentation may be what is graded."""
INTEGER_ID_COLUMNS = ("task", "run", "repeat", "cluster")
WHOLE_NUMBER = re.compile(r"(\d+([.,]0+)?)?")
"""In such a column, if it holds nothing but whole numbers, a spreadsheet's 7.0 is 7."""


@dataclass(frozen=True)
class CodedColumn:
    """A column of text as positions in its sorted, distinct values."""

    codes: Ints
    names: list[str]

    @classmethod
    def constant(cls, name: str, n_rows: int) -> "CodedColumn":
        """A column with one text throughout. It takes no memory."""
        return cls(np.broadcast_to(np.intp(0), n_rows), [name])

    def __getitem__(self, row: int) -> str:
        return self.names[int(self.codes[row])]

    @property
    def blank(self) -> Bools:
        """Which rows are empty. The empty text, if there is one, sorts first."""
        return self.codes == 0 if self.names[:1] == [""] else np.zeros(len(self.codes), bool)

    def texts(self) -> list[str]:
        """The text on every row."""
        return [self.names[code] for code in self.codes.tolist()]

    def take(self, rows: Ints | Bools) -> "CodedColumn":
        """The same column on some of the rows."""
        if len(self.names) == 1 and rows.dtype != bool:
            return CodedColumn.constant(self.names[0], len(rows))
        return CodedColumn(self.codes[rows], self.names)

    def compact(self) -> "CodedColumn":
        """The same column without the names that no row uses."""
        used, codes = unique_inverse(self.codes)
        return CodedColumn(codes, [self.names[i] for i in used])

    def codes_in(self, names: list[str]) -> Ints:
        """Each row's position in another sorted list of names, or −1 where it is not there."""
        if names is self.names or names == self.names:
            return self.codes
        where = [bisect_left(names, name) for name in self.names]
        at = [i if names[i : i + 1] == [n] else -1 for i, n in zip(where, self.names, strict=True)]
        found: Ints = np.array(at, np.intp)[self.codes]
        return found


@dataclass(frozen=True, eq=False)
class Table:
    """Cells under lower-case column names.

    Attributes:
        name: What to call the table in a message: its file, as a rule.
        frame: The cells. The index holds each row's number as the user would find it.
        row_unit: What those numbers count, such as `row` or `line`.
        notices: What the user should know about how the table was read.
        original_names: For each of the user's own columns, in their order, its name in the file.
        has_positional_ids: Whether the file has no id, so that its tasks are only the rows' numbers.
    """

    name: str
    frame: pd.DataFrame
    row_unit: str = "row"
    notices: tuple[Notice, ...] = ()
    original_names: Mapping[str, str] = field(default_factory=dict)
    has_positional_ids: bool = False
    _coded: dict[str, CodedColumn] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.frame)

    def __contains__(self, column: str) -> bool:
        return column in self.columns

    @cached_property
    def columns(self) -> list[str]:
        """The column names."""
        return list(self.frame.columns)

    def original_names_of(self, columns: Iterable[str]) -> list[str]:
        """Some columns' names as the file has them."""
        return [self.original_names.get(column, column) for column in columns]

    @property
    def column_list(self) -> str:
        """The file's columns, for a message."""
        return listing(map(quoted, self.original_names.values() or self.columns), 12)

    def location(self, *rows: int) -> str:
        """Where rows are, as in 'verdicts.csv, row 7 and row 9'."""
        return f"{self.name}, " + listing(
            f"{self.row_unit} {self.frame.index[i]}" for i in sorted(rows)
        )

    def require(self, *columns: str) -> None:
        """Stop unless the table has these columns."""
        missing = [column for column in columns if column not in self]
        if missing:
            raise InputError(
                f"{self.name} has no {listing(map(repr, missing))} column. Its columns are "
                f"{self.column_list}. Add it, or name the one that holds it "
                f"with `source(columns={{'{missing[0]}': 'NAME'}})`."
            )

    def require_ids(self) -> None:
        """Stop if only their order tells the rows apart: sorting the file would mismatch them."""
        if self.has_positional_ids:
            raise InputError(
                f"{self.name} has no id for another file to go by. Its columns are "
                f"{self.column_list}. Add one, or name it with "
                "`source(columns={'task': 'NAME'})`."
            )

    def take(self, rows: Ints | Bools) -> "Table":
        """The table with only these rows."""
        return replace(self, frame=self.frame.iloc[rows])

    def with_notice(self, code: str, message: str) -> "Table":
        """The table with one more notice."""
        return replace(self, notices=(*self.notices, Notice(code, message)))

    def all_start_alphanumeric(self, column: str) -> bool:
        """Whether each cell surely starts with a letter or a digit. It spares coding all ids."""
        cells = self.frame[column]
        if cells.hasnans:
            return False
        if is_arrow_text(cells.dtype):
            starts = pc.utf8_slice_codeunits(pa.array(cells.array), 0, 1)
            return bool(pc.all(pc.ascii_is_alnum(starts)).as_py())
        return cells.dtype.kind in "iufbM"

    def without_empty_rows(self) -> "Table":
        """The table without the rows that hold nothing at all."""
        first = "task" if "task" in self else self.columns[0]
        if self.all_start_alphanumeric(first):
            return self
        empty = np.flatnonzero(self.coded(first).blank)
        if not len(empty):
            return self
        for column in self.columns:
            empty = empty[[not as_text(cell) for cell in self.frame[column].iloc[empty].tolist()]]
            if not len(empty):
                return self
        return self.take(np.delete(np.arange(len(self)), empty))

    def coded(self, column: str, default: str = "") -> CodedColumn:
        """A column as trimmed text. A column that is not there holds `default` throughout."""
        if column not in self:
            return CodedColumn.constant(default, len(self))
        if column not in self._coded:
            self._coded[column] = _encode(self.frame[column], column in INTEGER_ID_COLUMNS)
        return self._coded[column]

    def clear_cache(self) -> None:
        """Give back the memory of the coded columns. One that is needed again is coded again."""
        self._coded.clear()
        pa.default_memory_pool().release_unused()

    def ids(self, column: str, default: str = "") -> CodedColumn:
        """A column of names, none of which may be empty."""
        coded = self.coded(column, default)
        if column in self and coded.blank.any():
            row = int(coded.blank.argmax())
            name = self.original_names.get(column, column)
            raise InputError(f"{self.location(row)}: the {name} is empty. Fill it in on every row.")
        if column in ("agent", "judge"):
            self._check_case_variants(column, coded.names)
        return coded

    def _check_case_variants(self, column: str, names: list[str]) -> None:
        folded = {name.casefold(): name for name in names}
        for name in names:
            if (other := folded[name.casefold()]) != name:
                raise InputError(
                    f"{self.name} has the {column}s {quoted(name)} and {quoted(other)}. Spell them "
                    "alike if they are one, or more unlike if they are two."
                )

    def texts(self, column: str, rows: Ints) -> list[str]:
        """A few cells of a column as text, without coding all of it."""
        if column not in self or not len(rows):
            return [""] * len(rows)
        cells, whole = self.frame[column].array.take(rows), column in UNTRIMMED_COLUMNS
        return [
            unescape_formula(
                replace_surrogates(cell) if whole and isinstance(cell, str) else as_text(cell)
            )
            for cell in cells
        ]


def as_text(cell: object) -> str:
    """A cell as text. A missing value is empty, and a whole number has no decimal point."""
    if isinstance(cell, str):
        return replace_surrogates(cell).strip()
    if cell is None or cell is pd.NA or cell is pd.NaT:
        return ""
    if isinstance(cell, float | np.floating):
        if np.isnan(cell):
            return ""
        if cell.is_integer():
            return str(int(cell))
    return str(cell)


def replace_surrogates(text: str) -> str:
    """The text with a question mark for each half of a character, which JSON can hold."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def is_arrow_text(dtype: object) -> bool:
    """Whether a column is one of texts that Arrow can work on."""
    return isinstance(dtype, pd.ArrowDtype | pd.StringDtype) and dtype.type is str


def _encode(column: "pd.Series[str]", numbered: bool) -> CodedColumn:
    try:
        codes, cells = column.array.factorize()
    except TypeError:  # Lists and objects, from JSON, cannot be hashed.
        codes, cells = column.map(as_text).array.factorize()
    if is_arrow_text(cells.dtype):
        texts = pc.utf8_trim_whitespace(pa.array(cells))
    else:
        texts = pa.array([as_text(cell) for cell in np.asarray(cells, object)], pa.string())
    if pc.any(pc.starts_with(texts, "'")).as_py():
        texts = pa.array([unescape_formula(text) for text in texts.to_pylist()])
    if pc.all(pc.string_is_ascii(texts)).as_py() is False:  # A Mac may spell é with two characters.
        texts = pa.array(
            [
                unicodedata.normalize("NFC", text).translate(INVISIBLE_CHARACTERS)
                for text in texts.to_pylist()
            ]
        )
    if (
        numbered
        and len(texts)
        and WHOLE_NUMBER.fullmatch(texts[0].as_py())
        and pc.all(pc.match_substring_regex(texts, f"^{WHOLE_NUMBER.pattern}$")).as_py()
    ):
        texts = pc.replace_substring_regex(texts, r"[.,]0+$", "")
    if codes.min(initial=0) < 0:  # A missing value's code, −1, points to the last text.
        texts = pa.array([*texts.to_pylist(), ""])
    first, rank = unique_positions(pc.rank(texts, tiebreaker="dense").to_numpy().astype(np.intp))
    names = texts.take(first).to_pylist()
    return (
        CodedColumn.constant(names[0], len(codes))
        if len(names) == 1
        else CodedColumn(rank[codes], names)
    )
