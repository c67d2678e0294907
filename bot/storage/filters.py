"""The filter that every write of messages applies, inside the write's transaction.

- A tombstone is the id or fingerprint of a deleted message.
- A cutoff rejects an author's messages before a timestamp. An opt-out is a cutoff at `MAX_ID`.
- A pause rejects a chain's messages in a range of ids.
- An ignore period rejects an author's messages in a range of time, and all while it is open.
- An edit made during a pause or an ignore period removes the text, and does not add the new one.
- Retention rejects a chain's expired messages.
"""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Literal

from bot import snowflakes
from bot.models import ChannelState, CutoffScope, Message
from bot.storage.database import Connection, Row

_OPT_OUT_CONDITION = (
    f"scope = 'guild' AND scope_id = ? AND author_id = ? AND before = {snowflakes.MAX_ID}"
)


async def filter_messages(
    db: Connection, messages_by_chain: Mapping[ChannelState, Sequence[Message]]
) -> dict[int, list[Message]]:
    """Return, by chain id, the messages that are not rejected, some with their text removed."""
    guild_ids_json = json.dumps({chain.id: chain.guild_id for chain in messages_by_chain})
    author_ids = {message.author_id for batch in messages_by_chain.values() for message in batch}
    cutoff_rows = await db.fetch_grouped(
        "SELECT CAST(chain.key AS INTEGER), author_id, max(before)"
        " FROM json_each(?) chain CROSS JOIN cutoffs"
        " WHERE (scope = 'chain' AND scope_id = CAST(chain.key AS INTEGER)"
        " OR scope = 'guild' AND scope_id = chain.value OR scope = 'all')"
        " AND author_id IN (SELECT value FROM json_each(?)) GROUP BY 1, 2",
        (guild_ids_json, json.dumps(list(author_ids))),
    )
    pause_rows = await db.fetch_grouped(
        "SELECT chain_id, since, until FROM pauses"
        " WHERE chain_id IN (SELECT CAST(key AS INTEGER) FROM json_each(?))",
        (guild_ids_json,),
    )
    ignore_rows = await db.fetch_grouped(
        "SELECT guild_id, author_id, since, until FROM ignored_authors"
        " WHERE guild_id IN (SELECT value FROM json_each(?))",
        (guild_ids_json,),
    )
    tombstone_rows = await fetch_matching_rows(
        db, "tombstones", "id", {chain.id: batch for chain, batch in messages_by_chain.items()}
    )

    def filter_batch(chain: ChannelState, messages: Sequence[Message]) -> list[Message]:
        expiry, pauses = compute_expiry_cutoff(chain), pause_rows[chain.id]
        author_cutoffs: dict[int | None, int] = dict(cutoff_rows[chain.id])
        deleted_ids = {row[0] for row in tombstone_rows[chain.id]}
        accepted = [
            message
            for message in messages
            if message.id not in deleted_ids
            and expiry <= (sent_at := message.id if message.sent_at is None else message.sent_at)
            and author_cutoffs.get(message.author_id, expiry) <= sent_at
            and not (pauses and any(since <= message.id < until for since, until in pauses))
        ]
        if not (pauses or ignore_rows[chain.guild_id]):
            return accepted
        ignore_periods = defaultdict(list)
        for author_id, *period in ignore_rows[chain.guild_id]:
            ignore_periods[author_id].append(period)
        results = (_apply_periods(m, pauses, ignore_periods[m.author_id]) for m in accepted)
        return list(filter(None, results))

    return {chain.id: filter_batch(chain, batch) for chain, batch in messages_by_chain.items()}


def _apply_periods(
    message: Message, pauses: Sequence[Sequence[int]], ignore_periods: Sequence[Sequence[int]]
) -> Message | None:
    """Return `message`, without its text if it was edited in a period, or None to reject it."""
    if any(since <= message.edited_at < until for since, until in [*pauses, *ignore_periods]):
        return message._replace(text="")
    sent_at = message.id if message.sent_at is None else message.sent_at
    is_ignored = any(
        since <= sent_at < until or until == snowflakes.MAX_ID for since, until in ignore_periods
    )
    return None if is_ignored else message


