"""What the options and the tables state of verdicts and labels: scales, categories and meanings."""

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
from judgecal.io import words
from judgecal.io.table import Table, as_text
from judgecal.messages import AmbiguousError, InputError, Notice, count, listing, quoted
from judgecal.stats.arrays import Bools, Floats

NO_VALUE = "none"
PASS_FAIL_SCALE = re.compile(r"pass\W?(or)?[\W_]?fail", re.IGNORECASE)


def read_cells(
    verdicts: Table, labels: Table, options: ValueOptions
) -> tuple[GradeCells, GradeCells]:
    """Both columns, with the user's meanings put in and with all that is stated of them."""
    meanings = value_mapping(options.get("value") or {})
    fractions = any(0 < words.parse_number(meaning) < 1 for meaning in meanings.values())
    shared = OutcomeSpec(2 if is_pairwise(verdicts) else 1, partial_credit=fractions)
    judge = _stated(shared, verdicts, "verdict", options.get("scale"), options.get("categories"))
    people = _stated(shared, labels, "label", options.get("label_scale"), options.get("categories"))
    if (
        people.pass_fail
        and (scores := GradeCells.of(labels, "label", people, meanings)).is_score.any()
    ):
        raise InputError(
            f"{scores.example(scores.is_score)} is a score, and `label_scale` says pass/fail. Say "
            "which scores pass with `label_pass_at`."
        )
    if options.get("pass_at") is not None and not people.scale:
        people = replace(people, pass_fail=True)
    verdict_cells = GradeCells.of(verdicts, "verdict", judge, meanings)
    if options.get("pass_at") is not None and verdict_cells.is_score.any():
        verdict_cells = _with_words_at_the_ends(verdict_cells)
    return verdict_cells, GradeCells.of(labels, "label", people, meanings)


def _with_words_at_the_ends(verdicts: GradeCells) -> GradeCells:
    """Beside scores that are to be cut, another judge's pass and fail are the scale's ends."""
    scale = verdicts.spec.scale or Scale.infer(verdicts.numbers)
    ends = dict.fromkeys(words.PASSES, f"{scale.high:g}")
    ends |= dict.fromkeys(words.FAILS, f"{scale.low:g}")
    texts = [ends.get(text.lower(), text) for text in verdicts.texts]
    return replace(verdicts, texts=texts, text_numbers=np.array([*map(words.parse_number, texts)]))


def _stated(
    shared: OutcomeSpec,
    table: Table,
    role: str,
    scale: str | Sequence[float] | None,
    categories: str | Sequence[str] | None,
) -> OutcomeSpec:
    """What the options say of a column, or else what its table records."""
    name = "scale" if role == "verdict" else "label_scale"
    if scale is None and any(re.search(r"\d to -?\d", text) for text in table.coded(name).names):
        scale = _recorded(table, name)
    categories = categories or _recorded(table, f"{role}_categories")
    names = (
        words.parse_list(categories) if isinstance(categories, str) else map(as_text, categories)
    )
    stated = replace(shared, categories=tuple(filter(None, map(str.strip, names))))
    if isinstance(scale, str) and PASS_FAIL_SCALE.fullmatch(scale):
        return replace(stated, pass_fail=True)
    return stated if scale is None else replace(stated, scale=Scale.parse(scale, f"`{name}`"))


def _recorded(table: Table, column: str) -> str:
    """The one thing that a column says on all the rows where it is filled in."""
    names = list(filter(None, table.coded(column).names)) if column in table else []
    if len(names) > 1:
        raise InputError(
            f"{table.name} has both {quoted(names[0])} and {quoted(names[1])} in its column "
            f"{quoted(column)}. Keep one, or give each its own criterion."
        )
    return names[0] if names else ""


def value_mapping(value: Mapping[str, str | float]) -> dict[str, str]:
    """The user's meanings by `meaning_key`, with `SKIP` for no grade."""
    meanings = {value_key(as_text(word)): as_text(meaning) for word, meaning in value.items()}
    for word, meaning in meanings.items():
        if not meaning:
            raise InputError(
                f"`value` gives {quoted(word)} no meaning. Write pass, fail, a, b, tie, a number, "
                "none, or the category that it stands for."
            )
    return {w: words.SKIP if m.lower() == NO_VALUE else m for w, m in meanings.items()}


def unused_meanings(verdicts: Table, labels: Table, options: ValueOptions) -> list[Notice]:
    """A notice if `value` gives a meaning to a word that no cell holds, as a slip would."""
    meanings = list(map(as_text, options.get("value") or ()))
    columns = [(verdicts, "verdict"), (labels, "label")] if meanings else []
    used = {value_key(text) for table, role in columns for text in table.coded(role).names}
    unused = [quoted(word) for word in meanings if value_key(word) not in used]
    message = f"`value` names {listing(unused)}, which no verdict or label says."
    return [Notice("unused_value", message)] if unused else []


FEW_STRAYS = 4
KNOWN_WORDS = words.PASSES | words.FAILS | words.FIRST_WINS | words.SECOND_WINS | words.TIES


@dataclass(frozen=True, eq=False)
class ParsedColumn:
    """A column's values on each row of its table, with NaN for none.

    Attributes:
        declined: The rows on which someone looked and gave no grade, as with `skip` or `unsure`.
    """

    table: Table
    outcome: Outcome
    values: Floats
    declined: Bools
    notices: tuple[Notice, ...] = ()


