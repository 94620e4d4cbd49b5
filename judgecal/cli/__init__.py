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
from judgecal.cli.judging import probe, run
from judgecal.cli.labelling import anchors, import_logs, label, sample
from judgecal.cli.plan import plan
from judgecal.cli.show import show
from judgecal.cli.wording import choice_as_flags, choices_as_policy_keys, command_audience
from judgecal.messages import AmbiguousError, InputError, printable
from judgecal.version import __version__

TYPED_ARGUMENTS = "judgecal.typed"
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
        ctx.meta[TYPED_ARGUMENTS] = list(args)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            command = self.commands[str(ctx.invoked_subcommand)]
            text = command_audience(command).render(error.message)
            if isinstance(error, AmbiguousError):
                typed = ["judgecal", *ctx.meta[TYPED_ARGUMENTS]]
                choices = [shlex.join(typed + choice_as_flags(c, command)) for c in error.choices]
                which = "the one that is" if len(choices) > 1 else "this if it is"
                lines = [f"{text} Run {which} right:", *choices]
                if command is gate and (keys := choices_as_policy_keys(error.choices, command)):
                    lines = [f"{text} Put {which} right in the policy:", *keys]
            else:
                lines = text.split("\n")
            raise BadInput("\n".join(map(printable, lines))) from None


@click.group(
    cls=Commands,
    commands=[
        demo,
        run,
        probe,
        sample,
        label,
        audit,
        correct,
        compare,
        counts,
        plan,
        gate,
        monitor,
        anchors,
        import_logs,
        show,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="judgecal")
def main() -> None:
    """Audit an LLM judge against human labels, agent by agent, and correct the gaps it reports.

    \b
    Example:
      judgecal demo

    Exit codes: 0 done; 1 a gate failed, an alarm stands or a run is incomplete; 2 bad input or
    usage; 3 a gate is undecided.
    """
