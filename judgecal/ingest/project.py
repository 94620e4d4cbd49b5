"""The project file, `judgecal.yaml`: facts about tables, and settings that functions share.

`Project.fill` adds them to a public function's arguments. Nothing further down knows where an
argument came from, so a result records a project's settings as it does any others.

An argument overrides the file, and a table's own entry overrides a glob. Mappings such as `columns`
are overridden entry by entry. If other verdicts or labels are named than an entry names, its facts
about values do not apply. Tables that are read together must not contradict each other. If the
labels have their own file, any draw but `random` must be stated under that file.
"""

import glob
import inspect
import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import wraps
from pathlib import Path
from typing import Any, NamedTuple, ParamSpec, TypeVar

from judgecal.data.options import DefaultShare
from judgecal.ingest.project_schema import (
    LABEL_FACTS,
    SHARED_SETTINGS,
    SOURCE_FACTS,
    VERSION,
    check_project,
)
from judgecal.io.atomic import same_file
from judgecal.io.documents import load_yaml
from judgecal.io.formats import list_files
from judgecal.io.sources import Source, source, unwrap_source
from judgecal.io.words import parse_list
from judgecal.messages import InputError, quoted

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")
Settings = dict[str, Any]

VERDICT_ARGUMENTS = ("verdicts", "pilot", "files")
GRADE_ARGUMENTS = (*VERDICT_ARGUMENTS, "labels")
"""The facts about these tables' values apply. Of other tables, only the columns and the like do."""
TABLE_ARGUMENTS = (*GRADE_ARGUMENTS, "outputs", "earlier", "anchors", "examples")
OVERRIDDEN_TOGETHER = {
    "judge": ("key_env", "settings", "price", "family"),
    "prompt": ("rubric",),
    "rubric": ("prompt", "parse", "value", "scale", "categories"),
}
"""An argument replaces these settings of `run` too. One server's key must not go to another."""
ON_ONE_CRITERION = ("criterion", "scale", "label_scale", "categories", "pass_at", "label_pass_at")
DRAW_FACTS = ("labels_drawn", "drawn_by")
PYTHON_JUDGE = re.compile(r"(?:[^=:]+=)?python:(?=.)")


class ProjectSettings(NamedTuple):
    """Settings that a function takes from a project, and the table that they are about, if any."""

    table: str | None
    settings: Settings


