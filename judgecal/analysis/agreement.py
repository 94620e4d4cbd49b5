"""Counts of who agrees with whom: people with each other, and a judge with people."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from judgecal.analysis.audit_result import Confusion, Disagreement
from judgecal.stats.arrays import Floats, Ints, divide, sum_by
from judgecal.stats.estimate import Estimate
from judgecal.stats.sample import Rows
from judgecal.tables.grades import Grades

MAX_LISTED = 200


def agreement_among_people(grades: Grades) -> Floats:
    """For each item, the share of its pairs of votes that agree. NaN with under two votes."""
    labels, n = grades.labels, len(grades.items)
    votes = np.bincount(labels.item, minlength=n)
    agreeing = np.zeros(n)
    for value in np.unique(labels.value):
        same = sum_by(labels.item, labels.value == value, n)
        agreeing += same * (same - 1)
    return divide(agreeing, votes * (votes - 1))


def people_agreement(grades: Grades, shares: Floats, items: Ints, confidence: float) -> Estimate:
    """How often two people who labelled the same output agree."""
    items = items[~np.isnan(shares[items])]
    if not len(items):
        return Estimate.undefined("no output was labelled by two people")
    rows = Rows(grades.items.unit[items], np.ones(len(items)))
    return rows.mean(shares[items]).rate(confidence)


def confusion(grades: Grades, judge: int, items: Ints) -> Confusion:
    """The votes on an agent's scored outputs, by the judge's verdict."""
    labels = grades.labels
    votes = slice(*np.searchsorted(labels.item, [items[0], items[-1] + 1]))
    score, label = grades.verdicts.score[judge, labels.item[votes]], labels.value[votes]
    cells = (score * label, score * (1 - label), (1 - score) * label, (1 - score) * (1 - label))
    return Confusion(*(float(np.nansum(cell)) for cell in cells))


def disagreeing(grades: Grades, judge: int, items: Ints) -> Ints:
    """The items on which the judge and most of the people differ."""
    distance = np.abs(grades.verdicts.score[judge, items] - grades.labels.mean[items])
    return items[np.flatnonzero(distance > 0.5)]


def list_disagreements(grades: Grades, judge: int, items: Ints) -> tuple[Disagreement, ...]:
    """An evenly spread selection of the disagreeing items."""
    if len(items) > MAX_LISTED:
        items = items[np.linspace(0, len(items) - 1, MAX_LISTED).astype(np.intp)]
    return tuple(map(Disagreement, *_columns(grades, judge, items).values()))


def disagreements_frame(grades: Grades, judges: Sequence[int], items: Ints) -> pd.DataFrame:
    """Every disagreement of these judges."""
    frames = [
        pd.DataFrame(
            {"judge": grades.judges[j], **_columns(grades, j, disagreeing(grades, j, items))}
        )
        for j in judges
    ]
    return pd.concat(frames, ignore_index=True)


def _columns(grades: Grades, judge: int, chosen: Ints) -> dict[str, list[object]]:
    items = grades.items
    return {
        "task": [items.task[item] for item in chosen],
        "agent": [items.agent[item] for item in chosen],
        "run": [items.run[item] for item in chosen],
        "verdict": grades.verdicts.score[judge, chosen].tolist(),
        "label": grades.labels.mean[chosen].tolist(),
        "explanation": list(items.table.texts("explanation", grades.verdicts.row[judge, chosen])),
    }
