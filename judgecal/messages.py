"""Errors, warnings and the typed messages that they carry.

A `Message` keeps its file paths and option names apart from its words, so that it can be rendered
for each audience: Python shows `pass_at`, the command shows --pass-at, and a page that is sent to
others shows a file's name without its folders. Code never reads a message's text. To act on a
warning use its `code`, and to act on an error use its class.
"""

import ast
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from os import PathLike
from pathlib import PurePath
from string import Formatter
from typing import Any

MAX_CHOICES = 12
SOURCE_OPTIONS = ("columns", "sheet", "by_row", "agent_aliases", "skip_ungraded")
"""The choices of an `AmbiguousError` that are arguments of `source`."""
CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
OPTION_IN_TEMPLATE = re.compile(
    r"`(?P<source>source\()?(?P<name>\w+)(?:=(?P<value>[^`]+?))?(?(source)\))`"
)
PLACEHOLDERS = re.compile(r"\([A-Z]+(, [A-Z]+)+\)")


@dataclass(frozen=True)
class Option:
    """An argument that a message names, as Python spells it.

    Attributes:
        value: The value to suggest, if any.
        of_source: Whether it is an argument of `source`.
    """

    name: str
    value: Any = None
    of_source: bool = False

    def __str__(self) -> str:
        argument = self.name if self.value is None else f"{self.name}={self.value!r}"
        return f"`source({argument})`" if self.of_source else f"`{argument}`"

    def as_flag(self, flag: str) -> str:
        """The option as it is typed in a shell, given its flag."""
        if self.value is None or self.value is True:
            return flag
        if isinstance(self.value, Mapping):
            pairs = (shlex.quote(f"{key}={value}") for key, value in self.value.items())
            return " ".join(f"{flag} {pair}" for pair in pairs)
        if not isinstance(self.value, list | tuple):
            return f"{flag} {shlex.quote(str(self.value))}"
        if all(isinstance(each, str) for each in self.value):
            return f"{flag} {shlex.quote(','.join(self.value))}"
        return " ".join([flag, *map(str, self.value)])


Part = str | PurePath | Option


class Message(str):
    """Text for the user, in which paths and options keep their types.

    As a string it is the wording for Python. `Audience.render` gives the others. An f-string or
    `str.join` keeps only that string, so combine messages with a template, `+` or `join`.

    Args:
        template: A literal for `str.format`, with named fields. Backticks mark an option:
            `pass_at`, `split='holdout'` or `source(sheet)`. With no fields, braces are plain text.
        fields: Paths, options and other messages keep their types. All else is formatted at once,
            and is never searched for markup, so users' text belongs here.

    Example:
        >>> message = Message("{path} has {n:,} sheets. Set `sheet`.", path=PurePath("a/b"), n=2)
        >>> Audience(flags={"sheet": "--sheet"}, folders=False).render(message)
        'b has 2 sheets. Set --sheet.'
    """

    parts: tuple[Part, ...]

    def __new__(cls, template: str, /, **fields: object) -> "Message":
        if isinstance(template, Message):
            return template
        return cls.from_parts(_fill(template, fields) if fields else _split_options(template))

    @classmethod
    def from_parts(cls, parts: Iterable[Part]) -> "Message":
        """A message of text, paths, options and other messages. The text is taken as it stands."""
        flat = [p for part in parts for p in (part.parts if isinstance(part, Message) else [part])]
        message = str.__new__(cls, "".join(map(str, flat)))
        message.parts = tuple(flat)
        return message

    def __add__(self, other: str) -> "Message":
        return Message.from_parts([self, other])

    def __radd__(self, other: str) -> "Message":
        return Message.from_parts([other, self])

    def __reduce__(self) -> tuple[Any, ...]:
        return Message.from_parts, (self.parts,)


def _fill(template: str, fields: Mapping[str, object]) -> Iterator[Part]:
    formatter = Formatter()
    literal = ""
    for text, name, format_spec, conversion in formatter.parse(template):
        literal += text  # The parser also splits at each escaped brace.
        if name is None:
            continue
        yield from _split_options(literal)
        literal = ""
        value = formatter.convert_field(fields[name], conversion)
        if isinstance(value, Message | Option):
            yield value
        elif isinstance(value, PathLike):
            yield PurePath(value)
        elif isinstance(value, MessageError):
            yield value.message
        else:
            yield format(value, format_spec or "")
    yield from _split_options(literal)


@lru_cache(maxsize=1024)
def _split_options(literal: str) -> tuple[Part, ...]:
    """A template's literal text, with each option in backticks as an `Option`."""
    parts: list[Part] = []
    position = 0
    for match in OPTION_IN_TEMPLATE.finditer(literal):
        try:
            value = _option_value(match["value"] or "None")
        except (ValueError, SyntaxError):
            continue  # Other code in backticks stays as it is written.
        option = Option(match["name"], value, of_source=bool(match["source"]))
        parts += [literal[position : match.start()], option]
        position = match.end()
    return (*parts, literal[position:])


