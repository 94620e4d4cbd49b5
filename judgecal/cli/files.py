"""The files that the running command reads and writes, as its parameters name them.

A parameter's role is its type: `INPUT`, `TABLE` (an input that `--column` and the like apply to)
or `OUTPUT`.
"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

T = TypeVar("T")
INPUT = click.Path(path_type=Path, readable=False)
TABLE = click.Path(path_type=Path, readable=False)
OUTPUT = click.Path(path_type=Path, dir_okay=False, readable=False)


def one_or_several(tables: Sequence[T]) -> T | Sequence[T]:
    """The only table, or else all of them."""
    return tables[0] if len(tables) == 1 else tables


def split_verdicts_and_labels(tables: Sequence[T]) -> tuple[T | Sequence[T], T | None]:
    """Of several tables, the last holds the labels."""
    if len(tables) == 1:
        return tables[0], None
    return one_or_several(tables[:-1]), tables[-1]


def with_verdicts_and_labels(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """A command's parameters, with `verdicts` and `labels` in place of any list of `tables`."""
    named = dict(parameters)
    if "tables" not in named:
        return named
    verdicts, labels = split_verdicts_and_labels(named.pop("tables"))
    return {"verdicts": verdicts, "labels": labels, **named}


def forced() -> bool:
    """Whether `--force` was given."""
    return bool(click.get_current_context().params["force"])


def given_paths(*types: click.Path) -> Iterator[tuple[str, Path]]:
    """The paths given for parameters of these types, each with its parameter's name."""
    context = click.get_current_context()
    for parameter in context.command.params:
        name = str(parameter.name)
        value = context.params.get(name)
        if parameter.type in types and value:
            for path in value if isinstance(value, tuple) else [value]:
                yield name, path
