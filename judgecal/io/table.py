"""`Table`: the cells of a file or DataFrame, with the location of each row for messages.

Cells stay as the reader left them, usually in Arrow arrays. A column is cleaned and integer-coded
only when it is asked for, so long texts that no analysis uses cost nothing more than parsing.
"""

import math
import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from judgecal.io.sources import ROLES
from judgecal.io.words import parse_number
from judgecal.io.write import unescape_formula
from judgecal.messages import InputError, Message, Notice, Option, listing, quoted
from judgecal.stats.arrays import Bools, Floats, Ints, unique_inverse, unique_positions

INVISIBLE_CHARACTERS = str.maketrans({"\xa0": " ", "\u202f": " ", "\u200b": None, "\ufeff": None})
UNTRIMMED_COLUMNS = ("prompt", "context", "reference", "output", "first", "second")
"""Texts whose indentation may be what is graded."""
INTEGER_ID_COLUMNS = ("task", "run", "repeat", "cluster")
"""If such a column holds only whole numbers, a spreadsheet's 7.0 is read as 7."""
WHOLE_NUMBER = re.compile(r"(\d+([.,]0+)?)?")
MAX_LISTED_COLUMNS = 12
FIRST_DATA_ROW = 2


@dataclass(frozen=True)
class CodedColumn:
    """A column of text, as each row's position among the column's sorted, distinct values."""

    codes: Ints
    names: list[str]

    @classmethod
    def constant(cls, name: str, n_rows: int) -> "CodedColumn":
        """A column with the same text on every row. It takes no memory."""
        return cls(np.broadcast_to(np.intp(0), n_rows), [name])

    def __getitem__(self, row: int) -> str:
        return self.names[int(self.codes[row])]

    @property
    def blank(self) -> Bools:
        """Which rows are empty. The empty text, if there is one, sorts first."""
        return self.codes == 0 if self.names[:1] == [""] else np.zeros(len(self.codes), bool)

    def texts(self) -> list[str]:
        """The text of every row."""
        return [self.names[code] for code in self.codes.tolist()]

    def take(self, rows: Ints | Bools) -> "CodedColumn":
        """The column on some of its rows."""
        if len(self.names) == 1 and rows.dtype != bool:
            return CodedColumn.constant(self.names[0], len(rows))
        return CodedColumn(self.codes[rows], self.names)

    def compact(self) -> "CodedColumn":
        """The column without the names that no row uses."""
        used, codes = unique_inverse(self.codes)
        return CodedColumn(codes, [self.names[i] for i in used])

    def is_constant_within(self, group: Ints) -> bool:
        """Whether it has one value in each group of rows."""
        row_of_group, position = unique_positions(group)
        return np.array_equal(self.codes, self.codes[row_of_group][position])

    def numbers(self, currency: str = "") -> Floats:
        """The number on every row, which may follow a `currency` sign, or else NaN."""
        return np.array([parse_number(text.lstrip(currency)) for text in self.names])[self.codes]

    def codes_in(self, names: list[str]) -> Ints:
        """Each row's position in another sorted list of names, or −1 if it is not there."""
        if names is self.names or names == self.names:
            return self.codes
        positions = np.array([_position_in(names, name) for name in self.names], np.intp)
        codes: Ints = positions[self.codes]
        return codes


def _position_in(sorted_names: list[str], name: str) -> int:
    position = bisect_left(sorted_names, name)
    return position if position < len(sorted_names) and sorted_names[position] == name else -1


@dataclass(frozen=True)
class GradeColumn:
    """A column of the user's file from which verdicts or labels were read.

    Attributes:
        role: `verdict` or `label`.
        name: Its name as the file spells it.
        criterion: Its rows' `criterion`, if the file has a column for each criterion.
    """

    role: str
    name: str
    criterion: str | None = None


