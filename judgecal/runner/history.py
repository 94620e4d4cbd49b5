"""`history`: what is stored of each version of a judge, and reading it back with the analyses."""

import os
import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from judgecal.ingest.project import Project, ProjectSource
from judgecal.messages import InputError, Message, Notice
from judgecal.results.analysis_log import read_analyses
from judgecal.results.history import Analysis, History, JudgeVersion
from judgecal.runner.calls import Grader
from judgecal.runner.parsers import CustomParser
from judgecal.runner.providers.base import SECRET_NAME, Judge, redact_keys
from judgecal.runner.providers.server import ServerJudge
from judgecal.runner.rubrics import RubricPrompt
from judgecal.runner.store import DEFAULT_NAME, StoredVersion, read_judge_versions
from judgecal.runner.user_prompts import UserPrompt, map_texts

PLAIN_WORD = re.compile(r"[a-z_]{0,16}")
"""A setting such as `high` or `json_object`. Any other text could be a key."""
HIDDEN = "[hidden]"


def history(
    *, project: ProjectSource | None = None, store: str | PathLike[str] | None = None
) -> History:
    """List each version of a judge that was run and, in a project, each analysis.

    Args:
        project: The project file.
        store: The store to read. By default, each `judgecal.sqlite` in the project's folder (or
            the current one), in the folders directly below it, and beside the analysed files.

    Returns:
        Each version with its prompt, model, parser and fingerprint, and each analysis with its
        date, command, result and inputs, and whether those have changed since.

    Raises:
        InputError: If `project` or `store` cannot be read.

    Example:
        >>> judgecal.history().analyses
        ()
    """
    in_force = Project.load(project) if project else None
    analyses, notices = read_analyses(in_force.path) if in_force else ([], [])
    versions: list[StoredVersion] = []
    for path in [Path(store)] if store else _default_stores(in_force, analyses):
        try:
            stored = read_judge_versions(path)
        except InputError as error:
            if store:
                raise
            notices.append(Notice("unreadable_history", error.message))
            continue
        if not stored:
            message = Message(
                "{path} holds no prompt. Repeat a run to record its judge: stored replies are "
                "reused.",
                path=path,
            )
            notices.append(Notice("no_judge_versions", message))
        versions += stored
    return History(
        project=str(in_force.path) if in_force else None,
        judges=_merged(versions),
        analyses=tuple(analyses),
        warnings=tuple(notices),
    )


def _default_stores(project: Project | None, analyses: Iterable[Analysis]) -> list[Path]:
    folder = project.folder if project else Path()
    paths = {folder / path for each in analyses for given in each.inputs for path in given.paths}
    folders = {folder, *folder.glob("*"), *paths, *(path.parent for path in paths)}
    stores = (each / DEFAULT_NAME for each in sorted(folders))
    return list({path.resolve(): path for path in stores if os.access(path, os.F_OK)}.values())


def _merged(stored: Iterable[StoredVersion]) -> tuple[JudgeVersion, ...]:
    """Each version once, however many stores have it."""
    versions: dict[tuple[str, str, str], StoredVersion] = {}
    for each in sorted(stored, key=lambda version: version.first_run):
        key = each.fingerprint, each.judge, each.criterion
        first = versions.get(key, each)
        versions[key] = first._replace(last_run=max(first.last_run, each.last_run))
    return tuple(_as_record(each) for each in versions.values())


def _as_record(version: StoredVersion) -> JudgeVersion:
    fields: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in version.definition.items()
    }
    dates = _date(version.first_run), _date(version.last_run)
    return JudgeVersion(version.fingerprint, version.judge, version.criterion, *dates, **fields)


def _date(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


def judge_version(grader: Grader, now: float) -> StoredVersion:
    """What the store keeps of a grader. A function's code is left out, since it may hold a key."""
    judge, question, parser = grader.judge, grader.question, grader.parser
    definition: dict[str, Any] = {
        "model": _model(judge),
        "settings": {},
        "messages": [],
        "examples": [],
        "outcome": question.outcome.style.description,
        "parse": parser.spec if isinstance(parser, CustomParser) else None,
        "values": parser.meanings if isinstance(parser, CustomParser) else {},
    }
    keys = []
    if isinstance(judge, ServerJudge):
        settings = {"max_tokens": judge.settings.max_tokens, **judge.settings.extra}
        definition["settings"] = _without_secrets(settings, "")
        keys.append(os.environ.get(judge.key_source(), "").strip())
    if isinstance(question, UserPrompt):
        definition["messages"] = question.messages
    elif isinstance(question, RubricPrompt):
        definition["messages"] = [{"role": "system", "content": question.system}]
        definition["examples"] = [
            {"texts": each.texts, "verdict": each.verdict, "note": each.note}
            for each in question.examples
        ]
    definition = map_texts(definition, lambda _, text: redact_keys(text, *keys))
    return StoredVersion(grader.fingerprint, judge.name, question.name, now, now, definition)


def _model(judge: Judge) -> str:
    """A judge as it is specified. The rest of an address could hold a key."""
    if not isinstance(judge, ServerJudge):
        return f"python:{judge.model}"
    host = urlsplit(judge.address or "").netloc.rpartition("@")[2]
    return f"{judge.provider}:{judge.model}" + (f"@{host}" if host else "")


def _without_secrets(value: Any, name: str) -> Any:
    if isinstance(value, Mapping):
        return {key: _without_secrets(entry, f"{name}.{key}") for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_without_secrets(entry, name) for entry in value]
    if not isinstance(value, str):
        return value
    return value if PLAIN_WORD.fullmatch(value) and not SECRET_NAME.search(name.upper()) else HIDDEN
