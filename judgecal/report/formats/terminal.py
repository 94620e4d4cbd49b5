"""A report as terminal text. Users' text is never read as markup or as control codes."""

import io
import textwrap
from collections.abc import Iterable

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from judgecal.messages import printable
from judgecal.report.document import AnswerPart, Report, ReportTable

STYLES = {"good": "bold green", "bad": "bold red", "warn": "bold yellow", "plain": "bold"}
PIPED_WIDTH = 100


def print_report(report: Report) -> None:
    """Print in colour to a terminal, and as plain text to anything else."""
    console = Console()
    if console.is_terminal:
        _print(report, console)
    else:
        print(report_text(report))


def _print(report: Report, console: Console) -> None:
    """Print the answer, then the brief tables, the notes and the next step."""
    for sentence in report.reading:
        console.print(_text(sentence))
    console.print(Text.assemble((printable(report.title), "bold"), ". ", printable(report.about)))
    console.print()
    console.print(_tagged(report.answer))
    for grid in (grid for grid in report.brief if grid.rows):
        console.print()
        console.print(_text(grid.title, "bold"))
        for table in _tables(grid, console.width):
            console.print(table)
        if grid.note:
            console.print(_text(grid.note, "dim"))
    if report.excerpt:
        console.print()
        console.print(_text(report.excerpt[0], "bold"))
        for line in report.excerpt[1].split("\n"):
            console.print(_text(line, "dim"), soft_wrap=True)
    closing = [AnswerPart("Note", note, "warn") for note in report.notes]
    step, *commands = report.next_step.split("\n")
    closing += [AnswerPart("Next", step)] if step else []
    if closing:
        console.print()
        console.print(_tagged(closing))
    for command in commands:
        console.print(_text(f"      {command}", "cyan"), soft_wrap=True)


def report_text(report: Report) -> str:
    """The report as plain text."""
    buffer = io.StringIO()
    _print(
        report, Console(file=buffer, width=PIPED_WIDTH, force_jupyter=False, force_terminal=False)
    )
    return "\n".join(line.rstrip() for line in buffer.getvalue().splitlines())


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style, overflow="fold")


def _tagged(findings: Iterable[AnswerPart]) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    for finding in findings:
        table.add_row(_text(finding.tag, STYLES[finding.tone]), _text(finding.text))
    return table


def _tables(grid: ReportTable, width: int) -> Iterable[Table]:
    """The grid as one table or, where its figures would wrap, as several with the same rows."""
    headers = list(map(printable, grid.columns))
    cells = [max(map(cell_len, column)) for column in zip(*grid.rows, strict=True)]
    if sum(max(cell_len(h), n) + 2 for h, n in zip(headers, cells, strict=True)) - 2 > width:
        wrapped = (
            textwrap.wrap(h, max(n, 9), break_long_words=False)
            for h, n in zip(headers, cells, strict=True)
        )
        headers = ["\n".join(lines) for lines in wrapped]
    widths = [
        max(n, *map(cell_len, h.split("\n"))) + 2 for h, n in zip(headers, cells, strict=True)
    ]
    names = list(range(grid.n_text))
    groups = [names.copy()]
    for column in range(grid.n_text, len(widths)):
        if groups[-1] != names and sum(widths[i] for i in [*groups[-1], column]) - 2 > width:
            groups.append(names.copy())
        groups[-1].append(column)
    for group in groups:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
        for i in group:
            figure = i >= grid.n_text
            header = Text(headers[i], "dim")
            table.add_column(header, justify="right" if figure else "left", no_wrap=figure)
        for row in grid.rows:
            table.add_row(*(_text(row[i]) for i in group))
        yield table
