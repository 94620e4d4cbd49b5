"""The columns for a reply's other JSON fields."""

from collections.abc import Container, Iterable

from judgecal.io import hints
from judgecal.io.additions import COMPUTED_COLUMNS, is_annotation_column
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
        name = hints.normalise_name(as_text(field))
        has_a_role = name in hints.KNOWN_NAMES - {"reason", "reasoning", "rationale"}
        is_ours = name in COMPUTED_COLUMNS or name in READ_FOR_THEIR_NAMES or name in copied
        if has_a_role or is_ours or is_annotation_column(name) or not name:
            name = REPLY_PREFIX + name
        while name in columns.values():
            name += "_"
        columns[field] = name
    return columns
