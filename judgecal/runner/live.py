"""Make calls concurrently, within a budget, with retries and adaptive concurrency."""

import asyncio
import random
import sqlite3
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import TypeVar

from judgecal.io.table import as_text, replace_surrogates
from judgecal.messages import InputError
from judgecal.runner.calls import NOT_ASKED, Call, Grader, StoredReplies
from judgecal.runner.providers.base import (
    CallError,
    Judge,
    Reply,
    StopError,
    TimedOutError,
    TransientError,
    Usage,
    failure_reply,
    is_call_error,
)
from judgecal.runner.store import StoredReply


@dataclass
class Progress:
    """Progress so far. `errors` counts failed attempts, including retried ones."""

    total: int
    done: int = 0
    errors: int = 0
    spent: float | None = None
    waiting_for: str = ""


@dataclass
class Ledger:
    """Saves replies, and lets a call start only if its worst cost still fits under `max_cost`.

    The cap is for one invocation. A reply with no usable count of tokens is charged its worst
    cost. Some servers think past `max_tokens` or choose a more expensive tier, so a capped run
    starts with one call, and takes the worst so far for the next. Only a call that costs more than
    any before it can pass the cap.
    """

    answers: StoredReplies
    progress: Progress
    max_cost: float | None
    on_progress: Callable[[Progress], None]
    started: float = field(default_factory=time.time)
    _reserved: list[float] = field(default_factory=list)
    _changed: asyncio.Event = field(default_factory=asyncio.Event, init=False)

    def fits(self, cost: float) -> bool:
        """Whether this much more could be spent, even if every call under way costs its worst."""
        committed = (self.progress.spent or 0.0) + sum(self._reserved) + cost
        return self.max_cost is None or committed <= self.max_cost

    def over_budget(self) -> StopError:
        """The error for a call that does not fit."""
        return StopError(
            "The next call could exceed `max_cost` ${max_cost:g}. Raise it, lower "
            "`max_tokens`, or run again to spend as much again.",
            max_cost=self.max_cost,
        )

    async def reserve(self, cost: float) -> None:
        """Set money aside for a call, waiting for others to end if that could make room."""
        while not self.fits(cost):
            if not self._reserved:
                raise self.over_budget()
            self._changed.clear()
            await self._changed.wait()
        self._reserved.append(cost)

    def release(self, cost: float) -> None:
        """Give back what `reserve` set aside."""
        self._reserved.remove(cost)
        self._changed.set()

    def charge(self, grader: Grader, usage: Usage | None, worst_cost: float) -> float | None:
        """Add a call's cost to what was spent. One that states no usage counts as `worst_cost`."""
        if not grader.pricing:
            return None
        cost = grader.pricing.charge(usage) if usage else None
        if cost is not None or worst_cost:
            self.progress.spent = (self.progress.spent or 0.0) + (
                worst_cost if cost is None else cost
            )
        return cost

    def record(self, grader: Grader, key: str, reply: Reply, worst_cost: float) -> None:
        """Pay for a reply and save it."""
        cost = self.charge(grader, reply.usage, worst_cost if reply.text else 0.0)
        text, failure = replace_surrogates(reply.text), as_text(reply.unscored)
        saved = StoredReply(text, failure, cost, reply.seconds, time.time(), reply.tokens)
        self.answers.store.save(key, saved, self.started)
        self.progress.done += 1
        if failure or grader.parser.parse(text, "").unscored:
            self.progress.errors += 1
        self.on_progress(self.progress)


T = TypeVar("T")
FIRST_WAIT = 0.25
MAX_BACKOFF = 8.0
MAX_THROTTLED_BACKOFF = 60.0
"""Waits after a 429 triple up to this, so that the default retries outlast a per-minute quota."""
MAX_RETRY_AFTER = 600.0
"""In seconds. A server that asks for a longer wait stops the run."""
MAX_CONSECUTIVE_FAILURES = 16


async def with_retries(attempt: Callable[[], Awaitable[T]], retries: int) -> T:
    """Try again after each transient failure, waiting as long as the server asks."""
    for n_failed in range(retries):
        try:
            return await attempt()
        except TransientError as error:
            if (error.wait or 0) > MAX_RETRY_AFTER:
                raise StopError(
                    "The server asks to wait {wait:,.0f} s ({error}).", wait=error.wait, error=error
                ) from None
            growth, longest = (3, MAX_THROTTLED_BACKOFF) if error.throttled else (2, MAX_BACKOFF)
            backoff = min(FIRST_WAIT * growth ** min(n_failed, 20), longest)
            await asyncio.sleep(max(backoff * random.uniform(0.5, 1), error.wait or 0))
    return await attempt()


@dataclass
class ConcurrencyLimiter:
    """One judge's concurrency limit: halved on a 429, and raised gradually by successes (AIMD)."""

    max_limit: int
    limit: float
    in_flight: int = 0
    slowed_at: float = 0.0
    _slot_freed: asyncio.Condition = field(default_factory=asyncio.Condition)

    async def acquire(self) -> float:
        """Wait for a free slot. Returns the time at which it was taken."""
        async with self._slot_freed:
            await self._slot_freed.wait_for(lambda: self.in_flight < int(self.limit))
            self.in_flight += 1
        return time.monotonic()

    async def release(self, entered: float, throttled: bool) -> None:
        """Free the slot. A burst of 429s from calls sent together counts once."""
        async with self._slot_freed:
            self.in_flight -= 1
            if not throttled:
                self.limit = min(self.limit + 1 / self.limit**0.5, self.max_limit)
            elif entered > self.slowed_at:
                self.limit, self.slowed_at = max(self.limit / 2, 1), time.monotonic()
            self._slot_freed.notify(max(int(self.limit) - self.in_flight, 0))


