"""The work of `judgecal init`: work out how to read each table, and write the project file."""

import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import click

from judgecal.checks import parse_proportion
from judgecal.cli import questions
from judgecal.cli.answers import ROLES_TO_PICK, with_answer
from judgecal.cli.invocation import choice_as_flags, command_audience
from judgecal.cli.options import source_options
from judgecal.cli.project import describe_settings
from judgecal.cli.questions import Answer, UserTable, show_text
from judgecal.cli.state import on_a_terminal
from judgecal.data.options import LabelOptions
from judgecal.ingest.datasets import datasets_from
from judgecal.ingest.direction import require_direction
from judgecal.ingest.inputs import Inputs, read_inputs, read_outputs
from judgecal.ingest.project import PYTHON_JUDGE, Project
from judgecal.ingest.project_schema import VALUE_FACTS
from judgecal.ingest.scales import plausible_scale_options, unknown_scale_error
from judgecal.ingest.text_columns import require_texts, unused_texts
from judgecal.io.documents import read_text
from judgecal.io.sources import Source, source
from judgecal.io.table import Table
from judgecal.messages import AmbiguousError, InputError, Message, printable
from judgecal.runner.providers import judges_from
from judgecal.runner.providers.base import RequestSettings
from judgecal.runner.rubrics import read_rubric, rubric_file

Columns = dict[str, list[str]]
ALL_ROLES = ("output", "prompt", "verdict", "label", "task", "agent")
RUN_FLAGS = ("judge", "rubric", "prompt", "parse", "key_env")
REPLY_FLAGS = ("scale", "categories", "value")
"""With no grades in any table, these describe the replies of the judge that is yet to run."""
SAMPLING_CHOICES = {
    "At random": "random",
    "At random within each of the judge's verdicts, such as 50 passes and 50 fails": "by-verdict",
    "To have set numbers of good and bad outputs": "by-label",
    "In some other way, or I do not know": None,
}


def set_up_project(path: Path, files: Sequence[Path], flags: dict[str, Any]) -> None:
    """Add to a project file. Nothing is written until every question has its answer."""
    before = Project.load(path) if path.exists() else Project(path)
    stated = {key: flags[key] for key in VALUE_FACTS if flags[key] not in (None, {})}
    run = {key: flags[key] for key in RUN_FLAGS if flags[key]}
    _check_run(run)
    project, setups = _with_source_flags(before, files, source_options(flags)), []
    for group in (
        [files] if _are_verdicts_and_labels(project, files) else [[file] for file in files]
    ):
        setup = _TableSetup(project, group, stated)
        setup.resolve()
        project = setup.project
        setups.append(setup)

    has_judge = "judge" in project.document.get("run", {})
    if any(setup.has_outputs for setup in setups) and on_a_terminal() and not (run or has_judge):
        run = _ask_for_judge()
    if not any(setup.has_grades for setup in setups):
        run |= {key: stated.pop(key) for key in REPLY_FLAGS if run and key in stated}
        if stated:
            raise InputError(
                "No table has verdicts or labels for {flags} to describe. Leave that out until "
                "one has.",
                flags=shlex.join(choice_as_flags(stated, click.get_current_context().command)),
            )
    if flags["holdout"]:
        parse_proportion(flags["holdout"], "`holdout`", 0.01, 0.99)
        project = project.with_settings({"holdout": flags["holdout"]})
    project = project.with_run(run)
    before.save(project)
    _report(project, setups)


def _with_source_flags(project: Project, files: Sequence[Path], flags: Answer) -> Project:
    """Give each file the named columns that it has. One that no file has goes to all, to fail."""
    checked = source(files[0], **flags).columns
    tables = [UserTable(project.source_for(source(file, **flags)), "verdicts") for file in files]
    own = [table.own_columns(checked) for table in tables]
    unknown = {role: names for role, names in checked.items() if not any(role in o for o in own)}
    for file, columns in zip(files, own, strict=True):
        named = checked if len(files) == 1 else columns | unknown
        project = project.with_facts(file, flags | {"columns": named})
    return project


