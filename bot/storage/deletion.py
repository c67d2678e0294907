"""Deletes messages by filter, and the rows of a chain, thread or guild.

A trigger overwrites the text of each deleted message. `bot.storage.erasure` builds on this module.
"""

import json
from collections.abc import Sequence

from bot import snowflakes
from bot.models import DeleteResult, MessageFilter
from bot.storage import chains, tables
from bot.storage.database import Connection
from bot.storage.tables import Event

# The SQL condition for each field of MessageFilter. `bot.storage.phrase_search` finds phrases.
_CONDITIONS_BY_FIELD = {
    "thread_id": "thread_id = :thread_id",
    "message_ids": "id IN (SELECT value FROM json_each(:message_ids) UNION ALL"
    " SELECT stored.id FROM json_each(:message_ids) CROSS JOIN messages stored"
    " ON stored.chain_id = :chain_id AND fingerprint = value)",
    # Without statistics, the query planner would scan the chain instead of using the index.
    "author_id": "id IN (SELECT id FROM messages INDEXED BY messages_by_author"
    " WHERE chain_id = :chain_id AND author_id = :author_id)",
    "before": "coalesce(sent_at, id) < :before",
    "import_id": "import_id = :import_id",
    "cutoff_guild_id": "id IN (SELECT id FROM cutoffs"
    " CROSS JOIN messages INDEXED BY messages_by_author"
    " ON chain_id = :chain_id AND messages.author_id = cutoffs.author_id"
    " WHERE (scope = 'guild' AND scope_id = :cutoff_guild_id OR scope = 'all'"
    " OR scope = 'chain' AND scope_id = :chain_id) AND coalesce(sent_at, id) < before)",
}


def _build_condition(chain_id: int, message_filter: MessageFilter) -> tuple[str, dict[str, object]]:
    """Return the SQL condition for `message_filter` and its named parameters."""
    values = {name: value for name, value in vars(message_filter).items() if value is not None}
    conditions = ["chain_id = :chain_id", *(_CONDITIONS_BY_FIELD[name] for name in values)]
    if message_filter.message_ids is not None:
        values["message_ids"] = json.dumps(list(message_filter.message_ids))
    return " AND ".join(conditions), {"chain_id": chain_id, **values}


async def count_messages(db: Connection, chain_id: int, message_filter: MessageFilter) -> int:
    """Count the matching messages, except empty and uncommitted ones."""
    condition, parameters = _build_condition(chain_id, message_filter)
    return int(
        await db.fetch_value(f"SELECT count(*) FROM usable_messages WHERE {condition}", parameters)
    )


async def find_message_ids(
    db: Connection, chain_id: int, message_filter: MessageFilter
) -> list[int]:
    condition, parameters = _build_condition(chain_id, message_filter)
    return await db.fetch_column(f"SELECT id FROM messages WHERE {condition}", parameters)


async def find_tombstone_ids(
    db: Connection, chain_id: int, message_filter: MessageFilter
) -> list[int]:
    """Return the fingerprint of each matching message, or its id if it has none."""
    condition, parameters = _build_condition(chain_id, message_filter)
    return await db.fetch_column(
        f"SELECT coalesce(fingerprint, id) FROM messages WHERE {condition}", parameters
    )


async def get_newest_timestamp(
    db: Connection, chain_id: int, message_filter: MessageFilter
) -> int | None:
    """Return when the newest matching message was sent, or None if no message matches."""
    condition, parameters = _build_condition(chain_id, message_filter)
    sent_at: int | None = await db.fetch_value(
        f"SELECT max(coalesce(sent_at, id)) FROM messages WHERE {condition}", parameters
    )
    return sent_at


async def delete_messages(
    db: Connection,
    chain_id: int,
    message_filter: MessageFilter,
    *,
    add_tombstones: bool,
    max_row_count: int = -1,
) -> tuple[DeleteResult, int]:
    """Delete up to `max_row_count` matching messages, and update the revision if there are any.

    With `add_tombstones`, neither a history read nor an import can store them again. Return the
    result and the number of rows deleted, which includes empty messages.
    """
    condition, parameters = _build_condition(chain_id, message_filter)
    rows = await db.fetch_all(
        "DELETE FROM messages WHERE chain_id = :chain_id AND id IN"
        f" (SELECT id FROM messages WHERE {condition} LIMIT :max_row_count)"
        " RETURNING id, coalesce(fingerprint, id), text_id IS NOT NULL",
        parameters | {"max_row_count": max_row_count},
    )
    if not rows:
        return DeleteResult(chain_id, [], None, None), 0
    if add_tombstones:
        await insert_tombstones(db, chain_id, [row[1] for row in rows])
    deleted_ids = [message_id for message_id, _, had_text in rows if had_text]
    old_revision = (await chains.get_state(db, chain_id)).revision
    new_revision = await chains.update_revision(db, chain_id)
    return DeleteResult(chain_id, deleted_ids, old_revision, new_revision), len(rows)


