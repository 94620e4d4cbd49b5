"""The vocabulary of column names, and the normal form of a table's header.

Readers use the vocabulary to find a header row, and `ingest` uses it to give columns their roles.
To teach judgecal a column name, add a word to one of these sets.
"""

import math
import re
from collections.abc import Iterable, Sequence, Set
from dataclasses import replace

import pandas as pd

from judgecal.io.sources import ROLES, Source
from judgecal.io.table import Table, as_text
from judgecal.io.words import parse_number
from judgecal.messages import InputError, listing, quoted


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Words that point to people

ANNOTATORS = _words(
    "annotator annotators ann rater raters labeller labeler reviewer worker coder author expert "
    "annot anno labellers labelers reviewers coders experts annotateur anotador"
)
"""Several columns with such a word are several annotators, whatever else their names say."""
CONSENSUS = _words("consensus adjudicated majority final resolved")
REFERENCES = _words("gold golden truth true gt ground expected oracle")
"""These mark labels, unless the file shows that the column holds reference answers."""
POSSESSIVES = _words("my mine me your")
PEOPLE = (
    ANNOTATORS
    | REFERENCES
    | POSSESSIVES
    | _words(
        "human humans people person manual hand sme teacher clinician doctor annotation consensus "
        "adjudicated annotations mensch manuell humain humaine humano humana umano"
    )
)
FLAG_WORDS = _words("is has need needs require requires flag flagged")
"""Just before a word for people, as in `needs_human_review`, these make a fact about the row."""

# Words that point to a judge

PREDICTIONS = _words("predicted prediction predictions pred model")
"""Beside a column that is clearly a judge's, one with such a word holds the agent's answer."""
EITHER_SIDE = _words("grader evaluator scorer")
"""These point to a judge, but people are called so too."""
JUDGES = (
    PREDICTIONS
    | EITHER_SIDE
    | _words(
        "judge judges judged llm ai auto automated automatic machine autorater gpt juez juge juiz "
        "giudice lm"
    )
)
RUNS = _words("run runs trial trials repeat repeats")
VERSIONS = RUNS | _words(
    "v old new baseline base prev previous current before after original revised tuned strict "
    "lenient small large mini primary secondary first second third pro flash turbo nano"
)
"""Columns that differ in these, in a number or in a model's name are judges, not criteria."""

# Words for grades

GRADES = _words(
    "verdict verdicts label labels score scores grade rating judgment judgement result decision "
    "winner preference pick choice pass passed fail correct success reward value class outcome "
    "assessment eval evaluation y evaluations ratings judgments judgements bewertung urteil "
    "etiqueta puntuación pref"
)
"""These say that a column holds grades, without naming a criterion."""
WINNERS = _words("winner preference pref preferred choice pick better")
REPLIES = _words("text output response reply")
"""After a word for grades, as in `eval_text`, these name no criterion either."""
FILLERS = _words("was is per with to vs by did")
AVERAGES = _words("mean avg average median")

# Words for criteria

CRITERIA = _words("criterion criteria dimension dimensions aspect aspects rubric metric metrics q")
QUALITIES = _words(
    "accuracy accurate adequacy bias clarity clear coherence complete compliance concise "
    "consistency correct coverage creativity depth empathy engaging factual factuality faithful "
    "fluency format grammar grounded groundedness hallucination harm harmful harmless helpful "
    "honest honesty informative length natural novelty polite precision quality readability "
    "reasoning recall refusal relevance rude safe safety style tone toxic toxicity truthful useful "
    "verbosity"
)
"""Columns that differ by such words are criteria. Other words could name agents too."""

# Words for a column that comments on the verdict

DISAGREES = _words("disagree disagrees disagreed disagreement mismatch")
AGREES = DISAGREES | _words("agree agrees agreed agreement match matches matched aligned")
REVIEWS = _words("verified reviewed checked confirmed validated")
"""A yes may mean that the output is good, that the judge is right, or that the row was seen."""
OVERRIDES = _words("override overrides overridden correction corrected")
CHECKS = _words("correct right success ok result status")
"""A column with such a word may only record whether two other columns are equal."""

# Words for columns that hold no grade

