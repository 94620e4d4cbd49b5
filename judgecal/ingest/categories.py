"""Whether the words in the verdicts and labels are categories, and which.

A word that only one side uses may instead be a typo, a synonym or the mark of a failed call.
Reading it as a category would understate agreement, so the user is asked.
"""

import re
from collections import Counter
from difflib import get_close_matches
from itertools import permutations
from typing import Any

import numpy as np

from judgecal.data.outcomes.cells import GradeCells, category_key, grade_names
from judgecal.data.outcomes.scale import Scale
from judgecal.io.column_names import name_words
from judgecal.io.words import (
    FAILS,
    FAILURE,
    LIKELY_PASS_FAIL,
    MAX_CATEGORIES,
    MAX_CATEGORY_LENGTH,
    PASSES,
    error_grades,
    format_list,
    is_non_grade,
)
from judgecal.messages import AmbiguousError, InputError, Message, Option, listing, quoted

PASS_FAIL = {"pass", "fail"}
PARTIAL_GRADE = re.compile(r"partial|partly|mostly|somewhat|mixed|borderline|neutral")
"""A word that starts like this is a grade between pass and fail, even if only one side uses it."""
NEGATION = re.compile(r"no|un|in|ir|dis|low")
"""Of two words, one that starts so is likelier to stand for a 0. This only orders the choices."""
MAX_UNMATCHED_SHARE = 0.1
TYPO_SIMILARITY = 0.85
MAX_TYPO_ROWS = 2
STEM_LENGTH = 5
MAX_CODED_CLASSES = 10
MAX_CLASS_CODE = 50
CLASS_NAMES = {"class", "classes", "category", "code", "intent", "topic"}
CODE_NAMES = CLASS_NAMES | {"label", "labels", "y", "pred", "predicted", "prediction"}
"""Under such a name, small whole numbers may be the codes of categories."""
SCORE_NAMES = {"score", "scores", "rating", "ratings", "grade", "mark", "marks", "stars", "points"}
HOW_TO_STATE = Message(
    "Say what each word means, as in `value={'WORD': 'pass'}` (or fail, none, a number or another "
    "word), or list them all with `categories=['A', 'B', 'C']`."
)


def infer_categories(verdicts: GradeCells, labels: GradeCells) -> tuple[str, ...]:
    """The categories in the two columns, sorted, or none if they hold another kind of grade."""
    errors = error_grades(verdicts.words + labels.words)
    sides = {side: _grade_words(side, errors) for side in (verdicts, labels) if not side.is_empty}
    all_keys = {key for grades in sides.values() for key in grades}
    if all_keys == {"pass"}:
        _check_error_is_no_grade(verdicts, labels)
    other_words = all_keys - PASSES - FAILS
    if all(len(side.numbers) for side, grades in sides.items() if grades.keys() & other_words):
        _check_words_among_numbers(sides)
        return ()  # Any word stands among numbers, and their outcome will report it.
    for side, grades in sides.items():
        if len(side.numbers):
            raise _numbers_against_words_error(side, other_words)
        _check_not_prose(side, grades)

    has_both_sides = len(sides) == 2
    shared = set.intersection(*(set(map(category_key, side.words)) for side in sides))
    if has_both_sides:
        _check_vocabularies_match(verdicts, sides[verdicts], labels, sides[labels])
    if all_keys.issuperset(PASS_FAIL) or (len(all_keys) == 2 and all_keys & PASS_FAIL):
        one_sided = other_words - shared if has_both_sides else other_words
        for side, grades in sides.items():
            _check_no_unknown_words(side, grades.keys() & one_sided, sorted(all_keys))
    if has_both_sides:
        for side in sides:
            _check_no_typos(side, shared)
    else:  # With no other side to compare with, 'unknown' is a category, and 'error' is not.
        shared = {key for key in shared if not FAILURE.fullmatch(key)}

    spelling = {category_key(text): text for side in sides for text in sorted(side.texts)[::-1]}
    return tuple(sorted((spelling[key] for key in all_keys | shared), key=str.lower))


def check_not_class_codes(
    cells: tuple[GradeCells, GradeCells],
    scale: Scale,
    criterion: str | None,
    *,
    is_one_of_several: bool,
) -> None:
    """Ask whether small whole numbers under a name such as `label` are scores or codes.

    The columns `verdict` and `label` are judgecal's own, in which numbers are scores.
    """
    sides = cells[:1] if cells[1].is_empty else cells
    columns = [name for side in sides for name in grade_names(side.table, side.role, criterion)]
    named = {word for name in (*columns, criterion or "") for word in name_words(name)}
    is_own_layout = "verdict" in named and not named & CLASS_NAMES
    if not named & CODE_NAMES or named & SCORE_NAMES or is_own_layout:
        return
    numbers = np.concatenate([side.text_numbers[side.counts > 0] for side in cells])
    codes = np.unique(numbers[~np.isnan(numbers)])
    if (codes % 1).any() or not 1 < len(codes) <= MAX_CATEGORIES or codes[-1] > MAX_CLASS_CODE:
        return
    doubt = Message(
        "The numbers in {columns} may be codes for categories, or scores.",
        columns=listing(map(quoted, dict.fromkeys(columns))),
    )
    choices = [{"categories": ",".join(f"{code:g}" for code in codes)}]
    choices += [{"scale": str(each)} for each in (*scale.alternatives(codes[0], codes[-1]), scale)]
    only_this = {"criterion": criterion} if is_one_of_several else {}
    raise AmbiguousError(doubt, [only_this | choice for choice in choices])


