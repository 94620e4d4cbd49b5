"""Verdicts that only stand in for an error, as scripts write a fail or a 0 when a call fails.

A reason that clearly reports a failed call, such as `judge_error: 429`, makes its verdict unscored
(`failed_call_rows`). A criticism, such as `Error: the total is off.`, leaves it standing. The user
is asked about anything between, such as `Timeout` (`stated_failed_calls`).
"""

import re
from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from judgecal.ingest.columns import ColumnProfile, profiles
from judgecal.ingest.roles import unassigned_columns
from judgecal.io import column_names as vocabulary
from judgecal.io.table import CodedColumn, Table
from judgecal.io.words import ERROR_HEADING, ERROR_WORDS, FAILED_CALL, may_report_failure
from judgecal.messages import AmbiguousError, InputError, Message, quoted
from judgecal.stats.arrays import Bools

REASON_PREFIX = "reason:"
"""In the `value` option, this marks the start of a judge's reason, as in `reason:Timeout`."""
REASON_MEANINGS = ("verdict", "none")


def failed_call_rows(table: Table) -> Bools:
    """The rows on which the judge's reason, or its column of errors, clearly reports a failure."""
    failed = np.zeros(len(table), bool)
    for column in profiles(table, unassigned_columns(table, {})):
        holds_errors = column.named_for_judge and column.words[-1] == "error"
        if _holds_reasons(column) or (holds_errors and not column.named_for_people):
            coded = table.coded(column.key)
            reports = may_report_failure if holds_errors else FAILED_CALL.match
            codes = [code for code, start in _error_headings(coded) if reports(start.string)]
            failed |= np.isin(coded.codes, codes)
    return failed


def _holds_reasons(column: ColumnProfile) -> bool:
    return column.has_word(vocabulary.EXPLANATIONS) and not column.named_for_people


def _error_headings(coded: CodedColumn) -> Iterator[tuple[int, re.Match[str]]]:
    """The codes of the texts that start like an error. Arrow first rules out most, for speed."""
    texts = pa.array(coded.names, pa.large_string())
    may_match = pc.match_substring_regex(texts, ERROR_WORDS, ignore_case=True)
    for code in np.flatnonzero(may_match).tolist():
        if start := ERROR_HEADING.match(coded.names[code]):
            yield code, start


def stated_failed_calls(table: Table, has_verdict: Bools, value: Mapping[str, object]) -> Bools:
    """The rows whose reason reports a failed call, according to the `value` option.

    Raises:
        AmbiguousError: If a verdict's reason may be an error, and `value` does not say.
    """
    stated = {
        word.lower(): str(meaning).lower() for word, meaning in value.items() if is_reason_key(word)
    }
    for key, meaning in stated.items():
        if meaning not in REASON_MEANINGS:
            raise InputError(
                "`value` gives {key} the meaning {meaning}. Write verdict or none.",
                key=quoted(key),
                meaning=quoted(meaning),
            )
    failed = np.zeros(len(table), bool)
    for column in filter(_holds_reasons, profiles(table, table.columns)):
        coded = table.coded(column.key)
        is_used = np.bincount(coded.codes[has_verdict], minlength=len(coded.names)) > 0
        is_failure = np.zeros(len(coded.names), bool)
        for code, start in _error_headings(coded):
            text, key = start.string, REASON_PREFIX + start["heading"]
            if key.lower() not in stated and is_used[code] and may_report_failure(text):
                row = int(np.argmax((coded.codes == code) & has_verdict))
                doubt = Message(
                    "{location}: the judge's reason is {reason}. Reasons that start so may be "
                    "about the output (verdict), or mean that the call to the judge failed (none).",
                    location=table.location(row),
                    reason=quoted(text),
                )
                raise AmbiguousError(doubt, [{"value": {key: each}} for each in REASON_MEANINGS])
            is_failure[code] = stated.get(key.lower()) == "none"
        failed |= is_failure[coded.codes]
    return failed


def is_reason_key(word: object) -> bool:
    """Whether a key of the `value` option is about reasons, and not about a grade."""
    return str(word).lower().startswith(REASON_PREFIX)
