"""A sheet's rows as screens: one for each output or pair, with all its criteria and copies."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from judgecal.io.sheets import SheetKey, is_sheet, decode_keys
from judgecal.io.table import UNTRIMMED_COLUMNS, Table
from judgecal.labelling.questions import LabelQuestion, questions_by_criterion
from judgecal.messages import InputError
from judgecal.report.texts import preview, diff_html, text_html

OUTPUT_COLUMNS = ("output", "first", "second")


@dataclass(frozen=True, eq=False)
class ScreenQuestion:
    """One question about one output. `rows` has a key for each person who should answer it."""

    question: LabelQuestion
    rows: dict[str, SheetKey] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Screen:
    """What is on the page at one time."""

    task: str
    texts: dict[str, str]
    asks: list[ScreenQuestion]

    @cached_property
    def title(self) -> str:
        """A few words to find it by."""
        return " · ".join(
            preview(self.texts[name]) for name in ("prompt", *OUTPUT_COLUMNS) if name in self.texts
        )

    def sections(self) -> list[dict[str, Any]]:
        """Each text as HTML: rendered, plain, and for a pair with the differences marked."""
        marked = {}
        if "first" in self.texts and "second" in self.texts:
            both = diff_html(self.texts["first"], self.texts["second"])
            marked = dict(zip(("first", "second"), both, strict=True))
        return [
            {
                "name": name,
                "rendered": text_html(text),
                "plain": text_html(text, plain=True),
                "marked": marked.get(name),
            }
            for name, text in self.texts.items()
        ]


def build_screens(sheet: Table) -> list[Screen]:
    """The screens, in the order of their first rows."""
    if not is_sheet(sheet) or not any(name in sheet for name in OUTPUT_COLUMNS):
        raise InputError(
            f"{sheet.name} is not a sheet with texts. Write one with: judgecal sample VERDICTS "
            "--outputs OUTPUTS --budget 200 -o sheet.csv"
        )
    keys, every = decode_keys(sheet), np.arange(len(sheet))
    names = [name.lower() for name in sheet.texts("key", every)]
    columns = {name: sheet.texts(name, every) for name in UNTRIMMED_COLUMNS if name in sheet}
    questions = questions_by_criterion(keys)
    outputs: dict[str, list[int]] = {}
    for row, key in enumerate(keys):
        output = key.task, key.period, key.members, key.text_hash
        outputs.setdefault(repr(output), []).append(row)
    screens = []
    for rows in outputs.values():
        asks = {criterion: ScreenQuestion(question) for criterion, question in questions.items()}
        for row in sorted(rows, key=lambda row: keys[row].copy):
            asks[keys[row].criterion].rows[names[row]] = keys[row]
        texts = {
            name: cells[rows[0]]
            for name, cells in columns.items()
            if cells[rows[0]] or name in OUTPUT_COLUMNS
        }
        screens.append(Screen(keys[rows[0]].task, texts, [a for a in asks.values() if a.rows]))
    return screens
