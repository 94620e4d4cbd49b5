"""Run a command again with the user's answers to its questions, and offer to save them."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field

import click
from click.core import ParameterSource

from judgecal.cli.files import TABLE, with_verdicts_and_labels
from judgecal.cli.invocation import choice_as_flags, command_audience, with_choice
from judgecal.cli.options import source_options
from judgecal.cli.project import DEFAULT_PATH, describe_settings, find_project
from judgecal.cli.questions import Answer, UserTable, ask, show_text
from judgecal.cli.state import command_state
from judgecal.ingest.project import Project, directions_for, values_of
from judgecal.ingest.project_schema import LABEL_FACTS, SOURCE_FACTS, VALUE_FACTS
from judgecal.io.sheets import is_sheet
from judgecal.io.sources import source
from judgecal.messages import InputError, printable

TABLE_CONTENTS = {
    "labels": "labels",
    "earlier": "labels",
    "examples": "labels",
    "outputs": "outputs",
}
"""What each parameter's table holds, if not verdicts."""
ROLES_TO_PICK = {
    "verdicts": ("verdict", "task", "agent"),
    "labels": ("label", "task", "agent"),
    "outputs": ("output", "prompt", "task", "agent"),
}
FOREIGN_ROLES = {
    "verdicts": ("label", "annotator"),
    "labels": ("verdict", "judge"),
    "outputs": ("verdict", "judge", "label", "annotator"),
}
"""The roles that each kind of table leaves to another."""
FOR_ONE_CRITERION = {"scale", "label_scale", "categories"}


@dataclass
class Answers:
    """The answers to one command's questions, which are not yet in the project file."""

    unsaved: Answer = field(default_factory=dict)

    def ask(self, error: InputError, context: click.Context) -> bool:
        """Ask about an error, and return whether the command should start again."""
        try:
            reply = ask(error, context.command, _tables(context))
        except click.Abort:
            show_text("")
            return False
        if reply is None:
            return False
        state = command_state()
        state.words = with_choice(state.words, reply.answer, context.command, replaces=reply.picked)
        state.are_columns_picked |= reply.picked
        self.unsaved |= reply.answer
        flags = command_audience(context.command).flags
        no_flag = {key: value for key, value in reply.answer.items() if key not in flags}
        # A gate has no flag for most facts, as its decision must rest on what is written down.
        return not no_flag or _offer_to_save(no_flag, context)

    def offer_to_save(self, context: click.Context) -> None:
        """Offer to keep the answers, with the flags that they depend on."""
        flags = command_audience(context.command).flags
        answered = {key for key in self.unsaved if key in flags}
        if not answered:
            return
        facts = source_options(context.params)
        wanted = answered | ({"criterion"} if answered & FOR_ONE_CRITERION else set())
        if "rubric" not in flags:  # Otherwise these describe a judge's replies, and not a table.
            for key in wanted & VALUE_FACTS.keys():
                if context.get_parameter_source(key) == ParameterSource.COMMANDLINE:
                    facts[key] = context.params[key]
        if not (answered & facts.keys() and _offer_to_save(facts, context)):
            given = choice_as_flags({key: self.unsaved[key] for key in answered}, context.command)
            show_text(f"\nTo give these answers as flags, add: {shlex.join(given)}")


def _offer_to_save(facts: Answer, context: click.Context) -> bool:
    project = _project(context)
    # Earlier labels and anchors have other facts than the tables that were asked about.
    tables = _tables(context, skipped=("earlier", "anchors"))
    updated = with_answer(project, facts, tables, replaces=command_state().are_columns_picked)
    lines = [
        f"  {table.source.data}: {describe_settings(stated)}"
        for table in tables
        if (stated := updated.facts_about(table.source)) != project.facts_about(table.source)
    ]
    if not lines:
        return False
    show_text("\n".join(["", *lines]))
    try:
        if not click.confirm(printable(f"Save this in {project.path}?"), default=True, err=True):
            return False
        project.save(updated)
    except (click.Abort, InputError) as error:  # The command's own exit code must stand.
        show_text(str(error))
        return False
    return True


def _project(context: click.Context) -> Project:
    return find_project(context.params["project"]) or Project(DEFAULT_PATH)


def _tables(context: click.Context, skipped: Sequence[str] = ()) -> list[UserTable]:
    """The command's tables, as its flags and its project show_text to read them."""
    names = [str(parameter.name) for parameter in context.command.params if parameter.type is TABLE]
    given = with_verdicts_and_labels({n: context.params[n] for n in names if n not in skipped})
    project = _project(context)
    tables = []
    for name, paths in given.items():
        what = TABLE_CONTENTS.get(name, "verdicts")
        roles = list(ROLES_TO_PICK[what])
        if what == "verdicts" and "labels" in given and not given["labels"]:
            roles.insert(1, "label")
        if what == "verdicts" and context.command.name == "sample" and not given["outputs"]:
            roles += ["output", "prompt"]
        for path in values_of(paths or ()):
            stated = project.source_for(source(path, **source_options(context.params)))
            table = UserTable(stated, what, roles)
            has_known_columns = what == "labels" and table.cells and is_sheet(table.cells)
            tables.append(UserTable(stated, what) if has_known_columns else table)
    return tables


def with_answer(
    project: Project, answer: Answer, tables: Sequence[UserTable], *, replaces: bool = False
) -> Project:
    """The project with each part of an answer under those of a command's tables that it is about.

    Args:
        replaces: Whether the answer's columns replace all that the project names.
    """
    has_labels = any(table.what == "labels" for table in tables)
    for table in tables:
        has_both_sides = table.what == "verdicts" and not has_labels
        foreign_roles = () if has_both_sides else FOREIGN_ROLES[table.what]
        facts = {}
        for key, value in answer.items():
            side = "labels" if key in LABEL_FACTS and has_labels else "verdicts"
            if key == "columns":
                own = table.own_columns(value)
                facts[key] = {role: own[role] for role in own if role not in foreign_roles}
            elif key == "higher_is" and has_labels and isinstance(value, dict):
                of_verdicts = directions_for("verdicts", value)
                of_labels = {name: value[name] for name in value if name not in of_verdicts}
                facts[key] = {"verdicts": of_verdicts, "labels": of_labels}.get(table.what, {})
            elif key in SOURCE_FACTS or table.what == side:
                facts[key] = value
        is_replaced = replaces and bool(facts.get("columns"))
        project = project.with_facts(str(table.source.data), facts, replaces=is_replaced)
    return project
