"""Every deletion of stored messages.

Each one is logged, deletes the rows, overwrites their text and updates the cached corpora. Then
the write-ahead log (WAL) is truncated, because it holds the previous contents of those pages.
"""

import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from itertools import batched

from bot import snowflakes
from bot.errors import StorageError
from bot.models import (
    ChannelRef,
    ChannelState,
    DeleteResult,
    ImportJob,
    LearningState,
    Message,
    MessageFilter,
)
from bot.services.corpus_cache import CorpusCache
from bot.services.write_queue import WriteQueue
from bot.storage import (
    chains,
    deletion,
    erasure_log,
    filters,
    guilds,
    imports,
    messages,
    wal,
)
from bot.storage.database import Connection, Database
from bot.storage.erasure import Eraser
from bot.storage.erasure_log import Erasure, ErasureKind
from bot.storage.phrase_search import PhraseSearch
lazy from bot.importers.records import list_name_hashes

log = logging.getLogger(__name__)

ALL_MESSAGES = MessageFilter()
UNCLEARED_TEXT_NOTICE = (
    "The erased text is out of use, but could not yet be cleared from the database's files."
    " The running bot tries again every minute."
)

_CHECKPOINT_TIMEOUT_SECONDS = 2.0
_MAX_IDS_PER_ERASURE = 1000


