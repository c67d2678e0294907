import asyncio
import threading

import pytest

from bot.markov.budget import run_checkpoint
from bot.services.worker_pool import JobKind, WorkerPool


@pytest.fixture
async def pool():
    pool = WorkerPool()
    yield pool
    await pool.close()


def run_forever(started):
    started.set()
    while True:
        run_checkpoint()


@pytest.mark.parametrize("kind", JobKind)
async def test_endless_jobs_of_one_guild_block_no_other_guild_and_end_on_close(pool, kind):
    started = threading.Event()
    jobs = [
        asyncio.create_task(pool.run_job(kind, 1, lambda: run_forever(started))) for _ in range(30)
    ]
    await asyncio.to_thread(started.wait)
    assert await pool.run_job(kind, 2, lambda: "result") == "result"
    await pool.close()
    await asyncio.wait(jobs)
    assert all(job.cancelled() for job in jobs)


async def test_blocked_job_loses_its_turn(pool):
    resume = threading.Event()
    results = await asyncio.gather(
        pool.run_job(JobKind.QUERY, 1, lambda: resume.wait(10)),
        pool.run_job(JobKind.QUERY, 2, resume.set),
    )
    assert results == [True, None]
