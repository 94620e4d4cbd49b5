"""Draw by which outputs have changed, and by which have labels from before."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypedDict

import numpy as np
import pandas as pd

from judgecal.analysis.compare.compare import choose_pair
from judgecal.checks import pick, pick_one
from judgecal.data.covariates import Covariates, with_text_hashes
from judgecal.data.dataset import Dataset
from judgecal.data.items import find_items, row_ids
from judgecal.data.options import ValueOptions
from judgecal.data.outputs import Outputs, outputs_in_verdicts, read_outputs, with_task_column
from judgecal.data.texts import changed_tasks
from judgecal.estimation.estimator import Pair
from judgecal.ingest.datasets import build_datasets, infer_table_outcomes, read_datasets
from judgecal.ingest.inputs import EarlierSources, earlier_sources
from judgecal.ingest.outcomes import JudgeSelection
from judgecal.ingest.periods import (
    Every,
    Periods,
    describe_period_column,
    group_periods,
    in_order_of_appearance,
    read_table_with_periods,
    require_periods,
)
from judgecal.ingest.tables import TableSource
from judgecal.io.sheets import PERIOD_COLUMN, SheetKey
from judgecal.io.table import Table
from judgecal.messages import InputError, Notice, quoted
from judgecal.results.summaries import ChangedOutputs, ExpectedPrecision, PeriodSummary
from judgecal.sampling.allocation import allocate, expected_half_widths
from judgecal.sampling.panels import drop_nested_samples
from judgecal.sampling.rows import DrawnRow, RowBuilder
from judgecal.sampling.sampler import TaskSampler
from judgecal.stats.arrays import Bools, Ints
from judgecal.stats.pooling import FrameSample

# merged from analysis.sampling.by_text: Draw by which outputs have changed, and by which have labels from before.


class _DrawDetails(TypedDict, total=False):
    """What the summary says of such a draw."""

    changed: ChangedOutputs
    expected: ExpectedPrecision


def draw_by_text(sampler: TaskSampler, pair: Pair | None) -> tuple[list[DrawnRow], _DrawDetails]:
    """The rows, with those that are labelled already."""
    maker, data = sampler.builder, sampler.builder.covariates.data
    tasks = data.items.task.codes[maker.first_items]
    changed = _changed(maker.covariates, pair)[tasks] if pair else None
    every = [p for each in maker.criteria if each.history for p in each.history.panels]
    panels = [
        FrameSample(panel.frame[tasks], panel.weight[tasks], panel.uncovered_share)
        for panel in drop_nested_samples(every, np.zeros(len(data.items.task.names), bool))
    ]
    rows, weight = allocate(sampler, panels, changed)

    rate, gap = expected_half_widths(data, maker.first_items, weight, changed)
    on_a_scale = data.labels.outcome.scale is not None
    account = _DrawDetails(expected=ExpectedPrecision(rate, gap, on_a_scale))
    if pair and changed is not None:
        names = {data.items.task.names[task] for task in tasks[changed].tolist()}
        baseline, candidate = pair
        account["changed"] = ChangedOutputs(
            baseline=data.agents[baseline],
            candidate=data.agents[candidate],
            n_tasks=len(tasks),
            n_changed=len(names),
            n_rows=sum(row.key.task in names and not row.given for row in rows),
        )
    return rows, account


def _changed(covariates: Covariates, pair: Pair) -> Bools:
    """For every task, whether the two agents' texts differ."""
    table = covariates.data.items.table
    if covariates.data.items.pairwise:
        raise InputError(f"{table.name} holds pairs. Choose the two with `agent`, given twice.")
    items = find_items(with_text_hashes(table, table, covariates.outputs)[0])
    changed = changed_tasks(items, *map(items.for_agent, pair))
    if changed is None:
        raise InputError(
            f"Only the texts show which outputs differ, and {table.name} has none. Give `outputs`."
        )
    return changed


# merged from analysis.sampling.draw: One draw from a table of verdicts, as the user asked for it.

MIN_TASKS_PER_PAIR = 30


