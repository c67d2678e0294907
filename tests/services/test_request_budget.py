"""RequestBudget, on an event loop whose clock advances only when every task is waiting."""

import asyncio
import selectors
import time
from unittest import mock

import pytest

from bot.services.history.budget import RATE_LIMITS, Priority, RequestBudget


class VirtualTimeSelector(selectors.SelectSelector):
    now = 0.0

    def select(self, timeout):
        assert timeout is not None, "Every task is blocked, and no timer is set"
        self.now += timeout
        return []


def run_with_virtual_time(coroutine):
    selector = VirtualTimeSelector()
    with mock.patch("time.monotonic", side_effect=lambda: selector.now):
        return asyncio.run(coroutine, loop_factory=lambda: asyncio.SelectorEventLoop(selector))


async def send_request(budget, priority, latency=0):
    """Return the time at which the request was admitted."""
    async with budget.acquire_slot(priority):
        admitted_at = time.monotonic()
        await asyncio.sleep(latency)
    return admitted_at


async def send_requests(budget, priorities, latency=0):
    return await asyncio.gather(*(send_request(budget, each, latency) for each in priorities))


@pytest.mark.parametrize("priority", Priority)
def test_each_priority_is_limited_to_its_rate(priority):
    limit = RATE_LIMITS[priority]
    times = run_with_virtual_time(send_requests(RequestBudget(), [priority] * 3 * limit))
    assert times == [0] * limit + [1] * limit + [2] * limit


def test_request_counts_until_a_second_after_its_response():
    times = run_with_virtual_time(send_requests(RequestBudget(), [Priority.AUDIT] * 6, latency=2))
    assert times[-1] == 3


def test_background_requests_leave_capacity_and_wait_for_interactive_ones():
    priorities = [Priority.AUDIT] * 10 + [Priority.CATCH_UP] * 35 + [Priority.INTERACTIVE] * 60
    times = run_with_virtual_time(send_requests(RequestBudget(), priorities))
    assert times[45:] == [0] * 20 + [1] * 40
    assert times[10:45] == [0] * 15 + [2] * 20
    assert times[:10] == [0] * 5 + [3] * 5


@pytest.mark.parametrize("shard_fraction", [1 / 2, 1 / 3, 1 / 16])
def test_processes_divide_the_rate(shard_fraction):
    budget = RequestBudget(shard_fraction)
    times = run_with_virtual_time(send_requests(budget, [Priority.AUDIT] * 100))
    assert 2.5 <= times.index(times[-1]) / times[-1] / shard_fraction <= 5.001


def test_pause_delays_every_priority():
    async def send_during_pause():
        budget = RequestBudget()
        budget.pause_requests(3600)
        return await send_requests(budget, Priority)

    assert run_with_virtual_time(send_during_pause()) == [3600] * 3


def test_cancelled_waiter_uses_no_capacity():
    async def cancel_waiters():
        budget = RequestBudget()
        tasks = [asyncio.create_task(send_request(budget, Priority.AUDIT)) for _ in range(15)]
        await asyncio.sleep(0.5)
        for task in tasks[5:10]:
            task.cancel()
        return await asyncio.gather(*tasks[10:])

    assert run_with_virtual_time(cancel_waiters()) == [1] * 5
