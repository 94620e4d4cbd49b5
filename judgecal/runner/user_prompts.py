"""The user's own prompt: their messages, with each placeholder filled once from the row."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from judgecal.data.outputs import Outputs
from judgecal.io.additions import is_annotation_column
from judgecal.io.column_names import name_words, normalise_name
from judgecal.io.documents import check_document, load_yaml, read_text
from judgecal.io.table import Table
from judgecal.messages import InputError, Notice, listing, quoted
from judgecal.runner.prompts import (
    Messages,
    Prompt,
    Question,
    Shown,
    column_names,
    prompt_of,
    together,
)

PromptSource = str | PathLike[str] | Sequence[Mapping[str, Any]]
PLACEHOLDER = re.compile(r"\{\{ *(?P<double>\w[\w .-]*?) *\}\}|\{(?P<single>\w[\w .-]*)\}")
NAME = re.compile(r"[^\W\d][\w.]*")
SLOT_ENDINGS = {"_a": 0, "_b": 1, "_1": 0, "_2": 1}
WITH_A_FORMAT = re.compile(r"\{+ *(?P<name>\w+) *(![rsa]|:[^\s\"'{}]+|\|[^{}]+)\}+")
MATERIAL = {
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
"""A placeholder with such a word is meant to be filled, and is no part of a reply's form."""
NOT_EXPANDED = re.compile(r"\{\{|\{%")


class Cell(NamedTuple):
    """Where a placeholder's value is. `side` is `None` if it is not one side of a pair's."""

    column: str
    side: int | None = None


