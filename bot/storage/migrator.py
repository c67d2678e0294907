"""Migrates a database to the current format, in transactions that a later start can resume."""

import logging
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from bot.errors import StorageError
from bot.storage.migrations import FILE_SIGNATURE, MIGRATIONS

if TYPE_CHECKING:
    from bot.storage.database import Connection, Database

log = logging.getLogger(__name__)

_BATCH_SIZE = 10_000
_PROGRESS_INTERVAL_SECONDS = 2.0


async def migrate_database(database: Database, version: int) -> None:
    """Apply the migrations after `version`, and finish one that was interrupted.

    Shard processes start concurrently, so each transaction first checks what is left to do.
    """
    for index, script in enumerate(MIGRATIONS[version:], version):
        async with database.transaction() as db:
            if await db.fetch_value("PRAGMA user_version") == index:
                await db.execute(
                    f"{script}; PRAGMA application_id = {FILE_SIGNATURE};"
                    f" PRAGMA user_version = {index + 1}"
                )
    if await _has_format_1_messages(database.reader):
        await _move_format_1_messages(database)
        async with database.acquire_writer() as db:
            # Only VACUUM can enable auto_vacuum. Without the disk space for it, the file reuses
            # its free pages but never shrinks.
            with suppress(StorageError):
                await db.execute("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")
            await db.execute("PRAGMA wal_checkpoint(TRUNCATE)")


async def _has_format_1_messages(db: Connection) -> bool:
    sql = "SELECT 1 FROM sqlite_schema WHERE name = 'format_1_messages'"
    return bool(await db.fetch_value(sql))


async def _move_format_1_messages(database: Database) -> None:
    """Move the rows in batches. Each reuses the pages that the previous one freed."""
    total_count, next_report_time = None, 0.0
    while True:
        async with database.transaction() as db:
            if not await _has_format_1_messages(db):
                break
            moved_count = int(await db.fetch_value("SELECT total(row_count) FROM storage_usage"))
            if total_count is None:
                sql = "SELECT count(*) FROM format_1_messages"
                total_count = moved_count + await db.fetch_value(sql)
            if total_count and time.monotonic() >= next_report_time:
                _report_progress(moved_count, total_count)
                next_report_time = time.monotonic() + _PROGRESS_INTERVAL_SECONDS
            await _move_batch(db)
    if total_count:
        _report_progress(total_count, total_count)


async def _move_batch(db: Connection) -> None:
    batch_clause = f"FROM format_1_messages ORDER BY chain_id, id LIMIT {_BATCH_SIZE}"
    await db.execute(f"INSERT INTO message_contents SELECT * {batch_clause}")
    if not await db.execute(
        "DELETE FROM format_1_messages"
        f" WHERE (chain_id, id) IN (SELECT chain_id, id {batch_clause})"
    ):
        await db.execute("DROP TABLE format_1_messages")


def _report_progress(moved_count: int, total_count: int) -> None:
    # A warning, because the command line shows no lower level.
    log.warning(
        "Migrating the database: %s of %s messages.", f"{moved_count:,}", f"{total_count:,}"
    )
