"""The kinds of draw that `sample` makes, from the verdicts to a sheet's new rows.

`draw_once` makes a plain random draw or, given earlier labels or two agents to compare, a draw by
text. From a routed table it draws the least sure outputs. `draw_by_period` makes a plain draw for
each day, week, month or release.

A period is drawn once, so outputs that it gains afterwards have no chance of a label.
"""

import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import ceil

import numpy as np
import pandas as pd

from judgecal.analysis.sample.sheet import texts_to_show
from judgecal.checks import select_names, select_pair
from judgecal.data.dataset import Dataset
from judgecal.data.items import Items, row_ids
from judgecal.data.options import ValueOptions
from judgecal.data.outcomes.kinds import MetOrNot
from judgecal.data.outputs import Outputs
from judgecal.data.texts import changed_tasks
from judgecal.estimation.estimator import Pair
from judgecal.ingest.datasets import (
    build_datasets,
    datasets_from,
    infer_table_outcomes,
    only_criterion,
)
from judgecal.ingest.inputs import EarlierSources, read_inputs, read_outputs, with_task_column
from judgecal.ingest.looks import SheetProgress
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
from judgecal.ingest.scales import plausible_scale_options, unknown_scale_error
from judgecal.ingest.tables import TableSource
from judgecal.io.sheets import PERIOD_COLUMN, LookSchedule, SheetKey, latest_schedule
from judgecal.io.table import Table
from judgecal.messages import InputError, Message, Notice, count, quoted
from judgecal.results.summaries import ChangedOutputs, ExpectedPrecision, PeriodSummary
from judgecal.sampling.allocation import Allocation
from judgecal.sampling.earlier_draws import EarlierSamples, earlier_samples
from judgecal.sampling.frames import task_checksums, text_checksum
from judgecal.sampling.parts import PartSampler
from judgecal.sampling.routed import RoutedSampler, is_routed
from judgecal.sampling.rows import DrawnRow, RowBuilder, explained_answers
from judgecal.sampling.sampler import TaskSampler
from judgecal.stats.arrays import Bools, Ints

MIN_TASKS_PER_PAIR = 30
"""With many pairs of agents, a task gets only as many as let the budget reach this many tasks."""
STRATA_PER_PERIOD = 2
"""A plain draw has one stratum for the scored tasks, and one for the unscored."""
MAX_CHANGED_SHARE_TO_CARRY = 0.5
"""Beyond this share, labelling both releases on the changed tasks tells less of the new one's rate
than labelling it alone."""

