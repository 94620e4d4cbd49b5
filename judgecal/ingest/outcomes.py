"""Choose the outcome of a criterion's verdicts and labels: pass/fail, score, category or pair.

Each kind in `OUTCOMES` is tried in turn, and the first that recognises a column takes it. Scores
and categories need inference of their own, which is in `scales` and `categories`.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from judgecal.checks import select_names
from judgecal.data.items import PAIR_COLUMNS, is_pairwise
from judgecal.data.options import ValueOptions
from judgecal.data.outcomes import OUTCOMES
from judgecal.data.outcomes.base import Outcome
from judgecal.data.outcomes.cells import GradeCells, OutcomeSpec, category_key, grade_names
from judgecal.data.outcomes.kinds import Category, Score
from judgecal.data.outcomes.scale import Scale
from judgecal.ingest.categories import check_not_class_codes, infer_categories
from judgecal.ingest.columns import WINNER_CODINGS
from judgecal.ingest.direction import stated_directions, with_directions
from judgecal.ingest.scales import infer_scale, narrowest_likely_scale, scales_differ
from judgecal.ingest.values import MAX_OFFERED_WORDS, NO_VALUE, pass_mark, read_cells
from judgecal.io import words
from judgecal.io.column_names import WINNERS, has_word
from judgecal.io.table import Table
from judgecal.messages import AmbiguousError, InputError, Message, Option, listing, quoted
from judgecal.stats.arrays import Floats

JudgeSelection = str | Sequence[str] | None
BothCells = tuple[GradeCells, GradeCells]
"""The cells of the verdicts, and of the labels."""
BothOutcomes = tuple[Outcome, Outcome]
"""The outcome of the verdicts, and of the labels."""

N_CHECKED_FOR_VARIATION = 1000
WINNER_WORDS = words.FIRST_WINS | words.SECOND_WINS
PAIR_WORDS = WINNER_WORDS | words.TIES
NOT_PAIR_WORDS = words.PASSES | words.FAILS | {"d"}
"""Beside a C or a D, the letters A and B are grades and not sides."""
MAX_OTHER_WORDS_SHARE = 0.1
SECOND_TEXT_COLUMN = re.compile(r"(response|answer|output|completion|summary|text)[ _.]?(2|b)")


def infer_outcomes(
    cells: BothCells,
    criterion: str | None,
    whole: tuple[Table, Table] | None,
    options: ValueOptions,
) -> BothOutcomes:
    """The outcomes of one criterion, with their directions.

    Args:
        whole: The tables of all criteria, if there are several. A criterion that happens to have
            only the lowest scores takes its scale from them.
    """
    outcomes = _recognise_both(*cells)
    if whole and _may_be_low_end_of_scale(cells, outcomes):
        outcomes = _outcomes_of_whole_file(read_cells(*whole, options), cells) or outcomes
    has_pass_mark = options.get("pass_at") is not None or options.get("label_pass_at") is not None
    scale = outcomes[0].scale
    if scale and scale.inferred and outcomes[0] == outcomes[1] and not has_pass_mark:
        check_not_class_codes(cells, scale, criterion, is_one_of_several=whole is not None)
        narrowest = narrowest_likely_scale(scale, cells)
        if whole and narrowest != scale:  # The other criteria may reach the top.
            narrowest = narrowest_likely_scale(scale, read_cells(*whole, options))
        outcomes = replace(outcomes[0], scale=narrowest), replace(outcomes[1], scale=narrowest)
    return with_directions(outcomes, cells, criterion, options)


def _recognise_both(verdicts: GradeCells, labels: GradeCells) -> BothOutcomes:
    """A column that shows nothing of its outcome takes the other's."""
    judge, people = _recognise(verdicts, labels), _recognise(labels, verdicts)
    if _is_uninformative(labels):
        return judge, judge
    if _is_uninformative(verdicts):
        return people, people
    return judge, people


def _is_uninformative(cells: GradeCells) -> bool:
    has_grade_words = any(w != NO_VALUE and not words.is_non_grade(w) for w in cells.words)
    return not (has_grade_words or len(cells.numbers) or cells.spec.scale or cells.spec.pass_fail)


def _recognise(cells: GradeCells, other: GradeCells) -> Outcome:
    inferred: dict[type[Outcome], Callable[[GradeCells, GradeCells], Outcome | None]] = {
        Score: _recognise_score,
        Category: _recognise_categories,
    }
    recognisers = (inferred.get(kind, kind.recognise) for kind in OUTCOMES)
    return next(filter(None, (recognise(cells, other) for recognise in recognisers)))


