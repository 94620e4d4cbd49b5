"""The probability of a verdict and the expected score, from the tokens that spell the verdict.

The parser says where the verdict is. At each token there, the alternatives that begin another
verdict take their share, and those that begin none are left out (Liu et al., 2023, G-Eval). The
probability is the product of the chosen tokens' shares, plus the shares of other spellings of the
same verdict. If no rival is listed, all the unlisted probability counts against it. The expected
score weights each score by its share.

These are the model's own figures, and are often near 1. `calibrate` turns them into chances of
agreeing with people. Asking for them leaves the fingerprint as it is, but a reply that was stored
without them is asked for again.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from judgecal.data.outcomes.base import Outcome
from judgecal.runner.parsers import ReplyParser
from judgecal.runner.tokens import Token

PUNCTUATION = " \t\r\n*_`'\"!,;:()[]{}<>"
SPECIAL_TOKEN = re.compile(rb"<[^\s]+>")
UNKNOWN = ""
"""Stands for a token that begins several verdicts, and for tokens that the server did not list."""
MAX_UNKNOWN_SHARE = 0.05
"""With more, the expected score could be wrong by over this share of the scale."""


class VerdictProbability(NamedTuple):
    """Either is `None` if the tokens do not show it."""

    probability: float | None = None
    expected_score: float | None = None


def verdict_probability(
    raw: str, graded: str, tokens: Sequence[Token], parser: ReplyParser, outcome: Outcome
) -> VerdictProbability:
    """The probability of the verdict in a reply that has one, given that it gives some verdict."""
    span = parser.verdict_span(raw, graded)
    steps = list(_tokens_at(raw, span, tokens)) if span else []
    if not span or not steps:
        return VerdictProbability()
    own = parser.verdict_of(raw[slice(*span)])
    has_long_numbers = any(re.search(rb"\d\d", x) for _, _, t in steps for x in t.alternatives)

    shares: dict[str, float] = defaultdict(float)
    reached = 1.0
    for position, (before, spelled, token) in enumerate(steps):
        others: dict[str, float] = defaultdict(float)
        for piece, probability in token.alternatives.items():
            text = (spelled + piece.removeprefix(before)).decode(errors="ignore")
            if (verdict := _verdict_begun(text, parser, outcome, has_long_numbers)) is not None:
                others[verdict] += probability
        if position == 0 and others.keys() <= {own}:  # A rival is then among the unlisted tokens.
            others[UNKNOWN] = max(1 - token.probability - sum(token.alternatives.values()), 0)
        total = token.probability + sum(others.values())
        if not total:
            return VerdictProbability()
        for verdict, probability in others.items():
            shares[verdict] += reached * probability / total
        reached *= token.probability / total
    shares[own] += reached

    unknown = shares.pop(UNKNOWN, 0.0)
    if not outcome.scale or unknown > MAX_UNKNOWN_SHARE:
        return VerdictProbability(round(shares[own], 6))
    mean = sum(float(score) * share for score, share in shares.items()) / (1 - unknown)
    return VerdictProbability(round(shares[own], 6), round(mean, 6))


def _tokens_at(
    raw: str, span: tuple[int, int], tokens: Sequence[Token]
) -> Iterator[tuple[bytes, bytes, Token]]:
    """The verdict's tokens, and the next one, which could have made it longer.

    Each comes with any text that it has before the verdict, and with the verdict's text before it.
    They are counted from the end, since a server may list the tokens of its reasoning too.
    """
    tail, n_bytes = raw[span[0] :].rstrip().encode(), len(raw[slice(*span)].encode())
    pieces = [token.piece for token in tokens]
    if pieces and SPECIAL_TOKEN.fullmatch(pieces[-1]) and not tail.endswith(pieces[-1]):
        pieces[-1] = b""  # It ends the turn, and is not in the reply.
    text = b"".join(pieces).rstrip()
    if not text.endswith(tail):
        return
    start, offset = len(text) - len(tail), 0
    for piece, token in zip(pieces, tokens, strict=True):
        if offset + len(piece) > start and offset <= start + n_bytes:
            yield text[offset:start], text[start:offset], token
        offset += len(piece)


def _verdict_begun(
    text: str, parser: ReplyParser, outcome: Outcome, has_long_numbers: bool
) -> str | None:
    """The verdict that this text spells or begins, `UNKNOWN` if several, or `None` if none."""
    word = text.strip(PUNCTUATION).lower()
    is_open = text == text.rstrip(PUNCTUATION)
    verdict = parser.verdict_of(text.strip()) or parser.verdict_of(word.rstrip("."))
    if outcome.scale and is_open and re.fullmatch(r"\d+\.?", word):
        # 0 may begin 0.7. Where each digit is a token, 1 may begin 10.
        number = int(word.rstrip("."))
        begins_fraction = number == 0 and outcome.scale.high <= 1
        begins_tens = not has_long_numbers and 0 < 10 * number <= outcome.scale.high
        if begins_fraction or (begins_tens and word.isdigit()):
            return UNKNOWN
    if verdict or not (word and is_open):
        return verdict or None
    begun = {parser.verdict_of(each) for each in parser.spellings if each.startswith(word)} - {""}
    return UNKNOWN if len(begun) > 1 else next(iter(begun), None)
