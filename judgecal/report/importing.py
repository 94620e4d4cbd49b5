"""The report of `import`."""

from judgecal.analysis.importing import ImportSummary
from judgecal.messages import listing
from judgecal.report.document import Finding, Report


def import_report(done: ImportSummary, *, page: bool) -> Report:
    """Lay out what was imported."""
    table, texts = done.output or "TABLE", f" --outputs {done.outputs}" if done.outputs else ""
    step = f"Choose what to label:\njudgecal sample {table}{texts} --budget 200 -o sheet.csv"
    if "label" in done.holds:
        verdicts = "" if "verdict" in done.holds else "VERDICTS "
        step = f"Audit the judge:\njudgecal audit {verdicts}{table}"
    return Report(
        title="Import",
        about=f"{table} holds {listing(f'{column}s' for column in done.holds) or 'no verdict'}.",
        answer=[Finding("Done", done.account, "good")],
        notes=[notice.message for notice in done.warnings],
        next_step=step,
    )