UNWEIGHTED_DRAW = Message(
    "The draw and its expected precision are unweighted: a heavy task is as likely as a light one. "
    "Analyses of the labels apply the weights."
)
ROUTES_IGNORED = Notice(
    "routes_ignored",
    Message(
        "This draw ignores the routes. To get the outputs that need a person, draw a new sheet on "
        "one criterion, with none of `over`, `by`, `looks`, `earlier` and `baseline`."
    ),
)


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

    @property
    def options_by_part(self) -> ValueOptions:
        """The options without `rollup='all'`, since people label parts in any case."""
        return self.options | {"rollup": "share"} if self.labels_all_parts else self.options

    @property
    def labels_all_parts(self) -> bool:
        """Whether a drawn output needs a label on each of its parts."""
        return self.options.get("rollup") == "all"

    def part_sampler(
        self, items: Items, agents: Sequence[int], existing: list[SheetKey], *, whole: bool
    ) -> PartSampler | None:
        """What draws these agents' parts: by their share, or else the `whole` of each output."""
        if items.parts is None:
            return None
        budget = None if whole or self.labels_all_parts else self.budget / (1 + self.double)
        return PartSampler(items, np.isin(items.agent.codes, agents), budget, existing)

    def sampler(
        self,
        criteria: list[Dataset],
        outputs: Outputs | None,
        agents: Sequence[int],
        *,
        reuse_labels: bool = False,
        reuse_only: Collection[int] = (),
        parts: PartSampler | None = None,
    ) -> TaskSampler:
        """A sampler of these agents' items. Without `outputs`, it shows the verdicts' own texts."""
        items = criteria[0].items
        outputs = texts_to_show(items, outputs)
        is_chosen = np.isin(np.arange(len(items.agent.names)), [*agents, *reuse_only])
        in_frame = np.all([is_chosen[side.codes] for side in items.sides], axis=0)
        max_pairs = max(self.budget // MIN_TASKS_PER_PAIR, 1)
        builder = RowBuilder(
            criteria,
            outputs,
            in_frame,
            self._generator_for(criteria[0], agents),
            max_pairs=max_pairs,
            reuse_labels=reuse_labels,
            reuse_only=reuse_only,
            parts=parts,
        )
        return TaskSampler(
            builder, self.budget, by=self.by, holdout=self.holdout, double=self.double
        )

    def _generator_for(self, data: Dataset, agents: Sequence[int]) -> np.random.Generator:
        """A generator that depends on the seed and on the release.

        The seed alone would draw the last release's tasks again, whose failures have been fixed.
        """
        items = data.items
        own = np.flatnonzero(np.isin(items.agent.codes, agents))
        verdicts = np.nan_to_num(data.verdicts.score[:, own], nan=-1).round(6)
        texts = text_checksum(items, own, task_checksums(items)) or 0
        n_earlier = len(data.labels.item) if data.history else 0
        seed = int(self.rng.integers(2**63))
        return np.random.default_rng([seed, zlib.crc32(verdicts.tobytes()), texts, n_earlier])


@dataclass
class SheetDraw:
    """The rows that were drawn, and the facts that `SampleSummary` reports about them.

    Attributes:
        allowed: The labels that people may give, in words, for each kind of criterion.
        text_tables: The tables that the rows' texts came from.
    """

    notices: list[Notice]
    rows: list[DrawnRow] = field(default_factory=list)
    n_criteria: int = 1
    has_texts: bool = False
    allowed: set[str] = field(default_factory=set)
    text_tables: list[Table] = field(default_factory=list)
    changed: ChangedOutputs | None = None
    expected: ExpectedPrecision | None = None
    by_period: PeriodSummary | None = None
    n_need_person: int | None = None
    n_person_drawn: int | None = None

    def describe_source(self, builder: RowBuilder, *, has_outputs_table: bool) -> None:
        """Record the criteria and the warnings of the data that some rows are drawn from."""
        self.n_criteria = max(self.n_criteria, len(builder.criteria))
        self.has_texts = builder.covariates.outputs is not None
        if builder.covariates.outputs:
            self.text_tables.append(builder.covariates.outputs.items.table)
        if builder.items.pairwise and self.has_texts:
            self.allowed.add("first, second or tie")
        elif builder.parts and all(data.labels.outcome.binary for data in builder.criteria):
            self.allowed.add(MetOrNot().allowed_text)
        else:
            outcomes = [data.labels.outcome for data in builder.criteria]
            self.allowed |= {explained_answers(each) or each.allowed_text for each in outcomes}
        self.notices += [
            replace(notice, message=UNWEIGHTED_DRAW) if notice.code == "weighted" else notice
            for data in builder.criteria
            for notice in data.notices
        ]
        if has_outputs_table:
            next_step = " Judge those again first, or their labels will match no verdict."
            self.notices += [
                replace(notice, message=notice.message + next_step)
                for notice in builder.covariates.notices
                if notice.code == "changed_outputs"
            ]


# One draw


def draw_once(
    request: SampleRequest,
    verdicts: TableSource,
    outputs: TableSource | None,
    *,
    earlier: EarlierSources,
    baseline: str | None,
    candidate: str | None,
    existing: list[SheetKey],
    n_looks: int,
) -> SheetDraw:
    """Draw from all the tasks that are not among the `existing` rows."""
    is_comparison = bool(baseline or candidate)
    inputs = read_inputs(
        verdicts,
        earlier=earlier,
        outputs=outputs,
        compare_texts=is_comparison,
        labels_elsewhere=True,
    )
    criteria = _criteria_for_sheet(datasets_from(inputs, request.options_by_part, request.judge))
    _require_scales(criteria)
    pair = _compared_pair(criteria[0], baseline, candidate, request) if is_comparison else None
    agents = pair or select_names(criteria[0].agents, request.agent, "agent")
    samples = [earlier_samples(data, None) for data in criteria]
    pair = pair or _pair_with_reference(samples[0], agents)
    agents = pair or agents
    lineages = {older for each in samples for agent in agents for older in each.lineage(agent)}
    sampler = request.sampler(
        criteria,
        inputs.outputs,
        agents,
        reuse_labels=bool(inputs.earlier),
        reuse_only=lineages - set(agents),
        parts=request.part_sampler(
            criteria[0].items, agents, existing, whole=bool(pair or inputs.earlier)
        ),
    )

    draw = SheetDraw(list(inputs.output_notices))
    draw.describe_source(sampler.builder, has_outputs_table=outputs is not None)
    has_routes = is_routed(inputs.verdicts)
    is_plain = not (pair or inputs.earlier or request.by) and n_looks == len(criteria) == 1
    is_plain &= sampler.builder.parts is None
    by_route = has_routes and is_plain and all(key.least_sure for key in existing)
    if has_routes and not by_route:
        draw.notices.append(ROUTES_IGNORED)
    if not by_route and any(key.least_sure for key in existing):
        raise InputError(
            "The sheet was drawn from a routed table. Give that table, with neither `by` nor "
            "`looks`, or start a new sheet."
        )
    if pair or inputs.earlier:
        _draw_by_text(draw, sampler, samples, agents, pair)
        before = _earlier_looks(samples[0], agents)
    else:
        if by_route:
            _draw_by_route(draw, RoutedSampler(sampler.builder, existing), request)
        else:
            draw.rows = _plain_rows(sampler, existing)
        before = (
            latest_schedule(existing, len({key.task for key in existing})) if existing else None
        )
    draw.rows = assign_looks(draw.rows, n_looks, before)
    return draw


def _plain_rows(sampler: TaskSampler, existing: list[SheetKey]) -> list[DrawnRow]:
    """A random draw beyond the existing rows. Further parts of a task keep its split."""
    held_out = {key.task: key.held_out for key in existing}
    return [
        row.with_key(held_out=held_out.get(row.key.task, row.key.held_out))
        for row in sampler.draw(exclude=set(held_out))
    ]


def _draw_by_route(draw: SheetDraw, sampler: RoutedSampler, request: SampleRequest) -> None:
    draw.rows = sampler.draw(request.budget, holdout=request.holdout, double=request.double)
    draw.n_need_person = int(sampler.needs_person.sum())
    draw.n_person_drawn = int(sampler.needs_person[sampler.on_sheet].sum())


def _earlier_looks(earlier: EarlierSamples, agents: Sequence[int]) -> LookSchedule | None:
    """The looks taken at these very outputs. A new release among them starts a new test."""
    history = earlier.data.history
    if history is None or not earlier.by_agent.keys() >= set(agents):
        return None
    last = history.earlier[-1]
    if progress := SheetProgress.of(last.table):
        return progress.schedule_so_far
    return latest_schedule([], len(np.unique(last.task[last.answered])))


def _require_scales(criteria: list[Dataset]) -> None:
    """Ask for a scale that is in doubt. The sheet would record it, and people would label on it."""
    for data in criteria:
        inferred, *others = plausible_scale_options(data)
        if others:
            raise unknown_scale_error(data, criteria, [*others, inferred], "sheet")


def _criteria_for_sheet(criteria: list[Dataset]) -> list[Dataset]:
    """Criteria share a sheet only if they were judged on the same items. Else ask for one."""

    def ids(data: Dataset) -> list[list[str]]:
        items = data.items
        return [column.texts() for column in (*items.sides, items.task, items.run, items.part)]

    if all(ids(data) == ids(criteria[0]) for data in criteria[1:]):
        return criteria
    return [only_criterion(criteria)]


def _compared_pair(
    data: Dataset, baseline: str | None, candidate: str | None, request: SampleRequest
) -> Pair:
    first, second = select_pair(data.agents, baseline, candidate)
    if first == second:
        raise InputError(
            "`baseline` and `candidate` are both {agent}. Give the verdicts of two agents, or "
            "leave both out.",
            agent=quoted(data.agents[first]),
        )
    if request.agent:
        raise InputError("`baseline` and `candidate` choose the agents. Leave out `agent`.")
    return first, second


def _pair_with_reference(earlier: EarlierSamples, agents: Sequence[int]) -> Pair | None:
    """If one of the agents is a new release of a sampled one, and little has changed, those two.

    Its rate is then best carried from that reference. No other agent may be among the `agents`
    than those that the reference's own rate is carried from.
    """
    newest = max(agents, key=lambda agent: earlier.draw_order.get(agent, np.inf))
    reference = earlier.references.get(newest)
    if reference is None or not {newest, *earlier.lineage(reference)}.issuperset(agents):
        return None
    items = earlier.data.items
    changed = _changed_tasks(earlier.data, (reference, newest))
    share = changed[items.task.codes[items.for_agent(newest)]].mean()
    return (reference, newest) if share < MAX_CHANGED_SHARE_TO_CARRY else None


def _draw_by_text(
    draw: SheetDraw,
    sampler: TaskSampler,
    earlier: list[EarlierSamples],
    agents: Sequence[int],
    pair: Pair | None,
) -> None:
    """Fill in a draw that builds on any earlier samples, and favours a pair's changed outputs."""
    data, tasks = sampler.builder.criteria[0], sampler.builder.task_codes
    changed = _changed_tasks(data, pair)[tasks] if pair else None
    allocation = Allocation(sampler, earlier, agents, changed)
    draw.rows = allocation.rows()
    draw.notices += [notice for each in earlier for notice in each.notices]

    if data.items.parts is None:  # The forecast is for one label on each output.
        on_a_scale = data.labels.outcome.scale is not None
        draw.expected = ExpectedPrecision(*allocation.expected_half_widths(), on_a_scale)
    if pair and changed is not None:
        changed_ids = {data.items.task.names[task] for task in tasks[changed].tolist()}
        draw.changed = ChangedOutputs(
            baseline=data.agents[pair[0]],
            candidate=data.agents[pair[1]],
            n_tasks=len(tasks),
            n_changed=len(changed_ids),
            n_rows=sum(row.needs_label and row.key.task in changed_ids for row in draw.rows),
        )


def _changed_tasks(data: Dataset, pair: Pair) -> Bools:
    """For every task, whether the two agents' texts differ."""
    items = data.items
    if items.pairwise:
        raise InputError(
            "{verdicts} holds pairs. Choose the two with `agent`, given twice.",
            verdicts=items.table.name,
        )
    changed = changed_tasks(items, items.for_agent(pair[0]), items.for_agent(pair[1]))
    if changed is None:
        raise InputError(
            "Only the texts show which outputs differ, and {verdicts} has none. Give `outputs`.",
            verdicts=items.table.name,
        )
    return changed


# A draw for each period


def draw_by_period(
    request: SampleRequest,
    verdicts: TableSource,
    outputs: TableSource | None,
    *,
    over: str,
    every: Every | None,
    existing: list[SheetKey],
) -> SheetDraw:
    """Spend the whole budget on each period that has none of the `existing` rows."""
    table = read_table_with_periods(verdicts, over, "verdicts")
    period_cells = in_order_of_appearance(require_periods(table, over))
    table.require_ids()
    outputs_table = None if outputs is None else _read_dated_outputs(outputs, over)
    on_sheet = [key.period for key in existing]
    all_cells = list(dict.fromkeys(on_sheet + period_cells))
    periods = group_periods(all_cells, every, describe_period_column(table, over))
    outcomes = infer_table_outcomes(table, request.options, request.judge)
    agents, is_wanted = _requested_rows(table, request)
    new_periods = _new_periods(table, is_wanted, periods, on_sheet)

    draw = SheetDraw([*table.notices, *(outputs_table.notices if outputs_table else ())])
    draw.notices += [ROUTES_IGNORED] if is_routed(table) else []
    draw.by_period = PeriodSummary(over, periods.every, len(new_periods))
    seed = int(request.rng.integers(2**63))
    n_existing = max((key.stratum // STRATA_PER_PERIOD + 1 for key in existing), default=0)
    for number, (name, rows) in enumerate(new_periods.items(), n_existing):
        period = _PeriodVerdicts(name, table.take(rows))
        judged = period.verdicts()
        texts = period.outputs(outputs_table) if outputs_table else None
        criteria = _criteria_for_sheet(
            build_datasets(judged, judged, request.options_by_part, request.judge, known=outcomes)
        )
        # Each period has its own seed, or a daily job would draw the same ids every day.
        rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
        present = [code for code, agent in enumerate(criteria[0].agents) if agent in agents]
        # The monitor takes labels as a simple random sample, so it needs every part of an output.
        parts = request.part_sampler(criteria[0].items, present, [], whole=True)
        sampler = replace(request, rng=rng).sampler(criteria, texts, present, parts=parts)
        first_stratum = STRATA_PER_PERIOD * number
        draw.rows += [period.restore_ids(row, first_stratum) for row in sampler.draw(set())]
        draw.describe_source(sampler.builder, has_outputs_table=texts is not None)
    return draw


@dataclass(frozen=True, eq=False)
class _PeriodVerdicts:
    """One period's verdicts.

    A task's id may repeat on different days of a week. During the draw a task therefore has a
    dated id, which `restore_ids` takes apart again.
    """

    name: str
    table: Table

    @cached_property
    def _ids(self) -> pd.DataFrame:
        """Each row's task, date and dated id."""
        ids = _id_columns(self.table, ["task", PERIOD_COLUMN])
        return ids.assign(dated_id=ids["task"] + " of " + ids[PERIOD_COLUMN])

    @cached_property
    def _tasks(self) -> pd.DataFrame:
        return self._ids.drop_duplicates("dated_id").set_index("dated_id")

    def verdicts(self) -> Table:
        """The verdicts under their dated ids."""
        return self.table.with_columns({"task": self._ids["dated_id"].array})

    def outputs(self, all_outputs: Table) -> Outputs:
        """The period's outputs under their dated ids. Those with no dates are matched by task."""
        on = [column for column in ("task", PERIOD_COLUMN) if column in all_outputs]
        # Narrow the table first, on the column that is likely to rule out most rows.
        may_match = all_outputs.coded(on[-1]).codes_in(self.table.coded(on[-1]).names) >= 0
        table = all_outputs.take(may_match)
        matches = _id_columns(table, on).reset_index().merge(self._tasks.reset_index(), on=on)
        if matches.empty:
            raise InputError(
                "{outputs} has no output for the verdicts of {period}. Add them, or spell the ids "
                "and the dates alike.",
                outputs=all_outputs.name,
                period=self.name,
            )
        matched = table.take(matches["index"].to_numpy())
        return read_outputs(matched.with_columns({"task": matches["dated_id"].array}))[0]

    def restore_ids(self, row: DrawnRow, first_stratum: int) -> DrawnRow:
        """A drawn row under its task's own id, with its date and one of the period's strata."""
        task = str(self._tasks.at[row.key.task, "task"])
        period = str(self._tasks.at[row.key.task, PERIOD_COLUMN])
        shown = row.shown | {"task": task}
        if "output" not in shown and "first" not in shown:
            shown["period"] = period  # With no text, people need it to find the output.
        return replace(row, shown=shown).with_key(
            task=task,
            period=period,
            stratum=first_stratum + row.key.stratum,
            frames=[],
            text_checksums=[],
        )


def _read_dated_outputs(source: TableSource, over: str) -> Table:
    table = with_task_column(read_table_with_periods(source, over, "outputs"))
    table.require("task")
    return table


def _requested_rows(table: Table, request: SampleRequest) -> tuple[list[str], Bools]:
    """The requested agents' names, and which rows are theirs on the requested criteria."""
    sides, criteria = row_ids(table).agents, table.coded("criterion")
    agents = [sides[0].names[code] for code in select_names(sides[0].names, request.agent, "agent")]
    wanted_criteria = select_names(criteria.names, request.options.get("criterion"), "criterion")
    is_wanted = np.all([side.codes_in(sorted(agents)) >= 0 for side in sides], axis=0)
    is_wanted &= np.isin(criteria.codes, wanted_criteria)
    if not is_wanted.any():
        raise InputError(
            "{verdicts} has no verdict on those agents. Choose others.", verdicts=table.name
        )
    return agents, is_wanted


def _new_periods(
    table: Table, is_wanted: Bools, periods: Periods, on_sheet: list[str]
) -> dict[str, Ints]:
    """By name, the rows of each period that has wanted rows and is not on the sheet already."""
    cells = table.coded(PERIOD_COLUMN)
    period: Ints = np.array([periods.number[name] for name in cells.names])[cells.codes]
    drawn_already = [periods.number[cell] for cell in on_sheet]
    new = np.setdiff1d(period[is_wanted], drawn_already).tolist()
    return {periods.names[number]: np.flatnonzero(period == number) for number in new}


def _id_columns(table: Table, columns: list[str]) -> pd.DataFrame:
    return pd.DataFrame({column: table.ids(column).texts() for column in columns}, dtype=str)


def assign_looks(rows: list[DrawnRow], n_looks: int, before: LookSchedule | None) -> list[DrawnRow]:
    """The rows with their looks: `n_looks` of about equal size, after any that came `before`.

    Tasks come in an order in which every prefix is a random sample, so a look is the next run of
    them. A row that has its label already goes in the last look before, or else in the first.
    """
    tasks = list(dict.fromkeys(row.key.task for row in rows if row.needs_label))
    if 0 < len(tasks) < n_looks:
        raise InputError(
            "The budget covers {tasks}, too few for {n} looks. Lower `looks`, or raise `budget`.",
            tasks=count(len(tasks), "task"),
            n=n_looks,
        )
    past, n_planned = before or ((), len(tasks))
    ends = [ceil(len(tasks) * (look + 1) / n_looks) for look in range(n_looks)] if tasks else []
    sizes = [*past, *(max(past, default=0) + end for end in ends)]
    look = {task: len(past) + 1 + i * n_looks // len(tasks) for i, task in enumerate(tasks)}
    return [
        row.with_key(
            look=look[row.key.task] if row.needs_label else max(len(past), 1),
            look_sizes=sizes,
            n_planned_tasks=n_planned,
        )
        for row in rows
    ]
