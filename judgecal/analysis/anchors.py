"""`anchors`: a fixed set of labelled outputs, which a judge grades again and again.

The outputs never change, so any change in the verdicts on them is a change in the judge. The steps:

1. Match each label to the text that it was given for. Ids may repeat from period to period, so
   this goes by ids, text hashes and dates together.
2. Take the majority label of each distinct output, leaving out any that are held out.
3. Draw at random, with equal numbers of each label.
4. Write the texts and labels as an outputs table for `run`.
"""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from judgecal.checks import check_range
from judgecal.data.dataset import Dataset
from judgecal.data.items import DEFAULT_AGENT, describe_row, is_pairwise
from judgecal.data.options import PartsOf, Rollup, ValueOptions, stated_options
from judgecal.data.outputs import TEXT_COLUMNS
from judgecal.data.texts import hash_comparison, text_hashes
from judgecal.ingest.datasets import build_datasets
from judgecal.ingest.inputs import with_task_column
from judgecal.ingest.mapping import ColumnMapping
from judgecal.ingest.periods import read_table_with_periods
from judgecal.ingest.project import ProjectSource
from judgecal.ingest.roles import reply_field_columns
from judgecal.ingest.tables import TableSource
from judgecal.io.input_index import with_input_index
from judgecal.io.output_file import OutputFile
from judgecal.io.sheet_labels import ANSWER_COLUMNS, as_label_table
from judgecal.io.sheets import DRAW_COLUMN, PERIOD_COLUMN, decode_keys, is_sheet
from judgecal.io.sources import Source
from judgecal.io.table import Table
from judgecal.io.texts import as_json, content_text
from judgecal.io.verdict_columns import COMPUTED_COLUMNS
from judgecal.io.write import check_table_suffix, unescape_formula
from judgecal.messages import InputError, Message, Notice, count
from judgecal.results.base import ResultFrame
from judgecal.results.provenance import recorded
from judgecal.results.summaries import AnchorSummary
from judgecal.stats.arrays import Ints

ID_COLUMNS = ("task", "agent", "run")
LEADING_COLUMNS = (*ID_COLUMNS, "prompt", "context", "reference", "output")
GRADING_COLUMNS = {
    *(COMPUTED_COLUMNS - {"model"}),
    *ANSWER_COLUMNS,
    *("split", "label_scale", "label_categories", "period", PERIOD_COLUMN),
}
"""These say how or when an output was graded, and are not copied to the anchor set."""
ITEM_COLUMNS = ["agent", "run", "judge", "repeat", "cluster", "text_hash", "output", DRAW_COLUMN]
"""These are dropped from a label once the row of its text identifies its item."""


@recorded("verdicts", "labels", "outputs")
def anchors(
    verdicts: TableSource,
    labels: TableSource | None = None,
    *,
    outputs: TableSource | None = None,
    size: int = 100,
    output: str | PathLike[str] | None = None,
    over: str | None = None,
    seed: int = 0,
    rng: int | np.random.Generator | None = None,
    force: bool = False,
    criterion: str | None = None,
    higher_is: str | Mapping[str, str] | None = None,
    scale: str | Sequence[float] | None = None,
    label_scale: str | Sequence[float] | None = None,
    pass_at: float | Literal["auto"] | None = None,
    label_pass_at: float | None = None,
    categories: str | Sequence[str] | None = None,
    value: Mapping[str, str | float] | None = None,
    rollup: Rollup | None = None,
    parts_of: PartsOf | None = None,
    project: ProjectSource | None = None,
) -> ResultFrame[AnchorSummary]:
    """Fix a set of labelled outputs. If a judge's verdicts on them move, the judge has changed.

    Args:
        verdicts: The verdicts, or a filled sheet that has the texts.
        labels: The people's labels, unless the first table holds them.
        outputs: The texts, unless the verdicts or the labels hold them.
        size: The most outputs to take. The labels' values get equal shares, until one runs out.
        output: Where to write the table too.
        over: The column of dates or releases, if ids repeat and its name is not a usual one.
        force: Replace `output` if it exists.

    Returns:
        An outputs table for `run`, with the label that most people gave. It has no held-out
        output. Its `summary` says what was drawn.

    Example:
        >>> labelled = pd.DataFrame({"task": range(9), "output": list("abcdefghi")})
        >>> labelled = labelled.assign(verdict="pass", label=["pass", "pass", "fail"] * 3)
        >>> judgecal.anchors(labelled, size=4).summary.by_label
        {'fail': 2, 'pass': 2}
    """
    options: ValueOptions = stated_options(locals())
    check_range(size, "`size`", 1)
    file = None
    if output is not None:
        check_table_suffix(Path(output))
        # With no seal, even an earlier set needs `force`: verdicts on two sets cannot be compared.
        file = OutputFile(Path(output), None, inputs=[verdicts, labels, outputs], force=force)

    labelled, texts = _read_labels_and_texts(verdicts, labels, outputs, over)
    text_row = _match_texts(labelled, texts)
    unmatched_notices = _check_matches(labelled, texts, text_row)
    criteria = _read_votes(labelled, text_row, options)
    candidates, n_held_out = _majority_labels(criteria, texts)
    if candidates.empty:
        raise InputError(
            "Every output in {labels} is held out, skipped, or has people evenly split. Label more "
            "outputs first.",
            labels=labelled.name,
        )

    chosen = _balanced_sample(candidates, size, np.random.default_rng(seed if rng is None else rng))
    table = _output_columns(texts, chosen.index.to_numpy())
    table = table.assign(**_label_columns(chosen, criteria))
    if file:
        file.write_frame(table)

    label_notices = [
        notice for data in criteria for notice in data.notices if notice.code != "skipped_labels"
    ]
    summary = AnchorSummary(
        output=str(file.path) if file else None,
        n_anchors=len(chosen),
        n_candidates=len(candidates),
        n_held_out=n_held_out,
        by_label=_label_counts(chosen),
        warnings=tuple(dict.fromkeys([*texts.notices, *label_notices, *unmatched_notices])),
    )
    rows = chosen.index.to_numpy()
    table = with_input_index(table, texts, texts.frame.index[rows]).take(rows.argsort())
    return ResultFrame.of(table, summary)


