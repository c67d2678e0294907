"""Parses the dates of imported files, which follow the locale of the machine that wrote them."""

import re
import time
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import lru_cache

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# Groups: date field, separator, date field, date field.
_NUMERIC_DATE = re.compile(
    r"(\d{1,4})([-/.]) ?(\d{1,2}|[a-z]{3})[-/.] ?(\d{1,4})(?!\d)", re.IGNORECASE
)
_MONTH_NAME = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
# As in "14 March 2026".
_DAY_FIRST_DATE = re.compile(rf"\b(?P<day>\d\d?) {_MONTH_NAME},? (?P<year>\d{{4}})", re.IGNORECASE)
# As in "Sat Mar 14 19:02:05 2026" and "March 14, 2026".
_MONTH_FIRST_DATE = re.compile(
    rf"\b{_MONTH_NAME}  ?(?P<day>\d\d?),? (?:[\d:]{{8}} )?(?P<year>\d{{4}})", re.IGNORECASE
)
# Groups: hour, minute, second, and "a" or "p".
_TIME_OF_DAY = re.compile(
    r"(\d{1,2})(?:[:.]| h )(\d\d)(?:[:.](\d\d))?(?:\s*([ap])\.?\s?m)?", re.IGNORECASE
)
_UNIX_TIME = re.compile(r"(\d{9,10}(?:\.\d+)?)|(\d{13})")
# 1988, the year of the first IRC log. Earlier and future years belong to another calendar.
_MIN_UNIX_TIME = 567_993_600
# Allows for a local time that is read as UTC, and for a clock error.
_MAX_FUTURE_SECONDS = 2 * 86_400
_CACHE_SIZE = 4096
_EPOCH = datetime(1970, 1, 1)


def parse_iso_time(text: str) -> float:
    """Return the ISO 8601 time `text` in Unix seconds. The default time zone is UTC."""
    timestamp = datetime.fromisoformat(text.strip())
    return timestamp.timestamp() if timestamp.tzinfo else (timestamp - _EPOCH).total_seconds()


@lru_cache(maxsize=_CACHE_SIZE)
def parse_time_of_day(text: str) -> int:
    """Return the first time of day in `text` as seconds since midnight, or 0 if it has none."""
    match = _TIME_OF_DAY.search(text)
    if not match:
        return 0
    hour = int(match[1]) % 12 + 12 * (match[4] in "pP") if match[4] else int(match[1])
    return hour * 3600 + int(match[2]) * 60 + int(match[3] or 0)


def _find_named_date(text: str) -> re.Match[str] | None:
    return _DAY_FIRST_DATE.search(text) or _MONTH_FIRST_DATE.search(text)


class DateParser:
    """Parses the dates of one file. An invalid, ambiguous or implausible date gives None.

    Only the file's other dates show whether 01/02/2026 is in January or February, so pass them to
    `add_samples` first. A time without a time zone is read as UTC.
    """

    def __init__(self) -> None:
        self._is_day_first: bool | None = None
        self._max_unix_time = time.time() + _MAX_FUTURE_SECONDS
        self.parse_date = lru_cache(_CACHE_SIZE)(self._parse_date)

    def add_samples(self, texts: Iterable[str]) -> None:
        """Consume `texts` until one shows the order of day and month, or needs no such order."""
        for text in filter(None, texts):
            match = _NUMERIC_DATE.match(text)
            if not match or len(match[1]) > 2 or match[3].isalpha():
                return
            if int(match[3]) > 12 or int(match[1]) > 12 or match[2] == ".":
                self._is_day_first = int(match[3]) <= 12
                return

    def parse_time(self, text: str) -> float | None:
        """Return `text`, a date with an optional time or a Unix time, in Unix seconds."""
        if text[4:5] == "-":
            try:
                return self._discard_implausible(parse_iso_time(text))
            except ValueError, OverflowError:
                pass
        elif match := _UNIX_TIME.fullmatch(text):
            return self._discard_implausible(float(match[1] or int(match[2]) / 1000))
        match = _NUMERIC_DATE.match(text) or _find_named_date(text)
        if not match or (midnight := self.parse_date(match[0])) is None:
            return None
        return midnight + parse_time_of_day(text[match.end() :])

    def _discard_implausible(self, unix_time: float) -> float | None:
        return unix_time if _MIN_UNIX_TIME <= unix_time <= self._max_unix_time else None

    def _parse_date(self, text: str) -> float | None:
        """Return the start of the day in `text`, in Unix seconds."""
        try:
            if match := _NUMERIC_DATE.match(text):
                year, month, day = self._parse_date_fields(match[1], match[3], match[4])
            elif match := _find_named_date(text):
                year, month, day = self._parse_date_fields(*match.group("day", "month", "year"))
            else:
                return None
            return self._discard_implausible(datetime(year, month, day, tzinfo=UTC).timestamp())
        except ValueError:
            return None

    def _parse_date_fields(self, first: str, second: str, third: str) -> tuple[int, int, int]:
        """Return (year, month, day) for the three fields of a date, given in written order."""
        if len(first) == 4:
            return int(first), int(second), int(third)
        year = int(third) + 2000 * (len(third) == 2)
        if second.isalpha():
            return year, _MONTHS.index(second.lower()) + 1, int(first)
        if self._is_day_first or int(first) == int(second):
            return year, int(second), int(first)
        if self._is_day_first is False:
            return year, int(first), int(second)
        raise ValueError(f"the order of day and month is ambiguous in {first}/{second}")
