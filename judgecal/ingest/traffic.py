"""Verdicts on live traffic, read a file at a time for `monitor`.

Traffic may have millions of rows, few of which differ in anything but their ids and texts. So each
row is kept as three small numbers: its day, its cluster and its **kind**, which is the combination
of cells that give it a value, such as its judge, agent and verdict.

A small table is then put together from one row of each kind, the rows that have labels, and the
verdicts on anchors. It goes through `build_datasets` like any other, and gives the value of each
kind.

Exports may overlap. If several files have rows on one day, they are read a second time, and a row
whose ids an earlier file has on that day counts once. That takes a column of ids.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from typing import cast

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from judgecal.data.covariates import check_segment_count
from judgecal.data.dataset import Dataset
from judgecal.data.items import combined_key, describe_row
from judgecal.data.labels import answered_rows
from judgecal.data.options import ValueOptions
from judgecal.ingest.columns import ColumnProfile
from judgecal.ingest.datasets import build_datasets
from judgecal.ingest.keys import WITHIN_TASK_ROLES
from judgecal.ingest.majority import lacks_majority, with_majority
from judgecal.ingest.outcomes import JudgeSelection
from judgecal.ingest.output_scores import score_outputs
from judgecal.ingest.periods import (
    Every,
    Periods,
    describe_period_column,
    group_periods,
    in_order_of_appearance,
    read_dated_tables,
    require_periods,
    with_periods,
)
from judgecal.ingest.roles import combined_notices, find_column, list_columns
from judgecal.ingest.tables import TableSource, check_stated_columns, concat_files, concat_rows
from judgecal.ingest.weights import NO_WEIGHTS, row_weights
from judgecal.io.sheet_labels import as_label_table
from judgecal.io.sheets import DRAW_COLUMN, PERIOD_COLUMN
from judgecal.io.table import CodedColumn, Table, is_arrow_text
from judgecal.messages import InputError, Message, Notice, quoted, repeated_rows
from judgecal.stats.arrays import (
    Bools,
    Floats,
    Ints,
    divide,
    sum_by,
    unique_inverse,
    unique_positions,
)

# Columns that are added to the small table. Users' columns are in lower case, so none can clash.
KIND = "Kind"
"""The number of the kind that a row stands for."""
ANCHOR = "Anchor"
"""The anchor that a row grades."""
ANCHOR_RUN = "Anchor run"
"""An anchor's own run, while its parts are rolled up."""
SETUP = "Setup"
"""The judge's set-up: its fingerprint, and the name of a judge or agent that succeeded another."""
SEGMENT = "Segment"
"""A copy of the column that `by` names."""
WEIGHT = "Multiplier"
"""A row's weight. It replaces `weight`, which only the whole traffic can check and scale."""

KIND_COLUMNS = (
    *("criterion", "judge", "agent", "agent_a", "agent_b"),
    *("verdict", "order", "fingerprint", "unscored", SEGMENT),
)
WITHIN_TASK_COLUMNS = ("run", "repeat", "order", "annotator")
ANCHOR_ID_COLUMNS = ("agent", "agent_a", "agent_b", "task", "run")
KEPT_ANCHOR_COLUMNS = (ANCHOR, SETUP, PERIOD_COLUMN, "scale", "categories")
SYNTHETIC_ID = "\1"
"""Starts an id that no user has. NUL would not do: pandas 2 takes all such texts to be equal."""
ID_NEEDS_CLEANING = r"^\s*'|[^\x00-\x7f]|[.,]0+\s*$"
"""An id that `Table.coded` may change: it is escaped, is not ASCII, or ends as 7.0 does."""
SCORE_DECIMALS = 4
"""Scores are rounded, so that they too are of few kinds."""
N_EXAMPLE_ROWS = 500
"""Kinds are repeated in proportion to about this many rows, as inference uses their frequencies."""
MAX_PERIODS = 2_000
MAX_MONITORED_SEGMENTS = 100
MAX_KINDS = 1_000_000
MIN_ROWS_FOR_ARROW = 10_000