# Matching labels to texts


def _read_labels_and_texts(
    verdicts: TableSource, labels: TableSource | None, outputs: TableSource | None, over: str | None
) -> tuple[Table, Table]:
    """The labels, and the texts from the first of the outputs, verdicts and labels to have any."""
    judged = read_table_with_periods(verdicts, over, "verdicts")
    given = judged if labels is None else read_table_with_periods(labels, over, "labels")
    labelled = as_label_table(given)
    if is_pairwise(labelled):
        raise InputError(
            "{labels} holds pairs. Give labels on single outputs.", labels=labelled.name
        )
    if with_parts := [table for table in (judged, labelled) if "part" in table]:
        raise InputError(
            "{table} grades the parts of outputs, and an anchor has one label for a whole output. "
            "Give a table of outputs with one label each.",
            table=with_parts[0].name,
        )
    labelled.require("task", "label")

    if outputs is not None:
        texts = with_task_column(read_table_with_periods(outputs, over, "outputs"))
        texts.require("task", "output")
    else:
        texts = _as_outputs_table(judged)
        if "output" not in texts:
            texts = _as_outputs_table(given)
        if "output" not in texts:
            raise InputError(
                "{verdicts} has no 'output' column. Give the texts with `outputs`.",
                verdicts=judged.name,
            )
    if labels is not None or outputs is not None:
        labelled.require_ids()
        texts.require_ids()
    return labelled, texts


def _as_outputs_table(table: Table) -> Table:
    """Verdicts, labels or a sheet as an outputs table. A sheet's ids come from its keys."""
    if not is_sheet(table):
        return ColumnMapping.by_name(table, Source(table.name), "outputs").apply()
    members = [
        (row, key.task, agents[0], run, key.period, key.text_hash)
        for row, key in enumerate(decode_keys(table))
        for run, *agents in key.members
    ]
    ids = pd.DataFrame(members, columns=["row", *ID_COLUMNS, PERIOD_COLUMN, "text_hash"])
    rows = ids.pop("row").to_numpy()
    is_unused = ids.isin(["", DEFAULT_AGENT]).all()
    texts = {name: table.texts(name, rows) for name in TEXT_COLUMNS if name in table}
    frame = ids.loc[:, ~is_unused].assign(**texts).set_axis(table.frame.index[rows])
    return table.replace(frame=frame, original_names={})


def _match_texts(labels: Table, texts: Table) -> Ints:
    """For each row of the labels, the row of its text, or −1 if that is missing or has changed."""
    matches = _matches_by_id(labels, texts)
    matches = _with_same_text(matches, labels, texts)
    matches = _preferring_same_period(matches, labels, texts)
    _check_one_text_each(matches, labels, texts)
    first = matches.groupby("label")["text"].min()
    return first.reindex(range(len(labels)), fill_value=-1).to_numpy(np.intp)


