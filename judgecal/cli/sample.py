"""`judgecal sample`."""

from typing import TYPE_CHECKING, Any

import click

import judgecal
from judgecal.cli import options
from judgecal.cli.files import forced

if TYPE_CHECKING:
    from judgecal.results.base import Result


@click.command()
@click.argument("verdicts", type=options.TABLE)
@click.option(
    "--budget", type=int, required=True, help="The most labels to ask for, over all agents."
)
@click.option(
    "-o", "--output", type=options.OUTPUT, required=True, help="The sheet: .csv or .xlsx."
)
@options.outputs
@options.earlier
@click.option("--baseline", metavar="AGENT", help="The agent to beat.")
@click.option("--candidate", metavar="AGENT", help="Most labels go where it differs from that.")
@options.agents
@options.judges
@click.option("--by", metavar="COLUMN", help="Cover the segments of this column evenly.")
@click.option("--over", metavar="COLUMN", help="Dates or releases. Each period gets the budget.")
@click.option(
    "--every", type=click.Choice(["day", "week", "month"]), help="How to group the dates."
)
@click.option("--add-to", type=click.Path(), help="An earlier sheet, whose rows are kept.")
@click.option("--holdout", default="0", metavar="SHARE", help="Keep this share from rubric tuning.")
@click.option("--double", default="0", metavar="SHARE", help="Give this share to two people.")
@options.values
@options.seed
@options.reads_tables
@options.shows_result
def sample(**arguments: Any) -> "Result":
    """Choose which outputs people should label.

    With --outputs the sheet carries the texts, hides the agents, and lists identical outputs once.
    With --earlier it reuses the labels of outputs that have not changed.

    \b
    Example:
      judgecal sample verdicts.csv --outputs outputs.jsonl --budget 200 -o sheet.csv
      judgecal sample verdicts.csv --earlier sheet.csv --baseline v1 --budget 50 -o next.csv
      judgecal sample traffic/ --over date --budget 10 --add-to sheet.csv -o sheet.csv
    """
    return judgecal.sample(force=forced(), **arguments).summary
