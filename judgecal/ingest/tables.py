"""One source becomes one table whose columns are named by role.

A source is a file of any format, another tool's log, a folder of either, or a DataFrame. Every
command reads through `open_table` and a `ColumnMapping`.

In a folder, a file with no agent column is one agent. If the verdicts name no agent, each file of
labels that names no annotator is one person's.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from os.path import commonpath
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from judgecal.data.items import PAIR_COLUMNS
from judgecal.ingest.inference import infer_mapping, infer_mapping_pair
from judgecal.ingest.mapping import ColumnMapping
from judgecal.ingest.parts import with_part_roles
from judgecal.ingest.roles import (
    GRADE_ROLES,
    combined_notices,
    without_absent_roles,
)
from judgecal.ingest.setups import check_versions_in_log
from judgecal.ingest.text_columns import source_for_mapping, with_text_roles
from judgecal.io import logs
from judgecal.io.column_names import columns_for_role, normalise_header, normalise_name
from judgecal.io.formats import read_files
from judgecal.io.in_memory import TableData
from judgecal.io.logs.log import Log
from judgecal.io.sheets import is_sheet
from judgecal.io.sources import Source, as_source
from judgecal.io.table import Table
from judgecal.messages import Audience, InputError, Message, count, file_name, quoted

TableSource = TableData | Source | Table
"""Whatever can be given as a table. A `Table` has its columns named by role already."""


def read_table(given: TableSource, what: str) -> Table:
    """Read a table. `what` says which: `verdicts`, `labels`, `outputs`, `inventory` or `sheet`."""
    return open_table(given, what).mapped(what)


def read_table_pair(verdicts: TableSource, labels: TableSource) -> tuple[Table, Table]:
    """Read the judge's table and the people's. Each helps to work out the other's columns."""
    judged = open_table(verdicts, "verdicts")
    labelled = open_table(labels, "labels", "agent" if _names_agents(judged) else "annotator")
    if judged.source and _is_same_content(judged.table, labelled.table):
        both = judged.mapped("verdicts")  # Otherwise each verdict could pass for its own label.
        return both, both
    if labelled.source is None or is_sheet(labelled.table):
        return judged.mapped("verdicts", labels_elsewhere=True), labelled.table
    verdict_mapping, label_mapping = infer_mapping_pair(
        judged.table,
        source_for_mapping(judged.source or Source("")),
        labelled.table,
        source_for_mapping(labelled.source),
    )
    return (
        _finish(verdict_mapping.apply(), judged.source, "verdicts"),
        _finish(label_mapping.apply(), labelled.source, "labels"),
    )


class OpenedTable(NamedTuple):
    """A table's cells, and the user's instructions for reading them.

    `source` is `None` if the columns are named by role already, as those of logs and folders are.
    """

    table: Table
    source: Source | None

    def mapped(self, what: str, *, labels_elsewhere: bool = False) -> Table:
        """The table with its columns named by role."""
        if self.source is None:
            return self.table
        mapping = infer_mapping(
            self.table, source_for_mapping(self.source), what, labels_elsewhere=labels_elsewhere
        )
        return _finish(mapping.apply(), self.source, what)


def _finish(table: Table, source: Source | None, what: str) -> Table:
    """A table that was just mapped, with its texts named and its agents' aliases replaced."""
    if source is None:
        return table
    table = without_absent_roles(table, source, ("weight", "points"))
    if what == "verdicts":
        table = with_part_roles(table, source)
    return _with_agents_renamed(with_text_roles(table, source, what), source)


def open_table(given: TableSource, what: str, file_role: str = "agent") -> OpenedTable:
    """Read a source's cells.

    Args:
        file_role: In a folder, the role that a file's name has if no column has it.
    """
    if isinstance(given, Table):
        return OpenedTable(given, None)
    source = as_source(given)
    parts = read_parts(source, what)
    if len(parts) == 1 and isinstance(parts[0], Table):
        return OpenedTable(_tidy(parts[0], what), source)
    table = combine_files(_name_of(source, what), parts, source, what, file_role)
    if what == "verdicts" and isinstance(parts[0], Log):
        check_versions_in_log(table, source)
    return OpenedTable(table, None)


def check_stated_columns(
    given: TableSource, table: Table, others: Mapping[str, TableSource | None]
) -> None:
    """Refuse a column that was named for a log, unless it or a table that goes with it has one.

    Args:
        table: The log, as it was read. Any other table has been checked by its mapping.
        others: The command's other tables, by what they hold. It names columns for all at once.
    """
    if not isinstance(given, Source) or all(each.code != "imported" for each in table.notices):
        return

    def names_in(table: Table) -> set[str]:
        names = map(normalise_name, [*table.columns, *table.original_names.values()])
        return {spelling for name in names for spelling in (name, name.removeprefix("metadata."))}

    stated = [n for role, names in given.columns.items() if role not in GRADE_ROLES for n in names]
    found = names_in(table)
    missing = [name for name in stated if name and normalise_name(name) not in found]
    for what, other in others.items():
        if missing and other is not None:
            found = names_in(open_table(other, what).table)
            missing = [name for name in missing if normalise_name(name) not in found]
    if missing:
        raise InputError(
            "{table} has no column {name}, which `source(columns)` names. It has {columns}.",
            table=table.name,
            name=quoted(missing[0]),
            columns=table.column_list,
        )


def map_table(table: Table, source: Source, what: str) -> Table:
    """A table as the reader left it, with its columns named by role."""
    return OpenedTable(_tidy(table, what), source).mapped(what)


def read_parts(source: Source, what: str) -> list[Table | Log]:
    """Each table or log in a source, as the reader left it."""
    if isinstance(source.data, pd.DataFrame):
        table = Table(_name_of(source, what), source.data, "index")
        return [logs.from_frame(table) or table]
    return read_files([Path(source.data)], source, what)