IDS = _words(
    "id idx index uid uuid qid key no number case user conv conversation session thread document "
    "doc trace sample ticket"
)
GRADER_IDS = ANNOTATORS | {"human", "judge", "grader", "evaluator", "model", "run"}
"""An id with such a word identifies the grader or the run, not the task."""
GRADER_KINDS = _words("source rater judge grader annotator evaluator labeler labeller who by type")
"""A column with such a word may say, for each row, whether a judge or a person graded it."""
REASONS = _words("reason reasons rationale explanation critique justification")
EXPLANATIONS = REASONS | {"reasoning"}
"""A judge's explanation. `reasoning` is not among `REASONS` because it may be a criterion."""
NOTES = _words("note notes comment comments")
REMARKS = REASONS | NOTES | {"feedback"}
METADATA = _words(
    "confidence conf prob probability latency cost tokens time ms seconds timestamp date at error "
    "errors name version source raw prompt diff delta difference "
    "threshold weight count n std pct split round turn type example period "
    "words chars characters len start end offset"
)
NON_GRADES = IDS | REMARKS | METADATA
"""A column whose name ends in one of these holds no grade."""

# Words for the structure of a file

SUMMARIES = _words("average mean avg total totals sum overall summary")
"""A last row that starts with such a word is a summary, not data."""
SECTIONS = _words("metadata meta config")
"""A JSON object with such a key is a report in sections, not rows keyed by id."""

# Whole names that stand for a role. Those after a semicolon count only if no earlier one occurs.

ID_ALIASES = {
    "task": "task_id question_id sample_id prompt_id item_id example_id instance_id case_id "
    "problem_id test_id qid uid item task_name; id",
    "agent_a": "model_a system_a model_1 generator_1",
    "agent_b": "model_b system_b model_2 generator_2",
    "agent": "agent_name agent_id system system_name variant policy generator model model_name",
    "run": "epoch trial attempt rollout run_id seed",
}
TEXT_ALIASES = {
    "prompt": "question input instruction query user_input",
    "output": "response completion prediction answer model_output system_output"
    "; messages transcript",
    "reference": "target expected expected_output gold ground_truth reference_answer",
}
OTHER_ALIASES = {
    "judge": "judge_model judge_name grader evaluator scorer",
    "annotator": "rater labeller labeler reviewer coder worker worker_id annotator_id rater_id"
    "; labeled_by labelled_by annotated_by reviewed_by rated_by",
    "explanation": "reason; reasoning; rationale",
    "criterion": "criteria dimension metric aspect rubric criterion_name criterion_id",
}
ALIASES = ID_ALIASES | TEXT_ALIASES | OTHER_ALIASES
KNOWN_NAMES = {*ROLES, "key", *re.findall(r"\w+", " ".join(ALIASES.values()))}

WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+")
"""One word or number of a name in snake case, camel case or plain words."""
INSTRUCTION = re.compile(r"\([^)]*[/|,–-][^)]*\)")
"""A hint to whoever fills in the column, such as (pass/fail) or (1-5)."""
SUFFIX = re.compile(r"(?<=\w{4})(an(ce|t)|en(ce|cy|t)|acy|ate|ity|ty|ing|ed|ion)$")
GRADE_VALUES = ("pass", "fail", "true", "false")
MIN_ABBREVIATION = 3
MAX_HEADER_WORDS = 4
MAX_HEADER_LENGTH = 39


def normalise_name(name: str) -> str:
    """A column's name in lower case, with underscores for spaces and hyphens."""
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def column_key(name: str) -> str:
    """What a table calls a column: its name in lower case, and normalised if it is a known one."""
    return normalise_name(name) if normalise_name(name) in KNOWN_NAMES else name.lower()


def name_words(name: str) -> tuple[str, ...]:
    """The words and numbers of a name, in lower case, without any instruction in brackets."""
    return tuple(word.lower() for word in WORD.findall(INSTRUCTION.sub("", name)))


def has_word(name: str, wanted: Set[str]) -> bool:
    """Whether a name has one of these words."""
    return not wanted.isdisjoint(name_words(name))


def stem(word: str) -> str:
    """A word without its suffix, so that relevance matches relevant."""
    return SUFFIX.sub("", word.removesuffix("ness"))


