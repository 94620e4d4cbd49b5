"""`judgecal plan`."""

from typing import Any

import click

import judgecal
from judgecal.cli import options

gap = click.option(
    "--gap", required=True, metavar="GAP", help="The true gap to detect, as 0.06 or 6%."
)
price = click.option("--price", type=float, metavar="USD", help="The cost of one run.")
shared = options.together(
    click.option(
        "--power",
        default="80%",
        show_default=True,
        metavar="SHARE",
        help="The chance of detecting that gap.",
    ),
    price,
    options.confidence,
    options.chart_option,
    options.shows_result,
)


@click.group()
def plan() -> None:
    """Work out the sample size that an experiment needs.

    \b
    Example:
      judgecal plan tasks --rate 60% --gap 6% --price 0.40
    """


@plan.command()
@click.argument("pilot", type=options.TABLE, required=False)
@gap
@click.option("--rate", metavar="RATE", help="Without a pilot: the baseline's pass rate.")
@click.option(
    "--pass-hat-2",
    metavar="RATE",
    help="Its chance of passing a task twice (pass^2), which shows how tasks vary.",
)
@click.option(
    "--gap-spread",
    default="0",
    metavar="SD",
    help="The gap's standard deviation from task to task.",
)
@click.option("--tasks", type=int, help="Use this many tasks.")
@click.option("--runs", type=int, help="Use this many runs of each task.")
@click.option(
    "--labels",
    "n_labels",  # A parameter named `labels` is taken for a file of labels.
    type=click.IntRange(min=0),
    metavar="N",
    help="Use this many labels for each agent. Default: as many as needed.",
)
@click.option(
    "--s", default="1", metavar="RATE", help="The judge's true positive rate. Default: 1."
)
@click.option(
    "--f", default="0", metavar="RATE", help="The judge's false positive rate. Default: 0."
)
@click.option("--baseline", metavar="AGENT", help="The pilot's baseline.")
@click.option("--candidate", metavar="AGENT", help="The pilot's candidate.")
@click.option("--judge", metavar="JUDGE", help="The pilot's judge.")
@options.values
@options.reads_tables
@shared
def tasks(n_labels: int | None, **arguments: Any) -> "judgecal.Plan":
    """Plan the tasks, runs and labels needed to detect a gap.

    PILOT is a table of earlier verdicts. With --tasks and --runs, it gives that design's power.

    \b
    Examples:
      judgecal plan tasks pilot.csv --gap 6% --price 0.40 --html plan.html
      judgecal plan tasks --rate 60.4% --pass-hat-2 49.1% --gap 6% --tasks 50 --runs 5
      judgecal plan tasks --rate 60% --gap 10% --s 0.9 --f 0.15 --labels 200
    """
    return judgecal.plan.tasks(labels=n_labels, **arguments)


@plan.command()
@gap
@click.option("--sd", required=True, metavar="SD", help="The standard deviation of a run's score.")
@click.option("--runs", type=int, help="Give the power of this many runs of each agent.")
@options.project
@shared
def runs(**arguments: Any) -> "judgecal.Plan":
    """Plan how often to run a whole benchmark.

    \b
    Example:
      judgecal plan runs --sd 1.5% --gap 2%
    """
    return judgecal.plan.runs(**arguments)


@plan.command()
@gap
@click.option("--rate", required=True, metavar="RATE", help="The baseline's pass rate.")
@click.option("--runs", type=int, help="Give the power of this many trials in each group.")
@options.project
@shared
def arms(**arguments: Any) -> "judgecal.Plan":
    """Plan two small groups of trials, for Fisher's exact test.

    \b
    Example:
      judgecal plan arms --rate 50% --gap 40% --runs 20 --price 3.55
    """
    return judgecal.plan.arms(**arguments)


@plan.command()
@click.option(
    "--bound", required=True, metavar="RATE", help="The failure rate to rule out, as in 1%."
)
@click.option(
    "--f", default="0", metavar="RATE", help="The judge's false positive rate. Default: 0."
)
@price
@options.confidence
@options.project
@options.shows_result
def bound(**arguments: Any) -> "judgecal.Plan":
    """Plan the failure-free trials needed to rule out a failure rate.

    \b
    Example:
      judgecal plan bound --bound 1%
    """
    return judgecal.plan.bound(**arguments)


@plan.command()
@click.argument("audit", type=options.INPUT, required=False)
@click.option("--precision", metavar="SIZE", help="The margin of error to reach. Default: 5%.")
@click.option(
    "--agents",
    type=int,
    metavar="N",
    help="Without an audit: 1 for one product's rate, or more for gaps. Default: 2.",
)
@click.option("--s", metavar="RATE", help="Without an audit: the judge's true positive rate.")
@click.option("--f", metavar="RATE", help="Without an audit: its false positive rate.")
@click.option(
    "--rate",
    default="50%",
    show_default=True,
    metavar="RATE",
    help="Without an audit: the pass rate.",
)
@click.option("--tasks", type=int, help="The number of judged tasks. Default: the audit's.")
@click.option(
    "--budget", type=float, metavar="USD", help="Split this budget between labels and more tasks."
)
@click.option("--label-price", type=float, metavar="USD", help="The cost of one label.")
@price
@options.finite_population
@options.confidence
@options.project
@options.shows_result
def labels(**arguments: Any) -> "judgecal.Plan":
    """Plan the labels needed for a margin of error, or to trust a judge.

    AUDIT is the JSON that audit saved.

    \b
    Examples:
      judgecal plan labels audit.json --precision 4%
      judgecal plan labels --agents 1 --s 0.9 --f 0.15 --tasks 500 --finite-population
      judgecal plan labels --s 0.9 --f 0.15 --budget 1000 --label-price 2 --price 0.10
    """
    return judgecal.plan.labels(**arguments)
