"""The one way to write a file: claim it before the work, and write through the claim.

A claim is granted on a file that is absent, empty, or an earlier result of the same kind. Any
other needs `force`, and an input is never granted.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from judgecal.io.atomic import atomic_write, is_stream, same_file
from judgecal.io.contents import NotATableError, described
from judgecal.io.formats import list_files
from judgecal.io.sources import unwrap_source
from judgecal.io.workbooks import describe_extra_content
from judgecal.messages import InputError

Loss = Callable[[Path], str | None]
"""What replacing a file would lose, to complete 'It holds …'. `None` for an earlier result."""
USE_FORCE = "Name another file, or add `force` to replace it."


@dataclass(frozen=True)
class Claim:
    """Leave to write one file. `state` is how the file stood when that was given."""

    path: Path
    state: tuple[int, int] | None
    check: Callable[[], None]

    @contextmanager
    def writing(self, like: Path | None = None) -> Iterator[BinaryIO]:
        """Open the file, to be written whole or not at all. A new one gets `like`'s permissions."""
        with _reporting(self.path):
            if _state(self.path) != self.state:  # Someone saved it while the work went on.
                self.check()
            with atomic_write(self.path, like) as file:
                yield file


def claim(
    path: Path,
    loss: Loss,
    *,
    inputs: Iterable[object] = (),
    force: bool = False,
    remedy: str = USE_FORCE,
) -> Claim:
    """Stop unless a file may be written. Of the `inputs`, only the paths count."""

    def check() -> None:
        if not force and not is_stream(path) and (held := _at_stake(path, loss)):
            raise InputError(f"{path} holds {held}. {remedy}")

    with _reporting(path):
        refuse_overwriting(path, inputs)
        _check_place(path)
        state = _state(path)
        check()
    return Claim(path, state, check)


def refuse_overwriting(path: Path, inputs: Iterable[object]) -> None:
    """Stop if a file that is to be written is among `inputs`, or is read from a folder there."""
    places = [
        Path(each) for each in map(unwrap_source, inputs) if isinstance(each, str | os.PathLike)
    ]
    files = []
    for place in places:
        with suppress(OSError):  # Its reader will say what is wrong with it.
            files += list_files(place)[0]
    if not is_stream(path) and any(same_file(path, other) for other in (*places, *files)):
        raise InputError(f"{path} is used twice, and would be overwritten. Name another file.")


def _at_stake(path: Path, loss: Loss) -> str | None:
    if not path.is_file() or not path.stat().st_size:
        return None
    try:
        return describe_extra_content(path) or loss(path)
    except NotATableError:
        return described(path)


def _check_place(path: Path) -> None:
    """Find out now what would stop the writing later."""
    if is_stream(path):
        return
    target = Path(os.path.realpath(path))
    folder = next(parent for parent in target.parents if parent.exists())
    if target.is_dir():
        raise OSError("it is a folder")
    if not folder.is_dir():
        raise OSError(f"{folder.name} is not a folder")
    if not os.access(folder, os.W_OK):
        raise OSError("its folder is read-only")


def _state(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_size, path.stat().st_mtime_ns) if path.is_file() else None


@contextmanager
def _reporting(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        why = error.strerror or error
        raise InputError(f"Cannot write {path}: {why}. Mend that, or name another file.") from None
