"""Showing and writing a result: the flags for each format, and the checks on their files."""

import os
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import suppress
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click
from click.core import ParameterSource

from judgecal.cli.files import INPUT, OUTPUT, TABLE, forced, given_paths
from judgecal.cli.invocation import current_invocation
from judgecal.cli.project import find_project
from judgecal.io import seals
from judgecal.messages import InputError, Message, listing, printable

if TYPE_CHECKING:
    from judgecal.report.next_steps import Invocation
    from judgecal.results.base import Result

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]
STANDARD_OUTPUT = Path("-")
RESULT_TABLES = {"disagreements_file": "disagreements", "tasks_file": "tasks"}
"""The parameters for tables that a result has, as NAME_frame(), and the NAME of each."""

chart_option = click.option(
    "--svg",
    "svg_folder",
    type=click.Path(path_type=Path, file_okay=False, readable=False),
    metavar="FOLDER",
    help="Write each chart of the report as an SVG file.",
)
details_option = click.option(
    "--details", is_flag=True, help="Show all of an audit's findings and tables."
)


def together(*options: Decorator) -> Decorator:
    """Several options as one decorator."""

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def file_option(flag: str, help_text: str) -> Decorator:
    """An option for a file that `ResultWriter` writes. `--json` has the parameter `json_file`."""
    return click.option(flag, f"{flag.lstrip('-')}_file", type=OUTPUT, help=help_text)


standings_options = together(
    file_option("--csv", "Write the corrected results as CSV."),
    file_option("--latex", "Write the corrected results as a LaTeX table."),
)
format_options = together(
    file_option("--json", "Write the result as JSON. Use - for standard output."),
    file_option("--html", "Write the report as one HTML file."),
    file_option("--markdown", "Write the report as Markdown. Use - for standard output."),
    click.option(
        "--force", is_flag=True, help="Overwrite files that were edited or are not this command's."
    ),
)


def shows_result(command: Callable[..., "Result"]) -> Command:
    """Decorate a command that returns a result, to print it and write the requested files."""

    @format_options
    @wraps(command)
    def run(**arguments: Any) -> None:
        context = click.get_current_context()
        writer = ResultWriter(str(context.find_root().invoked_subcommand), current_invocation())
        for name in writer.parameters:
            arguments.pop(name, None)
        result = command(**_without_defaults(arguments))
        writer.write(result)
        context.exit(result.exit_code)

    return run


