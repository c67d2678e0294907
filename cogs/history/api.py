"""The REST requests that read history, with retries, within the shared request budget."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from datetime import datetime
from typing import Any, cast

import discord

from bot import snowflakes
from bot.concurrency import GuildLimiter
from bot.runtime.client import Mynah
from bot.services.history.budget import Priority, RequestBudget
from bot.services.history.source import PAGE_SIZE
from cogs.common.converters import Channel
from cogs.common.errors import REQUEST_ERRORS, format_log_error

log = logging.getLogger(__name__)

# Discord's JSON error codes.
UNKNOWN_CHANNEL = 10003
UNKNOWN_MESSAGE = 10008

_INITIAL_RETRY_DELAY_SECONDS = 0.25
_MAX_RETRY_DELAY_SECONDS = 60.0

ThreadParent = discord.TextChannel | discord.ForumChannel


def is_transient(error: Exception) -> bool:
    """Whether a request that failed with `error` may succeed if it is retried."""
    if isinstance(error, discord.HTTPException):
        return error.status == 429 or error.status >= 500
    return True


def get_retry_after(error: Exception) -> float:
    """Return the seconds in the Retry-After header of `error`, or 0 if it has none."""
    if not isinstance(error, discord.HTTPException):
        return 0.0
    try:
        return float(error.response.headers.get("Retry-After", 0))
    except ValueError:  # HTTP also allows a date, which Discord does not send.
        return _MAX_RETRY_DELAY_SECONDS


def _is_global_rate_limit(error: discord.HTTPException) -> bool:
    """Whether `error` applies to every route. Cloudflare's ban does, and has no scope header."""
    scope = error.response.headers.get("X-RateLimit-Scope", "global")
    return error.status == 429 and scope == "global"


async def shield_request[T](request: Coroutine[Any, Any, T]) -> T:
    """Let `request` run to completion even if its caller is cancelled.

    If a request is cancelled during a global rate limit, discord.py blocks all later requests.
    """
    task = asyncio.create_task(request)
    # Retrieve the exception, so that asyncio does not log it if the caller has been cancelled.
    task.add_done_callback(lambda _: task.cancelled() or task.exception())
    return await asyncio.shield(task)


async def retry_request[T](send_request: Callable[[], Awaitable[T]]) -> T:
    """Call `send_request` with exponential backoff until it succeeds or fails permanently.

    discord.py itself gives up on status 503, on lost connections, on repeated status 500 and on a
    429 from Cloudflare. No retry precedes the time that a Retry-After header gives.
    """
    delay = _INITIAL_RETRY_DELAY_SECONDS
    while True:
        try:
            return await send_request()
        except REQUEST_ERRORS as error:
            if not is_transient(error):
                raise
            if delay == _INITIAL_RETRY_DELAY_SECONDS:
                log.warning(
                    "A request to Discord failed (%s), and will be repeated.",
                    format_log_error(error),
                )
            retry_after = get_retry_after(error)
        await asyncio.sleep(max(delay, retry_after))
        delay = min(delay * 2, _MAX_RETRY_DELAY_SECONDS)


async def read_page(channel: discord.abc.Messageable, before_id: int) -> list[discord.Message]:
    """Return the newest messages below `before_id`, newest first, without retrying."""
    before = None if before_id == snowflakes.MAX_ID else discord.Object(before_id)
    return [message async for message in channel.history(limit=PAGE_SIZE, before=before)]


class DiscordApi:
    """Sends requests at one priority, retrying transient failures and raising permanent ones.

    An Unknown Channel response also queues the deletion of that channel's stored data.
    """

    def __init__(self, bot: Mynah, budget: RequestBudget, priority: Priority) -> None:
        self.bot = bot
        self.priority = priority
        self._budget = budget
        # Guilds take turns, because each has at most two requests in the budget's queue.
        self._limiter = GuildLimiter(total_limit=6, guild_limit=2)

    def get_cached_channel(self, guild_id: int, channel_id: int) -> Channel | None:
        guild = self.bot.get_guild(guild_id)
        return guild.get_channel_or_thread(channel_id) if guild else None

    async def get_or_fetch_channel(self, guild_id: int, channel_id: int) -> Channel:
        cached_channel = self.get_cached_channel(guild_id, channel_id)
        return cached_channel or await self.fetch_channel(guild_id, channel_id)

    async def fetch_channel(self, guild_id: int, channel_id: int) -> Channel:
        channel = await self._send_request(
            guild_id, channel_id, lambda: self.bot.fetch_channel(channel_id)
        )
        return cast(Channel, channel)

    async def fetch_messages(
        self, guild_id: int, channel_id: int, before_id: int
    ) -> list[discord.Message]:
        channel = self.bot.get_partial_messageable(channel_id, guild_id=guild_id)
        return await self._send_request(guild_id, channel_id, lambda: read_page(channel, before_id))

    async def fetch_message(
        self, guild_id: int, channel_id: int, message_id: int
    ) -> discord.Message:
        channel = self.bot.get_partial_messageable(channel_id, guild_id=guild_id)
        return await self._send_request(
            guild_id, channel_id, lambda: channel.fetch_message(message_id)
        )

    async def fetch_application_flags(self, guild_id: int) -> discord.ApplicationFlags:
        """Request the current flags. The cached ones date from the start of the session."""
        return (await self._send_request(guild_id, None, self.bot.application_info)).flags

    async def fetch_active_threads(self, parent: ThreadParent) -> list[discord.Thread]:
        threads = await self._send_request(parent.guild.id, None, parent.guild.active_threads)
        return [thread for thread in threads if thread.parent_id == parent.id]

    async def fetch_archived_threads(
        self, parent: ThreadParent, before: datetime | None
    ) -> list[discord.Thread]:
        """Return one page of the public threads that were archived earlier than `before`."""

        async def read_threads() -> list[discord.Thread]:
            threads = parent.archived_threads(limit=PAGE_SIZE, before=before)
            return [thread async for thread in threads]

        return await self._send_request(parent.guild.id, parent.id, read_threads)

    async def _send_request[T](
        self,
        guild_id: int,
        channel_id: int | None,
        create_request: Callable[[], Coroutine[Any, Any, T]],
    ) -> T:
        async def send_once() -> T:
            async with (
                self._limiter.acquire_slot(guild_id),
                self._budget.acquire_slot(self.priority),
            ):
                try:
                    return await shield_request(create_request())
                except discord.HTTPException as error:
                    if _is_global_rate_limit(error):
                        self._budget.pause_requests(get_retry_after(error))
                    raise

        try:
            return await retry_request(send_once)
        except discord.NotFound as error:
            if error.code == UNKNOWN_CHANNEL and channel_id is not None:
                self.bot.services.guild_lifecycle.enqueue_channel_deletion(channel_id)
            raise


class ArchivedThreadPager:
    """Pages through the archived public threads of `parent`, most recently archived first."""

    def __init__(self, api: DiscordApi, parent: ThreadParent) -> None:
        self._api = api
        self._parent = parent
        self.oldest_archive_time: datetime | None = None  # Of the threads returned so far.
        self.is_complete = False

    async def fetch_next_page(self) -> list[discord.Thread]:
        threads = await self._api.fetch_archived_threads(self._parent, self.oldest_archive_time)
        self.is_complete = len(threads) < PAGE_SIZE
        if threads:
            self.oldest_archive_time = threads[-1].archive_timestamp
        return threads
