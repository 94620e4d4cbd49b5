"""The criteria that a table of verdicts holds, and the rows of each."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import cast

import numpy as np

from judgecal.checks import pick, pick_one
from judgecal.data.covariates import with_text_hashes
from judgecal.data.dataset import Dataset
from judgecal.data.items import PAIR_COLUMNS, Items, find_items, is_pairwise
from judgecal.data.labels import Labels, UnusedLabels
from judgecal.data.options import LabelOptions, ValueOptions
from judgecal.data.outcomes.base import Outcome
from judgecal.data.outcomes.cells import GradeCells
from judgecal.data.outputs import Outputs, read_outputs
from judgecal.data.verdicts import build_verdicts
from judgecal.ingest.earlier_labels import LabelFiles
from judgecal.ingest.inputs import (
    EarlierSources,
    Inputs,
    VerdictSources,
    read_earlier_labels,
    read_tables,
)
from judgecal.ingest.labels import build_labels, conflicting_labels, other_label_tables
from judgecal.ingest.mapping import YES_IS_A_PASS
from judgecal.ingest.outcomes import (
    JudgeSelection,
    cells_on_one_scale,
    check_options_apply,
    infer_outcomes,
    with_pairs_named,
)
from judgecal.ingest.tables import TableSource
from judgecal.ingest.values import (
    ParsedColumn,
    apply_pass_marks,
    parse_column,
    pass_mark,
    read_cells,
    unused_meanings,
)
from judgecal.io.table import Table
from judgecal.messages import InputError, Notice, listing, quoted

MAX_CRITERIA = 100


def has_criteria(judged: Table, options: ValueOptions) -> bool:
    """Whether the verdicts name their criteria, or must do so because one is asked for."""
    return "criterion" in judged or options.get("criterion") is not None


def criteria_named(judged: Table, wanted: str | None) -> list[str]:
    """The criterion that is `wanted`, or else all that the verdicts have."""
    judged.require("criterion")
    names = judged.ids("criterion").names
    if len(names) > MAX_CRITERIA and wanted is None:
        raise InputError(
            f"{judged.name} has {len(names):,} criteria and the limit is {MAX_CRITERIA}. Choose "
            "one with `criterion`, or make each a task of its own."
        )
    return [names[i] for i in pick(names, wanted, "criterion")]


def of_unjudged_criteria(labels: Table, names: list[str]) -> Table:
    """The rows of the labels that are on none of these criteria."""
    if len(names) > 1:
        labels.require("criterion")
    unknown = labels.coded("criterion", names[0]).codes_in(names) < 0
    if unknown.all():
        theirs = quoted(labels.coded("criterion")[0])
        raise InputError(
            f"{labels.name} has the criterion {theirs}, and the verdicts {listing(names)}."
        )
    return labels.take(unknown)


def rows_of(table: Table, criterion: str | None) -> Table:
    """A table's rows on a criterion. If it names none, all are."""
    if criterion is None:
        return table
    return table.take(table.coded("criterion", criterion).codes_in([criterion]) == 0)


def earlier_rows_of(earlier: Sequence[Table], judged: Table, name: str | None) -> list[Table]:
    """Where one side names no criterion, the other may have only one."""
    for table in earlier:
        for lacking, other in ((table, judged), (judged, table)):
            if len(other.coded("criterion").names) > 1:
                lacking.require("criterion")
    return [rows_of(table, name) for table in earlier]


def both_rows_of(judged: Table, labelled: Table, name: str) -> tuple[Table, Table]:
    """The verdicts and the labels on a criterion. One table stays one."""
    verdicts = rows_of(judged, name)
    return verdicts, verdicts if labelled is judged else rows_of(labelled, name)


CriterionOutcomes = Mapping[str | None, tuple[Outcome, Outcome]]
"""For each criterion, the outcome of the verdicts and of the labels."""


def read_datasets(
    verdicts: VerdictSources,
    labels: TableSource | None,
    options: ValueOptions,
    judge: JudgeSelection = None,
    *,
    earlier: EarlierSources = None,
    outputs: Outputs | None = None,
) -> list[Dataset]:
    """A data set for each criterion. Without `labels`, a `label` column of `verdicts` is used.

    `judge` names the judges that will be looked at, in case the others score on another scale.
    `outputs` has the texts by which labels are matched, if the verdicts lack them.
    """
    judged, labelled = with_text_hashes(*read_tables(verdicts, labels), outputs)
    before = read_earlier_labels(earlier, judged, outputs)
    return build_datasets(judged, labelled, options, judge, earlier=before)


def datasets_from(
    inputs: Inputs, options: ValueOptions, judge: JudgeSelection = None, *, any_scales: bool = False
) -> list[Dataset]:
    """A data set for each criterion."""
    return build_datasets(
        inputs.verdicts,
        inputs.labels,
        options,
        judge,
        earlier=inputs.earlier,
        any_scales=any_scales,
    )


