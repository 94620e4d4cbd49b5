"""`judgecal gate`."""

from typing import Any

import click

import judgecal
from judgecal.cli import options
from judgecal.cli.withdrawing import GateCommand


@click.command(cls=GateCommand)
@click.argument("policy", type=options.INPUT)
@options.verdicts_and_labels
@options.earlier
@options.outputs
@options.reads_tables
@options.shows_result
def gate(**arguments: Any) -> "judgecal.Gate":
    """Hold a release, or a judge, to a policy written beforehand.

    It exits with 0 for pass, 1 for fail and 3 for undecided. After an error, no earlier record
    is left in the files that it was to write. A small POLICY:

    \b
      baseline: old
      candidate: new
      planned: {tasks: 400}
      rules:
        gap: {margin: 2%}

    \b
    Example:
      judgecal gate policy.yaml verdicts.csv labels.csv --markdown release.md
    """
    return judgecal.gate(**arguments)
