"""A column of verdicts or labels as it was written, before it is given an outcome."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from judgecal.data.outcomes.scale import Scale
from judgecal.io.table import CodedColumn, Table
from judgecal.io.words import EMPTY, FAILS, PASSES, SKIP, parse_number, strip_markup
from judgecal.messages import InputError, count, quoted
from judgecal.stats.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class OutcomeSpec:
    """What the user, a table or a rubric says of the outcome, without a look at any value.

    Attributes:
        n_outputs: How many outputs each verdict is about: 2 for pairs.
        pass_fail: Whether 0 and 1 are said to mean fail and pass.
        partial_credit: Whether numbers were given to some words, so that a pass may stand for 1.
    """

    n_outputs: int = 1
    scale: Scale | None = None
    categories: tuple[str, ...] = ()
    pass_fail: bool = False
    partial_credit: bool = False


@dataclass(frozen=True, eq=False)
class GradeCells:
    """The cells of one role, `verdict` or `label`, with the user's meanings put in.

    Attributes:
        codes: Each row's position in `texts`.
    """

    table: Table
    role: str
    codes: Ints
    texts: list[str]
    spec: OutcomeSpec

    @classmethod
    def of(
        cls, table: Table, role: str, stated: OutcomeSpec, meanings: Mapping[str, str]
    ) -> "GradeCells":
        """Read a column. `meanings` is keyed by `meaning_key`. A missing column is empty."""
        coded = table.coded(role) if role in table else CodedColumn(np.empty(0, np.intp), [])
        texts = list(map(strip_markup, coded.names))
        if meanings:
            texts = [meanings.get(value_key(text), text) for text in texts]
        return cls(table, role, coded.codes, texts, stated)

    @cached_property
    def counts(self) -> Ints:
        """How many rows hold each text."""
        return np.bincount(self.codes, minlength=len(self.texts))

    @cached_property
    def text_numbers(self) -> Floats:
        """Each text as a number, or NaN."""
        return np.array([parse_number(text) for text in self.texts], float)

    @cached_property
    def numbers(self) -> Floats:
        """The numbers on all the rows that hold one, in no order."""
        known = ~np.isnan(self.text_numbers)
        return self.text_numbers[known].repeat(self.counts[known])

    @cached_property
    def words(self) -> Counter[str]:
        """How many rows hold each word, in lower case. An empty cell and a skip hold none."""
        words: Counter[str] = Counter()
        for code in np.flatnonzero(np.isnan(self.text_numbers) & (self.counts > 0)).tolist():
            words[self.texts[code].lower()] += int(self.counts[code])
        for word in (EMPTY - {"none"}) | {SKIP}:
            words.pop(word, None)
        return words

    @property
    def has_pass_fail_words(self) -> bool:
        """Whether some cell says pass or fail in a word."""
        return not self.words.keys().isdisjoint(PASSES | FAILS)

    @cached_property
    def is_score(self) -> Bools:
        """Which texts are a number other than 0 and 1."""
        graded: Bools = (
            ~np.isin(self.text_numbers, (0, 1)) & ~np.isnan(self.text_numbers) & (self.counts > 0)
        )
        return graded

    def matching(self, *words: str) -> Bools:
        """Which texts are one of these words."""
        return np.array([text.lower() in words for text in self.texts], bool)

    def example(self, texts: Bools) -> str:
        """The first row that holds one of these texts, with its cell as the user wrote it."""
        row = int(texts[self.codes].argmax())
        return f"{self.table.location(row)}: {quoted(self.table.coded(self.role)[row])}"

    def mixed_kinds_error(self, these: Bools, those: Bools) -> InputError:
        """The error for two sets of texts that cannot be of one outcome."""
        rows = count(int(self.counts[those].sum()), "row")
        return InputError(
            f"Kinds are mixed. {self.example(these)} is of one kind, and {self.example(those)} of "
            f"another ({rows}). Give each kind its own criterion, or say what a word or a code "
            "means with `value={'WORD': 'MEANING'}`."
        )


def value_key(text: str) -> str:
    """A word or a code as `value` looks it up: case does not count, and 1.0 is 1."""
    number = parse_number(text.strip())
    return text.strip().lower() if np.isnan(number) else repr(number)
