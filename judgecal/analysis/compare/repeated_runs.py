"""pass@k and pass^k: how an agent does when a task is run k times."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from judgecal.analysis.compare.paired_gap import PairedGap
from judgecal.messages import Notice, count
from judgecal.results.comparison import AgentRuns
from judgecal.stats.arrays import Floats, sum_by
from judgecal.stats.intervals import Estimate
from judgecal.stats.means import WeightedRows
from judgecal.stats.paired import pass_hat_k

DEFAULT_MAX_K = 10


@dataclass(frozen=True, eq=False)
class RepeatedRuns:
    """The estimates for each k, on the tasks that have at least k scored runs."""

    paired: PairedGap
    asked: Sequence[int]

    @cached_property
    def _counts(self) -> list[tuple[Floats, Floats]]:
        """For each agent, the passes and the scored runs of every task."""
        n = len(self.paired.study.data.items.task.names)
        domains = [domain.scored for domain in self.paired.agents.compared]
        return [
            (sum_by(a.subset.task, a.score, n), sum_by(a.subset.task, a.score >= 0, n))
            for a in domains
        ]

    @cached_property
    def ks(self) -> list[int]:
        """The values of k. Only pass/fail verdicts have any."""
        if not self.paired.study.verdict_outcome.binary:
            return []
        most = int(min(runs.max() for _, runs in self._counts))
        return sorted(set(self.asked)) or list(range(1, max(min(most, DEFAULT_MAX_K), 1) + 1))

    def _chances(self, side: int, k: int, every: bool) -> Floats | str:
        """For every task, the chance that all (or any) of k runs pass; or why there is none."""
        passes, runs = self._counts[side]
        enough = runs >= k
        if not enough.any():
            return f"no task has {count(k, 'scored run')}"
        if k > 1 and (self.paired.agents.compared[side].scored.score % 1).any():
            return "some verdicts are means of several; choose one judge, without repeats"
        chances, hits = np.full(len(runs), np.nan), passes if every else runs - passes
        chances[enough] = pass_hat_k(hits[enough], runs[enough], k)
        return chances if every else 1 - chances

    def _rate(self, side: int, k: int, every: bool) -> Estimate:
        chances = self._chances(side, k, every)
        tasks = None if isinstance(chances, str) else self.paired.known_differences(chances)
        if tasks is None:
            return Estimate.undefined(str(chances))
        rows = WeightedRows(tasks.unit, np.ones(len(tasks.unit)))
        return rows.mean(tasks.differences).rate(self.paired.study.confidence)

    def gaps(self, every: bool) -> dict[str, Estimate]:
        """Candidate minus baseline, for each k."""
        gaps = {}
        for k in self.ks:
            first, second = (self._chances(side, k, every) for side in (0, 1))
            if isinstance(first, str) or isinstance(second, str):
                gaps[str(k)] = Estimate.undefined(first if isinstance(first, str) else str(second))
            elif tasks := self.paired.known_differences(second - first):
                gaps[str(k)] = tasks.rate_difference_interval(self.paired.study.confidence)
            else:
                gaps[str(k)] = Estimate.undefined(f"no task has {k} scored runs of both agents")
        return gaps

    def agent(self, side: int) -> AgentRuns:
        """One agent's figures."""
        domain, study = self.paired.agents.compared[side], self.paired.study
        at, hat = ({str(k): self._rate(side, k, every) for k in self.ks} for every in (False, True))
        lost, measured = (
            len(domain.items) - len(domain.scored.items),
            domain.measured.rate(study.confidence),
        )
        return AgentRuns(
            domain.name,
            len(domain.items),
            lost,
            study.verdict_outcome.scale_mean(measured),
            at,
            hat,
        )

    @property
    def notices(self) -> list[Notice]:
        """A notice if some k is estimated on fewer tasks than others."""
        if not self.ks:
            return []
        runs = np.min([runs for _, runs in self._counts], axis=0)
        k = max((k for k in self.ks if k <= runs.max()), default=0)
        short = int(((runs > 0) & (runs < k)).sum())
        message = (
            f"Left out of pass@{k} and pass^{k}, for too few scored runs: {count(short, 'task')}."
        )
        return [Notice("too_few_runs", message)] if short else []