@dataclass(frozen=True, eq=False)
class TrafficFile:
    """What is kept of one file.

    Attributes:
        days: The distinct dates or releases.
        day: Each row's position in `days`.
        kinds: One row of each kind.
        kind: Each row's position in `kinds`.
        cluster: A hash of each row's cluster or task, or `None` if all rows are independent.
        labelled: The rows that have a label, or whose task has one.
        weight: Each row's weight, if the file has any.
    """

    days: list[str]
    day: NDArray[np.int32]
    kinds: Table
    kind: NDArray[np.int32]
    cluster: Ints | None
    labelled: Table
    weight: Floats | None


@dataclass(frozen=True, eq=False)
class Traffic:
    """The files of verdicts, and the values of their rows.

    Attributes:
        kinds: For each file, the number of each of its kinds among those of all files.
        criteria: For each criterion, the data set of the small table.
    """

    files: list[TrafficFile]
    kinds: list[Ints]
    periods: Periods
    criteria: list[Dataset]
    notices: tuple[Notice, ...]

    @cached_property
    def n_kinds(self) -> int:
        """How many kinds of row there are."""
        return max(int(numbers.max()) for numbers in self.kinds) + 1

    @cached_property
    def mean_weight(self) -> Floats | None:
        """The mean weight of a row in each period, or `None` if all rows count equally."""
        weights = [file.weight for file in self.files if file.weight is not None]
        if not weights or min(map(np.min, weights)) == max(map(np.max, weights)):
            return None
        total, n_rows = np.zeros((2, len(self.periods.names)))
        for file, weight in zip(self.files, weights, strict=True):
            period = self.period_numbers(file.days)[file.day]
            total += sum_by(period, weight, len(total))
            n_rows += np.bincount(period, minlength=len(total))
        return divide(total, n_rows, 1.0)

    def period_numbers(self, days: Sequence[str]) -> Ints:
        """The period of each of these days, or −1 for an empty one."""
        return np.array([self.periods.number.get(day, -1) for day in days], np.intp)


def read_traffic(
    verdicts: TableSource,
    labels: TableSource | None,
    anchors: TableSource | None,
    over: str,
    every: Every | None,
    by: str | None,
    options: ValueOptions,
    judge: JudgeSelection,
    agent: str | Sequence[str] | None,
) -> Traffic:
    """Read verdicts, labels and verdicts on anchors. Without `labels`, a label column is used.

    Judges or agents that succeeded one another count as one, unless an option selects some.
    """
    label_table = None if labels is None else _read_labels(labels, over)
    with_vote = partial(_with_requested_majority, judge=judge, options=options)

    def read_verdicts() -> Iterator[Table]:
        return map(with_vote, read_dated_tables(verdicts, "verdicts", [over], named_releases=True))

    tables = read_verdicts()
    first = next(tables, None)
    if first is None:
        raise InputError("The files of verdicts have no rows. Check the folder.")
    check_stated_columns(verdicts, first, {"labels": labels, "verdicts": anchors})
    tables = chain([first], tables)
    if label_table is not None:
        label_table = _without_weights(label_table, first)
    anchor_tables = [] if anchors is None else list(map(with_vote, _read_anchors(anchors, over)))
    if "part" in first or options.get("rollup"):
        pairs = [_with_output_ids(list(tables), label_table, over)]
        pairs += [_days_as_runs(table) for table in anchor_tables]
        (scores, *anchor_tables), options = score_outputs(pairs, options, judge)
        tables, label_table = iter([scores]), None
        anchor_tables = [table.rename({"run": "Day", ANCHOR_RUN: "run"}) for table in anchor_tables]
    labelled_tasks = None if label_table is None else label_table.ids("task").names
    compress = partial(_compress, over=over, by=by, labelled_tasks=labelled_tasks)
    files = list(map(compress, tables))
    _check_all_weighted(files)
    where = describe_period_column(files[0].kinds, over)
    notices = combined_notices([file.kinds for file in files])
    if shared_days := _days_in_several_files(files, where):
        n_rows = sum(len(file.day) for file in files)
        files = list(map(compress, _without_repeated_rows(read_verdicts(), shared_days)))
        n_repeated = n_rows - sum(len(file.day) for file in files)
        notices += tuple(repeated_rows("the files of verdicts", n_repeated))

    days = _distinct_days(files, anchor_tables)
    periods = group_periods(days, every, where)
    _check_period_count(periods, where)

    kinds, examples = _number_kinds(files)
    selected = {"judge": judge, "agent": agent}
    merged = [
        role for role in selected if not selected[role] and _are_successive(role, files, periods)
    ]
    labelled = _stack([file.labelled for file in files])
    if label_table is not None:
        _check_some_match(label_table, labelled, files[0].kinds)
    labelled, label_table = _with_days_in_recurring_ids(labelled, label_table, days, where)
    judged, label_table = _small_tables(labelled, examples, anchor_tables, label_table, merged)
    criteria = build_datasets(judged, label_table, options, judge)
    return Traffic(files, kinds, periods, criteria, notices + combined_notices(anchor_tables))


