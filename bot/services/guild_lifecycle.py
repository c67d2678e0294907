"""Registers guilds, and deletes the data of removed guilds and deleted channels.

Every write goes through the write queue, so it is retried after a storage error.
"""

from collections.abc import Callable, Mapping
from functools import partial

from cachetools import FIFOCache

from bot.services.channels import ChannelService
from bot.services.corpus_cache import CorpusCache
from bot.services.deletion import DeletionService
from bot.services.write_queue import WriteQueue
from bot.storage import chains, guilds
from bot.storage.database import Database

_MAX_DELETED_CHANNEL_IDS = 10_000


class GuildLifecycleService:
    def __init__(
        self,
        database: Database,
        corpus_cache: CorpusCache,
        write_queue: WriteQueue,
        deletion: DeletionService,
        channels: ChannelService,
    ) -> None:
        self._database = database
        self._corpus_cache = corpus_cache
        self._write_queue = write_queue
        self._deletion = deletion
        self._channels = channels
        self._deleted_channel_ids: FIFOCache[int, None] = FIFOCache(_MAX_DELETED_CHANNEL_IDS)

    def enqueue_guild_registration(
        self,
        guild_id: int,
        parent_ids: Mapping[int, int | None],
        on_added: Callable[[], object] = lambda: None,
    ) -> None:
        """Record that the bot is in `guild_id`, and register the guild's imported channels.

        `on_added` is called if the guild was not recorded before.
        """

        async def register_guild() -> None:
            if not await guilds.has_guild(self._database.reader, guild_id):
                async with self._database.transaction() as db:
                    await guilds.add_guild(db, guild_id)
                on_added()
            await self._channels.register_imported_channels(guild_id, parent_ids)

        self._write_queue.enqueue_write(register_guild)

    def enqueue_removed_guild_cleanup(self, is_removed: Callable[[int], bool]) -> None:
        """Delete the data of each registered guild for which `is_removed(guild_id)` is true."""

        async def delete_removed_guilds() -> None:
            for guild_id in filter(is_removed, await guilds.list_guild_ids(self._database.reader)):
                await self._deletion.forget_guild(guild_id, wait=False)

        self._write_queue.enqueue_write(delete_removed_guilds)

    def enqueue_guild_deletion(self, guild_id: int) -> None:
        self._write_queue.enqueue_write(partial(self._deletion.forget_guild, guild_id, wait=False))

    def enqueue_channel_deletion(self, channel_id: int) -> None:
        """Delete the data of a channel or thread that was deleted on Discord."""
        self._deleted_channel_ids[channel_id] = None
        self._corpus_cache.exclude_thread(channel_id)
        self._write_queue.enqueue_write(
            partial(self._deletion.delete_channel, channel_id, wait=False)
        )

    def is_channel_deleted(self, channel_id: int) -> bool:
        """Return whether `channel_id` was recently passed to `enqueue_channel_deletion`."""
        return channel_id in self._deleted_channel_ids

    async def get_seen_channels(self, guild_id: int) -> dict[int, list[int]]:
        """Map each chain id that the bot has seen in `guild_id` to its seen public thread ids."""
        db = self._database.reader
        return {
            state.id: await chains.list_seen_thread_ids(db, state.id)
            for state in await chains.list_guild_chains(db, guild_id)
            if state.is_seen
        }