@dataclass(frozen=True, eq=False)
class Table:
    """Cells under column names, which are in lower case once the header is normalised.

    A table that is derived from another, with the same rows, keeps the columns already coded.

    Attributes:
        name: What messages call the table. For a file, this is `file_name(path)`.
        frame: The cells. The index holds each row's number as the user would find it.
        row_unit: What those numbers count, such as `row` or `line`.
        notices: Warnings about how the table was read.
        original_names: Each column's name as the file spells it, in the file's order.
        has_positional_ids: Whether the file has no id column, so that tasks are row numbers.
        grade_columns: Where the verdicts and labels came from, if that was inferred or stated.
        absent_roles: The roles, such as `prompt` or `weight`, that the user said no column has.
    """

    name: Message
    frame: pd.DataFrame
    row_unit: str = "row"
    notices: tuple[Notice, ...] = ()
    original_names: Mapping[str, str] = field(default_factory=dict)
    has_positional_ids: bool = False
    grade_columns: tuple[GradeColumn, ...] = ()
    absent_roles: tuple[str, ...] = ()
    _coded: dict[str, CodedColumn] = field(default_factory=dict, init=False, repr=False)
    _alphanumeric: dict[str, bool] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.frame)

    def __contains__(self, column: str) -> bool:
        return column in self.columns

    @cached_property
    def columns(self) -> list[str]:
        """The column names."""
        return self.frame.columns.tolist()

    # Messages

    def original_names_of(self, columns: Iterable[str]) -> list[str]:
        """The names of these columns as the file spells them."""
        return [self.original_names.get(column, column) for column in columns]

    @property
    def has_rows_above(self) -> bool:
        """Whether its file has anything, such as a title, above the header."""
        return self.row_unit == "row" and self.frame.index[0] > FIRST_DATA_ROW

    @property
    def column_list(self) -> Message:
        """The file's columns, for a message."""
        names = self.original_names.values() or self.columns
        return listing(map(quoted, names), MAX_LISTED_COLUMNS)

    def location(self, *rows: int) -> Message:
        """Where rows are, as in 'verdicts.csv, row 7 and row 9'."""
        places = (
            Message("{unit} {number}", unit=self.row_unit, number=self.frame.index[row])
            for row in sorted(rows)
        )
        return Message("{table}, {rows}", table=self.name, rows=listing(places))

    def count_in_file(self, rows: Ints | Bools, *per: str) -> int:
        """How many rows of the file these are. A row counts once for each value of `per`.

        Stacking columns of grades copies each row. The ids tell apart a DataFrame's rows if its
        index repeats.
        """
        ids = [self.coded(column).codes[rows] for column in ("task", "agent", "run", *per)]
        return pd.MultiIndex.from_arrays([self.frame.index[rows].factorize()[0], *ids]).nunique()

    def require(self, *columns: str) -> None:
        """Raise `InputError` unless the table has these columns."""
        missing = [column for column in columns if column not in self]
        if not missing:
            return
        it = "it" if len(missing) == 1 else "each"
        if roles := {column: "NAME" for column in missing if column in ROLES}:
            option = Option("columns", roles, of_source=True)
            other_fix = Message("name the one that holds {it} with {option}", it=it, option=option)
        else:
            other_fix = Message("use one of those")
        raise InputError(
            "{table} has no {missing} column. Its columns are {columns}. Add {it}, or {other_fix}.",
            table=self.name,
            missing=listing(map(repr, missing), len(missing)),
            columns=self.column_list,
            it=it,
            other_fix=other_fix,
        )

    def require_ids(self) -> None:
        """Raise `InputError` if rows are known only by position, which sorting would change."""
        if self.has_positional_ids:
            raise InputError(
                "{table} has no id column to match it with another file. Its columns are "
                "{columns}. Add one, or name it with {option}.",
                table=self.name,
                columns=self.column_list,
                option=Option("columns", {"task": "NAME"}, of_source=True),
            )

    # Derived tables

    def replace(self, **changes: Any) -> "Table":
        """Like `dataclasses.replace`, but coded columns are kept unless `frame` changes."""
        table = replace(self, **changes)
        if "frame" not in changes:
            table._coded.update(self._coded)
        return table

    def with_notice(self, code: str, message: str) -> "Table":
        """The table with one more warning."""
        return self.replace(notices=(*self.notices, Notice(code, message)))

    def with_columns(self, columns: Mapping[str, Any]) -> "Table":
        """The table with these columns added or replaced."""
        table = replace(self, frame=self.frame.assign(**columns))
        table._coded.update({k: coded for k, coded in self._coded.items() if k not in columns})
        return table

    def without_columns(self, *columns: str) -> "Table":
        """The table without any of these columns."""
        table = replace(self, frame=self.frame.drop(columns=list(columns), errors="ignore"))
        table._coded.update({k: coded for k, coded in self._coded.items() if k not in columns})
        return table

    def rename(self, names: Mapping[str, str]) -> "Table":
        """The table with some columns renamed. It still knows how the file spells them."""
        if all(old == new for old, new in names.items()):
            return self
        table = replace(
            self,
            frame=self.frame.rename(columns=names),
            original_names={names.get(old, old): name for old, name in self.original_names.items()},
        )
        for old, coded in self._coded.items():
            new = names.get(old, old)
            if (old in INTEGER_ID_COLUMNS) == (new in INTEGER_ID_COLUMNS):
                table._coded[new] = coded
        return table

    def take(self, rows: Ints | Bools) -> "Table":
        """The table with only these rows."""
        return replace(self, frame=self.frame.iloc[rows])

    def without_empty_rows(self) -> "Table":
        """The table without the rows in which every cell is empty."""
        first = "task" if "task" in self else self.columns[0]
        if self.all_start_alphanumeric(first):
            return self
        empty = np.flatnonzero(self.coded(first).blank)
        for column in self.columns:
            if not len(empty):
                break
            cells = self.frame[column].iloc[empty].tolist()
            empty = empty[[not as_text(cell) for cell in cells]]
        return self.take(np.delete(np.arange(len(self)), empty)) if len(empty) else self

    # Cells

    def all_start_alphanumeric(self, column: str) -> bool:
        """A quick test that no cell is blank, without coding the column. `False` means unknown."""
        cells = self.frame[column]
        if not is_arrow_text(cells.dtype):
            return cells.dtype.kind in "iufbM" and not cells.hasnans
        if column not in self._alphanumeric:
            starts = pc.utf8_slice_codeunits(pa.array(cells.array), 0, 1)
            are_all = pc.all(pc.ascii_is_alnum(starts), skip_nulls=False)
            self._alphanumeric[column] = bool(are_all.as_py())
        return self._alphanumeric[column]

    def coded(self, column: str, default: str = "") -> CodedColumn:
        """A column as cleaned, coded text. A missing column holds `default` on every row."""
        if column not in self:
            return CodedColumn.constant(default, len(self))
        if column not in self._coded:
            self._coded[column] = _encode(self.frame[column], column in INTEGER_ID_COLUMNS)
        return self._coded[column]

    def clear_cache(self) -> None:
        """Free the memory of the coded columns. They are coded again when needed."""
        self._coded.clear()
        pa.default_memory_pool().release_unused()

    def ids(self, column: str, default: str = "") -> CodedColumn:
        """Like `coded`, for a column of identifiers, none of which may be empty."""
        coded = self.coded(column, default)
        if column in self and coded.blank.any():
            raise InputError(
                "{row}: the {column} is empty. Fill it in on every row.",
                row=self.location(int(coded.blank.argmax())),
                column=self.original_names.get(column, column),
            )
        if column in ("agent", "judge"):
            self._check_case_variants(column, coded.names)
        return coded

    def _check_case_variants(self, column: str, names: list[str]) -> None:
        by_folded_case = {name.casefold(): name for name in names}
        for name in names:
            other = by_folded_case[name.casefold()]
            if other != name:
                raise InputError(
                    "{table} has the {column}s {name} and {other}, which differ only in case. "
                    "Spell them alike if they are the same, or rename one if they are not.",
                    table=self.name,
                    column=column,
                    name=quoted(name),
                    other=quoted(other),
                )

    def texts(self, column: str, rows: Ints) -> list[str]:
        """Some cells of a column as text, without coding all of it."""
        if column not in self or not len(rows):
            return [""] * len(rows)
        to_text = _as_untrimmed_text if column in UNTRIMMED_COLUMNS else as_text
        return [unescape_formula(to_text(cell)) for cell in self.cells(column, rows)]

    def cells(self, column: str, rows: Ints) -> list[Any]:
        """Some cells of a column as the reader left them. A missing text is `None`."""
        array = self.frame[column].array
        if isinstance(array, pd.arrays.ArrowExtensionArray) and is_arrow_text(array.dtype):
            return _take_from_chunks(pa.chunked_array(pa.array(array)), rows)
        return list(array.take(rows))