def _matches_by_id(labels: Table, texts: Table) -> pd.DataFrame:
    """Every pair of a `label` row and a `text` row that have the same ids."""
    on = [name for name in ID_COLUMNS if name in labels and name in texts]
    text_ids = pd.DataFrame({name: texts.coded(name).codes for name in on})
    label_ids = pd.DataFrame(
        {name: labels.coded(name).codes_in(texts.coded(name).names) for name in on}
    )
    given = label_ids[~labels.coded("label").blank].reset_index(names="label")
    return given.merge(text_ids.reset_index(names="text"), on=on)[["label", "text"]]


def _with_same_text(matches: pd.DataFrame, labels: Table, texts: Table) -> pd.DataFrame:
    """Drop the matches in which the label is known to be for another text."""
    label_hashes, hashes = text_hashes(labels), text_hashes(texts)
    if label_hashes is None or hashes is None:
        return matches
    is_same_text = hash_comparison(labels)
    both = zip(
        hashes(matches["text"].to_numpy()), label_hashes(matches["label"].to_numpy()), strict=True
    )
    keep = [not (text and labelled) or is_same_text(text, labelled) for text, labelled in both]
    return matches[np.array(keep, bool)]


def _preferring_same_period(matches: pd.DataFrame, labels: Table, texts: Table) -> pd.DataFrame:
    """Keep a label's matches in its own period, or all of them if it has none there.

    A date beside a label may be when it was labelled, so another period does not rule a text out.
    """
    if PERIOD_COLUMN not in labels or PERIOD_COLUMN not in texts:
        return matches
    text_period = texts.coded(PERIOD_COLUMN)
    label_period = labels.coded(PERIOD_COLUMN).codes_in(text_period.names)
    is_same = pd.Series(
        label_period[matches["label"]] == text_period.codes[matches["text"]], matches.index
    )
    return matches[is_same | ~is_same.groupby(matches["label"]).transform("any")]


def _check_one_text_each(matches: pd.DataFrame, labels: Table, texts: Table) -> None:
    contents = _output_contents(texts, matches["text"].to_numpy())
    label_rows = matches.assign(text=contents).drop_duplicates()["label"]
    ambiguous = label_rows[label_rows.duplicated()].tolist()
    if ambiguous:
        raise InputError(
            "{location}: {item} has several texts in {texts}. Give both tables the agent, the run, "
            "or a column of dates or releases, and name that with `over`.",
            location=labels.location(ambiguous[0]),
            item=describe_row(labels, ambiguous[0]),
            texts=texts.name,
        )


def _output_contents(texts: Table, rows: Ints) -> list[str]:
    """For each row, a string that is equal only for rows with the same agent and texts."""
    columns = [name for name in ("agent", *TEXT_COLUMNS) if name in texts]
    cells = texts.frame[columns].iloc[rows].itertuples(index=False)
    return [repr(list(map(content_text, row))) for row in cells]


def _check_matches(labels: Table, texts: Table, text_row: Ints) -> list[Notice]:
    """Raise if no label has a text, and return a warning if some have none."""
    is_given = ~labels.coded("label").blank
    unmatched = np.flatnonzero(is_given & (text_row < 0))
    if not is_given.any():
        raise InputError(
            "{labels} has no label yet. Fill in its label column first.", labels=labels.name
        )
    if len(unmatched) == is_given.sum():
        raise InputError(
            "No label in {labels} matches a text in {texts}. Give the outputs that people "
            "labelled, with their ids spelled alike.",
            labels=labels.name,
            texts=texts.name,
        )
    if not len(unmatched):
        return []
    message = Message(
        "Left out, as {texts} lacks the text that was labelled: {labels} (first at {location}).",
        texts=texts.name,
        labels=count(len(unmatched), "label"),
        location=labels.location(int(unmatched[0])),
    )
    return [Notice("missing_outputs", message)]


# Choosing the anchors


def _read_votes(labels: Table, text_row: Ints, options: ValueOptions) -> list[Dataset]:
    """Parse the labels that have a text. In the data sets, a task's id is the row of its text."""
    table = labels.take(text_row >= 0)
    # One person may have labelled the same text in two periods. Each time counts as a vote.
    voters = zip(table.coded("annotator").texts(), table.coded(PERIOD_COLUMN).texts(), strict=True)
    frame = table.frame.drop(columns=ITEM_COLUMNS, errors="ignore").assign(
        task=text_row[text_row >= 0],
        annotator=[f"{name} {period}".strip() for name, period in voters],
        verdict="",
    )
    votes = table.replace(frame=frame, has_positional_ids=False)
    return build_datasets(votes, votes, options, None)


