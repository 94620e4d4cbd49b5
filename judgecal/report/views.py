"""Every result's report, and the forms that it takes."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from judgecal.io.write import csv_text
from judgecal.report.audit.annotators import criteria_label_report, label_report
from judgecal.report.audit.layout import audit_report, criteria_report
from judgecal.report.document import Report
from judgecal.report.folders import without_folders
from judgecal.report.formats.latex import standings_latex
from judgecal.report.formats.markdown import report_markdown
from judgecal.report.formats.terminal import print_report, report_text
from judgecal.report.layouts.compare import comparison_report, counts_report
from judgecal.report.layouts.correct import batch_report, correction_report
from judgecal.report.layouts.demo import demo_report
from judgecal.report.layouts.gate import gate_report
from judgecal.report.layouts.monitor import monitor_report
from judgecal.report.layouts.plan import plan_report
from judgecal.report.layouts.run import dry_run_report, probe_report, run_report
from judgecal.report.layouts.summaries import anchors_report, import_report, sample_report
from judgecal.report.standings import standings_frame, standings_tables
from judgecal.results.audit import Audit, CriteriaAudit, CriteriaLabelAudit, LabelAudit
from judgecal.results.base import Result
from judgecal.results.comparison import Comparison, Counts
from judgecal.results.correction import BatchCorrection, Correction
from judgecal.results.gate import Gate
from judgecal.results.monitor import Monitor
from judgecal.results.plan import Plan
from judgecal.results.run import DryRun, Probe, RunSummary
from judgecal.results.summaries import AnchorSummary, Demo, ImportSummary, SampleSummary

Invocation = Callable[..., Report]
Rewrite = Invocation | None
"""The command puts a report in its own terms: its flags, and the user's files."""
LAYOUTS: dict[type[Result], Callable[..., Report]] = {
    Audit: audit_report,
    CriteriaAudit: criteria_report,
    LabelAudit: label_report,
    CriteriaLabelAudit: criteria_label_report,
    Probe: probe_report,
    Correction: correction_report,
    BatchCorrection: batch_report,
    Comparison: comparison_report,
    Counts: counts_report,
    Plan: plan_report,
    Gate: gate_report,
    Monitor: monitor_report,
    SampleSummary: sample_report,
    AnchorSummary: anchors_report,
    ImportSummary: import_report,
    Demo: demo_report,
    DryRun: dry_run_report,
    RunSummary: run_report,
}


def _report(result: Any, rewrite: Rewrite = None, *, page: bool = False) -> Report:
    report = LAYOUTS[type(result)](result, page=page)
    notices = [
        n for part in getattr(result, "criteria", [result]) for n in getattr(part, "warnings", ())
    ]
    reading = list(dict.fromkeys(n.message for n in notices if n.code == "columns"))
    report = replace(report, reading=reading, notes=[n for n in report.notes if n not in reading])
    report = replace(report, version=result.provenance and result.provenance.version)
    return rewrite(report) if rewrite else report


def show(result: Result, rewrite: Rewrite = None) -> None:
    """Print a result to the terminal."""
    print_report(_report(result, rewrite))


def as_text(result: Result) -> str:
    """A result as plain text."""
    return report_text(_report(result))


def as_markdown(result: Result, invocation: Rewrite = None, rewrite: Rewrite = None) -> str:
    """A result as Markdown."""
    rewrite = partial(invocation, folders=False) if invocation else rewrite
    return report_markdown(without_folders(_report(result, rewrite)))


def as_frame(result: Result) -> pd.DataFrame:
    """A result's corrected standings as plain numbers."""
    return standings_frame(standings_tables(result))


def as_csv(result: Result) -> str:
    """A result's corrected standings as CSV."""
    return csv_text(as_frame(result))


def as_latex(result: Result) -> str:
    """A result's corrected standings as LaTeX."""
    return standings_latex(standings_tables(result))


def save_charts(
    result: Result, folder: Path, invocation: Rewrite = None, *, force: bool = False
) -> list[Path]:
    """Write each chart of a result's page as a file."""
    from judgecal.report.formats.charts import write_charts

    return write_charts(_report(result, invocation, page=True), folder)


def as_json(result: Result) -> str:
    """A result as strict JSON."""
    from pydantic_core import to_json  # Python's own is many times as slow when it indents.

    return (
        to_json(result.to_dict(), indent=2, inf_nan_mode="null", ensure_ascii=True).decode() + "\n"
    )


def as_page(result: Result, invocation: Rewrite = None, rewrite: Rewrite = None) -> str:
    """A result as one HTML file."""
    from judgecal.report.formats.page import report_page

    rewrite = partial(invocation, folders=False) if invocation else rewrite
    return report_page(_report(result, rewrite, page=True))


def as_notebook_cell(result: Result) -> str:
    """A result as HTML for a notebook."""
    from judgecal.report.formats.page import report_frame

    return report_frame(_report(result, page=True))