def _name_of(source: Source, what: str) -> Message:
    if isinstance(source.data, pd.DataFrame):
        return Message("the {what} DataFrame", what=what)
    return file_name(source.data)


def _tidy(table: Table, what: str) -> Table:
    """Normalise the header and drop empty rows. Some row must remain."""
    if table.columns:
        table = normalise_header(table).without_empty_rows()
    if not len(table):
        raise InputError(
            "{table} has no rows. Check that it is the {what} table.", table=table.name, what=what
        )
    return table


def _with_agents_renamed(table: Table, source: Source) -> Table:
    """The table with each of the source's aliases replaced by the agent's name."""
    if not source.agent_aliases:
        return table
    aliases = source.agent_aliases
    agents = {role: table.coded(role) for role in ("agent", *PAIR_COLUMNS) if role in table}
    renamed = {
        role: [aliases.get(name, name) for name in column.texts()]
        for role, column in agents.items()
    }
    return table.with_columns(renamed)


def _names_agents(opened: OpenedTable) -> bool:
    stated = opened.source.columns if opened.source else {}
    columns = opened.table.columns
    return any(role in stated or columns_for_role(role, columns) for role in ("agent", "agent_a"))


def _is_same_content(verdicts: Table, labels: Table) -> bool:
    """Whether one table in judgecal's own layout was given for both sides."""
    has_grades = "verdict" in verdicts or "label" in verdicts
    return has_grades and verdicts.columns == labels.columns and verdicts.frame.equals(labels.frame)


# Several files as one table


def combine_files(
    name: Message, parts: list[Table | Log], source: Source, what: str, file_role: str = "agent"
) -> Table:
    """One table, with its columns named by role, from logs or from tables as they were read."""
    found_logs = [part for part in parts if isinstance(part, Log)]
    tables = [map_table(part, source, what) for part in parts if isinstance(part, Table)]
    if found_logs and tables:
        raise InputError(
            "{name} mixes logs with other files, such as {table}. Keep them apart.",
            name=name,
            table=tables[0].name,
        )
    if found_logs:
        log = logs.combine(name, found_logs, source)
        table = _tidy(log.to_table(what), what)
        table = ColumnMapping.by_name(table, source.without(*log.used_roles), what).apply()
        table = without_absent_roles(table, source, ("weight", "points"))
    else:
        table = tables[0] if len(tables) == 1 else _stack_folder(name, tables, what, file_role)
    return _with_agents_renamed(table, source)


def _stack_folder(name: Message, tables: list[Table], what: str, file_role: str) -> Table:
    files = [Path(table.name) for table in tables]
    stems = [file.stem for file in files]
    if len(set(stems)) < len(stems):
        stems = [path.with_suffix("").as_posix() for path in relative_paths(files)]
    named = [
        table.with_columns(_columns_from_file_name(table, stem, what, file_role))
        for table, stem in zip(tables, stems, strict=True)
    ]
    message = Message(
        "{name} holds {tables}, read as one.", name=name, tables=count(len(tables), "table")
    )
    if file_role == "annotator":
        message += " The verdicts name no agent, so a file that names no annotator is one person's."
    notices = tuple(notice for table in tables for notice in table.notices)
    return concat_rows(named, name).replace(notices=notices).with_notice("files", message)


def _columns_from_file_name(table: Table, stem: str, what: str, file_role: str) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    if file_role not in table and "agent_a" not in table:
        columns[file_role] = stem
    if what == "labels" and is_sheet(table):  # Each person fills in a copy of the sheet.
        default_names = {"": stem, "second": f"{stem}, second"}
        annotators = table.texts("annotator", np.arange(len(table)))
        columns["annotator"] = [default_names.get(name, name) for name in annotators]
    return columns


def concat_rows(tables: Sequence[Table], name: str = "the labels") -> Table:
    """The rows of several tables, without their warnings. Each row's number names its file."""
    short_names = _short_names(tables)
    frames = []
    for table in tables:
        suffix = f" of {short_names[table.name]}"
        rows = [row if " of " in row else row + suffix for row in map(str, table.frame.index)]
        frames.append(table.frame.astype(object).set_axis(rows))
    return Table(
        Message.from_parts([name]),
        pd.concat(frames),
        original_names={k: text for table in tables for k, text in table.original_names.items()},
        grade_columns=tuple(dict.fromkeys(c for table in tables for c in table.grade_columns)),
        absent_roles=tables[0].absent_roles,
    )


def concat_files(tables: Sequence[Table]) -> Table:
    """The rows of several files of one layout, with their warnings."""
    if len(tables) == 1:
        return tables[0]
    return concat_rows(tables, tables[0].name).replace(
        notices=combined_notices(tables),
        has_positional_ids=any(table.has_positional_ids for table in tables),
    )


def _short_names(tables: Sequence[Table]) -> dict[str, str]:
    """Each table's name with only the folders that tell it from another, as a page may show it."""
    namesakes: dict[str, set[str]] = defaultdict(set)
    for table in tables:
        namesakes[Audience(folders=False).render(table.name)].add(table.name)
    short_names = {}
    for short, names in namesakes.items():
        if len(names) == 1:
            short_names[names.pop()] = short
        else:
            paths = relative_paths([Path(name) for name in names])
            short_names |= {name: path.as_posix() for name, path in zip(names, paths, strict=True)}
    return short_names


def relative_paths(files: Sequence[Path]) -> list[Path]:
    """The files' paths from the deepest folder that holds them all."""
    absolute = [file.absolute() for file in files]
    root = commonpath([file.parent for file in absolute])
    return [file.relative_to(root) for file in absolute]
