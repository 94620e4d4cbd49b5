"""Record a result's provenance: the release, the settings and the hashes of the inputs."""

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
    """Decorate a public function so that its result records its arguments.

    Args:
        inputs: The arguments that are recorded as hashes. All others are settings.
    """

    def decorate(function: Public[Arguments, Returned]) -> Public[Arguments, Returned]:
        signature = inspect.signature(function)

        @wraps(function)
        def call(*positional: Arguments.args, **named: Arguments.kwargs) -> Returned:
            given = _bound_arguments(function.__name__, signature, positional, named)
            # Before the call, since `sample` may write over the sheet that it adds to.
            sources = {name: given.pop(name) for name in inputs if name in given}
            provenance = provenance_of(given, sources)
            return cast(Returned, _with_provenance(function(*positional, **named), provenance))

        return call

    return decorate


def provenance_of(settings: Mapping[str, Any], inputs: Mapping[str, object]) -> Provenance:
    """The provenance for these settings and inputs, with the options for reading each input."""
    values, hashes = _as_json(settings), {}
    for name, source in inputs.items():
        if _is_empty(source):
            continue
        values |= _source_options(name, source)
        if digest := content_hash(source.to_dict() if isinstance(source, Result) else source):
            hashes[name] = digest
            if companion := companion_hash(source):
                hashes[f"read_with_{name}"] = companion
        elif isinstance(source, str) or name == "rubric":  # Such as the names of built-in rubrics.
            values[name] = _as_json(source)
    return Provenance(__version__, values, hashes)


def _bound_arguments(
    name: str, signature: inspect.Signature, positional: tuple[Any, ...], named: dict[str, Any]
) -> dict[str, Any]:
    """Every argument that has a value, including those passed as `**options`."""
    bound = signature.bind(*positional, **named)
    bound.apply_defaults()
    given = dict(bound.arguments)
    if options := given.pop("options", None):
        [declared] = get_args(signature.parameters["options"].annotation)
        for unknown in options.keys() - declared.__annotations__.keys():
            raise TypeError(f"{name}() got an unexpected keyword argument {unknown!r}")
        given |= options
    return {
        key: value
        for key, value in given.items()
        if not _is_empty(value) and key not in NOT_SETTINGS
    }


def _is_empty(value: object) -> bool:
    return value is None or (isinstance(value, tuple | list | dict) and not value)


def _source_options(name: str, table: object) -> dict[str, Any]:
    source = table[0] if isinstance(table, tuple) and table else table
    if not isinstance(source, Source):
        return {}
    options: dict[str, object] = {
        "columns": source.columns,
        "sheet": source.sheet,
        "encoding": source.encoding,
        "by_row": source.by_row,
    }
    stated = {key: _as_json(value) for key, value in options.items() if value}
    return {name: stated} if stated else {}


def _as_json(value: Any) -> Any:
    """A setting as JSON. A function or a generator is given by its name."""
    if isinstance(value, np.generic | np.ndarray):
        return _as_json(value.tolist())
    if isinstance(value, PathLike) or (isinstance(value, float) and not np.isfinite(value)):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {str(key): _as_json(entry) for key, entry in value.items()}
    if isinstance(value, tuple | list | range):
        return [_as_json(entry) for entry in value]
    return getattr(value, "__name__", type(value).__name__)


def _with_provenance(result: Result | ResultFrame[Any], provenance: Provenance) -> object:
    if isinstance(result, ResultFrame):
        result.summary = replace(result.summary, provenance=provenance)
        return result
    if isinstance(result, CriteriaAudit):
        audits = tuple(replace(audit, provenance=provenance) for audit in result.criteria)
        return replace(result, criteria=audits, provenance=provenance)
    return replace(result, provenance=provenance)
