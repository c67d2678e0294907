"""The threads that run CPU-bound work, shared fairly between guilds."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from enum import StrEnum

from bot.concurrency import GuildLimiter, TimeSlicer
from bot.markov.budget import set_checkpoint_hook


class JobKind(StrEnum):
    """Each kind has its own threads, so that queued loads delay no channel that is loaded."""

    QUERY = "query"
    LOAD = "load"
    MAINTENANCE = "maintenance"
    IMPORT = "import"


# The threads take turns, so more of them add no throughput. They let a short job overtake long
# ones, at the cost of memory.
_THREAD_COUNTS = {JobKind.QUERY: 8, JobKind.LOAD: 4, JobKind.MAINTENANCE: 2, JobKind.IMPORT: 2}


class WorkerPool:
    """A guild runs one job of each kind at a time, and running jobs get equal time slices."""

    def __init__(self) -> None:
        self._executors = {
            kind: ThreadPoolExecutor(count, kind) for kind, count in _THREAD_COUNTS.items()
        }
        self._limiters = {
            kind: GuildLimiter(total_limit=count, guild_limit=1)
            for kind, count in _THREAD_COUNTS.items()
        }
        self._time_slicer = TimeSlicer()
        self._is_closed = False

    async def run_job[T](self, kind: JobKind, guild_id: int | None, function: Callable[[], T]) -> T:
        """Call `function` in a thread. Chains that have no guild yet share one guild's limit."""
        async with self._limiters[kind].acquire_slot(guild_id or 0):
            self._raise_if_closed()
            return await asyncio.wrap_future(self._executors[kind].submit(self._run_job, function))

    async def close(self) -> None:
        """Cancel each job at its next checkpoint, and wait for the threads to end."""
        self._is_closed = True
        # A loading thread waits for queries, so the event loop must keep running.
        for executor in self._executors.values():
            await asyncio.to_thread(executor.shutdown)

    def _run_job[T](self, function: Callable[[], T]) -> T:
        with self._time_slicer.run_job() as yield_if_due:

            def handle_checkpoint() -> None:
                self._raise_if_closed()
                yield_if_due()

            with set_checkpoint_hook(handle_checkpoint):
                return function()

    def _raise_if_closed(self) -> None:
        if self._is_closed:
            raise asyncio.CancelledError
