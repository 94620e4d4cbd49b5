"""The search for the tasks, runs and labels that give a wanted power."""

from dataclasses import dataclass

from judgecal.analysis.planning.shared import MIN_LABELS, MAX_TASKS, cost_of
from judgecal.results.plan import PlannedDesign
from judgecal.stats.labelled_power import JudgedPopulation
from judgecal.stats.power import TaskPopulation, smallest_sufficient

MAX_RUNS = 10_000


@dataclass(frozen=True)
class SampleSizeSearch:
    """An experiment whose sizes are still open.

    Attributes:
        judged: The tasks as the judge sees them, which decide if there are no labels.
        labelled: The tasks with their labels, which decide otherwise.
        labels: For each agent, or `None` for as many as it takes.
    """

    judged: TaskPopulation
    labelled: JudgedPopulation
    labels: int | None
    wanted: float
    confidence: float
    price: float | None

    def power(self, tasks: int, runs: int) -> float:
        """With the stated labels, or else with one on every task."""
        return self._power(tasks, runs, tasks if self.labels is None else self.labels)

    def best_power(self, runs: int) -> float:
        """The most that any number of tasks gives.

        A judge can add more noise to a gap than it takes away. Power then peaks with all labelled.
        """
        return max(self.power(tasks, runs) for tasks in (self.labels or MAX_TASKS, MAX_TASKS))

    def design(self, tasks: int | None, runs: int | None, note: str | None = None) -> PlannedDesign | None:
        """The design with the least of each size that is left open, or `None` if none is enough."""
        if tasks is None:
            runs = runs or 1
            tasks = self._tasks(runs)
        elif runs is None:
            runs = self._runs(tasks)
        if tasks is None or runs is None:
            return None
        labels = self._labels(tasks, runs)
        power, cost = self._power(tasks, runs, labels), cost_of(2 * tasks * runs, self.price)
        return PlannedDesign(tasks, runs, labels or None, power, None, cost, note)

    def _power(self, tasks: int, runs: int, labels: int) -> float:
        if labels:
            return self.labelled.power(tasks, runs, labels, self.confidence)
        return self.judged.power(tasks, runs, self.confidence)

    def _tasks(self, runs: int) -> int | None:
        def enough(tasks: int) -> bool:
            return self.power(tasks, runs) >= self.wanted

        if self.labels:  # Power may peak where every task has a label, so look there first.
            return smallest_sufficient(enough, max(self.labels, 2)) or smallest_sufficient(enough, MAX_TASKS)
        least = smallest_sufficient(enough, MAX_TASKS)
        if self.labels == 0 or least is None:
            return least
        # Tasks cost less than labels, so take at least as many as the judge alone would need.
        unaided = smallest_sufficient(lambda tasks: self._power(tasks, runs, 0) >= self.wanted, MAX_TASKS)
        return max(least, unaided or least)

    def _runs(self, tasks: int) -> int | None:
        def enough(runs: int) -> bool:
            return self.power(tasks, runs) >= self.wanted

        return 1 if enough(1) else smallest_sufficient(enough, MAX_RUNS)

    def _labels(self, tasks: int, runs: int) -> int:
        def enough(labels: int) -> bool:
            return labels >= MIN_LABELS and self._power(tasks, runs, labels) >= self.wanted

        if self.labels is None:
            return smallest_sufficient(enough, tasks) or tasks
        return min(self.labels, tasks)