def _small_tables(
    labelled: Table, examples: Table, anchors: list[Table], labels: Table | None, merged: list[str]
) -> tuple[Table, Table]:
    """The verdicts and labels for `build_datasets`. Each `merged` role gets a single name."""
    if "judge" in merged:
        labelled = _with_one_judge_for_each_task(labelled)
    judged = _with_setups(_stack([labelled, examples]), merged)
    aligned = [_align_anchors(_with_setups(table, merged), judged) for table in anchors]
    judged = _stack([judged, *aligned])
    if labels is None or not answered_rows(labels).any():
        return judged, judged
    return judged, labels.without_columns("agent") if "agent" in merged else labels


def _check_all_weighted(files: Sequence[TrafficFile]) -> None:
    unweighted = [file for file in files if file.weight is None]
    if 0 < len(unweighted) < len(files):
        raise InputError(
            "{table} has no weights of tasks, and other files have. Add a 'weight' column.",
            table=unweighted[0].kinds.name,
        )


def _stack(tables: Sequence[Table]) -> Table:
    return concat_rows(tables, tables[0].name)


# Outputs that are graded in parts


def _with_output_ids(tables: list[Table], labels: Table | None, over: str) -> tuple[Table, Table]:
    """All verdicts and their labels, with ids that tell apart the days of a recurring task."""
    for table in tables:
        require_periods(table, over)
    verdicts = concat_files(tables)
    days = verdicts.coded(PERIOD_COLUMN).names
    where = describe_period_column(verdicts, over)
    verdicts, labels = _with_days_in_recurring_ids(verdicts, labels, days, where)
    return verdicts, verdicts if labels is None or not answered_rows(labels).any() else labels


def _days_as_runs(anchors: Table) -> tuple[Table, Table]:
    """Verdicts on anchors, in which each day's grading is an output of its own."""
    runs = anchors.coded("run").texts()
    days = zip(runs, anchors.coded(PERIOD_COLUMN).texts(), strict=True)
    table = anchors.with_columns({ANCHOR_RUN: runs, "run": list(map(repr, days))})
    return table, table


# One file of verdicts


def _with_requested_majority(table: Table, judge: JudgeSelection, options: ValueOptions) -> Table:
    """Add the vote if it is asked for, while the rows still have their ids."""

    def read_members(numbered: Table, stated: ValueOptions) -> list[Dataset]:
        day = numbered.coded(PERIOD_COLUMN)  # An id may recur on another day.
        task = numbered.ids("task").codes * len(day.names) + day.codes
        members = numbered.without_columns("label", "annotator").with_columns({"task": task})
        return build_datasets(members, members, stated, None)

    return with_majority(table, options, read_members) if lacks_majority(table, judge) else table


