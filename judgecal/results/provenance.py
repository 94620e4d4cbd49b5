"""Record a result's provenance: the release, the settings and the hashes of the inputs."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial, wraps
from os import PathLike
from pathlib import Path
from threading import Thread
from typing import Any, ParamSpec, TypeVar, cast

import numpy as np

from judgecal.data.options import DESCRIPTIONS, with_descriptions
from judgecal.ingest.arguments import takes_tables
from judgecal.ingest.project import Project, is_unset, reads_project
from judgecal.io.checksums import companion_hash, content_hash
from judgecal.io.seals import file_checksum
from judgecal.io.sources import Source, unwrap_source
from judgecal.results.audit import CriteriaAudit
from judgecal.results.base import COMPANION_PREFIX, Provenance, Result, ResultFrame
from judgecal.version import __version__

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned", bound=Result | ResultFrame[Any])
Public = Callable[Arguments, Returned]
NOT_SETTINGS = ("on_progress", "force")
NEVER_REPLACED = {"verdicts", "outputs"}
"""A function's `output` may replace another input, as `sample` does the sheet that it adds to."""


def recorded(
    *inputs: str, described: Mapping[str, str] | None = None
) -> Callable[[Public[Arguments, Returned]], Public[Arguments, Returned]]:
    """Decorate a public function so that its result records its arguments.

    Its tables may then be records, Series or arrays.
    Its `project` fills in the arguments that are left out, and keeps an analysis in its history.
    Its help gains the descriptions of the shared options that its docstring leaves out.

    Args:
        inputs: The arguments that are recorded as hashes. All others are settings.
        described: The descriptions of further shared options, by name.
    """

    def decorate(function: Public[Arguments, Returned]) -> Public[Arguments, Returned]:
        signature = inspect.signature(function)

        @wraps(function)
        def call(*positional: Arguments.args, **named: Arguments.kwargs) -> Returned:
            given = _bound_arguments(signature, positional, named)
            sources = {name: given.pop(name) for name in inputs if name in given}
            with pending_provenance(given, sources) as provenance:
                if "output" in given and not sources.keys() <= NEVER_REPLACED:
                    provenance()  # The hashes must be of the files as they were.
                result = function(*positional, **named)
            return cast(Returned, _with_provenance(result, provenance()))

        with_project = reads_project(call, inputs)

        @wraps(function)
        def logged(*positional: Any, **named: Any) -> Returned:
            if named.get("project") is None:
                return with_project(*positional, **named)
            # The log's records import every type of result, which is slow.
            from judgecal.results.analysis_log import record_analysis

            project = named["project"] = Project.load(named["project"])
            result = with_project(*positional, **named)
            arguments = signature.bind_partial(*positional).arguments | named
            record_analysis(result, project.path, arguments, project.command)
            return result if project.command else _with_project_hash(result, project)

        logged.__doc__ = with_descriptions(function, {**DESCRIPTIONS, **(described or {})})
        return takes_tables(logged, inputs)

    return decorate


@contextmanager
def pending_provenance(
    settings: Mapping[str, Any], inputs: Mapping[str, object]
) -> Iterator[Callable[[], Provenance]]:
    """Hash input files in a thread while the block parses them. Call what it yields for the result.

    If some input is not a file, all are hashed before the block: a DataFrame is not safe to share
    between threads, and a folder may gain a file.
    """
    compute = cache(partial(_provenance, settings, inputs))
    given = [source for source in inputs.values() if not is_unset(source)]
    if not given or not all(map(_is_files, given)):
        compute()
        yield compute
        return
    # Not an executor, which refuses work once the main thread has ended.
    thread = Thread(target=compute)

    def provenance() -> Provenance:
        thread.join()
        return compute()

    thread.start()
    try:
        yield provenance
    finally:
        thread.join()


def _is_files(source: object) -> bool:
    """Whether an input is a regular file, or a list of them."""
    given = map(unwrap_source, source if isinstance(source, tuple | list) else [source])
    try:
        return all(isinstance(each, str | PathLike) and Path(each).is_file() for each in given)
    except OSError:  # Such as a prompt that is too long to be a file's name.
        return False


def _provenance(settings: Mapping[str, Any], inputs: Mapping[str, object]) -> Provenance:
    """The provenance for these settings and inputs, with the options for reading each input."""
    values, hashes = _as_json(settings), {}
    for name, source in inputs.items():
        if is_unset(source):
            continue
        if name == "verdicts" and isinstance(source, Mapping):  # A table for each judge's name.
            source = tuple(source.values())
        values |= _source_options(name, source)
        if digest := content_hash(source.to_dict() if isinstance(source, Result) else source):
            hashes[name] = digest
            if companion := companion_hash(source):
                hashes[COMPANION_PREFIX + name] = companion
        elif isinstance(source, str) or name == "rubric":  # Such as the names of built-in rubrics.
            values[name] = _as_json(source)
    return Provenance(__version__, values, hashes)


def _bound_arguments(
    signature: inspect.Signature, positional: tuple[Any, ...], named: dict[str, Any]
) -> dict[str, Any]:
    """Every argument that has a value, including the defaults."""
    bound = signature.bind(*positional, **named)
    bound.apply_defaults()
    given = {
        name: value
        for name, value in bound.arguments.items()
        if not is_unset(value) and name not in NOT_SETTINGS
    }
    if "seed" in given and "rng" in signature.parameters:  # They are one setting.
        given.setdefault("rng", given.pop("seed"))
    return given


def _source_options(name: str, table: object) -> dict[str, Any]:
    source = table[0] if isinstance(table, tuple | list) else table
    if not isinstance(source, Source):
        return {}
    options: dict[str, object] = {
        "columns": source.columns,
        "sheet": source.sheet,
        "encoding": source.encoding,
        "by_row": source.by_row,
        "agent_aliases": source.agent_aliases,
        "skip_ungraded": source.skip_ungraded,
    }
    stated = {key: _as_json(value) for key, value in options.items() if value}
    return {name: stated} if stated else {}


def _as_json(value: Any) -> Any:
    """A setting as JSON. A function or a generator is given by its name."""
    if hasattr(value, "tolist"):  # From NumPy or pandas.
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


def _with_project_hash(result: Returned, project: Project) -> Returned:
    """Record the project among the inputs, so that a suggested call names it too."""
    made = (result.summary if isinstance(result, ResultFrame) else result).provenance
    if made is None or not project.path.is_file():
        return result
    inputs = made.inputs | {"project": file_checksum(project.path)}
    return cast(Returned, _with_provenance(result, replace(made, inputs=inputs)))


def _with_provenance(result: Result | ResultFrame[Any], provenance: Provenance) -> object:
    if isinstance(result, ResultFrame):
        result.summary = replace(result.summary, provenance=provenance)
        return result
    if isinstance(result, CriteriaAudit):
        audits = tuple(replace(audit, provenance=provenance) for audit in result.criteria)
        return replace(result, criteria=audits, provenance=provenance)
    return replace(result, provenance=provenance)
