"""Short names for outputs' texts, by which a label is matched to the text that was judged.

A hash is `t2-DIGEST`, of the text as it is shown, without white space at its end. Labels and sheets
may hold `t1-DIGEST`, which is of a coarser form of the text. Where the two digests differ, a `t2`
hash ends in the `t1` digest too, so that the two can be compared with no text at hand.
"""

import hashlib
from collections.abc import Iterable, Mapping
from typing import Any

from judgecal.io.transcripts import (
    as_json,
    as_json_lines,
    unescape_cell,
    content_text,
    decode_messages,
    message_events,
)


def text_hash(*cells: Any) -> str:
    """The hash of an output's cell or, in either order, of a pair's."""
    shown = [content_text(cell).rstrip() for cell in cells]
    coarse = list(map(_t1_text, cells))
    if shown == coarse:
        return f"t2-{_digest(shown)}"
    return f"t2-{_digest(shown)}-{_digest(coarse)}"


def same_text(one: str, other: str) -> bool:
    """Whether two hashes are of one text, as far as the coarser of them can tell."""
    if one.startswith("t2-") and other.startswith("t2-"):
        return _digests(one)[0] == _digests(other)[0]
    if one.startswith(("t1-", "t2-")) and other.startswith(("t1-", "t2-")):
        return _digests(one)[-1] == _digests(other)[-1]
    return one == other


def same_text_if_trimmed(one: str, other: str) -> bool:
    """`same_text`, where one text is a person's copy, which may have been trimmed."""
    first, second = _digests(one), _digests(other)
    return same_text(one, other) or first[0] in second or second[0] in first


def _digests(text_hash: str) -> list[str]:
    return text_hash.split("-")[1:] or [text_hash]


def _digest(texts: Iterable[str]) -> str:
    digests = sorted(hashlib.sha256(text.encode()).digest() for text in texts)
    return hashlib.sha256(b"".join(digests)).hexdigest()[:16]


def _t1_text(cell: Any) -> str:
    """Trimmed, and with any list of objects that have a `role` taken for messages."""
    value = decode_messages(cell)
    if isinstance(value, list) and all(isinstance(m, Mapping) and "role" in m for m in value):
        return as_json_lines([event.shown for message in value for event in message_events(message)])
    return unescape_cell(value.strip()) if isinstance(value, str) else as_json(value)
