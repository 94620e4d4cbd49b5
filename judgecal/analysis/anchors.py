"""Find the text that each label was given to, though ids may repeat from period to period."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from judgecal.checks import at_least
from judgecal.data.dataset import Dataset
from judgecal.data.items import DEFAULT_AGENT, describe_row, is_pairwise
from judgecal.data.options import ValueOptions
from judgecal.data.outputs import TEXT_COLUMNS, with_task_column
from judgecal.data.texts import hash_comparison, text_hashes
from judgecal.ingest.datasets import build_datasets
from judgecal.ingest.periods import read_table_with_periods
from judgecal.ingest.roles import map_by_name, reply_field_columns
from judgecal.ingest.tables import TableSource
from judgecal.io import losses
from judgecal.io.additions import COMPUTED_COLUMNS
from judgecal.io.claims import claim
from judgecal.io.sheet_labels import as_label_table
from judgecal.io.sheets import DRAW_COLUMN, PERIOD_COLUMN, decode_keys, is_sheet
from judgecal.io.sources import Source
from judgecal.io.table import Table
from judgecal.io.texts import as_json, content_text
from judgecal.io.write import check_table_suffix, unescape_formula, write_frame
from judgecal.messages import InputError, Notice, count
from judgecal.results.base import ResultFrame
from judgecal.results.provenance import recorded
from judgecal.results.summaries import AnchorSummary
from judgecal.stats.arrays import Ints

# merged from analysis.anchoring.texts: Find the text that each label was given to, though ids may repeat from period to period.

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
    return replace(
        table, frame=used.assign(**texts).set_axis(table.frame.index[rows]), original_names={}
    )


def rows_of_texts(labels: Table, texts: Table) -> Ints:
    """For each row of the labels, the row with its text, or −1 if that is gone or has changed."""
    pairs = _with_the_same_text(_with_the_same_ids(labels, texts), labels, texts)
    if PERIOD_COLUMN in labels and PERIOD_COLUMN in texts:
        theirs = labels.coded(PERIOD_COLUMN).codes_in(texts.coded(PERIOD_COLUMN).names)[
            pairs["label"]
        ]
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


# merged from analysis.anchoring.choosing: Which labelled outputs become anchors.

NOT_NEEDED = ("agent", "run", "judge", "repeat", "cluster", "text_hash", "output", DRAW_COLUMN)


def read_votes(labels: Table, text_row: Ints, options: ValueOptions) -> list[Dataset]:
    """For each criterion, the labels whose text was found. A task's id is its text's row."""
    table = labels.take(text_row >= 0)
    who = zip(table.coded("annotator").texts(), table.coded(PERIOD_COLUMN).texts(), strict=True)
    frame = table.frame.drop(columns=list(NOT_NEEDED), errors="ignore").assign(
        task=text_row[text_row >= 0],
        annotator=[f"{name} {period}".strip() for name, period in who],
        verdict="",
    )
    alone = replace(table, frame=frame, has_positional_ids=False)
    return build_datasets(alone, alone, options, None)


def candidates(criteria: list[Dataset], texts: Table) -> tuple[pd.DataFrame, int]:
    """Each distinct output's label on each criterion, by its row; and how many are held out."""
    votes = pd.concat(map(_votes, criteria), ignore_index=True)
    votes["text"] = texts_on(texts, votes["row"].to_numpy())
    votes["row"] = votes.groupby("text")["row"].transform("min")
    held_out = votes.groupby("row")["held_out"].transform("any")
    labels = _majority(votes[~held_out]).pivot(index="row", columns="criterion", values="label")
    return labels.fillna(""), votes["row"][held_out].nunique()


def _votes(data: Dataset) -> pd.DataFrame:
    labels = data.labels
    votes = pd.DataFrame(
        {
            "row": np.array(data.items.task.take(labels.item).texts(), np.intp),
            "criterion": data.criterion or "",
            "value": labels.value,
            "label": labels.table.texts("label", labels.row),
            "held_out": labels.held_out,
        }
    )
    return votes.assign(label=votes.groupby("value")["label"].transform("first"))


def _majority(votes: pd.DataFrame) -> pd.DataFrame:
    """The label that most people gave. Where they are evenly split there is none."""
    output = ["row", "criterion"]
    counts = votes.groupby([*output, "label"]).size().reset_index(name="n")
    most = counts[counts["n"] == counts.groupby(output)["n"].transform("max")]
    return most.drop_duplicates(output, keep=False)


def balanced(labels: pd.DataFrame, size: int, rng: np.random.Generator) -> pd.DataFrame:
    """Rows at random, with the labels' values taking turns until each runs out."""
    shuffled = labels.sample(frac=1, random_state=rng)
    turn = shuffled.groupby(list(labels.columns)).cumcount()
    return shuffled.iloc[np.argsort(turn, kind="stable")[:size]].sort_index()


# merged from analysis.anchoring.anchors: An anchor set: its table, its file and its summary.

FIRST_COLUMNS = (*IDS, "prompt", "context", "reference", "output")
OF_THE_LABELS = {"label", "annotator", "note", "split", "label_source", "label_scale"}
NOT_COPIED = (COMPUTED_COLUMNS - {"model"}) | OF_THE_LABELS | {"label_categories", "period"}


