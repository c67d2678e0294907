"""Atomic imports of message files, from the command line or uploaded with /train."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from bot.errors import BadInputError, PermissionDeniedError, StorageError
from bot.importers.input_file import MAX_UPLOAD_BYTES
from bot.importers.records import ParsedFile, to_messages
from bot.markov.budget import iter_with_checkpoints
from bot.models import ChannelRef, ImportJob, Message, MessageCounts, Origin
from bot.services.channels import ChannelService
from bot.services.corpus_cache import CorpusCache
from bot.services.deletion import DeletionService
from bot.services.storage_quota import StorageQuota, UsageCheck
from bot.services.worker_pool import JobKind, WorkerPool
from bot.storage import chains, imports, usage
from bot.storage.database import Connection, Database


def resolve_destination(
    parsed_file: ParsedFile, channel_id: int | None = None, guild_id: int | None = None
) -> ChannelRef:
    """Return the channel to import into, from the requested ids and the file's own metadata."""
    if channel_id is None or channel_id in (parsed_file.channel_id, parsed_file.parent_id):
        return _resolve_source_channel(parsed_file, channel_id, guild_id or parsed_file.guild_id)
    if parsed_file.is_private:
        raise _make_private_thread_error(parsed_file)
    return ChannelRef(guild_id, channel_id)


def _resolve_source_channel(
    parsed_file: ParsedFile, channel_id: int | None, guild_id: int | None
) -> ChannelRef:
    """Return the channel or thread that `parsed_file` was exported from."""
    if parsed_file.channel_id is None:
        raise BadInputError("The file does not name its channel. Give one with --channel.")
    if parsed_file.is_private:
        if channel_id not in (None, parsed_file.channel_id):
            raise _make_private_thread_error(parsed_file)
        return ChannelRef(guild_id, parsed_file.channel_id, parent_id=parsed_file.parent_id)
    if parsed_file.parent_id is not None:
        return ChannelRef(guild_id, parsed_file.parent_id, thread_id=parsed_file.channel_id)
    return ChannelRef(guild_id, parsed_file.channel_id)


def _make_private_thread_error(parsed_file: ParsedFile) -> BadInputError:
    return BadInputError(
        "The file is a private thread's export, which never joins another chain."
        f" Import it into that thread ({parsed_file.channel_id})."
    )


