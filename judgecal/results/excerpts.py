"""Shorten a list of users' texts to a total length, keeping as many of them whole as fit."""

from collections.abc import Sequence

ELLIPSIS = " […] "
MAX_EXCERPT_LENGTH = 600


def shorten_texts(texts: Sequence[str], total: int) -> list[str]:
    """The texts in about `total` characters. The longest keep only their start and their end.

    Every text is first allowed an excerpt, and these use at most half of the total. The rest of
    the total then completes texts, from the shortest up.
    """
    if not texts:
        return []
    excerpt_length = min(MAX_EXCERPT_LENGTH, max(total // (2 * len(texts)), 2))
    half = excerpt_length // 2
    remaining = total - sum(min(len(text), excerpt_length) for text in texts)
    shortened = list(texts)
    for i, text in sorted(enumerate(texts), key=lambda entry: len(entry[1])):
        remaining -= max(len(text) - excerpt_length, 0)
        if remaining < 0 and len(text) > excerpt_length + len(ELLIPSIS):
            shortened[i] = text[:half] + ELLIPSIS + text[-half:]
    return shortened


def is_shortened(text: str) -> bool:
    """Whether this is an excerpt that `shorten_texts` made."""
    half = (len(text) - len(ELLIPSIS)) // 2
    return 0 < half <= MAX_EXCERPT_LENGTH // 2 and text[half:-half] == ELLIPSIS
