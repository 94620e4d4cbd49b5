"""The columns for a reply's other JSON fields."""

from collections.abc import Container, Iterable

from judgecal.io import hints
from judgecal.io.additions import COMPUTED, is_peoples
from judgecal.io.roles import REPLY_PREFIX
from judgecal.io.table import as_text

READ_FOR_THEIR_NAMES = {
    "split",
    "label_source",
    "label_scale",
    "override",
    "error",
    "cost",
    "latency",
    "period",
}


def field_columns(fields: Iterable[str], copied: Container[str]) -> dict[str, str]:
    """Each field's column. A name that has another meaning in a table gets a prefix."""
    columns: dict[str, str] = {}
    for field in fields:
        name = hints.plain_name(as_text(field))
        has_a_role = name in hints.KNOWN - {"reason", "reasoning", "rationale"}
        is_ours = name in COMPUTED or name in READ_FOR_THEIR_NAMES or name in copied
        if has_a_role or is_ours or is_peoples(name) or not name:
            name = REPLY_PREFIX + name
        while name in columns.values():
            name += "_"
        columns[field] = name
    return columns
