"""The project file of the running command: finding it, and saying what is taken from it."""

import os
import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from judgecal.cli.files import TABLE, given_paths
from judgecal.cli.state import command_state
from judgecal.messages import InputError, printable, quoted

if TYPE_CHECKING:
    from judgecal.ingest.project import Project, ProjectSettings

DEFAULT_PATH = Path("judgecal.yaml")
PROJECT_NAMES = (DEFAULT_PATH, DEFAULT_PATH.with_suffix(".yml"))
LOGIN_OR_QUERY = re.compile(r"(?<=://)[^/]*(?=@)|(?<=\?).*")

project_option = click.option(
    "--project",
    type=click.Path(path_type=Path, dir_okay=False, readable=False),
    metavar="FILE",
    help=f"Read settings from this file. Default: {DEFAULT_PATH}, if it exists.",
)


def takes_project(command: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command `--project`, and pass it the project that is in force, if there is one."""

    @project_option
    @wraps(command)
    def run(project: Path | None, **arguments: Any) -> Any:
        context, state = click.get_current_context(), command_state()
        found = find_project(project)
        tables = [path for _, path in given_paths(TABLE) if os.path.exists(path)]  # noqa: PTH110
        if project is None:
            _check_no_project_is_missed(tables, found)
        if found is None:
            return command(**arguments)
        _warn_of_unmatched_entries(tables, found)
        unused_switches = {
            name
            for name, value in arguments.items()
            if value is False and context.get_parameter_source(name) == ParameterSource.DEFAULT
        }
        typed = {name: value for name, value in arguments.items() if name not in unused_switches}
        found = replace(
            found,
            on_use=_announce,
            command=shlex.join(["judgecal", *state.words]),
            names_columns=not state.are_columns_picked,
        )
        return command(project=found, **typed)

    return run


def find_project(named: Path | None) -> "Project | None":
    """The project in the named file, or else in the current folder, if there is one."""
    if named is None and not DEFAULT_PATH.exists():
        return None
    from judgecal.ingest.project import Project

    return Project.load(named or DEFAULT_PATH)


def _check_no_project_is_missed(tables: list[Path], in_force: "Project | None") -> None:
    """Stop if a project file in a table's folder or above has facts that would go unused.

    Such a file is never used without `--project`, since its judge could be any code or server.
    """
    for table in tables:
        folders = Path(os.path.realpath(table)).parents
        for path in (folder / name for folder in folders for name in PROJECT_NAMES):
            if not os.path.isfile(path) or (in_force and in_force.facts_about(table)):  # noqa: PTH113
                continue
            other = find_project(Path(os.path.relpath(path)))
            if other and other.facts_about(table):
                raise InputError(
                    "{path} has facts about {table}, but is not read from here. Add --project "
                    "{path}.",
                    path=other.path,
                    table=table,
                )


def _warn_of_unmatched_entries(tables: list[Path], project: "Project") -> None:
    """If the project says nothing of these tables, a mistyped entry may have been meant to."""
    if tables and not any(map(project.facts_about, tables)):
        for pattern in project.unmatched_entries:
            click.echo(
                printable(f"In {project.path}, no file matches {quoted(pattern)}."), err=True
            )


def _announce(path: Path, taken: list["ProjectSettings"]) -> None:
    """Say on standard error which settings a command takes. A judge comes first."""
    by_table: dict[str | None, dict[str, Any]] = {None: {}}
    for table, settings in taken:
        by_table.setdefault(table, {}).update(settings)
    announced = command_state().announced
    for table, settings in by_table.items():
        about = f", for {table}" if table else ""
        line = printable(f"From {path}{about}: {describe_settings(settings)}")
        if settings and line not in announced:
            announced.add(line)
            click.echo(line, err=True)


def describe_settings(settings: Mapping[str, Any]) -> str:
    """Settings on one line, without whatever could be a key."""
    keys = sorted(settings, key=lambda key: (key != "judge", key != "key_env"))
    return "; ".join(f"{key} {_describe(key, settings[key])}" for key in keys)


def _describe(key: str, value: object) -> str:
    if isinstance(value, Mapping):
        if key == "settings":
            return ", ".join(value)
        return ", ".join(f"{name}={_describe(key, each)}" for name, each in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(_describe(key, each) for each in value)
    text = str(value)
    if key == "key_env" and not text.isidentifier():
        return "…"
    return LOGIN_OR_QUERY.sub("…", text) if key == "judge" else text
