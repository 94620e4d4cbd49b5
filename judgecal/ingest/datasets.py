"""Join verdicts and labels into a `Dataset` for each criterion. Analyses start here.

`read_dataset` goes from files to the data set of one criterion. A command that takes several
criteria, or needs the tables too, calls `inputs.read_inputs` and then `datasets_from`.

For each criterion, `build_datasets`:

1. reads the cells, with what the user stated of them (`values.read_cells`);
2. chooses their kind, scale and direction (`outcomes.infer_outcomes`);
3. parses them, so that 1 is good, and applies any pass mark (`values`);
4. finds the items, aggregates their verdicts and matches labels to them (`labels`);
5. adds earlier labels on the same texts (`earlier_labels`);
6. checks that the two sides run the same way (`direction.reconcile_sides`).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from judgecal.checks import select_name, select_names
from judgecal.data.dataset import Dataset
from judgecal.data.items import PAIR_COLUMNS, is_pairwise
from judgecal.data.labels import Labels, UnusedLabels
from judgecal.data.options import ValueOptions
from judgecal.data.verdicts import build_verdicts
from judgecal.ingest.direction import check_direction_names, reconcile_sides
from judgecal.ingest.earlier_labels import LabelFiles
from judgecal.ingest.inputs import EarlierSources, Inputs, read_inputs
from judgecal.ingest.labels import build_labels, conflicting_labels, other_label_tables
from judgecal.ingest.looks import SheetProgress
from judgecal.ingest.majority import lacks_majority, with_majority
from judgecal.ingest.outcomes import (
    BothCells,
    BothOutcomes,
    JudgeSelection,
    cells_on_one_scale,
    check_options_apply,
    infer_outcomes,
    with_pairs_named,
)
from judgecal.ingest.parts import (
    all_met,
    complete_parts,
    items_with_parts,
    part_notices,
    require_clear_penalties,
    whole_outputs,
    with_parts_named,
    with_points_from,
    without_dropped_parts,
)
from judgecal.ingest.scales import require_shown_scale
from judgecal.ingest.tables import TableSource
from judgecal.ingest.values import (
    ParsedColumn,
    apply_pass_marks,
    parse_column,
    pass_mark,
    read_cells,
    unused_value_warnings,
)
from judgecal.ingest.weights import TaskWeights, weight_notices
from judgecal.io.table import Table
from judgecal.messages import InputError, Notice, Option, listing, quoted

MAX_CRITERIA = 100

CriterionOutcomes = Mapping[str | None, BothOutcomes]
"""The outcomes of each criterion. The key is `None` if the verdicts name no criterion."""


def read_dataset(
    verdicts: TableSource,
    labels: TableSource | None,
    options: ValueOptions,
    judge: JudgeSelection = None,
    *,
    earlier: EarlierSources = None,
    outputs: TableSource | None = None,
) -> Dataset:
    """The data set of the only criterion, or of the one that `options` names."""
    inputs = read_inputs(verdicts, labels, earlier=earlier, outputs=outputs, compare_texts=True)
    return only_criterion(datasets_from(inputs, options, judge))


def only_criterion(datasets: Sequence[Dataset]) -> Dataset:
    """The only data set. If there are several, the error asks for `criterion`."""
    return datasets[select_name([data.criterion or "" for data in datasets], None, "criterion")]


def datasets_from(
    inputs: Inputs, options: ValueOptions, judge: JudgeSelection = None, *, any_scales: bool = False
) -> list[Dataset]:
    """A data set for each criterion of a command's inputs. See `build_datasets`."""
    return build_datasets(
        inputs.verdicts,
        inputs.labels,
        options,
        judge,
        earlier=inputs.earlier,
        outputs=inputs.outputs.items.table if inputs.outputs else None,
        any_scales=any_scales,
    )


