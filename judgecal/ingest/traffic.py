"""Verdicts over time, read a file at a time and kept as three small numbers a row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from judgecal.data.dataset import Dataset
from judgecal.data.options import ValueOptions
from judgecal.data.table_rows import answered_rows, concat_files, concat_rows
from judgecal.ingest.datasets import build_datasets
from judgecal.ingest.outcomes import JudgeSelection
from judgecal.ingest.periods import (
    DatedTable,
    Every,
    Periods,
    group_periods,
    in_order_of_appearance,
    read_dated_tables,
)
from judgecal.ingest.tables import TableSource
from judgecal.io.sheet_labels import as_label_table
from judgecal.io.sheets import DRAW_COLUMN, PERIOD_COLUMN
from judgecal.io.table import CodedColumn, Table, is_arrow_text
from judgecal.messages import InputError, Notice, quoted
from judgecal.stats.arrays import Bools, Ints, unique_inverse, unique_positions

# merged from data.traffic_files: Verdicts over time, read a file at a time and kept as three small numbers a row.
#
# Traffic may be millions of rows, of which only a few differ in anything but their ids and texts. So
# each row is kept as its day, its unit and its **kind**: the cells that give it a value. One row of
# each kind, and the rows that have labels, go on to be read as any other table is.

OF_A_KIND = (
    *("criterion", "judge", "agent", "agent_a", "agent_b"),
    *("verdict", "order", "fingerprint", "unscored"),
)
OF_ONE_TASK = ("run", "repeat", "order", "annotator")
MANY_ROWS = 10_000
MAY_BE_RESPELLED = r"^\s*'|[^\x00-\x7f]|[.,]0+\s*$"
"""An id that reading may change: one that is defused, is not ASCII, or ends as 7.0 does."""
SCORE_DECIMALS = 4
"""Scores are rounded here, so that they too are of few kinds."""
Small = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class TrafficFile:
    """What is kept of one file.

    Attributes:
        days: The distinct dates or releases, which `day` points into.
        kinds: One row of each kind, which `kind` points into.
        cluster: A hash of each row's cluster or task, or `None` if every row stands alone.
        labelled: The rows that have a label, or whose task has one.
    """

    days: list[str]
    day: Small
    kinds: Table
    kind: Small
    cluster: Ints | None
    labelled: Table

    @classmethod
    def of(cls, dated: DatedTable, over: str, labelled_tasks: list[str] | None) -> "TrafficFile":
        """Without `labelled_tasks`, any labels are beside the verdicts."""
        days, table = dated.required(over), _with_rounded_scores(dated.table)
        table.require("verdict")
        kind = np.zeros(len(table), np.intp)
        for column in (table.coded(name) for name in OF_A_KIND if name in table):
            if len(column.names) > 1:
                kind = unique_inverse(kind * len(column.names) + column.codes)[1]
        first, kind = unique_positions(kind)
        if labelled_tasks is None:
            has_label = answered_rows(table)
        else:
            table = _with_tasks_as_read(table)
            has_label = _on(labelled_tasks, table)
        return cls(
            days=days.names,
            day=days.codes.astype(np.int32),
            kinds=table.take(first),
            kind=kind.astype(np.int32),
            cluster=_units(table),
            labelled=DatedTable(table, days).with_days(has_label),
        )


def _with_rounded_scores(table: Table) -> Table:
    if "verdict" not in table or table.frame["verdict"].dtype.kind != "f":
        return table
    return replace(
        table, frame=table.frame.assign(verdict=table.frame["verdict"].round(SCORE_DECIMALS))
    )


def _units(table: Table) -> Ints | None:
    if "cluster" not in table and not any(column in table for column in OF_ONE_TASK):
        return None
    ids = table.ids("cluster" if "cluster" in table else "task")
    hashes: Ints = pd.util.hash_array(np.array(ids.names, object), categorize=False).view(np.intp)
    return hashes[ids.codes]


def _with_tasks_as_read(table: Table) -> Table:
    """With the ids spelled as the labels' are once read. Plain ones are not coded for that."""
    table.require_ids()
    ids = table.frame["task"]
    if ids.dtype.kind in "iu":
        return table
    if is_arrow_text(ids.dtype):
        odd = pc.match_substring_regex(pa.array(ids.array), MAY_BE_RESPELLED)
        if not pc.any(odd).as_py():
            return table
    return replace(table, frame=table.frame.assign(task=table.coded("task").texts()))


