"""Make a set of calls, live or in batches."""

import math
import sqlite3
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from itertools import islice

from judgecal.messages import InputError, Message, Notice
from judgecal.results.run import DryRun, JudgePlan
from judgecal.runner.batches import BatchJob, run_batches
from judgecal.runner.calls import Call, Grader, StoredReplies
from judgecal.runner.event_loops import call_on_callers_loop, run_on_own_loop
from judgecal.runner.history import judge_version
from judgecal.runner.live import Ledger, LiveJob, Progress
from judgecal.runner.providers.base import INTERRUPTED, Judge, StopError
from judgecal.runner.providers.server import ServerJudge
from judgecal.runner.store import Store


class EscalationError(InputError):
    """The first judges' verdicts do not show which further calls are needed."""


@dataclass(frozen=True)
class JobLimits:
    """Limits on how a job makes its calls. None of these changes a reply."""

    concurrency: int
    retries: int
    max_cost: float | None
    batch: bool
    ask_again: bool


class Job:
    """Calls to make. `calls` builds them afresh each time, so that none is held in memory."""

    def __init__(
        self,
        graders: Sequence[Grader],
        calls: Callable[[], Iterator[Call]],
        store: Store,
        limits: JobLimits,
    ) -> None:
        self.graders, self.calls, self.store, self.limits = graders, calls, store, limits
        not_reused = {
            grader.request_fingerprint for grader in graders if not grader.judge.reuses_replies
        }
        since = {judge: store.unfinished_since(judge) or time.time() for judge in not_reused}
        self.answers = StoredReplies(store, limits.ask_again, since)

    def pending_calls(self, started: float = math.inf) -> Iterator[Call]:
        """The distinct calls that are not answered yet, and have not failed since `started`."""
        seen = set()
        for call in self.calls():
            short_key = int(call.key[:15], 16)
            if short_key not in seen and not self.answers.is_settled(call, started):
                seen.add(short_key)
                yield call

    def run(
        self,
        on_progress: Callable[[Progress], None] | None,
        escalate: Callable[[StoredReplies], None] | None = None,
    ) -> tuple[Progress, str | None]:
        """Make the calls. Returns the progress, and why the job stopped early if it did.

        Args:
            escalate: Adds to `calls` once the first ones are made. Those are then made too.
        """
        fingerprints = {grader.request_fingerprint for grader in self.graders}
        waiting = sum(
            batch.size for fingerprint in fingerprints for batch in self.store.batches(fingerprint)
        )
        # Counting takes a pass over every prompt. Unless progress is shown, one call is enough.
        counted = self.pending_calls() if on_progress else islice(self.pending_calls(), 1)
        progress = Progress(sum(1 for _ in counted) + waiting)

        def report(state: Progress) -> None:
            if on_progress:
                call_on_callers_loop(on_progress, replace(state))

        ledger = Ledger(self.answers, progress, self.limits.max_cost, report)
        stopped = self._run_until_stopped(ledger, escalate)
        self.answers.scan(self.graders, self.calls())
        return progress, stopped

    def _run_until_stopped(
        self, ledger: Ledger, escalate: Callable[[StoredReplies], None] | None
    ) -> str | None:
        try:
            for grader in self.graders:
                self.store.save_version(judge_version(grader, time.time()))
            for judge, started in self.answers.since.items():
                self.store.begin(judge, started)
            try:
                if ledger.progress.total:
                    run_on_own_loop(self._run(ledger))
            finally:  # Even after a stop, the table must keep the later calls that are stored.
                if escalate:
                    escalate(self.answers)
            if escalate and (n_more := sum(1 for _ in self.pending_calls(ledger.started))):
                ledger.progress.total = ledger.progress.done + n_more
                run_on_own_loop(self._run(replace(ledger)))
            for judge in self.answers.since:
                self.store.finish(judge)
        except (StopError, EscalationError) as error:
            return error.message
        except sqlite3.Error as error:
            return Message(
                "The store {path} cannot be written ({error}). Free some space.",
                path=self.store.path,
                error=error,
            )
        except KeyboardInterrupt:
            return INTERRUPTED
        return None

    @property
    def judges(self) -> list[Judge]:
        """Each judge once, however many questions it is asked."""
        return list(dict.fromkeys(grader.judge for grader in self.graders))

    @property
    def notices(self) -> list[Notice]:
        """Warnings that arose from the calls."""
        return [notice for judge in self.judges for notice in judge.notices]

    async def _run(self, ledger: Ledger) -> None:
        limits = self.limits
        async with AsyncExitStack() as stack:
            for judge in self.judges:
                judge.open(limits.concurrency)
                stack.push_async_callback(judge.close)
            ledger.on_progress(ledger.progress)
            servers = [grader for grader in self.graders if isinstance(grader.judge, ServerJudge)]
            # Even without `batch`, collect batches that are paid for already.
            calls = self.calls if limits.batch else lambda: iter(())
            await run_batches(
                [BatchJob(ledger, grader, limits.retries) for grader in servers], calls
            )
            await LiveJob(ledger, limits.concurrency, limits.retries).run(self.calls())


def estimate_cost(job: Job, notices: list[Notice]) -> DryRun:
    """Count and price the calls that a job would make."""
    calls: Counter[Judge] = Counter()
    typical: dict[Judge, float] = defaultdict(float)
    worst: dict[Judge, float] = defaultdict(float)
    for call in job.pending_calls():
        judge, pricing = call.grader.judge, call.grader.pricing
        calls[judge] += 1
        if pricing:
            typical[judge] += pricing.typical_cost(call.prompt)
            worst[judge] += call.worst_cost

    def plan(grader: Grader) -> JudgePlan:
        judge = grader.judge
        if not grader.pricing:
            return JudgePlan(judge.name, grader.family, calls[judge], None, None)
        return JudgePlan(judge.name, grader.family, calls[judge], typical[judge], worst[judge])

    grader_by_judge = {grader.judge: grader for grader in job.graders}
    judges = tuple(map(plan, grader_by_judge.values()))
    prompt = str(next(job.calls()).prompt)
    return DryRun(calls=calls.total(), judges=judges, prompt=prompt, warnings=tuple(notices))