def _without_defaults(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Drop the flags' defaults, which are there for the help, so that the function's own apply."""
    context = click.get_current_context()
    flags = (each for each in context.command.params if isinstance(each, click.Option))
    with_default = {flag.name for flag in flags if isinstance(flag.default, str | int | float)}
    return {
        name: value
        for name, value in arguments.items()
        if name not in with_default or context.get_parameter_source(name) != ParameterSource.DEFAULT
    }


class OutputFormat(NamedTuple):
    """A format's name, how a result is rendered in it, and where its seal goes."""

    name: str
    render: Callable[["Result"], str]
    seal_style: seals.SealStyle | None


def _output_formats(invocation: "Invocation", *, details: bool) -> dict[str, OutputFormat]:
    """Each format, by the name of its parameter."""
    from judgecal.report import views

    as_markdown = partial(views.as_markdown, invocation=invocation, details=details)
    as_page = partial(views.as_page, invocation=invocation)
    return {
        "markdown_file": OutputFormat("Markdown", as_markdown, seals.MARKUP),
        "csv_file": OutputFormat("CSV", views.as_csv, None),
        "latex_file": OutputFormat("LaTeX", views.as_latex, seals.TEX),
        "html_file": OutputFormat("page", as_page, seals.MARKUP),
        "json_file": OutputFormat("JSON", views.as_json, seals.JSON),
    }


class ResultWriter:
    """Writes the running command's result. Creating it checks that each file may be written.

    Args:
        command: The command that makes the result. Only its earlier output is replaced.
        invocation: How that command was called, for the wording of the report.

    Attributes:
        parameters: The names of the command's parameters that this handles.
    """

    def __init__(self, command: str, invocation: "Invocation") -> None:
        from judgecal.io.output_file import output_files
        from judgecal.io.write import check_table_suffix

        given = click.get_current_context().params
        self._invocation = invocation
        self._details = bool(given.get("details"))
        self._chart_folder: Path | None = given.get("svg_folder")
        formats = _output_formats(invocation, details=self._details)
        self.parameters = {*formats, *RESULT_TABLES, "svg_folder", "force", "details"}
        self._formats = [(given[name], each) for name, each in formats.items() if given.get(name)]
        self._tables = {
            given[name]: each for name, each in RESULT_TABLES.items() if given.get(name)
        }

        _check_paths()
        for path in self._tables:
            check_table_suffix(path)
        contents = {path: each.name for path, each in self._formats if path != STANDARD_OUTPUT}
        kinds = {path: f"{command} {name}" for path, name in (contents | self._tables).items()}
        self._files = output_files(kinds, force=forced(), remedy=self._remedy(kinds))
        if self._chart_folder:
            _check_chart_folder(self._chart_folder)

    def _remedy(self, checked: Container[Path]) -> Message:
        """How to replace a file. It names any that `force` covers, but that is checked later."""
        from judgecal.io.output_file import USE_FORCE

        later = [path for name, path in given_paths(OUTPUT) if name != "store"]
        later += [self._chart_folder] if self._chart_folder else []
        at_risk = [path for path in later if path not in checked and os.path.exists(path)]  # noqa: PTH110
        if not at_risk:
            return USE_FORCE
        return USE_FORCE + Message(" That also applies to {paths}.", paths=listing(at_risk))

    def write(self, result: "Result") -> None:
        """Write the files, and print. If the result lacks one of the formats, none is written."""
        from judgecal.report import views

        texts = [(path, each.render(result), each.seal_style) for path, each in self._formats]
        folder = self._chart_folder
        if folder and not views.save_charts(result, folder, self._invocation, force=forced()):
            message = f"This result has no chart, so nothing was written to {folder}."
            click.echo(printable(message), err=True)
        for path, name in self._tables.items():
            self._files[path].write_frame(getattr(result, f"{name}_frame")())
        for path, text, seal_style in texts:
            if path != STANDARD_OUTPUT:
                self._files[path].write_text(text, seal_style)
        if printed := [text for path, text, _ in texts if path == STANDARD_OUTPUT]:
            click.echo("".join(printed), nl=False)
        else:
            views.show(result, self._invocation, details=self._details)


def _check_chart_folder(folder: Path) -> None:
    """The charts' names come with the result, but whether their folder is writable is known now."""
    from judgecal.io.output_file import OutputFile

    if folder == STANDARD_OUTPUT:
        raise InputError("Charts cannot go to standard output. Give `svg_folder` a folder.")
    OutputFile(folder / "chart.svg", "chart", force=True)


def _check_paths() -> None:
    """Raise `InputError` if the command would write a file that it reads, or write one twice."""
    outputs = list(given_paths(OUTPUT))
    if not outputs:
        return
    from judgecal.io.output_file import check_not_an_input

    used = [path for _, path in given_paths(INPUT, TABLE)]
    for parameter, path in outputs:
        check_not_an_input(path, [*used, *_implied_inputs(parameter)])
        used.append(path)


def _implied_inputs(output_parameter: str) -> Iterator[object]:
    """The files that the command reads although no input parameter names them."""
    from judgecal.io.journal import companion_files, journal_paths

    context = click.get_current_context()
    given = context.params
    if "project" in given and (project := find_project(given["project"])):
        yield from project.files
    if "rubric" in given:
        from judgecal.runner.rubrics import rubric_file
        from judgecal.runner.store import store_path

        rubrics = given["rubric"]
        yield from map(rubric_file, [rubrics] if isinstance(rubrics, str) else rubrics or ())
        if output_parameter != "store":
            yield store_path(given["store"], given.get("output"))
    if "policy" in given:
        from judgecal.analysis.gate.policy import GatePolicy

        with suppress(InputError):  # The gate itself reports what is wrong with the policy.
            yield GatePolicy(given["policy"]).inventory_path
    if given.get("add_to") and Path(given["add_to"]).name:
        yield from journal_paths(Path(given["add_to"]))
        if output_parameter != "output":  # A sheet may be extended in place.
            yield given["add_to"]
    elif context.command.name != "label":  # `label` appends to its sheet's journal.
        for _, path in given_paths(INPUT, TABLE):
            yield from companion_files(path)
