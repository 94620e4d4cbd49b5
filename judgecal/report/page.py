"""A report as one HTML file that makes no request."""

import html

import jinja2

from judgecal.report.charts import svg
from judgecal.report.document import Grid, Report, Section, Timeline
from judgecal.version import __version__

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("judgecal.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.tests["grid"] = lambda block: isinstance(block, Grid)
TEMPLATES.tests["wide"] = lambda block: isinstance(block, Timeline)
TEMPLATES.filters["svg"] = svg


def report_page(report: Report) -> str:
    """The whole page."""
    sections = report.sections or [Section("", report.brief)]
    template = TEMPLATES.get_template("report.html")
    return template.render(report=report, sections=sections, version=report.version or __version__)


def report_frame(report: Report) -> str:
    """The page inside a frame, which keeps its styles and a notebook's apart."""
    return (
        f'<div><iframe sandbox="allow-scripts" title="{html.escape(report.title)}" '
        f'style="width:100%;height:640px;border:0" srcdoc="{html.escape(report_page(report))}">'
        "</iframe></div>"
    )
