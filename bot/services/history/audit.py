"""Compares all stored messages of a chain with its history ("audits" it) after a gap in events.

A catch-up reads only recent messages, and only where the gateway shows new ones. An audit finds the
rest: older edits and deletions, and messages in threads that were archived during the gap.
"""

import logging
from collections.abc import Awaitable, Callable
from functools import partial

from bot import snowflakes
from bot.concurrency import TaskSet
from bot.errors import PermissionDeniedError
from bot.services.history.batch import MessageBatch
from bot.services.history.conflicts import EditConflictResolver
from bot.services.history.reader import HistoryReader
from bot.services.history.source import HistorySource
from bot.services.history.store import CATCH_UP_OVERLAP, HistoryStore
from bot.services.write_queue import WriteQueue
from bot.storage import audits
from bot.storage.database import Connection, Database

log = logging.getLogger(__name__)


class HistoryAuditService:
    """Audits one chain at a time in each guild. `on_error` receives unexpected errors.

    Every write goes through the write queue, so a checkpoint follows the deletions that it covers.
    """

    def __init__(
        self,
        source: HistorySource,
        resolver: EditConflictResolver,
        store: HistoryStore,
        database: Database,
        write_queue: WriteQueue,
        on_error: Callable[[BaseException], None],
    ) -> None:
        self._source = source
        self._resolver = resolver
        self._store = store
        self._database = database
        self._write_queue = write_queue
        self._on_error = on_error
        self._tasks = TaskSet(on_error=on_error)
        self._running_guild_ids: set[int] = set()
        self._pending_guild_ids: set[int] = set()  # Their due chains must be listed again.

    def enqueue_request(self, guild_id: int, channel_id: int | None) -> None:
        """Record a gap in `channel_id`, or in every channel, before their cursors move past it."""

        async def write_request() -> None:
            if await self._store.get_enabled_chains(guild_id):
                async with self._database.transaction() as db:
                    await audits.request_audits(db, guild_id, channel_id)

        self._write_queue.enqueue_write(write_request)

    def start_due_audits(self, guild_id: int) -> None:
        """Resume the guild's unfinished audits, and start the requested ones that are due."""
        self._pending_guild_ids.add(guild_id)
        if guild_id not in self._running_guild_ids:
            self._running_guild_ids.add(guild_id)
            self._tasks.start_task(self._run_worker(guild_id))

    async def close(self) -> None:
        await self._tasks.cancel_tasks()

    async def _run_worker(self, guild_id: int) -> None:
        try:
            while guild_id in self._pending_guild_ids:
                self._pending_guild_ids.remove(guild_id)
                await self._write_queue.wait_for_writes(timeout=None)  # For `enqueue_request`.
                for chain_id in await audits.list_due_chain_ids(
                    self._database.reader, guild_id, snowflakes.from_current_time()
                ):
                    try:
                        await self._audit_chain(guild_id, chain_id)
                    except PermissionDeniedError as error:
                        log.info("Channel %d cannot be audited for now: %s", chain_id, error)
                    except Exception as error:
                        self._on_error(error)
        finally:
            self._running_guild_ids.remove(guild_id)

    async def _audit_chain(self, guild_id: int, chain_id: int) -> None:
        audit = await self._execute_write(
            partial(audits.start_audit, chain_id=chain_id, now=snowflakes.from_current_time())
        )
        if audit is None:
            return
        recent_id = audit.gap_start - CATCH_UP_OVERLAP
        oldest_id = min(recent_id, await audits.get_oldest_id(self._database.reader, chain_id))
        reader = HistoryReader(
            self._source,
            self._store,
            guild_id,
            chain_id,
            min_id=max(oldest_id, await self._store.get_backfill_min_id(chain_id)),
            before_id=audit.before_id,
            stored_only_before_id=recent_id,
        )
        while await self._store.is_chain_enabled(chain_id) and (
            entries := await reader.read_entries()
        ):
            batch = MessageBatch(entries, self._store.store_missed_messages)
            await self._write_queue.execute_write(batch.write_messages)
            await batch.resolve_conflicts(self._resolver)
            await self._execute_write(
                partial(audits.save_checkpoint, chain_id=chain_id, before_id=entries[-1].id)
            )
        await self._execute_write(partial(audits.finish_audit, chain_id=chain_id))

    async def _execute_write[T](self, write: Callable[[Connection], Awaitable[T]]) -> T:
        """Run `write` in a transaction, after the writes that are already queued."""
        results: list[T] = []

        async def run_transaction() -> None:
            async with self._database.transaction() as db:
                results.append(await write(db))

        await self._write_queue.execute_write(run_transaction)
        return results[-1]