def _are_verdicts_and_labels(project: Project, files: Sequence[Path]) -> bool:
    """Whether the files are a judge's and then people's, each of which helps to read the other."""

    def sides(file: Path) -> set[str] | None:
        with suppress(InputError):
            inputs = read_inputs(project.source_for(Source(file)), allow_labels_only=True)
            found = {role for role in ("verdict", "label") if role in inputs.verdicts}
            return {"label"} if inputs.labels_only else found
        with suppress(InputError):
            read_outputs(project.source_for(Source(file)))
            return set()
        return None

    if len(files) != 2 or sides(files[0]) not in ({"verdict"}, None):
        return False
    second = sides(files[1])
    if second is None and on_a_terminal():
        question = f"Does {files[1]} hold people's labels for the verdicts in {files[0]}?"
        return questions.choose(question, ["Yes", "No"]) == 0
    return second in ({"label"}, None)


class _TableSetup:
    """Works out the facts of one file, or of verdicts and their labels, and adds them to `project`.

    Attributes:
        open_question: What is still ambiguous, if there is no terminal to ask on.
    """

    def __init__(self, project: Project, files: Sequence[Path], stated: Answer) -> None:
        self.project, self.files, self._stated = project, files, stated
        self.has_outputs = self.has_grades = False
        self.open_question: AmbiguousError | None = None
        self._are_columns_confirmed = not on_a_terminal()

    @property
    def _tables(self) -> list[UserTable]:
        sources = [self.project.source_for(Source(file)) for file in self.files]
        if len(sources) == 1:
            return [UserTable(sources[0], "verdicts", ALL_ROLES)]
        return [
            UserTable(each, what, ROLES_TO_PICK[what])
            for each, what in zip(sources, ("verdicts", "labels"), strict=True)
        ]

    def resolve(self) -> None:
        """Read the tables as the commands will, and ask whatever they would."""
        while True:
            try:
                if len(self.files) > 1 or self._resolve_columns():
                    self._resolve_values()
                if self.has_outputs:
                    self._resolve_texts()
                return
            except InputError as error:
                if isinstance(error, AmbiguousError) and not on_a_terminal():
                    self.open_question = error
                    return
                if not (error.is_question and on_a_terminal()):
                    raise
                reply = questions.ask(error, click.get_current_context().command, self._tables)
                if reply is None:
                    raise click.Abort from None
                self._add(reply.answer, replaces=reply.picked)
                self._are_columns_confirmed |= reply.picked

    def _add(self, facts: Answer, *, replaces: bool = False) -> None:
        self.project = with_answer(self.project, facts, self._tables, replaces=replaces)

    def _add_stated(self) -> None:
        """Add the flags on values, once, so that an answer can override them."""
        self.has_grades = True
        if self._stated:
            self._add(self._stated)
        self._stated = {}

    def _resolve_columns(self) -> bool:
        """State the columns of a file that is read alone, and return whether it has any grades."""
        [table] = self._tables
        named = {role: list(names) for role, names in table.source.columns.items()}
        texts, texts_error = self._read_texts(table)
        grades: Columns = {}
        try:
            inputs = read_inputs(table.source, allow_labels_only=True)
            self.has_grades = "verdict" in inputs.verdicts
            grades = _grade_columns(inputs, table) if self.has_grades else {}
        except AmbiguousError:
            self._add({"columns": texts})
            self._add_stated()
            raise
        except InputError:
            if not texts or named.keys() & {"verdict", "label"}:
                raise
            self.has_grades = False
        if texts_error and (not self.has_grades or any(named.get("output", ()))):
            if isinstance(texts_error, AmbiguousError) or named or not table.cells:
                raise texts_error
            raise InputError(
                "{file} has no column that clearly holds outputs, verdicts or labels. Name them "
                "with `source(columns={{'ROLE': 'NAME'}})`, from {columns}.",
                file=self.files[0],
                columns=table.cells.column_list,
            )

        if not (on_a_terminal() or texts or grades.keys() >= {"verdict", "label"}):
            grades = {}  # The other side's file may yet show that it is to be read otherwise.
        columns = texts | grades
        if columns.get("task") == columns.get("prompt"):
            columns.pop("task", None)  # A prompt serves as an id only until one is repeated.
        columns |= named
        if table.names and not self._are_columns_confirmed:
            self._are_columns_confirmed = True
            if not _confirm(table, columns, has_grades=self.has_grades):
                picked = questions.pick_columns(table)
                if picked.get("label") == [""] and "label" not in columns:
                    del picked["label"]  # A column of labels may yet be added.
                self._add({"columns": picked}, replaces=True)
                return self._resolve_columns()
        self._add({"columns": columns})
        return self.has_grades

    def _read_texts(self, table: UserTable) -> tuple[Columns, InputError | None]:
        """The columns that `run` would read, or else why it could not grade the table."""
        self.has_outputs = False
        try:
            outputs = read_outputs(table.source.without("verdict", "label"))[0].items.table
        except InputError as error:
            return {}, error
        self.has_outputs = True
        if "output_a" in outputs:  # A pair's rows have been rearranged.
            return {}, None
        return _columns_of(outputs, ("task", "prompt", "output"), table), None

    def _resolve_texts(self) -> None:
        """Ask which other texts a labeller should read: the question, and any context."""
        table = read_outputs(self._tables[0].source.without("verdict", "label"))[0].items.table
        require_texts(table, optional=["prompt"])
        others = [column.name for column in unused_texts(table)]
        if others and on_a_terminal() and "context" not in (*table.columns, *table.absent_roles):
            question = Message("{table} has other texts. Is one the context?", table=table.name)
            raise AmbiguousError(question, [{"columns": {"context": [n]}} for n in [*others, ""]])

    def _resolve_values(self) -> None:
        """Check the direction, the scale and the draw."""
        self._add_stated()
        given = dict(zip(("verdicts", "labels"), self.files, strict=False))
        filled = self.project.fill(given, VALUE_FACTS, given)
        sources = [filled.pop(name) for name in given]
        inputs, options = read_inputs(*sources, allow_labels_only=True), cast(LabelOptions, filled)
        datasets = datasets_from(inputs, options)
        for data in datasets:
            require_direction(data, options)
        if len(datasets) > 1 or inputs.labels_only:
            return  # A scale is stated for all criteria at once, and with the verdicts.
        [data] = datasets
        as_read, *others = plausible_scale_options(data)
        if others:
            raise unknown_scale_error(data, datasets, [*others, as_read], "result")
        is_sample = 0 < data.labelled.sum() < len(data.items) and not data.labels.sheet
        if is_sample and "labels_drawn" not in options and on_a_terminal():
            question = f"{data.labelled.sum():,} of {len(data.items):,} outputs have a label."
            chosen = questions.choose(f"{question} How were they chosen?", list(SAMPLING_CHOICES))
            self._add({"labels_drawn": list(SAMPLING_CHOICES.values())[chosen]})


