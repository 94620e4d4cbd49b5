"""The spellings of grades, numbers and missing values that people and programs use."""

import csv
import math
import re
from collections.abc import Collection, Iterable

NUMBER = r"[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d{1,2})?"
_NUMBER = re.compile(NUMBER)
AMBIGUOUS_COMMA = re.compile(r"-?[1-9]\d{0,2},\d{3}")
"""A number such as 1,500, whose comma may mark either thousands or decimals."""
OUT_OF = re.compile(r"(\d+(?:\.\d+)?) ?/ ?(?:5|10|100)")
MET, NOT_MET = {"met"}, {"not met", "not_met", "unmet"}
PASSES = {"pass", "passed", "yes", "y", "true", "correct", "c", "wahr", "vrai", "✅", "✓", "👍"}
FAILS = {"fail", "failed", "no", "n", "false", "incorrect", "i", "falsch", "faux", "❌", "✗", "👎"}
PASSES |= MET
FAILS |= NOT_MET
SLOT_NAMES = ("model", "response", "answer", "output", "assistant")
FIRST_WINS, SECOND_WINS = (
    {slot, f"{slot}>{other}", f"{slot}>>{other}"}
    | {name + form for name in SLOT_NAMES for form in (f"_{slot}", f" {slot}", f" ({slot})")}
    for slot, other in ("ab", "ba")
)
TIES = {"tie", "tie (bothbad)", "a=b", "flip"}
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
NO_ERROR = re.compile(r"(no|not|non|without)[ _-]errors?")
ERROR_HEADING = re.compile(
    r"\W*(?P<heading>(judge|llm|api|call|json|parse|parsing|evaluation)[ _-](error|failed|failure)"
    r"|error( code)?|exception|timeout|timed out|(failed|unable) to parse( \w+){0,3}"
    r"|(the )?(request|connection|read|operation|read operation) (timed out|timeout)"
    r"|(connection|network|(internal )?server) error|rate.?limit (error|exceeded|reached)"
    r"|service unavailable"
    r"|(?-i:(\w+\.)*[A-Z]\w+(Error|Exception)))\s*(\.?$|[:(\]])",
    re.IGNORECASE,
)
"""How a reason starts that may be a failed call's, or may be about an error in the output.

It does not match 'Error handling is poor'.
"""
ERROR_WORDS = "error|fail|exception|time|unable|limit|unavailable"
"""Every match of `ERROR_HEADING` has one of these."""
FAILED_CALL = re.compile(
    r"\W*((judge|llm)[ _-](error|failed|failure)\s*($|[:(\]])|error\W*$"
    r"|(\w+\.)*(RateLimit|API(Connection|Timeout|Status))Error\b"
    r"|((api|call|evaluation)[ _-](error|failed|failure)|error( code)?|exception)\s*[:(\]]\W*"
    r"((error code: |http )?(40[0-4]|429|5[02]\d)(\W*$| - \{| too many| (client|server) error)"
    r"|rate.?limit(ed| exceeded| reached)|(connection error|request timed out)\W*$))",
    re.IGNORECASE,
)
"""A reason that clearly reports a failed call: it blames the judge, or is a provider's error."""
SENTENCE = re.compile(r"\b(the|an?) \w|\w[.。]$", re.IGNORECASE)
SYSTEM_ERROR_WORDS = re.compile(
    r"\b(api|http|server|service|request|connection|network|provider|model|judge|llm|grader|key"
    r"|quota|tokens?|retr(y|ies)|try again|unexpected|unknown|occurred|went wrong|pars(e|ing)"
    r"|timed out|rate.?limit\w*|unavailable|overloaded|429|5[02]\d"
    r"|content (filter\w*|(management )?polic(y|ies))|was (filtered|blocked)|openai|anthropic"
    r"|evaluat\w+|fail(ed|ure)|could not|cannot|unable|invalid|empty|exceeded|no (response|reply)"
    r"|\w+(error|exception))\b",
    re.IGNORECASE,
)
"""Words that point to a failure of a program or a provider, and not of the graded output."""
MAX_CATEGORIES = 50
MAX_CATEGORY_LENGTH = 60


def parse_number(text: str) -> float:
    """A number written with a decimal point or comma, or NaN."""
    text = text.lower().replace("−", "-")
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else math.nan


def is_non_grade(word: str) -> bool:
    """Whether a lower-case word records an abstention or a failed call."""
    return word in ABSTENTIONS or bool(FAILURE.fullmatch(word) and not NO_ERROR.fullmatch(word))


def error_grades(words: Collection[str]) -> set[str]:
    """Beside `no_error`, the lower-case words such as `error` that are grades, not failed calls."""
    if not any(map(NO_ERROR.fullmatch, words)):
        return set()
    errors = [word for word in words if word.endswith("error") and FAILURE.fullmatch(word)]
    return {word for word in errors if not SYSTEM_ERROR_WORDS.search(word.replace("_", " "))}


def is_criticism(text: str) -> bool:
    """Whether a text reads as a sentence about an output, with no sign of a program's error."""
    return bool(SENTENCE.search(text)) and not SYSTEM_ERROR_WORDS.search(text)


def may_report_failure(reason: str) -> bool:
    """Whether a reason starts like an error, and does not go on to criticise the output."""
    start = ERROR_HEADING.match(reason)
    if start is None:
        return False
    return bool(SYSTEM_ERROR_WORDS.search(start[0])) or not is_criticism(reason[start.end() :])


def reports_failure(error: str) -> bool:
    """Whether the text in a reply's `error` field is about the call, and not the output."""
    return error.lower() not in EMPTY | FAILS and not is_criticism(error)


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
