"""Dates and times as people and spreadsheets write them. With no zone, a time is in UTC."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import datetime, timezone
from typing import NamedTuple

from dateutil import parser

from .errors import OptionError

_DAY_AND_MONTH = re.compile(r"(\d\d?)[/.-] ?(\d\d?)[/.-] ?(\d{4}|\d\d)\.?(?=[\sT,])")
_CLOCK = re.compile(r"\d:\d\d(:\d\d)?|\d{8}T?\d{6}")
_YEAR = re.compile(r"\d{4}|[a-z]{3}[\s,-]+\d\d\s", re.IGNORECASE)
# The range of a plain number, its unit in seconds, and its value in 1970: spreadsheet days, seconds, milliseconds.
_COUNTS = ((3e4, 8e4, 86400, 25569), (9e8, 5e9, 1, 0), (9e11, 5e12, 1e-3, 0))


MIDDLE_OF_MINUTE_S = 30  # added to a time that has no seconds


class Moment(NamedTuple):
    """Seconds since 1970, for each way to read a date such as 01/02/2024; None where that gives no date."""

    dmy: float | None
    mdy: float | None
    to_the_minute: bool = False


def read_moment(text: str) -> Moment:
    text = " ".join(text.split())
    if re.fullmatch(r"\d{5,13}([.,]\d+)?", text):
        count = float(text.replace(",", "."))
        seconds = next(
            (round((count - zero) * unit, 2) for low, high, unit, zero in _COUNTS if low < count < high), None
        )
        return Moment(seconds, seconds)
    if not (clock := _CLOCK.search(text)):
        return Moment(None, None)
    to_the_minute = len(clock[0]) == len("0:00")
    if not (date := _DAY_AND_MONTH.match(text)):
        seconds = _seconds(text) if _YEAR.search(text) else None
        return Moment(seconds, seconds, to_the_minute)

    def read(day: str, month: str) -> float | None:
        year = f"20{date[3]}"[-4:]
        return _seconds(f"{year}-{month:0>2}-{day:0>2}{text[date.end() :]}") if int(month) <= 12 else None

    return Moment(read(date[1], date[2]), read(date[2], date[1]), to_the_minute)


def parse_time(text: str, what: str) -> float:
    readings = set(read_moment(text)[:2]) - {None}
    if len(readings) != 1:
        problem = "could have the day or the month first" if readings else "is not a date with a time of day"
        raise OptionError(f"{what}, '{text}', {problem}. Give the time as in 2020-06-30T00:30:00Z.")
    return float(readings.pop() or 0)


def show_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


def _seconds(text: str) -> float | None:
    with suppress(ValueError, OverflowError):
        try:
            time = datetime.fromisoformat(text)  # fifty times as fast
        except ValueError:
            # dateutil takes UTC+2 as POSIX does, for two hours west.
            time = parser.parse(re.sub(r"(UTC|GMT) ?(?=[+-])", "", text), tzinfos=_known_zone)
        if not 1980 < time.year < 2200:  # a placeholder
            return None
        return (time if time.tzinfo else time.replace(tzinfo=timezone.utc)).timestamp()
    return None


def _known_zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:
        raise ValueError("an abbreviation such as CST names several zones")
    return offset
