"""The job that /train scope:server runs: one backfill for each of a list of channels.

It first announces and enables learning in every channel, and then reads their histories. A channel
that is being read has the same checkpoint as a single-channel job, with the server-wide job's
`started_at`. When the channel is finished, its outcome replaces that checkpoint.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable

from bot.concurrency import TaskSet
from bot.errors import PermissionDeniedError
from bot.models import (
    BackfillJob,
    BackfillStatus,
    ChannelRef,
    LearningState,
    ServerBackfillChannel,
    ServerBackfillJob,
)
from bot.services.channels import ChannelService
from bot.services.history.backfill import BackfillRunner, BackfillService
from bot.services.write_queue import WriteQueue
from bot.storage import server_backfill_jobs
from bot.storage.database import Connection, Database

type RunnerFactory = Callable[[int, BackfillJob], BackfillRunner]

_MAX_CONCURRENT_CHANNELS = 2

_PAUSED_ERROR = "Learning is paused there. `/settings learning` resumes it."
_BUSY_ERROR = "Another /train is running there."
_SUPERSEDED_ERROR = "Erased meanwhile, or taken over by another /train."


class ServerBackfillService:
    """Stores the unfinished server-wide jobs, at most one for each guild."""

    def __init__(
        self,
        database: Database,
        write_queue: WriteQueue,
        channels: ChannelService,
        backfills: BackfillService,
    ) -> None:
        self._database = database
        self._write_queue = write_queue
        self._channels = channels
        self._backfills = backfills

    async def get_job(self, guild_id: int) -> ServerBackfillJob | None:
        return await server_backfill_jobs.get_job(self._database.reader, guild_id)

    async def list_channels(self, guild_id: int, started_at: int) -> list[ServerBackfillChannel]:
        """Return a job's channels. Of a finished job, only those that reached the limit remain."""
        return await server_backfill_jobs.list_channels(self._database.reader, guild_id, started_at)

    async def find_conflict(self, chain_id: int) -> str | None:
        """Return why a server-wide job must skip `chain_id`, or None."""
        if (await self._channels.get_state(chain_id)).learning is LearningState.PAUSED:
            return _PAUSED_ERROR
        return _BUSY_ERROR if await self._backfills.get_job(chain_id) else None

    async def create_job(
        self, job: ServerBackfillJob, channels: Iterable[ServerBackfillChannel]
    ) -> None:
        async with self._database.transaction() as db:
            await server_backfill_jobs.insert_job(db, job, channels)

    async def start_channel(
        self,
        job: ServerBackfillJob,
        channel: ServerBackfillChannel,
        post_notice: Callable[[int], Awaitable[None]],
    ) -> BackfillJob:
        """Return the checkpoint of `channel`, first turning learning on if it has none.

        Where learning is off, `post_notice(chain_id)` must succeed before anything is stored.
        Raise PermissionDeniedError if the channel must be skipped.
        """
        chain_id = channel.chain_id
        checkpoint = await self._backfills.get_job(chain_id)
        if checkpoint and checkpoint.started_at == job.started_at:
            return checkpoint
        await self._require_startable(job, chain_id)
        if (await self._channels.get_state(chain_id)).learning is LearningState.OFF:
            await post_notice(chain_id)
            await self._require_startable(job, chain_id)  # It can change during the request.
        checkpoint = BackfillJob(
            chain_id, job.started_at, chain_id, job.message_limit, before=channel.before
        )
        await self._backfills.start_job(ChannelRef(job.guild_id, chain_id), checkpoint)
        return checkpoint

    async def finish_channel(self, job: ServerBackfillJob, channel: ServerBackfillChannel) -> None:
        await self._write_queue.execute_write(
            self._wrap_in_transaction(
                lambda db: server_backfill_jobs.finish_channel(db, job, channel)
            )
        )

    def enqueue_progress_message_update(self, job: ServerBackfillJob) -> None:
        self._write_queue.enqueue_write(
            self._wrap_in_transaction(
                lambda db: server_backfill_jobs.save_progress_message(db, job)
            )
        )

    async def delete_job(self, job: ServerBackfillJob) -> None:
        self._write_queue.enqueue_write(
            self._wrap_in_transaction(lambda db: server_backfill_jobs.delete_job(db, job))
        )
        await self._write_queue.wait_for_writes()

    async def _require_startable(self, job: ServerBackfillJob, chain_id: int) -> None:
        # Erasing a channel deletes its row.
        if not await server_backfill_jobs.has_channel(self._database.reader, job, chain_id):
            raise PermissionDeniedError(_SUPERSEDED_ERROR)
        if conflict := await self.find_conflict(chain_id):
            raise PermissionDeniedError(conflict)

    def _wrap_in_transaction(
        self, write: Callable[[Connection], Awaitable[None]]
    ) -> Callable[[], Awaitable[None]]:
        async def run_transaction() -> None:
            async with self._database.transaction() as db:
                await write(db)

        return run_transaction