def _recognise_score(cells: GradeCells, other: GradeCells) -> Outcome | None:
    scale = infer_scale(cells, other)
    return Score(scale) if scale else None


def _recognise_categories(cells: GradeCells, other: GradeCells) -> Outcome | None:
    """Stated categories count if either column uses one. Otherwise they are inferred."""
    verdicts, labels = (cells, other) if cells.role == "verdict" else (other, cells)
    stated = {
        category_key(name): name for name in verdicts.spec.categories + labels.spec.categories
    }
    if stated.keys() & map(category_key, verdicts.texts + labels.texts):
        Category.from_stated(verdicts.spec)  # This rejects duplicates, which `stated` has merged.
        return Category.from_stated(OutcomeSpec(categories=tuple(stated.values())))
    if stated and verdicts.is_empty and labels.is_empty:
        return Category.from_stated(verdicts.spec)
    categories = infer_categories(verdicts, labels)
    return Category(categories=categories) if categories else None


def _may_be_low_end_of_scale(cells: BothCells, outcomes: BothOutcomes) -> bool:
    """Whether a criterion has only ones, or zeros and ones on one side and scores on the other."""
    if any(side.words for side in cells):
        return False
    only_ones = all((side.numbers == 1).all() for side in cells)
    return only_ones or outcomes[0].binary != outcomes[1].binary


def _outcomes_of_whole_file(whole: BothCells, own: BothCells) -> BothOutcomes | None:
    """The one scale of all criteria, if both sides use it and this criterion's numbers fit it."""
    if any(side.words or (len(side.numbers) and not side.has_scores) for side in whole):
        return None
    lowest = min(side.numbers.min(initial=1) for side in whole)
    if lowest < 1 and not any(side.has_scores for side in own):
        return None  # In a file that has zeros, ones are passes.
    judge, people = _recognise_both(*whole)
    scale = judge.scale
    if judge != people or scale is None or scale.span <= 1:
        return None
    return (judge, people) if all(scale.contains(side.numbers).all() for side in own) else None


def check_options_apply(options: ValueOptions, outcomes: Sequence[Outcome]) -> None:
    """Stop if an option on scores or categories finds none. The user may have the wrong file."""
    unused = []
    if not any(outcome.scale for outcome in outcomes):
        pass_at, all_binary = pass_mark(options), all(outcome.binary for outcome in outcomes)
        if pass_at is not None and not (all_binary and 0 < pass_at <= 1):
            unused.append("pass_at")
        unused += [name for name in ("scale", "label_pass_at") if options.get(name) is not None]
    may_fit_another = options.get("criterion") is not None  # Of the criteria that were not read.
    if options.get("categories") and not (may_fit_another or any(o.categories for o in outcomes)):
        unused.append("categories")
    is_reversed = "worse" in stated_directions(options).values()
    if is_reversed and all(outcome.no_mean_reason for outcome in outcomes):
        unused.append("higher_is")
    if unused:
        raise InputError(
            "{option} does not fit verdicts that are {kind}. Leave it out.",
            option=Option(unused[0]),
            kind=outcomes[0].style.description,
        )


# Judges on different scales


def cells_on_one_scale(
    verdicts: Table, labels: Table, options: ValueOptions, judge: JudgeSelection
) -> BothCells:
    """The cells of both tables. If judges differ in scale, only the selected ones are kept."""
    cells = read_cells(verdicts, labels, options)
    conflict = _describe_scale_conflict(cells[0])
    if conflict is None:
        return cells
    if not judge:
        raise InputError(
            "In {table}, {conflict}. Choose judges of one scale with `judge`. If they share a "
            "range all the same, state it with `scale`.",
            table=verdicts.name,
            conflict=conflict,
        )
    judges = verdicts.coded("judge")
    is_selected = np.isin(judges.codes, select_names(judges.names, judge, "judge"))
    return cells_on_one_scale(verdicts.take(is_selected), labels, options, None)


