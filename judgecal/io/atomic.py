"""Put a file in another's place, whole or not at all, and with the same permissions."""

import os
import re
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

DESCRIPTOR = re.compile(r"/dev/std(out|err)|/(dev|proc/\w+)/fd/\d+")
"""The shell has opened these, even where they lead to a file."""
PRIVATE_MODE, DEFAULT_MODE = 0o600, 0o666


def is_stream(path: Path) -> bool:
    """Whether a path is a pipe, a device or an open descriptor, which holds nothing to lose."""
    try:
        mode = path.stat().st_mode
    except OSError:
        return False
    return not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)) or bool(DESCRIPTOR.fullmatch(str(path)))


def same_file(one: Path, other: Path) -> bool:
    """Whether two paths lead to one file, or would once it is written."""
    try:
        return one.samefile(other)
    except OSError:
        return os.path.realpath(one) == os.path.realpath(other)


@contextmanager
def atomic_write(path: Path, like: Path | None = None) -> Iterator[BinaryIO]:
    """Open a scratch file that takes the place of `path` if all goes well. A link is followed.

    A new file gets the permissions of `like`, if that is given.
    """
    if is_stream(path):
        with path.open("ab") as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    model = target if target.exists() else like
    scratch = target.with_name(f".judgecal-{secrets.token_hex(8)}")
    try:
        with open(
            scratch, "xb", opener=partial(os.open, mode=PRIVATE_MODE if model else DEFAULT_MODE)
        ) as file:
            if model:
                _copy_permissions(model.stat(), scratch)
            yield file
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def _copy_permissions(model: os.stat_result, scratch: Path) -> None:
    mode = stat.S_IMODE(model.st_mode)
    if hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(scratch, -1, model.st_gid)
            os.chown(scratch, model.st_uid, -1)
    if scratch.stat().st_gid != model.st_gid:
        mode &= ~stat.S_IRWXG  # Those rights were given to another group.
    with suppress(PermissionError):  # Some file systems have no permissions.
        scratch.chmod(mode)
