"""`Source`: a file or DataFrame, with the user's instructions for reading it."""

import codecs
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from judgecal.io.in_memory import TableData, as_frame
from judgecal.messages import InputError, listing, quoted

ROLES = (
    *("task", "agent", "agent_a", "agent_b", "run", "judge", "order", "verdict", "explanation"),
    *("annotator", "label", "prompt", "output", "reference", "context", "model", "cluster"),
    *("criterion", "repeat", "length", "split", "label_source", "agrees", "overrides"),
    *("weight", "part", "points"),
)
"""What a column can hold: the keys of `Source.columns`."""
FilePath = str | os.PathLike[str]


@dataclass(frozen=True, eq=False)
class Source:
    """What `judgecal.source` returns. It is accepted wherever a table is."""

    data: FilePath | pd.DataFrame
    columns: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    sheet: str | None = None
    encoding: str | None = None
    by_row: bool = False
    agent_aliases: Mapping[str, str] = field(default_factory=dict)
    skip_ungraded: bool = False

    def with_choice(self, choice: Mapping[str, Any]) -> "Source":
        """The source with the `columns` and `by_row` of a choice from an `AmbiguousError` added."""
        columns = dict(self.columns)
        for role, names in choice.get("columns", {}).items():
            columns[role] = tuple(dict.fromkeys([*columns.get(role, ()), *names]))
        return replace(self, columns=columns, by_row=choice.get("by_row", self.by_row))

    def without(self, *roles: str) -> "Source":
        """The source without its column names for these roles."""
        return replace(self, columns={k: v for k, v in self.columns.items() if k not in roles})


def source(
    data: TableData | Source,
    columns: Mapping[str, str | Sequence[str]] | None = None,
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    by_row: bool = False,
    agent_aliases: Mapping[str, str] | None = None,
    skip_ungraded: bool = False,
) -> Source:
    """Say how to read one table: its columns, its sheet or its encoding.

    Args:
        data: A path, a DataFrame, a list of dicts or a dict of columns.
        columns: The column for each role, as in `{"task": "qid"}`. Several for `verdict`, `label`
            or `agent` make a wide table long, and several for `task` make one key. In JSON a name
            is a dotted path. In a log, `verdict` and `label` name scores.
        sheet: The sheet of a workbook, or the dotted path of the rows in JSON.
        encoding: The encoding of a text file that is not Unicode or Western European.
        by_row: Match verdicts and labels by their order, where the files share no id.
        agent_aliases: For an agent that this table calls otherwise, the name to read it as, as in
            `{"acme-large-2": "Acme"}`.
        skip_ungraded: In a tracing platform's records, leave out the traces that the judge did
            not grade, because it graded a random sample. A trace that ended in an error stays.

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
    unknown_roles = [role for role in roles if role not in ROLES]
    if unknown_roles:
        raise InputError(
            "`source(columns)` takes a role and a name, and {role} is not among {roles}.",
            role=quoted(unknown_roles[0]),
            roles=listing(ROLES, len(ROLES)),
        )
    try:
        codecs.lookup(encoding or "utf-8")
    except LookupError:
        raise InputError(
            "`source(encoding)` is {name}. Give a name such as cp1251.", name=quoted(encoding)
        ) from None
    aliases = dict(agent_aliases or {})
    if chained := aliases.keys() & aliases.values():
        raise InputError(
            "`source(agent_aliases)` has {name} on both sides. Give each alias its final name.",
            name=quoted(min(chained)),
        )
    given = as_source(data)  # If it is a source already, this adds to what it says.
    return Source(
        given.data,
        {**given.columns, **roles},
        given.sheet if sheet is None else sheet,
        encoding or given.encoding,
        by_row or given.by_row,
        {**given.agent_aliases, **aliases},
        skip_ungraded or given.skip_ungraded,
    )


def as_source(table: TableData | Source) -> Source:
    """A table with no instructions for reading it, unless it has some."""
    return table if isinstance(table, Source) else Source(as_frame(table))


def unwrap_source(table: object) -> object:
    """The path or DataFrame behind a table argument."""
    return table.data if isinstance(table, Source) else table
