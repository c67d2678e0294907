"""The `messages` table: upserts of messages from Discord, and queries.

Messages from files are inserted by `bot.storage.imports`.
"""

import json
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence

from bot.models import (
    ChannelRef,
    ChannelState,
    Message,
    MessageCounts,
    MessageTotals,
    Origin,
    StoredMessage,
    WriteResult,
)
from bot.storage import chains, filters
from bot.storage.database import Connection, Row

_SELECT_MESSAGES = (
    "SELECT chain_id, id, thread_id, origin, coalesce(sent_at, id), text FROM usable_messages"
)


async def upsert_messages(
    db: Connection,
    messages_by_ref: Mapping[ChannelRef, Sequence[Message]],
    *,
    force: bool = False,
    full_guild_ids: Container[int | None] = (),
) -> tuple[dict[ChannelRef, WriteResult], list[tuple[ChannelRef, Message]]]:
    """Store the latest version of each message. Idempotent.

    Return the results, and the messages that replaced a different stored text.

    Messages are skipped if their chain's learning is off or `filter_messages` rejects them. With
    `force`, a message replaces the stored version regardless of `edited_at`. In `full_guild_ids`,
    only messages that are already stored are updated.
    """
    enabled_chains = await chains.get_enabled_chains(db, (ref.chain_id for ref in messages_by_ref))
    messages_by_chain: defaultdict[ChannelState, list[Message]] = defaultdict(list)
    for ref, messages in messages_by_ref.items():
        if chain := enabled_chains.get(ref.chain_id):
            messages_by_chain[chain] += messages
    allowed_messages = await filters.filter_messages(db, messages_by_chain)
    stored_rows = await filters.fetch_matching_rows(
        db, "message_contents", "id, text, edited_at, origin", allowed_messages
    )
    results, edits = {}, []
    for ref, messages in messages_by_ref.items():
        message_ids = {message.id for message in messages}
        allowed = [m for m in allowed_messages.get(ref.chain_id, ()) if m.id in message_ids]
        stored_versions = {row[0]: row[1:] for row in stored_rows[ref.chain_id]}
        if ref.guild_id in full_guild_ids:
            allowed = [message for message in allowed if message.id in stored_versions]
        results[ref], edited_messages = _compute_changes(
            allowed, len(messages), stored_versions, force
        )
        edits += [(ref, message) for message in edited_messages]
    if changed := {ref: result.changed for ref, result in results.items() if result.changed}:
        await _replace_rows(db, changed)
    return results, edits


def _compute_changes(
    messages: Sequence[Message],
    offered_count: int,
    stored_versions: dict[int, Row],
    force: bool,
) -> tuple[WriteResult, list[Message]]:
    """Return the messages to write, and those of them that replace a different stored text.

    `messages` are those of `offered_count` messages that passed the filter.
    `stored_versions` maps an id to (text, edited_at, origin). It is updated with each change, so
    that a repeated id in `messages` is compared with its previous occurrence.
    """
    changed, conflicting_ids, new_count, known_count, edited_messages = [], [], 0, 0, []
    for message in messages:
        stored_text, edited_at, origin = stored_versions.get(message.id, ("", 0, None))
        if origin is None and not message.text and not message.edited_at:
            continue
        # A message from Discord always replaces an imported one, which may be forged or
        # uncommitted.
        if origin != Origin.DISCORD or message.edited_at > edited_at or force:
            changed.append(message)
            stored_versions[message.id] = (message.text, message.edited_at, Origin.DISCORD)
            if stored_text not in ("", message.text):
                edited_messages.append(message)
        elif message.text != stored_text:
            conflicting_ids.append(message.id)
        new_count += bool(message.text and not stored_text)
        known_count += bool(message.text and stored_text)
    counts = MessageCounts(new_count, known_count, offered_count - new_count - known_count)
    return WriteResult(counts, changed, conflicting_ids), edited_messages


async def _replace_rows(
    db: Connection, messages_by_ref: Mapping[ChannelRef, Sequence[Message]]
) -> None:
    for ref in messages_by_ref:
        if ref.thread_id is not None:
            await chains.upsert_channel(db, ref, is_seen=True)
    # A dict keeps only the last version of a message that occurs more than once.
    rows_by_key = {
        (ref.chain_id, message.id): (
            ref.thread_id,
            message.author_id,
            message.edited_at,
            message.text,
        )
        for ref, messages in messages_by_ref.items()
        for message in messages
    }
    await db.execute(
        "DELETE FROM messages WHERE (chain_id, id) IN"
        " (SELECT value ->> 0, value ->> 1 FROM json_each(?))",
        (json.dumps(list(rows_by_key)),),
    )
    await db.execute_many(
        "INSERT INTO message_contents (chain_id, id, thread_id, author_id, edited_at, text, origin)"
        f" VALUES (?, ?, ?, ?, ?, ?, {Origin.DISCORD})",
        [key + row for key, row in sorted(rows_by_key.items())],
    )


async def fetch_by_ids(
    db: Connection, chain_id: int, message_ids: Iterable[int]
) -> list[StoredMessage]:
    rows = await db.fetch_all(
        f"{_SELECT_MESSAGES} WHERE chain_id = ? AND id IN (SELECT value FROM json_each(?))",
        (chain_id, json.dumps(list(message_ids))),
    )
    return list(map(StoredMessage._make, rows))


async def fetch_by_author(db: Connection, chain_id: int, author_id: int) -> list[StoredMessage]:
    rows = await db.fetch_all(
        f"{_SELECT_MESSAGES} WHERE chain_id = ?1 AND id IN (SELECT id FROM messages"
        " INDEXED BY messages_by_author WHERE chain_id = ?1 AND author_id = ?2) ORDER BY id",
        (chain_id, author_id),
    )
    return list(map(StoredMessage._make, rows))


async def get_totals(db: Connection, chain_id: int | None = None) -> MessageTotals:
    """Return the totals of `chain_id`, or of the whole database if it is None."""
    [row] = await db.fetch_all(
        "SELECT count(*), count(DISTINCT author_id), count(DISTINCT chain_id),"
        f" count(*) FILTER (WHERE origin != {Origin.DISCORD}) FROM usable_messages"
        + ("" if chain_id is None else " WHERE chain_id = :chain_id"),
        {"chain_id": chain_id},
    )
    return MessageTotals(*row)


async def find_stored_ids(db: Connection, chain_id: int, message_ids: Iterable[int]) -> set[int]:
    """Return those `message_ids` that have a row, including empty and uncommitted messages."""
    return set(
        await db.fetch_column(
            "SELECT id FROM messages WHERE chain_id = ? AND id IN (SELECT value FROM json_each(?))",
            (chain_id, json.dumps(list(message_ids))),
        )
    )
