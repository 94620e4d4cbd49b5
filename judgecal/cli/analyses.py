"""The commands that analyse verdicts: `compare`, `correct`, `counts`, `gate`, `monitor`, `demo`."""

from typing import Any

import click

import judgecal
from judgecal.cli import options, output
from judgecal.cli.files import forced
from judgecal.cli.gate_records import GateCommand


@click.command()
@options.verdicts_and_labels
@click.option("--baseline", metavar="AGENT", help="The current agent, to compare against.")
@click.option("--candidate", metavar="AGENT", help="The new agent.")
@options.earlier
@options.outputs
@options.judges
@click.option(
    "--margin", metavar="GAP", help="The largest gap that counts as equivalent, as in 2%."
)
@click.option(
    "--k",
    type=int,
    multiple=True,
    help="Give the chance to pass any (pass@k) or all (pass^k) of k runs. Repeatable.",
)
@options.by
@click.option(
    "--metric",
    multiple=True,
    metavar="COLUMN",
    help="Also compare this numeric column, such as cost. Repeatable.",
)
@options.values
@options.labels_drawn
@options.finite_population
@options.confidence
@options.seed
@output.file_option("--tasks", "Write a table with a row for each task.")
@options.reads_tables
@options.standings_options
@options.chart_option
@options.shows_result
def compare(**arguments: Any) -> "judgecal.Comparison":
    """Test whether a candidate agent is better than a baseline.

    With LABELS, the gap is corrected for the judge's errors. A task may have several runs.

    \b
    Example:
      judgecal compare verdicts.csv labels.csv --baseline old --candidate new --metric cost
    """
    return judgecal.compare(**arguments)


@click.command()
@click.argument("verdicts", type=options.TABLE, required=False)
@click.option("--gap", metavar="GAP", help="The gap that the judge measured, as 0.051 or 5.1%.")
@click.option("--rate", metavar="RATE", help="The pass rate that it measured, as 82% or 410/500.")
@click.option(
    "--interval", nargs=2, metavar="LOW HIGH", help="The confidence interval of that gap or rate."
)
@click.option("--s", metavar="RATE", help="The judge's true positive rate, as 0.95 or 57/60.")
@click.option("--f", metavar="RATE", help="The judge's false positive rate, as 0.10 or 6/60.")
@click.option("--calibration", type=options.INPUT, help="The JSON that audit or calibrate saved.")
@click.option("--judge", metavar="JUDGE", help="Whose verdicts to correct, if there are several.")
@options.baseline
@options.values
@options.confidence
@options.reads_tables
@options.standings_options
@options.chart_option
@options.shows_result
def correct(**arguments: Any) -> Any:
    """Correct a result for a judge's known error rates.

    Give a gap or a rate, or new VERDICTS with an earlier audit. Of those, only the agents that
    were audited are corrected.

    \b
    Examples:
      judgecal correct --gap 5.1% --s 0.95 --f 0.10
      judgecal correct --gap 5.1% --interval 1% 9.2% --s 57/60 --f 6/60
      judgecal correct new-verdicts.csv --calibration audit.json
    """
    return judgecal.correct(**arguments)


@click.command()
@click.argument("first")
@click.argument("second", required=False)
@click.option(
    "--alternative",
    type=click.Choice(["two-sided", "greater", "less"]),
    default="two-sided",
    show_default=True,
    help="For a one-sided test: whether FIRST is greater or less than SECOND.",
)
@click.option(
    "--failure-rate",
    default="1%",
    show_default=True,
    metavar="RATE",
    help="Give the chance of seeing no failure at this true rate.",
)
@options.confidence
@options.project
@options.chart_option
@options.shows_result
def counts(**arguments: Any) -> "judgecal.Counts":
    """Give intervals and an exact test for small counts of passes.

    Write FIRST and SECOND as passes/trials. For several tasks, separate their counts with commas.

    \b
    Examples:
      judgecal counts 100/100
      judgecal counts 3/3 0/3
      judgecal counts 3/3,2/3,3/3 0/3,1/3,2/3
    """
    return judgecal.counts(**arguments)


@click.command(cls=GateCommand)
@click.argument("policy", type=options.INPUT)
@options.verdicts_and_labels
@options.earlier
@options.outputs
@options.higher_is
@options.scales
@options.parts
@options.finite_population
@options.reads_tables
@options.shows_result
def gate(**arguments: Any) -> "judgecal.Gate":
    """Pass or fail a release, or a judge, by the rules in a policy.

    It exits with 0 for pass, 1 for fail and 3 for undecided. After an error, it removes any
    earlier result from the files that it was to write. POLICY is a YAML file, such as:

    \b
      baseline: old
      candidate: new
      planned: {tasks: 400}
      rules:
        gap: {margin: 2%}

    For one product, it needs only rules: {pass_rate: 80%}.

    \b
    Example:
      judgecal gate policy.yaml verdicts.csv labels.csv --markdown release.md
    """
    return judgecal.gate(**arguments)


@click.command()
@options.verdicts_and_labels
@click.option(
    "--over", required=True, metavar="COLUMN", help="The column of dates, times or releases."
)
@options.every
@click.option(
    "--anchors",
    type=options.TABLE,
    help="Each period's verdicts on the fixed outputs from judgecal anchors.",
)
@click.option(
    "--since", metavar="DATE|RELEASE", help="Start a new baseline at this date or release."
)
@click.option("--by", metavar="COLUMN", help="Also monitor each value of this column.")
@click.option(
    "--margin",
    metavar="SIZE",
    help="The smallest change that matters. Default: 2 points, or less for a rare outcome.",
)
@click.option(
    "--horizon",
    type=int,
    metavar="PERIODS",
    help="Control the false alarm rate over this many periods. Default: a year.",
)
@options.agents
@options.judges
@options.values
@options.confidence
@options.reads_tables
@options.standings_options
@options.chart_option
@options.shows_result
def monitor(**arguments: Any) -> "judgecal.Monitor":
    """Detect drift over time, in the product or in its judge.

    It is safe to run every day, keeps no state, and exits with 1 while an alarm is active.

    \b
    Example:
      judgecal monitor verdicts/ sheet.csv --over date --anchors anchors/
    """
    return judgecal.monitor(**arguments)


@click.command()
@click.argument("folder", default="judgecal-demo")
@options.standings_options
@options.chart_option
@options.shows_result
def demo(folder: str) -> "judgecal.Demo":
    """Try judgecal on simulated data, offline.

    One simulated judge is fair, and one favours an agent. The example tables and the report are
    written to FOLDER, by default judgecal-demo.

    \b
    Example:
      judgecal demo
    """
    return judgecal.demo(folder, force=forced())
