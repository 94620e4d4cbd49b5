"""`judgecal counts`."""

from typing import Any

import click

import judgecal
from judgecal.cli import options


@click.command()
@click.argument("first")
@click.argument("second", required=False)
@click.option(
    "--alternative",
    type=click.Choice(["two-sided", "greater", "less"]),
    default="two-sided",
    show_default=True,
    help="For a one-sided test: whether FIRST is greater or less than SECOND.",
)
@click.option(
    "--failure-rate", default="1%", show_default=True, help="For the chance of a clean run."
)
@options.confidence
@options.chart_option
@options.shows_result
def counts(**arguments: Any) -> "judgecal.Counts":
    """Say what a few passes support.

    Each arm is passes over trials. For several tasks, separate their counts with commas.

    \b
    Examples:
      judgecal counts 100/100
      judgecal counts 3/3 0/3
      judgecal counts 3/3,2/3,3/3 0/3,1/3,2/3
    """
    return judgecal.counts(**arguments)