def _with_segments(table: Table, by: str | None) -> Table:
    """Copy the column to `SEGMENT`. It is found by the file's name for it, whatever its role."""
    if by is None:
        return table
    column = find_column(table, by) or by
    table.require(column)
    if column in (PERIOD_COLUMN, "verdict", "label"):
        raise InputError(
            "`by` cannot be {column}, which holds the periods or the grades. Name a column such as "
            "a topic or a language.",
            column=quoted(by),
        )
    segments = table.coded(column)
    check_segment_count(segments, by, MAX_MONITORED_SEGMENTS)
    return table.with_columns({SEGMENT: pd.Categorical(segments.names).take(segments.codes)})


def _compress(
    table: Table, over: str, by: str | None, labelled_tasks: list[str] | None
) -> TrafficFile:
    """Reduce a file to what is kept. Without `labelled_tasks`, it holds any labels itself."""
    table = _with_segments(table, by)
    days = require_periods(table, over)
    table.require("verdict")
    weight = None
    if "weight" in table:
        weight, notices = row_weights(table, combined_key(days, table.ids("task")))
        table = table.without_columns("weight").replace(notices=(*table.notices, *notices))
        table = table if weight is None else table.with_columns({WEIGHT: weight})
    if table.frame["verdict"].dtype.kind == "f":
        table = table.with_columns({"verdict": table.frame["verdict"].round(SCORE_DECIMALS)})
    key = np.zeros(len(table), np.intp)
    for column in map(table.coded, KIND_COLUMNS):
        if len(column.names) > 1:
            _, key = unique_inverse(key * len(column.names) + column.codes)
    row_of_kind, kind = unique_positions(key)
    if labelled_tasks is None:
        has_label = answered_rows(table)
        if table.coded("verdict").blank[has_label].any() and not table.has_positional_ids:
            task = table.ids("task").codes  # As in a log, a label may be on a row of its own.
            has_label = np.isin(task, task[has_label])
    else:
        table = _with_clean_task_ids(table)
        has_label = _is_on_tasks(table, labelled_tasks)
    return TrafficFile(
        days=days.names,
        day=days.codes.astype(np.int32),
        kinds=table.take(row_of_kind).without_columns(PERIOD_COLUMN),
        kind=kind.astype(np.int32),
        cluster=_cluster_hashes(table),
        labelled=table.take(has_label),
        weight=weight,
    )


def _cluster_hashes(table: Table) -> Ints | None:
    if not any(column in table for column in ("cluster", *WITHIN_TASK_COLUMNS)):
        return None
    return _hashes(table.ids("cluster" if "cluster" in table else "task"))


def _hashes(column: CodedColumn) -> Ints:
    """A hash of each row's text, which is the same in every file."""
    hashes: Ints = pd.util.hash_array(np.array(column.names, object), categorize=False).view(
        np.intp
    )
    return hashes[column.codes]


def _with_clean_task_ids(table: Table) -> Table:
    """Clean the ids as the labels' are. Coding them all is expensive, so plain ones are left."""
    table.require_ids()
    ids = table.frame["task"]
    if ids.dtype.kind in "iu":
        return table
    if is_arrow_text(ids.dtype):
        needs_cleaning = pc.match_substring_regex(pa.array(ids.array), ID_NEEDS_CLEANING)
        if not pc.any(needs_cleaning).as_py():
            return table
    return table.with_columns({"task": table.coded("task").texts()})


def _is_on_tasks(table: Table, tasks: list[str]) -> Bools:
    """Which rows are on these tasks. Plain ids are looked up without coding them all."""
    ids = table.frame["task"]
    if ids.dtype.kind in "iu":
        numbers = [int(task) for task in tasks if task.removeprefix("-").isdecimal()]
        return ids.isin(numbers).to_numpy()
    if is_arrow_text(ids.dtype) and len(ids) > MIN_ROWS_FOR_ARROW:
        texts = pc.utf8_trim_whitespace(pa.array(ids.array))
        return np.asarray(pc.is_in(texts, pa.array(tasks, texts.type)))
    is_on_task: Bools = table.coded("task").codes_in(tasks) >= 0
    return is_on_task


