"""The job that /train runs over a channel's history.

Each batch of messages is followed by a checkpoint in the job's row: the oldest id read, and the
counts so far. The row is deleted when the job ends. A row that exists at startup is therefore an
interrupted job, which a new BackfillRunner resumes from the checkpoint.
"""

from collections.abc import Callable

from bot.models import BackfillJob, ChannelRef
from bot.services.channels import ChannelService
from bot.services.history.batch import MessageBatch
from bot.services.history.conflicts import EditConflictResolver
from bot.services.history.reader import HistoryReader
from bot.services.history.source import PAGE_SIZE, HistoryEntry, HistorySource
from bot.services.history.store import HistoryStore
from bot.services.ingestion import MessageIngestor
from bot.services.write_queue import WriteQueue
from bot.storage import backfill_jobs
from bot.storage.database import Database

DEFAULT_LIMIT = 5_000
MAX_LIMIT = 1_000_000


class BackfillService:
    """Stores the unfinished jobs, at most one for each chain."""

    def __init__(
        self, database: Database, write_queue: WriteQueue, channels: ChannelService
    ) -> None:
        self._database = database
        self._write_queue = write_queue
        self._channels = channels

    async def get_job(self, chain_id: int) -> BackfillJob | None:
        return await backfill_jobs.get_job(self._database.reader, chain_id)

    async def get_guild_jobs(self, guild_id: int) -> list[BackfillJob]:
        return await backfill_jobs.list_guild_jobs(self._database.reader, guild_id)

    async def start_job(self, ref: ChannelRef, job: BackfillJob) -> None:
        """Turn learning on in `ref`, and store `job`."""
        await self._channels.start_learning(ref, job.started_at)
        async with self._database.transaction() as db:
            await backfill_jobs.insert_job(db, job)

    async def is_active(self, job: BackfillJob) -> bool:
        """Whether `job` is still stored. Erasing its channel deletes it."""
        stored_job = await self.get_job(job.chain_id)
        return stored_job is not None and stored_job.started_at == job.started_at

    async def save_checkpoint(self, job: BackfillJob) -> None:
        async with self._database.transaction() as db:
            await backfill_jobs.save_checkpoint(db, job)

    def enqueue_job_deletion(self, job: BackfillJob) -> None:
        async def delete_job() -> None:
            async with self._database.transaction() as db:
                await backfill_jobs.delete_job(db, job)

        self._write_queue.enqueue_write(delete_job)


class BackfillRunner:
    """Runs one new or resumed job. The `job` attribute is its latest checkpoint."""

    def __init__(
        self,
        guild_id: int,
        job: BackfillJob,
        *,
        source: HistorySource,
        resolver: EditConflictResolver,
        store: HistoryStore,
        backfills: BackfillService,
        ingestor: MessageIngestor,
        write_queue: WriteQueue,
    ) -> None:
        self.job = job
        self.has_unread_history = False
        """Whether `read_history` stopped at the limit, with older messages remaining."""
        self._guild_id = guild_id
        self._source = source
        self._resolver = resolver
        self._store = store
        self._backfills = backfills
        self._ingestor = ingestor
        self._write_queue = write_queue

    async def is_active(self) -> bool:
        return await self._backfills.is_active(self.job)

    async def read_history(self, get_progress_message_id: Callable[[], int | None]) -> None:
        """Store messages until the job's limit, the end of the history, or the channel's erasure.

        Each checkpoint records `get_progress_message_id()`, so that a resumed job edits the same
        message. Raise PermissionDeniedError if the history cannot be read.
        """
        chain_id = self.job.chain_id
        reader = HistoryReader(
            self._source,
            self._store,
            self._guild_id,
            chain_id,
            min_id=await self._store.get_backfill_min_id(chain_id),
            before_id=self.job.before,
        )
        while await self.is_active():
            remaining_count = self.job.message_limit - self.job.counts.total
            if not remaining_count:
                self.has_unread_history = bool(await reader.read_entries(1))
                return
            entries = await reader.read_entries(min(remaining_count, PAGE_SIZE))
            if not entries:
                return
            await self._store_entries(entries, get_progress_message_id)

    async def finish_job(self) -> bool:
        """Delete the job, so that it is not resumed. Return whether it was still active."""
        was_active = await self.is_active()
        self._backfills.enqueue_job_deletion(self.job)
        await self._write_queue.wait_for_writes()
        return was_active

    async def _store_entries(
        self, entries: list[HistoryEntry], get_progress_message_id: Callable[[], int | None]
    ) -> None:
        # A message that is newer than the command may have arrived before learning was on. It is
        # stored too, but does not count towards the limit.
        command_id, store_messages = self.job.started_at, self._ingestor.store_messages
        newer = MessageBatch((entry for entry in entries if entry.id > command_id), store_messages)
        older = MessageBatch((entry for entry in entries if entry.id < command_id), store_messages)

        async def write_batches() -> None:
            if not await self.is_active():
                return
            await self._ingestor.quota.require_capacity(self._guild_id)
            await newer.write_messages()
            await older.write_messages()
            checkpoint = self.job._replace(
                progress_message_id=get_progress_message_id(),
                before=min(entries[-1].id, self.job.before),
                counts=self.job.counts + older.counts,
            )
            await self._backfills.save_checkpoint(checkpoint)
            self.job = checkpoint

        await self._write_queue.execute_write(write_batches)
        await newer.resolve_conflicts(self._resolver)
        await older.resolve_conflicts(self._resolver)
