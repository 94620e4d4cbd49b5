"""The tables that a command is given: verdicts, labels, earlier labels and outputs.

`read_inputs` reads them all and checks them against each other. `datasets.datasets_from` then joins
them into a `Dataset` for each criterion.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from judgecal.data.covariates import with_text_hashes
from judgecal.data.items import PAIR_COLUMNS, describe_row, find_items, is_pairwise, row_ids
from judgecal.data.outputs import Outputs, outputs_in_pairs
from judgecal.ingest.keys import is_unique
from judgecal.ingest.roles import list_columns, stated_roles, with_columns_notice
from judgecal.ingest.tables import (
    OpenedTable,
    TableSource,
    check_stated_columns,
    concat_rows,
    open_table,
    read_table,
    read_table_pair,
    relative_paths,
)
from judgecal.ingest.text_columns import require_texts
from judgecal.ingest.wide_tables import melt_levels
from judgecal.io.atomic import same_file
from judgecal.io.column_names import columns_for_role, is_id_name
from judgecal.io.in_memory import as_list
from judgecal.io.sheet_labels import as_label_table
from judgecal.io.sheets import is_sheet
from judgecal.io.sources import Source, unwrap_source
from judgecal.io.table import Table
from judgecal.io.texts import same_text, text_hash
from judgecal.messages import AmbiguousError, InputError, Message, Notice, listing, quoted

VerdictSources = TableSource | Sequence[TableSource] | Mapping[str, TableSource]
EarlierSources = TableSource | list[TableSource] | tuple[TableSource, ...] | None
ItemKey = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Inputs:
    """A command's tables, with their columns named by role.

    Attributes:
        labels: The same object as `verdicts`, unless the labels came in a table of their own.
        earlier: Labels that were given to earlier outputs, oldest first.
        output_notices: The warnings from reading `outputs`.
        labels_only: Whether there are labels and no verdicts. Every verdict is then empty.
    """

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
    labels_elsewhere: bool = False,
) -> Inputs:
    """Read a command's tables.

    Args:
        verdicts: One table, or several whose judges are to be compared.
        labels: The labels, unless they are in a column of the verdicts.
        earlier: Labels on earlier outputs, which are matched to these by their texts.
        outputs: The texts, if the verdicts lack them.
        compare_texts: Give the verdicts the hashes of `outputs`, so that identical outputs are
            recognised. Otherwise that is done only if labels must be matched by text.
        allow_labels_only: Accept a table of labels in place of the verdicts.
        labels_elsewhere: Do not ask for labels beside the verdicts, as when they are yet to come.
    """
    texts, output_notices = (None, []) if outputs is None else read_outputs(outputs)
    labels_elsewhere = labels_elsewhere or bool(as_list(earlier))
    judged, labelled = _read_tables(verdicts, labels, labels_elsewhere=labels_elsewhere)
    for source in _named_sources(verdicts).values():
        check_stated_columns(source, judged, {"labels": labels, "outputs": outputs})
    earlier_tables = _read_earlier_labels(earlier, judged, texts)
    if compare_texts or earlier_tables or "text_hash" in labelled:
        judged, labelled = with_text_hashes(judged, labelled, texts)
    has_only_labels = labels is None and "verdict" not in judged and "label" in judged
    labels_only = allow_labels_only and has_only_labels
    if labels_only:
        judged, labelled = _labels_only_tables(verdicts, judged)
    return Inputs(judged, labelled, earlier_tables, texts, output_notices, labels_only)


# Verdicts and labels


def _read_tables(
    verdicts: VerdictSources, labels: TableSource | None, *, labels_elsewhere: bool
) -> tuple[Table, Table]:
    """The judges' table and the people's. Without `labels` they are the same object."""
    sources = _named_sources(verdicts)
    are_several = len(sources) > 1 or isinstance(verdicts, Mapping)
    if labels is None or (are_several and any(_is_same(s, labels) for s in sources.values())):
        opened = {name: open_table(source, "verdicts") for name, source in sources.items()}
        if not labels_elsewhere:
            _check_stated_labels_exist(list(opened.values()))
            _check_log_has_stated_labels(sources, opened)
        tables = {
            name: each.mapped("verdicts", labels_elsewhere=labels_elsewhere)
            for name, each in opened.items()
        }
        judged = _combine_judges(tables) if are_several else tables.popitem()[1]
        return judged, judged

    pairs = {name: read_table_pair(source, labels) for name, source in sources.items()}
    judged, labelled = next(iter(pairs.values()))
    notices = []
    if are_several:
        tables = {name: table for name, (table, _) in pairs.items()}
        _check_labels_read_alike(list(pairs.values()))
        _check_models_are_agents(list(tables.values()), labelled)
        judged = _combine_judges(tables)
        notices += _may_be_people_warnings(list(tables.values()), labelled)
    elif judged is labelled:
        labelled.require("label")
    notices += _unused_verdicts_warnings(judged, labelled)
    if notices:
        judged = judged.replace(notices=(*judged.notices, *notices))
    return judged, as_label_table(labelled)


def _check_stated_labels_exist(opened: list[OpenedTable]) -> None:
    """With no file of labels, a column that is named for them must be beside some verdicts."""
    errors = []
    for table, source in opened:
        try:
            if source is not None:
                melted, _ = melt_levels(table, source, "verdict")
                stated_roles(melted, source.without(*source.columns.keys() - {"label"}), "labels")
        except InputError as error:
            errors.append(error)
    if len(errors) == len(opened):
        raise errors[0]


def _check_log_has_stated_labels(
    sources: Mapping[str, TableSource], opened: Mapping[str, OpenedTable]
) -> None:
    """A log with no labels ignores a score named for them, which may be meant for another file."""
    if any(source is not None or "label" in table for table, source in opened.values()):
        return
    for name, given in sources.items():
        if isinstance(given, Source) and any(stated := given.columns.get("label", ())):
            raise InputError(
                "{log} has no score {score} that could hold the labels. Check the name, or give "
                "the file of labels too.",
                log=opened[name].table.name,
                score=quoted(next(filter(None, stated))),
            )


def _labels_only_tables(given: VerdictSources, read_as_verdicts: Table) -> tuple[Table, Table]:
    """Use the labels table as the verdicts table too, with an empty verdict on every row."""
    first, *others = _named_sources(given).values()
    labels = read_as_verdicts
    if not others:  # In a folder of labels, each file is an annotator's and not an agent's.
        opened = open_table(first, "labels", "annotator")
        if opened.source is None or is_sheet(opened.table):
            labels = opened.table
    table = as_label_table(labels).with_columns({"verdict": ""})
    return table, table


def _named_sources(given: VerdictSources) -> dict[str, TableSource]:
    """Each source under a name that can stand for its judge: its key, file name or number."""
    if isinstance(given, Mapping):
        return dict(given)
    sources = list(given) if isinstance(given, list | tuple) else [given]
    if not sources:
        raise InputError("Give at least one table of verdicts.")
    paths = [
        Path(data).absolute() if isinstance(data, str | PathLike) else Path(f"/judge {number}")
        for number, data in enumerate(map(unwrap_source, sources), 1)
    ]
    names = [path.name.removesuffix(".gz").rpartition(".")[0] or path.name for path in paths]
    if len(set(names)) < len(names):
        names = [path.as_posix() for path in relative_paths(paths)]
    if len(set(names)) < len(names):
        raise InputError(
            "{name} is given twice as verdicts. Give it once.", name=max(names, key=names.count)
        )
    return dict(zip(names, sources, strict=True))


def _is_same(first: TableSource, second: TableSource) -> bool:
    one, other = unwrap_source(first), unwrap_source(second)
    if isinstance(one, str | PathLike) and isinstance(other, str | PathLike):
        return same_file(Path(one), Path(other))
    return one is other


def _check_labels_read_alike(pairs: list[tuple[Table, Table]]) -> None:
    """The labels are read once with each file of verdicts, and must come out the same each time."""

    def distinct_cells(labels: Table) -> list[list[str]]:
        return [labels.coded(role).names for role in ("task", "criterion", "label")]

    (first_verdicts, first_labels), *others = pairs
    for verdicts, labels in others:
        if distinct_cells(labels) != distinct_cells(first_labels):
            raise InputError(
                "{first} and {second} join {labels} on different columns. Give both the same names "
                "for their ids and their verdicts.",
                first=first_verdicts.name,
                second=verdicts.name,
                labels=labels.name,
            )


def _check_models_are_agents(tables: list[Table], labels: Table) -> None:
    """With one model to a file, and labels that name none, the models may well be the judges."""
    if "agent" in labels or any("agent" not in table or "judge" in table for table in tables):
        return
    agents = [table.coded("agent").names for table in tables]
    if all(len(names) == 1 for names in agents) and len({names[0] for names in agents}) > 1:
        [column] = tables[0].original_names_of(["agent"])
        doubt = Message(
            "{labels} names no agent, so {column} may name each file's judge.",
            labels=labels.name,
            column=quoted(column),
        )
        raise AmbiguousError(doubt, [{"columns": {"judge": [column]}}])


def _may_be_people_warnings(tables: list[Table], labels: Table) -> list[Notice]:
    """Warn of files of verdicts whose column is named as that of the labels is."""
    column = labels.original_names_of(["label"])
    names = [table.name for table in tables if table.original_names_of(["verdict"]) == column]
    if not names or column == ["verdict"]:
        return []
    message = Message(
        "Taken for judges, though their column is named as the people's is: {tables}. For several "
        "people, put a file for each in one folder, and give that last.",
        tables=listing(names),
    )
    return [Notice("may_be_people", message)]


def _unused_verdicts_warnings(verdicts: Table, labels: Table) -> list[Notice]:
    """Warn if the file of labels holds another judge's verdicts. Stop if it has no more."""
    known_setups = {"", *verdicts.coded("fingerprint").names}
    has_other_setup = not known_setups.issuperset(labels.coded("fingerprint").names)
    is_from_a_judge = has_other_setup or "judge_cost" in labels or "judge_latency" in labels
    if is_from_a_judge and labels.original_names_of(["label"])[0].lower() == "verdict":
        raise InputError(
            "{table} holds a judge's verdicts, and no labels. Give the people's file last.",
            table=labels.name,
        )
    if not has_other_setup and not _has_other_verdicts(verdicts, labels):
        return []
    message = Message(
        "Only the labels in {table} are used. To compare its verdicts too, give it twice: among "
        "the verdicts, and then as the labels.",
        table=labels.name,
    )
    return [Notice("unused_verdicts", message)]