def same_word(first: str, second: str) -> bool:
    """Whether two words share a stem, or one is short for the other, as rel is for relevance."""
    short, long = sorted((first, second), key=len)
    is_opposite = long.removeprefix(short).startswith(("less", "free"))
    is_abbreviation = len(short) >= MIN_ABBREVIATION and long.startswith(short) and not is_opposite
    return is_abbreviation or stem(first) == stem(second)


def names_a_criterion(name: str) -> bool:
    """Whether a name has a word such as `relevance` or `criterion`."""
    stems = set(map(stem, name_words(name)))
    return not stems.isdisjoint(map(stem, QUALITIES | CRITERIA))


def join_words(words: Iterable[str]) -> str:
    """Join words into a name in snake case. A single letter keeps its number, as in q1."""
    return re.sub(r"(?<![^_])([^\W\d])_(?=\d)", r"\1", "_".join(words))


def alias_tiers(role: str) -> list[list[str]]:
    """A role's aliases, in groups of decreasing priority."""
    return [tier.split() for tier in ALIASES.get(role, "").split(";")]


def columns_for_role(role: str, columns: Sequence[str]) -> list[str]:
    """The columns that have the role's own name, or else its aliases of the highest priority."""
    for names in ([role], *alias_tiers(role)):
        if matching := [column for column in columns if column in names]:
            return matching
    return []


def is_id_name(name: str) -> bool:
    """Whether a name is that of an id of what was graded, and not of who graded it."""
    words = name_words(name)
    ends_as_id = bool(words) and (words[-1] in IDS or name.rstrip().endswith("#"))
    return ends_as_id and GRADER_IDS.isdisjoint(words)


def is_text_name(name: str) -> bool:
    """Whether a name is an alias of the prompt, the output or the reference."""
    name = normalise_name(name)
    return any(name in tier for role in TEXT_ALIASES for tier in alias_tiers(role))


def looks_like_header(name: str) -> bool:
    """Whether a cell is a known column name, or a short phrase that suggests a role."""
    if len(name.strip()) > MAX_HEADER_LENGTH:
        return False
    words = set(name_words(name))
    is_short = len(words) <= MAX_HEADER_WORDS
    is_grade_value = len(words) == 1 and words <= {"true", "pass", "fail", "correct", "passed", "y"}
    suggests_role = is_short and not is_grade_value and bool(words & (PEOPLE | JUDGES | GRADES))
    return normalise_name(name) in KNOWN_NAMES or suggests_role


def is_header_cell(name: str, source: Source) -> bool:
    """Whether a cell looks like a header, or is a column name that the user gave."""
    return looks_like_header(name) or any(name in names for names in source.columns.values())


def normalise_header(table: Table) -> Table:
    """The table with distinct, lower-case column names. It records the original ones."""
    if table.original_names:
        return table
    names = [as_text(column) for column in table.columns]
    if all(map(is_value, names)):
        return _without_header(table, names)
    normalised = [normalise_name(name) for name in names]
    for role in ROLES:
        if normalised.count(role) > 1:
            raise duplicate_column_error(table, role)

    original_names: dict[str, str] = {}
    for number, name in enumerate(names, 1):
        key = column_key(name) or f"column {number}"
        while key in original_names:
            key = f"{key} (column {number})"
        original_names[key] = name or key
    keys = list(original_names)
    frame = table.frame if keys == table.columns else table.frame.set_axis(keys, axis=1)
    return replace(table, frame=frame, original_names=original_names)


def is_value(cell: str) -> bool:
    """Whether a cell is a number or a grade, and so hardly a column's name."""
    return not math.isnan(parse_number(cell)) or cell.lower() in GRADE_VALUES


def _without_header(table: Table, first_row: list[str]) -> Table:
    """Read a file whose first row is data. That is possible only if it has a single column."""
    if len(first_row) != 1:
        raise InputError(
            "{table} has no header: it starts with {cells}. Add a first row that names the "
            "columns.",
            table=table.name,
            cells=listing(map(quoted, first_row)),
        )
    cells = pd.DataFrame({"value": [*first_row, *table.frame.iloc[:, 0]]})
    frame = cells.set_axis([1, *table.frame.index])
    return replace(table, frame=frame, original_names={"value": "value"})


def duplicate_column_error(table: Table, name: str) -> InputError:
    """The error for a needed column whose name another column shares."""
    return InputError(
        "{table} has two columns named {name}. Rename one.", table=table.name, name=quoted(name)
    )
