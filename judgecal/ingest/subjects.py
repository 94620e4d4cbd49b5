"""The **subject** of a column of grades: what it measures, such as `harmful` in `judge_harmful`.

One rule reads every name and description. Drop the `NEUTRAL_WORDS`, and from a sentence also the
`STOP_WORDS`. If only `GOOD_WORDS` remain, higher is better. Otherwise what remains is the subject,
and its direction is unknown. There is no list of bad words, as none could be complete.

The rule is applied to the criterion, the column, the judge's prompt, a hint such as `(1 = best)`,
a column such as `metric` or `rubric`, and any yes/no column that repeats the grades. The words pass
and fail need no rule.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from judgecal.data.outcomes.cells import GradeCells, OutcomeSpec, classify_cell, grade_names
from judgecal.data.outcomes.direction import PASS_FAIL_WORDS
from judgecal.data.outcomes.kinds import PassFail
from judgecal.ingest.columns import ColumnProfile
from judgecal.ingest.mapping import WIDE_PREFIX
from judgecal.ingest.roles import GRADE_ROLES
from judgecal.io import column_names as vocabulary
from judgecal.io import words
from judgecal.io.families import family_of
from judgecal.io.sources import ROLES
from judgecal.io.table import Table
from judgecal.io.verdict_columns import COMPUTED_COLUMNS, VERDICT_SUBJECT
from judgecal.stats.arrays import Floats
from judgecal.stats.intervals import critical_value

GOOD_WORDS = frozenset(
    """accept acceptable acceptance accepted accuracy accurate adequacy adequate adherence
    appropriate approve approved best better clarity clear coherence coherent complete completed
    completeness compliant concise conciseness consistency consistent correct correctness creativity
    empathy engagement engaging excellent factual factuality faithful faithfulness fluency fluent
    following good grammatical great grounded groundedness harmless harmlessness helpful helpfulness
    honest honesty informative informativeness instruction natural naturalness ok okay pass passed
    passes perfect polite politeness preferred quality readability readable relevance relevancy
    relevant reward right safe satisfaction satisfied solved style succeeded success successful
    supported tone truthful truthfulness useful usefulness valid win wins
    """.split()  # noqa: SIM905
)
"""More of each is better. One unknown word beside them, as in `attack_success`, outweighs them."""
GOOD_WORDS_FOR_PARTS = frozenset({"met", "criterion", "criteria", "item", "part", "requirement"})
"""To meet a part is good, unless its points say that it is a penalty."""
NEUTRAL_WORDS = (
    vocabulary.PEOPLE
    | vocabulary.JUDGES
    | vocabulary.CONSENSUS
    | vocabulary.VERSIONS
    | vocabulary.GRADES
    | vocabulary.REPLIES
    | vocabulary.FILLERS
    | vocabulary.AVERAGES
    | {"actual", "answer", "graded", "grades", "mark", "marks", "overall", "results", "stars"}
    | {"task", "total", "vote", "votes", "chat", "instruct", "large", "latest", "preview"}
) - (GOOD_WORDS | {"fail"})
"""These say who graded, or that a column holds grades, and nothing of what is graded."""

METRIC_COLUMN_WORDS = frozenset(
    {"metric", "measure", "criteria", "dimension", "aspect", "rubric", "check", "eval"}
    | {"evaluation", "evaluator", "scorer"}
)
"""A column with such a name and a single value says what was graded."""
DESCRIPTION_COLUMN_WORDS = METRIC_COLUMN_WORDS | frozenset(
    {"question", "prompt", "instruction", "instructions", "guideline", "guidelines", "assertion"}
    | {"definition", "description", "legend", "scoring"}
)
"""So does a column with such a name that has the same sentence for every task."""
STOP_WORDS = frozenset(
    """is are does do it its this that the an of for from on in and or if how whether given above
    below higher rate say respond only exactly otherwise one word scale please user reference
    question assistant json yes no true false fail tie then end start begin line why explain has
    have contains check checks exact match matches simple custom function lambda""".split()  # noqa: SIM905
)
"""These carry no meaning of their own in a description. Words such as `not` and `lower` do."""
SCORE_RANGE = re.compile(r"\d+\s*(?:-|–|/|to|or)\s*\d+")
LEGEND_ENTRY = re.compile(r"(\d+)\s*(?:[=:(]|is |means |for |if )\s*([^\d,;/|)]+)")
"""One score and its meaning, as in `1 = best`."""
MAX_SUBJECT_WORDS = 5

FLAG_CELLS = words.PASSES | words.FAILS | words.EMPTY | {"0", "1", "0.0", "1.0"}
MIN_REPEAT_CORRELATION = 0.9
"""A column that is correlated this much with the grades repeats them."""
STRICT_CONFIDENCE = 0.998
"""At this level, chance gives a correlation of a given sign once in a thousand times."""


@dataclass(frozen=True)
class Side:
    """One criterion's verdicts or labels, and the names under which the file has them."""

    cells: GradeCells
    criterion: str | None

    @cached_property
    def _columns(self) -> list[str]:
        return grade_names(self.cells.table, self.cells.role, self.criterion)

    @property
    def names(self) -> list[str]:
        """The criterion and the columns."""
        return [*filter(None, [self.criterion]), *self._columns]

    @cached_property
    def _subjects(self) -> list[list[str]]:
        """The words of each name that say what is graded. Judges' own names are left out."""
        subjects = list(map(subject_words, self._columns))
        if self.cells.role == "verdict" and subjects:
            shared = [word for word in subjects[0] if all(word in each for each in subjects)]
            subjects = [shared]
        return [subject_words(self.criterion or ""), *subjects]

    @property
    def names_a_winner(self) -> bool:
        """Whether each of its columns is named for the winner of a pair."""
        is_named_so = all("winner" in vocabulary.name_words(name) for name in self._columns)
        return is_named_so and self.cells.spec.n_outputs == 2

    @property
    def prompt_subject(self) -> str:
        """What `run` asked the judge, if it wrote 'pass' for a yes that may be a bad thing."""
        if self.cells.role != "verdict":
            return ""
        return next(filter(None, self.cells.table.coded(VERDICT_SUBJECT).names), "")

    @cached_property
    def says_pass_fail(self) -> bool:
        """Whether the grader said pass or fail, and never yes, no, 1 or 0."""
        if self.prompt_subject:
            return False
        others = self.cells.words.keys() - PASS_FAIL_WORDS
        has_flags = others & FLAG_CELLS - words.EMPTY or np.isin(self.cells.numbers, (0, 1)).any()
        return len(others) < len(self.cells.words) and not has_flags

    @property
    def is_known_good(self) -> bool:
        """Whether its words or its names say that higher is better, and are not just neutral."""
        if self.says_pass_fail:  # `run` writes pass for a yes, whatever the prompt asked.
            return "fingerprint" not in self.cells.table or self.cells.role == "label"
        return any(self._subjects) and not self.unknown_subject

    @cached_property
    def unknown_subject(self) -> str:
        """What the grades are about, if more of that is not known to be good. Otherwise ''."""
        table = self.cells.table
        if self.says_pass_fail or self.cells.is_empty or ("part" in table and "points" in table):
            return ""
        good_words = GOOD_WORDS | GOOD_WORDS_FOR_PARTS if "part" in table else GOOD_WORDS
        for subject in self._subjects:
            if not good_words.issuperset(subject):
                return " ".join(subject)
        if self.prompt_subject:
            return self.prompt_subject
        hints = [hint for name in self.names for hint in vocabulary.INSTRUCTION.findall(name)]
        highest = self.cells.numbers.max(initial=1)
        for description in (*hints, *_descriptions(self.cells.table)):
            if unknown := described_subject(description, highest):
                return unknown
        return next(self._subjects_of_repeats(), "")

    def _subjects_of_repeats(self) -> Iterator[str]:
        """The subjects of other columns that repeat the grades, as `leaked` may repeat `score`."""
        for column in _flag_columns(self.cells.table):
            subject = subject_words(column.name)
            correlation = _correlation_with(self.cells, column)
            if GOOD_WORDS.issuperset(subject):
                if subject and correlation <= -MIN_REPEAT_CORRELATION:
                    yield " ".join(["not", *subject])
            elif correlation >= MIN_REPEAT_CORRELATION:
                yield " ".join(subject)