def _on(tasks: list[str], table: Table) -> Bools:
    """Which rows are on these tasks. Plain ids are looked up without coding them all."""
    ids = table.frame["task"]
    if ids.dtype.kind in "iu":
        numbers = [int(task) for task in tasks if task.removeprefix("-").isdecimal()]
        return ids.isin(numbers).to_numpy()
    if is_arrow_text(ids.dtype) and len(ids) > MANY_ROWS:
        texts = pc.utf8_trim_whitespace(pa.array(ids.array))
        return np.asarray(pc.is_in(texts, pa.array(tasks, texts.type)))
    is_on: Bools = table.coded("task").codes_in(tasks) >= 0
    return is_on


# merged from data.handovers: Judges or agents that followed one another over time, and so are watched as one.

SETUP = "Mark"
"""The column that has the set-up of each row's judge."""


def marked(table: Table, in_turn: list[str]) -> Table:
    """With each row's set-up as one text, and one name for those that followed one another."""
    parts = (table.coded(name).texts() for name in (*in_turn, "fingerprint"))
    marks = [" ".join(filter(None, each)) for each in zip(*parts, strict=True)]
    frame = table.frame.assign(**{SETUP: marks}, **{role: role for role in in_turn})
    return replace(table, frame=frame.drop(columns="fingerprint", errors="ignore"))


def follow_one_another(role: str, files: Sequence[TrafficFile], periods: Periods) -> bool:
    """Whether there are several judges or agents, and they share only the days of a handover."""
    if len({name for file in files for name in file.kinds.coded(role).names}) < 2:
        return False
    at_work: set[tuple[int, str]] = set()
    for file in files:
        who = file.kinds.coded(role)
        for day, code in zip(*_distinct_pairs(file.day, who.codes[file.kind]), strict=True):
            at_work.add((periods.number[file.days[day]], who.names[code]))
    n_periods, n_names = (len(set(each)) for each in zip(*at_work, strict=True))
    n_shared = len(at_work) - n_periods
    return n_shared < min(n_names, n_periods / 2)


def _distinct_pairs(first: NDArray[np.integer], second: Ints) -> tuple[Ints, Ints]:
    size = int(second.max()) + 1
    return np.divmod(unique_inverse(first.astype(np.intp) * size + second)[0], size)


# merged from data.traffic: Verdicts, labels and anchors over time, read with one outcome for each criterion.

MADE_UP = "\1"
"""Starts an id that no user has. pandas 2 takes all texts that start with NUL to be equal."""
KIND, ANCHOR = "Kind", "Anchor"
"""Columns of the joined table: a row's kind, and the anchor that it grades."""
KEPT = (ANCHOR, SETUP, PERIOD_COLUMN, "scale", "categories")
RUN_PERIOD = "period"
MAX_PERIODS, MAX_KINDS = 2_000, 1_000_000
TYPICAL_ROWS = 500
"""Kinds are repeated to about this many rows, since how common a word is tells what it means."""


@dataclass(frozen=True, eq=False)
class Traffic:
    """The files, and for each criterion a small data set that says what their rows are worth.

    Its verdicts are one of each kind, those with labels and those on anchors.

    Attributes:
        kinds: For each file, the number of each of its kinds among all.
    """

    files: list[TrafficFile]
    kinds: list[Ints]
    periods: Periods
    criteria: list[Dataset]
    notices: tuple[Notice, ...]

    @cached_property
    def n_kinds(self) -> int:
        """How many kinds of row there are."""
        return max(int(own.max()) for own in self.kinds) + 1

    def period_numbers(self, days: Sequence[str]) -> Ints:
        """The period of each of these days, or −1 for an empty one."""
        return np.array([self.periods.number.get(day, -1) for day in days], np.intp)


