"""Take the time of day off a column, with no step in Python for each timestamp."""

import re
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from judgecal.data.dates import moved_by, date_candidates
from judgecal.stats.arrays import Ints, unique_inverse

TIMESTAMP = (
    r"(?i)^(?P<day>.*?\d)(?:T|,? +|,? at )(?P<hour>\d\d?):(?P<minute>\d\d)(?::\d\d(?:[.,]\d+)?)?"
    r"[\s\x{a0}\x{202f}]*(?:(?P<half>[ap])\.?m\.?)? *(?P<zone>[a-z]{0,4} ?(?:[-+][\d:]+)?)"
    r"(?: ?[(\[].*)?$"
)
WITHOUT_COLONS = (
    r"^(20\d\d[01]\d[0-3]\d)[T_ -]?([0-2]\d)([0-5]\d)(?:[0-5]\d(?:\.\d+)?)?(Z|[-+]\d{4})?$"
)
UNIX = r"^(?P<seconds>[12]\d{9})(?:\d{3}){0,3}(?:\.\d+)?$"
"""The seconds since 1970, which thousandths may follow, for the years 2001 to 2065."""
SERIAL_WITH_TIME = r"^([45]\d{4})[.,]\d+$"
OFFSET = re.compile(r"([-+])(\d\d?):?(\d\d)?$")
ZONE_HOURS = {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
ZONE_HOURS |= {"CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "AEST": 10, "AEDT": 11}
UNITS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
MINUTES_A_DAY = 24 * 60


def strip_times(column: "pd.Series[Any]") -> pa.Array:
    """Each cell as a date or a text, with null for a missing one."""
    cells = _as_arrow(column)
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        cells = _numbers_as_times(cells)
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return _days(cells)
    texts = pc.utf8_trim_whitespace(cells.cast(pa.string()))
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            kind = pa.timestamp("ns", zone)
            texts[:1].cast(kind)  # A cast that fails on every row is slow.
            return _days(texts.cast(kind))
    coded = texts.dictionary_encode()
    return _written_days(_unix_days(coded.dictionary)).take(coded.indices)


def _as_arrow(column: "pd.Series[Any]") -> pa.Array:
    try:
        cells = pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        cells = None
    # Among dates, Arrow would take a number for a count of days or microseconds.
    is_mixed = pd.api.types.infer_dtype(column).startswith("mixed")
    if cells is None or is_mixed or isinstance(cells.type, pa.BaseExtensionType):
        cells = pa.array(column.astype("string"))
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    return cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells


def _days(times: pa.Array) -> pa.Array:
    if pa.types.is_timestamp(times.type):
        times = times.cast(pa.timestamp(times.type.unit))  # Arrow holds a zone's times in UTC.
    return times.cast(pa.date32(), safe=False)


def _numbers_as_times(numbers: pa.Array) -> pa.Array:
    """Unix times as timestamps. Any other numbers stay."""
    low, high = pc.min(numbers).as_py() or 0, pc.max(numbers).as_py() or 0
    for unit, in_a_second in UNITS.items():
        if low >= 1e9 * in_a_second and high < 3e9 * in_a_second:
            return numbers.cast(pa.int64(), safe=False).cast(pa.timestamp(unit))
    if pa.types.is_floating(numbers.type):
        with suppress(pa.ArrowInvalid):
            return numbers.cast(pa.int64())
    return numbers


def _unix_days(texts: pa.Array) -> pa.Array:
    seconds = pc.struct_field(pc.extract_regex(texts, UNIX), "seconds").cast(pa.int64())
    return pc.coalesce(_days(seconds.cast(pa.timestamp("s"))).cast(pa.string()), texts)


def _written_days(texts: pa.Array) -> pa.Array:
    """The date of each text that is a date and a time. Any other text stays."""
    texts = pc.replace_substring_regex(texts, SERIAL_WITH_TIME, r"\1")
    spelled_out = pc.replace_substring_regex(texts, WITHOUT_COLONS, r"\1 \2:\3\4")
    parts = pc.extract_regex(spelled_out, TIMESTAMP)
    is_timed = parts.is_valid()
    parts = parts.filter(is_timed)
    if not len(parts):
        return texts
    written = parts.field("day").dictionary_encode()
    days = written.dictionary.to_pylist()
    pairs, codes = unique_inverse(3 * written.indices.to_numpy().astype(np.intp) + _shifts(parts) + 1)
    names = [_name(days[pair // 3], pair % 3 - 1) for pair in pairs.tolist()]
    named = pa.array(names, pa.string()).take(codes)
    return pc.coalesce(pc.replace_with_mask(texts, is_timed, named), texts)


def _name(day: str, shift: int) -> str | None:
    return moved_by(day, shift) if any(date_candidates(day)) else None


def _shifts(parts: pa.StructArray) -> Ints:
    """For each timestamp, whether UTC has the day before (−1), the same day, or the next."""
    hour, minute = (parts.field(name).cast(pa.int64()).to_numpy() for name in ("hour", "minute"))
    half = pc.utf8_lower(parts.field("half"))
    am, pm = (pc.equal(half, letter).to_numpy(zero_copy_only=False) for letter in "ap")
    hour = np.where(am | pm, hour % 12 + 12 * pm, hour)
    zones = parts.field("zone").dictionary_encode()
    ahead = np.array([_minutes_ahead(zone) for zone in zones.dictionary.to_pylist()])
    minutes = 60 * hour + minute - ahead[zones.indices.to_numpy()]
    shifts: Ints = np.clip(minutes // MINUTES_A_DAY, -1, 1)
    return shifts


def _minutes_ahead(zone: str) -> int:
    if offset := OFFSET.search(zone):
        sign, hours, minutes = offset.groups("0")
        return int(f"{sign}1") * (60 * int(hours) + int(minutes))
    return 60 * ZONE_HOURS.get(zone.strip().upper(), 0)
