"""Two agents compared on a numeric column, such as cost."""

import numpy as np

from judgecal.analysis.comparing.paired import PairedGap
from judgecal.data.covariates import numeric_column
from judgecal.messages import InputError, quoted
from judgecal.results.comparison import ColumnComparison
from judgecal.stats.arrays import mean_by
from judgecal.stats.estimate import Estimate
from judgecal.stats.paired import NO_SPREAD, PairedDifferences


def compare_column(paired: PairedGap, column: str) -> ColumnComparison:
    """The paired difference in a numeric column of the verdicts."""
    items, column = paired.study.data.items, column.strip().lower()
    if items.pairwise:
        raise InputError(f"{quoted(column)} cannot be compared: a pair's row is about both agents.")
    items.table.require(column)
    cells = numeric_column(items.table, column)
    means, tasks = paired.column_differences(mean_by(items.item_of_row, cells, len(items)))
    if tasks is None:
        return ColumnComparison(column, 0, None, None, Estimate.undefined("no task has it for both agents"))
    both = ~np.isnan(means[0] + means[1])
    first, second = (float(side[both].mean()) for side in means)
    level, values = paired.study.confidence, np.concatenate([side[both] for side in means])
    change = tasks.t_interval(level)
    if change.reason == NO_SPREAD or np.isin(cells[~np.isnan(cells)], (0, 1)).all():
        # Tasks that differ may be too rare to have been seen. They could differ by a whole value.
        whole = float(max(np.abs(values).max(), np.ptp(values))) if values.any() else 1.0
        whole = whole if change.reason == NO_SPREAD else 1.0
        change = (
            PairedDifferences(tasks.differences / whole, tasks.unit).rate_difference_interval(level).scaled(whole)
        )
    return ColumnComparison(column, len(tasks.unit), first, second, change)
