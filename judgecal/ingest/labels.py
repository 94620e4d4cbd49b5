"""A label table as votes on the judged items."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from judgecal.data.items import Items, describe_row, unique_rows
from judgecal.data.labels import (
    Labels,
    SampledItems,
    UnusedLabels,
    infer_label_source,
    infer_splits,
)
from judgecal.data.options import ValueOptions
from judgecal.data.texts import hash_comparison, text_hashes
from judgecal.ingest.columns import ColumnProfile
from judgecal.ingest.missing_verdicts import missing_verdict_shares
from judgecal.ingest.roles import rename_columns
from judgecal.ingest.values import ParsedColumn, apply_pass_marks, read_cells
from judgecal.io.sheet_labels import final_label_mask
from judgecal.io.sheets import DRAW_COLUMN, DrawRecord, FrameRecord
from judgecal.io.table import CodedColumn, Table
from judgecal.io.words import EMPTY
from judgecal.messages import InputError, Notice, count, repeated_rows
from judgecal.stats.arrays import Bools, Ints, split_groups

# merged from data.label_matching: A label table as votes on the judged items.


def build_labels(items: Items, column: ParsedColumn) -> Labels:
    """Match labels to the judged items. Those that are left out are counted in notices."""
    table, values = column.table, column.values
    if not len(values):
        none = np.empty(0, np.intp)
        return Labels(
            column.outcome, len(items), none, CodedColumn(none, [""]), values, none, table, none
        )
    item, swapped = items.match(table)
    values = np.where(swapped, 1 - values, values)
    given = ~np.isnan(values)
    unmatched = given & (item < 0)
    if given.any() and unmatched.sum() == given.sum():
        raise InputError(
            f"No label in {table.name} matches a verdict in {items.table.name}. A label has "
            f"{describe_row(table, int(given.argmax()))}; a verdict has {items.describe(0)}. "
            "Ids are compared as text, so spell them alike in both."
        )
    stale = given & ~unmatched & _for_another_text(items, table, item)
    refused = UnusedLabels.where(unmatched, "unmatched", table, item, values)
    refused += UnusedLabels.where(stale, "stale", table, item)
    notices = [each.notice() for each in refused]
    values = np.where(unmatched | stale, np.nan, values)
    annotator = table.coded("annotator")
    fix = "Keep one, or name who gave each in an 'annotator' column."
    key = split_groups(item * len(annotator.names) + annotator.codes, final_label_mask(table))
    rows = unique_rows(table, key, values, "label", "output", fix)
    rows = rows[~np.isnan(values[rows])]
    twice = int((~np.isnan(values)).sum()) - len(rows)
    notices += repeated_rows(table.name, 0 if table is items.table else twice)
    source, on_source = infer_label_source(table, rows)
    split, on_split = infer_splits(table, rows)
    notices += on_source + on_split
    skips_at = column.declined & (item >= 0)
    skipped = np.setdiff1d(item[skips_at], item[rows])
    if len(skipped):
        message = f"Skipped: {count(len(skipped), 'output')}. The intervals let them go either way."
        notices.append(Notice("skipped_labels", message))
    # An output that has changed since it was labelled was drawn too, and is as unknown.
    skipped = np.union1d(skipped, np.setdiff1d(item[stale], item[rows]))
    sheet = _sheet_rows(table, item, np.union1d(rows, np.flatnonzero(skips_at | stale)))
    # Beside the verdicts, an empty cell is only an output that was not drawn.
    blank = ~given & ~column.declined & (table is not items.table)
    lost = (
        *refused,
        *UnusedLabels.where(column.declined, "skipped", table, item),
        *UnusedLabels.where(blank, "blank", table, item),
    )
    labels = Labels(
        outcome=column.outcome,
        n_items=len(items),
        item=item[rows],
        annotator=annotator.take(rows),
        value=values[rows],
        split=split,
        table=table,
        row=rows,
        skipped=skipped,
        sheet=sheet,
        source=source,
        notices=tuple(notices),
        unused=lost,
    ).apply_final_labels()
    if not unmatched.any():
        return labels
    unjudged, on_those = missing_verdict_shares(items, labels.item, labels.value, refused[0])
    return replace(labels, unjudged_share=unjudged, notices=(*notices, *on_those))


def _sheet_rows(table: Table, item: Ints, reached: Ints) -> SampledItems | None:
    if DRAW_COLUMN not in table or not len(reached):
        return None
    drawn: list[DrawRecord] = table.frame[DRAW_COLUMN].tolist()
    still_there: dict[FrameRecord | None, dict[str, bool]] = {}
    for each, task, found in zip(drawn, table.coded("task").texts(), item >= 0, strict=True):
        tasks = still_there.setdefault(each.frame, {})
        tasks[task] = tasks.get(task, False) or bool(found)
    return SampledItems(item[reached], [drawn[row] for row in reached], still_there)


def _for_another_text(items: Items, table: Table, item: Ints) -> Bools:
    """Which labels record a text other than the one that was judged."""
    judged, labelled = (text_hashes(t, paired=items.pairwise) for t in (items.table, table))
    if judged is None or labelled is None or table is items.table:
        return np.zeros(len(table), bool)
    theirs, mine = judged(items.row[item]), labelled(np.arange(len(table)))
    same = hash_comparison(table)
    pairs = zip(theirs, mine, strict=True)
    return np.array([bool(a and b) and not same(a, b) for a, b in pairs], bool)


# merged from data.other_labels: Labels that the table of labels lacks, and that lie beside the verdicts.


def other_label_tables(judged: Table, labelled: Table) -> Iterator[Table]:
    """Each place, as a table with a `label` column. None counts if labels are beside verdicts."""
    if labelled is judged:
        return
    for column in (
        ColumnProfile(judged, key)
        for key in judged.original_names or judged.columns
        if key in judged
    ):
        of_people = judged.original_names and column.named_for_people and not column.topic
        if column.key == "label" or (of_people and column.key != "verdict"):
            yield rename_columns(judged, {column.key: "label"})


def conflicting_labels(
    items: Items,
    labels: Labels,
    read: tuple[ParsedColumn, ParsedColumn],
    place: Table,
    options: ValueOptions,
) -> list[UnusedLabels]:
    """The rows of another place that say what `labels` do not. `read` is before any threshold."""
    verdicts, outcome = read[0], read[1].outcome
    cells = read_cells(items.table, place, options)[1]
    texts = [text.lower() for text in cells.texts]
    value = np.array([outcome.parse(text) for text in texts], float)[cells.codes]
    filled: Bools = np.array([text not in EMPTY for text in texts], bool)[cells.codes]
    if 2 * np.count_nonzero(~np.isnan(value)) <= np.count_nonzero(filled):
        return []  # The column holds something else, such as the product's own answer.
    item, swapped = items.match(place)
    value = apply_pass_marks(verdicts, ParsedColumn(place, outcome, value, ~filled), options)[
        1
    ].values
    value = np.where(swapped, 1 - value, value)
    as_voted = np.isin(item + 1j * value, labels.item + 1j * labels.value)
    first = np.zeros(len(place), bool)  # Each judge's row repeats the label.
    first[np.unique(item + 1j * np.nan_to_num(value, nan=-1), return_index=True)[1]] = True
    return UnusedLabels.where(filled & first & ~as_voted, "elsewhere", place, item, value)
