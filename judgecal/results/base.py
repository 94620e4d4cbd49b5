"""What all results share: they are frozen, and turn into JSON, DataFrames, text and other forms."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cache
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import Any, Generic, TypeVar

import pandas as pd

from judgecal.stats.intervals import Estimate

SCHEMA_VERSION = 1


@dataclass(frozen=True)
class Provenance:
    """What made a result.

    Attributes:
        version: The release of judgecal.
        settings: The arguments, by their names in Python. Those that were left out are absent.
        inputs: The SHA-256 of each file, folder or DataFrame that was read, by its argument.
    """

    version: str
    settings: dict[str, Any]
    inputs: dict[str, str]


@dataclass(frozen=True, kw_only=True, repr=False)
class Result:
    """The result of an analysis. `print` shows what the command would; a notebook shows a page."""

    schema_version: int = SCHEMA_VERSION
    provenance: Provenance | None = field(default=None, compare=False)

    @property
    def exit_code(self) -> int:
        """What the command would exit with."""
        return 0

    def to_dict(self) -> dict[str, Any]:
        """The result as JSON would hold it. `judgecal.load` reads it back."""
        return dict(plain(self))

    def to_html(self) -> str:
        """The result as one self-contained page."""
        return str(views().as_page(self))

    def to_markdown(self) -> str:
        """The answer, the brief tables and the warnings as Markdown."""
        return str(views().as_markdown(self))

    def corrected_frame(self) -> pd.DataFrame:
        """The corrected standings of an audit, a comparison, a correction or a monitor.

        What no label corrects is missing, with a reason. Other results raise `InputError`.
        """
        return pd.DataFrame(views().as_frame(self))

    def to_csv(self) -> str:
        """`corrected_frame` as CSV text, with names that a spreadsheet will not run."""
        return str(views().as_csv(self))

    def to_latex(self) -> str:
        """The figures of `corrected_frame` as LaTeX tables, which need the package booktabs."""
        return str(views().as_latex(self))

    def save_charts(self, folder: str | PathLike[str]) -> list[Path]:
        """Write each chart of the page as an SVG file in a folder, and return the paths.

        It raises `InputError`, and writes nothing, if that would replace anything but a chart.
        """
        return list(views().save_charts(self, Path(folder)))

    def __repr__(self) -> str:
        return str(views().as_text(self))

    def _repr_html_(self) -> str:
        return str(views().as_notebook_cell(self))


def views() -> ModuleType:
    """The code that draws results. This is the one import that points up, and it waits for use."""
    from judgecal.report import views

    return views


class LazyFrame:
    """A table that is too large for a result's JSON. It is made on use, or when pickled."""

    def __init__(self, make: Callable[[], pd.DataFrame] | pd.DataFrame) -> None:
        self._make = make

    def __call__(self) -> pd.DataFrame:
        return self._make.copy() if isinstance(self._make, pd.DataFrame) else self._make()

    def __reduce__(self) -> tuple[Any, ...]:
        return LazyFrame, (self(),)


Summary = TypeVar("Summary", bound=Result)


class ResultFrame(pd.DataFrame, Generic[Summary]):
    """The DataFrame that `run`, `sample`, `anchors` and `import_logs` return.

    Attributes:
        summary: How it was made, as a result that prints. A table made from this one has none.
    """

    _metadata = ["summary"]  # noqa: RUF012
    summary: Summary

    @classmethod
    def of(cls, table: pd.DataFrame, summary: Summary) -> "ResultFrame[Summary]":
        """A table with its summary."""
        frame: ResultFrame[Summary] = cls(table)
        frame.summary = summary
        return frame


@cache
def json_names(record: type) -> dict[str, str]:
    """A record's fields that belong in JSON, by their names there. `class_` is `class`."""
    return {f.name.removesuffix("_"): f.name for f in fields(record) if not f.name.startswith("_")}


def plain(value: Any) -> Any:
    """Records as dictionaries and tuples as lists, all the way down."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Estimate):
        numbers = {"value": value.value, "low": value.low, "high": value.high, "se": value.se}
        return numbers if value.reason is None else {**numbers, "reason": value.reason}
    if isinstance(value, tuple | list):
        return [plain(entry) for entry in value]
    return {str(key): plain(entry) for key, entry in _entries(value).items()}


def _entries(record: Any) -> Mapping[Any, Any]:
    """What a record or a mapping holds, by name."""
    if isinstance(record, Mapping):
        return record
    return {key: getattr(record, name) for key, name in json_names(record.__class__).items()}


def flat(record: Any, prefix: str = "") -> dict[str, Any]:
    """A record as one row. An estimate `s` gives the columns `s`, `s_low`, `s_high` and `s_se`."""
    row: dict[str, Any] = {}
    for name, value in _entries(record).items():
        column = f"{prefix}{name}"
        if name == "provenance" and isinstance(record, Result):
            continue
        if isinstance(value, Estimate):
            row |= {column: value.value, f"{column}_low": value.low}
            row |= {f"{column}_high": value.high, f"{column}_se": value.se}
        elif is_dataclass(value) or isinstance(value, Mapping):
            row |= flat(value, f"{column}_")
        elif not isinstance(value, tuple):
            row[column] = value
        elif value and isinstance(value[0], str):
            row[column] = ", ".join(value)
    return row


def frame(records: Iterable[Any]) -> pd.DataFrame:
    """Records as a DataFrame."""
    return pd.DataFrame([flat(record) for record in records])
