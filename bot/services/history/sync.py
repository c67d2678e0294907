"""Keeps each chain's cursor, and reads history ("catches up") when events may have been lost.

A chain's cursor, `synced_to`, is a message id up to which every event has been stored. It advances
to the newest message received in the chain's guild, never to the current time. So it does not move
while the connection is down, even before the disconnection is detected.

A cursor advances only while all of these hold:

- its guild is connected in the shard's current gateway session;
- its guild has no catch-up that is requested or running;
- the chain's last catch-up succeeded;
- the write queue has dropped no write since the last check.

Every catch-up also requests an audit (see `bot.services.history.audit`), which starts after it.
"""

import asyncio
import logging
from collections.abc import Callable

from bot.concurrency import TaskSet
from bot.errors import PermissionDeniedError
from bot.models import ChannelState
from bot.services.history.audit import HistoryAuditService
from bot.services.history.batch import MessageBatch
from bot.services.history.conflicts import EditConflictResolver
from bot.services.history.reader import HistoryReader
from bot.services.history.source import HistorySource
from bot.services.history.store import HistoryStore
from bot.services.write_queue import WriteQueue

log = logging.getLogger(__name__)

# These stand for sets of channels among a guild's pending channel ids.
_ALL_CHANNELS = 0
_CHANNELS_WITH_NEW_MESSAGES = -1


