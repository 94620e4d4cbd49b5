"""`judgecal calibrate` and `judgecal route`."""

from typing import Any

import click

import judgecal
from judgecal.cli import files, options


@click.command()
@options.verdict_files_and_labels
@click.option(
    "--min-agreement",
    metavar="SHARE",
    help="Let the judge decide only where it agrees with people this often. People get the rest.",
)
@click.option(
    "--each-agent",
    is_flag=True,
    default=None,
    help="Require that agreement for each agent, not only overall.",
)
@click.option(
    "--max-cost",
    metavar="DOLLARS",
    help="Choose the best judges within this cost per 1,000 outputs.",
)
@options.pairs("JUDGE=DOLLARS", "A judge's cost per 1,000 outputs. Repeatable.", "--cost")
@options.judges
@options.agents
@options.outputs
@options.earlier
@options.values
@click.option(
    "--split",
    type=click.Choice(["tune", "all"]),
    help="With all, also fit to the held-out test labels. Default: tune.",
)
@options.holdout
@options.labels_drawn
@options.confidence
@options.reads_tables
@options.chart_option
@options.shows_result
def calibrate(tables: tuple[Any, ...], **arguments: Any) -> "judgecal.Result":
    """Combine judges' verdicts into calibrated probabilities.

    It can also choose cheaper judges, and find which outputs need no human review. Save the
    calibration with --json, and apply it with judgecal route.

    \b
    Examples:
      judgecal calibrate verdicts.csv labels.csv --min-agreement 95% --json calibration.json
      judgecal calibrate verdicts.csv labels.csv --max-cost 2 --json calibration.json
    """
    verdicts, labels = files.split_verdicts_and_labels(tables)
    return judgecal.calibrate(verdicts, labels, **arguments)


@click.command()
@click.argument("calibration", type=options.INPUT)
@click.argument("verdicts", type=options.TABLE, nargs=-1, required=True)
@click.option("-o", "--output", type=options.OUTPUT, required=True, help="The table to write.")
@options.higher_is
@options.value
@options.reads_tables
@options.shows_result
def route(verdicts: tuple[Any, ...], **arguments: Any) -> "judgecal.Result":
    """Apply a calibration, and flag outputs for human review.

    Each output gets a verdict, a probability and a route: judge or person. Other commands read the
    table as verdicts.

    \b
    Example:
      judgecal route calibration.json new-verdicts.csv -o routed.csv
    """
    given = files.one_or_several(verdicts)
    return judgecal.route(verdicts=given, force=files.forced(), **arguments).summary
