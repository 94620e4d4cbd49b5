"""The entry points of reporting: any result as text, Markdown, HTML, CSV, LaTeX, SVG or JSON.

Layouts and formats are imported on use, so that printing an audit loads no other layout, and
neither the chart nor the template library. With no `invocation`, a report is for a user of Python.
"""

from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

import pandas as pd

from judgecal.messages import Audience
from judgecal.report.document import Report
from judgecal.report.next_steps import Invocation
from judgecal.report.phrases import sentences
from judgecal.report.python_calls import METHODS, python_invocation
from judgecal.results.base import Result

JOINT_NOTE = "Joint: widened so that all the comparisons hold together."
LAYOUTS = {
    "audit": "audit.layout:audit_report",
    "audit-criteria": "audit.layout:audit_report",
    "audit-labels": "audit.annotators:label_report",
    "audit-labels-criteria": "audit.annotators:criteria_label_report",
    "compare": "layouts.compare:comparison_report",
    "counts": "layouts.compare:counts_report",
    "correct": "layouts.correct:correction_report",
    "correct-batch": "layouts.correct:batch_report",
    "calibrate": "layouts.calibrate:calibration_report",
    "route": "layouts.calibrate:route_report",
    "demo": "layouts.demo:demo_report",
    "gate": "layouts.gate:gate_report",
    "monitor": "layouts.monitor:monitor_report",
    "plan": "layouts.plan:plan_report",
    "run-dry": "layouts.run:dry_run_report",
    "run": "layouts.run:run_report",
    "probe": "layouts.run:probe_report",
    "sample": "layouts.summaries:sample_report",
    "anchors": "layouts.summaries:anchors_report",
    "import": "layouts.summaries:import_report",
    "history": "layouts.history:history_report",
}
"""For each `type` of result, the function in this package that lays out its report.

A layout takes the result and `page`. If that is false, it may skip what only the page shows.
"""


def build_report(result: Result, *, page: bool = False, details: bool = True) -> Report:
    """Lay out a result. The report's messages are not rendered yet."""
    layout = resolve_name(f"{__package__}.{LAYOUTS[result.type]}")
    report: Report = layout(result, page=page)
    if not details:
        report = report.summary()
    has_joint = any(each.joint for each in report.answer) or any(t.joint for t in report.tables)
    return replace(
        report,
        about=sentences(report.about, JOINT_NOTE if has_joint else ""),
        version=result.provenance.version if result.provenance else None,
    )


def _for_the_user(result: Result, invocation: Invocation | None, *, details: bool) -> Report:
    report = build_report(result, details=details)
    if report.n_lead_parts and not details:
        request = "add --details" if invocation else "print to_text(details=True)"
        report = replace(report, about=sentences(report.about, f"For more, {request}."))
    return report.render(invocation or python_invocation(result), shared=False)


def _for_sharing(
    result: Result, invocation: Invocation | None, *, page: bool, details: bool = True
) -> Report:
    return build_report(result, page=page, details=details).render(
        invocation or python_invocation(result), shared=True
    )


def show(result: Result, invocation: Invocation | None = None, *, details: bool = False) -> None:
    """Print a result to the terminal."""
    from judgecal.report.formats.terminal import print_report

    print_report(_for_the_user(result, invocation, details=details))


def as_text(result: Result, *, details: bool = False) -> str:
    """A result as plain text."""
    from judgecal.report.formats.terminal import report_text

    return report_text(_for_the_user(result, None, details=details))


def as_sentences(result: Result) -> list[str]:
    """Each part of a result's summary, after its tag."""
    audience = Audience(flags=METHODS, folders=False)
    answer = build_report(result, details=False).answer
    return [f"{part.tag}: {audience.render(part.text)}" for part in answer]


def as_markdown(
    result: Result, invocation: Invocation | None = None, *, details: bool = False
) -> str:
    """A result as Markdown, which names no folder."""
    from judgecal.report.formats.markdown import report_markdown

    report = _for_sharing(result, invocation, page=False, details=details)
    if result.command == "gate":  # Its Markdown is the record of a decision.
        report = replace(report, next_step=None)
    return report_markdown(report)


def as_page(result: Result, invocation: Invocation | None = None) -> str:
    """A result as one self-contained HTML file, which names no folder."""
    from judgecal.report.formats.page import report_page

    return report_page(_for_sharing(result, invocation, page=True))


def as_notebook_cell(result: Result) -> str:
    """A result's page inside a frame, for a notebook."""
    from judgecal.report.formats.page import report_frame

    return report_frame(_for_sharing(result, None, page=True))


def save_charts(
    result: Result, folder: Path, invocation: Invocation | None = None, *, force: bool = False
) -> list[Path]:
    """Write each chart of a result's page as an SVG file, and return the paths."""
    from judgecal.report.formats.charts import write_charts

    return write_charts(_for_sharing(result, invocation, page=True), folder, force=force)


def as_frame(result: Result) -> pd.DataFrame:
    """A result's corrected standings as plain numbers."""
    from judgecal.report.standings import standings_frame, standings_tables

    return standings_frame(standings_tables(result))


def as_csv(result: Result) -> str:
    """A result's corrected standings as CSV."""
    from judgecal.io.write import csv_text

    return csv_text(as_frame(result))


def as_latex(result: Result) -> str:
    """A result's corrected standings as LaTeX tables."""
    from judgecal.report.formats.latex import standings_latex
    from judgecal.report.standings import standings_tables

    return standings_latex(standings_tables(result))


def as_json(result: Result) -> str:
    """A result as strict JSON."""
    from pydantic_core import to_json  # The standard library is many times slower when it indents.

    encoded = to_json(result.to_dict(), indent=2, inf_nan_mode="null", ensure_ascii=True)
    return encoded.decode() + "\n"
