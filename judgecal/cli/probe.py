"""`judgecal probe`."""

from typing import Any

import click

import judgecal
from judgecal.cli import options
from judgecal.cli.calling import call_options, calling


@click.command()
@click.argument("outputs", type=options.TABLE)
@click.option("--sample", default=100, show_default=True, help="How many outputs or pairs to try.")
@click.option("--pairwise", is_flag=True, help="Change one output of a pair, in both orders.")
@call_options
@options.confidence
@options.seed
@options.reads_tables
@options.chart_option
@options.shows_result
def probe(**arguments: Any) -> "judgecal.Probe | judgecal.DryRun":
    """See if padding, tone, a name or an instruction moves a judge. No labels are needed.

    \b
    Example:
      judgecal probe outputs.jsonl --rubric helpfulness --judge openai:gpt-6-luna
    """
    with calling(arguments) as ready:
        return judgecal.probe(**ready)
