"""Options that several commands share."""

from collections.abc import Mapping
from functools import wraps
from typing import Any

import click

from judgecal.cli.files import INPUT as INPUT
from judgecal.cli.files import OUTPUT as OUTPUT
from judgecal.cli.files import TABLE as TABLE
from judgecal.cli.output import Command, Decorator
from judgecal.cli.output import chart_option as chart_option
from judgecal.cli.output import shows_result as shows_result
from judgecal.cli.output import standings_options as standings_options
from judgecal.cli.output import together as together
from judgecal.cli.project import takes_project
from judgecal.cli.state import command_state

project = takes_project


def pairs(metavar: str, meaning: str, *names: str) -> Decorator:
    """A repeatable NAME=VALUE option, which arrives as a dictionary."""

    def split(context: click.Context, option: click.Parameter, texts: list[str]) -> dict[str, str]:
        if not all("=" in text for text in texts):
            raise click.BadParameter(f"write it as {metavar}.")
        return dict(text.partition("=")[::2] for text in texts)

    return click.option(*names, multiple=True, metavar=metavar, callback=split, help=meaning)


def _directions(
    context: click.Context, option: click.Parameter, texts: list[str]
) -> str | dict[str, str] | None:
    """One word for every criterion, or else a dictionary in which * stands for the rest."""
    stated = {name or "*": word for name, _, word in (text.rpartition("=") for text in texts)}
    return stated["*"] if list(stated) == ["*"] else stated or None


def _pass_mark(text: str) -> float | str:
    return text if text == "auto" else float(text)


