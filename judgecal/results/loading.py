"""Read a result back from its JSON."""

import json
from collections.abc import Mapping
from functools import cache
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from judgecal.data.outcomes import OUTCOMES
from judgecal.io import limits
from judgecal.io.json_files import parse_json
from judgecal.messages import InputError, quoted
from judgecal.results.audit import MIXED_KIND, Audit, CriteriaAudit, CriteriaLabelAudit, LabelAudit
from judgecal.results.base import SCHEMA_VERSION, Result, json_names
from judgecal.results.comparison import Comparison, Counts
from judgecal.results.correction import BatchCorrection, Correction
from judgecal.results.gate import Gate
from judgecal.results.monitor import Monitor
from judgecal.results.plan import Plan
from judgecal.results.run import DryRun, Probe, RunSummary
from judgecal.results.summaries import AnchorSummary, Demo, ImportSummary, SampleSummary

if TYPE_CHECKING:
    from pydantic import TypeAdapter

RESULTS: list[type] = [
    *(Audit, CriteriaAudit, Comparison, Counts, Correction, BatchCorrection, Gate, Monitor, Plan),
    *(DryRun, RunSummary, Probe, Demo, ImportSummary, SampleSummary),
    *(LabelAudit, CriteriaLabelAudit, AnchorSummary),
]
ResultSource = str | PathLike[str] | Mapping[str, Any] | Result


def load(source: ResultSource) -> Result:
    """Read any result back, to print, draw or pass on.

    Args:
        source: A file that `--json` wrote, with this release or an earlier one, or what
            `to_dict` gave.

    Returns:
        The result, of the class that it had. Whatever an earlier release did not record is `None`.

    Raises:
        InputError: If it is no result, is damaged, or comes from a later format.

    Example:
        >>> saved = judgecal.counts("9/10").to_dict()
        >>> judgecal.load(saved).arms[0].passes
        9
    """
    from pydantic import ValidationError

    if isinstance(source, Result):
        return source
    name = name_of(source)
    document = source if isinstance(source, Mapping) else _read(Path(source))
    kind = _class_of(document, name)
    try:
        [result] = _reader(kind).validate_json(json.dumps([dict(document)]))
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"][1:]))
        raise InputError(f"{name} is damaged at {where}: {first['msg']}. Make it again.") from None
    return result


def name_of(source: ResultSource) -> str:
    """What to call a result in a message."""
    return "The result" if isinstance(source, Mapping | Result) else str(source)


def _read(path: Path) -> Any:
    try:
        limits.check_size(path.stat().st_size, limits.FILE_BYTES, f"{path} has")
        return parse_json(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def _class_of(document: Any, name: str) -> type:
    """The class whose fields are most like the document's."""
    if not isinstance(document, Mapping) or "schema_version" not in document:
        raise InputError(f"{name} is not a result of judgecal. Give a file that --json wrote.")
    if document["schema_version"] != SCHEMA_VERSION:
        raise InputError(
            f"{name} has schema version {quoted(document['schema_version'])} and this judgecal "
            f"reads version {SCHEMA_VERSION}. Upgrade judgecal."
        )
    if document.get("kind") not in [None, MIXED_KIND, *(outcome.kind for outcome in OUTCOMES)]:
        raise InputError(f"{name} is about {quoted(document['kind'])} verdicts. Upgrade judgecal.")

    def likeness(kind: type) -> float:
        names = json_names(kind).keys()
        return len(names & document.keys()) / len(names | document.keys())

    return max(RESULTS, key=likeness)


@cache
def _reader(kind: type) -> "TypeAdapter[list[Result]]":
    """A list of one is read, since pydantic takes no settings for a bare dataclass."""
    from pydantic import ConfigDict, TypeAdapter

    settings = ConfigDict(
        alias_generator=lambda name: name.removesuffix("_"),
        allow_inf_nan=False,
        arbitrary_types_allowed=True,
        strict=True,
    )
    return TypeAdapter(list[kind], config=settings)  # type: ignore[valid-type]
