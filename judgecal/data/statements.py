"""What the options and the tables state of verdicts and labels: scales, categories and meanings."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from judgecal.data.ids import is_pairwise
from judgecal.data.options import ValueOptions
from judgecal.data.outcomes import Scale
from judgecal.data.outcomes.cells import GradeCells, OutcomeSpec, value_key
from judgecal.io import words
from judgecal.io.table import Table, as_text
from judgecal.messages import InputError, Notice, listing, quoted

NO_VALUE = "none"
PASS_FAIL_SCALE = re.compile(r"pass\W?(or)?[\W_]?fail", re.IGNORECASE)


def read_cells(verdicts: Table, labels: Table, options: ValueOptions) -> tuple[GradeCells, GradeCells]:
    """Both columns, with the user's meanings put in and with all that is stated of them."""
    meanings = value_mapping(options.get("value") or {})
    fractions = any(0 < words.parse_number(meaning) < 1 for meaning in meanings.values())
    shared = OutcomeSpec(2 if is_pairwise(verdicts) else 1, partial_credit=fractions)
    judge = _stated(shared, verdicts, "verdict", options.get("scale"), options.get("categories"))
    people = _stated(shared, labels, "label", options.get("label_scale"), options.get("categories"))
    if people.pass_fail and (scores := GradeCells.of(labels, "label", people, meanings)).is_score.any():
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
    return replace(verdicts, texts=[ends.get(text.lower(), text) for text in verdicts.texts])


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
    names = words.parse_list(categories) if isinstance(categories, str) else map(as_text, categories)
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
