"""The user's own prompt: their messages, with each placeholder filled once from the row.

A text file is sent as one user message, and a JSON or YAML file lists the messages. No schema is
sent. `{name}` or `{{name}}` is a column, by its name in the file or by its role. A missing value is
empty, and a list or an object is JSON. Other braces are text. A name that looks like a typo stops
the run before any call. In a pair, `{name_a}` and `{name_b}` are those of the output shown first
and second, so the verdict A or B names a slot and not an agent.
"""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from judgecal.data.outputs import Outputs
from judgecal.ingest.subjects import described_subject, subject_words
from judgecal.io.column_names import has_word, name_words, normalise_name
from judgecal.io.documents import check_document, load_yaml, read_text
from judgecal.io.table import Table
from judgecal.io.verdict_columns import is_annotation_column
from judgecal.messages import InputError, Message, Notice, file_name, listing, quoted
from judgecal.runner.prompts import (
    ChatMessages,
    PresentedOutput,
    Prompt,
    Question,
    build_prompt,
    column_names,
    merge_sides,
)

PromptSource = str | PathLike[str] | Sequence[Mapping[str, Any]]
NAME = r"\w[\w .\u0300-\u1fff\u200c\u200d-]*?"
"""The range adds the combining marks of scripts such as Devanagari, which `\\w` leaves out."""
PLACEHOLDER = re.compile(rf"\{{\{{ *(?P<double>{NAME}) *\}}\}}|\{{(?P<single>{NAME})\}}")
SIDE_SUFFIXES = {"_a": 0, "_b": 1, "_1": 0, "_2": 1}
FORMATTED_PLACEHOLDER = re.compile(r"\{+ *(?P<name>\w+) *(![rsa]|:[^\s\"'{}]+|\|[^{}]+)\}+")
COLUMN_WORDS = {
    "answer",
    "question",
    "input",
    "query",
    "context",
    "ideal",
    "ref",
    "reference",
    "criteria",
}
"""A placeholder with one of these words is meant to be filled, not to show a reply's format."""
SENTENCE = re.compile(r"[^.?!\n]+\??")
ASKS_FOR_GRADE = re.compile(r"\?|\d|\b(yes|true|rate|score)\b", re.IGNORECASE)
TEMPLATE_SYNTAX = re.compile(r"\{\{|\{%")


class PlaceholderSource(NamedTuple):
    """Where a placeholder's value is. `side` is `None` if it is not one side of a pair's."""

    column: str
    side: int | None = None


def read_prompt(source: PromptSource) -> tuple[str, ChatMessages]:
    """A prompt's name and its messages, from a file, from a text or from the messages."""
    if not isinstance(source, str | PathLike):
        return "prompt", _validated_messages(source, "the prompt")
    if isinstance(source, str) and PLACEHOLDER.search(source):
        return "prompt", [{"role": "user", "content": source}]
    path = Path(source)
    name = file_name(path)
    if path.suffix.lower() in (".yaml", ".yml"):
        return path.stem, _validated_messages(load_yaml(path), name)
    text = read_text(path)
    if path.suffix.lower() != ".json":
        return path.stem, [{"role": "user", "content": text}]
    try:
        return path.stem, _validated_messages(json.loads(text), name)
    except json.JSONDecodeError as error:
        raise InputError(
            "{path}, line {lineno}: {msg}. Fix the JSON.",
            path=path,
            lineno=error.lineno,
            msg=error.msg,
        ) from None


def _validated_messages(document: Any, name: str) -> ChatMessages:
    if isinstance(document, Mapping) and "messages" in document:
        if others := document.keys() - {"messages"}:
            raise InputError(
                "{name} has {others} beside its messages. Give the model with `judge`, and "
                "any other field with `settings`.",
                name=name,
                others=listing(map(quoted, sorted(others))),
            )
        document = document["messages"]
    messages: ChatMessages = list(document) if isinstance(document, tuple) else document
    check_document(messages, "prompt", name)
    return messages


