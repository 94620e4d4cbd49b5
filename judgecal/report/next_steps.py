"""The next step that a report suggests, with its commands as data.

A layout does not know the user's files, so its commands name them by role. An `Invocation` fills
the roles with the files and flags of the running command. `python_calls` words them for Python.
"""

import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import count
from pathlib import Path, PurePath
from typing import Literal

from judgecal.messages import Audience


class FileRole(Enum):
    """A file of the user's. `str` gives the placeholder that is shown if the file is unknown."""

    VERDICTS = auto()
    LABELS = auto()
    LABELS_SO_FAR = auto()  # The labels, and any earlier ones that were given with them.
    SHEET = auto()  # The sheet that the labels were given on.
    OUTPUTS = auto()
    POLICY = auto()
    CALIBRATION = auto()

    def __str__(self) -> str:
        return "LABELS" if self is FileRole.LABELS_SO_FAR else self.name


Word = str | PurePath | FileRole
OptionValue = Word | tuple[Word, ...] | Literal[True]
"""A flag's value. A tuple repeats the flag for each of its words, and `True` is a switch."""
SUGGESTED_FLAGS = {
    "json_file": "--json FILE",
    "html_file": "--html FILE",
    "markdown_file": "--markdown FILE",
    "disagreements_file": "--disagreements FILE",
    "earlier": "--earlier",
}
"""The options that a report's text may name, even if the running command lacks them."""
PAIR_FLAGS = ("--baseline", "--candidate")
NOT_FOR_A_NEW_SHEET = ("--labels-drawn", "--drawn-by", "--earlier")
"""These flags describe the labels so far."""


@dataclass(frozen=True)
class SuggestedCommand:
    """A judgecal command. `str` gives the line to paste into a shell.

    Attributes:
        name: The command and any subcommand, as in 'plan tasks'.
        options: The value of each flag, by the flag as it is typed.
        then: For `sample`, the analysis that the new labels are for. By default, an audit.
    """

    name: str
    arguments: tuple[Word, ...] = ()
    options: Mapping[str, OptionValue] = field(default_factory=dict)
    then: "SuggestedCommand | None" = None

    def with_options(self, options: Mapping[str, OptionValue]) -> "SuggestedCommand":
        """The same command with these options added or changed."""
        return replace(self, options={**self.options, **options})

    def between(self, baseline: str | None, candidate: str | None) -> "SuggestedCommand":
        """The same command for two agents."""
        return self.with_options({"--baseline": baseline or "A", "--candidate": candidate or "B"})

    def __str__(self) -> str:
        words = ["judgecal", *self.name.split(), *map(str, self.arguments)]
        return shlex.join([*words, *option_words(self.options)])


def option_words(options: Mapping[str, OptionValue]) -> list[str]:
    """Options as the words of a command line."""
    words = []
    for flag, value in options.items():
        if value is True:
            words.append(flag)
            continue
        for each in value if isinstance(value, tuple) else [value]:
            words += [flag, str(each)]
    return words


@dataclass(frozen=True)
class NextStep:
    """What to do after reading a report, and the commands for it."""

    message: str
    commands: Sequence[SuggestedCommand] = ()

    def with_sheet_columns(self, columns: Mapping[str, str]) -> "NextStep":
        """The same step, in which any `sample` names the columns that it would ask about."""
        if not columns or [command.name for command in self.commands] != ["sample"]:
            return self
        named = {"--column": tuple(f"{role}={name}" for role, name in columns.items())}
        message = self.message.removesuffix(":") + ". Check the columns that this names:"
        return NextStep(message, [self.commands[0].with_options(named)])


