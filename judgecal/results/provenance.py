"""Record in a result what made it. A new argument of a public function is recorded by itself."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import wraps
from os import PathLike
from typing import Any, ParamSpec, TypeVar, cast, get_args

import numpy as np

from judgecal.io.checksums import companion_hash, content_hash
from judgecal.io.sources import Source
from judgecal.results.audit import CriteriaAudit
from judgecal.results.base import Provenance, Result, ResultFrame
from judgecal.version import __version__

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned", bound=Result | ResultFrame[Any])
Public = Callable[Arguments, Returned]
NOT_SETTINGS = ("on_progress", "force")


def recorded(*inputs: str) -> Callable[[Public[Arguments, Returned]], Public[Arguments, Returned]]:
    """Give a function's result its provenance. `inputs` names the arguments that are hashed."""

    def decorate(function: Public[Arguments, Returned]) -> Public[Arguments, Returned]:
        signature = inspect.signature(function)

        @wraps(function)
        def call(*positional: Arguments.args, **named: Arguments.kwargs) -> Returned:
            given = _given(function.__name__, signature, positional, named)
            # Before the call, since `sample` may write over the sheet that it adds to.
            read = {name: given.pop(name) for name in inputs if name in given}
            provenance = provenance_of(given, read)
            return cast(Returned, _stamped(function(*positional, **named), provenance))

        return call

    return decorate


def provenance_of(settings: Mapping[str, Any], inputs: Mapping[str, object]) -> Provenance:
    """The record of these settings, and of these inputs and how they were read."""
    plain, hashes = _setting(settings), {}
    for name, thing in inputs.items():
        if _is_empty(thing):
            continue
        plain |= _how_read(name, thing)
        if digest := content_hash(thing.to_dict() if isinstance(thing, Result) else thing):
            hashes[name] = digest
            if beside := companion_hash(thing):
                hashes[f"read_with_{name}"] = beside
        elif isinstance(thing, str) or name == "rubric":  # Such as the names of ready rubrics.
            plain[name] = _setting(thing)
    return Provenance(__version__, plain, hashes)


def _given(
    name: str, signature: inspect.Signature, positional: tuple[Any, ...], named: dict[str, Any]
) -> dict[str, Any]:
    """Every argument that has a value, with those that came as `**options` among them."""
    bound = signature.bind(*positional, **named)
    bound.apply_defaults()
    given = dict(bound.arguments)
    if options := given.pop("options", None):
        [declared] = get_args(signature.parameters["options"].annotation)
        for unknown in options.keys() - declared.__annotations__.keys():
            raise TypeError(f"{name}() got an unexpected keyword argument {unknown!r}")
        given |= options
    return {key: v for key, v in given.items() if not _is_empty(v) and key not in NOT_SETTINGS}


def _is_empty(value: object) -> bool:
    return value is None or (isinstance(value, tuple | list | dict) and not value)


def _how_read(name: str, table: object) -> dict[str, Any]:
    source = table[0] if isinstance(table, tuple) and table else table
    if not isinstance(source, Source):
        return {}
    how: dict[str, object] = {
        "columns": source.columns,
        "sheet": source.sheet,
        "encoding": source.encoding,
    }
    how |= {"by_row": source.by_row}
    stated = {key: _setting(value) for key, value in how.items() if value}
    return {name: stated} if stated else {}


def _setting(value: Any) -> Any:
    """A setting as JSON. A function or a generator is given by its name."""
    if isinstance(value, np.generic | np.ndarray):
        return _setting(value.tolist())
    if isinstance(value, PathLike) or (isinstance(value, float) and not np.isfinite(value)):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {str(key): _setting(entry) for key, entry in value.items()}
    if isinstance(value, tuple | list | range):
        return [_setting(entry) for entry in value]
    return getattr(value, "__name__", type(value).__name__)


def _stamped(result: Result | ResultFrame[Any], provenance: Provenance) -> object:
    if isinstance(result, ResultFrame):
        result.summary = replace(result.summary, provenance=provenance)
        return result
    if isinstance(result, CriteriaAudit):
        each = tuple(replace(audit, provenance=provenance) for audit in result.criteria)
        return replace(result, criteria=each, provenance=provenance)
    return replace(result, provenance=provenance)