def _has_other_verdicts(verdicts: Table, labels: Table) -> bool:
    def task_verdicts(table: Table) -> set[tuple[str, str]]:
        rows = zip(table.coded("task").texts(), table.coded("verdict").texts(), strict=True)
        return {(task, verdict.lower()) for task, verdict in rows if verdict}

    if labels is verdicts or "verdict" not in labels:
        return False
    return not task_verdicts(labels) <= task_verdicts(verdicts)


# Several files of verdicts


def _combine_judges(tables: Mapping[str, Table]) -> Table:
    """The rows of all files. A judge with no name, or one used twice, is named after its file."""
    every = list(tables.values())
    for table in every:
        _check_holds_verdicts(table, like=every[0])
    keys = {name: _item_keys(table) for name, table in tables.items()}
    notices = [notice for table in every for notice in table.notices]
    notices += _other_texts_warnings(tables, keys)
    reused = _reused_judge_names(tables, keys)
    agents = {name for table in every if "agent" in table for name in table.coded("agent").names}

    named = []
    for file, table in tables.items():
        columns: dict[str, object] = {"judge": _judge_names(table, file, reused)}
        if len(agents) > 1:
            table.require("agent")
        elif agents and "agent" not in table:
            columns["agent"] = min(agents)
        named.append(table.with_columns(columns))
    return concat_rows(named, listing(table.name for table in every)).replace(
        notices=tuple(dict.fromkeys(notices)),
        has_positional_ids=any(table.has_positional_ids for table in every),
    )


