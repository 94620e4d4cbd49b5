"""The running command as reports and errors need it: its flags, and the user's own files."""

import json
import shlex
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, cast

import click
from click.core import ParameterSource

from judgecal.cli.files import OUTPUT, with_verdicts_and_labels
from judgecal.io.words import parse_list
from judgecal.messages import SOURCE_OPTIONS, Audience
from judgecal.report.next_steps import FileRole, Invocation, OptionValue, option_words

NEVER_REPEATED: tuple[str, ...] = ("outputs", "svg_folder", "force", "rng", "details")
"""A suggested command repeats any other option that it shares, unless that is a file to write."""
SAME_COMMAND_ONLY = ("holdout",)
"""These mean something else to another command, so only the same command repeats them."""


def command_audience(command: click.Command) -> Audience:
    """The audience of a command's messages, who see its flags in place of Python's arguments."""
    return Audience(flags={name: _flag(option) for name, option in _options(command).items()})


def choice_as_flags(choice: Mapping[str, object], command: click.Command) -> list[str]:
    """The words to add to a command for one choice of an `AmbiguousError`."""
    flags = command_audience(command).flags
    return option_words(
        {flags[name]: _option_value(value) for name, value in choice.items() if name in flags}
    )


def with_choice(
    words: Sequence[str],
    choice: Mapping[str, object],
    command: click.Command,
    *,
    replaces: bool = False,
) -> list[str]:
    """A command's words with a choice added, and without the flags that it makes redundant.

    Args:
        replaces: Whether the choice's columns replace all that the words name.
    """
    by_flag = {flag: option for option in _options(command).values() for flag in option.opts}
    added = choice_as_flags(choice, command)

    def is_superseded(name: str, value: str) -> bool:
        if name == "columns" and name in choice:
            return replaces or value in added
        if name in ("value", "agent_aliases"):
            return value.partition("=")[0] in cast(Mapping[str, object], choice.get(name, {}))
        return name in choice

    kept, rest = [], list(words)
    while rest and rest[0] != "--":
        flag, equals, value = rest[0].partition("=")
        option = by_flag.get(flag)
        n_words = 1 + (option.nargs if option and not (option.is_flag or equals) else 0)
        typed, rest = rest[:n_words], rest[n_words:]
        if not (option and is_superseded(str(option.name), value if equals else typed[-1])):
            kept += typed
    return [*kept, *added, *rest]


def choices_as_policy_keys(
    choices: Sequence[Mapping[str, object]], command: click.Command
) -> list[str]:
    """Each choice as keys of a policy. There are none if the command's flags can say them all."""
    flags = command_audience(command).flags
    if all(name in flags for choice in choices for name in choice):
        return []

    def as_key(name: str, value: object) -> str:
        if name in SOURCE_OPTIONS:
            return f"(with {shlex.join(choice_as_flags({name: value}, command))})"
        listed = parse_list(value) if name == "categories" and isinstance(value, str) else value
        return f"{name}: {json.dumps(listed, ensure_ascii=False)}"

    return [" and ".join(as_key(*entry) for entry in choice.items()) for choice in choices]


def sibling_command(name: str) -> click.Command:
    """The judgecal command of this name."""
    root = click.get_current_context().find_root()
    assert isinstance(root.command, click.Group)
    command = root.command.get_command(root, name)
    assert command is not None
    return command


def current_invocation() -> Invocation:
    """The running command, with the files and options that the user gave it."""
    context = click.get_current_context()
    parameters = with_verdicts_and_labels(context.params)
    return Invocation(
        flags=command_audience(context.command).flags,
        files=_files_by_role(parameters),
        options_for=partial(_options_to_repeat, context),
        then=parameters.get("then") or (),
    )


def _files_by_role(parameters: Mapping[str, Any]) -> dict[FileRole, list[Path]]:
    """The files that the command read or wrote. An empty list says that a role needs no file."""

    def paths(name: str) -> list[Path]:
        value = parameters.get(name) or ()
        return [Path(each) for each in (value if isinstance(value, tuple) else [value])]

    then = parameters.get("then") or []
    then_policy = [Path(word) for word in then[1:2] if then[0] == "gate" and word[:1] != "-"]
    given = {
        # A command that reads no verdicts may write them, or read them as a pilot.
        FileRole.VERDICTS: paths("verdicts") or paths("output") or paths("pilot"),
        FileRole.OUTPUTS: paths("outputs"),
        FileRole.POLICY: paths("policy") or paths("until") or then_policy,
        FileRole.CALIBRATION: paths("calibration")
        or [path for path in paths("json_file") if path != Path("-")],
    }
    files = {role: found for role, found in given.items() if found}
    if files:
        files.setdefault(FileRole.OUTPUTS, [])
    if "labels" in parameters and "verdicts" in parameters:
        # With no file of their own, any labels are in the file of verdicts.
        files[FileRole.LABELS] = paths("labels")
        files[FileRole.LABELS_SO_FAR] = paths("earlier") + paths("labels")
    return files


def _options_to_repeat(context: click.Context, command_name: str) -> dict[str, OptionValue]:
    """The options that the user typed, and that a suggested command should repeat."""
    name, *subcommands = command_name.split()
    suggested = sibling_command(name)
    if subcommands and isinstance(suggested, click.Group):
        suggested = suggested.commands[subcommands[0]]
    skipped = NEVER_REPEATED if suggested is context.command else NEVER_REPEATED + SAME_COMMAND_ONLY
    if context.command.name == "sample":  # Its sheet holds the earlier labels.
        skipped += ("earlier",)
    reads_verdicts = bool(context.params.keys() & {"verdicts", "tables"})
    # After `run`, the next command reads the same outputs, and other verdicts.
    on_outputs = ("project", "encoding", *SOURCE_OPTIONS) if "rubric" in context.params else ()
    return {
        _flag(option): _option_value(context.params[name])
        for name, option in _options(suggested).items()
        if context.get_parameter_source(name) == ParameterSource.COMMANDLINE
        and (reads_verdicts or name in on_outputs)
        and name not in skipped
        and option.type is not OUTPUT
    }


def _options(command: click.Command) -> dict[str, click.Option]:
    """The options of a command and its subcommands, by their names in Python."""
    subcommands = command.commands.values() if isinstance(command, click.Group) else ()
    return {
        str(parameter.name): parameter
        for each in (command, *subcommands)
        for parameter in each.params
        if isinstance(parameter, click.Option)
    }


def _flag(option: click.Option) -> str:
    """An option's long flag."""
    return max(option.opts, key=len)


def _option_value(value: object) -> OptionValue:
    """A parameter's value as it is typed. A dictionary gives one KEY=VALUE for each value."""
    if value is True:
        return True
    if isinstance(value, dict):
        return tuple(
            f"{key}={each}"
            for key, entry in value.items()
            for each in (entry if isinstance(entry, list) else [entry])
        )
    values = value if isinstance(value, tuple) else (value,)
    return tuple(each if isinstance(each, Path) else str(each) for each in values)
