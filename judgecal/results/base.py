"""The base class of results, and their conversion to JSON data and DataFrames.

A result is a frozen dataclass of records. Its `type` field is a tag that tells its class in JSON,
and `results.loading` validates it back with pydantic. Shares are proportions, not percentages.
Whatever is undefined is `None` with a reason, never NaN.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cache
from os import PathLike
from pathlib import Path, PurePath
from types import ModuleType
from typing import Any, ClassVar, Generic, TypeVar

import pandas as pd

from judgecal.messages import Message, Part
from judgecal.stats.intervals import Estimate

SCHEMA_VERSION = 1
COMPANION_PREFIX = "read_with_"
"""In a provenance, marks the hash of the files that are read along with an input."""
MESSAGE_PARTS = "message_parts"
"""The key under which JSON keeps the parts of each message that names a path or an option."""
OPTIONAL_COLUMNS = ("criterion", "opponent", "class", "segment", "run", "part", "cost_per_1000")
"""The columns of a frame that apply only to some data."""


@dataclass(frozen=True)
class Provenance:
    """How a result was made.

    Attributes:
        version: The release of judgecal.
        settings: The arguments, by their names in Python. Those that were left out are absent.
        inputs: The SHA-256 of each file, folder or DataFrame that was read, by its argument.
    """

    version: str
    settings: dict[str, Any]
    inputs: dict[str, str]


class NoTruthValue:
    """A record that raises on a truth test, so that `assert record` cannot pass by mistake."""

    _what_to_test: ClassVar[str] = ""

    def __bool__(self) -> bool:
        __tracebackhide__ = True  # pytest then points at the caller's line.
        example = f", as in `{self._what_to_test}`" if self._what_to_test else ""
        raise TypeError(
            f"{type(self).__name__} has no truth value. Test one of its fields{example}. "
            "Only the result of `judgecal.gate` is true or false."
        )


@dataclass(frozen=True, kw_only=True, repr=False)
class Result(NoTruthValue):
    """The result of an analysis. `print` shows its report, and a notebook shows a page.

    Only a `Gate` has a truth value. Testing any other raises `TypeError`.

    Attributes:
        type: The name of the command that makes it, then a hyphen and its variant, if it has one.
        provenance: The release, the settings and the hashes of the inputs.
    """

    type: str = "result"
    schema_version: int = SCHEMA_VERSION
    provenance: Provenance | None = field(default=None, compare=False)

    @property
    def command(self) -> str:
        """The command that makes this type of result."""
        return self.type.partition("-")[0]

    @property
    def exit_code(self) -> int:
        """What the command would exit with."""
        return 0

    def answer_sentences(self) -> tuple[str, ...]:
        """The answer that the report opens with, as plain text."""
        return tuple(_views().as_sentences(self))

    def to_dict(self) -> dict[str, Any]:
        """The result as JSON would hold it. `judgecal.load` reads it back."""
        messages: dict[str, Message] = {}
        document: dict[str, Any] = _to_json_data(self, messages)
        if messages:
            document[MESSAGE_PARTS] = [
                [_part_to_json(part) for part in message.parts if part != ""]
                for message in messages.values()
            ]
        return document

    def to_html(self) -> str:
        """The result as one self-contained page."""
        return str(_views().as_page(self))

    def to_text(self, *, details: bool = False) -> str:
        """The report as plain text. With `details`, an audit gives every finding and table."""
        return str(_views().as_text(self, details=details))

    def to_markdown(self, *, details: bool = False) -> str:
        """The same as Markdown."""
        return str(_views().as_markdown(self, details=details))

    def corrected_frame(self) -> pd.DataFrame:
        """The corrected standings of an audit, a comparison, a correction or a monitor.

        What no label corrects is missing, with a reason. Other results raise `InputError`.
        """
        return pd.DataFrame(_views().as_frame(self))

    def to_csv(self) -> str:
        """`corrected_frame` as CSV text, with names that a spreadsheet will not run."""
        return str(_views().as_csv(self))

    def to_latex(self) -> str:
        """The figures of `corrected_frame` as LaTeX tables, which need the package booktabs."""
        return str(_views().as_latex(self))

    def save_charts(self, folder: str | PathLike[str]) -> list[Path]:
        """Write each chart of the page as an SVG file in a folder, and return the paths.

        It raises `InputError`, and writes nothing, if that would replace anything but a chart.
        """
        return list(_views().save_charts(self, Path(folder)))

    def __str__(self) -> str:
        return self.to_text()

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return str(_views().as_notebook_cell(self))


def _views() -> ModuleType:
    """The module that renders results. This is the package's only upward import, made on use."""
    from judgecal.report import views

    return views


