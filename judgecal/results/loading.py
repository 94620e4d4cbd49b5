"""Read a result back from its JSON, whichever release wrote it.

The `type` tag chooses the class, and pydantic validates the fields. Releases 0.1.0 and 0.2.0 wrote
no tag and no message parts, so the second half of this module recovers both.
"""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass, replace
from functools import cache
from os import PathLike
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath
from typing import TYPE_CHECKING, Any, cast

from judgecal.data.outcomes import OUTCOMES
from judgecal.io import limits
from judgecal.io.json_files import parse_json
from judgecal.messages import InputError, Message, Part, cannot_read, file_name, quoted
from judgecal.results.audit import MIXED_KIND, Audit, CriteriaAudit, CriteriaLabelAudit, LabelAudit
from judgecal.results.base import MESSAGE_PARTS, SCHEMA_VERSION, Result
from judgecal.results.calibration import Calibration, RouteSummary
from judgecal.results.comparison import Comparison, Counts
from judgecal.results.correction import BatchCorrection, Correction
from judgecal.results.gate import Gate
from judgecal.results.history import History
from judgecal.results.monitor import Monitor
from judgecal.results.plan import Plan
from judgecal.results.run import DryRun, Probe, RunSummary
from judgecal.results.summaries import AnchorSummary, Demo, ImportSummary, SampleSummary

if TYPE_CHECKING:
    from pydantic import TypeAdapter

RESULTS: tuple[type[Result], ...] = (
    Audit,
    CriteriaAudit,
    LabelAudit,
    CriteriaLabelAudit,
    Comparison,
    Counts,
    Correction,
    BatchCorrection,
    Gate,
    Monitor,
    Plan,
    DryRun,
    RunSummary,
    Probe,
    Demo,
    ImportSummary,
    SampleSummary,
    AnchorSummary,
    History,
    Calibration,
    RouteSummary,
)
"""Every class of result."""
UNTAGGED_TYPES: dict[type[Result], str] = {
    Audit: "headline_judges",
    CriteriaAudit: "criteria",
    LabelAudit: "people",
    CriteriaLabelAudit: "label_audits",
    Comparison: "conclusion",
    Counts: "arms",
    Correction: "tilt_to_erase",
    BatchCorrection: "status",
    Gate: "decision",
    Monitor: "alarms",
    Plan: "design",
    DryRun: "prompt",
    RunSummary: "graded",
    Probe: "effects",
    Demo: "true_gap",
    ImportSummary: "tool",
    SampleSummary: "n_rows",
    AnchorSummary: "n_anchors",
}
"""The classes that were stored without a tag, each with a key that no later one here has.
The list is closed: a new class has a tag, and belongs in `RESULTS` alone."""
ResultSource = str | PathLike[str] | Mapping[str, Any] | Result


