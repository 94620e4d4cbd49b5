"""What a column's name and its cells show."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from judgecal.ingest.roles import check_unique_names
from judgecal.io import column_names as hints
from judgecal.io import words
from judgecal.io.families import family_of
from judgecal.io.table import Table
from judgecal.io.words import LIKELY_PASS_FAIL
from judgecal.messages import AmbiguousError, listing, quoted

# merged from io.readings.columns: What a column's name and its cells show.

MOSTLY = 0.7
MOST_STEPS = 11
USUAL_TOPS = (1, 5, 10)
SIDE_WORDS = hints.PEOPLE | hints.JUDGES | hints.CONSENSUS
GENERIC_WORDS = SIDE_WORDS | hints.GRADES | hints.FILLERS
SIDES = {"a", "b", "tie"}
SAME_GRADE = (
    dict.fromkeys(words.PASSES, "1")
    | dict.fromkeys(words.FAILS, "0")
    | {"agree": "1", "disagree": "0"}
    | dict.fromkeys(words.FIRST_WINS, "a")
    | dict.fromkeys(words.SECOND_WINS, "b")
)


@dataclass(frozen=True, eq=False)
class ColumnProfile:
    """One column, under its `key` in the table. Its cells are looked at only when needed."""

    table: Table
    key: str

    @property
    def name(self) -> str:
        """As the user spelled it."""
        return self.table.original_names.get(self.key, self.key)

    @cached_property
    def words(self) -> tuple[str, ...]:
        """The words of its name."""
        return hints.name_words(self.name)

    def has_word(self, some: frozenset[str]) -> bool:
        """Whether its name has one of these words."""
        return not some.isdisjoint(self.words)

    @cached_property
    def _names_a_machine(self) -> bool:
        return self.has_word(hints.JUDGES) or bool(family_of(self.name))

    @property
    def named_for_people(self) -> bool:
        """Whether its name points to people. A model too may be called a rater or a reviewer."""
        if self._names_a_machine:
            return self.has_word(
                hints.PEOPLE - hints.ANNOTATORS - hints.POSSESSIVES - {"annotation"}
            )
        return self.has_word(hints.PEOPLE)

    @property
    def named_for_judge(self) -> bool:
        """Whether its name points to a judge."""
        return self._names_a_machine and not self.named_for_people

    @cached_property
    def specific_words(self) -> tuple[str, ...]:
        """What its name says apart from which side graded, and that it is a grade."""
        own = self.words
        if len(own) > 1 and own[-1] in hints.REPLIES and own[-2] in hints.GRADES:
            own = own[:-1]
        return tuple(word for word in own if word not in GENERIC_WORDS)

    @cached_property
    def topic(self) -> frozenset[str]:
        """The same without numbers and single letters: a criterion, say."""
        return frozenset(
            word for word in self.specific_words if len(word) > 1 and not word.isdigit()
        )

    @property
    def has_generic_name(self) -> bool:
        """Whether its name says that it holds grades, and not what of."""
        return self.has_word(hints.GRADES) and not self.topic

    @property
    def is_judge_variant(self) -> bool:
        """Whether all else in its name is a model or a version, and so no criterion."""
        return self.topic <= hints.VERSIONS or bool(family_of(self.name))

    @property
    def is_metadata(self) -> bool:
        """Whether its name is that of an id, a remark or some other fact."""
        last = self.words[-1] if self.words else "id"
        if last == "length":  # A count of characters, or a criterion.
            return self.kind != "words" and len(self.counts) > MOST_STEPS
        return last in hints.NON_GRADES or (last == "model" and len(self.words) > 1)

    @cached_property
    def grades(self) -> list[str]:
        """Each distinct cell with spellings made alike, or '' where it gives no grade."""
        return [_grade(text) for text in self.table.coded(self.key).names]

    @cached_property
    def counts(self) -> Counter[str]:
        """How many rows hold each grade."""
        counts: Counter[str] = Counter()
        rows = np.bincount(self.table.coded(self.key).codes, minlength=len(self.grades))
        for grade, n in zip(self.grades, rows.tolist(), strict=True):
            counts[grade] += n
        del counts[""]
        return +counts

    def row_grades(self) -> list[str]:
        """Its grades, row by row."""
        return [self.grades[code] for code in self.table.coded(self.key).codes.tolist()]

    def _share(self, grades: set[str]) -> float:
        return sum(self.counts[grade] for grade in grades) / max(self.counts.total(), 1)

    @cached_property
    def kind(self) -> str:
        """`binary`, `number` or `words`; `empty`; or '' for prose. A few strays do not count."""
        if not self.counts:
            return "empty"
        numbers = {grade for grade in self.counts if not np.isnan(words.parse_number(grade))}
        if self._share(numbers) >= MOSTLY:
            return "binary" if numbers <= {"0", "1"} else "number"
        short = all(len(grade) <= words.MAX_CATEGORY_LENGTH for grade in self.counts)
        recur = len(self.counts) < self.counts.total() or len(self.counts) < 4
        return "words" if short and recur and len(self.counts) <= words.MAX_CATEGORIES else ""

    @cached_property
    def spellings(self) -> set[str]:
        """Its distinct cells, in lower case."""
        return {name.lower() for name in self.table.coded(self.key).names}

    @property
    def has_grade_words(self) -> bool:
        """Whether its cells are words such as pass, which no count or flag would be."""
        return self.kind == "words" or not self.spellings.isdisjoint({"pass", "fail"})

    @property
    def rates_the_judge(self) -> bool:
        """Whether it says if the judge was right, and not if the output was good."""
        if not (self.named_for_people or self.has_word(hints.AGREES)):
            return False
        on_both_sides = self.named_for_people and self.has_word(frozenset({"judge", "llm"}))
        is_right = self.has_word(frozenset({"correct", "right"})) and on_both_sides
        agrees = self.has_word(hints.AGREES) and self.topic <= hints.AGREES
        return self.kind == "binary" and (is_right or agrees or "disagree" in self.spellings)

    @property
    def is_review_mark(self) -> bool:
        """Whether it may hold labels, or only a note on the judge's: `verified`, or `override`."""
        is_a_tick = (
            self.has_word(hints.REVIEWS) and self.kind == "binary" and not self.has_grade_words
        )
        is_sparse = self.has_word(hints.OVERRIDES) and self.counts.total() < len(self.table)
        return is_a_tick or is_sparse

    @property
    def true_is_bad(self) -> bool:
        """Whether it holds yes and no under the name of a fault."""
        is_a_fault = self.has_word(hints.FAULTS) and not self.has_word(
            frozenset({"pass", "no", "free"})
        )
        return is_a_fault and self.kind == "binary" and not self.has_grade_words

    @cached_property
    def _top(self) -> int:
        """Which of the usual scales its numbers reach."""
        highest = np.nanmax([words.parse_number(grade) for grade in self.counts])
        return int(np.searchsorted(USUAL_TOPS, highest))

    def has_same_values(self, other: "ColumnProfile") -> bool:
        """Whether the two draw on the same values."""
        if self.kind == other.kind == "number":
            return self._top == other._top
        if "number" in (self.kind, other.kind) and "words" not in (self.kind, other.kind):
            return False
        shared = self.counts.keys() & other.counts.keys()
        used = self.counts.keys() | other.counts.keys()
        if self.kind == other.kind == "binary" or (self.counts and other.counts and used <= SIDES):
            return True
        shares = self._share(shared), other._share(shared)
        return min(shares) >= 1 - MOSTLY or (max(shares) == 1 and self.kind == other.kind)

    def mostly_equals(self, other: "ColumnProfile") -> bool:
        """Whether it gives the same score on most rows, of three or more, as no mere fact would."""
        if min(len(self.counts), len(other.counts)) < 3:
            return False
        rows = zip(self.row_grades(), other.row_grades(), strict=True)
        same = [ours == theirs for ours, theirs in rows if ours and theirs]
        return 2 * sum(same) > len(same)

    def is_equality_flag(self, others: list["ColumnProfile"]) -> bool:
        """Whether it just says, on every row, if two of the other columns are equal."""
        if not self.has_word(hints.AGREES | hints.CHECKS) or self.kind != "binary":
            return False
        has_a_twin = any(c.words[-1:] == self.words[-1:] for c in others if c is not self)
        if has_a_twin and (
            self.named_for_people or self.named_for_judge or not self.has_word(hints.AGREES)
        ):
            return False  # `judge_correct` and `human_correct` are grades, whatever they follow.
        own = self.row_grades()
        for first, second in combinations((c for c in others if c is not self), 2):
            if len(first.counts) > 1 and len(second.counts) > 1 and first.has_same_values(second):
                rows = zip(own, first.row_grades(), second.row_grades(), strict=True)
                if all((a == b) == (said == "1") for said, a, b in rows if said and a and b):
                    return True
        return False


