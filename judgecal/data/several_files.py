"""Several files of verdicts as one table, so that their judges can be compared."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from os.path import commonpath
from pathlib import Path

import numpy as np

from judgecal.data.ids import describe_row, row_ids, is_pairwise
from judgecal.io.read import TableSource
from judgecal.io.roles import columns_for_role
from judgecal.io.sources import unwrap_source
from judgecal.io.stacking import concat_tables
from judgecal.io.table import Table
from judgecal.io.text_hashes import same_text, text_hash
from judgecal.messages import InputError, Notice, listing

VerdictSources = TableSource | Sequence[TableSource] | Mapping[str, TableSource]
Key = tuple[str, ...]


def named_sources(given: VerdictSources) -> dict[str, TableSource]:
    """Each table under the name that its judge may need: its key, its file's, or its number."""
    if isinstance(given, Mapping):
        return dict(given)
    sources = list(given) if isinstance(given, list | tuple) else [given]
    if not sources:
        raise InputError("Give at least one table of verdicts.")
    places = [unwrap_source(source) for source in sources]
    paths = [
        Path(place).absolute() if isinstance(place, str | PathLike) else Path(f"/judge {number}")
        for number, place in enumerate(places, 1)
    ]
    names = [path.name.removesuffix(".gz").rpartition(".")[0] or path.name for path in paths]
    if len(set(names)) < len(names):
        root = commonpath([path.parent for path in paths])
        names = [path.relative_to(root).as_posix() for path in paths]
    if len(set(names)) < len(names):
        raise InputError(f"{max(names, key=names.count)} is given twice as verdicts. Give it once.")
    return dict(zip(names, sources, strict=True))  # type: ignore[arg-type]


def combine_judge_tables(tables: Mapping[str, Table]) -> Table:
    """The rows of all. A judge is named after its file if it has no name, or has one twice."""
    every = list(tables.values())
    for table in every:
        if "verdict" not in table and "label" in table:
            raise InputError(f"{table.name} holds labels, and no verdicts. Give the labels last.")
        table.require("verdict")
        if is_pairwise(table) != is_pairwise(every[0]):
            raise InputError(
                f"Only one of {every[0].name} and {table.name} has pairs. Give one kind."
            )
    keys = {name: _keys(table) for name, table in tables.items()}
    notices = [notice for table in every for notice in table.notices]
    notices += _other_texts(tables, keys)
    twice = _judges_that_grade_twice(tables, keys)
    agents = {agent for t in every if "agent" in t for agent in t.coded("agent").names}
    named = []
    for name, table in tables.items():
        frame = table.frame.assign(judge=_judges(table, name, twice))
        if "agent" not in table and agents:
            if len(agents) > 1:
                table.require("agent")
            frame["agent"] = min(agents)
        named.append(replace(table, frame=frame))
    places = [[f"{row} of {table.name}" for row in table.frame.index] for table in every]
    return replace(
        concat_tables(listing(table.name for table in every), named, places),
        notices=tuple(dict.fromkeys(notices)),
        has_positional_ids=any(table.has_positional_ids for table in every),
    )


def _keys(table: Table) -> list[Key]:
    ids = row_ids(table)
    columns = [ids.task, ids.run, *(ids.agents if "agent" in table or is_pairwise(table) else [])]
    return list(zip(*(column.texts() for column in columns), strict=True))


def _judges(table: Table, file: str, twice: set[str]) -> list[str]:
    own = table.coded("judge")
    if len(own.names) == 1 and (not own.names[0] or own.names[0] in twice):
        return [file] * len(table)
    return [f"{file}/{name}" if name in twice else name for name in own.texts()]


def _judges_that_grade_twice(
    tables: Mapping[str, Table], keys: Mapping[str, list[Key]]
) -> set[str]:
    """A name on one output in two files is two versions. On different outputs it is one judge."""
    seen: Counter[tuple[object, ...]] = Counter()
    for name, table in tables.items():
        judges, criteria = (table.coded(column).texts() for column in ("judge", "criterion"))
        seen.update(set(zip(judges, criteria, keys[name], strict=True)))
    return {str(judge) for (judge, *_), times in seen.items() if times > 1}


def _other_texts(tables: Mapping[str, Table], keys: Mapping[str, list[Key]]) -> list[Notice]:
    """Judges can be compared only on the same outputs. A `response` may be the judge's own."""
    first: dict[Key, tuple[str, Table]] = {}
    for name, table in tables.items():
        for row, (key, digest) in enumerate(zip(keys[name], _hashes(table), strict=False)):
            earlier, other = first.setdefault(key, (digest, table)) if digest else ("", table)
            if other is table or same_text(earlier, digest):
                continue
            message = (
                f"{table.location(row)}: the output ({describe_row(table, row)}) is not the one in "
                f"{other.name}. To compare judges, have both grade the same outputs. To compare "
                "products, name each in an 'agent' column."
            )
            if all("text_hash" in each or "output" in each for each in (table, other)):
                raise InputError(message)
            return [Notice("other_texts", message)]
    return []


def _hashes(table: Table) -> list[str]:
    every = np.arange(len(table))
    if "text_hash" in table:
        return table.texts("text_hash", every)
    columns = columns_for_role("output", table.columns)[:1]
    return [text.strip() and text_hash(text) for c in columns for text in table.texts(c, every)]