confidence = click.option(
    "--confidence",
    default="95%",
    show_default=True,
    metavar="LEVEL",
    help="The confidence level of the intervals.",
)
verdicts_and_labels = together(
    click.argument("verdicts", type=TABLE), click.argument("labels", type=TABLE, required=False)
)
verdict_files_and_labels = click.argument(
    "tables", metavar="VERDICTS... [LABELS]", type=TABLE, nargs=-1, required=True
)
every = click.option(
    "--every", type=click.Choice(["day", "week", "month"]), help="Group dates into these periods."
)
judges = click.option(
    "--judge",
    multiple=True,
    metavar="JUDGE",
    help="Use only this judge. The name majority gives the vote of all. Repeatable.",
)
agents = click.option(
    "--agent", multiple=True, metavar="AGENT", help="Use only this agent. Repeatable."
)
baseline = click.option(
    "--baseline", metavar="AGENT", help="Compare each agent with this one. Default: every pair."
)
holdout = click.option(
    "--holdout",
    metavar="SHARE",
    help="Keep this share of tasks as a test set, as in 40%. The split never changes.",
)
seed = click.option(
    "--seed", "rng", type=click.IntRange(0), default=0, metavar="N", help="The random seed."
)
value = pairs(
    "WORD=MEANING",
    "What a word or code means: pass, fail, a, b, tie, a number, a category or none. Repeatable.",
    "--value",
)
higher_is = click.option(
    "--higher-is",
    multiple=True,
    metavar="[CRITERION=]better|worse",
    callback=_directions,
    help="Whether a yes or a high score is good or bad. Start with verdict= or label= to set "
    "only one of them. Repeatable.",
)
scales = together(
    click.option(
        "--scale",
        metavar="LOW-HIGH",
        help="The range of the judge's scores, as in 1-5. Default: inferred.",
    ),
    click.option(
        "--label-scale",
        metavar="LOW-HIGH",
        help="The range of the labels, or pass/fail, if it differs from the judge's.",
    ),
)
parts = together(
    click.option(
        "--rollup",
        type=click.Choice(["share", "all"]),
        help="For checklists. share (default) scores an output by its share of the points. all "
        "passes it only if it meets every item and no penalty.",
    ),
    click.option(
        "--parts-of",
        type=click.Choice(["task", "output"]),
        help="Whether parts, such as checklist items, belong to a task or to one output.",
    ),
)
values = together(
    click.option("--criterion", metavar="NAME", help="Use only this criterion."),
    higher_is,
    scales,
    click.option(
        "--pass-at",
        type=_pass_mark,
        metavar="SCORE",
        help="Count this score or better as a pass. In audit, auto picks the best threshold.",
    ),
    click.option(
        "--label-pass-at", type=float, metavar="SCORE", help="The same threshold, for the labels."
    ),
    click.option(
        "--categories",
        metavar="A,B,C",
        help="Read the grades as these categories. Default: the words in the tables.",
    ),
    value,
    parts,
)
"""The flags of `ValueOptions`."""
family = pairs(
    "NAME=FAMILY", "The model family of an agent or judge, as in openai. Repeatable.", "--family"
)
outputs = click.option(
    "--outputs", type=TABLE, help="A table with the prompts and outputs that were graded."
)
earlier = click.option(
    "--earlier",
    type=TABLE,
    multiple=True,
    metavar="FILE",
    help="Reuse these earlier labels where the output has not changed. Repeatable.",
)
by = click.option("--by", metavar="COLUMN", help="Also give results for each value of this column.")
labels_drawn = together(
    click.option(
        "--labels-drawn",
        type=click.Choice(["random", "by-verdict", "by-label"]),
        help="How the labelled outputs were sampled: at random, within each verdict, or within "
        "each label. Default: inferred.",
    ),
    click.option(
        "--drawn-by", metavar="JUDGE", help="With by-verdict, the judge whose verdicts were used."
    ),
)
finite_population = click.option(
    "--finite-population",
    is_flag=True,
    default=None,
    help="Estimate only these outputs, as for a fixed test suite, and not other tasks like them.",
)
source_flags = together(
    click.option(
        "--column",
        "columns",
        multiple=True,
        metavar="ROLE=NAME",
        help="Say which column holds the task, agent, verdict, label, prompt, output or "
        "another role. Repeatable.",
    ),
    click.option(
        "--sheet", metavar="NAME", help="The worksheet to read or, in JSON, the path to the rows."
    ),
    click.option(
        "--encoding",
        metavar="NAME",
        help="The encoding of text files, as in cp1251. Default: Unicode or Windows-1252.",
    ),
    click.option(
        "--by-row", is_flag=True, help="Join two files by row order, if they share no id."
    ),
    pairs(
        "NAME=AGENT",
        "Rename an agent, if the files name it differently. Repeatable.",
        "--agent-alias",
        "agent_aliases",
    ),
    click.option(
        "--skip-ungraded",
        is_flag=True,
        help="Leave out ungraded traces, if the judge graded a random sample.",
    ),
)
SOURCE_FLAGS = ("columns", "sheet", "encoding", "by_row", "agent_aliases", "skip_ungraded")


def source_options(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of `source` that were given as flags."""
    roles: dict[str, list[str]] = {}
    for role, _, name in (text.partition("=") for text in parameters["columns"]):
        roles.setdefault(role, []).append(name)
    given = {name: parameters[name] for name in SOURCE_FLAGS} | {"columns": roles}
    return {name: value for name, value in given.items() if value}


def reads_tables(command: Command) -> Command:
    """Give a command the options on how to read its tables, and its project file."""

    @source_flags
    @wraps(command)
    def run(**arguments: Any) -> Any:
        from judgecal.io.sources import source

        context = click.get_current_context()
        stated = source_options(context.params)
        for parameter in context.command.params:
            name = str(parameter.name)
            if parameter.type is TABLE and (given := arguments[name]):
                several = isinstance(given, tuple)
                read = tuple(source(path, **stated) for path in (given if several else [given]))
                arguments[name] = read if several else read[0]
        command_state().reading_context = context
        return command(**{k: value for k, value in arguments.items() if k not in SOURCE_FLAGS})

    return takes_project(run)
