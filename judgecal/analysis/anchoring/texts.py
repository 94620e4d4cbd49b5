"""Find the text that each label was given to, though ids may repeat from period to period."""

from dataclasses import replace

import numpy as np
import pandas as pd

from judgecal.data.ids import DEFAULT_AGENT, describe_row, is_pairwise
from judgecal.data.outputs import TEXT_COLUMNS, with_task_column
from judgecal.data.period_tables import read_table_with_periods
from judgecal.data.texts import hash_comparison, text_hashes
from judgecal.io.read import TableSource
from judgecal.io.roles import map_by_name
from judgecal.io.sheet_labels import as_label_table
from judgecal.io.sheets import PERIOD_COLUMN, is_sheet, decode_keys
from judgecal.io.sources import Source
from judgecal.io.table import Table
from judgecal.io.transcripts import content_text
from judgecal.messages import InputError
from judgecal.stats.arrays import Ints

IDS = ("task", "agent", "run")


def read_both(
    verdicts: TableSource, labels: TableSource | None, outputs: TableSource | None, over: str | None
) -> tuple[Table, Table]:
    """The labels, and the first of the outputs, the verdicts and the labels to have the texts."""
    judged = read_table_with_periods(verdicts, over, "verdicts")
    given = judged if labels is None else read_table_with_periods(labels, over, "labels")
    labelled = as_label_table(given)
    if is_pairwise(labelled):
        raise InputError(f"{labelled.name} holds pairs. Give labels on single outputs.")
    labelled.require("task", "label")
    if outputs is not None:
        places = [with_task_column(read_table_with_periods(outputs, over, "outputs"))]
        places[0].require("task", "output")
    else:
        places = [_as_outputs(table) for table in dict.fromkeys([judged, given])]
    texts = next((table for table in places if "output" in table), None)
    if texts is None:
        raise InputError(f"{judged.name} has no 'output' column. Give the texts with `outputs`.")
    if labels is not None or outputs is not None:
        labelled.require_ids()
        texts.require_ids()
    return labelled, texts


def _as_outputs(table: Table) -> Table:
    """Verdicts or labels with their texts named by role, or a row for each output on a sheet."""
    if not is_sheet(table):
        return map_by_name(table, Source(table.name), "outputs")
    members = [
        (row, key.task, agents[0], run, key.period, key.text_hash)
        for row, key in enumerate(decode_keys(table))
        for run, *agents in key.members
    ]
    ids = pd.DataFrame(members, columns=["row", *IDS, PERIOD_COLUMN, "text_hash"])
    rows = ids.pop("row").to_numpy()
    texts = {name: table.texts(name, rows) for name in TEXT_COLUMNS if name in table}
    used = ids.loc[:, ~ids.isin(["", DEFAULT_AGENT]).all()]
    return replace(table, frame=used.assign(**texts).set_axis(table.frame.index[rows]), original_names={})


def rows_of_texts(labels: Table, texts: Table) -> Ints:
    """For each row of the labels, the row with its text, or −1 if that is gone or has changed."""
    pairs = _with_the_same_text(_with_the_same_ids(labels, texts), labels, texts)
    if PERIOD_COLUMN in labels and PERIOD_COLUMN in texts:
        theirs = labels.coded(PERIOD_COLUMN).codes_in(texts.coded(PERIOD_COLUMN).names)[pairs["label"]]
        same = pd.Series(theirs == texts.coded(PERIOD_COLUMN).codes[pairs["text"]], pairs.index)
        # A person's own column of dates may say when they labelled, unlike a sheet's key.
        pairs = pairs[same | ~same.groupby(pairs["label"]).transform("any")]
    _check_one_text_each(pairs, labels, texts)
    first = pairs.groupby("label")["text"].min()
    return first.reindex(range(len(labels)), fill_value=-1).to_numpy(np.intp)


def _with_the_same_ids(labels: Table, texts: Table) -> pd.DataFrame:
    """Each `label` row beside each `text` row that has its ids."""
    ids = [name for name in IDS if name in labels and name in texts]
    theirs = pd.DataFrame({n: labels.coded(n).codes_in(texts.coded(n).names) for n in ids})
    ours = pd.DataFrame({name: texts.coded(name).codes for name in ids})
    given = theirs[~labels.coded("label").blank].reset_index(names="label")
    return given.merge(ours.reset_index(names="text"), on=ids)[["label", "text"]]


def _with_the_same_text(pairs: pd.DataFrame, labels: Table, texts: Table) -> pd.DataFrame:
    recorded, now = text_hashes(labels), text_hashes(texts)
    if recorded is None or now is None:
        return pairs
    same = hash_comparison(labels)
    hashes = zip(now(pairs["text"].to_numpy()), recorded(pairs["label"].to_numpy()), strict=True)
    return pairs[np.array([not (a and b) or same(a, b) for a, b in hashes], bool)]


def texts_on(texts: Table, rows: Ints) -> list[str]:
    """For each of these rows, one string that tells its agent and its texts from any others."""
    columns = [name for name in ("agent", *TEXT_COLUMNS) if name in texts]
    cells = texts.frame[columns].iloc[rows].itertuples(index=False)
    return [repr(list(map(content_text, each))) for each in cells]


def _check_one_text_each(pairs: pd.DataFrame, labels: Table, texts: Table) -> None:
    different = pairs.assign(text=texts_on(texts, pairs["text"].to_numpy())).drop_duplicates()
    for row in different["label"][different["label"].duplicated()].tolist():
        raise InputError(
            f"{labels.location(row)}: {describe_row(labels, row)} has several texts in {texts.name}. "
            "Give both tables the agent, the run, or a column of dates or releases, and name that "
            "with `over`."
        )
