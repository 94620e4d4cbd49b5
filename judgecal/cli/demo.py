"""`judgecal demo`."""

import click

import judgecal
from judgecal.cli import options
from judgecal.cli.files import forced


@click.command()
@click.argument("folder", default="judgecal-demo")
@options.standings_options
@options.chart_option
@options.shows_result
def demo(folder: str) -> "judgecal.Demo":
    """See it work on simulated data, offline.

    One simulated judge is fair and one manufactures a win. The tables and the report are left in
    FOLDER (by default judgecal-demo) for you to imitate.

    \b
    Example:
      judgecal demo
    """
    return judgecal.demo(folder, force=forced())
