"""Detect a prompt that a server truncated and answered all the same, as Ollama does.

The server's count of input tokens shows it if no tokenizer could give so few. If the count is only
suspicious, one more call adds some words and asks for a single token: a count that stays the same
shows truncation. A slight cut at an unusual length, or with no reported usage, is missed.
"""

import re
import unicodedata

from judgecal.runner.prompts import Prompt, build_prompt, content_parts

MIN_CONTEXT = 1000
"""No context window is smaller. A lower count is more likely one that leaves out a cache."""
PRETOKEN = re.compile(r"[^\w\n]?[^\W\d]+|\d{1,3}|[^\w\s]+")
"""A word, three digits or a run of marks. Tokenizers split there, so each is a token at least."""
WITHIN_WORDS = ("Mn", "Mc", "Me", "Cf")
"""The Unicode categories of combining marks and joiners, which `re` does not count as letters."""
UNSPACED_LETTER = re.compile("[\u0e00-\u109f\u1780-\u17ff\u2e80-\u9fff\uac00-\ud7af]")
"""Thai, Lao, Tibetan, Burmese, Khmer and CJK, in which a run of letters is many tokens."""
TOKENS_PER_LETTER = 0.38
"""Fewer than this is unusual in those scripts, though not impossible."""
TOKEN_COUNT_MARGIN = 0.85
CONTEXT_STEP = 1024
"""Context windows are multiples of this many tokens, give or take `CONTEXT_TOLERANCE`."""
CONTEXT_TOLERANCE = 8
FILLER = "\n" + "and so on " * 20
"""Added to a prompt, this raises the count of its tokens, unless the server truncates it."""


def is_truncated(text: str, n_read: int) -> bool:
    """Whether no tokenizer could make so few tokens of this text."""
    if not MIN_CONTEXT <= n_read < len(text):
        return False
    return n_read < TOKEN_COUNT_MARGIN * _count_pretokens(text)


def _count_pretokens(text: str) -> int:
    """Vowel signs, accents and joiners are left out, since they do not end a word."""
    marks = (each for each in set(text) if unicodedata.category(each) in WITHIN_WORDS)
    return len(PRETOKEN.findall(text.translate(dict.fromkeys(map(ord, marks)))))


def may_be_truncated(text: str, n_read: int) -> bool:
    """Whether the count is near a usual context size, or low for the text's script."""
    if not MIN_CONTEXT <= n_read < len(text.encode()):
        return False
    if abs(n_read - CONTEXT_STEP * round(n_read / CONTEXT_STEP)) <= CONTEXT_TOLERANCE:
        return True
    n_unspaced = len(UNSPACED_LETTER.findall(text))
    return n_unspaced > 0 and n_read < _count_pretokens(text) + TOKENS_PER_LETTER * n_unspaced


def with_filler(prompt: Prompt) -> Prompt:
    """The prompt with `FILLER` at the end of its last message."""
    *earlier, last = prompt.messages
    content = last["content"]
    more = FILLER if isinstance(content, str) else content_parts(FILLER)
    return build_prompt([*earlier, {**last, "content": content + more}], {}, prompt.schema)
