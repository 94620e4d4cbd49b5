"""Whether the words in two columns are categories, and what to ask where that is in doubt."""

import re
from collections import Counter
from difflib import get_close_matches

import numpy as np

from judgecal.data.outcomes.cells import GradeCells
from judgecal.data.outcomes.cells import category_key as category_key
from judgecal.io.column_names import name_words
from judgecal.io.words import (
    FAILS,
    FAILURE,
    LIKELY_PASS_FAIL,
    MAX_CATEGORIES,
    MAX_CATEGORY_LENGTH,
    PASSES,
    format_list,
    is_non_grade,
)
from judgecal.messages import AmbiguousError, InputError, listing, quoted

BETWEEN = re.compile(r"partial|partly|mostly|somewhat|mixed|borderline|neutral")
"""A word that starts so is a grade between pass and fail, even if only one side uses it."""
UNMATCHED = 0.1
NEARLY_THE_SAME, FEW_SLIPS = 0.85, 2
STEM = 5
FEW_CLASSES = 10
HOW_TO_SAY = (
    "Say what each word means, as in `value={'WORD': 'pass'}` (or fail, none, a number or another "
    "word), or list them all with `categories=['A', 'B', 'C']`."
)


def infer_categories(verdicts: GradeCells, labels: GradeCells) -> tuple[str, ...]:
    """The categories that the two columns' words are, or none if they are no such thing."""
    sides = [side for side in (verdicts, labels) if side.words or len(side.numbers)]
    used = [_grades(side) for side in sides]
    own_words = {key for words in used for key in words} - PASSES - FAILS
    with_own_words = [side for side in sides if _grades(side).keys() & own_words]
    if all(len(side.numbers) for side in with_own_words):
        _ask_about_words_among_numbers(sides, used)
        return ()  # A word among numbers is a stray, which the numbers' outcome will name.
    for side, words in zip(sides, used, strict=True):
        if len(side.numbers):
            if own_words <= LIKELY_PASS_FAIL.keys() and not side.is_score.any():
                doubt = f"One side says 0 and 1, and the other {listing(sorted(own_words))}."
                raise AmbiguousError(
                    doubt, [{"value": {w: LIKELY_PASS_FAIL[w] for w in sorted(own_words)}}]
                )
            word = quoted(min(own_words))
            raise InputError(
                f"{side.example(~np.isnan(side.text_numbers))} is a number, and {word} is a word. "
                + HOW_TO_SAY
            )
        _refuse_prose(side, words)
    if len(sides) == 2:
        _refuse_unmatched(verdicts, used[0], labels, used[1])
    in_both = set.intersection(*({category_key(word) for word in side.words} for side in sides))
    every = sorted({key for words in used for key in words})
    if {"pass", "fail"} <= {*every} or (len(every) == 2 and {"pass", "fail"} & {*every}):
        one_sided = own_words - in_both if len(sides) == 2 else own_words
        for side, words in zip(sides, used, strict=True):
            _refuse_strays(side, words.keys() & one_sided, every)
    if len(sides) == 2:
        _refuse_slips(sides, in_both, with_pass_fail=bool({"pass", "fail"} & in_both))
    # With nobody to compare with, 'unknown' among categories is one; 'error' is not.
    in_both = {key for key in in_both if len(sides) == 2 or not FAILURE.fullmatch(key)}
    keys = {key for words in used for key in words} | in_both
    spelled = {
        category_key(text): text for side in sides for text in sorted(side.texts, reverse=True)
    }
    return tuple(sorted((spelled[key] for key in keys), key=str.lower))


def _ask_about_words_among_numbers(sides: list[GradeCells], used: list[Counter[str]]) -> None:
    """A word that both sides use beside a few codes, such as `refusal`, may be one more class."""
    if len(sides) < 2 or not used[0] or used[0].keys() != used[1].keys():
        return
    words = sorted(used[0])
    codes = np.unique(np.concatenate([side.numbers for side in sides]))
    if len(codes) + len(words) <= FEW_CLASSES and (PASSES | FAILS).isdisjoint(words):
        doubt = (
            f"{sides[1].example(sides[1].matching(words[0]))} is among numbers, on both sides. All "
            "may be categories, or it may mean no score."
        )
        categories = format_list([*(f"{code:g}" for code in codes), *words])
        no_score = dict.fromkeys(words, "none")
        raise AmbiguousError(doubt, [{"categories": categories}, {"value": no_score}])


