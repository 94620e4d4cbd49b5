"""A report as terminal text. Users' text is never read as markup or as control codes."""

import io
import textwrap
from collections.abc import Iterable, Iterator, Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from judgecal.messages import printable
from judgecal.report.document import AnswerPart, Report, ReportTable

TAG_STYLES = {"good": "bold green", "bad": "bold red", "warn": "bold yellow", "plain": "bold"}
PIPED_WIDTH = 100
COLUMN_GAP = 2
MIN_HEADER_WIDTH = 9
COMMAND_INDENT = " " * 6


def print_report(report: Report) -> None:
    """Print in colour to a terminal, and as plain text to anything else."""
    console = Console()
    if console.is_terminal:
        _print(report, console)
    else:
        print(report_text(report))


def report_text(report: Report) -> str:
    """The report as plain text."""
    buffer = io.StringIO()
    console = Console(file=buffer, width=PIPED_WIDTH, force_jupyter=False, force_terminal=False)
    _print(report, console)
    return "\n".join(line.rstrip() for line in buffer.getvalue().splitlines())


def _print(report: Report, console: Console) -> None:
    """Print the answer, and then the tables, the warnings and the next step."""
    for note in report.column_notes:
        console.print(_text(note))
    console.print(Text.assemble((printable(report.title), "bold"), ". ", printable(report.about)))
    console.print()
    console.print(_tagged_lines(report.answer))
    for table in report.tables:
        if table.rows:
            _print_table(table, console)
    if report.excerpt:
        title, text = report.excerpt
        console.print()
        console.print(_text(title, "bold"))
        for line in text.split("\n"):
            console.print(_text(line, "dim"), soft_wrap=True)

    closing = [AnswerPart("Note", note, "warn") for note in report.notes]
    if report.next_step:
        closing.append(AnswerPart("Next", report.next_step.message))
    if closing:
        console.print()
        console.print(_tagged_lines(closing))
    for command in report.next_step.commands if report.next_step else ():
        console.print(_text(f"{COMMAND_INDENT}{command}", "cyan"), soft_wrap=True)


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style, overflow="fold")


def _tagged_lines(parts: Iterable[AnswerPart]) -> Table:
    grid = Table.grid(padding=(0, COLUMN_GAP))
    grid.add_column(no_wrap=True)
    for part in parts:
        grid.add_row(_text(part.tag, TAG_STYLES[part.tone]), _text(part.text))
    return grid


def _print_table(table: ReportTable, console: Console) -> None:
    console.print()
    console.print(_text(table.title, "bold"))
    for piece in _fit_to_width(table, console.width):
        console.print(piece)
    if table.note:
        console.print(_text(table.note, "dim"))


def _fit_to_width(table: ReportTable, width: int) -> Iterator[Table]:
    """The table with its headers wrapped if need be, and split if its figures would still wrap."""
    headers = [printable(column) for column in table.columns]
    cell_widths = [max(map(cell_len, column)) for column in zip(*table.rows, strict=True)]
    available = width + COLUMN_GAP  # The last column needs no gap after it.
    if sum(_column_widths(headers, cell_widths)) > available:
        headers = [
            textwrap.fill(header, max(cell_width, MIN_HEADER_WIDTH), break_long_words=False)
            for header, cell_width in zip(headers, cell_widths, strict=True)
        ]
    widths = _column_widths(headers, cell_widths)
    for columns in table.split_columns(widths, available):
        piece = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
        for i in columns:
            is_figure = i >= table.n_left
            header = Text(headers[i], "dim")
            piece.add_column(header, justify="right" if is_figure else "left", no_wrap=is_figure)
        for row in table.rows:
            piece.add_row(*(_text(row[i]) for i in columns))
        yield piece


def _column_widths(headers: Sequence[str], cell_widths: Sequence[int]) -> list[int]:
    return [
        max(cell_width, *map(cell_len, header.split("\n"))) + COLUMN_GAP
        for header, cell_width in zip(headers, cell_widths, strict=True)
    ]