def read_traffic(
    verdicts: TableSource,
    labels: TableSource | None,
    anchors: TableSource | None,
    over: str,
    every: Every | None,
    options: ValueOptions,
    judge: JudgeSelection,
    agent: str | Sequence[str] | None,
) -> Traffic:
    """Read the three. Without `labels`, a label column of `verdicts` is used.

    Judges or agents that followed one another are one, unless `judge` or `agent` chooses some.
    """
    said = None if labels is None else _labels(labels, over)
    tasks = None if said is None else said.ids("task").names
    dated = read_dated_tables(verdicts, "verdicts", [over], any_name=True)
    files = [TrafficFile.of(each, over, tasks) for each in dated]
    if not files:
        raise InputError("The files of verdicts have no rows. Check the folder.")
    regraded = [] if anchors is None else list(_anchors(anchors, over))

    cells = _days_in(files, regraded)
    where = f"the column {quoted(over)} of {files[0].kinds.name}"
    periods = group_periods(list(dict.fromkeys(cells)), every, where)
    _check_number(periods, where)

    kinds, examples = _kinds(files)
    on_tasks = _joined([file.labelled for file in files])
    if said is not None and answered_rows(said).any() and not len(on_tasks):
        theirs, ours = (quoted(table.coded("task")[0]) for table in (said, files[0].kinds))
        raise InputError(
            f"No label in {said.name} is on a task of the verdicts. A label has the task "
            f"{theirs}, and a verdict {ours}. Spell the ids alike in both."
        )
    on_tasks, said = _told_apart(on_tasks, said, cells, where)
    in_turn = [
        role
        for role, chosen in {"judge": judge, "agent": agent}.items()
        if not chosen and follow_one_another(role, files, periods)
    ]
    judged = marked(_joined([on_tasks, examples]), in_turn)
    judged = _joined([judged, *(_like(judged, marked(each, in_turn)) for each in regraded)])
    if said is not None and "agent" in in_turn:
        said = replace(said, frame=said.frame.drop(columns="agent", errors="ignore"))
    if said is not None and not answered_rows(said).any():
        said = None
    criteria = build_datasets(judged, judged if said is None else said, options, judge)
    read = [file.kinds for file in files[:1]] + regraded[:1]
    return Traffic(files, kinds, periods, criteria, tuple(n for t in read for n in t.notices))


def _days_in(files: Sequence[TrafficFile], regraded: Sequence[Table]) -> list[str]:
    """The dates or releases of each file in turn, and then those of the anchors."""
    cells = []
    for file in files:
        cells += in_order_of_appearance(CodedColumn(file.day.astype(np.intp), file.days))
    for table in regraded:
        cells += dict.fromkeys(table.coded(PERIOD_COLUMN).texts())
    return cells


def _check_number(periods: Periods, where: str) -> None:
    if len(periods.names) > MAX_PERIODS:
        raise InputError(
            f"There are {len(periods.names):,} periods in {where}, and the limit is "
            f"{MAX_PERIODS:,}. Check that it holds dates or releases, or group them with `every`."
        )


def _joined(tables: Sequence[Table]) -> Table:
    """Rows that were picked from tables. What was said of those is said once, elsewhere."""
    return concat_rows(tables, tables[0].name)


def _labels(given: TableSource, over: str) -> Table:
    """A sheet records each row's day. Another file may have the column, or have it as its name."""
    tables = []
    for table, days in read_dated_tables(given, "labels", [over]):
        labels = as_label_table(table)
        if DRAW_COLUMN in labels and any(drawn.by_text for drawn in labels.frame[DRAW_COLUMN]):
            raise InputError(
                f"{table.name} was drawn by which outputs had changed, and `monitor` needs labels "
                "at random within each period. Give that sheet to compare or audit."
            )
        labels.require("task", "label")
        labels.require_ids()
        if DRAW_COLUMN in labels:
            days = labels.coded(PERIOD_COLUMN, days.names[0] if days else "")
        tables.append(DatedTable(labels, days).with_days())
    joined = concat_files(tables)
    return replace(joined, frame=joined.frame.drop(columns=DRAW_COLUMN, errors="ignore"))