def read_prompt(source: PromptSource) -> tuple[str, Messages]:
    """A prompt's name and its messages, from a file, from a text or from the messages."""
    if not isinstance(source, str | PathLike):
        return "prompt", _checked(source, "the prompt")
    if isinstance(source, str) and PLACEHOLDER.search(source):
        return "prompt", [{"role": "user", "content": source}]
    path = Path(source)
    if path.suffix.lower() in (".yaml", ".yml"):
        return path.stem, _checked(load_yaml(path), str(path))
    text = read_text(path)
    if path.suffix.lower() != ".json":
        return path.stem, [{"role": "user", "content": text}]
    try:
        return path.stem, _checked(json.loads(text), str(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}. Mend the JSON.") from None


def _checked(document: Any, name: str) -> Messages:
    if isinstance(document, Mapping) and "messages" in document:
        if others := document.keys() - {"messages"}:
            raise InputError(
                f"{name} has {listing(map(quoted, sorted(others)))} beside its messages. Give the "
                "model with `judge`, and any other field with `settings`."
            )
        document = document["messages"]
    messages: Messages = list(document) if isinstance(document, tuple) else document
    check_document(messages, "prompt", name)
    return messages


def output_alone(paired: bool) -> Messages:
    """The prompt of a function that is given none."""
    return [{"role": "user", "content": "{first}\n\n{second}" if paired else "{output}"}]


def cells_on_offer(table: Table, paired: bool) -> dict[str, Cell]:
    """Every placeholder that can be filled, by its plain name."""
    names = {normalise_name(name): column for name, column in column_names(table).items()}
    cells = {}
    if paired:
        cells = {"first": Cell("output", 0), "second": Cell("output", 1)}
        for ending, side in SLOT_ENDINGS.items():
            cells |= {name + ending: Cell(column, side) for name, column in names.items()}
    return cells | {name: Cell(column) for name, column in names.items()}


@dataclass(frozen=True, eq=False)
class OwnPrompt(Question):
    """Messages that are sent as they were written. Nothing is added, trimmed or masked."""

    messages: Messages
    cells: Mapping[str, Cell]

    @property
    def identity(self) -> list[object]:
        return [self.messages]

    @property
    def shows_output(self) -> bool:
        return any(cell.column == "output" for cell in self._used())

    def material(self, prompt: Prompt) -> str:
        return json.dumps(prompt.messages, sort_keys=True)

    def prompt(self, shown: Sequence[Shown]) -> Prompt:
        def value(placeholder: re.Match[str]) -> str:
            cell = self._cell(placeholder)
            if cell is None:
                return placeholder[0]
            sides = shown if cell.side is None else [shown[cell.side]]
            texts = {side.exact_text(cell.column) for side in sides}
            if len(texts) > 1:
                raise _differs(placeholder, shown)
            return texts.pop()

        filled = _with_texts(self.messages, lambda text: PLACEHOLDER.sub(value, text))
        return prompt_of(filled, together([side.exact_texts() for side in shown]), {})

    def _cell(self, placeholder: re.Match[str]) -> Cell | None:
        return self.cells.get(normalise_name(_name(placeholder)))

    def _texts(self) -> list[str]:
        texts: list[str] = []
        _with_texts(self.messages, texts.append)
        return texts

    def _placeholders(self) -> list[re.Match[str]]:
        return [match for text in self._texts() for match in PLACEHOLDER.finditer(text)]

    def _used(self) -> set[Cell]:
        return set(filter(None, map(self._cell, self._placeholders())))

    def check(self, outputs: Outputs) -> list[Notice]:
        table, used = outputs.items.table, self._used()
        unfilled = [
            p for p in self._placeholders() if not self._cell(p) and NAME.fullmatch(_name(p))
        ]
        for placeholder in unfilled:
            near = get_close_matches(normalise_name(_name(placeholder)), self.cells, 1, 0.8)
            is_material = MATERIAL.intersection(name_words(_name(placeholder)))
            if placeholder["double"] or near or is_material or not self.shows_output:
                sides = " In a pair, add _a for the one shown first, and _b." if self.paired else ""
                raise InputError(
                    f"The prompt {quoted(self.name)} has {placeholder[0]}, and {table.name} has no "
                    f"such column. Its columns are {table.column_list}. Rename one of the two."
                    + sides
                )
        self._refuse_other_templates()
        if self.paired and not {Cell("output", 0), Cell("output", 1)} <= used:
            raise InputError(
                f"The prompt {quoted(self.name)} does not show both outputs of a pair. Put in "
                "{output_a} and {output_b}."
            )
        if not self.shows_output and used <= {Cell("task")}:
            raise InputError(
                f"The prompt {quoted(self.name)} shows the judge nothing to grade. Put in "
                f"{{output}}, or any of the columns {table.column_list}."
            )
        doubts = self._doubts(unfilled, table)
        return [Notice("prompt", f"The prompt {quoted(self.name)} {doubt}.") for doubt in doubts]

    def _refuse_other_templates(self) -> None:
        formats = (match for text in self._texts() for match in WITH_A_FORMAT.finditer(text))
        foreign = [match[0] for match in formats if normalise_name(match["name"]) in self.cells]
        filled = [placeholder for placeholder in self._placeholders() if self._cell(placeholder)]
        if filled and all(each.string[: each.start()].endswith("$") for each in filled):
            foreign.append(f"${filled[0][0]}")
        if foreign:
            raise InputError(
                f"The prompt {quoted(self.name)} has {foreign[0]}, which would not be filled as "
                "you mean it. Write just a column's name in braces, and format it in the table."
            )

    def _doubts(self, unfilled: list[re.Match[str]], table: Table) -> list[str]:
        doubts = []
        if unfilled:
            names = listing(dict.fromkeys(placeholder[0] for placeholder in unfilled))
            doubts.append(f"has {names}, which is no column and is sent as it stands")
        if any(NOT_EXPANDED.search(PLACEHOLDER.sub("", text)) for text in self._texts()):
            doubts.append("has {{ or {%, which is sent as it stands. Write a brace once")
        if not self.shows_output:
            doubts.append("does not show the judge the output")
        if labels := sorted(
            {cell.column for cell in self._used() if is_annotation_column(cell.column)}
        ):
            names = listing(map(quoted, table.original_names_of(labels)))
            doubts.append(f"shows the judge {names}. Do not audit it against what it has seen")
        return doubts


def _name(placeholder: re.Match[str]) -> str:
    return placeholder["double"] or placeholder["single"]


def _with_texts(value: Any, change: Callable[[str], Any]) -> Any:
    """A copy of some messages, with each of their texts changed."""
    if isinstance(value, list):
        return [_with_texts(entry, change) for entry in value]
    if isinstance(value, dict):
        return {key: _with_texts(entry, change) for key, entry in value.items()}
    return change(value) if isinstance(value, str) else value


def _differs(placeholder: re.Match[str], shown: Sequence[Shown]) -> InputError:
    items, name = shown[0].outputs.items, _name(placeholder)
    rows = items.table.location(*(int(items.row[side.item]) for side in shown))
    return InputError(
        f"{rows}: the two sides of a pair differ in {quoted(name)}, so {placeholder[0]} could be "
        f"either. Make them equal, or write {{{name}_a}} and {{{name}_b}} in the prompt."
    )
