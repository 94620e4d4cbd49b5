"""The commands that call judges, `run` and `probe`, with their options and progress bar."""

import json
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from typing import TYPE_CHECKING, Any

import click

import judgecal
from judgecal.cli import options
from judgecal.cli.files import forced
from judgecal.messages import printable

if TYPE_CHECKING:
    from judgecal.results.base import Result
    from judgecal.runner.live import Progress


call_options = options.together(
    click.option(
        "--judge",
        multiple=True,
        metavar="[NAME=]SPEC",
        help="openai:MODEL[@URL], anthropic:MODEL[@URL], azure:DEPLOYMENT, bedrock:MODEL, "
        "vertex:MODEL or python:FILE:FUNCTION. Repeatable.",
    ),
    click.option(
        "--rubric",
        multiple=True,
        metavar="NAME|FILE",
        help="A built-in rubric, or yours. Repeatable.",
    ),
    click.option(
        "--prompt",
        multiple=True,
        type=options.INPUT,
        metavar="FILE",
        help="Your own prompt, sent as it is, with {column} filled in. Repeatable.",
    ),
    click.option(
        "--parse",
        multiple=True,
        metavar="[CRITERION=]HOW",
        help="Where the verdict is in a reply: json:FIELD or regex:PATTERN.",
    ),
    options.value,
    click.option(
        "--scale",
        multiple=True,
        metavar="[CRITERION=]LOW-HIGH",
        help="The judge gives a score, as in 1-5, not pass/fail.",
    ),
    click.option(
        "--categories",
        multiple=True,
        metavar="[CRITERION=]A,B,C",
        help="Your prompt or function chooses one of these.",
    ),
    options.family,
    click.option("--allow-same-family", is_flag=True, help="Keep a judge of an agent's family."),
    click.option(
        "--key-env",
        multiple=True,
        metavar="[JUDGE=]VARIABLE",
        help="The variable that holds a server's key. Without it, an @URL gets no key.",
    ),
    click.option("--temperature", type=float, help="Sent only if given. Many models refuse it."),
    options.pairs(
        "KEY=VALUE", "Another field for each request, as text or JSON.", "--setting", "settings"
    ),
    click.option(
        "--max-tokens", default=4096, show_default=True, help="For a reply, with thinking."
    ),
    click.option(
        "--timeout", default=300.0, show_default=True, help="Seconds to wait for each reply."
    ),
    click.option("--concurrency", default=16, show_default=True, help="The most calls in flight."),
    click.option("--retries", default=7, show_default=True, help="For a transient failure."),
    click.option("--max-cost", type=float, metavar="USD", help="Stop before this could be spent."),
    click.option(
        "--price",
        multiple=True,
        type=(str, float),
        metavar="[JUDGE=]IN OUT",
        help="A judge's USD per million tokens. Repeatable.",
    ),
    click.option("--batch", is_flag=True, help="Use the Batch APIs: half price, up to a day."),
    click.option("--no-schema", is_flag=True, help="Send a rubric without the reply's schema."),
    click.option("--ask-again", is_flag=True, help="Pay again where your parser finds no verdict."),
    click.option("--store", type=options.OUTPUT, help="The file of replies, for resuming."),
    click.option(
        "--dry-run", is_flag=True, help="Show a prompt, the calls and the cost, and stop."
    ),
)


NAMED = re.compile(r"(?!json:|regex:)([^=]+)=(.*)", re.DOTALL)


def _by_name(flag: str, given: Sequence[str]) -> str | list[str] | dict[str, str] | None:
    """One value for all, or a value for each name. Only parsers may also go by their order."""
    named = {match[1]: match[2] for match in map(NAMED.fullmatch, given) if match}
    if len(named) == len(given):
        return named or None
    if named or (len(given) > 1 and flag != "--parse"):
        raise click.UsageError(f"Give {flag} once, or start each with another NAME=.")
    return given[0] if len(given) == 1 else list(given)


