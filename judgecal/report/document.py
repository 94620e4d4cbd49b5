"""The parts of a report, independent of the medium that shows it.

Any sentence, note or cell here may be a `Message`, whose paths and options are still typed.
`Report.render` turns them all into plain text for one audience, and is the last step before a
format writes the report.
"""

import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Self, TypeVar

from judgecal.formatting import NumberFormat
from judgecal.messages import Notice
from judgecal.report.next_steps import Invocation, NextStep
from judgecal.stats.intervals import Estimate

T = TypeVar("T")
Tone = Literal["good", "bad", "warn", "plain"]
Term = tuple[str, str]
"""A word and its definition."""
ALL_COLUMNS = sys.maxsize
"""As a number of leading columns: every one."""
READING_NOTICES = ("columns", "reversed", "weighted")
"""The codes of the notices that say which column was read as what, and which way round."""


@dataclass(frozen=True)
class AnswerPart:
    """One part of the answer, in plain words, under a short tag.

    Attributes:
        joint: Whether it quotes an interval that is marked as joint, which needs explaining.
    """

    tag: str
    text: str
    tone: Tone = "plain"
    joint: bool = False


@dataclass(frozen=True)
class ReportTable:
    """A table. One with no rows is not shown.

    Attributes:
        n_left: How many leading columns hold text. The rest hold figures, and align right.
        long_texts: The columns that hold whole prompts or outputs. If there are any, the page
            shows a searchable card for each row.
        facets: For each row of cards, its values under each of the page's filters.
        images: The data URL of each image that the long texts mark.
        bars: For each row, an estimate that the page draws beside it.
        narrow: Whether it takes half of the page's width.
        joint: Whether its note calls its intervals joint, which needs explaining.
    """

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    n_left: int = 1
    note: str = ""
    long_texts: Collection[str] = ()
    facets: Sequence[Mapping[str, Sequence[str]]] = ()
    images: Mapping[str, str] = field(default_factory=dict)
    bars: Sequence[Estimate] = ()
    narrow: bool = False
    joint: bool = False

    @classmethod
    def from_rows(
        cls,
        title: str,
        rows: Sequence[Mapping[str, str]],
        *,
        left: int | Collection[str] = 1,
        note: str = "",
        long_texts: Collection[str] = (),
    ) -> Self:
        """A table from each row's cells by column. A column that is always empty is left out.

        Args:
            left: The leading columns that hold text, by name, or their number.
        """
        keys = dict.fromkeys(key for row in rows for key in row)
        filled = [key for key in keys if any(row.get(key) for row in rows)]
        n_left = left if isinstance(left, int) else sum(key in left for key in filled)
        return cls(
            title,
            columns=[key.strip() for key in filled],
            rows=[[row.get(key, "") for key in filled] for row in rows],
            n_left=min(n_left, len(filled)),
            note=note,
            long_texts=long_texts,
        )

    def split_columns(
        self, widths: Sequence[int], available: int, n_together: int = 0
    ) -> list[list[int]]:
        """The columns of each piece, if the table is cut to fit. Each piece repeats the text ones.

        Args:
            widths: The width of each column.
            n_together: How many leading columns must stay in the first piece.
        """
        first_movable = max(self.n_left, n_together)
        pieces = [list(range(first_movable))]
        for column in range(first_movable, len(widths)):
            has_figures = len(pieces[-1]) > self.n_left
            if has_figures and sum(widths[i] for i in [*pieces[-1], column]) > available:
                pieces.append(list(range(self.n_left)))
            pieces[-1].append(column)
        return pieces


def user_column(name: str) -> str:
    """The key, in `ReportTable.from_rows`, of a column that bears a name from the user's data.

    The trailing space keeps a judge called 'agent' apart from the column of agents.
    """
    return f"{name} "


@dataclass(frozen=True)
class IntervalChart:
    """Estimates with their intervals: a row for each label, and a marker for each series.

    Attributes:
        reference: Where to draw a vertical line, such as at zero.
    """

    title: str
    series: Sequence[str]
    rows: Sequence[tuple[str, Sequence[Estimate]]]
    units: NumberFormat
    axis: str
    reference: float | None = None
    note: str = ""
    integer_ticks: bool = False


@dataclass(frozen=True)
class StackedBarChart:
    """For each label, a bar of two parts and a marker at their total."""

    title: str
    parts: tuple[str, str]
    total: str
    rows: Sequence[tuple[str, float, float]]
    units: NumberFormat
    axis: str
    note: str = ""


@dataclass(frozen=True)
class LineChart:
    """Curves. Each row is a name, its x values and its y values."""

    title: str
    rows: Sequence[tuple[str, Sequence[int], Sequence[float]]]
    x_axis: str
    y_axis: str
    note: str = ""


