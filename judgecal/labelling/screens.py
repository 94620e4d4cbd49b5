"""A sheet's rows as screens for the labelling page.

A screen shows one output, or one pair, and asks a question for each criterion and drawn part. A
question covers several rows of the sheet if more than one annotator should answer it.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from judgecal.data.outcomes import outcome_from_stated
from judgecal.data.outcomes.base import Outcome
from judgecal.data.outcomes.cells import OutcomeSpec
from judgecal.data.outcomes.kinds import MetOrNot, YesOrNo
from judgecal.data.outcomes.scale import Scale
from judgecal.io.attachment_files import FOLDER_NAME, sheet_images
from judgecal.io.sheet_labels import HINT_COLUMN, PAIR_SIDES, categories_by_criterion
from judgecal.io.sheets import SheetKey, decode_keys, is_sheet
from judgecal.io.table import UNTRIMMED_COLUMNS, Table
from judgecal.io.words import AMBIGUOUS_COMMA, SKIP, is_non_grade
from judgecal.messages import InputError, listing, quoted
from judgecal.report.texts import diff_html, images_html, preview, text_html

OUTPUT_COLUMNS = ("output", "first", "second")
IMAGE_REMEDY = (
    f"Open it from its address, or from the folder {FOLDER_NAME} beside the sheet. If you cannot, "
    "skip this output."
)


@dataclass(frozen=True)
class LabelFormat:
    """The labels that one criterion takes, and how they are entered and displayed."""

    criterion: str | None
    outcome: Outcome
    meaning: str = ""

    @property
    def needs_enter(self) -> bool:
        """Whether a label is typed and ended with Enter, rather than given with a single key.

        Single keys need a key for every label, and no digit that could be taken for the start of
        another label, as 1 could for 10.
        """
        return bool(self.outcome.scale) or any(
            key in ("", "0") or (label[0].isdigit() and label != key)
            for label, key in self.outcome.hotkeys.items()
        )

    def describe(self) -> dict[str, Any]:
        """What the page needs to draw the buttons and the text field."""
        hotkeys = self.outcome.hotkeys.items()
        return {
            "criterion": self.criterion or "",
            "meaning": self.meaning,
            "choices": [[label, "" if self.needs_enter else key] for label, key in hotkeys],
            "typed": self.needs_enter,
            "hint": str(self.outcome.scale or "A name, or its start"),
        }

    def parse_label(self, entered: str) -> str:
        """The label to save for what was entered. An empty one retracts an earlier label."""
        text, scale = entered.lower(), self.outcome.scale
        if text in ("", SKIP):
            return text
        if scale and scale.high >= 1000 and AMBIGUOUS_COMMA.fullmatch(text):
            raise InputError(
                "Not saved: {entered} can be read two ways. Use no comma.", entered=quoted(entered)
            )
        if label := self.outcome.canonical_verdict(text) or self._complete_category(text):
            return label
        choices = listing(map(quoted, self.outcome.hotkeys), 12)
        raise InputError(
            "Not saved: {entered} is not a label here. Give {allowed}.",
            entered=quoted(entered),
            allowed=self.outcome.allowed_text if scale else "one of " + choices,
        )

    def display_label(self, label: str) -> str:
        """A label as the page's buttons spell it, however it was typed into the sheet."""
        canonical = self.outcome.canonical_verdict(self._normalise(label))
        return canonical or (SKIP if is_non_grade(label.lower()) else label)

    def labels_disagree(self, labels: Sequence[str]) -> bool:
        """Whether any two labels disagree, by the rule that an audit uses. Skips are ignored."""
        parsed = (self.outcome.parse(self._normalise(label)) for label in labels)
        values = np.array([value for value in parsed if not math.isnan(value)])
        return len(values) > 1 and not all(
            self.outcome.agree(values, np.full_like(values, value)).all() for value in values
        )

    def _complete_category(self, prefix: str) -> str:
        """The only category that starts with a prefix, or ''. Digits are never completed."""
        matches = [name for name in self.outcome.categories if name.lower().startswith(prefix)]
        return matches[0] if len(matches) == 1 and not prefix[0].isdigit() else ""

    def _normalise(self, label: str) -> str:
        text = label.lower()
        return PAIR_SIDES.get(text, text) if self.outcome.n_outputs == 2 else text


