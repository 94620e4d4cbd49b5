"""Where two texts differ, word by word, with a bound on the work."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import accumulate, takewhile

Span = tuple[int, int]
WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+ ?|\s+|. ?")
"""Chinese and Japanese have no spaces, so each character there is a word."""
MAX_COMPARISONS = 2_000_000
"""How many pairs of lines may be compared, and as many pairs of words."""


def changed_spans(first: str, second: str) -> tuple[list[Span], list[Span]]:
    """For each text, the stretches that the other lacks. Past the bound they are whole lines."""
    found: tuple[list[Span], list[Span]] = ([], [])
    left = MAX_COMPARISONS
    lines = first.splitlines(keepends=True), second.splitlines(keepends=True)
    for one, other in _changes(*lines, MAX_COMPARISONS):
        words = WORD.findall(first, *one), WORD.findall(second, *other)
        for change in _changes(*words, left):
            for spans, (offset, _), (start, end) in zip(found, (one, other), change, strict=True):
                if start < end:
                    spans.append((offset + start, offset + end))
        left = max(left - len(words[0]) * len(words[1]), 0)
    return found


def _changes(first: list[str], second: list[str], most_pairs: int) -> Iterator[tuple[Span, Span]]:
    """Each run of parts that differs, as a stretch of characters on either side."""
    head = _common_prefix_length(first, second)
    tail = _common_prefix_length(first[head:][::-1], second[head:][::-1])
    one, other = first[head : len(first) - tail], second[head : len(second) - tail]
    runs = [(0, len(one), 0, len(other))]
    if len(one) * len(other) <= most_pairs:
        steps = SequenceMatcher(None, one, other).get_opcodes()
        runs = [(a, b, c, d) for kind, a, b, c, d in steps if kind != "equal"]
    here, there = ([0, *accumulate(map(len, parts))][head:] for parts in (first, second))
    return (((here[a], here[b]), (there[c], there[d])) for a, b, c, d in runs)


def _common_prefix_length(first: list[str], second: list[str]) -> int:
    return sum(takewhile(bool, map(str.__eq__, first, second)))
