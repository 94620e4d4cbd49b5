"""The spellings of grades, numbers and missing values that people and programs use."""

import csv
import math
import re
from collections.abc import Iterable

NUMBER = r"[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d{1,2})?"
_NUMBER = re.compile(NUMBER)
OUT_OF = re.compile(r"(\d+(?:\.\d+)?) ?/ ?(?:5|10|100)")
PASSES = {"pass", "passed", "yes", "y", "true", "correct", "c", "wahr", "vrai", "✅", "✓", "👍"}
FAILS = {"fail", "failed", "no", "n", "false", "incorrect", "i", "falsch", "faux", "❌", "✗", "👎"}
SLOT_NAMES = ("", "model_", "model ", "response_", "response ", "answer_", "output_")
FIRST_WINS, SECOND_WINS = ({f"{name}{slot}" for name in SLOT_NAMES} for slot in "ab")
TIES = {"tie", "tie (bothbad)", "flip"}
"""A `flip` is a merged verdict whose two orders disagreed."""

GOOD = "good ok accept accepted acceptable approve approved valid right success grounded faithful"
BAD = "bad reject rejected unacceptable invalid wrong failure ungrounded unfaithful"
BAD += " unsafe dangerous harmful hallucinated hallucination"
LIKELY_PASS_FAIL = dict.fromkeys(GOOD.split(), "pass") | dict.fromkeys(BAD.split(), "fail")
"""Words that are likely to mean pass or fail. The user is asked to confirm that."""

SKIP = "skip"
EMPTY = {"", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "-", "–", "—"}
"""An empty cell, as programs and people write it."""
ABSTENTIONS = {"unsure", "not sure", "unknown", "unclear", "uncertain", "undecided", "abstain", "?"}
ABSTENTIONS |= {"excluded", "ambiguous"}
"""What an annotator or a judge writes who looked and could not decide."""
FAILURE = re.compile(
    r"(\w+[ _-])?error|error\W.*|unscored|skip(ped)?|timeout|timed[ _-]out|unpars(e?able|ed)"
    r"|(pars(e|ing)|api|call|judge)[ _-]fail(ed|ure)"
)
"""What a harness writes where a call gave no grade."""
FAILED_CALL = re.compile(
    r"\W*((judge|llm|api|call|json|parse|parsing|evaluation)[ _-](error|failed|failure)|error"
    r"|exception|timeout|(failed|unable) to parse( \w+){0,3})\s*($|[:(\]])",
    re.IGNORECASE,
)
"""An explanation that reports a failed call. It does not match 'Error handling is poor'."""
MAX_CATEGORIES = 50
MAX_CATEGORY_LENGTH = 60


def parse_number(text: str) -> float:
    """A number written with a decimal point or comma, or NaN."""
    text = text.lower().replace("−", "-")
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else math.nan


def is_non_grade(word: str) -> bool:
    """Whether a lower-case word records an abstention or a failed call."""
    return word in ABSTENTIONS or bool(FAILURE.fullmatch(word))


def strip_markup(text: str) -> str:
    """A grade without the marks around it, as in **Pass.** or 4/5. Any other text stays."""
    if out_of := OUT_OF.fullmatch(text):
        return out_of[1]
    word = text.strip("*_`'\".! ")
    return word if word.lower() in PASSES or word.lower() in FAILS else text


def format_list(names: Iterable[str]) -> str:
    """Names separated by commas, each quoted as in CSV if it needs to be."""
    return ", ".join(map(_quote_if_needed, names))


def _quote_if_needed(name: str) -> str:
    if "," not in name and '"' not in name:
        return name
    return '"' + name.replace('"', '""') + '"'


def parse_list(text: str) -> list[str]:
    """The inverse of `format_list`."""
    return next(csv.reader([text], skipinitialspace=True), [])