def parse_column(cells: GradeCells, outcome: Outcome) -> ParsedColumn:
    """Parse a column. A verdict that is not allowed is unscored, and such a label is an error."""
    texts = [text.lower() for text in cells.texts]
    values = np.array([outcome.parse(text) for text in texts], float)
    declined, off = np.zeros((2, len(texts)), bool)
    for code in np.flatnonzero(np.isnan(values) & (cells.counts > 0)).tolist():
        if words.is_non_grade(texts[code]):
            declined[code] = True
        elif texts[code] in words.EMPTY:
            continue
        elif outcome.violated_range(texts[code]):
            off[code] = True
        else:
            raise _not_a_value(cells, outcome, code, ~np.isnan(values))
    notices = (
        *_off_limits(cells, outcome, off, ~np.isnan(values)),
        *_doubts(cells, np.isnan(values)),
    )
    return ParsedColumn(cells.table, outcome, values[cells.codes], declined[cells.codes], notices)


def _not_a_value(cells: GradeCells, outcome: Outcome, code: int, given: Bools) -> InputError:
    this, text = np.arange(len(given)) == code, cells.texts[code].lower()
    of_another_kind = text in KNOWN_WORDS or not math.isnan(words.parse_number(text))
    if of_another_kind and given.any():
        return cells.mixed_kinds_error(given, this)
    doubt = (
        f"{cells.example(this)} is not a {cells.role}. Write {outcome.allowed_text}, or say what it "  # noqa: E501
        "means with `value={'WORD': 'MEANING'}`."
    )
    strays = [w for w in cells.words if math.isnan(outcome.parse(w)) and not words.is_non_grade(w)]
    if (
        len(strays) > FEW_STRAYS
        or sum(map(cells.words.__getitem__, strays)) > cells.counts[given].sum()
    ):
        return InputError(doubt)
    return AmbiguousError(
        f"{doubt} It may mean no grade.", [{"value": dict.fromkeys(strays, NO_VALUE)}]
    )


def _off_limits(cells: GradeCells, outcome: Outcome, off: Bools, given: Bools) -> list[Notice]:
    if not off.any():
        return []
    what, n = outcome.violated_range(cells.texts[int(off.argmax())]), int(cells.counts[off].sum())
    option = "`categories`" if outcome.categories else "`scale` or `label_scale`"
    if cells.role == "label":
        raise InputError(f"{cells.example(off)} is off {what}. Mend it, or set {option}.")
    if outcome.scale and n > cells.counts[given].sum() and cells.is_score[off].sum() > 1:
        raise InputError(
            f"{cells.example(off)} is off {what}, as most verdicts are. `scale` is the judge's "
            "range, and `label_scale` the people's."
        )
    message = f"Unscored, being off {what}: {count(n, 'verdict')} ({cells.example(off)})."
    return [Notice("off_scale", message)]


def _doubts(cells: GradeCells, no_value: Bools) -> list[Notice]:
    """A word such as 'unknown' could have been meant as a category, so say how it was read."""
    doubtful = cells.matching(*words.ABSTENTIONS, "n/a", NO_VALUE) & no_value & (cells.counts > 0)
    doubts = [cells.texts[code] for code in np.flatnonzero(doubtful)]
    if not doubts:
        return []
    read_as = "unscored" if cells.role == "verdict" else "no label"
    message = (
        f"Read as {read_as}: the {cells.role} {listing(map(quoted, doubts))}, on "
        f"{count(int(cells.counts[doubtful].sum()), 'row')}. If it is a category, list them all "
        "with `categories`."
    )
    return [Notice("no_grade", message)]


def pass_mark(options: ValueOptions) -> float | None:
    """The judge's threshold, which must be a number by the time that values are read."""
    pass_at = options.get("pass_at")
    if isinstance(pass_at, str):
        raise InputError(f"`pass_at` is {quoted(pass_at)}. Give a number. An audit can pick one.")
    return pass_at


def apply_pass_marks(
    verdicts: ParsedColumn, labels: ParsedColumn, options: ValueOptions
) -> tuple[ParsedColumn, ParsedColumn]:
    """Scores as pass/fail. Across two scales, `pass_at` alone cuts the one that it lies on."""
    pass_at, label_pass_at = pass_mark(options), options.get("label_pass_at")
    if label_pass_at is not None:
        return _cut(verdicts, pass_at, "pass_at"), _cut(labels, label_pass_at, "label_pass_at")
    scales = [*dict.fromkeys(s.outcome.scale for s in (verdicts, labels) if s.outcome.scale)]
    if pass_at is None or not scales:
        return verdicts, labels
    fitting = [scale for scale in scales if scale.low < pass_at <= scale.high] or scales[:1]
    if len(fitting) > 1:
        raise InputError(
            f"`pass_at` is {pass_at:g}, which lies on the judge's scale ({scales[0]}) and on the "
            f"people's ({scales[1]}). Give the judge's threshold there, and the people's with "
            "`label_pass_at`."
        )
    first, second = (
        _cut(side, pass_at, "pass_at") if side.outcome.scale in fitting else side
        for side in (verdicts, labels)
    )
    return first, second


def _cut(side: ParsedColumn, threshold: float | None, option: str) -> ParsedColumn:
    scale = side.outcome.scale
    if threshold is None or scale is None:
        return side
    if not scale.low < threshold <= scale.high:
        raise InputError(f"`{option}` is {threshold:g}, off the scale of {scale}. Check both.")
    passed = np.where(np.isnan(side.values), np.nan, side.values >= scale.normalise(threshold))
    return replace(side, outcome=PassFail(), values=passed)
