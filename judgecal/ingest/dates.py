"""Dates as people and spreadsheets spell them. Day and month are told apart over all the cells."""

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

# merged from data.dates: Dates as people and spreadsheets spell them. Day and month are told apart over all the cells.

MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july", "august", "september"),
    *("october", "november", "december"),
)
YEAR = r"(?P<year>(19|20)\d\d)"
ANY_YEAR = r"(?P<year>(19|20)?\d\d)"
DAY = r"(?P<day>\d\d?)(st|nd|rd|th)?"
NAME = r"(?P<month>[a-z]{3,9})"
GAP = r"[-/., ]+"
SPELLINGS = [
    re.compile(spelling)
    for spelling in (
        rf"{YEAR}[-/._] ?(?P<month>\d\d?)[-/._] ?{DAY}",
        rf"{YEAR}(?P<month>\d\d)(?P<day>\d\d)",
        rf"{DAY}[-/] ?(?P<month>\d\d?)[-/] ?{ANY_YEAR}",
        rf"{DAY}\. ?(?P<month>\d\d?)\. ?{YEAR}",
        r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)",  # With fewer digits it is a version.
        rf"{DAY}[-/. ]*{NAME}[-/., ]*{ANY_YEAR}",
        rf"{NAME}{GAP}{DAY}{GAP}{ANY_YEAR}",
        rf"{YEAR}{GAP}{NAME}{GAP}{DAY}",
        rf"{YEAR}[-/](?P<month>\d\d?)",
        rf"(?P<month>\d\d?)[-/]{YEAR}",
        rf"{NAME}{GAP}{YEAR}",
        rf"{NAME}-(?P<year>\d\d)",
    )
]
WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+")
SERIAL = re.compile(r"[45]\d{4}")
"""Excel's numbers for the days of 2009 to 2064."""
SERIAL_ZERO = date(1899, 12, 30)
MOVED = re.compile(r"(?P<written>.*) \((?P<days>[-+]1) day in UTC\)")
VERSION = re.compile(r"[1-9]\d?(\.(0|[1-9]\d?)){2}")
NEXT_STEP = "Write the dates as 2027-01-04."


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
    """What a cell says if days come before months, and if they come after."""

    day_first: CalendarDate | None
    month_first: CalendarDate | None


def normalise_date(cell: str) -> str:
    """A cell in ISO form if both readings give one date, and otherwise as it is."""
    one, other = date_candidates(cell)
    return one.iso if one and one == other else cell


def date_candidates(cell: str) -> DateCandidates:
    """Both readings of a cell. They are the same unless it starts with two small numbers."""
    if moved := MOVED.fullmatch(cell):
        shift = timedelta(int(moved["days"]))
        return DateCandidates(
            *(each and CalendarDate(each.day + shift) for each in date_candidates(moved["written"]))
        )
    if SERIAL.fullmatch(cell):
        day = CalendarDate(SERIAL_ZERO + timedelta(int(cell)))
        return DateCandidates(day, day)
    text = WEEKDAY.sub("", cell.lower())
    match = next(filter(None, (spelling.fullmatch(text) for spelling in SPELLINGS)), None)
    if match is None:
        return DateCandidates(None, None)
    year, month, number = match["year"], match["month"], match.groupdict().get("day")
    as_written = _date(year, month, number)
    may_swap = number is not None and month.isdigit() and match.start("day") == 0
    return DateCandidates(as_written, _date(year, match["day"], month) if may_swap else as_written)


def _date(year: str, month: str, day: str | None) -> CalendarDate | None:
    named = (number for number, name in enumerate(MONTHS, 1) if name.startswith(month))
    number = int(month) if month.isdigit() else next(named, 0)
    whole_year = int(f"20{year}" if len(year) == 2 else year)
    try:
        return CalendarDate(date(whole_year, number, int(day or 1)), is_month=not day)
    except ValueError:
        return None


def moved_by(cell: str, days: int) -> str:
    """The name of the day before or after a date, which may still be open to two readings."""
    if not days:
        return cell
    return normalise_date(f"{cell} ({days:+} day in UTC)")


def parse_dates(cells: Sequence[str], where: str) -> dict[str, CalendarDate] | None:
    """Each cell's date, or `None` if the cells are not dates."""
    readings = {cell: date_candidates(cell) for cell in cells}
    others = [cell for cell, both in readings.items() if not any(both)]
    if others and (2 * len(others) > len(readings) or all(map(VERSION.fullmatch, cells))):
        return None
    if others:
        raise InputError(f"In {where}, {quoted(others[0])} is not a date. {NEXT_STEP}")
    day_first = {cell: both.day_first for cell, both in readings.items() if both.day_first}
    month_first = {cell: both.month_first for cell, both in readings.items() if both.month_first}
    whole = [each for each in (day_first, month_first) if len(each) == len(readings)]
    if not whole:
        raise _contradiction(day_first, month_first, where)
    for cell in readings:
        if (one := whole[0][cell]) != (other := whole[-1][cell]):
            raise InputError(
                f"In {where}, {quoted(cell)} could be {one.in_words} or {other.in_words}. "
                f"{NEXT_STEP}"
            )
    return whole[0]


def _contradiction(
    day_first: dict[str, CalendarDate], month_first: dict[str, CalendarDate], where: str
) -> InputError:
    one = next(cell for cell in day_first if cell not in month_first)
    other = next(cell for cell in month_first if cell not in day_first)
    return InputError(
        f"In {where}, {quoted(one)} has the day first ({day_first[one].in_words}) and "
        f"{quoted(other)} the month ({month_first[other].in_words}). {NEXT_STEP}"
    )


# merged from data.timestamps: Take the time of day off a column, with no step in Python for each timestamp.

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
    pairs, codes = unique_inverse(
        3 * written.indices.to_numpy().astype(np.intp) + _shifts(parts) + 1
    )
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