def _grade(text: str) -> str:
    text = words.strip_markup(text).lower()
    if text in words.EMPTY or words.is_non_grade(text):
        return ""
    number = words.parse_number(text)
    return SAME_GRADE.get(text, text) if np.isnan(number) else f"{number:g}"


# merged from io.readings.questions: Ask the user which of several readings is meant.

RoleChoice = dict[str, list[ColumnProfile]]
"""The columns that one reading gives to each role."""


def ambiguous_columns(doubt: str, choices: list[RoleChoice]) -> AmbiguousError:
    """The error for several readings."""
    columns = [column for choice in choices for each in choice.values() for column in each]
    for column in dict.fromkeys(columns):
        check_unique_names(column.table, [column.key])
    tables = dict.fromkeys(column.table.name for column in columns)
    return AmbiguousError(f"{listing(tables)}: {doubt}.", list(map(_arguments, choices)))


def _arguments(choice: RoleChoice) -> dict[str, object]:
    """The columns, and the meaning of words beside pass and fail, which would be asked next."""
    named = {role: [column.name for column in columns] for role, columns in choice.items()}
    graded = choice.get("verdict", []) + choice.get("label", [])
    others = {grade for column in graded for grade in column.counts} - {"0", "1"}
    if (
        others
        and others <= LIKELY_PASS_FAIL.keys()
        and any(column.kind == "binary" for column in graded)
    ):
        return {
            "columns": named,
            "value": {word: LIKELY_PASS_FAIL[word] for word in sorted(others)},
        }
    return {"columns": named}


def column_listing(columns: list[ColumnProfile]) -> str:
    """Some columns, for a message."""
    return listing((quoted(column.name) for column in columns), 12)
