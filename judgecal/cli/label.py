"""`judgecal label`."""

import shlex
import time
from contextlib import suppress
from typing import Any

import click

import judgecal
from judgecal.cli import options
from judgecal.messages import printable


@click.command()
@click.argument("sheet", type=options.INPUT)
@click.option(
    "-o", "--output", type=options.OUTPUT, help="The labels. Default: SHEET.labels.jsonl."
)
@click.option(
    "--rubric", metavar="NAME|FILE", multiple=True, help="A rubric to show. Repeat for several."
)
@click.option("--annotator", metavar="NAME", help="The name to offer the first person.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8377, show_default=True, help="0 is any."
)
@click.option("--browser/--no-browser", default=True, help="Open the page.")
def label(**arguments: Any) -> None:
    """Label a sheet, blind, in the browser, and settle disputes. The same command resumes.

    \b
    Example:
      judgecal label sheet.csv --rubric correctness
    """
    page = judgecal.label(**arguments)
    labels = printable(str(page.labels))
    click.echo(f"Label at {page.url}\nEach label is saved at once in {labels}. Ctrl-C stops.\n")
    click.echo(f"Next  judgecal audit VERDICTS {shlex.quote(labels)}")
    with suppress(KeyboardInterrupt):
        while True:
            time.sleep(1)
    page.stop()
