"""Verdicts on pairs in tables that do not name the two agents, or that code the winner."""

import re
from dataclasses import replace

from judgecal.data.ids import is_pairwise
from judgecal.data.options import ValueOptions
from judgecal.data.outcomes.cells import GradeCells
from judgecal.data.statements import NO_VALUE, read_cells
from judgecal.io import words
from judgecal.io.table import Table
from judgecal.messages import AmbiguousError, listing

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