def build_datasets(
    judged: Table,
    labelled: Table,
    options: ValueOptions,
    judge: JudgeSelection,
    *,
    earlier: Sequence[Table] = (),
    any_scales: bool = False,
    known: CriterionOutcomes | None = None,
) -> list[Dataset]:
    """The same, from the tables. Judges may have `any_scales` if each will be cut on its own.

    If the tables are a part of larger ones, the outcomes are `known` from `outcomes_in` those.
    """
    judged, labelled = with_pairs_named(judged, labelled, options)
    _check_columns(judged, labelled, needs_labels=labelled is not judged)
    notices = [notice for table in dict.fromkeys([judged, labelled]) for notice in table.notices]
    notices += unused_meanings(judged, labelled, options)

    parts: dict[str | None, tuple[Table, Table]] = {None: (judged, labelled)}
    places = list(other_label_tables(judged, labelled))
    unjudged = None
    if has_criteria(judged, options):
        names = criteria_named(judged, options.get("criterion"))
        # Labels that name no criterion are about the one that was asked for.
        every = judged.ids("criterion").names if "criterion" in labelled else names
        unjudged = of_unjudged_criteria(labelled, every)
        parts = {name: both_rows_of(judged, labelled, name) for name in names}

    datasets: list[Dataset] = []
    outcomes: list[Outcome] = []
    for criterion, (verdicts, labels) in parts.items():
        carrying = LabelFiles.of(verdicts, labels, earlier_rows_of(earlier, judged, criterion))
        tables = verdicts, carrying.combined
        cells = (
            read_cells(*tables, options)
            if any_scales
            else cells_on_one_scale(*tables, options, judge)
        )
        whole = (judged, labelled) if len(parts) > 1 else None
        found = known[criterion] if known else infer_outcomes(cells, whole, options)
        outcomes += found
        others = [] if carrying.current is not labels else [rows_of(p, criterion) for p in places]
        data = _join(criterion, cells, found, options, notices, others, carrying)
        datasets.append(_with_lost(data, _all_lost(data.items, unjudged)) if unjudged else data)
    check_options_apply(options, [*chain(*known.values())] if known else outcomes)
    return datasets


def infer_table_outcomes(
    judged: Table, options: ValueOptions, judge: JudgeSelection
) -> CriterionOutcomes:
    """The outcomes in a table of verdicts, whose ids need not tell its rows apart."""
    judged, _ = with_pairs_named(judged, judged, options)
    _check_columns(judged, judged, needs_labels=False)
    names: Sequence[str | None] = [None]
    if has_criteria(judged, options):
        names = criteria_named(judged, options.get("criterion"))
    whole = (judged, judged) if len(names) > 1 else None
    parts = ((name, rows_of(judged, name)) for name in names)
    return {
        name: infer_outcomes(cells_on_one_scale(part, part, options, judge), whole, options)
        for name, part in parts
    }


def read_dataset(
    verdicts: TableSource,
    labels: TableSource | None,
    options: ValueOptions,
    judge: JudgeSelection = None,
    *,
    earlier: EarlierSources = None,
    outputs: TableSource | None = None,
) -> Dataset:
    """As `read_criteria`, for a command that takes one criterion at a time."""
    texts = None if outputs is None else read_outputs(outputs)[0]
    found = read_datasets(verdicts, labels, options, judge, earlier=earlier, outputs=texts)
    return found[pick_one([data.criterion or "" for data in found], None, "criterion")]


def _check_columns(judged: Table, labelled: Table, *, needs_labels: bool) -> None:
    ids = ["task", *PAIR_COLUMNS] if is_pairwise(judged) else ["task"]
    judged.require(*ids, "verdict")
    if needs_labels:
        labelled.require(*ids, "label")
    if is_pairwise(labelled) != is_pairwise(judged):
        raise InputError(f"{labelled.name} has pairs and {judged.name} has not. Give one kind.")


def _all_lost(items: Items, unjudged: Table) -> list[UnusedLabels]:
    every = np.ones(len(unjudged), bool)
    return UnusedLabels.where(every, "criterion", unjudged, items.match(unjudged)[0])


def _with_lost(data: Dataset, lost: list[UnusedLabels]) -> Dataset:
    labels = replace(data.labels, unused=(*data.labels.unused, *lost))
    return replace(data, labels=labels, notices=(*data.notices, *(each.notice() for each in lost)))


def _join(
    criterion: str | None,
    cells: tuple[GradeCells, GradeCells],
    outcomes: tuple[Outcome, Outcome],
    options: ValueOptions,
    notices: list[Notice],
    other_labels: list[Table],
    carrying: LabelFiles,
) -> Dataset:
    verdict_cells, label_cells = cells
    verdict_outcome, label_outcome = outcomes

    def values_in(table: Table) -> ParsedColumn:
        if table is label_cells.table:
            return parse_column(label_cells, label_outcome)
        _, own = read_cells(verdict_cells.table, table, options)
        return parse_column(own, label_outcome)

    def labels_in(table: Table) -> Labels:
        _, cut = apply_pass_marks(uncut_verdicts, values_in(table), options)
        return build_labels(items, cut)

    uncut_verdicts = parse_column(verdict_cells, verdict_outcome)
    read = uncut_verdicts, values_in(carrying.current)
    judged, labelled = apply_pass_marks(*read, options)
    items = find_items(judged.table)
    verdicts, labels = build_verdicts(items, judged), build_labels(items, labelled)
    items.table.clear_cache()
    said = (*notices, *judged.notices, *labelled.notices, *verdicts.notices, *labels.notices)
    data = Dataset(
        criterion,
        items,
        verdicts,
        labels,
        said,
        yes_may_be_fail=any(YES_IS_A_PASS in n.message for n in notices),
    )
    for place in filter(len, other_labels):
        data = _with_lost(data, conflicting_labels(items, labels, read, place, options))
    if carrying.earlier:
        data = carrying.merge_earlier_labels(data, labels_in, cast(LabelOptions, options))
    if labels.outcome != label_outcome:
        data = replace(data, label_pass_at=options.get("label_pass_at"))
    was_cut, pass_at = (verdicts.outcome, labels.outcome) != outcomes, pass_mark(options)
    return replace(data, pass_at=pass_at) if was_cut or (pass_at and pass_at <= 1) else data
