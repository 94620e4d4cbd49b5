"""From the cells of the `verdict` and `label` columns to numbers.

`read_cells` reads both columns with what the options and tables state of them. Once `outcomes` has
chosen their outcomes, `parse_column` gives the numbers, and `apply_pass_marks` turns scores into
pass and fail if the user asked for that.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from judgecal.data.items import is_pairwise
from judgecal.data.options import ValueOptions
from judgecal.data.outcomes.base import Outcome
from judgecal.data.outcomes.cells import GradeCells, OutcomeSpec, value_key
from judgecal.data.outcomes.kinds import PassFail
from judgecal.data.outcomes.scale import Scale
from judgecal.ingest.failed_calls import is_reason_key, stated_failed_calls
from judgecal.io import words
from judgecal.io.table import Table, as_text
from judgecal.messages import (
    AmbiguousError,
    InputError,
    Message,
    Notice,
    Option,
    count,
    listing,
    quoted,
)
from judgecal.stats.arrays import Bools, Floats

NO_VALUE = "none"
"""In the `value` option, the meaning of a word that gives no grade."""
PASS_FAIL_SCALE = re.compile(r"pass\W?(or)?[\W_]?fail", re.IGNORECASE)
RECORDED_SCALE = re.compile(r"\d to -?\d")
"""How judgecal writes a scale in a table. A user's own `scale` column may mean anything."""
KNOWN_WORDS = words.PASSES | words.FAILS | words.FIRST_WINS | words.SECOND_WINS | words.TIES
MAX_OFFERED_WORDS = 4


# Cells, with what is stated of them


def read_cells(
    verdicts: Table, labels: Table, options: ValueOptions
) -> tuple[GradeCells, GradeCells]:
    """The cells of the verdicts and of the labels, after the user's `value` mapping."""
    meanings = value_mapping(options.get("value") or {})
    common = OutcomeSpec(
        n_outputs=2 if is_pairwise(verdicts) else 1,
        partial_credit=any(0 < words.parse_number(meaning) < 1 for meaning in meanings.values()),
    )
    categories = options.get("categories")
    verdict_spec = _stated_spec(common, verdicts, "verdict", options.get("scale"), categories)
    label_spec = _stated_spec(common, labels, "label", options.get("label_scale"), categories)
    verdict_cells = GradeCells.of(verdicts, "verdict", verdict_spec, meanings)
    verdict_cells = _without_failed_calls(verdict_cells, options)
    label_cells = GradeCells.of(labels, "label", label_spec, meanings)
    if label_spec.pass_fail and label_cells.has_scores:
        raise InputError(
            "{cell} is a score, and `label_scale` says pass/fail. Say which scores pass with "
            "`label_pass_at`.",
            cell=label_cells.example(label_cells.is_score),
        )
    if options.get("pass_at") is not None:
        if not label_spec.scale:
            label_cells = replace(label_cells, spec=replace(label_spec, pass_fail=True))
        if verdict_cells.has_scores:
            verdict_cells = _with_words_as_scale_ends(verdict_cells)
    return verdict_cells, label_cells


def _without_failed_calls(verdicts: GradeCells, options: ValueOptions) -> GradeCells:
    """Empty the verdicts whose reason, as the user states, reports a failed call."""
    if "verdict" not in verdicts.table:
        return verdicts
    texts = map(str.lower, verdicts.texts)
    is_grade = np.array(
        [not (text in words.EMPTY or words.is_non_grade(text)) for text in texts], bool
    )
    failed = stated_failed_calls(
        verdicts.table, is_grade[verdicts.codes], options.get("value") or {}
    )
    if not failed.any():
        return verdicts
    return replace(
        verdicts,
        codes=np.where(failed, len(verdicts.texts), verdicts.codes),
        texts=[*verdicts.texts, ""],
        text_numbers=np.append(verdicts.text_numbers, np.nan),
    )


def _stated_spec(
    common: OutcomeSpec,
    table: Table,
    role: str,
    scale: str | Sequence[float] | None,
    categories: str | Sequence[str] | None,
) -> OutcomeSpec:
    """What the options state of a column, or else what its table records."""
    option = "scale" if role == "verdict" else "label_scale"
    if scale is None and any(map(RECORDED_SCALE.search, table.coded(option).names)):
        scale = _recorded_value(table, option)
    categories = categories or _recorded_value(table, f"{role}_categories")
    names = (
        words.parse_list(categories) if isinstance(categories, str) else map(as_text, categories)
    )
    spec = replace(common, categories=tuple(filter(None, map(str.strip, names))))
    if scale is None:
        return spec
    if isinstance(scale, str) and PASS_FAIL_SCALE.fullmatch(scale):
        return replace(spec, pass_fail=True)
    return replace(spec, scale=Scale.parse(scale, Message("{option}", option=Option(option))))


