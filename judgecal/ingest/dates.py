"""Dates as people, programs and spreadsheets write them.

`strip_times` reduces a column to its days, so that few distinct cells remain. `parse_dates` then
has pandas read those with explicit formats. The order of day and month is decided once for the
whole column: if the cells do not settle it, they are refused rather than guessed.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, timedelta
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from judgecal.messages import InputError, quoted
from judgecal.stats.arrays import Ints, unique_inverse

# The formats apply to a cell after `_normalise`.
UNAMBIGUOUS_FORMATS = (
    *("%Y-%m-%d", "%Y-%b-%d", "%d-%b-%Y", "%d-%b-%y", "%b-%d-%Y", "%b-%d-%y"),
    *("%Y-%m", "%m-%Y", "%b-%Y", "%b-%y"),
)
DAY_FIRST_FORMATS = ("%d-%m-%Y", "%d-%m-%y")
MONTH_FIRST_FORMATS = ("%m-%d-%Y", "%m-%d-%y")
YEARS = range(1900, 2100)
MONTHS = "january february march april may june july august september october november december"
MONTH_ABBREVIATIONS = {name[:n]: name[:3] for name in MONTHS.split() for n in range(3, 10)}

WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+")
ORDINAL = re.compile(r"(?<=\d)(st|nd|rd|th)")
NUMERIC_DATE = re.compile(
    r"\d+([-/] ?\d+){1,2}|\d{4}([-/._] ?\d+){2}|(\d+\. ?){2}\d{4}|(\d\d\.){2}\d\d"
)
"""Other numbers with dots, such as 2027.1 and 1.2.27, are versions."""
VERSION = re.compile(r"[1-9]\d?(\.(0|[1-9]\d?)){2}")
EXCEL_SERIAL = r"[45]\d{4}"
"""Excel's numbers for the days of 2009 to 2064."""
EXCEL_EPOCH = date(1899, 12, 30)
SHIFTED = re.compile(r"(?P<written>.*) \((?P<days>[-+]1) day in UTC\)")
"""How `strip_times` writes the day in UTC, while the order of day and month is still open."""

TIMESTAMP = (
    r"(?i)^(?P<day>.*?\d)(?:T|,? +|,? at )(?P<hour>\d\d?):(?P<minute>\d\d)(?::\d\d(?:[.,]\d+)?)?"
    r"[\s\x{a0}\x{202f}]*(?:(?P<half>[ap])\.?m\.?)? *(?P<zone>[a-z]{0,4} ?(?:[-+][\d:]+)?)"
    r"(?: ?[(\[].*)?$"
)
COMPACT_TIMESTAMP = (
    r"^(20\d\d[01]\d[0-3]\d)[T_ -]?([0-2]\d)([0-5]\d)(?:[0-5]\d(?:\.\d+)?)?(Z|[-+]\d{4})?$"
)
UNIX_TIME = r"^(?P<seconds>[12]\d{9})(?:\d{3}){0,3}(?:\.\d+)?$"
"""Seconds, or their thousandths, since 1970, for the years 2001 to 2065."""
UNITS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
UTC_OFFSET = re.compile(r"([-+])(\d\d?):?(\d\d)?$")
ZONE_HOURS = {
    "EST": -5,
    "EDT": -4,
    "CDT": -5,
    "MST": -7,
    "MDT": -6,
    "PST": -8,
    "PDT": -7,
    "CET": 1,
    "CEST": 2,
    "EET": 2,
    "EEST": 3,
    "JST": 9,
    "AEST": 10,
    "AEDT": 11,
}
MINUTES_PER_DAY = 24 * 60
USE_ISO_DATES = "Write the dates as 2027-01-04."


class CalendarDate(NamedTuple):
    """A day, or the whole month that starts on it."""

    day: date
    is_month: bool = False

    @property
    def iso(self) -> str:
        """As 2027-01-04, or 2027-01."""
        return f"{self.day:%Y-%m}" if self.is_month else self.day.isoformat()

    @property
    def in_words(self) -> str:
        """As 4 January 2027."""
        return f"{self.day.day} {self.day:%B %Y}"


class DateCandidates(NamedTuple):
    """A cell's date if days come before months, and if they come after. `None` is no date."""

    day_first: CalendarDate | None
    month_first: CalendarDate | None

    @property
    def is_date(self) -> bool:
        """Whether the cell is a date in either order."""
        return self.day_first is not None or self.month_first is not None

    @property
    def iso(self) -> str | None:
        """The date in ISO form, if the order makes no difference."""
        return self.day_first.iso if self.day_first and self.day_first == self.month_first else None