class LazyFrame:
    """A table that is too large for a result's JSON. It is built on first use, or when pickled."""

    def __init__(self, make: Callable[[], pd.DataFrame] | pd.DataFrame) -> None:
        self._make = make

    def __call__(self) -> pd.DataFrame:
        return self._make.copy() if isinstance(self._make, pd.DataFrame) else self._make()

    def __reduce__(self) -> tuple[Any, ...]:
        return LazyFrame, (self(),)


Record = TypeVar("Record")
Summary = TypeVar("Summary", bound=Result)


class ResultFrame(pd.DataFrame, Generic[Summary]):
    """The DataFrame that `run`, `sample`, `anchors`, `route` and `import_logs` return.

    Attributes:
        summary: How it was made, as a result that prints. A table made from this one has none.
    """

    _metadata = ["summary"]  # noqa: RUF012
    summary: Summary

    @classmethod
    def of(cls, table: pd.DataFrame, summary: Summary) -> "ResultFrame[Summary]":
        """A table with its summary. An unscored verdict becomes a missing value."""
        frame: ResultFrame[Summary] = cls(with_missing_values(table, "verdict", "unscored"))
        frame.summary, frame.attrs = summary, table.attrs
        return frame


def find_named(records: Sequence[Record], attribute: str, name: str) -> Record:
    """The record whose `attribute` is `name`. The `KeyError` lists those that there are."""
    by_name = {getattr(record, attribute): record for record in records}
    if name not in by_name:
        raise KeyError(f"No {attribute} is called {name!r}. This result has {list(by_name)}.")
    return by_name[name]


@cache
def json_names(record: type) -> dict[str, str]:
    """A record's fields that belong in JSON, by their names there. `class_` is `class`."""
    return {f.name.removesuffix("_"): f.name for f in fields(record) if not f.name.startswith("_")}


def _to_json_data(value: Any, messages: dict[str, Message]) -> Any:
    """Records as dictionaries and tuples as lists. Messages with typed parts are collected."""
    if isinstance(value, Message):
        if not all(isinstance(part, str) for part in value.parts):
            messages[value] = value
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Estimate):
        data = {"value": value.value, "low": value.low, "high": value.high, "se": value.se}
        if value.reason is not None:
            data["reason"] = _to_json_data(value.reason, messages)
        return data
    if isinstance(value, tuple | list):
        return [_to_json_data(entry, messages) for entry in value]
    return {str(key): _to_json_data(entry, messages) for key, entry in _entries(value).items()}


def _part_to_json(part: Part) -> str | dict[str, str]:
    if isinstance(part, str):
        return part
    return {"path" if isinstance(part, PurePath) else "option": str(part)}


def _entries(record: Any) -> Mapping[Any, Any]:
    """The fields of a record, or the items of a mapping."""
    if isinstance(record, Mapping):
        return record
    return {key: getattr(record, name) for key, name in json_names(record.__class__).items()}


def flatten_record(record: Any, prefix: str = "") -> dict[str, Any]:
    """A record as one row. An estimate `s` gives the columns `s`, `s_low`, `s_high` and `s_se`."""
    row: dict[str, Any] = {}
    for name, value in _entries(record).items():
        column = f"{prefix}{name}"
        if name in ("type", "provenance") and isinstance(record, Result):
            continue
        if isinstance(value, Estimate):
            figures = {"": value.value, "_low": value.low, "_high": value.high, "_se": value.se}
            row |= {column + end: math.nan if x is None else x for end, x in figures.items()}
        elif is_dataclass(value) or isinstance(value, Mapping):
            row |= flatten_record(value, f"{column}_")
        elif not isinstance(value, tuple):
            row[column] = value
        elif value and isinstance(value[0], str):
            row[column] = ", ".join(value)
    return row


def records_frame(records: Iterable[Any], columns: Sequence[str] | None = None) -> pd.DataFrame:
    """Records as a DataFrame, with these columns or else all of them.

    Of `columns`, those in `OPTIONAL_COLUMNS` are left out if no record fills them.
    """
    frame = pd.DataFrame([flatten_record(record) for record in records])
    if columns is None:
        return frame
    frame = frame.reindex(columns=list(columns))
    is_empty = (frame.isna() | (frame == "")).all()
    return frame.drop(columns=[name for name in OPTIONAL_COLUMNS if is_empty.get(name)])


def with_missing_values(frame: pd.DataFrame, *columns: str) -> pd.DataFrame:
    """The frame with a missing value for each empty text in those of `columns` that it has."""
    present = [name for name in columns if name in frame]
    return frame.assign(**{name: frame[name].mask(frame[name] == "") for name in present})


def with_limits(estimate: str) -> tuple[str, str, str]:
    """The columns of an estimate's value and confidence limits."""
    return estimate, f"{estimate}_low", f"{estimate}_high"
