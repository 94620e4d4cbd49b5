"""`judgecal anchors`."""

from typing import TYPE_CHECKING, Any

import click

import judgecal
from judgecal.cli import options
from judgecal.cli.files import forced

if TYPE_CHECKING:
    from judgecal.results.base import Result


@click.command()
@options.verdicts_and_labels
@click.option("-o", "--output", type=options.OUTPUT, required=True, help="The anchor set to write.")
@options.outputs
@click.option("--size", default=100, show_default=True, help="The most outputs to take.")
@click.option("--over", metavar="COLUMN", help="The dates or releases, if ids repeat across them.")
@options.values
@options.seed
@options.reads_tables
@options.shows_result
def anchors(**arguments: Any) -> "Result":
    """Fix a set of labelled outputs, to grade again in each period.

    If their verdicts move, the judge has changed. The labels' values get equal shares, and no
    held-out output is taken.

    \b
    Example:
      judgecal anchors verdicts.csv sheet.csv --outputs outputs.jsonl -o anchors.csv
      judgecal anchors sheet.csv -o anchors.csv
    """
    return judgecal.anchors(force=forced(), **arguments).summary
