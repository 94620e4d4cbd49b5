"""Keep a gate that does not finish from leaving a record that could be taken for its decision."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import click

from judgecal.io.atomic import atomic_write, is_stream, same_file
from judgecal.io.seals import read_seal
from judgecal.messages import printable

RECORD_FLAGS = ("--json", "--html", "--markdown")
RECORD_PATHS = "judgecal.record_paths"
"""The key in click's `Context.meta`."""
MAX_UNSEALED_BYTES = 50_000_000
GATE_JSON_KEYS = {"schema_version", "decision", "rules", "hashes"}
GATE_PAGE = re.compile(
    r"<!doctype html>.*?<title>Release gate.*>Made with judgecal .*</html>\s*", re.DOTALL
)
GATE_MARKDOWN = re.compile(
    r"# Release gate\n\n(?:[^#\n].*\n\n)+?"
    r"\*\*(?:PASS|FAIL|UNDECIDED)\.\*\* .*\n\n"
    r"## Rules\n\n(?:\|.*\n)+\n"
    r"## Record\n(?:\n\|.*)+\s*"
)
"""The whole layout is matched, so that a record with someone's additions is kept."""


class GateCommand(click.Command):
    """Empties earlier records as it starts, and removes them and its own if it ends in an error.

    An emptied file keeps its permissions for the new record, and is harmless if the gate is killed.
    """

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[RECORD_PATHS] = _record_paths(args)
        with _removed_on_error(ctx.meta[RECORD_PATHS]):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _removed_on_error(ctx.meta[RECORD_PATHS]) as earlier_records:
            for path in earlier_records:
                _empty(path)
            return super().invoke(ctx)


def _record_paths(args: Sequence[str]) -> list[Path]:
    """The files named for records and for nothing else. This works where click's parser fails."""
    records, others = [], []
    remaining = iter(args)
    for arg in remaining:
        flag, equals, value = arg.partition("=")
        if flag in RECORD_FLAGS:
            records.append(value if equals else next(remaining, "-"))
        else:
            others.append(Path(arg))
    paths = [Path(name) for name in records if name != "-"]
    return [path for path in paths if not any(same_file(path, other) for other in others)]


@contextmanager
def _removed_on_error(paths: list[Path]) -> Iterator[list[Path]]:
    """Yield the paths that hold earlier records. A file that was empty at first is left empty."""
    empty_at_first = list(filter(_is_empty, paths))
    earlier_records = list(filter(_is_record, paths))
    try:
        yield earlier_records
    except click.exceptions.Exit:  # A decision, or the help.
        raise
    except BaseException:
        for path in paths:
            is_record = _is_record(path)
            if is_record:
                _empty(path)
            was_emptied = (is_record or path in earlier_records) and _is_empty(path)
            if was_emptied and path not in empty_at_first:
                with suppress(OSError):
                    path.resolve().unlink()
        raise


def _is_record(path: Path) -> bool:
    """Whether a file is a gate's record. One that a person has edited is theirs, and is kept."""
    try:
        if not path.is_file() or is_stream(path):
            return False
        seal = read_seal(path)
        if seal and seal.kind:
            return seal.intact and seal.kind.startswith("gate ")
        if path.stat().st_size > MAX_UNSEALED_BYTES:
            return False
        text = path.read_text("utf-8")
        if seal:
            return seal.intact and text.startswith("# Release gate")
        return _is_unsealed_record(text)
    except (OSError, ValueError, RecursionError):
        return False


def _is_unsealed_record(text: str) -> bool:
    """A record from Python, from standard output or from an old release can be stale too."""
    if not text.startswith("{"):
        return bool(GATE_PAGE.fullmatch(text) or GATE_MARKDOWN.fullmatch(text))
    keys = json.loads(text).keys()
    return bool(keys >= GATE_JSON_KEYS and "seal" not in keys)


def _is_empty(path: Path) -> bool:
    try:
        return path.is_file() and not path.stat().st_size
    except OSError:
        return False


def _empty(path: Path) -> None:
    """Replace a file with an empty one, which spares its hard links, or else truncate it."""
    with suppress(OSError), atomic_write(path):
        pass
    try:
        if not _is_empty(path):
            os.truncate(path, 0)
    except OSError as error:
        message = f"{path} holds an earlier gate's record, which cannot be removed"
        click.echo(printable(f"{message}: {error.strerror}. Do not rely on it."), err=True)
