"""Suggested commands as Python, for a result that is printed from Python.

A call names each table as the user's own call did: `verdicts`, `labels`, `outputs`. It repeats the
settings that the result records, so that it reads the same verdicts in the same way.
"""

import inspect
import re
from collections.abc import Mapping, Sequence
from functools import partial
from pkgutil import resolve_name

from judgecal.messages import Audience
from judgecal.report.next_steps import FileRole, Invocation, OptionValue, SuggestedCommand, Word
from judgecal.results.base import Provenance, Result

METHODS = {
    "json_file": "to_dict()",
    "html_file": "to_html()",
    "markdown_file": "to_markdown()",
    "disagreements_file": "disagreements_frame()",
}
"""What Python has in place of the options that write a result."""
METHOD_FLAGS = {"--json": "json_file", "--disagreements": "disagreements_file"}
UNWRITTEN_SHEET = "SHEET"
"""`label` cannot be suggested for this placeholder, since it needs a file."""
VARIABLES = {FileRole.LABELS_SO_FAR: "labels", FileRole.SHEET: "labels"}
"""A role's variable, where that is not its own name."""
NUMERIC_FLAGS = ("--budget", "--pass-at", "--label-pass-at", "--confidence")
MAPPING_FLAGS = ("--value", "--higher-is", "--column")
NEVER_REPEATED = ("output", "outputs", "rng", "add_to")
ONLY_FOR_THE_SAME_FUNCTION = ("holdout", "min_agreement")
"""These mean something else to another function."""


class Code(str):
    """A word that is Python already."""


class PythonCall(SuggestedCommand):
    """A suggested command. `str` gives the call to paste into Python."""

    def __str__(self) -> str:
        arguments = [_positional(word) for word in self.arguments]
        options, method = dict(self.options), ""
        if columns := options.pop("--column", None):
            named = _keyword_value("--column", columns)
            table, arguments[0] = arguments[0], f"judgecal.source({arguments[0]}, columns={named})"
            if _keyword_value("--earlier", options.get("--earlier", "")) == table:
                options["--earlier"] = Code(arguments[0])
        for flag, value in options.items():
            if flag in METHOD_FLAGS:
                method = "." + METHODS[METHOD_FLAGS[flag]]
            elif value != () and flag != "--then":
                keyword = "output" if flag == "-o" else flag.removeprefix("--").replace("-", "_")
                arguments.append(f"{keyword}={_keyword_value(flag, value)}")
        return f"judgecal.{self.name.replace(' ', '.')}({', '.join(arguments)}){method}"


class PythonInvocation(Invocation):
    """A call from Python."""

    def audience(self, *, shared: bool) -> Audience:
        return Audience(flags=METHODS, folders=not shared)

    def suggestions(
        self, commands: Sequence[SuggestedCommand], audience: Audience
    ) -> list[SuggestedCommand]:
        filled = super().suggestions(commands, audience)
        return [
            PythonCall(each.name, each.arguments, each.options)
            for each in filled
            if each.name != "label" or each.arguments != (UNWRITTEN_SHEET,)
        ]


def python_invocation(result: Result) -> Invocation:
    """The call that made a result, as far as its provenance tells."""
    made = result.provenance or Provenance("", {}, {})
    files: dict[FileRole, list[Word]] = {}
    files[FileRole.OUTPUTS] = [Code("outputs")] if "outputs" in made.inputs else []
    if "verdicts" in made.inputs and "labels" in _parameters(result.command):
        so_far: list[Word] = [Code(name) for name in ("earlier", "labels") if name in made.inputs]
        files[FileRole.LABELS_SO_FAR] = so_far
        if "labels" not in made.inputs:
            files[FileRole.LABELS] = []
    return PythonInvocation({}, files, partial(_settings_to_repeat, result.command, made))


def _parameters(command: str) -> Mapping[str, inspect.Parameter]:
    function = resolve_name("judgecal:" + command.replace(" ", "."))
    return inspect.signature(function).parameters


def _settings_to_repeat(command: str, made: Provenance, suggested: str) -> dict[str, OptionValue]:
    """The keywords that the user gave, and that the suggested function has too."""
    if "verdicts" not in made.inputs:
        return {}
    skipped = [*NEVER_REPEATED, *(() if suggested == command else ONLY_FOR_THE_SAME_FUNCTION)]
    if command == "sample":  # Its sheet holds the earlier labels.
        skipped.append("earlier")
    accepted, repeated = _parameters(suggested), dict[str, OptionValue]()
    for name, parameter in _parameters(command).items():
        if name in skipped or name not in accepted or parameter.kind != parameter.KEYWORD_ONLY:
            continue
        flag, value = "--" + name.replace("_", "-"), made.settings.get(name, parameter.default)
        if name in made.inputs:
            repeated[flag] = (Code(name),)
        elif value != parameter.default:
            repeated[flag] = (Code(repr(value)),)
    return repeated


def _positional(word: Word) -> str:
    """A table. A placeholder, such as SHEET, is the variable that holds it."""
    is_placeholder = type(word) is str and word.isalpha() and word.isupper()
    return str(word).lower() if is_placeholder else _literal(word)


def _literal(word: Word) -> str:
    if isinstance(word, FileRole):
        return VARIABLES.get(word, word.name.lower())
    return word if isinstance(word, Code) else repr(str(word))


def _keyword_value(flag: str, value: OptionValue) -> str:
    if value is True:
        return "True"
    words = value if isinstance(value, tuple) else (value,)
    first = words[0]
    if not isinstance(first, Code):
        if flag in MAPPING_FLAGS and "=" in str(first):
            return repr(dict(str(word).rpartition("=")[::2] for word in words))
        if flag in NUMERIC_FLAGS and re.fullmatch(r"-?[\d.]+|N", str(first)):
            return str(first)
    literals = ", ".join(map(_literal, words))
    return literals if len(words) == 1 else f"[{literals}]"
