"""The `chains` and `threads` tables: each chain's channels, settings and learning state."""

import json
from collections.abc import Collection, Iterable

from bot import snowflakes
from bot.models import ChannelRef, ChannelState, LearningState, Scope
from bot.storage.database import Connection

# The columns are in the order of ChannelState's fields.
_SELECT_STATES = """
    SELECT id, learning, chains.guild_id, parent_id, seen,
        coalesce(own.replies, guild.replies, true), coalesce(own.chance, guild.chance, 0),
        coalesce(own.retention_days, guild.retention_days, 0),
        expired_before, learning_since, synced_to, era, revision, coalesce(own.gifs, false),
        own.mode, own.scope
    FROM chains
    LEFT JOIN chain_settings own ON own.chain_id = id
    LEFT JOIN guild_settings guild ON guild.guild_id = chains.guild_id
"""


async def _select_states(
    db: Connection, condition: str, *parameters: int | str
) -> list[ChannelState]:
    rows = await db.fetch_all(f"{_SELECT_STATES} WHERE {condition} ORDER BY id", parameters)
    return [
        ChannelState._make((chain_id, LearningState(learning), *rest, scope and Scope(scope)))
        for chain_id, learning, *rest, scope in rows
    ]


async def get_state(db: Connection, chain_id: int) -> ChannelState:
    """Return the state of `chain_id`, or the default state if it has no row."""
    states = await _select_states(db, "id = ?", chain_id)
    return states[0] if states else ChannelState(chain_id)


async def get_enabled_chains(db: Connection, chain_ids: Iterable[int]) -> dict[int, ChannelState]:
    """Return the states, by id, of those `chain_ids` whose learning is on or paused."""
    condition = "learning != 'off' AND id IN (SELECT value FROM json_each(?))"
    states = await _select_states(db, condition, json.dumps(list(chain_ids)))
    return {state.id: state for state in states}


async def list_chains(db: Connection) -> list[ChannelState]:
    return await _select_states(db, "true")


async def list_guild_chains(db: Connection, guild_id: int) -> list[ChannelState]:
    return await _select_states(db, "chains.guild_id = ?", guild_id)


async def list_channel_chains(db: Connection, channel_id: int) -> list[ChannelState]:
    """Return the chain of `channel_id` and the chains of its private threads."""
    return await _select_states(db, "? IN (id, parent_id)", channel_id)


async def list_unseen_chains(db: Connection) -> list[ChannelState]:
    """Return the chains that are known only from imports, not from Discord."""
    return await _select_states(db, "NOT seen")


async def list_seen_thread_ids(db: Connection, chain_id: int) -> list[int]:
    """Return the public threads of `chain_id`, except those known only from imports."""
    return await db.fetch_column("SELECT id FROM threads WHERE chain_id = ? AND seen", (chain_id,))


async def find_chain_id(db: Connection, channel_id: int) -> int | None:
    """Return the id of the stored chain that the channel or thread `channel_id` belongs to."""
    chain_id: int | None = await db.fetch_value(
        "SELECT chain_id FROM threads WHERE id = :id"
        " UNION ALL SELECT id FROM chains WHERE id = :id",
        {"id": channel_id},
    )
    return chain_id


async def upsert_channel(db: Connection, ref: ChannelRef, *, is_seen: bool) -> None:
    """Insert or update the chain and thread of `ref`.

    An id that is None never overwrites a stored id, and `is_seen=False` never clears the flag.
    """
    await db.execute(
        "INSERT INTO chains (id, guild_id, parent_id, seen) VALUES (?, ?, ?, ?)"
        " ON CONFLICT DO UPDATE SET guild_id = coalesce(excluded.guild_id, guild_id),"
        " parent_id = coalesce(excluded.parent_id, parent_id), seen = max(seen, excluded.seen)",
        (ref.chain_id, ref.guild_id, ref.parent_id, is_seen),
    )
    if ref.thread_id is not None:
        await db.execute(
            "INSERT INTO threads VALUES (?, ?, ?)"
            " ON CONFLICT DO UPDATE SET seen = max(seen, excluded.seen)",
            (ref.thread_id, ref.chain_id, is_seen),
        )


async def set_expiry_cutoff(db: Connection, chain_id: int, timestamp: int) -> None:
    await db.execute("UPDATE chains SET expired_before = ? WHERE id = ?", (timestamp, chain_id))


async def start_learning(db: Connection, chain_id: int, timestamp: int) -> None:
    """Turn learning on, and end any open pause at `timestamp`."""
    await db.execute(
        "UPDATE chains SET learning = 'on', learning_since = coalesce(learning_since, :timestamp),"
        " synced_to = coalesce(synced_to, :timestamp) WHERE id = :id",
        {"timestamp": timestamp, "id": chain_id},
    )
    await db.execute(
        "UPDATE pauses SET until = ? WHERE chain_id = ? AND until = ?",
        (timestamp, chain_id, snowflakes.MAX_ID),
    )


async def pause_learning(db: Connection, chain_id: int, timestamp: int) -> None:
    """Change the chain's generation and, if learning is on, open a pause at `timestamp`."""
    await db.execute("UPDATE chains SET era = random() WHERE id = ?", (chain_id,))
    if await db.execute(
        "UPDATE chains SET learning = 'paused' WHERE id = ? AND learning = 'on'", (chain_id,)
    ):
        await db.execute(
            "INSERT INTO pauses VALUES (?, ?, ?)", (chain_id, timestamp, snowflakes.MAX_ID)
        )


async def advance_sync_cursors(
    db: Connection, guild_id: int, timestamp: int, excluded_chain_ids: Collection[int]
) -> None:
    """Advance `synced_to` to `timestamp` in the guild's chains, except `excluded_chain_ids`.

    A chain whose learning is off has a NULL cursor, and is not updated.
    """
    await db.execute(
        "UPDATE chains SET synced_to = :timestamp"
        " WHERE guild_id = :guild_id AND synced_to < :timestamp"
        " AND id NOT IN (SELECT value FROM json_each(:excluded_ids))",
        {
            "guild_id": guild_id,
            "timestamp": timestamp,
            "excluded_ids": json.dumps(list(excluded_chain_ids)),
        },
    )


async def update_revision(db: Connection, chain_id: int) -> int | None:
    """Assign and return a new revision, which invalidates the cached corpus in every process."""
    revision: int | None = await db.fetch_value(
        "UPDATE chains SET revision = random() WHERE id = ? RETURNING revision", (chain_id,)
    )
    return revision