class HistorySyncService:
    """Runs at most one catch-up worker for each guild. `on_error` receives unexpected errors."""

    def __init__(
        self,
        source: HistorySource,
        resolver: EditConflictResolver,
        store: HistoryStore,
        write_queue: WriteQueue,
        audits: HistoryAuditService,
        on_error: Callable[[BaseException], None],
    ) -> None:
        self._source = source
        self._resolver = resolver
        self._store = store
        self._write_queue = write_queue
        self._audits = audits
        self._on_error = on_error
        self._tasks = TaskSet(on_error=on_error)
        self._connected_guilds: dict[int, int] = {}  # Guild id to shard id.
        self._newest_message_ids: dict[int, int] = {}  # By guild id.
        self._pending_channel_ids: dict[int, set[int]] = {}  # By guild id, until its worker ends.
        self._workers: dict[int, asyncio.Task[None]] = {}  # By guild id.
        self._unsynced_chains: dict[int, int] = {}  # Chain id to guild id, until it catches up.
        self._last_dropped_count = write_queue.dropped_count

    def record_message(self, guild_id: int, message_id: int) -> None:
        """Record a live message as a candidate for the cursors of `guild_id`."""
        newest_id = self._newest_message_ids.get(guild_id, 0)
        self._newest_message_ids[guild_id] = max(message_id, newest_id)

    def mark_guild_connected(self, guild_id: int, shard_id: int) -> None:
        """Record that events of `guild_id` are arriving, and catch up on those that did not."""
        self._connected_guilds[guild_id] = shard_id
        self._audits.enqueue_request(guild_id, None)
        self._schedule_catch_up(guild_id, _CHANNELS_WITH_NEW_MESSAGES)

    def mark_guild_disconnected(self, guild_id: int) -> None:
        self._connected_guilds.pop(guild_id, None)

    def reset_shard(self, shard_id: int) -> None:
        """Mark every guild of `shard_id` as disconnected, at the start of a new session."""
        self._connected_guilds = {
            guild_id: guild_shard_id
            for guild_id, guild_shard_id in self._connected_guilds.items()
            if guild_shard_id != shard_id
        }

    def request_catch_up(self, guild_id: int, channel_id: int | None = None) -> None:
        """Schedule a catch-up of `channel_id` and its private threads, or of the whole guild.

        No channel is skipped, because the gateway does not update one that the bot cannot view.
        """
        self._audits.enqueue_request(guild_id, channel_id)
        self._schedule_catch_up(guild_id, channel_id or _ALL_CHANNELS)

    async def update_cursors(self) -> None:
        """Advance the cursors, or catch up in every guild if the write queue has dropped writes."""
        await self._write_queue.wait_for_writes(timeout=None)  # Waits even while the disk is full.
        if self._write_queue.dropped_count != self._last_dropped_count:
            self._last_dropped_count = self._write_queue.dropped_count
            for guild_id in self._connected_guilds:
                self.request_catch_up(guild_id)
        self._advance_cursors()

    def resume_pending_work(self) -> None:
        """Retry the failed catch-ups and audits, and start the audits that have become due."""
        # A guild with pending channels and no worker is one whose worker raised an exception.
        for guild_id in self._connected_guilds.keys() - self._workers.keys():
            if guild_id in self._pending_channel_ids:
                self._schedule_catch_up(guild_id, _ALL_CHANNELS)
        idle_guild_ids = self._connected_guilds.keys() - self._workers.keys()
        for chain_id, guild_id in self._unsynced_chains.items():
            if guild_id in idle_guild_ids:
                self._schedule_catch_up(guild_id, chain_id)
        for guild_id in self._connected_guilds.keys() - self._workers.keys():
            self._audits.start_due_audits(guild_id)

    async def close(self) -> None:
        """Cancel the running catch-ups and audits, and queue a final cursor update."""
        await self._tasks.cancel_tasks()
        await self._audits.close()
        self._advance_cursors()

    def _schedule_catch_up(self, guild_id: int, channel_id: int) -> None:
        self._pending_channel_ids.setdefault(guild_id, set()).add(channel_id)
        if guild_id not in self._workers:
            self._workers[guild_id] = self._tasks.start_task(self._run_worker(guild_id))

    def _advance_cursors(self) -> None:
        synced_guild_ids = self._connected_guilds.keys() - self._pending_channel_ids.keys()
        cursors_by_guild = {
            guild_id: self._newest_message_ids.pop(guild_id)
            for guild_id in self._newest_message_ids.keys() & synced_guild_ids
        }
        if cursors_by_guild:
            self._store.enqueue_cursor_update(
                cursors_by_guild, set(self._unsynced_chains), self._last_dropped_count
            )

    async def _run_worker(self, guild_id: int) -> None:
        """Catch up the pending channels of `guild_id`, including those requested meanwhile."""
        try:
            while self._pending_channel_ids[guild_id]:
                chains = await self._store.get_enabled_chains(guild_id)
                requested_ids = self._pending_channel_ids[guild_id]
                self._pending_channel_ids[guild_id] = set()
                chain_ids = [
                    chain.id
                    for chain in chains
                    if requested_ids & {_ALL_CHANNELS, chain.id, chain.parent_id}
                    or (
                        _CHANNELS_WITH_NEW_MESSAGES in requested_ids
                        and not self._is_up_to_date(guild_id, chain)
                    )
                ]
                self._unsynced_chains |= dict.fromkeys(chain_ids, guild_id)
                await asyncio.gather(
                    *(self._sync_chain(guild_id, chain_id) for chain_id in chain_ids)
                )
            del self._pending_channel_ids[guild_id]
        finally:
            del self._workers[guild_id]
        self._audits.start_due_audits(guild_id)

    def _is_up_to_date(self, guild_id: int, chain: ChannelState) -> bool:
        """Return whether `chain` is readable, and the gateway shows nothing after its cursor."""
        last_message_id = self._source.get_last_message_id(guild_id, chain.id)
        return (
            chain.id not in self._unsynced_chains
            and last_message_id is not None
            and last_message_id <= (chain.synced_to or 0)
        )

    async def _sync_chain(self, guild_id: int, chain_id: int) -> None:
        """Read `chain_id` back to before its cursor. On failure, the chain stays unsynced."""
        last_message_id = self._source.get_last_message_id(guild_id, chain_id)
        try:
            if (min_id := await self._store.get_catch_up_min_id(chain_id)) is not None:
                reader = HistoryReader(self._source, self._store, guild_id, chain_id, min_id=min_id)
                while entries := await reader.read_entries():
                    batch = MessageBatch(entries, self._store.store_missed_messages)
                    await self._write_queue.execute_write(batch.write_messages)
                    await batch.resolve_conflicts(self._resolver)
        except PermissionDeniedError as error:
            log.info("Channel %d cannot catch up for now: %s", chain_id, error)
        except Exception as error:
            self._on_error(error)
        else:
            self._unsynced_chains.pop(chain_id, None)
            if last_message_id:  # Without a live message, the next start would read it again.
                self.record_message(guild_id, last_message_id)