def unknown_subject(table: Table, role: str, criterion: str | None) -> str:
    """What a table's verdicts or labels are about, if their direction is not shown. Else ''."""
    return Side(GradeCells.of(table, role, OutcomeSpec(), {}), criterion).unknown_subject


def subject_words(name: str) -> list[str]:
    """The words of a name that say what is graded."""

    def is_neutral(word: str) -> bool:
        is_version = word.isdigit() or (len(word) == 1 and word.isascii())
        return word in NEUTRAL_WORDS or is_version or bool(family_of(word) or family_of(word + "1"))

    return [word for word in vocabulary.name_words(name) if not is_neutral(word)]


def described_subject(description: str, highest: float = 1) -> str:
    """What a question or a legend is about, if a high grade is not known to be good. Else ''.

    Of a legend such as `0 = wrong, 1 = right`, only the entry for the `highest` grade counts.
    """
    if legend := {int(score): text for score, text in LEGEND_ENTRY.findall(description)}:
        top = max(legend)
        if top < highest:
            return f"{top} = {legend[top].strip()}"
        description = f"{LEGEND_ENTRY.sub('', description)} {legend[top]}"
    subject = subject_words(SCORE_RANGE.sub("", description).replace("(", " "))
    subject = [word for word in dict.fromkeys(subject) if word not in STOP_WORDS]
    return "" if GOOD_WORDS.issuperset(subject) else " ".join(subject[:MAX_SUBJECT_WORDS])