def _anchors(given: TableSource, over: str) -> Iterator[Table]:
    for dated in read_dated_tables(given, "verdicts", [over, RUN_PERIOD], any_name=True):
        dated.required(over)
        dated.table.require("verdict")
        dated.table.require_ids()
        yield dated.with_days()


def _kinds(files: Sequence[TrafficFile]) -> tuple[list[Ints], Table]:
    """Each file's kinds by their numbers among all; and rows of each, under ids of their own."""
    every = _joined([file.kinds for file in files])
    if len(every) > MAX_KINDS:
        raise InputError(
            f"{every.name} has over {MAX_KINDS:,} different verdicts. Check that column."
        )
    columns = {name: every.coded(name).codes for name in OF_A_KIND}
    number = pd.DataFrame(columns).groupby(list(columns)).ngroup().to_numpy(np.intp)
    n_rows = np.bincount(number, np.concatenate([np.bincount(file.kind) for file in files]))
    copies = np.ceil(TYPICAL_ROWS * n_rows / n_rows.sum()).astype(np.intp)
    rows = np.unique(number, return_index=True)[1].repeat(copies)
    frame = every.frame.iloc[rows].drop(columns=["label", "annotator"], errors="ignore")
    ids: dict[str, Any] = {
        "task": [f"{MADE_UP}{row}" for row in range(len(rows))],
        KIND: number[rows],
    }
    by_file = np.split(number, np.cumsum([len(file.kinds) for file in files])[:-1])
    return [own.astype(np.intp) for own in by_file], replace(every, frame=frame.assign(**ids))


def _told_apart(
    on_tasks: Table, said: Table | None, cells: list[str], where: str
) -> tuple[Table, Table | None]:
    """If a labelled task comes again on another day, each is known by its day too."""
    ids = pd.DataFrame({name: on_tasks.coded(name).codes for name in ("task", PERIOD_COLUMN)})
    recurs = ids.drop_duplicates()["task"].duplicated()
    if not recurs.any():
        return on_tasks, said
    if said is not None and said.coded(PERIOD_COLUMN).blank.any():
        task = on_tasks.coded("task").names[ids.drop_duplicates()["task"][recurs].iloc[0]]
        raise InputError(
            f"The task {quoted(task)} is judged on several days, and {said.name} does not say "
            f"which one was labelled. Give it a column like {where}."
        )
    theirs = [] if said is None else said.coded(PERIOD_COLUMN).names
    days = group_periods(list(dict.fromkeys([*cells, *theirs])), None, where)

    def by_day(table: Table) -> Table:
        both = zip(table.coded(PERIOD_COLUMN).texts(), table.coded("task").texts(), strict=True)
        names = [f"{task} of {days.names[days.number[day]]}" for day, task in both]
        return replace(table, frame=table.frame.assign(task=names))

    return by_day(on_tasks), None if said is None else by_day(said)


def _like(traffic: Table, anchors: Table) -> Table:
    """The anchors, with the columns of the traffic. Where each has one judge, it is the same."""
    ids = [anchors.coded(name).texts() for name in ("agent", "agent_a", "agent_b", "task", "run")]
    names = list(map(repr, zip(*ids, strict=True)))
    tasks = [f"{MADE_UP}{anchors.name} {row}" for row in range(len(anchors))]
    frame = anchors.frame.assign(**{ANCHOR: names, "task": tasks, "cluster": tasks})
    frame = frame.drop(columns="label", errors="ignore")
    for name in ("judge", "criterion", "agent"):
        theirs, own = traffic.coded(name).names, anchors.coded(name).names
        is_unnamed_judge = name == "judge" and theirs == [""]
        if name == "agent" or len(theirs) == len(own) == 1 or is_unnamed_judge:
            frame[name] = theirs[0]
        else:
            anchors.require(name)
            traffic.require(name)
    return replace(anchors, frame=frame[[c for c in frame if c in (*traffic.columns, *KEPT)]])
