"""The keys of a labelling sheet, which record its sampling design.

Each row of a sheet carries a `key` that says which outputs it represents and how it was drawn. A
sheet can therefore be renamed, sorted or left half done, and a spreadsheet may mangle its ids. The
key is scrambled so that annotators stay blind to the agents; it is not encrypted.

A key's prefix is its version. `s2` adds the frames, the categories, draws by text and periods to
`s1`, and `s3` adds each agent's own stratum, a checksum of its texts, looks, routed draws and
parts. A key holds the fields of `SheetKey` by position, so a new field goes last, with a default.
"""

import base64
import hashlib
import json
import math
import re
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from judgecal.io.table import Table
from judgecal.messages import InputError
from judgecal.stats.arrays import Bools

SHEET_VERSION = 3
KEY_PREFIX = re.compile(r"s(\d+)-(?=[a-z2-7]{16})", re.IGNORECASE)
SALT_BYTES = 5
"""Base 32 encodes five bytes at a time, so a key of a multiple of this length needs no padding."""
MAX_KEY_BYTES = 1 << 20

# Columns that judgecal adds to a table in memory. Users' columns are lower case, so none clashes.
DRAW_COLUMN = "Drawn"
"""Each label's `DrawRecord`, if it came from a sheet."""
PERIOD_COLUMN = "Period"
"""Each row's date or release."""
CONSECUTIVE_COLUMN = "Unbroken"
"""True throughout if a sheet's rows are numbered from 1 with no gap, so any lost were its last."""
MISSING_ROWS_COLUMN = "Lost"
"""For each row, how many lower row numbers are missing from the sheet."""
FINAL_COLUMN = "Settles"
"""True for a final label, which a reviewer gave to settle a disagreement."""
CONFLICT_COLUMN = "Conflicts"
"""True if a row was labelled one way on the page, and another in a cell that names nobody."""


class FrameRecord(NamedTuple):
    """The sampling frame of one agent or pair: the number of its tasks, and a checksum of ids."""

    size: int
    checksum: int


class LookSchedule(NamedTuple):
    """How many tasks are drawn up to each look, and how many the first draw planned for."""

    sizes: tuple[int, ...]
    n_planned: int


class PartDraw(NamedTuple):
    """How a part was drawn from its output.

    Attributes:
        weight: One over its inclusion probability, given that its output was drawn.
        rate: That probability over the part's share of the score, unless it was certain.
        n_parts: How many parts the output had.
    """

    weight: float
    rate: float
    n_parts: int


@dataclass(frozen=True)
class DrawRecord:
    """How one item was drawn.

    Attributes:
        stratum: The stratum of its task.
        stratum_size: The number of tasks that the stratum's drawn tasks together represent.
        runs: The number of runs of its task, from which this one was drawn.
        frame: The frame that it was drawn from. `s1` sheets and draws by period record none.
        by_text: Whether the draw depended on which texts had changed or were labelled already.
        age: How many releases before the sheet its agent's sample was first drawn. An `s2` draw by
            text does not record that.
        text_checksum: A checksum of its agent's texts, if the sheet records one.
        schedule: The sheet's looks when it was drawn, if the sheet records any.
        least_sure: See `SheetKey`.
        part: How it was drawn from its output, if it is a part.
    """

    stratum: int
    stratum_size: float
    runs: int
    frame: FrameRecord | None
    by_text: bool
    age: int | None = 0
    text_checksum: int | None = None
    look: int = 1
    schedule: LookSchedule | None = None
    least_sure: tuple[int, ...] = ()
    part: PartDraw | None = None


