"""Follows Discord's clock, so that a wrong system clock cannot expire messages early."""

from contextlib import suppress
from email.utils import parsedate_to_datetime

import aiohttp

from bot import snowflakes


def create_clock_trace() -> aiohttp.TraceConfig:
    """Return a trace that reads the Date header of every response, starting with the login."""
    trace = aiohttp.TraceConfig()
    trace.on_request_end.append(_read_date_header)
    return trace


async def _read_date_header(
    session: aiohttp.ClientSession, context: object, event: aiohttp.TraceRequestEndParams
) -> None:
    with suppress(KeyError, ValueError):
        date = parsedate_to_datetime(event.response.headers["Date"])
        snowflakes.set_discord_time(date.timestamp())