def _describe_scale_conflict(verdicts: GradeCells) -> str | None:
    """If two judges clearly score on different scales, a clause that says so."""
    if not verdicts.has_scores or "judge" not in verdicts.table:
        return None
    judge = verdicts.table.coded("judge")
    numbers = pd.Series(verdicts.text_numbers[verdicts.codes])
    example_of_scale: dict[Scale, tuple[str, Floats]] = {}
    for name, (_, group) in zip(judge.names, numbers.groupby(judge.codes), strict=True):
        scores = np.asarray(group.dropna(), np.float64)
        if len(np.unique(scores[:N_CHECKED_FOR_VARIATION])) > 1:
            example_of_scale.setdefault(Scale.infer(scores), (name, scores))
    for first, second in combinations(example_of_scale, 2):
        name, scores = example_of_scale[first]
        other_name, other_scores = example_of_scale[second]
        if scales_differ(scores, other_scores, one_is_stated=bool(verdicts.spec.scale)):
            return f"{quoted(name)} scores from {first}, and {quoted(other_name)} from {second}"
    return None


# Pairs that the table does not declare


def with_pairs_named(verdicts: Table, labels: Table, options: ValueOptions) -> tuple[Table, Table]:
    """If the grades are a, b and tie, and no agents are named, compare two called A and B.

    Raises:
        AmbiguousError: If the table compares two outputs, and gives the winner as a number.
    """
    if "verdict" not in verdicts or "criterion" in verdicts or options.get("categories"):
        return verdicts, labels
    cells = read_cells(verdicts, labels, options)
    used = cells[0].words + cells[1].words
    other_words = [word for word in used if word not in PAIR_WORDS and not words.is_non_grade(word)]
    n_numbers = sum(len(side.numbers) for side in cells)
    n_other = sum(used[word] for word in other_words)
    if n_other > MAX_OTHER_WORDS_SHARE * (used.total() + n_numbers) or used.keys() & NOT_PAIR_WORDS:
        return verdicts, labels

    names_pairs = is_pairwise(verdicts) or is_pairwise(labels)
    if n_numbers:
        has_two_texts = any(map(SECOND_TEXT_COLUMN.fullmatch, verdicts.columns + labels.columns))
        are_scores = options.get("scale") or options.get("label_scale") or options.get("pass_at")
        names = [name for side in cells for name in grade_names(side.table, side.role, None)]
        names_a_winner = any(has_word(name, WINNERS) for name in names)
        if (names_pairs or has_two_texts or names_a_winner) and not are_scores:
            offered = sorted(other_words) if len(other_words) <= MAX_OFFERED_WORDS else []
            _check_not_winner_codes(cells, offered)
        return verdicts, labels
    # A sheet or a run that was made from such a table has the two names already.
    agents = {name for table in (verdicts, labels) for name in table.coded("agent_a", "A").names}
    names_agents = not agents <= {"A", "B"} or len(verdicts.coded("agent").names) > 1
    if names_agents or not used.keys() & WINNER_WORDS:
        return verdicts, labels
    named = _with_agents_a_and_b(verdicts)
    return named, named if labels is verdicts else _with_agents_a_and_b(labels)


def _with_agents_a_and_b(table: Table) -> Table:
    if is_pairwise(table):
        return table
    return table.without_columns("agent").with_columns({"agent_a": "A", "agent_b": "B"})


def _check_not_winner_codes(cells: BothCells, other_words: list[str]) -> None:
    """Ask which number is which, if they fit a usual coding of the winner and a tie."""
    codes: set[str] = set()
    not_ties: set[str] = set()  # A side that has the word `tie` has no number for it.
    for side in cells:
        used = {f"{number:g}" for number in np.unique(side.numbers)}
        codes |= used
        if "tie" in side.words:
            not_ties |= used

    choices: list[dict[str, object]] = []
    for coding in WINNER_CODINGS:
        if not codes <= coding.keys():
            continue
        meanings = {code: meaning for code, meaning in coding.items() if code in codes}
        has_one_winner_only = len(codes) == 2 and "tie" in meanings.values()
        if has_one_winner_only or any(meanings[code] == "tie" for code in not_ties):
            continue
        choice: dict[str, object] = {"value": meanings | dict.fromkeys(other_words, NO_VALUE)}
        if choice not in choices:
            choices.append(choice)
    if not choices:
        return
    table = cells[0].table
    if not (is_pairwise(table) or not_ties):
        choices.append({"categories": ",".join(sorted(codes))})
    if agents := codes & {name for side in PAIR_COLUMNS for name in table.coded(side).names}:
        raise InputError(
            "The winner {code} may be the agent of that name, or a position. If winners are given "
            "by name, write a for agent_a and b for agent_b instead. Otherwise add {option}.",
            code=quoted(min(agents)),
            option=Option("value", choices[0]["value"]),
        )
    doubt = Message(
        "{table} compares two outputs, coded {codes}.",
        table=table.name,
        codes=listing(sorted(codes)),
    )
    raise AmbiguousError(doubt, choices)