def _recorded_value(table: Table, column: str) -> str:
    """The one value that a column has on every row where it is filled in, or ''."""
    values = [text for text in table.coded(column).names if text]
    if len(values) > 1:
        raise InputError(
            "{table} has both {first} and {second} in its column {column}. Keep one, or give each "
            "its own criterion.",
            table=table.name,
            first=quoted(values[0]),
            second=quoted(values[1]),
            column=quoted(column),
        )
    return values[0] if values else ""


def _with_words_as_scale_ends(verdicts: GradeCells) -> GradeCells:
    """Beside scores that get a pass mark, another judge's pass and fail are the scale's ends."""
    scale = verdicts.spec.scale or Scale.infer(verdicts.numbers)
    ends = dict.fromkeys(words.PASSES, f"{scale.high:g}")
    ends |= dict.fromkeys(words.FAILS, f"{scale.low:g}")
    texts = [ends.get(text.lower(), text) for text in verdicts.texts]
    numbers = np.array([words.parse_number(text) for text in texts])
    return replace(verdicts, texts=texts, text_numbers=numbers)


def value_mapping(value: Mapping[str, str | float]) -> dict[str, str]:
    """The `value` option keyed by `value_key`, with `SKIP` for words that give no grade."""
    meanings = {}
    for word, stated in value.items():
        if is_reason_key(word):
            continue
        key, meaning = value_key(as_text(word)), as_text(stated)
        if not meaning:
            raise InputError(
                "`value` gives {word} no meaning. Write pass, fail, a, b, tie, a number, none, or "
                "the category that it stands for.",
                word=quoted(key),
            )
        meanings[key] = words.SKIP if meaning.lower() == NO_VALUE else meaning
    return meanings


def unused_value_warnings(verdicts: Table, labels: Table, options: ValueOptions) -> list[Notice]:
    """Warn if `value` gives a meaning to a word that no cell holds, which may be a typo."""
    stated = [as_text(word) for word in options.get("value") or () if not is_reason_key(word)]
    if not stated:
        return []
    used = set(map(value_key, verdicts.coded("verdict").names + labels.coded("label").names))
    unused = [quoted(word) for word in stated if value_key(word) not in used]
    if not unused:
        return []
    message = Message(
        "`value` names {words}, which no verdict or label says.", words=listing(unused)
    )
    return [Notice("unused_value", message)]


# Parsing


@dataclass(frozen=True, eq=False)
class ParsedColumn:
    """A column of grades as the numbers of its outcome.

    Attributes:
        values: Each row's value, or NaN for none.
        declined: The rows on which the grader gave no grade on purpose, as with `skip` or `unsure`.
    """

    table: Table
    outcome: Outcome
    values: Floats
    declined: Bools
    notices: tuple[Notice, ...] = ()


def parse_column(cells: GradeCells, outcome: Outcome) -> ParsedColumn:
    """Parse a column. A verdict that is out of range is unscored, and such a label is an error."""
    texts = [text.lower() for text in cells.texts]
    values = np.array([outcome.value_of(text) for text in texts], float)
    is_valid = ~np.isnan(values)
    declined, out_of_range = np.zeros((2, len(texts)), bool)
    for code in np.flatnonzero(~is_valid & (cells.counts > 0)).tolist():
        if words.is_non_grade(texts[code]):
            declined[code] = True
        elif texts[code] in words.EMPTY:
            continue
        elif outcome.violated_range(texts[code]):
            out_of_range[code] = True
        else:
            raise _invalid_cell_error(cells, outcome, code, is_valid)
    notices = (
        *_out_of_range_warnings(cells, outcome, out_of_range, is_valid),
        *_abstention_warnings(cells, is_valid),
    )
    return ParsedColumn(cells.table, outcome, values[cells.codes], declined[cells.codes], notices)


def _invalid_cell_error(
    cells: GradeCells, outcome: Outcome, code: int, is_valid: Bools
) -> InputError:
    """The error for a text that the outcome cannot parse. A few rare words may mean no grade."""
    text, is_this_text = cells.texts[code].lower(), np.arange(len(is_valid)) == code
    is_of_another_kind = text in KNOWN_WORDS or not math.isnan(cells.text_numbers[code])
    if is_of_another_kind and is_valid.any():
        return cells.mixed_kinds_error(is_valid, is_this_text)
    message = Message(
        "{cell} is not a {role}. Write {allowed}, or say what it means with "
        "`value={{'WORD': 'MEANING'}}`.",
        cell=cells.example(is_this_text),
        role=cells.role,
        allowed=outcome.allowed_text,
    )
    unknown = [w for w in cells.words if math.isnan(outcome.parse(w)) and not words.is_non_grade(w)]
    n_unknown = sum(cells.words[word] for word in unknown)
    if not 0 < len(unknown) <= MAX_OFFERED_WORDS or n_unknown > cells.counts[is_valid].sum():
        return InputError(message)
    choice = {"value": dict.fromkeys(unknown, NO_VALUE)}
    return AmbiguousError(message + " It may mean no grade.", [choice])


