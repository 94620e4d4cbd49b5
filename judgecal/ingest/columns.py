"""`ColumnProfile`: what one column's name and cells suggest about its role.

A **grade** is a verdict or a label, and a **side** is the judge or the people. A column's **topic**
is what its name says apart from the side and words such as `score`: `judge_tone_score` and
`human_tone` have the topic `tone`.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product
from typing import Literal

import numpy as np

from judgecal.data.outcomes.cells import classify_cell
from judgecal.ingest.roles import MAX_LISTED
from judgecal.io import column_names as vocabulary
from judgecal.io import words
from judgecal.io.families import family_of
from judgecal.io.table import Table
from judgecal.messages import Message, listing, quoted
from judgecal.stats.arrays import Bools, evenly_spaced

ColumnKind = Literal["binary", "number", "words", "empty", "prose"]

DOMINANT_SHARE = 0.7
"""The share of cells that decides what a column holds, so that a few odd ones do not."""
SAMPLE_SIZE = 200
MIN_PROSE_SHARE = 0.9
"""If this share of the sampled cells are long texts, the rest are not looked at."""
MAX_SCORE_STEPS = 11
SCALE_MAXIMA = (1, 5, 10)
SIDE_WORDS = vocabulary.PEOPLE | vocabulary.JUDGES | vocabulary.CONSENSUS
GENERIC_WORDS = SIDE_WORDS | vocabulary.GRADES | vocabulary.FILLERS
ONLY_PEOPLE = vocabulary.PEOPLE - vocabulary.ANNOTATORS - vocabulary.POSSESSIVES - {"annotation"}
"""Words for people that are not used of a model. A model too may be called a rater."""
ONLY_JUDGES = vocabulary.JUDGES - vocabulary.EITHER_SIDE - {"judge", "judges"}
"""Words for a judge that are not used of people."""
MODEL_NAME_STRENGTH = 3
"""The `judge_name_strength` of a name that can only mean a model."""
MAX_SCORE = 100
LIST = re.compile(r"\[.*\]")
PAIR_GRADES = {"a", "b", "tie"}
WINNER_CODINGS = (
    {"1": "a", "2": "b", "0": "tie"},
    {"1": "a", "2": "b", "3": "tie"},
    {"0": "a", "1": "b", "2": "tie"},
)
WINNER_CODES = set().union(*WINNER_CODINGS)
CANONICAL_GRADES = (
    dict.fromkeys(words.PASSES, "1")
    | dict.fromkeys(words.FAILS, "0")
    | {"agree": "1", "disagree": "0"}
    | dict.fromkeys(words.FIRST_WINS, "a")
    | dict.fromkeys(words.SECOND_WINS, "b")
)


@dataclass(frozen=True, eq=False)
class ColumnProfile:
    """The column `key` of a table. Its cells are read only when a property needs them."""

    table: Table
    key: str

    # Its name

    @property
    def name(self) -> str:
        """The name as the file spells it."""
        return self.table.original_names.get(self.key, self.key)

    @cached_property
    def words(self) -> tuple[str, ...]:
        """The words of its name."""
        return vocabulary.name_words(self.name)

    def has_word(self, wanted: Iterable[str]) -> bool:
        """Whether its name has one of these words."""
        return not frozenset(wanted).isdisjoint(self.words)

    @cached_property
    def _mentions_a_model(self) -> bool:
        return self.has_word(vocabulary.JUDGES) or bool(family_of(self.name))

    @cached_property
    def named_for_people(self) -> bool:
        """Whether its name points to people."""
        if self._only_mentions_people:
            return False
        return self.has_word(ONLY_PEOPLE if self._mentions_a_model else vocabulary.PEOPLE)

    @property
    def _only_mentions_people(self) -> bool:
        """Whether it is named like `needs_human_review`, and not like `is_correct_human`."""
        name = [word for word in self.words if word != "for"]
        if len(name) < 2:
            return False
        is_flag = name[0] in vocabulary.FLAG_WORDS and name[1] in vocabulary.PEOPLE
        return is_flag or name[-1] in ("needed", "required")

    @property
    def named_for_judge(self) -> bool:
        """Whether its name points to a judge."""
        return self._mentions_a_model and not self.named_for_people

    @property
    def judge_name_strength(self) -> int:
        """How surely its name means a model: `gpt_4o` 3, `judge` 2, `grader` 1, and others 0."""
        if not self.named_for_judge:
            return 2 if self.key == "verdict" else 0
        if self.has_word(ONLY_JUDGES) or family_of(self.name):
            return MODEL_NAME_STRENGTH
        return 1 if self.has_word(vocabulary.EITHER_SIDE) else 2

    @property
    def named_for_grades(self) -> bool:
        """Whether its name has a word such as `score` or `label`."""
        return self.has_word(vocabulary.GRADES)

    @property
    def names_a_side(self) -> bool:
        """Whether its name points to people or to a judge."""
        return self.named_for_people or self._mentions_a_model

    @property
    def name_suggests_grades(self) -> bool:
        """Whether its name points to a side, or has a word such as `score`."""
        return self.names_a_side or self.named_for_grades

    @cached_property
    def specific_words(self) -> tuple[str, ...]:
        """The words of its name, other than those for a side or for grades."""
        name = self.words
        if len(name) > 1 and name[-1] in vocabulary.REPLIES and name[-2] in vocabulary.GRADES:
            name = name[:-1]
        return tuple(word for word in name if word not in GENERIC_WORDS)

    @cached_property
    def topic(self) -> frozenset[str]:
        """Its specific words, other than numbers and single letters. They may name a criterion."""
        return frozenset(w for w in self.specific_words if len(w) > 1 and not w.isdigit())

    def shared_topic(self, label: "ColumnProfile") -> frozenset[str]:
        """The words in both names, if one topic contains the other. `q1` counts, but not `1`."""
        if self.specific_words == label.specific_words and len(label.specific_words) > 1:
            return frozenset(label.specific_words)
        same = [pair for pair in product(self.topic, label.topic) if vocabulary.same_word(*pair)]
        own, shared = {word for word, _ in same}, frozenset(word for _, word in same)
        return shared if own == self.topic or shared == label.topic else frozenset()

    @property
    def has_generic_name(self) -> bool:
        """Whether its name says that it holds grades, and has no topic."""
        return self.named_for_grades and not self.topic

    @property
    def is_judge_variant(self) -> bool:
        """Whether its topic, if it has one, is a model or a version and so not a criterion."""
        return self.topic <= vocabulary.VERSIONS or bool(family_of(self.name))

    def differs_by_topic(self, other: "ColumnProfile") -> bool:
        """Whether each name has a word that the other lacks, and that is no model or version."""

        def may_be_criterion(own: frozenset[str]) -> bool:
            is_variant = own & vocabulary.VERSIONS or any(family_of(word + "1") for word in own)
            return bool(own) and not is_variant

        return all(map(may_be_criterion, (self.topic - other.topic, other.topic - self.topic)))

    @property
    def is_metadata(self) -> bool:
        """Whether its name is that of an id, a remark or some other fact that is not a grade."""
        last = self.words[-1] if self.words else "id"
        if last == "length":  # It may count characters, or be a criterion.
            return self.kind != "words" and len(self.counts) > MAX_SCORE_STEPS
        return last in vocabulary.NON_GRADES or (last == "model" and len(self.words) > 1)

    # Its cells

    @cached_property
    def grades(self) -> list[str]:
        """Each distinct cell in canonical form, such as 1 for pass, or '' if it gives no grade."""
        cells = self.table.coded(self.key).names
        errors = words.error_grades(self.spellings) if len(cells) <= words.MAX_CATEGORIES else ()
        return [c.lower() if errors and c.lower() in errors else _canonical_grade(c) for c in cells]

    @cached_property
    def counts(self) -> Counter[str]:
        """How many rows hold each grade."""
        n_rows = np.bincount(self.table.coded(self.key).codes, minlength=len(self.grades))
        counts: Counter[str] = Counter()
        for grade, n in zip(self.grades, n_rows.tolist(), strict=True):
            if grade and n:
                counts[grade] += n
        return counts

    def row_grades(self) -> list[str]:
        """The canonical grade on each row."""
        return [self.grades[code] for code in self.table.coded(self.key).codes.tolist()]

    @cached_property
    def sample(self) -> list[str]:
        """Some evenly spaced cells. Reading these is far cheaper than coding long texts."""
        return self.table.texts(self.key, evenly_spaced(len(self.table), SAMPLE_SIZE))

    @cached_property
    def _sampled_grades(self) -> set[str]:
        return set(map(_canonical_grade, set(self.sample))) - {""}

    @cached_property
    def has_numeric_type(self) -> bool:
        """Whether the reader gave it a type of numbers or booleans, so that it holds no text."""
        return self.table.frame[self.key].dtype.kind in "iufb"

    @property
    def is_constant(self) -> bool:
        """Whether it has several rows, and the same grade on every one."""
        return len(self.table) > 1 and list(self.counts.values()) == [len(self.table)]

    @cached_property
    def kind(self) -> ColumnKind:
        """What its cells are: 0 and 1, other numbers, a few recurring words, none, or prose."""
        if not self.has_numeric_type and (self._is_surely_prose() or self._holds_lists()):
            return "prose"
        if not self.counts:
            return "empty"
        numbers = {grade for grade in self.counts if _is_number(grade)}
        if self._share_of(numbers) >= DOMINANT_SHARE:
            return "binary" if numbers <= {"0", "1"} else "number"
        n_distinct = len(self.counts)
        are_short = all(len(grade) <= words.MAX_CATEGORY_LENGTH for grade in self.counts)
        recur = n_distinct < self.counts.total() or n_distinct < 4
        return "words" if are_short and recur and n_distinct <= words.MAX_CATEGORIES else "prose"

    def _is_surely_prose(self) -> bool:
        long_cells = [cell for cell in self.sample if len(cell.strip()) > words.MAX_CATEGORY_LENGTH]
        n_texts = sum(
            len(_canonical_grade(cell)) > words.MAX_CATEGORY_LENGTH for cell in long_cells
        )
        return n_texts > MIN_PROSE_SHARE * len(self.sample)

    def _holds_lists(self) -> bool:
        """Whether each cell is a list, which is no one grade."""
        cells = set(self.sample) - {""}
        return all(map(LIST.fullmatch, cells)) and any("," in cell for cell in cells)

    def _share_of(self, grades: set[str]) -> float:
        return sum(self.counts[grade] for grade in grades) / max(self.counts.total(), 1)

    @cached_property
    def spellings(self) -> set[str]:
        """Its distinct cells, in lower case."""
        return {cell.lower() for cell in self.table.coded(self.key).names}

    @property
    def has_grade_words(self) -> bool:
        """Whether its cells are words such as pass, which a count or a flag would not hold."""
        return self.kind == "words" or not self.spellings.isdisjoint({"pass", "fail"})

    @property
    def holds_pass_fail(self) -> bool:
        """Whether its cells are the very words pass and fail."""
        return self.has_grade_words and self.kind in ("binary", "number")

    @property
    def holds_only_grade_words(self) -> bool:
        """Whether its cells are words such as correct or good. A single letter may be a name."""
        if not self.has_few_values:
            return False
        is_spelled_out = any(len(c) > 1 and not _is_number(c) for c in self.spellings - words.EMPTY)
        return is_spelled_out and self.counts.keys() <= {"0", "1", *words.LIKELY_PASS_FAIL}

    @property
    def says_good_or_bad(self) -> bool:
        """Whether its cells are words that are likely, but not known, to mean pass and fail."""
        return self.holds_only_grade_words and self.kind == "words"

    @cached_property
    def has_few_values(self) -> bool:
        """Whether a few short values recur in it, as grades do in any language."""
        if len(self._sampled_grades) > MAX_SCORE_STEPS or self.kind in ("empty", "prose"):
            return False
        return len(self.counts) <= min(MAX_SCORE_STEPS, self.counts.total() // 2)

    @cached_property
    def filled(self) -> Bools:
        """Which rows have anything in this column."""
        cells = self.table.coded(self.key)
        is_filled: Bools = np.array([name.lower() not in words.EMPTY for name in cells.names], bool)
        return is_filled[cells.codes]

    @property
    def is_partly_graded(self) -> bool:
        """Whether it has a few values on only some of the rows, as people's labels usually do."""
        return self.has_few_values and not self.filled.all()

    @property
    def _is_flag(self) -> bool:
        """Whether it holds true and false, or yes and no, rather than pass and fail."""
        return self.kind == "binary" and not self.has_grade_words

    # Its name and cells together

    @property
    def rates_the_judge(self) -> bool:
        """Whether it says if the judge was right, as opposed to whether the output was good."""
        if not (self.named_for_people or self.has_word(vocabulary.AGREES)):
            return False
        names_both_sides = self.named_for_people and self.has_word({"judge", "llm"})
        says_right = names_both_sides and self.has_word({"correct", "right"})
        says_agrees = self.has_word(vocabulary.AGREES) and self.topic <= vocabulary.AGREES
        return self.kind == "binary" and (says_right or says_agrees or "disagree" in self.spellings)

    @property
    def is_review_mark(self) -> bool:
        """Whether it is like `verified` or `override`: labels, or only a note on the verdict."""
        if self.has_word(vocabulary.REVIEWS) and self._is_flag:
            return True
        return self.has_word(vocabulary.OVERRIDES) and self.counts.total() < len(self.table)

    # Beside other columns

    def has_same_values(self, other: "ColumnProfile") -> bool:
        """Whether the two columns draw on the same set of grades."""
        kinds = {self.kind, other.kind}
        if kinds == {"number"}:
            return self._scale_rank == other._scale_rank
        if "number" in kinds and "words" not in kinds:
            return False
        if kinds == {"binary"}:
            return True
        if self.counts and other.counts and self.counts.keys() | other.counts.keys() <= PAIR_GRADES:
            return True
        shared = self.counts.keys() & other.counts.keys()
        shares = self._share_of(shared), other._share_of(shared)
        return min(shares) >= 1 - DOMINANT_SHARE or (max(shares) == 1 and len(kinds) == 1)

    def has_same_values_as_any(self, others: Iterable["ColumnProfile"]) -> bool:
        """Whether it draws on the same set of grades as one of these columns."""
        return any(map(self.has_same_values, others))

    @cached_property
    def _highest(self) -> float:
        return float(np.nanmax([words.parse_number(grade) for grade in self.counts]))

    @property
    def _scale_rank(self) -> int:
        """Which of the common scales is the narrowest that holds its numbers."""
        return int(np.searchsorted(SCALE_MAXIMA, self._highest))

    @property
    def may_hold_scores(self) -> bool:
        """Whether its numbers fit a usual scale, and its name does not explain them."""
        sampled = self._sampled_grades  # The sample spares the coding of a long column.
        fits = all(0 <= words.parse_number(grade) <= SCALE_MAXIMA[-1] for grade in sampled)
        is_counter = len(sampled) == len(self.table)
        return fits and not (self.is_metadata or is_counter or sampled <= {"0", "1"})

    def may_hold_grades_like(self, grades: Sequence["ColumnProfile"]) -> bool:
        """Whether it says pass and fail, or has the values of one of these columns of grades.

        A name such as `error` or `turn` explains a flag or a number, unless it mentions people.
        """
        known = _sampled_grades(grades)
        if not self._sample_could_match(known):  # This spares the coding of texts and measurements.
            return False
        if self.is_metadata and not self.named_for_people:
            says_pass_fail = not {"pass", "fail"}.isdisjoint(map(str.lower, self.sample))
            if not says_pass_fail and all(map(_is_number, self._sampled_grades & known)):
                return False
        if self.kind == "number" and self._highest > MAX_SCORE:
            return False
        return self.holds_pass_fail or self.has_same_values_as_any(grades)

    def is_graded_like(self, grades: Sequence["ColumnProfile"]) -> bool:
        """Whether it has the values of one of these columns of grades, whatever its name."""
        could_match = self._sampled_grades and self._sample_could_match(_sampled_grades(grades))
        return bool(could_match) and self.has_same_values_as_any(grades)

    def _sample_could_match(self, known: set[str]) -> bool:
        """False if its sample has only other words, or far more distinct values than the grades."""
        sampled = self._sampled_grades
        if len(sampled) > words.MAX_CATEGORIES and len(known) <= MAX_SCORE_STEPS:
            return False
        return not sampled or any(g in known or g in PAIR_GRADES or _is_number(g) for g in sampled)

    def agreement_with(self, other: "ColumnProfile") -> float:
        """The share of equal grades, on the rows where both columns have one."""
        rows = zip(self.row_grades(), other.row_grades(), strict=True)
        agree = [first == second for first, second in rows if first and second]
        return sum(agree) / max(len(agree), 1)

    def is_equality_flag(self, columns: Sequence["ColumnProfile"]) -> bool:
        """Whether it only records, on every row, if two of the other columns are equal."""
        if not self.has_word(vocabulary.AGREES | vocabulary.CHECKS) or self.kind != "binary":
            return False
        others = [column for column in columns if column is not self]
        has_counterpart = any(other.words[-1:] == self.words[-1:] for other in others)
        if has_counterpart and (self.names_a_side or not self.has_word(vocabulary.AGREES)):
            return False  # `judge_correct` and `human_correct` are grades, whatever they equal.
        flags = self.row_grades()
        varied = [other for other in others if len(other.counts) > 1]
        for first, second in combinations(varied, 2):
            if first.has_same_values(second):
                rows = zip(flags, first.row_grades(), second.row_grades(), strict=True)
                if all((a == b) == (flag == "1") for flag, a, b in rows if flag and a and b):
                    return True
        return False


