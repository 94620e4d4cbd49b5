"""The `weight` column: how much each task counts in a mean, such as its share of real traffic.

The column may be in the outputs or the labels instead of the verdicts, if those have every task. It
weights rates, gaps, ranks, a judge's metrics and status, bounds and alarms. Counts, costs,
agreement among people, `critical_tasks` and the draw of a sample are unweighted.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from judgecal.data.covariates import numeric_column
from judgecal.data.items import Items, combined_key, unique_rows
from judgecal.ingest.roles import list_columns, set_aside_name
from judgecal.io.column_names import is_id_name, name_words
from judgecal.io.sources import ROLES
from judgecal.io.table import Table
from judgecal.io.verdict_columns import COMPUTED_COLUMNS
from judgecal.io.words import parse_number
from judgecal.messages import InputError, Message, Notice, Option, count, quoted
from judgecal.stats.arrays import Floats, Ints, kish_size, unique_positions

ZERO_WEIGHT = 1e-30
"""What a weight of 0 is read as, where the largest is 1. It moves no mean, and yet the task stays
in the data, for counts, critical tasks and its labels."""
GRADER_COLUMNS = ("judge", "criterion", "annotator")
WEIGHT_WORDS = {
    *("weight", "weights", "weighting", "wt", "importance"),
    *("traffic", "frequency", "freq", "prevalence", "popularity", "volume", "occurrences"),
}
WEIGHT_NAMES = {"share", "count", "proportion"}
"""These suggest a weight only as a whole name, unlike in `token_count`."""
NO_WEIGHTS = Option("columns", {"weight": ""}, of_source=True)


@dataclass(frozen=True, eq=False)
class TaskWeights:
    """The weights in a table of verdicts or, if that has none, of outputs or of labels.

    Attributes:
        weight: Each task's, in the order of the table's task names. `None` if none is stated.
    """

    table: Table
    weight: Floats | None = None
    notices: tuple[Notice, ...] = ()

    @classmethod
    def read(cls, verdicts: Table, labels: Table, outputs: Table | None) -> "TaskWeights":
        """Read and check the weights. A `weight` that is not the tasks' gets a warning."""
        has_column = "weight" in verdicts or set_aside_name("weight") in verdicts
        table = verdicts if has_column or outputs is None else outputs
        if "weight" not in table and not has_column and _has_task_weights(labels):
            table = labels
        if "weight" not in table:
            for other in (labels, outputs):
                if other is not None and other is not verdicts:
                    _check_no_weights_by_other_name(other, verdicts)
            return cls(table, None, _unused_weight_notices(labels, "it is not among the verdicts"))
        task = table.ids("task").codes
        weight, notices = row_weights(table, task)
        if weight is None:
            return cls(table, None, notices)
        return cls(table, weight[unique_positions(task)[0]] / weight.max())

    def added_to(self, items: Items) -> Items:
        """The items, with their tasks' weights if those differ."""
        if self.weight is None:
            return items
        task = items.task.codes_in(self.table.coded("task").names)
        if task.min() < 0:
            raise InputError(
                "{place}: {table} gives this task no weight. Add the task there, or give the "
                "verdicts a 'weight'. If the column holds no weights of tasks, add {option}.",
                option=NO_WEIGHTS,
                place=items.table.location(int(items.row[task.argmin()])),
                table=self.table.name,
            )
        weight = np.empty(len(items.task.names))
        weight[items.task.codes] = self.weight[task]
        return replace(items, task_weight=weight) if np.ptp(weight) else items


def _check_no_weights_by_other_name(other: Table, verdicts: Table) -> None:
    """Stop at a column such as `frequency` that only the labels or the outputs have.

    Among the verdicts, `analysis.plausible_weights` asks about one if it changes the answer.
    """
    if "weight" in (*verdicts.absent_roles, *other.absent_roles):
        return
    for column in columns_only_in(other, verdicts):
        if _may_hold_weights(other, column) and len(other.coded(column).names) > 1:
            raise InputError(
                "{table}: {column} may say how much each task counts. If so, rename it 'weight'. "
                "If not, add {option}.",
                table=other.name,
                column=list_columns(other, [column]),
                option=NO_WEIGHTS,
            )


def columns_only_in(other: Table, verdicts: Table) -> list[str]:
    """Another table's own columns that have no role, hold no grades, and are not the verdicts'."""
    taken = {*verdicts.original_names.values(), *(column.name for column in other.grade_columns)}
    return [
        key
        for key, name in other.original_names.items()
        if key in other and key not in ROLES and name not in taken
    ]


def row_weights(table: Table, task: Ints) -> tuple[Floats | None, tuple[Notice, ...]]:
    """Each row's weight, given its task; or `None` and a warning, if the column is a grader's."""
    if is_graders_weight(table) and not table.coded("weight").is_constant_within(task):
        return None, _unused_weight_notices(table, "it goes with the judge or the criterion")
    weight = _checked_weights(table, task)
    if not weight.any():
        raise InputError("{table}: every weight is 0. Give some task more.", table=table.name)
    return np.maximum(weight, ZERO_WEIGHT * weight.max()), ()


