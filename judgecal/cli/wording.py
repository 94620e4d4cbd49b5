"""The library's words in the command's terms: flags for arguments, and the user's own files."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from judgecal.cli.files import split_verdicts_and_labels
from judgecal.messages import Audience

if TYPE_CHECKING:
    from judgecal.report.document import Report
    from judgecal.report.views import Invocation

ARGUMENT = re.compile(r"`(?P<source>source\()?(?P<name>\w+)(?:=(?P<value>[^`]+?))?(?(source)\))`")
NOT_KEPT = (
    *("outputs", "output", "json_file", "html_file", "markdown", "disagreements"),
    *("force", "rng"),
)
"""A suggested command gets every other flag that was given, if it has one of that name."""
MEANT_FOR_AUDIT = ("holdout",)


def _flags(command: click.Command) -> dict[str | None, str]:
    """A command's flags, and its subcommands', by their names in Python."""
    commands = [command, *getattr(command, "commands", {}).values()]
    options = [p for each in commands for p in each.params if isinstance(p, click.Option)]
    return {option.name: max(option.opts, key=len) for option in options}


def command_audience(command: click.Command) -> Audience:
    """The audience of a command's messages, who see its flags in place of Python's arguments."""
    return Audience(flags={str(name): flag for name, flag in _flags(command).items()})


def current_invocation() -> "Invocation":
    """The running command, with the files and flags that the user gave it."""
    return in_command_terms


def with_flags(message: str, command: click.Command) -> str:
    """Turn `pass_at` into --pass-at. What the command has no flag for stays, as a policy's keys."""
    if "`" not in message:
        return message
    flags = _flags(command)

    def flag(match: re.Match[str]) -> str:
        if match["name"] not in flags:
            return match[0]
        value = (match["value"] or "").replace("': '", "=").replace("', '", ",").replace(", ", " ")
        return " ".join([flags[match["name"]], re.sub(r"[][(){}']", "", value)]).strip()

    return ARGUMENT.sub(flag, message)


def in_command_terms(report: "Report", *, folders: bool = True) -> "Report":
    """A report as the running command shows it. Without `folders`, files get their names alone."""
    from judgecal.report.document import reworded

    context = click.get_current_context()
    names = {} if folders else _names_of_paths(context)

    def worded(text: str) -> str:
        for path, name in names.items():
            text = text.replace(path, name)
        return with_flags(text, context.command)

    report = reworded(report, worded, worded)
    prose, *commands = report.next_step.split("\n")
    filled = [_filled(command, context, folders) for command in commands]
    return replace(report, next_step="\n".join([prose, *filled]))


def _names_of_paths(context: click.Context) -> dict[str, str]:
    """The last part of each path that any flag gave with its folder, the longest path first."""
    values = [v if isinstance(v, tuple) else (v,) for v in context.params.values()]
    paths = [each for given in values for each in given if isinstance(each, Path)]
    paths.sort(key=lambda path: -len(str(path)))
    return {str(path): path.name for path in paths if len(path.parts) > 1}


def _shown(value: Any, folders: bool) -> Any:
    """A parameter's value. Without `folders`, its paths are their last parts."""
    if isinstance(value, tuple):
        return tuple(_shown(each, folders) for each in value)
    return value.name or "." if isinstance(value, Path) and not folders else value


def _parameters(context: click.Context) -> dict[str, Any]:
    """The command's parameters, with an audit's tables as its verdicts and its labels."""
    if "tables" not in context.params:
        return context.params
    verdicts, labels = split_verdicts_and_labels(context.params["tables"])
    return context.params | {"verdicts": verdicts, "labels": labels}


def _files(context: click.Context, folders: bool) -> dict[str, list[str]]:
    """The tables that this command read or wrote, by the capitals that stand for them."""
    given = _parameters(context)
    paths = {"VERDICTS": given.get("verdicts") or given.get("output") or given.get("pilot")}
    paths |= {name.upper(): given.get(name) for name in ("labels", "outputs", "policy")}
    lists = {word: p if isinstance(p, tuple) else [p] for word, p in paths.items() if p}
    return {word: [str(_shown(Path(p), folders)) for p in lists[word]] for word in lists}


def _filled(command: str, context: click.Context, folders: bool) -> str:
    """A suggested command with the user's files, and with the flags that say how to read them."""
    from judgecal.report.next_steps import AUDIT

    files = _files(context, folders)
    if files and "OUTPUTS" not in files:
        command = command.replace(" --outputs OUTPUTS", "")
    given_to_it = _parameters(context)
    if len(files.get("VERDICTS", ())) > 1 and not command.startswith(AUDIT):
        files = {word: files[word] for word in files if word != "VERDICTS"}  # Others take just one.
    if "--earlier LABELS" in command:
        labels = [*_shown(given_to_it.get("earlier", ()), folders), *files.get("LABELS", ())]
        earlier = shlex.join(_as_typed("--earlier", tuple(labels)))
        command = command.replace("--earlier LABELS", earlier)
    if "labels" in given_to_it and "LABELS" not in files and not command.endswith(AUDIT):
        command = command.replace(" LABELS", "")  # Any labels are in the verdicts' file.

    def named(word: re.Match[str]) -> str:
        return shlex.join(files[word[0]]) if word[0] in files else word[0]

    words = [re.sub(r"(?<= )[A-Z]+(?= |$)", named, command)]
    if "VERDICTS" in command and "verdicts" in given_to_it:
        suggested = getattr(context.find_root().command, "commands", {})[command.split()[1]]
        for name, flag in _flags(suggested).items():
            given = context.get_parameter_source(str(name)) == ParameterSource.COMMANDLINE
            is_its_own = suggested is not context.command and name in MEANT_FOR_AUDIT
            if given and name not in NOT_KEPT and not is_its_own and flag not in command.split():
                words.append(
                    shlex.join(_as_typed(flag, _shown(context.params[str(name)], folders)))
                )
    return " ".join(words)


def choice_as_flags(choice: Mapping[str, object], command: click.Command) -> list[str]:
    """The words to add to a command for one of several readings."""
    flags = _flags(command)
    return [
        word for name in choice if name in flags for word in _as_typed(flags[name], choice[name])
    ]


def _as_typed(flag: str, value: object) -> list[str]:
    if value is True:
        return [flag]
    if isinstance(value, dict):
        lists = {key: entry if isinstance(entry, list) else [entry] for key, entry in value.items()}
        value = tuple(f"{key}={each}" for key, entries in lists.items() for each in entries)
    texts = value if isinstance(value, tuple) else [value]
    return [word for text in texts for word in (flag, str(text))]