async def insert_tombstones(db: Connection, chain_id: int, tombstone_ids: Sequence[int]) -> None:
    await db.execute(
        "INSERT OR IGNORE INTO tombstones SELECT ?, value FROM json_each(?)",
        (chain_id, json.dumps(tombstone_ids)),
    )


async def clear_outdated_text(
    db: Connection, chain_id: int, message_id: int, edited_at: int
) -> None:
    """Erase the text of `message_id` if it precedes the edit at `edited_at`, and keep its row."""
    rows = await db.fetch_all(
        "DELETE FROM messages WHERE chain_id = ? AND id = ? AND edited_at < ?"
        " RETURNING chain_id, id, thread_id, author_id, origin",
        (chain_id, message_id, edited_at),
    )
    for row in rows:
        # Any version that history returns is later than -1, so it replaces the empty text.
        await db.execute(
            "INSERT INTO message_contents (chain_id, id, thread_id, author_id, origin, edited_at,"
            " text) VALUES (?, ?, ?, ?, ?, -1, '')",
            row,
        )
        await chains.update_revision(db, chain_id)


async def reset_chain(db: Connection, chain_id: int) -> None:
    """Turn learning off, and delete the chain's messages and everything derived from them.

    Its settings, tombstones, cutoffs and pauses are kept.
    """
    await db.execute(
        "UPDATE chains SET learning = 'off', learning_since = NULL, synced_to = NULL,"
        " era = random() WHERE id = ?",
        (chain_id,),
    )
    await _delete_chain_rows(db, chain_id, Event.CHAIN_RESET)


async def delete_chain(db: Connection, chain_id: int) -> None:
    await _delete_chain_rows(db, chain_id, Event.CHAIN_RESET, Event.CHAIN_DELETION)


async def delete_thread(db: Connection, thread_id: int) -> None:
    await db.execute("DELETE FROM threads WHERE id = ?", (thread_id,))


async def delete_guild(db: Connection, guild_id: int) -> None:
    """Delete the guild's chains and its other rows.

    Its cutoffs are kept, because opt-outs must still apply if the bot is invited again.
    """
    for state in await chains.list_guild_chains(db, guild_id):
        await delete_chain(db, state.id)
    for table in tables.TABLES:
        if table.guild_column and not table.outlives_guild:
            sql = f"DELETE FROM {table.name} WHERE {table.guild_column} = ?"
            await db.execute(sql, (guild_id,))


async def delete_user_rows(db: Connection, guild_id: int | None, user_ids: Sequence[int]) -> None:
    """Delete what an opt-out erases besides messages. A `guild_id` of None is every guild."""
    for table in tables.TABLES:
        if table.deleted_on_opt_out:
            await db.execute_many(
                f"DELETE FROM {table.name} WHERE {table.user_column} = ?"
                f" AND {table.guild_column} = coalesce(?, {table.guild_column})",
                [(user_id, guild_id) for user_id in user_ids],
            )


async def _delete_chain_rows(db: Connection, chain_id: int, *events: Event) -> None:
    for table in tables.TABLES:
        if table.deleted_on in events:
            sql = f"DELETE FROM {table.name} WHERE {table.chain_column} = ?"
            await db.execute(sql, (chain_id,))


async def mark_expired(db: Connection, chain_id: int, before: int) -> None:
    """Set `expired_before` to `before`, and delete the tombstones that this makes redundant."""
    await chains.set_expiry_cutoff(db, chain_id, before)
    # Negative ids are fingerprints, which encode no time, so their tombstones are kept.
    await db.execute(
        "DELETE FROM tombstones WHERE chain_id = ? AND id BETWEEN 0 AND ?",
        (chain_id, max(before - 1, snowflakes.MIN_ID)),
    )