class DeletionService:
    """A deleting method that returns an int returns the number of messages deleted.

    `timestamp` is the time of the request as a snowflake. Pass the interaction id, so that it
    comes from the same clock as message ids. With `username`, an operation also applies to
    imported lines that have that author name and no author id.
    """

    def __init__(
        self, database: Database, corpus_cache: CorpusCache, write_queue: WriteQueue
    ) -> None:
        self._database = database
        self._corpus_cache = corpus_cache
        self._write_queue = write_queue
        log_path = erasure_log.get_log_path(database.path)
        self._eraser = Eraser(database, log_path, corpus_cache.apply_deletion)
        self._phrase_search = PhraseSearch(database.bulk_reader)
        self._is_clearing_enqueued = False
        self.has_uncleared_text = False
        """Whether the last attempt to clear erased text from the database's files failed."""

    def format_notice(self) -> str:
        """Return a sentence to append to the answer to an erasure, or "" if it was complete."""
        return f" {UNCLEARED_TEXT_NOTICE}" if self.has_uncleared_text else ""

    async def count_messages(
        self, chain_id: int, message_filter: MessageFilter = ALL_MESSAGES
    ) -> int:
        """A `message_filter` that has a phrase must have no other field."""
        if message_filter.phrase is None:
            db = self._database.bulk_reader
            return await deletion.count_messages(db, chain_id, message_filter)
        matches = await self._phrase_search.find_matches(chain_id, message_filter.phrase)
        return sum(match.is_usable for match in matches)

    async def opt_out(self, guild_id: int, author_id: int, username: str | None = None) -> int:
        """Delete the messages of `author_id` in `guild_id`, and reject their future messages."""
        return await self.forget_user_in_guild(guild_id, author_id, snowflakes.MAX_ID, username)

    async def opt_in(
        self, guild_id: int, author_id: int, timestamp: int, username: str | None = None
    ) -> bool:
        """Accept messages of `author_id` from `timestamp`. Returns False if not opted out."""
        await self._eraser.replay_log()
        if not await filters.is_opted_out(self._database.reader, guild_id, author_id):
            return False
        author_ids = _list_author_ids(author_id, username)
        await self._eraser.apply_erasure(
            Erasure(ErasureKind.OPT_IN, guild_id, author_ids=author_ids, timestamp=timestamp)
        )
        return True

    async def set_paused(self, ref: ChannelRef, is_paused: bool, timestamp: int) -> None:
        """Pause or resume learning through the log, so that a restore does not undo it."""
        kind = ErasureKind.PAUSE if is_paused else ErasureKind.RESUME
        await self._eraser.apply_erasure(
            Erasure(kind, ref.guild_id, ref.chain_id, timestamp=timestamp)
        )

    async def set_ignored(
        self, guild_id: int, author_id: int, is_ignored: bool, timestamp: int
    ) -> None:
        """Ignore or unignore `author_id` through the log, so that a restore does not undo it."""
        kind = ErasureKind.IGNORE if is_ignored else ErasureKind.UNIGNORE
        await self._eraser.apply_erasure(
            Erasure(kind, guild_id, None, [author_id], timestamp=timestamp)
        )

    async def forget_user(
        self, chain_id: int, author_id: int, timestamp: int, username: str | None = None
    ) -> int:
        guild_id = (await chains.get_state(self._database.reader, chain_id)).guild_id
        author_ids = _list_author_ids(author_id, username)
        return await self._apply_erasure(
            Erasure(ErasureKind.AUTHOR, guild_id, chain_id, author_ids, timestamp=timestamp)
        )

    async def forget_user_in_guild(
        self, guild_id: int, author_id: int, timestamp: int, username: str | None = None
    ) -> int:
        author_ids = _list_author_ids(author_id, username)
        return await self._apply_erasure(
            Erasure(ErasureKind.AUTHOR, guild_id, author_ids=author_ids, timestamp=timestamp)
        )

    async def forget_user_everywhere(self, author_id: int) -> int:
        next_millisecond = snowflakes.from_current_time() + snowflakes.MILLISECOND
        return await self._apply_erasure(
            Erasure(ErasureKind.AUTHOR, author_ids=[author_id], timestamp=next_millisecond)
        )

    async def forget_phrase(self, chain_id: int, phrase: str) -> int:
        # No filter would reject a queued message that contains the phrase, so store those first.
        await self._write_queue.flush_writes_or_raise()
        matches = await self._phrase_search.find_matches(chain_id, phrase)
        return await self._erase_and_clear(chain_id, [match.tombstone_id for match in matches])

    async def forget_messages(self, chain_id: int, message_ids: Sequence[int]) -> int:
        """Unlike `delete_messages`, return only when the text is cleared from the files."""
        return await self._erase_and_clear(chain_id, message_ids)

    async def apply_cutoffs(self, chain_id: int) -> int:
        """Delete the messages that an opt-out or an author's erasure covers but had missed."""
        db = self._database.bulk_reader
        guild_id = (await chains.get_state(db, chain_id)).guild_id
        cutoff_filter = MessageFilter(cutoff_guild_id=guild_id or 0)
        tombstone_ids = await deletion.find_tombstone_ids(db, chain_id, cutoff_filter)
        return await self._erase_and_clear(chain_id, tombstone_ids)

    async def forget_channel(self, chain_id: int) -> int:
        """Delete the messages of `chain_id` and disable learning until the next /train."""
        if await chains.find_chain_id(self._database.reader, chain_id) is None:
            return 0
        return await self._apply_erasure(Erasure(ErasureKind.RESET, channel_id=chain_id))

    async def forget_guild(self, guild_id: int, *, wait: bool = True) -> int:
        return await self._apply_erasure(Erasure(ErasureKind.GUILD, guild_id), wait=wait)

    async def delete_channel(self, channel_id: int, *, wait: bool = True) -> int:
        """Delete all data of the channel or thread `channel_id`, including its threads."""
        db, deleted_count = self._database.reader, 0
        # Log nothing about a channel that was never stored.
        if await chains.find_chain_id(db, channel_id) is not None or (
            await chains.list_channel_chains(db, channel_id)
        ):
            erasure = Erasure(ErasureKind.CHANNEL, channel_id=channel_id)
            deleted_count = await self._apply_erasure(erasure, wait=wait)
        self._corpus_cache.clear_thread_exclusion(channel_id)
        return deleted_count

    async def delete_messages(self, chain_id: int, message_ids: Sequence[int]) -> None:
        db = self._database.reader
        state = await chains.get_state(db, chain_id)
        if state.learning is LearningState.OFF:
            # No message can arrive later, so ids that are not stored need no tombstone.
            message_ids = list(await messages.find_stored_ids(db, chain_id, message_ids))
        if await self._erase_messages(state, message_ids):
            self._enqueue_clearing()

    async def delete_expired_messages(self, chain_id: int) -> int:
        """Delete the messages that are older than the channel's `retention_days`."""
        db = self._database.bulk_reader
        state = await chains.get_state(db, chain_id)
        if not state.retention_days:
            return 0
        expiry_filter = MessageFilter(before=filters.compute_expiry_cutoff(state))
        newest_timestamp = await deletion.get_newest_timestamp(db, chain_id, expiry_filter)
        if newest_timestamp is None:
            return 0
        # Expire only up to the newest deleted message, so that raising a mistyped retention_days
        # allows newer messages again.
        return await self._apply_erasure(
            Erasure(ErasureKind.EXPIRY, state.guild_id, chain_id, timestamp=newest_timestamp + 1)
        )

    async def record_edits(
        self, db: Connection, edits: Sequence[tuple[ChannelRef, Message]]
    ) -> None:
        """Log that `edits` replaced stored text in the open transaction of `db`."""
        erasures = [
            Erasure(ErasureKind.EDIT, None, ref.chain_id, (), [message.id], message.edited_at)
            for ref, message in edits
        ]
        if erasures:
            await self._eraser.record_erasures(db, erasures)
            self._enqueue_clearing()

    async def assign_guild(self, ref: ChannelRef, *, is_seen: bool) -> None:
        """Store `ref`. If its guild changes, apply that guild's opt-outs to its messages."""
        async with self._open_transaction() as (db, results):
            previous_guild_id = (await chains.get_state(db, ref.chain_id)).guild_id
            await chains.upsert_channel(db, ref, is_seen=is_seen)
            if is_seen and ref.guild_id is not None:
                await guilds.add_guild(db, ref.guild_id)
            if ref.guild_id not in (None, previous_guild_id):
                cutoff_filter = MessageFilter(cutoff_guild_id=ref.guild_id)
                result, _ = await deletion.delete_messages(
                    db, ref.chain_id, cutoff_filter, add_tombstones=True
                )
                results.append(result)

    async def discard_unfinished_imports(self, chain_id: int | None = None) -> None:
        """Discard the imports that have timed out, and any unfinished import into `chain_id`."""
        if not await imports.list_unfinished_imports(self._database.reader, chain_id):
            return
        async with self._open_transaction() as (db, results):
            for import_id, import_chain_id in await imports.list_unfinished_imports(db, chain_id):
                results.append(await _delete_import(db, import_chain_id, import_id))

    async def discard_import(self, job: ImportJob) -> None:
        """Delete the rows of `job`, which must have stopped writing, in short transactions."""
        chain_id = job.ref.chain_id
        import_filter = MessageFilter(import_id=job.id)
        ids = await deletion.find_message_ids(self._database.bulk_reader, chain_id, import_filter)
        for batch in batched(ids, _MAX_IDS_PER_ERASURE, strict=False):
            async with self._database.transaction() as db:
                batch_filter = MessageFilter(message_ids=batch, import_id=job.id)
                result, _ = await deletion.delete_messages(
                    db, chain_id, batch_filter, add_tombstones=False
                )
            self._corpus_cache.apply_deletion(result)
        async with self._open_transaction() as (db, results):
            results.append(await _delete_import(db, chain_id, job.id))
        await self.clear_erased_text()

    async def replay_log(self) -> None:
        """Apply the logged erasures that were interrupted, or that a restored backup predates."""
        with suppress(StorageError):  # A full disk must not prevent a start.
            await self._eraser.restore_missing_log()
        if entry_count := await self._eraser.replay_log():
            log.info("Applied %d entries of the erasure log.", entry_count)
            await self.clear_erased_text(_CHECKPOINT_TIMEOUT_SECONDS)

    async def clear_erased_text(self, timeout_seconds: float = 0) -> None:
        """Truncate the WAL and update `has_uncleared_text`. A failure is logged, not raised."""
        try:
            if not await wal.truncate_wal(self._database, timeout_seconds):
                raise StorageError("Another program is reading the database.")
        except StorageError as error:
            if timeout_seconds:
                log.warning("%s Erased text stays in its files until the bot can clear it.", error)
            self.has_uncleared_text = True
        else:
            self.has_uncleared_text = False

    async def _apply_erasure(self, erasure: Erasure, *, wait: bool = True) -> int:
        """Apply `erasure`. With `wait`, return only when its text is cleared from the files."""
        deleted_count = await self._eraser.apply_erasure(erasure)
        if wait:
            await self.clear_erased_text(_CHECKPOINT_TIMEOUT_SECONDS)
        else:
            self._enqueue_clearing()
        return deleted_count

    async def _erase_and_clear(self, chain_id: int, tombstone_ids: Sequence[int]) -> int:
        state = await chains.get_state(self._database.reader, chain_id)
        deleted_count = await self._erase_messages(state, tombstone_ids)
        if tombstone_ids:
            await self.clear_erased_text(_CHECKPOINT_TIMEOUT_SECONDS)
        return deleted_count

    async def _erase_messages(self, chain: ChannelState, tombstone_ids: Sequence[int]) -> int:
        deleted_count = 0
        for batch in batched(tombstone_ids, _MAX_IDS_PER_ERASURE, strict=False):
            erasure = Erasure(ErasureKind.MESSAGES, chain.guild_id, chain.id, message_ids=batch)
            deleted_count += await self._eraser.apply_erasure(erasure)
        return deleted_count

    def _enqueue_clearing(self) -> None:
        """Truncate the WAL after the queued writes, so that consecutive deletions share that."""

        async def write() -> None:
            self._is_clearing_enqueued = False
            await self.clear_erased_text()

        if not self._is_clearing_enqueued:
            self._is_clearing_enqueued = True
            self._write_queue.enqueue_write(write)

    @asynccontextmanager
    async def _open_transaction(self) -> AsyncIterator[tuple[Connection, list[DeleteResult]]]:
        """Yield a transaction and a list for its results, for deletions that need no log entry.

        After a restore, the state that caused such a deletion causes it again.
        """
        results: list[DeleteResult] = []
        async with self._database.transaction() as db:
            yield db, results
        for result in results:
            self._corpus_cache.apply_deletion(result)
        if any(result.message_ids for result in results):
            await self.clear_erased_text(_CHECKPOINT_TIMEOUT_SECONDS)


def _list_author_ids(author_id: int, username: str | None) -> list[int]:
    """Return `author_id`, and the hash that an import stores for the name `username`."""
    return [author_id, *(list_name_hashes(username) if username else ())]


async def _delete_import(db: Connection, chain_id: int, import_id: int) -> DeleteResult:
    import_filter = MessageFilter(import_id=import_id)
    result, _ = await deletion.delete_messages(db, chain_id, import_filter, add_tombstones=False)
    await imports.delete_import(db, import_id)
    if not await imports.is_chain_in_use(db, chain_id):
        await deletion.delete_chain(db, chain_id)
    return result
