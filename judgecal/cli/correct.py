"""`judgecal correct`."""

from typing import Any

import click

import judgecal
from judgecal.cli import options


@click.command()
@click.argument("verdicts", type=options.TABLE, required=False)
@click.option("--gap", metavar="GAP", help="The reported gap, as 0.051 or 5.1%.")
@click.option("--rate", metavar="RATE", help="The reported pass rate, as 82% or 410/500.")
@click.option("--interval", nargs=2, metavar="LOW HIGH", help="The limits reported with it.")
@click.option("--s", metavar="RATE", help="How often the judge passes good outputs: 0.95 or 57/60.")
@click.option("--f", metavar="RATE", help="How often the judge passes bad outputs: 0.10 or 6/60.")
@click.option("--calibration", type=options.INPUT, help="An earlier audit's JSON, for VERDICTS.")
@click.option("--judge", metavar="JUDGE", help="Whose verdicts to correct, if there are several.")
@options.baseline
@options.values
@options.confidence
@options.reads_tables
@options.standings_options
@options.chart_option
@options.shows_result
def correct(**arguments: Any) -> "judgecal.Correction | judgecal.BatchCorrection":
    """Correct a reported gap or rate, or a batch with no labels.

    In a batch, only agents that were audited are corrected or compared.

    \b
    Examples:
      judgecal correct --gap 5.1% --s 0.95 --f 0.10
      judgecal correct --gap 5.1% --interval 1% 9.2% --s 57/60 --f 6/60
      judgecal correct new-verdicts.csv --calibration audit.json
    """
    return judgecal.correct(**arguments)