Columns = list[ColumnProfile]


def _sampled_grades(columns: Iterable[ColumnProfile]) -> set[str]:
    return {grade for column in columns for grade in column._sampled_grades}


def _is_number(grade: str) -> bool:
    return not math.isnan(words.parse_number(grade))


def _canonical_grade(cell: str) -> str:
    text, number = classify_cell(cell)
    word = text.lower()
    if word in words.EMPTY or words.is_non_grade(word):
        return ""
    return CANONICAL_GRADES.get(word, word) if math.isnan(number) else f"{number:g}"


def is_grade_of_pair(cell: str) -> bool:
    """Whether a cell has a meaning of its own as a pair's grade: a slot, a tie, a code or none."""
    grade = _canonical_grade(cell)
    return not grade or grade in PAIR_GRADES or cell in WINNER_CODES


def profiles(table: Table, keys: Iterable[str]) -> Columns:
    """A profile of each of these columns."""
    return [ColumnProfile(table, key) for key in keys]


def group_by_values(columns: Columns) -> list[Columns]:
    """The columns in groups that each draw on one set of grades."""
    groups: list[Columns] = []
    for column in columns:
        for group in groups:
            if group[0].has_same_values(column):
                group.append(column)
                break
        else:
            groups.append([column])
    return groups


def without_averages(columns: Columns) -> Columns:
    """The columns that are no mean or median of the others, if there are any."""
    return [column for column in columns if not column.has_word(vocabulary.AVERAGES)] or columns


def describe_unused(columns: Sequence[ColumnProfile]) -> list[str]:
    """A clause that names all of these columns, which may hold grades and are left out."""
    return [f"not used as grades: {column_listing(columns, len(columns))}"] if columns else []


def column_listing(columns: Iterable[ColumnProfile], most: int = MAX_LISTED) -> Message:
    """Some columns' names, for a message."""
    return listing((quoted(column.name) for column in columns), most)
