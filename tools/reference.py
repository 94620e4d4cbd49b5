"""The reference page, from the commands' help and the public names' docstrings."""

import dataclasses
import inspect
import re
import textwrap
from collections import defaultdict

import click

import judgecal
from judgecal.cli import main
from judgecal.ingest.arguments import without_types
from judgecal.results.loading import RESULTS

INTRODUCTION = """\
# Reference

`python -m tools.generate` writes this page from the code. Each command is also a Python function,
with underscores for the hyphens in its flags. `import` is `import_logs`, and `show` is `load`. The
flags that say how to read one table, such as `--column`, are arguments of `source`.
"""
RECORDS = """\
Every result has the methods of `Result`. The [schemas](../judgecal/schemas) describe its fields, as
`help()` does. The records inside results, such as `judgecal.JudgeAudit`, are exported too. A method
that gives a DataFrame of figures keeps the main columns, unless it is given `all_columns=True`."""
MAIN_CLASSES = (judgecal.Result, judgecal.Estimate, judgecal.Provenance, judgecal.Prompt)


def commands(command, name, parent=None):
    context = click.Context(command, parent, name, terminal_width=96, max_content_width=96)
    yield f"### {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    for child_name, child in getattr(command, "commands", {}).items():
        yield from commands(child, child_name, context)


def section(title, *parts):
    return "### {}\n\n```text\n{}\n```\n".format(title, "\n\n".join(filter(None, parts)))


def arguments(docstring):
    """The lines of each entry under `Args:`."""
    found = re.search(r"(?m)^Args:\n((?: .*\n)*)", docstring + "\n")
    return re.findall(r"(?m)^    \w+: .*\n(?: {8}.*\n)*", found[1] if found else "")


def functions(public):
    """Each function, and before them the arguments that `help()` adds to several."""
    found = {name: each for name, each in public.items() if inspect.isfunction(each)}
    found |= {f"plan.{name}": each for name, each in vars(judgecal.plan).items()}
    written = {name: inspect.getdoc(inspect.unwrap(each)) for name, each in found.items()}
    shared = defaultdict(set)
    for name, each in found.items():
        makes_calls = each.__module__.startswith("judgecal.runner")
        title = "Shared arguments: " + ("run, arun and probe" if makes_calls else "the analyses")
        shared[title] |= {*arguments(inspect.getdoc(each))} - {*arguments(written[name])}
    yield "A function's own description of an argument replaces the shared one.\n"
    for title, entries in sorted(shared.items(), reverse=True):
        yield section(title, textwrap.dedent("".join(sorted(entries))).rstrip())
    for name, each in sorted(found.items()):
        yield section(
            f"judgecal.{name}", f"{name}{without_types(inspect.signature(each))}", written[name]
        )


def members(kind):
    """A class's own public properties and methods, each with the first line of its docstring."""
    for name, member in vars(kind).items():
        is_method = inspect.isfunction(member) or isinstance(member, classmethod)
        if name[0] != "_" and (is_method or isinstance(member, property)) and member.__doc__:
            yield f".{name}{'()' if is_method else ''}: {member.__doc__.splitlines()[0]}"


def classes(public):
    """Each class but the records inside results, which the schemas describe."""
    found = {name: each for name, each in sorted(public.items()) if inspect.isclass(each)}
    yield f"{RECORDS}\n"
    for name, kind in found.items():
        if not dataclasses.is_dataclass(kind) or kind in (*RESULTS, *MAIN_CLASSES):
            summary = inspect.getdoc(kind)
            if kind in RESULTS:
                summary = summary.partition("\n\nAttributes:")[0]
            yield section(f"judgecal.{name}", summary, "\n".join(members(kind)))


def reference():
    public = {name: getattr(judgecal, name) for name in judgecal.__all__}
    sections = [
        INTRODUCTION,
        "## Commands\n",
        *commands(main, "judgecal"),
        "## Functions\n",
        *functions(public),
        "## Classes\n",
        *classes(public),
    ]
    return "\n".join(sections)
