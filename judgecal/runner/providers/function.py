"""Any Python function as a judge."""

import asyncio
import functools
import inspect
import json
import sys
import traceback
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from inspect import isfunction
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numpy as np

from judgecal.messages import InputError, listing, quoted
from judgecal.runner.prompts import Prompt
from judgecal.runner.providers.base import CallError, Judge, Reply, without_keys

# merged from runner.providers.function: Any Python function as a judge.

PLAIN = (str, bytes, int, float, bool, type(None))
VERSIONS = (str, bytes, int, float, tuple)


class FunctionJudge(Judge):
    """Calls `function(prompt)`, which may be async.

    It returns the reply as JSON text or as a mapping, or else the bare verdict. Nothing shows
    when the code and data that it draws on change, so its replies last only if it has a `version`.
    """

    sees_row = True

    def __init__(self, name: str | None, function: Callable[..., Any]) -> None:
        inner = getattr(function, "func", function)
        self.name = self.model = name or getattr(inner, "__name__", type(inner).__name__)
        self._function = function
        _check_signature(self.name, function)
        versions = (getattr(each, "version", None) for each in (function, inner, _owner(inner)))
        self.replies_last = any(isinstance(version, VERSIONS) for version in versions)
        self._identity = [self.name, _describe(function, set())]

    @property
    def identity(self) -> object:
        return self._identity

    def open(self, concurrency: int) -> None:
        self._threads = ThreadPoolExecutor(concurrency)

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def ask(self, prompt: Prompt) -> Reply:
        try:
            loop = asyncio.get_running_loop()
            answer = await loop.run_in_executor(self._threads, self._function, prompt)
            if inspect.isawaitable(answer):
                answer = await answer
        except (Exception, SystemExit) as error:
            raise CallError(without_keys(f"{type(error).__name__}: {error}")) from None
        return Reply(_as_reply(_plain(answer)))


def _check_signature(name: str, function: Callable[..., Any]) -> None:
    try:
        inspect.signature(function, follow_wrapped=False).bind("prompt")
    except ValueError:  # Some built-in functions have no signature to read.
        return
    except TypeError:
        raise InputError(
            f"The judge {name} must take one argument, as in def {name}(prompt). Each column is "
            "then in prompt.row."
        ) from None


def _owner(function: object) -> object:
    return getattr(function, "__self__", function)


def _plain(value: Any) -> Any:
    """A numpy value as Python's own. An array of one is its entry."""
    if not isinstance(value, np.generic | np.ndarray):
        return value
    if value.size != 1:
        return value.tolist()
    is_fraction = np.issubdtype(value.dtype, np.floating)
    return float(str(value.flat[0])) if is_fraction else value.item()  # A float32's 0.7 stays 0.7.


def _as_reply(answer: Any) -> str:
    def other(value: Any) -> Any:
        return _plain(value) if isinstance(value, np.generic | np.ndarray) else str(value)

    if isinstance(answer, str):
        return answer
    if answer is None:
        raise CallError("the function returned None")
    fields = answer if isinstance(answer, Mapping) else {"verdict": answer}
    try:
        return json.dumps(dict(fields), default=other)
    except (TypeError, ValueError) as error:
        raise CallError(f"what the function returned is not JSON: {error}") from None


def _describe(thing: Any, seen: set[int]) -> object:
    """A function's code, with the plain values and the functions of its module that it uses.

    Lists, dictionaries and clients are left out, since they change as it runs. A `version`
    attribute on the function stands for those.
    """
    if isinstance(thing, PLAIN):
        return repr(thing)
    if isinstance(thing, tuple):
        return [_describe(part, seen) for part in thing]
    if isinstance(thing, frozenset):
        return sorted(map(repr, thing))
    if isinstance(thing, CodeType):
        return [thing.co_code.hex(), thing.co_names, _describe(thing.co_consts, seen)]
    if not callable(thing) or isinstance(thing, type) or id(thing) in seen:
        return None
    seen.add(id(thing))
    version = getattr(thing, "version", None)
    if isinstance(thing, functools.partial):
        return _describe((version, thing.func, thing.args, *sorted(thing.keywords.items())), seen)
    if not inspect.isfunction(thing):
        method = getattr(thing, "__func__", type(thing).__call__)
        state = sorted(getattr(_owner(thing), "__dict__", {}).items())
        if isinstance(of_class := getattr(type(_owner(thing)), "version", None), VERSIONS):
            state.append(("version", of_class))
        return _describe((method if inspect.isfunction(method) else None, *state), seen)
    used = {name: thing.__globals__.get(name) for name in _names(thing.__code__)}
    used |= inspect.getclosurevars(thing).nonlocals
    own = [
        (name, value)
        for name, value in sorted(used.items())
        if not callable(value) or getattr(value, "__module__", None) == thing.__module__
    ]
    defaults = (thing.__defaults__, *sorted((thing.__kwdefaults__ or {}).items()))
    wrapped = getattr(thing, "__wrapped__", None)
    return _describe((version, thing.__code__, wrapped, defaults, *own), seen)


def _names(code: CodeType) -> set[str]:
    inner = [_names(part) for part in code.co_consts if isinstance(part, CodeType)]
    return set(code.co_names).union(*inner)


# merged from runner.providers.python_files: A judge function from a file of Python.


def load_function(place: str) -> Callable[..., Any]:
    """The function that `FILE:FUNCTION` names. The file may import those beside it."""
    file, _, name = place.rpartition(":")
    if not file or not name.isidentifier():
        raise InputError(f"`judge` is {quoted('python:' + place)}. Write python:FILE:FUNCTION.")
    module = _run_file(Path(file))
    function: Callable[..., Any] | None = getattr(module, name, None)
    if not callable(function):
        own = [
            n for n, f in vars(module).items() if isfunction(f) and f.__globals__ is vars(module)
        ]
        raise InputError(f"{file} has no function {quoted(name)}. It has {listing(own) or 'none'}.")
    return function


def _run_file(path: Path) -> ModuleType:
    """Compiled from the source each time, since cached bytecode can miss a quick edit."""
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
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
        said = without_keys(f"{type(error).__name__}: {error}")
        raise InputError(f"{path}{line} does not load: {said}. Mend it.") from None
    return module
