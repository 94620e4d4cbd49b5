"""The result of `history`: the versions of a judge, and a project's analyses."""

from dataclasses import dataclass
from typing import Any, Literal

from judgecal.messages import Notice
from judgecal.results.audit import Audit, CriteriaAudit
from judgecal.results.base import Result
from judgecal.results.calibration import Calibration
from judgecal.results.comparison import Comparison
from judgecal.results.gate import Gate

InputState = Literal["unchanged", "changed", "missing", "unknown"]


@dataclass(frozen=True)
class JudgeVersion:
    """A judge, a prompt and a parser that were run together.

    Attributes:
        fingerprint: As in the verdict table and in the reports.
        first_run: When it was first run, in ISO 8601 and UTC.
        model: `PROVIDER:MODEL`, with `@HOST` for another server, or `python:NAME`.
        settings: The other fields of each request. A text that could be a key is hidden.
        messages: The prompt, with its placeholders. For a rubric, the system message.
        examples: The labelled examples that follow a rubric.
        outcome: What kind of verdict it gives.
        parse: Where the verdict is in a reply, if that was stated.
        values: The stated meanings of the judge's words.
    """

    fingerprint: str
    judge: str
    criterion: str
    first_run: str
    last_run: str
    model: str
    settings: dict[str, Any]
    messages: tuple[dict[str, Any], ...]
    examples: tuple[dict[str, Any], ...]
    outcome: str
    parse: str | None
    values: dict[str, str]


@dataclass(frozen=True)
class AnalysisInput:
    """The files that an analysis was given as one argument.

    Attributes:
        paths: Relative to the project's folder, if they are in it. A DataFrame has none.
        sha256: Their hash at the time, as in the result's provenance.
        read_with: The hash of the files that were read along with them, such as a sheet's journals.
        state: How they compare now. It is `unknown` for what was not a file.
    """

    argument: str
    paths: tuple[str, ...]
    sha256: str
    read_with: str | None = None
    state: InputState = "unknown"


@dataclass(frozen=True)
class Analysis:
    """One analysis in a project.

    Attributes:
        date: When it finished, in ISO 8601 and UTC.
        command: The command as it was typed, or the name of the function that was called.
        version: The release of judgecal.
        settings: As in the result's provenance, with those from the project file.
        fingerprints: For each judge, the versions that gave its verdicts.
        result: The sentences of its answer.
    """

    date: str
    command: str
    version: str
    settings: dict[str, Any]
    inputs: tuple[AnalysisInput, ...]
    fingerprints: dict[str, tuple[str, ...]]
    result: tuple[str, ...]
    exit_code: int


@dataclass(frozen=True, kw_only=True, repr=False)
class History(Result):
    """The result of `judgecal.history`. Both lists start with the oldest.

    Attributes:
        project: The project file, if there is one. Analyses are recorded only in a project.
    """

    type: Literal["history"] = "history"
    project: str | None
    judges: tuple[JudgeVersion, ...]
    analyses: tuple[Analysis, ...]
    warnings: tuple[Notice, ...]


def judge_fingerprints(result: Result) -> dict[str, tuple[str, ...]]:
    """For each judge in a result, the versions that gave its verdicts, if they are recorded."""
    found: dict[str, tuple[str, ...]] = {}
    if isinstance(result, Comparison | Gate):
        found |= result.fingerprints
    if isinstance(result, Calibration):
        found |= {each.judge: (each.fingerprint,) for each in result.judges if each.fingerprint}
    if isinstance(result, Audit | CriteriaAudit):
        for each in (judge for audit in result.criteria for judge in audit.judges):
            found[each.judge] = (*found.get(each.judge, ()), *each.fingerprints)
    return {judge: tuple(dict.fromkeys(versions)) for judge, versions in found.items() if versions}
