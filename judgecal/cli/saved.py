"""The commands that read what earlier ones saved: `history` and `show`."""

from pathlib import Path
from typing import Any

import click

import judgecal
from judgecal.cli import options, output
from judgecal.cli.invocation import command_audience, sibling_command
from judgecal.report.next_steps import Invocation


@click.command()
@click.option("--store", type=options.INPUT, help="The file of replies, if run was given --store.")
@options.project
@options.shows_result
def history(**arguments: Any) -> "judgecal.History":
    """List the judge versions used, and a project's earlier analyses.

    A version has its prompt, model, parser and fingerprint. An analysis has its date, command and
    result, and says which of its inputs have changed since.

    \b
    Examples:
      judgecal history
      judgecal history --json history.json
    """
    return judgecal.history(**arguments)


@click.command()
@click.argument("saved", metavar="RESULT.json", type=options.INPUT)
@options.standings_options
@options.chart_option
@output.details_option
@output.format_options
def show(saved: Path, **_: Any) -> None:
    """Show a result that --json saved, in any format.

    It exits with 0 once the result is shown, even one of a gate that failed.

    \b
    Examples:
      judgecal show audit.json
      judgecal show audit.json --markdown - --latex standings.tex --svg charts
    """
    from judgecal.results.loading import load

    result = load(saved)
    # The report names the flags of the command that made the result. Its files are unknown.
    flags = command_audience(sibling_command(result.command)).flags
    output.ResultWriter(result.command, Invocation(flags)).write(result)
