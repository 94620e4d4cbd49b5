"""An anchor set: its table, its file and its summary."""

from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from judgecal.analysis.anchoring.choosing import balanced, candidates, read_votes
from judgecal.analysis.anchoring.texts import IDS, read_both, rows_of_texts
from judgecal.checks import at_least
from judgecal.data.dataset import Dataset
from judgecal.data.options import ValueOptions
from judgecal.data.outputs import TEXT_COLUMNS
from judgecal.io import losses
from judgecal.io.additions import COMPUTED_COLUMNS
from judgecal.io.claims import claim
from judgecal.io.read import TableSource
from judgecal.io.roles import reply_field_columns
from judgecal.io.sheets import PERIOD_COLUMN
from judgecal.io.table import Table
from judgecal.io.transcripts import as_json
from judgecal.io.write import check_table_suffix, unescape_formula, write_frame
from judgecal.messages import InputError, Notice, count
from judgecal.results.base import ResultFrame
from judgecal.results.provenance import recorded
from judgecal.results.summaries import AnchorSummary
from judgecal.stats.arrays import Ints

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
    own = [name for name in texts.original_names if name in texts and name not in (*left_out, PERIOD_COLUMN)]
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
    ids = pd.DataFrame({name: texts.coded(name).take(rows).texts() for name in (*IDS, PERIOD_COLUMN)})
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