def build_datasets(
    verdicts: Table,
    labels: Table,
    options: ValueOptions,
    judge: JudgeSelection,
    *,
    earlier: Sequence[Table] = (),
    outputs: Table | None = None,
    any_scales: bool = False,
    known: CriterionOutcomes | None = None,
) -> list[Dataset]:
    """A data set for each criterion, from tables whose columns are named by role.

    Args:
        labels: The table of verdicts itself, if any labels are beside them.
        judge: The judges that will be analysed. Others are dropped if they use another scale.
        outputs: The table of texts, which may hold the tasks' weights.
        any_scales: Accept judges on different scales, as each will get a pass mark of its own.
        known: The outcomes from `infer_table_outcomes`, if these tables are a part of larger ones.
    """
    verdicts, labels = with_pairs_named(verdicts, labels, options)
    _check_columns(verdicts, labels)
    if lacks_majority(verdicts, judge):

        def read_members(table: Table, stated: ValueOptions) -> list[Dataset]:
            labelled = table if labels is verdicts else labels
            return build_datasets(table, labelled, stated, None, known=known)

        with_vote = with_majority(verdicts, options, read_members)
        verdicts, labels = with_vote, with_vote if labels is verdicts else labels
    tables = dict.fromkeys([verdicts, labels])
    notices = [notice for table in tables for notice in table.notices]
    notices += unused_value_warnings(verdicts, labels, options)
    verdicts, labels, earlier, missing_part_notices = _with_complete_parts(
        verdicts, labels, earlier, outputs, options
    )
    notices += missing_part_notices
    weights = TaskWeights.read(verdicts, labels, outputs)
    notices += weights.notices
    check_direction_names(verdicts, labels, options)
    criteria = _selected_criteria(verdicts, options)
    whole = (verdicts, labels) if len(criteria) > 1 else None
    unjudged = _labels_on_other_criteria(verdicts, labels, criteria)
    other_labels = other_label_tables(verdicts, labels)
    selected = [judge] if isinstance(judge, str) else judge

    datasets, outcomes = [], dict(known or {})
    for name in criteria:
        criterion = _Criterion.select(name, verdicts, labels, earlier, other_labels)
        if any_scales:
            cells = read_cells(criterion.verdicts, criterion.files.combined, options)
        else:
            cells = cells_on_one_scale(criterion.verdicts, criterion.files.combined, options, judge)
        if not known:
            outcomes[name] = infer_outcomes(cells, name, whole, options)
        data = _build_dataset(criterion, cells, outcomes[name], weights, options)
        judges = [j for j, each in enumerate(data.judges) if not selected or each in selected]
        data = reconcile_sides(data, cells, options, judges)
        if unjudged is not None and len(unjudged):
            every_row, (item, _) = np.ones(len(unjudged), bool), data.items.match(unjudged)
            data = _with_unused(data, UnusedLabels.where(every_row, "criterion", unjudged, item))
        data = replace(data, notices=(*notices, *data.notices))
        datasets.append(data)
    check_options_apply(options, [outcome for both in outcomes.values() for outcome in both])
    return datasets


def infer_table_outcomes(
    verdicts: Table, options: ValueOptions, judge: JudgeSelection
) -> CriterionOutcomes:
    """The outcomes in a table of verdicts that sheets are drawn from. Its ids may repeat."""
    verdicts, _ = with_pairs_named(verdicts, verdicts, options)
    _check_columns(verdicts, verdicts)
    criteria = _selected_criteria(verdicts, options)
    whole = (verdicts, verdicts) if len(criteria) > 1 else None
    outcomes = {}
    for name in criteria:
        rows = _rows_on(verdicts, name)
        cells = cells_on_one_scale(rows, rows, options, judge)
        outcomes[name] = infer_outcomes(cells, name, whole, options)
        if options.get("pass_at") is None:
            require_shown_scale(cells[0], outcomes[name][0].scale, name)
    return outcomes


def _with_complete_parts(
    verdicts: Table,
    labels: Table,
    earlier: Sequence[Table],
    outputs: Table | None,
    options: ValueOptions,
) -> tuple[Table, Table, list[Table], list[Notice]]:
    """The tables after `complete_parts`, and its warnings."""
    with_points = verdicts
    for other in (labels, outputs, *earlier):
        if other is not None and other is not verdicts:
            with_points = with_points_from(with_points, with_parts_named(other, verdicts))
    complete, notices = complete_parts(with_points, options)

    def aligned(table: Table) -> Table:
        if table is verdicts:
            return complete
        return without_dropped_parts(with_parts_named(table, verdicts), with_points)

    return complete, aligned(labels), list(map(aligned, earlier)), notices


