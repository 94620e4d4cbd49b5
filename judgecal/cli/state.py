"""What lasts from one attempt at a command to the next, when it is run again with an answer."""

import sys
from dataclasses import dataclass, field

import click


@dataclass
class CommandState:
    """The state of one command line. It is click's `Context.obj`.

    Attributes:
        words: The arguments as they were typed, with any answers added as flags.
        reading_context: The subcommand's context, if it has started to read tables.
        are_columns_picked: Whether the user has picked every column on a terminal.
        announced: The lines on the project's settings that have been printed.
    """

    words: list[str] = field(default_factory=list)
    reading_context: click.Context | None = None
    are_columns_picked: bool = False
    announced: set[str] = field(default_factory=set)


def command_state() -> CommandState:
    """The state of the running command."""
    return click.get_current_context().ensure_object(CommandState)


def on_a_terminal() -> bool:
    """Whether a person can be asked: no input and no output is redirected."""
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr))
