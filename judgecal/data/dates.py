"""Dates as people and spreadsheets spell them. Day and month are told apart over all the cells."""

import re
from collections.abc import Sequence
from datetime import date, timedelta
from typing import NamedTuple

from judgecal.messages import InputError, quoted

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
