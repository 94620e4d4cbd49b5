"""The columns of the outputs table that a run copies to its verdicts, to slice or compare by."""

from typing import NamedTuple

from judgecal.data.outputs import TEXT_COLUMNS, Outputs
from judgecal.ingest.columns import ColumnProfile, profiles
from judgecal.ingest.layouts import names_criterion
from judgecal.io.table import CodedColumn, Table
from judgecal.messages import Message, Notice, listing, quoted
from judgecal.runner.setup import RunSetup

NOT_COPIED = {*TEXT_COLUMNS, "", "agent", "verdict", "judge", "repeat", "order", "explanation"}
NOT_COPIED_TO_PAIRS = {"label", "annotator", "model", "length"}


class CopiedColumns(NamedTuple):
    """Each copied column, with a cell for each item, and warnings of those that are left out."""

    cells: dict[str, CodedColumn]
    notices: list[Notice]


def choose_columns(setup: RunSetup, *, has_period: bool) -> CopiedColumns:
    """Copy every column but the texts, and those that would be misread beside the verdicts."""
    items, table = setup.outputs.items, setup.outputs.items.table
    criteria = [question.name for question in setup.questions]
    own = ["verdict", "explanation", *(["period"] if has_period else [])]
    left_out = {
        "as this run has its own": [name for name in own if name in table],
        "as these labels name no criterion": _ambiguous_labels(table, criteria),
        "as these labels are of other criteria": _labels_on_other_criteria(table, criteria),
        "as an output is on several rows": _columns_of_pairs(setup.outputs),
    }
    skipped = NOT_COPIED.union(*left_out.values())
    if setup.paired and not setup.outputs.in_pairs:
        skipped |= NOT_COPIED_TO_PAIRS
    if len(items) < len(table):  # Rows for several annotators stay a table of their own.
        skipped |= {"label", "annotator"}
    cells = {name: items.column(name) for name in table.columns if name not in skipped}
    notices = []
    for reason, columns in left_out.items():
        if names := listing(map(quoted, table.original_names_of(columns))):
            message = Message(
                "Not copied from {table}, {reason}: {names}.",
                table=table.name,
                reason=reason,
                names=names,
            )
            notices.append(Notice("not_copied", message))
    return CopiedColumns(cells, notices)


def _ambiguous_labels(table: Table, criteria: list[str]) -> list[str]:
    """With several criteria, the labels that name none. They would be read as every one's."""
    if len(criteria) == 1:
        return []
    return [
        name
        for name in table.columns
        if (name == "label" or ColumnProfile(table, name).named_for_people)
        and name not in TEXT_COLUMNS
        and not any(names_criterion(name, criterion) for criterion in criteria)
    ]


def _labels_on_other_criteria(table: Table, criteria: list[str]) -> list[str]:
    """With one criterion, the labels of others. They would be read as its own."""
    if len(criteria) > 1:
        return []
    columns = profiles(table, (name for name in table.columns if name not in TEXT_COLUMNS))
    labels = [c for c in columns if c.named_for_people and c.topic and not c.is_metadata]
    own = [column for column in labels if names_criterion(column.name, criteria[0])]
    verdicts = [column for column in columns if column.named_for_judge]
    graded = [c for c in labels if own or any(v.shared_topic(c) for v in verdicts)]
    return [] if len(graded) < 2 else [column.key for column in graded if column not in own]


def _columns_of_pairs(outputs: Outputs) -> list[str]:
    """If pairs in rows share outputs, the columns that differ between an output's rows."""
    items = outputs.items
    if not outputs.in_pairs or len(items) == len(items.table):
        return []
    cells = {n: items.table.coded(n).codes for n in items.table.columns if n not in NOT_COPIED}
    own_row = items.row[items.item_of_row]
    return [name for name, codes in cells.items() if (codes != codes[own_row]).any()]
