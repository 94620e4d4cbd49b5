"""Keep a gate that does not finish from leaving a record that could be taken for its decision."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import click

from judgecal.io.atomic import atomic_write, is_stream, same_file
from judgecal.io.records import command_behind
from judgecal.messages import printable

RECORD_FLAGS = ("--json", "--html", "--markdown")
RECORDS = "judgecal.records"


class GateCommand(click.Command):
    """Empties earlier records as it starts, and removes them and its own if it ends in an error.

    An emptied file keeps its permissions for the new record, and is harmless after a kill.
    """

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[RECORDS] = _record_paths(args)
        with _removed_on_error(ctx.meta[RECORDS]):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _removed_on_error(ctx.meta[RECORDS]) as earlier:
            for path in earlier:
                _empty(path)
            return super().invoke(ctx)


def _record_paths(words: Sequence[str]) -> list[Path]:
    """The files that are named for records and for nothing else, even if the rest is misspelt."""
    named, others = [], []
    remaining = iter(words)
    for word in remaining:
        flag, equals, value = word.partition("=")
        if flag in RECORD_FLAGS:
            named.append(value if equals else next(remaining, "-"))
        else:
            others.append(Path(word))
    paths = [Path(name) for name in named if name != "-"]
    return [path for path in paths if not any(same_file(path, other) for other in others)]


@contextmanager
def _removed_on_error(paths: list[Path]) -> Iterator[list[Path]]:
    """Gives the earlier records. A file that was empty to begin with is left empty."""
    blank = [path for path in paths if _is_blank(path)]
    earlier = list(filter(_is_record, paths))
    try:
        yield earlier
    except click.exceptions.Exit:  # A decision, or the help.
        raise
    except BaseException:
        for path in paths:
            if _is_record(path):
                _empty(path)
            elif path not in earlier:
                continue
            if path not in blank and _is_blank(path):
                with suppress(OSError):
                    path.resolve().unlink()
        raise


def _is_blank(path: Path) -> bool:
    try:
        return path.is_file() and not path.stat().st_size
    except OSError:
        return False


def _is_record(path: Path) -> bool:
    try:
        return path.is_file() and not is_stream(path) and command_behind(path) == "gate"
    except OSError:
        return False


def _empty(path: Path) -> None:
    """Replacing the file spares its hard links. Where the folder forbids that, it is cut short."""
    with suppress(OSError), atomic_write(path):
        pass
    try:
        if not _is_blank(path):
            os.truncate(path, 0)
    except OSError as error:
        message = f"{path} holds an earlier gate's record, which cannot be removed"
        click.echo(printable(f"{message}: {error.strerror}. Do not rely on it."), err=True)
