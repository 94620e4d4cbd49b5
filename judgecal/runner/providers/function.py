"""A Python function as a judge, given directly or loaded from a file."""

import asyncio
import functools
import inspect
import json
import re
import sys
import traceback
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numpy as np

from judgecal.messages import InputError, Message, Notice, cannot_read, listing, quoted
from judgecal.runner.event_loops import DaemonThreadPool, blocked_task, loop_for_user_code
from judgecal.runner.prompts import Prompt
from judgecal.runner.providers.base import (
    INTERRUPTED,
    CallError,
    Judge,
    Reply,
    StopError,
    TimedOutError,
    redact_keys,
)

SCALAR_TYPES = (str, bytes, int, float, bool, type(None))
VERSION_TYPES = (str, bytes, int, float, tuple)
WRONG_LOOP = re.compile(
    r"(bound|attached|belongs) to a different (event )?loop|Event loop is closed"
    r"|context manager should be used inside a task"
)
"""What asyncio and aiohttp say when an object is used outside its loop. It has no error class."""


class FunctionJudge(Judge):
    """Calls `function(prompt)`, which may be async.

    It returns the reply as JSON text or as a mapping, or else the bare verdict. A change in
    the code or data that it uses cannot be detected, so its replies are reused in later runs only
    if it has a `version` attribute. A plain function runs in several threads. A call that raises or
    times out is unscored, and is not repeated within the run.
    """

    sees_row = True

    def __init__(self, name: str | None, function: Callable[..., Any], timeout: float) -> None:
        inner = getattr(function, "func", function)
        self.function_name: str = getattr(inner, "__name__", type(inner).__name__)
        self.name = self.model = name or self.function_name
        self._function, self._timeout = function, timeout
        self._blocks_callers_loop = blocked_task() is not None
        _check_signature(self.name, function)
        versions = (getattr(each, "version", None) for each in (function, inner, _owner(inner)))
        self.reuses_replies = any(isinstance(version, VERSION_TYPES) for version in versions)
        self._identity = [self.name, _code_identity(function, set())]

    @property
    def identity(self) -> object:
        return self._identity

    def open(self, concurrency: int) -> None:
        self._threads = DaemonThreadPool()

    async def close(self) -> None:
        self._threads.shutdown()

    async def ask(self, prompt: Prompt) -> Reply:
        answer = asyncio.create_task(self._answer(prompt))
        try:
            await asyncio.wait([answer], timeout=self._timeout)
        finally:
            is_late = answer.cancel()
        if is_late:
            self._warn_of_timeout()
            raise TimedOutError(f"the function timed out after {self._timeout:g} s")
        if answer.cancelled():
            raise CallError("the function was cancelled")
        return Reply(_as_reply(_from_numpy(answer.result())))

    async def _answer(self, prompt: Prompt) -> Any:
        if inspect.iscoroutinefunction(self._function):
            return await self._on_users_loop(lambda: self._function(prompt))
        answer = await asyncio.wrap_future(self._threads.submit(self._call, prompt))
        return await self._on_users_loop(lambda: answer) if inspect.isawaitable(answer) else answer

    def _call(self, prompt: Prompt) -> Any:
        with _as_call_error():
            return self._function(prompt)

    @functools.cached_property
    def _users_loop(self) -> asyncio.AbstractEventLoop:
        return loop_for_user_code()

    async def _on_users_loop(self, start: Callable[[], Awaitable[Any]]) -> Any:
        async def call() -> Any:
            with _as_call_error():
                return await start()

        try:
            return await asyncio.wrap_future(
                asyncio.run_coroutine_threadsafe(call(), self._users_loop)
            )
        except CallError as error:
            if not _is_from_wrong_loop(error.__cause__):
                raise
            raise InputError(
                "The judge {name} uses a client, lock or other object of another event loop. "
                "Create the object on your own loop, and await judgecal.arun(...) there; or create "
                "it inside the function. The replies so far are kept.",
                name=self.name,
            ) from None

    def _warn_of_timeout(self) -> None:
        if self._blocks_callers_loop:
            message = Message(
                "{name} timed out while this call blocked your event loop. If it waits for "
                "anything on that loop, use await judgecal.arun(...).",
                name=self.name,
            )
            self.notices = (Notice("blocked_loop", message),)
        else:
            message = Message(
                "{name} timed out. Any wait for a semaphore or rate limit of its own counts "
                "towards the time, so lower `concurrency` or raise `timeout`.",
                name=self.name,
            )
            self.notices = (Notice("timed_out", message),)


@contextmanager
def _as_call_error() -> Iterator[None]:
    """Keep whatever the user's code raises from ending the loop or the thread that runs it."""
    try:
        yield
    except KeyboardInterrupt:
        raise StopError(INTERRUPTED) from None
    except (Exception, SystemExit) as error:
        raise CallError(redact_keys(f"{type(error).__name__}: {error}")) from error


def _is_from_wrong_loop(error: BaseException | None) -> bool:
    """Whether an error, or one that it wraps as an SDK's does, comes from using the wrong loop."""
    seen = []
    while error and error not in seen:
        if isinstance(error, RuntimeError | ValueError) and WRONG_LOOP.search(str(error)):
            return True
        seen.append(error)
        if isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        else:
            error = error.__cause__ or error.__context__
    return False


