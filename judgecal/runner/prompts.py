"""The question that a judge is asked, and the prompt that it gets for one output or a pair.

`Question` has two implementations: a rubric (`rubrics.py`) and the user's own prompt
(`user_prompts.py`).
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from judgecal.data.masking import Masker
from judgecal.data.outcomes.base import Outcome
from judgecal.data.outputs import TEXT_COLUMNS, Outputs
from judgecal.io.attachments import Attachment, attachments_in, with_markers
from judgecal.io.table import Table, replace_surrogates
from judgecal.io.texts import as_json
from judgecal.io.write import unescape_formula
from judgecal.messages import Notice

SLOTS = ("a", "b")


@dataclass(frozen=True)
class PresentedOutput:
    """One output as it is presented to a judge.

    Attributes:
        mask: Hides the author's name in a text.
        perturb: A probe's perturbation of the output's text, if any.
    """

    outputs: Outputs
    item: int
    mask: Masker
    perturb: Callable[[str], str] | None = None

    @property
    def cluster(self) -> int:
        """The code of its cluster, which is its task unless the table has clusters."""
        return int(self.outputs.items.cluster[self.item])

    def masked_texts(self, needs: Iterable[str]) -> dict[str, str]:
        """The texts that a rubric shows, masked. They include the reference only if needed."""
        texts = {name: self.outputs.text(name, self.item) for name in ["prompt", "context", *needs]}
        texts = {name: text for name, text in texts.items() if text.strip()}
        texts["output"] = self.outputs.text("output", self.item)
        reference, prompt = texts.get("reference", ""), texts.get("prompt", "")
        texts = {
            name: self.mask(text, reference, "assistant" if name == "output" else "user", prompt)
            for name, text in texts.items()
        }
        if self.perturb:
            texts["output"] = self.perturb(texts["output"].rstrip())
        return texts

    def exact_texts(self) -> dict[str, str]:
        """The row's texts, unmasked."""
        table = self.outputs.items.table
        return {name: self.exact_text(name) for name in TEXT_COLUMNS if name in table}

    def exact_text(self, column: str) -> str:
        """A cell as a user's own script would fill it into a prompt."""
        return _cell_text(self.value(column))

    def marked_text(self, column: str) -> str:
        """Like `exact_text`, with a marker in place of each attachment."""
        return _cell_text(self._plain(column, with_markers(self.outputs.cell(column, self.item))))

    def attachments(self) -> dict[str, Attachment]:
        """The attachments in the row's cells, by marker."""
        cells = (self.outputs.cell(name, self.item) for name in self.outputs.items.table.columns)
        return {marker: each for cell in cells for marker, each in attachments_in(cell).items()}

    def value(self, column: str) -> Any:
        """A cell as a plain Python value, and `None` if it is missing."""
        return self._plain(column, self.outputs.cell(column, self.item))

    def _plain(self, column: str, cell: Any) -> Any:
        if isinstance(cell, np.generic | np.ndarray):
            cell = cell.tolist()
        if isinstance(cell, str):
            is_csv = self.outputs.items.table.name.lower().endswith(".csv")
            cell = unescape_formula(cell) if is_csv else cell
        elif pd.isna(cell) is True:
            cell = None
        return self.perturb(_cell_text(cell)) if self.perturb and column == "output" else cell


def _cell_text(value: Any) -> str:
    """A cell's text in a prompt. Lists and dictionaries become JSON."""
    if isinstance(value, list | tuple | dict) and value:
        return as_json(value)
    return "" if value is None else replace_surrogates(str(value))


def column_names(table: Table) -> dict[str, str]:
    """Columns by role and by their name in the file. The file's name wins a conflict."""
    names = {column: column for column in table.columns if column.isidentifier()}
    return names | {table.original_names.get(column, column): column for column in table.columns}


def prompt_row(shown: Sequence[PresentedOutput]) -> dict[str, Any]:
    """Every cell by name. A pair has `NAME_a` and `NAME_b`, and `NAME` where the two are equal."""
    names = column_names(shown[0].outputs.items.table)
    if len(shown) == 1:
        return {name: shown[0].value(column) for name, column in names.items()}
    row = {}
    for name, column in names.items():
        values = [side.value(column) for side in shown]
        if column != "output" and _cell_text(values[0]) == _cell_text(values[1]):
            row[name] = values[0]
        row |= {f"{name}_{slot}": value for slot, value in zip(SLOTS, values, strict=True)}
    return row


