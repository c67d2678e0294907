"""Reclaims the space of erased text, in steps of a few milliseconds each.

Deleting a row of `texts` can make SQLite copy its neighbors to where no erasure would reach them.
So a pass appends padding, moves every live text behind the padding, and only then deletes the
rows before it, which are all zeros.
"""

import json
from collections.abc import AsyncIterator

from bot import snowflakes
from bot.storage import metadata
from bot.storage.database import Connection, Database

_MIN_ERASED_BYTES = 2**20
_ROWS_PER_STEP = 500
_PAGES_PER_STEP = 200
# Rebalancing a page involves at most two siblings. The padding fills 16 pages.
_PADDING_ROW_COUNT = 64
_PADDING_ROW_BYTES = 1000


async def reclaim_space(database: Database) -> AsyncIterator[None]:
    """Run one transaction for each item yielded. A later call resumes an abandoned pass.

    A pass starts when more text has been erased than is stored, so its cost is proportional to
    what was erased.
    """
    if boundary_id := await _begin_pass(database):
        cursor: tuple[int, int] | None = (snowflakes.MIN_ID, snowflakes.MIN_ID)
        while cursor:
            async with database.transaction() as db:
                cursor = await _move_texts(db, cursor, boundary_id)
            yield
        while await _delete_texts(database, boundary_id):
            yield
    while await _has_releasable_pages(database.reader):
        async with database.transaction() as db:
            await db.execute(f"PRAGMA incremental_vacuum({_PAGES_PER_STEP})")
        yield


async def _begin_pass(database: Database) -> int | None:
    """Return the id of the first padding row of the current pass, or None if no pass is due."""
    db = database.reader
    if boundary_id := await metadata.get_value(db, "reclaim_before"):
        return boundary_id
    stored_bytes = await db.fetch_value("SELECT total(text_bytes) FROM storage_usage")
    if (await metadata.get_value(db, "erased_bytes") or 0) < max(stored_bytes, _MIN_ERASED_BYTES):
        return None
    async with database.transaction() as db:
        boundary_id = await _get_next_text_id(db)
        await db.execute_many(
            "INSERT INTO texts (text) VALUES (zeroblob(?))",
            [(_PADDING_ROW_BYTES,)] * _PADDING_ROW_COUNT,
        )
        await metadata.set_value(db, "reclaim_before", boundary_id)
        await metadata.set_value(db, "erased_bytes", 0)
    return boundary_id


async def _get_next_text_id(db: Connection) -> int:
    return int(await db.fetch_value("SELECT 1 + coalesce(max(id), 0) FROM texts"))


async def _move_texts(
    db: Connection, cursor: tuple[int, int], boundary_id: int
) -> tuple[int, int] | None:
    """Move the texts of the messages after the key `cursor`. Return the next cursor, if any."""
    rows = await db.fetch_all(
        "SELECT chain_id, id, text_id FROM messages WHERE (chain_id, id) > (?, ?)"
        " ORDER BY chain_id, id LIMIT ?",
        (*cursor, _ROWS_PER_STEP),
    )
    parameters = {
        "rows": json.dumps([row for row in rows if row[2] and row[2] < boundary_id]),
        "first_id": await _get_next_text_id(db),
    }
    for sql in (
        "INSERT INTO texts SELECT :first_id + key, text"
        " FROM json_each(:rows) CROSS JOIN texts ON texts.id = value ->> 2 ORDER BY key",
        "UPDATE texts SET text = zeroblob(octet_length(text))"
        " WHERE id IN (SELECT value ->> 2 FROM json_each(:rows))",
        "UPDATE messages SET text_id = :first_id + key FROM json_each(:rows)"
        " WHERE chain_id = value ->> 0 AND messages.id = value ->> 1",
    ):
        await db.execute(sql, parameters)
    return rows[-1][:2] if rows else None


async def _delete_texts(database: Database, boundary_id: int) -> bool:
    """Delete some rows before `boundary_id`. If there are none, end the pass and return False."""
    async with database.transaction() as db:
        row_count = await db.execute(
            "DELETE FROM texts WHERE id IN (SELECT id FROM texts WHERE id < ? ORDER BY id LIMIT ?)",
            (boundary_id, 4 * _ROWS_PER_STEP),
        )
        if not row_count:
            await metadata.set_value(db, "reclaim_before", 0)
    return bool(row_count)


async def _has_releasable_pages(db: Connection) -> bool:
    """Return whether over a tenth of the file is free, and SQLite can truncate it."""
    return bool(
        await db.fetch_value(
            "SELECT auto_vacuum AND freelist_count > max(?, page_count / 10)"
            " FROM pragma_auto_vacuum, pragma_freelist_count, pragma_page_count",
            (_PAGES_PER_STEP,),
        )
    )
