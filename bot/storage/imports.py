"""Imports a file in short transactions, whose messages stay invisible until `commit_import`.

The `usable_messages` view hides a message while its import has a row in the `imports` table.
"""

import json
from collections.abc import Sequence

from bot import snowflakes
from bot.errors import BadInputError
from bot.models import ChannelRef, ImportJob, Message, MessageCounts, Origin
from bot.storage import chains, filters, usage
from bot.storage.database import Connection

BATCH_SIZE = 10_000
# An upload shares the write lock with every other guild, whose commands wait for their writes.
UPLOAD_BATCH_SIZE = 500

# Insert many rows per statement: each statement must reacquire the GIL, which the thread that
# parses the next batch holds most of the time.
_ROWS_PER_STATEMENT = (1000, 30, 1)
_COLUMN_COUNT = 1 + len(Message._fields)
# An import with no write for this long is assumed to have been killed.
_INACTIVITY_TIMEOUT = 10 * snowflakes.MINUTE


async def begin_import(db: Connection, ref: ChannelRef, origin: Origin) -> ImportJob:
    await chains.upsert_channel(db, ref, is_seen=False)
    import_id = await db.fetch_value(
        "INSERT INTO imports (chain_id, active_at) VALUES (?, ?) RETURNING id",
        (ref.chain_id, snowflakes.from_current_time()),
    )
    return ImportJob(import_id, ref, origin)


async def insert_batch(
    db: Connection, job: ImportJob, messages: Sequence[Message], offset: int
) -> MessageCounts:
    """Filter and insert `messages`. `offset` is the number of records before them in the file."""
    await _refresh_activity(db, job)
    chain_id, thread_id = job.ref.chain_id, job.ref.thread_id
    chain = await chains.get_state(db, chain_id)
    allowed_messages = (await filters.filter_messages(db, {chain: messages}))[chain_id]
    # A message without a Discord id gets a negative id, ordered by import and then by position.
    first_synthetic_id = snowflakes.MIN_ID // 2 + (job.id << 32) + offset
    values: list[object] = []
    for synthetic_id, message in enumerate(allowed_messages, first_synthetic_id):
        values.append(synthetic_id)
        values += message
    initial_row_count = await usage.get_row_count(db, chain_id)
    shared_values = [chain_id, thread_id, int(job.origin), job.id]
    for row_count in _ROWS_PER_STATEMENT:
        chunk_size = row_count * _COLUMN_COUNT
        end = len(values) - len(values) % chunk_size
        chunks = [
            shared_values + values[start : start + chunk_size]
            for start in range(0, end, chunk_size)
        ]
        if chunks:
            await db.execute_many(_build_insert(row_count), chunks)
        values = values[end:]
    new_count = await usage.get_row_count(db, chain_id) - initial_row_count
    allowed_count = len(allowed_messages)
    return MessageCounts(new_count, allowed_count - new_count, len(messages) - allowed_count)


async def update_author_names(db: Connection, chain_id: int, messages: Sequence[Message]) -> None:
    """Set the name hashes of `messages` on their stored rows, which format 1 left without one."""
    rows = [(m.id, m.author_id) for m in messages if m.author_id is not None and m.author_id < 0]
    for column in ("fingerprint", "id") if rows else ():
        await db.execute(
            "UPDATE messages SET author_id = value ->> 1 FROM json_each(?)"
            f" WHERE chain_id = ? AND messages.{column} = value ->> 0"
            " AND coalesce(author_id, -1) < 0 AND author_id IS NOT value ->> 1",
            (json.dumps(rows), chain_id),
        )


def _build_insert(row_count: int) -> str:
    """Return an INSERT for `row_count` rows, each a synthetic id followed by a Message's fields.

    A negative `Message.id` (column2) is stored as the fingerprint, under the synthetic id.
    """
    row = f"({', '.join('?' * _COLUMN_COUNT)})"
    return (
        "INSERT INTO message_contents (chain_id, thread_id, origin, import_id,"
        " id, fingerprint, author_id, text, edited_at, sent_at)"
        " SELECT ?, ?, ?, ?, iif(column2 < 0, column1, column2), iif(column2 < 0, column2, NULL),"
        f" column3, column4, column5, column6 FROM (VALUES {', '.join([row] * row_count)})"
    )


async def commit_import(db: Connection, job: ImportJob) -> None:
    await _refresh_activity(db, job)
    await delete_import(db, job.id)
    await chains.update_revision(db, job.ref.chain_id)


async def delete_import(db: Connection, import_id: int) -> None:
    """Delete the import's row, which makes any of its remaining messages visible."""
    await db.execute("DELETE FROM imports WHERE id = ?", (import_id,))


async def list_unfinished_imports(
    db: Connection, chain_id: int | None = None
) -> list[tuple[int, int]]:
    """Return (import id, chain id) for each import that has timed out or targets `chain_id`."""
    return await db.fetch_all(
        "SELECT id, chain_id FROM imports WHERE chain_id = ? OR active_at < ?",
        (chain_id, snowflakes.from_current_time() - _INACTIVITY_TIMEOUT),
    )


async def is_chain_in_use(db: Connection, chain_id: int) -> bool:
    """Return whether the chain has messages, tombstones, cutoffs or imports, or `is_seen`."""
    return bool(
        await db.fetch_value(
            "SELECT EXISTS (SELECT * FROM messages WHERE chain_id = :id)"
            " OR EXISTS (SELECT * FROM tombstones WHERE chain_id = :id)"
            " OR EXISTS (SELECT * FROM cutoffs WHERE scope = 'chain' AND scope_id = :id)"
            " OR EXISTS (SELECT * FROM imports WHERE chain_id = :id)"
            " OR (SELECT seen FROM chains WHERE id = :id)",
            {"id": chain_id},
        )
    )


async def _refresh_activity(db: Connection, job: ImportJob) -> None:
    """Reset the inactivity timeout of `job`. Raise BadInputError if its row was deleted."""
    if not await db.execute(
        "UPDATE imports SET active_at = ? WHERE id = ?", (snowflakes.from_current_time(), job.id)
    ):
        raise BadInputError(
            "The channel was erased, or another import into it began, so this file was not stored."
            " Import it again when that has finished."
        )