def load(source: ResultSource) -> Any:
    """Read any result back, to print, draw or pass on.

    Args:
        source: A file that `--json` wrote, with this release or an earlier one, or what
            `to_dict` gave.

    Returns:
        The result, of the class that it had. Whatever an earlier release did not record is `None`.
        For a type checker, name that class, as in `audit: judgecal.Audit = judgecal.load(path)`.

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
    name = result_name(source)
    document = source if isinstance(source, Mapping) else _read_json(Path(source))
    _check_version(document, name)
    result_class: type = _result_class(document, name)
    try:
        result: Result = _validator(result_class).validate_json(json.dumps([dict(document)]))[0]
    except ValidationError as error:
        first = error.errors()[0]
        raise _damaged(name, ".".join(map(str, first["loc"][1:])), first["msg"]) from None
    if "type" not in document:
        return _map_strings(result, _parse_untagged_message)
    messages = _stored_messages(document, name)
    return _map_strings(result, lambda _, text: messages.get(text, text))


def result_name(source: ResultSource) -> Message:
    """What to call a result in a message."""
    if isinstance(source, Mapping | Result):
        return Message("The result")
    return file_name(Path(source))


def _read_json(path: Path) -> Any:
    try:
        limits.check_size(path.stat().st_size, limits.FILE_BYTES, Message("{path} has", path=path))
        return parse_json(path.read_bytes(), result_name(path))
    except OSError as error:
        raise cannot_read(path, error) from None


def _damaged(name: Message, field: str, problem: str) -> InputError:
    return InputError(
        "{name} is damaged at {field}: {problem}. Run the analysis again.",
        name=name,
        field=field,
        problem=problem,
    )


def _check_version(document: Any, name: Message) -> None:
    """Refuse a document that is not a result, or that only a later release can read."""
    if not isinstance(document, Mapping) or "schema_version" not in document:
        raise InputError(
            "{name} is not a result of judgecal. Give a result that was saved as JSON.", name=name
        )
    if document["schema_version"] != SCHEMA_VERSION:
        raise InputError(
            "{name} has schema version {found} and this judgecal reads version {known}. "
            "Upgrade judgecal.",
            name=name,
            found=quoted(document["schema_version"]),
            known=SCHEMA_VERSION,
        )
    if document.get("kind") not in [None, MIXED_KIND, *(outcome.kind for outcome in OUTCOMES)]:
        raise InputError(
            "{name} is about {kind} verdicts. Upgrade judgecal.",
            name=name,
            kind=quoted(document["kind"]),
        )


def _result_class(document: Mapping[str, Any], name: Message) -> type[Result]:
    if "type" not in document:
        for result_class, key in UNTAGGED_TYPES.items():
            if key in document:
                return result_class
        raise _damaged(name, "type", "Field required")
    for result_class in RESULTS:
        if result_class.type == document["type"]:
            return result_class
    raise InputError(
        "{name} is a result of the unknown type {tag}. Upgrade judgecal.",
        name=name,
        tag=quoted(document["type"]),
    )


@cache
def _validator(result_class: type) -> "TypeAdapter[list[Result]]":
    """A validator for a list of results, since pydantic takes no config for a bare dataclass."""
    from pydantic import ConfigDict, TypeAdapter

    config = ConfigDict(
        alias_generator=lambda name: name.removesuffix("_"),
        allow_inf_nan=False,
        arbitrary_types_allowed=True,
        strict=True,
    )
    return TypeAdapter(list[result_class], config=config)  # type: ignore[valid-type]


def _stored_messages(document: Mapping[str, Any], name: Message) -> dict[str, Message]:
    """The document's messages that name a path or an option, by their text."""

    def read_part(part: object) -> Part:
        match part:
            case str():
                return part
            case {"path": str(path)}:
                return _as_path(path)
            case {"option": str(option)}:
                return Message(option)
        raise TypeError(part)

    try:
        stored = document.get(MESSAGE_PARTS, ())
        messages = [Message.from_parts(map(read_part, parts)) for parts in stored]
    except TypeError:
        raise _damaged(name, MESSAGE_PARTS, "Input should be lists of message parts") from None
    return {message: message for message in messages}


def _as_path(text: str) -> PurePath:
    """A stored path, which may have been written on another operating system."""
    return PureWindowsPath(text) if "\\" in text else PurePosixPath(text)


def _map_strings(result: Result, convert: Callable[[str, str], str]) -> Result:
    """A copy of a result in which each string is `convert(name of its field, string)`."""

    def converted(field: str, value: Any) -> Any:
        if isinstance(value, str):
            return convert(field, value)
        if isinstance(value, tuple):
            return tuple(converted(field, entry) for entry in value)
        return copy_of(value) if is_dataclass(value) else value

    def copy_of(record: Any) -> Any:
        names = [each.name for each in fields(record) if each.init]
        return replace(record, **{name: converted(name, getattr(record, name)) for name in names})

    return cast(Result, copy_of(result))


# Results that releases 0.1.0 and 0.2.0 stored hold finished sentences. Their paths are recognised
# by their shape, so that a page made from such a result names no folder either.

PROSE_FIELDS = {"message", "detail", "stopped", "reason", "reasons", "assumptions", "account"}
_SUFFIX = (
    r"\.(?i:csv|tsv|txt|jsonl?|ndjson|parquet|xlsx?|xlsm|ods|eval|gz|zst|zip|ya?ml|sqlite|html)\b"
)
_WORD_START = r"(?<![^\s'\"(=])"
_ROOT = r"(?:~?/|[A-Za-z]:[/\\]|\\\\|\.\.?[/\\])"
_WORD = r"[^\s/\\]+"
_NOT_A_FILE = rf"(?!{_WORD}{_SUFFIX}[\s,;:.'])"
_FOLDER = rf"(?:{_NOT_A_FILE}{_WORD}(?<![.,;:]) ){{0,4}}{_NOT_A_FILE}{_WORD}[/\\]"
"""A folder's name may have a few spaces, and does not run on past a file or a clause."""
_PATH_SHAPES = (
    r"^.+[/\\].+(?= holds [\d,]+ tables, read as one)",
    rf"{_ROOT}(?:{_FOLDER})*(?:{_WORD} ){{0,4}}?{_WORD}{_SUFFIX}",
    rf"(?:[^\s/\\'\"(=]+[/\\])+{_WORD}{_SUFFIX}",
    rf"{_ROOT}(?:{_FOLDER})+{_WORD}",
)


def _parse_untagged_message(field: str, text: str) -> str:
    """A sentence of an untagged result as a message, with its paths and options typed."""
    if field not in PROSE_FIELDS:
        return text
    parts: list[Part] = []
    for position, piece in enumerate(re.split(f"{_WORD_START}({'|'.join(_PATH_SHAPES)})", text)):
        parts.append(_as_path(piece) if position % 2 else Message(piece))
    return Message.from_parts(parts)
