"""The keys of a labelling sheet.

Each row carries a `key` that says which outputs it stands for and how it was drawn. So a sheet can
be renamed, re-sorted or left half done, and a spreadsheet may mangle its ids. The key is scrambled
to keep a reader blind; it is no secret from a program. Its prefix is its version: `s2` adds the
frames, the categories, the draws by text and the periods to `s1`.
"""

import base64
import hashlib
import json
import math
import re
import zlib
from collections.abc import Sequence
from dataclasses import astuple, dataclass, field
from typing import NamedTuple

import numpy as np

from judgecal.io.table import Table
from judgecal.messages import InputError

SHEET_VERSION = 2
KEY_PREFIX = re.compile(r"s(\d+)-(?=[a-z2-7]{16})", re.IGNORECASE)
DRAW_COLUMN = "Drawn"
"""The column of `Drawn` in a label table. Users' columns are in lower case, so none clashes."""
PERIOD_COLUMN = "Period"
"""The column that holds each row's date or release, once that has been read."""
SALT_BYTES = 5


class FrameRecord(NamedTuple):
    """The tasks that an agent or a pair had when a sheet was drawn: their number and checksum."""

    size: int
    checksum: int


@dataclass(frozen=True)
class DrawRecord:
    """How one output came to be on a sheet. It stands for this many `runs` of its task."""

    stratum: int
    stratum_size: float
    runs: int
    frame: FrameRecord | None
    by_text: bool


@dataclass(frozen=True)
class SheetKey:
    """What a row of a sheet stands for.

    Attributes:
        members: For each output, its run and agent; for a pair, its run and both agents as shown.
        stratum: The rows that weigh alike. Together they stand for `stratum_size` tasks.
        weights: For each member, the runs that it stands for.
        copy: 2 for the row that a second person labels.
        scale: The range of labels, if they are scores.
        categories: The labels to choose from, if they are categories.
        frames: For each member, the `Frame` of its agent or pair.
        by_text: Whether the draw went by which texts had changed, or had labels already.
        final: Whether the row carries over the final label of an earlier review.
        period: In a draw for each period, the output's date as ISO writes it, or its release.
    """

    task: str
    members: list[list[str]]
    criterion: str | None
    text_hash: str
    stratum: int
    stratum_size: float
    weights: list[int]
    held_out: bool
    copy: int
    scale: list[float] | None
    categories: list[str] = field(default_factory=list)
    frames: list[Sequence[int]] = field(default_factory=list)
    by_text: bool = False
    final: bool = False
    period: str = ""

    def draw_record(self, member: int) -> DrawRecord:
        """How one of the row's outputs was drawn."""
        frame = FrameRecord(*self.frames[member]) if self.frames else None
        return DrawRecord(
            self.stratum, self.stratum_size, self.weights[member], frame, self.by_text
        )


def encode_keys(keys: Sequence[SheetKey]) -> list[str]:
    """The keys as text, all of one length so that none hints at its agents."""
    packed = [zlib.compress(json.dumps(astuple(key)).encode()) for key in keys]
    size = math.ceil(max(map(len, packed)) / SALT_BYTES) * SALT_BYTES
    texts = []
    for data in packed:
        salt = hashlib.sha256(data).digest()[:SALT_BYTES]
        scrambled = salt + _scramble(data.ljust(size, b"\0"), salt)
        texts.append(f"s{SHEET_VERSION}-" + base64.b32encode(scrambled).decode().lower())
    return texts


def _scramble(data: bytes, salt: bytes) -> bytes:
    stream = hashlib.shake_128(salt).digest(len(data))
    return bytes(a ^ b for a, b in zip(data, stream, strict=True))


def is_sheet(table: Table) -> bool:
    """Whether a table came from `sample`."""
    return "key" in table and any(map(KEY_PREFIX.match, table.coded("key").names))


def decode_keys(table: Table) -> list[SheetKey]:
    """The key of every row."""
    keys = []
    for row, text in enumerate(table.texts("key", np.arange(len(table)))):
        prefix = KEY_PREFIX.match(text)
        if prefix and int(prefix[1]) > SHEET_VERSION:
            raise InputError(f"{table.name} is a sheet of version {prefix[1]}. Upgrade judgecal.")
        try:
            data = base64.b32decode(text.partition("-")[2], casefold=True)
            unpacked = zlib.decompressobj().decompress(
                _scramble(data[SALT_BYTES:], data[:SALT_BYTES]), 1 << 20
            )
            keys.append(SheetKey(*json.loads(unpacked)))
        except (ValueError, TypeError, zlib.error):
            raise InputError(
                f"{table.location(row)}: the key is missing or was changed. Copy it back from the "
                "sheet that `judgecal sample` wrote."
            ) from None
    return keys
