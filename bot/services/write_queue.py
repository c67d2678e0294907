"""A FIFO queue of database writes that retries while the database is locked or the disk is full."""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable, Sized
from contextlib import suppress
from typing import Any, NamedTuple

from bot.errors import StorageError

log = logging.getLogger(__name__)

type Write = Callable[[], Awaitable[object]]

RETRY_DELAY_SECONDS = 2.0
_MAX_PENDING_ITEMS = 200_000
_MAX_BATCH_SIZE = 500
_DEFAULT_TIMEOUT_SECONDS = 1.0
_CLOSE_TIMEOUT_SECONDS = 5.0


class _QueueEntry(NamedTuple):
    write: Write
    items: Sized = (None,)  # Its length counts towards _MAX_PENDING_ITEMS.


class WriteQueue:
    """Runs writes in order. A write that raises StorageError is retried and blocks later ones."""

    def __init__(self) -> None:
        self._entries: deque[_QueueEntry] = deque()
        self._pending_item_count = 0
        # The batches that can still accept items, keyed by their `write_batch` function.
        self._open_batches: dict[object, list[Any]] = {}
        self._writer_task: asyncio.Task[None] | None = None
        self._is_recovering = False  # True from a StorageError until the queue is empty.
        self._is_blocked = False  # True from a StorageError until a write completes.
        self._flush_barriers: set[asyncio.Future[None]] = set()
        self._completed_count = 0
        self.dropped_count = 0
        """The number of discarded writes. After it increases, history must be read again."""

    @property
    def is_idle(self) -> bool:
        return not self._entries

    def enqueue_write(self, write: Write) -> None:
        """Enqueue `write` even if the queue is full. Deletions must use this method."""
        self._open_batches.clear()  # A later item must not join a batch that precedes `write`.
        self._append_entry(_QueueEntry(write))

    def try_enqueue_write[T](
        self,
        write_batch: Callable[[list[T]], Awaitable[object]],
        item: T,
        *,
        mergeable: bool = True,
    ) -> None:
        """Enqueue `write_batch([item])`, or increment `dropped_count` if the queue is full.

        If `mergeable`, pending items with the same `write_batch` are passed to it in one call, so
        that a backlog needs few transactions.
        """
        if self._pending_item_count >= _MAX_PENDING_ITEMS:
            self.dropped_count += 1
            return
        if not mergeable:
            self.enqueue_write(lambda: write_batch([item]))
            return
        open_batch = self._open_batches.get(write_batch)
        if open_batch and len(open_batch) < _MAX_BATCH_SIZE:
            open_batch.append(item)
            self._pending_item_count += 1
            return
        batch = self._open_batches[write_batch] = [item]

        async def write() -> None:
            if self._open_batches.get(write_batch) is batch:
                del self._open_batches[write_batch]
            await write_batch(batch)

        self._append_entry(_QueueEntry(write, batch))

    async def execute_write(self, write: Write) -> None:
        """Enqueue `write` and wait for it, raising any exception other than StorageError.

        There is no timeout. If the caller is cancelled, `write` stays in the queue.
        """
        completed = asyncio.Event()
        errors: list[Exception] = []

        async def attempt_write() -> None:
            try:
                await write()
            except StorageError:
                raise
            except Exception as error:
                errors.append(error)
            completed.set()

        self.enqueue_write(attempt_write)
        await completed.wait()
        if errors:
            raise errors[0]

    async def wait_for_writes(
        self,
        timeout: float | None = _DEFAULT_TIMEOUT_SECONDS,
    ) -> None:
        """Wait for the writes enqueued so far.

        Returns early if the queue is blocked by a StorageError, or if no write completes for
        `timeout` seconds. With `timeout=None`, it never returns early.
        """
        if self.is_idle or (self._is_blocked and timeout is not None):
            return
        barrier = self._enqueue_barrier()
        previous_count = None
        while not barrier.done() and self._completed_count != previous_count:
            previous_count = self._completed_count
            await asyncio.wait([barrier], timeout=timeout)

    async def flush_writes_or_raise(self) -> None:
        """Wait for the writes enqueued so far. Raises StorageError if an attempt at one fails."""
        if self.is_idle:
            return
        barrier = self._enqueue_barrier()
        self._flush_barriers.add(barrier)
        barrier.add_done_callback(self._flush_barriers.discard)
        await barrier

    async def close(self) -> None:
        if self._is_blocked:  # The error may have cleared since the last attempt.
            with suppress(StorageError, TimeoutError):
                await asyncio.wait_for(self.flush_writes_or_raise(), _CLOSE_TIMEOUT_SECONDS)
        await self.wait_for_writes(_CLOSE_TIMEOUT_SECONDS)
        if self._pending_item_count:
            log.warning(
                "%d writes were not made. /train reads them again.", self._pending_item_count
            )
        if self._writer_task:
            self._writer_task.cancel()
            await asyncio.gather(self._writer_task, return_exceptions=True)

    def _enqueue_barrier(self) -> asyncio.Future[None]:
        """Return a future that resolves when the writes enqueued so far have completed."""
        barrier = asyncio.get_running_loop().create_future()

        async def resolve_barrier() -> None:
            if not barrier.done():
                barrier.set_result(None)

        self._append_entry(_QueueEntry(resolve_barrier, ()))
        return barrier

    def _append_entry(self, entry: _QueueEntry) -> None:
        self._entries.append(entry)
        self._pending_item_count += len(entry.items)
        if self._writer_task is None or self._writer_task.done():
            self._writer_task = asyncio.create_task(self._process_entries())

    async def _process_entries(self) -> None:
        while self._entries:
            try:
                await self._entries[0].write()
            except StorageError as error:
                if not self._is_recovering:
                    log.error("%s Learning will catch up afterwards.", error)
                self._is_recovering = self._is_blocked = True
                for barrier in self._flush_barriers:
                    if not barrier.done():
                        barrier.set_exception(error)
                await asyncio.sleep(RETRY_DELAY_SECONDS)
                continue
            except Exception:
                log.exception("A write failed")
                self.dropped_count += 1
            self._pending_item_count -= len(self._entries.popleft().items)
            self._completed_count += 1
            self._is_blocked = False
        if self._is_recovering:
            log.info("The database can be written again, and learning has caught up.")
        self._is_recovering = False
