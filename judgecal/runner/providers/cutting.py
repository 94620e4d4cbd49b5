"""Signs that a server cut a long prompt and answered all the same, as Ollama does."""

import re

from judgecal.runner.prompts import Prompt, prompt_of

FEWEST_TOKENS = 1000
"""No context is smaller. A lower count is more likely one that leaves out a cache."""
IDEOGRAPHS = "\u2e80-\u9fff\uac00-\ud7af"
IDEOGRAPH = re.compile(f"[{IDEOGRAPHS}]")
PIECE = re.compile(rf"[^\w\n]?[^\W\d{IDEOGRAPHS}]+|\d{{1,3}}|[^\w\s]+")
"""A word, three digits or a run of marks. Tokenizers split there, so each is a token at least."""
TOKENS_PER_IDEOGRAPH, MARGIN = 0.45, 0.85
CONTEXT_STEP, KEPT_TOKENS = 1024, 8
MORE_TEXT = "\n" + "and so on " * 20
"""Added to a prompt, this raises the count of its tokens, unless that is where the server cuts."""


def is_plainly_cut(text: str, n_read: int) -> bool:
    """Whether no tokenizer could make so few tokens of this text."""
    if not FEWEST_TOKENS <= n_read < len(text):
        return False
    fewest = len(PIECE.findall(text)) + TOKENS_PER_IDEOGRAPH * len(IDEOGRAPH.findall(text))
    return n_read < MARGIN * fewest


def may_be_cut(text: str, n_read: int) -> bool:
    """Whether the count is that of a usual context or half of one, and the text could have more."""
    off_a_step = abs(n_read - CONTEXT_STEP * round(n_read / CONTEXT_STEP))
    return off_a_step <= KEPT_TOKENS and FEWEST_TOKENS <= n_read < len(text.encode())


def with_more_text(prompt: Prompt) -> Prompt:
    """The prompt with `MORE_TEXT` at the end of its last message."""
    *earlier, last = prompt.messages
    content = last["content"]
    more = MORE_TEXT if isinstance(content, str) else [{"type": "text", "text": MORE_TEXT}]
    return prompt_of([*earlier, {**last, "content": content + more}], {}, prompt.schema)