def _out_of_range_warnings(
    cells: GradeCells, outcome: Outcome, out_of_range: Bools, is_valid: Bools
) -> list[Notice]:
    if not out_of_range.any():
        return []
    cell = cells.example(out_of_range)
    allowed = outcome.violated_range(cells.texts[int(out_of_range.argmax())])
    n_rows = int(cells.counts[out_of_range].sum())
    if cells.role == "label":
        option = Message("`categories`" if outcome.categories else "`scale` or `label_scale`")
        raise InputError(
            "{cell} is off {allowed}. Fix it, or set {option}.",
            cell=cell,
            allowed=allowed,
            option=option,
        )
    are_most = n_rows > cells.counts[is_valid].sum()
    if outcome.scale and are_most and cells.is_score[out_of_range].sum() > 1:
        raise InputError(
            "{cell} is off {allowed}, as most verdicts are. `scale` is the judge's range, and "
            "`label_scale` the people's.",
            cell=cell,
            allowed=allowed,
        )
    n_verdicts = cells.table.count_in_file(out_of_range[cells.codes], "judge", "repeat")
    message = Message(
        "Unscored, being off {allowed}: {verdicts} ({cell}).",
        allowed=allowed,
        verdicts=count(n_verdicts, "verdict"),
        cell=cell,
    )
    return [Notice("off_scale", message)]


def _abstention_warnings(cells: GradeCells, is_valid: Bools) -> list[Notice]:
    """Say how a word such as 'unknown' was read, since it could have been meant as a category."""
    abstains = cells.matching(*words.ABSTENTIONS, "n/a", NO_VALUE) & ~is_valid & (cells.counts > 0)
    if not abstains.any():
        return []
    message = Message(
        "Read as {meaning}: the {role} {words}, on {rows}. If it is a category, list them all with "
        "`categories`.",
        meaning="unscored" if cells.role == "verdict" else "no label",
        role=cells.role,
        words=listing(quoted(cells.texts[code]) for code in np.flatnonzero(abstains)),
        rows=count(cells.table.count_in_file(abstains[cells.codes]), "row"),
    )
    return [Notice("no_grade", message)]


# Pass marks


def pass_mark(options: ValueOptions) -> float | None:
    """The `pass_at` option, which must be a number by the time that values are read."""
    pass_at = options.get("pass_at")
    if isinstance(pass_at, str):
        raise InputError(
            "`pass_at` is {value}. Give a number. An audit can pick one.", value=quoted(pass_at)
        )
    return pass_at


def apply_pass_marks(
    verdicts: ParsedColumn, labels: ParsedColumn, options: ValueOptions
) -> tuple[ParsedColumn, ParsedColumn]:
    """Turn scores into pass and fail. With two scales, `pass_at` alone applies where it fits."""
    pass_at, label_pass_at = pass_mark(options), options.get("label_pass_at")
    if label_pass_at is not None:
        return (
            _binarise(verdicts, pass_at, "pass_at"),
            _binarise(labels, label_pass_at, "label_pass_at"),
        )
    scales = list(dict.fromkeys(filter(None, [verdicts.outcome.scale, labels.outcome.scale])))
    if pass_at is None or not scales:
        return verdicts, labels
    scored = [column.outcome for column in (verdicts, labels) if column.outcome.scale]
    can_cut = {outcome.scale for outcome in scored if _cut_point(outcome, pass_at) > 0}
    fitting = [scale for scale in scales if scale in can_cut] or scales[:1]
    if len(fitting) > 1:
        raise InputError(
            "`pass_at` is {pass_at:g}, which lies on the judge's scale ({judge}) and on the "
            "people's ({people}). Give the judge's threshold there, and the people's with "
            "`label_pass_at`.",
            pass_at=pass_at,
            judge=scales[0],
            people=scales[1],
        )
    if verdicts.outcome.scale in fitting:
        verdicts = _binarise(verdicts, pass_at, "pass_at")
    if labels.outcome.scale in fitting:
        labels = _binarise(labels, pass_at, "pass_at")
    return verdicts, labels


def _cut_point(outcome: Outcome, score: float) -> float:
    """The lowest value that passes if this score does, or NaN if the score is off the scale."""
    return outcome.value_of(repr(float(score)))


def _binarise(column: ParsedColumn, threshold: float | None, option: str) -> ParsedColumn:
    scale = column.outcome.scale
    if threshold is None or scale is None:
        return column
    cut = _cut_point(column.outcome, threshold)
    if not cut > 0:
        raise InputError(
            "{option} is {threshold:g}, off the scale of {scale}. Check both.",
            option=Option(option),
            threshold=threshold,
            scale=scale,
        )
    passed = np.where(np.isnan(column.values), np.nan, column.values >= cut)
    return replace(column, outcome=PassFail(direction=column.outcome.direction), values=passed)
