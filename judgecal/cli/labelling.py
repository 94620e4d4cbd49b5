"""The commands that prepare tables: `sample`, `label`, `anchors` and `import`."""

import shlex
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import judgecal
from judgecal.cli import options
from judgecal.cli.files import forced
from judgecal.cli.invocation import current_invocation
from judgecal.messages import Audience, printable
from judgecal.report.next_steps import FileRole, SuggestedCommand

if TYPE_CHECKING:
    from judgecal.results.base import Result


def _analysis_words(context: click.Context, option: click.Parameter, text: str | None) -> list[str]:
    if text is None:
        return []
    with suppress(ValueError, IndexError):
        if (words := shlex.split(text))[0] in ("audit", "compare", "gate"):
            return words
    raise click.BadParameter("write it as 'gate policy.yaml' or 'audit --min-agreement 90%'.")


@click.command()
@click.argument("verdicts", type=options.TABLE)
@click.option(
    "--budget",
    type=int,
    required=True,
    help="The most rows to label, over all agents. Identical outputs share a row.",
)
@click.option(
    "-o",
    "--output",
    type=options.OUTPUT,
    required=True,
    help="The labelling sheet to write: .csv or .xlsx.",
)
@click.option(
    "--looks",
    type=int,
    default=1,
    help="Split the sheet into this many stages, so that you can stop after any of them.",
)
@options.outputs
@options.earlier
@click.option("--baseline", metavar="AGENT", help="The current agent, to compare against.")
@click.option(
    "--candidate",
    metavar="AGENT",
    help="The new agent. Most labels go where its output differs from the baseline's.",
)
@options.agents
@options.judges
@click.option("--by", metavar="COLUMN", help="Sample evenly across the values of this column.")
@click.option(
    "--over",
    metavar="COLUMN",
    help="The column of dates or releases. The budget is then per period.",
)
@options.every
@click.option(
    "--add-to", type=click.Path(), metavar="SHEET", help="Add rows to this earlier sheet."
)
@click.option(
    "--holdout",
    default="0",
    metavar="SHARE",
    help="Keep this share as a test set, not to tune the judge on.",
)
@click.option("--double", default="0", metavar="SHARE", help="Have two people label this share.")
@click.option(
    "--then",
    metavar="COMMAND",
    callback=_analysis_words,
    help="The command to suggest as the next step, as in 'gate policy.yaml'. It is not run.",
)
@options.values
@options.seed
@options.reads_tables
@options.shows_result
def sample(**arguments: Any) -> "Result":
    """Choose which outputs people should label.

    With --outputs the sheet holds the texts, hides the agents, and lists identical outputs once.
    With --earlier it reuses the labels of outputs that have not changed.

    \b
    Examples:
      judgecal sample verdicts.csv --outputs outputs.jsonl --budget 200 -o sheet.csv
      judgecal sample verdicts.csv --earlier sheet.csv --baseline v1 --budget 50 -o next.csv
      judgecal sample traffic/ --over date --budget 10 --add-to sheet.csv -o sheet.csv
    """
    arguments.pop("then")
    return judgecal.sample(force=forced(), **arguments).summary


@click.command()
@click.argument("file", metavar="SHEET", type=options.INPUT)
@click.option(
    "-o", "--output", type=options.OUTPUT, help="Save the labels here. Default: SHEET.labels.jsonl."
)
@click.option(
    "--rubric", metavar="NAME|FILE", multiple=True, help="A rubric to show annotators. Repeatable."
)
@click.option("--annotator", metavar="NAME", help="Fill in the first annotator's name.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8377,
    show_default=True,
    help="The local port. 0 picks a free one.",
)
@click.option("--browser/--no-browser", default=True, help="Open the page in a browser.")
@click.option(
    "--until",
    type=options.INPUT,
    metavar="POLICY",
    help="Tell annotators when this gate is decided, so that they can stop.",
)
@click.option(
    "--verdicts",
    type=options.TABLE,
    help="With --until, the verdicts that the sheet was sampled from.",
)
@options.outputs
@options.reads_tables
def label(file: Path, **arguments: Any) -> None:
    """Label a sheet in the browser.

    SHEET comes from judgecal sample. The page hides agents and verdicts, and has a review of
    disagreements between annotators. Run the same command again to resume.

    \b
    Examples:
      judgecal label sheet.csv --rubric correctness
      judgecal label sheet.csv --until policy.yaml --verdicts verdicts.csv
    """
    page = judgecal.label(file, **arguments)
    labels = printable(str(page.labels))
    click.echo(f"Label at {page.url}\nAnyone with that address can read the sheet and label it.")
    click.echo(f"Each label is saved at once in {labels}. Ctrl-C stops.\n")
    if arguments["until"]:
        click.echo(printable(f"Next  {_gate_command(file, arguments['output'])}"))
    else:
        click.echo(
            "Next  Run the last command that judgecal sample printed. It reads these labels."
        )
    with suppress(KeyboardInterrupt):
        while True:
            time.sleep(1)
    page.stop()


def _gate_command(sheet: Path, journal: Path | None) -> SuggestedCommand:
    """The gate that `--until` runs, with the user's files and options."""
    arguments = FileRole.POLICY, FileRole.VERDICTS, journal or sheet
    command = SuggestedCommand("gate", arguments, {"--outputs": FileRole.OUTPUTS})
    return current_invocation().fill(command, Audience())


@click.command()
@options.verdicts_and_labels
@click.option("-o", "--output", type=options.OUTPUT, required=True, help="The anchor set to write.")
@options.outputs
@click.option("--size", default=100, show_default=True, help="The most outputs to include.")
@click.option(
    "--over", metavar="COLUMN", help="The column of dates or releases, if ids repeat across them."
)
@options.values
@options.seed
@options.reads_tables
@options.shows_result
def anchors(**arguments: Any) -> "Result":
    """Choose a fixed set of labelled outputs, to detect judge drift.

    Grade them again in each period, and give the verdicts to monitor --anchors. Each label gets an
    equal share of the set, and held-out outputs are left out.

    \b
    Examples:
      judgecal anchors verdicts.csv sheet.csv --outputs outputs.jsonl -o anchors.csv
      judgecal anchors sheet.csv -o anchors.csv
    """
    return judgecal.anchors(force=forced(), **arguments).summary


@click.command("import")
@click.argument("files", nargs=-1, required=True, type=options.TABLE)
@click.option("-o", "--output", type=options.OUTPUT, required=True, help="The table to write.")
@click.option(
    "--outputs", type=options.OUTPUT, help="Also write the prompts and outputs as a table."
)
@click.option("--baseline", metavar="AGENT", help="Name the baseline of an Arena-Hard v0.1 log.")
@options.reads_tables
@options.shows_result
def import_logs(files: tuple[str, ...], **arguments: Any) -> "Result":
    """Convert another tool's logs to a table.

    It reads MLflow, LangSmith, Phoenix, Langfuse, Inspect, promptfoo, Label Studio, AlpacaEval,
    FastChat and Arena-Hard. Every other command reads these logs directly too. In a log,
    --column verdict=NAME chooses a score.

    \b
    Example:
      judgecal import logs/ -o verdicts.csv
    """
    return judgecal.import_logs(*files, force=forced(), **arguments).summary