async def fetch_matching_rows(
    db: Connection,
    table: Literal["message_contents", "tombstones"],
    columns: str,
    messages_by_chain_id: Mapping[int, Sequence[Message]],
) -> defaultdict[int, list[Row]]:
    """Return, by chain id, `columns` of the rows of `table` that have these messages' ids."""
    ids_by_chain_id = {
        chain_id: [message.id for message in messages]
        for chain_id, messages in messages_by_chain_id.items()
    }
    return await db.fetch_grouped(
        f"SELECT chain_id, {columns} FROM ("
        " SELECT CAST(chain.key AS INTEGER) AS requested_chain_id, message.value AS requested_id"
        " FROM json_each(?) chain, json_each(chain.value) message"
        f") CROSS JOIN {table} ON chain_id = requested_chain_id AND id = requested_id",
        (json.dumps(ids_by_chain_id),),
    )


def compute_expiry_cutoff(chain: ChannelState) -> int:
    """Return the timestamp before which messages are expired, by current or earlier retention."""
    expired_before = snowflakes.MIN_ID if chain.expired_before is None else chain.expired_before
    if not chain.retention_days:
        return expired_before
    retention_start = snowflakes.from_current_time() - chain.retention_days * snowflakes.DAY
    return max(expired_before, retention_start)


async def list_chain_ids_in_scope(db: Connection, scope: CutoffScope, scope_id: int) -> list[int]:
    """Return the chains that a cutoff applies to. For the scope "all", `scope_id` must be 0."""
    expression = {"chain": "id", "guild": "guild_id", "all": "0"}[scope]
    return await db.fetch_column(f"SELECT id FROM chains WHERE {expression} = ?", (scope_id,))


async def upsert_cutoffs(
    db: Connection, scope: CutoffScope, scope_id: int, author_ids: Sequence[int], before: int
) -> None:
    """Reject messages that `author_ids` sent before `before`. A later stored cutoff is kept."""
    await db.execute_many(
        "INSERT INTO cutoffs VALUES (?, ?, ?, ?)"
        " ON CONFLICT DO UPDATE SET before = max(before, excluded.before)",
        [(scope, scope_id, author_id, before) for author_id in author_ids],
    )


async def is_opted_out(db: Connection, guild_id: int, author_id: int) -> bool:
    sql = f"SELECT 1 FROM cutoffs WHERE {_OPT_OUT_CONDITION}"
    return bool(await db.fetch_value(sql, (guild_id, author_id)))


async def end_opt_outs(
    db: Connection, guild_id: int, author_ids: Sequence[int], timestamp: int
) -> None:
    """Lower the opt-outs of `author_ids` to cutoffs at `timestamp`."""
    await db.execute_many(
        f"UPDATE cutoffs SET before = ? WHERE {_OPT_OUT_CONDITION}",
        [(timestamp, guild_id, author_id) for author_id in author_ids],
    )


async def list_ignored_authors(db: Connection, guild_id: int) -> list[int]:
    return await db.fetch_column(
        "SELECT author_id FROM ignored_authors WHERE guild_id = ? AND until = ?",
        (guild_id, snowflakes.MAX_ID),
    )


async def start_ignoring(db: Connection, guild_id: int, author_id: int, timestamp: int) -> None:
    """Open an ignore period at `timestamp`, unless one is open already."""
    if author_id not in await list_ignored_authors(db, guild_id):
        await db.execute(
            "REPLACE INTO ignored_authors VALUES (?, ?, ?, ?)",
            (guild_id, author_id, timestamp, snowflakes.MAX_ID),
        )


async def stop_ignoring(db: Connection, guild_id: int, author_id: int, timestamp: int) -> None:
    await db.execute(
        "UPDATE ignored_authors SET until = ? WHERE guild_id = ? AND author_id = ? AND until = ?",
        (timestamp, guild_id, author_id, snowflakes.MAX_ID),
    )
