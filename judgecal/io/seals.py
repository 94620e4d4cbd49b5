"""Seals: checksums that show that judgecal wrote a file, and that nobody has edited it since.

A seal is one line, such as `Made with judgecal (audit JSON). Seal v2. Checksum 0123456789ab.` It
ends a text: as a comment in HTML, Markdown, SVG and LaTeX, and as the last key, `seal`, in JSON. A
table must stay readable by any program, so its seal goes in a hidden file beside it,
`.NAME.judgecal`. Streams get none. A seal guards against accidents, and is not a signature.

Version 1 names neither a kind nor a version. A seal of a later version than this is not
recognised, so its file is kept.

This module imports nothing heavy, so that a gate can check its earlier records as it starts.
"""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from judgecal.io import limits
from judgecal.io.atomic import atomic_write

SEAL_VERSION = 2
CHECKSUM_DIGITS = 12
TAIL_BYTES = 1024
SEAL = re.compile(
    rb'(?:\r?\n\r?\n<!-- |\r?\n\r?\n%% |,\s*"seal": "|\A)'
    rb"Made with judgecal(?: \((?P<kind>[\w ]+)\)\. Seal v%d)?\. Checksum (?P<checksum>[0-9a-f]+)\."
    rb'(?: -->|"\s*\})?\s*\Z' % SEAL_VERSION
)


class SealStyle(NamedTuple):
    """How a format holds a seal: between `opening` and `closing`, in place of `old_ending`."""

    opening: str
    closing: str = ""
    old_ending: str = ""


MARKUP = SealStyle("\n\n<!-- ", " -->")
"""For HTML, Markdown and SVG."""
TEX = SealStyle("\n\n% ")
JSON = SealStyle(',\n  "seal": "', '"\n}', old_ending="}")
"""For an object that has at least one key."""


class Seal(NamedTuple):
    """What a file's seal says.

    Attributes:
        kind: What the file is, such as `audit JSON`. It is empty in version 1.
        intact: Whether the content still has the seal's checksum.
    """

    kind: str
    intact: bool


def seal_text(text: str, kind: str, style: SealStyle) -> str:
    """The text with a seal at its end."""
    body = text.rstrip().removesuffix(style.old_ending).rstrip()
    checksum = _text_checksum(body.encode("utf-8", "backslashreplace"))
    return f"{body}{style.opening}{_sentence(kind, checksum)}{style.closing}\n"


def seal_file(path: Path, kind: str) -> None:
    """Write a file's seal beside it. If that fails, replacing the file later needs `force`."""
    with suppress(OSError), atomic_write(_sidecar(path), like=path) as file:
        file.write(f"{_sentence(kind, file_checksum(path))}\n".encode())


def read_seal(path: Path) -> Seal | None:
    """The seal at the end of a file, or else the one beside it, if there is any."""
    if path.stat().st_size > limits.FILE_BYTES:
        return None
    tail = _read_tail(path)
    if match := SEAL.search(tail):
        body = path.read_bytes().removesuffix(tail[match.start() :])
        return _verify(match, _text_checksum(body))
    with suppress(OSError):
        if match := SEAL.match(_read_tail(_sidecar(path))):
            return _verify(match, file_checksum(path))
    return None


def file_checksum(path: Path) -> str:
    """The first digits of the SHA-256 of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:CHECKSUM_DIGITS]


def _text_checksum(body: bytes) -> str:
    """Line endings are ignored, since git may convert them."""
    return hashlib.sha256(body.replace(b"\r\n", b"\n")).hexdigest()[:CHECKSUM_DIGITS]


def _sentence(kind: str, checksum: str) -> str:
    return f"Made with judgecal ({kind}). Seal v{SEAL_VERSION}. Checksum {checksum}."


def _verify(match: re.Match[bytes], checksum: str) -> Seal:
    return Seal((match["kind"] or b"").decode(), match["checksum"].decode() == checksum)


def _sidecar(path: Path) -> Path:
    target = Path(os.path.realpath(path))
    return target.with_name(f".{target.name}.judgecal")


def _read_tail(path: Path) -> bytes:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - TAIL_BYTES, 0))
        return file.read()