def merge_sides(sides: Sequence[dict[str, str]]) -> dict[str, str]:
    """The named texts of one output, or of a pair: shared texts first, then each side's own."""
    if len(sides) == 1:
        return sides[0]
    first, second = sides
    blocks = {
        name: text
        for name, text in first.items()
        if name != "output" and name in second and second[name].rstrip() == text.rstrip()
    }
    shared = set(blocks)
    for slot, texts in {"first": first, "second": second}.items():
        for name, text in texts.items():
            if name not in shared:
                blocks[slot if name == "output" else f"{slot}_{name}"] = text
    return blocks


ChatMessages = list[dict[str, Any]]
ContentPart = dict[str, Any]


class Prompt(str):
    """What a judge function receives: the whole prompt as text, with its parts as attributes.

    With no rubric and no prompt, the text is the output. `prompt["name"]` is `prompt.row["name"]`.

    Attributes:
        row: Every column of the output's row. A pair has `NAME_a` and `NAME_b`, in the order shown.
        texts: `prompt` and `output` (or `first` and `second`), and any others.
        messages: The chat messages that a model would get, with images as `image_url` parts.
        images: The URL of each of those images. An embedded one has a data URL.
        system: The text of the system messages: a rubric and its rules.
        user: The text of the other messages: a rubric's material, in delimited blocks.
        schema: The JSON Schema of a reply to a rubric. It is empty for your own prompt.
        unscored: Why it is not sent, if it has an attachment that cannot be shown.
    """

    row: Mapping[str, Any]
    texts: Mapping[str, str]
    messages: ChatMessages
    system: str
    user: str
    schema: Mapping[str, Any]
    unscored: str = ""

    @property
    def images(self) -> list[str]:
        """The URL of each `image_url` part of the messages."""
        urls = (part.get("image_url") for part in self.attached_parts)
        return [url["url"] for url in urls if isinstance(url, Mapping) and "url" in url]

    @property
    def attached_parts(self) -> list[ContentPart]:
        """The parts of the messages that are not text."""
        parts = (part for each in self.messages for part in content_parts(each["content"]))
        return [part for part in parts if "text" not in part]

    def __getitem__(self, key: Any) -> Any:
        return self.row[key] if isinstance(key, str) else super().__getitem__(key)


def build_prompt(
    messages: ChatMessages, texts: Mapping[str, str], schema: Mapping[str, Any]
) -> Prompt:
    """Build a prompt from chat messages."""
    prompt = Prompt(_messages_text(messages))
    prompt.system = _messages_text([message for message in messages if message["role"] == "system"])
    prompt.user = _messages_text([message for message in messages if message["role"] != "system"])
    prompt.messages, prompt.texts, prompt.schema = messages, texts, schema
    return prompt


def content_parts(content: str | list[ContentPart]) -> list[ContentPart]:
    """A message's content as a list of parts."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _messages_text(messages: ChatMessages) -> str:
    parts = (part for message in messages for part in content_parts(message["content"]))
    return "\n\n".join(part.get("text", "") for part in parts)


@dataclass(frozen=True, eq=False)
class Question(ABC):
    """A criterion's name, and the outcome that a judge must give for it."""

    name: str
    outcome: Outcome

    @property
    def paired(self) -> bool:
        """Whether the judge sees two outputs."""
        return self.outcome.n_outputs == 2

    @property
    def shows_output(self) -> bool:
        """Whether the prompt holds the output."""
        return self.shows("output")

    @abstractmethod
    def shows(self, column: str) -> bool:
        """Whether the prompt holds a column's text."""

    @property
    def unknown_subject(self) -> str:
        """What is asked, if a yes or a high score is not known to be good. Otherwise ''."""
        return ""

    @property
    def attachments(self) -> dict[str, Attachment]:
        """The attachments of its examples, by marker."""
        return {}

    def is_example(self, shown: Sequence[PresentedOutput]) -> bool | None:
        """Whether the judge was shown this label, or `None` if it was shown no examples."""
        return None

    @property
    @abstractmethod
    def identity(self) -> list[object]:
        """The part that is the same in every prompt, as JSON data for the fingerprint."""

    @abstractmethod
    def check(self, outputs: Outputs) -> list[Notice]:
        """Raise `InputError` unless the table has what the prompts need. Returns any warnings."""

    @abstractmethod
    def prompt(self, shown: Sequence[PresentedOutput]) -> Prompt:
        """The prompt for one output, or for two in this order."""

    @abstractmethod
    def variable_text(self, prompt: Prompt) -> str:
        """The part of a prompt that varies between outputs, for the key of its call."""