# Rows that are in two files


def _days_in_several_files(files: Sequence[TrafficFile], where: Message) -> dict[str, int]:
    """The number of each day that several files have rows on, for each way of writing it."""
    number = group_periods(_distinct_days(files, []), None, where).number
    n_files = Counter(day for file in files for day in {number[each] for each in file.days})
    return {cell: day for cell, day in number.items() if n_files[day] > 1}


def _without_repeated_rows(tables: Iterable[Table], days: Mapping[str, int]) -> Iterator[Table]:
    """Each file without the rows on these days whose ids an earlier file has on the same day.

    Raises:
        InputError: If such a row has another verdict, and so may be another output.
    """
    seen: dict[int, pd.DataFrame] = {}
    for table in tables:
        cells = table.coded(PERIOD_COLUMN)
        day = np.array([days.get(cell, -1) for cell in cells.names])[cells.codes]
        if table.has_positional_ids or day.max() < 0:
            yield table
            continue
        is_new = np.ones(len(table), bool)
        for number, rows in _row_hashes(table)[day >= 0].groupby(day[day >= 0]):
            earlier = seen.get(cast(int, number), rows[:0])
            repeated = rows[rows["ids"].isin(earlier["ids"])]
            if len(differing := repeated.index[~repeated["all"].isin(earlier["all"])]):
                raise InputError(
                    "{place}: an earlier file has another verdict on this output ({ids}) for the "
                    "same day. Keep one. If they are two outputs, give each its own id or 'run'.",
                    place=table.location(differing[0]),
                    ids=describe_row(table, differing[0]),
                )
            is_new[repeated.index] = False
            seen[cast(int, number)] = pd.concat([earlier, rows.drop(repeated.index)])
        if is_new.any():
            yield table if is_new.all() else table.take(is_new)


def _row_hashes(table: Table) -> pd.DataFrame:
    """For each row, a hash of its `ids`, and one of `all`: its ids and its verdict."""
    columns = {role: table.coded(role) for role in ("task", *WITHIN_TASK_ROLES)}
    ids = pd.DataFrame({role: _hashes(column) for role, column in columns.items()})
    verdict = CodedColumn(table.coded("verdict").codes, ColumnProfile(table, "verdict").grades)
    hashes = pd.DataFrame({"ids": pd.util.hash_pandas_object(ids, index=False)})
    return hashes.assign(all=hashes["ids"].to_numpy().view(np.intp) ^ _hashes(verdict))


# All files together


def _distinct_days(files: Sequence[TrafficFile], anchor_tables: Sequence[Table]) -> list[str]:
    """The dates or releases of the files and then of the anchors, in order of appearance."""
    columns = [CodedColumn(file.day.astype(np.intp), file.days) for file in files]
    columns += [table.coded(PERIOD_COLUMN) for table in anchor_tables]
    return list(dict.fromkeys(day for column in columns for day in in_order_of_appearance(column)))


def _check_period_count(periods: Periods, where: Message) -> None:
    if len(periods.names) > MAX_PERIODS:
        raise InputError(
            "There are {n:,} periods in {where}, and the limit is {limit:,}. Check that it holds "
            "dates or releases, or group them with `every`.",
            n=len(periods.names),
            where=where,
            limit=MAX_PERIODS,
        )


