"""`judgecal show`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from judgecal.cli import options
from judgecal.cli import output as showing
from judgecal.cli.wording import in_command_terms
from judgecal.io.records import command_with

if TYPE_CHECKING:
    from judgecal.report.document import Report


@click.command()
@click.argument("saved", metavar="RESULT.json", type=options.INPUT)
@options.standings_options
@options.chart_option
@showing.format_options
def show(saved: Path, **_: Any) -> None:
    """Draw a result that --json saved, in any form.

    It exits with 0 once the result is drawn, even one of a gate that failed.

    \b
    Example:
      judgecal show audit.json
      judgecal show audit.json --markdown - --latex standings.tex --svg charts
    """
    from judgecal.results.base import json_names
    from judgecal.results.loading import load

    result = load(saved)
    kind: type = type(result)
    name = str(command_with(json_names(kind).keys())).split()[0]
    maker = getattr(click.get_current_context().find_root().command, "commands", {})[name]
    showing.ResultWriter(name, partial(_in_terms_of, maker)).write(result)


def _in_terms_of(maker: click.Command, report: "Report", *, folders: bool = True) -> "Report":
    """With the flags of the command that made it. Its files are unknown, so the capitals stay."""
    from judgecal.report.folders import without_folders

    prose, *commands = report.next_step.split("\n")
    with click.Context(maker):
        worded = in_command_terms(replace(report, next_step=prose))
    worded = replace(worded, next_step="\n".join([worded.next_step, *commands]))
    return worded if folders else without_folders(worded)