@dataclass(frozen=True, eq=False)
class SampleRequest:
    """The arguments of `sample` that every kind of draw takes."""

    budget: int
    agent: str | Sequence[str] | None
    judge: JudgeSelection
    by: str | None
    holdout: float
    double: float
    rng: np.random.Generator
    options: ValueOptions

    def sampler(
        self, criteria: list[Dataset], texts: Outputs | None, agents: Sequence[int], *, reuse: bool
    ) -> TaskSampler:
        """A sampler of these agents' outputs. Without `texts`, it shows any that the data has."""
        data = criteria[0]
        data.items.table.require_ids()
        if texts is None and not data.items.pairwise and "output" in data.items.table:
            texts = outputs_in_verdicts(data.items)
        chosen = np.isin(np.arange(len(data.agents)), agents)
        keep = np.all([chosen[side.codes] for side in data.items.sides], axis=0)
        most_pairs = max(self.budget // MIN_TASKS_PER_PAIR, 1)
        maker = RowBuilder(Covariates(data, texts, {}), criteria, keep, self.rng, most_pairs, reuse)
        return TaskSampler(maker, self.budget, self.by, self.holdout, self.double)


@dataclass
class SheetDraw:
    """The rows that were drawn, and what a summary says of them.

    Attributes:
        allowed: Words for the labels that people may give, for each kind of criterion.
        details: The summary's fields that only this kind of draw has.
    """

    notices: list[Notice]
    details: Mapping[str, Any] = field(default_factory=dict)
    rows: list[DrawnRow] = field(default_factory=list)
    n_criteria: int = 1
    has_texts: bool = False
    allowed: set[str] = field(default_factory=set)

    def add(self, rows: list[DrawnRow], maker: RowBuilder, *, texts_apart: bool) -> None:
        """Take in a maker's rows. Texts that came apart from the verdicts may have changed."""
        covariates, criteria = maker.covariates, maker.criteria
        self.rows += rows
        self.n_criteria = max(self.n_criteria, len(criteria))
        self.has_texts = covariates.outputs is not None
        if covariates.data.items.pairwise and self.has_texts:
            self.allowed.add("first, second or tie")
        else:
            self.allowed |= {data.labels.outcome.allowed_text for data in criteria}
        self.notices += [notice for data in criteria for notice in data.notices]
        if texts_apart:
            self.notices += _changed_since_judged(covariates)


def draw_once(
    request: SampleRequest,
    verdicts: TableSource,
    outputs: TableSource | None,
    earlier: EarlierSources,
    compared: tuple[str | None, str | None],
    done: set[str],
) -> SheetDraw:
    """Draw from all tasks but those that are `done`. `compared` is the baseline and candidate."""
    texts, notices = (None, []) if outputs is None else read_outputs(outputs)
    reuse = bool(earlier_sources(earlier))
    to_match = texts if reuse else None
    criteria = on_the_same_items(
        read_datasets(
            verdicts, None, request.options, request.judge, earlier=earlier, outputs=to_match
        )
    )
    pair = _two_agents(criteria[0], *compared, request.agent) if any(compared) else None
    agents = pair or pick(criteria[0].agents, request.agent, "agent")
    sampler = request.sampler(criteria, texts, agents, reuse=reuse)
    rows, details = draw_by_text(sampler, pair) if reuse or pair else (sampler.draw(done), {})
    draw = SheetDraw(notices, details)
    draw.add(rows, sampler.builder, texts_apart=texts is not None)
    return draw


def on_the_same_items(criteria: list[Dataset]) -> list[Dataset]:
    """Several criteria share a sheet if they were judged on the same outputs."""

    def ids(data: Dataset) -> list[list[str]]:
        return [each.texts() for each in (*data.items.sides, data.items.task, data.items.run)]

    if all(ids(data) == ids(criteria[0]) for data in criteria[1:]):
        return criteria
    return [criteria[pick_one([data.criterion or "" for data in criteria], None, "criterion")]]


def _two_agents(
    data: Dataset, baseline: str | None, candidate: str | None, agent: str | Sequence[str] | None
) -> Pair:
    first, second = choose_pair(data, baseline, candidate)
    if first == second:
        raise InputError(
            f"`baseline` and `candidate` are both {quoted(data.agents[first])}. Give the "
            "verdicts of two agents, or leave both out."
        )
    if agent:
        raise InputError("`baseline` and `candidate` choose the agents. Leave out `agent`.")
    return first, second


def _changed_since_judged(covariates: Covariates) -> list[Notice]:
    step = "Judge those again first, or their labels will match no verdict."
    found = [notice for notice in covariates.notices if notice.code == "changed_outputs"]
    return [replace(notice, message=f"{notice.message} {step}") for notice in found]


# merged from analysis.sampling.by_period: A draw for each period, made from that period's rows alone.

STRATA_PER_PERIOD = 2
"""A plain draw has a stratum for the scored tasks, and one for the unscored."""


@dataclass(frozen=True, eq=False)
class _PeriodVerdicts:
    """One period's verdicts. An id may repeat within a week, so a task goes by its day too."""

    name: str
    table: Table

    @cached_property
    def _ids(self) -> pd.DataFrame:
        """Each row's task and day, and the id that they make together."""
        ids = _id_cells(self.table, ["task", PERIOD_COLUMN])
        return ids.assign(both=ids["task"] + " of " + ids[PERIOD_COLUMN])

    @cached_property
    def _tasks(self) -> pd.DataFrame:
        return self._ids.drop_duplicates("both").set_index("both")

    @property
    def verdicts(self) -> Table:
        """The verdicts, under those ids."""
        return _with_tasks(self.table, self._ids["both"])

    def outputs(self, every: Table) -> Outputs:
        """The period's outputs under the same ids. If they have no periods, tasks find them."""
        by = [column for column in ("task", PERIOD_COLUMN) if column in every]
        near = every.coded(by[-1]).codes_in(self.table.coded(by[-1]).names) >= 0
        table = every.take(near)
        found = _id_cells(table, by).reset_index().merge(self._tasks.reset_index(), on=by)
        if found.empty:
            raise InputError(
                f"{every.name} has no output for the verdicts of {self.name}. Add them, or spell "
                "the ids and the dates alike."
            )
        return read_outputs(_with_tasks(table.take(found["index"].to_numpy()), found["both"]))[0]

    def restored(self, row: DrawnRow, first_stratum: int) -> DrawnRow:
        """A drawn row under its task's own id, with its period and a stratum of that period's."""
        task, cell = (
            str(self._tasks.at[row.key.task, column]) for column in ("task", PERIOD_COLUMN)
        )
        has_texts = "output" in row.shown or "first" in row.shown
        shown = row.shown | {"task": task}
        if not has_texts:
            shown["period"] = cell
        stratum = first_stratum + row.key.stratum
        return row._replace(shown=shown).with_key(
            task=task, period=cell, stratum=stratum, frames=[]
        )


def draw_by_period(
    request: SampleRequest,
    verdicts: TableSource,
    outputs: TableSource | None,
    over: str,
    every: Every | None,
    kept: list[SheetKey],
) -> SheetDraw:
    """Spend the budget on each period in which no row is `kept`."""
    table = read_table_with_periods(verdicts, over, "verdicts")
    cells = in_order_of_appearance(require_periods(table, over))
    table.require_ids()
    texts = None if outputs is None else _read_outputs(outputs, over)
    on_sheet = [key.period for key in kept]
    periods = group_periods(
        [*dict.fromkeys(on_sheet + cells)], every, describe_period_column(table, over)
    )
    known = infer_table_outcomes(table, request.options, request.judge)
    agents, wanted = _chosen(table, request)

    draw = SheetDraw([*table.notices, *(texts.notices if texts else ())])
    seed = int(request.rng.integers(2**63))
    n_drawn = max((key.stratum // STRATA_PER_PERIOD + 1 for key in kept), default=0)
    new = list(_new_periods(table, wanted, periods, on_sheet))
    for number, (name, rows) in enumerate(new, n_drawn):
        period = _PeriodVerdicts(name, table.take(rows))
        own = period.verdicts
        own_texts = period.outputs(texts) if texts else None
        criteria = on_the_same_items(
            build_datasets(own, own, request.options, request.judge, known=known)
        )
        # With one seed for all, a daily job would draw the same ids each day.
        rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
        chosen = [i for i, agent in enumerate(criteria[0].agents) if agent in agents]
        sampler = replace(request, rng=rng).sampler(criteria, own_texts, chosen, reuse=False)
        drawn = [period.restored(row, STRATA_PER_PERIOD * number) for row in sampler.draw(set())]
        draw.add(drawn, sampler.builder, texts_apart=texts is not None)
    return replace(draw, details={"by_period": PeriodSummary(over, periods.every, len(new))})


def _read_outputs(source: TableSource, over: str) -> Table:
    table = with_task_column(read_table_with_periods(source, over, "outputs"))
    table.require("task")
    return table


def _chosen(table: Table, request: SampleRequest) -> tuple[list[str], Bools]:
    """The agents that were asked for, and their rows on the criterion that was."""
    sides = row_ids(table).agents
    agents = [sides[0].names[i] for i in pick(sides[0].names, request.agent, "agent")]
    wanted = np.all([side.codes_in(sorted(agents)) >= 0 for side in sides], axis=0)
    criteria = table.coded("criterion")
    wanted &= np.isin(
        criteria.codes, pick(criteria.names, request.options.get("criterion"), "criterion")
    )
    if not wanted.any():
        raise InputError(f"{table.name} has no verdict on those agents. Choose others.")
    return agents, wanted


def _new_periods(
    table: Table, wanted: Bools, periods: Periods, on_sheet: list[str]
) -> Iterator[tuple[str, Ints]]:
    """The name and the rows of each period that has `wanted` rows, and none on the sheet."""
    cells = table.coded(PERIOD_COLUMN)
    number = np.array([periods.number[name] for name in cells.names])[cells.codes]
    done = [periods.number[cell] for cell in on_sheet]
    for each in np.setdiff1d(number[wanted], done).tolist():
        yield periods.names[each], np.flatnonzero(number == each)


def _id_cells(table: Table, columns: list[str]) -> pd.DataFrame:
    return pd.DataFrame({column: table.ids(column).texts() for column in columns}, dtype=str)


def _with_tasks(table: Table, tasks: "pd.Series[str]") -> Table:
    return replace(table, frame=table.frame.assign(task=tasks.array))