def _number_kinds(files: Sequence[TrafficFile]) -> tuple[list[Ints], Table]:
    """Number the kinds across all files.

    Returns:
        For each file, the numbers of its kinds; and example rows of each kind, under synthetic ids.
    """
    kinds = _stack([file.kinds for file in files])
    if len(kinds) > MAX_KINDS:
        raise InputError(
            "{table} has over {limit:,} different verdicts. Check that column.",
            table=kinds.name,
            limit=MAX_KINDS,
        )
    codes = pd.DataFrame({column: kinds.coded(column).codes for column in KIND_COLUMNS})
    number = codes.groupby(list(KIND_COLUMNS)).ngroup().to_numpy(np.intp)
    n_rows = np.bincount(number, np.concatenate([np.bincount(file.kind) for file in files]))
    n_copies = np.ceil(N_EXAMPLE_ROWS * n_rows / n_rows.sum()).astype(np.intp)
    rows = np.unique(number, return_index=True)[1].repeat(n_copies)
    examples = (
        kinds.take(rows)
        .without_columns("label", "annotator")
        .with_columns(
            {"task": [f"{SYNTHETIC_ID}{row}" for row in range(len(rows))], KIND: number[rows]}
        )
    )
    file_ends = np.cumsum([len(file.kinds) for file in files])
    return np.split(number, file_ends[:-1]), examples


def _are_successive(role: str, files: Sequence[TrafficFile], periods: Periods) -> bool:
    """Whether there are several judges or agents, which overlap only while one takes over.

    Judges may overlap for any time, if each starts and stops after the one before. Agents that do
    so stay apart, and are also watched together.
    """
    if len({name for file in files for name in file.kinds.coded(role).names}) < 2:
        return False
    active: set[tuple[int, str]] = set()
    for file in files:
        names = file.kinds.coded(role)
        keys, _ = unique_inverse(
            file.day.astype(np.intp) * len(names.names) + names.codes[file.kind]
        )
        for day, code in zip(*np.divmod(keys, len(names.names)), strict=True):
            active.add((periods.number[file.days[day]], names.names[code]))
    n_periods = len({period for period, _ in active})
    n_names = len({name for _, name in active})
    n_overlaps = len(active) - n_periods
    spans = pd.DataFrame(list(active), columns=["period", "name"]).groupby("name")["period"]
    are_staggered = (spans.agg(["min", "max"]).sort_values("min").diff()[1:] > 0).to_numpy().all()
    return n_overlaps < min(n_names, n_periods / 2) or (role == "judge" and bool(are_staggered))


def _with_one_judge_for_each_task(table: Table) -> Table:
    """Where two judges overlapped, keep the one that comes last, as they will share a name."""
    judge = pd.Series(table.coded("judge").codes)
    return table.take(
        (judge == judge.groupby(table.coded("task").codes).transform("last")).to_numpy()
    )


def _with_setups(table: Table, merged_roles: list[str]) -> Table:
    """Record each row's `SETUP`, and give successive judges or agents one name."""
    parts = [table.coded(column).texts() for column in (*merged_roles, "fingerprint")]
    setups = [" ".join(filter(None, row)) for row in zip(*parts, strict=True)]
    table = table.with_columns({SETUP: setups, **{role: role for role in merged_roles}})
    return table.without_columns("fingerprint")


# Labels


def _read_labels(given: TableSource, over: str) -> Table:
    """The labels, each with its day or else an empty one. A sheet records the days itself."""
    tables = []
    for table in read_dated_tables(given, "labels", [over]):
        labels = as_label_table(table)
        draws = labels.frame[DRAW_COLUMN] if DRAW_COLUMN in labels else ()
        if any(draw.least_sure for draw in draws):
            raise InputError(
                "{table} was drawn least sure first, and `monitor` needs labels at random within "
                "each period. Give that sheet to audit, and draw one with `over`.",
                table=table.name,
            )
        if any(draw.by_text for draw in draws):
            raise InputError(
                "{table} was drawn by which outputs had changed, and `monitor` needs labels at "
                "random within each period. Give that sheet to compare or audit.",
                table=table.name,
            )
        labels.require("task", "label")
        labels.require_ids()
        day_of_file = table.coded(PERIOD_COLUMN).names[0]
        tables.append(with_periods(labels, labels.coded(PERIOD_COLUMN, day_of_file)))
    return concat_files(tables).without_columns(DRAW_COLUMN)


