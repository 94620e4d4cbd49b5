"""A last line, in a comment, which shows that judgecal wrote a text and that nobody changed it."""

import hashlib

MARKUP = "<!-- {} -->"
"""A comment in Markdown or SVG."""
TEX = "% {}"
DIGITS = 12


def sealed(text: str, comment: str) -> str:
    """The text with its seal. `comment` is how its format writes one."""
    return f"{text}\n\n{_seal(text, comment)}\n"


def is_sealed(text: str, comment: str) -> bool:
    """Whether a text is as `sealed` left it, but for blank lines at its end."""
    body, _, last = text.rstrip().rpartition("\n\n")
    return last == _seal(body, comment)


def _seal(text: str, comment: str) -> str:
    digest = hashlib.sha256(text.encode("utf-8", "backslashreplace")).hexdigest()
    return comment.format(f"Made with judgecal. Checksum {digest[:DIGITS]}.")
