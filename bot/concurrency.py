"""A set of background tasks, a per-guild concurrency limiter and time slices for threads."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from threading import Condition
from typing import Any
from weakref import WeakValueDictionary

_SLICE_SECONDS = 0.004
# A thread that is blocked, or that reaches no checkpoint, loses its turn after this long.
_TURN_TIMEOUT_SECONDS = 0.02


class TaskSet:
    """Holds strong references to running tasks, which the event loop alone does not.

    `on_error` is called with the exception of each task that fails. Omit it if the tasks are
    awaited elsewhere.
    """

    def __init__(self, on_error: Callable[[BaseException], object] | None = None) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()
        self._on_error = on_error

    def start_task[T](self, coroutine: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(self._handle_task_done)
        return task

    async def wait_for_tasks(self) -> None:
        """Wait until the running tasks finish, without raising their exceptions."""
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def cancel_tasks(self) -> None:
        """Cancel the running tasks and wait until they finish."""
        for task in self._tasks:
            task.cancel()
        await self.wait_for_tasks()

    def _handle_task_done(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        # Retrieve the exception even without a handler, so that asyncio does not log it.
        if not task.cancelled() and (error := task.exception()) and self._on_error:
            self._on_error(error)


class GuildLimiter:
    """Limits concurrent operations to `total_limit`, admitted in FIFO order.

    A guild has at most `guild_limit` operations running or in the shared queue, so that a busy
    guild cannot starve the others.
    """

    def __init__(self, *, total_limit: int, guild_limit: int) -> None:
        self._shared_semaphore = asyncio.Semaphore(total_limit)
        self._guild_limit = guild_limit
        self._guild_semaphores: WeakValueDictionary[int, asyncio.Semaphore] = WeakValueDictionary()

    @asynccontextmanager
    async def acquire_slot(self, guild_id: int) -> AsyncIterator[None]:
        guild_semaphore = self._guild_semaphores.setdefault(
            guild_id, asyncio.Semaphore(self._guild_limit)
        )
        async with guild_semaphore, self._shared_semaphore:
            yield


class TimeSlicer:
    """Runs CPU-bound threads round-robin. It guarantees no mutual exclusion.

    The GIL alone is unfair. NumPy releases it in most calls, and each time the caller then waits a
    whole switch interval for a thread that runs pure Python.
    """

    def __init__(self) -> None:
        self._queue: deque[object] = deque()  # The first job has the turn.
        self._condition = Condition()

    @contextmanager
    def run_job(self) -> Iterator[Callable[[], None]]:
        """Wait for a turn. Yield a checkpoint function, which the job should call frequently."""
        job = object()
        slice_end = self._wait_for_turn(job)

        def yield_if_due() -> None:
            nonlocal slice_end
            if time.monotonic() > slice_end:
                slice_end = self._wait_for_turn(job)

        try:
            yield yield_if_due
        finally:
            self._dequeue_job(job)

    def _wait_for_turn(self, job: object) -> float:
        """Move `job` to the back of the queue, and wait. Return the end time of its next slice."""
        with self._condition:
            self._dequeue_job(job)
            self._queue.append(job)
            while (current := self._queue[0]) is not job:
                if not self._condition.wait(_TURN_TIMEOUT_SECONDS):
                    self._dequeue_job(current)
                if job not in self._queue:  # It timed out before this thread was scheduled.
                    break
        return time.monotonic() + _SLICE_SECONDS

    def _dequeue_job(self, job: object) -> None:
        with self._condition, suppress(ValueError):
            self._queue.remove(job)
            self._condition.notify_all()