def _without_weights(labels: Table, verdicts: Table) -> Table:
    """Refuse weights that only the labels have, as a period's rate needs one on every verdict."""
    is_settled = "weight" in (*verdicts.columns, *verdicts.absent_roles)
    if not is_settled and len(labels.coded("weight").names) > 1:
        raise InputError(
            "{labels} has weights, in {column}, and {verdicts} has none. Give every verdict a "
            "'weight'. If the column holds no weights of tasks, add {option}.",
            labels=labels.name,
            column=list_columns(labels, ["weight"]),
            verdicts=verdicts.name,
            option=NO_WEIGHTS,
        )
    return labels.without_columns("weight")


def _check_some_match(labels: Table, labelled: Table, verdicts: Table) -> None:
    if answered_rows(labels).any() and not len(labelled):
        raise InputError(
            "No label in {labels} is on a task of the verdicts. A label has the task {label_task}, "
            "and a verdict {verdict_task}. Spell the ids alike in both.",
            labels=labels.name,
            label_task=quoted(labels.coded("task")[0]),
            verdict_task=quoted(verdicts.coded("task")[0]),
        )


def _with_days_in_recurring_ids(
    verdicts: Table, labels: Table | None, days: list[str], where: Message
) -> tuple[Table, Table | None]:
    """If a labelled task recurs on another day, make the day a part of every task's id."""
    task = verdicts.coded("task")
    task_days = pd.DataFrame({"task": task.codes, "day": verdicts.coded(PERIOD_COLUMN).codes})
    tasks = task_days.drop_duplicates()["task"]
    recurring = tasks[tasks.duplicated()]
    if recurring.empty:
        return verdicts, labels
    if labels is not None and labels.coded(PERIOD_COLUMN).blank.any():
        raise InputError(
            "The task {task} is judged on several days, and {labels} does not say which one was "
            "labelled. Give it a column like {where}.",
            task=quoted(task.names[recurring.iloc[0]]),
            labels=labels.name,
            where=where,
        )
    label_days = [] if labels is None else labels.coded(PERIOD_COLUMN).names
    periods = group_periods(list(dict.fromkeys(days + label_days)), None, where)

    def with_days(table: Table) -> Table:
        rows = zip(table.coded("task").texts(), table.coded(PERIOD_COLUMN).texts(), strict=True)
        ids = [f"{name} of {periods.names[periods.number[day]]}" for name, day in rows]
        return table.with_columns({"task": ids})

    return with_days(verdicts), None if labels is None else with_days(labels)


# Anchors


def _read_anchors(given: TableSource, over: str) -> Iterator[Table]:
    """Each file of verdicts on anchors. `run` writes their days in a column called `period`."""
    for table in read_dated_tables(given, "verdicts", [over, "period"], named_releases=True):
        require_periods(table, over)
        table.require("verdict")
        table.require_ids()
        yield table


def _align_anchors(anchors: Table, traffic: Table) -> Table:
    """Give verdicts on anchors the traffic's columns, and each row a task of its own.

    Where each table has a single judge or criterion, the two are taken to be the same.
    """
    ids = zip(*(anchors.coded(column).texts() for column in ANCHOR_ID_COLUMNS), strict=True)
    tasks = [f"{SYNTHETIC_ID}{anchors.name} {row}" for row in range(len(anchors))]
    columns: dict[str, object] = {ANCHOR: list(map(repr, ids)), "task": tasks, "cluster": tasks}
    for role in ("judge", "criterion"):
        in_traffic, in_anchors = traffic.coded(role).names, anchors.coded(role).names
        if len(in_traffic) == len(in_anchors) == 1 or (role == "judge" and in_traffic == [""]):
            columns[role] = in_traffic[0]
        else:
            anchors.require(role)
            traffic.require(role)
    columns["agent"] = traffic.coded("agent").names[0]
    aligned = anchors.with_columns(columns)
    kept = {*traffic.columns, *KEPT_ANCHOR_COLUMNS} - {"label"}
    return aligned.without_columns(*(column for column in aligned.columns if column not in kept))