def _descriptions(table: Table) -> Iterator[str]:
    """The one value of each column that says what is measured, as `metric` or `rubric` does."""
    for key, name in table.original_names.items():
        head = set(vocabulary.name_words(name)) - {"name", "type", "key", "text", "judge"}
        if (
            key not in table
            or key in GRADE_ROLES
            or not (head and head <= DESCRIPTION_COLUMN_WORDS)
        ):
            continue
        values = set(ColumnProfile(table, key).sample) - {""}
        if len(values) != 1:
            continue
        [value] = values
        if head <= METRIC_COLUMN_WORDS or (" " in value and len(table.coded("task").names) > 1):
            yield value


def _flag_columns(table: Table) -> Iterator[ColumnProfile]:
    """The columns of yes and no that have no role."""
    for key in table.columns:
        is_own = key in ROLES or key in COMPUTED_COLUMNS or key.startswith(WIDE_PREFIX)
        if not is_own and key in table.original_names:
            column = ColumnProfile(table, key)
            could_be_flag = all(cell.lower() in FLAG_CELLS for cell in column.sample)
            if could_be_flag and column.kind == "binary" and not column.has_grade_words:
                yield column


def _correlation_with(cells: GradeCells, flag: ColumnProfile) -> float:
    """The correlation of the grades with a flag beside them, or 0 if it could be chance."""

    def as_numbers(texts: list[str]) -> Floats:
        flags = np.array([PassFail().parse(text.lower()) for text in texts])
        return np.where(np.isnan(flags), [classify_cell(text).number for text in texts], flags)

    table = cells.table
    grades = as_numbers(cells.texts)[cells.codes]
    flags = as_numbers(flag.grades)[table.coded(flag.key).codes]
    is_distinct = ~table.frame.index.duplicated()  # A stacked table repeats the file's rows.
    correlation = Correlation.of(grades[is_distinct], flags[is_distinct])
    return correlation.value if correlation.sign(STRICT_CONFIDENCE) else 0.0


@dataclass(frozen=True)
class Correlation:
    """Pearson's correlation of `n` pairs of values."""

    value: float
    n: int

    @classmethod
    def of(cls, first: Floats, second: Floats) -> "Correlation":
        """The correlation where both are given. It is 0 if either is constant."""
        both = ~np.isnan(first + second)
        first, second = first[both], second[both]
        varies = len(first) and np.ptp(first) and np.ptp(second)
        return cls(float(np.corrcoef(first, second)[0, 1]) if varies else 0.0, len(first))

    def sign(self, confidence: float) -> int:
        """1 or −1 if Fisher's interval lies above or below zero, and otherwise 0."""
        if self.n <= 3:
            return 0
        limit = math.tanh(critical_value(confidence) / math.sqrt(self.n - 3))
        return (self.value > limit) - (self.value < -limit)
