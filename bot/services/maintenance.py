"""Periodic tasks: caches, interrupted erasures and imports, retention and reclamation."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable

from bot import snowflakes
from bot.services.corpus_cache import CorpusCache
from bot.services.deletion import DeletionService
from bot.storage import chains, disk_reserve, reclamation, response_sources
from bot.storage.database import Database

SOURCE_RETENTION_DAYS = 90

_EXPIRY_INTERVAL = snowflakes.DAY // 24
_SEGMENT_SCAN_INTERVAL_SECONDS = 3600
# Reclamation runs for at most this long in each call, and sleeps after each of its transactions.
_RECLAMATION_SECONDS = 45.0
_RECLAMATION_SLEEP_SECONDS = 0.02


class MaintenanceService:
    def __init__(
        self, database: Database, corpus_cache: CorpusCache, deletion: DeletionService
    ) -> None:
        self._database = database
        self._corpus_cache = corpus_cache
        self._deletion = deletion
        self._next_expiry_timestamp = 0
        self._reclamation: AsyncIterator[None] | None = None
        self._next_segment_scan_time = 0.0

    async def run_due_tasks(
        self, owns_guild: Callable[[int | None], bool] = lambda guild_id: True
    ) -> None:
        """Call about once a minute. `owns_guild` selects the guilds that this process handles."""
        self._corpus_cache.trim_to_budget()
        await self._deletion.replay_log()
        await asyncio.to_thread(disk_reserve.allocate_reserve, self._database.path)
        await self._deletion.discard_unfinished_imports()
        if snowflakes.from_current_time() >= self._next_expiry_timestamp:
            await self._delete_expired_data(owns_guild)
            self._next_expiry_timestamp = snowflakes.from_current_time() + _EXPIRY_INTERVAL
        await self._store_segments(owns_guild)
        await self._corpus_cache.refresh_models()
        await self._reclaim_space()
        # This also covers a process that was killed between an erasure and its checkpoint.
        await self._deletion.clear_erased_text()

    async def _reclaim_space(self) -> None:
        deadline = time.monotonic() + _RECLAMATION_SECONDS
        steps = self._reclamation or reclamation.reclaim_space(self._database)
        self._reclamation = None
        async for _ in steps:
            if time.monotonic() > deadline:
                self._reclamation = steps
                break
            await asyncio.sleep(_RECLAMATION_SLEEP_SECONDS)

    async def _store_segments(self, owns_guild: Callable[[int | None], bool]) -> None:
        await self._corpus_cache.store_changed_segments()
        # An upgrade, or an erasure by another process, also leaves messages without a segment.
        if time.monotonic() >= self._next_segment_scan_time:
            for state in await chains.list_chains(self._database.reader):
                if owns_guild(state.guild_id):
                    await self._corpus_cache.store_segments(state.id)
            self._next_segment_scan_time = time.monotonic() + _SEGMENT_SCAN_INTERVAL_SECONDS

    async def _delete_expired_data(self, owns_guild: Callable[[int | None], bool]) -> None:
        for state in await chains.list_chains(self._database.reader):
            if state.retention_days and owns_guild(state.guild_id):
                await self._deletion.delete_expired_messages(state.id)
        cutoff = snowflakes.from_current_time() - SOURCE_RETENTION_DAYS * snowflakes.DAY
        async with self._database.transaction() as db:
            await response_sources.delete_sources_before(db, cutoff)
