"""The forms that a command gives its result: their flags, their files and their writing."""

from collections.abc import Callable, Mapping
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click
from click.core import ParameterSource

from judgecal.cli.files import OUTPUT, check_paths, claimed
from judgecal.cli.wording import in_command_terms
from judgecal.messages import InputError, printable

if TYPE_CHECKING:
    from judgecal.io.claims import Loss
    from judgecal.report.views import Rewrite
    from judgecal.results.base import Result

Command = Callable[..., Any]
STANDARD_OUTPUT = Path("-")

chart_option = click.option(
    "--svg",
    "svg_folder",
    type=click.Path(path_type=Path, file_okay=False, readable=False),
    metavar="FOLDER",
    help="Write each chart of the page as a file.",
)


def _file_option(flag: str, name: str, meaning: str) -> Callable[[Command], Command]:
    return click.option(flag, name, type=OUTPUT, help=meaning)


def standings_options(command: Command) -> Command:
    """Give a command `--csv` and `--latex`."""
    as_csv = _file_option("--csv", "csv_file", "Write the corrected figures as CSV.")
    as_latex = _file_option("--latex", "latex_file", "Write the corrected figures as LaTeX.")
    return as_csv(as_latex(command))


def format_options(command: Command) -> Command:
    """Give a command the flags of the forms that every result has, and `--force`."""
    as_json = _file_option("--json", "json_file", "Write JSON; - for standard output.")
    as_page = _file_option("--html", "html_file", "Write a self-contained page.")
    as_markdown = _file_option("--markdown", "markdown", "Write Markdown; - for standard output.")
    force = click.option("--force", is_flag=True, help="Replace a file that is no earlier result.")
    return as_json(as_page(as_markdown(force(command))))


class OutputFormat(NamedTuple):
    """How a result becomes a file's text, and what that file may replace."""

    draw: Callable[["Result"], str]
    loss: "Loss"


def _forms(command: str, rewrite: "Rewrite") -> dict[str, OutputFormat]:
    """Each form, by the name of its parameter."""
    from judgecal.io import losses
    from judgecal.report import views

    own_result = partial(losses.to_result, command)
    own_markdown = partial(losses.to_markdown, command)
    return {
        "markdown": OutputFormat(partial(views.as_markdown, rewrite=rewrite), own_markdown),
        "csv_file": OutputFormat(views.as_csv, losses.to_standings),
        "latex_file": OutputFormat(views.as_latex, losses.to_latex),
        "html_file": OutputFormat(partial(views.as_page, rewrite=rewrite), own_result),
        "json_file": OutputFormat(views.as_json, own_result),
    }


class ResultWriter:
    """Where the running command sends its result. Making this claims the files.

    Args:
        command: The command whose result it is, and whose earlier results may be replaced.
        wording: Puts a report in that command's terms, with or without its `folders`.
    """

    def __init__(self, command: str, wording: Callable[..., Any]) -> None:
        given = click.get_current_context().params
        self._for_sender = wording
        self._for_others = partial(wording, folders=False)
        every = _forms(command, self._for_others)
        self._forms = {name: form for name, form in every.items() if given.get(name)}
        self._folder: Path | None = given.get("svg_folder")
        self.parameters = {*every, "svg_folder", "force"}
        check_paths()
        self._files = {
            name: claimed(given[name], form.loss)
            for name, form in self._forms.items()
            if given[name] != STANDARD_OUTPUT
        }
        if self._folder:
            _check_folder(self._folder)

    def write(self, result: "Result") -> None:
        """Write the files, and print. A form that the result lacks stops it before any file."""
        from judgecal.io.write import write_text
        from judgecal.report import views

        texts = {name: form.draw(result) for name, form in self._forms.items()}
        if self._folder and not views.save_charts(result, self._folder, self._for_others):
            message = f"This result has no chart, so nothing was written to {self._folder}."
            click.echo(printable(message), err=True)
        for name, file in self._files.items():
            write_text(file, texts.pop(name))
        if texts:
            click.echo("".join(texts.values()), nl=False)
        else:
            views.show(result, self._for_sender)


def _check_folder(folder: Path) -> None:
    """The charts' names come with the result. Whether their folder takes files is known now."""
    from judgecal.io.claims import claim

    if folder == STANDARD_OUTPUT:
        raise InputError("Charts cannot go to standard output. Give `svg_folder` a folder.")
    claim(folder / "chart.svg", lambda _: None)


def shows_result(command: Callable[..., "Result"]) -> Command:
    """Show the result that a command returns, in each of the forms that were asked for."""

    @format_options
    @wraps(command)
    def run(**arguments: Any) -> None:
        context = click.get_current_context()
        outlets = ResultWriter(str(context.find_root().invoked_subcommand), in_command_terms)
        for name in outlets.parameters:
            arguments.pop(name, None)
            # A suggested command repeats the flags that were typed, and must not write here too.
            context.set_parameter_source(name, ParameterSource.DEFAULT)
        result = command(**_without_defaults(arguments))
        outlets.write(result)
        context.exit(result.exit_code)

    return run


def _without_defaults(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Without the flags' defaults, which are only for the help: the function's own apply."""
    context = click.get_current_context()
    flags = (each for each in context.command.params if isinstance(each, click.Option))
    defaults = {flag.name for flag in flags if isinstance(flag.default, str | int | float)}
    return {
        name: value
        for name, value in arguments.items()
        if name not in defaults or context.get_parameter_source(name) != ParameterSource.DEFAULT
    }
