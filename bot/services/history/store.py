"""The database reads and writes that backfill and sync make while they read history."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial

from bot import snowflakes
from bot.models import ChannelRef, ChannelState, LearningState, Message, WriteResult
from bot.services.ingestion import MessageIngestor
from bot.services.write_queue import WriteQueue
from bot.storage import audits, chains, filters
from bot.storage.database import Database

# A catch-up starts this long before the cursor, to find recent messages that were edited or
# deleted while events were lost.
CATCH_UP_OVERLAP = snowflakes.DAY

# The most messages that one write deletes, so that an emptied channel does not delay live writes.
_DELETION_SIZE = 2_000


class HistoryStore:
    def __init__(
        self, database: Database, write_queue: WriteQueue, ingestor: MessageIngestor
    ) -> None:
        self._database = database
        self._write_queue = write_queue
        self._ingestor = ingestor

    async def get_enabled_chains(self, guild_id: int) -> list[ChannelState]:
        """Include paused chains, because their messages can still be edited and deleted."""
        states = await chains.list_guild_chains(self._database.reader, guild_id)
        return [state for state in states if state.learning is not LearningState.OFF]

    async def is_chain_enabled(self, chain_id: int) -> bool:
        return bool(await chains.get_enabled_chains(self._database.reader, [chain_id]))

    async def get_backfill_min_id(self, chain_id: int) -> int:
        """Return the oldest message id that the retention setting of `chain_id` allows."""
        return filters.compute_expiry_cutoff(
            await chains.get_state(self._database.reader, chain_id)
        )

    async def get_catch_up_min_id(self, chain_id: int) -> int | None:
        """Return the oldest message id for a catch-up to read, or None if learning is off."""
        state = await chains.get_state(self._database.reader, chain_id)
        if state.synced_to is None:
            return None
        return max(state.synced_to - CATCH_UP_OVERLAP, filters.compute_expiry_cutoff(state))

    async def get_newest_stored_id(self, ref: ChannelRef, before_id: int) -> int:
        """Return the highest id below `before_id` that is stored from Discord for `ref`, or 0."""
        db = self._database.reader
        return max(await audits.list_newest_ids(db, ref, before_id=before_id, limit=1), default=0)

    async def delete_missing_messages(
        self, ref: ChannelRef, existing_ids: Collection[int], *, min_id: int, max_id: int
    ) -> None:
        """Delete the stored messages of `ref` from `min_id` to `max_id`, except `existing_ids`."""
        before_id = max_id + 1
        while stored_ids := await audits.list_newest_ids(
            self._database.reader, ref, min_id=min_id, before_id=before_id, limit=_DELETION_SIZE
        ):
            if missing_ids := set(stored_ids).difference(existing_ids):
                self._ingestor.enqueue_deletion(ref.channel_id, list(missing_ids), ref.chain_id)
            if len(stored_ids) < _DELETION_SIZE:
                return
            before_id = stored_ids[-1]
            await self._write_queue.wait_for_writes()

    async def store_missed_messages(
        self, ref: ChannelRef, raw_messages: Sequence[Message]
    ) -> WriteResult:
        """Store what live events would have delivered, but no older message that /train skipped."""
        missed = await self._ingestor.filter_updates(ref, raw_messages, include_new=True)
        return await self._ingestor.store_messages(ref, missed)

    def enqueue_overwrite(self, ref: ChannelRef, raw_message: Message) -> None:
        """Queue `raw_message` to replace the stored version, regardless of their edit times."""
        self._write_queue.enqueue_write(
            partial(self._ingestor.store_messages, ref, [raw_message], force=True)
        )

    def enqueue_cursor_update(
        self,
        cursors_by_guild: Mapping[int, int],
        excluded_chain_ids: Collection[int],
        expected_dropped_count: int,
    ) -> None:
        """Advance the cursors of each guild's chains, after the writes that are already queued.

        The cursors of `excluded_chain_ids` do not move. None moves if the write queue's
        `dropped_count` differs from `expected_dropped_count` by then, because an event was lost.
        """

        async def write_cursors() -> None:
            if self._write_queue.dropped_count == expected_dropped_count:
                async with self._database.transaction() as db:
                    for guild_id, cursor in cursors_by_guild.items():
                        await chains.advance_sync_cursors(db, guild_id, cursor, excluded_chain_ids)

        self._write_queue.enqueue_write(write_cursors)
