"""Dates as exports write them."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import NamedTuple

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]*"
_DATE = re.compile(
    rf"(?:[a-z]+,? )??(\d{{1,4}}|{_MONTH})([-/. ]) ?(\d\d?|{_MONTH})(?:\2 ?|, )(\d{{4}}|\d\d?)"
    r"(?:,? (?:at )?(\d\d?):(\d\d)(?::(\d\d))?[.\d]* ?([ap]m)?(?: ?[a-z]{1,4})?(?: ?[-+][\d:]+)?)?"
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d|$)")
_MAIL = re.compile(r"(?:[A-Z][a-z]{2},? )(?:\d\d? [A-Z][a-z]{2} \d{4}|[A-Z][a-z]{2} +\d\d?) \d\d:\d\d.{0,25}")
_EPOCH = re.compile(r"([12]\d{9})(?:\d{3}){0,3}(?:\.\d+)?")  # seconds, or a finer unit, from 2001 on
_DAYS = re.compile(r"[345]\d{4}(\.\d+)?")
_DAYS_TO_1970 = 25_569


class _Readings(NamedTuple):
    day_first: float | None
    month_first: float | None


def is_date(text: str) -> bool:
    return any(_readings(text))


def read_times(texts: Sequence[str]) -> list[float | None]:
    """Seconds since 1970, in UTC unless a zone is given. 03/04 is read only if other rows show which is the day."""
    found = {text: _counted(text) or _readings(text) for text in set(texts)}
    day_first = any(day and not month for day, month in found.values())
    month_first = any(month and not day for day, month in found.values())
    if day_first == month_first:
        return [day if day == month else None for day, month in map(found.__getitem__, texts)]
    return [found[text][month_first] for text in texts]


def _counted(text: str) -> _Readings | None:
    """A date as a number: seconds since 1970, or a spreadsheet's days since 1900."""
    if match := _EPOCH.fullmatch(text):
        return _Readings(float(match[1]), float(match[1]))
    return _Readings(*[round((float(text) - _DAYS_TO_1970) * 86_400.0, 0)] * 2) if _DAYS.fullmatch(text) else None


def _readings(text: str) -> _Readings:
    try:
        if _ISO.match(text):
            return _either_way(datetime.fromisoformat(text.removesuffix(" UTC")))
        if _MAIL.fullmatch(text):
            return _either_way(parsedate_to_datetime(text))
    except (ValueError, OverflowError):
        pass
    if len(text) > 50 or not (match := _DATE.fullmatch(text.lower())):
        return _Readings(None, None)
    first, separator, second, third, *clock = match.groups()
    if len(first) == 4 and first.isdecimal():
        return _Readings(*[_seconds(first, second, third, clock)] * 2)
    if len(third) == 1:  # a version number
        return _Readings(None, None)
    day_first, month_first = _seconds(third, second, first, clock), _seconds(third, first, second, clock)
    if separator == "." or not (first + second).isdecimal():  # nobody writes the month first with dots
        return _Readings(*[day_first or (month_first if first.isalpha() else None)] * 2)
    return _Readings(day_first, month_first)


def _either_way(moment: datetime) -> _Readings:
    seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return _Readings(seconds, seconds)


def _seconds(year: str, month: str, day: str, clock: list[str | None]) -> float | None:
    hour, minute, second = (int(part or 0) for part in clock[:3])
    if clock[3]:
        hour = hour % 12 + 12 * (clock[3] == "pm")
    century = 0 if len(year) == 4 else 2000 if int(year) < 70 else 1900
    try:
        number = int(month) if month.isdecimal() else _MONTHS.index(month[:3]) + 1
        return datetime(century + int(year), number, int(day), hour, minute, second, tzinfo=UTC).timestamp()
    except ValueError:
        return None