@dataclass(frozen=True, eq=False)
class Project:
    """A project file and its checked contents.

    Attributes:
        on_use: Called with the settings that a function takes, before it does anything with them.
        command: The command line that it is used for, if any, for the project's history.
        names_columns: False if the caller names every column, so that none is taken from here.
    """

    path: Path
    document: Mapping[str, Any] = field(default_factory=dict)
    on_use: Callable[[Path, list[ProjectSettings]], None] | None = None
    command: str | None = None
    names_columns: bool = True

    @classmethod
    def load(cls, given: "ProjectSource") -> "Project":
        """Read and check a project file."""
        if isinstance(given, Project):
            return given
        path = Path(given)
        return cls(path, check_project(load_yaml(path), path))

    @property
    def folder(self) -> Path:
        """The folder that the file's paths start from."""
        return self.path.parent

    @property
    def files(self) -> list[Path]:
        """The project file with its prompts and rubrics, which no command may write over."""
        run = self._run_settings({})
        named = [each for key in ("prompt", "rubric") for each in values_of(run.get(key, ()))]
        return [self.path, *(each for each in named if isinstance(each, Path))]

    @property
    def unmatched_entries(self) -> list[str]:
        """The entries under `tables` that name no file."""
        entries = self.document.get("tables", {})
        return [each for each in entries if not any(map(Path.exists, self._named_by(each)))]

    def _named_by(self, pattern: str) -> set[Path]:
        names = [pattern, *glob.glob(pattern, root_dir=self.folder, recursive=True)]  # noqa: PTH207
        return {Path(os.path.realpath(self.folder / name)) for name in names}

    def relative(self, path: str | os.PathLike[str]) -> str:
        """A path as the project file spells it."""
        return Path(os.path.relpath(Path(path).absolute(), self.folder.absolute())).as_posix()

    def fill(self, given: Settings, accepted: Collection[str], tables: Collection[str]) -> Settings:
        """A function's arguments, with the project's settings for what they leave open.

        Args:
            given: The caller's arguments, which override the project.
            accepted: The names of all the function's arguments.
            tables: Those of them that are tables to read.
        """
        given = {name: value for name, value in given.items() if not is_unset(value)}
        filled, taken = dict(given), list[ProjectSettings]()
        for name in tables:
            if name in given:
                filled[name] = self._with_source_facts(given[name], taken)
        shared = {key: self.document[key] for key in SHARED_SETTINGS if key in self.document}
        if "holdout" in shared:
            shared["holdout"] = DefaultShare(shared["holdout"])
        if "rubric" in accepted:
            if "examples" not in given:
                shared.pop("holdout", None)
            stated = [ProjectSettings(None, self._run_settings(given) | shared)]
        else:
            stated = [*self._value_facts(given, tables), ProjectSettings(None, shared)]
        for table, settings in stated:
            left = {key: _not_overridden(key, value, given) for key, value in settings.items()}
            used = {k: value for k, value in left.items() if k in accepted and not is_unset(value)}
            filled |= {key: _merged(value, filled.get(key)) for key, value in used.items()}
            taken.append(ProjectSettings(table, used))
        if self.on_use:
            self.on_use(self.path, [each for each in taken if each.settings])
        return filled

    def facts_about(self, table: object) -> Settings:
        """What is stated under a table's path. An entry for the very path overrides any glob's."""
        path = unwrap_source(table)
        if not isinstance(path, str | os.PathLike):
            return {}
        entries, target = self.document.get("tables", {}), os.path.realpath(path)
        facts: Settings = {}
        for pattern in sorted(entries, key=lambda p: os.path.realpath(self.folder / p) == target):
            if self._matches(pattern, Path(path)):
                facts |= {k: _overridden(k, facts.get(k), v) for k, v in entries[pattern].items()}
        return facts

    def source_for(self, table: Source) -> Source:
        """A table with the project's instructions for reading it."""
        completed: Source = self._with_source_facts(table, [])
        return completed

    def _matches(self, pattern: str, path: Path) -> bool:
        """Whether a pattern names a table or its folder. Of a folder, it may name every file."""
        named = self._named_by(pattern)
        files = [Path(os.path.realpath(file)) for file in list_files(path)[0]]
        matched = [file for file in files if file in named or file.parent in named]
        if Path(os.path.realpath(path)) in named:
            return True
        if 0 < len(matched) < len(files):
            raise InputError(
                "{project}: {pattern} matches only some of the tables in {folder}, which are read "
                "as one. Put its facts under the folder's name.",
                project=self.path,
                pattern=quoted(pattern),
                folder=path,
            )
        return bool(matched)

    def _with_source_facts(self, given: Any, taken: list[ProjectSettings]) -> Any:
        """A table, or several, with the project's instructions for reading each."""
        if isinstance(given, Mapping):
            return {name: self._with_source_facts(each, taken) for name, each in given.items()}
        if isinstance(given, list | tuple):
            return tuple(self._with_source_facts(each, taken) for each in given)
        facts = {k: value for k, value in self.facts_about(given).items() if k in SOURCE_FACTS}
        if not self.names_columns:
            facts.pop("columns", None)
        if not facts:
            return given
        own = given if isinstance(given, Source) else Source(given)
        stated = {key: getattr(own, key) for key in SOURCE_FACTS if getattr(own, key)}
        left = {key: _not_overridden(key, value, stated) for key, value in facts.items()}
        used = {key: value for key, value in left.items() if value}
        taken.append(ProjectSettings(str(own.data), used))
        merged = {key: _merged(value, stated.get(key)) for key, value in used.items()}
        return source(own.data, **stated | merged)

    def _value_facts(self, given: Settings, tables: Collection[str]) -> list[ProjectSettings]:
        """The facts about the verdicts and the labels, which must not contradict each other."""
        found: list[tuple[str, ProjectSettings]] = []
        for name in (name for name in GRADE_ARGUMENTS if name in tables and name in given):
            for table in values_of(given[name]):
                facts = self.facts_about(table)
                criterion = facts.get("criterion")
                if criterion and criterion != given.get("criterion", criterion):
                    facts = {k: value for k, value in facts.items() if k not in ON_ONE_CRITERION}
                facts = _facts_that_apply(facts, table.columns if isinstance(table, Source) else {})
                if name != "labels" and "labels" in given and facts.get("columns", {}).get("label"):
                    # These describe the table's own labels, and others are given.
                    facts = {k: value for k, value in facts.items() if k not in LABEL_FACTS}
                if name != "labels" and "labels" in given and facts.get("labels_drawn") != "random":
                    # Any other draw would override the one that a sheet of labels records.
                    facts = {k: value for k, value in facts.items() if k not in DRAW_FACTS}
                if "labels" in given and "higher_is" in facts:
                    facts["higher_is"] = directions_for(name, facts["higher_is"])
                facts = {k: value for k, value in facts.items() if k not in SOURCE_FACTS}
                if facts:
                    found.append((name, ProjectSettings(str(unwrap_source(table)), facts)))
        _directions_by_role(found)
        facts_by_table = [each for _, each in found]
        self._check_agreement(facts_by_table, given)
        return facts_by_table

    def _check_agreement(self, stated: list[ProjectSettings], given: Settings) -> None:
        first: dict[tuple[str, str], tuple[str | None, object]] = {}
        for table, facts in stated:
            for key, fact in facts.items():
                for name, value in _entries(_not_overridden(key, fact, given)):
                    other_table, other = first.setdefault((key, name), (table, value))
                    if other != value:
                        raise InputError(
                            "{project} gives {key} as {other} for {other_table}, and as {value} "
                            "for {table}. They are read together, so make them agree.",
                            project=self.path,
                            key=key,
                            other=quoted(other),
                            other_table=other_table,
                            value=quoted(value),
                            table=table,
                        )

    def _run_settings(self, given: Settings) -> Settings:
        """The settings under `run`, with paths that lead from the current folder."""
        return _with_paths(self._run_without(given), self.folder.joinpath)

    def _run_without(self, given: Settings) -> Settings:
        replaced = {key for name in given for key in OVERRIDDEN_TOGETHER.get(name, ())}
        return {k: value for k, value in self.document.get("run", {}).items() if k not in replaced}

    # Changing the file

    def with_settings(self, settings: Settings) -> "Project":
        """The project with these keys set. The file stays as it is."""
        document = {"version": VERSION, **self.document, **settings}
        return replace(self, document=check_project(document, self.path))

    def with_facts(
        self, table: str | os.PathLike[str], facts: Settings, *, replaces: bool = False
    ) -> "Project":
        """The project with more facts about a table. With `replaces`, it keeps no other column."""
        entries = self.document.get("tables", {})
        same = (name for name in entries if same_file(self.folder / name, Path(table)))
        name = next(same, self.relative(table))
        entry = _facts_that_apply(entries.get(name, {}), facts.get("columns", {}))
        if replaces:
            entry.pop("columns", None)
        for key, value in facts.items():
            if not is_unset(value) and value is not False:
                entry[key] = _as_written(key, _overridden(key, entry.get(key), value))
        return self.with_settings({"tables": {**entries, name: entry}} if entry else {})

    def with_run(self, settings: Settings) -> "Project":
        """The project with more settings for `run`, whose paths lead from the current folder."""
        located = _with_paths(settings, self.relative)
        run = self._run_without(settings) | {k: _as_written(k, v) for k, v in located.items()}
        return self.with_settings({"run": run} if run else {})

    def save(self, changed: "Project") -> None:
        """Write a changed project to the file, keeping its comments."""
        from judgecal.io.yaml_edits import update_yaml

        update_yaml(self.path, self.document, changed.document)


