"""The files that the running command reads and writes, from its parameters."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from judgecal.messages import InputError

if TYPE_CHECKING:
    from judgecal.io.claims import Claim, Loss

T = TypeVar("T")
INPUT = click.Path(path_type=Path, readable=False)
TABLE = click.Path(path_type=Path, readable=False)
OUTPUT = click.Path(path_type=Path, dir_okay=False, readable=False)


def split_verdicts_and_labels(tables: Sequence[T]) -> tuple[Sequence[T], T | None]:
    """Of several tables, the last holds the labels."""
    return (tables[:-1], tables[-1]) if len(tables) > 1 else (tables, None)


def forced() -> bool:
    """Whether `--force` was given."""
    return bool(click.get_current_context().params["force"])


def claimed(path: Path, loss: "Loss") -> "Claim":
    """Claim a file that the command writes itself. `check_paths` has set it against the inputs."""
    from judgecal.io.claims import claim

    return claim(path, loss, force=forced())


def check_paths() -> None:
    """Stop if a file that this command writes is also one that it reads, or writes twice."""
    written = list(_paths(OUTPUT))
    if not written:
        return
    from judgecal.io.claims import refuse_overwriting

    taken = [path for _, path in _paths(INPUT, TABLE)]
    for parameter, path in written:
        refuse_overwriting(path, [*taken, *_implied_inputs(parameter)])
        taken.append(path)


def _paths(*kinds: click.Path) -> Iterator[tuple[str, Path]]:
    """The paths of these kinds, each with the name of its parameter."""
    context = click.get_current_context()
    for parameter in context.command.params:
        name = str(parameter.name)
        if parameter.type in kinds and (value := context.params.get(name)):
            yield from ((name, path) for path in (value if isinstance(value, tuple) else [value]))


def _implied_inputs(parameter: str) -> Iterator[object]:
    """What else the command reads, and the file of this parameter may therefore not be."""
    from judgecal.io.journal import companion_files, journal_paths

    given = click.get_current_context().params
    if "rubric" in given:
        from judgecal.runner.rubrics import rubric_file
        from judgecal.runner.store import store_path

        rubrics = given["rubric"]
        yield from map(rubric_file, [rubrics] if isinstance(rubrics, str) else rubrics or ())
        if parameter != "store":
            yield store_path(given["store"], given.get("output"))
    if "policy" in given:
        from judgecal.analysis.gate.policy import GatePolicy

        with suppress(InputError):  # The gate itself says what is wrong with the policy.
            yield GatePolicy(given["policy"]).inventory_path
    if given.get("add_to") and Path(given["add_to"]).name:
        yield from journal_paths(Path(given["add_to"]))
        if parameter != "output":  # A sheet may be added to in place.
            yield given["add_to"]
    elif click.get_current_context().command.name != "label":  # That adds to a journal.
        yield from (other for _, path in _paths(INPUT, TABLE) for other in companion_files(path))
