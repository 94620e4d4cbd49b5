"""`judgecal compare`."""

from pathlib import Path
from typing import Any

import click

import judgecal
from judgecal.cli import files, options


@click.command()
@options.verdicts_and_labels
@click.option("--baseline", metavar="AGENT", help="The agent to beat.")
@click.option("--candidate", metavar="AGENT", help="The agent that may be better.")
@options.earlier
@options.outputs
@options.judges
@click.option("--margin", metavar="GAP", help="The largest gap that counts as equivalent, as 2%.")
@click.option("--k", type=int, multiple=True, help="A k for pass@k and pass^k. Repeatable.")
@options.by
@click.option("--metric", multiple=True, metavar="COLUMN", help="Compare a numeric column too.")
@options.values
@options.labels_drawn
@options.confidence
@options.seed
@click.option("--tasks", type=options.OUTPUT, help="Write a table with a row for each task.")
@options.reads_tables
@options.standings_options
@options.chart_option
@options.shows_result
def compare(tasks: Path | None, **arguments: Any) -> "judgecal.Comparison":
    """Say whether a candidate beats a baseline, over repeated runs.

    With LABELS, the conclusion rests on the corrected gap.

    \b
    Example:
      judgecal compare verdicts.csv labels.csv --baseline old --candidate new --metric cost
    """
    from judgecal.io import losses
    from judgecal.io.write import check_table_suffix, write_frame

    if not tasks:
        return judgecal.compare(**arguments)
    check_table_suffix(tasks)
    target = files.claimed(tasks, losses.to_tasks)
    result = judgecal.compare(**arguments)
    write_frame(target, result.tasks_frame())
    return result
