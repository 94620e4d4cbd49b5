"""The `judgecal` command. Each subcommand parses, calls the API, and shows the result."""

import atexit
import gc
import io
import shlex
import sys
from typing import Any

import click

from judgecal.cli.analyses import compare, correct, counts, demo, gate, monitor
from judgecal.cli.audit import audit
from judgecal.cli.calibrate import calibrate, route
from judgecal.cli.init import init
from judgecal.cli.invocation import choices_as_policy_keys, command_audience, with_choice
from judgecal.cli.judging import probe, run
from judgecal.cli.labelling import anchors, import_logs, label, sample
from judgecal.cli.plan import plan
from judgecal.cli.saved import history, show
from judgecal.cli.state import CommandState, command_state, on_a_terminal
from judgecal.messages import SOURCE_OPTIONS, AmbiguousError, InputError, printable
from judgecal.version import __version__

GC_THRESHOLD = 10_000
"""At Python's default of 700, garbage collection takes a sixth of an audit of many agents."""


class BadInput(click.ClickException):
    """An error that the user can fix. It needs no traceback and no usage text."""

    exit_code = 2


class Commands(click.Group):
    """Lists commands in the order of use, and turns input errors into exit code 2."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def main(self, *args: Any, **kwargs: Any) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")
        gc.set_threshold(GC_THRESHOLD)
        atexit.register(gc.freeze)  # Nothing needs collecting on the way out.
        return super().main(*args, **kwargs)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.ensure_object(CommandState).words = list(args)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return self._invoke_and_ask(ctx) if on_a_terminal() else super().invoke(ctx)
        except InputError as error:
            command = self.commands[str(ctx.invoked_subcommand)]
            lines = _error_lines(error, command, command_state().words)
            raise BadInput("\n".join(map(printable, lines))) from None

    def _invoke_and_ask(self, ctx: click.Context) -> None:
        """Run a command, and again after each answer. Ctrl-C at a question leaves its error."""
        state, answers = command_state(), None
        while True:
            try:
                super().invoke(ctx)
                exit_code = 0
                break
            except click.exceptions.Exit as done:
                exit_code = done.exit_code
                break
            except InputError as error:
                if not (error.is_question and state.reading_context):
                    raise
                from judgecal.cli.answers import Answers

                answers = answers or Answers()
                if not answers.ask(error, state.reading_context):
                    raise
                self.parse_args(ctx, list(state.words))
        if answers and state.reading_context:
            answers.offer_to_save(state.reading_context)
        ctx.exit(exit_code)


def _error_lines(error: InputError, command: click.Command, typed: list[str]) -> list[str]:
    """An error's message. If it has choices, each is a whole command to paste."""
    text = command_audience(command).render(error.message)
    if not isinstance(error, AmbiguousError):
        return text.split("\n")
    which = "the one that is" if len(error.choices) > 1 else "this if it is"
    if command is gate and (keys := choices_as_policy_keys(error.choices, command)):
        return [f"{text} Put {which} right in the policy:", *keys]
    commands = [["judgecal", *with_choice(typed, choice, command)] for choice in error.choices]
    hint = " (judgecal init FILE keeps such answers)" if _init_can_keep(error, command) else ""
    return [f"{text} Run {which} right{hint}:", *map(shlex.join, commands)]


def _init_can_keep(question: AmbiguousError, command: click.Command) -> bool:
    """Whether a question is about a table, so that a project file could hold its answer."""
    from judgecal.ingest.project_schema import VALUE_FACTS

    asked = {name for choice in question.choices for name in choice}
    facts = {*SOURCE_OPTIONS, *(() if command in (run, probe) else VALUE_FACTS)}
    return command is not init and asked <= facts


@click.group(
    cls=Commands,
    commands=[
        demo,
        init,
        run,
        probe,
        sample,
        label,
        audit,
        correct,
        calibrate,
        route,
        compare,
        counts,
        plan,
        gate,
        monitor,
        anchors,
        import_logs,
        history,
        show,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="judgecal")
def main() -> None:
    """Check an LLM judge against human labels, and correct the results that it reports.

    A verdict is the judge's grade of an output, and a label is a person's. An agent is a model or
    a version whose outputs are graded, and a gap is the difference between two agents' results.

    \b
    Examples:
      judgecal demo
      judgecal audit graded.csv

    Exit codes: 0 success; 1 a gate failed, an alarm is active or a run is incomplete; 2 bad input
    or usage; 3 a gate is undecided.
    """