ProjectSource = str | os.PathLike[str] | Project


def reads_project(
    function: Callable[Arguments, Returned], inputs: Collection[str] = ()
) -> Callable[Arguments, Returned]:
    """Let a public function take `project`. `inputs` are the arguments that it reads."""
    signature = inspect.signature(function)
    tables = [name for name in inputs if name in TABLE_ARGUMENTS]

    @wraps(function)
    def call(*positional: Any, **named: Any) -> Returned:
        if (project := named.pop("project", None)) is None:
            return function(*positional, **named)
        accepted = set(signature.parameters)
        given = signature.bind_partial(*positional, **named).arguments
        filled = given | Project.load(project).fill(given, accepted, tables)
        return function(*filled.pop("files", ()), **filled)

    return call


def values_of(given: object) -> list[Any]:
    """The values in an argument that takes one, a list of them, or a mapping of them by name."""
    if isinstance(given, Mapping):
        return list(given.values())
    return list(given) if isinstance(given, list | tuple) else [given]


def directions_for(table: str, higher_is: Any) -> Any:
    """`higher_is` for a file of `verdicts` or `labels`, without what it says of the other side."""
    if not isinstance(higher_is, Mapping):
        return higher_is
    other = "verdict" if table == "labels" else "label"
    return {name: word for name, word in higher_is.items() if name.rpartition(".")[2] != other}