class ChartSeries(NamedTuple):
    """Some points of a `TradeOffChart`. A guide is a dashed line, such as a target."""

    name: str
    points: Sequence[tuple[float, float]]
    style: Literal["line", "points", "guide", "chosen"]


@dataclass(frozen=True)
class TradeOffChart:
    """What can be had at each price, with the choice that was made."""

    title: str
    rows: Sequence[ChartSeries]
    x_axis: str
    y_axis: str
    note: str = ""


@dataclass(frozen=True)
class TimelineChart:
    """Figures over the periods that `rows` names.

    Attributes:
        lines: Each plain series, by name.
        band: The name and estimates of the series that is drawn with its intervals.
        marks: The periods to mark, each with a word.
    """

    title: str
    rows: Sequence[str]
    lines: Mapping[str, Sequence[float | None]]
    band: tuple[str, Sequence[Estimate]]
    marks: Sequence[tuple[str, str]]
    units: NumberFormat
    axis: str
    note: str = ""


Chart = IntervalChart | StackedBarChart | LineChart | TradeOffChart | TimelineChart
Block = ReportTable | Chart


@dataclass(frozen=True)
class ReportSection:
    """Tables and charts under a heading of the page.

    Attributes:
        title: Its subject. Its charts' files are named after this, so it must hold no result.
        folded: It opens on a click.
        status: A result to show after the title.
    """

    title: str
    blocks: Sequence[Block]
    folded: bool = False
    status: str = ""

    @property
    def heading(self) -> str:
        """The title, and then any status."""
        return f"{self.title}: {self.status}" if self.status else self.title


@dataclass(frozen=True)
class Report:
    """An answer, and then its evidence.

    Attributes:
        about: One line on the data.
        tables: The tables that the terminal and Markdown show in full.
        sections: What the page shows. With none, it shows `tables`.
        lead_tables: The tables of the summary, which the page opens on.
        n_lead_parts: How many parts of the answer make the summary. With 0, nothing is left out.
        excerpt: A title, and a text to show verbatim.
        terms: The words that the page defines.
        version: The release that made the result, if that is recorded.
    """

    title: str
    about: str
    answer: Sequence[AnswerPart]
    next_step: NextStep | None = None
    warnings: Sequence[Notice] = ()
    tables: Sequence[ReportTable] = ()
    sections: Sequence[ReportSection] = ()
    lead_tables: Sequence[ReportTable] = ()
    n_lead_parts: int = 0
    excerpt: tuple[str, str] | None = None
    terms: Sequence[Term] = ()
    version: str | None = None

    @property
    def column_notes(self) -> list[str]:
        """How the files' columns were read. This comes before all else."""
        messages = (notice.message for notice in self.warnings if notice.code in READING_NOTICES)
        return list(dict.fromkeys(messages))

    @property
    def notes(self) -> list[str]:
        """The other warnings."""
        return [notice.message for notice in self.warnings if notice.code not in READING_NOTICES]

    def summary(self) -> "Report":
        """The report without its details. It keeps every warning."""
        if not self.n_lead_parts:
            return self
        return replace(self, answer=self.answer[: self.n_lead_parts], tables=self.lead_tables)

    def render(self, invocation: Invocation, *, shared: bool) -> "Report":
        """The report with every message as plain text, and its commands filled in.

        Args:
            shared: Whether it will be sent to others, and so must name no folder.
        """
        audience = invocation.audience(shared=shared)

        def render_table(table: ReportTable) -> ReportTable:
            rows = [[audience.render(cell) for cell in row] for row in table.rows]
            return replace(table, rows=rows, note=audience.render(table.note))

        def render_block(block: Block) -> Block:
            if isinstance(block, ReportTable):
                return render_table(block)
            return replace(block, note=audience.render(block.note))

        next_step = self.next_step and NextStep(
            audience.render(self.next_step.message),
            invocation.suggestions(self.next_step.commands, audience),
        )
        return replace(
            self,
            about=audience.render(self.about),
            answer=[replace(part, text=audience.render(part.text)) for part in self.answer],
            next_step=next_step,
            warnings=[Notice(each.code, audience.render(each.message)) for each in self.warnings],
            tables=[render_table(table) for table in self.tables],
            lead_tables=[render_table(table) for table in self.lead_tables],
            sections=[
                replace(section, blocks=[render_block(block) for block in section.blocks])
                for section in self.sections
            ],
        )


def applicable(parts: Iterable[T | None]) -> list[T]:
    """The parts that apply. A function that builds a part returns `None` if it does not."""
    return [part for part in parts if part is not None]