def parse_dates(cells: Sequence[str], where: str) -> dict[str, CalendarDate] | None:
    """Each cell's date, or `None` if the cells are mostly not dates.

    Args:
        where: The cells' place, for an error.

    Raises:
        InputError: If a few cells are not dates, or the order of day and month is not settled.
    """
    candidates = date_candidates(cells)
    not_dates = [cell for cell, each in candidates.items() if not each.is_date]
    if not_dates:
        if 2 * len(not_dates) > len(candidates) or all(map(VERSION.fullmatch, cells)):
            return None
        raise InputError(
            "In {where}, {cell} is not a date. {fix}",
            where=where,
            cell=quoted(not_dates[0]),
            fix=USE_ISO_DATES,
        )
    day_first = {cell: each.day_first for cell, each in candidates.items() if each.day_first}
    month_first = {cell: each.month_first for cell, each in candidates.items() if each.month_first}
    only_day_first = [cell for cell in day_first if cell not in month_first]
    only_month_first = [cell for cell in month_first if cell not in day_first]
    if only_day_first and only_month_first:
        raise InputError(
            "In {where}, {first} has the day first ({first_date}) and {second} the month "
            "({second_date}). {fix}",
            where=where,
            first=quoted(only_day_first[0]),
            first_date=day_first[only_day_first[0]].in_words,
            second=quoted(only_month_first[0]),
            second_date=month_first[only_month_first[0]].in_words,
            fix=USE_ISO_DATES,
        )
    if only_day_first or only_month_first:
        return day_first if only_day_first else month_first
    for cell in candidates:
        if day_first[cell] != month_first[cell]:
            raise InputError(
                "In {where}, {cell} could be {first} or {second}. {fix}",
                where=where,
                cell=quoted(cell),
                first=day_first[cell].in_words,
                second=month_first[cell].in_words,
                fix=USE_ISO_DATES,
            )
    return day_first


def date_candidates(cells: Sequence[str]) -> dict[str, DateCandidates]:
    """Both readings of each cell. They differ only if it starts with two small numbers."""
    texts, shifts = {}, {}
    for cell in cells:
        shifted = SHIFTED.fullmatch(cell)
        texts[cell] = _normalise(shifted["written"] if shifted else cell)
        shifts[cell] = timedelta(int(shifted["days"]) if shifted else 0)
    distinct = set(texts.values()) - {""}
    unambiguous = _parse_formats(distinct, UNAMBIGUOUS_FORMATS)
    remaining = distinct - unambiguous.keys()
    day_first = unambiguous | _parse_formats(remaining, DAY_FIRST_FORMATS)
    month_first = unambiguous | _parse_formats(remaining, MONTH_FIRST_FORMATS)

    def date_in(parsed: dict[str, CalendarDate], cell: str) -> CalendarDate | None:
        found = parsed.get(texts[cell])
        return CalendarDate(found.day + shifts[cell]) if found and shifts[cell] else found

    return {
        cell: DateCandidates(date_in(day_first, cell), date_in(month_first, cell)) for cell in cells
    }


def _parse_formats(texts: set[str], formats: Sequence[str]) -> dict[str, CalendarDate]:
    """The date of each text that has one of these formats."""
    parsed: dict[str, CalendarDate] = {}
    for format_ in formats:
        remaining = [text for text in texts if text not in parsed]
        if not remaining:
            break
        times = pd.to_datetime(remaining, format=format_, errors="coerce")
        for text, time in zip(remaining, times, strict=True):
            if not pd.isna(time) and time.year in YEARS:
                parsed[text] = CalendarDate(time.date(), is_month="%d" not in format_)
    return parsed


def _normalise(cell: str) -> str:
    """The parts of a date joined by hyphens, as in 4-jan-27, or '' if the cell cannot be one."""
    if re.fullmatch(EXCEL_SERIAL, cell):
        return (EXCEL_EPOCH + timedelta(int(cell))).isoformat()
    text, n_ordinals = ORDINAL.subn("", WEEKDAY.sub("", cell.lower()))
    if re.fullmatch(r"\d{8}", text):
        return f"{text[:4]}-{text[4:6]}-{text[6:]}"
    parts = re.findall(r"\d+|[^\d/., _-]+", text)
    if n_ordinals and len(parts) < 3:
        return ""  # 2027-1st is a quarter or a half.
    if NUMERIC_DATE.fullmatch(text):
        return "-".join(parts)
    words = [part for part in parts if not part.isdigit()]
    if len(words) != 1 or words[0] not in MONTH_ABBREVIATIONS or "_" in text:
        return ""
    if len(parts) == 2 and not re.fullmatch(r"[a-z]+(-\d\d|[-/., ]+\d{4})", text):
        return ""  # Jan-27 is a month in a spreadsheet, but Jan 27 is a day without its year.
    return "-".join(MONTH_ABBREVIATIONS.get(part, part) for part in parts)


# Times of day. A column may have millions of distinct ones, so Arrow does this work in bulk.


def strip_times(column: "pd.Series[Any]") -> pa.Array:
    """Each cell without its time of day, as a date or as text. A time with a zone goes by UTC."""
    cells = _to_arrow(column)
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        cells = _numbers_as_unix_times(cells)
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return _utc_days(cells)
    texts = pc.utf8_trim_whitespace(cells.cast(pa.string()))
    for iso_type in (pa.timestamp("ns"), pa.timestamp("ns", "UTC")):
        with suppress(pa.ArrowInvalid):
            texts[:1].cast(iso_type)  # A cast that fails on every row is slow, so try one first.
            return _utc_days(texts.cast(iso_type))
    encoded = texts.dictionary_encode()
    return _strip_written_times(_strip_unix_times(encoded.dictionary)).take(encoded.indices)


