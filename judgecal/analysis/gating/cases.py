"""Which expected cases have an outcome, and how often the candidate fails."""

from dataclasses import dataclass

import numpy as np

from judgecal.analysis.estimating.arms import Arm
from judgecal.analysis.gating.record import FailureBound
from judgecal.messages import InputError
from judgecal.stats.arrays import Bools, Floats, Ints, distinct, sum_by
from judgecal.stats.estimate import jointly
from judgecal.stats.exact import lower_bound, upper_bound
from judgecal.tables.grades import Grades
from judgecal.tables.table import Table


def outcome(arm: Arm) -> Floats:
    """Each item's label if it has one, and else its verdict. NaN is unresolved, as is a skip."""
    verdict = np.where(np.isin(arm.items, arm.grades.labels.skipped), np.nan, arm.score)
    return np.where(np.isnan(arm.label), verdict, arm.label)


def misses_failures(arm: Arm) -> bool:
    """Whether the arm's judge has passed an output, of any agent, that people failed."""
    return bool(((arm.all_scores == 1) & (arm.grades.labels.mean < 1)).any())


@dataclass(frozen=True, eq=False)
class Inventory:
    """The expected cases: tasks, or tasks and runs."""

    table: Table

    def listed(self, grades: Grades) -> Bools:
        """Which items are expected cases."""
        return grades.items.task.codes_in(self.table.ids("task").names) >= 0

    def unresolved(self, arm: Arm) -> Ints:
        """The rows of the inventory that an arm lacks, or has with no outcome."""
        items, table = arm.grades.items, self.table
        task, keys = table.ids("task").codes_in(items.task.names), arm.task
        expected = task
        if "run" in table:
            run, n = table.ids("run").codes_in(items.run.names), len(items.run.names)
            keys = keys * n + items.run.codes[arm.items]
            expected = np.where((task < 0) | (run < 0), -1, task * n + run)
        open_keys = keys[np.isnan(outcome(arm))]
        return np.flatnonzero(~np.isin(expected, keys) | np.isin(expected, open_keys))

    def absent_tasks(self, arm: Arm) -> int:
        """How many expected tasks the arm has nothing for."""
        ran = {arm.grades.items.task.names[task] for task in np.flatnonzero(arm.has_task)}
        return len(set(self.table.ids("task").names) - ran)


def failure_bound(arm: Arm, absent: int, fallible: bool, confidence: float) -> FailureBound:
    """Exact limits on the share of units with a failure. `absent` units are missing altogether.

    `fallible` says that the judge is known to miss failures.
    """
    if arm.grades.kind != "pass_fail":
        raise InputError("failure_bound needs pass/fail verdicts. For scores, set pass_at.")
    unit = distinct(arm.grades.items.unit[arm.items])[1]

    def units(these: Bools) -> Bools:
        return sum_by(unit, these) > 0

    result, n = outcome(arm), int(unit.max()) + 1 + absent
    failed = units(result < 1)
    unresolved = int((units(np.isnan(result)) & ~failed).sum()) + absent
    missed = units((arm.score == 1) & (arm.label < 1))
    upper = upper_bound(int(failed.sum()) + unresolved, n, confidence)
    checked = (arm.score == 1) & ~np.isnan(arm.label)
    measurable = checked.any() and (failed.any() or arm.draw.how != "by-label")
    if fallible and not measurable:
        upper = 1.0  # Nothing limits how many of this agent's failures it misses.
    elif fallible:
        # The judge's own count and its misses each get half of the error rate.
        level, flagged = jointly(confidence, 2), units(~(arm.score >= 1))
        seen = upper_bound(int(flagged.sum()) + absent, n, level)
        if arm.draw.how in ("by-label", "unclear"):
            bad = units(arm.label < 1)
            caught = lower_bound(int((bad & ~missed).sum()), int(bad.sum()), level)
            upper = max(upper, seen / caught if caught else 1.0)
        if arm.draw.how != "by-label":
            # Where only some of a unit's outputs have a label, the others may hide a miss too.
            depth = checked.sum() / ((arm.score == 1) & units(checked)[unit]).sum()
            misses = upper_bound(int(missed.sum()), int(units(checked).sum()), level) / depth
            upper = max(upper, seen + misses)
    lower = lower_bound(int(failed.sum()), n, confidence)
    return FailureBound(
        n, int(failed.sum()), unresolved, int(missed.sum()), lower, min(float(upper), 1.0)
    )