def _option_value(code: str) -> object:
    if PLACEHOLDERS.fullmatch(code):
        return tuple(_Placeholder(name) for name in code.strip("()").split(", "))
    return ast.literal_eval(code)


@dataclass(frozen=True)
class _Placeholder:
    """A name in capitals that stands for a number, as in `interval=(LOW, HIGH)`."""

    name: str

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Audience:
    """Who reads a message. The default is a user of Python.

    Attributes:
        flags: The running command's flags, by their names in Python. An option with no flag, such
            as a key of a policy, keeps its backticks.
        folders: Whether paths keep their folders. They do not in what is sent to others.
    """

    flags: Mapping[str, str] = field(default_factory=dict)
    folders: bool = True

    def render(self, text: str) -> str:
        """A message in this audience's terms. A plain string stays as it is."""
        return "".join(map(self._render_part, text.parts)) if isinstance(text, Message) else text

    def _render_part(self, part: Part) -> str:
        if isinstance(part, Option) and part.name in self.flags:
            return part.as_flag(self.flags[part.name])
        if isinstance(part, PurePath) and not self.folders:
            return part.name or "."
        return str(part)


@dataclass(frozen=True)
class Notice:
    """A warning that comes with a result. `code` is stable; the wording of `message` is not."""

    code: str
    message: str


class MessageError(Exception):
    """An error whose text is a `Message`. It takes the same template and fields."""

    def __init__(self, template: str, /, **fields: object) -> None:
        self.message = Message(template, **fields)
        super().__init__(self.message)

    def __str__(self) -> str:
        return str(self.message)


class InputError(MessageError, ValueError):
    """The user's input cannot be used. The message gives the place, the value and the fix."""

    @property
    def is_question(self) -> bool:
        """Whether the user could settle it by choosing a reading, or by naming columns."""
        options = {part.name for part in self.message.parts if isinstance(part, Option)}
        return isinstance(self, AmbiguousError) or "columns" in options


class AmbiguousError(InputError):
    """The input can be read in several ways.

    Attributes:
        choices: For each reading, the likeliest first, the arguments that choose it. `columns`,
            `sheet`, `by_row` and `agent_aliases` are those of `source`.
    """

    def __init__(self, question: str, choices: Sequence[Mapping[str, Any]]) -> None:
        super().__init__(question)
        self.choices = choices[:MAX_CHOICES]

    def __str__(self) -> str:
        lines = [
            ", ".join(_as_argument(name, value) for name, value in choice.items())
            for choice in self.choices
        ]
        return "\n  ".join([f"{self.message} Say how to read it:", *lines])

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.message, self.choices)


def _as_argument(name: str, value: object) -> str:
    argument = f"{name}={value!r}"
    return f"source(…, {argument})" if name in SOURCE_OPTIONS else argument


def cannot_read(path: object, error: OSError) -> InputError:
    """The error for a file that the operating system would not read."""
    reason = error.strerror or error
    return InputError("Cannot read {path}: {reason}. Check the path.", path=path, reason=reason)


def cannot_write(path: PurePath, error: Exception) -> InputError:
    """The error for a file that the operating system would not write."""
    reason = getattr(error, "strerror", None) or error
    return InputError(
        "Cannot write {path}: {reason}. Fix that, and try again.", path=path, reason=reason
    )


def file_name(path: str | PathLike[str]) -> Message:
    """A path as a message, which loses its folders on a shared page."""
    return Message.from_parts([PurePath(path)])


def join(separator: str, items: Iterable[object]) -> Message:
    """Like `str.join`, but paths, options and messages keep their types."""
    parts: list[Part] = []
    for item in items:
        parts += [separator, item if isinstance(item, Part) else str(item)]
    return Message.from_parts(parts[1:])


def listing(items: Iterable[object], most: int = 6) -> Message:
    """Return 'a, b and c', with whatever is past `most` items as a count."""
    shown = list(items)
    if len(shown) > most:
        shown = [*shown[:most], f"{len(shown) - most:,} more"]
    if len(shown) < 2:
        return join("", shown)
    return join(" and ", [join(", ", shown[:-1]), shown[-1]])


def count(n: int, noun: str) -> str:
    """Return '1 task' or '1,200 tasks'."""
    return f"{n:,} {noun}" if n == 1 else f"{n:,} {noun}s"


def quoted(value: object, most: int = 60) -> str:
    """Return a user's value in quotes, truncated, with control characters escaped."""
    text = str(value)
    return repr(text if len(text) <= most else text[:most] + "…")


def printable(text: str) -> str:
    """The text with its control characters escaped."""
    return CONTROL_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], text)


def repeated_rows(table: str, n: int) -> list[Notice]:
    """A warning if `n` rows of a table duplicate other rows."""
    message = Message(
        "Repeated in {table}, and counted once: {rows}.", table=table, rows=count(n, "row")
    )
    return [Notice("duplicate_rows", message)] if n else []
