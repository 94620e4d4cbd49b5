"""The outcomes of one criterion, from its verdicts and labels and from the rest of their file."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from judgecal.checks import pick
from judgecal.data.items import is_pairwise
from judgecal.data.options import ValueOptions
from judgecal.data.outcomes import OUTCOMES
from judgecal.data.outcomes.base import Outcome
from judgecal.data.outcomes.cells import GradeCells, OutcomeSpec, category_key
from judgecal.data.outcomes.kinds import Category, Score
from judgecal.data.outcomes.scale import Scale
from judgecal.ingest.categories import infer_categories
from judgecal.ingest.scales import infer_scale, scales_differ
from judgecal.ingest.values import NO_VALUE, pass_mark, read_cells
from judgecal.io import words
from judgecal.io.table import Table
from judgecal.messages import AmbiguousError, InputError, listing, quoted
from judgecal.stats.arrays import Floats

JudgeSelection = str | Sequence[str] | None


def infer_outcomes(
    cells: tuple[GradeCells, GradeCells], whole: tuple[Table, Table] | None, options: ValueOptions
) -> tuple[Outcome, Outcome]:
    """A criterion's outcomes. `whole` has the tables that it shares with others, if it does."""
    found = _outcomes_of(*cells)
    if whole and _may_be_the_low_end(cells, found):
        return _of_whole_file(read_cells(*whole, options), cells) or found
    return found


def _may_be_the_low_end(
    cells: tuple[GradeCells, GradeCells], found: tuple[Outcome, Outcome]
) -> bool:
    """Whether a criterion has nothing but ones, or zeros and ones on one side and more opposite."""
    only_ones = all((side.numbers == 1).all() for side in cells)
    return not any(side.words for side in cells) and (
        only_ones or found[0].binary != found[1].binary
    )


def _of_whole_file(
    whole: tuple[GradeCells, GradeCells], own: tuple[GradeCells, GradeCells]
) -> tuple[Outcome, Outcome] | None:
    """The one scale of the other criteria, if both sides use it and these numbers fit it."""
    if any(side.words or (len(side.numbers) and not side.is_score.any()) for side in whole):
        return None
    lowest = min(side.numbers.min(initial=1) for side in whole)
    if lowest < 1 and not any(side.is_score.any() for side in own):
        return None  # Ones are passes in a file that has zeros.
    judge, people = _outcomes_of(*whole)
    fits = (
        judge.scale
        and judge.scale.span > 1
        and all(judge.scale.contains(s.numbers).all() for s in own)
    )
    return (judge, people) if judge == people and fits else None


def cells_on_one_scale(
    judged: Table, labelled: Table, options: ValueOptions, judge: JudgeSelection
) -> tuple[GradeCells, GradeCells]:
    """The cells of both tables, without any judge that is not wanted and has another scale."""
    cells = read_cells(judged, labelled, options)
    clash = _judges_on_two_scales(cells[0])
    if clash and judge:
        judges = judged.coded("judge")
        wanted = np.isin(judges.codes, pick(judges.names, judge, "judge"))
        return cells_on_one_scale(judged.take(wanted), labelled, options, None)
    if clash:
        raise InputError(
            f"In {judged.name}, {clash} Choose judges of one scale with `judge`. If they "
            "share a range all the same, state it with `scale`."
        )
    return cells


def check_options_apply(options: ValueOptions, outcomes: list[Outcome]) -> None:
    """An option on scores or categories must find some, or the user has the wrong file."""
    unused = []
    if not any(outcome.scale for outcome in outcomes):
        pass_at, binary = pass_mark(options), all(outcome.binary for outcome in outcomes)
        if pass_at is not None and not (binary and 0 < pass_at <= 1):
            unused.append("pass_at")
        unused += [name for name in ("scale", "label_pass_at") if options.get(name) is not None]
    if options.get("categories") and not any(outcome.categories for outcome in outcomes):
        unused.append("categories")
    for option in unused:
        verdicts = outcomes[0].style.description
        raise InputError(f"`{option}` does not fit verdicts that are {verdicts}. Leave it out.")


def _outcomes_of(verdicts: GradeCells, labels: GradeCells) -> tuple[Outcome, Outcome]:
    """The outcome of the verdicts and of the labels. A column with no grade takes the other's."""
    judge, people = _recognise(verdicts, labels), _recognise(labels, verdicts)
    if _says_nothing(labels):
        return judge, judge
    return (people, people) if _says_nothing(verdicts) else (judge, people)


def _says_nothing(cells: GradeCells) -> bool:
    stated = cells.spec
    grades = [word for word in cells.words if word != NO_VALUE and not words.is_non_grade(word)]
    return not (grades or len(cells.numbers) or stated.scale or stated.pass_fail)


