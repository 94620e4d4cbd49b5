"""Keep a list of users' texts within a total, with as many of them whole as fit."""

from collections.abc import Sequence

ELLIPSIS = " […] "
MAX_EXCERPT_LENGTH = 600


def shorten_texts(texts: Sequence[str], total: int) -> list[str]:
    """The texts in about `total` characters. The longest keep only their start and their end."""
    excerpt = min(MAX_EXCERPT_LENGTH, max(total // (2 * len(texts) or 1), 2))
    spare = total - sum(min(len(text), excerpt) for text in texts)
    kept = list(texts)
    for i in sorted(range(len(texts)), key=lambda i: len(texts[i])):
        spare -= max(len(texts[i]) - excerpt, 0)
        if spare < 0 and len(texts[i]) > excerpt + len(ELLIPSIS):
            kept[i] = texts[i][: excerpt // 2] + ELLIPSIS + texts[i][-(excerpt // 2) :]
    return kept


def is_shortened(text: str) -> bool:
    """Whether `within` made this of a longer text."""
    half = (len(text) - len(ELLIPSIS)) // 2
    return 0 < half <= MAX_EXCERPT_LENGTH // 2 and text[half:-half] == ELLIPSIS