def _take_from_chunks(array: pa.ChunkedArray, rows: Ints) -> list[Any]:
    """Arrow's own `take` first joins the chunks, which copies every text in the column."""
    rows = np.where(np.asarray(rows) < 0, np.add(rows, len(array)), rows)
    starts = np.cumsum([0, *map(len, array.chunks)])
    chunk_of_row = np.searchsorted(starts, rows, side="right") - 1
    cells = np.empty(len(rows), object)
    for chunk in np.unique(chunk_of_row):
        in_chunk = chunk_of_row == chunk
        taken = array.chunk(chunk).take(rows[in_chunk] - starts[chunk])
        cells[in_chunk] = taken.to_numpy(zero_copy_only=False)
    return list(cells)


def as_text(cell: object) -> str:
    """A cell as trimmed text. A missing value is empty, and a whole number has no decimals."""
    if isinstance(cell, str):
        return replace_surrogates(cell).strip()
    if cell is None or cell is pd.NA or cell is pd.NaT:
        return ""
    if isinstance(cell, float | np.floating):
        if math.isnan(cell):
            return ""
        if cell.is_integer():
            return str(int(cell))
    return str(cell)


def _as_untrimmed_text(cell: object) -> str:
    return replace_surrogates(cell) if isinstance(cell, str) else as_text(cell)


