"""Tracks which guilds and channels still exist, so that the data of the others is deleted."""

from contextlib import suppress

import discord
from discord.ext import commands

from bot.concurrency import TaskSet
from bot.runtime.client import Mynah
from cogs.common.converters import get_parent_ids
from cogs.common.errors import log_unexpected_error
from cogs.history.api import ArchivedThreadPager, DiscordApi, ThreadParent


class GatewaySessionCog(commands.Cog):
    """Dispatches two custom events, for which discord.py has no reliable equivalent.

    `guild_connect(guild)`: the guild's events are arriving, and earlier ones may have been lost.
    `shard_guild_list(shard_id, guild_ids)`: all of the shard's guilds, even unavailable ones.
    """

    def __init__(self, bot: Mynah) -> None:
        self._bot = bot
        self._connected_guild_ids: set[int] = set()
        # A new session replaces the cached Guild objects that it lists, and keeps the others. So
        # an object that survives into the next session is a guild that the bot is no longer in.
        self._known_guilds: dict[int, discord.Guild] = {}
        self._stale_guilds: dict[int, discord.Guild] = {}

    @commands.Cog.listener()
    async def on_shard_connect(self, shard_id: int) -> None:
        for guild in self._get_shard_guilds(shard_id):
            if guild is self._known_guilds.get(guild.id):
                self._stale_guilds[guild.id] = guild
            self._known_guilds[guild.id] = guild
            self._connected_guild_ids.discard(guild.id)

    @commands.Cog.listener("on_guild_available")
    @commands.Cog.listener("on_guild_join")
    async def dispatch_guild_connect(self, guild: discord.Guild) -> None:
        self._known_guilds[guild.id] = guild
        self._connected_guild_ids.add(guild.id)
        self._bot.dispatch("guild_connect", guild)

    @commands.Cog.listener()
    async def on_guild_remove(self, guild: discord.Guild) -> None:
        self._known_guilds.pop(guild.id, None)
        self._stale_guilds.pop(guild.id, None)
        self._connected_guild_ids.discard(guild.id)

    @commands.Cog.listener()
    async def on_shard_ready(self, shard_id: int) -> None:
        guilds = self._get_shard_guilds(shard_id)
        for guild in guilds:
            # discord.py dispatches nothing for a guild that arrives just as it stops waiting.
            if not guild.unavailable and guild.id not in self._connected_guild_ids:
                await self.dispatch_guild_connect(guild)
        self._bot.dispatch("shard_guild_list", shard_id, {guild.id for guild in guilds})

    def _get_shard_guilds(self, shard_id: int) -> list[discord.Guild]:
        return [
            guild
            for guild in self._bot.guilds
            if guild.shard_id == shard_id and guild is not self._stale_guilds.get(guild.id)
        ]


class GuildLifecycleCog(commands.Cog):
    """Deletes the data of deleted channels, and of guilds that have removed the bot."""

    def __init__(self, api: DiscordApi) -> None:
        self._api = api
        self._bot = api.bot
        self._lifecycle = api.bot.services.guild_lifecycle
        self._tasks = TaskSet(on_error=log_unexpected_error)
        self._unavailable_guild_ids: set[int] = set()

    async def cog_unload(self) -> None:
        await self._tasks.cancel_tasks()

    @commands.Cog.listener()
    async def on_guild_channel_delete(self, channel: discord.abc.GuildChannel) -> None:
        self._lifecycle.enqueue_channel_deletion(channel.id)

    @commands.Cog.listener()
    async def on_raw_thread_delete(self, event: discord.RawThreadDeleteEvent) -> None:
        self._lifecycle.enqueue_channel_deletion(event.thread_id)

    @commands.Cog.listener()
    async def on_guild_remove(self, guild: discord.Guild) -> None:
        self._lifecycle.enqueue_guild_deletion(guild.id)

    @commands.Cog.listener()
    async def on_guild_unavailable(self, guild: discord.Guild) -> None:
        self._unavailable_guild_ids.add(guild.id)

    @commands.Cog.listener()
    async def on_guild_connect(self, guild: discord.Guild) -> None:
        self._lifecycle.enqueue_guild_registration(
            guild.id, get_parent_ids(guild), lambda: self._bot.dispatch("guild_added", guild)
        )
        # After an outage, discord.py's cache still holds the channels that were deleted during it.
        cached_ids = {channel.id for channel in guild.channels}
        cached_ids |= {thread.id for thread in guild.threads}
        existing_ids = set() if guild.id in self._unavailable_guild_ids else cached_ids
        self._unavailable_guild_ids.discard(guild.id)
        self._tasks.start_task(self._detect_deleted_channels(guild.id, existing_ids))

    @commands.Cog.listener()
    async def on_shard_guild_list(self, shard_id: int, guild_ids: set[int]) -> None:
        def is_removed(guild_id: int) -> bool:
            is_on_shard = (
                self._bot.owns_guild(guild_id) and self._bot.get_shard_id(guild_id) == shard_id
            )
            return is_on_shard and guild_id not in guild_ids

        self._lifecycle.enqueue_removed_guild_cleanup(is_removed)

    async def _detect_deleted_channels(self, guild_id: int, existing_ids: set[int]) -> None:
        """Request each stored channel and thread that is not in `existing_ids`.

        DiscordApi queues the deletion of those for which Discord returns Unknown Channel.
        """
        for chain_id, thread_ids in (await self._lifecycle.get_seen_channels(guild_id)).items():
            # If the request for a channel fails, its threads are not requested.
            with suppress(discord.NotFound, discord.Forbidden):
                if chain_id in existing_ids:
                    channel = await self._api.get_or_fetch_channel(guild_id, chain_id)
                else:
                    channel = await self._api.fetch_channel(guild_id, chain_id)
                if isinstance(channel, ThreadParent):
                    await self._detect_deleted_threads(channel, set(thread_ids) - existing_ids)

    async def _detect_deleted_threads(
        self, parent: ThreadParent, unconfirmed_ids: set[int]
    ) -> None:
        # One page of the archive confirms up to 100 threads. Stop paging once it has taken as many
        # requests as fetching the remaining threads one by one would.
        archive = ArchivedThreadPager(self._api, parent)
        page_count = 0
        while not archive.is_complete and page_count < len(unconfirmed_ids):
            threads = await archive.fetch_next_page()
            unconfirmed_ids.difference_update(thread.id for thread in threads)
            page_count += 1
        for thread_id in unconfirmed_ids:
            with suppress(discord.NotFound):
                await self._api.fetch_channel(parent.guild.id, thread_id)
