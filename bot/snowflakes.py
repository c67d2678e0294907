"""Discord ids (snowflakes). An id encodes its creation time, so timestamps are stored as ids."""

import time

_DISCORD_EPOCH = 1_420_070_400
_MAX_DIGITS = 19

# The range of SQLite's INTEGER. As timestamps, these precede and follow every message.
MIN_ID = -(2**63)
MAX_ID = 2**63 - 1

# Durations, as differences between ids.
MILLISECOND = 1 << 22
MINUTE = 60_000 * MILLISECOND
DAY = 24 * 60 * MINUTE

# Discord's time is known only to about a second, so an accurate system clock is preferred.
_MAX_CLOCK_ERROR_SECONDS = 10
_monotonic_offset: float | None = None  # Discord's Unix time minus time.monotonic().


def parse_id(value: int | str, *, minimum: int = 1, maximum: int = MAX_ID - 1) -> int | None:
    """Return `value` as an id, or None unless it is an integer from `minimum` to `maximum`.

    A string must consist of at most 19 decimal digits, with no sign or whitespace.
    """
    if isinstance(value, str):
        if not (value.isdecimal() and len(value) <= _MAX_DIGITS):
            return None
        value = int(value)
    return value if minimum <= value <= maximum else None


def from_unix_time(unix_seconds: float) -> int:
    """Return the lowest id created at `unix_seconds`, clamped to `MIN_ID` and `MAX_ID - 1`."""
    snowflake = round((unix_seconds - _DISCORD_EPOCH) * 1000) << 22
    return max(MIN_ID, min(snowflake, MAX_ID - 1))


def set_discord_time(unix_seconds: float) -> None:
    """Record that Discord's clock now reads `unix_seconds`."""
    global _monotonic_offset
    _monotonic_offset = unix_seconds - time.monotonic()


def from_current_time() -> int:
    """Return the system time, unless Discord's clock is known and shows that it is wrong."""
    system_time = time.time()
    if _monotonic_offset is None:
        return from_unix_time(system_time)
    discord_time = _monotonic_offset + time.monotonic()
    is_accurate = abs(system_time - discord_time) < _MAX_CLOCK_ERROR_SECONDS
    return from_unix_time(system_time if is_accurate else discord_time)


def to_unix_time(snowflake: int) -> float:
    return (snowflake >> 22) / 1000 + _DISCORD_EPOCH