class FileImportService:
    def __init__(
        self,
        database: Database,
        deletion: DeletionService,
        corpus_cache: CorpusCache,
        pool: WorkerPool,
    ) -> None:
        self._pool = pool
        self._database = database
        self._corpus_cache = corpus_cache
        self._deletion = deletion

    async def import_file(
        self,
        parsed_file: ParsedFile,
        ref: ChannelRef,
        origin: Origin = Origin.FILE,
        on_progress: Callable[[MessageCounts], object] = lambda counts: None,
        before_commit: Callable[[Connection], Awaitable[None]] | None = None,
        check_usage: UsageCheck | None = None,
    ) -> MessageCounts:
        """Store the messages of `parsed_file` in `ref`. On failure or cancellation, none remain.

        `before_commit` runs in the transaction that makes the messages visible, and `check_usage`
        in that of each batch. Either can raise to abort the import.
        """
        stored_guild_id = (await chains.get_state(self._database.reader, ref.chain_id)).guild_id
        if None not in (stored_guild_id, ref.guild_id) and stored_guild_id != ref.guild_id:
            raise BadInputError(
                f"Channel {ref.chain_id} is stored under server {stored_guild_id},"
                f" not {ref.guild_id}. Check both ids."
            )
        # Allow one import per chain: a second could skip duplicates that the first then discards.
        await self._deletion.discard_unfinished_imports(ref.chain_id)
        await self._deletion.assign_guild(ref._replace(thread_id=None), is_seen=False)
        async with self._database.transaction() as db:
            job = await imports.begin_import(db, ref, origin)
        try:
            entries = to_messages(parsed_file.records)
            counts = await self._write_batches(job, entries, on_progress, check_usage)
            async with self._database.transaction() as db:
                await imports.commit_import(db, job)
                if before_commit:
                    await before_commit(db)
        except BaseException:
            # If this fails, the rows stay invisible until `discard_unfinished_imports` runs.
            with suppress(StorageError):
                await asyncio.shield(self._deletion.discard_import(job))
            raise
        # The file may have named the authors of stored rows, and they may have opted out.
        await self._deletion.apply_cutoffs(ref.chain_id)
        # The import has succeeded without them, and maintenance stores any that are missing.
        with suppress(StorageError):
            await self._corpus_cache.store_segments(ref.chain_id)
        return counts

    async def _write_batches(
        self,
        job: ImportJob,
        entries: Iterator[Message | None],
        on_progress: Callable[[MessageCounts], object],
        check_usage: UsageCheck | None,
    ) -> MessageCounts:
        """Write each batch of `entries` while a thread parses the next. None counts as skipped."""

        batch_size = (
            imports.UPLOAD_BATCH_SIZE if job.origin is Origin.UPLOAD else imports.BATCH_SIZE
        )

        def prefetch_batch() -> asyncio.Task[list[Message | None]]:
            batch = iter_with_checkpoints(islice(entries, batch_size))
            return asyncio.create_task(
                self._pool.run_job(JobKind.IMPORT, job.ref.guild_id, lambda: list(batch))
            )

        had_messages = await usage.get_row_count(self._database.reader, job.ref.chain_id) > 0
        counts, prefetch_task = MessageCounts(), prefetch_batch()
        try:
            while batch := await asyncio.shield(prefetch_task):
                prefetch_task = prefetch_batch()
                learnable = list(filter(None, batch))
                async with self._database.transaction() as db:
                    if had_messages:
                        await imports.update_author_names(db, job.ref.chain_id, learnable)
                    counts += await db.run_queries(
                        imports.insert_batch, job, learnable, counts.total
                    )
                    if check_usage:
                        await check_usage(db)
                counts += MessageCounts(skipped=len(batch) - len(learnable))
                on_progress(counts)
        finally:
            # The caller closes the file next, so the thread must have stopped reading it.
            await asyncio.gather(prefetch_task, return_exceptions=True)
        return counts


class UploadRequest(NamedTuple):
    ref: ChannelRef
    timestamp: int
    generation: int | None
    """The channel's generation when the command arrived. A pause or a deletion changes it."""
    size_bytes: int


class UploadService:
    """Imports a moderator's file and enables learning in the same transaction."""

    def __init__(
        self, channels: ChannelService, file_import: FileImportService, quota: StorageQuota
    ) -> None:
        self._quota = quota
        self._channels = channels
        self._file_import = file_import

    async def create_request(
        self, ref: ChannelRef, timestamp: int, size_bytes: int
    ) -> UploadRequest:
        """Validate `size_bytes` and register `ref`. Call this as soon as the command arrives.

        Pausing learning, or deleting the channel's or guild's data, invalidates the request.
        """
        if size_bytes > MAX_UPLOAD_BYTES:
            raise BadInputError(
                f"That file is larger than the limit of {MAX_UPLOAD_BYTES // 10**6} MB."
                " Split it, or ask whoever runs this bot to use mynah import."
            )
        await self._quota.require_capacity(ref.guild_id)
        state = await self._channels.register_channel(ref)
        return UploadRequest(ref, timestamp, state.generation, size_bytes)

    async def import_upload(
        self,
        request: UploadRequest,
        parsed_file: ParsedFile,
        thread_id: int | None,
        on_progress: Callable[[MessageCounts], object],
        on_commit: Callable[[], object],
    ) -> MessageCounts:
        """Import `parsed_file`. After `on_commit` is called, it can no longer be cancelled."""
        ref = request.ref._replace(thread_id=thread_id)

        async def start_learning(db: Connection) -> None:
            if (await chains.get_state(db, ref.chain_id)).generation != request.generation:
                raise PermissionDeniedError(
                    "Learning was paused, or this channel was erased, while I read the file."
                    " Run /train with it again if you still want it."
                )
            await chains.start_learning(db, ref.chain_id, request.timestamp)
            on_commit()

        check_usage = await self._quota.create_upload_check(ref, request.size_bytes)
        return await self._file_import.import_file(
            parsed_file, ref, Origin.UPLOAD, on_progress, start_learning, check_usage
        )
