"""The criteria that a table of verdicts holds, and the rows of each."""

from collections.abc import Sequence

from judgecal.checks import pick
from judgecal.data.options import ValueOptions
from judgecal.io.table import Table
from judgecal.messages import InputError, listing, quoted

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