def _to_arrow(column: "pd.Series[Any]") -> pa.Array:
    """The column in its own type, or as text if it mixes types."""
    cells = None
    # Among dates, Arrow would take a number for a count of days or microseconds.
    if not pd.api.types.infer_dtype(column).startswith("mixed"):
        with suppress(pa.ArrowException, OverflowError):
            cells = pa.array(column, from_pandas=True)
    if cells is None or isinstance(cells.type, pa.BaseExtensionType):
        cells = pa.array(column.astype("string"))
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    return cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells


def _utc_days(times: pa.Array) -> pa.Array:
    if pa.types.is_timestamp(times.type):
        times = times.cast(pa.timestamp(times.type.unit))  # Arrow holds a zone's times in UTC.
    return times.cast(pa.date32(), safe=False)


def _numbers_as_unix_times(numbers: pa.Array) -> pa.Array:
    """Timestamps, if all the numbers are Unix times in one unit. Otherwise the numbers."""
    lowest, highest = pc.min(numbers).as_py() or 0, pc.max(numbers).as_py() or 0
    for unit, per_second in UNITS_PER_SECOND.items():
        if lowest >= 1e9 * per_second and highest < 3e9 * per_second:
            return numbers.cast(pa.int64(), safe=False).cast(pa.timestamp(unit))
    if pa.types.is_floating(numbers.type):
        with suppress(pa.ArrowInvalid):
            return numbers.cast(pa.int64())
    return numbers


def _strip_unix_times(texts: pa.Array) -> pa.Array:
    """Replace each text that is a Unix time with its day."""
    seconds = pc.struct_field(pc.extract_regex(texts, UNIX_TIME), "seconds").cast(pa.int64())
    return pc.coalesce(_utc_days(seconds.cast(pa.timestamp("s"))).cast(pa.string()), texts)


def _strip_written_times(texts: pa.Array) -> pa.Array:
    """Replace each text that is a date and a time with its day in UTC."""
    texts = pc.replace_substring_regex(texts, rf"^({EXCEL_SERIAL})[.,]\d+$", r"\1")
    with_colons = pc.replace_substring_regex(texts, COMPACT_TIMESTAMP, r"\1 \2:\3\4")
    parts = pc.extract_regex(with_colons, TIMESTAMP)
    has_time = parts.is_valid()
    parts = parts.filter(has_time)
    if not len(parts):
        return texts

    # Name each distinct combination of a written day and a shift of −1, 0 or 1 days.
    day = parts.field("day").dictionary_encode()
    written = day.dictionary.to_pylist()
    keys, codes = unique_inverse(
        3 * day.indices.to_numpy().astype(np.intp) + _day_shifts(parts) + 1
    )
    names = _shifted_days([(written[key // 3], key % 3 - 1) for key in keys.tolist()])
    stripped = pc.replace_with_mask(texts, has_time, pa.array(names, pa.string()).take(codes))
    return pc.coalesce(stripped, texts)


def _shifted_days(days: list[tuple[str, int]]) -> list[str | None]:
    """A cell for each written day after its shift, or `None` if what is written is not a date."""
    cells = [f"{text} ({shift:+} day in UTC)" if shift else text for text, shift in days]
    candidates = date_candidates(cells)
    names: list[str | None] = []
    for cell, (_, shift) in zip(cells, days, strict=True):
        if not candidates[cell].is_date:
            names.append(None)
        else:
            names.append((candidates[cell].iso or cell) if shift else cell)
    return names


def _day_shifts(parts: pa.StructArray) -> Ints:
    """For each timestamp, whether UTC has the day before (−1), the same day (0) or the next (1)."""
    hour, minute = (parts.field(name).cast(pa.int64()).to_numpy() for name in ("hour", "minute"))
    half = pc.utf8_lower(parts.field("half"))
    is_am, is_pm = (pc.equal(half, letter).to_numpy(zero_copy_only=False) for letter in "ap")
    hour = np.where(is_am | is_pm, hour % 12 + np.where(is_pm, 12, 0), hour)
    zone = parts.field("zone").dictionary_encode()
    offsets = np.array([_utc_offset_minutes(name) for name in zone.dictionary.to_pylist()])
    minute_in_utc = 60 * hour + minute - offsets[zone.indices.to_numpy()]
    shifts: Ints = np.clip(minute_in_utc // MINUTES_PER_DAY, -1, 1)
    return shifts


def _utc_offset_minutes(zone: str) -> int:
    """How far a zone is ahead of UTC. One that is not known counts as UTC."""
    if offset := UTC_OFFSET.search(zone):
        sign, hours, minutes = offset.groups("0")
        size = 60 * int(hours) + int(minutes)
        return -size if sign == "-" else size
    return 60 * ZONE_HOURS.get(zone.strip().upper(), 0)