def _majority_labels(criteria: list[Dataset], texts: Table) -> tuple[pd.DataFrame, int]:
    """The majority labels of each distinct output, and the number of outputs that are held out.

    The table is indexed by the row of the output's text, and has a column for each criterion.
    Where the votes are tied there is no label.
    """
    votes = pd.concat(map(_vote_table, criteria), ignore_index=True)
    votes["contents"] = _output_contents(texts, votes["row"].to_numpy())
    votes["row"] = votes.groupby("contents")["row"].transform("min")
    is_held_out = votes.groupby("row")["held_out"].transform("any")

    question = ["row", "criterion"]
    counts = votes[~is_held_out].groupby([*question, "label"]).size().reset_index(name="n")
    most_voted = counts[counts["n"] == counts.groupby(question)["n"].transform("max")]
    untied = most_voted.drop_duplicates(question, keep=False)
    labels = untied.pivot(index="row", columns="criterion", values="label").fillna("")
    return labels, votes["row"][is_held_out].nunique()


def _vote_table(data: Dataset) -> pd.DataFrame:
    """A row for each vote. Labels of one value all get the spelling of the first."""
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


def _balanced_sample(labels: pd.DataFrame, size: int, rng: np.random.Generator) -> pd.DataFrame:
    """Random rows, taking each combination of labels in turn until it runs out."""
    shuffled = labels.sample(frac=1, random_state=rng)
    turn = shuffled.groupby(list(labels.columns)).cumcount()
    return shuffled.iloc[np.argsort(turn, kind="stable")[:size]].sort_index()


# The anchor set's table


def _output_columns(texts: Table, rows: Ints) -> pd.DataFrame:
    """The ids, the texts and the user's own columns of these rows, with no verdict or label."""
    excluded = {*GRADING_COLUMNS, *LEADING_COLUMNS, *reply_field_columns(texts.columns)}
    source_of = {name: name for name in LEADING_COLUMNS if name in texts}
    # A user's own prompt refers to a text by its name in their file, so keep that name too.
    for name in TEXT_COLUMNS:
        original = texts.original_names.get(name, name)
        if name in texts and original.lower() != name:
            source_of[original] = name
    for name, original in texts.original_names.items():
        if name in texts and name not in excluded:
            source_of[original] = name

    cells = texts.frame.iloc[rows].astype(object).reset_index(drop=True).map(_writable_cell)
    table = pd.DataFrame({column: cells[name] for column, name in source_of.items()})
    return table.assign(task=_unique_task_ids(texts, rows))


def _writable_cell(cell: object) -> object:
    """A cell that any format can hold. The writer escapes formulas again."""
    if isinstance(cell, np.ndarray):
        cell = cell.tolist()
    if isinstance(cell, list | dict):
        return as_json(cell)
    return unescape_formula(cell) if isinstance(cell, str) else cell


def _unique_task_ids(texts: Table, rows: Ints) -> "pd.Series[str]":
    """The tasks' ids. An id that is used for several tasks becomes 'id #1', 'id #2' and so on."""
    columns = [*ID_COLUMNS, PERIOD_COLUMN]
    ids = pd.DataFrame({name: texts.coded(name).take(rows).texts() for name in columns})
    ids["occurrence"] = ids.groupby(columns).cumcount()
    distinct_task = ids.groupby(["task", PERIOD_COLUMN, "occurrence"]).ngroup()
    same_id = distinct_task.groupby(ids["task"])
    numbered = ids["task"] + " #" + same_id.rank(method="dense").astype(int).astype(str)
    return numbered.where(same_id.transform("nunique") > 1, ids["task"])


def _label_columns(chosen: pd.DataFrame, criteria: list[Dataset]) -> dict[str, Any]:
    """The labels, under names that `run` copies, and their source if that is not people."""
    columns: dict[str, Any] = {
        f"human_{name}" if len(criteria) > 1 else "label": chosen[name].tolist()
        for name in chosen.columns
    }
    if other_sources := {data.labels.source for data in criteria} - {"people"}:
        columns["label_source"] = min(other_sources)
    return columns


def _label_counts(chosen: pd.DataFrame) -> dict[str, int]:
    has_several_criteria = len(chosen.columns) > 1
    return {
        f"{criterion}: {label}" if has_several_criteria else str(label): int(n)
        for criterion in chosen.columns
        for label, n in chosen[criterion].value_counts().sort_index().items()
        if label
    }
