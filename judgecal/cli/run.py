"""`judgecal run`."""

from typing import TYPE_CHECKING, Any

import click

from judgecal.cli import options
from judgecal.cli.calling import call_options, calling
from judgecal.cli.files import forced

if TYPE_CHECKING:
    from judgecal.results.base import Result


@click.command()
@click.argument("outputs", type=options.TABLE)
@click.option("-o", "--output", type=options.OUTPUT, help="The verdict table to write.")
@click.option("--pairwise", is_flag=True, help="Grade each pair of agents, in both orders.")
@options.baseline
@click.option("--repeats", default=1, help="Ask this many times, to measure the judge's noise.")
@click.option(
    "--period", metavar="TEXT", help="A date or a release. Each new one asks the judge again."
)
@click.option(
    "--examples", type=options.TABLE, metavar="LABELS", help="Put labelled outputs into the rubric."
)
@click.option("--n-examples", default=8, show_default=True, help="How many of them.")
@options.holdout
@call_options
@options.reads_tables
@options.shows_result
def run(**arguments: Any) -> "Result":
    """Grade outputs with judges, fairly. The same command resumes.

    OUTPUTS has the columns task, agent, prompt and output. The ready rubrics are correctness,
    task-success, groundedness and helpfulness.

    \b
    Example:
      judgecal run outputs.jsonl --rubric correctness --judge openai:gpt-6-luna -o verdicts.csv
      judgecal run outputs.jsonl --prompt judge.txt --parse json:grade --judge azure:ours -o v.csv
      judgecal run outputs.jsonl --judge python:checks.py:is_correct -o verdicts.csv
    """
    from judgecal.runner.run import run_to_file

    if not (arguments["output"] or arguments.get("dry_run")):
        raise click.UsageError("Name the verdict table with -o, as in -o verdicts.csv.")
    with calling(arguments) as ready:
        return run_to_file(force=forced(), **ready)