def _facts_that_apply(facts: Settings, columns: Mapping[str, Any]) -> Settings:
    """A table's facts, without those on its grades if other columns are taken for the grades."""

    def names(columns: Mapping[str, Any], role: str) -> set[str]:
        return {name.lower() for name in values_of(columns.get(role, ()))}

    sides = [(names(facts.get("columns", {}), r), names(columns, r)) for r in ("verdict", "label")]
    differ = any(stated and given and stated != given for stated, given in sides)
    return {key: value for key, value in facts.items() if key in SOURCE_FACTS or not differ}


def _with_paths(run: Settings, locate: Callable[[str], str | Path]) -> Settings:
    """The settings of `run`, with a function applied to each path in them."""

    def judge(spec: str) -> str:
        start = PYTHON_JUDGE.match(spec := spec.strip())
        return f"{start[0]}{locate(spec[start.end() :])}" if start else spec

    def rubric(name: str) -> str | Path:
        is_built_in = re.fullmatch(r"[\w-]+", name)
        return name if is_built_in else locate(name)

    locators = {"judge": judge, "rubric": rubric, "prompt": locate}
    return {
        k: _map_values(locators[k], value) if k in locators else value for k, value in run.items()
    }


def _as_written(key: str, value: Any) -> Any:
    """An option's value in the form that the file has. A list of one is written as its item."""
    if key == "categories":
        return list(parse_list(value) if isinstance(value, str) else value)
    if isinstance(value, Mapping):
        return {name: _as_written("", each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return value[0] if len(value) == 1 else list(value)
    return value


def _directions_by_role(found: list[tuple[str, ProjectSettings]]) -> None:
    """If the verdicts' file and the labels' have opposite directions, each is for its own side."""
    plain = [
        (name, t.settings) for name, t in found if isinstance(t.settings.get("higher_is"), str)
    ]
    if len({facts["higher_is"] for _, facts in plain}) > 1:
        for name, facts in plain:
            facts["higher_is"] = {"label" if name == "labels" else "verdict": facts["higher_is"]}


# Overriding. Most settings are replaced whole, and a mapping entry by entry.


def is_unset(value: object) -> bool:
    """Whether an argument counts as left out."""
    return value is None or (isinstance(value, tuple | list | dict) and not value)


def _entries(value: object) -> Iterator[tuple[str, object]]:
    if isinstance(value, Mapping):
        yield from value.items()
    elif value is not None:
        yield "*", value


def _not_overridden(key: str, value: Any, given: Mapping[str, Any]) -> Any:
    """The part of a setting that `given` does not override, if there is any."""
    if key not in given:
        return value
    override = given[key]
    if not isinstance(override, Mapping) or "*" in override or key == "judge":
        return None
    if not isinstance(value, Mapping):
        return {"*": value} if key == "higher_is" else None
    left = {name: each for name, each in value.items() if name not in override}
    if key == "columns":  # A column that is given another role loses this one.
        named = {name.lower() for names in override.values() for name in values_of(names)}
        kept = {r: [n for n in values_of(ns) if n.lower() not in named] for r, ns in left.items()}
        return {role: names for role, names in kept.items() if names}
    return left


def _merged(value: Any, override: Any) -> Any:
    """A setting with what is known already, which it does not contradict."""
    if override is None or override == value:
        return value
    return dict(_entries(value)) | dict(_entries(override))


def _overridden(key: str, value: Any, override: Any) -> Any:
    left = None if value is None else _not_overridden(key, value, {key: override})
    return override if is_unset(left) else _merged(left, override)


def _map_values(function: Callable[[str], object], value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: function(each) for name, each in value.items()}
    return list(map(function, value)) if isinstance(value, list | tuple) else function(value)