def _check_columns(verdicts: Table, labels: Table) -> None:
    ids = ["task", *PAIR_COLUMNS] if is_pairwise(verdicts) else ["task"]
    verdicts.require(*ids, "verdict")
    if labels is not verdicts:
        labels.require(*ids, "label")
    if is_pairwise(labels) != is_pairwise(verdicts):
        raise InputError(
            "{labels} has pairs and {verdicts} has not. Give one kind.",
            labels=labels.name,
            verdicts=verdicts.name,
        )


# Criteria


def _selected_criteria(verdicts: Table, options: ValueOptions) -> list[str | None]:
    """The criterion that was asked for, or else all. `[None]` if the verdicts name none."""
    wanted = options.get("criterion")
    if wanted is None and "criterion" not in verdicts:
        return [None]
    verdicts.require("criterion")
    names = verdicts.ids("criterion").names
    if wanted is None and len(names) > MAX_CRITERIA:
        [column] = verdicts.original_names_of(["criterion"])
        raise InputError(
            "{table} has {n:,} criteria and the limit is {limit}. Choose one with `criterion`. If "
            "they are the items of checklists, score each output with {option}.",
            option=Option("columns", {"part": column}, of_source=True),
            table=verdicts.name,
            n=len(names),
            limit=MAX_CRITERIA,
        )
    return [names[position] for position in select_names(names, wanted, "criterion")]


def _labels_on_other_criteria(
    verdicts: Table, labels: Table, selected: list[str | None]
) -> Table | None:
    """The labels on criteria that have no verdicts, if both tables name criteria."""
    if len(selected) > 1:
        labels.require("criterion")
    if "criterion" not in verdicts or "criterion" not in labels:
        return None
    judged = verdicts.coded("criterion").names
    is_unjudged = labels.coded("criterion").codes_in(judged) < 0
    if is_unjudged.all():
        raise InputError(
            "{labels} has the criterion {criterion}, and the verdicts {judged}.",
            labels=labels.name,
            criterion=quoted(labels.coded("criterion")[0]),
            judged=listing(judged),
        )
    return labels.take(is_unjudged)


def _rows_on(table: Table, criterion: str | None) -> Table:
    """A table's rows on a criterion. If it names no criteria, that is all of them."""
    if criterion is None:
        return table
    return table.take(table.coded("criterion", criterion).codes_in([criterion]) == 0)


@dataclass(frozen=True)
class _Criterion:
    """The rows of every table on one criterion.

    Attributes:
        files: The current labels, and the earlier ones.
        other_labels: Labels that lie beside the verdicts, though the labels have their own file.
        progress: If the current labels are a sheet, its looks. `files` leaves out the later ones.
    """

    name: str | None
    verdicts: Table
    files: LabelFiles
    other_labels: list[Table]
    progress: SheetProgress | None

    @classmethod
    def select(
        cls,
        name: str | None,
        verdicts: Table,
        labels: Table,
        earlier: Sequence[Table],
        other_labels: list[Table],
    ) -> "_Criterion":
        for table in earlier:  # If either side has several criteria, both must name them.
            if len(verdicts.coded("criterion").names) > 1:
                table.require("criterion")
            if len(table.coded("criterion").names) > 1:
                verdicts.require("criterion")
        own_verdicts = _rows_on(verdicts, name)
        own_labels = own_verdicts if labels is verdicts else _rows_on(labels, name)
        progress = None if labels is verdicts else SheetProgress.of(own_labels)
        own_labels = progress.used if progress else own_labels
        files = LabelFiles.of(own_verdicts, own_labels, [_rows_on(each, name) for each in earlier])
        if files.current is not own_labels:  # The file of labels turned out to be an earlier one.
            other_labels = []
        others = [_rows_on(table, name) for table in other_labels]
        return cls(name, own_verdicts, files, [table for table in others if len(table)], progress)


