"""A column of verdicts or labels as it was written, before it is given an outcome.

`classify_cell` is the one place where a cell's text becomes a word or a number. Both the choice of
columns and the choice of an outcome build on it.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from judgecal.data.outcomes.scale import Scale
from judgecal.io.table import CodedColumn, Table
from judgecal.io.words import EMPTY, FAILS, PASSES, SKIP, parse_number, strip_markup
from judgecal.messages import InputError, Message, count, quoted
from judgecal.stats.arrays import Bools, Floats, Ints


class ClassifiedCell(NamedTuple):
    """What a cell holds.

    Attributes:
        text: The cell without the markup around a grade, as in **Pass.** or 4/5.
        number: Its value as a number, or NaN.
    """

    text: str
    number: float


@lru_cache(maxsize=4096)
def classify_cell(cell: str) -> ClassifiedCell:
    """Read one cell of a column that may hold grades."""
    text = strip_markup(cell)
    return ClassifiedCell(text, parse_number(text))


@dataclass(frozen=True)
class OutcomeSpec:
    """What the user, a table or a rubric states about the outcome, apart from the values.

    Attributes:
        n_outputs: How many outputs each verdict is about: 2 for pairs.
        pass_fail: Whether 0 and 1 are stated to mean fail and pass.
        partial_credit: Whether some words were given fractions, so that a pass may stand for 1.
    """

    n_outputs: int = 1
    scale: Scale | None = None
    categories: tuple[str, ...] = ()
    pass_fail: bool = False
    partial_credit: bool = False


@dataclass(frozen=True, eq=False)
class GradeCells:
    """The cells of a table's `verdict` or `label` column, after the user's `value` mapping.

    Attributes:
        role: `verdict` or `label`.
        codes: Each row's position in `texts`.
        texts: The column's distinct cells. Masks over "texts" index this list.
        text_numbers: Each text as a number, or NaN.
    """

    table: Table
    role: str
    codes: Ints
    texts: list[str]
    text_numbers: Floats
    spec: OutcomeSpec

    @classmethod
    def of(
        cls, table: Table, role: str, spec: OutcomeSpec, meanings: Mapping[str, str]
    ) -> "GradeCells":
        """Read a column. `meanings` is keyed by `value_key`. A missing column has no cells."""
        coded = table.coded(role) if role in table else CodedColumn(np.empty(0, np.intp), [])
        cells = [classify_cell(name) for name in coded.names]
        if meanings:
            texts = [meanings.get(value_key(cell.text), cell.text) for cell in cells]
            cells = [ClassifiedCell(text, parse_number(text)) for text in texts]
        numbers = np.array([cell.number for cell in cells], float)
        return cls(table, role, coded.codes, [cell.text for cell in cells], numbers, spec)

    @cached_property
    def counts(self) -> Ints:
        """How many rows hold each text."""
        return np.bincount(self.codes, minlength=len(self.texts))

    @cached_property
    def numbers(self) -> Floats:
        """The number on each row that holds one, in no particular order."""
        is_number = ~np.isnan(self.text_numbers)
        return self.text_numbers[is_number].repeat(self.counts[is_number])

    @cached_property
    def words(self) -> Counter[str]:
        """How many rows hold each word, in lower case, other than empty cells and skips.

        The word `none` is counted, since it may be a category.
        """
        words: Counter[str] = Counter()
        for code in np.flatnonzero(np.isnan(self.text_numbers) & (self.counts > 0)).tolist():
            words[self.texts[code].lower()] += int(self.counts[code])
        for word in (EMPTY - {"none"}) | {SKIP}:
            words.pop(word, None)
        return words

    @property
    def is_empty(self) -> bool:
        """Whether no row holds a word or a number."""
        return not (self.words or len(self.numbers))

    @property
    def has_pass_fail_words(self) -> bool:
        """Whether some cell says pass or fail in a word."""
        return not self.words.keys().isdisjoint(PASSES | FAILS)

    @cached_property
    def is_score(self) -> Bools:
        """Which texts occur and are a number other than 0 and 1."""
        numbers = self.text_numbers
        is_score: Bools = ~np.isnan(numbers) & ~np.isin(numbers, (0, 1)) & (self.counts > 0)
        return is_score

    @property
    def has_scores(self) -> bool:
        """Whether some row holds a number other than 0 and 1."""
        return bool(self.is_score.any())

    def matching(self, *words: str) -> Bools:
        """Which texts are one of these lower-case words."""
        return np.array([text.lower() in words for text in self.texts], bool)

    def example(self, texts: Bools) -> Message:
        """The first row that holds one of these texts, with its cell as the user wrote it."""
        row = int(texts[self.codes].argmax())
        cell = self.table.coded(self.role)[row]
        return Message("{place}: {cell}", place=self.table.location(row), cell=quoted(cell))

    def mixed_kinds_error(self, first: Bools, second: Bools) -> InputError:
        """The error for two sets of texts that cannot belong to one outcome."""
        return InputError(
            "Kinds are mixed. {first} is of one kind, and {second} of another ({rows}). Give each "
            "kind its own criterion, or say what a word or a code means with "
            "`value={{'WORD': 'MEANING'}}`.",
            first=self.example(first),
            second=self.example(second),
            rows=count(self.table.count_in_file(second[self.codes]), "row"),
        )


def grade_names(table: Table, role: str, criterion: str | None) -> list[str]:
    """What the file calls the columns that hold a criterion's verdicts or labels."""
    names = [
        column.name
        for column in table.grade_columns
        if column.role == role and column.criterion in (None, criterion)
    ]
    return list(dict.fromkeys(names)) or table.original_names_of([role])


def value_key(text: str) -> str:
    """A word or a code as the `value` option looks it up: case is ignored, and 1.0 is 1."""
    number = parse_number(text.strip())
    return text.strip().lower() if np.isnan(number) else repr(number)


def category_key(word: str) -> str:
    """The key that all spellings of a category share.

    Synonyms of pass and fail are merged, except single letters: C may be a grade of its own.
    """
    key = value_key(word.rstrip(".") or word)
    if len(key) > 1 and key in PASSES | FAILS:
        return "pass" if key in PASSES else "fail"
    return key
