"""Read a verdict table and a label table, and join them, one criterion at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import cast

import numpy as np

from judgecal.checks import pick, pick_one
from judgecal.data.carrying import Carrying
from judgecal.data.covariates import with_texts
from judgecal.data.dataset import Dataset
from judgecal.data.items import SIDES, Items, find_items, is_pairwise
from judgecal.data.labels import Labels, read_labels
from judgecal.data.lost_labels import LostLabels
from judgecal.data.options import LabelOptions, ValueOptions
from judgecal.data.other_labels import labels_elsewhere, other_places
from judgecal.data.outcomes import Outcome
from judgecal.data.outcomes.cells import Cells
from judgecal.data.outputs import Outputs, read_outputs
from judgecal.data.pair_codes import with_pairs_named
from judgecal.data.several_files import VerdictSources
from judgecal.data.tables import EarlierSources, read_earlier, read_tables
from judgecal.data.values import (
    Values,
    cells_of,
    cut_at,
    judges_on_two_scales,
    outcomes_of,
    pass_mark,
    read_values,
    unused_meanings,
)
from judgecal.data.verdicts import read_verdicts
from judgecal.io.read import TableSource
from judgecal.io.table import Table
from judgecal.messages import InputError, Notice, listing, quoted

MAX_CRITERIA = 100
Judges = str | Sequence[str] | None
Outcomes = Mapping[str | None, tuple[Outcome, Outcome]]
"""For each criterion, the outcome of the verdicts and of the labels."""


def read_criteria(
    verdicts: VerdictSources,
    labels: TableSource | None,
    options: ValueOptions,
    judge: Judges = None,
    *,
    earlier: EarlierSources = None,
    outputs: Outputs | None = None,
) -> list[Dataset]:
    """A data set for each criterion. Without `labels`, a `label` column of `verdicts` is used.

    `judge` names the judges that will be looked at, in case the others score on another scale.
    `outputs` has the texts by which labels are matched, if the verdicts lack them.
    """
    judged, labelled = with_texts(*read_tables(verdicts, labels), outputs)
    return criteria_in(judged, labelled, options, judge, earlier=read_earlier(earlier))


def criteria_in(
    judged: Table,
    labelled: Table,
    options: ValueOptions,
    judge: Judges,
    *,
    earlier: Sequence[Table] = (),
    any_scales: bool = False,
    known: Outcomes | None = None,
) -> list[Dataset]:
    """The same, from the tables. Judges may have `any_scales` if each will be cut on its own.

    If the tables are a part of larger ones, the outcomes are `known` from `outcomes_in` those.
    """
    judged, labelled = with_pairs_named(judged, labelled, options)
    _check_columns(judged, labelled, needs_labels=labelled is not judged)
    notices = [notice for table in dict.fromkeys([judged, labelled]) for notice in table.notices]
    notices += unused_meanings(judged, labelled, options)

    parts: dict[str | None, tuple[Table, Table]] = {None: (judged, labelled)}
    places, unjudged = list(other_places(judged, labelled)), None
    if "criterion" in judged or options.get("criterion") is not None:
        names = _criteria(judged, options.get("criterion"))
        # Labels that name no criterion are about the one that was asked for.
        every = judged.ids("criterion").names if "criterion" in labelled else names
        unjudged = _of_unjudged_criteria(labelled, every)
        parts = {name: _of_criterion(judged, labelled, name) for name in names}

    datasets: list[Dataset] = []
    outcomes: list[Outcome] = []
    for criterion, (verdicts, labels) in parts.items():
        carrying = Carrying.of(verdicts, labels, _of_this_criterion(earlier, judged, criterion))
        tables = verdicts, carrying.every
        cells = cells_of(*tables, options) if any_scales else _on_one_scale(*tables, options, judge)
        whole = (judged, labelled) if len(parts) > 1 else None
        found = known[criterion] if known else _inferred(cells, whole, options)
        outcomes += found
        others = [] if carrying.own is not labels else [_rows_of(p, criterion) for p in places]
        data = _join(criterion, cells, found, options, notices, others, carrying)
        datasets.append(_with_lost(data, _all_lost(data.items, unjudged)) if unjudged else data)
    _check_options_apply(options, [*chain(*known.values())] if known else outcomes)
    return datasets


def outcomes_in(judged: Table, options: ValueOptions, judge: Judges) -> Outcomes:
    """The outcomes in a table of verdicts, whose ids need not tell its rows apart."""
    judged, _ = with_pairs_named(judged, judged, options)
    _check_columns(judged, judged, needs_labels=False)
    names: Sequence[str | None] = [None]
    if "criterion" in judged or options.get("criterion") is not None:
        names = _criteria(judged, options.get("criterion"))
    whole = (judged, judged) if len(names) > 1 else None
    parts = ((name, _rows_of(judged, name)) for name in names)
    return {
        name: _inferred(_on_one_scale(part, part, options, judge), whole, options)
        for name, part in parts
    }


def _inferred(
    cells: tuple[Cells, Cells], whole: tuple[Table, Table] | None, options: ValueOptions
) -> tuple[Outcome, Outcome]:
    """A criterion's outcomes. `whole` has the tables that it shares with others, if it does."""
    found = outcomes_of(*cells)
    if whole and _may_be_the_low_end(cells, found):
        return _of_whole_file(cells_of(*whole, options), cells) or found
    return found


