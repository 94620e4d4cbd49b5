"""`judgecal monitor`."""

from typing import Any

import click

import judgecal
from judgecal.cli import options


@click.command()
@options.verdicts_and_labels
@click.option("--over", required=True, metavar="COLUMN", help="The dates, times or releases.")
@click.option("--every", type=click.Choice(["day", "week", "month"]), help="Group the dates.")
@click.option("--anchors", type=options.TABLE, help="Verdicts on fixed outputs, for each period.")
@click.option("--since", metavar="DATE|RELEASE", help="Start a new baseline here.")
@click.option(
    "--margin",
    default="2%",
    show_default=True,
    metavar="SIZE",
    help="The least change that matters.",
)
@click.option(
    "--horizon",
    type=int,
    metavar="PERIODS",
    help="Limit false alarms for so long. Default: a year.",
)
@options.agents
@options.judges
@options.values
@options.confidence
@options.reads_tables
@options.standings_options
@options.chart_option
@options.shows_result
def monitor(**arguments: Any) -> "judgecal.Monitor":
    """Say whether the product has changed over time, or its judge.

    It is safe to run every day, keeps no state, and exits with 1 while an alarm stands.

    \b
    Example:
      judgecal monitor verdicts/ sheet.csv --over date --anchors anchors/
    """
    return judgecal.monitor(**arguments)
