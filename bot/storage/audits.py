"""The `audit_*` columns of `chains`, and the queries by which history is compared with `messages`.

`audit_requested_from` is the cursor at the earliest gap that no started audit covers. Starting an
audit moves it to `audit_from`, which is cleared when the audit finishes.
"""

from typing import NamedTuple

from bot import snowflakes
from bot.models import ChannelRef, Origin
from bot.storage.database import Connection

MIN_AUDIT_INTERVAL = snowflakes.DAY


class Audit(NamedTuple):
    gap_start: int  # Messages from this timestamp on may have been missed.
    before_id: int  # The checkpoint: every id from it upward has been compared.


async def request_audits(db: Connection, guild_id: int, channel_id: int | None) -> None:
    """Request an audit of `channel_id` and its private threads, or of every chain if it is None."""
    await db.execute(
        "UPDATE chains SET audit_requested_from = synced_to"
        " WHERE guild_id = :guild_id AND learning != 'off' AND audit_requested_from IS NULL"
        " AND (:channel_id IS NULL OR :channel_id IN (id, parent_id))",
        {"guild_id": guild_id, "channel_id": channel_id},
    )


async def list_due_chain_ids(db: Connection, guild_id: int, now: int) -> list[int]:
    """Return the chains with an audit that is unfinished or may start, least recent first."""
    # abs() keeps a start time from a clock that was ahead from postponing every later audit.
    return await db.fetch_column(
        "SELECT id FROM chains WHERE guild_id = :guild_id AND learning != 'off'"
        " AND (audit_from IS NOT NULL OR audit_requested_from IS NOT NULL"
        " AND abs(:now - coalesce(audit_started_at, 0)) >= :interval)"
        " ORDER BY audit_started_at, id",
        {"guild_id": guild_id, "now": now, "interval": MIN_AUDIT_INTERVAL},
    )


async def start_audit(db: Connection, chain_id: int, now: int) -> Audit | None:
    """Start the requested audit, or resume from a checkpoint. Return None if there is neither."""
    # An unfinished audit without a checkpoint has read nothing, so it also covers later requests.
    await db.execute(
        "UPDATE chains SET audit_from = coalesce(audit_from, audit_requested_from),"
        " audit_requested_from = NULL, audit_started_at = ? WHERE id = ? AND audit_before IS NULL",
        (now, chain_id),
    )
    rows = await db.fetch_all(
        "SELECT audit_from, coalesce(audit_before, ?) FROM chains"
        " WHERE id = ? AND audit_from IS NOT NULL",
        (snowflakes.MAX_ID, chain_id),
    )
    return Audit(*rows[0]) if rows else None


async def save_checkpoint(db: Connection, chain_id: int, before_id: int) -> None:
    await db.execute("UPDATE chains SET audit_before = ? WHERE id = ?", (before_id, chain_id))


async def finish_audit(db: Connection, chain_id: int) -> None:
    await db.execute(
        "UPDATE chains SET audit_from = NULL, audit_before = NULL WHERE id = ?", (chain_id,)
    )


async def get_oldest_id(db: Connection, chain_id: int) -> int:
    """Return the lowest id stored from Discord in `chain_id`, or `MAX_ID` if there is none."""
    oldest_id = await db.fetch_value(
        f"SELECT id FROM messages WHERE chain_id = ? AND id > 0 AND origin = {Origin.DISCORD}"
        " ORDER BY id LIMIT 1",
        (chain_id,),
    )
    return int(oldest_id or snowflakes.MAX_ID)


async def list_newest_ids(
    db: Connection, ref: ChannelRef, *, min_id: int = 1, before_id: int, limit: int
) -> list[int]:
    """Return up to `limit` ids stored from Discord for the channel or thread `ref`, newest first.

    The ids range from `min_id` up to, but excluding, `before_id`.
    """
    index = "" if ref.thread_id is None else "INDEXED BY messages_by_thread"
    thread_condition = "IS NULL" if ref.thread_id is None else "= :thread_id"
    return await db.fetch_column(
        f"SELECT id FROM messages {index} WHERE chain_id = :chain_id"
        f" AND thread_id {thread_condition} AND origin = {Origin.DISCORD}"
        " AND id >= :min_id AND id < :before_id ORDER BY id DESC LIMIT :limit",
        ref._asdict() | {"min_id": min_id, "before_id": before_id, "limit": limit},
    )