def read_dataset(
    verdicts: TableSource,
    labels: TableSource | None,
    options: ValueOptions,
    judge: Judges = None,
    *,
    earlier: EarlierSources = None,
    outputs: TableSource | None = None,
) -> Dataset:
    """As `read_criteria`, for a command that takes one criterion at a time."""
    texts = None if outputs is None else read_outputs(outputs)[0]
    found = read_criteria(verdicts, labels, options, judge, earlier=earlier, outputs=texts)
    return found[pick_one([data.criterion or "" for data in found], None, "criterion")]


def _check_columns(judged: Table, labelled: Table, *, needs_labels: bool) -> None:
    ids = ["task", *SIDES] if is_pairwise(judged) else ["task"]
    judged.require(*ids, "verdict")
    if needs_labels:
        labelled.require(*ids, "label")
    if is_pairwise(labelled) != is_pairwise(judged):
        raise InputError(f"{labelled.name} has pairs and {judged.name} has not. Give one kind.")


def _criteria(judged: Table, wanted: str | None) -> list[str]:
    judged.require("criterion")
    names = judged.ids("criterion").names
    if len(names) > MAX_CRITERIA and wanted is None:
        raise InputError(
            f"{judged.name} has {len(names):,} criteria and the limit is {MAX_CRITERIA}. Choose "
            "one with `criterion`, or make each a task of its own."
        )
    return [names[i] for i in pick(names, wanted, "criterion")]


def _of_unjudged_criteria(labels: Table, names: list[str]) -> Table:
    if len(names) > 1:
        labels.require("criterion")
    unknown = labels.coded("criterion", names[0]).codes_in(names) < 0
    if unknown.all():
        theirs = quoted(labels.coded("criterion")[0])
        raise InputError(
            f"{labels.name} has the criterion {theirs}, and the verdicts {listing(names)}."
        )
    return labels.take(unknown)


def _all_lost(items: Items, unjudged: Table) -> list[LostLabels]:
    every = np.ones(len(unjudged), bool)
    return LostLabels.where(every, "criterion", unjudged, items.match(unjudged)[0])


def _with_lost(data: Dataset, lost: list[LostLabels]) -> Dataset:
    labels = replace(data.labels, lost=(*data.labels.lost, *lost))
    return replace(data, labels=labels, notices=(*data.notices, *(each.notice() for each in lost)))


def _rows_of(table: Table, criterion: str | None) -> Table:
    if criterion is None:
        return table
    return table.take(table.coded("criterion", criterion).codes_in([criterion]) == 0)


def _of_this_criterion(earlier: Sequence[Table], judged: Table, name: str | None) -> list[Table]:
    """Where one side names no criterion, the other may have only one."""
    for table in earlier:
        for lacking, other in ((table, judged), (judged, table)):
            if len(other.coded("criterion").names) > 1:
                lacking.require("criterion")
    return [_rows_of(table, name) for table in earlier]


def _of_criterion(judged: Table, labelled: Table, name: str) -> tuple[Table, Table]:
    verdicts = _rows_of(judged, name)
    return verdicts, verdicts if labelled is judged else _rows_of(labelled, name)