def _grade_words(cells: GradeCells, errors: set[str]) -> Counter[str]:
    """The number of rows for each category key, leaving out words that may mean no grade."""
    grades: Counter[str] = Counter()
    for word, n in cells.words.items():
        if word in errors or (word != "none" and not is_non_grade(word)):
            grades[category_key(word)] += n
    return grades


def _check_error_is_no_grade(verdicts: GradeCells, labels: GradeCells) -> None:
    """Where nothing else fails, ask about an `error` that both sides use."""
    if all("error" in side.words and not len(side.numbers) for side in (verdicts, labels)):
        doubt = Message(
            "{cell} is on both sides, and nothing else fails. It may be a fail, or mean no grade.",
            cell=labels.example(labels.matching("error")),
        )
        raise AmbiguousError(doubt, [{"value": {"error": each}} for each in ("fail", "none")])


def _check_words_among_numbers(sides: dict[GradeCells, Counter[str]]) -> None:
    """Ask about a word such as `refusal` that both sides use beside a few numeric codes."""
    if len(sides) < 2:
        return
    verdicts, labels = sides
    if not sides[verdicts] or sides[verdicts].keys() != sides[labels].keys():
        return
    words = sorted(sides[verdicts])
    codes = np.union1d(verdicts.numbers, labels.numbers)
    if len(codes) + len(words) <= MAX_CODED_CLASSES and (PASSES | FAILS).isdisjoint(words):
        doubt = Message(
            "{cell} is among numbers, on both sides. All may be categories, or it may mean no "
            "score.",
            cell=labels.example(labels.matching(words[0])),
        )
        categories = format_list([*(f"{code:g}" for code in codes), *words])
        no_score = dict.fromkeys(words, "none")
        raise AmbiguousError(doubt, [{"categories": categories}, {"value": no_score}])


def _numbers_against_words_error(numeric: GradeCells, words: set[str]) -> InputError:
    choices = _pass_fail_choices(sorted(words), numeric)
    if choices and not numeric.has_scores:
        doubt = Message(
            "One side says 0 and 1, and the other {words}.", words=listing(sorted(words))
        )
        return AmbiguousError(doubt, choices)
    doubt = Message(
        "{cell} is a number, and {word} is a word. {advice}",
        cell=numeric.example(~np.isnan(numeric.text_numbers)),
        word=quoted(min(words)),
        advice=HOW_TO_STATE,
    )
    return AmbiguousError(doubt, choices) if choices else InputError(doubt)


def _pass_fail_choices(words: list[str], other: GradeCells) -> list[dict[str, Any]]:
    """The ways to read one side's words as pass and fail, the likeliest first.

    A 1 or a yes on the `other` side may mark the good outputs or the bad ones.
    """
    high_is_bad: dict[str, Any] = {
        "higher_is": {"verdict": "better", "label": "better", other.role: "worse"}
    }
    known = {word: LIKELY_PASS_FAIL[word] for word in words if word in LIKELY_PASS_FAIL}
    if len(words) == 2 and len(known) == 1:  # The other word is its opposite.
        [opposite] = PASS_FAIL - set(known.values())
        known = {word: known.get(word, opposite) for word in words}
    if len(known) == len(words):
        choices = [{"value": known}, {"value": known} | high_is_bad]
    elif len(words) == 2:
        plain, negated = sorted(words, key=lambda word: bool(NEGATION.match(word)))
        plain_passes = {"value": {plain: "pass", negated: "fail"}}
        plain_fails = {"value": {plain: "fail", negated: "pass"}}
        choices = [plain_passes, plain_fails | high_is_bad, plain_fails, plain_passes | high_is_bad]
    else:
        return []
    says_pass_fail = not PASS_FAIL.isdisjoint(other.words)
    return [choice for choice in choices if not (says_pass_fail and "higher_is" in choice)]


def _check_not_prose(cells: GradeCells, grades: Counter[str]) -> None:
    longest = max(grades, key=len, default="")
    if len(grades) > MAX_CATEGORIES or len(longest) > MAX_CATEGORY_LENGTH:
        raise InputError(
            "{cell} is not a {role}: the column holds free text, or over {limit} categories. Name "
            "the column of {role}s with {option}.",
            cell=cells.example(cells.matching(longest)),
            role=cells.role,
            limit=MAX_CATEGORIES,
            option=Option("columns", {cells.role: "NAME"}, of_source=True),
        )