def _check_holds_verdicts(table: Table, like: Table) -> None:
    if "verdict" not in table and "label" in table:
        raise InputError(
            "{table} holds labels, and no verdicts. Give the labels last.", table=table.name
        )
    table.require("verdict")
    if is_pairwise(table) != is_pairwise(like):
        raise InputError(
            "Only one of {first} and {second} has pairs. Give one kind.",
            first=like.name,
            second=table.name,
        )


def _item_keys(table: Table) -> list[ItemKey]:
    """Each row's task, run and part, and its agents if the table names any."""
    ids = row_ids(table)
    agents = ids.agents if "agent" in table or is_pairwise(table) else []
    columns = ids.task, ids.run, ids.part, *agents
    return list(zip(*(column.texts() for column in columns), strict=True))


def _reused_judge_names(tables: Mapping[str, Table], keys: Mapping[str, list[ItemKey]]) -> set[str]:
    """The names that grade the same output in two files, and so are two versions of a judge."""
    n_files: Counter[tuple[str, str, ItemKey]] = Counter()
    for name, table in tables.items():
        judges, criteria = table.coded("judge").texts(), table.coded("criterion").texts()
        n_files.update(set(zip(judges, criteria, keys[name], strict=True)))
    return {judge for (judge, _, _), n in n_files.items() if n > 1}


