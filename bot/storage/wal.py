"""Truncates the write-ahead log (WAL), which keeps the previous versions of changed pages."""

import asyncio
import time

from bot.storage.database import LOCK_TIMEOUT_SECONDS, Connection, Database

# A waiting checkpoint blocks every writer, so it waits briefly and is retried.
_BUSY_TIMEOUT_MILLISECONDS = 20
_RETRY_DELAY_SECONDS = 0.05


async def truncate_wal(database: Database, timeout_seconds: float = 0) -> bool:
    """Checkpoint the WAL and truncate it. Return False if readers block that for the timeout."""
    deadline = time.monotonic() + timeout_seconds
    while not await _try_checkpoint(database):
        if time.monotonic() >= deadline:
            return False
        await asyncio.sleep(_RETRY_DELAY_SECONDS)
    return True


async def _try_checkpoint(database: Database) -> bool:
    async with database.acquire_writer() as db:
        return await db.run_queries(_run_checkpoint)


async def _run_checkpoint(db: Connection) -> bool:
    try:
        await db.execute(f"PRAGMA busy_timeout = {_BUSY_TIMEOUT_MILLISECONDS}")
        return not await db.fetch_value("PRAGMA wal_checkpoint(TRUNCATE)")
    finally:
        await db.execute(f"PRAGMA busy_timeout = {int(LOCK_TIMEOUT_SECONDS * 1000)}")
