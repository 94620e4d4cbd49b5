"""The next step that a report suggests, with its commands as data.

A layout does not know the user's files, so its commands name them by role. An `Invocation` fills
the roles with the files and flags of the running command. In Python they stay as placeholders.
"""

import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import PurePath
from typing import Literal

from judgecal.messages import Audience


class FileRole(Enum):
    """A file of the user's. `str` gives the placeholder that is shown if the file is unknown."""

    VERDICTS = auto()
    LABELS = auto()
    LABELS_SO_FAR = auto()  # The labels, and any earlier ones that were given with them.
    OUTPUTS = auto()
    POLICY = auto()

    def __str__(self) -> str:
        return "LABELS" if self is FileRole.LABELS_SO_FAR else self.name


Word = str | PurePath | FileRole
OptionValue = Word | tuple[Word, ...] | Literal[True]
"""A flag's value. A tuple repeats the flag for each of its words, and `True` is a switch."""


@dataclass(frozen=True)
class SuggestedCommand:
    """A judgecal command. `str` gives the line to paste into a shell.

    Attributes:
        name: The command and any subcommand, as in 'plan tasks'.
        options: The value of each flag, by the flag as it is typed.
    """

    name: str
    arguments: tuple[Word, ...] = ()
    options: Mapping[str, OptionValue] = field(default_factory=dict)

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


@dataclass(frozen=True)
class Invocation:
    """How the user asked for a result. The default is a call from Python.

    Attributes:
        flags: The command's flags, by their names in Python.
        files: The files in each role. A role that is missing keeps its placeholder, and one with
            no file is left out of suggested commands.
        options_for: Given a command's name, the options that the user typed and it should repeat,
            so that it reads the same verdicts in the same way.
    """

    flags: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[FileRole, Sequence[PurePath]] = field(default_factory=dict)
    options_for: Callable[[str], Mapping[str, OptionValue]] | None = None

    def fill(self, command: SuggestedCommand, audience: Audience) -> SuggestedCommand:
        """A suggested command with the user's files and options, as the audience may see them."""
        files = dict(self.files)
        if len(files.get(FileRole.VERDICTS, ())) > 1 and command.name != "audit":
            del files[FileRole.VERDICTS]  # Only `audit` takes several files of verdicts.

        def resolve(value: Word | tuple[Word, ...]) -> tuple[Word, ...]:
            if isinstance(value, tuple):
                return tuple(word for each in value for word in resolve(each))
            if isinstance(value, FileRole) and value in files:
                return resolve(tuple(files[value]))
            if isinstance(value, PurePath) and not audience.folders:
                return (value.name or ".",)
            return (value,)

        options = dict(command.options)
        if self.options_for and FileRole.VERDICTS in command.arguments:
            for flag, typed in self.options_for(command.name).items():
                options.setdefault(flag, typed)
        return SuggestedCommand(
            command.name,
            resolve(command.arguments),
            {flag: True if value is True else resolve(value) for flag, value in options.items()},
        )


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
