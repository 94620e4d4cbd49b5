"""The report of `import`."""

import shlex

from judgecal.messages import listing
from judgecal.report.document import AnswerPart, Report
from judgecal.report.next_steps import SAMPLE
from judgecal.results.summaries import ImportSummary


def import_report(done: ImportSummary, *, page: bool) -> Report:
    """Lay out what was imported."""
    table, step = done.output or "The table", f"Choose outputs for people to label:\n{SAMPLE}"
    if "label" in done.holds:
        verdicts = "" if "verdict" in done.holds else "VERDICTS "
        step = f"Audit the judge:\njudgecal audit {verdicts}{shlex.quote(table)}"
    return Report(
        title="Import",
        about=f"{table} holds {listing(f'{column}s' for column in done.holds) or 'no verdict'}.",
        answer=[AnswerPart("Done", done.account, "good")],
        notes=[notice.message for notice in done.warnings],
        next_step=step,
    )