@dataclass(frozen=True, eq=False)
class ScreenQuestion:
    """One criterion of one output, or of one of its parts.

    Attributes:
        rows: The sheet's rows for it, one for each annotator, by the text of their keys.
        reused_rows: Those that `sample` filled in with an earlier label.
    """

    format: LabelFormat
    part: str = ""
    rows: dict[str, SheetKey] = field(default_factory=dict)
    reused_rows: set[str] = field(default_factory=set)

    @cached_property
    def annotator_rows(self) -> list[str]:
        """Its rows, except any that carries the final label of an earlier review."""
        return [text for text, key in self.rows.items() if not key.final]


@dataclass(frozen=True, eq=False)
class Screen:
    """One output or pair, with its texts by column name and its questions."""

    task: str
    texts: dict[str, str]
    questions: list[ScreenQuestion]

    @cached_property
    def look(self) -> int:
        """The first look that one of its rows belongs to."""
        return min(key.look for question in self.questions for key in question.rows.values())

    @cached_property
    def title(self) -> str:
        """The start of the prompt and of each output, for the list of screens."""
        names = [name for name in ("prompt", *OUTPUT_COLUMNS) if name in self.texts]
        return " · ".join(preview(self.texts[name]) for name in names)

    def sections(self, sheet: Path) -> list[dict[str, Any]]:
        """Each text as HTML (rendered, plain, and with a pair's differences), and its images."""
        marked = {}
        if "first" in self.texts and "second" in self.texts:
            marked["first"], marked["second"] = diff_html(self.texts["first"], self.texts["second"])
        return [
            {
                "name": name,
                "rendered": text_html(text),
                "plain": text_html(text, plain=True),
                "marked": marked.get(name),
                "images": images_html(text, sheet_images(text, sheet), IMAGE_REMEDY),
            }
            for name, text in self.texts.items()
        ]


def build_screens(sheet: Table) -> list[Screen]:
    """A sheet's screens, in the order of their first rows."""
    if not is_sheet(sheet) or not any(name in sheet for name in OUTPUT_COLUMNS):
        raise InputError(
            "{sheet} is not a sheet with texts. Use sample to write one, and give it `outputs`.",
            sheet=sheet.name,
        )
    keys, all_rows = decode_keys(sheet), np.arange(len(sheet))
    key_texts = [text.lower() for text in sheet.texts("key", all_rows)]
    columns = {name: sheet.texts(name, all_rows) for name in UNTRIMMED_COLUMNS if name in sheet}
    reused = sheet.texts("reused", all_rows)
    formats = _formats_by_criterion(keys, sheet.texts(HINT_COLUMN, all_rows))

    screens = []
    for rows in _rows_by_output(keys):
        questions = {
            (part, criterion): ScreenQuestion(formats[criterion], part)
            for part in dict.fromkeys(keys[row].part for row in rows)
            for criterion in formats
        }
        for row in sorted(rows, key=lambda row: keys[row].copy):
            question = questions[keys[row].part, keys[row].criterion]
            question.rows[key_texts[row]] = keys[row]
            if reused[row] or keys[row].final:
                question.reused_rows.add(key_texts[row])
        first = rows[0]
        texts = {
            name: cells[first]
            for name, cells in columns.items()
            if cells[first] or name in OUTPUT_COLUMNS
        }
        asked = [question for question in questions.values() if question.rows]
        screens.append(Screen(keys[first].task, texts, asked))
    return screens


def _rows_by_output(keys: list[SheetKey]) -> list[list[int]]:
    rows = defaultdict(list)
    for row, key in enumerate(keys):
        members = tuple(map(tuple, key.members))
        rows[key.task, key.period, members, key.text_hash].append(row)
    return list(rows.values())


def _formats_by_criterion(
    keys: list[SheetKey], hints: Sequence[str]
) -> dict[str | None, LabelFormat]:
    formats = {}
    for criterion, categories in categories_by_criterion(keys).items():
        key = next(key for key in keys if key.criterion == criterion)
        scale = Scale(key.scale[0], key.scale[1]) if key.scale else None
        _run, *agents = key.members[0]
        outcome = outcome_from_stated(OutcomeSpec(len(agents), scale, categories))
        hint = hints[keys.index(key)]
        if outcome.binary and key.part:
            outcome = MetOrNot()
        elif outcome.binary and hint.startswith("yes"):
            outcome = YesOrNo()
        formats[criterion] = LabelFormat(criterion, outcome, hint)
    return formats