def _grades(cells: GradeCells) -> Counter[str]:
    """The rows under each word that is a grade whoever else uses it."""
    grades: Counter[str] = Counter()
    for word, n in cells.words.items():
        if word != "none" and not is_non_grade(word):
            grades[category_key(word)] += n
    return grades


def _refuse_prose(cells: GradeCells, words: Counter[str]) -> None:
    longest = max(words, key=len, default="")
    if len(words) > MAX_CATEGORIES or len(longest) > MAX_CATEGORY_LENGTH:
        raise InputError(
            f"{cells.example(cells.matching(longest))} is not a {cells.role}: the column holds free "  # noqa: E501
            f"text, or over {MAX_CATEGORIES} categories. Name the column of {cells.role}s with "
            f"`source(columns={{'{cells.role}': 'NAME'}})`."
        )


def _refuse_strays(cells: GradeCells, words: set[str], every: list[str]) -> None:
    """Beside pass and fail, a word that only one side uses may be a slip or a failed call."""
    strays = sorted(word for word in words if not BETWEEN.match(word))
    if not strays:
        return
    doubt = (
        f"{cells.example(cells.matching(strays[0]))} is not a {cells.role} that judgecal knows. "
        "Mend it if it is a slip. It may also mean no grade, or be a category."
    )
    meanings = dict.fromkeys(strays, "none")
    if all(stray in LIKELY_PASS_FAIL for stray in strays):
        meanings = {stray: LIKELY_PASS_FAIL[stray] for stray in strays}
    raise AmbiguousError(doubt, [{"value": meanings}, {"categories": format_list(every)}])


def _refuse_slips(sides: list[GradeCells], in_both: set[str], *, with_pass_fail: bool) -> None:
    """A word that only one side uses may be a misspelling, and `none` may mean no verdict."""
    for side in sides:
        for word in sorted(word for word in side.words if category_key(word) not in in_both):
            place = side.example(side.matching(word))
            if word == "none" and not with_pass_fail:
                raise InputError(
                    f"{place} may be a category, or mean that there is no {side.role}. List all "
                    "the categories with `categories`, or say `value={'none': 'none'}`."
                )
            for meant in get_close_matches(word, in_both, 1, NEARLY_THE_SAME):
                if side.words[word] <= FEW_SLIPS and not word.endswith(meant):
                    raise InputError(
                        f"{place} may be a slip for {quoted(meant)}. Mend it, or if it is a "
                        "category, list them all with `categories`."
                    )


def _refuse_unmatched(
    verdicts: GradeCells, judged: Counter[str], labels: GradeCells, voted: Counter[str]
) -> None:
    """Where each side often uses words that the other never does, they may mean the same."""
    only_judged = sorted(judged.keys() - voted.keys())
    only_voted = sorted(voted.keys() - judged.keys())
    often_judged = sum(judged[word] for word in only_judged) > UNMATCHED * judged.total()
    often_voted = sum(voted[word] for word in only_voted) > UNMATCHED * voted.total()
    if not (often_judged and often_voted):
        return
    doubt = (
        f"Only the verdicts in {verdicts.table.name} say {listing(map(quoted, only_judged))}, "
        f"and only the labels in {labels.table.name} say {listing(map(quoted, only_voted))}."
    )
    own = sorted({*only_judged, *only_voted} - {"pass", "fail"})
    if all(word in LIKELY_PASS_FAIL for word in own):
        meanings = {"value": {word: LIKELY_PASS_FAIL[word] for word in own}}
        as_they_are = {"categories": format_list(sorted(judged.keys() | voted.keys()))}
        one_side_passes = not {"pass", "fail"}.isdisjoint(judged.keys() | voted.keys())
        raise AmbiguousError(doubt, [meanings] if one_side_passes else [as_they_are])
    if respelled := _respelled(only_judged, only_voted):
        raise AmbiguousError(doubt, [{"value": respelled}])
    raise InputError(f"{doubt} {HOW_TO_SAY}")


def _respelled(ours: list[str], theirs: list[str]) -> dict[str, str]:
    """Each of our words as one of theirs, if all pair off as `no_match` and `not_matched` do."""
    pairs = [(word, other) for word in ours for other in theirs if _start_alike(word, other)]
    meanings = dict(pairs)
    one_to_one = len(pairs) == len(meanings) == len(set(meanings.values())) == len(ours)
    return meanings if one_to_one else {}


def _start_alike(first: str, second: str) -> bool:
    ours, theirs = ([word[:STEM] for word in name_words(name)] for name in (first, second))
    return len(ours) == len(theirs) and all(
        a.startswith(b) or b.startswith(a) for a, b in zip(ours, theirs, strict=True)
    )