class ServerBackfillRunner:
    """Runs one new or resumed server-wide job.

    `post_notice(chain_id)` announces learning, and raises PermissionDeniedError if it cannot.
    """

    def __init__(
        self,
        job: ServerBackfillJob,
        channels: Iterable[ServerBackfillChannel],
        *,
        service: ServerBackfillService,
        create_runner: RunnerFactory,
        post_notice: Callable[[int], Awaitable[None]],
    ) -> None:
        self.job = job
        self._channels = {channel.chain_id: channel for channel in channels}
        self._service = service
        self._create_runner = create_runner
        self._post_notice = post_notice
        self._runners: dict[int, BackfillRunner] = {}  # Of the started, unfinished channels.
        self._start_tasks = TaskSet()
        self._semaphore = asyncio.Semaphore(_MAX_CONCURRENT_CHANNELS)

    def list_channels(self) -> list[ServerBackfillChannel]:
        """Return the current status and counts of every channel."""
        return [self._get_channel(chain_id) for chain_id in self._channels]

    def set_progress_message(self, message_id: int | None) -> None:
        """Record the message that the job edits if it is resumed."""
        if message_id != self.job.progress_message_id:
            self.job = self.job._replace(progress_message_id=message_id)
            self._service.enqueue_progress_message_update(self.job)

    async def read_histories(self) -> None:
        """Start and read every pending channel. An inaccessible one does not stop the others."""
        for channel in self.list_channels():
            if channel.status is BackfillStatus.PENDING:
                # Shielded, so that a channel whose notice has been posted is also turned on.
                await asyncio.shield(self._start_tasks.start_task(self._start_channel(channel)))
        try:
            async with asyncio.TaskGroup() as group:
                for runner in self._runners.values():
                    group.create_task(self._read_channel(runner))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def finish_job(self) -> None:
        """Delete the job, so that it is not resumed."""
        await self._start_tasks.wait_for_tasks()
        await self._service.delete_job(self.job)

    def _get_channel(self, chain_id: int) -> ServerBackfillChannel:
        channel = self._channels[chain_id]
        if runner := self._runners.get(chain_id):
            return channel._replace(
                status=BackfillStatus.READING, before=runner.job.before, counts=runner.job.counts
            )
        return channel

    async def _start_channel(self, channel: ServerBackfillChannel) -> None:
        try:
            checkpoint = await self._service.start_channel(self.job, channel, self._post_notice)
        except PermissionDeniedError as error:
            await self._finish_channel(channel.chain_id, BackfillStatus.SKIPPED, str(error))
        else:
            self._runners[channel.chain_id] = self._create_runner(self.job.guild_id, checkpoint)

    async def _read_channel(self, runner: BackfillRunner) -> None:
        chain_id = runner.job.chain_id
        async with self._semaphore:
            try:
                await runner.read_history(lambda: None)
            except PermissionDeniedError as error:
                await self._finish_channel(chain_id, BackfillStatus.FAILED, str(error))
                return
            if not await runner.is_active():
                await self._finish_channel(chain_id, BackfillStatus.SKIPPED, _SUPERSEDED_ERROR)
            elif runner.has_unread_history:
                await self._finish_channel(chain_id, BackfillStatus.LIMIT_REACHED)
            else:
                await self._finish_channel(chain_id, BackfillStatus.COMPLETE)

    async def _finish_channel(
        self, chain_id: int, status: BackfillStatus, error: str | None = None
    ) -> None:
        channel = self._get_channel(chain_id)._replace(status=status, error=error)
        self._channels[chain_id] = channel
        self._runners.pop(chain_id, None)
        await self._service.finish_channel(self.job, channel)