def _on_one_scale(
    judged: Table, labelled: Table, options: ValueOptions, judge: Judges
) -> tuple[Cells, Cells]:
    """The cells of both tables, without any judge that is not wanted and has another scale."""
    cells = cells_of(judged, labelled, options)
    clash = judges_on_two_scales(cells[0])
    if clash and judge:
        judges = judged.coded("judge")
        wanted = np.isin(judges.codes, pick(judges.names, judge, "judge"))
        return _on_one_scale(judged.take(wanted), labelled, options, None)
    if clash:
        raise InputError(
            f"In {judged.name}, {clash} Choose judges of one scale with `judge`. If they "
            "share a range all the same, state it with `scale`."
        )
    return cells


def _may_be_the_low_end(cells: tuple[Cells, Cells], found: tuple[Outcome, Outcome]) -> bool:
    """Whether a criterion has nothing but ones, or zeros and ones on one side and more opposite."""
    only_ones = all((side.numbers == 1).all() for side in cells)
    return not any(side.words for side in cells) and (
        only_ones or found[0].binary != found[1].binary
    )


def _of_whole_file(
    whole: tuple[Cells, Cells], own: tuple[Cells, Cells]
) -> tuple[Outcome, Outcome] | None:
    """The one scale of the other criteria, if both sides use it and these numbers fit it."""
    if any(side.words or (len(side.numbers) and not side.graded.any()) for side in whole):
        return None
    lowest = min(side.numbers.min(initial=1) for side in whole)
    if lowest < 1 and not any(side.graded.any() for side in own):
        return None  # Ones are passes in a file that has zeros.
    judge, people = outcomes_of(*whole)
    fits = (
        judge.scale
        and judge.scale.span > 1
        and all(judge.scale.holds(s.numbers).all() for s in own)
    )
    return (judge, people) if judge == people and fits else None


def _join(
    criterion: str | None,
    cells: tuple[Cells, Cells],
    outcomes: tuple[Outcome, Outcome],
    options: ValueOptions,
    notices: list[Notice],
    other_labels: list[Table],
    carrying: Carrying,
) -> Dataset:
    def values_in(table: Table) -> Values:
        own = cells[1] if table is cells[1].table else cells_of(cells[0].table, table, options)[1]
        return read_values(own, outcomes[1])

    def labels_in(table: Table) -> Labels:
        return read_labels(items, cut_at(read[0], values_in(table), options)[1])

    read = read_values(cells[0], outcomes[0]), values_in(carrying.own)
    judged, labelled = cut_at(*read, options)
    items = find_items(judged.table)
    verdicts, labels = read_verdicts(items, judged), read_labels(items, labelled)
    items.table.forget_codes()
    said = (*notices, *judged.notices, *labelled.notices, *verdicts.notices, *labels.notices)
    data = Dataset(criterion, items, verdicts, labels, said)
    for place in filter(len, other_labels):
        data = _with_lost(data, labels_elsewhere(items, labels, read, place, options))
    if carrying.earlier:
        data = carrying.onto(data, labels_in, cast(LabelOptions, options))
    if labels.outcome != outcomes[1]:
        data = replace(data, label_pass_at=options.get("label_pass_at"))
    was_cut, pass_at = (verdicts.outcome, labels.outcome) != outcomes, pass_mark(options)
    return replace(data, pass_at=pass_at) if was_cut or (pass_at and pass_at <= 1) else data


def _check_options_apply(options: ValueOptions, outcomes: list[Outcome]) -> None:
    """An option on scores or categories must find some, or the user has the wrong file."""
    unused = []
    if not any(outcome.scale for outcome in outcomes):
        pass_at, binary = pass_mark(options), all(outcome.binary for outcome in outcomes)
        if pass_at is not None and not (binary and 0 < pass_at <= 1):
            unused.append("pass_at")
        unused += [name for name in ("scale", "label_pass_at") if options.get(name) is not None]
    if options.get("categories") and not any(outcome.categories for outcome in outcomes):
        unused.append("categories")
    for option in unused:
        verdicts = outcomes[0].style.name
        raise InputError(f"`{option}` does not fit verdicts that are {verdicts}. Leave it out.")
