"""The outputs that a gate expects, and those of them that are missing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from judgecal.analysis.estimating.domains import Domain
from judgecal.data.dataset import Dataset
from judgecal.io.table import Table
from judgecal.messages import count, listing
from judgecal.results.gate import OutputId, Ruling
from judgecal.stats.arrays import Bools


@dataclass(frozen=True, eq=False)
class ExpectedCases:
    """The inventory's cases or, without one, every task in the file.

    Unless the inventory lists runs, each task must have as many as the fullest has.
    """

    data: Dataset
    inventory: Table | None

    @property
    def listed(self) -> Bools:
        """Which items are on expected tasks."""
        return self.data.items.task.codes_in(self._tasks) >= 0

    @property
    def _tasks(self) -> list[str]:
        return (self.inventory.ids("task") if self.inventory else self.data.items.task).names

    def missing(self, domains: Sequence[Domain], resolved: Bools) -> list[list[OutputId]]:
        """For each domain, its cases that are absent or, under an inventory, not `resolved`."""
        peers = domains if len(domains) > 1 or self.data.items.pairwise else ()
        items = self.data.items
        cells = [d.subset.task for d in peers] or [items.series * len(items) + items.task.codes]
        n_runs = max(int(np.unique(each, return_counts=True)[1].max(initial=1)) for each in cells)
        return [list(self._missing(domain, resolved, n_runs)) for domain in domains]

    def _missing(self, domain: Domain, resolved: Bools, n_runs: int) -> Iterator[OutputId]:
        items = self.data.items
        own = domain.items[resolved[domain.items]] if self.inventory else domain.items
        if self.inventory and "run" in self.inventory:
            present = set(
                zip(items.task.take(own).texts(), items.run.take(own).texts(), strict=True)
            )
            cases = zip(
                *(self.inventory.ids(name).texts() for name in ("task", "run")), strict=True
            )
            yield from (
                OutputId(task, domain.name, run)
                for task, run in dict.fromkeys(cases)
                if (task, run) not in present
            )
            return
        task = items.task.take(own).codes_in(self._tasks)
        found = np.bincount(task[task >= 0], minlength=len(self._tasks))
        for short in np.flatnonzero(found < n_runs).tolist():
            yield OutputId(self._tasks[short], domain.name)

    def ruling(self, missing: Sequence[OutputId]) -> Ruling | None:
        """No gate passes with a case missing."""
        if not missing:
            cases = count(len(self.inventory), "case") if self.inventory else ""
            return Ruling("inventory", "pass", f"All {cases} have an outcome.") if cases else None
        if self.inventory:
            detail = f"Missing, short of runs or unscored: {listing(missing)}. Grade or label them."
        else:
            detail = (
                f"Missing, or short of runs that the file has elsewhere: {listing(missing)}. Run "
                "them, or list the tasks and runs that count in an inventory."
            )
        return Ruling("inventory", "undecided", detail)