def _columns_of(read: Table, roles: Sequence[str], table: UserTable) -> Columns:
    """The file's own column for each of these roles that has one."""
    names = {role: read.original_names_of([role]) for role in roles if role in read}
    columns = {role: name for role, name in names.items() if name[0] in table.names}
    if "task" in names.keys() - columns.keys() and table.cells and not read.has_positional_ids:
        ids = read.coded("task").texts()  # They are a copy of another column.
        same = (n for n, key in table.names.items() if table.cells.coded(key).texts() == ids)
        if name := next(same, None):
            columns = {"task": [name], **columns}
    return columns


def _grade_columns(inputs: Inputs, table: UserTable) -> Columns:
    """The columns of verdicts and labels, if naming them gives the very same reading."""
    read = inputs.verdicts
    columns = _columns_of(read, ("task", "agent"), table)
    for column in read.grade_columns:
        if column.name in table.names:
            columns.setdefault(column.role, []).append(column.name)
    with suppress(InputError):
        named = table.source.with_choice({"columns": columns})
        again = read_inputs(named, allow_labels_only=True).verdicts
        roles = ("task", "agent", "run", "criterion", "judge", "annotator", "verdict", "label")
        if all(again.coded(role).texts() == read.coded(role).texts() for role in roles):
            return columns
    return {}


