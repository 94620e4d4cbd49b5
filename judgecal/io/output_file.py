"""`OutputFile`: the one way to write a file that the user named, and the rule for replacing one.

1. An input is never replaced, even with `force`.
2. A file that is absent or empty, or a stream, is always written.
3. An existing file is replaced if it is judgecal's own, unedited output of the same kind, which
   its seal shows (see `seals`). Anything else needs `force`.

The rule is checked before the work, so that nothing is computed or paid for in vain, and again
before writing if the file has changed meanwhile. A file is written whole or not at all.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd

from judgecal.io import seals
from judgecal.io.atomic import atomic_write, is_stream, same_file
from judgecal.io.formats import list_files, read_head
from judgecal.io.sources import unwrap_source
from judgecal.io.workbooks import is_workbook
from judgecal.io.write import frame_rows, write_rows
from judgecal.messages import InputError, Message, cannot_write, join, quoted

LossCheck = Callable[[Path], str | None]
"""Says what replacing a file would lose, to complete '{path} holds …', or returns `None`."""
USE_FORCE = Message("Name another file, or add `force` to replace it.")
SQLITE_SIGNATURE = b"SQLite format 3\0"
UNSEALED_RESULT = b'"schema_version"'
"""The first key of the JSON that releases 0.1.0 and 0.2.0 wrote."""
EXCERPT_CHARACTERS = 40


class FileInTheWayError(InputError):
    """Replacing some files would lose what they hold. `findings` has a sentence on each."""

    def __init__(self, findings: Sequence[Message], remedy: str) -> None:
        separator = "\n" if len(findings) > 1 else " "
        super().__init__(join(separator, [*findings, Message(remedy)]))
        self.findings, self._remedy = findings, remedy

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.findings, self._remedy)


class OutputFile:
    """A file that may be written. Creating this raises `InputError` if it may not.

    Args:
        path: Where to write. Links are followed.
        kind: What is written, in words for its seal, such as `audit JSON`. With `None` there is
            no seal: `would_lose` alone decides, and without that no file is replaced.
        inputs: What the command reads. Those that are files or folders are protected.
        force: Replace any file but an input.
        would_lose: A further check of an existing file, for what a seal cannot show.
        remedy: The next step to suggest when a file is in the way.
    """

    def __init__(
        self,
        path: Path,
        kind: str | None,
        *,
        inputs: Iterable[object] = (),
        force: bool = False,
        would_lose: LossCheck | None = None,
        remedy: str = USE_FORCE,
    ) -> None:
        self.path = path
        self._kind = kind
        self._force = force
        self._would_lose = would_lose
        self._remedy = remedy
        with self._reporting_os_errors():
            check_not_an_input(path, inputs)
            _check_writable(path)
            self._checked_state = _file_state(path)
            self._check_replaceable()

    def write_text(self, text: str, style: seals.SealStyle | None = None) -> None:
        """Write UTF-8 text. With a `style` the seal goes at its end, and otherwise beside it."""
        if not (style and self._kind) or is_stream(self.path):
            writing = self.open()
        else:
            text = seals.seal_text(text, self._kind, style)
            writing = self._open_unsealed()
        with writing as file:
            file.write(text.encode("utf-8", "backslashreplace"))

    def write_table(self, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """Write rows one at a time, in the format that the file's suffix names."""
        with self.open() as file:
            write_rows(file, self.path.suffix, columns, rows)

    def write_frame(self, frame: pd.DataFrame) -> None:
        """Write a DataFrame as `write_table` does."""
        self.write_table(list(frame.columns), frame_rows(frame))

    @contextmanager
    def open(self, like: Path | None = None) -> Iterator[BinaryIO]:
        """Open the file for bytes, and seal it after. A new file gets the permissions of `like`."""
        with self._open_unsealed(like) as file:
            yield file
        if self._kind and not is_stream(self.path):
            seals.seal_file(self.path, self._kind)

    @contextmanager
    def _open_unsealed(self, like: Path | None = None) -> Iterator[BinaryIO]:
        with self._reporting_os_errors():
            if _file_state(self.path) != self._checked_state:  # Someone saved it during the work.
                self._check_replaceable()
            with atomic_write(self.path, like) as file:
                yield file

    def _check_replaceable(self) -> None:
        path = self.path
        if self._force or is_stream(path) or not path.is_file() or not path.stat().st_size:
            return
        if contents := self._contents_at_risk():
            finding = Message("{path} holds {contents}.", path=path, contents=contents)
            raise FileInTheWayError([finding], self._remedy)

    def _contents_at_risk(self) -> str | None:
        if self._kind is None:
            return (self._would_lose or describe_contents)(self.path)
        if seals.read_seal(self.path) != seals.Seal(self._kind, intact=True):
            return describe_contents(self.path)
        return self._would_lose(self.path) if self._would_lose else None

    @contextmanager
    def _reporting_os_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise cannot_write(self.path, error) from None


def output_files(
    kinds: Mapping[Path, str],
    *,
    force: bool,
    would_lose: LossCheck | None = None,
    remedy: str = USE_FORCE,
) -> dict[Path, OutputFile]:
    """An `OutputFile` for each path. A refusal names every file that `force` would replace."""
    files, findings = {}, list[Message]()
    for path, kind in kinds.items():
        try:
            files[path] = OutputFile(path, kind, force=force, would_lose=would_lose, remedy=remedy)
        except FileInTheWayError as error:
            findings += error.findings
    if findings:
        raise FileInTheWayError(findings, remedy)
    return files


def check_not_an_input(path: Path, inputs: Iterable[object]) -> None:
    """Raise `InputError` if a path is one of the `inputs`, or is read from a folder among them."""
    if is_stream(path):
        return
    for data in map(unwrap_source, inputs):
        if not isinstance(data, str | os.PathLike):
            continue
        files = [Path(data)]
        with suppress(OSError):  # Its reader will report what is wrong with it.
            files += list_files(Path(data))[0]
        if any(same_file(path, file) for file in files):
            raise InputError(
                "{path} is used twice, and would be overwritten. Name another file.", path=path
            )


def describe_contents(path: Path) -> str:
    """A few words on what a file holds, to complete '{path} holds …'."""
    seal = seals.read_seal(path)
    if seal and seal.kind:
        edited = "" if seal.intact else " that has been edited"
        return f"output of judgecal ({seal.kind}){edited}"
    head = read_head(path)
    if head.startswith(SQLITE_SIGNATURE):
        return "a database"
    if is_workbook(path):
        return "a workbook or an archive"
    if b"\0" in head:
        return "data that judgecal did not write"
    if head.lstrip(b"{\r\n ").startswith(UNSEALED_RESULT):
        return "a result of an earlier release, which has no seal to show that it is unedited"
    start = head.decode("utf-8-sig", "replace").strip()
    return f"text that starts with {quoted(start, EXCERPT_CHARACTERS)}"


def _check_writable(path: Path) -> None:
    """Raise now the `OSError` that would stop the writing later."""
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


def _file_state(path: Path) -> tuple[int, int] | None:
    """The size and modification time, which change when a file is saved."""
    if not path.is_file():
        return None
    status = path.stat()
    return status.st_size, status.st_mtime_ns
