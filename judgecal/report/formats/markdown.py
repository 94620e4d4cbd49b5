"""A report's answer, brief tables and warnings as Markdown, to paste in a pull request."""

import re
from collections.abc import Iterable, Iterator

from judgecal.io import seals
from judgecal.messages import printable
from judgecal.report.document import Report, ReportTable

SYNTAX = re.compile(r"[\\`*_\[\]<>|&~$#!]")
LIST_MARK = re.compile(r"^(\d*)([-+]|(?<=\d)[.)](?= |$))")
LINK_START = re.compile(
    r"""
      (?<![a-z0-9])@ | @(?=[\w\\-]*\.\w)  # A mention or an address, but not pass@2.
    | \#(?=\d) | \bgh-(?=\d)              # An issue.
    | :(?=//) | \bwww(?=\.) | _www(?=\.)  # A site.
    """,
    re.IGNORECASE | re.VERBOSE,
)
"""GitHub finds these in the rendered text, so a backslash does not stop them."""
INVISIBLE = "&NoBreak;"


def report_markdown(report: Report) -> str:
    """The Markdown. Users' text cannot become a link, a tag, a mention or another cell."""
    parts = [f"# {_text(report.title)}", *map(_paragraph, [*report.reading, report.about])]
    parts += [f"**{_text(finding.tag)}.** {_text(finding.text)}" for finding in report.answer]
    for grid in report.brief:
        parts += _table(grid) if grid.rows else ()
    if report.notes:
        parts += ["## Warnings", "\n".join(f"- {_paragraph(note)}" for note in report.notes)]
    return seals.sealed("\n\n".join(filter(None, parts)), seals.MARKUP)


def _table(grid: ReportTable) -> Iterator[str]:
    if grid.title:
        yield f"## {_text(grid.title)}"
    rule = ["---" if i < grid.n_text else "---:" for i in range(len(grid.columns))]
    rows = [map(_text, grid.columns), rule, *(map(_text, row) for row in grid.rows)]
    yield "\n".join(map(_row, rows))
    yield _paragraph(grid.note)


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _paragraph(text: str) -> str:
    """Text that starts a line, where it could also start a list or a block of code."""
    return LIST_MARK.sub(r"\1\\\2", _text(text).strip())


def _text(text: str) -> str:
    escaped = SYNTAX.sub(r"\\\g<0>", printable(text))
    return LINK_START.sub(rf"\g<0>{INVISIBLE}", escaped)