def _check_vocabularies_match(
    verdicts: GradeCells, judged: Counter[str], labels: GradeCells, voted: Counter[str]
) -> None:
    """Stop if each side often uses words that the other never does. They may be synonyms."""
    only_judged = sorted(judged.keys() - voted.keys())
    only_voted = sorted(voted.keys() - judged.keys())
    for words, counts in ((only_judged, judged), (only_voted, voted)):
        if sum(counts[word] for word in words) <= MAX_UNMATCHED_SHARE * counts.total():
            return
    doubt = Message(
        "Only the verdicts in {verdicts} say {only_judged}, and only the labels in {labels} say "
        "{only_voted}.",
        verdicts=_place_of(verdicts),
        only_judged=listing(map(quoted, only_judged)),
        labels=_place_of(labels),
        only_voted=listing(map(quoted, only_voted)),
    )
    unmatched = sorted({*only_judged, *only_voted} - PASS_FAIL)
    all_words = judged.keys() | voted.keys()
    if all_words & PASS_FAIL:
        other = verdicts if judged.keys() & PASS_FAIL else labels
        if choices := _pass_fail_choices(unmatched, other):
            raise AmbiguousError(doubt, choices)
    elif all(word in LIKELY_PASS_FAIL for word in unmatched):
        raise AmbiguousError(doubt, [{"categories": format_list(sorted(all_words))}])
    if respellings := _respellings(only_judged, only_voted):
        raise AmbiguousError(doubt, [{"value": respellings}])
    choices = []
    if len(only_judged) == len(only_voted) <= 2:  # They may be synonyms, either way round.
        orders = permutations(only_voted)
        choices += [{"value": dict(zip(only_judged, order, strict=True))} for order in orders]
    if judged.keys() & voted.keys():
        choices.insert(0, {"categories": format_list(sorted(all_words))})
    if choices:
        raise AmbiguousError(doubt + " " + HOW_TO_STATE, choices)
    raise InputError("{doubt} {advice}", doubt=doubt, advice=HOW_TO_STATE)


def _place_of(cells: GradeCells) -> Message:
    """A side's file, and its columns if they have names of their own."""
    names = grade_names(cells.table, cells.role, None)
    if names == [cells.role]:
        return cells.table.name
    columns = listing(map(quoted, names))
    return Message("{table} ({columns})", table=cells.table.name, columns=columns)


def _respellings(words: list[str], targets: list[str]) -> dict[str, str]:
    """Each word's counterpart, if all pair off one to one as `no_match` and `not_matched` do."""
    pairs = [(word, target) for word in words for target in targets if _same_stems(word, target)]
    mapping = dict(pairs)
    is_one_to_one = len(pairs) == len(mapping) == len(set(mapping.values())) == len(words)
    return mapping if is_one_to_one else {}


def _same_stems(first: str, second: str) -> bool:
    stems, others = ([word[:STEM_LENGTH] for word in name_words(name)] for name in (first, second))
    return len(stems) == len(others) and all(
        stem.startswith(other) or other.startswith(stem)
        for stem, other in zip(stems, others, strict=True)
    )


def _check_no_unknown_words(cells: GradeCells, one_sided: set[str], all_keys: list[str]) -> None:
    """Beside pass and fail, ask about a word that only one side uses."""
    unknown = sorted(word for word in one_sided if not PARTIAL_GRADE.match(word))
    if not unknown:
        return
    doubt = Message(
        "{cell} is not a {role} that judgecal knows. Fix it if it is a typo. It may also mean no "
        "grade, or be a category.",
        cell=cells.example(cells.matching(unknown[0])),
        role=cells.role,
    )
    are_grades = all(word in LIKELY_PASS_FAIL for word in unknown)
    meanings = {word: LIKELY_PASS_FAIL[word] if are_grades else "none" for word in unknown}
    raise AmbiguousError(doubt, [{"value": meanings}, {"categories": format_list(all_keys)}])


def _check_no_typos(cells: GradeCells, shared: set[str]) -> None:
    """Stop at a rare word that is nearly one that both sides use, or at a one-sided `none`."""
    for word in sorted(word for word in cells.words if category_key(word) not in shared):
        cell = cells.example(cells.matching(word))
        if word == "none" and not shared & PASS_FAIL:
            raise InputError(
                "{cell} may be a category, or mean that there is no {role}. List all the "
                "categories with `categories`, or say `value={{'none': 'none'}}`.",
                cell=cell,
                role=cells.role,
            )
        for intended in get_close_matches(word, shared, 1, TYPO_SIMILARITY):
            is_prefixed = word.endswith(intended)  # As `irrelevant` is, beside `relevant`.
            if cells.words[word] <= MAX_TYPO_ROWS and not is_prefixed:
                raise InputError(
                    "{cell} may be a typo for {intended}. Fix it, or if it is a category, list "
                    "them all with `categories`.",
                    cell=cell,
                    intended=quoted(intended),
                )
