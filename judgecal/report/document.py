"""A report, apart from its medium. The terminal and the page both draw these."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from judgecal.stats.estimate import Estimate
from judgecal.units import UNDEFINED, Units

LONGEST_EXCERPT = 70
Tone = Literal["good", "bad", "warn", "plain"]


@dataclass(frozen=True)
class Finding:
    """One part of the answer, in plain words, under a short tag."""

    tag: str
    text: str
    tone: Tone = "plain"


@dataclass(frozen=True)
class Grid:
    """A table. Its first `n_text` columns hold text, and the rest figures.

    A `searchable` one holds long prose, and gets a filter box on the page.
    """

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    n_text: int = 1
    note: str = ""
    searchable: bool = False


@dataclass(frozen=True)
class Dots:
    """A chart of estimates with their intervals: a row for each label, a marker for each series."""

    title: str
    series: Sequence[str]
    rows: Sequence[tuple[str, Sequence[Estimate]]]
    units: Units
    axis: str
    line: float | None = None
    note: str = ""
    whole_numbers: bool = False


@dataclass(frozen=True)
class Stack:
    """A chart of sums: a bar of two parts for each label, and a marker at their total."""

    title: str
    parts: tuple[str, str]
    total: str
    rows: Sequence[tuple[str, float, float]]
    units: Units
    axis: str
    note: str = ""


@dataclass(frozen=True)
class Lines:
    """A chart of curves. Each row is a name, its x values and its y values."""

    title: str
    rows: Sequence[tuple[str, Sequence[int], Sequence[float]]]
    x_axis: str
    y_axis: str
    note: str = ""


@dataclass(frozen=True)
class Timeline:
    """A chart over the periods in `rows`: lines, one with its intervals, and marked periods."""

    title: str
    rows: Sequence[str]
    lines: Mapping[str, Sequence[float | None]]
    band: tuple[str, Sequence[Estimate]]
    marks: Sequence[tuple[str, str]]
    units: Units
    axis: str
    note: str = ""


Chart = Dots | Stack | Lines | Timeline
Block = Grid | Chart


@dataclass(frozen=True)
class Section:
    """Blocks under a heading. A `folded` section opens on a click."""

    title: str
    blocks: Sequence[Block]
    folded: bool = False


@dataclass(frozen=True)
class Report:
    """An answer, then its evidence.

    Attributes:
        about: One line on the data.
        next_step: What to do now. Any lines after the first are commands.
        brief: The tables that the terminal shows.
        sections: What the page shows. Without any, it shows `brief`.
        excerpt: A title and a text to show as it is.
        terms: Words that the page explains.
        reading: How the files were read, which comes before all else.
        version: The release that made the result, if it is recorded.
    """

    title: str
    about: str
    answer: Sequence[Finding]
    next_step: str = ""
    brief: Sequence[Grid] = ()
    sections: Sequence[Section] = ()
    excerpt: tuple[str, str] | None = None
    notes: Sequence[str] = ()
    terms: Sequence[tuple[str, str]] = ()
    version: str | None = None
    reading: Sequence[str] = ()


def grid_of(
    title: str,
    rows: Sequence[Mapping[str, str]],
    n_text: int = 1,
    note: str = "",
    *,
    searchable: bool = False,
) -> Grid:
    """A table from rows of cells by column. A column that is empty throughout is left out.

    A name from the user takes a trailing space, so that it cannot clash with one of ours.
    """
    names = dict.fromkeys(name for row in rows for name in row)
    columns = [name for name in names if any(row.get(name) for row in rows)]
    cells = [[row.get(name, "") for name in columns] for row in rows]
    return Grid(
        title,
        [name.strip() for name in columns],
        cells,
        min(n_text, len(columns)),
        note,
        searchable,
    )


def excerpt(text: str) -> str:
    """The start of a text, on one line."""
    text = " ".join(text.split())
    return text if len(text) <= LONGEST_EXCERPT else text[: LONGEST_EXCERPT - 1] + "…"


def pair_name(baseline: str, candidate: str) -> str:
    """A gap's name, which says its direction."""
    return f"{candidate} − {baseline}"


def why_undefined(estimates: Iterable[Estimate]) -> str:
    """The reasons for the cells that hold no figure."""
    reasons = list(dict.fromkeys(e.reason for e in estimates if e.reason))
    more = "; see the JSON for more" if len(reasons) > 3 else ""
    return f"{UNDEFINED}: {'; '.join(reasons[:3])}{more}." if reasons else ""
