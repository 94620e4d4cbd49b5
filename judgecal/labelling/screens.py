"""What a person is asked about an output, and how what they enter becomes a label."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from judgecal.data.outcomes import outcome_from_stated
from judgecal.data.outcomes.base import Outcome
from judgecal.data.outcomes.cells import OutcomeSpec
from judgecal.data.outcomes.scale import Scale
from judgecal.io.sheet_labels import PAIR_SIDES, categories_by_criterion
from judgecal.io.sheets import SheetKey, decode_keys, is_sheet
from judgecal.io.table import UNTRIMMED_COLUMNS, Table
from judgecal.io.words import SKIP, is_non_grade
from judgecal.messages import InputError, listing, quoted
from judgecal.report.texts import diff_html, preview, text_html
from judgecal.runner.rubrics import Rubric

# merged from labelling.questions: What a person is asked about an output, and how what they enter becomes a label.

THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class LabelQuestion:
    """One criterion of a sheet."""

    criterion: str | None
    outcome: Outcome

    @property
    def is_typed(self) -> bool:
        """Whether a label ends with Enter. One key would otherwise take the 1 of a 10."""
        keys = self.outcome.hotkeys.items()
        misleads = any(not key or (name[0].isdigit() and name != key) for name, key in keys)
        return bool(self.outcome.scale) or misleads or any(key == "0" for _, key in keys)

    def describe(self) -> dict[str, Any]:
        """What the page needs to draw its buttons."""
        keys = self.outcome.hotkeys.items()
        return {
            "criterion": self.criterion or "",
            "choices": [[name, "" if self.is_typed else key] for name, key in keys],
            "typed": self.is_typed,
            "hint": str(self.outcome.scale or "A name, or its start"),
        }

    def parse_label(self, entered: str) -> str:
        """The label as it is saved. An empty one takes a label back."""
        text, scale = entered.lower(), self.outcome.scale
        if text in ("", SKIP):
            return text
        if scale and scale.high >= 1000 and THOUSANDS.fullmatch(text):
            raise InputError(f"Not saved: {quoted(entered)} can be read two ways. Use no comma.")
        if label := self.outcome.canonical_verdict(text) or self._completed(text):
            return label
        names = listing(map(quoted, self.outcome.hotkeys), 12)
        allowed = self.outcome.allowed_text if scale else f"one of {names}"
        raise InputError(f"Not saved: {quoted(entered)} is not a label here. Give {allowed}.")

    def _completed(self, start: str) -> str:
        names = [name for name in self.outcome.categories if name.lower().startswith(start)]
        return names[0] if len(names) == 1 and not start[0].isdigit() else ""

    def display_label(self, label: str) -> str:
        """A label as the page's buttons spell it, however it was typed into a sheet."""
        verdict = self.outcome.canonical_verdict(self._as_read(label))
        return verdict or (SKIP if is_non_grade(label.lower()) else label)

    def labels_disagree(self, labels: Sequence[str]) -> bool:
        """Whether any two labels disagree, as an audit counts that. A skip takes no side."""
        parsed = (self.outcome.parse(self._as_read(label)) for label in labels)
        values = np.array([value for value in parsed if not math.isnan(value)])
        return len(values) > 1 and not all(
            self.outcome.agree(values, np.full_like(values, value)).all() for value in values
        )

    def _as_read(self, label: str) -> str:
        text = label.lower()
        return PAIR_SIDES.get(text, text) if self.outcome.n_outputs == 2 else text


def questions_by_criterion(keys: list[SheetKey]) -> dict[str | None, LabelQuestion]:
    """What a sheet asks, by criterion."""
    questions = {}
    for criterion, categories in categories_by_criterion(keys).items():
        key = next(key for key in keys if key.criterion == criterion)
        scale = Scale(key.scale[0], key.scale[1]) if key.scale else None
        stated = OutcomeSpec(len(key.members[0]) - 1, scale, categories)
        questions[criterion] = LabelQuestion(criterion, outcome_from_stated(stated))
    return questions


def rubric_instructions(rubric: Rubric, questions: Sequence[LabelQuestion]) -> str:
    """A rubric's words for the criterion of its name, or else for the first that it suits."""
    named = [each for each in questions if each.criterion == rubric.name]
    suited = [each for each in questions if getattr(rubric, each.outcome.rubric_key)]
    return rubric.instructions((named or suited or questions)[0].outcome)


# merged from labelling.screens: A sheet's rows as screens: one for each output or pair, with all its criteria and copies.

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
