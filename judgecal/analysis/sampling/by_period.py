"""A draw for each period, made from that period's rows alone."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from judgecal.analysis.sampling.draw import SheetDraw, SampleRequest, on_the_same_items
from judgecal.analysis.sampling.rows import DrawnRow
from judgecal.checks import pick
from judgecal.data.ids import row_ids
from judgecal.data.joining import build_datasets, infer_table_outcomes
from judgecal.data.outputs import Outputs, read_outputs, with_task_column
from judgecal.data.period_tables import describe_period_column, read_table_with_periods, require_periods
from judgecal.data.periods import Every, Periods, in_order_of_appearance, group_periods
from judgecal.io.read import TableSource
from judgecal.io.sheets import PERIOD_COLUMN, SheetKey
from judgecal.io.table import Table
from judgecal.messages import InputError
from judgecal.results.summaries import PeriodSummary
from judgecal.stats.arrays import Bools, Ints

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
        task, cell = (str(self._tasks.at[row.key.task, column]) for column in ("task", PERIOD_COLUMN))
        has_texts = "output" in row.shown or "first" in row.shown
        shown = row.shown | {"task": task}
        if not has_texts:
            shown["period"] = cell
        stratum = first_stratum + row.key.stratum
        return row._replace(shown=shown).with_key(task=task, period=cell, stratum=stratum, frames=[])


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
    periods = group_periods([*dict.fromkeys(on_sheet + cells)], every, describe_period_column(table, over))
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
