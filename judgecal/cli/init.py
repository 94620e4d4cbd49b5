"""`judgecal init`."""

from pathlib import Path
from typing import Any

import click

from judgecal.cli import options
from judgecal.cli.project import DEFAULT_PATH, project_option
from judgecal.messages import InputError


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=options.TABLE)
@click.option(
    "--judge",
    multiple=True,
    metavar="[NAME=]SPEC",
    help="The judge for run to call, as in openai:MODEL. Repeatable.",
)
@click.option(
    "--rubric", multiple=True, metavar="NAME|FILE", help="The rubric for run to use. Repeatable."
)
@click.option(
    "--prompt", multiple=True, metavar="FILE", help="Your own prompt, for run to send. Repeatable."
)
@click.option(
    "--parse",
    multiple=True,
    metavar="HOW",
    help="Where a reply has its verdict: json:FIELD or regex:PATTERN. One for each prompt.",
)
@click.option(
    "--key-env", metavar="VARIABLE", help="The environment variable that holds the API key."
)
@options.holdout
@options.values
@options.labels_drawn
@options.source_flags
@project_option
def init(files: tuple[Path, ...], project: Path | None, **flags: Any) -> None:
    """Write judgecal.yaml, so that other commands need no flags.

    On a terminal, it asks how to read each table, and which judge to run. In a script, it writes
    what the flags and the tables show, and lists any open questions. The rest of an existing file
    is kept.

    \b
    Examples:
      judgecal init answers.xlsx
      judgecal init answers.xlsx --judge openai:gpt-6-luna --prompt judge.txt
    """
    from judgecal.cli.setup import set_up_project

    try:
        set_up_project(project or DEFAULT_PATH, files, flags)
    except click.Abort:
        click.echo(err=True)
        raise InputError("Stopped, so nothing was written.") from None
