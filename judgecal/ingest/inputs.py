"""Several files of verdicts as one table, so that their judges can be compared."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from os.path import commonpath
from pathlib import Path

import numpy as np

from judgecal.data.covariates import with_text_hashes
from judgecal.data.items import describe_row, is_pairwise, row_ids
from judgecal.data.outputs import Outputs
from judgecal.data.outputs import read_outputs as read_outputs
from judgecal.data.outputs import with_task_column as with_task_column
from judgecal.ingest.roles import columns_for_role
from judgecal.ingest.tables import (
    TableSource,
    concat_tables,
    read_labels_table,
    read_table,
    read_table_pair,
)
from judgecal.io.atomic import same_file
from judgecal.io.sheet_labels import as_label_table
from judgecal.io.sources import unwrap_source
from judgecal.io.table import Table
from judgecal.io.texts import same_text, text_hash
from judgecal.messages import AmbiguousError, InputError, Notice, listing, quoted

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


EarlierSources = TableSource | list[TableSource] | tuple[TableSource, ...] | None


def read_tables(verdicts: VerdictSources, labels: TableSource | None) -> tuple[Table, Table]:
    """The judges' table and the people's. Without `labels` they are one and the same."""
    sources = named_sources(verdicts)
    several = len(sources) > 1 or isinstance(verdicts, Mapping)
    if labels is None or (several and any(_is_same(each, labels) for each in sources.values())):
        tables = {name: read_table(source, "verdicts") for name, source in sources.items()}
        judged = combine_judge_tables(tables) if several else tables.popitem()[1]
        return judged, judged
    sides = {name: read_table_pair(source, labels) for name, source in sources.items()}
    judged, labelled = next(iter(sides.values()))
    notices = []
    if several:
        tables = {name: table for name, (table, _) in sides.items()}
        _check_read_alike(list(sides.values()))
        _check_models_are_agents(list(tables.values()), labelled)
        judged, notices = (
            combine_judge_tables(tables),
            _may_be_people(list(tables.values()), labelled),
        )
    elif judged is labelled:
        labelled.require("label")
    if notices := notices + _unused_verdicts(judged, labelled):
        judged = replace(judged, notices=(*judged.notices, *notices))
    return judged, as_label_table(labelled)


def earlier_sources(given: EarlierSources) -> list[TableSource]:
    """One table of earlier labels, or several, or none."""
    if given is None:
        return []
    return list(given) if isinstance(given, list | tuple) else [given]


def read_earlier_labels(
    given: EarlierSources, judged: Table, outputs: Outputs | None
) -> list[Table]:
    """Each file of earlier labels. It may hold that release's verdicts too."""
    tables = [read_table(source, "labels") for source in earlier_sources(given)]
    for table in tables:
        _check_same_tasks(table, judged if outputs is None else outputs.items.table)
    return list(map(as_label_table, tables))


def _check_same_tasks(earlier: Table, today: Table) -> None:
    """Row numbers as ids shift when a row is added, and a short answer then fits another task."""
    now = _tasks_by_prompt(today)
    if not now:
        return
    asked = set().union(*now.values())
    for prompt, tasks in _tasks_by_prompt(earlier).items():
        if prompt in now and (moved := (tasks & asked) - now[prompt]):
            raise InputError(
                f"The question {quoted(prompt)} is the task {quoted(min(moved))} in "
                f"{earlier.name}, and {quoted(min(now[prompt]))} in {today.name}. Give each "
                "question the same id in every release."
            )


def _tasks_by_prompt(table: Table) -> dict[str, set[str]]:
    found: dict[str, set[str]] = defaultdict(set)
    for column in columns_for_role("prompt", table.columns)[:1] if "task" in table else ():
        both = zip(table.coded(column).texts(), table.coded("task").texts(), strict=True)
        for prompt, task in both:
            found[prompt].add(task)
    found.pop("", None)
    return found


def _is_same(one: TableSource, other: TableSource) -> bool:
    first, second = unwrap_source(one), unwrap_source(other)
    if isinstance(first, str | PathLike) and isinstance(second, str | PathLike):
        return same_file(Path(first), Path(second))
    return first is second