def replace_surrogates(text: str) -> str:
    """The text with a question mark for each lone surrogate, which JSON allows and UTF-8 not."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def is_arrow_text(dtype: object) -> bool:
    """Whether a column holds only strings, so that Arrow's string functions apply to it."""
    return isinstance(dtype, pd.ArrowDtype | pd.StringDtype) and dtype.type is str


def _encode(column: "pd.Series[str]", integer_ids: bool) -> CodedColumn:
    """Code a column. Only its distinct cells are cleaned, and those that become equal merge."""
    try:
        codes, cells = column.array.factorize()
    except TypeError:  # Lists and objects, from JSON, cannot be hashed.
        codes, cells = column.map(as_text).array.factorize()
    texts = _clean(cells)
    if integer_ids and _are_whole_numbers(texts):
        texts = pc.replace_substring_regex(texts, r"[.,]0+$", "")
    if codes.min(initial=0) < 0:  # A missing value's code, −1, points to the last text.
        texts = pa.array([*texts.to_pylist(), ""])
    first, rank = unique_positions(pc.rank(texts, tiebreaker="dense").to_numpy().astype(np.intp))
    names = texts.take(first).to_pylist()
    if len(names) == 1:
        return CodedColumn.constant(names[0], len(codes))
    return CodedColumn(rank[codes], names)


def _clean(cells: Any) -> pa.Array:
    """Cells as trimmed text in Unicode's NFC form, with formulas unescaped."""
    if is_arrow_text(cells.dtype):
        texts = pc.utf8_trim_whitespace(pa.array(cells))
    elif cells.dtype.kind in "iu":
        texts = pa.array(cells).cast(pa.string())
    else:
        texts = pa.array([as_text(cell) for cell in np.asarray(cells, object)], pa.string())
    if pc.any(pc.starts_with(texts, "'")).as_py():
        texts = pa.array([unescape_formula(text) for text in texts.to_pylist()])
    if pc.all(pc.string_is_ascii(texts)).as_py() is False:  # macOS may spell é with two characters.
        composed = (unicodedata.normalize("NFC", text) for text in texts.to_pylist())
        texts = pa.array([text.translate(INVISIBLE_CHARACTERS) for text in composed])
    return texts


def _are_whole_numbers(texts: pa.Array) -> bool:
    if not len(texts) or not WHOLE_NUMBER.fullmatch(texts[0].as_py()):
        return False
    return bool(pc.all(pc.match_substring_regex(texts, f"^{WHOLE_NUMBER.pattern}$")).as_py())