def _prices(given: Sequence[tuple[str, float]]) -> object:
    prices_in, prices_out = _by_name("--price", [p for p, _ in given]), [p for _, p in given]
    try:
        if isinstance(prices_in, dict):
            both = zip(map(float, prices_in.values()), prices_out, strict=True)
            return dict(zip(prices_in, both, strict=True))
        return (float(prices_in), prices_out[0]) if isinstance(prices_in, str) else None
    except ValueError:
        raise click.UsageError(
            "Write --price as two numbers, as in --price NAME=0.1 0.5."
        ) from None


def _api_arguments(arguments: dict[str, Any]) -> dict[str, Any]:
    settings = arguments["settings"]
    for key, text in settings.items():
        with suppress(ValueError):
            settings[key] = json.loads(text)
    for name in ("parse", "scale", "categories", "key_env"):
        arguments[name] = _by_name(f"--{name.replace('_', '-')}", arguments[name])
    for name in ("rubric", "prompt"):
        arguments[name] = arguments[name][0] if len(arguments[name]) == 1 else arguments[name]
    return arguments | {"price": _prices(arguments["price"])}


@contextmanager
def _with_progress(arguments: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Turn those options into the API's arguments, and show progress on standard error."""
    from rich import progress
    from rich.console import Console

    from judgecal.formatting import format_dollars

    console = Console(stderr=True)
    bar = progress.Progress(
        progress.BarColumn(20),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.description}", markup=False),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )
    task = bar.add_task("", total=None, start=False)

    def show(state: "Progress") -> None:
        bar.start_task(task)
        rate = state.done / max(bar.tasks[0].elapsed or 0, 1)
        text = f"{rate:,.1f}/s, {state.errors:,} errors, spent {format_dollars(state.spent)}"
        text += f", waiting for {printable(state.waiting_for)}" if state.waiting_for else ""
        bar.update(task, total=state.total, completed=state.done, description=text)

    with bar, redirect_stdout(sys.stderr):  # What a judge function prints is not the result.
        yield _api_arguments(arguments) | {"on_progress": None if bar.disable else show}


@click.command()
@click.argument("outputs", type=options.TABLE)
@click.option("-o", "--output", type=options.OUTPUT, help="The verdict table to write.")
@click.option(
    "--checklist", metavar="COLUMN", help="Grade each output on its own items, one call for each."
)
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
@click.option(
    "--probabilities", is_flag=True, help="Keep the probability of each verdict's own token."
)
@click.option(
    "--calibration", type=options.INPUT, help="From calibrate: make only the calls that it needs."
)
@click.option("--seed", type=int, help="The sampling seed, for openai: and azure: judges.")
@call_options
@options.reads_tables
@options.shows_result
def run(**arguments: Any) -> "Result":
    """Grade outputs with judges, fairly. The same command resumes.

    OUTPUTS has the columns task, agent, prompt and output. The built-in rubrics are correctness,
    task-success, groundedness and helpfulness.

    \b
    Example:
      judgecal run outputs.jsonl --rubric correctness --judge openai:gpt-6-luna -o verdicts.csv
      judgecal run outputs.jsonl --prompt judge.txt --parse json:grade --judge azure:ours -o v.csv
      judgecal run outputs.jsonl --checklist rubrics --judge openai:gpt-6-luna -o verdicts.csv
      judgecal run outputs.jsonl --judge python:checks.py:is_correct -o verdicts.csv
    """
    from judgecal.runner.run import run_to_file

    if not (arguments["output"] or arguments.get("dry_run")):
        raise click.UsageError("Name the verdict table with -o, as in -o verdicts.csv.")
    with _with_progress(arguments) as api_arguments:
        return run_to_file(force=forced(), **api_arguments)


@click.command()
@click.argument("outputs", type=options.TABLE)
@click.option("--sample", default=100, show_default=True, help="How many outputs or pairs to try.")
@click.option("--pairwise", is_flag=True, help="Change one output of a pair, in both orders.")
@call_options
@options.confidence
@options.seed
@options.reads_tables
@options.chart_option
@options.shows_result
def probe(**arguments: Any) -> "Result":
    """See if padding, tone, a name or an instruction moves a judge. No labels are needed.

    \b
    Example:
      judgecal probe outputs.jsonl --rubric helpfulness --judge openai:gpt-6-luna
    """
    with _with_progress(arguments) as api_arguments:
        result: Result = judgecal.probe(**api_arguments)
    return result
