"""Verdicts, labels and anchors over time, read with one outcome for each criterion."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from judgecal.data.dataset import Dataset
from judgecal.data.handovers import SETUP, follow_one_another, marked
from judgecal.data.joining import build_datasets
from judgecal.data.options import ValueOptions
from judgecal.data.outcome_inference import JudgeSelection
from judgecal.data.period_tables import DatedTable, read_dated_tables
from judgecal.data.periods import Every, Periods, in_order_of_appearance, group_periods
from judgecal.data.table_rows import answered_rows, concat_files, concat_rows
from judgecal.data.traffic_files import OF_A_KIND, TrafficFile
from judgecal.io.read import TableSource
from judgecal.io.sheet_labels import as_label_table
from judgecal.io.sheets import DRAW_COLUMN, PERIOD_COLUMN
from judgecal.io.table import CodedColumn, Table
from judgecal.messages import InputError, Notice, quoted
from judgecal.stats.arrays import Ints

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