def _check_models_are_agents(tables: list[Table], labelled: Table) -> None:
    """With one model to a file, and labels that name none, the models are likely the judges."""
    names = [table.coded("agent").names for table in tables]
    one_each = all(len(own) == 1 for own in names) and len({own[0] for own in names}) > 1
    if (
        one_each
        and all("agent" in t and "judge" not in t for t in tables)
        and "agent" not in labelled
    ):
        [column] = tables[0].original_names_of(["agent"])
        doubt = f"{labelled.name} names no agent, so {quoted(column)} may name each file's judge."
        raise AmbiguousError(doubt, [{"columns": {"judge": [column]}}])


def _may_be_people(tables: list[Table], labelled: Table) -> list[Notice]:
    column = labelled.original_names_of(["label"])
    alike = [
        table.name
        for table in tables
        if table.original_names_of(["verdict"]) == column != ["verdict"]
    ]
    message = (
        f"Taken for judges, though their column is named as the people's is: {listing(alike)}. "
        "For several people, put a file for each in one folder, and give that last."
    )
    return [Notice("may_be_people", message)] if alike else []


def _check_read_alike(sides: list[tuple[Table, Table]]) -> None:
    """Each file of verdicts is read in the light of the labels, which must come out the same."""

    def reading(labelled: Table) -> list[list[str]]:
        return [labelled.coded(role).names for role in ("task", "criterion", "label")]

    for judged, labelled in sides[1:]:
        if reading(labelled) != reading(sides[0][1]):
            raise InputError(
                f"{sides[0][0].name} and {judged.name} meet {labelled.name} on different columns. "
                "Give both the same names for their ids and their verdicts."
            )


def _unused_verdicts(judged: Table, labelled: Table) -> list[Notice]:
    """The last file may be one more judge's, with the labels beside its verdicts or forgotten."""
    known_marks = {"", *judged.coded("fingerprint").names}
    other_marks = set(labelled.coded("fingerprint").names) - known_marks
    is_a_judges = other_marks or "judge_cost" in labelled or "judge_latency" in labelled
    if is_a_judges and labelled.original_names_of(["label"])[0].lower() == "verdict":
        raise InputError(
            f"{labelled.name} holds a judge's verdicts, and no labels. Give the people's file last."
        )
    if not other_marks and not _has_other_verdicts(judged, labelled):
        return []
    message = (
        f"Only the labels in {labelled.name} are used. To compare its verdicts too, give it twice: "
        "among the verdicts, and then as the labels."
    )
    return [Notice("unused_verdicts", message)]


def _has_other_verdicts(judged: Table, labelled: Table) -> bool:
    def verdicts(table: Table) -> set[tuple[str, str]]:
        rows = zip(table.coded("task").texts(), table.coded("verdict").texts(), strict=True)
        return {(task, verdict.lower()) for task, verdict in rows if verdict}

    return (
        labelled is not judged
        and "verdict" in labelled
        and not verdicts(labelled) <= verdicts(judged)
    )


def labels_only_tables(given: VerdictSources, read: Table) -> tuple[Table, Table]:
    """For labels alone: their table twice, with an empty verdict on every row."""
    first, *others = named_sources(given).values()
    labels = as_label_table(read if others else read_labels_table(first, read))
    table = replace(labels, frame=labels.frame.assign(verdict=""))
    return table, table


@dataclass(frozen=True, eq=False)
class Inputs:
    verdicts: Table
    labels: Table
    earlier: list[Table]
    outputs: Outputs | None
    output_notices: list[Notice]
    labels_only: bool


def read_inputs(
    verdicts: VerdictSources,
    labels: TableSource | None = None,
    *,
    earlier: EarlierSources = None,
    outputs: TableSource | None = None,
    compare_texts: bool = False,
    allow_labels_only: bool = False,
) -> Inputs:
    texts, notices = (None, []) if outputs is None else read_outputs(outputs)
    judged, labelled = read_tables(verdicts, labels)
    before = read_earlier_labels(earlier, judged, texts)
    if compare_texts or before or "text_hash" in labelled:
        judged, labelled = with_text_hashes(judged, labelled, texts)
    labels_only = (
        allow_labels_only and labels is None and "verdict" not in judged and "label" in judged
    )
    if labels_only:
        judged, labelled = labels_only_tables(verdicts, judged)
    return Inputs(judged, labelled, before, texts, notices, labels_only)
