"""A report, apart from its medium. The terminal and the page both draw these."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from judgecal.formatting import UNDEFINED, NumberFormat
from judgecal.stats.intervals import Estimate

MAX_EXCERPT_LENGTH = 70
Tone = Literal["good", "bad", "warn", "plain"]


@dataclass(frozen=True)
class AnswerPart:
    """One part of the answer, in plain words, under a short tag."""

    tag: str
    text: str
    tone: Tone = "plain"


@dataclass(frozen=True)
class ReportTable:
    """A table. Its first `n_text` columns hold text, and the rest figures.

    Attributes:
        searchable: It holds users' own words. The page shows a card for each row, and a search.
        texts: Then the columns that hold whole texts.
        facets: And for each row, by the name of a filter, the values that it is found under.
        bars: For each row, an estimate that the page draws beside it.
        narrow: It takes half the page's width.
    """

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    n_text: int = 1
    note: str = ""
    searchable: bool = False
    texts: Collection[str] = ()
    facets: Sequence[Mapping[str, Sequence[str]]] = ()
    bars: Sequence[Estimate] = ()
    narrow: bool = False


@dataclass(frozen=True)
class IntervalChart:
    """A chart of estimates with their intervals: a row for each label, a marker for each series."""

    title: str
    series: Sequence[str]
    rows: Sequence[tuple[str, Sequence[Estimate]]]
    units: NumberFormat
    axis: str
    line: float | None = None
    note: str = ""
    whole_numbers: bool = False


@dataclass(frozen=True)
class StackedBarChart:
    """A chart of sums: a bar of two parts for each label, and a marker at their total."""

    title: str
    parts: tuple[str, str]
    total: str
    rows: Sequence[tuple[str, float, float]]
    units: NumberFormat
    axis: str
    note: str = ""


@dataclass(frozen=True)
class LineChart:
    """A chart of curves. Each row is a name, its x values and its y values."""

    title: str
    rows: Sequence[tuple[str, Sequence[int], Sequence[float]]]
    x_axis: str
    y_axis: str
    note: str = ""


@dataclass(frozen=True)
class TimelineChart:
    """A chart over the periods in `rows`: lines, one with its intervals, and marked periods."""

    title: str
    rows: Sequence[str]
    lines: Mapping[str, Sequence[float | None]]
    band: tuple[str, Sequence[Estimate]]
    marks: Sequence[tuple[str, str]]
    units: NumberFormat
    axis: str
    note: str = ""


Chart = IntervalChart | StackedBarChart | LineChart | TimelineChart
Block = ReportTable | Chart


@dataclass(frozen=True)
class ReportSection:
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
        lead: The tables that the page shows after the first `lead_after` parts of the answer.
    """

    title: str
    about: str
    answer: Sequence[AnswerPart]
    next_step: str = ""
    brief: Sequence[ReportTable] = ()
    sections: Sequence[ReportSection] = ()
    excerpt: tuple[str, str] | None = None
    notes: Sequence[str] = ()
    terms: Sequence[tuple[str, str]] = ()
    version: str | None = None
    reading: Sequence[str] = ()
    lead: Sequence[ReportTable] = ()
    lead_after: int = 0


def table_from_rows(
    title: str,
    rows: Sequence[Mapping[str, str]],
    n_text: int = 1,
    note: str = "",
    *,
    texts: Collection[str] = (),
) -> ReportTable:
    """A table from rows of cells by column. A column that is empty throughout is left out.

    A name from the user takes a trailing space, so that it cannot clash with one of ours.
    With `texts`, the table is searchable.
    """
    names = dict.fromkeys(name for row in rows for name in row)
    columns = [name for name in names if any(row.get(name) for row in rows)]
    cells = [[row.get(name, "") for name in columns] for row in rows]
    return ReportTable(
        title,
        [name.strip() for name in columns],
        cells,
        min(n_text, len(columns)),
        note,
        searchable=bool(texts),
        texts=[name.strip() for name in texts],
    )


def excerpt(text: str) -> str:
    """The start of a text, on one line."""
    text = " ".join(text.split())
    return text if len(text) <= MAX_EXCERPT_LENGTH else text[: MAX_EXCERPT_LENGTH - 1] + "…"


def gap_name(baseline: str, candidate: str) -> str:
    """A gap's name, which says its direction."""
    return f"{candidate} − {baseline}"


def undefined_note(estimates: Iterable[Estimate]) -> str:
    """The reasons for the cells that hold no figure."""
    reasons = list(dict.fromkeys(e.reason for e in estimates if e.reason))
    more = "; see the JSON for more" if len(reasons) > 3 else ""
    return f"{UNDEFINED}: {'; '.join(reasons[:3])}{more}." if reasons else ""


def reworded(report: Report, prose: Callable[[str], str], cell: Callable[[str], str]) -> Report:
    """A report with its sentences rewritten, and the cells of tables that hold no user's text."""

    def grid(old: ReportTable) -> ReportTable:
        rows = old.rows if old.searchable else [list(map(cell, row)) for row in old.rows]
        return replace(old, rows=rows, note=prose(old.note))

    def block(old: Block) -> Block:
        return grid(old) if isinstance(old, ReportTable) else replace(old, note=prose(old.note))

    step, *commands = report.next_step.split("\n")
    return replace(
        report,
        about=prose(report.about),
        answer=[replace(finding, text=prose(finding.text)) for finding in report.answer],
        reading=list(map(prose, report.reading)),
        notes=list(map(prose, report.notes)),
        brief=list(map(grid, report.brief)),
        lead=list(map(grid, report.lead)),
        sections=[replace(s, blocks=list(map(block, s.blocks))) for s in report.sections],
        next_step="\n".join([prose(step), *commands]),
    )