def _judge_names(table: Table, file: str, reused: set[str]) -> list[str]:
    judge = table.coded("judge")
    if len(judge.names) == 1 and (not judge.names[0] or judge.names[0] in reused):
        return [file] * len(table)
    return [f"{file}/{name}" if name in reused else name for name in judge.texts()]


def _other_texts_warnings(
    tables: Mapping[str, Table], keys: Mapping[str, list[ItemKey]]
) -> list[Notice]:
    """Stop if two files give one item different texts, as judges must grade the same outputs.

    A column such as `response` may be the judge's own reply, so a difference there only warns.
    """
    first_seen: dict[ItemKey, tuple[str, Table]] = {}
    for name, table in tables.items():
        for row, output_hash in enumerate(_output_hashes(table)):
            if not output_hash:
                continue
            other_hash, other = first_seen.setdefault(keys[name][row], (output_hash, table))
            if other is table or same_text(other_hash, output_hash):
                continue
            message = Message(
                "{place}: the output ({ids}) is not the one in {other}. To compare judges, have "
                "both grade the same outputs. To compare products, name each in an 'agent' column.",
                place=table.location(row),
                ids=describe_row(table, row),
                other=other.name,
            )
            if all("text_hash" in each or "output" in each for each in (table, other)):
                raise InputError(message)
            return [Notice("other_texts", message)]
    return []


def _output_hashes(table: Table) -> list[str]:
    """The hash of each row's output, or '' if it is empty. Without texts, the list is empty."""
    rows = np.arange(len(table))
    if "text_hash" in table:
        return table.texts("text_hash", rows)
    columns = columns_for_role("output", table.columns)
    texts = table.texts(columns[0], rows) if columns else []
    return [text_hash(text) if text.strip() else "" for text in texts]


# Outputs


def read_outputs(source: TableSource, needs: Sequence[str] = ()) -> tuple[Outputs, list[Notice]]:
    """Read an outputs table, with its warnings. `needs` names further columns that it must have."""
    table = read_table(source, "outputs")
    table = with_task_column(table)
    require_texts(table, ["task", "output", *needs])
    in_pairs = is_pairwise(table) or "output" not in table
    outputs = outputs_in_pairs(table) if in_pairs else Outputs(find_items(table))
    return outputs, [*table.notices, *outputs.check_repeated_rows()]


def with_task_column(table: Table) -> Table:
    """Give outputs that have no task column one, from any other id or else from their prompts."""
    if "task" in table:
        return table
    within_task = [column for column in ("agent", *PAIR_COLUMNS, "run") if column in table]
    for column in [*filter(is_id_name, table.columns), "prompt"]:
        if column in table and is_unique(table, [column, *within_task]):
            clause = f"tasks go by {list_columns(table, [column])}"
            return with_columns_notice(table.with_columns({"task": table.frame[column]}), [clause])
    return table


# Earlier labels


def _read_earlier_labels(
    given: EarlierSources, verdicts: Table, outputs: Outputs | None
) -> list[Table]:
    """Each file of earlier labels. It may hold that release's verdicts too."""
    tables = [read_table(source, "labels") for source in as_list(given)]
    for table in tables:
        _check_task_ids_are_stable(table, verdicts if outputs is None else outputs.items.table)
    return [as_label_table(table) for table in tables]


def _check_task_ids_are_stable(earlier: Table, current: Table) -> None:
    """Stop if a prompt has moved to another task's id, as row numbers do when a row is added.

    A short answer could then match the wrong task's label.
    """
    current_tasks = _tasks_by_prompt(current)
    if not current_tasks:
        return
    ids_in_use = set().union(*current_tasks.values())
    for prompt, tasks in _tasks_by_prompt(earlier).items():
        if prompt in current_tasks and (moved := (tasks & ids_in_use) - current_tasks[prompt]):
            raise InputError(
                "The question {prompt} is the task {old_id} in {earlier}, and {new_id} in "
                "{current}. Give each question the same id in every release.",
                prompt=quoted(prompt),
                old_id=quoted(min(moved)),
                earlier=earlier.name,
                new_id=quoted(min(current_tasks[prompt])),
                current=current.name,
            )


def _tasks_by_prompt(table: Table) -> dict[str, set[str]]:
    columns = columns_for_role("prompt", table.columns)
    if not columns or "task" not in table:
        return {}
    tasks: dict[str, set[str]] = defaultdict(set)
    rows = zip(table.coded(columns[0]).texts(), table.coded("task").texts(), strict=True)
    for prompt, task in rows:
        if prompt:
            tasks[prompt].add(task)
    return tasks
