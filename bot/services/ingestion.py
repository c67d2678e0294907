"""Stores new, edited and deleted Discord messages, from gateway events or from history."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from bot.markov.corpus import MessageChange
from bot.models import ChannelRef, Message, WriteResult
from bot.services.corpus_cache import CorpusCache
from bot.services.deletion import DeletionService
from bot.services.guild_lifecycle import GuildLifecycleService
from bot.services.storage_quota import StorageQuota
from bot.services.write_queue import WriteQueue
from bot.storage import chains, messages
from bot.storage.database import Database
from bot.text.cleaning import clean_message
from bot.text.gifs import is_gif, parse_gif_link

# Cleaning this many messages on the event loop is faster than passing them to a thread.
_MAX_INLINE_CLEANING_COUNT = 10


class _MessageEvent(NamedTuple):
    ref: ChannelRef
    raw_message: Message
    on_conflict: Callable[[], object] | None


class MessageIngestor:
    """Cleans raw messages, writes them to the database and passes them to the corpus cache.

    A raw message has its uncleaned text, or empty text if it must not be learned.
    """

    def __init__(
        self,
        database: Database,
        corpus_cache: CorpusCache,
        write_queue: WriteQueue,
        deletion: DeletionService,
        guild_lifecycle: GuildLifecycleService,
        quota: StorageQuota,
    ) -> None:
        self._database = database
        self._corpus_cache = corpus_cache
        self._write_queue = write_queue
        self._deletion = deletion
        self._guild_lifecycle = guild_lifecycle
        self.quota = quota

    async def store_messages(
        self, ref: ChannelRef, raw_messages: Sequence[Message], *, force: bool = False
    ) -> WriteResult:
        """Store `raw_messages` now. With `force`, overwrite regardless of edit timestamps."""
        results = await self._clean_and_store({ref: raw_messages}, force=force)
        self._repeat_thread_deletion(ref)
        return results[ref]

    def enqueue_message(
        self,
        ref: ChannelRef,
        raw_message: Message,
        on_conflict: Callable[[], object] | None = None,
        *,
        is_update: bool = False,
    ) -> None:
        """Enqueue a new message, or an update to one if `is_update`.

        `on_conflict` is called if `raw_message` conflicts with the stored version. Events can be
        reordered and edit timestamps can decrease, so only Discord knows the current version.
        """
        # Updates are not merged: their filter must see every earlier event in the database.
        self._write_queue.try_enqueue_write(
            self._write_updates if is_update else self._write_events,
            _MessageEvent(ref, raw_message, on_conflict),
            mergeable=not is_update,
        )
        self._repeat_thread_deletion(ref)

    def enqueue_deletion(
        self, channel_id: int, message_ids: Sequence[int], chain_id: int | None = None
    ) -> None:
        """Exclude `message_ids` from generation now, and enqueue their deletion.

        `channel_id` is a channel or thread. `chain_id` is its chain, if the caller knows it.
        """
        self._corpus_cache.exclude_messages(chain_id or channel_id, message_ids)

        async def write() -> None:
            db = self._database.reader
            stored_chain_id = await chains.find_chain_id(db, chain_id or channel_id)
            if stored_chain_id is not None:
                await self._deletion.delete_messages(stored_chain_id, message_ids)
            self._corpus_cache.clear_message_exclusions(message_ids)

        self._write_queue.enqueue_write(write)

    async def filter_updates(
        self, ref: ChannelRef, raw_messages: Sequence[Message], *, include_new: bool
    ) -> list[Message]:
        """Return the `raw_messages` that are already stored or were edited since learning began.

        With `include_new`, also return those sent since then. Discord reports pins and link embeds
        as updates too, and those must not add an old message that /train did not read.
        """
        db = self._database.reader
        learning_since = (await chains.get_state(db, ref.chain_id)).learning_since or 0
        old_ids = {
            message.id
            for message in raw_messages
            if max(message.edited_at, message.id if include_new else 0) < learning_since
        }
        stored_ids = await messages.find_stored_ids(db, ref.chain_id, old_ids) if old_ids else set()
        rejected_ids = old_ids - stored_ids
        return [message for message in raw_messages if message.id not in rejected_ids]

    def _repeat_thread_deletion(self, ref: ChannelRef) -> None:
        """Delete `ref`'s thread again if it was deleted while its messages were in flight."""
        if ref.thread_id is not None and self._guild_lifecycle.is_channel_deleted(ref.thread_id):
            self._guild_lifecycle.enqueue_channel_deletion(ref.thread_id)

    async def _write_updates(self, events: list[_MessageEvent]) -> None:
        for event in events:
            if await self.filter_updates(event.ref, [event.raw_message], include_new=False):
                await self._write_events([event])

    async def _write_events(self, events: list[_MessageEvent]) -> None:
        # Filter on the read connection, so that channels with learning off cause no transaction.
        enabled_chains = await chains.get_enabled_chains(
            self._database.reader, (event.ref.chain_id for event in events)
        )
        messages_by_ref = defaultdict(list)
        for ref, raw_message, _ in events:
            if ref.chain_id in enabled_chains:
                messages_by_ref[ref].append(raw_message)
        if not messages_by_ref:
            return
        results = await self._clean_and_store(messages_by_ref)
        for ref, raw_message, on_conflict in events:
            if on_conflict and ref in results and raw_message.id in results[ref].conflicting_ids:
                on_conflict()

    async def _clean_and_store(
        self, messages_by_ref: Mapping[ChannelRef, Sequence[Message]], *, force: bool = False
    ) -> dict[ChannelRef, WriteResult]:
        gif_refs = {
            ref
            for ref, batch in messages_by_ref.items()
            if any(parse_gif_link(message.text) for message in batch)
            and (await chains.get_state(self._database.reader, ref.chain_id)).gifs_enabled
        }

        def clean_text(ref: ChannelRef, raw_text: str) -> str:
            return (ref in gif_refs and parse_gif_link(raw_text)) or clean_message(raw_text)

        def clean_messages() -> dict[ChannelRef, list[Message]]:
            return {
                ref: [message._replace(text=clean_text(ref, message.text)) for message in batch]
                for ref, batch in messages_by_ref.items()
            }

        needs_thread = sum(map(len, messages_by_ref.values())) > _MAX_INLINE_CLEANING_COUNT
        cleaned = await asyncio.to_thread(clean_messages) if needs_thread else clean_messages()
        async with self._database.transaction() as db:
            full_ids = await self.quota.find_full_guilds(db, {ref.guild_id for ref in cleaned})
            results, edits = await db.run_queries(
                messages.upsert_messages, cleaned, force=force, full_guild_ids=full_ids
            )
            await self._deletion.record_edits(db, edits)
        for ref, result in results.items():
            changes = [
                MessageChange(message_id, "" if is_gif(text) else text, author_id)
                for message_id, author_id, text, *_ in result.changed
            ]
            self._corpus_cache.enqueue_changes(ref.chain_id, changes)
        return results
