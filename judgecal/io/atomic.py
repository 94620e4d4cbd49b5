"""Atomic replacement of a file, keeping its permissions, and two tests on paths."""

import os
import re
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

FILE_DESCRIPTOR = re.compile(r"/dev/std(out|err)|/(dev|proc/\w+)/fd/\d+")
"""The shell has opened these, so they are streams even if they lead to a regular file."""
PRIVATE_MODE, DEFAULT_MODE = 0o600, 0o666


@contextmanager
def atomic_write(path: Path, like: Path | None = None) -> Iterator[BinaryIO]:
    """Open a temporary file, which replaces `path` if the block ends without an error.

    A link is followed, and a stream is appended to. An existing file keeps its permissions, and a
    new one gets those of `like`, if that is given.
    """
    if is_stream(path):
        with path.open("ab") as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    template = target if target.exists() else like
    temporary = target.with_name(f".judgecal-{secrets.token_hex(8)}")
    # It is created private, so that nobody can open it before it has the template's permissions.
    opener = partial(os.open, mode=PRIVATE_MODE if template else DEFAULT_MODE)
    try:
        with open(temporary, "xb", opener=opener) as file:
            if template:
                _copy_permissions(template.stat(), temporary)
            yield file
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def _copy_permissions(template: os.stat_result, path: Path) -> None:
    mode = stat.S_IMODE(template.st_mode)
    if hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(path, -1, template.st_gid)
            os.chown(path, template.st_uid, -1)
    if path.stat().st_gid != template.st_gid:
        mode &= ~stat.S_IRWXG  # Those rights were given to another group.
    with suppress(PermissionError):  # Some file systems have no permissions.
        path.chmod(mode)


def is_stream(path: Path) -> bool:
    """Whether a path is a pipe, a device or an open descriptor, none of which can be replaced."""
    try:
        mode = path.stat().st_mode
    except OSError:
        return False
    is_special = not (stat.S_ISREG(mode) or stat.S_ISDIR(mode))
    return is_special or bool(FILE_DESCRIPTOR.fullmatch(str(path)))


def same_file(one: Path, other: Path) -> bool:
    """Whether two paths lead to the same file, or will once it is written."""
    try:
        return one.samefile(other)
    except OSError:
        return os.path.realpath(one) == os.path.realpath(other)
