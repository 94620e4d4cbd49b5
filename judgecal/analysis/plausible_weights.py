"""Ask whether a column holds weights or points, if that is in doubt and changes the answer.

The analysis is repeated with the other reading of each such column.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from judgecal.data.dataset import Dataset
from judgecal.ingest.parts import possible_points_columns
from judgecal.ingest.weights import is_graders_weight, possible_weight_columns, spare_number_columns
from judgecal.io.sources import Source
from judgecal.io.table import Table
from judgecal.messages import AmbiguousError, InputError, Message, quoted
from judgecal.stats.arrays import Floats
from judgecal.stats.intervals import Estimate, critical_value

FALSE_REVERSAL_RATE = 0.001
"""How often, at most, a column that is unrelated to the grades may seem to reverse a gap."""


class Answer(NamedTuple):
    """What an analysis concludes, and the figures that would be quoted from it."""

    conclusion: object
    figures: Sequence[Estimate] = ()

    def allows(self, other: "Answer") -> bool:
        """Whether the other has the same conclusion, and figures that lie in these intervals."""
        return self.conclusion == other.conclusion and all(
            ours.limits[0] <= theirs.value <= ours.limits[1]
            for ours, theirs in zip(self.figures, other.figures, strict=True)
            if ours.low is not None and theirs.value is not None
        )


def require_known_weights(
    verdicts: object, data: Dataset, answer: Answer, answer_with: Callable[[Any], Answer]
) -> None:
    """Raise `AmbiguousError` if another reading of the weights would change the answer.

    Args:
        verdicts: The argument as the user gave it: a table, or several.
        answer_with: Gives the answer for another value of that argument.
    """
    for reading in _other_readings(verdicts, data):
        try:
            other_answer = answer_with(_with_column(verdicts, reading.role, reading.alternative))
            is_same = answer.allows(other_answer)
        except InputError:  # For example, a weight is missing.
            is_same = False
        if not is_same:
            problem = Message(
                "{table}: {column} may say how much each {unit} counts, which changes the answer.",
                table=data.items.table.name,
                column=quoted(reading.alternative or reading.current),
                unit="task" if reading.role == "weight" else "part",
            )
            names = reading.alternative, reading.current
            raise AmbiguousError(problem, [{"columns": {reading.role: [name]}} for name in names])


class _Reading(NamedTuple):
    """The column that has a role, and another that could. An empty name means no column."""

    role: str
    current: str
    alternative: str


def _other_readings(verdicts: object, data: Dataset) -> Iterator[_Reading]:
    """Each other plausible column of points or weights, unless the user has named one."""
    table = data.items.table
    if not _is_stated(verdicts, "points"):
        yield from (_Reading("points", "", name) for name in possible_points_columns(data.items))
    if _is_stated(verdicts, "weight"):
        return
    if data.items.task_weight is None:
        names = dict.fromkeys([*possible_weight_columns(table), *_reversing_columns(data)])
        yield from (_Reading("weight", "", name) for name in names if name != "weight")
    elif is_graders_weight(table):
        yield _Reading("weight", "weight", "")


def _reversing_columns(data: Dataset) -> Iterator[str]:
    """The columns of any name that, as weights, would clearly put another agent ahead."""
    items, table = data.items, data.items.table
    if items.pairwise or len(items.agent.names) < 2 or data.verdicts.outcome.no_mean_reason:
        return
    for column in spare_number_columns(table, items.task.codes[items.item_of_row]):
        weight = np.zeros(len(items.task.names))
        weight[items.task.codes] = table.coded(column).take(items.row).numbers()
        if weight.min() >= 0 and np.ptp(weight) and _reverses_a_gap(data, weight / weight.max()):
            yield from table.original_names_of([column])


def _reverses_a_gap(data: Dataset, weight: Floats) -> bool:
    """Whether some agent is behind another by the verdicts, and clearly ahead if weighted."""
    items, score = data.items, data.verdicts.score
    shape = len(items.agent.names), len(items.task.names)
    cell = items.agent.codes * shape[1] + items.task.codes
    size = ~np.isnan(score) * (items.parts.share if items.parts else 1.0)
    total, count = (
        np.bincount(cell, each.sum(axis=0), shape[0] * shape[1]).reshape(shape)
        for each in (np.nan_to_num(score) * size, size)
    )
    is_graded = count > 0
    # A row for each agent, and a column for each task.
    mean = total / np.where(is_graded, count, 1)
    z = critical_value(1 - FALSE_REVERSAL_RATE / math.comb(shape[0], 2))
    with np.errstate(invalid="ignore"):
        unweighted, weighted = (mean @ w / (is_graded @ w) for w in (np.ones(shape[1]), weight))
    for pair in np.argwhere((unweighted[:, None] <= unweighted) & (weighted[:, None] > weighted)):
        gaps = (mean[pair[0]] - mean[pair[1]]) * weight * is_graded[pair].all(axis=0)
        if gaps.sum() > z * np.linalg.norm(gaps):  # Its standard error under random signs.
            return True
    return False


def _is_stated(verdicts: object, role: str) -> bool:
    """Whether the user has said which column has the role. A `Table` has all its roles fixed."""
    if isinstance(verdicts, Mapping):
        verdicts = list(verdicts.values())
    if isinstance(verdicts, list | tuple):
        return any(_is_stated(each, role) for each in verdicts)
    return isinstance(verdicts, Table) or (
        isinstance(verdicts, Source) and role in verdicts.columns
    )


def _with_column(verdicts: object, role: str, column: str) -> object:
    if isinstance(verdicts, Mapping):
        return {name: _with_column(each, role, column) for name, each in verdicts.items()}
    if isinstance(verdicts, list | tuple):
        return [_with_column(each, role, column) for each in verdicts]
    source = verdicts if isinstance(verdicts, Source) else Source(cast(str, verdicts))
    return source.with_choice({"columns": {role: [column]}})
