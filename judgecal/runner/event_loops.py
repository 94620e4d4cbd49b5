"""The threads and event loops of a run.

A job's requests, store and time limits have an event loop of their own, in a thread, so they
neither block the caller's loop nor wait for it. The user's coroutines run elsewhere: on the
caller's loop under `arun`, and otherwise on a background loop that lasts as long as the process,
so that a client or a semaphore can serve several runs.
"""

import asyncio
import contextvars
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from functools import cache, partial
from queue import SimpleQueue
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")
POLL_SECONDS = 0.05
BLOCKED_AFTER_SECONDS = 3.0
"""A background loop that does not answer in this time is replaced."""


class DaemonThreadPool(ThreadPoolExecutor):
    """A pool that grows as needed, and whose threads do not keep the process alive if they hang.

    It shares nothing with its base class, which asyncio requires of a loop's default executor.
    Each function runs in a copy of the context that it was submitted in.
    """

    def __init__(self) -> None:
        self._jobs = SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None]()
        self._idle = threading.Semaphore(0)

    def submit(self, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future = Future[T]()
        self._jobs.put((future, partial(contextvars.copy_context().run, function, *args, **kwargs)))
        if not self._idle.acquire(blocking=False):
            threading.Thread(target=self._work, daemon=True).start()
        return future

    def shutdown(self, wait: bool = False, *, cancel_futures: bool = False) -> None:
        """Let each thread end when it is idle. This never waits."""
        self._jobs.put(None)

    def _work(self) -> None:
        while job := self._jobs.get():
            future, function = job
            report: Callable[[], None] | None = None
            if future.set_running_or_notify_cancel():
                try:
                    report = partial(future.set_result, function())
                except BaseException as error:
                    report = partial(future.set_exception, error)
            self._idle.release()  # First, so that calls made one at a time stay on one thread.
            if report:
                report()
        self._jobs.put(None)  # For the next thread.


def _start_thread(function: Callable[[], T]) -> Future[T]:
    with DaemonThreadPool() as pool:
        return pool.submit(function)


def _new_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    loop.set_default_executor(DaemonThreadPool())
    return loop


class _Caller(NamedTuple):
    """The task that awaits this thread."""

    loop: asyncio.AbstractEventLoop
    cancelled: threading.Event


_CALLER = contextvars.ContextVar[_Caller | None]("judgecal_caller", default=None)


async def await_in_thread(function: Callable[[], T]) -> T:
    """Like `asyncio.to_thread`, but a cancellation reaches the function, and waits for its end."""
    caller = _Caller(asyncio.get_running_loop(), threading.Event())
    context = contextvars.copy_context()
    context.run(_CALLER.set, caller)
    running = asyncio.wrap_future(context.run(_start_thread, function))
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        caller.cancelled.set()
        await asyncio.gather(running, return_exceptions=True)
        raise


def is_awaited() -> bool:
    """Whether this code runs under `await_in_thread`."""
    return _CALLER.get() is not None


def raise_if_cancelled() -> None:
    """Raise `CancelledError` if the task that awaits this work was cancelled."""
    if (caller := _CALLER.get()) and caller.cancelled.is_set():
        raise asyncio.CancelledError


def call_on_callers_loop(callback: Callable[[T], None], argument: T) -> None:
    """Schedule a callback on the loop that awaits this work. If none does, call it here."""
    if caller := _CALLER.get():
        caller.loop.call_soon_threadsafe(callback, argument)
    else:
        callback(argument)


def loop_for_user_code() -> asyncio.AbstractEventLoop:
    """The loop on which the user's coroutines are to run."""
    if caller := _CALLER.get():
        return caller.loop
    answered = threading.Event()
    _background_loop().call_soon_threadsafe(answered.set)
    if not answered.wait(BLOCKED_AFTER_SECONDS):  # An earlier judge blocks it, or this is a fork.
        _background_loop.cache_clear()
    return _background_loop()


@cache
def _background_loop() -> asyncio.AbstractEventLoop:
    loop = _new_loop()
    _start_thread(loop.run_forever)
    return loop


def blocked_task() -> asyncio.Task[Any] | None:
    """The task that called this synchronous code, as a notebook's cell does, if there is one."""
    try:
        return asyncio.current_task()
    except RuntimeError:
        return None


def run_on_own_loop(work: Coroutine[Any, Any, None]) -> None:
    """Run a coroutine and wait for it. Ctrl-C cancels it, and so does cancelling the caller."""
    blocked = blocked_task()
    n_cancellations = blocked.cancelling() if blocked else 0
    loop = _new_loop()
    task = loop.create_task(work)

    def drive() -> None:
        with closing(asyncio.Runner(loop_factory=lambda: loop)) as runner:
            runner.run(asyncio.wait([task]))

    running = _start_thread(drive)
    try:
        while wait([running], POLL_SECONDS).not_done:
            raise_if_cancelled()
            # Under `asyncio.run`, the first Ctrl-C raises nothing, and only cancels the main task.
            if blocked and blocked.cancelling() > n_cancellations:
                raise KeyboardInterrupt
    finally:
        with suppress(RuntimeError):  # The loop is closed already.
            loop.call_soon_threadsafe(task.cancel)
        running.result()
    raise_if_cancelled()
    task.result()