def _checked_weights(table: Table, task: Ints) -> Floats:
    """Each must be 0 or more, and the same on all rows of a task."""
    or_ignore = Message("If the column holds no weights of tasks, add {option}.", option=NO_WEIGHTS)
    try:
        weight = _numbers(table, "weight")
    except InputError as error:
        raise InputError("{error} {or_ignore}", error=error.message, or_ignore=or_ignore) from None
    is_invalid = ~np.isfinite(weight) | (weight < 0)
    if is_invalid.any():
        row = int(is_invalid.argmax())
        cell = table.coded("weight")[row]
        raise InputError(
            "{place}: the weight is {value}. Give every task a number, 0 or more. {or_ignore}",
            place=table.location(row),
            value=quoted(cell) if cell else "empty",
            or_ignore=or_ignore,
        )
    fix = Message("Give all its rows the same. {or_ignore}", or_ignore=or_ignore)
    unique_rows(table, task, weight, "weight", "task", fix)
    return weight


def _numbers(table: Table, column: str) -> Floats:
    """A column of numbers or of percentages. Only their ratios matter."""
    coded = table.coded(column)
    if all(text.endswith("%") for text in coded.names if text):
        table = table.with_columns({column: [text.rstrip("% ") for text in coded.texts()]})
    return numeric_column(table, column)


def is_graders_weight(table: Table) -> bool:
    """Whether a column that is only named `weight` has one value for each judge and criterion."""
    if "weight" not in table or table.original_names_of(["weight"])[0].strip().lower() != "weight":
        return False
    grader = combined_key(*map(table.coded, GRADER_COLUMNS))
    return bool(grader.any()) and table.coded("weight").is_constant_within(grader)


def possible_weight_columns(table: Table) -> list[str]:
    """The columns that are named like weights and hold a number for each task, as in the file."""
    return table.original_names_of(key for key in table.columns if _may_hold_weights(table, key))


def _may_hold_weights(table: Table, column: str) -> bool:
    [name] = table.original_names_of([column])
    words = name_words(name)
    is_named = name.lower() in WEIGHT_NAMES or not WEIGHT_WORDS.isdisjoint(words)
    return is_named and "penalty" not in words and _has_number_for_each_task(table, column)


def spare_number_columns(table: Table, group: Ints) -> list[str]:
    """The columns with no role that hold one number for each group of rows."""
    spare = [
        column
        for column in table.columns
        if not (column in ROLES or column in COMPUTED_COLUMNS)
        and math.isfinite(parse_number(table.texts(column, np.zeros(1, np.intp))[0]))
        and not is_id_name(column)
    ]
    if not spare:
        return []
    # A few rows rule out most columns, so that those need not be coded.
    probes = [np.flatnonzero(group == group[row])[:100] for row in (0, len(group) // 2, -1)]
    return [
        column
        for column in spare
        if all(len(set(table.texts(column, rows))) == 1 for rows in probes)
        and table.coded(column).is_constant_within(group)
        and all(math.isfinite(parse_number(text)) for text in table.coded(column).names)
    ]


def _has_task_weights(labels: Table) -> bool:
    """Whether the labels have a `weight` that goes with the task, and not with the person."""
    if len(labels.coded("weight").names) < 2 or is_graders_weight(labels):
        return False
    return _has_number_for_each_task(labels, "weight")


def _has_number_for_each_task(table: Table, column: str) -> bool:
    try:
        numbers = _numbers(table, column)
        unique_rows(table, table.coded("task").codes, numbers, column, "task")
    except InputError:
        return False
    return bool((numbers > 0).any())


def _unused_weight_notices(table: Table, reason: str) -> tuple[Notice, ...]:
    if len(table.coded("weight").names) < 2:
        return ()
    message = Message(
        "Figures are unweighted. The 'weight' in {table} is not used, as {reason}.",
        table=table.name,
        reason=reason,
    )
    return (Notice("unused_weight", message),)


def weight_notices(items: Items) -> list[Notice]:
    """If tasks are weighted, a note on how, and on which figures are not."""
    if items.task_weight is None:
        return []
    n_zero = int((items.task_weight < 2 * ZERO_WEIGHT).sum())
    message = Message(
        "Rates, means and gaps are weighted by {column}, so {tasks} are worth about {n:,.0f} of "
        "equal weight.{zeros} Counts, plain figures and comparisons among people are unweighted.",
        column=quoted(items.table.original_names_of(["weight"])[0]),
        tasks=count(len(items.task_weight), "task"),
        n=kish_size(items.task_weight),
        zeros=f" A weight of 0 leaves out {count(n_zero, 'task')}." if n_zero else "",
    )
    return [Notice("weighted", message)]