def _check_signature(name: str, function: Callable[..., Any]) -> None:
    try:
        inspect.signature(function, follow_wrapped=False).bind("prompt")
    except ValueError:  # Some built-in functions have no signature to read.
        return
    except TypeError:
        raise InputError(
            "The judge {name} must take one argument, as in def {name}(prompt). Each column "
            "is then in prompt.row.",
            name=name,
        ) from None


def _owner(function: object) -> object:
    return getattr(function, "__self__", function)


def _from_numpy(value: Any) -> Any:
    """A numpy value as a Python one. An array of one element gives that element."""
    if not isinstance(value, np.generic | np.ndarray):
        return value
    if value.size != 1:
        return value.tolist()
    is_fraction = np.issubdtype(value.dtype, np.floating)
    return float(str(value.flat[0])) if is_fraction else value.item()  # A float32's 0.7 stays 0.7.


def _as_reply(answer: Any) -> str:
    def fallback(value: Any) -> Any:
        return _from_numpy(value) if isinstance(value, np.generic | np.ndarray) else str(value)

    if isinstance(answer, str):
        return answer
    if answer is None:
        raise CallError("the function returned None")
    fields = answer if isinstance(answer, Mapping) else {"verdict": answer}
    try:
        return json.dumps(dict(fields), default=fallback)
    except (TypeError, ValueError) as error:
        raise CallError(f"what the function returned is not JSON: {error}") from None


def _code_identity(target: Any, seen: set[int]) -> object:
    """A function's code, with the plain values and the functions of its module that it uses.

    Lists, dictionaries and clients are left out, since they change as it runs. A `version`
    attribute on the function stands for those.
    """
    if isinstance(target, SCALAR_TYPES):
        return repr(target)
    if isinstance(target, tuple):
        return [_code_identity(part, seen) for part in target]
    if isinstance(target, frozenset):
        return sorted(map(repr, target))
    if isinstance(target, CodeType):
        return [target.co_code.hex(), target.co_names, _code_identity(target.co_consts, seen)]
    if not callable(target) or isinstance(target, type) or id(target) in seen:
        return None
    seen.add(id(target))
    version = getattr(target, "version", None)
    if isinstance(target, functools.partial):
        return _code_identity(
            (version, target.func, target.args, *sorted(target.keywords.items())), seen
        )
    if not inspect.isfunction(target):
        method = getattr(target, "__func__", type(target).__call__)
        state = sorted(getattr(_owner(target), "__dict__", {}).items())
        if isinstance(
            class_version := getattr(type(_owner(target)), "version", None), VERSION_TYPES
        ):
            state.append(("version", class_version))
        return _code_identity((method if inspect.isfunction(method) else None, *state), seen)
    used = {name: target.__globals__.get(name) for name in _global_names(target.__code__)}
    used |= inspect.getclosurevars(target).nonlocals
    own = [
        (name, value)
        for name, value in sorted(used.items())
        if not callable(value) or getattr(value, "__module__", None) == target.__module__
    ]
    defaults = (target.__defaults__, *sorted((target.__kwdefaults__ or {}).items()))
    wrapped = getattr(target, "__wrapped__", None)
    return _code_identity((version, target.__code__, wrapped, defaults, *own), seen)


def _global_names(code: CodeType) -> set[str]:
    inner = [_global_names(part) for part in code.co_consts if isinstance(part, CodeType)]
    return set(code.co_names).union(*inner)


def load_function(place: str) -> Callable[..., Any]:
    """The function that `FILE:FUNCTION` names. The file may import those beside it."""
    file, _, name = place.rpartition(":")
    if not file or not name.isidentifier():
        spec = f"python:{place}"
        raise InputError("`judge` is {spec}. Write python:FILE:FUNCTION.", spec=quoted(spec))
    module = _import_file(Path(file))
    function: Callable[..., Any] | None = getattr(module, name, None)
    if not callable(function):
        namespace = vars(module)
        defined = [
            key
            for key, value in namespace.items()
            if inspect.isfunction(value) and value.__globals__ is namespace
        ]
        raise InputError(
            "{path} has no function {name}. It has {defined}.",
            path=Path(file),
            name=quoted(name),
            defined=listing(defined) or "none",
        )
    return function


def _import_file(path: Path) -> ModuleType:
    """Compiled from the source each time, since cached bytecode can miss a quick edit."""
    try:
        source = path.read_bytes()
    except OSError as error:
        raise cannot_read(path, error) from None
    module = ModuleType(f"judgecal_judge_{path.stem}")
    module.__file__ = str(path.resolve())
    sys.modules[module.__name__] = module
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.insert(0, folder)
    try:
        exec(compile(source, module.__file__, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == module.__file__]
        line = f", line {lines[-1]}" if lines else ""
        cause = redact_keys(f"{type(error).__name__}: {error}")
        raise InputError(
            "{path}{line} does not load: {cause}. Fix it.", path=path, line=line, cause=cause
        ) from None
    return module