@dataclass(frozen=True)
class Invocation:
    """How the user asked for a result.

    Attributes:
        flags: The command's flags, by their names in Python.
        files: The files in each role. A role that is missing keeps its placeholder, and one with
            no file is left out of suggested commands.
        options_for: Given a command's name, the options that the user typed and it should repeat,
            so that it reads the same verdicts in the same way.
        then: The words of `sample --then`: the analysis to suggest, without its tables.
    """

    flags: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[FileRole, Sequence[Word]] = field(default_factory=dict)
    options_for: Callable[[str], Mapping[str, OptionValue]] | None = None
    then: Sequence[Word] = ()

    def audience(self, *, shared: bool) -> Audience:
        """The report's readers. If it is `shared` with others, it must name no folder."""
        return Audience(flags={**self.flags, **SUGGESTED_FLAGS}, folders=not shared)

    def suggestions(
        self, commands: Sequence[SuggestedCommand], audience: Audience
    ) -> list[SuggestedCommand]:
        """The commands of a next step, as this user would type them."""
        return [self.fill(command, audience) for command in commands]

    def fill(self, command: SuggestedCommand, audience: Audience) -> SuggestedCommand:
        """A suggested command with the user's files and options, as the audience may see them."""
        if self.then and command.name in ("audit", "compare"):
            name, *words = self.then
            shared = {flag: each for flag, each in command.options.items() if flag == "--outputs"}
            command = SuggestedCommand(str(name), (*words, *command.arguments), shared)
        files = dict(self.files)
        if FileRole.LABELS in command.options.values() and files.get(FileRole.LABELS) == []:
            files[FileRole.LABELS] = files.get(FileRole.VERDICTS, [FileRole.VERDICTS])
        if len(files.get(FileRole.VERDICTS, ())) > 1 and command.name not in ("audit", "route"):
            del files[FileRole.VERDICTS]  # The others take one file of verdicts.
        if FileRole.SHEET in command.options.values() and files.get(FileRole.LABELS):
            files[FileRole.SHEET] = [_sheet_of(files[FileRole.LABELS][0])]

        def resolve(value: Word | tuple[Word, ...]) -> tuple[Word, ...]:
            if isinstance(value, tuple):
                return tuple(word for each in value for word in resolve(each))
            if isinstance(value, FileRole) and value in files:
                return resolve(tuple(files[value]))
            if isinstance(value, PurePath) and not audience.folders:
                return (value.name or ".",)
            return (value,)

        options = dict(command.options)
        if self.files and command.name == "sample":
            options["-o"] = _unused_name(str(options["-o"]))
        if self.options_for and FileRole.VERDICTS in command.arguments:
            typed = dict(self.options_for(command.name))
            if command.name == "sample":
                typed = _with_pair_as_agents(typed, is_chosen="--baseline" in options)
            stated, added = typed.get("--column"), options.get("--column")
            if isinstance(stated, tuple) and isinstance(added, tuple):
                options["--column"] = (*stated, *added)
            if "--pass-at" in command.arguments:  # `then` has the analysis's own.
                typed.pop("--pass-at", None)
            options |= {flag: value for flag, value in typed.items() if flag not in options}
            if command.name == "audit" and FileRole.OUTPUTS in files:  # For the texts of mistakes.
                options.setdefault("--outputs", FileRole.OUTPUTS)
            if command.name == "sample" and "--over" not in options:
                options |= self._then_option(command.then or AUDIT, options, audience)
        return SuggestedCommand(
            command.name,
            resolve(command.arguments),
            {flag: True if value is True else resolve(value) for flag, value in options.items()},
        )

    def _then_option(
        self, analysis: SuggestedCommand, given: Mapping[str, OptionValue], audience: Audience
    ) -> dict[str, OptionValue]:
        """`--then`, if `sample` with the `given` options would suggest another analysis."""
        filled = self.fill(analysis, audience)
        lost = {
            flag: value
            for flag, value in filled.options.items()
            if flag not in (*given, *NOT_FOR_A_NEW_SHEET)
            or flag in PAIR_FLAGS
            or (flag, value) == ("--pass-at", ("auto",))  # `sample` has only the mark so far.
        }
        words = [filled.name, *map(str, filled.arguments[: analysis.name == "gate"])]
        words += option_words(lost)
        return {"--then": shlex.join(words)} if words != ["audit"] else {}


def _with_pair_as_agents(
    typed: Mapping[str, OptionValue], *, is_chosen: bool
) -> dict[str, OptionValue]:
    """An analysis's options for `sample`, in which a baseline would ask for a draw by text."""
    pair = [typed.get(flag) for flag in PAIR_FLAGS]
    agents = tuple(name for value in pair if isinstance(value, tuple) for name in value)
    options = {flag: value for flag, value in typed.items() if flag not in PAIR_FLAGS}
    return options | {"--agent": agents} if len(agents) == 2 and not is_chosen else options


def _sheet_of(labels: Word) -> Word:
    """A journal's sheet, if it is found. Any other file stands for itself."""
    from judgecal.io.journal import companion_files, is_journal

    if isinstance(labels, Path) and is_journal(labels):
        return next(iter(companion_files(labels)), labels)
    return labels


def _unused_name(name: str) -> str:
    """The name, with a number if a file has it already. That file may hold labels."""
    path = Path(name)
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return str(next(each for each in numbered if not each.exists())) if path.exists() else name


def sample_command(
    options: Mapping[str, OptionValue], sheet: str = "sheet.csv"
) -> SuggestedCommand:
    """The command that draws a sheet of the user's outputs to label."""
    return SuggestedCommand(
        "sample", (FileRole.VERDICTS,), {"--outputs": FileRole.OUTPUTS, **options, "-o": sheet}
    )


SAMPLE = sample_command({"--budget": "200"})
AUDIT = SuggestedCommand("audit", (FileRole.VERDICTS, FileRole.LABELS))
COMPARE = SuggestedCommand("compare", (FileRole.VERDICTS, FileRole.LABELS))
GATE = SuggestedCommand("gate", (FileRole.POLICY, FileRole.VERDICTS, FileRole.LABELS))