def output_only_prompt(paired: bool) -> ChatMessages:
    """The prompt for a judge function that has no rubric or prompt: just the output."""
    return [{"role": "user", "content": "{first}\n\n{second}" if paired else "{output}"}]


def available_placeholders(table: Table, paired: bool) -> dict[str, PlaceholderSource]:
    """Every placeholder that the table can fill, by its normalised name."""
    names = {normalise_name(name): column for name, column in column_names(table).items()}
    cells = {}
    if paired:
        cells = {"first": PlaceholderSource("output", 0), "second": PlaceholderSource("output", 1)}
        for suffix, side in SIDE_SUFFIXES.items():
            cells |= {
                name + suffix: PlaceholderSource(column, side) for name, column in names.items()
            }
    return cells | {name: PlaceholderSource(column) for name, column in names.items()}


@dataclass(frozen=True, eq=False)
class UserPrompt(Question):
    """Messages that are sent as they were written. Nothing is added, trimmed or masked."""

    messages: ChatMessages
    cells: Mapping[str, PlaceholderSource]

    @property
    def identity(self) -> list[object]:
        return [self.messages]

    @property
    def unknown_subject(self) -> str:
        text = PLACEHOLDER.sub("", "\n".join(self._texts()))
        has_good_name = subject_words(self.name) and not described_subject(self.name)
        says_pass_and_fail = self.outcome.binary and {"pass", "fail"} <= set(name_words(text))
        if self.paired or self.outcome.categories or has_good_name or says_pass_and_fail:
            return ""
        requests = [each for each in SENTENCE.findall(text) if ASKS_FOR_GRADE.search(each)]
        scale = self.outcome.scale
        requests.sort(key=lambda sentence: not sentence.endswith("?"))
        return described_subject(" ".join(requests) or text, scale.high if scale else 1)

    def shows(self, column: str) -> bool:
        return any(cell.column == column for cell in self._used())

    def variable_text(self, prompt: Prompt) -> str:
        return json.dumps(prompt.messages, sort_keys=True)

    def prompt(self, shown: Sequence[PresentedOutput]) -> Prompt:
        return self.fill(shown, PresentedOutput.marked_text)

    def fill(
        self, shown: Sequence[PresentedOutput], cell_text: Callable[[PresentedOutput, str], str]
    ) -> Prompt:
        """The prompt, with `cell_text` of a cell in its texts. An image's URL gets the cell."""

        def value(read: Callable[[PresentedOutput, str], str], placeholder: re.Match[str]) -> str:
            cell = self._cell(placeholder)
            if cell is None:
                return placeholder[0]
            sides = shown if cell.side is None else [shown[cell.side]]
            texts = {read(side, cell.column) for side in sides}
            if len(texts) > 1:
                raise _sides_differ_error(placeholder, shown)
            return texts.pop()

        def fill_text(key: str, text: str) -> str:
            read = cell_text if key in ("content", "text") else PresentedOutput.exact_text
            return PLACEHOLDER.sub(partial(value, read), text)

        filled = map_texts(self.messages, fill_text)
        return build_prompt(filled, merge_sides([side.exact_texts() for side in shown]), {})

    def _cell(self, placeholder: re.Match[str]) -> PlaceholderSource | None:
        return self.cells.get(normalise_name(_placeholder_name(placeholder)))

    def _texts(self) -> list[str]:
        texts: list[str] = []
        map_texts(self.messages, lambda _, text: texts.append(text))
        return texts

    def _placeholders(self) -> list[re.Match[str]]:
        return [match for text in self._texts() for match in PLACEHOLDER.finditer(text)]

    def _used(self) -> set[PlaceholderSource]:
        return set(filter(None, map(self._cell, self._placeholders())))

    def check(self, outputs: Outputs) -> list[Notice]:
        table, used = outputs.items.table, self._used()
        unfilled = [
            p
            for p in self._placeholders()
            if not self._cell(p) and _placeholder_name(p).replace(".", "_").isidentifier()
        ]
        for placeholder in unfilled:
            close_match = get_close_matches(
                normalise_name(_placeholder_name(placeholder)), self.cells, 1, 0.8
            )
            names_a_column = has_word(_placeholder_name(placeholder), COLUMN_WORDS)
            if placeholder["double"] or close_match or names_a_column or not self.shows_output:
                hint = " In a pair, add _a for the one shown first, and _b." if self.paired else ""
                raise InputError(
                    "The prompt {name} has {placeholder}, and {table} has no such column. Its "
                    "columns are {column_list}. Write one of those, or a role such as {{prompt}} "
                    "or {{output}}.{hint}",
                    name=quoted(self.name),
                    placeholder=placeholder[0],
                    table=table.name,
                    column_list=table.column_list,
                    hint=hint,
                )
        self._refuse_other_templates()
        if (
            self.paired
            and not {PlaceholderSource("output", 0), PlaceholderSource("output", 1)} <= used
        ):
            raise InputError(
                "The prompt {name} does not show both outputs of a pair. Put in {{output_a}} "
                "and {{output_b}}.",
                name=quoted(self.name),
            )
        if not self.shows_output and used <= {PlaceholderSource("task")}:
            raise InputError(
                "The prompt {name} shows the judge nothing to grade. Put in {{output}}, or "
                "any of the columns {column_list}.",
                name=quoted(self.name),
                column_list=table.column_list,
            )
        problems = self._problems(unfilled, table)
        return [
            Notice(
                "prompt",
                Message("The prompt {name} {problem}.", name=quoted(self.name), problem=problem),
            )
            for problem in problems
        ]

    def _refuse_other_templates(self) -> None:
        formats = (
            match for text in self._texts() for match in FORMATTED_PLACEHOLDER.finditer(text)
        )
        unsupported = [match[0] for match in formats if normalise_name(match["name"]) in self.cells]
        filled = [placeholder for placeholder in self._placeholders() if self._cell(placeholder)]
        if filled and all(each.string[: each.start()].endswith("$") for each in filled):
            unsupported.append(f"${filled[0][0]}")
        if unsupported:
            raise InputError(
                "The prompt {name} has {unsupported}, which would not be filled as you mean "
                "it. Write just a column's name in braces, and format it in the table.",
                name=quoted(self.name),
                unsupported=unsupported[0],
            )

    def _problems(self, unfilled: list[re.Match[str]], table: Table) -> list[str]:
        problems = []
        if unfilled:
            names = listing(dict.fromkeys(placeholder[0] for placeholder in unfilled))
            problems.append(f"has {names}, which is not a column and is sent unchanged")
        if any(TEMPLATE_SYNTAX.search(PLACEHOLDER.sub("", text)) for text in self._texts()):
            problems.append("has {{ or {%, which is sent as it stands. Write a brace once")
        if not self.shows_output:
            problems.append("does not show the judge the output")
        labels = sorted({cell.column for cell in self._used() if is_annotation_column(cell.column)})
        if labels:
            names = listing(map(quoted, table.original_names_of(labels)))
            problems.append(f"shows the judge {names}. Do not audit it against what it has seen")
        return problems


def _placeholder_name(placeholder: re.Match[str]) -> str:
    return placeholder["double"] or placeholder["single"]


def map_texts(value: Any, change: Callable[[str, str], Any], key: str = "") -> Any:
    """A copy of JSON data, with `change` applied to each text and the key that it is under."""
    if isinstance(value, list):
        return [map_texts(entry, change, key) for entry in value]
    if isinstance(value, Mapping):
        return {name: map_texts(entry, change, name) for name, entry in value.items()}
    return change(key, value) if isinstance(value, str) else value


def _sides_differ_error(placeholder: re.Match[str], shown: Sequence[PresentedOutput]) -> InputError:
    items, name = shown[0].outputs.items, _placeholder_name(placeholder)
    rows = items.table.location(*(int(items.row[side.item]) for side in shown))
    return InputError(
        "{rows}: the two sides of a pair differ in {name}, so {placeholder} could be either. "
        "Make them equal, or write {{{column}_a}} and {{{column}_b}} in the prompt.",
        rows=rows,
        name=quoted(name),
        placeholder=placeholder[0],
        column=name,
    )