def _build_dataset(
    criterion: _Criterion,
    cells: BothCells,
    outcomes: BothOutcomes,
    weights: TaskWeights,
    options: ValueOptions,
) -> Dataset:
    """Parse one criterion's cells, and join its labels to its verdicts."""
    (verdict_cells, label_cells), (verdict_outcome, label_outcome) = cells, outcomes

    def parse_labels(table: Table) -> ParsedColumn:
        if table is label_cells.table:
            return parse_column(label_cells, label_outcome)
        return parse_column(read_cells(verdict_cells.table, table, options)[1], label_outcome)

    parsed = parse_column(verdict_cells, verdict_outcome), parse_labels(criterion.files.current)
    judged, labelled = apply_pass_marks(*parsed, options)
    items = by_part = items_with_parts(judged)
    require_clear_penalties(by_part, judged.table, "verdict", options)
    rolls_up = options.get("rollup") == "all"
    if rolls_up:
        judged = all_met(by_part, judged, "verdict", whole_outputs(by_part.table))
        items = replace(items_with_parts(judged), rollup="all")
    items = weights.added_to(items)

    def labels_of(column: ParsedColumn) -> tuple[Labels, tuple[Notice, ...]]:
        require_clear_penalties(by_part, column.table, "label", options)
        if rolls_up:
            whole = items.table if column.table is by_part.table else whole_outputs(column.table)
            column = all_met(by_part, column, "label", whole)
        return build_labels(items, column), column.notices

    def match_labels(table: Table) -> Labels:
        _, column = apply_pass_marks(parsed[0], parse_labels(table), options)
        return labels_of(column)[0]

    verdicts = build_verdicts(items, judged.outcome, judged.values)
    labels, label_notices = labels_of(labelled)
    items.table.clear_cache()
    notices = (*judged.notices, *label_notices, *verdicts.notices, *labels.notices)
    notices += (*part_notices(items.parts), *weight_notices(items))
    if rolls_up:  # Every part's row holds its output's grade.
        notices = tuple(notice for notice in notices if notice.code != "duplicate_rows")
    data = Dataset(criterion.name, items, verdicts, labels, notices)

    for table in criterion.other_labels:
        if rolls_up:
            unused = _labels_not_among(labels, match_labels(table))
        else:
            unused = conflicting_labels(items, labels, table, parsed, options)
        data = _with_unused(data, unused)
    if criterion.files.earlier:
        if rolls_up:
            raise InputError(
                "`rollup='all'` cannot use labels on earlier outputs. Label these outputs, or "
                "leave it out."
            )
        data = criterion.files.merge_earlier_labels(data, match_labels)
    if criterion.progress:
        data = criterion.progress.recorded_in(data, match_labels(criterion.progress.later))
    return _with_pass_marks_recorded(data, outcomes, options)


def _labels_not_among(labels: Labels, other: Labels) -> list[UnusedLabels]:
    """The other votes that differ from their item's label, or whose item has none."""
    differs = other.value != labels.merged[other.item]
    unused = UnusedLabels("elsewhere", other.table, other.row, other.item, other.value)
    return unused.select(differs)


def _with_unused(data: Dataset, unused: list[UnusedLabels]) -> Dataset:
    labels = replace(data.labels, unused=(*data.labels.unused, *unused))
    return replace(
        data, labels=labels, notices=(*data.notices, *(each.notice() for each in unused))
    )


def _with_pass_marks_recorded(
    data: Dataset, as_read: BothOutcomes, options: ValueOptions
) -> Dataset:
    """Record the pass marks that applied. One of 1 or less also applies to zeros and ones."""
    verdicts_changed = data.verdicts.outcome != as_read[0]
    labels_changed = data.labels.outcome != as_read[1]
    pass_at = pass_mark(options)
    applies = verdicts_changed or labels_changed or (pass_at and pass_at <= 1)
    return replace(
        data,
        pass_at=pass_at if applies else None,
        label_pass_at=options.get("label_pass_at") if labels_changed else None,
    )