@recorded("verdicts", "labels", "outputs")
def anchors(
    verdicts: TableSource,
    labels: TableSource | None = None,
    *,
    outputs: TableSource | None = None,
    size: int = 100,
    output: str | PathLike[str] | None = None,
    over: str | None = None,
    rng: int | np.random.Generator = 0,
    force: bool = False,
    **options: Unpack[ValueOptions],
) -> ResultFrame[AnchorSummary]:
    """Fix a set of labelled outputs. If a judge's verdicts on them move, the judge has changed.

    Args:
        verdicts: The verdicts, or a filled sheet that has the texts.
        labels: The people's labels, unless the first table holds them.
        outputs: The texts, unless the verdicts or the labels hold them.
        size: The most outputs to take. The labels' values get equal shares, as far as they last.
        output: Where to write the table too.
        over: The column of dates or releases, if ids repeat and its name is not a usual one.
        rng: The seed, or a generator.
        force: Replace `output` if it exists.
        options: See `ValueOptions`.

    Returns:
        An outputs table for `run`, with the label that most people gave. It has no held-out
        output. Its `summary` says what was drawn.

    Example:
        >>> labelled = pd.DataFrame({"task": range(9), "output": list("abcdefghi")})
        >>> labelled = labelled.assign(verdict="pass", label=["pass", "pass", "fail"] * 3)
        >>> judgecal.anchors(labelled, size=4).summary.by_label
        {'fail': 2, 'pass': 2}
    """
    at_least(size, "`size`", 1)
    path = None if output is None else Path(output)
    target = None
    if path:
        check_table_suffix(path)
        target = claim(path, losses.to_anchors, inputs=[verdicts, labels, outputs], force=force)
    labelled, texts = read_both(verdicts, labels, outputs, over)
    text_row = rows_of_texts(labelled, texts)
    on_lost = _check_found(labelled, texts, text_row)
    criteria = read_votes(labelled, text_row, options)
    pool, n_held_out = candidates(criteria, texts)
    if pool.empty:
        raise InputError(
            f"Every output in {labelled.name} is held out, skipped, or has people evenly split. "
            "Label more outputs first."
        )
    chosen = balanced(pool, size, np.random.default_rng(rng))
    table = _outputs(texts, chosen.index.to_numpy()).assign(**_label_columns(chosen, criteria))
    if target:
        write_frame(target, table)
    notices = [notice for data in criteria for notice in data.notices]
    kept = [notice for notice in notices if notice.code != "skipped_labels"]
    summary = AnchorSummary(
        output=str(path) if path else None,
        n_anchors=len(chosen),
        n_candidates=len(pool),
        n_held_out=n_held_out,
        by_label=_counts(chosen),
        warnings=tuple(dict.fromkeys([*texts.notices, *kept, *on_lost])),
    )
    return ResultFrame.of(table, summary)


def _check_found(labels: Table, texts: Table, text_row: Ints) -> list[Notice]:
    given = ~labels.coded("label").blank
    lost = given & (text_row < 0)
    if not given.any():
        raise InputError(f"{labels.name} has no label yet. Fill in its label column first.")
    if lost.sum() == given.sum():
        raise InputError(
            f"No label in {labels.name} matches a text in {texts.name}. Give the outputs that "
            "people labelled, with their ids spelled alike."
        )
    message = (
        f"Left out, as {texts.name} lacks the text that was labelled: "
        f"{count(int(lost.sum()), 'label')} (first at {labels.location(int(lost.argmax()))})."
    )
    return [Notice("missing_outputs", message)] if lost.any() else []


def _outputs(texts: Table, rows: Ints) -> pd.DataFrame:
    """These rows, without what a judge or a person said of them."""
    left_out = {*NOT_COPIED, *FIRST_COLUMNS, *reply_field_columns(texts.columns)}
    own = [
        name
        for name in texts.original_names
        if name in texts and name not in (*left_out, PERIOD_COLUMN)
    ]
    columns = {name: name for name in FIRST_COLUMNS if name in texts}
    # A prompt of the user's own asks for a text by the name that it had in their file.
    for name in [*(name for name in TEXT_COLUMNS if name in texts), *own]:
        spelled = texts.original_names.get(name, name)
        if name in own or spelled.lower() != name:
            columns[spelled] = name
    cells = texts.frame.iloc[rows].astype(object).reset_index(drop=True).map(_as_written)
    table = pd.DataFrame({spelled: cells[name] for spelled, name in columns.items()})
    return table.assign(task=_tasks(texts, rows))


def _as_written(cell: object) -> object:
    """A cell that any format can hold. The writer defuses a formula itself."""
    if isinstance(cell, list | dict | np.ndarray):
        return as_json(cell.tolist() if isinstance(cell, np.ndarray) else cell)
    return unescape_formula(cell) if isinstance(cell, str) else cell


def _tasks(texts: Table, rows: Ints) -> "pd.Series[str]":
    """The tasks' ids, with a number after one that stands for several tasks."""
    ids = pd.DataFrame(
        {name: texts.coded(name).take(rows).texts() for name in (*IDS, PERIOD_COLUMN)}
    )
    ids["again"] = ids.groupby([*IDS, PERIOD_COLUMN]).cumcount()
    which = ids.groupby(["task", PERIOD_COLUMN, "again"]).ngroup().groupby(ids["task"])
    numbered = ids["task"] + " #" + which.rank(method="dense").astype(int).astype(str)
    return numbered.where(which.transform("nunique") > 1, ids["task"])


def _label_columns(chosen: pd.DataFrame, criteria: list[Dataset]) -> dict[str, Any]:
    """The labels, under names that `run` copies, and who gave them if it was not people."""
    columns: dict[str, Any] = {
        f"human_{name}" if len(criteria) > 1 else "label": chosen[name].tolist()
        for name in chosen.columns
    }
    others = {data.labels.source for data in criteria} - {"people"}
    if others:
        columns["label_source"] = min(others)
    return columns


def _counts(chosen: pd.DataFrame) -> dict[str, int]:
    several = len(chosen.columns) > 1
    return {
        f"{name}: {label}" if several else str(label): int(n)
        for name in chosen.columns
        for label, n in chosen[name].value_counts().sort_index().items()
        if label
    }
