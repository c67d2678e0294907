"""Passes live messages, edits and deletions to the MessageIngestor."""

import asyncio
from collections.abc import Callable, Sequence

import discord
from cachetools import LRUCache
from discord.ext import commands

from bot.concurrency import TaskSet
from bot.models import ChannelRef
from bot.services.history.conflicts import EditConflictResolver
from cogs.common.converters import to_channel_ref
from cogs.common.errors import log_unexpected_error
from cogs.history.api import DiscordApi
from cogs.history.source import parse_message

_MAX_CACHED_LOOKUPS = 1000

type _Lookup = asyncio.Task[ChannelRef | None]


class MessageListenerCog(commands.Cog):
    """Passes live events to the ingestor, in order.

    No listener awaits before it queues its write. Events of an uncached thread wait for its lookup.
    """

    def __init__(
        self,
        api: DiscordApi,
        resolver: EditConflictResolver,
        background_resolvers: Sequence[EditConflictResolver],
    ) -> None:
        self._api = api
        self._services = api.bot.services
        self._resolver = resolver
        self._background_resolvers = background_resolvers
        self._tasks = TaskSet(on_error=log_unexpected_error)
        self._lookups: LRUCache[int, _Lookup] = LRUCache(_MAX_CACHED_LOOKUPS)  # By thread id.

    async def cog_unload(self) -> None:
        await self._tasks.cancel_tasks()

    @commands.Cog.listener()
    async def on_message(self, message: discord.Message) -> None:
        self._handle_message(message, is_update=False)

    @commands.Cog.listener()
    async def on_raw_message_edit(self, event: discord.RawMessageUpdateEvent) -> None:
        for resolver in (self._resolver, *self._background_resolvers):
            resolver.invalidate_fetch(event.message_id)
        self._handle_message(event.message, is_update=True)

    @commands.Cog.listener()
    async def on_raw_message_delete(self, event: discord.RawMessageDeleteEvent) -> None:
        self._handle_deletion(event.guild_id, event.channel_id, [event.message_id])

    @commands.Cog.listener()
    async def on_raw_bulk_message_delete(self, event: discord.RawBulkMessageDeleteEvent) -> None:
        self._handle_deletion(event.guild_id, event.channel_id, list(event.message_ids))

    def _handle_message(self, message: discord.Message, *, is_update: bool) -> None:
        raw_message = parse_message(message)
        if message.guild is None or raw_message is None:
            return

        def enqueue_message(ref: ChannelRef) -> None:
            def on_conflict() -> None:
                self._tasks.start_task(self._resolver.resolve_conflict(ref, raw_message.id))

            self._services.ingestor.enqueue_message(
                ref, raw_message, on_conflict, is_update=is_update
            )

        self._call_with_ref(message.guild.id, message.channel.id, enqueue_message)

    def _handle_deletion(
        self, guild_id: int | None, channel_id: int, message_ids: Sequence[int]
    ) -> None:
        if guild_id is None:
            return
        enqueue_deletion = self._services.ingestor.enqueue_deletion
        if self._api.get_cached_channel(guild_id, channel_id) is None:
            # If the thread has stored messages, the database knows its chain without the lookup.
            enqueue_deletion(channel_id, message_ids)
        self._call_with_ref(
            guild_id,
            channel_id,
            lambda ref: enqueue_deletion(channel_id, message_ids, ref.chain_id),
        )

    def _call_with_ref(
        self, guild_id: int, channel_id: int, callback: Callable[[ChannelRef], None]
    ) -> None:
        """Call `callback` with the ChannelRef of `channel_id`, immediately if it is cached.

        The events of an uncached thread share one lookup, whose callbacks run in event order.
        If the lookup finds nothing, `callback` is not called.
        """
        if channel := self._api.get_cached_channel(guild_id, channel_id):
            callback(to_channel_ref(channel))
            return

        def on_lookup_done(lookup: _Lookup) -> None:
            ref = None if lookup.cancelled() or lookup.exception() else lookup.result()
            if ref:
                callback(ref)
            else:
                self._lookups.pop(channel_id, None)

        lookup = self._lookups.get(channel_id)
        if lookup is None:
            lookup = self._tasks.start_task(self._fetch_ref(guild_id, channel_id))
            self._lookups[channel_id] = lookup
        lookup.add_done_callback(on_lookup_done)

    async def _fetch_ref(self, guild_id: int, channel_id: int) -> ChannelRef | None:
        """Return None if `channel_id` is inaccessible, or if the guild has no enabled chain."""
        if not await self._services.history.get_enabled_chains(guild_id):
            return None
        try:
            return to_channel_ref(await self._api.get_or_fetch_channel(guild_id, channel_id))
        except discord.NotFound, discord.Forbidden:
            return None
