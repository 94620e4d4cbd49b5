"""The log of a project's analyses: a folder beside the project file, with a JSON file for each.

No file is written twice, so concurrent commands need no lock, and branches merge cleanly.
"""

import json
import os
import secrets
import sys
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

from judgecal.ingest.project import values_of
from judgecal.io.atomic import atomic_write
from judgecal.io.checksums import companion_hash, content_hash
from judgecal.io.sources import unwrap_source
from judgecal.messages import Message, Notice, printable
from judgecal.results.base import COMPANION_PREFIX, Provenance, Result, ResultFrame
from judgecal.results.history import Analysis, AnalysisInput, InputState, judge_fingerprints

FOLDER = ".judgecal-history"
FORMAT_VERSION = 1
ANALYSES = ("audit", "calibrate", "route", "compare", "correct", "gate", "monitor")


def record_analysis(
    result: object, project: Path, arguments: Mapping[str, Any], command: str | None = None
) -> None:
    """Add a result to a project's log, if it is an analysis. A failure to write only warns.

    Args:
        arguments: Those of the function that made it, for the paths of its inputs.
        command: The command as it was typed, if it was.
    """
    if isinstance(result, ResultFrame):
        result = result.summary
    if not (isinstance(result, Result) and result.command in ANALYSES and result.provenance):
        return
    now, provenance = datetime.now(UTC), result.provenance
    analysis = Analysis(
        date=now.isoformat(timespec="seconds"),
        command=command or f"judgecal.{result.command}()",
        version=provenance.version,
        settings=provenance.settings,
        inputs=tuple(_inputs(provenance, arguments, project)),
        fingerprints=judge_fingerprints(result),
        result=result.answer_sentences(),
        exit_code=result.exit_code,
    )
    entry = {"format_version": FORMAT_VERSION, **asdict(analysis)}
    for each in entry["inputs"]:
        del each["state"]
    name = f"{now:%Y%m%dT%H%M%S.%f}-{secrets.token_hex(4)}.json"
    try:
        with atomic_write(project.parent / FOLDER / name) as file:
            file.write(json.dumps(entry, indent=2, default=str).encode())
    except OSError as error:
        message = Message(
            "This analysis is not in the history: cannot write to {folder} ({reason}).",
            folder=project.parent / FOLDER,
            reason=error.strerror,
        )
        print(printable(message), file=sys.stderr)  # A filter could make a warning an error.


def _inputs(
    provenance: Provenance, arguments: Mapping[str, Any], project: Path
) -> Iterator[AnalysisInput]:
    given, hashes = {**arguments, "project": project}, dict(provenance.inputs)
    if "inventory" in hashes and isinstance(policy := given.get("policy"), str | os.PathLike):
        given["inventory"] = Path(policy).parent / provenance.settings["inventory"]
    if digest := content_hash(project):
        hashes["project"] = digest
    for name, digest in hashes.items():
        if not name.startswith(COMPANION_PREFIX):
            paths = _stored_paths(given.get(name), project.parent)
            yield AnalysisInput(name, paths, digest, hashes.get(COMPANION_PREFIX + name))


def _stored_paths(argument: object, folder: Path) -> tuple[str, ...]:
    """An argument's paths, if it has nothing else. Those in the folder survive its being moved."""
    paths, root = [], folder.resolve()
    for each in map(unwrap_source, values_of(argument)):
        if not isinstance(each, str | os.PathLike):
            return ()
        path = Path(each).parent.resolve() / Path(each).name  # A link may lead elsewhere later.
        paths.append((path.relative_to(root) if path.is_relative_to(root) else path).as_posix())
    return tuple(paths)


def read_analyses(project: Path) -> tuple[list[Analysis], list[Notice]]:
    """A project's analyses, oldest first, and a warning for each file that cannot be read."""
    from pydantic import TypeAdapter

    validator = TypeAdapter(Analysis)
    analyses, notices = [], []
    for path in sorted((project.parent / FOLDER).glob("*.json")):
        try:
            entry = json.loads(path.read_bytes())
            if entry["format_version"] <= FORMAT_VERSION:
                analyses.append(validator.validate_python(entry))
                continue
            message = Message("Left out: {path} has a later format. Upgrade judgecal.", path=path)
        except (OSError, ValueError, LookupError, TypeError):
            message = Message("Left out: {path} cannot be read. Restore or delete it.", path=path)
        notices.append(Notice("unreadable_history", message))

    @cache
    def current_hashes(names: tuple[str, ...]) -> tuple[str | None, str | None]:
        paths = [project.parent / name for name in names]
        return content_hash(paths), companion_hash(paths)

    def state(given: AnalysisInput) -> InputState:
        if not given.paths:
            return "unknown"
        hashes = current_hashes(given.paths)
        if hashes[0] is None:
            return "missing"
        return "unchanged" if hashes == (given.sha256, given.read_with) else "changed"

    return [
        replace(analysis, inputs=tuple(replace(i, state=state(i)) for i in analysis.inputs))
        for analysis in analyses
    ], notices
