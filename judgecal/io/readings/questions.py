"""Ask the user which of several readings is meant."""

from judgecal.io.readings.columns import ColumnProfile
from judgecal.io.roles import check_unique_names
from judgecal.io.words import LIKELY_PASS_FAIL
from judgecal.messages import AmbiguousError, listing, quoted

RoleChoice = dict[str, list[ColumnProfile]]
"""The columns that one reading gives to each role."""


def ambiguous_columns(doubt: str, choices: list[RoleChoice]) -> AmbiguousError:
    """The error for several readings."""
    columns = [column for choice in choices for each in choice.values() for column in each]
    for column in dict.fromkeys(columns):
        check_unique_names(column.table, [column.key])
    tables = dict.fromkeys(column.table.name for column in columns)
    return AmbiguousError(f"{listing(tables)}: {doubt}.", list(map(_arguments, choices)))


def _arguments(choice: RoleChoice) -> dict[str, object]:
    """The columns, and the meaning of words beside pass and fail, which would be asked next."""
    named = {role: [column.name for column in columns] for role, columns in choice.items()}
    graded = choice.get("verdict", []) + choice.get("label", [])
    others = {grade for column in graded for grade in column.counts} - {"0", "1"}
    if others and others <= LIKELY_PASS_FAIL.keys() and any(column.kind == "binary" for column in graded):
        return {"columns": named, "value": {word: LIKELY_PASS_FAIL[word] for word in sorted(others)}}
    return {"columns": named}


def column_listing(columns: list[ColumnProfile]) -> str:
    """Some columns, for a message."""
    return listing((quoted(column.name) for column in columns), 12)
