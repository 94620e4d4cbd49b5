"""`judgecal audit`."""

from typing import Any

import click

import judgecal
from judgecal.cli import files, options, output
from judgecal.cli.state import on_a_terminal
from judgecal.messages import AmbiguousError


@click.command()
@options.verdict_files_and_labels
@options.judges
@options.agents
@options.baseline
@options.outputs
@options.earlier
@options.by
@options.values
@options.family
@click.option(
    "--split",
    type=click.Choice(["holdout", "tune", "all"]),
    help="Check judges on the held-out test labels, the others, or all. Default: held-out labels "
    "only correct the results.",
)
@options.holdout
@options.labels_drawn
@options.finite_population
@options.confidence
@click.option(
    "--min-s-minus-f",
    default="0.5",
    show_default=True,
    metavar="SHARE",
    help="To be trusted, a judge's true minus false positive rate (Youden's J) must reach this.",
)
@click.option(
    "--max-favour",
    default="5%",
    show_default=True,
    metavar="SHARE",
    help="To be trusted, a judge may favour one agent over another by at most this.",
)
@click.option(
    "--max-offset",
    default="10%",
    show_default=True,
    metavar="SHARE",
    help="To be trusted, a judge's pass rate may differ from people's by at most this.",
)
@click.option(
    "--min-agreement", metavar="SHARE", help="Also require this agreement with the labels."
)
@click.option("--min-kappa", metavar="SHARE", help="Also require this Cohen's kappa.")
@click.option("--min-s", metavar="SHARE", help="Also require this true positive rate, s.")
@click.option("--max-f", metavar="SHARE", help="Also require at most this false positive rate, f.")
@click.option(
    "--epsilon",
    default="0.1",
    show_default=True,
    metavar="SHARE",
    help="The margin of the alternative annotator test, of whether a judge can replace a person.",
)
@output.file_option("--disagreements", "Write a table of the outputs where judge and label differ.")
@options.reads_tables
@options.standings_options
@options.chart_option
@output.details_option
@options.shows_result
def audit(tables: tuple[Any, ...], **arguments: Any) -> "judgecal.Result":
    """Check a judge against human labels, and correct its results.

    Give one file with the judge's verdicts beside your labels, or the judge's file and then yours.
    The columns may have any names. With several agents, one column says whose output each row is.
    To compare judges, give each one's file before yours. Labels alone give inter-annotator
    agreement.

    \b
    Examples:
      judgecal audit graded.xlsx
      judgecal audit verdicts.csv labels.csv --html report.html
      judgecal audit v1.csv v2.csv labels.csv
    """
    verdicts, labels = files.split_verdicts_and_labels(tables)
    try:
        return judgecal.audit(verdicts, labels, **arguments)
    except AmbiguousError as question:
        if on_a_terminal():
            raise
        from judgecal.cli.follow_ups import with_follow_ups

        raise with_follow_ups(question, tables, arguments) from None