def _judges_on_two_scales(verdicts: GradeCells) -> str | None:
    """If two judges plainly score on different scales, a sentence that says so."""
    if not verdicts.is_score.any() or "judge" not in verdicts.table:
        return None
    judge, number = verdicts.table.coded("judge"), verdicts.text_numbers[verdicts.codes]
    known = ~np.isnan(number)
    order = np.argsort(judge.codes[known], kind="stable")
    starts = np.searchsorted(judge.codes[known][order], np.arange(1, len(judge.names)))
    by_scale: dict[Scale, tuple[str, Floats]] = {}
    for name, numbers in zip(judge.names, np.split(number[known][order], starts), strict=True):
        if len(set(numbers[:1000].tolist())) > 1:
            by_scale.setdefault(Scale.infer(numbers), (name, numbers))
    for (one, (name, numbers)), (another, (other, others)) in combinations(by_scale.items(), 2):
        if scales_differ(numbers, others, one_is_stated=bool(verdicts.spec.scale)):
            return f"{quoted(name)} scores from {one}, and {quoted(other)} from {another}."
    return None


SIDE_WORDS = words.FIRST_WINS | words.SECOND_WINS
PAIR_WORDS = SIDE_WORDS | words.TIES
OTHER_GRADES = words.PASSES | words.FAILS | {"d"}
"""With a C or a D, the letters are grades and not sides."""
FEW_STRAYS = 0.1
MOST_TO_OFFER = 4
TWO_TEXTS = re.compile(r"(response|answer|output|completion|summary|text)[ _.]?(2|b)")
CODINGS = (
    {"1": "a", "2": "b", "0": "tie"},
    {"1": "a", "2": "b", "3": "tie"},
    {"0": "a", "1": "b", "2": "tie"},
)


def with_pairs_named(judged: Table, labelled: Table, options: ValueOptions) -> tuple[Table, Table]:
    """If the grades are a, b and tie, a table with no agents compares the two called A and B."""
    if "verdict" not in judged or "criterion" in judged or options.get("categories"):
        return judged, labelled
    sides = read_cells(judged, labelled, options)
    said = sides[0].words + sides[1].words
    strays = [word for word in said if word not in PAIR_WORDS and not words.is_non_grade(word)]
    n_others = sum(said[word] for word in strays)
    n_codes = sum(len(side.numbers) for side in sides)
    if n_others > FEW_STRAYS * (said.total() + n_codes) or said.keys() & OTHER_GRADES:
        return judged, labelled
    paired = is_pairwise(judged) or is_pairwise(labelled)
    shows_pairs = any(TWO_TEXTS.fullmatch(c) for t in (judged, labelled) for c in t.columns)
    stated = options.get("scale") or options.get("label_scale") or options.get("pass_at")
    if n_codes and not stated and (paired or shows_pairs):
        _ask_what_codes_mean(sides, sorted(strays) if len(strays) <= MOST_TO_OFFER else [])
    several_agents = len(judged.coded("agent").names) > 1
    if n_codes or paired or several_agents or not said.keys() & SIDE_WORDS:
        return judged, labelled
    named = _named(judged)
    return named, named if labelled is judged else _named(labelled)


def _named(table: Table) -> Table:
    frame = table.frame.drop(columns="agent", errors="ignore").assign(agent_a="A", agent_b="B")
    return replace(table, frame=frame)


def _ask_what_codes_mean(sides: tuple[GradeCells, GradeCells], strays: list[str]) -> None:
    """The file cannot say which code is the tie. A side that has a word for it has no such code."""
    used = [{f"{number:g}" for number in set(side.numbers.tolist())} for side in sides]
    codes, table = set.union(*used), sides[0].table
    no_tie = {c for own, side in zip(used, sides, strict=True) if "tie" in side.words for c in own}
    choices: list[dict[str, object]] = []
    for coding in (coding for coding in CODINGS if codes <= coding.keys()):
        meanings = {code: coding[code] for code in coding if code in codes}
        choice: dict[str, object] = {"value": meanings | dict.fromkeys(strays, NO_VALUE)}
        has_both_sides = len(codes) != 2 or "tie" not in map(coding.get, codes)
        if has_both_sides and "tie" not in map(coding.get, no_tie) and choice not in choices:
            choices.append(choice)
    if choices and not (is_pairwise(table) or no_tie):
        choices.append({"categories": ",".join(sorted(codes))})
    if choices:
        winners = listing(sorted(codes))
        raise AmbiguousError(f"{table.name} compares two outputs, coded {winners}.", choices)


def _recognise(cells: GradeCells, other: GradeCells) -> Outcome:
    inference = {Score: _recognise_score, Category: _recognise_categories}
    return next(filter(None, (inference.get(k, k.recognise)(cells, other) for k in OUTCOMES)))


def _recognise_score(cells: GradeCells, other: GradeCells) -> Outcome | None:
    scale = infer_scale(cells, other)
    return Score(scale) if scale else None


def _recognise_categories(cells: GradeCells, other: GradeCells) -> Outcome | None:
    verdicts, labels = (cells, other) if cells.role == "verdict" else (other, cells)
    both = (*verdicts.spec.categories, *labels.spec.categories)
    listed = {category_key(name): name for name in both}
    if listed.keys() & map(category_key, [*verdicts.texts, *labels.texts]):
        Category.from_stated(verdicts.spec)
        return Category.from_stated(OutcomeSpec(categories=tuple(listed.values())))
    if listed and verdicts.is_empty and labels.is_empty:
        return Category.from_stated(verdicts.spec)
    found = infer_categories(verdicts, labels)
    return Category(categories=found) if found else None