def _confirm(table: UserTable, columns: Columns, *, has_grades: bool) -> bool:
    questions.show_rows(table, [name for names in columns.values() for name in names])
    lines = questions.in_plain_words([{"columns": {r: names}} for r, names in columns.items()])
    if not has_grades:
        lines.append("There are no verdicts or labels yet")
    elif not columns.keys() & {"verdict", "label"}:
        lines.append("The grades are found from the table's layout, and each report says where")
    question = "\n".join([*(f"{line}." for line in lines), "Is that right?"])
    return questions.choose(question, ["Yes", questions.PICK]) == 0


# The judge


def _check_run(run: Answer) -> None:
    """Check the settings of `run`. No judge is called, and no judge's code is loaded."""
    servers = [spec for spec in run.get("judge", ()) if not PYTHON_JUDGE.match(spec.strip())]
    if servers:
        judges_from(servers, RequestSettings(), run.get("key_env"))
    elif not run.get("key_env", "NAME").isidentifier():
        raise InputError("`key_env` takes the name of an environment variable, not the key.")
    for prompt in run.get("prompt", ()):
        read_text(Path(prompt))
    for rubric in run.get("rubric", ()):
        read_rubric(rubric)


def _ask_for_judge() -> Answer:
    show_text(
        "\nWhich judge should grade the answers? For example openai:MODEL, anthropic:MODEL, "
        "openai:MODEL@URL or python:FILE:FUNCTION."
    )
    run = _ask_text("Judge (Enter for none)", lambda text: {"judge": [text]})
    if not run:
        return {}

    def prompt_or_rubric(text: str) -> Answer:
        is_rubric = rubric_file(text) != Path(text) or Path(text).suffix in (".yaml", ".yml")
        return {"rubric" if is_rubric else "prompt": [text]}

    if "@" in run["judge"][0]:
        question = "The variable that holds the server's key (Enter for none)"
        run |= _ask_text(question, lambda text: {"key_env": text})
    run |= _ask_text("Your prompt's file, or a rubric such as helpfulness", prompt_or_rubric)
    if "prompt" in run:
        question = "Where a reply has its verdict: json:FIELD or regex:PATTERN (Enter to detect it)"
        run |= _ask_text(question, lambda text: {"parse": [text]})
    return run


def _ask_text(question: str, as_settings: Callable[[str], Answer]) -> Answer:
    """Ask until the answer is empty or usable."""

    def parse(text: str) -> Answer:
        settings: Answer = as_settings(text.strip()) if text.strip() else {}
        try:
            _check_run(settings)
        except InputError as error:
            raise click.BadParameter(printable(str(error))) from None
        return settings

    answer: Answer = click.prompt(question, "", value_proc=parse, show_default=False, err=True)
    return answer


def _report(project: Project, setups: Sequence[_TableSetup]) -> None:
    context = click.get_current_context()
    named = ["--project", project.path] if context.params["project"] else []

    def command_line(*words: object) -> str:
        return shlex.join(map(str, ["judgecal", *words, *named]))

    lines = [f"Wrote {project.path}."]
    for file in (file for setup in setups for file in setup.files):
        facts = describe_settings(project.facts_about(file))
        lines.append(f"  {file}: {facts or 'nothing to state'}")
    if run := project.document.get("run", {}):
        lines.append(f"  run: {describe_settings(run)}")
    for setup in setups:
        if error := setup.open_question:
            question = command_audience(context.command).render(error.message)
            lines += ["", f"Still open: {question}", "To settle it, run the one that is right:"]
            flags = [choice_as_flags(choice, context.command) for choice in error.choices]
            lines += [command_line("init", *setup.files, *each) for each in flags]
    to_grade = [setup.files[0] for setup in setups if setup.has_outputs]
    if "judge" in run and to_grade:
        lines += ["", "Next  " + command_line("run", to_grade[0], "-o", "verdicts.csv")]
    elif len(setups) == 1 and setups[0].has_grades and not setups[0].open_question:
        lines += ["", "Next  " + command_line("audit", *setups[0].files)]
    click.echo("\n".join(map(printable, lines)))
