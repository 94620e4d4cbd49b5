"""pass@k and pass^k: the chance that any, or all, of k runs of a task pass.

For a task with c passes in n runs, the unbiased estimates are 1 − C(n − c, k) / C(n, k) for pass@k
(Chen et al., 2021) and C(c, k) / C(n, k) for pass^k (Yao et al., 2024). Each is averaged over the
tasks that have at least k scored runs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from judgecal.analysis.compare.paired_gap import PairedGap
from judgecal.estimation.metrics import METRICS
from judgecal.estimation.task_differences import difference_interval
from judgecal.messages import Message, Notice, count
from judgecal.results.comparison import AgentRuns
from judgecal.stats.arrays import Floats, sum_by
from judgecal.stats.intervals import PROPORTION, Estimate
from judgecal.stats.paired import pass_hat_k

DEFAULT_MAX_K = 10
BASELINE, CANDIDATE = 0, 1


@dataclass(frozen=True, eq=False)
class RepeatedRuns:
    """The estimates for each k. A `side` is `BASELINE` or `CANDIDATE`."""

    paired: PairedGap
    requested_ks: Sequence[int]

    @cached_property
    def ks(self) -> list[int]:
        """The requested values of k, or all up to the number of runs. Only pass/fail has any."""
        if not self.paired.study.verdict_outcome.binary or self.paired.study.data.items.parts:
            return []
        if self.requested_ks:
            return sorted(set(self.requested_ks))
        n_runs = int(min(runs.max() for _, runs in self._counts))
        return list(range(1, max(min(n_runs, DEFAULT_MAX_K), 1) + 1))

    def agent(self, side: int) -> AgentRuns:
        """One agent's figures."""
        domain = self.paired.agents.compared[side]
        measured = METRICS["measured"].estimate(domain, self.paired.study.confidence)
        assert measured is not None
        return AgentRuns(
            agent=domain.name,
            n_runs=int(domain.runs_by_task.sum()),
            n_unscored=int(domain.where(np.isnan(domain.score)).runs_by_task.sum()),
            measured=measured,
            pass_at_k={str(k): self._rate(side, k, all_pass=False) for k in self.ks},
            pass_hat_k={str(k): self._rate(side, k, all_pass=True) for k in self.ks},
        )

    def gaps(self, *, all_pass: bool) -> dict[str, Estimate]:
        """For each k, candidate minus baseline in pass^k if `all_pass`, and otherwise in pass@k."""
        return {str(k): self._gap(k, all_pass=all_pass) for k in self.ks}

    def warnings(self) -> list[Notice]:
        """A warning if the largest k leaves out tasks that smaller ones use."""
        if not self.ks:
            return []
        runs = np.min([runs for _, runs in self._counts], axis=0)
        k = max((k for k in self.ks if k <= runs.max()), default=0)
        n_left_out = int(((runs > 0) & (runs < k)).sum())
        if not n_left_out:
            return []
        message = Message(
            "Left out of pass@{k} and pass^{k}, for too few scored runs: {tasks}.",
            k=k,
            tasks=count(n_left_out, "task"),
        )
        return [Notice("too_few_runs", message)]

    def _rate(self, side: int, k: int, *, all_pass: bool) -> Estimate:
        if reason := self._why_undefined(side, k):
            return Estimate.undefined(reason)
        study, by_task = self.paired.study, self._by_task(side, k, all_pass=all_pass)
        tasks = np.flatnonzero(~np.isnan(by_task))
        mean = study.design.task_rows(tasks).mean(by_task[tasks])
        return mean.confidence_interval(study.confidence, PROPORTION)

    def _gap(self, k: int, *, all_pass: bool) -> Estimate:
        if reason := self._why_undefined(BASELINE, k) or self._why_undefined(CANDIDATE, k):
            return Estimate.undefined(reason)
        baseline = self._by_task(BASELINE, k, all_pass=all_pass)
        candidate = self._by_task(CANDIDATE, k, all_pass=all_pass)
        study = self.paired.study
        gap = difference_interval(candidate - baseline, study.design, study.confidence)
        if gap is None:
            return Estimate.undefined(f"no task has {k} scored runs of both agents")
        return gap

    def _why_undefined(self, side: int, k: int) -> str | None:
        _, runs = self._counts[side]
        if runs.max() < k:
            return f"no task has {count(k, 'scored run')}"
        if k > 1 and self._has_fractional_verdicts[side]:
            return "some verdicts are means of several; choose one judge, without repeats"
        return None

    def _by_task(self, side: int, k: int, *, all_pass: bool) -> Floats:
        """The estimate for every task, or NaN where it has fewer than k scored runs."""
        passes, runs = self._counts[side]
        enough = runs >= k
        estimates = np.full(len(runs), np.nan)
        if all_pass:
            estimates[enough] = pass_hat_k(passes[enough], runs[enough], k)
        else:  # Some run passes unless all of them fail.
            estimates[enough] = 1 - pass_hat_k((runs - passes)[enough], runs[enough], k)
        return estimates

    @cached_property
    def _counts(self) -> list[tuple[Floats, Floats]]:
        """For each side, the number of passes and of scored runs on every task."""
        n_tasks = len(self.paired.study.data.items.task.names)
        counts = []
        for domain in self.paired.agents.compared:
            task, score = domain.scored.task, domain.scored.score
            runs = np.bincount(task, minlength=n_tasks).astype(float)
            counts.append((sum_by(task, score, n_tasks), runs))
        return counts

    @cached_property
    def _has_fractional_verdicts(self) -> list[bool]:
        return [bool((domain.scored.score % 1).any()) for domain in self.paired.agents.compared]