class LiveJob:
    """Workers that share one stream of calls. After a stop, calls in flight are still saved."""

    def __init__(self, ledger: Ledger, concurrency: int, retries: int) -> None:
        self._ledger, self._concurrency, self._retries = ledger, concurrency, retries
        self._limiters: dict[str, ConcurrencyLimiter] = {}
        self._failures: dict[str, int] = {}
        self._n_replies: Counter[str] = Counter()
        self._in_flight: set[str] = set()
        self._gave_probabilities: set[str] = set()
        self._stop: Exception | None = None

    async def run(self, calls: Iterator[Call]) -> None:
        """Make every call that the store does not answer. Raises what stopped the job."""
        async with asyncio.TaskGroup() as workers:
            for _ in range(self._concurrency):
                workers.create_task(self._work(calls))
                # Workers that start together stay in step, and leave the processor idle by turns.
                await asyncio.sleep(0)
        if self._stop:
            raise self._stop

    async def _work(self, calls: Iterator[Call]) -> None:
        ledger = self._ledger
        try:
            while not self._stop and (call := next(calls, None)):
                if call.key in self._in_flight or ledger.answers.is_settled(call, ledger.started):
                    await asyncio.sleep(0)  # A long resume must not hold up replies or Ctrl-C.
                    continue
                self._in_flight.add(call.key)
                await self._ask_and_record(call)
                self._in_flight.remove(call.key)
        except (StopError, InputError, sqlite3.Error) as error:
            self._stop = self._stop or error

    async def _ask_and_record(self, call: Call) -> None:
        name = call.grader.judge.name
        n_replies = self._n_replies[name]
        try:
            await self._ask_with_retries(call)
            self._failures[name] = 0
        except (TransientError, CallError) as error:
            reply = failure_reply(error)
            # A call that failed in an earlier run may always fail, and must not block the rest.
            first_time = self._ledger.answers.reply(call) is NOT_ASKED
            self._ledger.record(call.grader, call.key, reply, 0.0)
            # Calls that hang pile up and time out together, even if most others work.
            hung_alone = isinstance(error, TimedOutError) and self._n_replies[name] > n_replies
            if first_time and is_call_error(reply.unscored) and not hung_alone:
                self._failures[name] = self._failures.get(name, 0) + 1
                if self._failures[name] >= MAX_CONSECUTIVE_FAILURES:
                    raise StopError(
                        "{n} calls in a row to {name} failed ({error}).",
                        n=MAX_CONSECUTIVE_FAILURES,
                        name=name,
                        error=error,
                    ) from None

    async def _ask_with_retries(self, call: Call) -> None:
        """Retry a call. One that is only losing a shared quota to other calls starts over."""
        name = call.grader.judge.name
        while True:
            n_replies = self._n_replies[name]
            try:
                await with_retries(lambda: self._attempt(call), self._retries)
            except TransientError as error:
                if not (error.throttled and self._retries and self._n_replies[name] > n_replies):
                    raise
            else:
                self._n_replies[name] += 1
                return

    async def _attempt(self, call: Call) -> None:
        ledger, judge = self._ledger, call.grader.judge
        capped = ledger.max_cost is not None
        if judge.name not in self._limiters:
            # The first replies show what a call can cost, and whether it gives probabilities.
            self._limiters[judge.name] = ConcurrencyLimiter(
                self._concurrency, 1 if capped or judge.asks_probabilities else self._concurrency
            )
        entered, throttled = await self._limiters[judge.name].acquire(), False
        try:
            await self._ask(call, call.worst_cost if capped else 0.0)
        except TransientError as error:
            throttled = error.throttled
            raise
        finally:
            await self._limiters[judge.name].release(entered, throttled)

    async def _ask(self, call: Call, worst_cost: float) -> None:
        ledger = self._ledger
        await ledger.reserve(worst_cost)
        try:
            if self._stop:
                raise self._stop
            sent = time.monotonic()
            reply = await call.grader.judge.ask(call.prompt)
            reply = replace(reply, seconds=time.monotonic() - sent)
            ledger.record(call.grader, call.key, reply, worst_cost)
            self._check_probabilities(call.grader.judge, reply)
        except TransientError as error:
            ledger.progress.errors += 1
            ledger.charge(call.grader, error.usage, worst_cost if error.billed else 0.0)
            ledger.on_progress(ledger.progress)
            raise
        finally:
            ledger.release(worst_cost)

    def _check_probabilities(self, judge: Judge, reply: Reply) -> None:
        """Stop at the first reply if the server ignores the request for probabilities."""
        if reply.tokens:
            self._gave_probabilities.add(judge.name)
        is_complete = reply.text and not reply.unscored
        if judge.asks_probabilities and is_complete and judge.name not in self._gave_probabilities:
            raise StopError(
                "{name} gives no token probabilities. Leave out `probabilities`.", name=judge.name
            )
