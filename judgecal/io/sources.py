"""A file or DataFrame together with the user's word on how to read it."""

import codecs
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from judgecal.messages import InputError, listing, quoted

ROLES = (
    *("task", "agent", "agent_a", "agent_b", "run", "judge", "order", "verdict", "explanation"),
    *("annotator", "label", "prompt", "output", "reference", "context", "model", "cluster"),
    *("criterion", "repeat", "length", "split", "label_source", "agrees", "overrides"),
)
FilePath = str | os.PathLike[str]


@dataclass(frozen=True, eq=False)
class Source:
    """What `judgecal.source` returns. It is accepted wherever a table is."""

    data: FilePath | pd.DataFrame
    columns: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    sheet: str | None = None
    encoding: str | None = None
    by_row: bool = False

    def without(self, *roles: str) -> "Source":
        """The same source, once the names for these roles have been used up."""
        return replace(self, columns={k: v for k, v in self.columns.items() if k not in roles})


def source(
    data: FilePath | pd.DataFrame,
    columns: Mapping[str, str | Sequence[str]] | None = None,
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    by_row: bool = False,
) -> Source:
    """Say how to read a table, as `--column`, `--sheet`, `--encoding` and `--by-row` do.

    Args:
        data: A path or a DataFrame.
        columns: The column for each role, as in `{"task": "qid"}`. Several for `verdict`, `label`
            or `agent` make a wide table long, and several for `task` make one key. In JSON a name
            is a dotted path. In a log, `verdict` and `label` name scores.
        sheet: The sheet of a workbook, or the dotted path of the rows in JSON.
        encoding: The encoding of a text file that is not Unicode or Western European.
        by_row: Match verdicts and labels by their order, where the files share no id.

    Returns:
        Something that every function takes in place of a table.

    Example:
        >>> table = pd.DataFrame({"case": [1, 2], "ours": ["pass", "fail"]})
        >>> named = judgecal.source(table, {"task": "case", "verdict": "ours"})
        >>> judgecal.audit(named).n_tasks
        2
    """
    roles = {
        role.strip().lower(): (names,) if isinstance(names, str) else tuple(names)
        for role, names in (columns or {}).items()
    }
    for role in roles.keys() - set(ROLES):
        raise InputError(
            f"`source(columns)` takes a role and a name, and {quoted(role)} is not among "
            f"{listing(ROLES, 30)}."
        )
    try:
        codecs.lookup(encoding or "utf-8")
    except LookupError:
        raise InputError(
            f"`source(encoding)` is {quoted(encoding)}. Give a name such as cp1251."
        ) from None
    return Source(data, roles, sheet, encoding, by_row)


def unwrap_source(thing: object) -> object:
    """The path or DataFrame behind whatever was given as a table."""
    return thing.data if isinstance(thing, Source) else thing
