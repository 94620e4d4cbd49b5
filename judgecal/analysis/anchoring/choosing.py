"""Which labelled outputs become anchors."""

from dataclasses import replace

import numpy as np
import pandas as pd

from judgecal.analysis.anchoring.texts import texts_on
from judgecal.data.dataset import Dataset
from judgecal.data.joining import build_datasets
from judgecal.data.options import ValueOptions
from judgecal.io.sheets import DRAW_COLUMN, PERIOD_COLUMN
from judgecal.io.table import Table
from judgecal.stats.arrays import Ints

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
