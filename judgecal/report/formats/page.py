"""A report as one HTML file that makes no request."""

import html
from collections.abc import Sequence

import jinja2

from judgecal.report.document import Report, ReportSection, ReportTable, TimelineChart
from judgecal.report.folders import without_folders
from judgecal.report.formats import cards
from judgecal.report.formats.charts import svg_for_page
from judgecal.report.glossary import Glossary
from judgecal.report.texts import text_html
from judgecal.stats.intervals import Estimate
from judgecal.version import __version__

MAX_UNBROKEN_WORD = 20
"""In a table, a longer word may be broken anywhere."""


def _bars(estimates: Sequence[Estimate]) -> list[list[float]]:
    """Each low end, value and high end, as percentages of the range of them all."""
    points = [[] if e.value is None else [e.low, e.value, e.high] for e in estimates]
    known = [x for each in points for x in each if x is not None]
    least, width = min(known, default=0), max(known, default=0) - min(known, default=0)
    return [
        [] if None in each else [round(100 * ((x or 0) - least) / (width or 1), 1) for x in each]
        for each in points
    ]


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("judgecal.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.tests["grid"] = lambda block: isinstance(block, ReportTable)
TEMPLATES.tests["unbroken"] = lambda text: any(
    len(word) > MAX_UNBROKEN_WORD for word in text.split()
)
TEMPLATES.tests["wide"] = lambda block: isinstance(block, TimelineChart)
TEMPLATES.filters.update(
    svg=svg_for_page, text=text_html, bars=_bars, cards=cards.cards, filters=cards.filters
)


def report_page(report: Report) -> str:
    """The whole page. It names no folder, as it is sent to others."""
    report = without_folders(report)
    sections = cards.limit_text_size(report.sections or [ReportSection("", report.brief)])
    return TEMPLATES.get_template("report.html").render(
        report=report,
        sections=[each for each in sections if any(block.rows for block in each.blocks)],
        glossary=Glossary(report.terms),
        version=report.version or __version__,
    )


def report_frame(report: Report) -> str:
    """The page inside a frame, which keeps its styles and a notebook's apart."""
    return (
        f'<div><iframe sandbox="allow-scripts" title="{html.escape(report.title)}" '
        f'style="width:100%;height:640px;border:0" srcdoc="{html.escape(report_page(report))}">'
        "</iframe></div>"
    )