@dataclass(frozen=True)
class SheetKey:
    """What one row of a sheet represents. Items with identical texts share a row.

    Attributes:
        members: For each item, its run and its agent; for a pair, its run and both agents in the
            order shown.
        stratum: The stratum of the task. Its drawn tasks together represent `stratum_size` tasks.
        weights: For each member, the number of runs that it represents.
        held_out: Whether the label must not be used to tune a judge.
        copy: 1, or a higher number for a further annotator's row on the same output.
        scale: The range of labels, if they are scores.
        categories: The labels to choose from, if they are categories.
        frames: For each member, the `FrameRecord` of its agent or pair.
        by_text: Whether the draw depended on which texts had changed or were labelled already.
        final: Whether the row carries over the final label of an earlier review.
        period: In a draw by period, the output's ISO date or its release.
        draws: In a draw by text, each member's own stratum, stratum size and `DrawRecord.age`.
        text_checksums: For each member, a checksum of its agent's texts, if those are known.
        in_conflict: Whether the row carries over a label that differed between the page and a cell.
        look: The row's look. `look_sizes` and `n_planned_tasks` are the sheet's `LookSchedule`.
        least_sure: In a draw from a routed table, whose strata hold outputs and not tasks: the
            output's rank in its stratum, and how many of the first ranks were drawn with certainty.
        part: The part that the row is about, if any. `part_draws` has each member's `PartDraw`.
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
    draws: list[tuple[int, float, int]] = field(default_factory=list)
    text_checksums: list[int] = field(default_factory=list)
    in_conflict: bool = False
    look: int = 1
    look_sizes: list[int] = field(default_factory=list)
    n_planned_tasks: int = 0
    least_sure: list[int] = field(default_factory=list)
    part: str = ""
    part_draws: list[tuple[float, float, int]] = field(default_factory=list)

    @property
    def schedule(self) -> LookSchedule | None:
        """The sheet's looks when the row was drawn, if it records any."""
        sizes = tuple(self.look_sizes)
        return LookSchedule(sizes, self.n_planned_tasks) if sizes else None

    def draw_record(self, member: int) -> DrawRecord:
        """How one of the row's items was drawn."""
        if self.draws:
            stratum, stratum_size, age = self.draws[member]
        else:
            stratum, stratum_size, age = self.stratum, self.stratum_size, 0
        is_age_known = bool(self.draws) or not self.by_text
        return DrawRecord(
            stratum=stratum,
            stratum_size=stratum_size,
            runs=self.weights[member],
            frame=FrameRecord(*self.frames[member]) if self.frames else None,
            by_text=self.by_text,
            age=age if is_age_known else None,
            text_checksum=self.text_checksums[member] if self.text_checksums else None,
            look=self.look,
            schedule=self.schedule,
            least_sure=tuple(self.least_sure),
            part=PartDraw(*self.part_draws[member]) if self.part_draws else None,
        )


def latest_schedule(rows: Iterable[SheetKey | DrawRecord], n_tasks: int) -> LookSchedule:
    """The schedule of a sheet's last addition. With none recorded, its `n_tasks` are one look."""
    schedules = filter(None, (row.schedule for row in rows))
    return max(schedules, default=LookSchedule((n_tasks,), n_tasks))


def is_sheet(table: Table) -> bool:
    """Whether a table was written by `sample`."""
    return "key" in table and any(map(KEY_PREFIX.match, table.coded("key").names))


def final_label_mask(labels: Table) -> Bools:
    """Which rows of a label table hold a final label."""
    is_final: Bools = labels.coded(FINAL_COLUMN).codes_in(["True"]) == 0
    return is_final


def encode_keys(keys: Sequence[SheetKey]) -> list[str]:
    """The keys as text, padded to one length so that no key hints at its agents."""
    compressed = [zlib.compress(json.dumps(list(vars(key).values())).encode()) for key in keys]
    length = math.ceil(max(map(len, compressed)) / SALT_BYTES) * SALT_BYTES
    texts = []
    for data in compressed:
        salt = hashlib.sha256(data).digest()[:SALT_BYTES]
        scrambled = salt + _scramble(data.ljust(length, b"\0"), salt)
        texts.append(f"s{SHEET_VERSION}-" + base64.b32encode(scrambled).decode().lower())
    return texts


def decode_keys(table: Table) -> list[SheetKey]:
    """The key of every row. A damaged key, or one of a later version, is an error."""
    keys = []
    for row, text in enumerate(table.texts("key", np.arange(len(table)))):
        prefix = KEY_PREFIX.match(text)
        if prefix and int(prefix[1]) > SHEET_VERSION:
            raise InputError(
                "{sheet} is a sheet of version {version}. Upgrade judgecal.",
                sheet=table.name,
                version=prefix[1],
            )
        try:
            keys.append(_decode_key(text))
        except (ValueError, TypeError, zlib.error):
            raise InputError(
                "{location}: the key is missing or was changed. Copy it back from the sheet that "
                "`judgecal sample` wrote.",
                location=table.location(row),
            ) from None
    return keys


def _decode_key(text: str) -> SheetKey:
    data = base64.b32decode(text.partition("-")[2], casefold=True)
    salt, scrambled = data[:SALT_BYTES], data[SALT_BYTES:]
    fields = zlib.decompressobj().decompress(_scramble(scrambled, salt), MAX_KEY_BYTES)
    return SheetKey(*json.loads(fields))


def _scramble(data: bytes, salt: bytes) -> bytes:
    """XOR with a stream of bytes derived from the salt. Applying it twice restores the data."""
    stream = hashlib.shake_128(salt).digest(len(data))
    return (int.from_bytes(data) ^ int.from_bytes(stream)).to_bytes(len(data))
