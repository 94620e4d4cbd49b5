"""Send calls through a provider's Batch API, and never pay for one twice.

A batch is recorded before it is sent. If the provider's answer is then lost, the batch is looked
for in the provider's list before its calls can be sent again. Any later run with the same judge and
store collects it first. Batches are split at the provider's limit on requests or at 100 MB, and
halved until they fit its limit on queued tokens. Calls whose results are no longer kept are made
again. A batch that cannot be reached is given up after 29 days, or with `ask_again`.
"""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import TypeVar

from judgecal.runner.calls import Call, Grader
from judgecal.runner.live import Ledger, with_retries
from judgecal.runner.providers.base import (
    BatchFailedError,
    CallError,
    QueueFullError,
    Reply,
    ResultsGoneError,
    StopError,
    TransientError,
)
from judgecal.runner.providers.connection import Json
from judgecal.runner.providers.server import ServerJudge
from judgecal.runner.store import Batch

T = TypeVar("T")
FIRST_POLL = 0.5
MAX_POLL = 60.0
RETENTION_SECONDS = 29 * 86400
"""After this, neither provider is sure to have a batch's results."""
CLOCK_SKEW = 3600
LINE_OVERHEAD = 150


async def run_batches(jobs: Sequence["BatchJob"], calls: Callable[[], Iterator[Call]]) -> None:
    """Collect earlier batches, then send and collect until every call is settled."""
    while True:
        for job in jobs:
            await job.stop_on_failure(job.collect_all())
        if not any([await job.stop_on_failure(job.send_all(calls())) for job in jobs]):
            return


class BatchJob:
    """One grader's batches."""

    def __init__(self, ledger: Ledger, grader: Grader, retries: int) -> None:
        assert isinstance(grader.judge, ServerJudge)
        self._ledger, self._store, self._retries = ledger, ledger.answers.store, retries
        self._grader, self._judge = grader, grader.judge
        self._unconfirmed_submissions = 0
        self._queue_capacity: int | None = None

    async def stop_on_failure(self, step: Awaitable[T]) -> T:
        """Await a step. Any failure that is left after retries stops the run."""
        try:
            return await step
        except (TransientError, CallError, LookupError, AttributeError) as error:
            raise StopError(
                "The Batch API of {judge} failed ({error}).", judge=self._judge.name, error=error
            ) from None

    async def send_all(self, calls: Iterator[Call]) -> bool:
        """Send what the budget allows. Returns whether there is anything to collect."""
        first = next(calls, None)
        if first is None:
            return False
        async with self._store.submitting():
            return await self._send_all(chain([first], calls))

    async def _send_all(self, calls: Iterator[Call]) -> bool:
        ledger, judge = self._ledger, self._judge
        bodies: dict[str, Json] = {}
        size, worst_cost, sent = 0, 0.0, False
        committed = self._store.committed_cost(ledger.started)
        for call in calls:
            if call.grader is not self._grader or call.key in bodies:
                continue
            if ledger.answers.is_settled(call, ledger.started):
                continue
            body, cost = judge.body(call.prompt), call.worst_cost
            length = len(json.dumps(body)) + LINE_OVERHEAD
            if self._queue_capacity and len(bodies) >= self._queue_capacity:
                break  # The next batch must wait until this one ends.
            is_full = len(bodies) == judge.batch_requests or size + length > judge.batch_bytes
            if bodies and is_full:
                await self._send(bodies, worst_cost)
                committed += worst_cost
                sent = True
                bodies, size, worst_cost = {}, 0, 0.0
            if not ledger.fits(committed + worst_cost + cost):
                if not (bodies or sent or committed):
                    raise ledger.over_budget()
                break
            bodies[call.key] = body
            size += length
            worst_cost += cost
        if bodies:
            await self._send(bodies, worst_cost)
        return sent or bool(bodies)

    async def _send(self, bodies: dict[str, Json], worst_cost: float) -> None:
        batch = self._store.start_batch(self._grader.request_fingerprint, bodies, worst_cost)
        try:
            self._store.set_remote_id(batch, await self._judge.submit(batch.token, bodies))
            self._unconfirmed_submissions = 0
        except TransientError as error:  # It may have arrived. Collecting will look for it.
            self._unconfirmed_submissions += 1
            if self._unconfirmed_submissions > self._retries:
                raise
            await asyncio.sleep(min(max(error.wait or 0, FIRST_POLL), MAX_POLL))
        except QueueFullError as error:
            self._split(batch, error)
        except (CallError, StopError):
            self._store.end_batch(batch)
            raise

    def _split(self, batch: Batch, error: QueueFullError) -> None:
        """Withdraw a batch that did not fit in the queue, and halve the size of later ones."""
        self._store.end_batch(batch)
        if self._queue_capacity == 1 == batch.size:
            raise error
        self._queue_capacity = min(max(batch.size // 2, 1), self._queue_capacity or batch.size)

    async def collect_all(self) -> None:
        """Wait for each of this grader's batches, and save its replies."""
        if not self._store.batches(self._grader.request_fingerprint):
            return
        async with self._store.submitting():  # Another run may be halfway through sending one.
            batches = self._store.batches(self._grader.request_fingerprint)
        for batch in batches:
            find = partial(
                self._judge.find_batches, batch.token, batch.size, batch.started - CLOCK_SKEW
            )
            remote_ids = [batch.remote] if batch.remote else await with_retries(find, self._retries)
            try:
                for remote_id in remote_ids:
                    if await self._collect(batch, remote_id):
                        break
            except QueueFullError as error:
                self._split(batch, error)
            except ResultsGoneError as error:
                if batch.started >= self._ledger.started:  # Sent again at once, it might never end.
                    self._record(batch, {}, f"error: {error}")
            except BatchFailedError:
                self._store.end_batch(batch)
                raise
            except StopError as error:
                # Another key or project may still reach it, so it is not given up unasked.
                may_be_kept = time.time() < batch.started + RETENTION_SECONDS
                if may_be_kept and not self._ledger.answers.ask_again:
                    raise StopError(
                        "{error} That was about a batch that is paid for. To give it up, add "
                        "`ask_again`.",
                        error=error,
                    ) from None
            self._store.end_batch(batch)

    async def _collect(self, batch: Batch, remote_id: str) -> bool:
        """Wait for a batch and save its replies. Returns whether any was for one of our calls."""
        ledger, wait = self._ledger, FIRST_POLL
        ledger.progress.waiting_for = remote_id
        fetch = partial(self._judge.collect, remote_id)
        while (replies := await with_retries(fetch, self._retries)) is None:
            ledger.on_progress(ledger.progress)
            await asyncio.sleep(wait)
            wait = min(wait * 1.5, MAX_POLL)
        ledger.progress.waiting_for = ""
        if not batch.remote and self._store.batch_keys(batch).isdisjoint(replies):
            return False
        self._record(batch, replies, "error: the batch ended without this call")
        return True

    def _record(self, batch: Batch, replies: dict[str, Reply], reason_if_missing: str) -> None:
        for key in self._store.batch_keys(batch):
            reply = replies.get(key, Reply("", reason_if_missing))
            self._ledger.record(self._grader, key, reply, batch.worst_cost / batch.size)
