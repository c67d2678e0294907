"""The request rate that all history reads of one process share."""

import asyncio
import time
from collections import Counter, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from enum import IntEnum

WINDOW_SECONDS = 1.0


class Priority(IntEnum):
    """A waiting request is admitted before every request with a higher value."""

    INTERACTIVE = 0  # /train, and the lookups for live events.
    CATCH_UP = 1
    AUDIT = 2


# Requests a second for each priority together with all lower ones. Discord allows a bot 50, and
# the remainder is left for replies and other requests that do not read history.
RATE_LIMITS = {Priority.INTERACTIVE: 40, Priority.CATCH_UP: 20, Priority.AUDIT: 5}


class RequestBudget:
    """Admits requests by priority, and in FIFO order within a priority.

    A request counts against the limits from its admission until one second after its response, so
    they hold at Discord whatever the latency.
    """

    def __init__(self, shard_fraction: float = 1.0) -> None:
        """`shard_fraction` scales the limits, because Discord's limit spans all processes."""
        # If the smallest limit is under one request a second, the window grows to hold one.
        scale = max(shard_fraction, 1 / min(RATE_LIMITS.values()))
        self._limits = {priority: int(limit * scale) for priority, limit in RATE_LIMITS.items()}
        self._window_seconds = WINDOW_SECONDS * scale / shard_fraction
        self._waiters = {priority: deque[asyncio.Future[None]]() for priority in Priority}
        self._used_counts = Counter[Priority]()
        self._expirations: deque[tuple[float, Priority]] = deque()  # Of finished requests.
        self._paused_until = 0.0
        self._timer: asyncio.TimerHandle | None = None

    @asynccontextmanager
    async def acquire_slot(self, priority: Priority) -> AsyncIterator[None]:
        waiter = asyncio.get_running_loop().create_future()
        self._waiters[priority].append(waiter)
        try:
            self._admit_waiters()
            await waiter
            yield
        finally:
            if not waiter.cancelled():
                self._expirations.append((time.monotonic() + self._window_seconds, priority))
            self._admit_waiters()

    def pause_requests(self, seconds: float) -> None:
        """Admit no request of any priority for `seconds`."""
        self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    def _admit_waiters(self) -> None:
        """Admit as many waiters as the limits allow, and set a timer if any remain."""
        now = time.monotonic()
        while self._expirations and self._expirations[0][0] <= now:
            self._used_counts[self._expirations.popleft()[1]] -= 1
        is_paused = now < self._paused_until
        for priority, waiters in self._waiters.items():
            while waiters:
                if not waiters[0].cancelled():
                    if is_paused or not self._has_capacity(priority):
                        break
                    self._used_counts[priority] += 1
                    waiters[0].set_result(None)
                waiters.popleft()
        if self._timer:
            self._timer.cancel()
        if any(self._waiters.values()) and (is_paused or self._expirations):
            wake_time = self._paused_until if is_paused else self._expirations[0][0]
            self._timer = asyncio.get_running_loop().call_later(
                wake_time - now, self._admit_waiters
            )

    def _has_capacity(self, priority: Priority) -> bool:
        return all(
            sum(count for other, count in self._used_counts.items() if other >= level) < limit
            for level, limit in self._limits.items()
            if level <= priority
        )
